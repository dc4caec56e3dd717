//! Tells a thread that what it planned by may have changed, with no lock on its way.
//!
//! A planner reads the epoch, plans, queues its job, and then looks at the epoch again. Whoever makes
//! a change looks at the queue afterwards. One of the two notices a job that was planned too early.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use super::sync::{AtomicU16, fence};

#[derive(Default)]
pub(crate) struct Epoch(AtomicU16);

impl Epoch {
    #[inline]
    pub(crate) fn get(&self) -> u16 {
        self.0.load(Acquire)
    }

    /// To be asked after queueing the job.
    #[inline]
    pub(crate) fn differs_from(&self, earlier: u16) -> bool {
        fence(SeqCst);
        self.get() != earlier
    }

    pub(crate) fn change(&self, change: impl FnOnce()) {
        // Before, for a sender that sees the new state; after, for a planner that saw the old one.
        self.0.fetch_add(1, Release);
        change();
        self.0.fetch_add(1, Release);
        fence(SeqCst);
    }
}
