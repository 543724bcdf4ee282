"""`install` with no arguments, on systems that show what their machines would; and the routes
through UEFI."""

import platform
import re
import shutil
import struct

import pytest

from harness.assets import ROOT, fetched
from harness.cards import Z_IMAGE, fill, inspect, kernel, snapshot, tree
from harness.commands import image, pmuboot, run
from harness.packaged_root import PackagedRoot
from harness.uefi import GUID

VARIABLES = "sys/firmware/efi/efivars"
SECURE_BOOT = f"{VARIABLES}/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
DRIVER = "EFI/systemd/drivers/pmubootaa64.efi"
APPLICATION = "EFI/pmuboot/pmuboot.efi"


def machine(*compatibles):
    names = "".join(f"{name}\0" for name in compatibles)
    return {"sys/firmware/devicetree/base/compatible": names.encode()}


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


PI_3 = machine("raspberrypi,3-model-b", "brcm,bcm2837")
PI_4 = machine("raspberrypi,4-model-b", "brcm,bcm2711")
PI_5 = machine("raspberrypi,5-model-b", "brcm,bcm2712")
ZERO_2 = machine("raspberrypi,model-zero-2-w", "brcm,bcm2837")
ROCK = machine("radxa,rock-5b", "rockchip,rk3588")
CARD = {"config.txt": b"arm_64bit=1\n", "kernel8.img": kernel(), "kernel.img": Z_IMAGE}
PI_OS = under("boot/firmware", CARD) | {"boot/config.txt": b"It has moved to /boot/firmware/"}
MENU = {"boot/extlinux/extlinux.conf": b"label a\n linux /Image\n", "boot/Image": kernel()}
GRUB = {
    SECURE_BOOT: b"\6\0\0\0\0",
    "boot/efi/EFI/debian/grub.cfg": b"configfile $prefix/grub.cfg\n",
    "boot/grub/grub.cfg": b"source ${config_directory}/custom.cfg\n",
}
U_BOOT = kernel().replace(b"Linux version", b"U-Boot 2023.0")
FEDORA = GRUB | under("boot/efi", CARD | {"kernel8.img": U_BOOT})
PI_UEFI = GRUB | under("boot/efi", {"config.txt": b"armstub=a.fd", "a.fd": bytes(1 << 20)})
BEHIND_U_BOOT = MENU | under("boot/firmware", CARD | {"kernel8.img": U_BOOT})
OWN_TREE = {"boot/extlinux/extlinux.conf": b"label a\n linux /Image\n fdtdir /dtbs\n"}

CHOSEN = {
    "Pi Zero W": (
        machine("raspberrypi,model-zero-w", "brcm,bcm2835") | PI_OS,
        "--access full",
        "rpi1",
    ),
    "Pi 3": (PI_3 | PI_OS, "", "rpi3"),
    "Pi 3, mounted at /boot": (PI_3 | under("boot", CARD), "", "rpi3"),
    "Zero 2 W": (ZERO_2 | PI_OS, "", "rpi3"),
    "Pi 4": (PI_4 | PI_OS, "", "rpi4"),
    "Pi 4, sharing": (PI_4 | PI_OS, "--share", "rpi4"),
    "Pi 5": (PI_5 | PI_OS, "", "rpi5"),
    "Pi 3, U-Boot passes its tree on": (PI_3 | BEHIND_U_BOOT, "", "rpi3"),
    "Pi 3, U-Boot loads another tree": (PI_3 | BEHIND_U_BOOT | OWN_TREE, "", "armv8-el2"),
    "Pi 4, Fedora": (PI_4 | FEDORA, "", "uefi"),
    "Pi 4, Fedora, sharing": (PI_4 | FEDORA, "--share", "uefi"),
    "Pi 5, Fedora": (PI_5 | FEDORA, "", "uefi"),
    "Pi 4 with EDK2": (PI_4 | PI_UEFI, "", "uefi"),
    "ACPI": (GRUB, "", "uefi"),
    "UEFI beside a menu": (ROCK | GRUB | MENU, "", "uefi"),
    "RK3588": (ROCK | MENU, "", "armv8-el2"),
    "ZynqMP": (machine("xlnx,zynqmp-zcu102", "xlnx,zynqmp") | MENU, "", "armv8-el2"),
}


@pytest.mark.parametrize(("files", "options", "board"), CHOSEN.values(), ids=CHOSEN)
def test_install_finds_the_board_and_its_folder_and_says_so(files, options, board, tmp_path):
    fill(tmp_path, files)
    before = tree(tmp_path)
    assert "nothing to do" in pmuboot("uninstall", "--root", tmp_path).stdout
    said = pmuboot("install", *options.split(), "--root", tmp_path).stdout.splitlines()
    assert said[0].startswith(f"chose {board} in {tmp_path}/boot")
    assert said[-1].startswith(f"{board} is installed")
    assert ("KVM" in said[-2] and "perf" in said[-2]) == (board != "rpi1")
    pmuboot("uninstall", "--root", tmp_path)
    assert tree(tmp_path) == before


ONLY_PI_3 = {"boot/firmware/config.txt": b"[pi3]\narm_64bit=1\n"}
UNSERVED = {
    "Pi 2": (machine("raspberrypi,2-model-b", "brcm,bcm2836") | PI_OS, "cannot serve"),
    "Pi 2 v1.2": (machine("raspberrypi,2-model-b-rev2", "brcm,bcm2837") | PI_OS, "no filter"),
    "32-bit Zero 2 W": (ZERO_2 | PI_OS | ONLY_PI_3, "Zero 2 W in 32-bit mode"),
    "no card mounted": (PI_4 | {"boot/config.txt": PI_OS["boot/config.txt"]}, "mount it"),
    "no boot loader": (ROCK, "cannot serve radxa,rock-5b"),
    "ARMv7": (machine("fsl,imx6q") | MENU | {"boot/Image": Z_IMAGE}, "32-bit"),
    "Cubieboard": (machine("allwinner,sun4i-a10") | MENU, "image --board cubieboard"),
    "an unknown script": (ROCK | {"boot/boot.scr": b"booti"}, "boot.scr"),
    "too many cores": (GRUB | {"sys/devices/system/cpu/possible": b"0-383\n"}, "384 cores"),
    "Secure Boot": (GRUB | {SECURE_BOOT: b"\6\0\0\0\1"}, "Secure Boot is on"),
    "a guest, by ACPI": (GRUB | {"sys/firmware/acpi/tables/FACP": bytes(129) + b"\3"}, "virtual"),
    "a guest": (ROCK | MENU | {"sys/firmware/devicetree/base/psci/method": b"hvc\0"}, "virtual"),
    "no custom.cfg": (GRUB | {"boot/grub/grub.cfg": b"linux /a"}, "neither a grub.cfg"),
    "a PC": (GRUB | {"boot/grub/x86_64-efi/a.mod": b""}, "neither a grub.cfg"),
    "not running": (PI_OS, "--board"),
}


@pytest.mark.parametrize(("files", "cause"), UNSERVED.values(), ids=UNSERVED)
def test_a_machine_that_cannot_be_served_is_told_why_and_what_serves(files, cause, tmp_path):
    fill(tmp_path, files)
    done = pmuboot("install", "--root", tmp_path, check=False)
    assert done.returncode == 1 and cause in done.stderr and "`pmuctl run`" in done.stderr
    assert snapshot(tmp_path) == files


def test_the_guides_commands_do_what_it_says(tmp_path):
    """All but apt's, whose package is for ARM: test_packages.py has that."""
    root = PackagedRoot(tmp_path)
    fill(tmp_path, PI_5 | PI_OS | under("mnt", PI_OS) | under("media/card", CARD))
    before = tree(root.boot)
    root.program("sudo", '"$@"')
    pages = "".join((ROOT / f"docs/guide/{name}.md").read_text() for name in ("install", "recover"))
    ends = []
    for block in re.findall(r"```sh\n(sudo pmuboot.*?)```", pages, re.S):
        if "uninstall" in block:
            root.sh("pmuboot install; pmuboot install --board rpi5 /media/card")
        ends.append(root.sh(block).splitlines()[-1].partition(",")[0])
        root.sh("pmuboot uninstall")
        assert tree(root.boot) == before
    installed, trial, gone = (
        "rpi5 is installed",
        "rpi5 is set up for a trial",
        "pmuboot is uninstalled",
    )
    assert ends == [installed, trial, installed, installed, gone, gone]
    assert snapshot(tmp_path / "media/card") == CARD


def test_wrong_calls(tmp_path):
    fill(tmp_path, MENU)
    calls = {"--board": [tmp_path], "no --try": ["--board=armv8-el2", "--try", tmp_path / "boot"]}
    if not platform.machine().startswith(("aarch64", "arm")):
        calls["not an ARM machine"] = ["--dry-run"]
    for cause, words in calls.items():
        done = pmuboot("install", *words, check=False)
        assert done.returncode == 2 and cause in done.stderr


def test_uninstall_does_not_call_a_wrong_folder_uninstalled(tmp_path):
    fill(tmp_path, PI_OS)
    for words in [tmp_path / "boot"], ["--board=uefi", "--root", tmp_path]:
        done = pmuboot("uninstall", *words, check=False)
        assert done.returncode == 1 and "boot folder" in done.stderr and "pmuctl" not in done.stderr


def test_uninstall_says_where_it_found_nothing_and_tells_of_another_board(tmp_path):
    root = PackagedRoot(tmp_path)
    fill(tmp_path, under("card", CARD))
    root.sh("pmuboot install --board rpi5 /card")
    assert "not installed on this computer" in root.sh("pmuboot uninstall")
    said = root.sh("pmuboot uninstall --board rpi4 /card")
    assert "rpi4 is not installed in /card" in said and "another board" in said
    root.sh("pmuboot uninstall --access read /card")
    assert snapshot(tmp_path / "card") == CARD
    assert "another board" not in root.sh("pmuboot uninstall --board rpi4 /card")
    assert "--access" not in root.sh("pmuboot uninstall --help")


def test_no_link_in_the_root_leads_to_this_machines_files(tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    fill(root, PI_5 | PI_OS)
    outside.mkdir()
    (root / "etc").symlink_to(outside)
    pmuboot("install", "--root", root)
    assert not list(outside.iterdir())
    assert (root / str(outside).lstrip("/") / "kernel/postinst.d/zzz-pmuboot").is_file()


@pytest.mark.parametrize(
    ("files", "link"),
    [
        (ROCK | MENU, "boot/Image"),
        (ROCK | MENU, "boot/extlinux/extlinux.conf"),
        (GRUB | {"boot/grub/custom.cfg": b"a\n"}, "boot/grub/custom.cfg"),
    ],
)
def test_nor_does_one_in_the_boot_folder(files, link, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    outside.write_bytes(b"this machine's")
    inside = fill(root, files | {str(outside).lstrip("/"): files[link]})
    (root / link).unlink()
    (root / link).symlink_to(outside)
    pmuboot("install", "--root", root)
    assert outside.read_bytes() == b"this machine's"
    pmuboot("uninstall", "--root", root)
    assert snapshot(root) == inside | {link: b"this machine's"}


@pytest.mark.parametrize("custom", [None, b"", b"menuentry a { b }", b"a\r\n"])
def test_grub_gets_our_lines_after_the_users_own(custom, tmp_path):
    fill(tmp_path, GRUB | ({} if custom is None else {"boot/grub/custom.cfg": custom}))
    before = tree(tmp_path)
    pmuboot("install", "--share", "--root", tmp_path)
    assert "nothing to do" in pmuboot("install", "--share", "--root", tmp_path).stdout
    added = {name for name, data in snapshot(tmp_path).items() if before[0].get(name) != data}
    assert added == {"boot/grub/custom.cfg", f"boot/efi/{APPLICATION}"}
    program = (tmp_path / "boot/efi" / APPLICATION).read_bytes()
    assert program == image("uefi", "--share").read_bytes()
    text = (tmp_path / "boot/grub/custom.cfg").read_bytes()
    assert text.startswith(custom or b"") and f"chainloader /{APPLICATION};".encode() in text
    pmuboot("uninstall", "--root", tmp_path)
    assert tree(tmp_path) == before


def test_systemd_boot_gets_a_driver_unless_it_is_too_old_to_load_one(tmp_path):
    loader = fetched("uefi/bookworm/systemd-bootaa64.efi").read_bytes()
    old = loader.replace(b"LoaderInfo: systemd-boot 252", b"LoaderInfo: systemd-boot 247")
    fill(tmp_path, {"EFI/systemd/systemd-bootaa64.efi": old})
    assert "250 or later" in pmuboot("install", "--board", "uefi", tmp_path, check=False).stderr
    fill(tmp_path, {"EFI/systemd/systemd-bootaa64.efi": loader})
    before = tree(tmp_path)
    pmuboot("install", "--board", "uefi", tmp_path)
    driver = (tmp_path / DRIVER).read_bytes()
    assert struct.unpack_from("<H", driver, struct.unpack_from("<I", driver, 0x3C)[0] + 92) == (11,)
    assert inspect(tmp_path / DRIVER)["board"] == "uefi"
    pmuboot("uninstall", tmp_path)
    assert tree(tmp_path) == before


def test_a_trial_under_uefi_has_its_marker_and_can_be_made_to_last(tmp_path):
    fill(tmp_path, GRUB)
    marker, program = tmp_path / "boot/efi/EFI/pmuboot/try", tmp_path / "boot/efi" / APPLICATION
    lasting = image("uefi").read_bytes()
    for _ in range(2):
        pmuboot("install", "--try", "--root", tmp_path)
        assert program.read_bytes() != lasting
        # As the boot does.
        marker.unlink()
    pmuboot("install", "--try", "--root", tmp_path)
    pmuboot("install", "--root", tmp_path)
    assert program.read_bytes() == lasting and not marker.exists()
    assert "to stay" in pmuboot("install", "--try", "--root", tmp_path, check=False).stderr


class Booting:
    """A system with systemd under UEFI, whose boots do what pmuboot.efi's would."""

    def __init__(self, path):
        self.root = PackagedRoot(path)
        fill(path, ROCK | GRUB | {"run/systemd/system/a": b""})
        self.marker = path / "boot/efi/EFI/pmuboot/try"

    def lasts(self):
        return (self.root.boot / "efi" / APPLICATION).read_bytes() == image("uefi").read_bytes()

    def come_up(self, variable, text):
        for old in self.root.path.glob("sys/firmware/efi/efivars/Pmuboot*"):
            old.unlink()
        fill(self.root.path, {f"{VARIABLES}/Pmuboot{variable}-{GUID}": b"\6\0\0\0" + text})
        self.root.run_unit("confirm", "ExecStart")


def test_a_first_boot_under_uefi_is_a_trial_that_a_good_one_confirms(tmp_path):
    system = Booting(tmp_path)
    settings = tree(tmp_path / "etc")
    assert "the next boot is a trial" in system.root.sh("pmuboot install")
    assert system.marker.exists() and not system.lasts()
    # It hangs, which another computer cannot know. The boot after it is the stock one.
    system.marker.unlink()
    fill(tmp_path, {"lib/systemd/systemd": b""})
    assert "is a trial" in pmuboot("install", "--dry-run", "--root", tmp_path).stdout
    system.come_up("Declined", b"the one boot of --try is over")
    assert not system.marker.exists() and not system.lasts()

    assert "the next boot is a trial" in system.root.sh("pmuboot install")
    system.marker.unlink()
    system.come_up("Board", b"uefi")
    assert system.lasts() and tree(tmp_path / "etc") == settings
    assert "nothing to do" in system.root.sh("pmuboot install")


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_program_that_has_never_booted_gets_a_trial_of_its_own(is_kept, tmp_path):
    system = Booting(tmp_path)
    system.root.sh("pmuboot install --share --try")
    system.marker.unlink()
    fill(tmp_path, {f"{VARIABLES}/PmubootBoard-{GUID}": b"\6\0\0\0uefi"})
    if is_kept:
        assert "trial" not in system.root.sh("pmuboot install --share")

    # The monitor that runs is the old one, and confirms nothing.
    assert "the next boot is a trial" in system.root.sh("pmuboot install; /etc/pmuboot/hook after")
    assert system.marker.exists() and not system.lasts()
    system.marker.unlink()
    system.come_up("Board", b"uefi")
    assert system.lasts()


def test_firmware_that_cannot_carry_a_trial_still_gets_its_install(tmp_path):
    system = Booting(tmp_path)
    system.root.sh("pmuboot install")
    system.come_up("Declined", b"the marker of --try cannot be deleted")
    assert system.lasts() and not system.marker.exists()


def test_a_trial_that_the_user_asks_for_is_not_confirmed(tmp_path):
    Booting(tmp_path).root.sh("pmuboot install; pmuboot install --try")
    assert not (tmp_path / "etc/systemd").exists()


def test_systemd_takes_the_units(tmp_path):
    Booting(tmp_path / "uefi").root.sh("pmuboot install")
    fill(tmp_path / "menu", ROCK | MENU)
    pmuboot("install", "--root", tmp_path / "menu")
    units = tmp_path / "units"
    for system in "uefi", "menu":
        shutil.copytree(tmp_path / system / "etc/systemd/system", units, True, dirs_exist_ok=True)
    for unit in units.glob("*.service"):
        unit.write_text(unit.read_text().replace("/etc/pmuboot/hook", "/bin/true"))
    # With the host's own units around them, it would find a circle in their order.
    verify = ["env", f"SYSTEMD_UNIT_PATH={units}:", "systemd-analyze", "verify", "--man=no"]
    said = run(*verify, "multi-user.target", "pmuboot-renew.service", "pmuboot-confirm.service")
    assert "pmuboot" not in said.stderr


def test_a_jetson_gets_a_firmware_variable(tmp_path):
    root = PackagedRoot(tmp_path)
    files = {name: GRUB[name] for name in [SECURE_BOOT]} | MENU | machine("nvidia,tegra234")
    files |= {"boot/efi/EFI/BOOT/BOOTAA64.efi": b"MZ", "etc/nv_tegra_release": b"# R36"}
    fill(tmp_path, files | {"proc/mounts": b"/dev/nvme0n1p10 /boot/efi vfat rw 0 0\n"})
    before = tree(root.boot)
    assert "install efibootmgr" in root.sh("! pmuboot install")
    root.program("efibootmgr", 'printf "%s\\n" "$*" >>/tmp/calls', "usr/sbin")
    root.sh("pmuboot install")
    loader = "\\" + APPLICATION.replace("/", "\\")
    fill(
        tmp_path,
        {SECURE_BOOT.replace("SecureBoot", "SysPrep0002"): bytes(4) + loader.encode("utf-16-le")},
    )
    assert "nothing to do" in root.sh("pmuboot install")
    root.sh("pmuboot uninstall")
    assert tree(root.boot) == before
    assert (tmp_path / "tmp/calls").read_text().splitlines() == [
        "--quiet --sysprep --create --disk /dev/nvme0n1 --part 10 --label pmuboot "
        f"--loader {loader}",
        "--quiet --sysprep --delete-bootnum --bootnum 0002",
    ]


def commands_of(guide):
    page = (ROOT / "docs/guide" / guide).read_text()
    return re.findall(r"^sudo pmuboot (.*)", page, re.M)


@pytest.mark.parametrize("command", commands_of("install.md"))
def test_the_guides_commands_work_and_the_recovery_undoes_them(tmp_path, command):
    fill(tmp_path, PI_5 | PI_OS)
    card = tmp_path / "boot/firmware"
    before = snapshot(card)
    pmuboot(*command.removesuffix("--root /mnt").split(), "--root", tmp_path)
    installs = command.startswith("install") and "--dry-run" not in command
    assert (snapshot(card) != before) == installs
    [recovery] = commands_of("recover.md")
    pmuboot(*recovery.replace("/media/card", str(card)).split())
    assert snapshot(card) == before
