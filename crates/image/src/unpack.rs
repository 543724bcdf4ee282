//! gzip and zstd, which distributions compress kernels and initrds with.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};
use flate2::bufread::GzDecoder;
use pmuboot_kernel_formats::Compressor;
use ruzstd::decoding::StreamingDecoder;

use crate::files::{self, IMAGE_LIMIT};

/// A compressed format that can be unpacked here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// RFC 1952.
    Gzip,
    /// RFC 8878.
    Zstd,
}

impl Packing {
    /// The packing that `compressor` makes, if it can be unpacked here.
    pub fn of(compressor: Compressor) -> Option<Self> {
        match compressor {
            Compressor::GZIP => Some(Self::Gzip),
            Compressor::ZSTD => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The content of every member. What follows the last, such as padding or a signature, is left unread.
    pub fn unpack(self, mut source: impl BufRead) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        loop {
            let magic = files::read_start(&mut source, 4)?;
            let Some(compressor) = Compressor::of(&magic).filter(|&next| Self::of(next) == Some(self)) else {
                return Ok(content);
            };
            self.append_member(&mut content, magic.chain(&mut source)).with_context(|| {
                format!(
                    "cannot unpack its {} data, which is damaged, truncated or too large",
                    compressor.name
                )
            })?;
        }
    }

    /// The first `length` bytes of the content.
    pub fn unpack_start(self, source: &[u8], length: usize) -> Result<Vec<u8>> {
        match self {
            Self::Gzip => files::read_start(GzDecoder::new(source), length),
            Self::Zstd => StreamingDecoder::new(source)
                .map_err(Into::into)
                .and_then(|stream| files::read_start(stream, length)),
        }
        .context("its compressed data is damaged or truncated")
    }

    fn append_member(self, content: &mut Vec<u8>, member: impl BufRead) -> Result<()> {
        match self {
            Self::Gzip => files::append_to_limit(content, GzDecoder::new(member), IMAGE_LIMIT),
            Self::Zstd => {
                let mut stream = StreamingDecoder::new(member)?;
                files::append_to_limit(content, &mut stream, IMAGE_LIMIT)?;
                let (stated, found) =
                    (stream.decoder.get_checksum_from_data(), stream.decoder.get_calculated_checksum());
                ensure!(stated.is_none() || stated == found, "wrong checksum");
                Ok(())
            }
        }
    }
}
