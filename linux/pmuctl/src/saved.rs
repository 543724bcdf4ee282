//! Puts back what measuring overwrites, so that the events of `pmuboot image --event` outlive pmuctl.

use pmuboot_abi::Access;
use pmuboot_counters::Model;
use pmuboot_counters::hardware::{Hardware, Register};

use crate::setup::selected;

/// The first event counters of the calling core, restored when this is dropped.
pub struct Saved<M: Hardware> {
    machine: M,
    registers: Registers,
}

enum Registers {
    /// PMSELR, then PMXEVTYPER and PMXEVCNTR of each counter.
    Architected(u32, Vec<[u32; 2]>),
    /// PMNC, then each count.
    Arm11(u32, Vec<u32>),
}

/// PMNC.EvtCount0 and EvtCount1.
const PMNC_EVENTS: u32 = 0xffff << 12;
/// Overflow flags, which a write of ones would clear.
const PMNC_FLAGS: u32 = 0b111 << 8;

impl<M: Hardware> Saved<M> {
    /// The caller has `full` access, and the core has that many counters.
    pub fn new(machine: M, counters: usize) -> Self {
        let read = |register| machine.read(register) as u32;
        let registers = if machine.model() == Model::Arm1176 {
            Registers::Arm11(
                read(Register::Pmnc),
                (0..counters).map(|index| read(Register::Pmn(index))).collect(),
            )
        } else {
            let save =
                |index| selected(&machine, index, || [Register::Pmxevtyper, Register::Pmxevcntr].map(read));
            Registers::Architected(read(Register::Pmselr), (0..counters as u32).map(save).collect())
        };
        Self { machine, registers }
    }
}

impl<M: Hardware> Drop for Saved<M> {
    fn drop(&mut self) {
        let machine = &self.machine;
        match &self.registers {
            Registers::Arm11(pmnc, counts) => {
                let now = machine.read(Register::Pmnc) as u32;
                machine.write(Register::Pmnc, now & !(PMNC_EVENTS | PMNC_FLAGS) | pmnc & PMNC_EVENTS);
                for (index, &count) in counts.iter().enumerate() {
                    machine.write(Register::Pmn(index), count);
                }
            }
            _ if Access::from_pmuserenr(machine.read(Register::Pmuserenr) as u32) != Access::Full => {}
            Registers::Architected(pmselr, counters) => {
                for (index, &[event, count]) in (0..).zip(counters) {
                    selected(machine, index, || {
                        machine.write(Register::Pmxevtyper, event);
                        machine.write(Register::Pmxevcntr, count);
                    });
                }
                machine.write(Register::Pmselr, *pmselr);
            }
        }
    }
}
