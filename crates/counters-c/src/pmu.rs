//! Opening the PMU and choosing events.

use crate::opaque::{Opaque, pmuboot_pmu};
use crate::results::{Failure, outcome, output, required};
use core::ffi::{CStr, c_char, c_int, c_uint};
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use pmuboot_counters::{Access, Counter, Coverage, Error, Event, MAX_EVENTS, Modes, Pmu, Source};

/// What user mode may do: nothing, read the counters (ARMv8 only), or program them too.
pub const PMUBOOT_ACCESS_OFF: c_uint = 0;
pub const PMUBOOT_ACCESS_READ: c_uint = 1;
pub const PMUBOOT_ACCESS_FULL: c_uint = 2;

/// Where the counts come from.
pub const PMUBOOT_SOURCE_REGISTERS: u32 = 0;
pub const PMUBOOT_SOURCE_PERF: u32 = 1;

/// Whose work they cover.
pub const PMUBOOT_COVERS_CORE: u32 = 0;
pub const PMUBOOT_COVERS_THREAD: u32 = 1;
pub const PMUBOOT_COVERS_THREAD_IN_USER_MODE: u32 = 2;

pub const PMUBOOT_MAX_EVENTS: usize = 8;
pub const PMUBOOT_CORE_NAME_BYTES: usize = 32;

const _: () = {
    assert!(PMUBOOT_MAX_EVENTS == MAX_EVENTS && PMUBOOT_ACCESS_OFF == Access::Off as c_uint);
    assert!(PMUBOOT_ACCESS_READ == Access::Read as c_uint && PMUBOOT_ACCESS_FULL == Access::Full as c_uint);
};

#[repr(C)]
pub struct pmuboot_status {
    /// The caller's.
    access: u32,
    /// Event counters.
    counters: u32,
    /// 32 or 64.
    cycle_bits: u32,
    /// 1 or 64.
    divider: u32,
    /// Whether the cycle counter advances.
    ticking: u32,
}

#[repr(C)]
pub struct pmuboot_source {
    /// A PMUBOOT_SOURCE_ value.
    kind: u32,
    /// A PMUBOOT_COVERS_ value.
    coverage: u32,
    /// "registers" or "perf".
    name: *const c_char,
    /// Such as "this thread, in user mode only".
    covers: *const c_char,
}

fn open(pmu: Option<&mut pmuboot_pmu>, how: fn() -> Result<Pmu, Error>) -> c_int {
    outcome(|| Opaque::fill(pmu, || Ok(how()?)).map(drop))
}

/// For user mode: opens the registers or, where Linux has them closed, perf.
/// On Linux it never raises SIGILL. On bare metal it faults if the core has no
/// PMU, or is an ARM11 that pmuboot_enable() has not opened.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_open(pmu: Option<&mut pmuboot_pmu>) -> c_int {
    open(pmu, Pmu::open)
}

/// The same, but never perf. If it succeeds, pmuboot_cycles() may be used.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_open_registers(pmu: Option<&mut pmuboot_pmu>) -> c_int {
    open(pmu, Pmu::open_registers)
}

/// Bare metal, privileged: like pmuboot_open(), whatever user mode may do.
#[cfg(target_os = "none")]
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_open_privileged(pmu: Option<&mut pmuboot_pmu>) -> c_int {
    open(pmu, Pmu::open_privileged)
}

/// Bare metal, privileged: starts the calling core's counters and gives user
/// mode `access`. `divider` is 1, or 64 to count one cycle in 64. At EL3 it
/// allows Secure counting, and at EL2 it hands every counter to EL1.
#[cfg(target_os = "none")]
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_enable(access: c_uint, divider: c_uint) -> c_int {
    outcome(|| {
        let user = required(Access::from_number(access).filter(|_| matches!(divider, 1 | 64)))?;
        Pmu::enable(pmuboot_counters::Setup { user, divider: divider != 1 })?;
        Ok(())
    })
}

/// Where the counts come from, and whose work they cover.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_get_source(
    pmu: Option<&pmuboot_pmu>,
    source: Option<&mut MaybeUninit<pmuboot_source>>,
) -> c_int {
    output(source, || {
        let pmu = Opaque::get(pmu)?;
        Ok(pmuboot_source {
            kind: if pmu.source() == Source::Perf { PMUBOOT_SOURCE_PERF } else { PMUBOOT_SOURCE_REGISTERS },
            coverage: match pmu.coverage() {
                Coverage::Core => PMUBOOT_COVERS_CORE,
                Coverage::Thread => PMUBOOT_COVERS_THREAD,
                Coverage::ThreadInUserMode => PMUBOOT_COVERS_THREAD_IN_USER_MODE,
            },
            name: pmu.source().name().as_ptr(),
            covers: pmu.coverage().description().as_ptr(),
        })
    })
}

/// Looks at the counters and changes nothing.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_get_status(
    pmu: Option<&pmuboot_pmu>,
    status: Option<&mut MaybeUninit<pmuboot_status>>,
) -> c_int {
    output(status, || {
        let status = Opaque::get(pmu)?.status()?;
        Ok(pmuboot_status {
            access: status.access as u32,
            counters: status.counters as u32,
            cycle_bits: status.cycle_bits,
            divider: status.divider,
            ticking: status.ticking.into(),
        })
    })
}

/// The core that names the events, such as "Cortex-A72": the last to open or
/// select. `name` has room for PMUBOOT_CORE_NAME_BYTES.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmuboot_core_name(pmu: Option<&pmuboot_pmu>, name: *mut c_char) -> c_int {
    outcome(|| {
        let (name, mut text) = (required(NonNull::new(name))?, Opaque::get(pmu)?.model().name().bytes());
        let mut padded = [0; PMUBOOT_CORE_NAME_BYTES];
        padded[..PMUBOOT_CORE_NAME_BYTES - 1].fill_with(|| text.next().unwrap_or(0));
        // SAFETY: the caller gives that much room.
        unsafe { name.cast().write(padded) };
        Ok(())
    })
}

/// A second clock tells a wrap from a reset. Linux has one already.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_set_clock(
    pmu: Option<&mut pmuboot_pmu>,
    nanoseconds: Option<extern "C" fn() -> u64>,
) -> c_int {
    outcome(|| {
        Opaque::get_mut(pmu)?.set_clock(required(nanoseconds)?);
        Ok(())
    })
}

/// A frequency that the core never exceeds. The default is 1.5, 3 or 6 GHz, by
/// the core's age, and a truer one lets a sample go longer without an update.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_set_max_hz(pmu: Option<&mut pmuboot_pmu>, hz: u64) -> c_int {
    outcome(|| {
        Opaque::get_mut(pmu)?.set_max_hz(required((hz != 0).then_some(hz))?);
        Ok(())
    })
}

/// Unless `keep` is 0, samples give the core's counts whatever else ran on it,
/// in place of PMUBOOT_E_DISTURBED.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_keep_disturbed(pmu: Option<&mut pmuboot_pmu>, keep: c_int) -> c_int {
    outcome(|| {
        Opaque::get_mut(pmu)?.keep_disturbed(keep != 0);
        Ok(())
    })
}

/// # Safety
///
/// `name` is null or a C string.
unsafe fn named(pmu: &Pmu, name: *const c_char) -> Result<Event, Failure> {
    // SAFETY: it is not null, so the caller has made it a C string.
    let name = required((!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }))?;
    Ok(pmu.model().event(name.to_str().map_err(|_| Failure::EVENT)?)?)
}

/// Chooses what samples count: names in any letter case ("inst_retired",
/// "instructions") or numbers ("0x08", "r08"), with ":u" for user mode alone or
/// ":k" for the rest. Needs full access, or perf. An event that the core lacks is
/// an error, here or at a start on another kind of core.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmuboot_select(
    pmu: Option<&mut pmuboot_pmu>,
    events: *const *const c_char,
    count: usize,
) -> c_int {
    outcome(|| {
        let pmu = Opaque::get_mut(pmu)?;
        // The caller may have pinned itself to another kind of core since it opened the PMU.
        pmu.identify()?;
        let mut chosen = [Event::default(); MAX_EVENTS];
        let chosen = chosen.get_mut(..count).ok_or(Error::NoSuchCounter)?;
        for (index, slot) in chosen.iter_mut().enumerate() {
            // SAFETY: `events` is null or holds `count` pointers, each null or a C string.
            *slot = unsafe { named(pmu, *required(events.as_ref().map(|_| events.add(index)))?)? };
        }
        Ok(pmu.select(chosen)?)
    })
}

/// Makes samples read the first `count` counters as others programmed them, such
/// as `pmuboot image --event`. Read access will do, but perf will not.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_watch(pmu: Option<&mut pmuboot_pmu>, count: usize) -> c_int {
    outcome(|| Ok(Opaque::get_mut(pmu)?.watch(count)?))
}

/// An event's number on this core. With ":u" or ":k" it is PMUBOOT_E_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pmuboot_event_number(
    pmu: Option<&pmuboot_pmu>,
    event: *const c_char,
    number: Option<&mut MaybeUninit<u32>>,
) -> c_int {
    output(number, || {
        // SAFETY: the caller gives null or a C string.
        let event = unsafe { named(Opaque::get(pmu)?, event) }?;
        // A number has no room for the modes, and must not lose them in silence.
        required((event.modes() == Modes::All).then_some(event.number().into()))
    })
}

pub(crate) fn counter(index: usize) -> Result<Counter, Error> {
    Counter::at_index(index).ok_or(Error::NoSuchCounter)
}

/// An event counter as it stands, by its index: 0, 1, 2..., never a mask. An
/// interrupt handler may call this, since it leaves PMSELR as it was.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_count(
    pmu: Option<&pmuboot_pmu>,
    index: usize,
    count: Option<&mut MaybeUninit<u32>>,
) -> c_int {
    output(count, || Ok(Opaque::get(pmu)?.count(counter(index)?)?))
}
