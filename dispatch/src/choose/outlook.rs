//! The candidates of one call, and the range of times to expect of each.

use std::cell::OnceCell;

use smallvec::SmallVec;

use super::Chooser;
use super::shortlist::{Listed, Place};
use crate::model::{Bucket, Candidate, Cell, Costs, DISASTER_SECONDS, Forecast};

/// A first run at some size may take this many times as long as the next, for cold caches.
const COLD_RATIO: f64 = 2.0;

/// The least and the most noise that samples are taken to have, as a share of their mean.
const NOISE: (f64, f64) = (0.05, 1.0);

/// How much better or worse than the best combination of a `tune` another may be.
const BESIDE: f64 = 2.0;
const FAR: f64 = 4.0;

/// The candidates of one call.
pub(super) struct Field<'a> {
    pub costs: &'a Costs,
    pub bucket: &'a Bucket,
    pub work: f64,
    pub candidates: &'a [Candidate],
    pub entries: SmallVec<[Entry<'a>; 8]>,
    is_frozen: bool,
    /// The first candidate that has not grown steeply.
    trusted: OnceCell<Option<usize>>,
}

pub(super) struct Entry<'a> {
    pub cell: &'a Cell,
    pub listed: Listed,
    /// What its copies would cost.
    pub transfer: f64,
    /// How many trials it had been given when this call began to choose.
    pub started: u32,
    forecast: OnceCell<Option<Forecast>>,
}

/// The best measured candidate.
#[derive(Clone, Copy)]
pub(super) struct Leader {
    pub index: usize,
    pub cost: f64,
}

impl<'a> Field<'a> {
    pub fn new(
        chooser: &Chooser<'a>,
        bucket: &'a Bucket,
        candidates: &'a [Candidate],
        transfers: &[f64],
    ) -> Self {
        let entry = |(index, &candidate): (usize, &Candidate)| {
            let cell = chooser.costs.admit(bucket, candidate);
            let listed = chooser
                .listed
                .iter()
                .find(|it| it.variant == candidate.variant);
            Entry {
                cell,
                listed: listed.copied().unwrap_or(Listed::plain(candidate.variant)),
                transfer: transfers
                    .get(index)
                    .map_or(0.0, |seconds| seconds * cell.rate),
                started: cell.account.started(),
                forecast: OnceCell::new(),
            }
        };
        // A frozen ranking serves the whole bucket, so it must not depend on which call came first.
        let work = match chooser.is_frozen {
            true => bucket.typical_work(),
            false => chooser.work.max(1),
        };
        Self {
            costs: chooser.costs,
            bucket,
            work: work as f64,
            candidates,
            entries: candidates.iter().enumerate().map(entry).collect(),
            is_frozen: chooser.is_frozen,
            trusted: OnceCell::new(),
        }
    }

    /// The candidate with the lowest `key`, the first of equals.
    ///
    /// One copy serves all of its callers, as with the others here that are never inlined. The whole
    /// chooser is linked into every program that has a component.
    #[inline(never)]
    pub fn lowest(&self, key: &dyn Fn(usize, &Entry<'a>) -> Option<f64>) -> Option<(usize, f64)> {
        let keys = self.entries.iter().enumerate();
        let keys = keys.filter_map(|(index, entry)| Some((index, key(index, entry)?)));
        keys.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The best measured candidate, counting copies or not.
    pub fn leader(&self, with_transfers: bool) -> Option<Leader> {
        let transfer = |entry: &Entry<'_>| if with_transfers { entry.transfer } else { 0.0 };
        let (index, _) = self.lowest(&|_, entry| {
            Some(Costs::ranked_cost(self.bucket, entry.cell, self.work)? + transfer(entry))
        })?;
        let entry = &self.entries[index];
        let cost = entry.cell.cost(self.work)? + transfer(entry);
        Some(Leader { index, cost })
    }

    pub fn is_preferred(&self, index: usize) -> bool {
        self.bucket.preferred() == Some(self.entries[index].listed.variant)
    }

    /// What other sizes and widths say of a candidate.
    #[inline(never)]
    pub fn forecast(&self, index: usize) -> Option<Forecast> {
        let entry = &self.entries[index];
        let (candidate, is_trusted) = (entry.cell.candidate, self.is_trusted(index));
        let forecast = || {
            self.costs
                .forecast(self.bucket, self.work, candidate, is_trusted)
        };
        *entry.forecast.get_or_init(forecast)
    }

    /// What a candidate's next runs might take. `None` if nothing at all is known of it.
    pub fn outlook(&self, index: usize, leader: Option<Leader>) -> Option<Forecast> {
        let Entry { cell, listed, .. } = self.entries[index];
        let Some(seconds) = cell.seconds(self.work) else {
            return self.unmeasured(index, leader);
        };
        // Few samples say little of their own spread, and the others' show how the inputs vary.
        let noise = cell
            .noise()
            .max(self.costs.noise())
            .max(NOISE.0)
            .min(NOISE.1);
        let doubt = 1.0 + noise / f64::from(cell.recent().max(1)).sqrt();
        let cold = match (cell.samples(), listed.place) {
            (1, Place::Centre) => COLD_RATIO,
            _ => 1.0,
        };
        // A few more samples would not disprove a tail.
        let usual = cell.usual_seconds(self.work);
        let own = Forecast {
            low: (seconds - usual + usual / doubt) / cold,
            ..Forecast::around(seconds, doubt)
        };
        let Some(other) = self
            .forecast(index)
            .filter(|it| it.is_supported && it.low > 0.0)
        else {
            return Some(own);
        };
        // Where it is slower than other sizes foretold, only a lone sample is doubted.
        let is_doubted = cell.samples() == 1 && seconds < DISASTER_SECONDS;
        Some(match own.low > other.high {
            false => own.combined(other),
            true if is_doubted => Forecast {
                low: other.low,
                ..own
            },
            true => own,
        })
    }

    /// Whether a candidate's one run at this size is all that its class knows, and may have been set-up.
    pub fn may_be_set_up(&self, index: usize) -> bool {
        let cell = self.entries[index].cell;
        let is_alone = self.forecast(index).is_none();
        let is_first = cell.is_provisional() || !self.costs.has_run_again(cell.candidate.variant);
        is_alone && is_first && cell.seconds(self.work) < Some(DISASTER_SECONDS)
    }

    /// Something must run, so the first valid variant is trusted, but for any that have grown steeply.
    #[inline(never)]
    pub fn is_trusted(&self, index: usize) -> bool {
        if self.is_frozen {
            return self.candidates[index].variant == 0;
        }
        let is_steep = |&candidate: &Candidate| {
            let (costs, bucket, work) = (self.costs, self.bucket, self.work);
            let own = costs.forecast(bucket, work, candidate, true);
            let known = own.filter(|it| it.is_informed());
            let known =
                known.or_else(|| costs.forecast_from_other_classes(bucket, work, candidate, true));
            known.is_some_and(|it| it.is_steep)
        };
        let first = || self.candidates.iter().position(|it| !is_steep(it));
        index == self.trusted.get_or_init(first).unwrap_or(0)
    }

    fn in_other_classes(&self, index: usize) -> Option<Forecast> {
        let (candidate, is_trusted) = (self.candidates[index], self.is_trusted(index));
        self.costs
            .forecast_from_other_classes(self.bucket, self.work, candidate, is_trusted)
    }

    fn unmeasured(&self, index: usize, leader: Option<Leader>) -> Option<Forecast> {
        let Entry { cell, listed, .. } = self.entries[index];
        let own = self.forecast(index);
        if own.is_some_and(|own| own.is_supported) {
            return own;
        }
        if let Place::Beside(centre) | Place::FarFrom(centre) = listed.place {
            let centre = self.bucket.cell(Candidate {
                variant: centre,
                ..cell.candidate
            });
            // The search waits until its centre has been measured.
            let seconds = centre
                .and_then(|it| it.seconds(self.work))
                .unwrap_or(f64::INFINITY);
            return Some(match listed.place {
                Place::Beside(_) => Forecast::around(seconds, BESIDE),
                _ => Forecast::around(seconds * FAR, 1.0),
            });
        }
        let bound = leader.and_then(|leader| {
            let entry = &self.entries[leader.index];
            let lead = entry
                .cell
                .seconds(self.work)
                .unwrap_or(leader.cost / entry.cell.rate);
            Some((lead, listed.cost? / entry.listed.cost?))
        });
        if let Some((lead, ratio)) = bound {
            // The hint is of its worst case, so it may still win.
            let low = lead * ratio.min(1.0) / 2.0;
            return Some(Forecast {
                low: own.map_or(low, |own| own.low.max(low)),
                ..Forecast::around(lead * ratio, 1.0)
            });
        }
        // Another class says what might go wrong, and nothing of what might go right.
        match (own, self.in_other_classes(index)) {
            (Some(own), Some(others)) if others.is_informed() => Some(Forecast {
                expected: own.expected.max(others.expected),
                worst: own.worst.max(others.worst),
                ..own
            }),
            (None, others) => others.map(|others| Forecast { low: 0.0, ..others }),
            (own, _) => own,
        }
    }
}
