//! Decides what a 32-bit counter counted between two readings.

use crate::error::Error;

/// The range of a 32-bit counter.
pub(crate) const LAP: u64 = 1 << 32;

/// Two readings of a counter, and the evidence of what happened in between.
pub(crate) struct Interval {
    pub start: u32,
    pub end: u32,
    /// Whether it overflowed, if there is a flag that can be trusted.
    pub overflowed: Option<bool>,
    /// The most that it can have counted, if there is a second clock.
    pub limit: Option<u64>,
}

impl Interval {
    pub fn count(&self) -> Result<u64, Error> {
        let delta = u64::from(self.end.wrapping_sub(self.start));
        let went_back = self.end < self.start;
        // How many whole laps there was time for, besides `delta`.
        let laps = match self.limit.map(|limit| limit.checked_sub(delta)) {
            Some(None) if went_back => return Err(Error::Reset),
            spare => spare.map(|spare| spare.unwrap_or(0) / LAP),
        };
        match (self.overflowed, went_back, laps) {
            (Some(false), true, _) => Err(Error::Reset),
            (Some(false), false, _) => Ok(delta),
            // It overflowed and yet stands higher: a whole lap at least, or it was written.
            (Some(true), false, Some(0)) => Err(Error::Reset),
            (Some(true), false, Some(1)) => Ok(delta + LAP),
            (Some(true), false, _) => Err(Error::Overflowed),
            (_, _, None | Some(0)) => Ok(delta),
            (_, _, Some(_)) => Err(Error::Overflowed),
        }
    }
}
