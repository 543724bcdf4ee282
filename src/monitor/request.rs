//! Calls that one core hands to another, since only a core itself can reach its PMU.
//!
//! Only the lock's holder posts, so one slot a core is enough. A request that times out stays in its slot
//! and is carried out when the core next comes by.

use super::machine::{Machine, PmuRegister};
use super::pmu;
use super::state::Core;
use pmuboot_abi::smc::id;

/// Generous, because an emulated core may wait long for a real one.
const TIMEOUT_SECONDS: u32 = 4;

// The calls that a core may be asked to carry out, by the low half of their IDs.
pub(super) const SET_ACCESS: u16 = id::SET_ACCESS as u16;
pub(super) const GET_STATE: u16 = id::GET_STATE as u16;
pub(super) const READ_COUNTER: u16 = id::READ_COUNTER as u16;
pub(super) const SET_EVENT: u16 = id::SET_EVENT as u16;
pub(super) const LOCK: u16 = id::LOCK as u16;

/// Has a core carry out a checked call, and leaves the results in its `words`; false if it did not in time.
#[inline(always)]
pub fn ask<M: Machine>(machine: M, number: usize, call: &[usize; 4]) -> bool {
    let core = machine.state().core(number);
    if !wait_until_free(machine, core) {
        return false;
    }
    let [w1, w2, w3] = &core.words;
    w1.set(call[1] as u32);
    w2.set(call[2] as u32);
    w3.set(call[3] as u32);
    machine.barrier();
    core.request.set(call[0] as u8);
    if number == machine.number() {
        carry_out(machine);
    } else {
        machine.ring(number);
    }
    wait_until_free(machine, core)
}

#[inline(always)]
fn wait_until_free<M: Machine>(machine: M, core: &Core) -> bool {
    while core.request.get() != 0 {
        if !keep_waiting(machine) {
            return false;
        }
    }
    machine.barrier();
    true
}

/// Starts the time that [`keep_waiting`] allows.
pub fn start_waiting<M: Machine>(machine: M) {
    machine.me().deadline.set(machine.ticks().wrapping_add(machine.ticks_a_second() * TIMEOUT_SECONDS));
}

/// One turn of a wait for another core; false once the time is up.
///
/// Interrupts are masked in the monitor, and that core may be waiting for this one, so this serves requests.
#[inline(never)]
pub fn keep_waiting<M: Machine>(machine: M) -> bool {
    serve(machine);
    machine.relax();
    machine.me().deadline.get().wrapping_sub(machine.ticks()) as i32 >= 0
}

/// Carries out another core's request, if there is one.
pub fn serve<M: Machine>(machine: M) {
    if machine.me().request.get() != 0 {
        machine.me().count_entry();
        carry_out(machine);
    }
}

fn carry_out<M: Machine>(machine: M) {
    let me = machine.me();
    let [w1, w2, w3] = &me.words;
    machine.barrier();
    match me.request.get().into() {
        SET_ACCESS => pmu::apply_access(machine),
        GET_STATE => {
            w1.set(pmu::access_in_force(machine));
            w2.set(machine.read(PmuRegister::PMCR) as u32);
            w3.set(machine.read(PmuRegister::PMCNTENSET) as u32);
        }
        READ_COUNTER => {
            let count = pmu::read_counter(machine, w2.get());
            w1.set(count as u32);
            w2.set((count >> 32) as u32);
        }
        SET_EVENT => pmu::set_event(machine, w1.get(), w3.get()),
        // LOCK only needs to know that the core has come by.
        _ => {}
    }
    machine.barrier();
    me.request.set(0);
}
