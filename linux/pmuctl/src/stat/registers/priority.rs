//! Real-time priorities, for the calling thread and what it starts. Most users may not have them.

use std::fs;

use libc::c_int;
use rustix::process::{Resource, getrlimit};

const HIGHEST: u64 = 99;

fn set(policy: c_int, priority: u64) -> bool {
    let parameters = libc::sched_param { sched_priority: priority as _ };
    // SAFETY: `parameters` outlives the call, which changes the calling thread alone.
    unsafe { libc::sched_setscheduler(0, policy, &parameters) == 0 }
}

/// Whatever priority the command may take, so may we.
pub fn take_the_highest() {
    let allowed = getrlimit(Resource::Rtprio).current.unwrap_or(HIGHEST).min(HIGHEST);
    let _ = set(libc::SCHED_FIFO, HIGHEST) || set(libc::SCHED_FIFO, allowed);
}

/// Goes before every ordinary task, until it is dropped.
pub struct Precedence(());

impl Precedence {
    /// Not if the user chose a policy, nor if Linux would let a command that hangs keep its core for ever.
    pub fn take() -> Option<Self> {
        // SAFETY: takes no pointer.
        let ordinary = unsafe { libc::sched_getscheduler(0) } == libc::SCHED_OTHER;
        let throttled = fs::read_to_string("/proc/sys/kernel/sched_rt_runtime_us").ok()?.trim() != "-1";
        (ordinary && throttled && set(libc::SCHED_RR, 1)).then(|| Self(()))
    }
}

impl Drop for Precedence {
    fn drop(&mut self) {
        set(libc::SCHED_OTHER, 0);
    }
}
