//! The start of a call: run it here and now, or queue it for its turns.

use std::borrow::Cow;
use std::panic::Location;

use variflow_dispatch::choose::Watch;

use super::invocation::Arguments;
use super::node::{Ready, Unsubmitted};
use super::ready::{self, ReadyList};
use super::route::{self, Routed};
use super::{
    Context, Invocation, Request, Task, backpressure, claims, failures, rank, settings, startup,
};
use crate::graph::Queued;
use crate::memory::Environment;
use crate::model::{Candidate, Ranked, Timing, WorkerKind};
use crate::plan::{Query, Resources, Scope, Settled, Table};
use crate::schedule::Report;
use crate::{Error, Result, gpu, observe, process, thread};

use backpressure::TINY_NANOS;

/// Makes a call. `own` turns the arguments into ones that outlive the caller's borrows, and is
/// called only if the call cannot run at once.
///
/// # Safety
/// The caller borrows each operand as [`Invocation`] says, and `own` keeps the same operands.
#[inline(always)] // So that the request stays in registers unless the call is queued.
pub unsafe fn submit<B, I>(
    borrowed: B,
    own: impl FnOnce(B) -> I,
    request: Request,
) -> Task<I::Output>
where
    B: Invocation<Output = I::Output>,
    I: Invocation<Output: Send> + Send + 'static,
{
    if rank::is_joined() {
        match route::route(&borrowed, &request, true) {
            Routed::Local => {}
            Routed::Elsewhere { rank, serial } => return Task::elsewhere(rank, serial),
            Routed::Queued(queued) => {
                // SAFETY: the caller's promise.
                return queued.by(request, |it| unsafe { enqueue(own(borrowed), it, false) });
            }
        }
    }
    let mut must_time = false;
    if request.may_run_inline() && !claims::needs_its_group(&borrowed) {
        let (query, context) = (request.query(&borrowed), request.context.as_ref());
        // SAFETY: the caller's promise.
        match unsafe { run_inline(&borrowed, query, context, request.location) } {
            Inline::Ran(result) => return ended(borrowed, result),
            Inline::Declined => {}
            Inline::ToBeTimed => must_time = true,
        }
    }
    borrowed.operands(&mut |_, buffer, _| {
        if !buffer.turns().has_line() {
            buffer.prefetch();
        }
    });
    // SAFETY: the caller's promise.
    unsafe { enqueue(own(borrowed), request, must_time) }
}

/// Queues a call on this rank, wherever its operands live, and runs nothing on this thread.
///
/// # Safety
/// As for [`submit`].
pub(crate) unsafe fn submit_here<I>(invocation: I, mut request: Request)
where
    I: Invocation<Output: Send> + Send + 'static,
{
    match context_of(&mut request) {
        // SAFETY: the caller's promise.
        Ok(context) => unsafe {
            Unsubmitted::new(invocation, request, context, false)
                .0
                .submit()
        },
        Err(error) => drop(refuse::<_, ()>(invocation, request.location, error)),
    }
}

/// [`submit`] for async code: it waits for room without blocking, and runs nothing on this thread.
///
/// # Safety
/// As for `submit`, until the future is done or dropped.
pub async unsafe fn submit_async<B, I>(
    borrowed: B,
    own: impl FnOnce(B) -> I,
    mut request: Request,
) -> Task<I::Output>
where
    B: Invocation<Output = I::Output>,
    I: Invocation<Output: Send> + Send + 'static,
{
    if thread::is_in_users_variant() {
        if rank::is_joined()
            && let Routed::Queued(refusal) = route::route(&borrowed, &request, false)
        {
            request = refusal.by(request, |refused| refused);
        }
        // SAFETY: the caller's promise.
        return unsafe { enqueue(own(borrowed), request, false) };
    }
    let context = match context_of(&mut request) {
        Ok(context) => context,
        Err(error) => return refuse(borrowed, request.location, error),
    };
    backpressure::room(&context).await;
    let queued = match rank::is_joined().then(|| route::route(&borrowed, &request, false)) {
        Some(Routed::Elsewhere { rank, serial }) => return Task::elsewhere(rank, serial),
        Some(Routed::Queued(queued)) => queued,
        _ => Default::default(),
    };
    // Loading the driver takes a good part of a second.
    let may_load_driver = borrowed.table().has_gpu_variant && !gpu::is_discovered();
    // SAFETY: the caller's promise.
    let line_up = |request| unsafe { Unsubmitted::new(own(borrowed), request, context, false) };
    let (call, task) = queued.by(request, line_up);
    if let Some(call) = call.count().0 {
        let dispatch = || ReadyList::reported(call, Report::Withdrawn, None);
        match may_load_driver {
            true => gpu::in_background(dispatch),
            false => dispatch(),
        }
    }
    task
}

impl Unsubmitted {
    /// # Safety
    /// The caller borrows each operand as [`Invocation`] says.
    #[inline]
    pub(crate) unsafe fn new<I>(
        invocation: I,
        request: Request,
        context: Cow<'static, Context>,
        must_time: bool,
    ) -> (Self, Task<I::Output>)
    where
        I: Invocation<Output: Send> + Send + 'static,
    {
        let shares = I::SHARES.then(|| claims::shares(&invocation));
        let join = shares.filter(|shares| !shares.is_empty()).map(|shares| {
            |call: &mut I, terms: (&Request, &Context), member: &dyn Fn() -> Queued| {
                claims::join(shares, call, terms, member)
            }
        });
        // SAFETY: the caller's promise.
        unsafe { Self::joining(invocation, request, context, must_time, join) }
    }
}

enum Inline<T> {
    Ran(Result<T>),
    Declined,
    /// The model wants this one measured, which the long way does.
    ToBeTimed,
}

/// Runs a tiny call whose operands are at hand, with no allocation and no turns: the caller's
/// borrows keep every later call out.
#[inline]
unsafe fn run_inline<B: Invocation>(
    call: &B,
    query: Query,
    context: Option<&Context>,
    location: &'static Location<'static>,
) -> Inline<B::Output> {
    if !settings::is_inline() || observe::is_on() {
        return Inline::Declined;
    }
    let table = call.table();
    let is_tiny = |ranked: &Ranked| u64::from(ranked.nanos) < TINY_NANOS;
    let may_be_tiny = |settled: &Settled<'_>| settled.first().as_ref().is_some_and(is_tiny);
    let unguided = Settled::unguided(&table, &query);
    // The turns come second, since looking at them would slow down the workers that have them.
    let mut at_hand = unguided.as_ref().is_none_or(may_be_tiny);
    call.operands(&mut |_, buffer, access| at_hand = at_hand && buffer.is_at_hand(access));
    if !at_hand || !table.suits_callers() || !thread::may_run_calls() {
        return Inline::Declined;
    }
    let entered;
    let Some(context) = (match context.or(startup::default_if_current()) {
        None => {
            entered = startup::current();
            entered.as_deref().ok()
        }
        known => known,
    }) else {
        return Inline::Declined;
    };
    let resources = &context.inner().resources;
    let (bucket, fixed) = match unguided {
        Some(settled) => (settled.bucket, None),
        None => match guided(&table, call, query, resources).filter(may_be_tiny) {
            Some(settled) => (settled.bucket, settled.fixed.map(|fixed| fixed.0.variant)),
            None => return Inline::Declined,
        },
    };
    let timing = bucket.timing();
    if matches!(timing, Timing::Timed { .. }) {
        return Inline::ToBeTimed;
    }
    let Some(_slot) = context.threads().borrow() else {
        return Inline::Declined;
    };
    // The output does not pass through `as_variant`, which would copy it in pieces of other sizes
    // than it was written in, and so stall the processor.
    let (mut chosen, mut output) = (None, None);
    let watch = (timing == Timing::Watched).then(Watch::start);
    let outcome = thread::as_variant(&table.makes_calls, || {
        let ambient = resources.ambient(None);
        chosen = fixed.or_else(|| {
            let settled = Settled {
                bucket,
                fixed: None,
            };
            let best = settled.best(&table, |variant| call.check(variant, &ambient).is_ok());
            best.filter(is_tiny).map(|best| best.variant)
        });
        if let Some(variant) = chosen {
            // SAFETY: its condition holds, and the operands are the caller's and on the host.
            output = Some(unsafe { call.run(variant, &Environment::on_host(None, 0)) }?);
        }
        Ok(())
    });
    if let (Some(seconds), Some(variant), Ok(_)) = (watch.and_then(Watch::stop), chosen, &outcome) {
        let worker = WorkerKind::Core;
        table
            .costs()
            .saw_tick(bucket, query.work, Candidate { variant, worker }, seconds);
    }
    match outcome {
        Ok(()) => output.map_or(Inline::Declined, |output| Inline::Ran(Ok(output))),
        Err(error) => Inline::Ran(Err(fail_in_place(call, &table, location, chosen, error))),
    }
}

/// Evaluates the hints of a call. One that panics does so again the long way, which reports it.
#[inline(never)]
fn guided<'a>(
    table: &'a Table,
    call: &dyn Arguments,
    query: Query,
    resources: &Resources,
) -> Option<Settled<'a>> {
    let locate = || Ok(Settled::guided(table, call, &query, resources));
    thread::as_variant(&table.makes_calls, locate).ok()?
}

/// The task of a call that was never queued. A panic in an argument's destructor is survived, as it
/// is on a worker.
#[inline(always)]
fn ended<A, T>(arguments: A, result: Result<T>) -> Task<T> {
    if std::mem::needs_drop::<A>() {
        thread::contain(|| drop(arguments));
    }
    Task::ready(result)
}

/// Fails a call for which there is no runtime, so that no earlier call can be under way.
#[cold]
fn refuse<I: Invocation, T>(
    call: I,
    location: &'static Location<'static>,
    error: Error,
) -> Task<T> {
    let error = fail_in_place(&call, &call.table(), location, None, error);
    ended(call, Err(error))
}

/// Fails a call that no earlier one conflicts with.
#[cold]
fn fail_in_place(
    call: &dyn Arguments,
    table: &Table,
    location: &'static Location<'static>,
    variant: Option<usize>,
    error: Error,
) -> Error {
    let error = error.in_call(table.origin(variant, location));
    call.poison_outputs(&error);
    failures::record(&error);
    error
}

#[inline(never)]
unsafe fn enqueue<I>(invocation: I, mut request: Request, must_time: bool) -> Task<I::Output>
where
    I: Invocation<Output: Send> + Send + 'static,
{
    let context = match context_of(&mut request) {
        Ok(context) => context,
        Err(error) => {
            if request.serial != 0 {
                rank::peers().ended(request.serial, &Err(error.clone()));
            }
            return refuse(invocation, request.location, error);
        }
    };
    let (table, query) = (invocation.table(), request.query(&invocation));
    // SAFETY: the caller's promise.
    let (call, task) = unsafe { Unsubmitted::new(invocation, request, context, must_time) };
    let (ready, made) = call.count();
    if let Some((call, context)) = ready.zip(task.context()) {
        start(call, context);
    }
    if backpressure::is_due(made)
        && let Some(context) = task.context()
    {
        backpressure::hold_back(context, &table, &query);
    }
    task
}

#[inline(always)]
fn context_of(request: &mut Request) -> Result<Cow<'static, Context>> {
    process::check_fork()?;
    match request.context.take() {
        Some(context) => Ok(Cow::Owned(context)),
        None => startup::current(),
    }
}

/// Plans a call that is ready as it is made, and runs it here if that is cheaper than sending it.
pub(super) fn start(call: Ready, context: &Context) {
    let mut ready = ReadyList::default();
    let is_nested = thread::note_nested_call();
    let scope = if is_nested {
        Scope::Nested
    } else {
        Scope::OffWorker(0)
    };
    if let Some(mut call) = ready.plan(call, scope) {
        let plan = &call.parts().1.plan;
        let may_stay = plan.suits_callers && settings::is_inline() && thread::may_run_calls();
        if is_nested {
            let mut job = call.into_job();
            let outcome = job.run_on_host(None, 0);
            job.report(Report::Ended(outcome, None), None);
        } else if may_stay && plan.gpu.is_some() {
            ready::send(call, Some(&mut gpu::QuickLaunch));
        } else if may_stay && (1..TINY_NANOS).contains(&plan.nanos) {
            context.threads().run_now(call.into_job());
        } else {
            ready::send(call, None);
        }
    }
    ready.dispatch(None);
}
