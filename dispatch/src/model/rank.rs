//! Puts a bucket's candidates in order.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::class::Class;
use super::{Bucket, Candidate, Cell, Costs, WorkerKind};

/// A preferred variant keeps its place until another costs less than this share of it, and saves more
/// seconds than a sample can tell: the clock is slower than a tiny call, and runs it cold.
const PREFERRED_MARGIN: f64 = 0.95;
const RESOLUTION: f64 = 30e-9;

impl Costs {
    /// A cell's cost as it is compared with the others of its bucket.
    pub(crate) fn ranked_cost(bucket: &Bucket, cell: &Cell, work: f64) -> Option<f64> {
        let is_preferred = bucket.preferred() == Some(cell.candidate.variant);
        let cost = cell.cost(work)?;
        Some(match is_preferred {
            true => (PREFERRED_MARGIN * cost).min(cost - RESOLUTION * cell.rate),
            false => cost,
        })
    }

    /// Ranks a bucket's measured CPU candidates. Of a parallel variant's widths, only those in
    /// `available` count from now on; with none given, the same ones do as before.
    pub(crate) fn rank(&self, bucket: &Bucket, work: f64, available: &[Candidate]) {
        let mut ranked = SmallVec::<[(f64, usize, f64); 8]>::new();
        for cell in bucket.cells() {
            let Candidate { variant, worker } = cell.candidate;
            if available.iter().any(|other| other.variant == variant) {
                let is_available = available.contains(&cell.candidate);
                cell.is_available.store(is_available, Relaxed);
            }
            cell.ranked_mean.set(cell.guess(1.0).unwrap_or(0.0));
            let on_cpu = !matches!(worker, WorkerKind::Gpu { .. });
            let counts = on_cpu && cell.is_available.load(Relaxed) && !self.is_wrong(variant);
            let cost = Self::ranked_cost(bucket, cell, work).filter(|_| counts);
            if let (Some(cost), Some(seconds)) = (cost, cell.seconds(work)) {
                // An insertion sort: the list is short, and a general one would double the code.
                let place = ranked.partition_point(|other| other.0 <= cost);
                ranked.insert(place, (cost, variant, seconds));
            }
        }
        bucket.publish(ranked.iter().map(|ranked| (ranked.1, ranked.2)));
    }

    /// Has the next call of every bucket ask the chooser.
    pub(crate) fn unsettle(&self) {
        let classes = self.classes().chain(self.overflow.get().map(Box::as_ref));
        classes.flat_map(Class::buckets).for_each(Bucket::unsettle);
    }
}
