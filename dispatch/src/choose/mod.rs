//! The one chooser. Plain calls, tasks, `explain()`, `verify()` and the simulator all ask it.
//!
//! Among the valid variants the order is: forced at the call, pinned, `always_if`, the model,
//! `prefer_if`, `cost`, and the order written. A call takes two steps:
//!
//! 1. [`Chooser::new`] reads the conditions and the hints, and lists the variants in question.
//! 2. The caller pairs each with the workers that could run it, and [`Chooser::decide`] picks one.
//!
//! Most calls do neither. They follow the ranking that an earlier decision left in their bucket.

mod best;
mod clock;
pub mod control;
mod explanation;
mod explore;
mod locate;
mod outlook;
mod promise;
mod share;
mod shortlist;
mod stakes;
mod training;

pub use clock::{Stopwatch, Watch};
pub use explanation::{Candidate, Explanation, Prediction};
pub use training::Training;

use smallvec::SmallVec;

use crate::model::{self, Bucket, Costs, Estimate};
use crate::variant::Hint;
use outlook::Field;
use shortlist::Listed;

/// What a run is taken to last until it has been measured.
pub const UNKNOWN_SECONDS: f64 = 50e-6;

/// What a call's arguments say of each variant.
pub trait Conditions {
    /// Whether it can run this call.
    fn is_valid(&mut self, variant: usize) -> bool;

    /// The value of a hint that it has. A condition is one if it holds, and zero if not.
    fn hint(&mut self, variant: usize, hint: Hint) -> f64;
}

/// The call to choose for.
#[derive(Clone, Copy, Debug)]
pub struct Query {
    /// Its `work`.
    pub work: u64,
    /// The hash of its `class`.
    pub class: u64,
    /// The variant that it names.
    pub forced: Option<usize>,
}

/// Why a candidate was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The call names it.
    Forced,
    /// It is pinned.
    Pinned,
    /// Its `always_if` holds.
    Always,
    /// It runs to be measured.
    Trial,
    /// Its estimate is the lowest.
    Model,
    /// Its `prefer_if` holds, and nothing has been measured to be better.
    Preferred,
    /// Nothing is measured, and its `cost` is the lowest.
    Cost,
    /// Nothing is known, and it is the first.
    Order,
}

/// The choice for one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    /// An index into the candidates.
    pub index: usize,
    /// Why that one.
    pub reason: Reason,
}

/// What a trace says of a choice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    /// Why the variant ran.
    pub reason: Reason,
    /// The chosen candidate's estimate.
    pub estimate: Option<Estimate>,
    /// For a trial, the seconds that the leader was expected to take.
    pub instead: Option<f64>,
}

/// The choice for one call, under way.
pub struct Chooser<'a> {
    costs: &'a Costs,
    bucket: &'a Bucket,
    work: u64,
    is_frozen: bool,
    /// Present if the model has no say.
    fixed: Option<Reason>,
    listed: SmallVec<[Listed; 8]>,
}

impl Reason {
    /// The word for it in a trace.
    pub fn name(self) -> &'static str {
        match self {
            Self::Forced => "forced",
            Self::Pinned => "pinned",
            Self::Always => "always_if",
            Self::Trial => "trial",
            Self::Model => "model",
            Self::Preferred => "prefer_if",
            Self::Cost => "cost",
            Self::Order => "order",
        }
    }
}

impl<'a> Chooser<'a> {
    /// Lists the variants that a call might run.
    pub fn new(costs: &'a Costs, query: Query, conditions: &mut dyn Conditions) -> Self {
        let (bucket, fixed) = costs.locate(query, conditions);
        let mut chooser = Self {
            costs,
            bucket,
            work: query.work,
            is_frozen: costs.is_frozen(),
            fixed: fixed.map(|fixed| fixed.1),
            listed: SmallVec::new(),
        };
        if chooser.is_frozen {
            bucket.freeze();
        }
        match fixed {
            Some((variant, Reason::Forced)) if !conditions.is_valid(variant) => {}
            Some((variant, _)) => chooser.listed.push(Listed::plain(variant)),
            None => {
                costs.load_for(bucket, query.work);
                chooser.list(bucket, conditions);
            }
        }
        chooser
    }

    /// The valid variants that are in question, in the order of the table. There may be none.
    pub fn variants(&self) -> impl Iterator<Item = usize> {
        self.listed.iter().map(|listed| listed.variant)
    }

    /// Where the call's time is recorded.
    pub fn bucket(&self) -> &'a Bucket {
        self.bucket
    }

    /// Whether load and timing must play no part.
    pub fn is_frozen(&self) -> bool {
        self.is_frozen
    }

    /// How long a candidate would run, if there is anything to go by.
    pub fn estimate(&self, candidate: model::Candidate) -> Option<Estimate> {
        self.costs.estimate(self.bucket, self.work, candidate)
    }

    /// Picks among the listed variants on their workers. There must be at least one candidate.
    ///
    /// `transfers` is empty, or has for each the seconds of copying that it needs first. A trial
    /// must be timed and recorded.
    pub fn decide(&self, candidates: &[model::Candidate], transfers: &[f64]) -> Decision {
        self.choose(candidates, transfers, true)
    }

    /// What [`decide`](Self::decide) would return. It hands out no trial.
    pub fn preview(&self, candidates: &[model::Candidate], transfers: &[f64]) -> Decision {
        self.choose(candidates, transfers, false)
    }

    /// Whether a scheduler, which knows the load, may run `other` in place of what was `decided`.
    pub fn allows(
        &self,
        (decided, reason): (model::Candidate, Reason),
        other: model::Candidate,
        estimate: Option<Estimate>,
    ) -> bool {
        let is_measured = |estimate: Option<Estimate>| estimate.is_some_and(|it| it.samples > 0);
        let is_known =
            is_measured(estimate) || estimate.is_some() && self.bucket.preferred().is_none();
        match reason {
            _ if other == decided => true,
            _ if self.is_frozen => false,
            Reason::Trial | Reason::Cost | Reason::Order | Reason::Pinned | Reason::Always => false,
            Reason::Forced | Reason::Model => is_known,
            Reason::Preferred => is_known && is_measured(self.estimate(decided)),
        }
    }

    fn choose(
        &self,
        candidates: &[model::Candidate],
        transfers: &[f64],
        commits: bool,
    ) -> Decision {
        let bucket = self.bucket;
        if let Some(reason) = self.fixed {
            return Decision { index: 0, reason };
        }
        let field = Field::new(self, bucket, candidates, transfers);
        if self.is_frozen {
            return field.frozen_choice();
        }
        match field.trial(commits) {
            Some(index) => Decision {
                index,
                reason: Reason::Trial,
            },
            None => field.best(),
        }
    }
}
