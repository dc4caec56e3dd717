//! The fold skeleton.

use std::any::type_name;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use variflow_core::engine::install;
use variflow_dispatch::choose::control::is_frozen;

use super::explain::{Explanation, Outline};
use super::pipeline::{Job, Skeleton, collect};
use super::sealed::Sealed;
use super::source::Items;
use crate::skeleton::plan::{Form, Plan};
use crate::skeleton::run::{CallOptions, Route, cover};

/// A round of combining partial results that would take this long is worth the team.
const LONG_ROUND: Duration = Duration::from_micros(200);

pub struct Fold<I: Items, F> {
    pub(super) items: I,
    pub(super) initial: I::Item,
    pub(super) operation: F,
}

/// A fold whose brackets depend only on the number of items.
pub struct Reproducible<I: Items, F>(pub(super) Fold<I, F>);

impl<I: Items, F> Fold<I, F> {
    #[inline]
    pub(super) fn new(items: I, initial: I::Item, operation: F) -> Self {
        Self {
            items,
            initial,
            operation,
        }
    }

    fn outline_as(&self, form: Form, items: usize) -> Outline {
        Outline::new("fold", form, items, &[type_name::<F>()], &I::stages())
    }

    fn outline_in_blocks(&self) -> Outline {
        let count = self.items.count();
        self.outline_as(Form::Map, count.div_ceil(block_size(count)))
    }
}

/// Frozen models promise the same bits on every run, so the brackets must not follow the plan.
#[inline]
pub(super) fn needs_fixed_brackets(call: &CallOptions) -> bool {
    call.plan.is_none() && is_frozen()
}

impl<I: Items, F> Skeleton<Fold<I, F>> {
    /// Brackets the fold in a way that depends on the number of items alone, so that a
    /// floating-point result is the same under every plan and on any number of cores.
    ///
    /// The items are folded in fixed blocks, and a plan's sizes then count blocks.
    pub fn reproducible(self) -> Skeleton<Reproducible<I, F>> {
        Skeleton {
            job: Reproducible(self.job),
            call: self.call,
        }
    }
}

impl<I: Items, F> Sealed for Fold<I, F> {}

impl<I: Items<Item: Send>, F: Fn(I::Item, I::Item) -> I::Item + Sync> Job for Fold<I, F> {
    type Output = I::Item;

    fn outline(&self) -> Outline {
        self.outline_as(Form::Fold, self.items.count())
    }

    fn explain(&self, call: &CallOptions) -> Explanation {
        match needs_fixed_brackets(call) {
            true => Explanation::new::<Reproducible<I, F>>(self.outline_in_blocks(), call),
            false => Explanation::new::<Self>(self.outline(), call),
        }
    }

    #[inline]
    fn run(self, call: &CallOptions) -> I::Item {
        if needs_fixed_brackets(call) {
            return Reproducible(self).run(call);
        }
        let Self {
            items,
            initial,
            operation,
        } = self;
        let count = items.count();
        let route = match call.route::<Self>(Form::Fold, count) {
            // SAFETY: each index is taken once, here.
            Route::Inline => return unsafe { fold_onto(initial, &items, 0..count, &operation) },
            route => route,
        };
        // SAFETY: the items are taken only there.
        let parts = unsafe { fold_parts(&items, route, &operation) };
        combine(initial, parts, &operation, call)
    }
}

/// The folds of the runs into which `route` cuts a row that is not empty, in order.
///
/// # Safety
/// None of the items is taken elsewhere.
pub(super) unsafe fn fold_parts<I: Items<Item: Send>>(
    items: &I,
    route: Route<'_>,
    operation: &(impl Fn(I::Item, I::Item) -> I::Item + Sync),
) -> Vec<I::Item> {
    let parts = Mutex::new(Vec::new());
    cover(route, items.count(), &|range| {
        // SAFETY: `cover` gives each index to one call, and no empty range.
        let part = (range.start, unsafe { fold_run(items, range, operation) });
        parts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(part);
    });
    let mut parts = parts.into_inner().unwrap_or_else(PoisonError::into_inner);
    parts.sort_by_key(|(start, _)| *start);
    parts.into_iter().map(|(_, part)| part).collect()
}

impl<I: Items, F> Sealed for Reproducible<I, F> {}

impl<I: Items<Item: Send>, F: Fn(I::Item, I::Item) -> I::Item + Sync> Job for Reproducible<I, F> {
    type Output = I::Item;

    fn outline(&self) -> Outline {
        self.0.outline_in_blocks()
    }

    fn run(self, call: &CallOptions) -> I::Item {
        let Fold {
            items,
            initial,
            operation,
        } = self.0;
        let (blocks, call) = Blocks::new(items, &operation, call);
        let call = &call;
        match (
            call.route::<Self>(Form::Map, blocks.count()),
            blocks.count(),
        ) {
            (_, 0) => initial,
            // SAFETY: each block is taken once, here.
            (Route::Inline, count) => operation(initial, unsafe { blocks.subtree(0..count) }),
            (route, _) => combine(initial, collect(blocks, route), &operation, call),
        }
    }
}

/// Few enough blocks to cost little, and enough for many cores. Results depend on this.
fn block_size(items: usize) -> usize {
    (items.isqrt() / 4).max(1)
}

/// A row whose items are the folds of runs of another.
pub(super) struct Blocks<'a, I, F> {
    items: I,
    size: usize,
    operation: &'a F,
}

impl<'a, I: Items, F: Fn(I::Item, I::Item) -> I::Item + Sync> Blocks<'a, I, F> {
    /// With `call` as it is for blocks.
    #[inline]
    pub(super) fn new(items: I, operation: &'a F, call: &CallOptions) -> (Self, CallOptions) {
        let size = block_size(items.count());
        let call = CallOptions {
            estimate: call.estimate.map(|item| item * size as f64),
            ..call.clone()
        };
        let blocks = Self {
            items,
            size,
            operation,
        };
        (blocks, call)
    }

    /// Folds some blocks with the brackets of [`combine`], and no allocation.
    ///
    /// # Safety
    /// The range is within the row and not empty, and none of it is taken elsewhere.
    unsafe fn subtree(&self, blocks: Range<usize>) -> I::Item {
        let middle = blocks.start + blocks.len().next_power_of_two() / 2;
        // SAFETY: the caller's promise, and neither half is empty.
        unsafe {
            match blocks.len() {
                1 => self.take(blocks.start),
                _ => (self.operation)(
                    self.subtree(blocks.start..middle),
                    self.subtree(middle..blocks.end),
                ),
            }
        }
    }
}

impl<I, F> Sealed for Blocks<'_, I, F> {}

impl<I: Items, F: Fn(I::Item, I::Item) -> I::Item + Sync> Items for Blocks<'_, I, F> {
    type Item = I::Item;

    fn count(&self) -> usize {
        self.items.count().div_ceil(self.size)
    }

    unsafe fn take(&self, index: usize) -> I::Item {
        let start = index * self.size;
        let end = start + self.size.min(self.items.count() - start);
        // SAFETY: blocks are not empty and do not overlap, and this one is taken only once.
        unsafe { fold_run(&self.items, start..end, self.operation) }
    }
}

/// # Safety
/// The range is within the row and not empty, and none of it is taken elsewhere.
#[inline]
unsafe fn fold_run<I: Items>(
    items: &I,
    range: Range<usize>,
    operation: &impl Fn(I::Item, I::Item) -> I::Item,
) -> I::Item {
    // SAFETY: the caller's promise.
    unsafe {
        fold_onto(
            items.take(range.start),
            items,
            range.start + 1..range.end,
            operation,
        )
    }
}

/// # Safety
/// The range is within the row, and none of it is taken elsewhere.
#[inline(never)]
unsafe fn fold_onto<I: Items>(
    first: I::Item,
    items: &I,
    range: Range<usize>,
    operation: &impl Fn(I::Item, I::Item) -> I::Item,
) -> I::Item {
    range.fold(first, |so_far, index| {
        // SAFETY: the caller's promise.
        operation(so_far, unsafe { items.take(index) })
    })
}

/// Combines neighbours, round after round. The brackets depend only on the number of parts.
pub(super) fn combine<T: Send>(
    initial: T,
    mut parts: Vec<T>,
    operation: &(impl Fn(T, T) -> T + Sync),
    call: &CallOptions,
) -> T {
    let join = |(left, right): (T, Option<T>)| right.into_iter().fold(left, operation);
    while parts.len() > 1 {
        let others = u32::try_from(parts.len() / 2 - 1).unwrap_or(u32::MAX);
        let mut rest = parts.into_iter();
        let mut pairs = std::iter::from_fn(|| Some((rest.next()?, rest.next())));
        let start = Instant::now();
        parts = pairs.next().map(join).into_iter().collect();
        let is_long = others > 1 && start.elapsed() > LONG_ROUND / others;
        if is_long && call.plan != Some(Plan::Sequential) {
            let pairs: Vec<_> = pairs.collect();
            install(|| parts.par_extend(pairs.into_par_iter().map(join)));
        } else {
            parts.extend(pairs.map(join));
        }
    }
    parts.into_iter().fold(initial, operation)
}
