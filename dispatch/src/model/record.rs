//! How a sample gets into a model.
//!
//! A sample that can change a choice goes in at once. A thread keeps its routine ones until they add
//! up to a millisecond, so that threads which make the same call seldom write to the same memory. No
//! thread waits for another: one that finds a cell in use keeps its sample for next time.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

use super::account::Run;
use super::cell::SLOW_SECONDS;
use super::history::{DISASTER_SECONDS, WINDOW};
use super::{Bucket, Candidate, Cell, Costs, History, is_possible};

/// A thread keeps at most so many samples, of so many seconds in all.
const MOST_KEPT: usize = 8;
const MOST_KEPT_SECONDS: f64 = 1e-3;

/// A sample within this ratio of its estimate is routine.
const ROUTINE: f64 = 2.0;

/// A call this long is measured whenever it is watched.
const LONG_SECONDS: f64 = 8e-3;

/// An estimate that moves by this share is ranked again, and by this share has trials reviewed.
const RERANK: f64 = 0.02;
const REVIEW: f64 = 0.1;

/// The share of what a bucket's calls cost that its losers may spend on trials.
pub(crate) const EXPLORATION_SHARE: f64 = 0.02;

/// One measured call.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// What ran it.
    pub candidate: Candidate,
    /// Its work.
    pub work: u64,
    /// How long it took.
    pub seconds: f64,
    /// How many calls it stands for. Zero if only the coarse clock caught it.
    pub calls: f32,
    /// How many timed calls it ran inside of.
    pub depth: u32,
}

struct Kept {
    samples: [Option<(&'static Costs, &'static Bucket, Sample)>; MOST_KEPT],
    seconds: f64,
}

thread_local! {
    static KEPT: RefCell<Kept> = const {
        RefCell::new(Kept { samples: [None; MOST_KEPT], seconds: 0.0 })
    };
}

impl Costs {
    /// Learns from a call of a task that succeeded. An impossible time is ignored.
    pub fn record(&self, bucket: &Bucket, work: u64, candidate: Candidate, seconds: f64) {
        let untimed = match bucket.untimed.load(Relaxed) {
            0 => 0,
            _ => bucket.untimed.swap(0, Relaxed),
        };
        let sample = Sample {
            candidate,
            work,
            seconds,
            calls: 1.0 + untimed as f32,
            depth: 0,
        };
        self.record_sample(bucket, sample);
    }

    /// Learns from a call that succeeded. An impossible time is ignored.
    pub fn record_sample(&self, bucket: &Bucket, sample: Sample) {
        let Some(&this) = self.registration.as_ref().and_then(|it| it.this.get()) else {
            // Virtual time may run for years.
            if sample.seconds.is_finite() && sample.seconds > 0.0 {
                self.learn(bucket, sample);
            }
            return;
        };
        if !is_possible(sample.seconds) || bucket.is_frozen() {
            return;
        }
        self.load_after(bucket, sample.work, sample.seconds);
        let bucket = this.bucket_at(bucket.key, bucket.size.into());
        let is_routine = is_routine(bucket, &sample);
        KEPT.with_borrow_mut(|kept| {
            let free = kept.samples.iter().position(Option::is_none);
            // With no room, every sample has been waiting for a cell in use, and one can be spared.
            let slot = free.unwrap_or(MOST_KEPT - 1);
            kept.samples[slot] = Some((this, bucket, sample));
            kept.seconds += sample.seconds;
            if !is_routine || slot == MOST_KEPT - 1 || kept.seconds >= MOST_KEPT_SECONDS {
                kept.hand_in();
            }
        });
    }

    /// Notes that a timed call says nothing of its variant. If it was a trial, it is given again.
    pub fn discard(&self, bucket: &Bucket, candidate: Candidate) {
        if bucket
            .cell(candidate)
            .is_some_and(|cell| cell.account.cancel())
        {
            bucket.unsettle();
        }
    }

    /// False if another thread is using the cell.
    fn learn(&self, bucket: &Bucket, sample: Sample) -> bool {
        let cell = bucket.admit(sample.candidate, || self.rate(sample.candidate.worker));
        let mut history = cell.history.try_lock();
        if sample.seconds > DISASTER_SECONDS {
            // The thread may never make another call, and this one must not be lost.
            let mut attempts = 0..1000;
            while history.is_none() && attempts.next().is_some() {
                std::thread::yield_now();
                history = cell.history.try_lock();
            }
        }
        let Some(mut history) = history else {
            return false;
        };
        let work = sample.work.max(1) as f64;
        let (expected, rival) = (cell.cost(work), best_other(bucket, cell, work));
        let run = cell.account.settle(sample.seconds * cell.rate);
        self.pool(cell, sample.seconds);
        let is_disaster = add(&mut history, bucket, &sample, run);
        if is_disaster && sample.seconds > DISASTER_SECONDS {
            cell.account.forfeit();
        }
        if is_disaster || history.count() <= 2 {
            self.worth.add(sample.seconds);
        }
        cell.publish(&history, work);
        let excess = history.slow_samples().largest * work;
        drop(history);
        self.note_tail(cell);

        let leads = expected.is_some_and(|cost| rival.is_none_or(|rival| cost <= rival));
        self.count(bucket, cell, &sample, run, leads, rival);
        // After a slow call, all of the bucket's are watched. A watched call's excess is kept at its weight as a sample.
        let is_slow = excess > SLOW_SECONDS || sample.calls == 0.0;
        if is_slow || excess < SLOW_SECONDS * bucket.timed_share() {
            cell.has_slow_calls.store(is_slow, Relaxed);
        }
        self.review(bucket, cell, &sample, run);
        true
    }

    /// Adds a call to what its variant and its component have shown at all sizes.
    fn pool(&self, cell: &Cell, seconds: f64) {
        let runs = self.runs.get(cell.candidate.variant);
        let is_first = runs.is_some_and(|it| it.count(seconds)) && cell.samples() == 0;
        if is_first != cell.is_provisional() {
            cell.is_provisional.store(is_first, Relaxed);
        }
        if cell.recent() > 2 {
            self.variance
                .add(0.1 * (cell.noise().powi(2) - self.variance.get()));
        }
    }

    /// Adds a call to the totals that pay for trials.
    fn count(
        &self,
        bucket: &Bucket,
        cell: &Cell,
        sample: &Sample,
        run: Run,
        leads: bool,
        rival: Option<f64>,
    ) {
        let cost = sample.seconds * cell.rate;
        let calls = f64::from(sample.calls.max(1.0));
        // The untimed calls before a trial were the leader's.
        cell.calls
            .add(if run == Run::Ordinary { calls } else { 1.0 });
        // Each level of a recursion spends the same time again. These shares add up to two.
        let depth = f64::from(sample.depth);
        let share = 2.0 / ((depth + 1.0) * (depth + 2.0));
        let usual = cell.cost(sample.work.max(1) as f64).unwrap_or(cost);
        let best = usual.min(rival.unwrap_or(usual));
        let useful = untimed(best / cell.rate) * cell.rate * calls * share;
        bucket.total.add(useful);
        self.seconds.add(useful / cell.rate);
        self.worth.add(EXPLORATION_SHARE * useful / cell.rate);
        match (run, rival) {
            (Run::Ordinary, Some(rival)) if leads => {
                // A long call is measured whenever it is watched, so it stands for no others.
                let runs = if sample.seconds < LONG_SECONDS {
                    calls
                } else {
                    1.0
                };
                cell.account.lead(bucket.total.get(), (rival - cost) * runs)
            }
            (Run::Ordinary, _) | (_, None) => {}
            (_, Some(rival)) => self.exploration.add((cost - rival).max(0.0) / cell.rate),
        }
    }

    /// Brings what calls read up to date with a cell's new estimate.
    fn review(&self, bucket: &Bucket, cell: &Cell, sample: &Sample, run: Run) {
        let work = sample.work.max(1) as f64;
        let mean = cell.guess(1.0).unwrap_or(0.0);
        let change = (mean / cell.ranked_mean.get() - 1.0).abs();
        if run != Run::Ordinary || change > REVIEW {
            bucket.next_review.set(0.0);
        }
        let leader = || bucket.ranking().and_then(|mut ranking| ranking.next());
        // It ran although another leads: that one is invalid for these calls, or they are forced.
        let stands_in =
            run == Run::Ordinary && leader().is_some_and(|it| it.variant != cell.candidate.variant);
        if change > RERANK && bucket.ranking().is_some() {
            self.rank(bucket, work, &[]);
        }
        let best = leader().filter(|_| !stands_in);
        let (variant, seconds) = best.map_or((cell.candidate.variant, mean * work), |best| {
            (best.variant, f64::from(best.nanos) * 1e-9)
        });
        bucket.pace(variant, untimed(seconds), sample.depth);
    }
}

impl Kept {
    fn hand_in(&mut self) {
        self.seconds = 0.0;
        for slot in &mut self.samples {
            slot.take_if(|(costs, bucket, sample)| costs.learn(bucket, *sample));
        }
    }
}

/// Gives the models the samples that this thread has kept.
pub fn hand_in() {
    KEPT.with_borrow_mut(Kept::hand_in);
}

/// How long a call takes when it is not timed, given its time when it is.
fn untimed(seconds: f64) -> f64 {
    const CLOCK_SECONDS: f64 = 30e-9;
    (seconds - CLOCK_SECONDS).max(seconds / 4.0)
}

fn is_routine(bucket: &Bucket, sample: &Sample) -> bool {
    let is_near = |cell: &Cell| {
        let expected = cell.seconds(sample.work.max(1) as f64).unwrap_or(0.0);
        (expected / ROUTINE..expected * ROUTINE).contains(&sample.seconds)
    };
    let is_known = |cell: &Cell| cell.samples() >= WINDOW as u64 && !cell.account.is_running();
    let cell = bucket.cell(sample.candidate);
    cell.is_some_and(|cell| is_known(cell) && is_near(cell))
}

/// Returns whether the sample was a disaster.
fn add(history: &mut History, bucket: &Bucket, sample: &Sample, run: Run) -> bool {
    let Sample { seconds, calls, .. } = *sample;
    let work = sample.work.max(1) as f64;
    match run {
        Run::WarmUp => history.push_cold(seconds, work),
        // A long call is measured whether or not it was drawn, so it must count for less.
        Run::Ordinary if calls == 0.0 || calls > 1.0 && seconds >= LONG_SECONDS => {
            history.push_long(seconds, work, bucket.timed_share())
        }
        _ => history.push(seconds, work),
    }
}

/// The lowest cost among the bucket's other candidates.
fn best_other(bucket: &Bucket, cell: &Cell, work: f64) -> Option<f64> {
    let others = bucket
        .cells()
        .filter(|other| other.candidate != cell.candidate);
    let available = others.filter(|other| other.is_available.load(Relaxed));
    available
        .filter_map(|other| other.cost(work))
        .reduce(f64::min)
}
