//! A core for the host's tests.

use crate::pmu::Pmu;
use crate::ti::Probe;
use pmuboot_abi::Options;
use pmuboot_abi::block::{self, Block, Extent};
use std::cell::{Cell, RefCell};

/// Takes a cycle an instruction, and remembers what was done to it.
#[derive(Default)]
pub struct FakePmu {
    pub secure: bool,
    pub events_gated: bool,
    /// `None` aborts.
    pub dbgauthstatus: Option<u32>,
    /// The events and the divider.
    pub program: RefCell<(Vec<u16>, bool)>,
    pub executed: Cell<u32>,
    pub user: Cell<Option<bool>>,
    pub suniden: Cell<Option<bool>>,
    pub scr_probed: Cell<bool>,
    pub loaded: Cell<Option<usize>>,
}

impl Pmu for FakePmu {
    const INSTRUCTIONS: u16 = 0x77;

    fn restart(&self, events: &[u16], divider: bool) {
        self.program.replace((events.to_vec(), divider));
        self.executed.set(0);
    }

    fn counts(&self) -> (u32, u32) {
        let counted = !self.events_gated && self.program.borrow().0.first() == Some(&Self::INSTRUCTIONS);
        (self.executed.get(), if counted { self.executed.get() } else { 0 })
    }

    fn spin(&self, rounds: u32) {
        self.executed.update(|executed| executed + 2 * rounds);
    }

    fn set_user_access(&self, open: bool) {
        self.user.set(Some(open));
    }

    fn set_suniden(&self, on: bool) {
        assert!(self.secure, "SDER is undefined in Non-secure state");
        self.suniden.set(Some(on));
    }
}

impl Probe for FakePmu {
    fn scr_is_readable(&self) -> bool {
        self.scr_probed.set(true);
        self.secure
    }

    fn load(&self, address: usize) -> Option<u32> {
        self.loaded.set(Some(address));
        self.dbgauthstatus
    }
}

/// An options block as an image holds it.
pub fn block(options: Options) -> [u8; block::BYTES] {
    Block::new("omap3", options, Extent::default()).encode()
}
