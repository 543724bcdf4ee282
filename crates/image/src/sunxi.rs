//! Images for Allwinner's A10: the firmware and the user's U-Boot as one legacy image, after the user's SPL.

use anyhow::{Context, Result, bail, ensure};
use pmuboot_boards::monitor::Monitor;
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::chip;
use crate::firmware::{Firmware, check_fits};
use crate::uboot::fit::Fit;
use crate::uboot::legacy::Legacy;

/// Where the boot ROM looks for the SPL on a card.
const SPL_ON_CARD: usize = 8 << 10;
/// Where the SPL looks for U-Boot, from its own start, unless it is longer than this.
const U_BOOT_AFTER_SPL: usize = 32 << 10;
/// Where partitioning tools put the first partition.
const FIRST_PARTITION: usize = 1 << 20;

/// What an SPL starts with.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct SplHeader {
    branch: U32,
    magic: [u8; 8],
    checksum: U32,
    length: U32,
    signature: [u8; 4],
    fel_script: [U32; 2],
    /// From version 2 on, where the name of the board's device tree is; or 0.
    tree_name: U32,
}

/// Stands in for the checksum while the words are summed.
const CHECKSUM_STAMP: u32 = 0x5f0a_6c39;
/// How the device trees of A10 boards are named.
const TREE_NAME: &str = "sun4i-a10";

/// A file to write where `next` was: u-boot-sunxi-with-spl.bin at 8 KiB, or u-boot.img at 40 KiB.
pub fn wrap(mut firmware: Firmware, monitor: &Monitor, u_boot: u64, next: &[u8]) -> Result<Vec<u8>> {
    let (spl, rest) = split(next)?;
    ensure!(!Fit::is(rest), "its U-Boot is a FIT, as for 64-bit Allwinner chips: an A10's is a legacy image");
    ensure!(
        Legacy::is(rest) || !spl.is_empty(),
        "it is neither u-boot-sunxi-with-spl.bin nor a legacy u-boot.img"
    );
    let original = Legacy::parse(rest)?;
    let Legacy { load, entry, data, .. } = original;
    ensure!(u64::from(load) == u_boot, "it loads at {load:#x}, but an A10's U-Boot loads at {u_boot:#x}");
    ensure!(
        (entry.wrapping_sub(load) as usize) < data.len(),
        "its entry point, {entry:#x}, lies outside what it loads"
    );

    chip::check(firmware.board, data)?;

    let offset = u_boot - monitor.image.base;
    check_fits(monitor, offset, data.len() as u64)?;
    (firmware.block.next.load, firmware.block.next.entry) = (load, entry);
    let base = monitor.image.base.try_into()?;
    let data = &firmware.carrying(data.into(), offset as usize)?;
    let image = [spl, &Legacy { load: base, entry: base, data, ..original }.to_bytes()?].concat();

    // Whoever has a larger U-Boot has made room for it.
    let on_card = SPL_ON_CARD + if spl.is_empty() { U_BOOT_AFTER_SPL } else { 0 };
    let end = on_card + image.len();
    ensure!(
        end <= FIRST_PARTITION || end - offset as usize > FIRST_PARTITION,
        "it is too large: with pmuboot's {offset} bytes it would overwrite a partition that starts at 1 MiB"
    );
    Ok(image)
}

/// Checks and splits off the SPL with its padding, which is empty if the file does not start with one.
pub fn split(file: &[u8]) -> Result<(&[u8], &[u8])> {
    if file.get(4..12) != Some(b"eGON.BT0") {
        return Ok((&[], file));
    }
    const TRUNCATED: &str = "it is truncated: it ends inside the SPL";
    let (header, _) = SplHeader::ref_from_prefix(file).ok().context(TRUNCATED)?;
    let length = header.length.get() as usize;
    let spl = file.get(..length).filter(|spl| !spl.is_empty()).context(TRUNCATED)?;
    let stamped = sum(spl).wrapping_sub(header.checksum.get()).wrapping_add(CHECKSUM_STAMP);
    ensure!(header.checksum == stamped, "it is corrupt: its SPL has the wrong checksum");

    if let ([b'S', b'P', b'L', 2..=u8::MAX], at @ 1..) = (header.signature, header.tree_name.get()) {
        let name = file.get(at as usize..length).unwrap_or_default().split(|byte| *byte == 0).next();
        let name = String::from_utf8_lossy(name.unwrap_or_default());
        if !name.is_empty() && !name.contains(TREE_NAME) {
            bail!("its SPL is for {name:?}, which is no Allwinner A10 board");
        }
    }
    file.split_at_checked(length.max(U_BOOT_AFTER_SPL))
        .filter(|(_, rest)| !rest.is_empty())
        .context("it is an SPL with no U-Boot after it: name u-boot-sunxi-with-spl.bin")
}

fn sum(spl: &[u8]) -> u32 {
    spl.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).fold(0, u32::wrapping_add)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::verify;

    const SPL_BYTES: usize = 64;

    fn seal(file: &mut [u8]) {
        let set = |file: &mut [u8], value| SplHeader::mut_from_prefix(file).unwrap().0.checksum.set(value);
        set(file, CHECKSUM_STAMP);
        set(file, sum(&file[..SPL_BYTES]));
    }

    #[test]
    fn any_spl_header_is_refused_or_gives_an_image_that_verifies() {
        let mut seed = b"....eGON.BT0....\x40\0\0\0SPL\x02........\x24\0\0\0sun4i-a10-x".to_vec();
        seed.resize(U_BOOT_AFTER_SPL, 0);
        let (load, data) = (0x4a00_0000, b"code");
        seed.extend(Legacy { name: "U-Boot".into(), time: 0, load, entry: load, data }.to_bytes().unwrap());

        let board = pmuboot_boards::find("cubieboard").unwrap();
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..1000 {
            let mut file = seed.clone();
            let value = [0, 1, 63, 64, u32::MAX, random.u32(..40_000)][random.usize(..6)];
            file[4 * random.usize(..SPL_BYTES / 4)..][..4].copy_from_slice(&value.to_le_bytes());
            seal(&mut file);
            if random.u8(..4) == 0 {
                file.truncate(random.usize(..file.len()) >> random.u32(..12));
            }
            let firmware = Firmware::empty(board);
            if let Ok(image) = crate::wrap::wrap(firmware, Some(file.clone())) {
                assert_eq!(image[..U_BOOT_AFTER_SPL], file[..U_BOOT_AFTER_SPL]);
                assert_eq!(verify(&image).unwrap().0.next.bytes, 4);
                accepted += 1;
            }
        }
        assert!((100..900).contains(&accepted), "{accepted} accepted: both outcomes must occur");
    }
}
