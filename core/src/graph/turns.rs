//! A fair reader-writer queue that never blocks: it keeps who must wait, and gives them back.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, PoisonError};

use super::sync::{AtomicU64, Mutex, prefetch};

const WRITER: u64 = 1;
/// Set and cleared under the lock. While it is set, turns are granted only from the line.
const WAITING: u64 = 2;
const READER: u64 = 4;

/// The capacity that an empty line keeps.
const SPARE: usize = 64;

/// So many at the front of the line are fetched together.
const PREFETCHED: usize = 4;

/// The turns on one buffer: one writer or any number of readers, in the order asked.
pub(crate) struct Turns<W> {
    state: AtomicU64,
    line: Mutex<Line<W>>,
}

struct Line<W> {
    waiting: VecDeque<(W, bool)>,
    open: Option<Arc<dyn Open>>,
}

/// What stands in the line.
pub(crate) trait Queued {
    /// This thread is likely to grant it its turn soon.
    fn prefetch(&self) {}
}

/// A writer that later calls may join, for as long as it is the last to have asked for a turn.
pub(crate) trait Open: Any + Send + Sync {
    /// Something waits behind it. This is called with no lock held.
    fn close(self: Arc<Self>);

    /// Whether it must stay open when this thread waits for all calls.
    fn is_anothers(&self) -> bool;
}

#[inline]
const fn admits(state: u64, write: bool) -> bool {
    if write {
        state == 0
    } else {
        state & (WRITER | WAITING) == 0
    }
}

#[inline]
const fn weight(write: bool) -> u64 {
    if write { WRITER } else { READER }
}

impl<W: Queued> Turns<W> {
    pub(crate) fn new() -> Self {
        Self {
            state: AtomicU64::new(0),
            line: Mutex::new(Line {
                waiting: VecDeque::new(),
                open: None,
            }),
        }
    }

    /// Whether every earlier turn that conflicts is over. A caller that borrows the container
    /// then needs no turn: the borrow keeps out all later conflicts.
    #[inline]
    pub(crate) fn is_free(&self, write: bool) -> bool {
        admits(self.state.load(Acquire), write)
    }

    /// Takes a turn and returns `true`, or leaves `waiter()` in the line.
    #[inline]
    pub(crate) fn take(&self, write: bool, waiter: impl FnOnce() -> W) -> bool {
        let enter = |state| admits(state, write).then(|| state + weight(write));
        if self.state.fetch_update(AcqRel, Acquire, enter).is_ok() {
            return true;
        }
        let mut line = self.line.lock().unwrap_or_else(PoisonError::into_inner);
        let enter_or_wait = |state| match enter(state) {
            None if state & WAITING != 0 => None,
            None => Some(state | WAITING),
            entered => entered,
        };
        match self.state.fetch_update(AcqRel, Acquire, enter_or_wait) {
            Ok(before) if admits(before, write) => true,
            _ => {
                line.waiting.push_back((waiter(), write));
                if let Some(last) = line.waiting.back() {
                    prefetch(std::ptr::from_ref(last).wrapping_add(3).cast(), 1);
                }
                let open = line.open.take();
                drop(line);
                open.into_iter().for_each(Open::close);
                false
            }
        }
    }

    /// Notes the writer that has just asked for a turn, so that others can join it.
    pub(crate) fn leave_open(&self, writer: Arc<dyn Open>) {
        let mut line = self.line.lock().unwrap_or_else(PoisonError::into_inner);
        line.open = Some(writer);
    }

    /// The last writer that was left open, unless something has had to wait since. It may have ended.
    pub(crate) fn open(&self) -> Option<Arc<dyn Open>> {
        let line = self.line.lock().unwrap_or_else(PoisonError::into_inner);
        line.open.clone()
    }

    /// Ends a turn, and passes `grant` each waiter whose turn it then is. `grant` runs under the
    /// lock, so it must not use this queue.
    #[inline]
    pub(crate) fn give_up(&self, write: bool, grant: impl FnMut(W)) {
        if self.state.fetch_sub(weight(write), AcqRel) == weight(write) + WAITING {
            self.advance(grant);
        }
    }

    /// Nobody holds a turn and `WAITING` is set, so only this thread can change the state.
    fn advance(&self, mut grant: impl FnMut(W)) {
        let mut line = self.line.lock().unwrap_or_else(PoisonError::into_inner);
        let line = &mut line.waiting;
        let readers = line.iter().take_while(|(_, write)| !write).count();
        let (count, holders) = match readers {
            0 => (1, WRITER),
            _ => (readers, readers as u64 * READER),
        };
        let waiting = if line.len() > count { WAITING } else { 0 };
        let soon = line.iter().take(PREFETCHED.min(count + 1));
        soon.for_each(|(waiter, _)| waiter.prefetch());
        self.state.store(holders | waiting, Release);
        let granted = std::iter::from_fn(|| line.pop_front()).take(count);
        granted.for_each(|(waiter, _)| grant(waiter));
        if waiting == 0 && line.capacity() > SPARE {
            line.shrink_to(SPARE);
        }
    }
}
