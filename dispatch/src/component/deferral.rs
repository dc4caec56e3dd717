//! A hinted component's first calls, which run what the hints say and set nothing up.
//!
//! Setting up takes over 100 us, mostly in page faults on code that has not run yet. A short process
//! would gain nothing by it, so it waits. For the same reason all that is here is inline, which puts
//! it beside the caller's code.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::registry::{self, Registry};
use super::table::{PlainComponent, Table};
use crate::choose::{Conditions, Query, Stopwatch, control};
use crate::model::saved::HINTED_SECONDS;
use crate::model::{Candidate, Costs, WorkerKind};
use crate::variant::{Declaration, Hint};
use crate::{hash, hooks, started};

/// Each of these calls reads the clock, which past so many would cost more than waiting saves.
const MOST_CALLS: u32 = 256;

const MOST_NANOS: u32 = (HINTED_SECONDS * 1e9) as u32;

/// What a component's calls have come to without a model.
#[derive(Default)]
pub(super) struct Deferral {
    calls: AtomicU32,
    nanos: AtomicU32,
    /// A hash of the one instance that has been found free to wait, or zero.
    cleared: AtomicU64,
    /// The latest call: a hash of its kind in the high half, and its nanoseconds in the low.
    latest: AtomicU64,
}

/// A call that runs without a model. Run it, then call [`finish`](Self::finish).
pub(super) struct Deferred {
    pub variant: usize,
    hint: Hint,
    stopwatch: Stopwatch,
}

impl Deferral {
    pub const fn new() -> Self {
        Self {
            calls: AtomicU32::new(0),
            nanos: AtomicU32::new(0),
            cleared: AtomicU64::new(0),
            latest: AtomicU64::new(0),
        }
    }
}

impl Deferred {
    /// `None` if the call must ask the chooser.
    #[inline]
    pub fn begin<C: PlainComponent>(query: Query, conditions: &mut dyn Conditions) -> Option<Self> {
        let is_hinted = const { has_hints(C::OWN) };
        if !is_hinted || !control::HAS_CLOCK || started::has() || query.forced.is_some() {
            return None;
        }
        let deferral = &C::instances().deferral;
        let is_early = deferral.calls.fetch_add(1, Relaxed) < MOST_CALLS
            && deferral.nanos.load(Relaxed) < MOST_NANOS;
        (is_early && is_free_to_wait::<C>(deferral)).then_some(())?;
        let (variant, hint) = [Hint::Always, Hint::Prefer].into_iter().find_map(|hint| {
            let holds = |&variant: &usize| {
                C::OWN[variant].hints.text(hint).is_some()
                    && conditions.is_valid(variant)
                    && conditions.hint(variant, hint) != 0.0
            };
            Some(((0..C::OWN.len()).find(holds)?, hint))
        })?;
        // The runtime says which threads a parallel variant gets.
        (!C::OWN[variant].parallel).then(|| Self {
            variant,
            hint,
            stopwatch: Stopwatch::start(),
        })
    }

    /// Notes that the variant has returned. A long call is worth a model, even as the process's only one.
    #[inline]
    pub fn finish<C: PlainComponent>(self, query: Query) {
        let Some(seconds) = self.stopwatch.correct(self.stopwatch.elapsed(), None) else {
            return;
        };
        let nanos = MOST_NANOS.min((seconds * 1e9) as u32);
        let deferral = &C::instances().deferral;
        deferral.nanos.fetch_add(nanos, Relaxed);
        let kind = hash::of_value(&(self.variant, query.class, query.work.leading_zeros())) >> 32;
        let before = deferral.latest.swap(kind << 32 | u64::from(nanos), Relaxed);
        if nanos == MOST_NANOS && self.hint == Hint::Prefer {
            // A disaster is only known as one beside a usual time.
            let usual = (before >> 32 == kind).then(|| f64::from(before as u32) * 1e-9);
            record(Table::of::<C>().costs, query, self.variant, usual, seconds);
        }
    }
}

const fn has_hints(mut variants: &[Declaration]) -> bool {
    while let [Declaration { hints, .. }, rest @ ..] = variants {
        if hints.text(Hint::Always).is_some() || hints.text(Hint::Prefer).is_some() {
            return true;
        }
        variants = rest;
    }
    false
}

/// Whether nothing could overrule the hints in an instance's body, or wants to hear of its calls.
#[inline]
fn is_free_to_wait<C: PlainComponent>(deferral: &Deferral) -> bool {
    let key = hash::of_value(&Table::key::<C>()) | 1;
    if let cleared @ 1.. = deferral.cleared.load(Relaxed) {
        return cleared == key && C::MAY_WAIT(None);
    }
    let is_free = !control::has_variables()
        && !Registry::has_any(typeid::of::<C>())
        && C::MAY_WAIT(Some(&registry::identity::<C>()));
    if is_free {
        deferral.cleared.store(key, Relaxed);
    }
    is_free
}

#[cold]
fn record(costs: &Costs, query: Query, variant: usize, usual: Option<f64>, seconds: f64) {
    hooks::read_settings_or_warn();
    if !costs.is_frozen() {
        let bucket = costs.hinted_bucket(query.work, query.class, Some(variant));
        let worker = WorkerKind::Core;
        for seconds in usual.into_iter().chain([seconds]) {
            costs.record(bucket, query.work, Candidate { variant, worker }, seconds);
        }
    }
}
