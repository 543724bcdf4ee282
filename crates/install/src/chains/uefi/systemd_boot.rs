//! systemd-boot, which loads each driver in a folder of its own.

use anyhow::{Context, Result};
use memchr::memmem;
use pmuboot_image::files::{self, IMAGE_LIMIT};

use super::program::DRIVER;
use crate::folder::Folder;
use crate::plan::Plan;

const LOADER: &str = "EFI/systemd/systemd-bootaa64.efi";
/// The first version that loads drivers.
pub const WITH_DRIVERS: u32 = 250;

pub fn loads_drivers(folder: &Folder) -> Result<bool> {
    const VERSION: &str = "#### LoaderInfo: systemd-boot ";
    let Some(path) = folder.find(LOADER)? else { return Ok(false) };
    let program = files::read(&path, IMAGE_LIMIT)?;
    let version = memmem::find(&program, VERSION.as_bytes()).and_then(|at| {
        let digits = program[at + VERSION.len()..].split(|byte| !byte.is_ascii_digit()).next()?;
        str::from_utf8(digits).ok()?.parse::<u32>().ok()
    });
    Ok(version.is_none_or(|version| version >= WITH_DRIVERS))
}

/// Makes this application a driver, or removes the driver.
pub fn set(folder: &Folder, application: Option<Vec<u8>>, plan: &mut Plan) -> Result<()> {
    match application {
        Some(program) => plan.write(folder.place(DRIVER)?, as_driver(program)?),
        None => plan.remove_with_folders(folder.place(DRIVER)?, 1),
    }
    Ok(())
}

/// The firmware's checksum leaves the PE headers out.
fn as_driver(mut program: Vec<u8>) -> Result<Vec<u8>> {
    const AT_PE_OFFSET: usize = 0x3c;
    const AT_SUBSYSTEM: usize = 92;
    const EFI_BOOT_SERVICE_DRIVER: u16 = 11;
    let headers = program.get(AT_PE_OFFSET..).and_then(<[u8]>::first_chunk).map(|at| u32::from_le_bytes(*at));
    let subsystem = headers.and_then(|at| program.get_mut(at as usize + AT_SUBSYSTEM..)?.first_chunk_mut());
    *subsystem.context("the firmware is not an EFI program")? = EFI_BOOT_SERVICE_DRIVER.to_le_bytes();
    Ok(program)
}
