"""What the EL2 monitor adds to a call that belongs to the firmware below."""

from collections.abc import Iterator
from dataclasses import replace

from bare.abi import Standard
from bare.elf import Instruction, firmware
from bare.machine import Machine
from bare.setups import EL2
from bare.trace import Trace

from .row import Row

WORKAROUNDS = (0x8000_8000, 0x8000_7FFF, 0x8000_3FFF)
TRNG_RND64, SIP_CALL, OEM_CALL = 0xC400_0053, 0xC200_0001, 0x8300_0100
OTHERS = (Standard.PSCI_VERSION, Standard.PSCI_FEATURES, TRNG_RND64, SIP_CALL, OEM_CALL)


def _added(functions: tuple[int, ...]) -> list[list[Instruction]]:
    """The monitor's instructions for each call. Its SMC counts, since the OS's is now a trap."""
    setup = replace(EL2, cores=1)
    with Machine(setup) as machine, machine.debugger() as debugger:
        base = debugger.system_register("VBAR_EL2")
    trace, found = Trace(firmware("armv8-el2"), base), []
    with Machine(setup, extra=trace.arguments) as machine:
        for function in functions:
            before = len(trace.instructions())
            machine.cores[0].call(function)
            found.append(trace.instructions()[before:])
    assert all(any(code.mnemonic == "smc" for code in run) for run in found)
    return found


def forwarding() -> Iterator[Row]:
    runs = _added(WORKAROUNDS + OTHERS)
    quick, others = runs[: len(WORKAROUNDS)], runs[len(WORKAROUNDS) :]
    yield Row("Added at EL2 to SMCCC_ARCH_WORKAROUND_1, 2 or 3", max(map(len, quick)), 20)
    accesses = sum(code.mnemonic.startswith(("ld", "st")) for run in quick for code in run)
    yield Row("Loads and stores among those", accesses, 0)
    yield Row("Added at EL2 to any other call without an entry address", max(map(len, others)), 80)
