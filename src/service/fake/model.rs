//! Runs cores under loom, which tries every order of their steps and every value that a load could see.

use crate::cell::MODELLED;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::panic::Location;
use std::sync::atomic::Ordering::SeqCst;

/// Where a barrier stands in the source.
pub type Site = (&'static str, u32);

thread_local! {
    static PASSED: RefCell<BTreeSet<Site>> = const { RefCell::new(BTreeSet::new()) };
    static DELETED: Cell<Option<Site>> = const { Cell::new(None) };
    static HOLDS: Cell<bool> = const { Cell::new(true) };
}

pub fn is_running() -> bool {
    MODELLED.get()
}

pub fn barrier(place: &'static Location<'static>) {
    let site = (place.file(), place.line());
    PASSED.with_borrow_mut(|passed| passed.insert(site));
    if DELETED.get() != Some(site) {
        loom::sync::atomic::fence(SeqCst);
    }
}

/// Whether `scenario` always gives true with one barrier deleted, or none; and the barriers that it passed.
pub fn check(scenario: fn() -> bool, deleted: Option<Site>) -> (bool, BTreeSet<Site>) {
    DELETED.set(deleted);
    HOLDS.set(true);
    MODELLED.set(true);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || {
        let run = move || HOLDS.set(scenario() && HOLDS.get());
        spawn(run).join().unwrap();
    });
    MODELLED.set(false);
    (HOLDS.get(), PASSED.take())
}

/// Starts another core. loom's own stacks are too small for a build without optimization.
pub fn spawn<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> loom::thread::JoinHandle<T> {
    loom::thread::Builder::new().stack_size(1 << 15).spawn(run).unwrap()
}
