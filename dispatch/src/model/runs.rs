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

    /// Counts those that earlier processes timed at one size.
    pub fn restore(&self, samples: u64) {
        let counted =
            |runs: u8| Some(u64::from(runs).saturating_add(samples).min(AGAIN.into()) as u8);
        let _ = self.0.fetch_update(Relaxed, Relaxed, counted);
    }

    /// Whether there is more than such a first run.
    pub fn is_again(&self) -> bool {
        self.0.load(Relaxed) >= AGAIN
    }
}
