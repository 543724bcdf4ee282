//! The guide's example.

use std::hint::black_box;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut pmu = pmuboot_counters::Pmu::open().map_err(|error| error.to_string())?;
    pmu.select(&[pmu.model().event("instructions")?])?;
    let sample = pmu.measure(|| _ = (0..10_000_u32).map(black_box).sum::<u32>())?;
    println!("{} cycles, {} instructions", sample.cycles, sample.events()[0]);
    Ok(())
}
