//! The monitor's one lock: Lamport's bakery, which needs only loads, stores and barriers.

use super::machine::Machine;
use super::request;

/// The ticket of a core that is still picking one. It comes before every real ticket, so others wait for it.
const CHOOSING: u32 = 1;

/// Runs `work` while no other core does; `None` if the lock did not come in time.
#[inline(always)]
pub fn hold<M: Machine, T>(machine: M, work: impl FnOnce() -> T) -> Option<T> {
    let result = acquire(machine).then(work);
    machine.barrier();
    machine.me().ticket.set(0);
    result
}

fn acquire<M: Machine>(machine: M) -> bool {
    let state = machine.state();
    machine.me().ticket.set(CHOOSING);
    machine.barrier();
    let mut highest = CHOOSING;
    for number in 0..state.core_count() {
        highest = highest.max(state.core(number).ticket.get());
    }
    // Tickets grow only while the queue never empties; giving up lets it.
    let Some(ticket) = highest.checked_add(1) else { return false };
    machine.me().ticket.set(ticket);
    machine.barrier();

    request::start_waiting(machine);
    for number in 0..state.core_count() {
        loop {
            let theirs = state.core(number).ticket.get();
            if theirs == 0 || (theirs, number) >= (ticket, machine.number()) {
                break;
            }
            if !request::keep_waiting(machine) {
                return false;
            }
        }
    }
    machine.barrier();
    true
}
