//! Finds a call's bucket in two loads, where the instance, class and size would take six.

use std::any::TypeId;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::hash;
use crate::model::Bucket;

const SLOTS: usize = 64;

/// A direct-mapped cache of one component's buckets.
pub(super) struct Recent([AtomicPtr<Bucket>; SLOTS]);

/// A hash of all that selects a bucket. Consecutive sizes have consecutive tags.
#[derive(Clone, Copy)]
pub(super) struct Tag(u64);

impl Tag {
    /// All but `work` and `class` is usually folded into one constant.
    #[inline(always)]
    pub fn new(instance: TypeId, preferred: Option<usize>, work: u64, class: u64) -> Self {
        let preferred = preferred.map_or(0, |variant| variant as u64 + 1);
        // A float's exponent and first digit, which are quicker to get than the leading zeros.
        let size = (work as i64 as f64).to_bits() >> 51;
        let fixed = hash::of_value(&instance) ^ preferred.wrapping_mul(0xd6e8_feb8_6659_fd93);
        Self(fixed.wrapping_add(class).wrapping_add(size))
    }
}

impl Recent {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; SLOTS])
    }

    #[inline(always)]
    pub fn get(&self, tag: Tag) -> Option<&'static Bucket> {
        // SAFETY: `put` stores only references that last for good.
        let bucket = unsafe { self.slot(tag).load(Acquire).as_ref() }?;
        (bucket.tag.load(Relaxed) == tag.0).then_some(bucket)
    }

    /// Only timed calls do this, so two buckets that share a slot seldom write to it.
    pub fn put(&self, tag: Tag, bucket: &'static Bucket) {
        if self.get(tag).is_none() {
            bucket.tag.store(tag.0, Relaxed);
            self.slot(tag)
                .store(ptr::from_ref(bucket).cast_mut(), Release);
        }
    }

    #[inline(always)]
    fn slot(&self, tag: Tag) -> &AtomicPtr<Bucket> {
        &self.0[tag.0 as usize % SLOTS]
    }
}

impl Default for Recent {
    fn default() -> Self {
        Self::new()
    }
}
