//! The trapped instruction: whether the policy allows it, its general registers, and in AArch32 its condition.

use super::lender::{Lender, Side, State};
use super::register::{Hardware, Part, Register};
use crate::syndrome::{ESR, Registers, Syndrome};
use pmuboot_abi::aarch32::{holds, if_then, with_next_if_then};
use pmuboot_abi::loans::{ANSWERED, Loans, QUESTION};
use pmuboot_abi::pmu::PMUSERENR;

// In an SPSR. Of AArch32's modes only User can run under an AArch64 kernel, and it has the bit of EL1 clear.
const EL1: u64 = 1 << 2;
const AARCH32: u64 = 1 << 4;
/// A debugger's single step is still to be made.
const SS: u64 = 1 << 21;

impl<H: Hardware> Lender<H> {
    /// Carries out a trapped instruction if it needs nothing done before or after, as those of a sample and of a
    /// raw read do not. `status` is its SPSR. This is the part of [`execute`](Self::execute) that must be cheap.
    #[inline(always)]
    pub fn execute_plain(&mut self, syndrome: Syndrome, status: u64, x: &mut Registers) -> bool {
        if !syndrome.matches_all(ESR::EC::SystemRegister) {
            return false;
        }
        let Some(register) = Register::of(syndrome) else { return false };
        let (reads, value) = (syndrome.is_set(ESR::READ), &mut x[syndrome.read(ESR::RT) as usize]);
        match (side_of(status), self.state) {
            (Side::Kernel, State::Idle | State::Live) => self.access(Side::Kernel, register, value, reads),
            (Side::User, State::Live) if reads && status & SS == 0 => {
                let selected = self.view(Side::User).selected;
                let Some((Part::Count, index)) = register.counter(selected) else { return false };
                self.read_count(self.shown_view(index), index, value);
            }
            _ => return false,
        }
        true
    }

    /// Carries out any trapped MRS, MSR, MRC, MCR, MRRC or MCRR, and gives the SPSR after it.
    ///
    /// `None` if it must fault: its register is not the PMU's, or the policy forbids it.
    #[inline(always)]
    pub fn execute(&mut self, syndrome: Syndrome, status: u64, x: &mut Registers) -> Option<u64> {
        let aarch32 = status & AARCH32 != 0;
        // Of the registers with 64 bits, only this one traps.
        let wide = syndrome.matches_all(ESR::EC::Mcrr32);
        let mut register = if wide { Register::PMCCNTR } else { Register::of(syndrome)? };
        let (mut side, reads) = (side_of(status), syndrome.is_set(ESR::READ));
        let (rt, rt2) = (syndrome.read(ESR::RT) as usize, syndrome.read(ESR::RT2) as usize);
        let after = if aarch32 { with_next_if_then(status) } else { status } & !SS;
        if aarch32 && !passes(syndrome, status) {
            return Some(after);
        }
        // With no access at all, the hardware has made the instruction fault. These are the `read` level's.
        match register.counter(self.view(Side::User).selected) {
            _ if side == Side::Kernel => {}
            Some((Part::Count, index)) if reads => {
                (side, register) = (self.shown_view(index), Register(Register::COUNTS | index));
            }
            _ if register == Register::PMSELR || register == Register::PMUSERENR && reads => {}
            _ if PMUSERENR::EN.is_set(self.view(Side::User).access) => {}
            _ => return None,
        }

        let may_ask = reads && rt == 0 && matches!(register, Register::PMCR | Register::PMUSERENR);
        if may_ask && x[0] as u32 == QUESTION[0] && x[1] as u32 == QUESTION[1] {
            let Loans { lent, events, cycles } = self.loans;
            [x[0], x[1], x[2], x[3]] = [ANSWERED.into(), lent.into(), events.into(), cycles.into()];
            return Some(after);
        }
        if aarch32 && !reads {
            // A write of 32 bits leaves the register's upper half as it is.
            let upper = if wide { x[rt2] } else { self.serve(register, true, 0) >> 32 };
            x[rt] = upper << 32 | u64::from(x[rt] as u32);
        }
        self.trap(side, register, reads, &mut x[rt]);
        if wide {
            x[rt2] = x[rt] >> 32;
        }
        if aarch32 {
            x[rt] = (x[rt] as u32).into();
        }
        Some(after)
    }
}

#[inline(always)]
fn side_of(status: u64) -> Side {
    if status & EL1 == 0 { Side::User } else { Side::Kernel }
}

/// Whether the instruction's condition holds. A core may trap one whose condition fails.
#[inline(always)]
fn passes(syndrome: Syndrome, status: u64) -> bool {
    let state = if_then(status);
    let condition = match (syndrome.is_set(ESR::CV), state) {
        (true, _) => syndrome.read(ESR::COND).into(),
        (false, 0) => return true,
        (false, _) => state >> 4,
    };
    holds(condition, status)
}
