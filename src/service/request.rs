//! Calls that one core hands to another, since only a core itself can reach its PMU.
//!
//! Only the lock's holder posts, so one slot a core is enough. A request that times out stays in its slot
//! and is carried out when the core next comes by.

use crate::memory::Record;
use crate::platform::{Platform, PmuRegister};
use crate::pmu;
use pmuboot_abi::smc::id;

/// How long a core waits for another. Generous, because an emulated core may wait long for a real one.
pub const TIMEOUT_SECONDS: u32 = 4;

/// A call that reaches a PMU, by its number. As an enum it would cost the Pis' page a table's worth of branches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Task(u8);

impl Task {
    /// Put the policy's access level in force.
    pub const SET_ACCESS: Self = Self(id::SET_ACCESS as u8);
    /// Give the access level, PMCR and PMCNTENSET.
    pub const GET_STATE: Self = Self(id::GET_STATE as u8);
    /// Give the count of counter w2.
    pub const READ_COUNTER: Self = Self(id::READ_COUNTER as u8);
    /// Give counter w1 the event and filter w3.
    pub const SET_EVENT: Self = Self(id::SET_EVENT as u8);
    /// Nothing. The answer shows that the core has finished any SET_ACCESS that took no lock.
    pub const LOCK: Self = Self(id::LOCK as u8);

    /// The task of the call whose ID has this low half.
    #[inline(always)]
    pub fn of(number: u16) -> Option<Self> {
        (id::SET_ACCESS as u16..=id::LOCK as u16).contains(&number).then_some(Self(number as u8))
    }

    /// Whether it leaves results in the core's `words`.
    #[inline(always)]
    pub fn has_results(self) -> bool {
        matches!(self, Self::GET_STATE | Self::READ_COUNTER)
    }
}

/// Has a core carry out a task with the checked arguments in `call[1..]`, and leaves the results in its
/// `words`; false if it did not in time.
#[inline(always)]
pub fn ask<P: Platform>(platform: P, number: usize, task: Task, call: &[usize; 4]) -> bool {
    let core = platform.record(number);
    if !wait_until_free(platform, core) {
        return false;
    }
    let [w1, w2, w3] = &core.words;
    w1.set(call[1] as u32);
    w2.set(call[2] as u32);
    w3.set(call[3] as u32);
    platform.barrier();
    core.request.set(task.0);
    if number == platform.number() {
        carry_out(platform);
    } else {
        platform.ring(number);
    }
    wait_until_free(platform, core)
}

#[inline(always)]
fn wait_until_free<P: Platform>(platform: P, core: &Record) -> bool {
    while core.request.get() != 0 {
        if !keep_waiting(platform) {
            return false;
        }
    }
    platform.barrier();
    true
}

/// Starts the time that [`keep_waiting`] allows.
pub fn start_waiting<P: Platform>(platform: P) {
    platform.me().deadline.set(platform.ticks().wrapping_add(platform.ticks_a_second() * TIMEOUT_SECONDS));
}

/// One turn of a wait for another core; false once the time is up.
///
/// Interrupts are masked in the monitor, and that core may be waiting for this one, so this serves requests.
#[inline(never)]
pub fn keep_waiting<P: Platform>(platform: P) -> bool {
    serve(platform);
    platform.relax();
    platform.me().deadline.get().wrapping_sub(platform.ticks()) as i32 >= 0
}

/// Carries out another core's request, if there is one.
pub fn serve<P: Platform>(platform: P) {
    if platform.me().request.get() != 0 {
        platform.me().count_entry();
        carry_out(platform);
    }
}

fn carry_out<P: Platform>(platform: P) {
    let me = platform.me();
    let [w1, w2, w3] = &me.words;
    platform.barrier();
    match Task(me.request.get()) {
        Task::SET_ACCESS => pmu::apply_access(platform),
        Task::GET_STATE => {
            w1.set(pmu::access_in_force(platform));
            w2.set(platform.read(PmuRegister::PMCR) as u32);
            w3.set(platform.read(PmuRegister::PMCNTENSET) as u32);
        }
        Task::READ_COUNTER => {
            let count = pmu::read_counter(platform, w2.get());
            w1.set(count as u32);
            w2.set((count >> 32) as u32);
        }
        Task::SET_EVENT => pmu::set_event(platform, w1.get(), w3.get()),
        _ => {}
    }
    platform.barrier();
    me.request.set(0);
}
