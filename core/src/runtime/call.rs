//! A pending call: one allocation, shared by its task and by the lines that it waits in.
//!
//! Its body is touched only through a [`Ready`]. There is one of those at most, made by whoever
//! grants the call its last turn, and that is what every `unsafe` block here relies on.

use std::any::Any;
use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use smallvec::SmallVec;

use super::context::Shared;
use super::invocation::Subject;
use super::plan::{Plan, Setback};
use super::probe::Probe;
use super::signal::Signal;
use super::{Context, Invocation, Request, Site, Table, Task, failures, spent, thread};
use crate::hypervisor::Ticket;
use crate::schedule::{Job, Work};
use crate::{Error, Result};

/// What waits in a buffer's line.
pub(super) enum Waiter {
    Call(Arc<dyn Node>),
    Probe(Box<Probe>),
}

/// What has just been granted its last turn.
#[derive(Default)]
pub(super) struct ReadyList {
    pub(super) calls: SmallVec<[Ready; 4]>,
    pub(super) probes: SmallVec<[Box<Probe>; 1]>,
    /// Calls that still lack a turn. One may end meanwhile, so none is dropped under a line's lock.
    passed: SmallVec<[Arc<dyn Node>; 4]>,
}

/// The right to move a call on. It holds the call's turns until [`release`](Self::release).
pub(super) struct Ready(Arc<dyn Node>);

/// A call that has given up its turns and its arguments, and has yet to tell its task.
pub(super) struct Released(Ready);

/// What the runtime decides and learns about a call.
pub(super) struct State {
    pub(super) request: Request,
    pub(super) plan: Plan,
    /// The model asked for this call to be timed before it was queued.
    pub(super) timed: bool,
    pub(super) setbacks: Vec<Setback>,
    /// Its place in program order, if somebody listens.
    pub(super) serial: u64,
    /// Where a hypervisor counts it.
    ticket: Option<Ticket>,
}

pub(super) struct Header {
    /// Turns that it lacks, offset by `UNCOUNTED` while it is still asking for them.
    lacking: AtomicUsize,
    table: &'static Table,
    context: Cow<'static, Context>,
    state: UnsafeCell<State>,
}

const UNCOUNTED: usize = usize::MAX / 2;

struct Call<I: Invocation> {
    header: Header,
    invocation: UnsafeCell<Option<I>>,
    output: UnsafeCell<Option<I::Output>>,
    result: Signal<I::Output>,
}

// SAFETY: the cells are used by one thread at a time, the holder of the `Ready`.
unsafe impl<I: Invocation<Output: Send> + Send> Sync for Call<I> {}

/// A call, as its task sees it.
pub(super) trait Pending<T>: Send + Sync {
    fn result(&self) -> &Signal<T>;
    fn context(&self) -> &Shared;
}

/// A call of any type. The `unsafe` methods are for the holder of its `Ready`.
pub(super) trait Node: Work {
    fn header(&self) -> &Header;
    unsafe fn subject(&self) -> &dyn Subject;
    unsafe fn run(&self, variant: usize, site: &Site<'_>) -> Result<()>;
    unsafe fn release(&self, ready: &mut ReadyList);
    unsafe fn complete(&self, outcome: Result<()>, is_awaited: bool);
}

/// Queues a call for its turns. If it has them all at once, it is returned as well.
///
/// # Safety
/// The caller borrows each operand as [`Invocation`] says.
#[inline]
pub(super) unsafe fn start<I>(
    invocation: I,
    request: Request,
    context: Cow<'static, Context>,
    timed: bool,
) -> (Task<I::Output>, Option<Ready>)
where
    I: Invocation<Output: Send> + Send + 'static,
{
    let oversight = &context.shared().oversight;
    let ticket = oversight
        .is_on()
        .then(|| oversight.enter(&invocation, &request));
    let serial = super::observe::next_serial();
    spent::free_one();
    // Allocated first, so that it is built in place and not copied there.
    let call = Arc::<Call<I>>::new_uninit();
    // SAFETY: nobody else has the new allocation.
    unsafe { &mut *Arc::as_ptr(&call).cast_mut() }.write(Call {
        header: Header {
            lacking: AtomicUsize::new(UNCOUNTED),
            table: Invocation::table(&invocation),
            context,
            state: UnsafeCell::new(State {
                request,
                plan: Plan::NONE,
                timed,
                setbacks: Vec::new(),
                serial,
                ticket: ticket.flatten(),
            }),
        },
        invocation: UnsafeCell::new(Some(invocation)),
        output: UnsafeCell::new(None),
        result: Signal::new(),
    });
    // SAFETY: it has just been written.
    let call = unsafe { call.assume_init() };
    let mut waits = 0;
    // SAFETY: there is no `Ready` while `lacking` is offset.
    unsafe { call.invocation() }.operands(&mut |_, buffer, access| {
        let waiter = || Waiter::Call(Arc::<Call<I>>::clone(&call));
        waits += usize::from(!buffer.turns().take(access.writes(), waiter));
    });
    let offset = UNCOUNTED - waits;
    let is_ready = waits == 0 || call.header.lacking.fetch_sub(offset, AcqRel) == offset;
    let ready = is_ready.then(|| Ready(Arc::<Call<I>>::clone(&call)));
    (Task::pending(call), ready)
}

impl<I: Invocation> Call<I> {
    unsafe fn invocation(&self) -> &I {
        // SAFETY: the caller is the only thread that uses the body.
        let invocation = unsafe { &*self.invocation.get() };
        invocation.as_ref().expect("the call is not released")
    }
}

impl<I: Invocation<Output: Send> + Send> Pending<I::Output> for Call<I> {
    fn result(&self) -> &Signal<I::Output> {
        &self.result
    }

    fn context(&self) -> &Shared {
        self.header.context.shared()
    }
}

impl<I: Invocation<Output: Send> + Send + 'static> Node for Call<I> {
    fn header(&self) -> &Header {
        &self.header
    }

    unsafe fn subject(&self) -> &dyn Subject {
        // SAFETY: the caller holds the `Ready`.
        unsafe { self.invocation() }
    }

    unsafe fn run(&self, variant: usize, site: &Site<'_>) -> Result<()> {
        // SAFETY: the caller holds the `Ready`, and has made the operands ready for `variant`.
        unsafe { *self.output.get() = Some(self.invocation().run(variant, site)?) };
        Ok(())
    }

    unsafe fn release(&self, ready: &mut ReadyList) {
        // SAFETY: the caller holds the `Ready`.
        let invocation = unsafe { (*self.invocation.get()).take() };
        let Some(invocation) = invocation else { return };
        invocation.operands(&mut |_, buffer, access| {
            let turns = buffer.turns();
            turns.give_up(access.writes(), |next| ready.grant(next));
        });
        ready.let_go();
        thread::contain(|| drop(invocation));
    }

    unsafe fn complete(&self, outcome: Result<()>, is_awaited: bool) {
        // SAFETY: the caller holds the `Ready`.
        let output = unsafe { (*self.output.get()).take() };
        thread::contain(|| {
            if is_awaited {
                let result = outcome.map(|()| output.expect("a variant has run"));
                self.result.set(result);
            }
        });
    }
}

// A job is made only from a `Ready`, and is used up by one of these two.
impl<I: Invocation<Output: Send> + Send + 'static> Work for Call<I> {
    fn claim(self: Arc<Self>, claimant: &mut dyn Any) {
        match claimant.downcast_mut::<Option<Ready>>() {
            Some(slot) => *slot = Some(Ready(self)),
            None => self.stray(),
        }
    }

    fn stray(self: Arc<Self>) {
        let context = self.header.context.clone();
        context.shared().crew.set_aside(Ready(self));
    }
}

impl ReadyList {
    /// Gives `waiter` one of its turns.
    #[inline]
    pub(super) fn grant(&mut self, waiter: Waiter) {
        match waiter {
            Waiter::Call(call) if call.header().lacking.fetch_sub(1, AcqRel) == 1 => {
                self.calls.push(Ready(call));
            }
            Waiter::Call(call) => self.passed.push(call),
            Waiter::Probe(probe) => self.probes.push(probe),
        }
    }

    /// To be called once the turns have been given up.
    #[inline]
    pub(super) fn let_go(&mut self) {
        if !self.passed.is_empty() {
            thread::contain(|| self.passed.clear());
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.probes.is_empty()
    }
}

impl From<Ready> for ReadyList {
    fn from(call: Ready) -> Self {
        let mut list = Self::default();
        list.calls.push(call);
        list
    }
}

impl Ready {
    pub(super) fn table(&self) -> &'static Table {
        self.0.header().table
    }

    pub(super) fn context(&self) -> &Cow<'static, Context> {
        &self.0.header().context
    }

    pub(super) fn state(&self) -> &State {
        // SAFETY: this is the call's one `Ready`, and `state_mut` borrows it exclusively.
        unsafe { &*self.0.header().state.get() }
    }

    pub(super) fn state_mut(&mut self) -> &mut State {
        // SAFETY: this is the call's one `Ready`, borrowed exclusively.
        unsafe { &mut *self.0.header().state.get() }
    }

    pub(super) fn plan(&self) -> &Plan {
        &self.state().plan
    }

    pub(super) fn priority(&self) -> i32 {
        self.state().request.priority
    }

    /// The arguments. They need not be `Sync`, so a `&Ready` must stay on its thread.
    pub(super) fn subject(&self) -> &dyn Subject {
        // SAFETY: this is the call's one `Ready`.
        unsafe { self.0.subject() }
    }

    /// Whether only a worker may run it.
    pub(super) fn nests(&self) -> bool {
        self.table().nests.load(Relaxed)
    }

    /// Runs the planned variant, and keeps its output.
    ///
    /// # Safety
    /// Each operand is ready where that variant wants it.
    pub(super) unsafe fn run(&mut self, site: &Site<'_>) -> Result<()> {
        let variant = self.plan().variant;
        // SAFETY: the plan's condition held, the call has its turns, and the caller did the rest.
        thread::as_variant(&self.table().nests, || unsafe { self.0.run(variant, site) })
    }

    /// Names this call, and its variant if it has one, as where `error` came from.
    pub(super) fn blame(&self, error: Error) -> Error {
        let variant = self.plan().is_made().then(|| self.plan().variant);
        error.in_call(self.state().request.origin(self.table(), variant))
    }

    /// Ends the call with `outcome`. An error poisons what it writes.
    pub(super) fn finish(self, outcome: Result<()>, ready: &mut ReadyList) {
        self.release(&outcome, ready).complete(outcome);
    }

    /// Lets the calls behind it go on. An error poisons what it writes.
    pub(super) fn release(self, outcome: &Result<()>, ready: &mut ReadyList) -> Released {
        if let Err(cause) = outcome {
            self.subject().poison_outputs(cause);
            failures::record(cause);
        }
        // SAFETY: this is the call's one `Ready`, and `Released` does not lend the arguments.
        unsafe { self.0.release(ready) };
        Released(self)
    }

    pub(super) fn into_job(self) -> Job {
        let (name, priority, nanos) = (self.table().name(), self.priority(), self.plan().nanos);
        Job::new(self.0, name, priority, nanos)
    }

    /// `None` for a job of a simulation.
    pub(super) fn from_job(job: Job) -> Option<Self> {
        let mut call = None;
        job.claim(&mut call);
        call
    }
}

impl Released {
    pub(super) fn state(&self) -> &State {
        self.0.state()
    }

    pub(super) fn table(&self) -> &'static Table {
        self.0.table()
    }

    /// Tells the task, and whoever waits for the context.
    pub(super) fn complete(self, outcome: Result<()>) {
        let Self(mut call) = self;
        super::plan::unbook(&mut call);
        if let Some(ticket) = call.state().ticket {
            call.context().shared().oversight.settle(ticket);
        }
        // With no other reference there is no task, and there can never be one again.
        let is_awaited = Arc::strong_count(&call.0) > 1;
        // SAFETY: this is the call's one `Ready`.
        unsafe { call.0.complete(outcome, is_awaited) };
        call.context().shared().flight.end();
        if is_awaited {
            // If the task has gone meanwhile, this drops the output.
            thread::contain(|| drop(call));
        } else {
            spent::retire(call.0);
        }
    }
}
