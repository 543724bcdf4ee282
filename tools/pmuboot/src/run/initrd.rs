//! Tells an initrd from the files that Linux would drop in silence, to panic later for want of a root.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use pmuboot_image::files::{self, IMAGE_LIMIT};
use pmuboot_image::uboot::legacy::{self, Legacy};
use pmuboot_image::unpack::Packing;
use pmuboot_kernel_formats::{Compressor, Format};

/// Offset and magic of a cpio archive, then of what a RAM disk may hold: ext2 to 4, squashfs, cramfs, romfs,
/// EROFS and Minix.
const MAGICS: [(usize, &[u8]); 9] = [
    (0, b"070701"),
    (0, b"070702"),
    (0x438, b"\x53\xef"),
    (0, b"hsqs"),
    (0, b"\x45\x3d\xcd\x28"),
    (0, b"-rom1fs-"),
    (0x400, b"\xe2\xe1\xf5\xe0"),
    (0x410, b"\x7f\x13"),
    (0x410, b"\x8f\x13"),
];

/// Reads the file. Another program than Linux may make of it what it likes.
pub fn read(path: &Path, is_for_linux: bool) -> Result<Vec<u8>> {
    let file = files::read(path, IMAGE_LIMIT)?;
    if is_for_linux {
        check(&file).with_context(|| format!("{} is not an initrd", path.display()))?;
    }
    Ok(file)
}

fn check(file: &[u8]) -> Result<()> {
    // Linux skips zeros before an archive.
    let archive = &file[file.iter().position(|&byte| byte != 0).context("it is empty")?..];
    match Compressor::of(archive).map(Packing::of) {
        Some(Some(packing)) => {
            check_unpacked(&packing.unpack_start(archive, pmuboot_kernel_formats::HEADER_BYTES)?)
        }
        Some(None) => Ok(()),
        None => check_unpacked(archive).or_else(|_| check_unpacked(file)),
    }
}

fn check_unpacked(start: &[u8]) -> Result<()> {
    if MAGICS.iter().any(|(at, magic)| start.get(*at..).is_some_and(|rest| rest.starts_with(magic))) {
        return Ok(());
    }
    ensure!(
        !Legacy::is(start),
        "it has a header for U-Boot: take that off with `tail -c +{} FILE > initrd`",
        legacy::HEADER_BYTES + 1
    );
    ensure!(
        !start.starts_with(b"070707") && !start.starts_with(&0o070_707_u16.to_le_bytes()),
        "it is a cpio archive in an old format: make it with `cpio -o -H newc`"
    );
    match Format::of(start) {
        Format::Arm64(_) | Format::ZImage { .. } | Format::Zboot(_) => bail!("it is a kernel"),
        _ if start.starts_with(&object::elf::ELFMAG) => bail!("it is a program: `pmuboot exec` runs one"),
        _ => bail!("it is neither a cpio archive (`cpio -o -H newc`) nor a file system's image"),
    }
}
