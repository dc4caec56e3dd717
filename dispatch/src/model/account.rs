//! What a candidate may spend on trials.
//!
//! A loser earns a share of what its bucket's calls cost. It pays for a trial in advance, and settles
//! up when the run has been timed. So one that does better than the leader can soon afford another,
//! and one that overruns is in debt until the share has made that up. A trial that never reports
//! back has been paid for, and blocks nothing.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::sync::Float;

/// A former leader must have gained so many trials' price for a bonus, which then spends less than that.
const LEAST_GAIN: f64 = 8.0;

/// Between these counts of trials, a loser's share falls with the root of the count.
const THRIFTY_TRIALS: (u32, u32) = (16, 256);

/// Amounts are costs under the objective.
#[derive(Debug, Default)]
pub(crate) struct Account {
    /// Negative for a debt.
    pub(super) credit: Float,
    /// How much of its bucket's total it has had its share of. Negative if it waited in earlier runs.
    pub(super) paid_until: Float,
    /// What it has saved over the next best while it led.
    gained: Float,
    /// What each run of the latest purchase was expected to cost.
    allowance: Float,
    /// Trials that have been handed out, paid for or not.
    started: AtomicU32,
    /// Trials that have not reported back.
    running: AtomicU32,
    /// Runs that are paid for and have not been handed out.
    prepaid: AtomicU32,
    /// Runs that are paid for and have not reported back.
    unsettled: AtomicU32,
    /// The next run to report is the first of several, and found the caches cold.
    is_cold: AtomicBool,
}

/// What kind of run a sample came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Run {
    Ordinary,
    Trial,
    WarmUp,
}

impl Account {
    /// How many trials it has been given in this process.
    pub fn started(&self) -> u32 {
        self.started.load(Relaxed)
    }

    /// Whether a trial has yet to report back.
    pub fn is_running(&self) -> bool {
        self.running.load(Relaxed) > 0
    }

    pub fn has_prepaid(&self) -> bool {
        self.prepaid.load(Relaxed) > 0
    }

    /// By what factor its usual share has fallen. One whose trials are cheap is still tried often.
    pub fn thrift(&self) -> f64 {
        let (least, most) = THRIFTY_TRIALS;
        (f64::from(self.started().clamp(least, most)) / f64::from(least)).sqrt()
    }

    /// What it earns of its bucket's `total` towards a trial of some `price`, beyond the usual share.
    ///
    /// A former leader may lead again. Trials cost their price and waiting costs the gain, so the
    /// cheapest pace spends about the geometric mean of the two in a spell as long as the last.
    pub fn bonus(&self, price: f64, total: f64) -> f64 {
        match self.gained.get() {
            gained if gained > LEAST_GAIN * price => (price * gained).sqrt() / (total + gained),
            _ => 0.0,
        }
    }

    /// The bucket's total at which it can afford `price`, earning `share` of it.
    pub fn affords_at(&self, price: f64, share: f64) -> f64 {
        self.paid_until.get() + (price - self.credit.get()) / share
    }

    /// Its bucket's `total`, and what it has waited for a trial in earlier runs of the program.
    pub fn with_earlier_runs(&self, total: f64) -> f64 {
        total - self.paid_until.get().min(0.0)
    }

    /// Hands out a trial, unless another thread has since [`started`](Self::started) gave `seen`.
    pub fn start(&self, seen: u32) -> bool {
        let next = seen.saturating_add(1);
        let is_ours = self.started.compare_exchange(seen, next, Relaxed, Relaxed);
        if is_ours.is_ok() {
            self.running.fetch_add(1, Relaxed);
            take_one(&self.prepaid);
        }
        is_ours.is_ok()
    }

    /// Pays for `runs`, the first of which has just started. `left` is what remains of its savings.
    pub fn pay(&self, total: f64, left: f64, runs: u32, allowance: f64) {
        self.paid_until.set(total);
        self.credit.set(left);
        self.allowance.set(allowance);
        self.prepaid.store(runs - 1, Relaxed);
        self.unsettled.store(runs, Relaxed);
        self.is_cold.store(runs > 1, Relaxed);
    }

    /// Takes back a trial that is running, if one is, so that it can be handed out again.
    pub(super) fn cancel(&self) -> bool {
        let was_running = take_one(&self.running);
        if was_running {
            take_one(&self.started);
            if self.unsettled.load(Relaxed) > self.prepaid.load(Relaxed) {
                self.prepaid.fetch_add(1, Relaxed);
            }
        }
        was_running
    }

    /// Takes in a run that cost so much.
    pub(super) fn settle(&self, cost: f64) -> Run {
        if !take_one(&self.running) {
            return Run::Ordinary;
        }
        if take_one(&self.unsettled) {
            self.credit.add(self.allowance.get() - cost);
        }
        match self.is_cold.swap(false, Relaxed) {
            true => Run::WarmUp,
            false => Run::Trial,
        }
    }

    /// Takes in runs of the leader, which saved `gain` over the next best.
    ///
    /// Should it fall behind, it owes what it has lost beyond all that it gained.
    pub(super) fn lead(&self, total: f64, gain: f64) {
        self.paid_until.set(total);
        let balance = self.gained.get() + self.credit.get().min(0.0) + gain;
        self.gained.set(balance.max(0.0));
        self.credit.set(balance.min(0.0));
    }

    /// Forgets what it has gained, and the runs that it has paid for and not begun.
    pub(super) fn forfeit(&self) {
        let cancelled = self.prepaid.swap(0, Relaxed);
        (0..cancelled).for_each(|_| _ = take_one(&self.unsettled));
        self.gained.set(0.0);
    }
}

fn take_one(counter: &AtomicU32) -> bool {
    let less = |count: u32| count.checked_sub(1);
    counter.fetch_update(Relaxed, Relaxed, less).is_ok()
}
