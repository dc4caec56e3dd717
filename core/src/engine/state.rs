//! What the engine decides and learns about a pending call, and how its variant is entered.

use std::any::Any;
use std::borrow::Cow;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use variflow_dispatch::choose::{Stopwatch, Watch};

use super::Context;
use super::invocation::Arguments;
use super::sharing::Membership;
use crate::error::Origin;
use crate::graph::Progress;
use crate::hypervisor::Ticket;
use crate::memory::Environment;
use crate::model::{Bucket, Candidate};
use crate::observe::{self, Run};
use crate::plan::{NoPlan, Planner, Query, Scope, Setback, TableRef};
use crate::schedule::{Plan, Weight};
use crate::{Error, ErrorKind, Result, process, thread};

/// The part of a call that any thread may look at.
#[repr(C)]
pub(super) struct Header {
    pub(super) progress: Progress,
    pub(super) context: Cow<'static, Context>,
}

/// The part that only one thread at a time has: whichever has made the call ready, or has its job.
pub(super) struct State<B: ?Sized = dyn Body> {
    pub(super) table: TableRef,
    pub(super) query: Query,
    pub(super) location: &'static Location<'static>,
    pub(super) priority: i32,
    /// The model asked for this call to be timed before it was queued.
    pub(super) must_time: bool,
    /// While this holds, the plan is in its worker's backlog.
    pub(super) is_planned: bool,
    /// Its context's, when it was planned.
    pub(super) epoch: u16,
    pub(super) plan: Plan,
    pub(super) extras: Option<Box<Extras>>,
    pub(super) body: B,
}

/// What few calls have. Every byte of a call crosses between cores, so these are kept apart.
#[derive(Default)]
pub(super) struct Extras {
    /// Makes the call fail in its turn.
    pub(super) refused: Option<Error>,
    pub(super) setbacks: Vec<Setback>,
    /// Its place in program order, if somebody listens.
    pub(super) serial: Option<u64>,
    /// Its number among a cluster's calls, or zero.
    pub(super) on_cluster: u64,
    /// Where a hypervisor counts it.
    pub(super) ticket: Option<Ticket>,
    /// Its part of what its context may have queued on a shared GPU.
    pub(super) weight: Option<Weight>,
    /// Its launch on a GPU, which is reported when it has finished.
    pub(super) run: Option<Run>,
    pub(super) membership: Option<Box<dyn Membership>>,
}

/// A call's arguments and its output, whatever their types.
pub(super) trait Body {
    /// `None` once the call has given up its turns.
    fn arguments(&self) -> Option<&dyn Arguments>;

    /// Runs a variant, and keeps its output.
    ///
    /// # Safety
    /// As for [`Invocation::run`](super::Invocation::run).
    unsafe fn run(&mut self, variant: usize, env: &Environment<'_>) -> Result<()>;

    /// See [`Invocation::accumulator`](super::Invocation::accumulator).
    fn accumulator(&mut self, parameter: usize) -> Option<&mut dyn Any>;

    /// Gives up its own turns, which `ready` is for, and drops the arguments.
    fn release(&mut self, membership: Option<&dyn Membership>, ready: &mut dyn Any);
}

#[cold]
pub(super) fn cancelled() -> Error {
    // Whoever cancelled it knows, so `wait_all` need not say so.
    Error::new(ErrorKind::Cancelled, "it was cancelled").seen()
}

impl<B: ?Sized> State<B> {
    pub(super) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// Its groups, if it is in any.
    #[inline]
    pub(super) fn membership(&self) -> Option<&dyn Membership> {
        self.extras.as_ref()?.membership.as_deref()
    }
}

impl State {
    #[inline]
    pub(super) fn arguments(&self) -> &dyn Arguments {
        self.body.arguments().expect("the call has its turns")
    }

    /// Makes its plan. The conditions are the user's code, so a panic in one is the outer error.
    #[inline]
    pub(super) fn make_plan(
        &mut self,
        header: &Header,
        scope: Scope,
    ) -> Result<Result<(), NoPlan>> {
        let planner = Planner {
            table: &self.table,
            call: self.body.arguments().expect("the call has its turns"),
            query: &self.query,
            resources: &header.context.inner().resources,
            scope,
            setbacks: self.extras.as_ref().map_or(&[], |it| &it.setbacks),
        };
        let (must_time, plan) = (std::mem::take(&mut self.must_time), &mut self.plan);
        thread::as_variant(
            &self.table.makes_calls,
            || Ok(planner.plan(must_time, plan)),
        )
    }

    /// Adds to its plan what follows from where its operands are.
    #[inline(always)]
    pub(super) fn locate(&mut self, (is_on_host, cached_on): (bool, Option<u16>)) {
        let plan = &mut self.plan;
        plan.cached_on = cached_on;
        plan.downloads = plan.gpu.is_none() && !is_on_host;
        plan.suits_callers = self.table.suits_callers() && plan.width == 0 && !plan.downloads;
    }

    pub(super) fn origin(&self) -> Origin {
        let variant = self.is_planned.then_some(self.plan.variant as usize);
        self.table.origin(variant, self.location)
    }

    /// Names this call, and its variant if it has one, as where `error` came from.
    #[cold]
    pub(super) fn blame(&self, error: Error) -> Error {
        let is_skipped = error.kind() == ErrorKind::Cancelled && error.component().is_none();
        let was_seen = error.was_seen();
        match error.in_call(self.origin()) {
            error if is_skipped && was_seen => error.seen(),
            error => error,
        }
    }

    /// The same for a failure to move its data, of which a poisoned input is the root cause.
    #[cold]
    pub(super) fn blame_inputs(&self, error: Error) -> Error {
        let poison = self.arguments().poisoned_input();
        poison.unwrap_or_else(|| self.blame(error))
    }

    /// Runs the planned variant.
    ///
    /// # Safety
    /// For a GPU variant, each operand is ready where the variant wants it.
    #[inline]
    pub(super) unsafe fn run(&mut self, header: &Header, env: &Environment<'_>) -> Result<()> {
        if env.gpu().is_none() {
            if !header.progress.start() {
                return Err(self.blame(cancelled()));
            }
            if process::is_exiting() && (env.worker().is_some() || env.width() > 0) {
                return Err(self.blame(process::exit_error()));
            }
            let prepared = self.arguments().prepare_host(env.worker());
            prepared.map_err(|error| self.blame_inputs(error))?;
            if env.width() > 0 {
                self.plan.width = env.width();
            }
        }
        let outcome = match observe::is_on() {
            // SAFETY: the operands are ready.
            false => unsafe { self.enter(header, env) },
            // A subscriber is the user's code too.
            true => thread::as_foreign_variant(|| {
                let run = self.describe(header, env);
                // SAFETY: the operands are ready.
                let outcome = run.span().in_scope(|| unsafe { self.enter(header, env) });
                match env.gpu() {
                    Some(_) => self.extras().run = Some(run),
                    None => run.end(None, outcome.is_err()),
                }
                outcome
            }),
        };
        if !self.table.has_run.load(Relaxed) {
            self.table.has_run.store(true, Relaxed);
        }
        match env.gpu() {
            // It may yet be tried elsewhere, so the executor says when an error is final.
            Some(_) => outcome,
            None => outcome.map_err(|error| self.blame(error)),
        }
    }

    /// # Safety
    /// Each operand is ready where the variant wants it.
    #[inline]
    unsafe fn enter(&mut self, header: &Header, env: &Environment<'_>) -> Result<()> {
        let on_cpu = env.gpu().is_none();
        // A team's leader times the call from outside, as a GPU's executor does.
        let on_team = env.width() > 0 && env.worker().is_none();
        let stopwatch = (self.plan.is_timed && on_cpu && !on_team).then(Stopwatch::start);
        let watch = (self.plan.is_watched && on_cpu).then(Watch::start);
        let (variant, body) = (self.plan.variant as usize, &mut self.body);
        // SAFETY: the plan's condition held, the call has its turns, and the caller did the rest.
        thread::as_variant(&self.table.makes_calls, || unsafe {
            body.run(variant, env)
        })?;
        if let Some(stopwatch) = stopwatch {
            let expected = (self.plan.nanos != 0).then_some(self.plan.nanos as f64 * 1e-9);
            let seconds = stopwatch.elapsed();
            // A parallel variant goes on while this thread is pre-empted.
            let is_serial = self.plan.width == 0;
            self.record(
                header,
                if is_serial {
                    stopwatch.correct(seconds, expected)
                } else {
                    Some(seconds)
                },
            );
        } else if let Some(seconds) = watch.and_then(Watch::stop) {
            let (bucket, candidate) = self.cell(header);
            self.table
                .costs()
                .saw_tick(bucket, self.query.work, candidate, seconds);
        }
        Ok(())
    }

    /// Takes in what an executor has measured.
    pub(super) fn measured(&mut self, header: &Header, outcome: &Result<()>, seconds: Option<f64>) {
        if let Some(run) = self.extras.as_mut().and_then(|extras| extras.run.take()) {
            let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            run.end(time, outcome.is_err());
        }
        if let (Ok(()), true, Some(seconds)) = (outcome, self.plan.is_timed, seconds) {
            self.record(header, Some(seconds));
        }
    }

    /// `None` is a time that says nothing of the variant.
    fn record(&self, header: &Header, seconds: Option<f64>) {
        let (costs, (bucket, candidate)) = (self.table.costs(), self.cell(header));
        match seconds {
            Some(seconds) => costs.record(bucket, self.query.work, candidate, seconds),
            None => costs.discard(bucket, candidate),
        }
    }

    /// Where the model keeps this call's times.
    fn cell(&self, header: &Header) -> (&Bucket, Candidate) {
        let (Query { work, class, .. }, preferred) =
            (self.query, self.plan.preferred.map(usize::from));
        let candidate = Candidate {
            variant: self.plan.variant as usize,
            worker: header.context.inner().resources.worker_kind(&self.plan),
        };
        (
            self.table.costs().hinted_bucket(work, class, preferred),
            candidate,
        )
    }

    #[cold]
    fn describe(&self, header: &Header, env: &Environment<'_>) -> Run {
        let is_own = !self.plan.is_nested;
        let variant = self.table.variants()[self.plan.variant as usize].name();
        let mut run = Run::new(self.table.name(), variant, self.query.work);
        self.arguments().each_operand(&mut |_, buffer, access| {
            if !self
                .membership()
                .is_some_and(|it| it.describe(buffer, &mut run))
            {
                run.add_operand(buffer, access);
            }
        });
        run.context = is_own.then(|| header.context.inner().id());
        run.serial = self.serial().filter(|_| is_own);
        let (bucket, candidate) = self.cell(header);
        let describe = |reason| {
            self.table
                .costs()
                .describe(bucket, self.query.work, candidate, reason)
        };
        run.choice = self.plan.reason.map(describe).map(Box::new);
        run.priority = self.priority;
        run.cores = Some(self.plan.width).filter(|&width| width > 0);
        run.stream = env.gpu().map(|gpu| (gpu, env.stream_index()));
        run
    }

    pub(super) fn serial(&self) -> Option<u64> {
        self.extras.as_ref()?.serial
    }
}
