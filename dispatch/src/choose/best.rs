//! The candidate to run when none is to be tried.

use std::sync::atomic::Ordering::Relaxed;

use super::outlook::Field;
use super::{Decision, Reason, UNKNOWN_SECONDS};
use crate::model::{Candidate, Costs, WorkerKind};
use crate::variant::{Hint, Processor};

/// What a frozen bucket has for the hash of its reviewed candidates.
const RANKED_FOR_GOOD: u64 = u64::MAX;

impl Field<'_> {
    /// By the model, or else by `prefer_if`, by `cost` and by the order written.
    pub(super) fn best(&self) -> Decision {
        let Some(leader) = self.leader(true) else {
            return self.best_by(|index| self.expected(index));
        };
        // Once something is measured here, a forecast earns a trial and not the lead.
        self.best_by(|index| match self.entries[index].cell.samples() {
            0 => self
                .expected(index)
                .filter(|_| self.is_preferred(index))
                .map(|_| f64::INFINITY),
            _ => Some(if index == leader.index { 0.0 } else { 1.0 }),
        })
    }

    /// The same from the loaded models alone. It is the same whichever calls came before.
    pub(super) fn frozen_choice(&self) -> Decision {
        if self.bucket.next_review.get() == 0.0
            || self.bucket.reviewed.load(Relaxed) != RANKED_FOR_GOOD
        {
            self.rank_for_good();
        }
        let decision = self.best_by(|index| self.expected(index));
        // Later calls go by the ranking, so this one must too.
        let position = |variant| self.candidates.iter().position(|it| it.variant == variant);
        let ranked = self
            .bucket
            .ranking()
            .and_then(|it| it.first(|variant| position(variant).is_some()));
        match ranked.and_then(position) {
            Some(index) if index != decision.index => Decision {
                index,
                reason: Reason::Model,
            },
            _ => decision,
        }
    }

    /// The preferred variant's first candidate.
    pub(super) fn preferred(&self) -> Option<usize> {
        let measured = |&index: &usize| self.entries[index].cell.samples() > 0;
        let mut preferred = (0..self.entries.len()).filter(|&index| self.is_preferred(index));
        preferred.clone().find(measured).or(preferred.next())
    }

    /// The candidate with the lowest `cost`, if more than one has that hint.
    pub(super) fn cheapest_by_hint(&self) -> Option<usize> {
        self.entries
            .iter()
            .filter(|entry| entry.listed.cost.is_some())
            .nth(1)?;
        Some(self.lowest(&|_, entry| entry.listed.cost)?.0)
    }

    fn best_by(&self, cost: impl Fn(usize) -> Option<f64>) -> Decision {
        let decision = |index, reason| Decision { index, reason };
        let by_model = self.lowest(&|index, _| cost(index)).map(|best| best.0);
        if let Some(preferred) = self.preferred() {
            return match by_model.filter(|_| cost(preferred).is_some()) {
                Some(index) if !self.is_preferred(index) => decision(index, Reason::Model),
                index => decision(index.unwrap_or(preferred), Reason::Preferred),
            };
        }
        let is_supported = |index: usize| {
            self.entries[index].cell.samples() > 0
                || self.forecast(index).is_some_and(|it| it.is_supported)
        };
        match (by_model, self.cheapest_by_hint()) {
            (Some(index), hinted) if hinted.is_none() || is_supported(index) => {
                decision(index, Reason::Model)
            }
            (_, Some(index)) => decision(index, Reason::Cost),
            _ => {
                // A call that waits for a worker can still be moved when the trials come back.
                let on_cpu = |it: &Candidate| !matches!(it.worker, WorkerKind::Gpu { .. });
                decision(
                    self.candidates.iter().position(on_cpu).unwrap_or(0),
                    Reason::Order,
                )
            }
        }
    }

    fn expected(&self, index: usize) -> Option<f64> {
        let cell = self.entries[index].cell;
        Costs::ranked_cost(self.bucket, cell, self.work).or_else(|| {
            // An assumption about growth does not overrule an author.
            let is_enough =
                |it: &crate::model::Forecast| it.is_supported || self.bucket.preferred().is_none();
            Some(self.forecast(index).filter(is_enough)?.expected * cell.rate)
        })
    }

    /// Ranks every variant, valid for this call or not. The ranking ends before the first that is
    /// not serial, since a call's width or GPUs decide between such a one and the rest.
    fn rank_for_good(&self) {
        let (costs, bucket) = (self.costs, self.bucket);
        let mut known = Vec::<Candidate>::new();
        for cell in costs.buckets_near(bucket).flat_map(|near| near.cells()) {
            if cell.guess(1.0).is_some() && !known.contains(&cell.candidate) {
                known.push(cell.candidate);
            }
        }
        let mut ranked = Vec::<(f64, Candidate, f64)>::new();
        for candidate in known {
            let cell = costs.admit(bucket, candidate);
            let forecast = costs.forecast(bucket, self.work, candidate, candidate.variant == 0);
            let forecast = forecast.filter(|it| it.is_supported).map(|it| it.expected);
            let Some(seconds) = cell.seconds(self.work).or(forecast) else {
                continue;
            };
            let cost = Costs::ranked_cost(bucket, cell, self.work).unwrap_or(seconds * cell.rate);
            let place = ranked
                .partition_point(|other| (other.0, other.1.variant) <= (cost, candidate.variant));
            ranked.insert(place, (cost, candidate, seconds));
        }
        let variants = costs.variants();
        let is_serial = |variant: usize| {
            variants
                .get(variant)
                .is_none_or(|it| it.device() == Processor::Cpu && !it.is_parallel())
        };
        let is_ranked = |variant| ranked.iter().any(|it| it.1.variant == variant);
        let has_cost_hints = variants
            .iter()
            .any(|it| it.hints().text(Hint::Cost).is_some());
        let has_model = costs
            .buckets_near(bucket)
            .any(|near| near.cells().any(|it| it.guess(1.0).is_some()));
        let order: Vec<_> = match bucket.preferred() {
            Some(preferred) if !is_ranked(preferred) => vec![(preferred, UNKNOWN_SECONDS)],
            None if !has_model && !has_cost_hints => (0..variants.len())
                .map(|it| (it, UNKNOWN_SECONDS))
                .collect(),
            _ => ranked.iter().map(|it| (it.1.variant, it.2)).collect(),
        };
        let order = order.into_iter().filter(|it| !costs.is_wrong(it.0));
        bucket.publish(order.take_while(|it| is_serial(it.0)));
        bucket.reviewed.store(RANKED_FOR_GOOD, Relaxed);
        bucket.next_review.set(f64::INFINITY);
    }
}
