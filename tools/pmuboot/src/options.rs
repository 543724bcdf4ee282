//! The options that go into an image, checked against what its board can do.

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args};
use pmuboot_abi::block::Mode;
use pmuboot_abi::{Access, Options};
use pmuboot_boards::Board;
use pmuboot_boards::monitor::Level;
use pmuboot_image::wrong_call;

use crate::events;

/// A board, and the options of its image.
#[derive(Args)]
pub struct Target {
    /// The board, as `pmuboot boards` names it
    #[arg(long, value_name = "NAME", value_parser = crate::boards::parser(), ignore_case = true)]
    pub board: &'static Board,
    #[command(flatten)]
    pub options: OptionArgs,
}

#[derive(Args, Default)]
pub struct OptionArgs {
    /// What user mode may do with the counters [default: full]
    #[arg(long, value_name = "LEVEL", value_parser = access_parser(), ignore_case = true)]
    pub access: Option<Access>,
    /// Keep the OS from undoing the set-up; off leaves the PMU to perf [default: on; off on zynqmp]
    #[arg(long, value_name = "on|off", value_parser = switch_parser(), ignore_case = true, hide_possible_values = true)]
    latch: Option<bool>,
    /// Lend counters to perf, so that it works beside raw reads; for boards whose monitor runs at EL2
    #[arg(long)]
    pub share: bool,
    /// Let events count in Secure state [default: on]
    #[arg(long, value_name = "on|off", value_parser = switch_parser(), ignore_case = true, hide_possible_values = true)]
    secure_counting: Option<bool>,
    /// What the next event counter counts, such as instructions or r08; repeat it, or separate events with commas
    #[arg(long = "event", value_name = "NAME|NUMBER", action = ArgAction::Append, value_delimiter = ',')]
    events: Vec<String>,
    /// Count one cycle in 64
    #[arg(long)]
    divider: bool,
    /// Refuse every request to change access or events at run time
    #[arg(long)]
    lock: bool,
    /// Have the firmware print errors only
    #[arg(long)]
    quiet: bool,
}

fn access_parser() -> impl TypedValueParser<Value = Access> {
    const LEVELS: [Access; 3] = [Access::Off, Access::Read, Access::Full];
    PossibleValuesParser::new(LEVELS.map(Access::name)).try_map(|name| {
        LEVELS.into_iter().find(|level| name.eq_ignore_ascii_case(level.name())).ok_or("no such level")
    })
}

fn switch_parser() -> impl TypedValueParser<Value = bool> {
    PossibleValuesParser::new(["on", "off"]).map(|word| word.eq_ignore_ascii_case("on"))
}

impl OptionArgs {
    /// The options for `board`. One that it could not honour is never dropped in silence.
    pub fn resolve(&self, board: &Board) -> Result<Options> {
        let default = board.default_options();
        let options = Options {
            access: self.access.unwrap_or(default.access),
            latch: self.latch.unwrap_or(default.latch),
            secure_counting: self.secure_counting.unwrap_or(default.secure_counting),
            divider: self.divider,
            lock: self.lock,
            quiet: self.quiet,
            events: events::resolve(board, &self.events)?,
        };
        let name = board.name;
        if options.access == Access::Read && !board.core.is_armv8() {
            wrong_call!(
                "{name} has no --access read: before ARMv8, user mode has all of the PMU or none of it"
            );
        }
        match board.monitor() {
            None if options.lock => wrong_call!("{name} has no --lock: it has no monitor to lock"),
            None if self.latch == Some(true) => {
                eprintln!("warning: --latch has no effect on {name}, where nothing stays once the OS runs");
                Ok(options)
            }
            Some(monitor) if monitor.level == Level::El2 && !options.secure_counting => {
                wrong_call!("{name} has no --secure-counting: that is up to the board's own EL3 firmware")
            }
            Some(_) | None => Ok(options),
        }
    }

    /// Whether `board`'s monitor is to lend counters to perf.
    pub fn mode(&self, board: &Board) -> Result<Mode> {
        if !self.share {
            return Ok(Mode::PLAIN);
        }
        if !board.can_share() {
            wrong_call!(
                "{} has no --share, which takes a monitor at EL2: {}",
                board.name,
                how_to_keep_perf(board)
            );
        }
        if self.latch == Some(false) {
            wrong_call!("--share needs the latch: with --latch off, perf has the whole PMU anyway");
        }
        Ok(Mode::SHARE)
    }
}

fn how_to_keep_perf(board: &Board) -> String {
    let general = pmuboot_boards::ALL.iter().filter(|other| other.can_share() && other.pi.is_none());
    let boards = general.map(|other| format!("--board {}", other.name)).collect::<Vec<_>>().join(" or ");
    match (board.core.is_armv8(), board.pi) {
        (true, Some(_)) => {
            format!("`pmuboot install --share` puts one around the card's kernel; or use {boards}")
        }
        (true, None) => format!("use {boards}"),
        (false, _) => format!("only 64-bit boards have one ({boards})"),
    }
}
