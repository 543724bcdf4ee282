//! One event of one thread, on whichever kind of core it runs.

use pmuboot_counters::perf::{Attributes, Descriptor, Errno, Target};

pub struct Gauge {
    /// One for each kind of core. They are pinned: perf gives each a counter all the time, or fails its reads.
    events: Vec<Descriptor>,
    taken: u64,
    /// What a trap adds on a core that cannot leave the kernel out. `None` until that has been measured.
    trap_cost: Option<u64>,
}

impl Gauge {
    pub fn open(events: impl Iterator<Item = Attributes>, target: Target) -> Result<Self, Errno> {
        let events = events.map(|event| event.pinned().open(target, None)).collect::<Result<_, _>>()?;
        Ok(Self { events, taken: 0, trap_cost: None })
    }

    pub fn first(&self) -> &Descriptor {
        &self.events[0]
    }

    pub fn total(&self) -> Result<u64, Errno> {
        self.events.iter().map(|event| Ok(event.read()?.count)).sum()
    }

    /// What the program has counted since the last call, which was one trap ago.
    pub fn take(&mut self) -> Result<u64, Errno> {
        Ok(self.take_all()?.saturating_sub(self.trap_cost.unwrap_or(0)))
    }

    /// Learns from a trap before which the program did nothing.
    pub fn time_an_empty_trap(&mut self) -> Result<(), Errno> {
        let cost = self.take_all()?;
        self.trap_cost = Some(self.trap_cost.map_or(cost, |least| least.min(cost)));
        Ok(())
    }

    fn take_all(&mut self) -> Result<u64, Errno> {
        let total = self.total()?;
        Ok(total.saturating_sub(std::mem::replace(&mut self.taken, total)))
    }
}
