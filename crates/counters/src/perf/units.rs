//! The PMUs that the kernel drives: one for each kind of core.

use super::attributes::Attributes;
use crate::events::{Event, Model};
use crate::system_calls::{File, Folder};

const SOURCES: &str = "/sys/bus/event_source/devices";
const MAX_CORES: usize = 1024;

/// The PMU of one kind of core, as perf knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    kind: u32,
    name: [u8; 48],
    cores: [u64; MAX_CORES / 64],
}

/// Every [`Unit`], in no order. There is none if the kernel has no driver for the PMU, or /sys is not mounted.
pub fn units() -> impl Iterator<Item = Unit> {
    let mut folder = Folder::open(format_args!("{SOURCES}"));
    core::iter::from_fn(move || {
        loop {
            if let Some(unit) = Unit::named(folder.as_mut()?.next_name()?) {
                return Some(unit);
            }
        }
    })
}

/// Whether `kernel.perf_user_access` lets threads read their own counters.
pub fn grants_direct_reads() -> bool {
    let file = File::open(format_args!("/proc/sys/kernel/perf_user_access"));
    file.is_ok_and(|file| file.text(&mut [0; 8]) == Some("1"))
}

impl Unit {
    /// Only the drivers whose names start with `armv` take Arm's event numbers.
    fn named(name: &str) -> Option<Self> {
        name.strip_prefix("armv")?;
        let text = &mut [0; 4096];
        let open = |file| File::open(format_args!("{SOURCES}/{name}/{file}")).ok();
        let kind = open("type")?.text(text)?.parse().ok()?;
        let mut unit = Self { kind, name: [0; _], cores: core_set(open("cpus")?.text(text)?)? };
        unit.name.get_mut(..name.len())?.copy_from_slice(name.as_bytes());
        Some(unit)
    }

    /// The driver's name for it, such as `armv8_cortex_a53`.
    pub fn name(&self) -> &str {
        str::from_utf8(&self.name).unwrap_or_default().trim_end_matches('\0')
    }

    /// Its `type` in `perf_event_attr`.
    pub fn kind(&self) -> u32 {
        self.kind
    }

    /// Whether it is the PMU of this core.
    pub fn has_core(&self, core: usize) -> bool {
        self.cores.get(core / 64).is_some_and(|word| word >> (core % 64) & 1 == 1)
    }

    /// Its cores, in rising order.
    pub fn cores(&self) -> impl Iterator<Item = usize> {
        (0..MAX_CORES).filter(|&core| self.has_core(core))
    }

    /// The core that names its events: by MIDR where the kernel shows that, and else by the driver's name.
    pub fn model(&self) -> Model {
        let midr = self.cores().find_map(|core| {
            let path = format_args!("/sys/devices/system/cpu/cpu{core}/regs/identification/midr_el1");
            u32::from_str_radix(File::open(path).ok()?.text(&mut [0; 32])?.strip_prefix("0x")?, 16).ok()
        });
        midr.and_then(Model::from_midr).unwrap_or_else(|| model_by_driver(self.name()))
    }

    /// The event that gets the cycle counter, if that is free.
    pub fn cycles(&self) -> Attributes {
        const CPU_CYCLES: u64 = 0x11;
        const BEFORE_PMUV3: u64 = 0xFF;
        Attributes::new(self.kind, if self.is_pmuv3() { CPU_CYCLES } else { BEFORE_PMUV3 })
    }

    /// An event of this unit's [`model`](Self::model), in the event's modes. One that the core lacks counts 0.
    pub fn event(&self, event: Event) -> Attributes {
        Attributes::new(self.kind, event.number().into()).in_modes(event.modes())
    }

    /// Whether the core says that it has `event`. The kernel passes that on for most of PMUv3's common events.
    pub fn advertises(&self, event: Event) -> Option<bool> {
        const SW_INCR: u16 = 0x00;
        const CHAIN: u16 = 0x1E;
        if !self.is_pmuv3() || matches!(event.number(), SW_INCR | CHAIN | 0x40..) {
            return None;
        }
        let unit = self.name();
        let mut folder = Folder::open(format_args!("{SOURCES}/{unit}/events"))?;
        let mut listed = None;
        while listed != Some(true)
            && let Some(name) = folder.next_name()
        {
            let number = || {
                let file = File::open(format_args!("{SOURCES}/{unit}/events/{name}")).ok()?;
                u16::from_str_radix(file.text(&mut [0; 32])?.strip_prefix("event=0x")?, 16).ok()
            };
            listed = number().map(|number| number == event.number()).or(listed);
        }
        listed
    }

    fn is_pmuv3(&self) -> bool {
        !["armv6", "armv7"].iter().any(|prefix| self.name().starts_with(prefix))
    }
}

fn model_by_driver(name: &str) -> Model {
    let (architecture, core) = name.split_once('_').unwrap_or((name, ""));
    let spelled = |model: &&Model| {
        let fold = |byte: u8| if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase() } else { b'_' };
        model.name().bytes().map(fold).eq(core.bytes())
    };
    Model::ALL.iter().find(spelled).copied().unwrap_or(match architecture {
        "armv6" => Model::Arm1176,
        "armv7" => Model::Armv7,
        _ => Model::Armv8,
    })
}

/// Reads a list such as `0-3,6`.
fn core_set(list: &str) -> Option<[u64; MAX_CORES / 64]> {
    let mut set = [0; _];
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        for core in first.parse::<usize>().ok()?..=last.parse().ok()? {
            *set.get_mut(core / 64)? |= 1 << (core % 64);
        }
    }
    Some(set)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_cores_is_read_or_refused() {
        assert_eq!(core_set("0-3,6,64-65").unwrap()[..3], [0b100_1111, 0b11, 0]);
        for list in ["", "0-", "x", "0-1024"] {
            assert_eq!(core_set(list), None, "{list}");
        }
    }

    #[test]
    fn a_driver_names_its_core_or_its_architecture() {
        for (name, model) in [
            ("armv7_cortex_a7", Model::CortexA7),
            ("armv8_neoverse_n1", Model::NeoverseN1),
            ("armv6_1176", Model::Arm1176),
            ("armv7_krait", Model::Armv7),
            ("armv8_pmuv3_0", Model::Armv8),
        ] {
            assert_eq!(model_by_driver(name), model);
        }
    }
}
