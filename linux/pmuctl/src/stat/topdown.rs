//! Where a core's time went.
//!
//! The formulas over issue slots are the first level of Arm's top-down method, from
//! <https://gitlab.arm.com/telemetry-solution/telemetry-solution>.

use anyhow::{Context, Result};
use pmuboot_counters::{Event, Model};
use pmuboot_system::cores;

use super::meter::{Cores, Meter};
use super::report::Share;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Slots(Slots),
    /// The events that add up to the cycles stalled in the front end, and in the back end.
    Stalls(&'static [&'static str], &'static [&'static str]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slots {
    per_cycle: f64,
    /// Counts what follows a wrong guess. Those cycles show as stalls, but belong to speculation.
    flush: &'static str,
    /// The cycles that each such count takes from the front end's stalls, and from the back end's.
    flush_cycles: [f64; 2],
    /// The slots in each cycle that are wrongly counted as stalled in the front end.
    surplus: f64,
}

const STALLS: [Method; 3] = [
    Method::Stalls(&["STALL_FRONTEND"], &["STALL_BACKEND"]),
    // The Cortex-A53 and A35 count each cause apart.
    Method::Stalls(
        &["OTHER_IQ_DEP_STALL", "IC_DEP_STALL", "IUTLB_DEP_STALL", "DECODE_DEP_STALL"],
        &["OTHER_INTERLOCK_STALL", "AGU_DEP_STALL", "SIMD_DEP_STALL", "LD_DEP_STALL", "ST_DEP_STALL"],
    ),
    Method::Stalls(&["STALL_FRONTEND"], &[]),
];

impl Slots {
    fn of(model: Model, midr: Option<u32>) -> Option<Self> {
        const VARIANT_AND_REVISION: u32 = 0x00F0_000F;
        const R0P3: u32 = 3;
        let slots = |per_cycle, flush, flush_cycles| Self { per_cycle, flush, flush_cycles, surplus: 0.0 };
        Some(match model {
            Model::NeoverseV1 => slots(8.0, "BR_MIS_PRED", [4.0, 0.0]),
            Model::NeoverseV2 => slots(8.0, "BR_MIS_PRED", [1.0, 3.0]),
            Model::NeoverseV3 => slots(10.0, "STALL_FRONTEND_FLUSH", [1.0, 0.0]),
            Model::NeoverseN2 => Self {
                surplus: if midr? & VARIANT_AND_REVISION < R0P3 { 1.0 } else { 0.0 },
                ..slots(5.0, "BR_MIS_PRED", [1.0, 3.0])
            },
            Model::NeoverseN3 => slots(5.0, "STALL_FRONTEND_FLUSH", [1.0, 0.0]),
            _ => return None,
        })
    }

    fn fractions(self, per_cycle: impl Fn(&str) -> Option<f64>) -> Option<Vec<(&'static str, f64)>> {
        let of_slots = |name, surplus: f64| Some((per_cycle(name)? - surplus) / self.per_cycle);
        let [front_flush, back_flush] = {
            let flushes = per_cycle(self.flush)?;
            self.flush_cycles.map(|cycles| cycles * flushes)
        };
        let issued = 1.0 - of_slots("STALL_SLOT", self.surplus)?;
        let kept = per_cycle("OP_RETIRED")? / per_cycle("OP_SPEC").filter(|&operations| operations > 0.0)?;
        Some(vec![
            ("frontend bound", of_slots("STALL_SLOT_FRONTEND", self.surplus)? - front_flush),
            ("backend bound", of_slots("STALL_SLOT_BACKEND", 0.0)? - back_flush),
            ("bad speculation", issued * (1.0 - kept) + front_flush + back_flush),
            ("retiring", issued * kept),
        ])
    }
}

impl Method {
    /// The best one whose events can all be counted. A hypervisor may hide some.
    pub fn choose(meter: &dyn Meter, Cores { model, first, .. }: &Cores) -> Result<Self> {
        let named = |method: &Self| method.names().iter().all(|name| model.event(name).is_ok());
        let check = |method: Self| {
            let mut events = method.events(*model).into_iter().zip(method.names());
            events
                .try_for_each(|(event, name)| meter.check(event.in_modes(meter.modes()), name))
                .map(|()| method)
        };
        let methods = Slots::of(*model, cores::midr(*first)).map(Self::Slots).into_iter().chain(STALLS);
        let best = methods.filter(named).map(check).reduce(|best, next| best.or(next));
        best.with_context(|| format!("--topdown needs events for stalls, and the {model} has none"))?
    }

    fn names(self) -> Vec<&'static str> {
        match self {
            Self::Slots(Slots { flush, .. }) => {
                vec![
                    "STALL_SLOT_FRONTEND",
                    "STALL_SLOT_BACKEND",
                    "STALL_SLOT",
                    "OP_SPEC",
                    "OP_RETIRED",
                    flush,
                ]
            }
            Self::Stalls(front, back) => [front, back].concat(),
        }
    }

    pub fn events(self, model: Model) -> Vec<Event> {
        self.names().into_iter().filter_map(|name| model.event(name).ok()).collect()
    }

    /// From each counter's median, by its name. Empty if one is missing.
    pub fn shares(self, median: impl Fn(&str) -> Option<u64>) -> Vec<Share> {
        let cycles = median("cycles").filter(|&cycles| cycles > 0);
        let per_cycle = |name: &str| Some(median(name)? as f64 / cycles? as f64);
        let (fractions, of) = match self {
            Self::Slots(slots) => (slots.fractions(per_cycle), "slots"),
            Self::Stalls(front, back) => {
                let ends = [("frontend stalled", front), ("backend stalled", back)];
                let sum = |(end, names): (_, &[&str])| {
                    Some((end, names.iter().map(|name| per_cycle(name)).sum::<Option<f64>>()?))
                };
                (ends.into_iter().filter(|(_, names)| !names.is_empty()).map(sum).collect(), "cycles")
            }
        };
        // Arm's corrections are estimates, and can take a small share below zero.
        let share =
            |(name, fraction): (_, f64)| Share { name, percent: 100.0 * fraction.clamp(0.0, 1.0), of };
        fractions.into_iter().flatten().map(share).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn percentages(method: Method, counts: &[u64]) -> Vec<String> {
        let names = [vec!["cycles"], method.names()].concat();
        let shares = method.shares(|name| counts.get(names.iter().position(|its| *its == name)?).copied());
        shares.iter().map(|share| format!("{:.1}", share.percent)).collect()
    }

    #[test]
    fn each_neoverse_gets_arms_formulas_over_events_that_it_has() {
        let counts = [1000, 2000, 1000, 3000, 2000, 1500, 10];
        for (model, midr, expected) in [
            (Model::NeoverseV1, 0x411F_D401, ["21.0", "12.5", "19.6", "46.9"]),
            (Model::NeoverseV2, 0x410F_D4F0, ["24.0", "9.5", "19.6", "46.9"]),
            (Model::NeoverseV3, 0x410F_D841, ["19.0", "10.0", "18.5", "52.5"]),
            (Model::NeoverseN2, 0x410F_D490, ["19.0", "17.0", "19.0", "45.0"]),
            (Model::NeoverseN2, 0x410F_D493, ["39.0", "17.0", "14.0", "30.0"]),
            (Model::NeoverseN3, 0x410F_D8E0, ["39.0", "20.0", "11.0", "30.0"]),
        ] {
            let method = Method::Slots(Slots::of(model, Some(midr)).unwrap());
            assert_eq!(percentages(method, &counts), expected, "{model}");
            assert_eq!(method.events(model).len(), 6, "{model}");
            assert!(percentages(method, &[1000, 0, 0, 0, 0, 0, 0]).is_empty());
        }
    }

    #[test]
    fn other_cores_get_their_stalls() {
        assert_eq!(Slots::of(Model::CortexA76, Some(0x414F_D0B1)), None);
        assert_eq!(percentages(STALLS[0], &[1000, 125, 400]), ["12.5", "40.0"]);
        assert_eq!(percentages(STALLS[1], &[1000, 1, 2, 3, 4, 10, 20, 30, 40, 50]), ["1.0", "15.0"]);
        assert_eq!(percentages(STALLS[2], &[1000, 125]), ["12.5"]);
        assert_eq!([Model::CortexA53, Model::CortexA35].map(|model| STALLS[1].events(model).len()), [9; 2]);
    }
}
