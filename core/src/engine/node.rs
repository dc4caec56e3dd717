//! A pending call: one allocation, shared by its task and by the lines that it waits in.
//!
//! Its [`State`] is touched only through a [`Ready`], or through the job that one becomes. There is
//! one of those at most, made by whoever grants the call its last turn, and that is what every
//! `unsafe` block here relies on.

use std::any::Any;
use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::sync::Arc;

use super::invocation::Arguments;
use super::ready::ReadyList;
use super::sharing::{Combining, Membership};
use super::signal::Signal;
use super::state::{Body, Header, State};
use super::task::Awaited;
use super::{Context, Invocation, Request, Task, recycle};
use crate::error::Origin;
use crate::graph::{Pending, Progress, Waiter};
use crate::memory::{Buffer, Environment};
use crate::schedule::{Handle, Job, Plan, Report, Runner};
use crate::variant::{Access, Flow, Processor};
use crate::{Result, observe, thread};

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
    fn parts(&self) -> (&Header, *mut State);

    /// # Safety
    /// The caller holds the `Ready`.
    unsafe fn deliver(&self, outcome: Result<()>, is_awaited: bool);
}

/// The right to move a call on.
pub(super) struct Ready(Arc<dyn AnyNode>);

/// A call that has its place in each operand's line, and does not count as made yet.
pub(crate) struct Unsubmitted {
    node: Arc<dyn AnyNode>,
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
        recycle::free_one();
        // Allocated first, so that it is built in place and not copied there.
        let node = Arc::<Node<I>>::new_uninit();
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
        join: Option<impl FnOnce(&mut I, (&Request, &Context), Arc<dyn Waiter>) -> Joined>,
    ) -> (Self, Task<I::Output>)
    where
        I: Invocation<Output: Send> + Send + 'static,
    {
        let node = Node::new(invocation, &request, context, must_time);
        // SAFETY: there is no `Ready` until the call has been submitted.
        let (state, mut waits) = (unsafe { &mut *node.state.get() }, 0);
        if request.refused.is_some() || request.serial != 0 || observe::is_on() {
            state.extras().on_cluster = request.serial;
            state.extras().refused.clone_from(&request.refused);
            state.extras().serial = node.header.context.inner().next_serial();
        }
        if let Some((join, call)) = join.zip(state.body.invocation.as_mut()) {
            let (membership, lacking) = join(
                call,
                (&request, &node.header.context),
                Arc::clone(&node) as _,
            );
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
        let node = Node::new(invocation, &request, terms.context, false);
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
    unsafe fn in_line<I>(node: Arc<Node<I>>, mut waits: usize, may_be_member: bool) -> Self
    where
        I: Invocation<Output: Send> + Send + 'static,
    {
        // SAFETY: there is no `Ready` until the call has been submitted.
        let state = unsafe { &*node.state.get() };
        let membership = may_be_member.then(|| state.membership()).flatten();
        if let Some(invocation) = &state.body.invocation {
            invocation.operands(&mut |_, buffer, access| {
                let waiter = || Arc::<Node<I>>::clone(&node) as Arc<dyn Waiter>;
                if !membership.is_some_and(|it| it.covers(buffer)) {
                    waits += usize::from(!buffer.turns().take(access.writes(), waiter));
                }
            });
        }
        Self { node, waits }
    }

    /// Counts it in its context. Returns it if it has all of its turns, and how many calls this
    /// thread has made there.
    #[inline]
    pub(super) fn count(self) -> (Option<Ready>, u64) {
        let (header, state) = self.node.parts();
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
        (is_ready.then(|| Ready(self.node)), made)
    }
}

impl Ready {
    #[inline]
    pub(super) fn parts(&mut self) -> (&Header, &mut State) {
        let (header, state) = self.0.parts();
        // SAFETY: this is the call's one `Ready`, borrowed exclusively.
        (header, unsafe { &mut *state })
    }

    #[inline]
    pub(super) fn into_job(mut self) -> Job {
        let state = self.parts().1;
        let (priority, cached_on, nanos) = (state.priority, state.plan.cached_on, state.plan.nanos);
        // SAFETY: the job takes the place of the one `Ready`.
        unsafe { Job::new(self.0, priority, cached_on, nanos) }
    }

    /// Tells the task, if there still is one. The call has given up its turns.
    #[inline]
    pub(super) fn deliver(self, outcome: Result<()>, then: impl FnOnce(&Header)) {
        // With no other reference there is no task, and there can never be one again.
        let is_awaited = Arc::strong_count(&self.0) > 1;
        // SAFETY: this is the call's one `Ready`.
        unsafe { self.0.deliver(outcome, is_awaited) };
        then(self.0.parts().0);
        if is_awaited {
            // If the task has gone meanwhile, this drops the output.
            thread::contain(|| drop(self));
        } else {
            recycle::retire(self.0);
        }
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
                    turns.give_up(access.writes(), |next| next.grant(ready));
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

impl<I: Invocation<Output: Send> + Send + 'static> Waiter for Node<I> {
    fn grant(self: Arc<Self>, ready: &mut dyn Any) {
        let ready = ReadyList::of(ready);
        match self.header.progress.grant() {
            true => ready.push(Ready(self)),
            false => ready.drop_later(self),
        }
    }
}

impl<I: Invocation<Output: Send> + Send + 'static> AnyNode for Node<I> {
    #[inline]
    fn parts(&self) -> (&Header, *mut State) {
        (&self.header, self.state.get())
    }

    unsafe fn deliver(&self, outcome: Result<()>, is_awaited: bool) {
        // SAFETY: the caller holds the `Ready`.
        let output = unsafe { (*self.state.get()).body.output.take() };
        thread::contain(|| {
            is_awaited.then(|| self.result.set(outcome.map(|()| output).transpose()))
        });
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
        ReadyList::reported(Ready(self), report, runner);
    }
}
