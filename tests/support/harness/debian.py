"""A small Debian 12 system for arm64 that boots by shim and GRUB, with dpkg, apt and kernel hooks.

Emulation is slow, so the host unpacks the packages and enters them in dpkg's database. The system
itself then configures those that have to do with booting. Its init is a script, or systemd.
"""

import re
import shutil
from pathlib import Path

from .assets import ROOT, TARGET, fetched, guest, scratch, shipped
from .cards import fill
from .commands import run
from .linux import Linux, command_line
from .uefi import Disk, Uefi, grub_files
from .virt import Virt

NVME = "nvme,serial=debian"
"""The cloud kernel has this driver built in."""
_DEVICE = "/dev/nvme0n1"
_CONFIGURED_INSIDE = re.compile(r"base-|mawk|ucf|tiny-initramfs|linux-|grub|shim")
_PREPARED = TARGET / "guests/debian.img"

_FILES = {
    "etc/fstab": f"{_DEVICE}p2 / ext4 defaults 0 1\n{_DEVICE}p1 /boot/efi vfat umask=0077 0 1\n",
    "etc/default/grub.d/console.cfg": (
        f'GRUB_TIMEOUT=0\nGRUB_CMDLINE_LINUX="{command_line(extra="nokaslr")}"\n'
    ),
    "etc/dpkg/dpkg.cfg.d/quick": "force-unsafe-io\n",
    "var/lib/dpkg/info/format": "1\n",
}


_CONSOLE = f"""[Service]
ExecStartPre=/bin/mount {_DEVICE}p1 /boot/firmware
ExecStart=/sbin/init
StandardInput=tty
TimeoutStartSec=infinity
"""
_UNWANTED = ["getty.target", "serial-getty@.service", "ldconfig.service"]


def _unpack(package: Path, root: Path) -> str:
    """Does what `dpkg --unpack` would, but runs no script. Gives the package's status record."""
    control = scratch("control")
    run("dpkg-deb", "--control", package, control)
    record = (control / "control").read_text().strip()
    name = package.name.partition("_")[0]
    stem = f"{name}:arm64" if "\nMulti-Arch: same" in record else name
    info = root / "var/lib/dpkg/info"
    for file in control.iterdir():
        if file.name != "control":
            shutil.copy(file, info / f"{stem}.{file.name}")
    extract = 'dpkg-deb --fsys-tarfile "$0" | tar -xv --keep-directory-symlink -C "$1"'
    paths = run("sh", "-c", extract, package, root).stdout.splitlines()
    listed = "".join((path[1:].rstrip("/") or "/.") + "\n" for path in paths)
    (info / f"{stem}.list").write_text(listed)
    state = "unpacked" if _CONFIGURED_INSIDE.match(name) else "installed"
    return f"{record}\nStatus: install ok {state}\n\n"


def _root_folder() -> Path:
    root = scratch("root")
    for folder in ("bin", "sbin", "lib"):
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")
    for folder in ("var/lib/dpkg/info", "boot/efi"):
        (root / folder).mkdir(parents=True)
    records = [_unpack(package, root) for package in sorted(fetched("uefi/debian/base").iterdir())]
    for name, text in {**_FILES, "var/lib/dpkg/status": "".join(records)}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for name in ("passwd", "group"):
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "usr/bin/awk").symlink_to("mawk")
    (root / "usr/bin/which").symlink_to("which.debianutils")
    shutil.copy(ROOT / "tests/support/guests/linux/debian-init", root / "sbin/init")
    shutil.copytree(fetched("uefi/debian/upgrade"), root / "root/upgrade")
    return root


def _prepare() -> None:
    root, file_system = _root_folder(), scratch("root.ext4")
    run("/sbin/mke2fs", "-q", "-t", "ext4", "-d", root, file_system, "1G")
    disk = Disk(root=file_system)
    qemu = Virt(cores=1).start(
        *["-kernel", next(root.glob("boot/vmlinuz-*"))],
        *["-append", command_line(extra=f"root={_DEVICE}p2 rootwait nokaslr")],
        *["-drive", f"if=none,id=disk,format=raw,file={disk.path}"],
        *["-device", f"{NVME},drive=disk"],
    )
    with Linux(qemu) as linux:
        linux.check(
            """
            ldconfig
            dpkg --configure --pending
            mount /boot/efi
            grub-install --target=arm64-efi --no-nvram --force-extra-removable
            update-grub
            """,
            timeout=1500,
        )
        shut_down(linux)
    run("cp", "--sparse=always", disk.path, _PREPARED.with_suffix(".partial"))
    _PREPARED.with_suffix(".partial").rename(_PREPARED)


def fresh_system(*packages: Path) -> Disk:
    """The system as installed, with the probe and `packages` in /boot/efi/new."""
    if not _PREPARED.exists():
        _PREPARED.parent.mkdir(parents=True, exist_ok=True)
        _prepare()
    disk = Disk()
    run("cp", "--sparse=always", _PREPARED, disk.path)
    disk.add({"new/probe": guest("linux/probe-arm64")})
    disk.add({f"new/{package.name}": package for package in packages})
    return disk


def with_systemd() -> Disk:
    """The system unconfigured, with `pmuboot`, and with systemd as its init.

    GRUB reads no custom.cfg. The system partition is mounted at /boot/firmware.
    """
    root, file_system = _root_folder(), scratch("root.ext4")
    shutil.rmtree(root / "root/upgrade")
    (kernel,) = root.glob("boot/vmlinuz-*")
    run("/sbin/depmod", "-b", root, kernel.name.removeprefix("vmlinuz-"))
    for program in shipped("aarch64/pmuboot"), guest("linux/probe-arm64"):
        shutil.copy(program, root / "usr/bin" / program.name.removesuffix("-arm64"))
    units = "etc/systemd/system"
    fill(root, {"etc/fstab": b"", "etc/machine-id": b"1" * 32 + b"\n"})
    fill(root, {f"{units}/console.service": _CONSOLE.encode()})
    fill(root, {f"{units}/multi-user.target.d/console.conf": b"[Unit]\nWants=console.service\n"})
    # An empty unit is masked.
    fill(root, {f"{units}/{name}": b"" for name in _UNWANTED})
    (root / "boot/firmware").mkdir()
    run("/sbin/mke2fs", "-q", "-t", "ext4", "-d", root, file_system, "1G")
    init = "init=/lib/systemd/systemd systemd.unit=multi-user.target systemd.show_status=no"
    line = command_line(extra=f"root={_DEVICE}p2 rw rootwait nokaslr {init}")
    return Disk({**grub_files("", line=line), "vmlinuz": kernel, "initrd": b""}, file_system)


def boot(disk: Disk) -> Linux:
    return Linux(Uefi(cores=2, memory="1G").start(disk, NVME))


def shut_down(linux: Linux) -> None:
    linux.check("umount /boot/efi; mount -o remount,ro /")
