"""The barriers in the monitors' machine code, none of which QEMU would miss.

`cargo test -p pmuboot-service ordering` shows why each DMB is needed.
"""

import re
from dataclasses import replace

import pytest

from bare.abi import STANDBY, Access, Call, Standard
from bare.elf import firmware
from bare.machine import Machine
from bare.setups import A15, A53, EL2, RPI3, Launch
from bare.trace import Trace
from harness import spin_table
from harness.pi import PI_3

# What the barriers stand between. ARMv7 writes its system registers by CP15's numbers.
MARKS = {
    r"(dmb|dsb) sy$|(isb|wfi|sev|smc|eret|ic|dc|tlbi)\b": None,
    r"dsb nsh": "dsb-nsh",
    r"movs pc, lr|subs pc, lr": "eret",
    r"mcr 15, 0, \w+, cr7, cr5, \{0\}": "ic",
    r"msr pmselr|mcr 15, 0, \w+, cr9, cr12, \{5\}": "select",
    r"msr sctlr_el[23]": "sctlr",
}


def outline(run):
    """The barriers and marks of a run. One that repeats at once is named once, with a star."""
    marks = []
    for code in run:
        for pattern, name in MARKS.items():
            if re.match(pattern, f"{code.mnemonic} {code.operands}"):
                marks.append(name or code.mnemonic)
                break
    text = " ".join(marks)
    assert text.count("select") == text.count("select isb"), "a selection is used too soon"
    text = re.sub(r"select isb( select isb)*", "select*", text)
    return re.sub(r"\bdc( dc)*", "dc*", text)


class Watch:
    """Outlines what each core has run in the monitor since it was last asked."""

    def __init__(self, build, base=0):
        self.trace, self.seen = Trace(firmware(build), base), {}

    def __call__(self, core):
        run = self.trace.instructions(core)
        fresh, self.seen[core] = run[self.seen.get(core, 0) :], len(run)
        return outline(fresh)


# Each outline below is made of these, in the order in which a core runs them.
TAKE_OVER = "sctlr isb"
FRESH_CODE = "dsb ic dsb isb"
EARLY = f"{TAKE_OVER} isb {FRESH_CODE} sctlr isb"  # errata, the instruction cache, SCR_EL3
OPTIONS, INITIALISE, START = "isb", "dmb", "dmb select*"
RESET_EL2 = "sctlr isb isb"
LOCK, UNLOCK = "dmb dmb dmb", "dmb"
CLAIM = "dmb dmb"  # the entry address, PENDING
RING, ACKNOWLEDGE = "dsb", "dsb"
WAIT = "isb dsb wfi isb"


def secure(setup):
    """What a board's Secure monitor must run. Only where cores may differ is there a DMB more."""
    differ, v3 = "dmb" * (setup.board == "qemu-a53"), "isb" * (setup.gic == 3)
    early, enter = f"{EARLY} {v3} {v3}", f"{RESET_EL2} {v3} {FRESH_CODE} eret"
    if setup.isa.bits == 32:  # the probe of SCR, Monitor mode and ACTLR take an ISB each
        early, enter = f"isb isb isb {FRESH_CODE} isb", f"isb {FRESH_CODE} eret"
    start = f"{OPTIONS} {differ} {START} {enter}"
    outlines = {
        "boot": f"{early} {INITIALISE} {start}",
        "waker": f"{LOCK} {CLAIM} dsb {RING} {v3} {UNLOCK} eret",
        "woken": f"{early} {WAIT} {v3} {ACKNOWLEDGE} {OPTIONS} dmb {differ} {START} {enter}",
        # The policy, the free slot, the arguments; then the results.
        "asker": f"{LOCK} dmb {differ} dmb dmb {RING} {v3} dmb {UNLOCK} eret",
        "asked": f"{v3} {ACKNOWLEDGE} dmb dmb eret",
        "suspend": f"{WAIT} {ACKNOWLEDGE} eret",
    }
    if setup.pi:
        early = EARLY.replace(TAKE_OVER, f"{TAKE_OVER} isb", 1)  # the stock stub's registers
        outlines |= {"boot": f"{early} {INITIALISE} dsb sev {start}", "waker": ""}
        outlines |= {"woken": f"{early} dmb {start}", "suspend": "eret"}
    return outlines


def at_el2(setup):
    shares = bool(setup.options)
    translate = "isb isb tlbi dsb-nsh isb sctlr isb" * shares
    start = f"{TAKE_OVER} {translate} {RESET_EL2} {'select*' * shares} dmb {START} eret"
    return {
        "boot": f"{TAKE_OVER} {FRESH_CODE} sctlr dsb dc* dsb {INITIALISE} dsb {start}",
        "waker": f"{LOCK} {CLAIM} smc {UNLOCK} eret",
        "woken": start,
        "asker": f"{LOCK} {UNLOCK} eret",
        "asked": "",
        "suspend": f"select* smc {'select*' * shares} eret",
    }


PAIRS = [replace(setup, cores=2) for setup in (A53, replace(A53, gic=3), A15, EL2)]


@pytest.mark.parametrize("setup", [*PAIRS, PAIRS[-1].having("--share"), RPI3], ids=str)
def test_each_way_through_the_monitor_has_its_barriers(setup):
    is_el2 = setup.board == "armv8-el2"
    watch = Watch(setup.board + "-share" * bool(setup.options), 0x4020_0000 * is_el2)
    with Machine(setup, extra=watch.trace.arguments) as machine:
        first, second = machine.cores[:2]
        found = {"boot": watch(0)}
        machine.start(1)
        found |= {"waker": watch(0), "woken": watch(1)}
        first.call(Call.SET_ACCESS, Access.OFF, 0b10)
        second.run([])
        found |= {"asker": watch(0), "asked": watch(1)}
        if not setup.pi:
            machine.enable_wake_up(second)
            machine.set_wake_up(second, True)
        second.call(Standard.CPU_SUSPEND, STANDBY)
        found["suspend"] = watch(1)
    expected = at_el2(setup) if is_el2 else secure(setup)
    assert found == {name: " ".join(text.split()) for name, text in expected.items()}


def test_the_cores_of_a_spin_table_are_gathered_and_released_in_order():
    setup = replace(EL2, cores=4)
    kernel, watch = setup.image("--next", setup.guest), Watch("armv8-el2", spin_table.KERNEL)
    arguments = spin_table.arguments(kernel, PI_3.tree())
    launch = Launch(arguments, 0, PI_3.ram_bytes, spin_table.KERNEL + (2 << 20))
    with Machine(setup, launch, watch.trace.arguments) as machine:
        assert "dsb dsb sev dsb dsb sev" in watch(0), "to fill the slots, and to clear them"
        machine.cores[0].store({spin_table.SLOTS + 8: machine.guest.entry_point()})
        machine.cores[1].wait_for_start(1)
        assert watch(1).startswith(f"dmb {TAKE_OVER}")


@pytest.mark.parametrize("build", ["qemu-a53", "rpi3", "armv8-el2", "armv8-el2-share"])
def test_no_core_can_speculate_past_a_return_to_the_os(build):
    code = [f"{it.mnemonic} {it.operands}".strip() for it in firmware(build).instructions]
    after = {tuple(code[at + 1 : at + 3]) for at, text in enumerate(code) if text == "eret"}
    assert after == {("dsb nsh", "isb")}
