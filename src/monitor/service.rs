//! pmuboot's own SMC calls. Every argument is checked here, before anything changes.

use super::machine::Machine;
use super::state::power;
use super::{lock, pmu, request};
use pmuboot_abi::Access;
use pmuboot_abi::pmu::CYCLE_COUNTER;
use pmuboot_abi::smc::{self, Error, feature, id};

/// Whether a function ID is one of the service's.
#[inline(always)]
pub fn owns(function: u32) -> bool {
    matches!(function, id::INFO..=id::GET_ENTRIES | id::UID | id::REVISION)
}

/// Serves a call in x0-x3. Registers that it has no result for keep the caller's values.
#[inline(never)]
pub fn call<M: Machine>(machine: M, x: &mut [usize; 4]) {
    x[0] = match x[0] as u32 {
        id::UID => return *x = smc::UID.map(|word| word as usize),
        id::REVISION => {
            x[1] = smc::REVISION[1] as usize;
            smc::REVISION[0] as usize
        }
        _ => checked_call(machine, x).map_or_else(|error| error as usize, |()| 0),
    };
}

#[inline(always)]
fn checked_call<M: Machine>(machine: M, x: &mut [usize; 4]) -> Result<(), Error> {
    let state = machine.state();
    let system = state.system;
    let [function, w1, w2] = [x[0] as u32, x[1] as u32, x[2] as u32];
    let counters = u32::from(system.event_counters.get());
    let require = |good: bool| good.then_some(()).ok_or(Error::BadArgument);
    let is_core = (w1 as usize) < state.core_count();

    let cores = match function {
        id::INFO => {
            x[1] = system.features.get().into();
            x[2] = state.core_count();
            x[3] = counters as usize;
            return Ok(());
        }
        id::GET_ENTRIES => {
            require(is_core)?;
            x[1] = state.core(w1 as usize).entries.get() as usize;
            return Ok(());
        }
        _ if !system.has(feature::PMU) => return Err(Error::Unknown),
        id::SET_ACCESS => {
            require(Access::from_number(w1).is_some_and(|access| M::PMUV3 || access != Access::Read))?;
            // The common case needs no lock: LOCK waits for each core to leave the monitor's calls.
            if M::REACHES_CORES && w2 == smc::THIS_CORE && !system.has(feature::LOCKED) {
                record(machine, machine.number(), x);
                pmu::apply_access(machine);
                return Ok(());
            }
            w2
        }
        id::SET_EVENT => require(w1 < counters).map(|()| w2)?,
        id::GET_STATE => require(is_core).map(|()| 1 << w1)?,
        id::READ_COUNTER => require(is_core && (w2 < counters || w2 == CYCLE_COUNTER)).map(|()| 1 << w1)?,
        id::LOCK if M::REACHES_CORES => smc::ALL_CORES,
        id::LOCK => smc::THIS_CORE,
        _ => return Err(Error::Unknown),
    };
    let all = u32::MAX.wrapping_shr(u32::BITS - state.core_count() as u32);
    let cores = match cores {
        smc::THIS_CORE => 1 << machine.number(),
        smc::ALL_CORES => all,
        named => require(named & !all == 0).map(|()| named)?,
    };
    lock::hold(machine, || on_cores(machine, cores, x)).unwrap_or(Err(Error::Timeout))
}

/// Carries out a checked call on each of `cores`, with the lock held.
#[inline(always)]
fn on_cores<M: Machine>(machine: M, cores: u32, x: &mut [usize; 4]) -> Result<(), Error> {
    let state = machine.state();
    let system = state.system;
    let named = || (0..state.core_count()).filter(|number| cores >> number & 1 != 0);
    let reads = matches!(x[0] as u32, id::GET_STATE | id::READ_COUNTER);

    if x[0] as u32 == id::LOCK {
        system.features.set(system.features.get() | feature::LOCKED as u8);
    } else if !reads && system.has(feature::LOCKED) {
        return Err(Error::Locked);
    }
    let out_of_reach = |number| number != machine.number() && state.core(number).power.get() != power::OFF;
    if !M::REACHES_CORES && named().any(out_of_reach) {
        return Err(Error::BadArgument);
    }

    request::start_waiting(machine);
    let mut result = Ok(());
    for number in named() {
        let core = state.core(number);
        record(machine, number, x);
        machine.barrier();
        if M::STOPS_CORES && core.power.get() != power::ON {
            if reads {
                result = Err(Error::CoreOff);
            }
        } else if !request::ask(machine, number, x) {
            result = Err(Error::Timeout);
        } else if reads {
            for (result, word) in x[1..].iter_mut().zip(&core.words) {
                *result = word.get() as usize;
            }
        }
    }
    result
}

/// Notes a checked SET call in a core's policy, which the core reads whenever it starts.
#[inline(always)]
fn record<M: Machine>(machine: M, number: usize, x: &[usize; 4]) {
    let state = machine.state();
    match x[0] as u32 {
        id::SET_ACCESS => {
            let access = Access::from_number(x[1] as u32).unwrap_or(Access::Off);
            state.core(number).pmuserenr.set(pmu::pmuserenr::<M>(access));
        }
        id::SET_EVENT if M::STOPS_CORES => {
            if let Some(event) = state.event(number, x[1] as u32) {
                event.set(x[3] as u32);
            }
        }
        _ => {}
    }
}
