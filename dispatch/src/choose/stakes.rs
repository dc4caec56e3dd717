//! What a candidate's trials are expected to lose, against what it might have saved.
//!
//! This is the rule for renting skis, with the past as the guess of the future. Trials that come to
//! nothing lose a bounded share of the time, and so does waiting for ones that would have paid.

use super::outlook::Field;
use crate::model::{Bucket, Forecast, TIMING_COST};

/// A candidate's trials at a size may be expected to lose this share of what it might have saved.
const FORGONE_SHARE: f64 = 0.25;

/// A size is taken to have at least so many calls to come, and so many seconds more.
pub(super) const CALLS_AHEAD: f64 = 8.0;
const SECONDS_AHEAD: f64 = 1e-3;

/// No candidate is hoped to be more than so many times as fast as the leader.
const MOST_SPEEDUP: f64 = 4.0;

/// A candidate's growth is unknown where its worst case is so many times what it must beat.
pub(super) const UNKNOWN_GROWTH: f64 = 4.0;

/// Amounts are in the candidate's own seconds.
pub(super) struct Stakes {
    /// How long the calls of this size are guessed to go on for.
    pub horizon: f64,
    /// What its trials at this size are expected to lose, the next included.
    pub price: f64,
    /// What they may lose.
    pub means: f64,
}

impl Field<'_> {
    /// `lead` is the time that the candidate must beat.
    pub(super) fn stakes(&self, index: usize, outlook: Forecast, lead: f64) -> Stakes {
        let cell = self.entries[index].cell;
        let past = cell.account.with_earlier_runs(self.bucket.total.get()) / cell.rate;
        let horizon = past + CALLS_AHEAD * lead + SECONDS_AHEAD;
        let (gain, loss) = gain_and_loss(outlook, lead);
        let above = self.means_from_above(index).unwrap_or(0.0);
        Stakes {
            horizon,
            price: (loss + TIMING_COST) * f64::from(cell.recent().max(1)),
            means: FORGONE_SHARE * horizon * gain / lead + above,
        }
    }

    /// What a candidate may spend for the sake of larger sizes, where too little is known of its growth to
    /// try it. A trial at this size tells more. The size that has cost most speaks for them all.
    fn means_from_above(&self, index: usize) -> Option<f64> {
        let cell = self.entries[index].cell;
        let untried = || self.costs.untried_above(self.bucket, cell.candidate);
        let total = |bucket: &Bucket| bucket.total.get() / cell.rate;
        let heaviest = untried().max_by(|a, b| total(a).total_cmp(&total(b)))?;
        let (work, is_trusted) = (heaviest.typical_work() as f64, self.is_trusted(index));
        let costs = heaviest.cells().filter_map(|it| it.cost(work));
        let lead = costs.reduce(f64::min)? / cell.rate;
        let (costs, candidate) = (self.costs, cell.candidate);
        let forecast = costs
            .forecast(heaviest, work, candidate, is_trusted)
            .or_else(|| {
                let others =
                    costs.forecast_from_other_classes(heaviest, work, candidate, is_trusted)?;
                Some(Forecast { low: 0.0, ..others })
            })?;
        let share = gain_and_loss(forecast, lead).0 / lead;
        (forecast.worst > UNKNOWN_GROWTH * lead).then(|| {
            // All the smaller sizes draw on the same means.
            let spent = self.costs.trial_seconds(self.bucket, cell.candidate);
            (FORGONE_SHARE * share * untried().map(total).sum::<f64>() - spent).max(0.0)
        })
    }
}

/// By how much a run is expected to beat `lead`, and to lose to it. Its time is taken to be spread
/// evenly from `low` to `high` on a logarithmic scale.
fn gain_and_loss(outlook: Forecast, lead: f64) -> (f64, f64) {
    let low = outlook.low.max(outlook.high.min(lead) / MOST_SPEEDUP);
    let high = outlook.high.max(1.01 * low);
    let (even, width) = (lead.max(low).min(high), (high / low).ln());
    let gain = lead * (even / low).ln() - (even - low);
    let loss = high - even - lead * (high / even).ln();
    (gain / width, loss / width)
}
