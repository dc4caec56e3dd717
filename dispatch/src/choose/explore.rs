//! When to run a candidate that is not known to be the best. There are two rules.
//!
//! - **One that might win is tried at once:** its estimate, less its uncertainty, is below the
//!   leader's. What it is likely to lose must fit in 5% of the component's time, or in a part of what
//!   it might have saved, and what it might lose must be bearable. Where a `prefer_if` holds, only a sure win is tried this way.
//! - **Any other is tried when it can pay,** from its share of the bucket's time. The losers start
//!   with 2% between them.
//!
//! A trial counts when it is handed out, not when it comes back. That bounds trials when many calls
//! are placed at once.

use std::sync::atomic::Ordering::Relaxed;

use super::outlook::{Field, Leader};
use super::shortlist::Place;
use super::training;
use crate::hash;
use crate::model::{EXPLORATION_SHARE, TIMING_COST, WorkerKind};

/// A candidate gets so many trials before any has come back.
const BLIND_TRIALS: u32 = 2;

/// It gets at most so many for being promising; fewer as one combination of a `tune`.
const MOST_TRIALS: u32 = 16;
const MOST_TUNING_TRIALS: u32 = 4;

/// A candidate is promising if it might cost less than this share of the leader's cost.
const PROMISING: f64 = 0.98;

/// Promising trials may lose this share of the component's time, and `SMALL_SECONDS` more.
const PROMISING_SHARE: f64 = 0.05;
const SMALL_SECONDS: f64 = 1e-3;

/// A first trial may also lose this share of what the candidate might have saved so far.
const FORGONE_SHARE: f64 = 0.25;

/// A trial may risk this many times what its bucket's calls have cost, up to `MOST_RISK` calls.
/// It may always risk `LEAST_RISK` seconds.
const RISK: f64 = 8.0;
const MOST_RISK: f64 = 64.0;
const LEAST_RISK: f64 = 8e-3;

/// A candidate within this ratio of the leader is close. Training gives each such one 8 samples.
const CLOSE: f64 = 2.5;
const TRAINING_SAMPLES: u64 = 8;

/// A close rival runs several times in a row, because its first run finds cold caches and sleeping
/// threads. That no longer matters in a run of `WARM` seconds.
const BURST: u32 = 4;
const WARM: f64 = 2e-3;

/// A paid run costs at least this share of the leader's cost, so that equals are seldom compared.
const FEE: f64 = 0.25;

/// With nothing known, a candidate is priced at so many times the leader's cost.
const UNKNOWN: f64 = 4.0;

/// Trials are thought over again by the time that a bucket's total has grown by this factor.
const REVIEW_GROWTH: f64 = 1.125;

struct Trial {
    index: usize,
    purchase: Option<Purchase>,
}

#[derive(Clone, Copy)]
struct Purchase {
    runs: u32,
    /// What each run is expected to cost.
    allowance: f64,
    price: f64,
}

impl Field<'_> {
    /// The candidate to try with this call, if any. With none, the bucket is settled.
    pub(super) fn trial(&self, commits: bool) -> Option<usize> {
        let (bucket, total) = (self.bucket, self.bucket.total.get());
        let field = hash::of_value(&self.candidates);
        if total < bucket.next_review.get() && bucket.reviewed.load(Relaxed) == field {
            return None;
        }
        let is_training = self.costs.identity().is_some() && training::is_on();
        let started: smallvec::SmallVec<[u32; 8]> = self
            .entries
            .iter()
            .map(|entry| entry.cell.account.started())
            .collect();
        let proposal = self.propose(is_training);
        let Trial { index, purchase } = match proposal {
            Ok(trial) if !commits => return Some(trial.index),
            Ok(trial) => trial,
            Err(next_review) => {
                let is_known = self
                    .preferred()
                    .is_none_or(|it| self.entries[it].cell.samples() > 0);
                if commits && !is_training && is_known {
                    self.costs.rank(bucket, self.work, self.candidates);
                    bucket.reviewed.store(field, Relaxed);
                    bucket
                        .next_review
                        .set(next_review.min(total * REVIEW_GROWTH));
                }
                return None;
            }
        };
        let account = &self.entries[index].cell.account;
        // Another thread may have taken the same trial.
        account.start(started[index]).then_some(())?;
        if let Some(Purchase {
            runs,
            allowance,
            price,
        }) = purchase
        {
            // It keeps enough for one more, so that one which gains goes on. A hoard would be spent all at once.
            let share = self.share(index, price);
            let left = (total - account.affords_at(price, share)) * share;
            account.pay(total, left.min(price), runs, allowance);
        }
        if is_training {
            training::count_trial();
        }
        bucket.unsettle();
        Some(index)
    }

    /// A trial, or else the bucket's total at which one can be paid for.
    fn propose(&self, is_training: bool) -> Result<Trial, f64> {
        let free = |index| Trial {
            index,
            purchase: None,
        };
        let mut accounts = self.entries.iter().map(|entry| &entry.cell.account);
        if let Some(index) = accounts.position(|account| account.has_prepaid()) {
            return Ok(free(index));
        }
        let is_hinted = self.bucket.preferred().is_some() && !is_training;
        let Some(leader) = self.leader(false) else {
            return self.opening().filter(|_| !is_hinted).map(free).ok_or(0.0);
        };
        let turn = |index, _: &_| self.turn(index, leader, is_hinted, is_training);
        if let Some((index, _)) = self.lowest(turn) {
            return Ok(free(index));
        }
        // Paid trials never run out, and training must.
        let leader = self.leader(true).filter(|_| !is_training).ok_or(0.0)?;
        let due = self.lowest(|index, entry| {
            let price = (index != leader.index).then(|| self.purchase(index, leader).price)?;
            Some(
                entry
                    .cell
                    .account
                    .affords_at(price, self.share(index, price)),
            )
        });
        match due {
            Some((index, at)) if at <= self.bucket.total.get() => {
                let purchase = Some(self.purchase(index, leader));
                Ok(Trial { index, purchase })
            }
            _ => Err(due.map_or(f64::INFINITY, |due| due.1)),
        }
    }

    /// With nothing measured at this size: the least risky candidate, if it still has trials.
    fn opening(&self) -> Option<usize> {
        let has_trials = |index: usize| self.entries[index].cell.account.started() < BLIND_TRIALS;
        let is_supported = |index| self.forecast(index).is_some_and(|it| it.is_supported);
        if !(0..self.entries.len()).any(is_supported)
            && let Some(cheapest) = self.cheapest_by_hint()
        {
            return has_trials(cheapest).then_some(cheapest);
        }
        let fear = |index| Some(self.outlook(index, None)?.fear).filter(|fear| fear.is_finite());
        let safest = self.lowest(|index, entry| Some(fear(index)? * entry.cell.rate));
        let safest = safest
            .map(|safest| safest.0)
            .filter(|&index| has_trials(index));
        let is_unknown = |index| self.outlook(index, None).is_none();
        let unknown = (0..self.entries.len()).find(|&index| has_trials(index) && is_unknown(index));
        match safest {
            // A candidate that has never run should meet a short call before it meets a long one.
            Some(index) if fear(index) < Some(SMALL_SECONDS) => unknown.or(safest),
            _ => safest.or(unknown),
        }
    }

    /// If a candidate is due a trial for being promising: how soon, lowest first.
    fn turn(
        &self,
        index: usize,
        leader: Leader,
        is_hinted: bool,
        is_training: bool,
    ) -> Option<f64> {
        let (cell, place) = (self.entries[index].cell, self.entries[index].listed.place);
        let (started, samples) = (cell.account.started(), cell.samples());
        let most = match place {
            Place::Centre => MOST_TRIALS,
            _ => MOST_TUNING_TRIALS,
        };
        let is_blind = cell.account.is_running() && (samples > 0 || started >= BLIND_TRIALS);
        if is_blind || started.max(cell.recent()) >= most {
            return None;
        }
        // A short first run is followed at once by a second, which runs warm.
        let is_half_done = samples == 1 && cell.seconds(self.work) < Some(WARM);
        if index == leader.index {
            let is_due = is_training && samples < TRAINING_SAMPLES;
            return match is_half_done && !is_hinted {
                true => Some(f64::NEG_INFINITY),
                false => is_due.then_some(f64::INFINITY),
            };
        }
        let is_held_back = is_hinted && !self.is_preferred(index);
        let Some(outlook) = self.outlook(index, Some(leader)) else {
            return (!is_held_back).then_some(0.0);
        };
        // Now in the candidate's own seconds.
        let (lead, total) = (leader.cost / cell.rate, self.bucket.total.get() / cell.rate);
        let budget = SMALL_SECONDS + PROMISING_SHARE * self.costs.seconds.get()
            - self.costs.exploration.get();
        let risk = (RISK * total.max(lead)).min(MOST_RISK * lead);
        // Where sizes vary, the time at large ones pays for a look at a middling one.
        let risk = risk.max(LEAST_RISK).max(budget);
        let is_due = if is_held_back {
            let forecast = self.forecast(index).filter(|_| samples == 0);
            forecast.is_some_and(|it| it.is_supported && it.fear < lead)
        } else if is_training {
            let is_bearable = samples > 0 || outlook.fear < risk.max(MOST_RISK * lead);
            outlook.hope < CLOSE * lead && is_bearable && samples < TRAINING_SAMPLES
        } else {
            let is_bearable = samples > 0 || outlook.fear < risk;
            let forgone = match samples {
                0 => FORGONE_SHARE * total * (1.0 - outlook.hope / lead),
                _ => 0.0,
            };
            outlook.hope < PROMISING * lead
                && is_bearable
                && outlook.likely - lead <= budget.max(forgone)
        };
        is_due.then_some(match samples {
            0 => outlook.likely * cell.rate,
            1 if is_half_done => f64::NEG_INFINITY,
            _ => f64::INFINITY,
        })
    }

    /// The share of the bucket's total that a loser earns towards a trial of some `price`.
    fn share(&self, index: usize, price: f64) -> f64 {
        let account = &self.entries[index].cell.account;
        let losers = (self.entries.len().max(2) - 1) as f64;
        let usual = EXPLORATION_SHARE / losers / account.thrift();
        usual.max(account.bonus(price, self.bucket.total.get()))
    }

    /// What a loser must pay for its next runs: what they are likely to lose.
    fn purchase(&self, index: usize, leader: Leader) -> Purchase {
        let (cell, transfer) = (self.entries[index].cell, self.entries[index].transfer);
        let lead = leader.cost / cell.rate;
        let seconds = match cell.samples() {
            0 => {
                let fear = self.outlook(index, Some(leader)).map(|it| it.fear);
                // What it did on other kinds of input can only raise the price. Classes that do not
                // meet at this size may differ only by a threshold on the size.
                let is_informed = self.forecast(index).is_some()
                    || self.entries[index].listed.cost.is_some()
                    || !self.costs.shares_its_size(self.bucket);
                fear.map_or(UNKNOWN * lead, |fear| {
                    if is_informed {
                        fear
                    } else {
                        fear.max(UNKNOWN * lead)
                    }
                })
            }
            // A good recent sample makes the bad ones suspect. If they are real, it ends up in debt.
            _ => cell.least_seconds(self.work),
        };
        // Threads and GPUs take longer to wake.
        let close = match cell.candidate.worker {
            WorkerKind::Core => CLOSE,
            _ => 4.0 * CLOSE,
        };
        let runs = match cell.samples() {
            _ if seconds >= WARM => 1,
            0 => BLIND_TRIALS,
            _ if seconds < close * lead => BURST,
            _ => 1,
        };
        let allowance = seconds.max(lead);
        // The fewer its samples, the likelier that they were all unlucky.
        let belief = match cell.samples() as f64 {
            0.0 => 1.0,
            samples => samples / (samples + 1.0),
        };
        let loss = (belief * (allowance - lead)).max(FEE * lead) + TIMING_COST;
        Purchase {
            runs,
            allowance: allowance * cell.rate,
            price: loss * cell.rate * f64::from(runs) + transfer,
        }
    }
}
