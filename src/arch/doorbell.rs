//! The board's way for one core to interrupt another.

use super::{BUS, gicv3};
use crate::MONITOR;
use crate::drivers::{bcm2836, gic};
use pmuboot_boards::monitor::{Doorbell, Gic};

#[inline(always)]
fn redistributors(gic: Gic) -> Option<usize> {
    // The core alone cannot tell: QEMU's a64fx claims a GICv3 beside a GICv2.
    gic.redistributors.filter(|_| gic::is_v3(BUS, gic))
}

/// Whether the board's GIC is a GICv3.
#[cfg(target_arch = "aarch64")]
#[inline(always)]
pub fn is_gicv3() -> bool {
    matches!(MONITOR.doorbell, Doorbell::Gic(gic) if redistributors(gic).is_some())
}

/// Sets up what all cores share.
#[inline(always)]
pub fn init() {
    if let Doorbell::Gic(gic) = MONITOR.doorbell {
        gic::init_distributor(BUS, gic, redistributors(gic).is_some());
    }
}

/// Sets up the calling core's doorbell. It touches none of the monitor's memory.
#[inline(always)]
pub fn init_core(core: usize) {
    match MONITOR.doorbell {
        Doorbell::Gic(gic) => match redistributors(gic) {
            Some(first) => {
                gic::init_redistributor(BUS, first, core);
                gicv3::init_core();
            }
            None => gic::init_core_v2(BUS, gic),
        },
        Doorbell::Bcm2836Mailbox(base) => bcm2836::init_core(BUS, base, core),
        Doorbell::None => {}
    }
}

/// Rings a core.
#[inline(always)]
pub fn ring(core: usize) {
    match MONITOR.doorbell {
        Doorbell::Gic(gic) if redistributors(gic).is_some() => gicv3::ring(core),
        Doorbell::Gic(gic) => gic::ring_v2(BUS, gic, core),
        Doorbell::Bcm2836Mailbox(base) => bcm2836::ring(BUS, base, core),
        Doorbell::None => {}
    }
}

/// Clears the calling core's doorbell, before it looks for a request; false if it is known not to have rung.
#[inline(always)]
pub fn acknowledge(core: usize) -> bool {
    let rang = match MONITOR.doorbell {
        Doorbell::Gic(gic) if redistributors(gic).is_some() => gicv3::acknowledge(),
        Doorbell::Gic(gic) => gic::acknowledge_v2(BUS, gic),
        Doorbell::Bcm2836Mailbox(base) => {
            bcm2836::acknowledge(BUS, base, core);
            true
        }
        Doorbell::None => false,
    };
    // A clear that landed after the look could swallow the ring of the next request.
    super::cpu::dsb();
    rang
}

/// Stops the OS's interrupts at the calling core's interface.
#[inline(always)]
pub fn mute_os() {
    match MONITOR.doorbell {
        Doorbell::Gic(gic) if redistributors(gic).is_some() => gicv3::mute_os(),
        Doorbell::Gic(gic) => gic::mute_os_v2(BUS, gic),
        _ => {}
    }
}
