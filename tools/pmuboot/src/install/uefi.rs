//! `uefi`: has GRUB or systemd-boot run `pmuboot.efi` before any kernel. Neither place is touched by an upgrade.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use pmuboot_abi::block::Mode;
use pmuboot_abi::handover::efi::TRY_MARKER;
use pmuboot_image::files::{self, IMAGE_LIMIT};
use pmuboot_image::firmware;

use super::folder::Folder;
use super::job::{Job, MODULE};
use super::marks::{self, Marks};
use super::plan::Plan;

pub const BOARD: &str = "uefi";

const OWN_FOLDER: &str = "EFI/pmuboot";
const APPLICATION: &str = "EFI/pmuboot/pmuboot.efi";
const SYSTEMD_BOOT: &str = "EFI/systemd/systemd-bootaa64.efi";
const DRIVERS: &str = "EFI/systemd/drivers";
/// systemd-boot loads a driver only if its name ends with the architecture's.
const DRIVER: &str = "EFI/systemd/drivers/pmubootaa64.efi";
/// The first systemd-boot that loads drivers.
const SYSTEMD_WITH_DRIVERS: u32 = 250;
const CUSTOM: &str = "custom.cfg";
const SECURE_BOOT: &str = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";

/// A /boot with the partition mounted at `efi` has such a folder too, but with another one in it.
pub fn check(folder: &Folder) -> Result<()> {
    ensure!(
        !folder.list("EFI")?.is_empty() && !folder.place("EFI/EFI")?.is_dir(),
        "{} is not an EFI system partition, which has the folder EFI: it is usually mounted at /boot/efi",
        folder.root().display()
    );
    Ok(())
}

pub fn install(job: &Job, plan: &mut Plan) -> Result<()> {
    check_machine(job)?;
    let folder = &job.folder;
    let mut grubs = Vec::new();
    for place in grub_folders(job)? {
        let reads_custom = marks::read(&place.join("grub.cfg"))?.is_some_and(|text| has(&text, CUSTOM));
        let is_foreign = place.join("x86_64-efi").exists() && !place.join("arm64-efi").exists();
        grubs.extend((reads_custom && !is_foreign).then_some(place));
    }
    let by_systemd = loads_drivers(folder)?;
    ensure!(
        !grubs.is_empty() || by_systemd,
        "found neither a grub.cfg that reads {CUSTOM} nor systemd-boot {SYSTEMD_WITH_DRIVERS} or later{}. \
         docs/boards/{BOARD}.md has other ways to start pmuboot.efi. {MODULE}",
        if job.system.is_none() {
            " (GRUB's own folder is usually /boot/grub, which --root finds)"
        } else {
            ""
        }
    );

    let mut firmware = crate::firmware::for_board(job.board, job.options)?;
    if job.once {
        for name in [APPLICATION, DRIVER] {
            let image = folder.find(name)?.map(|path| files::read(&path, IMAGE_LIMIT)).transpose()?;
            ensure!(
                image.is_none_or(|image| firmware::mode_of(&image).is_ok_and(|mode| mode.has(Mode::ONCE))),
                "{BOARD} is installed to stay, so a power cycle would not undo it: uninstall before you --try"
            );
        }
        firmware.mode = firmware.mode.with(Mode::ONCE);
    }
    let application = firmware.to_bytes();
    if by_systemd {
        plan.write(folder.place(DRIVER)?, as_driver(application.clone())?);
    } else {
        plan.remove(folder.place(DRIVER)?);
    }
    plan.write(folder.place(APPLICATION)?, application);
    for place in grubs {
        Marks::new(BOARD).set(place.join(CUSTOM), Some(&grub_lines()), plan)?;
    }
    if job.once {
        plan.write(
            marker(folder)?,
            b"pmuboot.efi deletes this file, and starts its monitor that once.\n".into(),
        );
    } else {
        plan.remove(marker(folder)?);
    }
    if job.system.is_none_or(|system| !system.has(SECURE_BOOT)) {
        plan.note(
            "if Secure Boot is on, the firmware will skip pmuboot.efi, which is not signed: use the module then",
        );
    }
    Ok(())
}

pub fn withdraw(job: &Job, plan: &mut Plan) -> Result<()> {
    let folder = &job.folder;
    for place in grub_folders(job)? {
        Marks::new(BOARD).set(place.join(CUSTOM), None, plan)?;
    }
    plan.remove(folder.place(DRIVER)?);
    if folder.find(DRIVER)?.is_some() {
        plan.remove_if_empty(folder.place(DRIVERS)?);
    }
    plan.remove(marker(folder)?);
    plan.remove(folder.place(APPLICATION)?);
    plan.remove_if_empty(folder.place(OWN_FOLDER)?);
    Ok(())
}

fn check_machine(job: &Job) -> Result<()> {
    let Some(system) = job.system else { return Ok(()) };
    // Four bytes of attributes come before a variable's value.
    ensure!(
        system.fact(SECURE_BOOT).is_none_or(|variable| variable.get(4) != Some(&1)),
        "Secure Boot is on, so the firmware would skip pmuboot.efi, which is not signed. Turn it off, or use the \
         pmuboot module, which DKMS signs with a key that you enrol: see docs/module.md"
    );
    ensure!(
        system.fact("/sys/firmware/efi/fw_platform_size").is_none_or(|bits| !bits.starts_with(b"32")),
        "this machine's UEFI is 32-bit, and pmuboot.efi is not. {MODULE}"
    );
    job.check_has_el2()
}

fn marker(folder: &Folder) -> Result<PathBuf> {
    folder.place(&TRY_MARKER.replace('\\', "/"))
}

fn has(bytes: &[u8], text: &str) -> bool {
    memmem::find(bytes, text.as_bytes()).is_some()
}

/// Every folder that may hold GRUB's configuration, once.
fn grub_folders(job: &Job) -> Result<Vec<PathBuf>> {
    let vendors = job.folder.list("EFI")?.into_iter().map(|vendor| format!("EFI/{vendor}"));
    let on_partition = vendors.chain(["grub", "grub2", "boot/grub", "boot/grub2"].map(String::from));
    let mut places = on_partition.map(|name| job.folder.place(&name)).collect::<Result<Vec<_>>>()?;
    places.extend(
        job.system.iter().flat_map(|system| ["/boot/grub", "/boot/grub2"].map(|name| system.path(name))),
    );
    let mut folders: Vec<PathBuf> = Vec::new();
    for place in places {
        if place.is_dir() && !folders.iter().any(|other| files::same(other, &place)) {
            folders.push(place);
        }
    }
    Ok(folders)
}

/// `chainloader` tells a program that it came from `$root`, which is where a trial looks for its marker.
fn grub_lines() -> [String; 5] {
    [
        "set pmuboot_root=\"$root\"".into(),
        format!("if search --no-floppy --file --set=root /{APPLICATION}; then"),
        format!("\tif chainloader /{APPLICATION}; then boot; fi"),
        "fi".into(),
        "set root=\"$pmuboot_root\"".into(),
    ]
}

fn loads_drivers(folder: &Folder) -> Result<bool> {
    const VERSION: &str = "#### LoaderInfo: systemd-boot ";
    let Some(path) = folder.find(SYSTEMD_BOOT)? else { return Ok(false) };
    let program = files::read(&path, IMAGE_LIMIT)?;
    let version = memmem::find(&program, VERSION.as_bytes()).and_then(|at| {
        let digits = program[at + VERSION.len()..].split(|byte| !byte.is_ascii_digit()).next()?;
        str::from_utf8(digits).ok()?.parse::<u32>().ok()
    });
    Ok(version.is_none_or(|version| version >= SYSTEMD_WITH_DRIVERS))
}

/// The same program as a boot-service driver. The firmware's checksum leaves the PE headers out.
fn as_driver(mut program: Vec<u8>) -> Result<Vec<u8>> {
    const AT_PE_OFFSET: usize = 0x3c;
    const AT_SUBSYSTEM: usize = 92;
    let headers = program.get(AT_PE_OFFSET..).and_then(<[u8]>::first_chunk).map(|at| u32::from_le_bytes(*at));
    let subsystem = headers.and_then(|at| program.get_mut(at as usize + AT_SUBSYSTEM..)?.first_chunk_mut());
    *subsystem.context("the firmware is not an EFI program")? =
        object::pe::IMAGE_SUBSYSTEM_EFI_BOOT_SERVICE_DRIVER.to_le_bytes();
    Ok(program)
}
