//! Consecutive calls that reduce into one buffer, or that commute on it.
//!
//! A group stands in the buffer's line as one writer, and its members share that turn. It takes new
//! members until something else asks for a turn. What a member may touch is a *copy*, which one
//! member holds at a time. Commuting calls have one copy, the container itself. A reduction may
//! make more, and combines them into the container before it gives up its turn.

mod copies;

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::{Arc, Weak};
use std::thread::ThreadId;

use parking_lot::{Mutex, MutexGuard};

use self::copies::CopySet;
pub(super) use self::copies::{SetId, Wish};
use super::context::Inner;
use super::ready::ReadyList;
use super::sharing::{Combining, Membership, Operator, Sharing};
use super::{Context, Request, settings, startup};
use crate::graph::{Open, Queued, Waiter};
use crate::memory::{Buffer, WeakBuffer};
use crate::observe::Run;
use crate::{Error, Result};

pub(super) struct Group {
    /// Weak, since the buffer holds its open group.
    container: WeakBuffer,
    reduction: Option<Reduction>,
    /// Members of two contexts would wait for each other's workers, so a group has those of one.
    context: Weak<Inner>,
    /// In frozen mode, how many copies its members go round, each taking them in program order.
    rota: Option<u64>,
    /// In frozen mode, the thread whose program order decides where it ends.
    maker: Option<ThreadId>,
    /// Those of its first member, for the combining calls.
    location: &'static Location<'static>,
    priority: i64,
    members: Mutex<Members>,
}

struct Reduction {
    operator: Operator,
    /// What a member has in the container's place until it gets a copy: the shape, and no data.
    /// A member's failure poisons it, which the others then see.
    stand_in: Buffer,
}

#[derive(Default)]
pub(super) struct Members {
    count: usize,
    joined: u64,
    is_closed: bool,
    /// Whether its context knows that it stays open with no members.
    is_listed: bool,
    has_turn: bool,
    awaiting_turn: Vec<Queued>,
    /// Whether the container is in one of the sets.
    is_container_taken: bool,
    sets: BTreeMap<SetId, CopySet>,
}

impl Group {
    /// Makes `member` one of the open group on `buffer`, or else of a new one. Returns the group,
    /// the member's number, and whether it has its turn. If not, it is granted that later.
    pub(super) fn join(
        buffer: &Buffer,
        sharing: Sharing,
        (request, context, is_ordered): (&Request, &Context, bool),
        member: &dyn Fn() -> Queued,
    ) -> (Arc<Self>, u64, bool) {
        let operator = match sharing {
            Sharing::Commute => None,
            Sharing::Reduce(operator) => Some(operator),
        };
        let open = buffer
            .turns()
            .open()
            .map(|it| it as Arc<dyn Any + Send + Sync>);
        if let Some(group) = open.and_then(|it| it.downcast::<Self>().ok())
            && std::ptr::eq(group.context.as_ptr(), context.inner())
            && group.operator().map(Operator::key) == operator.as_ref().map(Operator::key)
            && let Some((number, has_turn)) = group.admit(member)
        {
            return (group, number, has_turn);
        }

        let most = (settings::pending_memory() / buffer.size().max(1)).saturating_add(1);
        let group = Arc::new(Self {
            container: buffer.downgrade(),
            reduction: operator.map(|operator| Reduction {
                operator,
                stand_in: Buffer::without_data(buffer.len()),
            }),
            context: Arc::downgrade(&context.0),
            maker: is_ordered.then(|| std::thread::current().id()),
            rota: is_ordered.then(|| context.workers().clamp(1, most) as u64),
            location: request.location,
            priority: request.priority,
            members: Mutex::new(Members {
                count: 1,
                joined: 1,
                awaiting_turn: vec![member()],
                ..Members::default()
            }),
        });
        let has_turn = buffer
            .turns()
            .take(true, || Queued::new(Arc::clone(&group) as _));
        if has_turn {
            group.begin_turn();
        }
        buffer.turns().leave_open(Arc::clone(&group) as _);
        (group, 0, has_turn)
    }

    fn admit(&self, member: &dyn Fn() -> Queued) -> Option<(u64, bool)> {
        let mut members = self.lock();
        if members.is_closed {
            return None;
        }
        members.count += 1;
        members.joined += 1;
        if !members.has_turn {
            members.awaiting_turn.push(member());
        }
        Some((members.joined - 1, members.has_turn))
    }

    /// Returns the members that were waiting for it.
    fn begin_turn(&self) -> Vec<Queued> {
        let container = self.container.upgrade();
        if let Some(cause) = container.and_then(|it| it.storage().poison()) {
            self.fail(&cause);
        }
        let mut members = self.lock();
        members.has_turn = true;
        std::mem::take(&mut members.awaiting_turn)
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Members> {
        self.members.lock()
    }

    /// `None` if its members commute.
    pub(super) fn stand_in(&self) -> Option<&Buffer> {
        Some(&self.reduction.as_ref()?.stand_in)
    }

    fn operator(&self) -> Option<&Operator> {
        Some(&self.reduction.as_ref()?.operator)
    }

    /// Gives a member `values` to work on or, given `None`, the stand-in.
    ///
    /// # Safety
    /// `values` is the container or one of its copies, which the member holds.
    pub(super) unsafe fn bind(&self, accumulator: Option<&mut dyn Any>, values: Option<&Buffer>) {
        let copier = self.operator().and_then(|it| it.copier.as_ref());
        if let Some(((copier, accumulator), values)) =
            copier.zip(accumulator).zip(values.or(self.stand_in()))
        {
            // SAFETY: the caller's promise. A member runs only once it holds a copy.
            unsafe { copier.rebind(accumulator, values.clone()) }
        }
    }

    /// Why a reduction can no longer succeed, if it cannot.
    pub(super) fn failure(&self) -> Option<Error> {
        self.stand_in()?.storage().poison()
    }

    pub(super) fn fail(&self, cause: &Error) {
        if let Some(stand_in) = self.stand_in().filter(|_| self.failure().is_none()) {
            stand_in.storage().set_poison(cause);
        }
    }

    /// A member has ended, and has given its copy back.
    pub(super) fn leave(
        self: &Arc<Self>,
        mut members: MutexGuard<'_, Members>,
        context: &Context,
        ready: &mut ReadyList,
    ) {
        members.count -= 1;
        if members.count > 0 {
            return;
        }
        // More members may come. It waits for them only where combining now would move a GPU's copy
        // too soon, or would make a frozen result depend on timing.
        let is_on_gpu = |(id, set): (&SetId, &CopySet)| {
            matches!(id, SetId::Gpu(_)) && set.free.iter().any(Option::is_some)
        };
        let stays_open = self.rota.is_some() || members.sets.iter().any(is_on_gpu);
        members.is_closed |= !stays_open || self.failure().is_some();
        if members.is_closed {
            drop(members);
            self.finish(ready);
        } else if !std::mem::replace(&mut members.is_listed, true) {
            drop(members);
            context
                .inner()
                .open_writers
                .add(Arc::<Self>::downgrade(self));
        }
    }

    /// With no member left: has the next copy combined, by a call that is a member too, or gives up
    /// the turn.
    fn finish(self: &Arc<Self>, ready: &mut ReadyList) {
        let Some(container) = self.container.upgrade() else {
            return;
        };
        let copier = self.operator().and_then(|it| it.copier.as_ref());
        if let Some(copier) = copier.filter(|_| self.failure().is_none())
            && let Some(copy) = self.next_to_combine()
            && let Ok(context) = self
                .context_to_combine_on()
                .inspect_err(|cause| self.fail(cause))
        {
            let terms = Combining {
                membership: Box::new(Combiner {
                    group: Arc::clone(self),
                    container: container.identity(),
                }),
                request: Request {
                    location: self.location,
                    priority: self.priority,
                    ..Request::here()
                },
                context,
            };
            // SAFETY: the copy is this group's, and so is the container's turn.
            return unsafe { copier.combine(copy, container, terms, ready) };
        }
        if let Some(cause) = self.failure() {
            container.storage().set_poison(&cause);
        }
        self.lock().sets.clear();
        // SAFETY: the group has the turn, and finishes once.
        unsafe { container.turns().give_up(true, |next| next.grant(ready)) };
    }

    /// The members' own, unless it has gone or has only GPUs: a total on the host is combined there.
    fn context_to_combine_on(&self) -> Result<Cow<'static, Context>> {
        match self.context.upgrade().map(Context) {
            Some(own) if own.workers() > 0 => Ok(Cow::Owned(own)),
            _ => startup::default().map(Cow::Borrowed),
        }
    }
}

/// The membership of a call that combines a copy into the container. It needs no copy of its own.
struct Combiner {
    group: Arc<Group>,
    container: usize,
}

impl Membership for Combiner {
    fn covers(&self, buffer: &Buffer) -> bool {
        buffer.identity() == self.container
    }

    fn describe(&self, _: &Buffer, _: &mut Run) -> bool {
        false
    }

    fn leave(self: Box<Self>, context: &Context, outcome: &Result<()>, ready: &mut dyn Any) {
        if let Err(cause) = outcome {
            self.group.fail(cause);
        }
        self.group
            .leave(self.group.lock(), context, ReadyList::of(ready));
    }
}

impl Waiter for Group {
    fn grant(self: Arc<Self>, ready: &mut dyn Any) {
        ReadyList::of(ready).push_step(Box::new(move |ready| {
            let members = self.begin_turn().into_iter();
            members.for_each(|member| member.grant(ready));
        }));
    }
}

impl Open for Group {
    fn is_anothers(&self) -> bool {
        self.maker
            .is_some_and(|maker| maker != std::thread::current().id())
    }

    fn close(self: Arc<Self>) {
        let mut members = self.lock();
        if !std::mem::replace(&mut members.is_closed, true) && members.count == 0 {
            drop(members);
            let mut ready = ReadyList::default();
            self.finish(&mut ready);
            ready.dispatch(None);
        }
    }
}
