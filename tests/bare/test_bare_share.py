"""The build for `--share`, as silicon would find it."""

import pytest

from bare import uncached
from bare.elf import firmware


def test_its_traps_reach_only_cached_memory_and_it_maps_nothing_but_itself():
    accesses, pages = uncached.measure()
    assert all(path.all > 0 and path.uncached == 0 for path in accesses.values()), accesses
    resident = firmware("armv8-el2-share").symbols["__resident_bytes"]
    assert pages == list(range(uncached.BASE, uncached.BASE + resident, 0x1000))


@pytest.mark.parametrize("build", ["armv8-el2", "armv8-el2-share"])
def test_each_vector_that_cannot_be_taken_leads_to_the_report(build):
    code = {instruction.address: instruction for instruction in firmware(build).instructions}
    for vector in set(range(0x80, 0x800, 0x80)) - {0x400}:
        assert code[vector].mnemonic == "b" and "unexpected" in code[vector].operands, hex(vector)
