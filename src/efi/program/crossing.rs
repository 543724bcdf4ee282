//! From the firmware's world, which has its MMU and caches on, to the monitor's, which has not, and back.

use super::memory::{self, Physical};
use aarch64_cpu::registers::{HCR_EL2, SCTLR_EL2, TPIDR_EL2, VBAR_EL2};
use pmuboot_efi::translation::{Regime, Registers, Use};
use pmuboot_hal::plan::{Entry, Plan};
use pmuboot_hal::{cache, cpu};
use tock_registers::interfaces::Readable;

/// For the monitor's `gather`.
pub const STACK_BYTES: usize = 2048;

unsafe extern "C" {
    fn call_monitor(crossing: *mut Crossing, monitor: *const u8) -> bool;
    fn resume_monitor(crossing: *mut Crossing);
    fn loader();
    fn arrive_at_el1();
    safe static trampoline: [u8; 8];
}

/// The registers in which the two worlds differ, in the order that crossing.s expects.
#[derive(Default)]
#[repr(C)]
pub struct El2 {
    hcr: u64,
    vbar: u64,
    tpidr: u64,
    sctlr: u64,
}

impl El2 {
    fn current() -> Self {
        Self { hcr: HCR_EL2.get(), vbar: VBAR_EL2.get(), tpidr: TPIDR_EL2.get(), sctlr: SCTLR_EL2.get() }
    }
}

/// All that the code with the MMU off needs. It shares no cache line, which is 2 KiB at most.
#[repr(C, align(2048))]
pub struct Crossing {
    /// The stack pointer and DAIF to come back with.
    pub caller: [u64; 2],
    pub firmware: El2,
    pub monitor: El2,
    pub el1: Registers,
    pub loader: usize,
    pub resume: usize,
    pub stack: Stack,
    /// Last, so that an `add` reaches every field.
    pub plan: Plan,
}

#[repr(C, align(16))]
pub struct Stack([u8; STACK_BYTES]);

impl Crossing {
    /// One that will start the monitor with this plan.
    pub fn new(plan: Plan) -> Self {
        Self {
            caller: [0; 2],
            firmware: El2::default(),
            // Without E2H. The monitor's own entry gives the rest.
            monitor: El2 { hcr: HCR_EL2::RW::SET.value, ..El2::default() },
            el1: Registers::default(),
            loader: loader as *const () as usize,
            resume: 0,
            plan: Plan { entry: Entry::At(arrive_at_el1 as *const () as usize), ..plan },
            stack: Stack([0; _]),
        }
    }

    /// Puts the monitor into `home`, and has it gather the cores of a spin table; false if one did not come.
    ///
    /// This core comes back at EL2, as it was.
    ///
    /// # Safety
    /// Call it once, at EL2, under `regime`. `home` must never be used for anything else, but beyond the
    /// monitor's resident part. The plan's release addresses must be a spin table's.
    pub unsafe fn gather(
        &mut self,
        regime: &Regime<Physical>,
        home: &mut [u8],
        loader_offset: usize,
    ) -> bool {
        let monitor = memory::monitor();
        home[..monitor.len()].copy_from_slice(monitor);
        home[loader_offset..][..trampoline.len()].copy_from_slice(&trampoline);
        cache::clean_and_invalidate(memory::addresses(home));
        // A dirty line of the firmware's would one day overwrite what the monitor stores there.
        for slot in self.plan.releases.map(|release| release as u64..release as u64 + 8) {
            if slot.start != 0 && regime.allows(slot.clone(), Use::Read) {
                cache::clean_and_invalidate(slot);
            }
        }
        self.prepare();
        // SAFETY: the caller's promises, and the monitor, this code and `self` have all reached memory.
        unsafe { call_monitor(self, home.as_ptr()) }
    }

    /// Lets the monitor take EL2, and comes back at EL1 with these registers.
    ///
    /// # Safety
    /// [`Crossing::gather`] must have succeeded, and `el1` must map this program and its callers as EL2 does.
    pub unsafe fn drop_to_el1(&mut self, el1: Registers) {
        self.el1 = el1;
        // The monitor hands this to `arrive_at_el1`.
        self.plan.tree = &raw mut *self as usize;
        self.prepare();
        // SAFETY: the caller's promises, and this code and `self` have reached memory.
        unsafe { resume_monitor(self) }
    }

    fn prepare(&mut self) {
        self.firmware = El2::current();
        cache::clean_and_invalidate(memory::addresses(self));
        cache::clean_and_invalidate(memory::code());
        cpu::invalidate_instruction_cache();
    }
}
