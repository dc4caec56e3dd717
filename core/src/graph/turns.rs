//! A fair reader-writer queue that never blocks: it keeps who must wait, and gives them back.
//!
//! The line has two ends, on different cache lines. Those who ask join its back, under a lock. The
//! last holder of a turn grants from its front, and moves the whole back there when that runs out.
//! So a thread that makes calls and one that runs them meet once for each batch, not for each call.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, PoisonError};

use super::sync::{AtomicBool, AtomicU64, Gap, Mutex, UnsafeCell, prefetch};

const WRITER: u64 = 1;
/// Set and cleared under the lock. While it is set, turns are granted only from the line.
const WAITING: u64 = 2;
const READER: u64 = 4;

/// The capacity that each end of an empty line keeps.
const SPARE: usize = 64;

/// A waiter is fetched when it is this far from the front.
const AHEAD: usize = 3;

/// Each waiter, and whether it writes.
type Line<W> = VecDeque<(W, bool)>;

/// The turns on one buffer: one writer or any number of readers, in the order asked.
#[repr(C)]
pub(crate) struct Turns<W> {
    state: AtomicU64,
    /// It belongs to whoever gives up the last turn while `WAITING` is set, until it has granted all
    /// of the next turns.
    front: UnsafeCell<Line<W>>,
    gap: Gap,
    /// Follows `WAITING`, so that joining a line need not look at `state`.
    has_line: AtomicBool,
    back: Mutex<Back<W>>,
}

// SAFETY: one thread at a time has `front`, and the turns order them.
unsafe impl<W: Send> Sync for Turns<W> {}

struct Back<W> {
    line: Line<W>,
    open: Option<Arc<dyn Open>>,
}

/// What stands in the line.
pub(crate) trait Prefetch {
    /// This thread is likely to grant it its turn soon, which takes only its start. A call stands
    /// in several lines, so all of it is asked for only from where it writes.
    fn prefetch(&self, _is_all: bool) {}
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

impl<W: Prefetch> Turns<W> {
    pub(crate) fn new() -> Self {
        Self {
            state: AtomicU64::new(0),
            front: UnsafeCell::new(Line::new()),
            gap: Gap::new(),
            has_line: AtomicBool::new(false),
            back: Mutex::new(Back {
                line: Line::new(),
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

    /// Whether a turn that is asked for now will probably have to wait. This disturbs no holder.
    #[inline]
    pub(crate) fn has_line(&self) -> bool {
        self.has_line.load(Relaxed)
    }

    /// Takes a turn and returns `true`, or leaves `waiter()` in the line.
    #[inline]
    pub(crate) fn take(&self, write: bool, waiter: impl FnOnce() -> W) -> bool {
        let enter = |state| admits(state, write).then(|| state + weight(write));
        if !self.has_line() && self.state.fetch_update(AcqRel, Acquire, enter).is_ok() {
            return true;
        }
        let mut back = self.back.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.has_line() {
            let enter_or_wait = |state| enter(state).or(Some(state | WAITING));
            let before = self.state.fetch_update(AcqRel, Acquire, enter_or_wait);
            if before.is_ok_and(|before| admits(before, write)) {
                return true;
            }
            self.has_line.store(true, Relaxed);
        }
        back.line.push_back((waiter(), write));
        if let Some(last) = back.line.back() {
            prefetch(std::ptr::from_ref(last).wrapping_add(3).cast(), 1);
        }
        let open = back.open.take();
        drop(back);
        open.into_iter().for_each(Open::close);
        false
    }

    /// Notes the writer that has just asked for a turn, so that others can join it.
    pub(crate) fn leave_open(&self, writer: Arc<dyn Open>) {
        let mut back = self.back.lock().unwrap_or_else(PoisonError::into_inner);
        back.open = Some(writer);
    }

    /// The last writer that was left open, unless something has had to wait since. It may have ended.
    pub(crate) fn open(&self) -> Option<Arc<dyn Open>> {
        let back = self.back.lock().unwrap_or_else(PoisonError::into_inner);
        back.open.clone()
    }

    /// Ends a turn, and passes `grant` each waiter whose turn it then is.
    ///
    /// # Safety
    /// The caller has such a turn, from `take` or from a `grant`, and gives it up once.
    #[inline]
    pub(crate) unsafe fn give_up(&self, write: bool, mut grant: impl FnMut(W)) {
        if self.state.fetch_sub(weight(write), AcqRel) != weight(write) + WAITING {
            return;
        }
        // SAFETY: nobody holds a turn, and `WAITING` lets nobody take one.
        let count = self.front.with_mut(|it| self.admit(unsafe { &mut *it }));
        for _ in 0..count {
            // SAFETY: a turn that has been admitted and not yet granted cannot be given up.
            let next = self.front.with_mut(|it| pop(unsafe { &mut *it }));
            grant(next.expect("it was counted"));
        }
    }

    /// Counts the next writer or readers as holders, and returns how many they are.
    #[inline]
    fn admit(&self, front: &mut Line<W>) -> usize {
        let (count, holders) = next_holders(front);
        if count >= front.len() {
            return self.admit_from_both_ends(front);
        }
        self.state.store(holders | WAITING, Release);
        count
    }

    /// The readers at the front may go on at the back, and only that can say whether the line ends.
    #[inline(never)]
    fn admit_from_both_ends(&self, front: &mut Line<W>) -> usize {
        let mut back = self.back.lock().unwrap_or_else(PoisonError::into_inner);
        if !back.line.is_empty() {
            std::mem::swap(front, &mut back.line);
            front.iter().take(AHEAD).for_each(|it| it.0.prefetch(it.1));
            while let Some(earlier) = back.line.pop_back() {
                front.push_front(earlier);
            }
        }
        let (count, holders) = next_holders(front);
        if count < front.len() {
            self.state.store(holders | WAITING, Release);
            return count;
        }
        self.state.store(holders, Release);
        self.has_line.store(false, Relaxed);
        back.line.shrink_to(SPARE);
        count
    }
}

/// How many at the front of `line` may hold turns together, and the state that says so.
#[inline]
fn next_holders<W>(line: &Line<W>) -> (usize, u64) {
    match line.iter().take_while(|(_, write)| !write).count() {
        0 => (1, WRITER),
        readers => (readers, readers as u64 * READER),
    }
}

#[inline]
fn pop<W: Prefetch>(front: &mut Line<W>) -> Option<W> {
    match front.get(AHEAD) {
        Some(soon) => {
            soon.0.prefetch(soon.1);
            prefetch(std::ptr::from_ref(soon).wrapping_add(8).cast(), 1);
        }
        None if front.len() == 1 => front.shrink_to(SPARE),
        None => {}
    }
    Some(front.pop_front()?.0)
}
