//! A call's side of its groups: it joins them, takes a copy in each before it runs, and leaves.
//!
//! A commuting call takes its containers before it is planned, since its conditions may look at them.
//! A reducing one takes its copies afterwards, when it is known where they are wanted. Either takes
//! all or none, and a holder of copies waits for nothing, so no two calls wait for each other.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use variflow_dispatch::choose::control::is_frozen;

use super::group::{Group, SetId, Wish};
use super::node::{Joined, Ready};
use super::ready::ReadyList;
use super::sharing::{Membership, Sharing};
use super::state::{Body, Header, State};
use super::{Context, Invocation, Request};
use crate::graph::Queued;
use crate::memory::Buffer;
use crate::observe::Run;
use crate::plan::Scope;
use crate::trace::Shared;
use crate::variant::Flow;
use crate::{Result, thread};

/// The operands that a call is to share, each with its parameter.
pub(super) type Shares = SmallVec<[(usize, Buffer, Sharing); 1]>;

#[derive(Default)]
struct Claims {
    /// The few reductions, and then the rest by their containers' identities.
    all: SmallVec<[Claim; 1]>,
    /// It is planned, and has had to wait for a copy.
    is_parked: bool,
}

struct Claim {
    group: Arc<Group>,
    parameter: usize,
    container: Buffer,
    /// Its place among the group's members.
    number: u64,
    /// The copy that it has, where `None` is the container.
    held: Option<(SetId, Option<Buffer>)>,
}

/// What the call shares. This evaluates the user's identities, so it comes before any turn is taken.
pub(super) fn shares(call: &impl Invocation) -> Shares {
    let mut shares = Shares::new();
    call.operands(&mut |parameter, buffer, access| {
        // A call inside a variant runs there and then, and frozen calls commute in program order.
        match call.sharing(parameter, access) {
            None => {}
            Some(_) if thread::is_inside_variant() => {}
            Some(Sharing::Commute) if is_ordered(call) => {}
            Some(sharing) => shares.push((parameter, buffer.clone(), sharing)),
        }
    });
    shares
}

/// Whether it must not run on its containers just because they happen to be free.
#[inline]
pub(super) fn needs_its_group<I: Invocation>(call: &I) -> bool {
    I::REDUCES && is_ordered(call)
}

fn is_ordered(call: &impl Invocation) -> bool {
    is_frozen() && !call.table().is_simulated()
}

/// Has `member` join a group for each share.
pub(super) fn join(
    shares: Shares,
    call: &mut impl Invocation,
    (request, context): (&Request, &Context),
    member: &dyn Fn() -> Queued,
) -> Joined {
    let (mut claims, mut waits) = (Box::<Claims>::default(), 0);
    let terms = (request, context, is_ordered(call));
    for (parameter, container, sharing) in shares {
        let (group, number, has_turn) = Group::join(&container, sharing, terms, member);
        // SAFETY: the stand-in needs no promise.
        unsafe { group.bind(call.accumulator(parameter), None) };
        waits += usize::from(!has_turn);
        claims.all.push(Claim {
            group,
            parameter,
            container,
            number,
            held: None,
        });
    }
    let key = |claim: &Claim| (claim.group.stand_in().is_none(), claim.container.identity());
    claims.all.sort_unstable_by_key(key);
    (claims, waits)
}

impl Claims {
    /// Takes them out of a call's state, unless it has none: a combining call is a member too.
    fn take(state: &mut State) -> Option<Box<Self>> {
        let own = state
            .extras()
            .membership
            .take_if(|it| (&**it as &dyn Any).is::<Self>());
        (own? as Box<dyn Any>).downcast().ok()
    }

    fn on(&self, buffer: &Buffer) -> Option<&Claim> {
        let reductions = self
            .all
            .partition_point(|claim| claim.group.stand_in().is_some());
        let (reductions, others) = self.all.split_at(reductions);
        let reduction = reductions.iter().find(|claim| {
            let copy = claim.held.as_ref().and_then(|held| held.1.as_ref());
            let forms = [Some(&claim.container), claim.group.stand_in(), copy];
            let mut forms = forms.into_iter().flatten();
            forms.any(|form| form.identity() == buffer.identity())
        });
        let at = others.binary_search_by_key(&buffer.identity(), |it| it.container.identity());
        reduction.or(at.ok().map(|at| &others[at]))
    }

    /// Gives the call the copies that it holds or, for its conditions, the stand-ins.
    fn bind(&self, body: &mut dyn Body, has_values: bool) {
        for claim in &self.all {
            if let Some((_, copy)) = &claim.held {
                let values = has_values.then(|| copy.as_ref().unwrap_or(&claim.container));
                // SAFETY: it holds them.
                unsafe { claim.group.bind(body.accumulator(claim.parameter), values) };
            }
        }
    }
}

impl Membership for Claims {
    fn covers(&self, buffer: &Buffer) -> bool {
        self.on(buffer).is_some()
    }

    fn describe(&self, buffer: &Buffer, run: &mut Run) -> bool {
        let add = |claim: &&Claim| match claim.group.stand_in() {
            Some(_) => run.add_shared(&claim.container, Shared::Reduce),
            None => run.add_shared(&claim.container, Shared::Commute),
        };
        self.on(buffer).inspect(add).is_some()
    }

    fn leave(self: Box<Self>, context: &Context, outcome: &Result<()>, ready: &mut dyn Any) {
        let ready = ReadyList::of(ready);
        for Claim { group, held, .. } in self.all {
            if let Err(cause) = outcome {
                group.fail(cause);
            }
            let (mut members, set) = (group.lock(), held.as_ref().map(|held| held.0));
            if let Some((set, copy)) = held {
                members.give_back(set, copy);
            }
            group.wake(&mut members, set, ready);
            group.leave(members, context, ready);
        }
    }
}

impl ReadyList {
    /// [`plan`](Self::plan) for a call that is in groups. It may be left waiting in one.
    #[inline(never)]
    pub(super) fn plan_member(&mut self, mut call: Ready, scope: Scope) -> Option<Ready> {
        let (header, state) = call.parts();
        let Some(mut claims) = Claims::take(state) else {
            return self.plan_alone(call, scope);
        };
        let was_parked = std::mem::take(&mut claims.is_parked);
        claims.bind(&mut state.body, false);
        state.extras().membership = Some(claims);
        if was_parked {
            count_as_waiting(header, state, false);
        } else {
            call = self.take_copies(call, Step::Commute)?;
            call = self.plan_alone(call, scope)?;
        }
        let call = self.take_copies(call, Step::Reduce { was_parked })?;
        self.check_again(call)
    }

    /// Gives the call back with all of the copies that this step is about, or parks it with none.
    /// If one of its reductions has failed, it comes back with that for its fate.
    fn take_copies(&mut self, mut call: Ready, step: Step) -> Option<Ready> {
        let (header, state) = call.parts();
        let mut claims = Claims::take(state).expect("it has claims");
        let wishes = claims.all.iter().enumerate();
        let wishes = wishes.filter_map(|(at, it)| Some((at, it.wish(step, header, state)?)));
        let mut wishes: SmallVec<[(usize, Wish); 2]> = wishes.collect();
        let has = |&(at, wish): &(usize, Wish)| {
            claims.all[at].held.as_ref().map(|held| held.0) == Some(wish.set)
        };
        if wishes.iter().all(has) {
            claims.bind(&mut state.body, step != Step::Commute);
            state.extras().membership = Some(claims);
            return Some(call);
        }

        // Every thread locks groups in the same order.
        wishes.sort_by_key(|&(at, _)| Arc::as_ptr(&claims.all[at].group));
        let groups = wishes
            .iter()
            .map(|&(at, _)| Arc::clone(&claims.all[at].group));
        let groups: SmallVec<[_; 2]> = groups.collect();
        let mut locked: SmallVec<[_; 2]> = groups.iter().map(|group| group.lock()).collect();
        let mut busy = None;
        for (index, &(at, wish)) in wishes.iter().enumerate() {
            let (claim, group, members) = (&mut claims.all[at], &groups[index], &mut locked[index]);
            // A new plan wants it elsewhere.
            if let Some((set, copy)) = claim.held.take() {
                members.give_back(set, copy);
                group.wake(members, Some(set), self);
            }
            match group.provide(members, &claim.container, wish) {
                Ok(true) => {}
                Ok(false) => busy = busy.or(Some(index)),
                Err(error) => group.fail(&state.blame(error)),
            }
        }

        let has_failed = groups.iter().any(|group| group.failure().is_some());
        if let Some(busy) = busy.filter(|_| !has_failed) {
            claims.is_parked = step != Step::Commute;
            if claims.is_parked {
                count_as_waiting(header, state, true);
            }
            state.extras().membership = Some(claims);
            groups[busy].park(&mut locked[busy], wishes[busy].1, call);
            // It may have been woken for a copy that it now leaves free.
            for (index, group) in groups.iter().enumerate().filter(|it| it.0 != busy) {
                group.pass_on(&mut locked[index], wishes[index].1.set, self);
            }
            return None;
        }
        for (&(at, wish), members) in wishes.iter().zip(&mut locked).filter(|_| !has_failed) {
            claims.all[at].held = Some((wish.set, members.take(wish.set)));
        }
        drop(locked);
        claims.bind(&mut state.body, step != Step::Commute);
        state.extras().membership = Some(claims);
        Some(call)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Commute,
    Reduce { was_parked: bool },
}

impl Claim {
    fn wish(&self, step: Step, header: &Header, state: &State) -> Option<Wish> {
        let (number, plan) = (self.number, &state.plan);
        let (gpu, nanos) = match (step, self.group.stand_in()) {
            (Step::Commute, None) => (None, None),
            (Step::Reduce { was_parked }, Some(_)) => {
                let flow = state.table.variants()[plan.variant as usize].flow();
                let on_device = matches!(flow.get(self.parameter), Some(Flow::Device(_)));
                let nanos = (was_parked.then_some(0)).or((plan.nanos != 0).then_some(plan.nanos));
                (plan.gpu.filter(|_| on_device), nanos)
            }
            _ => return None,
        };
        Some(Wish {
            set: self.group.set(number, gpu),
            number,
            priority: state.priority,
            nanos,
            workers: header.context.workers(),
        })
    }
}

/// The planner counts a call that waits for a copy among those ahead in the CPU's queue.
fn count_as_waiting(header: &Header, state: &State, is_waiting: bool) {
    let waiting = &header.context.inner().resources.fetching;
    match (state.plan.gpu, is_waiting) {
        (Some(_), _) => {}
        (None, true) => _ = waiting.fetch_add(1, Relaxed),
        (None, false) => _ = waiting.fetch_sub(1, Relaxed),
    }
}
