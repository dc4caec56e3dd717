//! Estimates the mean of one thing's times, which may have a heavy tail and may change.
//!
//! The estimate is a *body*, the mean of the usual samples, plus a *tail*, what the slow ones add.
//! Each remembers as many samples as it needs to be precise, and no more: dozens for a steady body,
//! and millions for a rare tail. The tail leaves out its one largest sample, so a slow call counts
//! in full once it has recurred, and not before.

use super::sums::{Moments, Sums, Tail};

/// How many of the latest samples are kept one by one.
pub(super) const WINDOW: usize = 16;

/// So many samples in a row are a new level if they are beyond a quartile of those before them by
/// `SHIFT`, and beyond the mean by so many deviations. So a wide spread does not trip the test.
const RUN: usize = 6;
const SHIFT: f32 = 1.25;
const SHIFT_DEVIATIONS: f64 = 2.0;

/// A call of over so many times the estimate is believed at once if it takes so many seconds, or
/// follows another such. By Markov's inequality, no spread of times gives two in a row but once in
/// 10,000.
const DISASTER_RATIO: f64 = 100.0;
pub(crate) const DISASTER_SECONDS: f64 = 0.1;

/// Whether a clock that works could have given this time: from 0.1 ns to a day.
pub fn is_possible(seconds: f64) -> bool {
    (1e-10..86_400.0).contains(&seconds)
}

/// The samples of one thing, each in seconds for a unit of work.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Since the level last changed, oldest first.
    latest: [f32; WINDOW],
    len: usize,
    /// All but the last `RUN` samples, which may yet turn out to be a new level.
    settled: Sums,
    /// With those too.
    all: Sums,
    count: u64,
    unsaved: u64,
    /// The level has changed since the last save.
    has_restarted: bool,
    /// The last call that was measured took over `DISASTER_RATIO` times the estimate.
    was_far_above: bool,
}

impl History {
    /// What an earlier run left: the `latest` of `count` samples, and the tail of those before.
    pub(super) fn restored(count: u64, latest: &[f32], tail: Option<Tail>) -> Self {
        let mut history = Self::default();
        let usable = |sample: &&f32| sample.is_finite() && **sample > 0.0;
        for &sample in latest.iter().filter(usable) {
            history.append(sample.min(1e30));
            history.count += 1;
        }
        if let Some(tail) = tail.filter(Tail::is_sound) {
            history.settled.tail = tail;
        }
        if history.count > 0 {
            history.count = history.count.max(count);
        }
        history.sum_up();
        history.mark_saved();
        history
    }

    /// Adds a call that took `seconds` for `work`. Returns whether it was a disaster.
    pub fn push(&mut self, seconds: f64, work: f64) -> bool {
        let sample = ((seconds / work) as f32).clamp(f32::MIN_POSITIVE, 1e30);
        let is_disaster = self.is_disaster(seconds, work);
        if seconds > DISASTER_SECONDS && is_disaster {
            // In the tail it outlasts the new level, should that prove to be one call long.
            self.settled.tail = self.all.tail;
            self.settled.tail.add(sample.into());
        }
        self.was_far_above = !is_disaster && self.is_far_above(seconds, work);
        // A first run finds cold caches, so it stands only until there is a better one.
        if is_disaster || self.len == 1 && sample < self.latest[0] {
            self.restart(0);
        }
        self.append(sample);
        self.count = self.count.saturating_add(1);
        self.unsaved += 1;
        self.sum_up();
        is_disaster
    }

    /// Adds a call that was measured because it was long, where other calls are measured with a
    /// `probability`. Returns whether it was a disaster.
    pub(super) fn push_long(&mut self, seconds: f64, work: f64, probability: f64) -> bool {
        let excess = seconds / work - self.all.body.mean();
        if self.len == 0 || excess <= 0.0 || self.is_disaster(seconds, work) {
            return self.push(seconds, work);
        }
        self.was_far_above = self.is_far_above(seconds, work);
        self.settled.tail.add(excess * probability);
        self.sum_up();
        false
    }

    /// Counts a run that only warmed the caches, and learns from it only if it was no slower than
    /// usual, or a disaster. Returns whether it was one.
    pub fn push_cold(&mut self, seconds: f64, work: f64) -> bool {
        let is_slower = self.len > 0 && seconds / work > self.all.body.mean();
        if !is_slower || self.is_disaster(seconds, work) {
            return self.push(seconds, work);
        }
        self.count = self.count.saturating_add(1);
        self.unsaved += 1;
        false
    }

    /// Puts what an earlier run left before the samples that this one has yet to save.
    pub(super) fn prepend(&mut self, mut earlier: Self) {
        if self.unsaved > 0 {
            let count = earlier.count.saturating_add(self.unsaved);
            self.latest()
                .iter()
                .for_each(|&sample| earlier.append(sample));
            if self.settled.tail.sum > earlier.settled.tail.sum {
                earlier.settled.tail = self.settled.tail;
            }
            earlier.sum_up();
            (earlier.count, earlier.unsaved) = (count, self.unsaved);
        }
        *self = earlier;
    }

    /// The expected seconds for a unit of work.
    pub fn mean(&self) -> Option<f64> {
        (self.len > 0).then(|| self.all.mean())
    }

    /// The latest sample.
    pub fn last(&self) -> Option<f64> {
        self.latest().last().map(|&sample| sample.into())
    }

    /// How many samples there have ever been.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// How many samples the file lacks.
    pub fn unsaved(&self) -> u64 {
        self.unsaved
    }

    /// Notes that the file has every sample.
    pub fn mark_saved(&mut self) {
        (self.unsaved, self.has_restarted) = (0, false);
    }

    /// The samples since the level last changed, up to `WINDOW`, oldest first.
    pub(super) fn latest(&self) -> &[f32] {
        &self.latest[..self.len]
    }

    pub(super) fn has_restarted(&self) -> bool {
        self.has_restarted
    }

    /// The tail as it is saved, if it has any slow sample.
    pub(super) fn tail(&self) -> Option<Tail> {
        (self.settled.tail.sum > 0.0).then_some(self.settled.tail)
    }

    /// The part of the mean that slow samples make.
    pub(super) fn tail_mean(&self) -> f64 {
        self.all.tail.mean()
    }

    /// All the slow samples that are remembered, whether or not they have recurred.
    pub(super) fn slow_samples(&self) -> Tail {
        self.all.tail
    }

    /// The standard deviation of the usual samples, over their mean.
    pub(super) fn noise(&self) -> f64 {
        self.all.body.variance().sqrt() / self.all.body.mean()
    }

    /// The standard deviation of all the samples.
    pub(super) fn deviation(&self) -> f64 {
        self.all.deviation()
    }

    fn is_disaster(&self, seconds: f64, work: f64) -> bool {
        (seconds > DISASTER_SECONDS || self.was_far_above) && self.is_far_above(seconds, work)
    }

    fn is_far_above(&self, seconds: f64, work: f64) -> bool {
        self.mean()
            .is_some_and(|mean| seconds > DISASTER_RATIO * mean * work)
    }

    fn append(&mut self, sample: f32) {
        if let Some(oldest) = self.len.checked_sub(RUN) {
            self.settled.add(self.latest[oldest].into());
        }
        if self.len == WINDOW {
            self.latest.copy_within(1.., 0);
            self.len -= 1;
        }
        self.latest[self.len] = sample;
        self.len += 1;
        if self.has_shifted() {
            self.restart(RUN);
        }
    }

    fn has_shifted(&self) -> bool {
        let (before, run) = self.latest().split_at(self.len.saturating_sub(RUN));
        let low = run.iter().copied().fold(f32::INFINITY, f32::min);
        let high = run.iter().copied().fold(0.0, f32::max);
        let below = before.iter().filter(|&&old| old * SHIFT < low).count();
        let above = before.iter().filter(|&&old| old > high * SHIFT).count();
        // On a logarithmic scale, where a fall can be as far as a rise.
        let mean = self.settled.mean();
        let usual = 1.0 + SHIFT_DEVIATIONS * self.settled.deviation() / mean;
        4 * below.max(above) > 3 * before.len()
            && (f64::from(low) > mean * usual || f64::from(high) < mean / usual)
    }

    /// Starts a new body from the last `kept` samples. The tail stays: it takes long to learn.
    fn restart(&mut self, kept: usize) {
        self.latest.copy_within(self.len - kept..self.len, 0);
        self.len = kept;
        self.settled.body = Moments::default();
        self.has_restarted = true;
    }

    fn sum_up(&mut self) {
        self.all = self.settled;
        for &sample in &self.latest[self.len.saturating_sub(RUN)..self.len] {
            self.all.add(sample.into());
        }
    }
}
