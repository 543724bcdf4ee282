"""The module and `pmuctl` where an SMC would be fatal, or the monitor is hard to find."""

import pytest

from harness import uefi
from harness.assets import ARM64, ARMEL, ARMHF
from harness.commands import image
from harness.devicetree import DeviceTree
from harness.initramfs import initramfs
from harness.linux import Linux, command_line
from harness.monitor import SYSFS, module_file
from harness.pi import ONE_THREAD, PI_3, PI_4, PI_ZERO, TREE
from harness.pmuctl import NO_DRIVER, QUICK, assert_refused, column, doctor, tools
from harness.qemu import Qemu, load
from harness.virt import Virt

# For each part: its controls, as (address, asleep, awake); its status, alike; DBGAUTHSTATUS.
# OMAP3's lies past the end of RAM, so reading it too early aborts, as it would on the part.
TI_PARTS = {
    "ti,omap3": ([(0x48005148, 0x101, 0x102)], (0x4800514C, 0, 1), None),
    "ti,am33xx": (
        [(0x44E00418, 1, 2), (0x44E000DC, 0, 2), (0x44E00414, 0x12530000, 0x525B0002)],
        (0x44E00414, 0x525B0002, 0x52580002),
        0x4B141FB8,
    ),
}


@pytest.mark.parametrize("part", TI_PARTS)
def test_on_ti_parts_the_module_wakes_the_debug_domain_and_makes_no_smc(part):
    """On `virt` these addresses are RAM, which stands in for the registers.

    Our monitor is underneath and PSCI says `smc`, so an SMC would find it.
    """
    controls, (status, status_asleep, status_awake), dbgauthstatus = TI_PARTS[part]
    # With more memory, the initrd would lie on OMAP3's clock registers.
    machine = Virt(image("qemu-a15"), cpu="cortex-a15", cores=1, memory="224M")
    tree = machine.device_tree()
    # The first name picks the kernel's board code, and TI's would not boot here.
    tree.set("/", "compatible", "arm,vexpress", part)
    tree.set("/reserved-memory", "#address-cells", 2)
    tree.set("/reserved-memory", "#size-cells", 2)
    tree.set("/reserved-memory", "ranges")
    for address in filter(None, (status, dbgauthstatus)):
        node = f"/reserved-memory/registers@{address & ~0xFFFFF:x}"
        tree.set(node, "reg", 0, address & ~0xFFFFF, 0, 1 << 20)
        tree.set(node, "no-map")

    files = tools(ARMHF) | module_file(ARMHF)
    with machine.boot(ARMHF, files, tree=tree, append="iomem=relaxed") as linux:

        def peek():
            return [int(linux.check(f"devmem {control[0]}"), 16) for control in controls]

        for address, value, *_ in [(status, status_asleep), *controls]:
            linux.check(f"devmem {address} 32 {value}")
        linux.check("insmod /pmuboot.ko")
        assert linux.check(f"cat {SYSFS}/backend") == "module"
        assert peek() == [awake for _, _, awake in controls]
        assert "did not wake" in linux.check("dmesg")
        assert linux.check(f"cat {SYSFS}/dbgauthstatus") == "asleep"

        assert doctor(linux)["ok"]
        assert linux.complaints() == []
        linux.check("rmmod pmuboot; dmesg -c >/dev/null")
        assert peek() == [asleep for _, asleep, _ in controls]

        linux.check(f"devmem {status} 32 {status_awake}; insmod /pmuboot.ko")
        assert "did not wake" not in linux.check("dmesg")
        if dbgauthstatus:
            linux.check(f"devmem {dbgauthstatus} 32 0xAE")
            assert linux.check(f"cat {SYSFS}/dbgauthstatus") == "0x000000ae"


def boot_pi(machine, kernel, tree, append=""):
    files = initramfs(kernel, tools(kernel) | module_file(kernel))
    boot = [
        "-kernel",
        kernel.image,
        "-dtb",
        tree.path,
        "-initrd",
        files,
        "-append",
        command_line(extra=append),
    ]
    return Linux(Qemu(*machine, *boot, arch="aarch64" if kernel.is_64_bit else "arm"))


def test_on_an_arm11_nothing_touches_an_armv7_register():
    """QEMU's ARM1176 has the c15 registers, but ignores writes to them: access stays off."""
    tree = DeviceTree(ARMEL.dtb("bcm2835-rpi-zero.dtb"))
    # QEMU lacks the power controller in this node, and its driver aborts.
    tree.set("/soc/watchdog@7e100000", "status", "disabled")
    with boot_pi(PI_ZERO, ARMEL, tree) as linux:
        (core,) = doctor(linux)["cores"]
        assert (core["core"], core["readable"]) == ("ARM1176", False)
        assert "modprobe" in core["remedy"]
        assert "0x07" in linux.check("pmuctl events | grep -w INST_RETIRED")

        linux.check("insmod /pmuboot.ko")
        assert linux.check(f"cat {SYSFS}/backend {SYSFS}/event_counters") == "module\n2"
        assert_refused(linux.run("pmuctl access full"), "did not take")
        assert "stopped" in linux.check("pmuctl read")
        linux.check("rmmod pmuboot")
        assert linux.complaints() == []


def test_on_a_pi_3_with_no_uid_in_memory_the_module_makes_no_smc():
    """Nothing would answer one: QEMU, like the stock stub, installs no vectors at EL3."""
    tree = DeviceTree(ARM64.dtb("broadcom/bcm2837-rpi-3-b.dtb"))
    tree.remove("/soc/serial@7e201000/bluetooth")
    with boot_pi(("-M", PI_3.machine, *ONE_THREAD), ARM64, tree, NO_DRIVER) as linux:
        assert linux.probe() == ["fault"] * 4
        assert "modprobe" in doctor(linux)["cores"][0]["remedy"]
        assert linux.check(f"insmod /pmuboot.ko; cat {SYSFS}/backend") == "module"
        # With doctor's lasting remedy on the command line, nothing can close the cores again.
        linux.check("[ ! -e /proc/sys/kernel/perf_user_access ]")
        assert linux.probe("perf-raw 0x11") == ["ENOENT"] * 4
        assert linux.probe() == ["counting"] * 4


def test_on_a_pi_4_with_an_unedited_tree_and_cores_that_linux_never_starts():
    """The tree is too large for the loader, so it has no mark, and the kernel's driver binds."""
    kernel_at, initrd_at = 0x200_0000, 0x900_0000
    initrd, tree = initramfs(ARM64, tools(ARM64) | module_file()), PI_4.tree()
    tree.choose(command_line(extra="maxcpus=2"), initrd, initrd_at)
    tree.grow(500_000)
    files = [*load(ARM64.image, kernel_at), *load(tree.path, TREE), *load(initrd, initrd_at)]
    with Linux(PI_4.start(image("rpi4"), kernel_at, *files, *ONE_THREAD)) as linux:
        report = doctor(linux)
        assert report["ok"] and report["firmware"] is None
        assert column(report, "core")[:2] == ["Cortex-A72"] * 2
        linux.check("echo 0 >/proc/sys/kernel/perf_user_access")
        core = doctor(linux)["cores"][1]
        assert "kernel.perf_user_access" in core["cause"] and "--access" not in core["cause"]
        assert NO_DRIVER in core["remedy"] and "--board" not in core["remedy"]

        assert linux.check(f"insmod /pmuboot.ko; cat {SYSFS}/backend") == "monitor"
        linux.check("pmuctl access read")
        linux.check(f"echo 1 >{SYSFS}/lock")
        assert linux.probe("cycles") == ["counting"] * 2
        assert linux.probe("restart") == ["fault"] * 2


def test_under_acpi_a_core_that_has_no_number_yet_takes_its_level_when_it_starts():
    start = f"chainloader /{uefi.PROGRAM}; boot"
    files = uefi.grub_files(start, line=command_line(extra=f"maxcpus=1 {QUICK}"))
    files |= uefi.linux_files(ARM64, tools(ARM64) | module_file())
    files[uefi.PROGRAM] = image("uefi", suffix=".efi")
    with uefi.Uefi(cores=2).boot(uefi.Disk(files)) as linux:
        assert any("efivarfs" in note for note in doctor(linux)["notes"])
        assert linux.check(f"insmod /pmuboot.ko; cat {SYSFS}/backend") == "el2-monitor"
        linux.check("pmuctl access off")
        assert_refused(linux.run(f"echo 1 >{SYSFS}/lock"), "busy")
        linux.set_online(1, True)
        assert linux.probe() == ["fault"] * 2
        assert linux.check(f"echo 1 >{SYSFS}/lock; cat {SYSFS}/cpu1/access") == "off"
