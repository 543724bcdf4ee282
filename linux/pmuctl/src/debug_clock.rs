//! The AM335x and OMAP3, whose counters stay at 0 while the clock of their debug block is off.

use pmuboot_boards::Kind;

use crate::refusal::Refusal;
use pmuboot_system::tree::Tree;

pub fn gates_the_counters(tree: Option<&Tree>) -> bool {
    let mut boards = tree.into_iter().flat_map(Tree::boards);
    boards.any(|board| matches!(board.kind, Kind::Stage(stage) if stage.ti.is_some()))
}

pub fn blame(observed: &str) -> Refusal {
    Refusal::new(
        format!("{observed}. The likely cause is that the chip's debug clock is off"),
        "run `sudo pmuboot install` and reboot, which keeps that clock on",
    )
}
