//! How much a count grew, and how much it may.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

/// A count's growth in percent. From zero it is infinite, which JSON writes as `null`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
pub struct Change(f64);

impl Change {
    /// The change between two counts, neither of which is negative.
    pub fn between(before: f64, after: f64) -> Self {
        Self(if before == after { 0.0 } else { 100.0 * (after - before) / before })
    }

    /// Negative if the count fell.
    pub fn percent(self) -> f64 {
        self.0
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = if self.0.is_finite() { format!("{:+.2}%", self.0) } else { "new".into() };
        f.pad(&text)
    }
}

/// The most that a count may grow, in percent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Limit(f64);

impl Limit {
    /// A change of exactly the limit is allowed.
    pub fn is_passed_by(self, change: Change) -> bool {
        change.0 > self.0
    }
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let percent = text.strip_suffix('%').unwrap_or(text).trim_end().parse::<f64>().ok();
        let valid = percent.filter(|percent| percent.is_finite() && percent.is_sign_positive());
        valid.map(Self).ok_or("give a percentage of 0 or more, such as 3 or 2.5%")
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}%", self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_read_as_people_type_it_or_refused() {
        for (typed, clean) in [("3", "3%"), (" 2.5 %\r\n", "2.5%"), ("+0", "0%")] {
            assert_eq!(typed.parse::<Limit>().unwrap().to_string(), clean);
        }
        for typed in ["", "%", "-1", "NaN", "inf", "1e999", "2,5", "3%%", "three"] {
            assert!(typed.parse::<Limit>().is_err(), "{typed}");
        }
    }

    #[test]
    fn only_growth_beyond_the_limit_passes_it() {
        let passes = |before, after| Limit(3.0).is_passed_by(Change::between(before, after));
        assert!(passes(1e6, 1_030_001.0) && passes(0.0, 1.0));
        assert!(!passes(1e6, 1_030_000.0) && !passes(100.0, 0.0) && !passes(0.0, 0.0));
    }

    #[test]
    fn a_change_from_zero_has_no_figure() {
        let changes = [(200.0, 210.0), (4.0, 3.0), (0.0, 1.0)].map(|(a, b)| Change::between(a, b));
        assert_eq!(changes.map(|change| format!("{change:>7}")), [" +5.00%", "-25.00%", "    new"]);
        assert_eq!(serde_json::to_string(&changes).unwrap(), "[5.0,-25.0,null]");
    }
}
