//! Kernels and flat programs, as distributions ship them.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use object::LittleEndian;
use object::pe::{ImageDosHeader, ImageNtHeaders64};
use object::read::pe::ImageNtHeaders;
use pmuboot_boards::Core;
use pmuboot_kernel_formats::{Compressor, Format, HEADER_BYTES, Zboot};

use crate::files::{self, IMAGE_LIMIT};
use crate::unpack::Packing;

/// A zboot file that was compressed once more has three.
const LAYER_LIMIT: usize = 4;

/// Reads a kernel, and takes it out of gzip, zstd and EFI zboot.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || unwrap(&mut BufReader::new(files::open(path, IMAGE_LIMIT)?), 0);
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn unwrap(source: &mut dyn BufRead, layers: usize) -> Result<Vec<u8>> {
    ensure!(layers <= LAYER_LIMIT, "it is packed more than {LAYER_LIMIT} times over");
    let header = files::read_start(&mut *source, HEADER_BYTES)?;
    let mut file = header.chain(source);
    match Format::of(&header) {
        Format::Zboot(zboot) => {
            // Its size is not needed: a stream that can be unpacked here has its own end.
            io::copy(&mut file.by_ref().take(zboot.payload_offset.into()), &mut io::sink())?;
            let magic = files::read_start(&mut file, HEADER_BYTES)?;
            check_payload(zboot, &magic)?;
            unwrap(&mut magic.chain(file), layers + 1)
        }
        Format::Compressed(compressor) if let Some(packing) = Packing::of(compressor) => {
            let content = packing.unpack(file)?;
            match Format::of(&content) {
                Format::Zboot(_) | Format::Compressed(_) => unwrap(&mut &content[..], layers + 1),
                _ => Ok(content),
            }
        }
        _ => files::read_to_limit(file, IMAGE_LIMIT),
    }
}

fn check_payload(zboot: Zboot, start: &[u8]) -> Result<()> {
    let compressor = Compressor::of(start)
        .context("it is a truncated or damaged EFI zboot kernel: its header points to no compressed data")?;
    ensure!(
        Packing::of(compressor).is_some(),
        "it is an EFI zboot kernel, compressed with {}: unpack it with `tail -c +{} FILE | head -c {} | {} > Image`",
        compressor.name,
        u64::from(zboot.payload_offset) + 1,
        zboot.payload_bytes,
        compressor.unpacker
    );
    Ok(())
}

/// Refuses a file that `core` cannot start at its first byte. One with no known header passes.
pub fn check(program: &[u8], core: Core) -> Result<()> {
    ensure!(!program.is_empty(), "it is empty");
    let format = Format::of(program);
    if let Err(refusal) = format.check(core.is_armv8()) {
        bail!("it is {refusal}");
    }
    let promised = match format {
        Format::Arm64(_) => efi_length(program),
        Format::ZImage { bytes } => Some(bytes.into()),
        _ => None,
    };
    if let Some(promised) = promised.filter(|&promised| promised > program.len() as u64) {
        bail!("it is truncated: its header promises {promised} bytes, and it has {}", program.len());
    }
    Ok(())
}

/// Whether a flat program is Linux, and not U-Boot or a bare-metal program with the same header.
pub fn is_linux(program: &[u8]) -> bool {
    matches!(Format::of(program), Format::ZImage { .. })
        || memchr::memmem::find(program, b"Linux version ").is_some()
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
    use pmuboot_kernel_formats::Arm64Header;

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
        check(&sample(), Core::CortexA53).unwrap();
        for length in 240..512 {
            let error = check(&sample()[..length], Core::CortexA53).unwrap_err();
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
            if let (Ok(()), Some(header)) = (check(&kernel, Core::CortexA53), Arm64Header::parse(&kernel)) {
                assert!(header.text_offset < Arm64Header::ALIGNMENT);
            }
        }
    }
}
