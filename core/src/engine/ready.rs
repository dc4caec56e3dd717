//! What happens to a call that has all of its turns: it is planned, sent to an executor, and ended
//! when that reports back.

use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::node::{Ready, Unsubmitted};
use super::state::{Header, State, cancelled};
use super::{failures, rank};
use crate::plan::{NoPlan, Scope, Setback};
use crate::schedule::{Plan, Report, Runner, Weight};
use crate::{Error, Result, observe};

/// Something other than a call that has been given its turn. It may make calls ready.
pub(super) type Step = Box<dyn FnOnce(&mut ReadyList)>;

/// What one thread has made ready, and has yet to send on. Chains of failed calls are ended by a
/// loop over this list, so that no chain overflows the stack.
#[derive(Default)]
pub(super) struct ReadyList {
    calls: SmallVec<[Ready; 4]>,
    steps: Vec<Step>,
}

type MaybeRunner<'a, 'b> = Option<&'a mut (dyn Runner + 'b)>;

impl ReadyList {
    /// The list that was passed to [`Waiter::grant`](crate::graph::Waiter::grant).
    #[inline]
    pub(super) fn of(list: &mut dyn Any) -> &mut Self {
        list.downcast_mut().expect("only the engine grants turns")
    }

    #[inline]
    pub(super) fn push(&mut self, call: Ready) {
        self.calls.push(call);
    }

    pub(super) fn push_step(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// Plans and sends every call, and those that the failed ones make ready.
    #[inline(always)]
    pub(super) fn dispatch(&mut self, runner: MaybeRunner<'_, '_>) {
        if !self.is_empty() {
            self.dispatch_all(runner);
        }
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.steps.is_empty()
    }

    fn dispatch_all(&mut self, mut runner: MaybeRunner<'_, '_>) {
        let mut has_handed_over = false;
        while !self.is_empty() {
            while let Some(step) = self.steps.pop() {
                step(self);
            }
            // What these make ready waits for the next round, so a chain of failures holds up nothing.
            if self.calls.len() == 1
                && let Some(call) = self.calls.pop()
            {
                has_handed_over |= self.send_on(call, has_handed_over.into(), &mut runner);
                continue;
            }
            let mut calls = std::mem::take(&mut self.calls).into_iter();
            while let Some(call) = calls.next() {
                let others = calls.len() + usize::from(has_handed_over);
                has_handed_over |= self.send_on(call, others, &mut runner);
            }
        }
    }

    /// Plans and sends a call that is ready together with `others`. Returns whether `runner` took it.
    #[inline(always)]
    fn send_on(
        &mut self,
        mut call: Ready,
        others: usize,
        runner: &mut MaybeRunner<'_, '_>,
    ) -> bool {
        let pending = &call.parts().0.context.inner().pending;
        let scope = match runner.as_ref().is_some_and(|it| it.serves(pending, None)) {
            true => Scope::OnWorker(others),
            false => Scope::OffWorker(others),
        };
        let planned = self.plan(call, scope);
        planned.is_some_and(|call| send(call, runner.as_deref_mut()))
    }

    /// The one call that is ready, if there is only one.
    pub(super) fn take_only_call(&mut self) -> Option<Ready> {
        while let Some(step) = self.steps.pop() {
            step(self);
        }
        (self.calls.len() == 1).then(|| self.calls.remove(0))
    }

    /// Gives `call` a plan, in place of any that it had, or else ends or parks it.
    #[inline]
    pub(super) fn plan(&mut self, mut call: Ready, scope: Scope) -> Option<Ready> {
        match call.parts().1.membership() {
            None => self.plan_alone(call, scope),
            Some(_) => self.plan_member(call, scope),
        }
    }

    /// For a planned call that has been given other operands since: it may have to end after all.
    pub(super) fn check_again(&mut self, mut call: Ready) -> Option<Ready> {
        let (header, state) = call.parts();
        let whereabouts = state.arguments().whereabouts();
        if let Some(cause) = obstacle(header, state, whereabouts.0) {
            self.end(call, Err(cause), None);
            return None;
        }
        state.locate(whereabouts);
        Some(call)
    }

    #[inline]
    pub(super) fn plan_alone(&mut self, mut call: Ready, scope: Scope) -> Option<Ready> {
        let (header, state) = call.parts();
        unplan(header, state);
        let (is_on_host, cached_on) = state.arguments().whereabouts();
        if let Some(cause) = obstacle(header, state, is_on_host) {
            self.end(call, Err(cause), None);
            return None;
        }
        let context = header.context.inner();
        state.epoch = context.epoch();
        let error = match state.make_plan(header, scope) {
            Ok(Ok(())) => {
                state.plan.is_nested = scope == Scope::Nested;
                state.locate((is_on_host, cached_on));
                state.is_planned = true;
                context.resources.book(&state.plan);
                if observe::is_on() && context.is_real() {
                    report_choice(state);
                }
                return Some(call);
            }
            Ok(Err(NoPlan { needs_gpu, .. })) if needs_gpu && context.expects_gpus() => {
                header.context.clone().inner().park(call.into_job());
                return None;
            }
            Ok(Err(NoPlan { error, .. })) | Err(error) => state.blame(error),
        };
        self.end(call, Err(error), None);
        None
    }

    /// Takes in what became of a job, and sends on whatever that makes ready.
    pub(super) fn reported(mut call: Ready, report: Report, mut runner: MaybeRunner<'_, '_>) {
        let mut ready = Self::default();
        let (header, state) = call.parts();
        match report {
            Report::Ended(outcome, seconds) => {
                if seconds.is_some() || state.extras.is_some() {
                    state.measured(header, &outcome, seconds);
                }
                let is_located = |error: &Error| error.component().is_some();
                let outcome =
                    outcome.map_err(|it| if is_located(&it) { it } else { state.blame(it) });
                ready.end(call, outcome, runner.as_deref_mut());
            }
            Report::Fetched(outcome) => {
                header
                    .context
                    .inner()
                    .resources
                    .fetching
                    .fetch_sub(1, Relaxed);
                state.plan.downloads = false;
                match outcome.map_err(|error| state.blame_inputs(error)) {
                    Ok(()) => _ = send(call, None),
                    failure => ready.end(call, failure, None),
                }
            }
            Report::Declined(error) => {
                set_back(state, error);
                ready.push(call);
            }
            Report::Withdrawn => ready.push(call),
            Report::Reconsidered => {
                if let Some(mut call) = ready.plan(call, Scope::OnWorker(0)) {
                    call.parts().1.plan.is_provisional = false;
                    send(call, runner.as_deref_mut());
                }
            }
            Report::Dropped => {
                let context = header.context.clone();
                context.inner().resources.cpu.rescue(call.into_job());
            }
        }
        ready.dispatch(runner);
    }

    /// A call on a GPU gives up its turns at its launch, so that its successors follow it there
    /// with no wait on the host.
    pub(super) fn launched(
        header: &Header,
        state: &mut State,
        outcome: &Result<()>,
        runner: MaybeRunner<'_, '_>,
    ) {
        let weight = state.extras.as_mut().and_then(|it| it.weight.as_mut());
        if let (Some(gpu), Some(weight)) = (state.plan.gpu, weight) {
            header.context.inner().gates.launch(gpu, weight);
        }
        let mut ready = Self::default();
        ready.release(header, state, outcome);
        ready.dispatch(runner);
    }

    /// Ends a call with `outcome`, and tells its task and whoever waits for its context.
    #[inline]
    fn end(&mut self, mut call: Ready, outcome: Result<()>, runner: MaybeRunner<'_, '_>) {
        let (header, state) = call.parts();
        if outcome.is_err() {
            // It has failed for a reason of its own, and can no longer be cancelled.
            header.progress.start();
        }
        self.release(header, state, &outcome);
        unplan(header, state);
        if let Some(extras) = &state.extras {
            if let Some(ticket) = extras.ticket {
                header.context.inner().accounts.settle(ticket);
            }
            if extras.on_cluster != 0 {
                rank::peers().ended(extras.on_cluster, &outcome);
            }
        }
        call.deliver(outcome, runner.map(|it| it as _));
    }

    /// Lets the calls behind it go on, unless it has already. An error poisons what it writes.
    #[inline(always)]
    fn release(&mut self, header: &Header, state: &mut State, outcome: &Result<()>) {
        if let Err(cause) = outcome {
            if let Some(arguments) = state.body.arguments() {
                arguments.poison_outputs(cause);
            }
            if header.context.inner().is_real() {
                failures::record(cause);
            }
        }
        let membership = state.extras.as_mut().and_then(|it| it.membership.take());
        state.body.release(membership.as_deref(), self);
        if let Some(membership) = membership {
            membership.leave(&header.context, outcome, self);
        }
    }
}

impl Unsubmitted {
    /// Makes the call, and runs nothing on this thread.
    pub(crate) fn submit(self) {
        let mut ready = ReadyList::default();
        ready.calls.extend(self.count().0);
        ready.dispatch(None);
    }
}

/// Gives a planned call to its executor. Returns whether that was `runner`.
#[inline]
pub(super) fn send(mut call: Ready, runner: MaybeRunner<'_, '_>) -> bool {
    let (header, state) = call.parts();
    let (
        Plan {
            gpu,
            downloads,
            nanos,
            ..
        },
        epoch,
    ) = (state.plan, state.epoch);
    let runner = runner.filter(|it| !downloads && it.serves(&header.context.inner().pending, gpu));
    let (is_handed_over, has_gpu_variant) = (runner.is_some(), state.table.has_gpu_variant);
    if !has_gpu_variant && let Some(runner) = runner {
        runner.take(call.into_job());
        return true;
    }
    // The call may end, and take its context with it, as soon as it is in a queue.
    let context = header.context.clone();
    let (context, resources) = (context.inner(), &context.inner().resources);
    if !has_gpu_variant && !downloads {
        resources.cpu.push(call.into_job());
        return false;
    }
    let gate = gpu.filter(|&gpu| context.shares_gpu(gpu));
    let gate = gate.map(|gpu| (gpu, *state.extras().weight.insert(Weight::of(nanos))));
    let job = match (call.into_job(), gate) {
        (job, Some((gpu, weight))) => context.gates.arrive(gpu, job, weight),
        (job, None) => Some(job),
    };
    match (job, runner) {
        (None, _) => return false,
        (Some(job), Some(runner)) => runner.take(job),
        (Some(job), None) if gpu.is_some() => resources.gpus.push(job, true),
        (Some(job), None) if downloads => {
            resources.fetching.fetch_add(1, Relaxed);
            resources.gpus.fetch(job);
        }
        (Some(job), None) => resources.cpu.push(job),
    }
    if gpu.is_none() && has_gpu_variant && !downloads {
        context.move_stranded_calls(epoch);
    }
    is_handed_over
}

/// Why the call is not to run at all, if it is not.
#[inline]
fn obstacle(header: &Header, state: &mut State, is_on_host: bool) -> Option<Error> {
    let refusal = state.extras.as_mut().and_then(|it| it.refused.take());
    match refusal.or_else(|| header.progress.is_cancelled().then(cancelled)) {
        Some(error) => Some(state.blame(error)),
        None if is_on_host => None,
        None => state.arguments().poisoned_input(),
    }
}

/// Takes the call out of its worker's backlog, and makes room at its GPU's gate.
#[inline(always)]
fn unplan(header: &Header, state: &mut State) {
    if std::mem::take(&mut state.is_planned) {
        let context = header.context.inner();
        let weight = state.extras.as_mut().and_then(|it| it.weight.take());
        if let (Some(gpu), Some(weight)) = (state.plan.gpu, weight) {
            let admitted = context.gates.leave(gpu, weight);
            admitted.for_each(|job| context.resources.gpus.push(job, false));
        }
        context.resources.unbook(&state.plan);
    }
}

/// Rules the call's variant out on its GPU, for when it is planned again.
fn set_back(state: &mut State, error: Error) {
    let (variant, gpu) = (
        state.plan.variant as usize,
        state.plan.gpu.map_or(0, usize::from),
    );
    if error.rules_out_variant() {
        let notes = &state.table.notes[variant];
        notes.unavailable.get_or_init(|| error.clone());
    }
    state.extras().run = None;
    state.extras().setbacks.push(Setback {
        variant,
        gpu,
        error,
    });
}

#[cold]
fn report_choice(state: &State) {
    let variant = state.table.variants()[state.plan.variant as usize].name();
    let (gpu, nanos) = (state.plan.gpu.map(usize::from), state.plan.nanos);
    observe::choice(state.table.name(), variant, gpu, nanos, state.serial());
}
