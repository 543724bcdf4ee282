//! The files that U-Boot's SPL, U-Boot and TI's boot loaders start.

pub mod application;
pub mod fit;
#[cfg(test)]
mod fuzz;
mod header;
pub mod legacy;
pub mod script;

use anyhow::Result;

/// Checks a file against its own checksums, if it is a legacy image or a FIT.
pub fn check_container(bytes: &[u8]) -> Result<()> {
    if legacy::Legacy::is(bytes) {
        let (header, rest) = header::Header::parse(bytes)?;
        header.data(rest)?;
    } else if fit::Fit::is(bytes) {
        fit::Fit::parse(bytes)?;
    }
    Ok(())
}
