//! SMC ABI 1.0: SMC32 fast calls in the OEM range, the same on AArch32 and AArch64.

/// What [`id::UID`] returns in w0-w3: 50d05246-8bca-4563-8298-4dbe5f809a2c, packed as SMCCC asks.
pub const UID: [u32; 4] = [0x4652_d050, 0x6345_ca8b, 0xbe4d_9882, 0x2c9a_805f];
/// Where a monitor without PSCI keeps [`UID`], from the start of its resident memory.
pub const UID_OFFSET: usize = 0xc0;
/// What [`id::REVISION`] returns: major, minor.
pub const REVISION: [u32; 2] = [1, 0];

/// In a `cores` mask: the calling core.
pub const THIS_CORE: u32 = 0;
/// In a `cores` mask: every core. Any other mask can name only the first 32.
pub const ALL_CORES: u32 = u32::MAX;

/// Function IDs.
pub mod id {
    /// Gives w0-w3 = [`UID`](super::UID).
    pub const UID: u32 = 0x8300_ff01;
    /// Gives w0 major, w1 minor.
    pub const REVISION: u32 = 0x8300_ff03;
    /// Gives w1 [`feature`](super::feature) flags, w2 cores, w3 event counters.
    pub const INFO: u32 = 0x8300_0000;
    /// Takes w1 [`Access`](crate::Access), w2 cores.
    pub const SET_ACCESS: u32 = 0x8300_0001;
    /// Takes w1 core number. Gives w1 access in force, w2 PMCR, w3 PMCNTENSET.
    pub const GET_STATE: u32 = 0x8300_0002;
    /// Takes w1 core number, w2 index (31 for cycles). Gives w1 low, w2 high.
    pub const READ_COUNTER: u32 = 0x8300_0003;
    /// Takes w1 index, w2 cores, w3 PMEVTYPER value.
    pub const SET_EVENT: u32 = 0x8300_0004;
    /// Makes SET_ACCESS and SET_EVENT fail until reset.
    pub const LOCK: u32 = 0x8300_0005;
    /// Takes w1 core number. Gives w1 traps and requests that the core has served.
    pub const GET_ENTRIES: u32 = 0x8300_0006;
}

/// Flags in w1 of [`id::INFO`].
pub mod feature {
    /// The cores have a PMU. Without one, the calls that need it are unknown.
    pub const PMU: u32 = 1 << 0;
    /// A call can reach other running cores. Without this, naming one is a bad argument.
    pub const CROSS_CORE: u32 = 1 << 1;
    /// The PMU is ARMv8's: it has the `read` level and a 64-bit cycle counter.
    pub const PMUV3: u32 = 1 << 2;
    /// The image was made with `--latch on`.
    pub const LATCH: u32 = 1 << 3;
    /// SET_ACCESS and SET_EVENT are locked.
    pub const LOCKED: u32 = 1 << 4;
    /// Events count in Secure state.
    pub const SECURE_COUNTING: u32 = 1 << 5;
    /// The monitor runs at EL2, and a core's number is its position under `/cpus`, not MPIDR.Aff0.
    pub const EL2: u32 = 1 << 6;
    /// The monitor lends counters to perf: the image was made with `--share`.
    pub const SHARE: u32 = 1 << 7;
}

/// Why a call failed, as w0 says it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Error {
    /// No such call.
    Unknown = -1,
    /// An argument is out of range; nothing changed.
    BadArgument = -3,
    /// The policy is locked until reset.
    Locked = -4,
    /// A core did not answer in time.
    Timeout = -5,
    /// The core is off.
    CoreOff = -6,
}

impl Error {
    /// The outcome that a w0 value stands for. A value outside the ABI comes from other firmware: `Unknown`.
    pub const fn check(w0: u32) -> Result<(), Self> {
        Err(match w0 as i32 {
            0 => return Ok(()),
            -3 => Self::BadArgument,
            -4 => Self::Locked,
            -5 => Self::Timeout,
            -6 => Self::CoreOff,
            _ => Self::Unknown,
        })
    }
}

impl core::fmt::Display for Error {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(match self {
            Self::Unknown => "the firmware does not know this call",
            Self::BadArgument => "the monitor refused an argument",
            Self::Locked => "the monitor is locked until reset",
            Self::Timeout => "a core did not answer in time",
            Self::CoreOff => "the core is off",
        })
    }
}

impl core::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_uid_is_the_documented_uuid() {
        let bytes: Vec<u8> = UID.iter().flat_map(|word| word.to_le_bytes()).collect();
        assert_eq!(bytes, 0x50d05246_8bca_4563_8298_4dbe5f809a2c_u128.to_be_bytes());
    }

    #[test]
    fn errors_survive_the_trip_through_w0() {
        use Error::*;
        for error in [Unknown, BadArgument, Locked, Timeout, CoreOff] {
            assert_eq!(Error::check(error as u32), Err(error));
        }
        assert_eq!(Error::check(0), Ok(()));
    }
}
