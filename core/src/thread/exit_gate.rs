//! Keeps threads out of a library that is about to be torn down.
//!
//! A thread counts itself and then looks whether the gate is closed. The one that closes it then
//! looks at the count. So at least one of the two sees the other.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::sync::{AtomicBool, Counter, fence};

/// Passing it writes nothing that all threads share.
#[derive(Default)]
pub struct ExitGate {
    inside: Counter,
    is_closed: AtomicBool,
}

impl ExitGate {
    /// Returns whether it is open. Either way this thread is inside until it [`leave`](Self::leave)s.
    #[inline]
    pub fn enter(&self) -> bool {
        self.inside.add(1);
        fence(SeqCst);
        !self.is_closed.load(Relaxed)
    }

    /// On the thread that entered.
    #[inline]
    pub fn leave(&self) {
        self.inside.subtract(1);
    }

    /// Closes it for good.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        fence(SeqCst);
    }

    /// Once it is closed, this is at least the number of threads that found it open and have not left.
    pub fn inside(&self) -> u64 {
        self.inside.sum()
    }
}
