"""Debian's unmodified kernels under the EL2 monitor, above other people's PSCI firmware."""

import gzip
import re

import pytest

from harness import monitor, u_boot
from harness.assets import ARM64, ARM64_BACKPORTS, ROOT, fetched, scratch
from harness.commands import image, run
from harness.devicetree import POWER_DOWN
from harness.disk import boot_disk
from harness.initramfs import initramfs
from harness.linux import Linux, command_line
from harness.qemu import Qemu
from harness.virt import Virt

CORES = 4


def wrapped(kernel=ARM64, *options):
    return image("armv8-el2", "--next", kernel.image, *options)


def tf_a(gic=2):
    """Trusted Firmware-A, which goes on to Debian's U-Boot."""
    return Virt(fetched(f"tf-a/gicv{gic}/flash.bin"), gic=gic, memory="1G")


def check_everything(linux, cores=CORES):
    monitor.check_counting(linux, cores)
    monitor.check_perf_is_refused(linux, cores)
    monitor.check_hotplug(linux, cores)
    monitor.check_perf_is_refused(linux, cores)
    monitor.check_toggle(linux, cores)


@pytest.mark.parametrize("gic", [2, 3], ids="gicv{}".format)
@pytest.mark.parametrize("kernel", [ARM64, ARM64_BACKPORTS], ids=str)
def test_above_tf_a_and_u_boot(kernel, gic):
    qemu = tf_a(gic).start_linux(kernel, monitor.module_file(kernel), image=wrapped(kernel))
    with Linux(u_boot.boot(qemu)) as linux:
        assert re.search(r"BL31: (?s:.*)U-Boot 20", linux.boot_log)
        check_everything(linux)
        assert linux.power_off() == 0


def test_control_the_same_chain_without_pmuboot_faults():
    with Linux(u_boot.boot(tf_a().start_linux())) as linux:
        assert linux.probe() == ["fault"] * CORES
        assert linux.probe("perf") == ["counted"] * CORES


class TestAboveQemusOwnPsci:
    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        tree = Virt().device_tree()
        tree.grow(700_000)
        with Virt().boot(files=monitor.module_file(), image=wrapped(), tree=tree) as linux:
            yield linux

    def test_linux_gets_all_of_a_tree_of_700_kb(self, linux):
        assert int(linux.check("wc -c </sys/firmware/fdt")) > 700_000

    def test_the_monitor_is_no_part_of_linuxs_ram(self, linux):
        listed = re.findall(r"^(\S+) : System RAM", linux.check("cat /proc/iomem"), re.M)
        assert listed == ["40000000-401fffff", "40210000-5fffffff"]

    def test_every_core_counts(self, linux):
        check_everything(linux)

    def test_the_kernel_runs_at_el1_without_kvm(self, linux):
        assert linux.kernel_log("All CPU.s. started at EL1")
        assert linux.run("test -c /dev/kvm").status == 1

    @pytest.mark.parametrize("program", ["probe-arm", "probe-thumb"])
    def test_32_bit_programs(self, linux, program):
        assert linux.probe("restart", program) == ["counting"] * CORES

    def test_every_event_counter_is_exposed(self, linux):
        assert linux.probe("counters") == ["6"] * CORES

    def test_a_million_reads_never_enter_the_monitor(self, linux):
        monitor.load_module(linux)
        before = monitor.entries(linux)
        assert linux.probe("reads 1000000") == ["counting"] * CORES
        assert monitor.entries(linux) == before

    def test_the_monitor_outlives_an_os_that_fills_all_ram(self, linux):
        linux.fill_ram()
        check_everything(linux)


def test_a_core_with_every_feature_and_an_idle_state():
    kernel = ARM64_BACKPORTS
    # Linux hangs in the power-down state of QEMU's own PSCI, and TF-A's QEMU port lacks one.
    # So the firmware below is our EL3 monitor, told to leave the counters closed.
    below = image("qemu-a53", "--latch", "off", "--access", "off")
    machine = Virt(below, cpu="max,pauth-impdef=on", cores=2, gic=3)
    tree = machine.device_tree()
    tree.add_idle_states(POWER_DOWN)
    files = monitor.module_file(kernel)
    with machine.boot(kernel, files, image=wrapped(kernel), tree=tree) as linux:
        assert linux.probe("naps 100") == ["counting"] * 2
        assert min(linux.idle_entries(1)) > 0
        assert linux.probe("simd") == ["kept"] * 2
        assert {"sve", "paca"} <= set(linux.check("grep Features /proc/cpuinfo").split())
        check_everything(linux, 2)


def test_on_the_zcu102():
    tree = scratch("zcu102.dtb")
    run("dtc", "-q", "-o", tree, ROOT / "tests/support/guests/linux/zcu102.dts")
    qemu = Qemu(
        *["-M", "xlnx-zcu102,virtualization=on", "-m", "512M", "-dtb", tree],
        *["-kernel", wrapped(), "-initrd", initramfs(ARM64, monitor.module_file())],
        *["-append", command_line("ttyPS0")],
    )
    with Linux(qemu) as linux:
        check_everything(linux)


def test_entered_at_el1_it_starts_the_kernel_unchanged():
    with Virt(el2=False).boot(image=wrapped()) as linux:
        assert linux.probe() == ["fault"] * CORES
        assert linux.probe("perf") == ["counted"] * CORES
        assert linux.complaints() == []


def test_limited_access_holds_from_the_very_first_access():
    with Virt().boot(image=wrapped(ARM64, "--access", "read")) as linux:
        assert linux.probe("restart") == ["fault"] * CORES
        monitor.check_counting(linux, CORES)


def test_without_the_latch_perf_keeps_the_pmu():
    with Virt().boot(image=wrapped(ARM64, "--latch", "off")) as linux:
        assert linux.probe() == ["fault"] * CORES
        assert linux.probe("perf") == ["counted"] * CORES


def test_a_gzipped_kernel_from_an_extlinux_entry():
    compressed, entry = scratch("Image.gz"), scratch("extlinux.conf")
    compressed.write_bytes(gzip.compress(ARM64.image.read_bytes(), compresslevel=1))
    entry.write_text(
        f"label pmuboot\n  linux /Image.pmuboot\n  initrd /initrd\n  append {command_line()}\n"
    )
    disk = boot_disk(
        {
            "Image.pmuboot": image("armv8-el2", "--next", compressed),
            "initrd": initramfs(ARM64),
            "extlinux/extlinux.conf": entry,
        }
    )
    qemu = tf_a().start("-drive", f"if=virtio,format=raw,file={disk}")
    with Linux(u_boot.boot(qemu, "run bootcmd_virtio0")) as linux:
        assert "Retrieving file: /Image.pmuboot" in linux.boot_log
        monitor.check_counting(linux, CORES)
