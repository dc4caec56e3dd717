//! A candidate that might win is tried once the stakes allow, unless it could lose too much.

use super::explore::{BLIND_TRIALS, CLOSE, WARM};
use super::outlook::{Entry, Field, Leader};
use super::shortlist::Place;
use super::stakes::{CALLS_AHEAD, UNKNOWN_GROWTH};
use crate::model::{DISASTER_SECONDS, Forecast};

/// A candidate is tried for its promise until it has so many samples; fewer as one of the many in a `tune`.
const MOST_TRIALS: u32 = 8;
const MOST_TUNING_TRIALS: u32 = 3;

/// At worst, a first trial at a size may take this many times the leader's time, or so many seconds.
const RISK: f64 = 32.0;
const RISK_SECONDS: f64 = 16e-3;

/// A call of under so many seconds is one to learn on.
const SHORT: f64 = 1e-3;

/// A first run at a size is repeated at once if it took under so many seconds.
const BRIEF: f64 = 200e-6;
const BRIEF_IN_TRAINING: f64 = 1.0;

/// One that may have been all set-up is repeated when it is under so many times the horizon.
const SET_UP: f64 = 2.0;

/// A trial that shows how a candidate grows is free if it is likely to take under so many seconds. So
/// is one that tells a fixed cost of that much from growth, and at worst takes so many times the cost.
const GROWTH_SECONDS: f64 = 4e-3;
const STEP: f64 = 12.0;

impl Field<'_> {
    /// The candidate that is due a trial for its promise, if any.
    pub(super) fn promising(&self, is_training: bool) -> Option<usize> {
        let turn = |leader| move |index, _: &_| self.turn(index, leader, is_training);
        let soonest = |leader| Some(self.lowest(&turn(leader))?.0);
        if let Some(leader) = self.leader(false) {
            return soonest(leader);
        }
        // A size may come only once, so in a short call its likely leader stands in for a measured one.
        let index = self.opening()?;
        // With only other classes to go by, a `cost` has the first word.
        let is_hinted = self.forecast(index).is_none() && self.cheapest_by_hint().is_some();
        let seconds = self.outlook(index, None).map(|it| it.expected);
        let seconds = seconds.filter(|&it| it < SHORT && !is_hinted);
        let cost = seconds.map(|seconds| seconds * self.entries[index].cell.rate);
        cost.and_then(|cost| soonest(Leader { index, cost }))
            .or(Some(index))
    }

    /// With nothing measured at this size: the likeliest candidate, if it still has trials.
    fn opening(&self) -> Option<usize> {
        let has_trials = |&index: &usize| self.entries[index].cell.account.started() < BLIND_TRIALS;
        let is_supported = |index| self.forecast(index).is_some_and(|it| it.is_supported);
        if !(0..self.entries.len()).any(is_supported)
            && let Some(cheapest) = self.cheapest_by_hint()
        {
            return Some(cheapest).filter(has_trials);
        }
        let likeliest = self.lowest(&|index, entry| {
            Some(self.outlook(index, None)?.expected * entry.cell.rate).filter(|it| it.is_finite())
        });
        let mut unknown = (0..self.entries.len()).filter(|&it| self.outlook(it, None).is_none());
        likeliest
            .map(|it| it.0)
            .filter(has_trials)
            .or_else(|| unknown.find(has_trials))
    }

    /// If a candidate is due a trial: how soon, lowest first.
    fn turn(&self, index: usize, leader: Leader, is_training: bool) -> Option<f64> {
        let Entry { cell, listed, .. } = self.entries[index];
        let (started, samples) = (cell.account.started(), cell.samples());
        let most = match listed.place {
            Place::Centre => MOST_TRIALS,
            _ => MOST_TUNING_TRIALS,
        };
        let is_awaited = cell.account.is_running() && (samples > 0 || started >= BLIND_TRIALS);
        if is_awaited || started.max(cell.recent()) >= most {
            return None;
        } else if index == leader.index {
            // It runs anyway, but training must know when it has run enough.
            return is_training.then_some(f64::INFINITY);
        }
        // In the candidate's own seconds.
        let lead = leader.cost / cell.rate;
        let Some(outlook) = self.outlook(index, Some(leader)) else {
            return (is_training || !self.waits_for_a_short_call(index, leader)).then_some(0.0);
        };
        let stakes = self.stakes(index, outlook, lead);
        let is_safe =
            samples > 0 || outlook.worst < (RISK * lead).max(RISK_SECONDS).max(stakes.means);
        let is_wanted = match is_training {
            true => outlook.low < CLOSE * lead,
            false => stakes.price <= stakes.means,
        };
        let is_due = is_safe && is_wanted
            || self.ran_cold(index, stakes.horizon, is_training)
            || self.shows_growth(index, outlook, lead, is_training);
        is_due.then(|| match samples {
            0 => outlook.high * cell.rate,
            // A short first run is followed at once by a second, which runs warm.
            1 if cell.seconds(self.work) < Some(WARM) => f64::NEG_INFINITY,
            _ => f64::INFINITY,
        })
    }

    /// Whether a candidate's one run at this size is worth a second, though it lost by far. It may have
    /// met a page fault, or set something up.
    fn ran_cold(&self, index: usize, horizon: f64, is_training: bool) -> bool {
        let Entry { cell, listed, .. } = self.entries[index];
        let copying = self.entries[index].transfer / cell.rate;
        let is_lone = (cell.samples(), listed.place) == (1, Place::Centre);
        match cell.seconds(self.work).filter(|_| is_lone) {
            Some(seconds) if seconds + copying < BRIEF => true,
            Some(seconds) if is_training => seconds < BRIEF_IN_TRAINING,
            // The wait keeps a short process from paying twice, and outlasts a slow start of the machine.
            Some(seconds) => seconds < SET_UP * horizon && self.may_be_set_up(index),
            None => false,
        }
    }

    /// Whether a cheap trial would show how a candidate grows. Without that it might be kept from a larger
    /// size where it wins, or be trusted with one where it is ruinous.
    fn shows_growth(&self, index: usize, outlook: Forecast, lead: f64, is_training: bool) -> bool {
        let Entry { cell, listed, .. } = self.entries[index];
        let is_new = cell.samples() == 0 && listed.place == Place::Centre;
        let Some(own) = self.forecast(index).filter(|_| is_new) else {
            return false;
        };
        let is_unknown =
            !own.is_supported && own.high < GROWTH_SECONDS && outlook.worst < RISK_SECONDS;
        // While sizes grow, the fear that a fixed cost is growth rises faster than the means to pay.
        let is_first_run = own.low == 0.0;
        let most = if is_first_run {
            DISASTER_SECONDS
        } else {
            GROWTH_SECONDS
        };
        let is_step = |fixed: f64| {
            let useful = UNKNOWN_GROWTH * outlook.low..RISK_SECONDS.max(STEP * fixed);
            (CLOSE * lead..most).contains(&fixed)
                && useful.contains(&outlook.worst)
                && (is_training || self.costs.is_largest(self.bucket))
        };
        is_unknown || own.fixed.is_some_and(is_step)
    }

    /// Whether a candidate that has never run should meet a short call first, since it may be far slower
    /// than the leader. Such calls may not come, so it waits only for a few long ones.
    fn waits_for_a_short_call(&self, index: usize, leader: Leader) -> bool {
        let (cell, leaders) = (self.entries[index].cell, self.entries[leader.index].cell);
        let waited = cell.account.with_earlier_runs(self.bucket.total.get());
        let least = self.costs.least_work(self.candidates[index]);
        let sizes_vary = least.is_some_and(|it| 4.0 * it < self.work);
        sizes_vary && leader.cost / leaders.rate > SHORT && waited < CALLS_AHEAD * leader.cost
    }
}
