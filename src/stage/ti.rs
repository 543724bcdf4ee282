//! OMAP3 and AM335x: which world the core is in, and the debug domain that NIDEN follows.

use crate::pmu::Gates;
use pmuboot_boards::stage::{DebugDomain, Ti};
use pmuboot_hal::Bus;
use tock_registers::fields::FieldValue;
use tock_registers::{LocalRegisterCopy, RegisterLongName, register_bitfields};

const DBGAUTHSTATUS_OFFSET: usize = 0xfb8;

register_bitfields![u32,
    CONTROL_STATUS [
        DEVICETYPE OFFSET(8) NUMBITS(3) [GeneralPurpose = 3],
    ],
    CLKSTCTRL [
        CLKTRCTRL OFFSET(0) NUMBITS(2) [ForceWake = 2],
    ],
    CM_CLKSTST_EMU [
        CLKACTIVITY OFFSET(0) NUMBITS(1) [],
    ],
    CLKCTRL [
        MODULEMODE OFFSET(0) NUMBITS(2) [Enable = 2],
        IDLEST OFFSET(16) NUMBITS(2) [Functional = 0],
        // DEBUGSS alone has these two.
        OPTFCLKEN_DBGSYSCLK OFFSET(19) NUMBITS(1) [],
        OPTCLK_DEBUG_CLKA OFFSET(30) NUMBITS(1) [],
    ],
    DBGAUTHSTATUS [
        NSNID OFFSET(2) NUMBITS(2) [Allowed = 3],
    ],
];

/// Accesses that may raise an exception, made under temporary handlers.
pub trait Probe {
    /// Whether SCR can be read, which is so in Secure state alone.
    fn scr_is_readable(&self) -> bool;

    /// Reads a device register once all earlier writes are done; `None` if that aborts.
    fn load(&self, address: usize) -> Option<u32>;
}

/// Brings up the debug domain and finds out what may be counted.
#[inline(always)]
pub fn open(soc: &Ti, bus: impl Bus, probe: &impl Probe) -> Gates {
    // A retail part's ROM has left Secure state for good, so there is nothing to probe.
    let retail = has(bus.read(soc.control_status), CONTROL_STATUS::DEVICETYPE::GeneralPurpose);
    let secure = !retail && probe.scr_is_readable();

    let clocked = wake(soc.domain, bus);
    // A block without a clock may hang the bus, which no handler could mend.
    let status = if clocked { probe.load(soc.debug + DBGAUTHSTATUS_OFFSET) } else { None };
    let niden = status.map(|status| has(status, DBGAUTHSTATUS::NSNID::Allowed));
    Gates { secure, clock_stuck: !clocked, niden }
}

#[inline(always)]
fn wake(domain: DebugDomain, bus: impl Bus) -> bool {
    match domain {
        DebugDomain::Emu { control, status } => {
            set(bus, control, CLKSTCTRL::CLKTRCTRL::ForceWake);
            wait(bus, status, CM_CLKSTST_EMU::CLKACTIVITY::SET)
        }
        DebugDomain::DebugSs { l3_aon, l3_instr, debugss } => {
            let clocks = CLKCTRL::OPTFCLKEN_DBGSYSCLK::SET + CLKCTRL::OPTCLK_DEBUG_CLKA::SET;
            set(bus, l3_aon, CLKSTCTRL::CLKTRCTRL::ForceWake);
            set(bus, l3_instr, CLKCTRL::MODULEMODE::Enable);
            set(bus, debugss, CLKCTRL::MODULEMODE::Enable + clocks);
            wait(bus, l3_instr, CLKCTRL::IDLEST::Functional)
                && wait(bus, debugss, CLKCTRL::IDLEST::Functional)
        }
    }
}

fn has<R: RegisterLongName>(value: u32, field: FieldValue<u32, R>) -> bool {
    LocalRegisterCopy::new(value).matches_all(field)
}

fn set<R: RegisterLongName>(bus: impl Bus, address: usize, field: FieldValue<u32, R>) {
    bus.modify(address, field.mask(), field.value);
}

fn wait<R: RegisterLongName>(bus: impl Bus, address: usize, field: FieldValue<u32, R>) -> bool {
    bus.poll(address, field.mask(), field.value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::FakePmu;
    use pmuboot_hal::bus::Fake;

    /// Opens `board`, whose registers start as `preset`, and gives the writes made.
    fn opened(board: &str, preset: &[(usize, u32)], core: &FakePmu) -> (Gates, Vec<(usize, u32)>) {
        let bus = Fake { writes: preset.to_vec().into() };
        let gates = open(pmuboot_boards::find(board).unwrap().ti().unwrap(), &bus, core);
        (gates, bus.writes.take().split_off(preset.len()))
    }

    #[test]
    fn a_retail_omap3_wakes_emu_and_is_not_probed() {
        let core = FakePmu { dbgauthstatus: Some(0xae), ..FakePmu::default() };
        let (gates, writes) =
            opened("omap3", &[(0x4800_22f0, 0x32f), (0x4800_5148, 3), (0x4800_514c, 1)], &core);
        assert_eq!(gates, Gates { secure: false, clock_stuck: false, niden: Some(true) });
        assert_eq!(writes, [(0x4800_5148, 2)]);
        assert_eq!((core.scr_probed.get(), core.loaded.get()), (false, Some(0x5401_1fb8)));
    }

    #[test]
    fn debugss_keeps_its_dividers() {
        let core = FakePmu { dbgauthstatus: Some(0xaa), ..FakePmu::default() };
        let (gates, writes) = opened("am335x", &[(0x44e1_0040, 0x300), (0x44e0_0414, 0x1250_0001)], &core);
        assert_eq!(writes, [(0x44e0_0418, 2), (0x44e0_00dc, 2), (0x44e0_0414, 0x5258_0002)]);
        assert_eq!((gates.niden, core.loaded.get()), (Some(false), Some(0x4b14_1fb8)));
    }

    #[test]
    fn a_block_without_a_clock_is_never_read() {
        for (board, preset) in [
            ("omap3", (0x4800_514c, 0)),
            ("am335x", (0x44e0_0414, 1 << 16)),
            ("am335x", (0x44e0_00dc, 3 << 16)),
        ] {
            let core = FakePmu::default();
            let (gates, _) = opened(board, &[preset], &core);
            assert_eq!((gates.clock_stuck, gates.niden, core.loaded.get()), (true, None, None));
        }
    }

    #[test]
    fn other_device_types_are_probed() {
        for (device_type, secure) in [(0, true), (1, false), (2, true), (2, false), (7, false)] {
            let core = FakePmu { secure, ..FakePmu::default() };
            let (gates, _) = opened("am335x", &[(0x44e1_0040, device_type << 8)], &core);
            assert!(core.scr_probed.get());
            assert_eq!((gates.secure, gates.niden), (secure, None));
        }
    }
}
