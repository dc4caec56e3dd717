//! Counts a context's calls from submission to their end, and wakes who waits on the count.
//!
//! Submitters count on a shard each. The count of ended calls is one word, so a worker adds its short
//! calls to that in batches.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::task::Waker;

use crossbeam_utils::CachePadded;

use super::sync::{AtomicU64, Counter, Mutex, contain, fence};

#[derive(Default)]
pub(crate) struct Pending {
    begun: Counter,
    ended: CachePadded<Ended>,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Ended {
    count: AtomicU64,
    /// The lowest count that a waiter wants, or zero. It changes under the waiters' lock.
    awaited: AtomicU64,
}

#[derive(Default)]
struct Waiters {
    wakers: Vec<Waker>,
    /// How often the list has been emptied.
    round: u64,
}

/// The round in which a waiter joined the list and its place there, so that it is listed once.
#[derive(Default)]
pub(crate) struct Subscription(Option<(u64, usize)>);

impl Pending {
    /// Returns how many calls have begun on this thread's shard.
    #[inline]
    pub(crate) fn begin(&self) -> u64 {
        self.begun.add(1)
    }

    #[inline]
    pub(crate) fn end(&self, calls: u64) {
        let count = self.ended.count.fetch_add(calls, AcqRel) + calls;
        // With the one in `subscribe`: either the waiter sees the count, or this sees the waiter.
        fence(SeqCst);
        let awaited = self.ended.awaited.load(Relaxed);
        if awaited != 0 && count >= awaited {
            self.wake_all();
        }
    }

    pub(crate) fn begun(&self) -> u64 {
        self.begun.sum()
    }

    pub(crate) fn ended(&self) -> u64 {
        self.ended.count.load(Acquire)
    }

    /// Never less than the truth at some moment during this call.
    pub(crate) fn count(&self) -> u64 {
        let ended = self.ended();
        self.begun() - ended
    }

    /// Returns whether at most `most` calls are pending. If not, `waker` is woken when that may be.
    pub(crate) fn subscribe(&self, most: u64, waker: &Waker, own: &mut Subscription) -> bool {
        let wanted = self.begun().saturating_sub(most);
        if self.ended() < wanted {
            let mut waker = waker.clone();
            let mut waiters = self.waiters.lock().unwrap_or_else(PoisonError::into_inner);
            match own.0 {
                Some((round, place)) if round == waiters.round => {
                    // The old one is dropped after the lock, since that may run user code.
                    std::mem::swap(&mut waiters.wakers[place], &mut waker);
                }
                _ => {
                    own.0 = Some((waiters.round, waiters.wakers.len()));
                    waiters.wakers.push(waker);
                }
            }
            let awaited = self.ended.awaited.load(Relaxed);
            if awaited == 0 || wanted < awaited {
                self.ended.awaited.store(wanted, Relaxed);
            }
            drop(waiters);
            fence(SeqCst);
        }
        if self.ended() < wanted {
            return false;
        }
        // More calls may have begun meanwhile, and nobody would wake the waiter for those.
        self.count() <= most || {
            waker.wake_by_ref();
            false
        }
    }

    #[cold]
    pub(crate) fn wake_all(&self) {
        let mut waiters = self.waiters.lock().unwrap_or_else(PoisonError::into_inner);
        self.ended.awaited.store(0, Relaxed);
        waiters.round += 1;
        let woken = std::mem::take(&mut waiters.wakers);
        drop(waiters);
        for waker in woken {
            contain(|| waker.wake());
        }
    }
}
