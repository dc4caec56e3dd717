//! A skeleton that is ready to run, and the map skeleton.

use std::fmt;
use std::panic::Location;

use super::explain::{Explanation, Outline};
use super::fill::fill;
use super::fold::Fold;
use super::sealed::Sealed;
use super::slots::Slots;
use super::source::{IntoItems, Items, Mapped, Zipped};
use crate::skeleton::plan::{Form, Plan, Tuning};
use crate::skeleton::run::{CallOptions, Route, cover};

/// A map, a fold or a divide-and-conquer that has not run yet.
///
/// What it learns is remembered for the place where [`over`] or
/// [`divide_and_conquer`](super::divide_and_conquer) was written.
#[derive(Clone)]
#[must_use = "a skeleton does nothing until it is `run`"]
pub struct Skeleton<J> {
    pub(super) job: J,
    pub(super) call: CallOptions,
}

/// The work of a [`Skeleton`]. This trait is sealed.
pub trait Job: Sealed + Sized {
    /// What running it gives.
    type Output;

    #[doc(hidden)]
    fn outline(&self) -> Outline;
    #[doc(hidden)]
    fn run(self, call: &CallOptions) -> Self::Output;
    #[doc(hidden)]
    fn explain(&self, call: &CallOptions) -> Explanation {
        Explanation::new::<Self>(self.outline(), call)
    }
}

/// Begins a map or a fold over a range, a `Vec` or a slice.
///
/// ```
/// use variflow::skeleton::over;
///
/// let words = ["a", "bc", "def"];
/// assert_eq!(over(&words).map(|word| word.len()).run(), [1, 2, 3]);
/// assert_eq!(over(1..=100).map(|x| x * x).fold(0, |a, b| a + b).run(), 338_350);
/// ```
#[inline]
#[track_caller]
pub fn over<I: IntoItems>(items: I) -> Skeleton<I::Items> {
    Skeleton {
        job: items.into_items(),
        call: CallOptions::at(Location::caller()),
    }
}

impl<I: Items> Skeleton<I> {
    /// Applies `function` to each item. Maps in a row are fused: one pass, and no temporary.
    #[inline]
    pub fn map<U, F: Fn(I::Item) -> U + Sync>(self, function: F) -> Skeleton<Mapped<I, F>> {
        Skeleton {
            job: Mapped(self.job, function),
            call: self.call,
        }
    }

    /// Pairs each item with one of `other`, up to the end of the shorter row.
    #[inline]
    pub fn zip<O: IntoItems>(self, other: O) -> Skeleton<Zipped<I, O::Items>> {
        Skeleton {
            job: Zipped(self.job, other.into_items()),
            call: self.call,
        }
    }

    /// Combines `initial` and then the items, in order, as [`Iterator::fold`] does.
    ///
    /// `operation` must be associative. It need not be commutative, and `initial` is used once, so
    /// it need not be an identity.
    ///
    /// With frozen models, a fold that has no fixed plan is [`reproducible`](Self::reproducible).
    #[inline]
    pub fn fold<F>(self, initial: I::Item, operation: F) -> Skeleton<Fold<I, F>>
    where
        F: Fn(I::Item, I::Item) -> I::Item + Sync,
    {
        Skeleton {
            job: Fold::new(self.job, initial, operation),
            call: self.call,
        }
    }
}

impl<J> Skeleton<J> {
    /// Fixes the plan: nothing is rewritten or remembered. A divide-and-conquer has no chunked or
    /// strided form, and given one goes on choosing for itself.
    #[inline]
    pub fn plan(mut self, plan: Plan) -> Self {
        self.call.plan = Some(plan);
        self
    }

    /// Sets the target range, the seed and further rules for the search.
    #[inline]
    pub fn tuning(mut self, tuning: &Tuning) -> Self {
        self.call.tuning = tuning.clone();
        self
    }

    /// Gives the seconds that one item, or a whole divide-and-conquer, is thought to cost, to plan
    /// by until it has been measured. A number that is not positive and finite is no estimate.
    #[inline]
    pub fn estimate(mut self, seconds: f64) -> Self {
        self.call.estimate = Some(seconds).filter(|it| it.is_finite() && *it > 0.0);
        self
    }
}

impl<J: Job> Skeleton<J> {
    /// Runs it on the current context. A map gives a `Vec` in the order of its items.
    ///
    /// # Panics
    /// If one of its functions does, once the tasks that are running have ended.
    #[inline]
    pub fn run(self) -> J::Output {
        self.job.run(&self.call)
    }

    /// The plan with which [`run`](Self::run) would begin now, and why.
    pub fn explain(&self) -> Explanation {
        Job::explain(&self.job, &self.call)
    }
}

impl<J: Job> fmt::Debug for Skeleton<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Skeleton")
            .field("call", &self.call)
            .finish_non_exhaustive()
    }
}

impl<I: Items<Item: Send>> Job for I {
    type Output = Vec<I::Item>;

    fn outline(&self) -> Outline {
        Outline::new("map", Form::Map, self.count(), &[], &I::stages())
    }

    #[inline]
    fn run(self, call: &CallOptions) -> Vec<I::Item> {
        let route = call.route::<I>(Form::Map, self.count());
        collect(self, route)
    }
}

#[inline]
pub(super) fn collect<I: Items<Item: Send>>(items: I, route: Route<'_>) -> Vec<I::Item> {
    let count = items.count();
    let results = Slots::empty(count);
    // SAFETY: `cover` gives each index below `count` to exactly one call, and returns only when
    // all have returned.
    unsafe {
        match route {
            Route::Inline => fill(&items, &results, 0..count),
            route => cover(route, count, &|range| fill(&items, &results, range)),
        }
        results.into_vec()
    }
}
