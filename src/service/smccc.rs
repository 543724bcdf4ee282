//! SMCs in the Secure world: which service a call goes to, by version 1.1 of the calling convention.

use crate::convention::{SMC64, UNKNOWN};
use crate::platform::PowerControl;
use crate::{calls, psci};
use ::smccc::arch::{SMCCC_ARCH_FEATURES, SMCCC_VERSION};
use ::smccc::psci::PSCI_VERSION;
use pmuboot_abi::smc::id;

const VERSION_1_1: usize = 0x1_0001;

/// Serves a call in x0-x3. Version queries and unknown calls take the shortest path.
#[inline(always)]
pub fn call<P: PowerControl>(platform: P, x: &mut [usize; 4]) {
    let function = x[0] as u32;
    x[0] = if function >> 16 == id::INFO >> 16 {
        if calls::has_number(function as u16) {
            return calls::call(platform, x);
        }
        UNKNOWN
    } else if P::STOPS_CORES && function & !(SMC64 | psci::FUNCTION_NUMBER) == PSCI_VERSION {
        if function != PSCI_VERSION {
            return psci::call(platform, x);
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
