"""Systems that boot by a script for U-Boot, and Debian's U-Boot to boot them.

flash-kernel is Debian's own package. The other scripts have the commands, order and quoting of
their makers' files, with addresses for QEMU's `virt`.
"""

import shutil
from pathlib import Path

from . import u_boot
from .assets import fetched, file_with, scratch
from .cards import fill, kernel
from .commands import pmuboot, run
from .debian_root import DebianRoot
from .linux import command_line
from .qemu import Qemu
from .virt import Virt

DISK = "${devtype} ${devnum}:${distro_bootpart}"
ONE_CORE = Virt(cores=1)
START = {"u-boot": "run bootcmd_virtio0", "u-boot-trixie": "bootflow scan -b virtio"}
QUOTED = '"${devtype}" "${devnum}"'


def _settings(name: str) -> str:
    return f"""setenv load_addr "0x49000000"
test -n "${{distro_bootpart}}" || distro_bootpart=1
if test -e {DISK} ${{prefix}}{name}; then
	load {DISK} ${{load_addr}} ${{prefix}}{name}
	env import -t ${{load_addr}} ${{filesize}}
fi
if test "${{logo}}" = "off"; then setenv logo "logo.nologo"; fi
"""


_ARMBIAN = _settings("armbianEnv.txt")
_TREE = f"""load {DISK} ${{fdt_addr_r}} ${{prefix}}dtb/${{fdtfile}}
fdt addr ${{fdt_addr_r}}
fdt resize 65536
for overlay in ${{overlays}}; do
	if load {DISK} ${{load_addr}} ${{prefix}}${{overlay}}.dtbo; then
		fdt apply ${{load_addr}} || setenv overlay_error "true"
	fi
done
"""
_FILES = f"""load {DISK} ${{ramdisk_addr_r}} ${{prefix}}uInitrd
load {DISK} ${{kernel_addr_r}} ${{prefix}}Image
"""
_BOOTI = "booti ${kernel_addr_r} ${ramdisk_addr_r} ${fdt_addr_r}\n"

SCRIPTS = {
    # The files first, then overlays.
    "armbian-rockchip": f"{_ARMBIAN}{_FILES}{_TREE}kaslrseed # ' may fail\n{_BOOTI}",
    # The tree first, and a kernel that booti must align.
    "armbian-sunxi": f"setenv kernel_addr_r 0x40480000\n{_ARMBIAN}{_TREE}{_FILES}{_BOOTI}",
    # A branch for the vendor's kernel.
    "armbian-meson": f"""{_ARMBIAN}if test -e {DISK} ${{prefix}}zImage; then
	load {DISK} ${{k_addr}} boot/zImage
	unzip ${{k_addr}} ${{loadaddr}}
	booti ${{loadaddr}} - ${{dtb_loadaddr}}
else
{_FILES}{_TREE}	{_BOOTI}fi
""",
    # Its own device, and names in variables.
    "armbian-marvell": """setenv image_name /boot/Image
ext4load virtio 0:1 $kernel_addr_r $image_name
ext4load virtio 0:1 $ramdisk_addr_r /boot/uInitrd
ext4load virtio 0:1 $fdt_addr_r /boot/dtb/board.dtb
booti $kernel_addr_r $ramdisk_addr_r $fdt_addr_r
""",
    # Functions in variables, and each file straight after the one before.
    "armbian-generic": f"""setenv func_align '
	setexpr l_next ${{l_next}} / 0x1000 ;
	if itest ${{l_next}} -gt 0 ; then
		setexpr l_next ${{l_next}} + 1 ;
	fi ;
	setexpr l_next ${{l_next}} * 0x1000'
{_TREE}fdt resize
fdt header get l_size totalsize
setexpr l_next ${{fdt_addr_r}} + ${{l_size}}
run func_align
setenv l_kernel ${{l_next}}
if load {DISK} ${{l_kernel}} ${{prefix}}Image ; then
	setexpr l_next ${{l_kernel}} + ${{filesize}}
	setexpr l_next ${{l_next}} + 0x400000
	run func_align
	setenv l_initrd ${{l_next}}
else
	exit
fi
if load {DISK} ${{l_initrd}} ${{prefix}}uInitrd ; then
	setenv l_type "flat"
fi
if test "${{l_type}}" = "flat" ; then
	booti ${{l_kernel}} ${{l_initrd}} ${{fdt_addr_r}}
else
	bootz ${{l_kernel}} ${{l_initrd}} ${{fdt_addr_r}}
fi
""",
    # Armbian's, with parts commented out.
    "orange-pi": f"{_settings('orangepiEnv.txt')}{_FILES}{_TREE}#if true; then\n#{_BOOTI}{_BOOTI}",
    # Every word in quotes, and an initrd whose size is that of the last file loaded.
    "dietpi": f"""load {QUOTED} "${{fdt_addr_r}}" "${{prefix}}dtb/${{fdtfile}}"
load {QUOTED} "${{kernel_addr_r}}" "${{prefix}}Image"
load {QUOTED} "${{ramdisk_addr_r}}" "${{prefix}}initrd.img"
booti "${{kernel_addr_r}}" "${{ramdisk_addr_r}}:${{filesize}}" "${{fdt_addr_r}}"
""",
}
KINDS = [*SCRIPTS, "flash-kernel"]


def compile_script(folder: Path, text: str) -> None:
    fill(folder, {"boot.cmd": text.encode()})
    source, script = folder / "boot.cmd", folder / "boot.scr"
    run("mkimage", "-C", "none", "-A", "arm", "-T", "script", "-d", source, script)


class ScriptSystem:
    """A Debian system of one of the KINDS, with no kernel yet."""

    u_boot = "u-boot"
    """Or Debian 13's, "u-boot-trixie"."""

    def __init__(self, path: Path, kind: str, virt: Virt = ONE_CORE) -> None:
        self.is_flash_kernel, self.virt = kind == "flash-kernel", virt
        self.root = DebianRoot(path, *["flash-kernel"] * self.is_flash_kernel)
        self.boot = self.root.boot
        # With firmware, QEMU leaves out the GPIO controller that its tree otherwise has.
        tree = virt.device_tree()
        tree.remove("/gpio-keys")
        tree.remove("/pl061@9030000")
        self.tree = tree.path.read_bytes()
        if self.is_flash_kernel:
            line = f'LINUX_KERNEL_CMDLINE="{command_line()}"\n'
            fill(path, {"etc/default/flash-kernel": line.encode()})
        else:
            compile_script(self.boot, f'setenv bootargs "{command_line()}"\n{SCRIPTS[kind]}')
            fill(self.boot, {"dtb/board.dtb": self.tree})

    def install(self, *options: object) -> str:
        return pmuboot("install", "--board", "armv8-el2", "--root", self.root.path, *options).stdout

    def unpack(self, version: str, image: bytes | None = None, initrd: bytes = b"initrd") -> None:
        """The first half of an upgrade: the new files are there, but nothing names them."""
        self.root.sh(self.root.hooks("preinst", "install", version))
        files = {f"vmlinuz-{version}": image or kernel(version), f"initrd.img-{version}": initrd}
        fill(self.boot, {**files, f"dtbs/{version}/board.dtb": self.tree})

    def configure(self, version: str) -> None:
        """The second half."""
        hooks = self.root.hooks("postinst", "configure", version)
        self.root.sh(f"export FLASH_KERNEL_NOTRIGGER=y\n{hooks}")
        if not self.is_flash_kernel:
            initrd = self.boot / f"initrd.img-{version}"
            kind = ["-A", "arm64", "-O", "linux", "-T", "ramdisk", "-C", "none"]
            run("mkimage", *kind, "-d", initrd, self.boot / "uInitrd")
            for link, target in ("Image", f"vmlinuz-{version}"), ("initrd.img", initrd.name):
                (self.boot / link).unlink(missing_ok=True)
                (self.boot / link).symlink_to(target)

    def add(self, version: str, image: bytes | None = None, initrd: bytes = b"initrd") -> None:
        self.unpack(version, image, initrd)
        self.configure(version)

    def start(self, **environment: str) -> Qemu:
        """Boots from an ext4 disk that has /boot, with these variables set in U-Boot."""
        staged, disk = scratch("staged"), scratch("disk.img")
        shutil.copytree(self.boot, staged / "boot", symlinks=True)
        with disk.open("wb") as blank:
            blank.truncate(201 << 20)
        run("sh", "-c", '/sbin/sfdisk "$0" <"$1"', disk, file_with(b"2048,,L,*\n"))
        run("/sbin/mke2fs", "-qt", "ext4", "-E", "offset=1048576", "-d", staged, disk, "200M")
        shutil.rmtree(staged)
        firmware = ["-bios", fetched(f"{self.u_boot}/qemu_arm64/u-boot.bin")]
        qemu = self.virt.start(*firmware, "-drive", f"if=virtio,format=raw,file={disk}")
        variables = {"fdt_addr_r": "0x48000000", "fdtfile": "board.dtb"} | environment
        settings = "".join(f"setenv {name} {value}; " for name, value in variables.items())
        return u_boot.boot(qemu, f"{settings}{START[self.u_boot]}")

    def boots(self, **environment: str) -> tuple[str, bool] | None:
        """The version of the stand-in kernel that starts, and whether it runs at EL1."""
        with self.start(**environment) as qemu:
            version, level = qemu.expect(r"Linux version (\S+) at EL(\d)\n|^=> ").groups()
        return (version, level == "1") if version else None
