//! The candidates of one call, and what to hope and fear of each.

use std::cell::OnceCell;

use smallvec::SmallVec;

use super::Chooser;
use super::shortlist::{Listed, Place};
use crate::model::{Bucket, Candidate, Cell, Costs, DISASTER_SECONDS, Forecast};

/// A first run at some size may take this many times as long as the next, for cold caches. A
/// candidate's very first may also pay to load a library or start threads.
const COLD_RATIO: f64 = 2.5;
const COLD_START: f64 = DISASTER_SECONDS;

/// The least and the most noise that samples are taken to have, as a share of their mean.
const NOISE: (f64, f64) = (0.05, 1.0);

/// By how many standard errors an estimate may be too high.
const ERRORS: f64 = 1.5;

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
}

pub(super) struct Entry<'a> {
    pub cell: &'a Cell,
    pub listed: Listed,
    /// What its copies would cost.
    pub transfer: f64,
    forecast: OnceCell<Option<Forecast>>,
}

/// The best measured candidate.
#[derive(Clone, Copy)]
pub(super) struct Leader {
    pub index: usize,
    pub cost: f64,
}

/// What a run might take, in seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outlook {
    /// If even this loses, it is not worth a trial of its own.
    pub hope: f64,
    pub likely: f64,
    pub fear: f64,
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
        }
    }

    /// The candidate with the lowest `key`, the first of equals.
    pub fn lowest(&self, key: impl Fn(usize, &Entry<'a>) -> Option<f64>) -> Option<(usize, f64)> {
        let keys = self.entries.iter().enumerate();
        let keys = keys.filter_map(|(index, entry)| Some((index, key(index, entry)?)));
        keys.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The best measured candidate, counting copies or not.
    pub fn leader(&self, with_transfers: bool) -> Option<Leader> {
        let transfer = |entry: &Entry<'_>| if with_transfers { entry.transfer } else { 0.0 };
        let (index, _) = self.lowest(|_, entry| {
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
    pub fn forecast(&self, index: usize) -> Option<Forecast> {
        let entry = &self.entries[index];
        let candidate = entry.cell.candidate;
        // Something must run, so the first valid variant is trusted until it looks worse.
        let is_trusted = match self.is_frozen {
            true => candidate.variant == 0,
            false => index == 0,
        };
        let forecast = || {
            self.costs
                .forecast(self.bucket, self.work, candidate, is_trusted)
        };
        *entry.forecast.get_or_init(forecast)
    }

    /// `None` if nothing at all is known of the candidate.
    pub fn outlook(&self, index: usize, leader: Option<Leader>) -> Option<Outlook> {
        let Entry { cell, listed, .. } = self.entries[index];
        let Some(seconds) = cell.seconds(self.work) else {
            return self.unmeasured(index, leader);
        };
        let (hope, likely) = if cell.samples() > 1 || listed.place != Place::Centre {
            // Few samples say little of their own spread, and the leader's show how the inputs vary.
            let leaders = leader.map_or(0.0, |leader| self.entries[leader.index].cell.noise());
            let noise = cell.noise().max(leaders).clamp(NOISE.0, NOISE.1);
            let error = noise / f64::from(cell.recent().max(2)).sqrt();
            let tail = cell.tail_seconds(self.work);
            ((seconds - tail) / (1.0 + ERRORS * error) + tail, seconds)
        } else {
            match self.forecast(index) {
                Some(other) if other.is_supported => {
                    (other.hope.min(seconds), other.expected.min(seconds))
                }
                Some(_) => (seconds / COLD_RATIO, seconds),
                None if self.has_run_in_another_class(index) => (seconds / COLD_RATIO, seconds),
                None => (
                    seconds / COLD_RATIO - COLD_START,
                    seconds - COLD_START / 2.0,
                ),
            }
        };
        Some(Outlook {
            hope,
            likely,
            fear: seconds,
        })
    }

    fn has_run_in_another_class(&self, index: usize) -> bool {
        self.costs
            .forecast_from_other_classes(self.bucket, self.work, self.candidates[index])
            .is_some()
    }

    fn unmeasured(&self, index: usize, leader: Option<Leader>) -> Option<Outlook> {
        let Entry { cell, listed, .. } = self.entries[index];
        let own = self.forecast(index);
        let of = |forecast: Forecast| Outlook {
            hope: forecast.hope,
            likely: (forecast.hope * forecast.fear).sqrt(),
            fear: forecast.fear,
        };
        if let Some(own) = own.filter(|own| own.is_supported) {
            return Some(of(own));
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
                Place::Beside(_) => of(Forecast::around(seconds, BESIDE)),
                _ => of(Forecast::around(seconds * FAR, 1.0)),
            });
        }
        let bound = leader.and_then(|leader| {
            let leader = &self.entries[leader.index];
            Some((
                leader.cell.seconds(self.work)?,
                listed.cost? / leader.listed.cost?,
            ))
        });
        if let Some((lead, ratio)) = bound {
            // The hint is of its worst case, so it may still win.
            let (hope, fear) = (lead * ratio.min(1.0) / 2.0, lead * ratio);
            let hope = own.map_or(hope, |own| own.hope.max(hope));
            return Some(Outlook {
                hope,
                likely: (hope * fear).sqrt(),
                fear,
            });
        }
        let others = self
            .costs
            .forecast_from_other_classes(self.bucket, self.work, cell.candidate);
        match (own.map(of), others) {
            (own, None) => own,
            (Some(own), Some(others)) => Some(Outlook {
                fear: own.fear.max(others.fear),
                ..own
            }),
            // Another class says what might go wrong, and nothing of what might go right.
            (None, Some(others)) => Some(Outlook {
                hope: 0.0,
                likely: others.hope,
                fear: others.fear,
            }),
        }
    }
}
