"""`make uefi-debian`: an install's whole life on a Debian system that boots by shim and GRUB."""

import zlib

from harness import debian
from harness.assets import shipped
from harness.cards import kernel
from harness.commands import pmuboot
from harness.linux import Linux
from harness.uefi import Uefi

CORES = 2
SLOW = 1500
BOOT_FILES = "cd /boot; find efi grub -type f ! -name grub.cfg | sort | xargs sha256sum"


def check(linux, release, answer):
    assert linux.check("uname -r").startswith(release)
    assert linux.probe() == [answer] * CORES
    assert (linux.run("pmuctl doctor", "nobody").status == 0) == (answer == "counting")


def test_an_install_outlasts_a_new_kernel_and_leaves_nothing_behind():
    version = pmuboot("--version").stdout.split()[1]
    disk = debian.fresh_system(shipped(f"pmuboot_{version}_arm64.deb"))

    with debian.boot(disk) as linux:
        linux.check("install /boot/efi/new/probe /usr/bin")
        stock = linux.check(BOOT_FILES)
        linux.check("apt-get install -y /boot/efi/new/pmuboot_*.deb", timeout=SLOW)
        assert linux.check(BOOT_FILES) == stock
        check(linux, "6.1.", "fault")
        assert "leave out sudo" in linux.run("pmuboot install --dry-run", "nobody").stderr
        said = linux.check("pmuboot install")
        assert "uefi" in said and "KVM" in said
        debian.shut_down(linux)

    with debian.boot(disk) as linux:
        check(linux, "6.1.", "counting")
        linux.check("apt-get install -y /root/upgrade/linux-image-*.deb", timeout=SLOW)
        debian.shut_down(linux)

    with debian.boot(disk) as linux:
        check(linux, "6.12.", "counting")
        linux.check("pmuboot uninstall")
        assert linux.check(BOOT_FILES) == stock
        debian.shut_down(linux)

    with debian.boot(disk) as linux:
        check(linux, "6.12.", "fault")
        assert "pmuboot" not in linux.boot_log


def test_under_systemd_a_good_boot_confirms_a_trial_and_shutdown_renews_a_copy():
    disk, by_hand = debian.with_systemd(), kernel("by-hand")
    menu = "label a\n linux /Image\n"
    disk.add({"extlinux/extlinux.conf": menu, "Image": kernel(), "by-hand": by_hand})
    with Uefi(cores=1, reboot=True).start(disk, debian.NVME) as qemu:
        linux = Linux(qemu, SLOW)
        assert linux.probe() == ["fault"]
        said = linux.check("pmuboot install")
        assert "run efibootmgr" in said and "the next boot is a trial" in said

        def confirmed(options):
            qemu.send("root systemctl reboot")
            linux = Linux(qemu, SLOW)
            assert linux.probe() == ["counting"]
            linux.run("systemctl is-system-running --wait", timeout=SLOW)
            assert linux.check("find /etc -name '*pmuboot*'") == ""
            assert "nothing to do" in linux.check(f"pmuboot install {options}")
            return linux

        assert "the next boot is a trial" in confirmed("").check("pmuboot install --access read")
        linux = confirmed("--access read")
        linux.check("pmuboot uninstall")
        assert "pmuboot" not in linux.check("efibootmgr --sysprep; ls -R /boot/firmware")

        linux.check("pmuboot install --board armv8-el2")
        linux.check("until systemctl -q is-active pmuboot-renew; do sleep 1; done")
        linux.check("cp /boot/firmware/by-hand /boot/firmware/Image")
        qemu.send("root systemctl poweroff")
        assert qemu.wait(SLOW) == 0
    assert f"source {zlib.crc32(by_hand):08x} Image" in disk.text("pmuboot-armv8-el2.list")
    assert "Linux version by-hand" in disk.text("pmuboot-Image")
