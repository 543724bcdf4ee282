//! What the firmware tells the OS about itself, so that no diagnosis has to guess.

/// Properties of the device tree's `/chosen`.
pub mod chosen {
    /// The board's name. It is there only if the monitor stays, and so proves that an SMC is safe.
    pub const BOARD: &str = "pmuboot,board";
    /// Why the monitor did not start.
    pub const DECLINED: &str = "pmuboot,declined";
    /// The release that made the image. Releases up to 0.1.0 do not say.
    pub const VERSION: &str = "pmuboot,version";
    /// The image's [options block](crate::block), as it is, even if damaged.
    pub const OPTIONS: &str = "pmuboot,options";
}

/// The same under UEFI, where there may be no tree: volatile variables, whose text is ASCII with no terminator.
pub mod efi {
    /// The variables' vendor, and the configuration table that marks an installed monitor: the service's UID.
    pub const GUID: &str = "50d05246-8bca-4563-8298-4dbe5f809a2c";
    /// As [`chosen::BOARD`](super::chosen::BOARD).
    pub const BOARD: &str = "PmubootBoard";
    /// As [`chosen::DECLINED`](super::chosen::DECLINED).
    pub const DECLINED: &str = "PmubootDeclined";
    /// As [`chosen::VERSION`](super::chosen::VERSION).
    pub const VERSION: &str = "PmubootVersion";
    /// As [`chosen::OPTIONS`](super::chosen::OPTIONS).
    pub const OPTIONS: &str = "PmubootOptions";
    /// On the program's own partition. An image with [`Mode::ONCE`](crate::block::Mode::ONCE) starts the
    /// monitor only after it has deleted this file.
    pub const TRY_MARKER: &str = r"\EFI\pmuboot\try";
}

/// Whether a `compatible` string names the cores' PMU, and not one such as `arm,dsu-pmu` that counts for
/// another part of the chip.
pub fn is_core_pmu(compatible: &[u8]) -> bool {
    const FAMILIES: &[&[u8]] = &[
        b"arm,cortex-",
        b"arm,neoverse-",
        b"arm,c1-",
        b"arm,rainier-",
        b"arm,arm11",
        b"arm,armv8-",
        b"apm,potenza-",
        b"brcm,vulcan-",
        b"cavium,thunder-",
        b"nvidia,carmel-",
        b"nvidia,denver-",
        b"qcom,krait-",
        b"qcom,kryo-",
        b"qcom,scorpion-",
        b"samsung,mongoose-",
    ];
    // The loader asks this of every node, and few get past their last byte.
    matches!(compatible, [.., b'-', b'p', b'm', b'u'] | [.., b'-', b'p', b'm', b'u', b'v', b'3'])
        && FAMILIES.iter().any(|family| compatible.starts_with(family))
}

/// The `compatible` strings of a PSCI whose function IDs are the standard ones, newest first.
pub const STANDARD_PSCI: [&str; 2] = ["arm,psci-1.0", "arm,psci-0.2"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cores_pmu_is_told_from_the_others() {
        for name in ["arm,armv8-pmuv3", "arm,cortex-a53-pmu", "arm,rainier-pmu", "qcom,kryo-pmu"] {
            assert!(is_core_pmu(name.as_bytes()), "{name}");
        }
        for name in ["arm,dsu-pmu", "arm,smmu-v3-pmcg", "arm,cortex-a53", "rockchip,rk3588-pmu"] {
            assert!(!is_core_pmu(name.as_bytes()), "{name}");
        }
    }
}
