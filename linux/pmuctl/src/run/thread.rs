//! One thread of the program: its virtual PMU, the events behind that, and the answer to each of its traps.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::io::{self, Write};
use std::ops::Range;

use pmuboot_counters::perf::{Errno, Target};

use super::direct::{self, Permission, Seat};
use super::gauge::Gauge;
use super::instruction::{Access, CYCLES, Register};
use super::ptrace::{Registers, Tracee};
use super::selections;
use super::source::Source;
use super::virtual_pmu::{Unanswered, VirtualPmu};
use crate::refusal::{self, Refusal};

/// How often an instruction is left to trap again, to learn what a trap costs where that is counted.
const EMPTY_TRAPS: u8 = 8;

/// What all threads share.
pub struct Shared {
    pub source: Source,
    pub permission: Permission,
    pub verbose: bool,
    /// Every read is to trap.
    pub trap: bool,
    pub said: BTreeSet<String>,
    /// The PMU of the thread that last set up events. On real hardware, one thread can set them up for the others.
    pub with_events: Option<VirtualPmu>,
}

impl Shared {
    /// Once, however many threads have it to say.
    fn say(&mut self, text: String) {
        if self.said.insert(text.clone()) {
            let _ = io::stderr().write_all(format!("pmuctl: {text}\n").as_bytes());
        }
    }

    fn tell(&mut self, text: String) {
        if self.verbose {
            self.say(text);
        }
    }
}

/// Why a thread was not answered.
pub enum Trouble {
    /// It has been killed, which is an event of its own.
    Gone,
    /// Its counts would be wrong.
    Refused(Refusal),
}

impl From<Errno> for Trouble {
    fn from(errno: Errno) -> Self {
        if errno.0 == libc::ESRCH { Self::Gone } else { Self::Refused(refusal::explain(errno)) }
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        match error.raw_os_error() {
            Some(libc::ESRCH) => Self::Gone,
            _ => Self::Refused(Refusal::unexpected("reach the program's registers", error)),
        }
    }
}

/// How the thread's reads of the cycle counter are answered.
enum Reads {
    /// By a trap, until the hardware can show the right value.
    Trapped,
    /// The next one by a trap, so that a stream of signals cannot keep a read on trial for ever.
    TrappedOnce,
    /// The hardware has been tried, or cannot be.
    TrappedForGood,
    /// The read at `pc` is being stepped, to see whether the hardware shows `value`.
    OnTrial {
        seat: Seat,
        gauge: Gauge,
        value: u64,
        pc: u64,
        access: Access,
    },
    Direct(Seat),
}

pub struct Thread {
    tracee: Tracee,
    pmu: VirtualPmu,
    /// By counter, with its event. Cycles are always here: while a thread has an ordinary event, the kernel closes
    /// each core that it runs on, even one that a direct reader left open.
    gauges: BTreeMap<usize, (Option<u16>, Gauge)>,
    /// Why it has none. That matters only if it uses the PMU.
    unopened: Option<Errno>,
    reads: Reads,
    /// The code whose selections trap even while reads are direct.
    watched: Range<u64>,
    calibrated: bool,
    empty_traps_left: u8,
}

impl Thread {
    /// Call this before the thread runs. `None` if it has been killed already.
    pub fn new(tracee: Tracee, pmu: VirtualPmu, source: &Source) -> Option<Self> {
        let mut thread = Self {
            tracee,
            pmu,
            gauges: BTreeMap::new(),
            unopened: None,
            reads: Reads::Trapped,
            watched: 0..0,
            calibrated: false,
            empty_traps_left: 0,
        };
        thread.unopened = thread.open_gauges(source).err();
        (thread.unopened != Some(Errno(libc::ESRCH))).then_some(thread)
    }

    /// The PMU as it stands, for a new thread or program to go on from.
    pub fn bequeath(&mut self) -> VirtualPmu {
        // A lost count stays lost, and is reported when this thread asks for it.
        let _ = self.catch_up();
        self.pmu.clone()
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.reads, Reads::OnTrial { .. } | Reads::Direct(_))
    }

    /// Direct reads do not come by us, so we have to look whether they are still right.
    pub fn check(&mut self, source: &Source) -> Result<(), Trouble> {
        if let Reads::Direct(seat) = &mut self.reads
            && (self.gauges[&CYCLES].1.total().is_err() || seat.is_lost(self.tracee, source))
        {
            return Err(Trouble::Refused(Refusal::new(
                "a pinned perf event took the cycle counter while the program read it directly, so its last \
                 counts are wrong",
                "run it again; `pmuctl run --trap` can use any counter",
            )));
        }
        Ok(())
    }

    /// Lets it go on after a stop that had nothing to do with the PMU.
    pub fn resume(&self) {
        if matches!(self.reads, Reads::OnTrial { .. }) { self.tracee.step() } else { self.tracee.resume(0) }
    }

    /// Answers the instruction that raised `signal`, or else passes the signal on.
    pub fn on_signal(&mut self, signal: c_int, shared: &mut Shared) -> Result<(), Trouble> {
        if matches!(self.reads, Reads::OnTrial { .. }) && self.end_trial(signal, shared)? {
            self.tracee.resume(0);
            return Ok(());
        }
        let Some((mut registers, access)) = self.trapped_access(signal)? else {
            self.tracee.resume(signal);
            return Ok(());
        };
        if let Some(errno) = self.unopened {
            return Err(errno.into());
        }
        if registers.passes(&access) {
            self.check(&shared.source)?;
            if self.count(&shared.source)? {
                self.tracee.resume(0);
                return Ok(());
            }
            if (access.register, access.reads) == (Register::Count(CYCLES), true) {
                if self.start_trial(&registers, access, shared)? {
                    self.tracee.step();
                    return Ok(());
                }
                registers.set_operand(&access, self.pmu.read_cycles());
            } else if !self.execute(&mut registers, &access, shared)? {
                self.tracee.resume(signal);
                return Ok(());
            }
        }
        registers.skip();
        self.tracee.set_registers(&mut registers)?;
        self.tracee.resume(0);
        Ok(())
    }

    fn trapped_access(&self, signal: c_int) -> Result<Option<(Registers, Access)>, Trouble> {
        if signal != libc::SIGILL || !self.tracee.has_faulted()? {
            return Ok(None);
        }
        let registers = self.tracee.registers()?;
        if registers.are_cut_short() {
            let cause = "a 32-bit pmuctl cannot serve a 64-bit program";
            return Err(Trouble::Refused(Refusal::new(cause, "use the aarch64 build of pmuctl")));
        }
        let (set, bytes) = (registers.instruction_set(), self.tracee.fetch(registers.pc()).ok());
        Ok(bytes.and_then(|bytes| set.decode(set.word(bytes))).map(|access| (registers, access)))
    }

    /// Brings the counts up to this trap. True if the instruction is to trap once more first.
    fn count(&mut self, source: &Source) -> Result<bool, Errno> {
        if self.empty_traps_left > 0 {
            self.gauges.values_mut().try_for_each(|(_, gauge)| gauge.time_an_empty_trap())?;
            self.empty_traps_left -= 1;
        } else {
            self.catch_up()?;
            if source.counts_traps() && !self.calibrated {
                (self.calibrated, self.empty_traps_left) = (true, EMPTY_TRAPS);
            }
        }
        Ok(self.empty_traps_left > 0)
    }

    fn catch_up(&mut self) -> Result<(), Errno> {
        for (&index, (_, gauge)) in &mut self.gauges {
            self.pmu.advance(index, gauge.take()?);
        }
        Ok(())
    }

    /// Any access but a read of the cycle counter. False if it is undefined.
    fn execute(
        &mut self,
        registers: &mut Registers,
        access: &Access,
        shared: &mut Shared,
    ) -> Result<bool, Trouble> {
        if self.is_direct() && !self.watched.contains(&registers.pc()) {
            self.pmu.forget_selection();
        }
        let (design, cycles) = (shared.source.design(), self.pmu.known_cycles());
        let outcome = if access.reads {
            self.pmu.read(access.register, design).map(|value| registers.set_operand(access, value))
        } else {
            // A write of 32 bits leaves the upper half as it is.
            let upper = cycles.filter(|_| access.register == Register::Count(CYCLES)).unwrap_or(0);
            self.pmu.write(
                access.register,
                upper & !registers.mask(access) | registers.operand(access),
                design,
            )
        };
        match outcome {
            Ok(()) => {}
            Err(Unanswered::Undefined) => return Ok(false),
            Err(Unanswered::SelectionUnknown) => {
                let cause = "the program reads cycles in one library and selects event counters in another, \
                             which cannot be followed while reads are direct";
                return Err(Trouble::Refused(Refusal::new(cause, "use `pmuctl run --trap`")));
            }
        }
        match (access.reads, access.register, &shared.with_events) {
            (false, ..) => {}
            (true, Register::Pmxevcntr | Register::Count(_), Some(other)) => self.pmu.fill_in_events(other),
            (true, ..) => return Ok(true),
        }
        if self.pmu.asks_for_the_kernel_alone() {
            shared.say(
                "warning: only user mode is counted, so a counter that leaves it out stays still".into(),
            );
        }
        if (0..CYCLES).any(|index| self.pmu.event(index).is_some()) {
            shared.source.check_events().map_err(Trouble::Refused)?;
            if !access.reads {
                shared.with_events = Some(self.pmu.clone());
            }
        }
        if !self.pmu.only_counts_cycles() || self.pmu.known_cycles() != cycles {
            self.leave_direct();
        }
        self.open_gauges(&shared.source)?;
        Ok(true)
    }

    /// Gives each counter the event that it now needs.
    fn open_gauges(&mut self, source: &Source) -> Result<(), Errno> {
        let (pmu, target) = (&self.pmu, Target::thread(self.tracee.0));
        self.gauges.retain(|&index, (event, _)| *event == pmu.event(index));
        for index in (0..=CYCLES).rev() {
            let event = pmu.event(index);
            if (event.is_some() || index == CYCLES) && !self.gauges.contains_key(&index) {
                let gauge =
                    event.map_or_else(|| source.cycles(target), |number| source.event(number, target))?;
                self.gauges.insert(index, (event, gauge));
                self.calibrated = false;
            }
        }
        Ok(())
    }

    /// The caller opens an ordinary event in place of the direct one.
    fn leave_direct(&mut self) {
        if self.is_direct() {
            self.reads = Reads::Trapped;
            self.gauges.remove(&CYCLES);
        }
    }

    /// Sets the hardware up to answer this read of the cycle counter and the later ones, if it can.
    fn start_trial(
        &mut self,
        registers: &Registers,
        access: Access,
        shared: &mut Shared,
    ) -> Result<bool, Errno> {
        match self.reads {
            Reads::TrappedForGood => return Ok(false),
            Reads::TrappedOnce => {
                self.reads = Reads::Trapped;
                return Ok(false);
            }
            // If reads were direct and this one trapped, the sysctl has been switched off.
            _ => self.leave_direct(),
        }
        let value = self.pmu.known_cycles().unwrap_or(direct::VALUES.start);
        if !direct::VALUES.contains(&value) || !self.pmu.only_counts_cycles() {
            shared.tell("reads trap while the program has set or stopped the counter, or uses events".into());
        } else {
            match self.take_seat(registers, value, shared) {
                Ok((seat, gauge)) => {
                    // The ordinary event would keep the cycle counter from the new one.
                    self.gauges.remove(&CYCLES);
                    self.reads = Reads::OnTrial { seat, gauge, value, pc: registers.pc(), access };
                    return Ok(true);
                }
                Err(obstacle) => self.trap_for_good(obstacle, shared),
            }
        }
        if !self.gauges.contains_key(&CYCLES) {
            self.open_gauges(&shared.source)?;
        }
        Ok(false)
    }

    fn take_seat(
        &mut self,
        registers: &Registers,
        value: u64,
        shared: &mut Shared,
    ) -> Result<(Seat, Gauge), &'static str> {
        if let Some(obstacle) =
            shared.trap.then_some("`--trap` was given").or_else(|| Permission::obstacle(&shared.source))
        {
            return Err(obstacle);
        }
        if !self.watched.contains(&registers.pc()) {
            self.watched = selections::watch(self.tracee, registers.pc(), registers.instruction_set())
                .ok_or("the program might select an event counter unseen")?;
        }
        shared.permission.obtain(&shared.source)?;
        Seat::take(&shared.source, Target::thread(self.tracee.0), value).ok_or("perf refused a direct event")
    }

    fn trap_for_good(&mut self, obstacle: &str, shared: &mut Shared) {
        self.reads = Reads::TrappedForGood;
        shared.tell(format!("reads trap: {obstacle}"));
    }

    /// True if `signal` is the end of our step, after which the read has been answered.
    fn end_trial(&mut self, signal: c_int, shared: &mut Shared) -> Result<bool, Trouble> {
        let trial = std::mem::replace(&mut self.reads, Reads::Trapped);
        let Reads::OnTrial { seat, gauge, value, pc, access } = trial else { return Ok(false) };
        let mut registers = self.tracee.registers()?;
        let stepped = registers.pc() != pc;
        let shown = registers.operand(&access).wrapping_sub(value) & registers.mask(&access);
        if stepped && gauge.total().is_ok_and(|counted| shown <= counted) {
            self.pmu.write_cycles(value);
            self.gauges.insert(CYCLES, (None, gauge));
            self.reads = Reads::Direct(seat);
            shared.tell("reads are direct".into());
            return Ok(signal == libc::SIGTRAP);
        }
        drop((seat, gauge));
        if stepped || signal == libc::SIGILL {
            self.trap_for_good(
                "the hardware does not show this thread's cycles; a pinned event may hold the counter",
                shared,
            );
        } else {
            // The signal came before the read, which will trap again.
            self.pmu.write_cycles(value);
            self.reads = Reads::TrappedOnce;
        }
        self.open_gauges(&shared.source)?;
        if stepped {
            registers.set_operand(&access, self.pmu.read_cycles());
            self.tracee.set_registers(&mut registers)?;
        }
        Ok(stepped && signal == libc::SIGTRAP)
    }
}
