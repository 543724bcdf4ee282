"""pmuboot.efi under Debian's own firmware, boot loaders and kernels."""

import re
import struct
import zlib

import pytest

from harness import monitor, pmuctl, u_boot, uefi
from harness.assets import ARM64, ARM64_BACKPORTS, fetched, shipped
from harness.commands import image, pmuboot
from harness.devicetree import DeviceTree
from harness.linux import Linux, command_line
from harness.pi import ONE_THREAD
from harness.qemu import Qemu, load
from harness.uefi import PROGRAM, Disk, Uefi
from harness.virt import Virt

CORES = 4
EDK2_ACPI, EDK2_TREE, U_BOOT = Uefi(), Uefi(acpi=False), Uefi(edk2=None)
LINE = command_line(extra=pmuctl.QUICK)
CHAINLOAD = f"if chainloader /{PROGRAM}; then boot; fi\n"
# As Debian's generated configuration ends.
CUSTOM = "if [ -f $prefix/custom.cfg ]; then source $prefix/custom.cfg; fi\n"
MARKER = "EFI/pmuboot/try"
BANNER = f"pmuboot: uefi, Linux starts at EL1, cores {CORES}, access full"


def grub(commands=CUSTOM, suite="bookworm"):
    return uefi.grub_files(commands, suite, LINE)


def installed(loader, *options):
    """The files of a system partition that held `loader`, after `pmuboot install`."""
    folder = uefi.folder_of(loader)
    pmuboot("install", "--board", "uefi", *options, folder)
    return {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}


def disk_with(loader, kernel=ARM64, files=None):
    return Disk({**loader, **uefi.linux_files(kernel, files)})


def doctor_file():
    return {"/bin/pmuctl": shipped("aarch64/pmuctl")}


def check_no_monitor(linux, cores=CORES, level="EL2"):
    assert linux.probe() == ["fault"] * cores
    assert linux.probe("perf") == ["counted"] * cores
    assert linux.kernel_log(f"All CPU.s. started at {level}")


def check_declined(linux, reason):
    said = uefi.variables(linux)
    assert set(said) == {"Declined", "Options", "Version"}
    assert reason in said["Declined"].decode()
    assert f"pmuboot: {said['Declined'].decode()}" in linux.boot_log


def check_it_lasts(linux, cores=CORES):
    monitor.check_counting(linux, cores)
    assert linux.kernel_log("All CPU.s. started at EL1")
    monitor.check_perf_is_refused(linux, cores)
    linux.fill_ram()
    monitor.check_hotplug(linux, cores)


class TestGrubOnEdk2WithAcpi:
    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        files = {**monitor.module_file(), **doctor_file()}
        with EDK2_ACPI.boot(disk_with(installed(grub(CUSTOM * 2)), files=files)) as linux:
            assert linux.kernel_log("ACPI: Interpreter enabled")
            yield linux

    def test_every_core_counts(self, linux):
        check_it_lasts(linux)

    def test_a_second_start_does_nothing(self, linux):
        said = re.findall("pmuboot: .*", linux.boot_log)
        assert len(said) == 2 and "started twice" in said[0] and BANNER in said[1]

    def test_the_variables_describe_the_image(self, linux):
        said = uefi.variables(linux)
        assert set(said) == {"Board", "Options", "Version"}
        assert said["Board"] == b"uefi"
        assert said["Version"].decode() == pmuboot("--version").stdout.split()[1]
        assert len(said["Options"]) == 144 and said["Options"] in image("uefi").read_bytes()

    def test_the_monitor_has_a_fixed_place_that_linux_leaves_out(self, linux):
        # 64 MiB into RAM, after the stack that EDK2 keeps there. Reserved RAM would be listed, and
        # would count towards the size that a hibernation image must match.
        listed = re.findall(r"^(\w+)-(\w+) : ", linux.check("cat /proc/iomem"), re.M)
        assert ("40000000", "4402ffff") in listed and "44040000" in dict(listed)
        assert "44030000" not in dict(listed)

    def test_doctor_and_the_module_find_the_monitor(self, linux):
        uefi.mount_variables(linux)
        assert pmuctl.doctor(linux)["firmware"]["board"] == "uefi"
        monitor.check_toggle(linux, CORES)

    def test_the_firmware_still_serves_the_os(self, linux):
        uefi.mount_variables(linux)
        variable = f"{uefi.VARIABLES}/Test-12345678-1234-1234-1234-123456789abc"
        assert linux.check(rf"printf '\7\0\0\0kept' >{variable}; tail -c4 {variable}") == "kept"
        assert linux.power_off() == 0


def test_grub_on_edk2_with_a_tree_for_one_boot():
    disk = disk_with(installed(grub(), "--try"), ARM64_BACKPORTS)
    assert MARKER in disk.names()
    with EDK2_TREE.boot(disk) as linux:
        assert linux.kernel_log("ACPI: Interpreter disabled")
        check_it_lasts(linux)
    assert MARKER not in disk.names()


def test_grub_on_u_boot():
    with U_BOOT.boot(disk_with(installed(grub()))) as linux:
        check_it_lasts(linux)
        assert uefi.variables(linux)["Board"] == b"uefi"


@pytest.mark.parametrize(
    ("machine", "kernel"),
    [(EDK2_ACPI, ARM64), (EDK2_TREE, ARM64_BACKPORTS), (U_BOOT, ARM64)],
    ids=["acpi", "tree", "u-boot"],
)
def test_control_the_same_chain_without_pmuboot_faults(machine, kernel):
    with machine.boot(disk_with(grub(), kernel)) as linux:
        check_no_monitor(linux)


def test_the_last_of_80_cores_counts():
    """As many as an Ampere Altra has. Starting all would take minutes."""
    files = installed(uefi.grub_files(CUSTOM, line=f"{LINE} maxcpus=1"))
    with Uefi(cores=80, gic=3).boot(disk_with(files)) as linux:
        assert "cores 80" in linux.boot_log
        linux.set_online(79, True)
        monitor.check_counting(linux, 2)


def test_as_a_driver_of_systemd_boot():
    files = installed(uefi.systemd_boot_files(LINE), "--access", "read", "--quiet")
    with Uefi(cores=2).boot(disk_with(files)) as linux:
        monitor.check_counting(linux, 2)
        assert linux.probe("restart") == ["fault"] * 2
        assert "pmuboot" not in linux.boot_log


def test_sharing_under_debian_13s_grub_on_firmware_that_sets_e2h():
    files = installed(grub(suite="trixie"), "--share", "--try")
    machine = Uefi("trixie", cpu="neoverse-n1", cores=2, gic=3)
    with machine.boot(disk_with(files, ARM64_BACKPORTS)) as linux:
        monitor.check_hotplug(linux, 2)
        assert linux.probe("perf") == ["counted"] * 2
        monitor.check_counting(linux, 2)


def test_below_el2_it_declines():
    with Uefi(cores=1, el2=False).boot(disk_with(installed(grub()), files=doctor_file())) as linux:
        check_declined(linux, "not started at EL2")
        assert pmuctl.doctor(linux)["firmware"]["declined"] == "not started at EL2"
        check_no_monitor(linux, 1, "EL1")


def with_a_monitor_that_hangs(program, mend_checksums):
    """The file, with a monitor that sends the byte 6 to the UART and then branches to itself."""
    file = bytearray(program.read_bytes())
    (start,) = struct.unpack_from("<I", file, file.index(b".monitor") + 20)
    struct.pack_into("<4I", file, start, 0xD2A1_2009, 0x5280_00CA, 0xB900_012A, 0x1400_0000)
    if mend_checksums:
        block = file.index(b"\x7fPMUBOOT")
        struct.pack_into("<I", file, block + 108, zlib.crc32(file[block + 144 :]))
        struct.pack_into("<I", file, block + 140, zlib.crc32(file[block : block + 140]))
    return bytes(file)


@pytest.mark.parametrize("edk2", ["bookworm", None], ids=["edk2", "u-boot"])
def test_a_hang_under_try_is_undone_by_the_next_start(edk2):
    files = installed(grub(), "--try")
    files[PROGRAM] = with_a_monitor_that_hangs(files[PROGRAM], mend_checksums=True)
    disk, machine = disk_with(files), Uefi(edk2, cores=1)
    with machine.start(disk) as qemu:
        qemu.expect("\x06")
    with machine.boot(disk) as linux:
        check_declined(linux, "the one boot of --try is over")
        check_no_monitor(linux, 1)


def with_a_damaged_block(program):
    file = bytearray(program.read_bytes())
    file[file.index(b"\x7fPMUBOOT") + 40] ^= 1
    return bytes(file)


@pytest.mark.parametrize(
    "damage",
    [with_a_damaged_block, lambda program: with_a_monitor_that_hangs(program, False)],
    ids=["block", "monitor"],
)
def test_a_damaged_file_declines(damage):
    damaged = damage(image("uefi"))
    with U_BOOT.start(Disk({**grub(CHAINLOAD + "echo GRUB goes on"), PROGRAM: damaged})) as qemu:
        qemu.expect("pmuboot: pmuboot.efi is damaged")
        qemu.expect("GRUB goes on")


def test_the_tree_that_counts_is_the_one_that_grub_loads_later():
    tree = Virt(cpu=U_BOOT.cpu).device_tree()
    tree.set("/psci", "method", "hvc")
    loader = installed(grub(CUSTOM + "devicetree /tree.dtb"))
    with U_BOOT.start(disk_with({**loader, "tree.dtb": tree.path})) as qemu:
        qemu.expect("pmuboot: .*PSCI.*no monitor")


class TestSpinTable:
    """U-Boot on a Pi 3, whose cores wait in QEMU's stand-in for the stock stub.

    Its card is too slow to read a kernel from, so the files lie in RAM and there is no GRUB.
    """

    @staticmethod
    def boot(last_release=0xF0, line=""):
        program, kernel = image("uefi"), ARM64.image
        initrd = uefi.linux_files(files=monitor.module_file())["initrd"]
        tree = DeviceTree(ARM64.dtb("broadcom/bcm2837-rpi-3-b.dtb"))
        tree.choose("", initrd, 0x900_0000)
        tree.set("/cpus/cpu@3", "cpu-release-addr", 0, last_release)
        qemu = Qemu(
            *["-M", "raspi3b", *ONE_THREAD, "-dtb", tree.path],
            *["-kernel", fetched("u-boot/rpi_arm64/u-boot.bin")],
            *[*load(program, 0x100_0000), *load(kernel, 0xC00_0000), *load(initrd, 0x900_0000)],
            serial=1,
        )
        commands = [
            f"bootefi 1000000:{program.stat().st_size:x} $fdt_addr",
            f"setenv bootargs {command_line('ttyS1', pmuctl.QUICK)} {line}",
            f"bootefi c000000:{kernel.stat().st_size:x} $fdt_addr",
        ]
        return Linux(u_boot.boot(qemu, "; ".join(commands)))

    def test_every_core_counts(self):
        with self.boot() as linux:
            assert linux.probe() == ["counting"] * CORES
            assert linux.kernel_log("All CPU.s. started at EL1")
            # With no PSCI, only the variable tells the module that an SMC is safe.
            monitor.check_toggle(linux, CORES)

    def test_if_a_core_does_not_come_all_start_at_el2(self):
        with self.boot(last_release=0xF8, line="maxcpus=3") as linux:
            check_declined(linux, "did not come from its spin table")
            assert linux.probe() == ["fault"] * 3
            assert linux.kernel_log("All CPU.s. started at EL2")
