//! Dependencies between calls.
//!
//! There are no edges from call to call. Each buffer hands out turns in program order, and a call
//! is ready when it holds a turn on every operand. Readers are counted, never listed, so a buffer
//! that is only read takes no memory however many calls use it.

mod open;
mod pending;
mod progress;
mod turns;

use std::any::Any;
use std::sync::Arc;

pub(crate) use open::OpenWriters;
pub(crate) use pending::{Pending, Subscription};
pub(crate) use progress::Progress;
pub(crate) use turns::{Open, Turns};

/// What waits for a turn on a buffer: a call, or the program itself.
pub(crate) trait Waiter: Send + Sync {
    /// Gives it the turn. It adds itself to `ready`, the granting thread's list, whose type
    /// belongs to a higher floor.
    fn grant(self: Arc<Self>, ready: &mut dyn Any);
}

impl turns::Queued for Arc<dyn Waiter> {
    #[inline]
    fn prefetch(&self) {
        crate::thread::prefetch_shared(Arc::as_ptr(self).cast(), size_of_val(&**self));
    }
}

/// The primitives of the lock-free protocols, which the model checker replaces with its own.
mod sync {
    pub(super) use std::sync::Mutex;
    pub(super) use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, fence};

    pub(super) use crate::thread::{Counter, contain, prefetch};
}
