//! Which member of a group gets which copy, when another is made, and who waits for one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Group, Members};
use crate::Result;
use crate::engine::node::Ready;
use crate::engine::ready::ReadyList;
use crate::engine::settings;
use crate::engine::sharing::Operator;
use crate::memory::{self, Buffer};

/// Making a copy and combining it takes about this long, plus a nanosecond for every two bytes.
const COPY_NANOS: u64 = 2_000;

/// So many commuting calls are offered a free container before it waits for one of those.
const MOST_OFFERS: u32 = 16;

/// Which members may use the same copies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::engine) enum SetId {
    Host,
    Gpu(u8),
    /// A place in the rota.
    Fixed(u64),
}

#[derive(Default)]
pub(super) struct CopySet {
    /// `None` is the container.
    pub(super) free: Vec<Option<Buffer>>,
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
pub(in crate::engine) struct Wish {
    pub(in crate::engine) set: SetId,
    /// Its place among the members, in program order.
    pub(in crate::engine) number: u64,
    pub(in crate::engine) priority: i32,
    /// Its estimated run, if it has one. That is zero once it has been counted.
    pub(in crate::engine) nanos: Option<u64>,
    pub(in crate::engine) workers: usize,
}

impl Group {
    /// The set of copies for a member whose variant wants the operand on this GPU, or on the host.
    pub(in crate::engine) fn set(&self, number: u64, gpu: Option<u8>) -> SetId {
        match (self.rota, gpu) {
            (Some(copies), _) => SetId::Fixed(number % copies),
            (None, Some(gpu)) => SetId::Gpu(gpu),
            (None, None) => SetId::Host,
        }
    }

    /// Whether the member could take a copy now. One is made if that is allowed and worth it.
    pub(in crate::engine) fn provide(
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
    pub(in crate::engine) fn park(&self, members: &mut Members, wish: Wish, member: Ready) {
        let priority = if self.rota.is_some() {
            0
        } else {
            wish.priority
        };
        let set = members.sets.entry(wish.set).or_default();
        set.waiting.insert((Reverse(priority), wish.number), member);
    }

    /// Lets a waiting member try again for each free copy. After a failure all of them go on, to end.
    pub(in crate::engine) fn wake(
        &self,
        members: &mut Members,
        set: Option<SetId>,
        ready: &mut ReadyList,
    ) {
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
    pub(in crate::engine) fn pass_on(
        &self,
        members: &mut Members,
        set: SetId,
        ready: &mut ReadyList,
    ) {
        let refusals = &mut members.sets.entry(set).or_default().refusals;
        *refusals = refusals.saturating_add(1);
        if self.reduction.is_some() || *refusals < MOST_OFFERS {
            self.wake(members, Some(set), ready);
        }
    }

    /// The sets are in a fixed order, and so are a frozen reduction's roundings.
    pub(super) fn next_to_combine(&self) -> Option<Buffer> {
        let mut members = self.lock();
        let sets = members.sets.values_mut();
        let copy = sets.flat_map(|set| &mut set.free).find_map(Option::take)?;
        members.count += 1;
        Some(copy)
    }
}

impl Members {
    /// The copy that [`Group::provide`] has promised.
    pub(in crate::engine) fn take(&mut self, set: SetId) -> Option<Buffer> {
        let set = self.sets.get_mut(&set).expect("it has been provided");
        set.free.pop().expect("it has been provided")
    }

    pub(in crate::engine) fn give_back(&mut self, set: SetId, copy: Option<Buffer>) {
        let set = self.sets.get_mut(&set).expect("the copy came from it");
        set.free.push(copy);
        (set.served, set.refusals) = (set.served + 1, 0);
    }
}
