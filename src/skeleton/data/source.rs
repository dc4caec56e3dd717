//! Rows of items that can be taken in any order, from any thread.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::{Range, RangeInclusive};

use super::sealed::Sealed;
use super::slots::Slots;

/// A row of items, with the maps that are fused onto it. This trait is sealed.
pub trait Items: Sealed + Sync {
    /// One item, after those maps.
    type Item;

    #[doc(hidden)]
    fn count(&self) -> usize;

    /// # Safety
    /// `index` is below `count()`, and is taken only once.
    #[doc(hidden)]
    unsafe fn take(&self, index: usize) -> Self::Item;

    /// The names of the fused functions, the last to be applied first.
    #[doc(hidden)]
    fn stages() -> Vec<&'static str> {
        Vec::new()
    }
}

/// What [`over`](super::over) accepts: a range of integers, a `Vec`, or a borrowed slice, array or
/// `Vec`. Each gives the items that its iterator would.
pub trait IntoItems {
    /// One item.
    type Item;
    /// The row.
    type Items: Items<Item = Self::Item>;

    /// Makes the row.
    fn into_items(self) -> Self::Items;
}

pub struct Shared<'a, T>(&'a [T]);

impl<T> Sealed for Shared<'_, T> {}

impl<'a, T: Sync> Items for Shared<'a, T> {
    type Item = &'a T;

    #[inline]
    fn count(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> &'a T {
        // SAFETY: the index is in range.
        unsafe { self.0.get_unchecked(index) }
    }
}

pub struct Exclusive<'a, T>(*mut [T], PhantomData<&'a mut [T]>);

// SAFETY: each element is lent to one thread, once.
unsafe impl<T: Send> Sync for Exclusive<'_, T> {}
// SAFETY: it stands for a `&mut [T]`.
unsafe impl<T: Send> Send for Exclusive<'_, T> {}

impl<T> Sealed for Exclusive<'_, T> {}

impl<'a, T: Send> Items for Exclusive<'a, T> {
    type Item = &'a mut T;

    #[inline]
    fn count(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> &'a mut T {
        // SAFETY: the index is in range, and no other reference to that element is ever made.
        unsafe { &mut *self.0.cast::<T>().add(index) }
    }
}

macro_rules! borrowed {
    ($([$($generics:tt)*] $owner:ty),*) => {$(
        impl<'a, T: Sync, $($generics)*> IntoItems for &'a $owner {
            type Item = &'a T;
            type Items = Shared<'a, T>;

            #[inline]
            fn into_items(self) -> Self::Items {
                Shared(self)
            }
        }

        impl<'a, T: Send, $($generics)*> IntoItems for &'a mut $owner {
            type Item = &'a mut T;
            type Items = Exclusive<'a, T>;

            #[inline]
            fn into_items(self) -> Self::Items {
                Exclusive(&raw mut self[..], PhantomData)
            }
        }
    )*};
}

borrowed!([] [T], [] Vec<T>, [const N: usize] [T; N]);

impl<T> Sealed for Slots<T> {}

impl<T: Send> Items for Slots<T> {
    type Item = T;

    #[inline]
    fn count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> T {
        // SAFETY: the slots began full, and this one is taken only once.
        unsafe { Self::take(self, index) }
    }
}

impl<T: Send> IntoItems for Vec<T> {
    type Item = T;
    type Items = Slots<T>;

    fn into_items(self) -> Slots<T> {
        Slots::filled(self)
    }
}

/// One trait for all of them, so that `over(0..10)` infers its type as a `for` loop would.
pub trait Integer: Copy + Sync {
    fn widen(self) -> i128;
    fn plus(self, steps: usize) -> Self;
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Integer for $integer {
            #[inline]
            fn widen(self) -> i128 {
                self as i128
            }

            #[inline(always)]
            fn plus(self, steps: usize) -> Self {
                self.wrapping_add(steps as Self)
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

pub struct Counting<T> {
    pub(super) first: T,
    count: usize,
}

impl<T: Integer> Counting<T> {
    #[inline]
    fn new(first: T, end: i128) -> Self {
        let count = usize::try_from((end - first.widen()).max(0));
        Self {
            first,
            count: count.expect("a range has more items than a `usize` can count"),
        }
    }
}

impl<T> Sealed for Counting<T> {}

impl<T: Integer> Items for Counting<T> {
    type Item = T;

    #[inline]
    fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> T {
        self.first.plus(index)
    }
}

impl<T: Integer> IntoItems for Range<T> {
    type Item = T;
    type Items = Counting<T>;

    #[inline]
    fn into_items(self) -> Counting<T> {
        Counting::new(self.start, self.end.widen())
    }
}

impl<T: Integer + PartialOrd> IntoItems for RangeInclusive<T> {
    type Item = T;
    type Items = Counting<T>;

    #[inline]
    fn into_items(self) -> Counting<T> {
        // A range that has been iterated to its end keeps its bounds.
        let last = if self.is_empty() {
            self.start().widen() - 1
        } else {
            self.end().widen()
        };
        Counting::new(*self.start(), last + 1)
    }
}

pub struct Mapped<I, F>(pub(super) I, pub(super) F);

impl<I, F> Sealed for Mapped<I, F> {}

impl<I: Items, U, F: Fn(I::Item) -> U + Sync> Items for Mapped<I, F> {
    type Item = U;

    #[inline]
    fn count(&self) -> usize {
        self.0.count()
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> U {
        // SAFETY: the caller's promise holds for the same index of the same row.
        (self.1)(unsafe { self.0.take(index) })
    }

    fn stages() -> Vec<&'static str> {
        [vec![type_name::<F>()], I::stages()].concat()
    }
}

pub struct Zipped<A, B>(pub(super) A, pub(super) B);

impl<A, B> Sealed for Zipped<A, B> {}

impl<A: Items, B: Items> Items for Zipped<A, B> {
    type Item = (A::Item, B::Item);

    #[inline]
    fn count(&self) -> usize {
        self.0.count().min(self.1.count())
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> Self::Item {
        // SAFETY: the index is below both counts, and is taken only once.
        unsafe { (self.0.take(index), self.1.take(index)) }
    }

    fn stages() -> Vec<&'static str> {
        [vec!["zip"], A::stages()].concat()
    }
}
