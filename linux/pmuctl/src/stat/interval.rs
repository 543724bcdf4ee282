//! How sure a change between two sets of samples is.
//!
//! Counts are skewed and have outliers, so this assumes no distribution. It takes the ratio of every new sample
//! to every old one, and cuts off as many at each end as the Mann-Whitney test allows (Hodges and Lehmann).

use pmuboot_compare::Change;

/// The normal distribution's 97.5th percentile, for 95% confidence.
const Z: f64 = 1.959_964;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: Change,
    pub high: Change,
    /// False if there are too few samples for 95%, and the interval is merely their whole range.
    pub confident: bool,
}

impl Interval {
    /// Neither set is empty.
    pub fn between(before: &[u64], after: &[u64]) -> Self {
        let (n, m) = (before.len() as f64, after.len() as f64);
        let rank = (n * m / 2.0 - Z * (n * m * (n + m + 1.0) / 12.0).sqrt()) as u64;
        let (confident, rank) = (rank > 0, rank.max(1));
        let mut after = after.to_vec();
        after.sort_unstable();
        let change = |rank| {
            let (before, after) = pair_at(rank, before, &after);
            Change::between(before as f64, after as f64)
        };
        let pairs = before.len() as u64 * after.len() as u64;
        Self { low: change(rank), high: change(pairs + 1 - rank), confident }
    }
}

fn ratio(before: u64, after: u64) -> f64 {
    if before == after { 1.0 } else { after as f64 / before as f64 }
}

/// The pair with the `rank`th least ratio, from 1. There may be too many to list, so this searches for the ratio.
fn pair_at(rank: u64, before: &[u64], sorted: &[u64]) -> (u64, u64) {
    let up_to = |old, bits| &sorted[..sorted.partition_point(|&new| ratio(old, new) <= f64::from_bits(bits))];
    // Floats that are not negative have the order of their bits.
    let (mut low, mut high) = (0, f64::INFINITY.to_bits());
    while low < high {
        let middle = low.midpoint(high);
        if before.iter().map(|&old| up_to(old, middle).len() as u64).sum::<u64>() < rank {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    let nearest = before.iter().filter_map(|&old| Some((old, *up_to(old, low).last()?)));
    nearest.max_by(|a, b| ratio(a.0, a.1).total_cmp(&ratio(b.0, b.1))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts near `level`, with 2% of noise, and one in ten far too high.
    fn noisy(seed: &mut u64, level: f64) -> Vec<u64> {
        let mut random = || {
            *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (*seed >> 11) as f64 / (1u64 << 53) as f64
        };
        (0..10)
            .map(|_| (level * (1.0 + 0.02 * random()) * if random() < 0.1 { 1.8 } else { 1.0 }) as u64)
            .collect()
    }

    #[test]
    fn ten_samples_each_give_the_24th_ratio_from_either_end_as_the_tables_do() {
        let (before, after) = (noisy(&mut 1, 1e6), noisy(&mut 2, 1.1e6));
        let change = |old: u64| after.iter().map(move |&new| Change::between(old as f64, new as f64));
        let mut all: Vec<_> = before.iter().copied().flat_map(change).collect();
        all.sort_by(|a, b| a.partial_cmp(b).unwrap());
        assert_eq!(
            Interval::between(&before, &after),
            Interval { low: all[23], high: all[76], confident: true }
        );
    }

    #[test]
    fn noise_is_seldom_called_a_change_and_five_percent_is_found_through_it() {
        let mut seed = 7;
        let mut trials = |level| -> Vec<_> {
            (0..400).map(|_| Interval::between(&noisy(&mut seed, 1e6), &noisy(&mut seed, level))).collect()
        };
        let (same, slower) = (trials(1e6), trials(1.05e6));
        let changed = same.iter().filter(|found| found.low.percent() > 0.0 || found.high.percent() < 0.0);
        assert!(changed.count() <= 30 && same.iter().all(|found| found.low.percent() < 3.0));
        assert!(slower.iter().filter(|found| found.low.percent() > 3.0).count() >= 340);
    }

    #[test]
    fn zeros_and_single_samples_have_an_interval_too() {
        let shown = |before: &[u64], after: &[u64]| {
            let Interval { low, high, confident } = Interval::between(before, after);
            format!("{low} {high} {confident}")
        };
        assert_eq!(shown(&[0; 4], &[0; 4]), "+0.00% +0.00% true");
        assert_eq!(shown(&[0, 4], &[0, 2]), "-100.00% new false");
        assert_eq!(shown(&[100], &[103]), "+3.00% +3.00% false");
    }
}
