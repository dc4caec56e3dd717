//! How far each variant is past its first run, which may have been all set-up.
//!
//! It may have loaded a library or built a table, so its time says little until there is another.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::history::DISASTER_SECONDS;

const AGAIN: u8 = 2;

/// A variant's timed runs, at any size and in any class, counted up to two.
#[derive(Debug, Default)]
pub(crate) struct Runs(AtomicU8);

impl Runs {
    /// Counts one. True if it is the first, and short enough to have been all set-up.
    pub fn count(&self, seconds: f64) -> bool {
        let step = if seconds < DISASTER_SECONDS { 1 } else { AGAIN };
        let counted = |runs: u8| (runs < AGAIN).then_some(runs + step);
        self.0.fetch_update(Relaxed, Relaxed, counted) == Ok(0) && step == 1
    }

    /// Notes that an earlier process has timed it more than once.
    pub fn restore(&self) {
        self.0.store(AGAIN, Relaxed);
    }

    /// Whether its first run is all that there is.
    pub fn is_once(&self) -> bool {
        self.0.load(Relaxed) == 1
    }

    /// Whether there is more than that.
    pub fn is_again(&self) -> bool {
        self.0.load(Relaxed) >= AGAIN
    }
}
