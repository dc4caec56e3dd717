//! A count of handles that one thread makes and another drops, in two halves that can lie on different
//! cache lines.
//!
//! One handle, the *owner*, makes the others. While it lives, those made and those dropped are
//! counted apart. When it goes it adds up the two, and from then on the count falls to zero as usual.
//!
//! Another thread may free both halves before a removal has returned, so each is nothing but its atomic.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::sync::AtomicU64;

/// How many handles the owner has made. It is too wide to wrap.
#[derive(Default)]
pub(super) struct Made(AtomicU64);

/// Minus the number that have gone or, once the owner has, the number that are left.
#[derive(Default)]
pub(super) struct Balance(AtomicU64);

impl Made {
    #[inline]
    pub(super) fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

impl Balance {
    /// Whether the owner, which asks, has handles left.
    #[inline]
    pub(super) fn has_others(&self, made: &Made) -> bool {
        made.0.load(Relaxed) != self.0.load(Relaxed).wrapping_neg()
    }

    /// One of the owner's handles goes. Returns whether it was the last of all.
    #[inline]
    pub(super) fn remove(&self) -> bool {
        self.0.fetch_sub(1, AcqRel) == 1
    }

    /// The owner goes. Returns whether it was the last of all.
    #[inline]
    pub(super) fn remove_owner(&self, made: &Made) -> bool {
        let made = made.0.load(Relaxed);
        made == 0 || self.0.fetch_add(made, AcqRel) == made.wrapping_neg()
    }
}
