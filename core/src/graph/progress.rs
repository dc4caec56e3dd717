//! How far one call has got: the turns that it still lacks, and whether it has started.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::sync::AtomicUsize;

/// Added to `lacking` until the call has asked for all of its turns, so that it cannot reach zero.
const ASKING: usize = usize::MAX / 2;

const WAITING: usize = 0;
const STARTED: usize = 1;
const CANCELLED: usize = 2;

/// It has no padding, since another thread may free it before a `grant` has returned.
pub(crate) struct Progress {
    lacking: AtomicUsize,
    status: AtomicUsize,
}

impl Progress {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            lacking: AtomicUsize::new(ASKING),
            status: AtomicUsize::new(WAITING),
        }
    }

    /// The call has asked for all of its turns, and had to wait for `waits` of them. Returns
    /// whether it is ready. This or [`grant`](Self::grant) says so exactly once.
    #[inline]
    pub(crate) fn has_asked(&self, waits: usize) -> bool {
        let rest = ASKING - waits;
        waits == 0 || self.lacking.fetch_sub(rest, AcqRel) == rest
    }

    /// Counts a turn that it waited for. Returns whether it is ready.
    #[inline]
    pub(crate) fn grant(&self) -> bool {
        self.lacking.fetch_sub(1, AcqRel) == 1
    }

    /// Returns whether a variant may be entered, which it may unless the call was cancelled first.
    #[inline]
    pub(crate) fn start(&self) -> bool {
        self.settle(STARTED)
    }

    /// Returns whether no variant has been entered, or ever will be.
    pub(crate) fn cancel(&self) -> bool {
        self.settle(CANCELLED)
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.status.load(Relaxed) == CANCELLED
    }

    /// The first status to be set stays.
    #[inline]
    fn settle(&self, status: usize) -> bool {
        let before = self
            .status
            .compare_exchange(WAITING, status, Relaxed, Relaxed);
        before.is_ok() || before == Err(status)
    }
}
