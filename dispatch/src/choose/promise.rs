//! A candidate that might win is tried at once, if it is likely to lose little and cannot lose much.

use super::explore::{BLIND_TRIALS, CLOSE, WARM};
use super::outlook::{Entry, Field, Leader};
use super::shortlist::Place;

/// A candidate might win if it might cost less than this share of the leader's cost.
const PROMISING: f64 = 0.98;

/// It is tried for that until it has so many samples; fewer as one of the many in a `tune`.
const MOST_TRIALS: u32 = 8;
const MOST_TUNING_TRIALS: u32 = 3;

/// These trials may lose this share of the component's time, and `SMALL_SECONDS` more.
const PROMISING_SHARE: f64 = 0.05;
const SMALL_SECONDS: f64 = 1e-3;

/// A first trial may instead lose this share of what the candidate might have saved so far.
const FORGONE_SHARE: f64 = 0.25;

/// One that shows how a candidate grows may always lose so many seconds.
const GROWTH_SECONDS: f64 = 2e-3;

/// At worst, a first trial may take this many times the leader's time, or so many seconds.
const RISK: f64 = 32.0;
const RISK_SECONDS: f64 = 8e-3;

impl Field<'_> {
    /// The candidate that is due a trial for its promise, if any.
    pub(super) fn promising(&self, is_training: bool) -> Option<usize> {
        let Some(leader) = self.leader(false) else {
            return self.opening();
        };
        Some(
            self.lowest(|index, _| self.turn(index, leader, is_training))?
                .0,
        )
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
        let Some(outlook) = self.outlook(index, Some(leader)) else {
            return Some(0.0);
        };
        // In the candidate's own seconds.
        let lead = leader.cost / cell.rate;
        let budget = SMALL_SECONDS + PROMISING_SHARE * self.costs.seconds.get()
            - self.costs.exploration.get();
        let forgone = match samples {
            0 => self.bucket.total.get() / cell.rate * (1.0 - outlook.hope / lead),
            _ => 0.0,
        };
        let is_bearable = samples > 0 || outlook.fear < (RISK * lead).max(RISK_SECONDS).max(budget);
        let (loss, allowance) = (outlook.likely - lead, budget.max(FORGONE_SHARE * forgone));
        let is_wanted = match (is_training, self.has_unknown_growth(index)) {
            (true, is_unknown) => is_unknown || outlook.hope < CLOSE * lead,
            // Waiting for the budget is no use here: as sizes grow, the fear grows faster.
            (false, true) => loss <= allowance.max(GROWTH_SECONDS),
            (false, false) => outlook.hope < PROMISING * lead && loss <= allowance,
        };
        (is_bearable && is_wanted).then(|| match samples {
            0 => outlook.likely * cell.rate,
            // A short first run is followed at once by a second, which runs warm.
            1 if cell.seconds(self.work) < Some(WARM) => f64::NEG_INFINITY,
            _ => f64::INFINITY,
        })
    }

    /// Whether a candidate's times so far might be all fixed cost, or all growth. It might then win
    /// at a larger size, where the fear of the second would keep it from ever being tried.
    fn has_unknown_growth(&self, index: usize) -> bool {
        let Entry { cell, listed, .. } = self.entries[index];
        let is_new = cell.samples() == 0 && listed.place == Place::Centre;
        is_new && self.forecast(index).is_some_and(|it| !it.is_supported)
    }
}
