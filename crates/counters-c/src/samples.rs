//! Start, stop and repeat.

use crate::opaque::{Opaque, pmuboot_measurement, pmuboot_pmu};
use crate::pmu::PMUBOOT_MAX_EVENTS;
use crate::results::{PMUBOOT_E_ARGUMENT, PMUBOOT_OK, outcome, output, required};
use core::arch::naked_asm;
use core::ffi::{c_int, c_void};
use core::hint::black_box;
use core::mem::MaybeUninit;
use pmuboot_counters::{Measurement, Pmu, Sample, Statistics};

/// Counts, extended past 32 bits and scaled for the divider.
#[repr(C)]
pub struct pmuboot_sample {
    cycles: u64,
    /// In the order of pmuboot_select().
    events: [u64; PMUBOOT_MAX_EVENTS],
    /// -1 through perf, and wherever else the caller cannot know it.
    core: i32,
}

impl From<Sample> for pmuboot_sample {
    #[inline(always)]
    fn from(sample: Sample) -> Self {
        let core = sample.core.map_or(-1, u32::cast_signed);
        Self { cycles: sample.cycles, events: sample.padded_events(), core }
    }
}

/// Percentiles are by nearest rank, so each is a value that occurred.
#[repr(C)]
pub struct pmuboot_statistics {
    min: u64,
    median: u64,
    p99: u64,
    max: u64,
}

impl From<Statistics> for pmuboot_statistics {
    fn from(Statistics { min, median, p99, max }: Statistics) -> Self {
        Self { min, median, p99, max }
    }
}

#[repr(C)]
pub struct pmuboot_summary {
    cycles: pmuboot_statistics,
    events: [pmuboot_statistics; PMUBOOT_MAX_EVENTS],
    /// What measuring nothing costs. It has been subtracted.
    overhead: pmuboot_sample,
    /// Runs that nothing spoiled, the disturbed ones among them.
    accepted: usize,
    /// The other runs.
    rejected: usize,
    /// Why the last rejected run was, or PMUBOOT_OK.
    rejection: c_int,
    /// Accepted runs in which the thread was switched out.
    disturbed: u32,
}

/// Starts a sample. With full access, also programs the events, restarts stopped
/// counters and takes any filter off the cycle counter.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_start(
    pmu: Option<&pmuboot_pmu>,
    measurement: Option<&mut pmuboot_measurement>,
) -> c_int {
    outcome(|| match Opaque::get(pmu) {
        Ok(pmu) => Ok(pmu.restart(Opaque::fill(measurement, || Ok(Measurement::default()))?)?),
        Err(failure) => Opaque::fill(measurement, || Err(failure)).map(drop),
    })
}

/// The sample so far. Called every 50 ms or so, it makes a sample of any length.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_update(
    pmu: Option<&pmuboot_pmu>,
    measurement: Option<&mut pmuboot_measurement>,
    sample: Option<&mut MaybeUninit<pmuboot_sample>>,
) -> c_int {
    output(sample, || Ok(Opaque::get(pmu)?.update(Opaque::get_mut(measurement)?)?.into()))
}

/// Ends a sample. An error leaves `sample` as it was.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_stop(
    pmu: Option<&pmuboot_pmu>,
    measurement: Option<&mut pmuboot_measurement>,
    sample: Option<&mut MaybeUninit<pmuboot_sample>>,
) -> c_int {
    let Ok(pmu) = Opaque::get(pmu) else { return PMUBOOT_E_ARGUMENT };
    let Ok(measurement) = Opaque::get_mut(measurement) else { return PMUBOOT_E_ARGUMENT };
    let Some(sample) = sample else { return PMUBOOT_E_ARGUMENT };
    let Some(counts) = pmu.stop_quickly(measurement) else { return stop_in_full(pmu, measurement, sample) };
    sample.write(counts.into());
    PMUBOOT_OK
}

/// Apart, so that a direct sample needs no stack frame.
#[inline(never)]
fn stop_in_full(pmu: &Pmu, measurement: &mut Measurement, sample: &mut MaybeUninit<pmuboot_sample>) -> c_int {
    output(Some(sample), || Ok(pmu.stop(measurement)?.into()))
}

/// How often the thread was switched out while the core counted on, up to the
/// last stop or update. Always 0 on bare metal and through perf.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_disturbed(
    measurement: Option<&pmuboot_measurement>,
    switches: Option<&mut MaybeUninit<u32>>,
) -> c_int {
    output(switches, || Ok(Opaque::get(measurement)?.switches()?.unwrap_or(0) as u32))
}

/// A bare return. Rust would give it a stack frame on some targets, and that would be subtracted too.
#[unsafe(naked)]
extern "C" fn nothing(_: *mut c_void) {
    #[cfg(target_arch = "arm")]
    naked_asm!("bx lr");
    #[cfg(not(target_arch = "arm"))]
    naked_asm!("ret");
}

/// Calls work(argument) once to warm up, then measures it `runs` times. Disturbed
/// runs are in no statistic, unless none was clean: then those that pmuboot_stop()
/// would give are used. Fails if no run can be used. `scratch` needs
/// PMUBOOT_SCRATCH_WORDS(runs, events) words.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmuboot_repeat(
    pmu: Option<&pmuboot_pmu>,
    work: Option<unsafe extern "C" fn(*mut c_void)>,
    argument: *mut c_void,
    runs: usize,
    scratch: *mut u64,
    scratch_words: usize,
    summary: Option<&mut MaybeUninit<pmuboot_summary>>,
) -> c_int {
    output(summary, || {
        let scratch = required(core::ptr::NonNull::new(scratch))?;
        // SAFETY: `scratch` has that many words, and zeroing them makes them valid.
        let scratch = unsafe {
            scratch.write_bytes(0, scratch_words);
            core::slice::from_raw_parts_mut(scratch.as_ptr(), scratch_words)
        };
        // The baseline is called in the same way as the work, so the call is part of the overhead.
        // SAFETY: the caller's function takes the caller's argument.
        let call = |function: unsafe extern "C" fn(*mut c_void)| move || unsafe { function(argument) };
        let (mut work, mut baseline) = (call(required(work)?), call(black_box(nothing)));
        let summary = Opaque::get(pmu)?.repeat_against(runs, scratch, &mut work, &mut baseline)?;
        Ok(pmuboot_summary {
            cycles: summary.cycles.into(),
            events: core::array::from_fn(|index| {
                summary.events().get(index).copied().unwrap_or_default().into()
            }),
            overhead: summary.overhead.into(),
            accepted: summary.accepted,
            rejected: summary.rejected,
            rejection: summary.rejection.map_or(PMUBOOT_OK, |error| error as c_int),
            disturbed: summary.disturbed().try_into().unwrap_or(u32::MAX),
        })
    })
}
