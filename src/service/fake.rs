//! A machine for the host's tests: fake PMU registers, and a thread for each core that needs one.

use crate::cell::Word;
use crate::memory::{self, Kept, Record, Span, Start, System};
use crate::platform::{FirmwareBelow, Platform, PmuRegister, PowerControl};
use crate::{boot, pmu, request, smccc};
use pmuboot_abi::Options;
use pmuboot_boards::Region;
use pmuboot_hal::plan::{MAX_CORES, Plan};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst, fence};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::{panic, thread};

pub mod model;

pub const CORES: usize = 4;
pub const COUNTERS: u32 = 6;
pub const RAM: Region = Region::new(0x4000_0000, 0x1000_0000);
pub const WARM_ENTRY: usize = 0x8_0000_0040;
/// What a register holds after reset.
const UNKNOWN: u32 = 0xdead_beef;

pub const EL3: u8 = 3;
pub const EL2: u8 = 2;
pub const ARMV7: u8 = 7;

#[derive(Clone, Debug, PartialEq)]
pub struct Registers {
    pub pmcr: u32,
    pub enabled: u32,
    pub interrupts: u32,
    pub overflows: u32,
    pub pmselr: u32,
    pub pmuserenr: u32,
    /// PMEVTYPER, then PMCCFILTR at 31.
    pub types: [u32; 32],
    /// PMEVCNTR, then PMCCNTR at 31.
    pub counts: [u64; 32],
    pub trapped: bool,
    /// PMCR.N.
    pub counters: u32,
    pub has_divider: bool,
}

/// What the monitor stores of one core, and that core's PMU.
struct Place {
    record: Record,
    start: Start,
    events: [Word; 8],
    kept: OnceLock<Kept>,
    registers: Mutex<Registers>,
    /// Only under loom does a ring wait here.
    doorbell: Word,
}

pub struct Board {
    system: System,
    ram: [Span; 1],
    places: Vec<Place>,
    contended: Word,
    has_pmu: bool,
    /// The clock stands still unless a test sets this, so a slow host causes no timeout.
    pub time_passes: AtomicBool,
    clock: AtomicU32,
    /// A bit for each core that serves a ring at once, as if it were idle in the OS.
    pub attentive: AtomicU32,
    /// The calls that reached the firmware below, and the x0 that it answers with.
    pub forwarded: Mutex<(Vec<[usize; 4]>, usize)>,
    pub has_firmware: AtomicBool,
}

/// How a call that does not return ended.
#[derive(Debug, PartialEq)]
pub enum Exit {
    Entered(usize, usize),
    Asleep,
    /// It was rung, found nothing, and slept again.
    Overslept,
    SystemOff,
    SystemReset,
}

#[derive(Clone, Copy)]
pub struct FakeCore<const LEVEL: u8> {
    pub board: &'static Board,
    number: usize,
}

impl Registers {
    /// As a core has them when it gets power.
    pub fn unknown() -> Self {
        Self {
            pmcr: UNKNOWN,
            enabled: UNKNOWN,
            interrupts: UNKNOWN,
            overflows: UNKNOWN,
            pmselr: 5,
            pmuserenr: 0xb,
            types: [UNKNOWN; 32],
            counts: [UNKNOWN.into(); 32],
            trapped: false,
            counters: COUNTERS,
            has_divider: true,
        }
    }
}

/// A machine at reset.
pub fn power_up<const LEVEL: u8>(cores: usize, has_pmu: bool) -> Vec<FakeCore<LEVEL>> {
    let place = |_| Place {
        record: Default::default(),
        start: Default::default(),
        events: Default::default(),
        kept: Default::default(),
        registers: Mutex::new(Registers::unknown()),
        doorbell: Default::default(),
    };
    let board = Box::leak(Box::new(Board {
        system: Default::default(),
        ram: Default::default(),
        places: (0..cores).map(place).collect(),
        contended: Default::default(),
        has_pmu,
        // After a yield loom shows a thread nothing stale, so under it a wait ends by timing out.
        time_passes: model::is_running().into(),
        clock: (u32::MAX - 9).into(),
        attentive: u32::MAX.into(),
        forwarded: Default::default(),
        has_firmware: true.into(),
    }));
    (0..cores).map(|number| FakeCore { board, number }).collect()
}

/// What its loader does, and its boot core then.
pub fn initialise<const LEVEL: u8>(cores: &[FakeCore<LEVEL>], options: Options) {
    let mut plan = Plan::new(options, cores.len());
    plan.ram[0] = RAM;
    boot::initialise(cores[0], &plan);
}

/// A machine on which the first `running` cores have entered the OS.
pub fn boot<const LEVEL: u8>(options: Options, running: usize, has_pmu: bool) -> [FakeCore<LEVEL>; CORES] {
    let cores = power_up(CORES, has_pmu);
    initialise(&cores, options);
    cores[..running].iter().copied().for_each(pmu::start);
    core::array::from_fn(|number| cores[number])
}

/// Runs something that does not return.
pub fn exit<T>(run: impl FnOnce() -> T) -> Exit {
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(run));
    *outcome.err().expect("it returned").downcast().expect("it panicked")
}

fn leave(exit: Exit) -> ! {
    panic::resume_unwind(Box::new(exit))
}

impl<const LEVEL: u8> FakeCore<LEVEL> {
    fn place(self, number: usize) -> &'static Place {
        &self.board.places[number]
    }

    /// loom changes threads only at accesses that conflict.
    fn let_others_run(self) {
        self.board.contended.set(0);
    }

    pub fn registers(self) -> MutexGuard<'static, Registers> {
        self.place(self.number).registers.lock().unwrap()
    }

    /// Makes an SMC; x0 comes back as the signed number that it stands for.
    pub fn call(self, function: u32, arguments: [usize; 3]) -> (isize, [usize; 3]) {
        let mut x = [function as usize, arguments[0], arguments[1], arguments[2]];
        smccc::call(self, &mut x);
        (x[0] as isize, [x[1], x[2], x[3]])
    }
}

impl<const LEVEL: u8> Platform for FakeCore<LEVEL> {
    const PMUV3: bool = LEVEL != ARMV7;
    const SECURE: bool = LEVEL != EL2;
    const CORES_DIFFER: bool = LEVEL != ARMV7;
    const REACHES_CORES: bool = LEVEL != EL2;
    const STOPS_CORES: bool = true;
    const TRAPS_PMU: bool = LEVEL == EL3;
    const MAX_CORES: usize = if LEVEL == EL2 { MAX_CORES } else { CORES };
    const MAX_COUNTERS: u32 = 8;

    fn system(self) -> &'static System {
        &self.board.system
    }

    fn ram(self) -> &'static [Span] {
        &self.board.ram
    }

    fn record(self, number: usize) -> &'static Record {
        &self.place(number).record
    }

    fn events(self, number: usize) -> &'static [Word] {
        &self.place(number).events
    }

    fn start(self, number: usize) -> &'static Start {
        &self.place(number).start
    }

    /// At EL2 a cluster has two cores.
    fn number_of(self, affinity: usize) -> Option<usize> {
        let affinity_of = |number: usize| if LEVEL == EL2 { number / 2 * 0x100 + number % 2 } else { number };
        (0..self.core_count()).find(|number| affinity_of(*number) == affinity)
    }

    fn number(self) -> usize {
        self.number
    }

    fn ring(self, number: usize) {
        assert!(Self::REACHES_CORES);
        if model::is_running() {
            self.place(number).doorbell.set(1);
            self.let_others_run();
        } else if self.board.attentive.load(SeqCst) >> number & 1 != 0 {
            request::serve(Self { number, ..self });
        }
    }

    #[track_caller]
    fn barrier(self) {
        self.let_others_run();
        if model::is_running() { model::barrier(panic::Location::caller()) } else { fence(SeqCst) }
    }

    fn relax(self) {
        thread::yield_now();
    }

    fn ticks(self) -> u32 {
        self.board.clock.fetch_add(self.board.time_passes.load(SeqCst).into(), SeqCst)
    }

    fn ticks_a_second(self) -> u32 {
        if model::is_running() { 0 } else { 10 }
    }

    fn event_counters(self) -> Option<u32> {
        self.board.has_pmu.then_some(self.registers().counters)
    }

    fn has_divider(self) -> bool {
        self.registers().has_divider
    }

    fn filter(self) -> Option<u32> {
        Self::PMUV3.then_some(1 << 27)
    }

    fn read(self, register: PmuRegister) -> u64 {
        assert!(self.board.has_pmu);
        let pmu = self.registers();
        match register {
            PmuRegister::PMCR => pmu.pmcr.into(),
            PmuRegister::PMCNTENSET => pmu.enabled.into(),
            PmuRegister::PMOVSCLR => pmu.overflows.into(),
            PmuRegister::PMSELR => pmu.pmselr.into(),
            PmuRegister::PMXEVTYPER => pmu.types[pmu.pmselr as usize].into(),
            PmuRegister::PMUSERENR => pmu.pmuserenr.into(),
            PmuRegister::PMCCNTR => pmu.counts[31],
            PmuRegister::PMXEVCNTR => pmu.counts[..pmu.counters as usize][pmu.pmselr as usize],
            _ => panic!("{register:?} is not read"),
        }
    }

    fn write(self, register: PmuRegister, wide: u64) {
        assert!(self.board.has_pmu);
        let (pmu, value) = (&mut *self.registers(), wide as u32);
        match register {
            PmuRegister::PMCR => {
                pmu.pmcr = value & !0b110 | pmu.counters << 11;
                if value & 0b110 == 0b110 {
                    pmu.counts = [0; 32];
                }
            }
            PmuRegister::PMCNTENSET => pmu.enabled |= value,
            PmuRegister::PMCNTENCLR => pmu.enabled &= !value,
            PmuRegister::PMOVSCLR => pmu.overflows &= !value,
            PmuRegister::PMOVSSET => pmu.overflows |= value,
            PmuRegister::PMCCNTR => pmu.counts[31] = wide,
            PmuRegister::PMXEVCNTR => pmu.counts[..pmu.counters as usize][pmu.pmselr as usize] = wide,
            PmuRegister::PMINTENCLR => pmu.interrupts &= !value,
            PmuRegister::PMSELR => pmu.pmselr = value,
            PmuRegister::PMUSERENR => pmu.pmuserenr = value,
            PmuRegister::PMXEVTYPER => {
                assert!(pmu.pmselr < pmu.counters || pmu.pmselr == 31 && Self::PMUV3, "no such counter");
                pmu.types[pmu.pmselr as usize] = value;
            }
        }
    }

    fn pmu_trapped(self) -> bool {
        self.registers().trapped
    }

    fn trap_pmu(self, trapped: bool) {
        self.registers().trapped = trapped;
    }
}

impl<const LEVEL: u8> PowerControl for FakeCore<LEVEL> {
    fn power_on(self, number: usize) -> bool {
        number != 3
    }

    fn wait_for_interrupt(self) -> bool {
        if model::is_running() {
            // One ring is all that comes.
            return match (self.place(self.number).doorbell.get(), self.board.attentive.swap(0, SeqCst)) {
                (_, 0) => leave(Exit::Overslept),
                (0, _) => leave(Exit::Asleep),
                _ => true,
            };
        }
        // A suspended core's timer fires at once; a core that is off sleeps on.
        if self.me().power.get() == memory::power::OFF { leave(Exit::Asleep) } else { false }
    }

    fn mute_os_interrupts(self) {}

    fn enter_os(self, entry: usize, context: usize) -> ! {
        leave(Exit::Entered(entry, context))
    }

    fn system_off(self) -> ! {
        leave(Exit::SystemOff)
    }

    fn system_reset(self) -> ! {
        leave(Exit::SystemReset)
    }
}

impl FirmwareBelow for FakeCore<EL2> {
    fn has_firmware(self) -> bool {
        self.board.has_firmware.load(SeqCst)
    }

    fn smc(self, call: [usize; 4]) -> usize {
        assert!(self.has_firmware());
        let (calls, answer) = &mut *self.board.forwarded.lock().unwrap();
        calls.push(call);
        *answer
    }

    fn power_down(self, call: [usize; 4]) -> usize {
        self.smc(call)
    }

    fn warm_entry(self) -> usize {
        WARM_ENTRY
    }

    fn kept(self) -> Option<&'static Kept> {
        Some(self.place(self.number).kept.get_or_init(Default::default))
    }
}
