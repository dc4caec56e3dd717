//! The race checker: the recent uses of one allocation.

use std::ops::Range;
use std::sync::Arc;

use super::{Access, Address, Clock, StreamId};

/// One piece of work's access.
pub struct Use {
    pub access: Access,
    pub name: Arc<str>,
    pub stream: StreamId,
    /// Its number on that stream, from 1.
    pub position: u64,
}

impl Use {
    fn is_in(&self, clock: &Clock) -> bool {
        clock.get(self.stream) >= self.position
    }
}

#[derive(Default)]
pub struct History(Vec<Use>);

impl History {
    /// The uses that conflict with `access` and are not among the work that comes `before` it.
    pub fn conflicts(&self, access: Access, before: &Clock) -> impl Iterator<Item = &Use> {
        self.0.iter().filter(move |earlier| {
            (access.writes || earlier.access.writes)
                && access.overlaps(earlier.access)
                && !earlier.is_in(before)
        })
    }

    /// Puts the `reach` of one of a kernel's pointers in the place of the guess.
    pub fn narrow(&mut self, kernel: (StreamId, u64), reach: Range<Address>) {
        for it in &mut self.0 {
            if (it.stream, it.position) == kernel && it.access.address == reach.start {
                let bytes = (reach.end - reach.start) as usize;
                it.access = Access::new(reach.start, bytes, it.access.writes);
            }
        }
    }

    /// Adds a use, and forgets those that the host has `awaited` or that it stands for: whatever
    /// would race with such a one races with the new one too.
    pub fn push(&mut self, new: Use, awaited: &Clock) {
        self.0.retain(|old| {
            let replaced = old.stream == new.stream
                && new.access.contains(old.access)
                && (!new.access.is_guess || new.access.address == old.access.address)
                && (new.access.writes || !old.access.writes);
            !replaced && !old.is_in(awaited)
        });
        self.0.push(new);
    }
}
