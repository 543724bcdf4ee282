//! `pmuboot inspect`: checks an image against its checksums, and reports its block.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pmuboot_abi::block::{self, Block};
use serde_json::{Value, json};

use crate::files::{self, IMAGE_LIMIT};
use crate::firmware::find_block;
use crate::options::event_name;

pub fn command(path: &Path, json: bool, out: &mut impl Write) -> Result<()> {
    let image = files::read(path, IMAGE_LIMIT)?;
    let block = verify(&image).with_context(|| format!("cannot inspect {}", path.display()))?;
    let report = report(&block, image.len());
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
    ensure!(!image.is_empty(), "it is empty");
    let (at, block) = find_block(image)?;
    // A container's header may come before the firmware.
    let start = at.checked_sub(block.firmware.block_offset as usize);
    let image = &image[start.context("it is truncated: its first bytes are missing")?..];

    let parts =
        block.firmware.checked_parts(image).context("it is truncated: it ends inside the firmware")?;
    ensure!(
        crc32fast::hash(&parts.concat()) == block.firmware.crc,
        "the firmware is damaged: wrong checksum"
    );

    if block.next.offset != 0 {
        let next =
            image.get(block.next.offset as usize..).and_then(|rest| rest.get(..block.next.bytes as usize));
        let next = next.context("it is truncated: it ends inside the stage that it carries")?;
        ensure!(
            crc32fast::hash(next) == block.next.crc,
            "the stage that it carries is damaged: wrong checksum"
        );
    }
    Ok(block)
}

fn report(block: &Block, image_bytes: usize) -> Value {
    let options = &block.options;
    let events = options.events.as_slice();
    let core = pmuboot_boards::find(block.board_name()).map(|board| board.core);
    json!({
        "board": block.board_name(),
        "access": options.access.name(),
        "latch": options.latch,
        "secure_counting": options.secure_counting,
        "events": events,
        "event_names": events.iter().map(|&number| event_name(core, number)).collect::<Value>(),
        "divider": options.divider,
        "lock": options.lock,
        "quiet": options.quiet,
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
