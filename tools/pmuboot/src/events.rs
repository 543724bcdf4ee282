//! `--event`: names and numbers, on a board's core.

use std::collections::BTreeMap;

use anyhow::Result;
use pmuboot_abi::Events;
use pmuboot_boards::monitor::Handoff;
use pmuboot_boards::{Board, Core};
use pmuboot_counters::Event;
use pmuboot_counters::events::{Model, Modes, NameError};
use pmuboot_image::wrong_call;

// All that QEMU counts.
pub const SW_INCR: u16 = 0x00;
pub const INST_RETIRED: u16 = 0x08;
pub const CPU_CYCLES: u16 = 0x11;

/// The events that `texts` name, if `board` has counters for them.
pub fn resolve(board: &Board, texts: &[String]) -> Result<Events> {
    let numbers = texts.iter().map(|text| number(board.core, text)).collect::<Result<Vec<_>>>()?;
    let usual = models(board.core)[0].counters();
    // Every ARMv8 core that QEMU has is like the A53 in this.
    let is_qemu = board.monitor().is_some_and(|monitor| matches!(monitor.handoff, Handoff::FwCfg { .. }));
    let limit = if is_qemu { usual } else { board.core.event_counters() };
    let given = numbers.len();
    let Some(events) = Events::new(&numbers).filter(|_| given <= limit) else {
        wrong_call!("too many events: {given}, but {} has at most {limit} event counters", board.name);
    };
    if given > usual {
        eprintln!("warning: most cores have {usual} event counters, and count only the first {usual} events");
    }
    if board.core == Core::AnyArmv8 && !is_qemu {
        texts.iter().zip(numbers).for_each(|(text, number)| warn_unless_common(board, text, number));
    }
    Ok(events)
}

/// An event's name on a core, or its number if it has none.
pub fn name(core: Option<Core>, number: u16) -> String {
    let row = core.and_then(|core| models(core).iter().find_map(|model| model.describe(Event::new(number))));
    row.map_or_else(|| format!("{number:#04x}"), |row| row.name.into())
}

/// The tables of event names for a core, in the order that they are tried.
fn models(core: Core) -> &'static [Model] {
    match core {
        // Later cores have more common events, and a wider event field.
        Core::AnyArmv8 => &[Model::CortexA53, Model::Armv8],
        Core::CortexA53 => &[Model::CortexA53],
        Core::CortexA72 => &[Model::CortexA72],
        Core::CortexA76 => &[Model::CortexA76],
        Core::CortexA15 => &[Model::CortexA15],
        Core::CortexA8 => &[Model::CortexA8],
        Core::CortexR4 => &[Model::CortexR4],
        Core::Arm1176 => &[Model::Arm1176],
    }
}

fn number(core: Core, text: &str) -> Result<u16> {
    let models = models(core);
    let found =
        models[1..].iter().fold(models[0].event(text), |found, model| found.or_else(|_| model.event(text)));
    match found {
        Ok(event) if event.modes() == Modes::All => Ok(event.number()),
        Ok(_) | Err(NameError::NoModes(_)) => wrong_call!(
            "event {text} has a modifier, and an image's counters count in every mode: \
             the library and `pmuctl stat -e` take :u and :k"
        ),
        Err(error @ NameError::OutOfRange(_)) => wrong_call!("event {text} is out of range: {error}"),
        Err(error @ NameError::Unknown(_)) => {
            wrong_call!("unknown event {text:?}: {error}. {}", suggestion(models[0], text))
        }
        Err(error) => wrong_call!("bad event {text:?}: {error}"),
    }
}

/// The names most like `text`, or else all of them.
fn suggestion(model: Model, text: &str) -> String {
    let aliases = model.aliases().map(|(alias, _)| alias);
    let mut names: Vec<&str> = aliases.chain(model.events().map(|row| row.name)).collect();
    let likeness = |name: &str| strsim::jaro(&name.to_ascii_lowercase(), &text.to_ascii_lowercase());
    if !names.iter().any(|name| likeness(name) > 0.8) {
        return format!("Give a number, or one of: {}", names.join(", "));
    }
    names.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
    names.retain(|name| likeness(name) > 0.8);
    names.truncate(3);
    format!("Did you mean {}?", names.join(" or "))
}

/// An image holds numbers, and on a core that it was not made for a name's number may count nothing, or another thing.
fn warn_unless_common(board: &Board, text: &str, number: u16) {
    let mut others = BTreeMap::<String, Vec<&str>>::new();
    for &model in Model::ALL.iter().filter(|model| model.is_armv8()) {
        let there = match model.event(text) {
            Ok(event) if event.number() != number => format!("{:#04x}", event.number()),
            Err(NameError::Unknown(_)) if model != Model::Armv8 => "unknown".into(),
            _ => continue,
        };
        others.entry(there).or_default().push(model.name());
    }
    let others: Vec<_> =
        others.iter().map(|(there, models)| format!("is {there} on {}", models.join(", "))).collect();
    if !others.is_empty() {
        eprintln!(
            "warning: {} cannot know its core, and takes {text} as {number:#04x}; it {}",
            board.name,
            others.join("; it ")
        );
    }
}
