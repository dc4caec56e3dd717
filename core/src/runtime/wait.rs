//! How the program's threads wait: they work if they can, spin briefly, and then sleep.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::Thread;
use std::time::Duration;

use super::context::{self, Shared};
use super::cpu::{self, Spinner};
use super::flight::MOST_PENDING;
use super::invocation::Subject;
use super::plan::TINY_NANOS;
use super::signal::Signal;
use super::{Request, failures, gpu, settings, thread};
use crate::{Error, ErrorKind, Result};

/// How often a sleeper looks whether it could ever be woken.
const STALL_CHECK: Duration = Duration::from_millis(50);

/// Short calls are held to about this many, so that their nodes stay in the cache.
const COMFORTABLE: u64 = 2048;
const SHORT_NANOS: u32 = 5_000;

/// That is only a preference. It lapses when no call ends for this long.
const PATIENCE: Duration = Duration::from_millis(1);

/// Something to wait for.
struct Goal<'a> {
    is_met: &'a dyn Fn() -> bool,
    /// Returns whether it is met, and otherwise arranges a wake-up.
    subscribe: &'a dyn Fn(&Waker) -> bool,
    /// The context whose calls must end, if that is known.
    context: Option<&'a Shared>,
    /// Whether to give up, quietly, when the context makes no progress.
    is_optional: bool,
}

/// Waits until no call is pending in any context, and returns the errors that nobody has seen.
///
/// The first of them is the result, and the rest are its [`others`](Error::others). Inside a
/// variant it fails with `Deadlock`.
pub fn wait_all() -> Result<()> {
    for context in context::all() {
        for_context(&context)?;
    }
    failures::take()
}

pub(super) fn for_context(context: &Shared) -> Result<()> {
    for_pending(context, 0, false)
}

pub(super) fn for_signal<T>(signal: &Signal<T>, context: Option<&Shared>) -> Result<()> {
    until(&Goal {
        is_met: &|| signal.is_set(),
        subscribe: &|waker| signal.subscribe(waker),
        context,
        is_optional: false,
    })
}

/// Holds a submitting thread back if it is far ahead of the workers.
#[cold]
pub(super) fn for_room(context: &Shared, call: &dyn Subject, request: &Request) -> Result<()> {
    let flight = &context.flight;
    if thread::is_inside_variant() {
        return Ok(());
    }
    let (is_burst, pending) = (flight.came_in_burst(), flight.pending());
    let costs = call.table().costs;
    let ranking = costs.bucket(call.work(request), request.class).ranking();
    let best = ranking.and_then(|mut ranking| ranking.next());
    let nanos = best.map_or(u32::MAX, |best| best.nanos);
    let most = if pending >= MOST_PENDING {
        MOST_PENDING / 2
    } else if nanos < TINY_NANOS && settings::is_inline() && pending >= COMFORTABLE / 8 {
        // With nothing ahead of them, tiny calls run inline again, which is several times cheaper.
        0
    } else if nanos < SHORT_NANOS && pending >= COMFORTABLE {
        COMFORTABLE / 4
    } else {
        MOST_PENDING
    };
    for_pending(context, most, pending < MOST_PENDING)?;
    // If the workers are stuck, waiting at every check would add up.
    flight.checked(if flight.pending() > most { 16 } else { 1 });
    flight.set_in_burst(is_burst);
    Ok(())
}

pub(super) fn forbid_inside_variant() -> Result<()> {
    if !thread::note_nested_call() {
        return Ok(());
    }
    let message =
        "a variant cannot wait for unfinished calls: pass it the container as a parameter";
    Err(Error::new(ErrorKind::Deadlock, message))
}

/// A future that is polled inside a variant is being blocked on.
pub(super) fn forbid_awaiting_inside_variant() -> Result<()> {
    match thread::is_in_users_variant() {
        true => forbid_inside_variant(),
        false => Ok(()),
    }
}

fn for_pending(context: &Shared, most: u64, is_optional: bool) -> Result<()> {
    until(&Goal {
        is_met: &|| context.flight.pending() <= most,
        subscribe: &|waker| context.flight.subscribe(most, waker),
        context: Some(context),
        is_optional,
    })
}

fn until(goal: &Goal<'_>) -> Result<()> {
    if (goal.is_met)() {
        return Ok(());
    }
    forbid_inside_variant()?;
    let current;
    let context = match goal.context {
        Some(context) => context,
        None => {
            current = context::current()?;
            current.shared()
        }
    };
    context.flight.set_in_burst(false);
    if thread::may_run_calls() {
        cpu::help(context, goal.is_met);
    } else {
        let mut spinner = Spinner::new();
        while !(goal.is_met)() && context.crew.spare_cores() > 0 && spinner.spin() {}
    }
    match (goal.is_met)() {
        true => Ok(()),
        false => sleep(goal, context),
    }
}

fn sleep(goal: &Goal<'_>, context: &Shared) -> Result<()> {
    struct Sleeper(Thread);
    impl Wake for Sleeper {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Sleeper(std::thread::current())));
    let mut ended = context.flight.ended();
    let mut stalled_at = None;
    while !(goal.subscribe)(&waker) {
        if goal.is_optional {
            std::thread::park_timeout(PATIENCE);
            let before = std::mem::replace(&mut ended, context.flight.ended());
            if ended == before {
                break;
            }
            continue;
        }
        let start = std::time::Instant::now();
        std::thread::park_timeout(STALL_CHECK);
        if start.elapsed() < STALL_CHECK {
            continue;
        }
        // A call that is on its way between two threads is in no queue, so look twice.
        let stall = stall(goal.context);
        let progress = stall.as_ref().map(|stall| stall.1);
        if let Some((name, _)) = stall
            && stalled_at == progress
            && !(goal.is_met)()
        {
            let message = format!("the wait cannot end: context `{name}` has calls and no workers");
            return Err(Error::new(ErrorKind::Deadlock, message));
        }
        stalled_at = progress;
    }
    Ok(())
}

pub(super) fn is_any_call_running() -> bool {
    let is_running = |context: &Arc<Shared>| context.crew.census().running > 0;
    gpu::is_busy() || context::all().iter().any(is_running)
}

/// If nothing that the waiter could be waiting for can move: the context at fault, and a count
/// that changes with any progress.
fn stall(own: Option<&Shared>) -> Option<(String, u64)> {
    if gpu::is_busy() {
        return None;
    }
    // With workers, it is starved only of a GPU, which the awaited call may not need.
    if let Some(own) = own.filter(|own| own.is_starved() && own.crew.census().limit == 0) {
        return Some((own.name.clone(), own.flight.ended()));
    }
    let contexts = context::all();
    let starved = contexts.iter().find(|context| context.is_starved())?;
    let is_still = |context: &Arc<Shared>| context.is_starved() || context.crew.is_idle();
    let ended = contexts.iter().map(|context| context.flight.ended()).sum();
    let all_still = contexts.iter().all(is_still);
    all_still.then(|| (starved.name.clone(), ended))
}
