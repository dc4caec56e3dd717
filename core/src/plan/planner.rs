//! Picks one of a call's candidates, and makes that its plan.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use variflow_dispatch::choose::{Chooser, Reason};

use super::candidates::Priced;
use super::validity::{Allowed, Validity};
use super::{NoPlan, Planner, Scope, Settled, tiny};
use crate::model::{Bucket, Candidate, Timing, WorkerKind};
use crate::schedule::{Plan, Way, doubt_passing_queues, forgone, lowest};
use crate::variant::{Hint, Processor, VariantInfo};

/// Shorter calls are left out of their context's backlog, which saves them a counter.
const BOOKED_NANOS: u64 = 10_000;

/// A call on a GPU is timed until it has this many samples, and then
/// one in `TIMING_PERIOD`.
const SAMPLES: u64 = 8;
const TIMING_PERIOD: u64 = 16;

pub(super) type Ways = SmallVec<[Priced; 4]>;

impl Plan {
    #[inline]
    fn of(variant: usize, reason: Reason, bucket: &Bucket) -> Self {
        Self {
            variant: variant as u32,
            reason: Some(reason),
            preferred: bucket.preferred().map(|variant| variant as u16),
            ..Self::default()
        }
    }
}

impl Planner<'_> {
    /// `must_time` is whether the model has asked for this call to be timed already.
    ///
    /// The plan is written in place: it has many small fields, and copying it straight after writing
    /// them stalls the processor.
    #[inline]
    pub(crate) fn plan(&self, must_time: bool, plan: &mut Plan) -> Result<(), NoPlan> {
        if must_time || self.by_ranking(plan).is_none() {
            *plan = self.by_candidates()?;
        }
        Ok(())
    }

    /// The short way: a serial variant of a settled model, where no GPU could do better.
    #[inline]
    fn by_ranking(&self, plan: &mut Plan) -> Option<()> {
        let (table, query, resources) = (self.table, self.query, self.resources);
        if query.gpu.is_some() || table.is_simulated() {
            return None;
        }
        let settled = Settled::unguided(table, query);
        let settled = settled.or_else(|| Settled::guided(table, self.call, query, resources))?;
        let may_use_gpu =
            || table.has_gpu_variant && self.scope != Scope::Nested && resources.has_gpus();
        if settled.fixed.is_none() && may_use_gpu() {
            return None;
        }
        settled.first()?;
        let timing = settled.bucket.timing();
        if matches!(timing, Timing::Timed { .. }) {
            return None;
        }
        let best = settled.best(table, |variant| {
            self.call.check(variant, &resources.ambient(None)).is_ok()
        })?;
        let reason = match settled.fixed {
            Some(fixed) => fixed.1,
            None if settled.bucket.preferred() == Some(best.variant) => Reason::Preferred,
            None => Reason::Model,
        };
        let nanos = u64::from(best.nanos.max(1));
        *plan = Plan {
            nanos,
            booked: if nanos < BOOKED_NANOS { 0 } else { nanos },
            is_watched: timing == Timing::Watched,
            ..Plan::of(best.variant, reason, settled.bucket)
        };
        Some(())
    }

    /// The long way: every candidate is priced.
    #[inline(never)]
    fn by_candidates(&self) -> Result<Plan, NoPlan> {
        let mut validity = Validity::new(self, false);
        let tiny = self.if_tiny(&mut validity);
        let seems_tiny = tiny.is_some();
        let (chooser, all) = tiny.unwrap_or_else(|| self.candidates(&mut validity));
        if all.is_empty() {
            return Err(self.no_plan(&mut validity));
        }
        let (
            Priced {
                candidate,
                estimate,
                way,
            },
            reason,
        ) = self.choose(&chooser, &all, true);
        if let Some(setback) = self.setbacks.last() {
            self.warn_of_fallback(setback, way.variant);
        }
        let nanos = |seconds: f64| ((seconds * 1e9) as u64).clamp(1, 1 << 50);
        let is_known = estimate.is_some_and(|estimate| estimate.samples >= SAMPLES);
        let is_sampled = |gpu| self.resources.gpus.gpu(gpu).one_in(TIMING_PERIOD);
        let is_timed = reason == Reason::Trial || !is_known || way.gpu.is_none_or(is_sampled);
        if !is_timed {
            chooser.bucket().count_untimed();
        }
        let may_change =
            matches!(reason, Reason::Model | Reason::Cost | Reason::Order) && !chooser.is_frozen();
        let is_awaited =
            |it: &Priced| it.estimate.is_none() && chooser.bucket().preferred().is_none();
        let has_unmeasured_rival = all.len() > 1 && all.iter().any(is_awaited);
        Ok(Plan {
            gpu: way.gpu.map(|gpu| gpu as u8),
            width: match candidate.worker {
                WorkerKind::Team { width } => width,
                _ => 0,
            },
            nanos: estimate.map_or(0, |_| match candidate.worker {
                WorkerKind::Core => {
                    nanos(chooser.bucket().without_noise(candidate.variant, way.run))
                }
                _ => nanos(way.run),
            }),
            booked: match way.gpu {
                Some(_) => nanos(way.run.max(way.transfer)),
                None if nanos(way.run) < BOOKED_NANOS => 0,
                None => nanos(way.run * way.cores as f64),
            },
            is_timed: is_timed && !chooser.is_frozen(),
            is_provisional: may_change && (has_unmeasured_rival || seems_tiny && !is_known),
            ..Plan::of(candidate.variant, reason, chooser.bucket())
        })
    }

    /// The CPU's candidates alone, for a call that is too tiny to load a GPU's libraries for.
    fn if_tiny(&self, validity: &mut Validity<'_>) -> Option<(Chooser<'_>, Ways)> {
        let (table, query) = (self.table, self.query);
        let is_guided_to = |(variant, info): (usize, &VariantInfo)| {
            let is_hinted = [Hint::Always, Hint::Prefer]
                .iter()
                .any(|&it| info.hints().text(it).is_some());
            info.device() == Processor::Gpu
                && (is_hinted || table.costs().pinned() == Some(variant))
        };
        if !table.has_gpu_variant
            || table.has_weighed_gpus.load(Relaxed)
            || query.variant.is_some()
            || query.gpu.is_some()
            || !tiny::is_small(self.call, query.work)
            || table.variants().iter().enumerate().any(is_guided_to)
            || self.gpus().is_err()
        {
            return None;
        }
        let (gpus, stalled, unavailable) = (false, false, true);
        let (chooser, all) = self.listed(
            validity,
            Allowed {
                gpus,
                stalled,
                unavailable,
            },
        )?;
        // A frozen choice is the same whether or not the GPU variants have been evaluated yet.
        let is_quick = match chooser.is_frozen() {
            true => !table.costs().knows_a_gpu(chooser.bucket()),
            false => tiny::may_be_quick(all.iter().filter_map(|it| it.estimate)),
        };
        is_quick.then_some((chooser, all))
    }

    /// The ways to run the variants that the chooser lists. There are none if no variant is valid.
    pub(super) fn candidates(&self, validity: &mut Validity<'_>) -> (Chooser<'_>, Ways) {
        let resorts = [(false, false), (true, false), (false, true), (true, true)];
        let mut resorts = resorts
            .map(|(stalled, unavailable)| Allowed {
                gpus: true,
                stalled,
                unavailable,
            })
            .into_iter();
        resorts
            .find_map(|allowed| self.listed(validity, allowed))
            .unwrap_or_else(|| {
                (
                    Chooser::new(self.table.costs(), self.query.for_chooser(), validity),
                    Ways::new(),
                )
            })
    }

    fn listed(&self, validity: &mut Validity<'_>, allowed: Allowed) -> Option<(Chooser<'_>, Ways)> {
        validity.allowed = allowed;
        let chooser = Chooser::new(self.table.costs(), self.query.for_chooser(), validity);
        let mut all = Ways::new();
        for variant in chooser.variants() {
            for gpu in validity.places(variant) {
                all.extend(self.ways(&chooser, variant, gpu, validity.cpu_wait));
            }
        }
        (!all.is_empty()).then_some((chooser, all))
    }

    /// What the scheduler would place, among the ways that the chooser allows. Unless `for_real`,
    /// it changes nothing.
    pub(super) fn choose(
        &self,
        chooser: &Chooser<'_>,
        all: &[Priced],
        for_real: bool,
    ) -> (Priced, Reason) {
        // GPUs of one model are one candidate.
        let mut candidates = SmallVec::<[Candidate; 8]>::new();
        let mut transfers = SmallVec::<[f64; 8]>::new();
        for Priced { candidate, way, .. } in all {
            match candidates.iter().position(|it| it == candidate) {
                Some(known) => transfers[known] = transfers[known].min(way.transfer),
                None => {
                    candidates.push(*candidate);
                    transfers.push(way.transfer);
                }
            }
        }
        let decision = match for_real {
            true => chooser.decide(&candidates, &transfers),
            false => chooser.preview(&candidates, &transfers),
        };
        let decided = (candidates[decision.index], decision.reason);
        let left = all
            .iter()
            .filter(|it| chooser.allows(decided, it.candidate, it.estimate));
        let left: SmallVec<[&Priced; 8]> = left.collect();

        let mut ways: SmallVec<[Way; 4]> = left.iter().map(|it| it.way).collect();
        doubt_passing_queues(&mut ways);
        let scheduler = self.resources.cpu.queue();
        let placed = (decided.1 != Reason::Trial && ways.len() > 1).then(|| scheduler.place(&ways));
        let chosen = placed.flatten().filter(|&chosen| chosen < ways.len());
        let chosen = chosen.unwrap_or_else(|| lowest(&ways, Way::cost));
        if for_real && let Some((missed, seconds)) = forgone(&ways, chosen) {
            self.transfers(left[missed], &mut |buffer, _, transfer| {
                let share = transfer / ways[missed].transfer;
                buffer.storage().gain_forgone.add(seconds * share);
            });
        }
        let is_overruled =
            decided.1 == Reason::Preferred && left[chosen].candidate.variant != decided.0.variant;
        (
            *left[chosen],
            if is_overruled {
                Reason::Model
            } else {
                decided.1
            },
        )
    }
}
