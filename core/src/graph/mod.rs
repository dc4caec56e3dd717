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
use std::mem::ManuallyDrop;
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

/// A waiter in a line. It leaves only by being granted its turn, and is never dropped.
pub(crate) struct Queued(ManuallyDrop<Arc<dyn Waiter>>);

impl Queued {
    pub(crate) fn new(waiter: Arc<dyn Waiter>) -> Self {
        Self(ManuallyDrop::new(waiter))
    }

    #[inline]
    pub(crate) fn grant(self, ready: &mut dyn Any) {
        ManuallyDrop::into_inner(self.0).grant(ready);
    }
}

impl turns::Prefetch for Queued {
    #[inline]
    fn prefetch(&self, is_all: bool) {
        let bytes = if is_all { size_of_val(&**self.0) } else { 1 };
        crate::thread::prefetch_shared(Arc::as_ptr(&self.0).cast(), bytes);
    }
}

/// The primitives of the lock-free protocols, which the model checker replaces with its own.
mod sync {
    pub(super) use std::sync::Mutex;
    pub(super) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};

    pub(super) use crate::thread::{Counter, Gap, contain, prefetch};

    pub(super) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub(super) fn new(value: T) -> Self {
            Self(value.into())
        }

        #[inline(always)]
        pub(super) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
            access(self.0.get())
        }
    }
}
