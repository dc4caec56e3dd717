//! One candidate at one size, in one class.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::account::Account;
use super::curve::Point;
use super::{Candidate, History};
use crate::sync::{Float, Mutex};

/// A call that is slower than usual by less than so many seconds may only have been interrupted or cold.
pub(super) const SLOW_SECONDS: f64 = 1e-3;

/// Its history is locked only to add samples or to save them. Choosing reads the copies beside it.
#[derive(Debug)]
pub(crate) struct Cell {
    pub candidate: Candidate,
    /// What a second of it costs under the objective.
    pub rate: f64,
    pub account: Account,
    pub(super) history: Mutex<History>,
    /// Seconds for each unit of work, or zero.
    mean: Float,
    /// The lowest that `mean` has been in this process.
    lowest: Float,
    tail: Float,
    /// What [`long_tail`](Self::long_tail) gives.
    long_tail: [Float; 3],
    /// What slow calls add for each unit of work, at its size and those beside it.
    borrowed: Float,
    deviation: Float,
    noise: Float,
    /// The work of its latest sample.
    work: Float,
    samples: AtomicU64,
    /// About how many calls it has run in this process, timed or not.
    pub(super) calls: Float,
    /// How many of those are of the present level, up to the history's window.
    recent: AtomicU32,
    /// `mean` when the bucket was last ranked.
    pub(super) ranked_mean: Float,
    /// A call that was slower than usual by a millisecond or more is remembered.
    pub(super) has_slow_calls: AtomicBool,
    /// It has nothing but its variant's first run, which may have been all set-up.
    pub(super) is_provisional: AtomicBool,
    /// False for a team of a width that the latest call could not have had.
    pub(super) is_available: AtomicBool,
}

impl Cell {
    /// `total` is what the bucket's calls have cost so far.
    pub(super) fn new(candidate: Candidate, rate: f64, total: f64) -> Self {
        let cell = Self {
            candidate,
            rate,
            account: Account::default(),
            history: Mutex::default(),
            mean: Float::default(),
            lowest: Float::default(),
            tail: Float::default(),
            long_tail: Default::default(),
            borrowed: Float::default(),
            deviation: Float::default(),
            noise: Float::default(),
            work: Float::default(),
            samples: AtomicU64::new(0),
            calls: Float::default(),
            recent: AtomicU32::new(0),
            ranked_mean: Float::default(),
            has_slow_calls: AtomicBool::new(false),
            is_provisional: AtomicBool::new(false),
            is_available: AtomicBool::new(true),
        };
        cell.account.paid_until.set(total);
        cell.lowest.set(f64::INFINITY);
        cell
    }

    /// Its expected time, if it has been measured.
    #[inline(never)]
    pub fn seconds(&self, work: f64) -> Option<f64> {
        let own = self.guess(work).filter(|_| self.samples() > 0)?;
        Some(own.max(self.usual_seconds(work) + self.borrowed.get() * work))
    }

    /// The mean of its own samples, or else what was measured on other hardware.
    pub fn guess(&self, work: f64) -> Option<f64> {
        Some(self.mean.get() * work).filter(|&seconds| seconds > 0.0)
    }

    /// Its expected cost under the objective, if it has been measured.
    pub fn cost(&self, work: f64) -> Option<f64> {
        Some(self.seconds(work)? * self.rate)
    }

    /// The lowest that its cost for a unit of work has been in this process.
    pub fn lowest_cost(&self) -> f64 {
        self.lowest.get() * self.rate
    }

    /// The time of a call that is not slow.
    pub fn usual_seconds(&self, work: f64) -> f64 {
        (self.mean.get() - self.tail.get()) * work
    }

    /// The part of its mean that its own slow calls make.
    pub fn tail_seconds(&self, work: f64) -> f64 {
        self.tail.get() * work
    }

    /// The standard deviation of its times.
    pub fn deviation(&self, work: f64) -> f64 {
        self.deviation.get() * work
    }

    /// The standard deviation of its usual times, over their mean.
    pub fn noise(&self) -> f64 {
        self.noise.get()
    }

    pub fn samples(&self) -> u64 {
        self.samples.load(Relaxed)
    }

    /// How many samples there are of its present level, up to 16.
    pub fn recent(&self) -> u32 {
        self.recent.load(Relaxed)
    }

    /// Whether it has nothing but its variant's first run, which may have been all set-up.
    pub fn is_provisional(&self) -> bool {
        self.is_provisional.load(Relaxed)
    }

    #[inline(never)]
    pub(super) fn point(&self) -> Option<Point> {
        let work = self.work.get();
        Some(Point {
            work,
            seconds: self.guess(work)?,
            samples: self.recent().max(1).into(),
            noise: self.noise(),
            is_provisional: self.is_provisional(),
        })
    }

    /// Among how many samples its slow calls were, and their excess for a unit of work: in all, and at most.
    pub(super) fn long_tail(&self) -> (f64, f64, f64) {
        self.long_tail.each_ref().map(Float::get).into()
    }

    /// Takes the `tail` of the sizes beside it into its estimate.
    pub(super) fn borrow(&self, tail: f64) {
        // Other cores read this line, so small changes are not worth a write.
        if (tail - self.borrowed.get()).abs() > 0.01 * self.mean.get() {
            self.borrowed.set(tail);
        }
    }

    /// Copies out what choosing reads. `work` is that of the latest sample.
    pub(super) fn publish(&self, history: &History, work: f64) {
        let Some(mean) = history.mean() else { return };
        self.publish_guess(mean, work);
        self.lowest.set(self.lowest.get().min(mean));
        self.tail.set(history.tail_mean());
        let tail = history.slow_samples();
        let long = f64::from(tail.largest * work > SLOW_SECONDS);
        let [samples, sum, largest] = &self.long_tail;
        // In this order, a new slow call does not seem to have recurred meanwhile.
        largest.set(long * tail.largest);
        sum.set(long * tail.sum);
        samples.set(tail.samples);
        self.deviation.set(history.deviation());
        self.noise.set(history.noise());
        self.recent.store(history.latest().len() as u32, Relaxed);
        self.samples.store(history.count(), Relaxed);
    }

    /// Gives it an estimate that no sample of its own supports. The first sample replaces that.
    pub(super) fn publish_guess(&self, mean: f64, work: f64) {
        self.work.set(work);
        self.mean.set(mean);
    }
}
