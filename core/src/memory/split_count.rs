//! A count of handles that one thread makes and another drops, with no cache line that both write.
//!
//! One handle, the *owner*, makes the others. While it lives, those made and those dropped are
//! counted apart. When it goes it adds up the two, and from then on the count falls to zero as usual.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::sync::AtomicU64;

/// The two counts, with a `T` between them that keeps them apart.
#[repr(C)]
pub(super) struct SplitCount<T> {
    /// Never positive while the owner lives. It is too wide to wrap.
    balance: AtomicU64,
    pub(super) between: T,
    made: AtomicU64,
}

impl<T> SplitCount<T> {
    pub(super) fn new(between: T) -> Self {
        Self {
            balance: AtomicU64::new(0),
            between,
            made: AtomicU64::new(0),
        }
    }

    /// The owner makes a handle.
    #[inline]
    pub(super) fn add(&self) {
        self.made.fetch_add(1, Relaxed);
    }

    /// Whether the owner, which asks, has handles left.
    #[inline]
    pub(super) fn has_others(&self) -> bool {
        self.made.load(Relaxed) != self.balance.load(Relaxed).wrapping_neg()
    }

    /// One of the owner's handles goes. Returns whether it was the last of all.
    #[inline]
    pub(super) fn remove(&self) -> bool {
        self.balance.fetch_sub(1, AcqRel) == 1
    }

    /// The owner goes. Returns whether it was the last of all.
    #[inline]
    pub(super) fn remove_owner(&self) -> bool {
        let made = self.made.load(Relaxed);
        made == 0 || self.balance.fetch_add(made, AcqRel) == made.wrapping_neg()
    }
}
