//! Instructions per cycle and miss rates, where both counts are there.

use serde::Serialize;

const IPC: &str = "instructions per cycle";
/// A name, what is counted, and what it is a part of. Of several rows with one name, the first that can
/// be had serves.
const RATIOS: &[(&str, &str, &str)] = &[
    (IPC, "INST_RETIRED", "cycles"),
    (IPC, "INST_RETIRED", "CPU_CYCLES"),
    ("branch miss rate", "BR_MIS_PRED_RETIRED", "BR_RETIRED"),
    ("branch miss rate", "BR_MIS_PRED", "BR_PRED"),
    ("branch miss rate", "BR_MIS_PRED", "BR_RETIRED"),
    ("branch miss rate", "BR_MIS_PRED", "PC_WRITE_RETIRED"),
    ("L1 data cache miss rate", "L1D_CACHE_REFILL", "L1D_CACHE"),
    ("L1 data cache read miss rate", "L1D_CACHE_REFILL_RD", "L1D_CACHE_RD"),
    ("L1 instruction cache miss rate", "L1I_CACHE_REFILL", "L1I_CACHE"),
    ("L2 cache miss rate", "L2D_CACHE_REFILL", "L2D_CACHE"),
    ("L3 cache miss rate", "L3D_CACHE_REFILL", "L3D_CACHE"),
    ("last-level cache read miss rate", "LL_CACHE_MISS_RD", "LL_CACHE_RD"),
    ("L1 data TLB miss rate", "L1D_TLB_REFILL", "L1D_TLB"),
    ("L1 instruction TLB miss rate", "L1I_TLB_REFILL", "L1I_TLB"),
    ("L2 TLB miss rate", "L2D_TLB_REFILL", "L2D_TLB"),
];

#[derive(Debug, PartialEq, Serialize)]
pub struct Ratio {
    pub name: &'static str,
    pub value: f64,
    pub numerator: String,
    pub denominator: String,
}

impl Ratio {
    pub fn cells(&self) -> Vec<String> {
        let value = if self.name == IPC {
            format!("{:.2}", self.value)
        } else {
            format!("{:.2}%", 100.0 * self.value)
        };
        vec![self.name.into(), value, format!("{} / {}", self.numerator, self.denominator)]
    }
}

/// From each counter's median, by its name. Both counts of a ratio cover the same modes.
pub fn among(median: impl Fn(&str) -> Option<u64>) -> Vec<Ratio> {
    let of_modes = |modes| {
        let ratio = |&(name, numerator, denominator): &(&'static str, &str, &str)| {
            let (numerator, denominator) = (format!("{numerator}{modes}"), format!("{denominator}{modes}"));
            let value = median(&numerator)? as f64 / median(&denominator).filter(|&count| count > 0)? as f64;
            Some(Ratio { name, value, numerator, denominator })
        };
        let mut ratios: Vec<_> = RATIOS.iter().filter_map(ratio).collect();
        ratios.dedup_by_key(|ratio| ratio.name);
        ratios
    };
    ["", ":u", ":k"].into_iter().flat_map(of_modes).collect()
}

#[cfg(test)]
mod tests {
    use pmuboot_counters::Model;

    use super::*;

    fn shown(medians: &[(&str, u64)]) -> Vec<String> {
        let median = |name: &str| medians.iter().find(|(its, _)| *its == name).map(|&(_, median)| median);
        among(median).iter().map(|ratio| ratio.cells().join(" ")).collect()
    }

    #[test]
    fn a_ratio_needs_both_counts_in_the_same_modes() {
        let counts = [("cycles", 200), ("CPU_CYCLES", 201), ("INST_RETIRED", 300), ("INST_RETIRED:u", 100)];
        assert_eq!(shown(&counts), ["instructions per cycle 1.50 INST_RETIRED / cycles"]);
        let misses = [("L1D_CACHE_REFILL:k", 5), ("L1D_CACHE:k", 200), ("BR_MIS_PRED", 1), ("BR_PRED", 0)];
        assert_eq!(shown(&misses), ["L1 data cache miss rate 2.50% L1D_CACHE_REFILL:k / L1D_CACHE:k"]);
    }

    #[test]
    fn every_name_is_an_events_and_perfs_pairs_give_a_rate_on_every_core() {
        for name in RATIOS.iter().flat_map(|&(_, numerator, denominator)| [numerator, denominator]) {
            assert!(Model::ALL.iter().any(|model| model.event(name).is_ok()), "{name}");
        }
        for model in Model::ALL {
            for pair in [["branch-misses", "branches"], ["cache-misses", "cache-references"]] {
                if let [Some(misses), Some(all)] = pair.map(|alias| model.describe(model.event(alias).ok()?))
                {
                    assert_eq!(shown(&[(misses.name, 1), (all.name, 2)]).len(), 1, "{model}: {pair:?}");
                }
            }
        }
    }
}
