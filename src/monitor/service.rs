//! pmuboot's own SMC calls. Every argument is checked here, before anything changes.

use super::machine::Machine;
use super::request::{self, GET_STATE, LOCK, READ_COUNTER, SET_ACCESS, SET_EVENT};
use super::state::power;
use super::{lock, pmu};
use pmuboot_abi::Access;
use pmuboot_abi::pmu::CYCLE_COUNTER;
use pmuboot_abi::smc::{self, Error, feature, id};

// Within the service, the low half of an ID tells its calls apart.
const INFO: u16 = id::INFO as u16;
const GET_ENTRIES: u16 = id::GET_ENTRIES as u16;
const UID: u16 = id::UID as u16;
const REVISION: u16 = id::REVISION as u16;

const DONE: usize = 0;

/// What is left to do for a call whose arguments are good.
enum Checked {
    /// Return this in x0.
    Answer(usize),
    /// Carry it out on the cores of this mask.
    OnCores(u32),
}

/// Whether a function ID is one of the service's.
#[inline(always)]
pub fn owns(function: u32) -> bool {
    matches!(function, id::INFO..=id::GET_ENTRIES | id::UID | id::REVISION)
}

/// Serves a call of the service's range in x0-x3. Registers that it has no result for keep the caller's values.
#[inline(never)]
pub fn call<M: Machine>(machine: M, x: &mut [usize; 4]) {
    match check(machine, x) {
        Ok(Checked::OnCores(cores)) => on_cores(machine, x, cores),
        Ok(Checked::Answer(x0)) => x[0] = x0,
        Err(error) => x[0] = error as usize,
    }
}

#[inline(always)]
fn check<M: Machine>(machine: M, x: &mut [usize; 4]) -> Result<Checked, Error> {
    let state = machine.state();
    let system = state.system;
    let (function, w1, w2) = (x[0] as u16, x[1] as u32, x[2] as u32);
    let require = |good: bool| if good { Ok(()) } else { Err(Error::BadArgument) };
    let is_core = (w1 as usize) < machine.core_count();
    let counters = u32::from(system.event_counters.get());

    let cores = match function {
        UID => {
            [x[1], x[2], x[3]] = [smc::UID[1] as usize, smc::UID[2] as usize, smc::UID[3] as usize];
            return Ok(Checked::Answer(smc::UID[0] as usize));
        }
        REVISION => {
            x[1] = smc::REVISION[1] as usize;
            return Ok(Checked::Answer(smc::REVISION[0] as usize));
        }
        INFO => {
            [x[1], x[2], x[3]] = [system.features.get().into(), machine.core_count(), counters as usize];
            return Ok(Checked::Answer(DONE));
        }
        GET_ENTRIES => {
            require(is_core)?;
            x[1] = state.core(w1 as usize).entries.get() as usize;
            return Ok(Checked::Answer(DONE));
        }
        _ if !system.has(feature::PMU) => return Err(Error::Unknown),
        SET_ACCESS => {
            let access = Access::from_number(w1).ok_or(Error::BadArgument)?;
            require(M::PMUV3 || access != Access::Read)?;
            // The common case needs no lock, because LOCK waits for every core to finish its call.
            if M::REACHES_CORES && w2 == smc::THIS_CORE && !system.has(feature::LOCKED) {
                machine.me().access.set(access as u8);
                pmu::apply_access(machine);
                return Ok(Checked::Answer(DONE));
            }
            w2
        }
        SET_EVENT => require(w1 < counters).map(|()| w2)?,
        GET_STATE => require(is_core).map(|()| 1 << w1)?,
        READ_COUNTER => require(is_core && (w2 < counters || w2 == CYCLE_COUNTER)).map(|()| 1 << w1)?,
        LOCK if M::REACHES_CORES => smc::ALL_CORES,
        LOCK => smc::THIS_CORE,
        _ => return Err(Error::Unknown),
    };
    let all = u32::MAX.wrapping_shr(u32::BITS - machine.core_count() as u32);
    Ok(Checked::OnCores(match cores {
        smc::THIS_CORE => 1 << machine.number(),
        smc::ALL_CORES => all,
        named => require(named <= all).map(|()| named)?,
    }))
}

/// Takes the lock, and carries out a checked call on each of `cores`.
#[inline(never)]
fn on_cores<M: Machine>(machine: M, x: &mut [usize; 4], cores: u32) {
    x[0] = if lock::acquire(machine) { on_cores_in_turn(machine, x, cores) } else { Error::Timeout as usize };
    lock::release(machine);
}

#[inline(always)]
fn on_cores_in_turn<M: Machine>(machine: M, x: &mut [usize; 4], mut cores: u32) -> usize {
    let state = machine.state();
    let system = state.system;
    match x[0] as u16 {
        LOCK => system.features.set(system.features.get() | feature::LOCKED as u8),
        SET_ACCESS | SET_EVENT if system.has(feature::LOCKED) => return Error::Locked as usize,
        _ => {}
    }
    let is_other_running_core = |number| {
        cores >> number & 1 != 0 && number != machine.number() && state.core(number).power.get() != power::OFF
    };
    if !M::REACHES_CORES && (0..machine.core_count()).any(is_other_running_core) {
        return Error::BadArgument as usize;
    }

    request::start_waiting(machine);
    let mut outcome = DONE;
    while cores != 0 {
        let number = cores.trailing_zeros() as usize;
        cores &= cores - 1;
        if let Err(error) = on_core(machine, x, number) {
            outcome = error as usize;
        }
    }
    outcome
}

#[inline(always)]
fn on_core<M: Machine>(machine: M, x: &mut [usize; 4], number: usize) -> Result<(), Error> {
    let state = machine.state();
    let core = state.core(number);
    // A core reads its policy whenever it starts.
    match (x[0] as u16, state.event(number, x[1] as u32)) {
        (SET_ACCESS, _) => core.access.set(x[1] as u8),
        (SET_EVENT, Some(event)) if M::STOPS_CORES => event.set(x[3] as u32),
        _ => {}
    }
    machine.barrier();

    let has_results = |x: &[usize; 4]| matches!(x[0] as u16, GET_STATE | READ_COUNTER);
    if M::STOPS_CORES && core.power.get() != power::ON {
        return if has_results(x) { Err(Error::CoreOff) } else { Ok(()) };
    }
    if !request::ask(machine, number, x) {
        return Err(Error::Timeout);
    }
    if has_results(x) {
        let [w1, w2, w3] = &core.words;
        [x[1], x[2], x[3]] = [w1.get() as usize, w2.get() as usize, w3.get() as usize];
    }
    Ok(())
}
