"""A running emulator with the guest on it."""

import contextlib
import mmap
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from harness.assets import scratch
from harness.qemu import PATIENCE, Qemu

from .abi import SMC64, Affinity, Psci, Standard
from .agent import Arrival, Core, Guest
from .gdb import Debugger
from .isa import Level, Reg
from .setups import Launch, Setup

SPIN_TABLE = 0xD8
# The guest tells this many cores apart, by the low bits of Aff0.
MAILBOXES = 8
# Shared peripheral interrupts that no device raises: one for each core, from this number up.
WAKE_UP = 128
GICD_ISENABLER, GICD_ISPENDR, GICD_ICPENDR = 0x100, 0x200, 0x280
GICD_ITARGETSR, GICD_IROUTER = 0x800, 0x6000
GICC_PMR = 4


class Machine:
    """Use it in a `with` block, which waits for the first core unless the machine is `held`.

    A held machine stands at reset until a debugger has been attached and closed.
    """

    def __init__(
        self,
        setup: Setup,
        launch: Launch | None = None,
        extra: Sequence[object] = (),
        held: bool = False,
        reboot: bool = False,
    ) -> None:
        self.setup, self.isa, self._held = setup, setup.isa, held
        self.launch = launch = launch or setup.launch()
        backing, self._gdb = scratch("ram"), scratch("gdb")
        with backing.open("w+b") as file:
            file.truncate(launch.ram_bytes)
            self.ram = mmap.mmap(file.fileno(), 0)
        self._backing = backing
        self.guest = self.guest_at(launch.guest_base)
        self.cores = self.guest.cores

        size = f"{launch.ram_bytes >> 20}M"
        self.qemu = Qemu(
            *launch.arguments,
            *["-m", size, "-M", "memory-backend=shared"],
            *["-object", f"memory-backend-file,id=shared,size={size},mem-path={backing},share=on"],
            *(["-icount", "shift=0,sleep=off"] if setup.icount else []),
            *["-gdb", f"unix:{self._gdb},server=on,wait=off"],
            *(["-S"] if held else []),
            *extra,
            # Last, since QEMU takes the first that it is given.
            *["-accel", f"tcg,thread={'multi' if setup.threads else 'single'}"],
            arch="aarch64" if self.isa.bits == 64 else "arm",
            backports=setup.newer,
            reboot=reboot,
        )

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            if not self._held:
                self.cores[0].wait_for_start(1)
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.qemu.close()
        self._backing.unlink()

    def guest_at(self, base: int) -> Guest:
        offset = base - self.launch.ram_base
        return Guest(self.isa, self.ram, offset, base, min(self.setup.cores, MAILBOXES), self.wait)

    def wait(self, condition: Callable[[], bool], what: str) -> None:
        """Memory raises no event, so this looks again, ever more rarely."""
        began = time.monotonic()
        while not condition():
            # It may have come true just before the end.
            assert not self.qemu.ended or condition(), (
                f"QEMU ended before {what}:\n{self.qemu.output}"
            )
            waited = time.monotonic() - began
            assert waited < PATIENCE, f"no end to waiting for {what}:\n{self.qemu.output}"
            time.sleep(min(waited / 4 + 0.0001, 0.1))

    @contextlib.contextmanager
    def debugger(self) -> Iterator[Debugger]:
        """Stops the machine for the length of a `with` block."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE)
            self.wait(lambda: connection.connect_ex(str(self._gdb)) == 0, "QEMU's GDB stub")
            with contextlib.closing(Debugger(connection)) as debugger:
                yield debugger

    @property
    def entry_level(self) -> Level:
        """Where a kernel starts, and makes its first accesses."""
        at_el2 = self.setup.el2 and self.isa.bits == 64 and self.setup.board != "armv8-el2"
        return Level.EL2 if at_el2 else Level.KERNEL

    def native(self, function: Standard) -> int:
        """The ID of a call's form for the guest's width."""
        return function | (SMC64 if self.isa.bits == 64 else 0)

    def start(self, number: int, entry_point: int = 0, context: int = 0) -> Arrival:
        """Has core 0 start another core."""
        address, starts = self.guest.entry_point(entry_point), self.cores[number].starts
        if self.setup.pi:
            self.cores[0].store({SPIN_TABLE + 8 * number: address})
        else:
            reply = self.cores[0].call(self.native(Standard.CPU_ON), number, address, context)
            assert reply.status == Psci.SUCCESS
        return self.cores[number].wait_for_start(starts + 1)

    def start_all(self) -> list[Core]:
        for number in range(1, len(self.cores)):
            self.start(number)
        return self.cores

    def affinity(self, number: int, asker: int = 0) -> int:
        return self.cores[asker].call(self.native(Standard.AFFINITY_INFO), number, 0).status

    def stop(self, number: int, asker: int = 0) -> None:
        job = self.cores[number].post_calls([[Standard.CPU_OFF]])
        self.wait(lambda: self.affinity(number, asker) == Affinity.OFF, "a core to go off")
        assert not job.done(), "CPU_OFF returned"

    def enable_wake_up(self, core: Core) -> None:
        """Routes an interrupt to a core, as a kernel would. The guest keeps it masked."""
        distributor, interface = self.setup.gic_bases
        line = WAKE_UP + core.number
        if self.setup.gic == 2:
            # Four lines share a word, each with the bit of its own core.
            targets = 0x08040201 << (core.number & 4)
            words = {distributor: 1, distributor + GICD_ITARGETSR + (line & ~3): targets}
            words |= {interface + GICC_PMR: 0xF0, interface: 1}
        else:
            words = {distributor: 0x12, distributor + GICD_IROUTER + 8 * line: core.number}
            core.write({Reg.ICC_PMR: 0xF0, Reg.ICC_IGRPEN1: 1})
        core.store(words | {distributor + GICD_ISENABLER + WAKE_UP // 8: 1 << core.number})

    def set_wake_up(self, core: Core, pending: bool, by: Core | None = None) -> None:
        register = self.setup.gic_bases[0] + (GICD_ISPENDR if pending else GICD_ICPENDR)
        (by or core).store({register + WAKE_UP // 8: 1 << core.number})
