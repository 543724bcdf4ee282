//! A script for U-Boot, such as `boot.scr`: a legacy image whose data is a list of lengths and then the parts.

use anyhow::{Result, ensure};

use super::header::{Header, OS_LINUX, TYPE_SCRIPT};

/// A legacy image that holds one script and no more.
pub struct Script {
    header: Header,
    /// The commands.
    pub text: Vec<u8>,
}

impl Script {
    /// Checks and reads an image.
    pub fn parse(image: &[u8]) -> Result<Self> {
        let (header, rest) = Header::parse(image)?;
        ensure!(header.kind == TYPE_SCRIPT, "it is not a script");
        let script = Self { header, text: header.data(rest)?.get(8..).unwrap_or_default().into() };
        ensure!(script.with(&script.text)? == image, "it holds more than a script");
        Ok(script)
    }

    /// The image with another text. Its time and name stay, so that the old text gives the old file.
    pub fn with(&self, text: &[u8]) -> Result<Vec<u8>> {
        seal(self.header, &[text])
    }
}

/// A new image of `parts`. U-Boot's `source` checks them all against one checksum, and runs the first.
pub fn make(name: &str, parts: &[&[u8]]) -> Result<Vec<u8>> {
    seal(Header::new(OS_LINUX, TYPE_SCRIPT, name), parts)
}

/// Where the first of this many parts starts in the image.
pub const fn first_offset(parts: usize) -> usize {
    size_of::<Header>() + 4 * (parts + 1)
}

fn seal(header: Header, parts: &[&[u8]]) -> Result<Vec<u8>> {
    let lengths = parts.iter().map(|part| part.len() as u32).chain([0]);
    let mut data: Vec<u8> = lengths.flat_map(u32::to_be_bytes).collect();
    for part in parts {
        data.resize(data.len().next_multiple_of(4), 0);
        data.extend(*part);
    }
    header.seal(&data)
}
