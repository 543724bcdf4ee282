//! pmuboot's own SMC calls. Every argument is checked here, before anything changes.

use crate::cores::Cores;
use crate::memory::power;
use crate::platform::Platform;
use crate::request::{self, Task};
use crate::{lock, pmu};
use pmuboot_abi::Access;
use pmuboot_abi::pmu::CYCLE_COUNTER;
use pmuboot_abi::smc::{self, Error, feature, id};

// Within the service, the low half of an ID tells its calls apart.
const INFO: u16 = id::INFO as u16;
const GET_ENTRIES: u16 = id::GET_ENTRIES as u16;
const UID: u16 = id::UID as u16;
const REVISION: u16 = id::REVISION as u16;

const DONE: usize = 0;

/// Whether a core has the event counter that a call names, if any. A core that touched one that it lacks could
/// take an Undefined Instruction exception.
#[inline(always)]
fn suits(task: Task, x: &[usize; 4], counters: u32) -> bool {
    match task {
        Task::SET_EVENT => (x[1] as u32) < counters,
        Task::READ_COUNTER => (x[2] as u32) < counters || x[2] as u32 == CYCLE_COUNTER,
        _ => true,
    }
}

/// Whether a function ID is one of the service's.
#[inline(always)]
pub fn owns(function: u32) -> bool {
    function >> 16 == id::INFO >> 16 && has_number(function as u16)
}

/// Whether the service has a call with this low half.
#[inline(always)]
pub fn has_number(number: u16) -> bool {
    matches!(number, INFO..=GET_ENTRIES | UID | REVISION)
}

/// Serves a call that it [`owns`], in x0-x3. Registers that it has no result for keep the caller's values.
#[inline(never)]
pub fn call<P: Platform>(platform: P, x: &mut [usize; 4]) {
    let system = platform.system();
    let w1 = x[1] as u32 as usize;
    x[0] = match x[0] as u16 {
        UID => {
            [x[1], x[2], x[3]] = [smc::UID[1] as usize, smc::UID[2] as usize, smc::UID[3] as usize];
            smc::UID[0] as usize
        }
        REVISION => {
            x[1] = smc::REVISION[1] as usize;
            smc::REVISION[0] as usize
        }
        INFO => {
            [x[1], x[2], x[3]] =
                [system.features.get().into(), platform.core_count(), system.event_counters.get().into()];
            DONE
        }
        GET_ENTRIES if w1 < platform.core_count() => {
            x[1] = platform.record(w1).entries.get() as usize;
            DONE
        }
        GET_ENTRIES => Error::BadArgument as usize,
        function => match Task::of(function) {
            Some(task) if system.has(feature::PMU) => return check_and_serve(platform, x, task),
            _ => Error::Unknown as usize,
        },
    };
}

#[inline(always)]
fn check_and_serve<P: Platform>(platform: P, x: &mut [usize; 4], task: Task) {
    let (w1, w2) = (x[1] as u32, x[2] as u32);
    // The answer, unless the call gets further.
    x[0] = Error::BadArgument as usize;
    if task == Task::SET_ACCESS {
        if w1 > Access::Full as u32 || w1 == Access::Read as u32 && !P::PMUV3 {
            return;
        }
        // The common case needs no lock. Only this core writes its PMUSERENR, and always from the policy,
        // so of two racing calls the later store wins in both. LOCK pings every core, so once it has
        // returned no such call is under way.
        if P::REACHES_CORES && w2 == smc::THIS_CORE && !platform.system().has(feature::LOCKED) {
            platform.me().access.set(w1 as u8);
            pmu::apply_access(platform);
            x[0] = DONE;
            return;
        }
    }
    let mask = match task {
        Task::LOCK if P::REACHES_CORES => smc::ALL_CORES,
        Task::LOCK => smc::THIS_CORE,
        _ => w2,
    };
    let cores =
        if task.has_results() { Cores::one(platform, w1 as usize) } else { Cores::named(platform, mask) };
    let Some(cores) = cores else { return };
    let has_counter = |number| suits(task, x, platform.counters_of(number));
    let suited = if P::CORES_DIFFER { cores.numbers(platform).all(has_counter) } else { has_counter(0) };
    if suited {
        on_cores(platform, x, task, cores);
    }
}

/// Takes the lock, and carries out a call on each of `cores`.
#[inline(never)]
fn on_cores<P: Platform>(platform: P, x: &mut [usize; 4], task: Task, cores: Cores) {
    x[0] = if lock::acquire(platform) {
        on_cores_in_turn(platform, x, task, cores)
    } else {
        Error::Timeout as usize
    };
    lock::release(platform);
}

#[inline(always)]
fn on_cores_in_turn<P: Platform>(platform: P, x: &mut [usize; 4], task: Task, cores: Cores) -> usize {
    let system = platform.system();
    match task {
        Task::LOCK => system.features.set(system.features.get() | feature::LOCKED as u8),
        Task::SET_ACCESS | Task::SET_EVENT if system.has(feature::LOCKED) => return Error::Locked as usize,
        _ => {}
    }
    let is_other_running_core =
        |number| number != platform.number() && platform.record(number).power.get() != power::OFF;
    if !P::REACHES_CORES && cores.numbers(platform).any(is_other_running_core) {
        return Error::BadArgument as usize;
    }

    request::start_waiting(platform);
    let mut outcome = DONE;
    for number in cores.numbers(platform) {
        if let Err(error) = on_core(platform, x, task, number) {
            outcome = error as usize;
        }
    }
    outcome
}

#[inline(always)]
fn on_core<P: Platform>(platform: P, x: &mut [usize; 4], task: Task, number: usize) -> Result<(), Error> {
    let core = platform.record(number);
    // A core reads its policy whenever it starts.
    match task {
        Task::SET_ACCESS => core.access.set(x[1] as u8),
        Task::SET_EVENT if P::STOPS_CORES => {
            if let Some(event) = platform.events(number).get(x[1] as u32 as usize) {
                event.set(x[3] as u32);
            }
        }
        _ => {}
    }
    platform.barrier();

    if P::STOPS_CORES && core.power.get() != power::ON {
        return if task.has_results() { Err(Error::CoreOff) } else { Ok(()) };
    }
    if P::CORES_DIFFER {
        // It may have started for the first time since the check, and have fewer counters than was assumed.
        platform.barrier();
        if !suits(task, x, platform.counters_of(number)) {
            return Err(Error::BadArgument);
        }
    }
    if !request::ask(platform, number, task, x) {
        return Err(Error::Timeout);
    }
    if task.has_results() {
        let [w1, w2, w3] = &core.words;
        [x[1], x[2], x[3]] = [w1.get() as usize, w2.get() as usize, w3.get() as usize];
    }
    Ok(())
}
