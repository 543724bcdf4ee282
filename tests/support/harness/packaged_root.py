"""A scratch system in which the host's own apt, dpkg and pacman install made-up packages, so that
every hook and trigger runs when it really would."""

import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path

from .assets import scratch
from .cards import Contents, fill
from .commands import run
from .debian_root import DebianRoot

_FOLDERS = [
    *(f"etc/apt/{name}.d" for name in ("apt.conf", "preferences", "sources.list")),
    *("etc/alternatives", "etc/kernel/preinst.d", "etc/initramfs/post-update.d", "tmp/instants"),
    *("var/lib/dpkg/info", "var/lib/dpkg/updates", "var/log/apt"),
    *("var/lib/apt/lists/partial", "var/cache/apt/archives/partial"),
]
_APT = b"""DPkg::Path "/usr/local/bin:/usr/sbin:/usr/bin";
Dpkg::Use-Pty "0";
APT::Sandbox::User "root";
"""
# Keeps /boot as a power cut would leave it now.
_INSTANT = "cp -a /boot /tmp/instants/$((100 + $(ls /tmp/instants | wc -l)))"


class PackagedRoot(DebianRoot):
    def __init__(self, path: Path, *packages: str) -> None:
        super().__init__(path, *packages)
        for name in _FOLDERS:
            (path / name).mkdir(parents=True, exist_ok=True)
        fill(path, {"var/lib/dpkg/status": b"", "etc/apt/apt.conf": _APT})
        fill(path, {"etc/passwd": b"root:x:0:0::/:/bin/sh\n", "etc/group": b"root:x:0:\n"})
        (path / "usr/local/bin/dpkg-trigger").unlink()
        self.program(
            "dpkg", '[ "$1" = --print-architecture ] || exec /usr/bin/dpkg "$@"; echo arm64'
        )
        # dpkg does not start without them.
        for name in "ldconfig", "start-stop-daemon":
            self.program(name, ":")
        self.program("instant", _INSTANT)

    def deb(self, name: str, files: Contents, control: Mapping[str, str]) -> str:
        """Packs files, and maintainer scripts or `triggers`. It gives the package's path inside."""
        folder = scratch(name)
        fields = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n"
        fill(folder, {**files, "DEBIAN/control": fields.encode()})
        for script, text in control.items():
            fill(folder, {f"DEBIAN/{script}": f"#!/bin/sh -e\n{text}\n".encode()})
            (folder / "DEBIAN" / script).chmod(0o755)
        run("chmod", "-R", "go=u-w", folder)
        run("dpkg-deb", "--root-owner-group", "-Znone", "-b", folder, self.path / f"tmp/{name}.deb")
        return f"/tmp/{name}.deb"

    def kernel_deb(self, version: str, image: bytes, initrd: bytes) -> str:
        """Its scripts do what those of Debian's kernels do, and keep the instants between."""

        def hooks(when: str) -> str:
            return "instant\n" + self.hooks(when, '"$*"', version) + "\ninstant"

        files = {f"boot/vmlinuz-{version}": image, f"var/initrd-{version}": initrd}
        scripts = {
            "preinst": hooks("preinst"),
            "postinst": f"cp /var/initrd-{version} /boot/initrd.img-{version}\n{hooks('postinst')}",
            "postrm": f"[ $1 != remove ] || rm /boot/initrd.img-{version}\n{hooks('postrm')}",
        }
        return self.deb(f"linux-image-{version}", files, scripts)

    def apt(self, deb: str) -> str:
        return self.sh(f"apt-get install -y --reinstall {deb}")

    def pacman(self, files: Contents) -> str:
        """Installs a package with these files, whose script keeps an instant."""
        folder = scratch("package")
        script = b"post_install() { /usr/local/bin/instant; }\npost_upgrade() { post_install; }\n"
        fill(
            folder, {".PKGINFO": b"pkgname = linux\npkgver = 1-1\narch = any\n", ".INSTALL": script}
        )
        fill(folder, files)
        with tarfile.open(self.path / "tmp/linux.pkg.tar", "w") as package:
            for top in sorted(folder.iterdir()):
                package.add(top, top.name)
        return self.sh("pacman -U --noconfirm --overwrite '*' /tmp/linux.pkg.tar")

    def instants(self) -> list[Path]:
        """Each /boot that a script has kept since the last call."""
        kept = Path(shutil.move(self.path / "tmp/instants", scratch("instants")))
        (self.path / "tmp/instants").mkdir()
        return sorted(kept.iterdir())

    def run_unit(self, name: str, setting: str) -> str:
        """Runs a command of one of pmuboot's units, which must be enabled."""
        (link,) = self.path.glob(f"etc/systemd/system/*.wants/pmuboot-{name}.service")
        lines = link.read_text().splitlines()
        (command,) = (line.partition("=")[2] for line in lines if line.startswith(f"{setting}="))
        return self.sh(command.lstrip("-"))
