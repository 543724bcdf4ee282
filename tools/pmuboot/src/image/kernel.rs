//! Tells a kernel or flat program that a core can start from the files that people mistake for one.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use object::LittleEndian;
use object::pe::{ImageDosHeader, ImageNtHeaders64};
use object::read::pe::ImageNtHeaders;
use pmuboot_boards::Core;

use crate::files::{self, IMAGE_LIMIT, MIB};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";

/// Offset, magic and description of what no loader of ours can start.
const UNSTARTABLE: [(usize, &[u8], &str); 13] = [
    (0, GZIP_MAGIC, "compressed with gzip: unpack it with `gunzip`"),
    (0, b"\xfd7zXZ\0", "compressed with xz: unpack it with `unxz`"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd: unpack it with `unzstd`"),
    (4, b"1AY&SY", "compressed with bzip2: unpack it with `bunzip2`"),
    (0, b"\x02\x21\x4c\x18", "compressed with lz4: unpack it with `unlz4`"),
    (0, b"\x04\x22\x4d\x18", "compressed with lz4: unpack it with `unlz4`"),
    (0, b"\x89LZO\0", "compressed with lzop: unpack it with `lzop -d`"),
    (0, b"MZ\0\0zimg", "a compressed EFI kernel (zboot): use the build's plain Image"),
    (0, b"\x7fELF", "an ELF file: use the kernel's Image, or flatten it with `objcopy -O binary`"),
    (0, b"\x27\x05\x19\x56", "a U-Boot uImage: use the plain file that it was made from"),
    (0, b"\xd0\x0d\xfe\xed", "a device tree or a FIT image, not a program"),
    (0x202, b"HdrS", "an x86 kernel: wrong architecture"),
    (56, b"RSC\x05", "a RISC-V kernel: wrong architecture"),
];

/// What the header of an arm64 `Image` asks of its loader.
pub struct Arm64Header {
    /// How far above a multiple of 2 MiB the kernel must lie.
    pub text_offset: u64,
    /// The memory that it takes, with its BSS.
    pub memory_bytes: u64,
}

impl Arm64Header {
    const AT_TEXT_OFFSET: usize = 8;
    const AT_IMAGE_SIZE: usize = 16;

    pub fn parse(kernel: &[u8]) -> Option<Self> {
        has(kernel, 56, b"ARM\x64").then_some(())?;
        let field = |at: usize| kernel[at..].first_chunk().copied().map(u64::from_le_bytes);
        Some(Self {
            text_offset: field(Self::AT_TEXT_OFFSET)?,
            memory_bytes: field(Self::AT_IMAGE_SIZE)?.max(kernel.len() as u64),
        })
    }

    pub fn set_image_size(image: &mut [u8], bytes: u64) {
        image[Self::AT_IMAGE_SIZE..][..8].copy_from_slice(&bytes.to_le_bytes());
    }
}

/// Unpacks a gzip file, and leaves any other as it is.
pub fn gunzip(file: &[u8]) -> Result<Cow<'_, [u8]>> {
    if !file.starts_with(GZIP_MAGIC) {
        return Ok(file.into());
    }
    let unpacked = files::read_to_limit(GzDecoder::new(file), IMAGE_LIMIT, file.len());
    Ok(unpacked.context("cannot unpack its gzip data, which is damaged, truncated or too large")?.into())
}

/// Refuses a file that `core` cannot start at its first byte. One with no known header passes.
pub fn check_flat(program: &[u8], core: Core) -> Result<()> {
    if let Some((.., what)) = UNSTARTABLE.iter().find(|(at, magic, _)| has(program, *at, magic)) {
        bail!("it is {what}");
    }
    let promised = if let Some(header) = Arm64Header::parse(program) {
        ensure!(core.is_armv8(), "it is an arm64 kernel: wrong architecture for this 32-bit board");
        ensure!(
            header.text_offset < 2 * MIB,
            "its header is damaged: text_offset is {:#x}",
            header.text_offset
        );
        efi_length(program)
    } else if let Some(length) = zimage_length(program) {
        ensure!(
            !core.is_armv8(),
            "it is a 32-bit ARM kernel (zImage): wrong architecture for this arm64 board"
        );
        Some(length)
    } else {
        None
    };
    if let Some(promised) = promised.filter(|&promised| promised > program.len() as u64) {
        bail!("it is truncated: its header promises {promised} bytes, and it has {}", program.len());
    }
    Ok(())
}

/// Whether a flat program is Linux, and not U-Boot or a bare-metal program with the same header.
pub fn is_linux(program: &[u8]) -> bool {
    zimage_length(program).is_some() || memchr::memmem::find(program, b"Linux version ").is_some()
}

fn has(file: &[u8], at: usize, magic: &[u8]) -> bool {
    file.get(at..).is_some_and(|rest| rest.starts_with(magic))
}

fn zimage_length(kernel: &[u8]) -> Option<u64> {
    let [magic, start, end] = kernel.get(0x24..)?.as_chunks().0.first_chunk()?.map(u32::from_le_bytes);
    (magic == 0x016f_2818).then_some(end.saturating_sub(start).into())
}

/// The length of an arm64 kernel with an EFI stub, which only its PE sections tell.
fn efi_length(kernel: &[u8]) -> Option<u64> {
    let mut offset = ImageDosHeader::parse(kernel).ok()?.nt_headers_offset().into();
    let (headers, _) = ImageNtHeaders64::parse(kernel, &mut offset).ok()?;
    let ends = headers.sections(kernel, offset).ok()?.iter().map(|section| {
        u64::from(section.pointer_to_raw_data.get(LittleEndian))
            + u64::from(section.size_of_raw_data.get(LittleEndian))
    });
    ends.max()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// An arm64 kernel of 512 bytes whose EFI stub has one section, which ends with the file.
    fn sample() -> Vec<u8> {
        let mut kernel = vec![0; 512];
        let fields: [(usize, &[u8]); 6] = [
            (0, b"MZ"),
            (56, b"ARM\x64\x40\0\0\0PE\0\0\x64\xaa\x01"),
            (84, &112u16.to_le_bytes()),
            (88, &0x20bu16.to_le_bytes()),
            (216, &256u32.to_le_bytes()),
            (220, &256u32.to_le_bytes()),
        ];
        for (at, bytes) in fields {
            kernel[at..][..bytes.len()].copy_from_slice(bytes);
        }
        kernel
    }

    #[test]
    fn a_kernel_cut_after_its_headers_is_refused() {
        check_flat(&sample(), Core::CortexA53).unwrap();
        for length in 240..512 {
            let error = check_flat(&sample()[..length], Core::CortexA53).unwrap_err();
            assert!(error.to_string().contains("truncated"), "{length}: {error}");
        }
    }

    #[test]
    fn a_damaged_header_that_passes_is_safe_to_place() {
        let mut rng = Rng::with_seed(3);
        for _ in 0..50_000 {
            let mut kernel = sample();
            for _ in 0..rng.usize(1..6) {
                kernel[rng.usize(..240)] = [0xff, rng.u8(..)][rng.usize(..2)];
            }
            kernel.truncate(rng.usize(..1024));
            if let (Ok(()), Some(header)) =
                (check_flat(&kernel, Core::CortexA53), Arm64Header::parse(&kernel))
            {
                assert!(header.text_offset < 2 * MIB && header.memory_bytes >= kernel.len() as u64);
            }
        }
    }
}
