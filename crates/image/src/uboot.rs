//! The files that U-Boot's SPL and TI's boot loaders start.

pub mod application;
pub mod fit;
#[cfg(test)]
mod fuzz;
pub mod legacy;

use anyhow::Result;

/// Checks a file against its own checksums, if it is a legacy image or a FIT.
pub fn check_container(bytes: &[u8]) -> Result<()> {
    if legacy::Legacy::is(bytes) {
        legacy::Legacy::parse(bytes)?;
    } else if fit::Fit::is(bytes) {
        fit::Fit::parse(bytes)?;
    }
    Ok(())
}
