//! `pmuboot inspect`: checks an image against its checksums, and reports its block.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pmuboot_abi::block::{self, Block, Mode};
use pmuboot_image::files::{self, IMAGE_LIMIT};
use pmuboot_image::firmware;
use serde_json::{Value, json};

use crate::events;
use crate::firmware::starts_right;

pub fn command(path: &Path, json: bool, out: &mut impl Write) -> Result<()> {
    let image = files::read(path, IMAGE_LIMIT)?;
    let block = verify(&image).with_context(|| format!("cannot inspect {}", path.display()))?;
    let report = report(&block, firmware::mode_of(&image)?, image.len());
    if json {
        return Ok(writeln!(out, "{report:#}")?);
    }
    for (name, value) in report.as_object().into_iter().flatten() {
        writeln!(out, "{:17}{}", name.replace('_', " "), as_text(value))?;
    }
    Ok(())
}

/// The block of an image whose firmware, and what that carries, are whole.
pub fn verify(image: &[u8]) -> Result<Block> {
    let (block, firmware) = pmuboot_image::verify(image)?;
    ensure!(starts_right(firmware, &block), "the firmware is damaged: its first bytes are wrong");
    Ok(block)
}

fn report(block: &Block, mode: Mode, image_bytes: usize) -> Value {
    let options = &block.options;
    let events = options.events.as_slice();
    let core = pmuboot_boards::find(block.board_name()).map(|board| board.core);
    json!({
        "board": block.board_name(),
        "access": options.access.name(),
        "latch": options.latch,
        "share": mode.has(Mode::SHARE),
        "secure_counting": options.secure_counting,
        "events": events,
        "event_names": events.iter().map(|&number| events::name(core, number)).collect::<Value>(),
        "divider": options.divider,
        "lock": options.lock,
        "quiet": options.quiet,
        "once": mode.has(Mode::ONCE),
        "image_bytes": image_bytes,
        "resident_bytes": block.firmware.resident_bytes,
        "next_bytes": block.next.bytes,
        "block_version": block::VERSION,
    })
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Bool(on) => if *on { "on" } else { "off" }.into(),
        Value::String(text) => text.escape_debug().to_string(),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::options::OptionArgs;
    use pmuboot_image::firmware::find_block;

    /// An image with no padding, so that every byte matters.
    fn sample() -> Vec<u8> {
        let firmware = crate::firmware::for_board(&pmuboot_boards::ALL[0], &OptionArgs::default()).unwrap();
        let offset = firmware.code_bytes();
        firmware.carrying(b"the next stage".into(), offset).unwrap()
    }

    #[test]
    fn a_changed_byte_or_a_cut_is_always_noticed() {
        let (sample, mut rng) = (sample(), Rng::with_seed(1));
        verify(&sample).unwrap();
        let block = find_block(&sample).unwrap().0;
        let anywhere: Vec<_> = (0..300).map(|_| rng.usize(..sample.len())).collect();
        for at in (0..32).chain(block..block + block::BYTES).chain(anywhere) {
            let mut image = sample.clone();
            image[at] ^= rng.u8(1..);
            assert!(verify(&image).is_err(), "changed at {at}");
            assert!(verify(&sample[..at]).is_err(), "cut at {at}");
        }
    }

    #[test]
    fn wild_fields_under_a_good_checksum_are_reported_or_refused() {
        let (sample, mut rng) = (sample(), Rng::with_seed(2));
        let at = find_block(&sample).unwrap().0;
        let mut reported = 0;
        for _ in 0..1000 {
            let mut image = sample.clone();
            let (fields, checksum) = image[at..][..block::BYTES].split_at_mut(block::BYTES - 4);
            let words = &mut fields.as_chunks_mut().0[3..];
            words[rng.usize(..words.len())] = [0, 1, u32::MAX, rng.u32(..)][rng.usize(..4)].to_le_bytes();
            checksum.copy_from_slice(&crc32fast::hash(fields).to_le_bytes());
            if let Ok(block) = verify(&image) {
                let text = as_text(&report(&block, Mode::PLAIN, image.len())["board"]);
                assert!(!text.contains(char::is_control), "{text:?}");
                reported += 1;
            }
        }
        assert!((1..1000).contains(&reported), "{reported} reported: both outcomes must occur");
    }
}
