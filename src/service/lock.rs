//! The monitor's one lock: Lamport's bakery, which needs only loads, stores and barriers.

use crate::platform::Platform;
use crate::request;

/// The ticket of a core that is still picking one. It comes before every real ticket, so others wait for it.
const CHOOSING: u32 = 1;

/// Waits for the lock; false if it did not come in time. Call [`release`] either way.
pub fn acquire<P: Platform>(platform: P) -> bool {
    platform.me().ticket.set(CHOOSING);
    platform.barrier();
    let mut highest = CHOOSING;
    for number in 0..platform.core_count() {
        highest = highest.max(platform.record(number).ticket.get());
    }
    // Tickets grow only while the queue never empties; giving up lets it.
    let Some(ticket) = highest.checked_add(1) else { return false };
    platform.me().ticket.set(ticket);
    platform.barrier();

    request::start_waiting(platform);
    for number in 0..platform.core_count() {
        loop {
            let theirs = platform.record(number).ticket.get();
            if theirs == 0 || theirs > ticket || theirs == ticket && number >= platform.number() {
                break;
            }
            if !request::keep_waiting(platform) {
                return false;
            }
        }
    }
    platform.barrier();
    true
}

/// Gives up the lock, or the place in its queue.
#[inline(always)]
pub fn release<P: Platform>(platform: P) {
    platform.barrier();
    platform.me().ticket.set(0);
}
