//! The SMC Calling Convention, version 1.1: which service a call goes to.

use super::machine::PowerControl;
use super::{psci, service};
use ::smccc::arch::{SMCCC_ARCH_FEATURES, SMCCC_VERSION};
use ::smccc::psci::PSCI_VERSION;
use pmuboot_abi::smc::{Error, id};

const VERSION_1_1: usize = 0x1_0001;
/// Set in the ID of a call whose arguments are 64 bits wide.
pub const SMC64: u32 = 1 << 30;
/// The bits of an ID that number a function within its service.
const FUNCTION_NUMBER: u32 = 0xffff;
/// What an unknown call returns, sign-extended.
pub const UNKNOWN: usize = Error::Unknown as usize;

/// Serves a call in x0-x3. Version queries and unknown calls take the shortest path.
#[inline(always)]
pub fn call<M: PowerControl>(machine: M, x: &mut [usize; 4]) {
    let function = x[0] as u32;
    x[0] = if function & !FUNCTION_NUMBER == id::INFO {
        return service::call(machine, x);
    } else if M::STOPS_CORES && function & !(SMC64 | psci::FUNCTION_NUMBER) == PSCI_VERSION {
        if function != PSCI_VERSION {
            return psci::call(machine, x);
        }
        psci::VERSION_1_0
    } else if function == SMCCC_VERSION {
        VERSION_1_1
    } else if function == SMCCC_ARCH_FEATURES && matches!(x[1] as u32, SMCCC_VERSION | SMCCC_ARCH_FEATURES) {
        0
    } else {
        UNKNOWN
    };
}

/// x1-x3 as a call's width defines them: an SMC32 call may leave anything in their upper halves.
#[inline(always)]
pub fn arguments(x: &[usize; 4]) -> [usize; 3] {
    let width = if x[0] as u32 & SMC64 == 0 { u32::MAX as usize } else { usize::MAX };
    [x[1] & width, x[2] & width, x[3] & width]
}
