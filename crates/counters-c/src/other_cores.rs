//! The monitor's service and the memory-mapped PMU.

use crate::pmu::counter;
use crate::results::{Failure, outcome, output, required};
use core::ffi::{c_int, c_uint, c_void};
use core::mem::MaybeUninit;
use pmuboot_counters::mmio::{Blocks, Mapped, Remote};
use pmuboot_counters::smc::{Cores, Info, Monitor, Smc};
use pmuboot_counters::{Access, Event};

/// preamble.h declares it, as `volatile`.
type pmuboot_device = c_void;

#[repr(C)]
pub struct pmuboot_info {
    features: u32,
    cores: u32,
    counters: u32,
}

#[repr(C)]
pub struct pmuboot_state {
    access: u32,
    pmcr: u32,
    pmcntenset: u32,
}

#[repr(C)]
pub struct pmuboot_snapshot {
    /// Whose counters these are: MPIDR's affinity fields.
    affinity: u64,
    /// Not scaled.
    cycles: u64,
    divider: u32,
    running: u32,
    counters: u32,
    event_numbers: [u32; 31],
    counts: [u32; 31],
}

/// Other firmware may give our function IDs another meaning, so each call checks the UID first.
fn monitor() -> Result<Monitor<Smc>, Failure> {
    // SAFETY: the header asks this of everyone who calls a `pmuboot_smc_` function.
    Ok(Monitor::find(unsafe { Smc::new() })?)
}

/// The pmuboot_smc_ calls go to pmuboot's monitor, from privileged bare-metal code
/// on Cortex-A. Under other firmware that follows the SMC Calling Convention they
/// give PMUBOOT_E_NO_MONITOR; with none, an SMC is fatal.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_smc_info(info: Option<&mut MaybeUninit<pmuboot_info>>) -> c_int {
    output(info, || {
        let Info { features, cores, counters } = monitor()?.info()?;
        Ok(pmuboot_info { features, cores, counters })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_smc_set_access(access: c_uint, cores: u32) -> c_int {
    outcome(|| Ok(monitor()?.set_access(required(Access::from_number(access))?, Cores::from_mask(cores))?))
}

#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_smc_get_state(core: u32, state: Option<&mut MaybeUninit<pmuboot_state>>) -> c_int {
    output(state, || {
        let state = monitor()?.state(core)?;
        Ok(pmuboot_state { access: state.access as u32, pmcr: state.pmcr, pmcntenset: state.pmcntenset })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_smc_cycles(core: u32, cycles: Option<&mut MaybeUninit<u64>>) -> c_int {
    output(cycles, || Ok(monitor()?.cycles(core)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_smc_count(core: u32, index: usize, count: Option<&mut MaybeUninit<u64>>) -> c_int {
    output(count, || Ok(monitor()?.count(core, counter(index)?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_smc_set_event(index: usize, event_number: u32, cores: u32) -> c_int {
    outcome(|| {
        let event = Event::new(event_number.try_into().map_err(|_| Failure::EVENT)?);
        Ok(monitor()?.set_event(counter(index)?, event, Cores::from_mask(cores))?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_smc_lock() -> c_int {
    outcome(|| Ok(monitor()?.lock()?))
}

#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_smc_get_entries(core: u32, entries: Option<&mut MaybeUninit<u32>>) -> c_int {
    output(entries, || Ok(monitor()?.entries(core)?))
}

/// Bare metal: reads another ARMv8 core through its debug and PMU blocks, without
/// interrupting it. A core that is off or locked gives an error and is not touched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmuboot_mmio_read(
    debug: *mut pmuboot_device,
    pmu: *mut pmuboot_device,
    snapshot: Option<&mut MaybeUninit<pmuboot_snapshot>>,
) -> c_int {
    output(snapshot, || {
        // SAFETY: the driver stays within the two blocks, which the caller has mapped.
        let bus = &mut unsafe { Mapped::new() };
        let snapshot = Remote::attach(bus, Blocks { debug: debug as u64, pmu: pmu as u64 })?.snapshot(bus)?;
        let event = |index: usize| snapshot.events().get(index).copied().unwrap_or_default();
        Ok(pmuboot_snapshot {
            affinity: snapshot.affinity,
            cycles: snapshot.cycles,
            divider: snapshot.divider,
            running: snapshot.running.into(),
            counters: snapshot.events().len() as u32,
            event_numbers: core::array::from_fn(|index| event(index).0.number().into()),
            counts: core::array::from_fn(|index| event(index).1),
        })
    })
}
