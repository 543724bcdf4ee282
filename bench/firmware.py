"""What a monitor costs in emulated instructions, for pmuboot and Trusted Firmware-A alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bare import pmu
from bare.abi import ALL_CORES, Access, Call, Status
from bare.agent import Core
from bare.elf import Elf, firmware
from bare.isa import A64, Level, Reg
from bare.machine import Machine
from bare.setups import A53, Launch
from bare.trace import Trace
from harness.assets import fetched, scratch
from harness.commands import run
from harness.virt import Virt

# Under `-icount shift=0` an instruction takes 1 ns, and the generic timer runs at 62.5 MHz.
INSTRUCTIONS_PER_TICK = 16
TURNS = 10_000
ONE_CORE = replace(A53, cores=1, el2=False, icount=True)
RAM, RAM_BYTES = 0x4000_0000, 1 << 30


@dataclass(frozen=True)
class Chain:
    """A flash image that ends in the bare-metal guest, and the resident monitor in it."""

    flash: Path
    guest_base: int
    monitor: Elf

    def machine(self, *extra: object, icount: bool = True) -> Machine:
        arguments = Virt(self.flash, cores=1, el2=False, memory=None).arguments()
        launch = Launch(arguments, RAM, RAM_BYTES, self.guest_base)
        return Machine(replace(ONE_CORE, icount=icount), launch, extra)


def pmuboot() -> Chain:
    return Chain(A53.image("--next", A53.guest), 0x4020_0000, firmware("qemu-a53"))


def trusted_firmware() -> Chain:
    package, flash = scratch("fip.bin"), scratch("flash.bin")
    stages = ["--tb-fw", fetched("tf-a/gicv2/bl2.bin"), "--soc-fw", fetched("tf-a/gicv2/bl31.bin")]
    run(fetched("tf-a/fiptool"), "create", *stages, "--nt-fw", A53.guest, package)
    first_stage = fetched("tf-a/gicv2/bl1.bin").read_bytes()
    flash.write_bytes(first_stage.ljust(256 << 10, b"\0") + package.read_bytes())
    return Chain(flash, 0x6000_0000, Elf(fetched("tf-a/gicv2/bl31.elf")))


def _per_call(core: Core, call: Sequence[int]) -> float:
    """Instructions from an SMC to its return, the SMC included."""
    # x20 up holds the call, since other firmware need not preserve the first registers.
    set_up = [A64.move(index, 20 + index) for index in range(len(call))]
    loop = A64.repeat(19, [*set_up, A64.SMC])
    code = [A64.read(Reg.CNTVCT, 24), *loop, A64.read(Reg.CNTVCT, 25)]
    after = core.attempt(code, [*[0] * 19, TURNS, *call], Level.KERNEL)
    assert A64.ended(after.syndrome)
    assert call[0] != Call.SET_ACCESS or after.registers[0] == 0
    ticks = after.registers[25] - after.registers[24]
    return ticks * INSTRUCTIONS_PER_TICK / TURNS - (len(loop) - 1)


def round_trips(chain: Chain, calls: Sequence[Sequence[int]], released: bool = False) -> list[int]:
    """With `released`, after the first use of the PMU."""
    with chain.machine() as machine:
        if released:
            machine.cores[0].read(Reg.PMCCNTR)
        return [round(_per_call(machine.cores[0], call)) for call in calls]


def compact_device_tree() -> Path:
    return Virt(pmuboot().flash, cores=1, el2=False, memory="1G").device_tree().path


def reset_to_os(chain: Chain, tree: Path) -> int:
    with chain.machine("-dtb", tree) as machine:
        return machine.cores[0].wait_for_start(1).ticks * INSTRUCTIONS_PER_TICK


def start_up(chain: Chain, tree: Path) -> Counter[str]:
    trace = Trace(chain.monitor)
    with chain.machine("-dtb", tree, *trace.arguments, icount=False):
        return trace.by_function()


def all_cores_call(cores: int, calls: int = 100) -> int:
    """The monitor's instructions, on all cores together, for a SET_ACCESS that names them all."""
    trace = Trace(firmware("qemu-a53"))
    with Machine(replace(A53, cores=cores), extra=trace.arguments) as machine:
        caller = machine.start_all()[0]
        before = trace.by_function().total()
        replies = caller.calls([[Call.SET_ACCESS, Access.FULL, ALL_CORES]] * calls)
        assert {reply.status for reply in replies} == {Status.DONE}
        return round((trace.by_function().total() - before) / calls)


def entries_for_reads(reads: int) -> int:
    """How often reads from user mode enter the monitor, after the first."""
    with pmuboot().machine() as machine:
        core = machine.cores[0]
        core.read(Reg.PMCCNTR, Level.USER)
        before = pmu.entries(core)
        core.run(A64.repeat(0, [A64.read(Reg.PMCCNTR, 1)]), [reads], [0, 1], Level.USER, flags=True)
        return pmu.entries(core) - before
