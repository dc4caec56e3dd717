//! How the program's threads wait: they work if they can, spin briefly, and then sleep.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::signal::Signal;
use super::{Context, exit, failures, startup};
use crate::graph::Subscription;
use crate::{Error, ErrorKind, Result, process, thread};

/// How often a sleeper looks whether it could ever be woken.
const STALL_CHECK: Duration = Duration::from_millis(50);

/// Something to wait for.
struct Goal<'a> {
    is_met: &'a dyn Fn() -> bool,
    /// Returns whether it is met, and otherwise arranges a wake-up.
    subscribe: &'a mut dyn FnMut(&Waker) -> bool,
    /// The context whose calls must end, if that is known.
    context: Option<&'a Context>,
    /// How long to go on while none of that context's calls ends, if not for ever.
    patience: Option<Duration>,
}

/// Waits until no call is pending in any context, and returns the errors that nobody has seen.
///
/// The first of them is the result, and the rest are its [`others`](Error::others). Inside a
/// variant it fails with `Deadlock`.
pub fn wait_all() -> Result<()> {
    process::check_fork()?;
    let (contexts, mut has_made_calls) = (startup::contexts(), false);
    for context in &contexts {
        has_made_calls |= context.wait_and_end_reductions()?;
    }
    if has_made_calls {
        contexts.iter().try_for_each(Context::wait)?;
    }
    failures::take()
}

impl Context {
    /// Waits until it has no pending call. The calls' own errors are left for their tasks, their
    /// outputs and [`wait_all`]. It fails with `Deadlock` inside a variant, or if no worker is
    /// left to run the calls.
    pub fn wait(&self) -> Result<()> {
        if self.wait_and_end_reductions()? {
            for_pending(self, 0, None)?;
        }
        Ok(())
    }

    /// Returns whether any reduction was still open. Its copies are then being combined.
    fn wait_and_end_reductions(&self) -> Result<bool> {
        for_pending(self, 0, None)?;
        Ok(self.inner().open_writers.close())
    }
}

pub(super) fn for_signal<T>(signal: &Signal<T>, context: Option<&Context>) -> Result<()> {
    let goal = Goal {
        is_met: &|| signal.is_set(),
        subscribe: &mut |waker| signal.subscribe(waker),
        context,
        patience: None,
    };
    until(goal).map(drop)
}

/// Waits until at most so many calls are pending. Returns `false` if it ran out of patience.
pub(super) fn for_pending(
    context: &Context,
    most: u64,
    patience: Option<Duration>,
) -> Result<bool> {
    let (pending, mut subscription) = (&context.inner().pending, Subscription::default());
    until(Goal {
        is_met: &|| pending.count() <= most,
        subscribe: &mut |waker| pending.subscribe(most, waker, &mut subscription),
        context: Some(context),
        patience,
    })
}

pub(super) fn forbid_inside_variant() -> Result<()> {
    if !thread::note_nested_call() {
        return process::check_fork();
    }
    let message =
        "a variant cannot wait for unfinished calls: pass it the container as a parameter";
    Err(Error::new(ErrorKind::Deadlock, message))
}

/// A future that is polled inside a variant is being blocked on.
pub(super) fn forbid_awaiting_inside_variant() -> Result<()> {
    match thread::is_in_users_variant() {
        true => forbid_inside_variant(),
        false => process::check_fork(),
    }
}

fn until(mut goal: Goal<'_>) -> Result<bool> {
    if (goal.is_met)() {
        return Ok(true);
    }
    forbid_inside_variant()?;
    let current;
    let context = match goal.context {
        Some(context) => context,
        None => {
            current = startup::current()?;
            &current
        }
    };
    context.threads().help(goal.is_met);
    let outcome = match (goal.is_met)() {
        true => Ok(true),
        false => context.threads().while_asleep(|| sleep(&mut goal, context)),
    };
    if process::is_exiting() {
        exit::linger();
    }
    outcome
}

fn sleep(goal: &mut Goal<'_>, context: &Context) -> Result<bool> {
    struct Sleeper(Thread);
    impl Wake for Sleeper {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Sleeper(std::thread::current())));
    let (period, pending) = (
        goal.patience.unwrap_or(STALL_CHECK),
        &context.inner().pending,
    );
    let (mut ended, mut due, mut stalled_at) = (pending.ended(), Instant::now() + period, None);
    while !(goal.subscribe)(&waker) {
        if let Some(left) = due.checked_duration_since(Instant::now()) {
            std::thread::park_timeout(left);
            continue;
        }
        due = Instant::now() + period;
        let has_moved = std::mem::replace(&mut ended, pending.ended()) != ended;
        if process::is_exiting() && !has_moved {
            return Err(process::exit_error());
        } else if goal.patience.is_some() && !has_moved {
            return Ok(false);
        } else if !has_moved {
            unblock(context);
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
    Ok(true)
}

/// Does what may help a context in which no call has ended for a while.
fn unblock(context: &Context) {
    context.threads().retry_refused();
    // This thread may be working for a variant that runs on its caller, in a borrowed slot.
    if rayon::current_thread_index().is_some() {
        let contexts = startup::contexts();
        contexts
            .iter()
            .for_each(|it| it.threads().take_back_borrowed());
    }
}

/// If nothing that the waiter could be waiting for can move: the context at fault, and a count
/// that changes with any progress.
fn stall(own: Option<&Context>) -> Option<(String, u64)> {
    let contexts = startup::contexts();
    if contexts.first()?.inner().resources.gpus.is_busy() {
        return None;
    }
    // With workers, it is starved only of a GPU, which the awaited call may not need.
    if let Some(own) = own.filter(|own| own.inner().is_starved() && own.workers() == 0) {
        return Some((own.name().into(), own.inner().pending.ended()));
    }
    let all = || contexts.iter().map(Context::inner);
    let starved = all().find(|context| context.is_starved())?;
    let ended = all().map(|context| context.pending.ended()).sum();
    let all_still = all().all(|context| context.is_starved() || context.is_idle());
    all_still.then(|| (starved.name.clone(), ended))
}
