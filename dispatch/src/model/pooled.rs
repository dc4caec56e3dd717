//! What one variant has shown in this process, over all sizes and classes.
//!
//! Each size has its own estimate, and would have to meet a variant's slow calls for itself, twice,
//! to believe in them. So one with few samples borrows the tail of all sizes together.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::history::DISASTER_SECONDS;
use super::sums::{LEAST_SAMPLES, SLOW};
use crate::sync::Float;

/// A slow call is pooled only if it is so many seconds over. Less is often an interrupt or a cold cache.
pub(super) const SLOW_SECONDS: f64 = 1e-3;

#[derive(Debug, Default)]
pub(super) struct Pooled {
    /// How many runs have been timed, up to two.
    runs: AtomicU8,
    samples: Float,
    slow_calls: Float,
    /// By how many times their usual length the slow calls were over, in all and at most.
    excess: Float,
    largest: Float,
}

impl Pooled {
    /// Counts a timed run. True if it is the first, and short enough to have been all set-up.
    pub fn count_run(&self, seconds: f64) -> bool {
        let step = if seconds < DISASTER_SECONDS { 1 } else { 2 };
        let counted = |runs: u8| (runs < 2).then_some(runs + step);
        self.runs.fetch_update(Relaxed, Relaxed, counted) == Ok(0) && step == 1
    }

    /// Whether all that is known of it is a run that may have been all set-up.
    pub fn has_run_once(&self) -> bool {
        self.runs.load(Relaxed) == 1
    }

    /// Whether more than that has been timed.
    pub fn has_run_again(&self) -> bool {
        self.runs.load(Relaxed) > 1
    }

    /// Adds a sample from a size where it takes `usual` seconds. A slow one counts by its `weight`.
    pub fn add(&self, seconds: f64, usual: f64, weight: f64) {
        self.samples.add(1.0);
        if seconds > SLOW * usual && seconds - usual > SLOW_SECONDS {
            let excess = (seconds / usual - 1.0) * weight;
            self.slow_calls.add(weight);
            self.excess.add(excess);
            self.largest.set(self.largest.get().max(excess));
        }
    }

    /// The share that slow calls would add to the usual time at a size with so many samples. It has
    /// halved by the time that the size should have met one of its own.
    pub fn tail(&self, own_samples: u64) -> f64 {
        let recurring = (self.excess.get() - self.largest.get()).max(0.0);
        let samples = self.samples.get().max(LEAST_SAMPLES);
        recurring / (samples + own_samples as f64 * self.slow_calls.get())
    }
}
