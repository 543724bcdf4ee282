//! Typed calls to pmuboot's monitor, for privileged bare-metal code.

use crate::counter::Counter;
use crate::events::Event;
use pmuboot_abi::Access;
use pmuboot_abi::pmu::CYCLE_COUNTER;
use pmuboot_abi::smc::{ALL_CORES, REVISION, THIS_CORE, UID, id};

pub use pmuboot_abi::smc::{Error, feature};

/// A way to make SMC32 calls.
pub trait Conduit {
    /// Calls with these values in w0-w3, and returns w0-w3.
    fn call(&self, registers: [u32; 4]) -> [u32; 4];
}

/// The `SMC` instruction.
#[cfg(has_smc)]
#[derive(Clone, Copy, Debug)]
pub struct Smc(());

#[cfg(has_smc)]
impl Smc {
    /// Allows `SMC` to be used.
    ///
    /// # Safety
    ///
    /// The caller is privileged, and firmware that follows the SMC Calling Convention is in place.
    /// Anywhere else, as on OMAP3 and AM335x or under the Raspberry Pi's stock stub, an SMC is fatal.
    pub const unsafe fn new() -> Self {
        Self(())
    }
}

#[cfg(has_smc)]
impl Conduit for Smc {
    fn call(&self, [mut w0, mut w1, mut w2, mut w3]: [u32; 4]) -> [u32; 4] {
        // SAFETY: `new`'s caller vouched for the firmware, which changes no more than a C function may.
        unsafe {
            #[cfg(target_arch = "aarch64")]
            core::arch::asm!(
                "smc #0",
                inout("w0") w0, inout("w1") w1, inout("w2") w2, inout("w3") w3,
                clobber_abi("C"), options(nostack),
            );
            #[cfg(target_arch = "arm")]
            core::arch::asm!(
                ".arch_extension sec",
                "smc #0",
                inout("r0") w0, inout("r1") w1, inout("r2") w2, inout("r3") w3,
                options(nostack),
            );
        }
        [w0, w1, w2, w3]
    }
}

/// The cores that a setting applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cores(u32);

impl Cores {
    /// The calling core.
    pub const THIS: Self = Self(THIS_CORE);
    /// Every core.
    pub const ALL: Self = Self(ALL_CORES);

    /// The cores with these numbers; `None` if there are none, or one is above 31.
    pub fn numbered(numbers: &[u32]) -> Option<Self> {
        let mask = numbers.iter().try_fold(0, |mask, &number| Some(mask | 1u32.checked_shl(number)?))?;
        (mask != 0).then_some(Self(mask))
    }

    /// The ABI's `cores` argument as it is: bit n for core n, and 0 for the caller.
    pub const fn from_mask(mask: u32) -> Self {
        Self(mask)
    }
}

/// What the monitor says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Info {
    /// [`feature`] flags.
    pub features: u32,
    /// Cores.
    pub cores: u32,
    /// Event counters on each.
    pub counters: u32,
}

/// One core's PMU, read back from the hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    /// What user mode may do.
    pub access: Access,
    /// PMCR.
    pub pmcr: u32,
    /// PMCNTENSET.
    pub pmcntenset: u32,
}

/// pmuboot's monitor.
#[derive(Clone, Copy, Debug)]
pub struct Monitor<C>(C);

impl<C: Conduit> Monitor<C> {
    /// Finds the service by its UID and major revision. Other firmware gives [`Error::Unknown`].
    pub fn find(conduit: C) -> Result<Self, Error> {
        let monitor = Self(conduit);
        let found = monitor.0.call([id::UID, 0, 0, 0]) == UID && monitor.revision()[0] == REVISION[0];
        if found { Ok(monitor) } else { Err(Error::Unknown) }
    }

    /// The ABI's major and minor revision.
    pub fn revision(&self) -> [u32; 2] {
        let [major, minor, ..] = self.0.call([id::REVISION, 0, 0, 0]);
        [major, minor]
    }

    /// Features, cores and counters.
    pub fn info(&self) -> Result<Info, Error> {
        let [features, cores, counters] = self.call([id::INFO, 0, 0, 0])?;
        Ok(Info { features, cores, counters })
    }

    /// Sets what user mode may do.
    pub fn set_access(&self, access: Access, cores: Cores) -> Result<(), Error> {
        self.call([id::SET_ACCESS, access as u32, cores.0, 0]).map(drop)
    }

    /// A core's access level and control registers.
    pub fn state(&self, core: u32) -> Result<State, Error> {
        let [access, pmcr, pmcntenset] = self.call([id::GET_STATE, core, 0, 0])?;
        Ok(State { access: Access::from_number(access).ok_or(Error::Unknown)?, pmcr, pmcntenset })
    }

    /// A core's cycle counter, not scaled.
    pub fn cycles(&self, core: u32) -> Result<u64, Error> {
        self.read(core, CYCLE_COUNTER)
    }

    /// One of a core's event counters.
    pub fn count(&self, core: u32, counter: Counter) -> Result<u64, Error> {
        self.read(core, counter.index() as u32)
    }

    /// Makes a counter count `event`.
    pub fn set_event(&self, counter: Counter, event: Event, cores: Cores) -> Result<(), Error> {
        self.call([id::SET_EVENT, counter.index() as u32, cores.0, event.pmevtyper(true)]).map(drop)
    }

    /// Makes [`set_access`](Self::set_access) and [`set_event`](Self::set_event) fail until reset.
    pub fn lock(&self) -> Result<(), Error> {
        self.call([id::LOCK, 0, 0, 0]).map(drop)
    }

    /// How many traps and requests a core has served.
    pub fn entries(&self, core: u32) -> Result<u32, Error> {
        self.call([id::GET_ENTRIES, core, 0, 0]).map(|[entries, ..]| entries)
    }

    fn read(&self, core: u32, index: u32) -> Result<u64, Error> {
        let [low, high, _] = self.call([id::READ_COUNTER, core, index, 0])?;
        Ok(u64::from(high) << 32 | u64::from(low))
    }

    fn call(&self, registers: [u32; 4]) -> Result<[u32; 3], Error> {
        let [status, results @ ..] = self.0.call(registers);
        Error::check(status).map(|()| results)
    }
}
