//! Lends a candidate's slow calls to the sizes beside those where they happened.
//!
//! Each size has its own estimate. It would have to meet the slow calls for itself, twice, to believe
//! in them, and a few lucky samples would make the candidate its leader until then.

use std::sync::atomic::Ordering::Relaxed;

use super::sums::LEAST_SAMPLES;
use super::{Bucket, Cell, Costs};

/// Slow calls are lent so many sizes up and down, which is a factor of 16.
const REACH: usize = 8;

/// With so many samples, a cell goes by its own alone.
const ENOUGH_SAMPLES: u64 = 1024;

impl Costs {
    /// Starts lending, if a cell has had a slow call. Most components never have one.
    pub(super) fn note_tail(&self, cell: &Cell) {
        if !self.has_long_tail.load(Relaxed) && cell.long_tail().2 > 0.0 {
            self.has_long_tail.store(true, Relaxed);
        }
    }

    /// The seconds for a unit of work that slow calls add at about a cell's size. That has halved by the
    /// time that the cell should have met one of its own.
    pub(super) fn tail_nearby(&self, bucket: &Bucket, cell: &Cell) -> f64 {
        if cell.samples() >= ENOUGH_SAMPLES {
            return 0.0;
        }
        let (class, size) = (self.class_of(bucket), usize::from(bucket.size));
        let near = class
            .buckets
            .iter()
            .take(size + REACH + 1)
            .skip(size.saturating_sub(REACH));
        let (mut samples, mut sum, mut largest) = (0.0, 0.0, 0.0);
        for (near, lender) in
            near.filter_map(|it| Some((it.get()?, it.get()?.cell(cell.candidate)?)))
        {
            // It may have been a stall, which does not grow with the work.
            let scale = (near.typical_work() as f64 / bucket.typical_work() as f64).min(1.0);
            let tail = lender.long_tail();
            (samples, sum) = (samples + tail.0, sum + scale * tail.1);
            largest = f64::max(largest, scale * tail.2);
        }
        match sum > largest {
            true => {
                (sum - largest)
                    / (LEAST_SAMPLES.max(samples) + cell.samples() as f64 * sum / largest)
            }
            false => 0.0,
        }
    }
}
