//! The bus of bare-metal code.

use super::bus::{Bus, Error};

/// A [`Bus`] whose addresses are pointers, as with the MMU off or a flat mapping.
#[derive(Debug)]
pub struct Mapped(());

impl Mapped {
    /// Allows such accesses.
    ///
    /// # Safety
    ///
    /// Each block that the driver is given, or that a ROM table leads it to, is mapped at that address
    /// as Device memory.
    pub const unsafe fn new() -> Self {
        Self(())
    }
}

fn word(address: u64) -> Result<*mut u32, Error> {
    usize::try_from(address).map(core::ptr::with_exposed_provenance_mut).map_err(|_| Error::Unmapped(address))
}

impl Bus for Mapped {
    fn read(&mut self, address: u64) -> Result<u32, Error> {
        // SAFETY: `new`'s caller vouched for the address.
        Ok(unsafe { word(address)?.read_volatile() })
    }

    fn write(&mut self, address: u64, value: u32) -> Result<(), Error> {
        // SAFETY: `new`'s caller vouched for the address.
        unsafe { word(address)?.write_volatile(value) };
        Ok(())
    }
}
