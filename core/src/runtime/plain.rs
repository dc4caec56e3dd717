//! Chooses the variant of a plain component, on the caller's thread.
//!
//! No lock is held while a condition or a variant runs, and a call's state is all in its
//! [`Choice`]. So recursion and panics need no care: a choice that is dropped records nothing.

use std::sync::Once;
use std::time::Instant;

use smallvec::SmallVec;
use tracing::span::EnteredSpan;

use super::observe::{self, Run};
use crate::error::warn;
use crate::model::{Arm, Bucket, Costs, WorkerKind};
use crate::variant::VariantInfo;

/// The variant that a timed call should run. Run it, then call [`finish`](Self::finish).
#[must_use]
pub struct Choice<'a> {
    /// The index in the variant table.
    pub variant: usize,
    costs: &'a Costs,
    bucket: &'a Bucket,
    work: u64,
    worker: WorkerKind,
    start: Instant,
    observed: Option<(Box<Run>, EnteredSpan)>,
}

/// The best variant for which `valid` holds, unless this call should be timed.
///
/// A `parallel` variant should be run through [`install`](super::install).
#[inline(always)]
pub fn settled(
    costs: &Costs,
    work: u64,
    class: u64,
    valid: impl FnMut(usize) -> bool,
) -> Option<usize> {
    let bucket = costs.bucket(work, class);
    let ranking = bucket.ranking()?;
    if observe::is_on() || bucket.draws_timing() && may_time(costs, bucket) {
        return None;
    }
    ranking.first(valid)
}

/// The arm that a plain variant has on this thread.
pub fn arm(variants: &[VariantInfo], variant: usize) -> Arm {
    let worker = if variants[variant].is_parallel() {
        let width = super::current_width();
        WorkerKind::Team { width }
    } else {
        WorkerKind::Core
    };
    Arm { variant, worker }
}

/// With many threads, a timing is given up sooner than wait for the model's lock.
#[cold]
fn may_time(costs: &Costs, bucket: &Bucket) -> bool {
    let is_free = !costs.is_busy(bucket);
    if is_free {
        bucket.count_untimed();
    }
    is_free
}

/// A plain call has no way to return an error, so a bad setting is a warning.
fn read_settings() {
    static READ: Once = Once::new();
    READ.call_once(|| {
        if let Err(error) = super::settings::get() {
            warn(error);
        }
    });
}

impl<'a> Choice<'a> {
    /// Picks among the variants for which `valid` holds. `None` if it holds for none.
    pub fn among_valid(
        costs: &'a Costs,
        variants: &[VariantInfo],
        work: u64,
        class: u64,
        valid: &mut dyn FnMut(usize) -> bool,
    ) -> Option<Self> {
        read_settings();
        let bucket = costs.bucket(work, class);
        let arms: SmallVec<[Arm; 16]> = (0..variants.len())
            .filter(|&variant| valid(variant))
            .map(|variant| arm(variants, variant))
            .collect();
        let arm = *arms.get(costs.pick(bucket, work, &arms))?;
        Some(Self::timed(costs, bucket, variants, work, arm))
    }

    /// A variant that the caller named, and whose condition holds. The model learns from it.
    pub fn forced(
        costs: &'a Costs,
        variants: &[VariantInfo],
        work: u64,
        class: u64,
        variant: usize,
    ) -> Self {
        read_settings();
        let bucket = costs.bucket(work, class);
        Self::timed(costs, bucket, variants, work, arm(variants, variant))
    }

    fn timed(
        costs: &'a Costs,
        bucket: &'a Bucket,
        variants: &[VariantInfo],
        work: u64,
        arm: Arm,
    ) -> Self {
        let Arm { variant, worker } = arm;
        let observed = observe::is_on().then(|| {
            let info = &variants[variant];
            let cores = info.is_parallel().then(super::current_width);
            let run = Run::of_plain(costs.component(), info.name(), work, cores);
            let span = run.span().entered();
            (run, span)
        });
        Self {
            variant,
            costs,
            bucket,
            work,
            worker,
            observed,
            start: Instant::now(),
        }
    }

    /// Notes that the variant has returned.
    pub fn finish(self) {
        // A coarse clock reads zero for a short call, which the model would ignore.
        let seconds = self.start.elapsed().as_secs_f64().max(1e-9);
        if let Some(observed) = self.observed {
            observed.0.end(None, false);
        }
        let (variant, worker) = (self.variant, self.worker);
        let arm = Arm { variant, worker };
        self.costs.record(self.bucket, self.work, arm, seconds);
    }
}
