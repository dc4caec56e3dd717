//! Holds back a thread that makes calls faster than they end.
//!
//! Two things bound it: the number of pending calls, and the bytes of containers that the program
//! has dropped and only those calls keep alive.

use std::future::poll_fn;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Poll;
use std::time::Duration;

use super::context::{Context, Inner};
use super::{settings, wait};
use crate::graph::Subscription;
use crate::plan::{Query, Table};
use crate::{memory, thread};

/// A submitting thread waits when this many calls are pending, until half of them are over.
pub(crate) const MOST_PENDING: u64 = 1 << 16;

/// A call estimated under this runs on the thread that makes it.
pub(super) const TINY_NANOS: u64 = 2_000;

/// Calls under `BRIEF_NANOS` are held to about this many, so that their nodes stay in the cache.
/// That is only a preference, and lapses when no call ends for `BRIEF_PATIENCE`.
const COMFORTABLE: u64 = 2048;
const BRIEF_NANOS: u64 = 5_000;
const BRIEF_PATIENCE: Duration = Duration::from_millis(1);

/// A submitting thread looks at the count of pending calls once in so many of its own.
const CHECK_PERIOD: u64 = 64;

/// The bound on bytes rises when no call has ended for this long, plus twice a call's estimate.
const PATIENCE: Duration = Duration::from_millis(200);

/// Whether a thread that has made so many calls should see that there is room.
#[inline]
pub(super) fn is_due(made: u64) -> bool {
    made.is_multiple_of(CHECK_PERIOD) || memory::orphaned_bytes() > settings::pending_memory()
}

/// Waits, if need be, after a call of this component has been made.
///
/// A wait that could never end is skipped, so calls on a context with no workers stay queued.
#[cold]
pub(super) fn hold_back(context: &Context, table: &Table, query: &Query) {
    if thread::is_inside_variant() {
        return;
    }
    let (inner, bucket) = (
        context.inner(),
        table.costs().usual_bucket(query.work, query.class),
    );
    let nanos = bucket.best_nanos(query.work).map(u64::from);
    let is_under = |limit| nanos.is_some_and(|nanos| nanos < limit);

    let pending = inner.pending.count();
    let bound = if pending >= MOST_PENDING {
        Some((MOST_PENDING / 2, None))
    } else if is_under(TINY_NANOS) && settings::is_inline() && pending >= COMFORTABLE / 8 {
        // With nothing ahead of them, tiny calls run inline again, which is several times cheaper.
        Some((0, Some(BRIEF_PATIENCE)))
    } else {
        (is_under(BRIEF_NANOS) && pending >= COMFORTABLE)
            .then_some((COMFORTABLE / 4, Some(BRIEF_PATIENCE)))
    };
    if let Some((most, patience)) = bound {
        // A wait that was given up is not tried again until a call has ended.
        let stuck_at = &inner.stuck_at[usize::from(patience.is_some())];
        if stuck_at.load(Relaxed) != inner.pending.ended()
            && !wait::for_pending(context, most, patience).unwrap_or(false)
        {
            stuck_at.store(inner.pending.ended(), Relaxed);
        }
    }
    hold_back_by_bytes(context, nanos.unwrap_or(0));
}

/// Waits while pending calls, which take about so long each, keep too many bytes alive.
pub(super) fn hold_back_by_bytes(context: &Context, nanos: u64) {
    let (inner, patience) = (context.inner(), PATIENCE + Duration::from_nanos(2 * nanos));
    let mut is_waiting = false;
    while let Some(most) = bound_by_bytes(inner, is_waiting) {
        is_waiting = true;
        if !wait::for_pending(context, most, Some(patience)).unwrap_or(false) {
            return raise_allowance(inner);
        }
    }
}

/// Waits without blocking until there is room for a call.
pub(super) async fn room(context: &Context) {
    let inner = context.inner();
    let (mut subscription, mut is_waiting) = (Subscription::default(), false);
    poll_fn(|task| {
        loop {
            let by_bytes = bound_by_bytes(inner, false);
            let is_full = inner.pending.count() >= MOST_PENDING;
            let Some(most) = by_bytes.or(is_full.then_some(MOST_PENDING / 2)) else {
                return Poll::Ready(());
            };
            if !inner
                .pending
                .subscribe(most, task.waker(), &mut subscription)
            {
                if by_bytes.is_some() {
                    watch_progress(context);
                }
                if !std::mem::replace(&mut is_waiting, true) {
                    context.threads().need_every_worker();
                }
                return Poll::Pending;
            }
        }
    })
    .await;
}

/// If too many bytes are kept alive, the count of pending calls at which to look again. A thread
/// that `is_waiting` goes on until a quarter of them has gone, so that it is seldom woken.
fn bound_by_bytes(context: &Inner, is_waiting: bool) -> Option<u64> {
    let limit = settings::pending_memory();
    if memory::orphaned_bytes() <= limit - limit / 4 {
        return None;
    }
    let (raised_at, raised) = *context.allowance.lock();
    let allowance = match raised_at == context.pending.ended() {
        true => raised.max(limit),
        false if is_waiting => limit - limit / 4,
        false => limit,
    };
    if memory::orphaned_bytes() <= allowance {
        return None;
    }
    // Enough to keep every worker busy, with a successor ready for each.
    let resources = &context.resources;
    let enough = 2 * (resources.cpu.workers() + resources.gpus.found()).max(1) as u64;
    let pending = context.pending.count();
    (pending > enough && !context.is_starved()).then(|| (pending - pending.div_ceil(8)).max(enough))
}

/// No call is ending, perhaps because they wait for the thread that is being held back.
fn raise_allowance(context: &Inner) {
    let bytes = memory::orphaned_bytes();
    let more = (bytes / 2).max(64 << 20);
    *context.allowance.lock() = (context.pending.ended(), bytes.saturating_add(more));
}

/// A future has no timer, so a thread supplies the time-out for its wait.
fn watch_progress(context: &Context) {
    if !context.inner().is_watched.swap(true, Relaxed) {
        let (ended, watched) = (context.inner().pending.ended(), context.clone());
        let expire = move |inner: &Inner| {
            if inner.pending.ended() == ended {
                raise_allowance(inner);
            }
            inner.is_watched.store(false, SeqCst);
            inner.pending.wake_all();
        };
        let timer = std::thread::Builder::new().name("variflow timer".into());
        let started = timer.spawn(move || {
            std::thread::sleep(PATIENCE);
            expire(watched.inner());
        });
        if started.is_err() {
            expire(context.inner());
        }
    }
}
