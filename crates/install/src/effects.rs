//! What an install takes from Linux, and what it gives to every process.

use pmuboot_abi::Access;
use pmuboot_boards::{Board, Core};

/// What the board's monitor costs; `None` if nothing stays once Linux runs.
pub fn cost(board: &Board, share: bool, latch: bool) -> Option<String> {
    board.monitor()?;
    let at_el2 = share || board.can_share();
    let kvm = if at_el2 { "there will be no KVM" } else { "KVM keeps working" };
    let perf = if share {
        "perf keeps working"
    } else if !latch {
        "perf keeps the PMU, and closes it to raw reads"
    } else if at_el2 {
        "perf has no hardware events; --share keeps perf"
    } else {
        "perf has no hardware events; --share keeps perf and gives up KVM"
    };
    Some(format!("{kvm}, and {perf}"))
}

/// What a level of access exposes.
pub fn exposure(board: &Board, access: Access) -> String {
    let what = match access {
        Access::Off => "no process can use the counters until root opens them",
        Access::Read => {
            "every process can read the counters, and so watch the work of others and of the kernel"
        }
        Access::Full if board.core == Core::Arm1176 => {
            "every process can read and change the counters, and can also reset the board"
        }
        Access::Full => {
            "every process can read, stop and reprogram the counters, and so watch or disturb others"
        }
    };
    format!("with --access {}, {what}", access.name())
}
