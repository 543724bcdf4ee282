//! The signals that our caller ignores, which a program inherits, but which pmuctl's own start changes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

const CHANGED: [libc::c_int; 4] = [libc::SIGPIPE, libc::SIGCHLD, libc::SIGILL, libc::SIGBUS];
static IGNORED: [AtomicBool; CHANGED.len()] = [const { AtomicBool::new(false) }; _];

/// Rust's runtime ignores SIGPIPE before `main`, so this has to run before that.
#[used]
#[unsafe(link_section = ".init_array")]
static REMEMBER: extern "C" fn() = remember;

extern "C" fn remember() {
    for (signal, ignored) in CHANGED.into_iter().zip(&IGNORED) {
        // SAFETY: a zeroed `sigaction` is valid, and the call changes nothing else.
        let action = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            action
        };
        ignored.store(action.sa_sigaction == libc::SIG_IGN, Ordering::Relaxed);
    }
}

pub fn restore() {
    for (signal, ignored) in CHANGED.into_iter().zip(&IGNORED) {
        let action = if ignored.load(Ordering::Relaxed) { libc::SIG_IGN } else { libc::SIG_DFL };
        // SAFETY: neither action runs any code.
        unsafe { libc::signal(signal, action) };
    }
}
