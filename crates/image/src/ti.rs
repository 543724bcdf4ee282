//! Images for OMAP3 and AM335x: the stage and what it starts, in one file for the board's MLO.

pub mod overlay;
mod segments;

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use pmuboot_boards::Region;
use pmuboot_boards::stage::{Chain, Container, STAGE_BYTES, Ti};

use crate::chip;
use crate::firmware::{Firmware, find_block};
use crate::uboot::application::{self, Application};
use crate::uboot::fit::Fit;
use crate::uboot::legacy::{self, Legacy};

/// U-Boot's SPL keeps its variables, heap and stack from here up to the stage's usual address.
const SPL_DATA: u32 = 0x80a0_0000;

/// The file for the board's stock MLO, or with no `next` for U-Boot's `go`.
pub fn wrap(firmware: Firmware, soc: &Ti, next: Option<&[u8]>) -> Result<Vec<u8>> {
    let Some(next) = next else {
        return Ok(firmware.to_bytes());
    };
    let image = wrap_in(soc.mlo_loads, firmware, soc, next)?;
    if container_of(next).is_some_and(|container| container != soc.mlo_loads) {
        eprintln!(
            "note: the image keeps this file's format, for the MLO that came with it. Debian's MLO for this chip \
             loads only what `{}` makes",
            mkimage(soc)
        );
    }
    Ok(image)
}

/// A file that runs the stage, then `next`. It has `next`'s own format, or `otherwise` if that is no U-Boot image.
pub fn wrap_in(otherwise: Container, firmware: Firmware, soc: &Ti, next: &[u8]) -> Result<Vec<u8>> {
    let board = firmware.board;
    // An MLO may know one format alone, and would run the other's header as code.
    let container = container_of(next).unwrap_or(otherwise);
    let stage = Stage { firmware, soc, container, original_crc: crc32fast::hash(next) };
    let image = if Fit::is(next) {
        stage.before_fit(Fit::parse(next)?)
    } else if Legacy::is(next) {
        stage.before_legacy(&Legacy::parse(next)?)
    } else {
        stage.before_application("application", 0, &read_application(soc, next)?)
    }?;
    chip::check(board, next)?;
    Ok(image)
}

/// Which of U-Boot's two formats a file claims to have.
pub fn container_of(file: &[u8]) -> Option<Container> {
    Fit::is(file).then_some(Container::Fit).or(Legacy::is(file).then_some(Container::Legacy))
}

/// The command that puts raw code in the format of the board's stock MLO.
fn mkimage(soc: &Ti) -> String {
    let format = if soc.mlo_loads == Container::Fit { "-f auto " } else { "" };
    format!("mkimage {format}-A arm -O u-boot -T firmware -C none -a ADDRESS -e ADDRESS -d FILE OUT")
}

/// The CRC-32 of the file that `image` was made from, if its options block is whole.
pub fn original_crc(image: &[u8]) -> Option<u32> {
    let (at, block) = find_block(image).ok()?;
    let chain = at.checked_sub(block.firmware.block_offset as usize)? + Chain::OFFSET;
    let field = image.get(chain + std::mem::offset_of!(Chain, original_crc)..)?;
    Some(u32::from_le_bytes(*field.first_chunk()?))
}

/// A stage on its way into a container.
struct Stage<'a> {
    firmware: Firmware,
    soc: &'a Ti,
    container: Container,
    original_crc: u32,
}

impl Stage<'_> {
    fn before_fit(self, mut fit: Fit) -> Result<Vec<u8>> {
        let programs = fit.programs()?;
        let entry = programs.first().context("it has no configurations")?.entry;
        ensure!(
            programs.iter().all(|other| other.entry == entry),
            "its configurations start at different addresses"
        );
        let mut taken = fit.extents();
        for program in &programs {
            let start = u64::from(program.load);
            let extent = start..start + (program.code.len() + program.device_tree.len()) as u64;
            check_in_ram(self.soc, &extent)?;
            // The SPL may enlarge the device tree.
            taken.push(extent.start..extent.end + 0x1_0000);
        }
        let address = self.free_address(STAGE_BYTES as usize, &taken)?;
        let stage = self.carrying(0, entry, 0, fit.data())?;
        fit.enter_through("pmuboot", address, &stage[..STAGE_BYTES as usize])?;
        Ok(fit.to_bytes())
    }

    /// Lets MLO load `next` where it always has, if that leaves room for the stage.
    fn before_legacy(self, next: &Legacy) -> Result<Vec<u8>> {
        let application = Application::flat(next.load, next.entry, next.data);
        check(self.soc, &application)?;
        let below = u64::from(STAGE_BYTES) + legacy::HEADER_BYTES as u64;
        let has_room = next.load.is_multiple_of(32)
            && u64::from(next.load) >= self.soc.dram.base + below
            && application.pieces[0].extent().end <= SPL_DATA.into();
        if !has_room {
            return self.before_application(&next.name, next.time, &application);
        }
        let data = self.carrying(next.load, next.entry, 0, next.data)?;
        contain(Container::Legacy, &next.name, next.time, next.load - STAGE_BYTES, &data)
    }

    /// Has the stage put `next` in place, which may be memory that MLO is still using.
    fn before_application(self, name: &str, time: u32, next: &Application) -> Result<Vec<u8>> {
        check(self.soc, next)?;
        let (count, carried) = segments::pack(next)?;
        let taken: Vec<_> = next.pieces.iter().map(|piece| piece.extent()).collect();
        let address = self.free_address(STAGE_BYTES as usize + carried.len(), &taken)?;
        let container = self.container;
        contain(
            container,
            name,
            time,
            address,
            &self.carrying(next.pieces[0].address, next.entry, count, &carried)?,
        )
    }

    /// The stage's page, then `carried`.
    fn carrying(mut self, load: u32, entry: u32, segments: u32, carried: &[u8]) -> Result<Vec<u8>> {
        (self.firmware.block.next.load, self.firmware.block.next.entry) = (load, entry);
        let mut image = self.firmware.carrying(carried.into(), STAGE_BYTES as usize)?;
        let chain = Chain { entry, segments, original_crc: self.original_crc }.words().map(u32::to_le_bytes);
        image[Chain::OFFSET..][..size_of::<Chain>()].copy_from_slice(chain.as_flattened());
        Ok(image)
    }

    /// The lowest place for `bytes`, from the stage's usual address up, that is clear of `taken`.
    fn free_address(&self, bytes: usize, taken: &[Range<u64>]) -> Result<u32> {
        // A container's header lands below the address, and whole sectors are read beyond the end.
        let margin = u64::from(STAGE_BYTES);
        let end = |start| start + bytes as u64 + margin;
        let start = (self.soc.free_dram..self.soc.dram.end())
            .step_by(1 << 20)
            .take_while(|&start| end(start) <= self.soc.dram.end())
            .find(|&start| {
                taken.iter().all(|other| other.end <= start - margin || end(start) <= other.start)
            });
        Ok(start
            .context("it is too large: it leaves no room in DRAM for the stage and a copy of itself")?
            .try_into()?)
    }
}

/// A container whose `code` is loaded and entered at `address`.
fn contain(container: Container, name: &str, time: u32, address: u32, code: &[u8]) -> Result<Vec<u8>> {
    let name = format!("{} +pmuboot", &name[..name.floor_char_boundary(23)]);
    match container {
        Container::Legacy => Legacy { name, time, load: address, entry: address, data: code }.to_bytes(),
        Container::Fit => Ok(Fit::new(&name, time, address, address, code).to_bytes()),
        Container::GpHeader => application::with_gp_header(address, code),
    }
}

fn read_application<'a>(soc: &Ti, bytes: &'a [u8]) -> Result<Application<'a>> {
    let has = |text: &str| memmem::find(bytes, text.as_bytes()).is_some();
    if Application::is_elf(bytes) {
        let application = Application::from_elf(bytes)?;
        if has("U-Boot 20") {
            eprintln!(
                "note: U-Boot's ELF file usually lacks the device tree that it needs; u-boot.img has it"
            );
        }
        return Ok(application);
    }
    ensure!(
        !has("U-Boot SPL "),
        "it is an MLO, which would load this image again and again: name u-boot.img"
    );
    match Application::gp_address(bytes) {
        Some(address) if soc.sram.contains(address.into()) || soc.dram.contains(address.into()) => {
            Application::from_gp(bytes)
        }
        _ => bail!(
            "its format is unknown: it is not a FIT, a legacy U-Boot image or an ELF file, and has no GP header \
             with an address in this board's RAM. Raw code needs a header: {}",
            mkimage(soc)
        ),
    }
}

fn check(soc: &Ti, application: &Application) -> Result<()> {
    application.pieces.iter().try_for_each(|piece| check_in_ram(soc, &piece.extent()))?;
    let entry = application.entry;
    ensure!(
        application
            .pieces
            .iter()
            .any(|piece| (entry.wrapping_sub(piece.address) as usize) < piece.data.len()),
        "its entry point, {entry:#x}, is outside its code"
    );
    Ok(())
}

fn check_in_ram(soc: &Ti, extent: &Range<u64>) -> Result<()> {
    let holds = |ram: Region| ram.contains(extent.start) && extent.end <= ram.end();
    ensure!(
        holds(soc.sram) || holds(soc.dram),
        "it is for another board: it loads at {extent:#x?}, and this one has RAM at {:#x?} and {:#x?}",
        soc.sram.base..soc.sram.end(),
        soc.dram.base..soc.dram.end()
    );
    Ok(())
}
