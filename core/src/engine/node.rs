//! A pending call: one allocation, shared by its task and by the lines that it waits in.
//!
//! Its [`State`] is touched only through a [`Ready`], or through the job that one becomes. There is
//! one of those at most, made by whoever grants the call its last turn, and that is what every
//! `unsafe` block here relies on.
//!
//! The node's entries in lines are not counted as references. Its submitter leaks one reference, which
//! keeps the node alive while it waits, and the last grant takes that one for the `Ready`.

use std::any::Any;
use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::invocation::Arguments;
use super::ready::ReadyList;
use super::sharing::{Combining, Membership};
use super::signal::Signal;
use super::state::{Body, Header, State};
use super::task::Awaited;
use super::{Context, Invocation, Request, Task, recycle};
use crate::error::Origin;
use crate::graph::{Pending, Progress, Queued, Waiter};
use crate::memory::{Buffer, Environment};
use crate::schedule::{Handle, Job, Plan, Report, Runner};
use crate::variant::{Access, Flow, Processor};
use crate::{Result, observe, thread};

#[repr(C)] // A grant touches only the start.
struct Node<I: Invocation> {
    header: Header,
    state: UnsafeCell<State<Invoked<I>>>,
    result: Signal<I::Output>,
}

struct Invoked<I: Invocation> {
    invocation: Option<I>,
    output: Option<I::Output>,
}

// SAFETY: the state is used by one thread at a time, the holder of the `Ready`.
unsafe impl<I: Invocation<Output: Send> + Send> Sync for Node<I> {}

/// A node of any type.
trait AnyNode: Handle {
    /// # Safety
    /// The caller holds the `Ready`.
    unsafe fn deliver(self: Arc<Self>, outcome: Result<()>, runner: Option<&mut dyn Runner>);
}

/// The exclusive handle to a call that has all of its turns.
pub(super) struct Ready {
    node: Arc<dyn AnyNode>,
    /// The node's own, which are needed at every step, and so are looked up once.
    header: *const Header,
    state: *mut State,
}

// SAFETY: the pointers lead into the node, which is `Send` and `Sync`.
unsafe impl Send for Ready {}

/// A call that has its place in each operand's line, and does not count as made yet.
pub(crate) struct Unsubmitted {
    call: ManuallyDrop<Ready>,
    /// How many of its turns it did not get at once.
    waits: usize,
}

impl<I: Invocation> Node<I> {
    #[inline(always)]
    fn new(
        invocation: I,
        request: &Request,
        context: Cow<'static, Context>,
        must_time: bool,
    ) -> Arc<Self> {
        // Allocated first, so that it is built in place and not copied there.
        let node = recycle::allocate::<Self>();
        // SAFETY: nobody else has the new allocation.
        unsafe { &mut *Arc::as_ptr(&node).cast_mut() }.write(Node {
            header: Header {
                progress: Progress::new(),
                context,
            },
            state: UnsafeCell::new(State {
                table: invocation.table(),
                query: request.query(&invocation),
                location: request.location,
                priority: request.priority as i32,
                must_time,
                is_planned: false,
                epoch: 0,
                plan: Plan::default(),
                extras: None,
                body: Invoked {
                    invocation: Some(invocation),
                    output: None,
                },
            }),
            result: Signal::new(),
        });
        // SAFETY: it has just been written.
        unsafe { node.assume_init() }
    }
}

pub(super) type Joined = (Box<dyn Membership>, usize);

impl Unsubmitted {
    /// `join` makes it a member of its groups, if it has any, and says how many of their turns it lacks.
    ///
    /// # Safety
    /// The caller borrows each operand as [`Invocation`] says.
    #[inline(always)]
    pub(super) unsafe fn joining<I>(
        invocation: I,
        request: Request,
        context: Cow<'static, Context>,
        must_time: bool,
        join: Option<impl FnOnce(&mut I, (&Request, &Context), &dyn Fn() -> Queued) -> Joined>,
    ) -> (Self, Task<I::Output>)
    where
        I: Invocation<Output: Send> + Send + 'static,
    {
        let node = ManuallyDrop::new(Node::new(invocation, &request, context, must_time));
        // SAFETY: there is no `Ready` until the call has been submitted.
        let (state, mut waits) = (unsafe { &mut *node.state.get() }, 0);
        if request.refused.is_some() || request.serial != 0 || observe::is_on() {
            state.extras().on_cluster = request.serial;
            state.extras().refused.clone_from(&request.refused);
            state.extras().serial = node.header.context.inner().next_serial();
        }
        if let Some((join, call)) = join.zip(state.body.invocation.as_mut()) {
            // SAFETY: `lacking` counts those that will be granted, and the others are forgotten.
            let member = || unsafe { Node::queued(&node) };
            let (membership, lacking) = join(call, (&request, &node.header.context), &member);
            (state.extras().membership, waits) = (Some(membership), lacking);
        }
        let task = Task::pending(Arc::<Node<I>>::clone(&node));
        // SAFETY: the caller's promise.
        (unsafe { Self::in_line(node, waits, I::SHARES) }, task)
    }

    /// Makes the call that combines one of a group's copies into its container, and adds it to `ready`.
    ///
    /// # Safety
    /// It writes only that container, and nothing writes what it reads.
    pub(crate) unsafe fn combine<I>(
        invocation: I,
        work: Option<u64>,
        terms: Combining,
        ready: &mut dyn Any,
    ) where
        I: Invocation<Output: Send> + Send + 'static,
    {
        let request = Request {
            work,
            ..terms.request
        };
        let node = ManuallyDrop::new(Node::new(invocation, &request, terms.context, false));
        // SAFETY: there is no `Ready` yet, and the group has the container's turn.
        let call = unsafe {
            (*node.state.get()).extras().membership = Some(terms.membership);
            Self::in_line(node, 0, true)
        };
        if let Some(call) = call.count().0 {
            ReadyList::of(ready).push(call);
        }
    }

    /// Asks for a turn on each operand for which no group has one.
    ///
    /// # Safety
    /// The node is new, and nothing can ask for a conflicting turn meanwhile.
    #[inline(always)]
    unsafe fn in_line<I>(
        node: ManuallyDrop<Arc<Node<I>>>,
        mut waits: usize,
        may_be_member: bool,
    ) -> Self
    where
        I: Invocation<Output: Send> + Send + 'static,
    {
        // SAFETY: there is no `Ready` until the call has been submitted.
        let state = unsafe { &*node.state.get() };
        let membership = may_be_member.then(|| state.membership()).flatten();
        if let Some(invocation) = &state.body.invocation {
            invocation.operands(&mut |_, buffer, access| {
                // SAFETY: `waits` counts it.
                let waiter = || unsafe { Node::queued(&node) };
                if !membership.is_some_and(|it| it.covers(buffer)) {
                    waits += usize::from(!buffer.turns().take(access.writes(), waiter));
                }
            });
        }
        let call = ManuallyDrop::new(Ready::of(ManuallyDrop::into_inner(node)));
        Self { call, waits }
    }

    /// Counts it in its context. Returns it if it has all of its turns, and how many calls this
    /// thread has made there.
    #[inline(always)]
    pub(super) fn count(self) -> (Option<Ready>, u64) {
        // SAFETY: the node lives until `has_asked`, and its header is for any thread.
        let (header, state) = (unsafe { &*self.call.header }, self.call.state);
        let context = header.context.inner();
        let made = context.pending.begin();
        if context.accounts.is_on() {
            // SAFETY: there is no `Ready` until `has_asked`.
            let state = unsafe { &mut *state };
            if let Some(ticket) = context.accounts.enter(&state.table, &state.query) {
                state.extras().ticket = Some(ticket);
            }
        }
        let is_ready = header.progress.has_asked(self.waits);
        let ready = is_ready.then(|| ManuallyDrop::into_inner(self.call));
        (ready, made)
    }
}

impl Ready {
    #[inline(always)]
    fn of<I: Invocation<Output: Send> + Send + 'static>(node: Arc<Node<I>>) -> Self {
        Self {
            header: &raw const node.header,
            state: node.state.get(),
            node,
        }
    }

    #[inline(always)]
    pub(super) fn parts(&mut self) -> (&Header, &mut State) {
        // SAFETY: it keeps the node alive, and is the call's one `Ready`, borrowed exclusively.
        unsafe { (&*self.header, &mut *self.state) }
    }

    #[inline]
    pub(super) fn into_job(mut self) -> Job {
        let state = self.parts().1;
        let (priority, cached_on, nanos) = (state.priority, state.plan.cached_on, state.plan.nanos);
        // SAFETY: the job takes the place of the one `Ready`.
        unsafe { Job::new(self.node, priority, cached_on, nanos) }
    }

    /// Tells its task, if there still is one, and its context. The call has given up its turns.
    #[inline]
    pub(super) fn deliver(self, outcome: Result<()>, runner: Option<&mut dyn Runner>) {
        // SAFETY: this is the call's one `Ready`.
        unsafe { self.node.deliver(outcome, runner) }
    }
}

impl<I: Invocation> Body for Invoked<I> {
    #[inline]
    fn arguments(&self) -> Option<&dyn Arguments> {
        Some(self.invocation.as_ref()?)
    }

    unsafe fn run(&mut self, variant: usize, env: &Environment<'_>) -> Result<()> {
        let invocation = self.invocation.as_ref().expect("the call has its turns");
        // SAFETY: the caller's promise.
        self.output = Some(unsafe { invocation.run(variant, env) }?);
        Ok(())
    }

    fn accumulator(&mut self, parameter: usize) -> Option<&mut dyn Any> {
        self.invocation.as_mut()?.accumulator(parameter)
    }

    fn release(&mut self, membership: Option<&dyn Membership>, ready: &mut dyn Any) {
        if let Some(invocation) = self.invocation.take() {
            invocation.operands(&mut |_, buffer, _| buffer.prefetch());
            invocation.operands(&mut |_, buffer, access| {
                if !membership.is_some_and(|it| it.covers(buffer)) {
                    let turns = buffer.turns();
                    // SAFETY: a call is released in its turns, and the invocation is taken once.
                    unsafe { turns.give_up(access.writes(), |next| next.grant(ready)) };
                }
            });
            thread::contain(|| drop(invocation));
        }
    }
}

impl<I: Invocation<Output: Send> + Send> Awaited<I::Output> for Node<I> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn result(&self) -> &Signal<I::Output> {
        &self.result
    }
}

impl<I: Invocation<Output: Send> + Send + 'static> Node<I> {
    /// # Safety
    /// `this` is the reference that is to be the `Ready`. If the result is ever granted, it is one of
    /// the waits that [`Progress::has_asked`] is told of.
    #[inline(always)]
    unsafe fn queued(this: &Arc<Self>) -> Queued {
        // SAFETY: only the last grant keeps its copy, and the node lives until that.
        Queued::new(unsafe { std::ptr::read::<Arc<Self>>(this) })
    }
}

impl<I: Invocation<Output: Send> + Send + 'static> Waiter for Node<I> {
    fn grant(self: Arc<Self>, ready: &mut dyn Any) {
        let this = ManuallyDrop::new(self);
        if this.header.progress.grant() {
            ReadyList::of(ready).push(Ready::of(ManuallyDrop::into_inner(this)));
        }
    }
}

impl<I: Invocation<Output: Send> + Send + 'static> AnyNode for Node<I> {
    unsafe fn deliver(self: Arc<Self>, outcome: Result<()>, runner: Option<&mut dyn Runner>) {
        // With no other reference there is no task, and there can never be one again.
        let is_awaited = Arc::strong_count(&self) > 1;
        // SAFETY: the caller holds the `Ready`.
        let output = unsafe { (*self.state.get()).body.output.take() };
        thread::contain(|| {
            is_awaited.then(|| self.result.set(outcome.map(|()| output).transpose()))
        });
        let pending = &self.header.context.inner().pending;
        if !runner.is_some_and(|it| it.serves(pending, None) && it.counts_end()) {
            pending.end(1);
        }
        // If the task has gone meanwhile, this drops the output.
        thread::contain(|| recycle::retire(self));
    }
}

impl<I: Invocation + 'static> Node<I> {
    /// # Safety
    /// The caller holds the job, and nothing else borrows the state.
    #[allow(clippy::mut_from_ref, reason = "the job is what is exclusive")]
    unsafe fn state_mut(&self) -> &mut State {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.state.get() }
    }

    /// # Safety
    /// The caller holds the job, and touches nothing of the state that is not `Sync`.
    unsafe fn state(&self) -> &State {
        // SAFETY: the caller's promise.
        unsafe { &*self.state.get() }
    }
}

impl<I: Invocation<Output: Send> + Send + 'static> Handle for Node<I> {
    fn context(&self) -> &Pending {
        &self.header.context.inner().pending
    }

    fn may_use_gpu(&self, gpu: usize) -> bool {
        self.header.context.inner().resources.gpu_mask() >> gpu & 1 == 1
    }

    fn start(&self) -> bool {
        self.header.progress.start()
    }

    unsafe fn plan(&self) -> &Plan {
        // SAFETY: the caller holds the job.
        &unsafe { self.state() }.plan
    }

    unsafe fn origin(&self) -> Origin {
        // SAFETY: the caller holds the job.
        unsafe { self.state() }.origin()
    }

    unsafe fn variant_id(&self) -> usize {
        // SAFETY: the caller holds the job.
        let state = unsafe { self.state() };
        std::ptr::from_ref(&state.table.notes[state.plan.variant as usize]).addr()
    }

    unsafe fn operands(&self, visit: &mut dyn FnMut(&Buffer, Access, Processor)) {
        // SAFETY: the caller holds the job exclusively.
        let state = unsafe { self.state_mut() };
        let flow = state.table.variants()[state.plan.variant as usize].flow();
        state.arguments().each_operand(
            &mut |parameter, buffer, access| match flow.get(parameter) {
                Some(Flow::Device(_)) => visit(buffer, access, Processor::Gpu),
                _ => visit(buffer, access, Processor::Cpu),
            },
        );
    }

    unsafe fn run(&self, env: &Environment<'_>) -> Result<()> {
        // SAFETY: the caller holds the job exclusively, and has staged a GPU variant's operands.
        unsafe { self.state_mut().run(&self.header, env) }
    }

    unsafe fn launched(&self, outcome: &Result<()>, runner: Option<&mut dyn Runner>) {
        // SAFETY: the caller holds the job exclusively.
        ReadyList::launched(&self.header, unsafe { self.state_mut() }, outcome, runner)
    }

    unsafe fn report(self: Arc<Self>, report: Report, runner: Option<&mut dyn Runner>) {
        ReadyList::reported(Ready::of(self), report, runner);
    }
}
