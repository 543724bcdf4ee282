"""A scratch root file system, in which Debian's own hooks run as dpkg would run them."""

import shutil
import subprocess
from pathlib import Path

from .assets import fetched, file_with, shipped
from .cards import fill, kernel
from .commands import run

# Lends the host's programs, read-only. The mounts end with the command.
_ENTER = """
root=$1; shift
for folder in /usr/bin /usr/lib64 /usr/lib/*-linux-gnu /usr/lib/apt /usr/share/dpkg \
    /usr/share/perl /etc/alternatives; do
    [ -d "$folder" ] || continue
    mkdir -p "$root$folder"
    mount --bind -o ro "$folder" "$root$folder"
done
mount --bind /dev/null "$root/dev/null"
[ ! -d "$root/boot/firmware" ] || mount --bind "$root/boot/firmware" "$root/boot/firmware"
exec /usr/sbin/chroot "$root" env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin "$@"
"""
_MACHINE = b"""Machine: QEMU
Kernel-Flavors: arm64
Boot-Script-Path: /boot/boot.scr
U-Boot-Script-Name: bootscr.uboot-generic
"""


def in_namespace(script: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Runs a shell script that may mount things, unseen by the host."""
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh", *arguments]
    return run(*command)


class DebianRoot:
    """An arm64 system with these packages' files, and pmuboot."""

    def __init__(self, path: Path, *packages: str) -> None:
        self.path, self.boot = path, path / "boot"
        for package in "linux-base", *packages:
            for part in "etc", "usr/sbin", "usr/share", "usr/bin":
                source = fetched(f"boot-hooks/{package}") / part
                if source.exists():
                    target = path / part.replace("usr/bin", "usr/local/bin")
                    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        for name in "bin", "lib", "lib64":
            (path / name).symlink_to(f"usr/{name}")
        for name in "boot", "tmp", "etc/kernel/postinst.d", "etc/kernel/postrm.d":
            (path / name).mkdir(parents=True, exist_ok=True)
        fill(path, {"dev/null": b"", "etc/fstab": b"/dev/vda2 / ext4 defaults 0 1\n"})
        self.program("dpkg", "echo arm64")
        self.program("dpkg-trigger", '[ "$1" = --check-supported ] || touch /tmp/triggered')
        self.pmuboot = path / "usr/local/bin/pmuboot"
        shutil.copy(shipped("pmuboot"), self.pmuboot)
        if "raspi-firmware" in packages:
            fill(path, {"etc/default/raspi-firmware": b"ROOTPART=/dev/mmcblk0p2\n"})
            (self.boot / "firmware").mkdir()
        if "flash-kernel" in packages:
            fill(path, {"etc/flash-kernel/machine": b"QEMU", "etc/flash-kernel/db": _MACHINE})
            fill(path, {"etc/default/flash-kernel": b'LINUX_KERNEL_CMDLINE="quiet"\n'})

    def program(self, name: str, script: str, folder: str = "usr/local/bin") -> Path:
        path = self.path / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file_with(f"#!/bin/sh\n{script}\n".encode()), path)
        path.chmod(0o755)
        return path

    def sh(self, script: str) -> str:
        """Runs a script inside, which must succeed, and gives all that it printed."""
        done = in_namespace(_ENTER, self.path, "sh", "-ec", script)
        return done.stdout + done.stderr

    def _dpkg(self, *steps: str) -> str:
        """Runs maintainer scripts, and then the trigger to which flash-kernel defers."""
        trigger = "! rm /tmp/triggered 2>/dev/null || FLASH_KERNEL_NOTRIGGER=y flash-kernel"
        return self.sh("\n".join(["export DPKG_MAINTSCRIPT_PACKAGE=linux-image", *steps, trigger]))

    @staticmethod
    def hooks(when: str, action: str, version: str) -> str:
        arguments = f"--exit-on-error --arg={version} --arg=/boot/vmlinuz-{version}"
        folder = f"/etc/kernel/{when}.d"
        return f"[ ! -d {folder} ] || DEB_MAINT_PARAMS={action} run-parts {arguments} {folder}"

    def add_kernel(self, version: str, content: bytes | None = None, then: str = ":") -> str:
        fill(self.path, {"tmp/kernel": kernel(version) if content is None else content})
        return self._dpkg(
            self.hooks("preinst", "install", version),
            f"mv /tmp/kernel /boot/vmlinuz-{version}",
            f"echo {version} >/boot/initrd.img-{version}",
            self.hooks("postinst", "configure", version),
            then,
        )

    def remove_kernel(self, version: str) -> str:
        files = f"/boot/vmlinuz-{version} /boot/initrd.img-{version}"
        return self._dpkg(f"rm {files}", self.hooks("postrm", "remove", version))

    def update_initramfs(self, version: str) -> str:
        arguments = f"--arg={version} --arg=/boot/initrd.img-{version}"
        return self._dpkg(f"run-parts --exit-on-error {arguments} /etc/initramfs/post-update.d")
