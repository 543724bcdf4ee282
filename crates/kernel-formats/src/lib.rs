//! Tells a kernel or flat program that a core can start from the files that people mistake for one.
//!
//! The host command and the loader both ask here, so they take and refuse the same files.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

mod compressor;
mod header;
mod magic;

use core::fmt::{self, Display, Formatter};
use magic::has;

pub use compressor::Compressor;
pub use header::{Arm64Header, ImageHeader, Zboot};

/// How much of a file [`Format::of`] looks at. The last magic is that of a UEFI firmware for flash.
pub const HEADER_BYTES: usize = 0x1030;

/// What a file is, by its first bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An arm64 kernel, or a program such as U-Boot with the same header.
    Arm64(Arm64Header),
    /// A 32-bit kernel, which unpacks itself.
    ZImage {
        /// Its length, without an appended device tree.
        bytes: u32,
    },
    /// Any file, compressed.
    Compressed(Compressor),
    /// An EFI program that unpacks the kernel in it.
    Zboot(Zboot),
    /// Something that no core starts at its first byte: what it is, and what to use instead.
    Foreign(&'static str),
    /// A flat program whose first instructions tell its width, as U-Boot's do.
    Code {
        /// Whether it is for AArch64, and not for AArch32.
        aarch64: bool,
    },
    /// Nothing known, so perhaps a bare-metal program.
    Flat,
}

const UEFI_FIRMWARE: &str =
    "UEFI firmware, which runs only from the flash that it was built for: use --board uefi above it";
const DISK: &str = "a disk image: take the kernel out of its boot partition";

/// Offset, magic and description. The first match counts, and kernels for other cores are EFI programs too.
const FOREIGN: [(usize, &[u8], &str); 19] = [
    (0, b"\x7fELF", "an ELF file: use the kernel's Image, or flatten it with `objcopy -O binary`"),
    (0, b"\x27\x05\x19\x56", "a U-Boot uImage: use the plain file that it was made from"),
    (0, b"\xd0\x0d\xfe\xed", "a device tree or a FIT image, not a program"),
    (0, b"ANDROID!", "an Android boot image: take the kernel out with `unpack_bootimg`"),
    (0, b"\x01\x00\x64\xaa", "a TF-A firmware package (FIP), not a program"),
    (0, b"07070", "an initrd (cpio), not a program"),
    (0, b"!<arch>\n", "a Debian package or an ar archive: take the kernel out with `dpkg-deb -x`"),
    (0, b"\xed\xab\xee\xdb", "an RPM package: take the kernel out with `rpm2cpio`"),
    (0, b"PK\x03\x04", "a zip archive: take the kernel out with `unzip`"),
    (0x101, b"ustar", "a tar archive: take the kernel out with `tar -x`"),
    (0x202, b"HdrS", "an x86 kernel: wrong architecture"),
    (56, b"RSC\x05", "a RISC-V kernel: wrong architecture"),
    (4, b"eGON.BT0", "an Allwinner SPL, which only that chip's ROM starts"),
    (0, b"hsqs", "a file system (squashfs), not a program"),
    (0x200, b"EFI PART", DISK),
    (0x1fc, b"\0\0\x55\xaa", DISK),
    (0x28, b"_FVH", UEFI_FIRMWARE),
    (0x1028, b"_FVH", UEFI_FIRMWARE),
    (
        0,
        b"MZ",
        "an EFI program, such as GRUB or a unified kernel image, which only UEFI starts: use --board uefi",
    ),
];

impl Format {
    /// The format of a file that starts with `header`: [`HEADER_BYTES`] of it or more, or all of a shorter one.
    pub fn of(header: &[u8]) -> Self {
        if let Some(image) = Arm64Header::parse(header) {
            Self::Arm64(image)
        } else if let Some(bytes) = header::zimage_bytes(header) {
            Self::ZImage { bytes }
        } else if let Some(zboot) = Zboot::parse(header) {
            Self::Zboot(zboot)
        } else if let Some(compressor) = Compressor::of(header) {
            Self::Compressed(compressor)
        } else if let Some((.., what)) = FOREIGN.iter().find(|(at, magic, _)| has(header, *at, magic)) {
            Self::Foreign(what)
        } else {
            Self::of_headerless(header)
        }
    }

    fn of_headerless(start: &[u8]) -> Self {
        const LINE: usize = 64;
        let is_text = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r');
        match start {
            _ if start.get(..LINE).is_some_and(|line| line.iter().all(is_text)) => {
                Self::Foreign("text, not a program")
            }
            // A vector table: `b`, then `ldr pc, [pc, #n]`.
            [_, _, _, 0xea, _, 0xf0, 0x9f, 0xe5, ..] => Self::Code { aarch64: false },
            // `b`, then `nop`.
            [_, _, _, 0x14, 0x1f, 0x20, 0x03, 0xd5, ..] => Self::Code { aarch64: true },
            _ => Self::Flat,
        }
    }

    /// Whether a core in AArch64 state, or else in AArch32, can start such a file at its first byte.
    pub fn check(self, aarch64: bool) -> Result<(), Refusal> {
        let what = match self {
            Self::Compressed(compressor) => return Err(Refusal::Compressed(compressor)),
            Self::Foreign(what) => what,
            Self::Zboot(_) => "a compressed EFI kernel (zboot): `pmuboot image` and `pmuboot run` unpack it",
            Self::Arm64(_) if !aarch64 => "an arm64 kernel: wrong architecture for this 32-bit board",
            Self::Arm64(header) if header.text_offset >= Arm64Header::ALIGNMENT => {
                "damaged: its text_offset is 2 MiB or more"
            }
            Self::ZImage { .. } if aarch64 => {
                "a 32-bit ARM kernel (zImage): wrong architecture for this arm64 board"
            }
            Self::Code { aarch64: false } if aarch64 => {
                "32-bit ARM code: wrong architecture for this arm64 board"
            }
            Self::Code { aarch64: true } if !aarch64 => {
                "arm64 code: wrong architecture for this 32-bit board"
            }
            Self::Arm64(_) | Self::ZImage { .. } | Self::Code { .. } | Self::Flat => return Ok(()),
        };
        Err(Refusal::Is(what))
    }
}

/// Why a file cannot be started. Its text follows "the kernel is ".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It must be unpacked first.
    Compressed(Compressor),
    /// It is this.
    Is(&'static str),
}

impl Display for Refusal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compressed(how) => {
                write!(f, "compressed with {}: unpack it with `{}`", how.name, how.unpacker)
            }
            Self::Is(what) => f.write_str(what),
        }
    }
}

impl core::error::Error for Refusal {}

#[cfg(test)]
mod tests {
    use super::*;

    fn format(fields: &[(usize, &[u8])]) -> Format {
        let mut header = [0; HEADER_BYTES];
        for (at, bytes) in fields {
            header[*at..][..bytes.len()].copy_from_slice(bytes);
        }
        Format::of(&header)
    }

    fn refusal(fields: &[(usize, &[u8])]) -> String {
        format(fields).check(true).unwrap_err().to_string()
    }

    #[test]
    fn a_kernel_with_an_efi_stub_starts_on_its_own_architecture_alone() {
        let arm64 = format(&[(0, b"MZ"), (10, &[8]), (19, &[2]), (56, b"ARM\x64")]);
        assert_eq!(arm64, Format::Arm64(Arm64Header { text_offset: 0x8_0000, image_size: 32 << 20 }));
        let zimage = format(&[(0, b"MZ"), (0x24, b"\x18\x28\x6f\x01\x10\0\0\0\x30\0\0\0")]);
        assert_eq!(zimage, Format::ZImage { bytes: 0x20 });
        assert!(arm64.check(true).is_ok() && arm64.check(false).is_err());
        assert!(zimage.check(false).is_ok() && zimage.check(true).is_err());
        assert!(refusal(&[(10, &[0x20]), (56, b"ARM\x64")]).contains("text_offset"));
    }

    #[test]
    fn each_foreign_file_is_named_as_what_it_is() {
        for (at, magic, what) in FOREIGN {
            assert_eq!(refusal(&[(at, magic)]), what);
        }
        assert!(refusal(&[(0, b"MZ"), (0x202, b"HdrS")]).contains("x86"));
        let zboot = format(&[(0, b"MZ\0\0zimg\0\x02\0\0\x07")]);
        assert_eq!(zboot, Format::Zboot(Zboot { payload_offset: 512, payload_bytes: 7 }));
    }

    #[test]
    fn text_and_code_of_the_other_width_are_refused() {
        assert!(refusal(&[(0, &b"<html>\n".repeat(10))]).contains("text"));
        for (start, aarch64) in
            [(b"\xb8\0\0\xea\x14\xf0\x9f\xe5", false), (b"\x0a\0\0\x14\x1f\x20\x03\xd5", true)]
        {
            let code = format(&[(0, start)]);
            assert!(code.check(aarch64).is_ok() && code.check(!aarch64).is_err());
        }
    }

    #[test]
    fn lzma_is_told_from_a_branch_that_starts_like_it() {
        // As xz and OpenWrt write it.
        assert!(refusal(&[(0, b"\x5d\0\0\0\x04\xff\xff\xff\xff\xff\xff\xff\xff")]).contains("`unlzma`"));
        assert!(refusal(&[(0, b"\x6d\0\0\x80\0\x08\x50\xc3")]).contains("`unlzma`"));
        for branch in [b"\x5d\0\0\x14", b"\x5d\0\0\xea"] {
            assert_eq!(format(&[(0, branch)]), Format::Flat);
        }
    }

    #[test]
    fn a_file_of_any_length_has_a_format() {
        for length in 0..HEADER_BYTES {
            assert_eq!(Format::of(&[0; HEADER_BYTES][..length]), Format::Flat);
        }
    }
}
