//! The machine's cores, where entry.s can look one up before it has a stack.
//!
//! Those that wait on a spin table would enter the OS at EL2. So the boot core first releases them into the
//! monitor, where they wait on the same addresses again. The device tree stays as it is.

use crate::board::MONITOR;
use crate::memory::zeroed;
use aarch64_cpu::asm::sev;
use pmuboot_hal::cpu;
use pmuboot_hal::plan::Plan;
use pmuboot_service::cell::Wide;
use pmuboot_service::request::TIMEOUT_SECONDS;

/// Set beside the affinity of each core that exists. MPIDR_EL1 always has it too.
pub const LISTED: usize = 1 << 31;

/// One core.
#[repr(C)]
pub struct Member {
    /// Its MPIDR affinity, with [`LISTED`].
    pub identity: Wide,
    /// Its slot of a spin table, which other cores may share; 0 if it waits on none.
    pub release: Wide,
    /// Whether it has left that table for the monitor's own wait.
    pub arrived: Wide,
}

zeroed! {
    /// By core number.
    ROSTER: [Member; MONITOR.cores];
}

unsafe extern "C" {
    fn spin_entry();
}

/// Lists the plan's cores.
pub fn fill(plan: &Plan) {
    let planned = plan.affinities.iter().zip(&plan.releases).take(plan.cores);
    for (member, (&affinity, &release)) in ROSTER.iter().zip(planned) {
        member.identity.set(affinity | LISTED);
        member.release.set(if affinity == cpu::affinity() { 0 } else { release });
    }
}

/// The number of the core with this affinity.
pub fn number_of(affinity: usize) -> Option<usize> {
    let mut listed = ROSTER.iter().map(|member| member.identity.get()).take_while(|identity| *identity != 0);
    listed.position(|identity| identity ^ LISTED == affinity)
}

/// Releases the cores of a spin table into the monitor, and clears their slots; false if one did not come in time.
///
/// # Safety
/// The release addresses that [`fill`] was given must be those of a spin table.
pub unsafe fn gather() -> bool {
    let expected = || ROSTER.iter().filter(|member| member.release.get() != 0);
    let fill_slots = |value: usize| {
        cpu::dsb();
        for member in expected() {
            // SAFETY: by the caller's promise this is an aligned slot outside the monitor, and the MMU is off.
            unsafe { (member.release.get() as *mut usize).write_volatile(value) };
        }
        cpu::dsb();
        sev();
    };
    let all_came = || expected().all(|member| member.arrived.get() != 0);

    fill_slots(spin_entry as *const () as usize);
    let (began, patience) = (cpu::timer_count(), u64::from(cpu::timer_hz()) * u64::from(TIMEOUT_SECONDS));
    while !all_came() && cpu::timer_count().wrapping_sub(began) < patience {
        cpu::relax();
    }
    fill_slots(0);
    all_came()
}
