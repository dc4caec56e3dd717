//! Consecutive calls that reduce into one buffer, or that commute on it.
//!
//! A group stands in the buffer's line as one writer, and its members share that turn. It takes new
//! members until something else asks for a turn. What a member may touch is a *copy*, which one
//! member holds at a time. Commuting calls have one copy, the container itself. A reduction may
//! make more, and combines them into the container before it gives up its turn.

use std::any::Any;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::{Arc, Weak};
use std::thread::ThreadId;

use parking_lot::{Mutex, MutexGuard};

use super::context::Inner;
use super::node::Ready;
use super::ready::ReadyList;
use super::sharing::{Combining, Membership, Operator, Sharing};
use super::{Context, Request, settings, startup};
use crate::graph::{Open, Queued, Waiter};
use crate::memory::{self, Buffer, WeakBuffer};
use crate::observe::Run;
use crate::{Error, Result};

/// Making a copy and combining it takes about this long, plus a nanosecond for every two bytes.
const COPY_NANOS: u64 = 2_000;

/// So many commuting calls are offered a free container before it waits for one of those.
const MOST_OFFERS: u32 = 16;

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

/// Which members may use the same copies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SetId {
    Host,
    Gpu(u8),
    /// A place in the rota.
    Fixed(u64),
}

#[derive(Default)]
struct CopySet {
    /// `None` is the container.
    free: Vec<Option<Buffer>>,
    copies: usize,
    /// The estimated time of the members that have had to wait, less what new copies have cost.
    waited_nanos: u64,
    /// How many members have had their copy, which in a rota says who is next.
    served: u64,
    /// How many members have left it free since one gave a copy back.
    refusals: u32,
    /// By priority, and then by the member's number.
    waiting: BTreeMap<(Reverse<i32>, u64), Ready>,
}

/// A member's wish for a copy.
#[derive(Clone, Copy)]
pub(super) struct Wish {
    pub(super) set: SetId,
    /// Its place among the members, in program order.
    pub(super) number: u64,
    pub(super) priority: i32,
    /// Its estimated run, if it has one. That is zero once it has been counted.
    pub(super) nanos: Option<u64>,
    pub(super) workers: usize,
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

    /// The set of copies for a member whose variant wants the operand on this GPU, or on the host.
    pub(super) fn set(&self, number: u64, gpu: Option<u8>) -> SetId {
        match (self.rota, gpu) {
            (Some(copies), _) => SetId::Fixed(number % copies),
            (None, Some(gpu)) => SetId::Gpu(gpu),
            (None, None) => SetId::Host,
        }
    }

    /// Whether the member could take a copy now. One is made if that is allowed and worth it.
    pub(super) fn provide(
        &self,
        members: &mut Members,
        container: &Buffer,
        wish: Wish,
    ) -> Result<bool> {
        let set = members.sets.entry(wish.set).or_default();
        if !self.is_next(set, wish.number) {
            return Ok(false);
        }
        if set.free.is_empty() && (set.copies == 0 || self.pays_to_copy(set, container, wish)) {
            // The container serves where it is, and so need not move.
            let is_here = match wish.set {
                _ if self.reduction.is_none() => true,
                SetId::Host => container.is_valid_on(None),
                SetId::Gpu(gpu) => container.is_valid_on(Some(gpu.into())),
                SetId::Fixed(place) => place == 0,
            };
            let copy = match is_here && !members.is_container_taken {
                true => Ok(None),
                false => self.new_copy(container, wish.set),
            };
            match copy {
                Ok(copy) => {
                    members.is_container_taken |= copy.is_none();
                    set.free.push(copy);
                    set.copies += 1;
                }
                Err(error) if set.copies == 0 => return Err(error),
                Err(_) => {}
            }
        }
        Ok(!set.free.is_empty())
    }

    /// Another copy is made once the waits for one add up to its cost.
    fn pays_to_copy(&self, set: &mut CopySet, container: &Buffer, wish: Wish) -> bool {
        let size = container.size();
        if self.reduction.is_none()
            || wish.set != SetId::Host
            || set.copies >= wish.workers
            || memory::orphaned_bytes().saturating_add(size) > settings::pending_memory()
        {
            return false;
        }
        let cost = COPY_NANOS + size as u64 / 2;
        set.waited_nanos += wish.nanos.unwrap_or(cost);
        let left = set.waited_nanos.checked_sub(cost);
        left.map(|left| set.waited_nanos = left).is_some()
    }

    fn new_copy(&self, container: &Buffer, set: SetId) -> Result<Option<Buffer>> {
        let Some(Operator {
            identity,
            copier: Some(copier),
            ..
        }) = self.operator()
        else {
            return Ok(None);
        };
        let copy = copier.make(identity, container.len())?;
        if matches!(set, SetId::Gpu(_)) && identity.iter().all(|&byte| byte == 0) {
            copy.storage().zero_on_first_device();
        }
        Ok(Some(copy))
    }

    fn is_next(&self, set: &CopySet, number: u64) -> bool {
        self.rota.is_none_or(|copies| number / copies == set.served)
    }

    /// Has a member wait until a copy may be free for it.
    pub(super) fn park(&self, members: &mut Members, wish: Wish, member: Ready) {
        let priority = if self.rota.is_some() {
            0
        } else {
            wish.priority
        };
        let set = members.sets.entry(wish.set).or_default();
        set.waiting.insert((Reverse(priority), wish.number), member);
    }

    /// Lets a waiting member try again for each free copy. After a failure all of them go on, to end.
    pub(super) fn wake(&self, members: &mut Members, set: Option<SetId>, ready: &mut ReadyList) {
        if self.failure().is_some() {
            let sets = members.sets.values_mut();
            let waiting = sets.flat_map(|set| std::mem::take(&mut set.waiting).into_values());
            return waiting.for_each(|member| ready.push(member));
        }
        let Some(set) = set.and_then(|set| members.sets.get_mut(&set)) else {
            return;
        };
        for _ in 0..set.free.len() {
            let first = set.waiting.first_key_value().map(|(key, _)| key.1);
            if first.is_some_and(|number| self.is_next(set, number))
                && let Some((_, member)) = set.waiting.pop_first()
            {
                ready.push(member);
            }
        }
    }

    /// A member leaves a copy free, since another that it needs is busy, so the next may try.
    ///
    /// Going through all commuting calls each time would be quadratic. It is safe to stop: this member
    /// will take the container in the end, and wakes the next when it gives that back.
    pub(super) fn pass_on(&self, members: &mut Members, set: SetId, ready: &mut ReadyList) {
        let refusals = &mut members.sets.entry(set).or_default().refusals;
        *refusals = refusals.saturating_add(1);
        if self.reduction.is_some() || *refusals < MOST_OFFERS {
            self.wake(members, Some(set), ready);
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

    /// The sets are in a fixed order, and so are a frozen reduction's roundings.
    fn next_to_combine(&self) -> Option<Buffer> {
        let mut members = self.lock();
        let sets = members.sets.values_mut();
        let copy = sets.flat_map(|set| &mut set.free).find_map(Option::take)?;
        members.count += 1;
        Some(copy)
    }
}

impl Members {
    /// The copy that [`Group::provide`] has promised.
    pub(super) fn take(&mut self, set: SetId) -> Option<Buffer> {
        let set = self.sets.get_mut(&set).expect("it has been provided");
        set.free.pop().expect("it has been provided")
    }

    pub(super) fn give_back(&mut self, set: SetId, copy: Option<Buffer>) {
        let set = self.sets.get_mut(&set).expect("the copy came from it");
        set.free.push(copy);
        (set.served, set.refusals) = (set.served + 1, 0);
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
