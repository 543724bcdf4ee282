//! Cores by name.

use core::fmt;

/// The implementer code of Arm's own cores, in MIDR and PMCR.
const ARM: u32 = 0x41;
const MICROSOFT: u32 = 0x6D;

macro_rules! models {
    ($($model:ident $name:literal, parts $parts:pat, idcodes [$($idcode:literal)*], $counters:literal counters, $pmu:ident;)*) => {
        /// A core, as far as its events differ from another's. `Armv7` and `Armv8` stand for all that are not named.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Model {
            $(#[doc = concat!($name, ".")] $model,)*
        }

        impl Model {
            /// Every model.
            pub const ALL: &[Self] = &[$(Self::$model),*];

            /// The model of a core designed by Arm, from its Main ID Register.
            pub const fn from_midr(midr: u32) -> Option<Self> {
                match (midr >> 24, (midr >> 4) & 0xFFF) {
                    // The Cobalt 100.
                    (MICROSOFT, 0xD49) => Some(Self::NeoverseN2),
                    $((ARM, $parts) => Some(Self::$model),)*
                    _ => None,
                }
            }

            /// The model from PMCR's IMP and IDCODE, which user mode can read where it cannot read MIDR.
            pub const fn from_pmcr(pmcr: u32) -> Option<Self> {
                match (pmcr >> 24, (pmcr >> 16) & 0xFF) {
                    $($((ARM, $idcode) => Some(Self::$model),)*)*
                    _ => None,
                }
            }

            /// The name to show to people.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$model => $name,)*
                }
            }

            /// Event counters, besides the cycle counter. For the two generic models, the usual number.
            pub const fn counters(self) -> usize {
                match self {
                    $(Self::$model => $counters,)*
                }
            }

            const fn version(self) -> Version {
                match self {
                    $(Self::$model => Version::$pmu,)*
                }
            }
        }
    };
}

/// The PMU's architecture.
enum Version {
    /// ARM11's, PMUv1, or not known to be later.
    V1,
    V2,
    V3,
    V3p1,
    /// PMUv3p1 or any later one, in a core that may lack AArch32.
    Later,
}

models! {
    CortexA35 "Cortex-A35", parts 0xD04, idcodes [0x0A], 6 counters, V3;
    CortexA53 "Cortex-A53", parts 0xD03, idcodes [0x03], 6 counters, V3;
    CortexA55 "Cortex-A55", parts 0xD05, idcodes [0x45], 6 counters, V3p1;
    CortexA57 "Cortex-A57", parts 0xD07, idcodes [0x01], 6 counters, V3;
    CortexA72 "Cortex-A72", parts 0xD08, idcodes [0x02], 6 counters, V3;
    CortexA73 "Cortex-A73", parts 0xD09, idcodes [0x04], 6 counters, V3;
    CortexA75 "Cortex-A75", parts 0xD0A, idcodes [], 6 counters, V3p1;
    CortexA76 "Cortex-A76", parts 0xD0B | 0xD0E, idcodes [0x0B], 6 counters, V3p1;
    CortexA77 "Cortex-A77", parts 0xD0D, idcodes [], 6 counters, V3p1;
    CortexA78 "Cortex-A78", parts 0xD41 | 0xD42 | 0xD4B, idcodes [], 6 counters, Later;
    CortexA510 "Cortex-A510", parts 0xD46, idcodes [], 6 counters, Later;
    CortexA520 "Cortex-A520", parts 0xD80 | 0xD88, idcodes [], 6 counters, Later;
    CortexA710 "Cortex-A710", parts 0xD47, idcodes [], 6 counters, Later;
    CortexA715 "Cortex-A715", parts 0xD4D, idcodes [], 6 counters, Later;
    CortexA720 "Cortex-A720", parts 0xD81 | 0xD89, idcodes [], 6 counters, Later;
    CortexA725 "Cortex-A725", parts 0xD87, idcodes [], 6 counters, Later;
    CortexX1 "Cortex-X1", parts 0xD44 | 0xD4C, idcodes [], 6 counters, Later;
    CortexX2 "Cortex-X2", parts 0xD48, idcodes [], 6 counters, Later;
    CortexX3 "Cortex-X3", parts 0xD4E, idcodes [], 6 counters, Later;
    CortexX4 "Cortex-X4", parts 0xD82, idcodes [], 6 counters, Later;
    CortexX925 "Cortex-X925", parts 0xD85, idcodes [], 6 counters, Later;
    NeoverseN1 "Neoverse N1", parts 0xD0C, idcodes [0x0C], 6 counters, V3p1;
    NeoverseN2 "Neoverse N2", parts 0xD49, idcodes [], 6 counters, Later;
    NeoverseN3 "Neoverse N3", parts 0xD8E, idcodes [], 6 counters, Later;
    NeoverseV1 "Neoverse V1", parts 0xD40, idcodes [], 6 counters, Later;
    NeoverseV2 "Neoverse V2", parts 0xD4F, idcodes [], 6 counters, Later;
    NeoverseV3 "Neoverse V3", parts 0xD83 | 0xD84, idcodes [], 6 counters, Later;
    CortexA7 "Cortex-A7", parts 0xC07, idcodes [0x07], 4 counters, V2;
    CortexA8 "Cortex-A8", parts 0xC08, idcodes [0x00], 4 counters, V1;
    CortexA9 "Cortex-A9", parts 0xC09, idcodes [0x09], 6 counters, V1;
    CortexA15 "Cortex-A15", parts 0xC0F, idcodes [0x0F], 6 counters, V2;
    CortexR4 "Cortex-R4/R5", parts 0xC14 | 0xC15, idcodes [0x14 0x15], 3 counters, V1;
    Arm1176 "ARM1176", parts 0xB36 | 0xB56 | 0xB76, idcodes [], 2 counters, V1;
    Armv7 "ARMv7", parts 0xC00..=0xCFF, idcodes [], 4 counters, V1;
    Armv8 "ARMv8", parts 0xD00..=0xDFF, idcodes [], 6 counters, Later;
}

impl Model {
    /// The highest number that the event field holds.
    pub const fn last_event(self) -> u16 {
        match self.version() {
            Version::V1 | Version::V2 => 0xFF,
            Version::V3 => 0x3FF,
            Version::V3p1 | Version::Later => 0xFFFF,
        }
    }

    /// Whether the PMU is PMUv3, as in every ARMv8 and ARMv9 core.
    pub const fn is_armv8(self) -> bool {
        !matches!(self.version(), Version::V1 | Version::V2)
    }

    /// Whether it is sure to have AArch32, and with it the cycle counter's divider.
    pub const fn has_aarch32(self) -> bool {
        !matches!(self.version(), Version::Later)
    }

    /// Whether it is known to have filters, which count an event in some [`Modes`](crate::Modes) only.
    pub const fn has_modes(self) -> bool {
        !matches!(self.version(), Version::V1)
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
