"""QEMU's `virt` machine under UEFI firmware, and disks for it to boot."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from .assets import ARM64, Kernel, fetched, file_with, scratch
from .commands import run
from .initramfs import Files, initramfs
from .linux import Linux, command_line
from .qemu import Qemu

PROGRAM = "EFI/pmuboot/pmuboot.efi"
REMOVABLE = "EFI/BOOT/BOOTAA64.EFI"
"""What firmware starts from a disk that no boot variable names."""
VARIABLES = "/sys/firmware/efi/efivars"
GUID = "50d05246-8bca-4563-8298-4dbe5f809a2c"


def folder_of(files: Files) -> Path:
    """A new folder that holds `files`."""
    folder = scratch("esp")
    folder.mkdir()
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copyfile(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


class Disk:
    """A disk with a GPT. Its first partition is the EFI system partition, and `root` follows."""

    ESP_MIB = 126

    def __init__(self, files: Files | None = None, root: Path | None = None) -> None:
        self.path = scratch("disk.img")
        root_mib = root.stat().st_size >> 20 if root else 0
        with self.path.open("wb") as blank:
            blank.truncate((self.ESP_MIB + root_mib + 2) << 20)
        table = f"label: gpt\nstart=1MiB, size={self.ESP_MIB}MiB, type=uefi\n"
        table += f"size={root_mib}MiB, type=linux\n" if root else ""
        run("sh", "-c", '/sbin/sfdisk "$0" <"$1"', self.path, file_with(table.encode()))
        run("/sbin/mkfs.vfat", "-F32", "-s1", "--offset=2048", self.path, self.ESP_MIB << 10)
        if root:
            place = [f"seek={1 + self.ESP_MIB}", "bs=1M", "conv=notrunc,sparse"]
            run("dd", f"if={root}", f"of={self.path}", *place)
        self.add(files or {})

    def _mtool(self, name: str, *arguments: object) -> str:
        return run(name, "-i", f"{self.path}@@1M", *arguments).stdout

    def add(self, files: Files) -> None:
        """Puts files on the system partition."""
        for top in folder_of(files).iterdir():
            self._mtool("mcopy", "-s", "-o", top, "::")

    def text(self, name: str) -> str:
        """A file on the system partition."""
        return self._mtool("mtype", f"::{name}")

    def names(self) -> set[str]:
        """Every file on the system partition."""
        lines = self._mtool("mdir", "-b", "-/", "::").splitlines()
        return {line.removeprefix("::/") for line in lines if not line.endswith("/")}


@dataclass(frozen=True)
class Uefi:
    """EDK2 from a Debian suite, or with `edk2=None` U-Boot. QEMU is the PSCI firmware."""

    edk2: str | None = "bookworm"
    acpi: bool = True
    """Without it, EDK2 hands over a device tree, as U-Boot always does."""
    cpu: str = "cortex-a72"
    cores: int = 4
    gic: int = 2
    el2: bool = True
    memory: str = "512M"
    reboot: bool = False
    """A reset starts the machine again, with the variables that it has written."""

    def start(self, disk: Disk, device: str = "virtio-blk-pci,romfile=") -> Qemu:
        machine = f"virt,gic-version={self.gic},virtualization={'on' if self.el2 else 'off'}"
        arguments: list[object] = ["-M", machine + ("" if self.acpi else ",acpi=off")]
        arguments += ["-cpu", self.cpu, "-smp", self.cores, "-m", self.memory]
        arguments += ["-drive", f"if=none,id=disk,format=raw,file={disk.path}"]
        arguments += ["-device", f"{device},drive=disk,bootindex=0"]
        if self.edk2:
            code, variables = (fetched(f"uefi/{self.edk2}/{name}.fd") for name in ("code", "vars"))
            arguments += ["-drive", f"if=pflash,format=raw,readonly=on,file={code}"]
            arguments += ["-drive", f"if=pflash,format=raw,snapshot=on,file={variables}"]
            arguments += ["-boot", "menu=on,splash-time=0"]
        else:
            arguments += ["-bios", fetched("u-boot/qemu_arm64/u-boot.bin")]
        # Debian 13's EDK2 is for cores that Debian 12's QEMU does not have.
        return Qemu(*arguments, backports=self.edk2 == "trixie", reboot=self.reboot)

    def boot(self, disk: Disk) -> Linux:
        return Linux(self.start(disk))


def linux_files(kernel: Kernel = ARM64, files: Files | None = None) -> Files:
    """A kernel and its initramfs, for the system partition."""
    extra = {"/efivarfs.ko": fetched(f"uefi/efivarfs/{kernel}.ko"), **(files or {})}
    return {"vmlinuz": kernel.image, "initrd": initramfs(kernel, extra)}


def grub_files(commands: str, suite: str = "bookworm", line: str = command_line()) -> Files:
    """Debian's GRUB, set to run `commands` and then the kernel of `linux_files`."""
    return {
        REMOVABLE: fetched(f"uefi/{suite}/grubaa64.efi"),
        "EFI/debian/grub.cfg": f"{commands}\nlinux /vmlinuz {line}\ninitrd /initrd\nboot\n",
    }


def systemd_boot_files(line: str = command_line()) -> Files:
    """Debian's systemd-boot, with an entry for the kernel of `linux_files`."""
    loader = fetched("uefi/bookworm/systemd-bootaa64.efi")
    return {
        REMOVABLE: loader,
        "EFI/systemd/systemd-bootaa64.efi": loader,
        "loader/loader.conf": "timeout 0\n",
        "loader/entries/debian.conf": f"linux /vmlinuz\ninitrd /initrd\noptions {line}\n",
    }


def mount_variables(linux: Linux) -> None:
    """Does what a distribution's init does."""
    linux.check(
        f"grep -q efivarfs /proc/mounts && exit\n"
        f"insmod /efivarfs.ko; mount -t efivarfs efivarfs {VARIABLES}"
    )


def variables(linux: Linux) -> dict[str, bytes]:
    """pmuboot's variables, by their names without `Pmuboot`."""
    mount_variables(linux)
    lines = linux.check(f"""
        cd {VARIABLES}
        for file in $(ls | grep {GUID}); do echo $file $(od -An -v -tx1 $file); done
    """).splitlines()
    pairs = (line.removeprefix("Pmuboot").split(f"-{GUID}") for line in lines)
    # The attributes come first.
    return {name: bytes.fromhex(content)[4:] for name, content in pairs}
