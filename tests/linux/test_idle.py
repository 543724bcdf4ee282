"""Linux's power-down idle, through which a program's counts and events must last."""

from dataclasses import replace

import pytest

from harness import share
from harness.assets import ARM64, guest
from harness.commands import image
from harness.devicetree import POWER_DOWN
from harness.initramfs import initramfs
from harness.linux import Linux, command_line
from harness.qemu import load
from harness.virt import Virt

ONE_CORE = Virt(cores=1, icount=True, newer=True)
# Where lossy-psci.s expects the first two.
KERNEL, TREE, INITRD = 0x4020_0000, 0x4800_0000, 0x4900_0000
NAPS = 20


def check_naps(linux):
    """raw fails if a count steps back, and says so if its event is gone."""
    [before] = linux.idle_entries(1)
    assert share.raw(linux, f"naps-alone {NAPS}", core=0) == "steady"
    assert linux.idle_entries(1)[0] >= before + NAPS
    assert linux.complaints() == []


def test_under_the_el3_monitor():
    machine = replace(ONE_CORE, firmware=image("qemu-a53"))
    tree = machine.device_tree()
    tree.add_idle_states(POWER_DOWN)
    with machine.boot(ARM64, share.programs(), tree=tree) as linux:
        check_naps(linux)


@pytest.mark.parametrize("options", [(), ("--share",)], ids=["plain", "share"])
def test_under_the_el2_monitor_above_firmware_that_loses_the_cores_state(options):
    machine = replace(ONE_CORE, firmware=guest("linux/lossy-psci.bin"))
    tree, initrd = machine.device_tree(), initramfs(ARM64, share.programs())
    tree.set("/psci", "compatible", "arm,psci-0.2")
    tree.set("/psci", "method", "smc")
    tree.set("/cpus/cpu@0", "enable-method", "psci")
    tree.add_idle_states(POWER_DOWN)
    tree.choose(command_line(), initrd, INITRD)
    files = load(image("armv8-el2", "--next", ARM64.image, *options), KERNEL)
    files += load(tree.path, TREE) + load(initrd, INITRD)
    with Linux(machine.start(*files)) as linux:
        assert linux.kernel_log("started at EL1")
        check_naps(linux)
        if options:
            assert linux.probe("perf") == ["counted"]
