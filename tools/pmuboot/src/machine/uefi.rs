//! The boot chain of a UEFI machine: EDK2, then GRUB, which runs pmuboot.efi before the kernel as an install has it do.

use std::io::{Cursor, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fatfs::{FileSystem, FormatVolumeOptions, FsOptions};
use pmuboot_image::files::{self, IMAGE_LIMIT, MIB};
use pmuboot_image::firmware::Firmware;

use super::guest::Guest;
use crate::debian;
use crate::qemu::Qemu;

/// Where Debian, Fedora and QEMU itself put it.
const EDK2: [&str; 3] = [
    "/usr/share/qemu-efi-aarch64/QEMU_EFI.fd",
    "/usr/share/edk2/aarch64/QEMU_EFI.fd",
    "/usr/share/qemu/edk2-aarch64-code.fd",
];
/// Where the installer's GRUB looks.
const GRUB_CONFIGURATION: &str = "debian-installer/arm64/grub/grub.cfg";

pub fn load(qemu: &mut Qemu, firmware: &Firmware, guest: &Guest) -> Result<()> {
    let edk2 = EDK2.into_iter().find(|path| Path::new(path).exists()).with_context(|| {
        format!("UEFI firmware for QEMU is not at {}: run `sudo apt install qemu-efi-aarch64`", EDK2[0])
    })?;
    ensure!(guest.kernel.starts_with(b"MZ"), "the kernel has no EFI stub, so UEFI cannot start it");
    qemu.args(["-bios", edk2, "-boot", "menu=on,splash-time=0"]);
    if let Some(tree) = &guest.device_tree {
        qemu.args(["-M", "acpi=off"]);
        qemu.file("-dtb", tree)?;
    }

    let (grub, program, script) =
        (files::read(&debian::grub()?, IMAGE_LIMIT)?, firmware.to_bytes(), script(guest));
    let mut files = vec![
        ("EFI/BOOT/BOOTAA64.EFI", &grub[..]),
        (GRUB_CONFIGURATION, script.as_bytes()),
        ("pmuboot.efi", &program),
        ("linux", &guest.kernel),
    ];
    files.extend(guest.initrd.as_deref().map(|initrd| ("initrd", initrd)));
    let disk = qemu.path_to(&disk(&files)?)?;
    qemu.args(["-drive", &format!("if=none,id=pmuboot,format=raw,file={disk}")]);
    // Not on PCI, where Linux would number the user's own disks after it.
    qemu.args(["-device", "virtio-blk-device,drive=pmuboot"]);
    Ok(())
}

fn script(guest: &Guest) -> String {
    // GRUB puts the quotes back around a word that has spaces.
    let mut is_quoted = false;
    let words = guest.command_line.split(|letter: char| {
        is_quoted ^= letter == '"';
        letter.is_whitespace() && !is_quoted
    });
    let quoted = |word: &str| format!(" '{}'", word.replace('"', "").replace('\'', r"'\''"));
    let words: String = words.filter(|word| !word.is_empty()).map(quoted).collect();
    let initrd = if guest.initrd.is_some() { "initrd /initrd\n" } else { "" };
    // If the kernel does not start, there is nobody to type at GRUB's prompt.
    format!("if chainloader /pmuboot.efi; then boot; fi\nlinux /linux{words}\n{initrd}boot\nhalt\n")
}

/// A disk whose one partition holds these files.
fn disk(files: &[(&str, &[u8])]) -> Result<Vec<u8>> {
    const SECTOR: usize = 512;
    const FIRST_ENTRY: usize = 446;
    const SYSTEM_PARTITION: u32 = 0xef;

    let content: usize = files.iter().map(|(_, bytes)| bytes.len()).sum();
    let volume_bytes = (content + content / 16 + 8 * MIB as usize).next_multiple_of(SECTOR);
    let mut disk = vec![0; SECTOR + volume_bytes];
    let (table, volume) = disk.split_at_mut(SECTOR);
    let entry = [0, SYSTEM_PARTITION, 1, (volume_bytes / SECTOR).try_into()?].map(u32::to_le_bytes);
    table[FIRST_ENTRY..][..size_of_val(&entry)].copy_from_slice(entry.as_flattened());
    table[SECTOR - 2..].copy_from_slice(&[0x55, 0xaa]);

    fatfs::format_volume(Cursor::new(&mut *volume), FormatVolumeOptions::new())?;
    let fat = FileSystem::new(Cursor::new(volume), FsOptions::new())?;
    for (path, bytes) in files {
        for (end, _) in path.match_indices('/') {
            fat.root_dir().create_dir(&path[..end])?;
        }
        fat.root_dir().create_file(path)?.write_all(bytes)?;
    }
    fat.unmount()?;
    Ok(disk)
}
