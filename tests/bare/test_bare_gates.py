"""Features that EL2 must open, above firmware that has opened them to EL2 or has not."""

from dataclasses import replace

import pytest

from bare.abi import Standard
from bare.below import IMAGE, TREE, above_mock
from bare.isa import A64, Level, Reg
from bare.setups import EL2

SETUP = replace(EL2, cores=1, cpu="max", newer=True)
# NS, RES1, HCE, RW and FGTEn: what firmware from before ARMv8.7 sets.
OLD_SCR, HXEN = 0x800_0531, 1 << 38
FEATURE_AVAILABILITY, SCR_EL3_NAME = 0xC000_0003, 0x1E_1100
MOPS = 15 << 16
CPTR_EZ_ESM, CPACR_ALL, LONGEST = 0x1100, 0x333_0000, 15
RDVL_X0, RDSVL_X1 = 0x04BF_5020, 0x04BF_5821
# CPYFP, CPYFM and CPYFE [x0]!, [x1]!, x2!
COPY = [0x1901_0440, 0x1941_0440, 0x1981_0440]


def boot(guest, firmware, scr, says):
    """Starts the image, and answers the monitor's questions until the guest runs."""
    answers = {
        Standard.PSCI_VERSION: [0x1_0001],
        Standard.PSCI_FEATURES: [0],
        Standard.SMCCC_VERSION: [0x1_0005],
        Standard.SMCCC_ARCH_FEATURES: [0 if says else -1],
        FEATURE_AVAILABILITY: [0, scr],
    }
    core = guest.cores[0]
    firmware.core.write({Reg.SCR_EL3: scr}, Level.EL3)
    firmware.enter(IMAGE, TREE)
    while True:
        guest.wait(lambda: core.starts > 0 or firmware.job.done(), "the guest or a call")
        if core.starts:
            assert core.wait_for_start(1).pstate == A64.pstate(Level.KERNEL)
            return core
        call = firmware.receive()
        if call.registers[0] == FEATURE_AVAILABILITY:
            assert says and call.registers[1] == SCR_EL3_NAME
        firmware.answer(call, *answers[call.registers[0]])


@pytest.mark.parametrize(
    ("scr", "says"),
    [(OLD_SCR, False), (OLD_SCR, True), (OLD_SCR | HXEN, True)],
    ids=["old", "closed", "open"],
)
def test_hcrx_is_written_and_its_features_shown_only_if_the_firmware_says_that_it_is_open(
    scr, says
):
    """The mock keeps SVE and SME closed too, as firmware does that needs `arm64.nosve`."""
    with above_mock(SETUP) as (guest, [firmware]):
        core = boot(guest, firmware, scr, says)
        assert bool(core.read(Reg.ID_AA64ISAR2) & MOPS) == bool(scr & HXEN)
        if scr & HXEN:
            core.run(COPY, [guest.base, guest.base + 64, 0], range(3), flags=True)


def test_sve_and_sme_open_at_their_first_use_with_the_longest_vectors():
    with above_mock(SETUP) as (guest, [firmware]):
        firmware.core.write({Reg.CPTR_EL3: CPTR_EZ_ESM}, Level.EL3)
        firmware.core.write({Reg.ZCR_EL3: LONGEST, Reg.SMCR_EL3: LONGEST}, Level.EL3)
        core = boot(guest, firmware, OLD_SCR, says=False)
        core.write({Reg.CPACR: CPACR_ALL})
        core.write({Reg.ZCR: LONGEST, Reg.SMCR: LONGEST})
        assert core.run([RDVL_X0, RDSVL_X1], outputs=[0, 1]) == [256, 256]
