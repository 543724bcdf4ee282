"""What a power-down suspend and its resume cost in the firmware."""

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path

from bare.abi import SMC64, Standard
from bare.elf import firmware
from bare.gdb import Debugger
from bare.trace import Trace
from harness.assets import ARM64, scratch
from harness.commands import image
from harness.devicetree import POWER_DOWN
from harness.initramfs import initramfs
from harness.linux import Linux, command_line
from harness.virt import Virt

from .firmware import trusted_firmware
from .row import Row

# TF-A's QEMU port: its state for one core, and the word that stands in for a power controller.
TF_A_POWER_DOWN, TF_A_HOLD = POWER_DOWN | 2, 0x0E00_0008


def _tell_qemu(stub: Path, *commands: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(stub))
        with contextlib.closing(Debugger(connection)) as debugger:
            for command in commands:
                debugger.monitor(command)


def _under_linux() -> int:
    """With a read after each nap, so that the latch is armed and released every time."""
    machine, trace, stub = (
        Virt(image("qemu-a53"), cores=1, newer=True),
        Trace(firmware("qemu-a53")),
        scratch("gdb"),
    )
    tree = machine.device_tree()
    tree.add_idle_states(POWER_DOWN)
    arguments = ["-kernel", ARM64.image, "-initrd", initramfs(ARM64, None), "-dtb", tree.path]
    arguments += ["-append", command_line(), "-gdb", f"unix:{stub},server=on,wait=off"]
    with Linux(machine.start(*arguments, *trace.destination)) as linux:
        # Only from here: a traced boot would take minutes.
        _tell_qemu(stub, "one-insn-per-tb on", "log exec,nochain")
        assert linux.probe("naps 100") == ["counting"]
        _tell_qemu(stub, "log none")
    run = trace.instructions()
    return round(len(run) / sum(code.mnemonic == "wfi" for code in run))


def _trusted_firmware() -> int:
    """From the bare-metal guest: TF-A traps nothing that Linux does on the way."""
    chain = trusted_firmware()
    trace = Trace(chain.monitor)
    with chain.machine(*trace.arguments, icount=False) as machine:
        core, before = machine.cores[0], len(trace.instructions())
        with machine.debugger() as debugger:
            call = [Standard.CPU_SUSPEND | SMC64, TF_A_POWER_DOWN, machine.guest.entry_point(1), 0]
            core.post_calls([call])
            debugger.run_until_read(TF_A_HOLD)
            debugger.write(TF_A_HOLD, b"\1")
        core.wait_for_start(2)
        return len(trace.instructions()) - before


def suspend() -> Iterator[Row]:
    name = "A power-down suspend and resume under Linux, with the latch's traps"
    peer = _trusted_firmware()
    yield Row(name, _under_linux(), peer // 2, f"TF-A {peer:,}")
