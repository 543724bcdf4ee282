//! Opening the PMU, choosing events and taking samples, from either source.

use crate::core_counters::CoreCounters;
use crate::counter::Counter;
use crate::error::Error;
use crate::events::{Event, Model};
#[cfg(linux)]
use crate::group::{self, Glance};
use crate::hardware::Hardware;
use crate::legs::Legs;
use crate::native::Native;
use crate::sample::{Sample, TOLERATED_ABSENCE};
use crate::status::{Coverage, Setup, Source, Status};
#[cfg(linux)]
use crate::thread_counters::{Span, ThreadCounters};
use pmuboot_abi::loans::Loans;

/// The counters of the calling core, or through perf those of the calling thread. Give each thread its own.
#[derive(Debug)]
pub struct Pmu<H = Native> {
    counters: Counters<H>,
    keeps_disturbed: bool,
}

#[derive(Debug)]
#[repr(u8)]
enum Counters<H> {
    Core(CoreCounters<H>),
    #[cfg(linux)]
    Thread(ThreadCounters),
}

/// Evaluates `$body` with the counters of whichever source is open.
macro_rules! either {
    ($counters:expr, |$name:ident| $body:expr) => {
        match $counters {
            Counters::Core($name) => $body,
            #[cfg(linux)]
            Counters::Thread($name) => $body,
        }
    };
}

/// A sample in progress. Use it on the thread that started it.
#[derive(Clone, Debug, Default)]
#[must_use = "a measurement gives its sample to `Pmu::stop`"]
pub struct Measurement(Progress);

#[derive(Clone, Debug, Default)]
#[repr(u8)]
#[allow(clippy::large_enum_variant, reason = "nothing allocates")]
enum Progress {
    #[default]
    Unstarted,
    Core(Legs),
    #[cfg(linux)]
    Thread(Span),
    /// A direct sample of cycles alone, which is kept apart since every instruction of it shows in the count.
    #[cfg(linux)]
    Quick(Glance),
}

impl Measurement {
    /// Whether it failed, with [`Error::Contended`], because a sharing monitor had lent a counter to perf.
    pub fn lent(&self) -> bool {
        matches!(&self.0, Progress::Core(legs) if legs.lent())
    }

    /// [`Sample::switches`] as of the last `stop` or `update`, also after [`Error::Disturbed`]; or any other error.
    pub fn switches(&self) -> Result<Option<u64>, Error> {
        match &self.0 {
            Progress::Unstarted => Err(Error::Stopped),
            Progress::Core(legs) => legs.sample().map(|sample| sample.switches()),
            #[cfg(linux)]
            Progress::Thread(span) => span.failure.map_or(Ok(None), Err),
            #[cfg(linux)]
            Progress::Quick(_) => Ok(None),
        }
    }
}

impl Pmu {
    /// Opens the registers or, where Linux has them closed, perf. [`source`](Self::source) says which.
    ///
    /// On Linux this never raises SIGILL. On bare metal it faults if the core has no PMU, or is an
    /// ARM11 whose V bit is clear: user mode can see neither.
    pub fn open() -> Result<Self, Error> {
        let registers = Self::open_registers();
        #[cfg(linux)]
        if registers.as_ref().ok().is_none_or(Self::may_be_opened_by_perf) {
            let direct = Native::AARCH64 && !matches!(registers, Err(Error::NoPmu | Error::Probe));
            return match ThreadCounters::open(direct) {
                Ok(thread) => Ok(Self { counters: Counters::Thread(thread), keeps_disturbed: false }),
                Err(Error::NoPmu | Error::NoAccess | Error::Unsupported) => registers,
                Err(error) => registers.or(Err(error)),
            };
        }
        registers
    }

    /// Opens the registers, from user mode or from any mode once user mode has access, and never perf.
    pub fn open_registers() -> Result<Self, Error> {
        let pmu = Self::with(Native::user())?;
        #[cfg(linux)]
        if pmu.may_be_opened_by_perf() && (group::in_use() || !pmu.status()?.ticking) {
            return Err(Error::NoAccess);
        }
        Ok(pmu)
    }

    /// perf's grant to a thread looks like `Read` access, and outlasts that thread with the counters frozen.
    #[cfg(linux)]
    fn may_be_opened_by_perf(&self) -> bool {
        self.registers().and_then(CoreCounters::access) == Ok(pmuboot_abi::Access::Read)
            && crate::perf::grants_direct_reads()
    }

    /// Opens the PMU from a privileged mode, whatever user mode may do. Faults in user mode.
    #[cfg(not(linux))]
    pub fn open_privileged() -> Result<Self, Error> {
        Self::with(Native::kernel())
    }

    /// Starts every counter of the calling core and sets user mode's access. Faults in user mode.
    #[cfg(not(linux))]
    pub fn enable(setup: Setup) -> Result<Self, Error> {
        let pmu = Self::open_privileged()?;
        pmu.registers()?.bank.hardware.allow_counting();
        pmu.set_up(setup)?;
        Ok(pmu)
    }
}

impl<H: Hardware> Pmu<H> {
    /// Opens the registers of any [`Hardware`], such as a model.
    pub fn with(hardware: H) -> Result<Self, Error> {
        Ok(Self { counters: Counters::Core(CoreCounters::open(hardware)?), keeps_disturbed: false })
    }

    fn registers(&self) -> Result<&CoreCounters<H>, Error> {
        match &self.counters {
            Counters::Core(core) => Ok(core),
            #[cfg(linux)]
            Counters::Thread(_) => Err(Error::NoAccess),
        }
    }

    fn change_registers(&mut self, change: impl FnOnce(&mut CoreCounters<H>)) {
        match &mut self.counters {
            Counters::Core(core) => change(core),
            #[cfg(linux)]
            Counters::Thread(_) => {}
        }
    }

    /// The second half of `Pmu::enable`, for privileged [`Hardware`].
    pub fn set_up(&self, setup: Setup) -> Result<(), Error> {
        self.registers()?.set_up(setup)
    }

    /// Where the counts come from.
    pub fn source(&self) -> Source {
        self.registers().map_or(Source::Perf, |_| Source::Registers)
    }

    /// Whose work the counts cover.
    pub fn coverage(&self) -> Coverage {
        either!(&self.counters, |counters| counters.coverage())
    }

    /// The core that opened the PMU; it names the events.
    pub fn model(&self) -> Model {
        either!(&self.counters, |counters| counters.model())
    }

    /// Makes the calling core the one that names events from now on, as if it had opened the PMU.
    pub fn identify(&mut self) -> Result<Model, Error> {
        either!(&mut self.counters, |counters| counters.identify())
    }

    /// Looks at the counters and changes nothing.
    pub fn status(&self) -> Result<Status, Error> {
        either!(&self.counters, |counters| counters.status())
    }

    /// Chooses the events that samples count, on counters 0, 1 and so on. Needs `Full` access, or perf.
    ///
    /// Each [`start`](Self::start) programs them on the core that it runs on. Their numbers are those of
    /// [`model`](Self::model), and another kind of core counts its event of the same name. Both calls give
    /// [`Error::Unsupported`] for an event that the calling core lacks.
    pub fn select(&mut self, events: &[Event]) -> Result<(), Error> {
        either!(&mut self.counters, |counters| counters.select(events))
    }

    /// Makes samples read the first `counters` event counters as others programmed them, for
    /// example by `pmuboot image --event`. Works under `Read` access, but not through perf.
    pub fn watch(&mut self, count: usize) -> Result<(), Error> {
        either!(&mut self.counters, |counters| counters.watch(count))
    }

    /// How many events a sample has.
    pub(crate) fn selected(&self) -> usize {
        either!(&self.counters, |counters| counters.selected())
    }

    /// Gives samples a second clock, in nanoseconds, to tell wraps from resets. Linux has one already.
    pub fn set_clock(&mut self, nanoseconds: extern "C" fn() -> u64) {
        self.change_registers(|core| core.clock = Some(nanoseconds));
    }

    /// States a frequency that the core never exceeds. The nearer the truth, the longer a 32-bit
    /// counter may go without [`update`](Self::update).
    pub fn set_max_hz(&mut self, hz: u64) {
        self.change_registers(|core| core.max_hz = hz);
    }

    /// Asks for the core's counts whatever else ran on it during a sample, in place of [`Error::Disturbed`].
    pub fn keep_disturbed(&mut self, keep: bool) {
        self.keeps_disturbed = keep;
    }

    /// The cycle counter as it stands, after a check of access. Neither extended nor scaled.
    pub fn cycles(&self) -> Result<u64, Error> {
        either!(&self.counters, |counters| counters.cycles())
    }

    /// An event counter's low 32 bits as they stand, unless it is lent. An interrupt handler may call this.
    pub fn count(&self, counter: Counter) -> Result<u32, Error> {
        either!(&self.counters, |counters| counters.count(counter))
    }

    /// What an event counter counts. Needs `Full` access, or perf.
    pub fn event(&self, counter: Counter) -> Result<Event, Error> {
        either!(&self.counters, |counters| counters.event(counter))
    }

    /// Whether the core says that it has `event`. Only ARMv8 says, under `Full` access, of its common events.
    pub fn advertises(&self, event: Event) -> Option<bool> {
        self.registers().ok()?.advertises(event)
    }

    /// What a `--share` monitor has lent to perf on the calling core.
    ///
    /// `None` without such a monitor, for a privileged caller, and under `Read` access while perf is idle.
    pub fn loans(&self) -> Option<Loans> {
        self.registers().ok()?.loans()
    }

    /// Starts a sample. With `Full` access it programs the chosen events, restarts stopped counters
    /// and takes any filter off the cycle counter.
    #[inline(always)]
    pub fn start(&self) -> Result<Measurement, Error> {
        let mut measurement = Measurement::default();
        self.restart(&mut measurement).map(|()| measurement)
    }

    /// [`start`](Self::start) in place, which keeps the copying of the result out of the sample.
    #[inline(always)]
    pub fn restart(&self, Measurement(progress): &mut Measurement) -> Result<(), Error> {
        #[cfg(linux)]
        if H::AARCH64
            && let Counters::Thread(thread) = &self.counters
            && let Some(glance) = thread.glance()
        {
            *progress = Progress::Quick(glance);
            return Ok(());
        }
        self.restart_in_full(progress)
    }

    #[inline(never)]
    fn restart_in_full(&self, progress: &mut Progress) -> Result<(), Error> {
        *progress = match self.counters {
            Counters::Core(_) => Progress::Core(Legs::default()),
            #[cfg(linux)]
            Counters::Thread(_) => Progress::Thread(Span::default()),
        };
        match (&self.counters, progress) {
            (Counters::Core(core), Progress::Core(legs)) => core.start(legs),
            #[cfg(linux)]
            (Counters::Thread(thread), Progress::Thread(span)) => thread.start(span),
            _ => Err(Error::Stopped),
        }
    }

    /// Ends a sample. It is [`Error::Disturbed`] if it counts the core, and other tasks had over 1% of its time.
    #[inline(always)]
    pub fn stop(&self, measurement: &mut Measurement) -> Result<Sample, Error> {
        self.stop_however_disturbed(measurement).and_then(|sample| self.judge(sample))
    }

    /// What [`stop`](Self::stop) would give, if a few instructions can tell. It is for wrappers of that call.
    #[doc(hidden)]
    #[inline(always)]
    pub fn stop_quickly(&self, measurement: &Measurement) -> Option<Sample> {
        match (&self.counters, &measurement.0) {
            #[cfg(linux)]
            (Counters::Thread(thread), Progress::Quick(glance)) if H::AARCH64 => thread.since(glance),
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn stop_however_disturbed(&self, measurement: &mut Measurement) -> Result<Sample, Error> {
        match (&self.counters, &mut measurement.0) {
            (Counters::Core(core), Progress::Core(legs)) => core.stop(legs),
            #[cfg(linux)]
            (Counters::Thread(thread), _) => match self.stop_quickly(measurement) {
                Some(sample) => Ok(sample),
                None => stop_thread(thread, &mut measurement.0),
            },
            _ => Err(Error::Stopped),
        }
    }

    #[inline(always)]
    pub(crate) fn judge(&self, sample: Sample) -> Result<Sample, Error> {
        if sample.absence <= TOLERATED_ABSENCE || self.keeps_disturbed {
            Ok(sample)
        } else {
            Err(Error::Disturbed)
        }
    }

    /// Gives the sample so far and carries on. Called every 50 ms or so, it makes a sample of any length.
    ///
    /// After any failure but [`Error::Disturbed`], every later call gives the same error.
    pub fn update(&self, measurement: &mut Measurement) -> Result<Sample, Error> {
        match (self.registers(), &mut measurement.0) {
            (Ok(core), Progress::Core(legs)) => self.judge(core.update(legs)?),
            _ => self.stop(measurement),
        }
    }

    /// One sample of `work`.
    pub fn measure(&self, work: impl FnOnce()) -> Result<Sample, Error> {
        let mut measurement = Measurement::default();
        self.restart(&mut measurement)?;
        work();
        self.stop(&mut measurement)
    }
}

#[cfg(linux)]
#[inline(always)]
fn stop_thread(thread: &ThreadCounters, progress: &mut Progress) -> Result<Sample, Error> {
    if let Progress::Thread(span) = progress { thread.stop(span) } else { stop_glance(thread, progress) }
}

#[cfg(linux)]
#[inline(never)]
fn stop_glance(thread: &ThreadCounters, progress: &mut Progress) -> Result<Sample, Error> {
    let Progress::Quick(glance) = *progress else { return Err(Error::Stopped) };
    *progress = Progress::Thread(glance.into());
    stop_thread(thread, progress)
}
