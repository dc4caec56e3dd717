//! The buckets of one class.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::bucket::{Bucket, ClassKey, SIZES};

pub(super) struct Class {
    pub key: ClassKey,
    pub buckets: [OnceLock<Box<Bucket>>; SIZES],
    /// A bit for each bucket that exists, so that a forecast need not walk the others.
    used: [AtomicU64; SIZES / 64],
}

impl Class {
    pub fn new(key: ClassKey) -> Box<Self> {
        Box::new(Self {
            key,
            buckets: [const { OnceLock::new() }; SIZES],
            used: Default::default(),
        })
    }

    #[cold]
    #[inline(never)]
    pub fn add_bucket(&self, size: usize, is_detached: bool) -> &Bucket {
        self.used[size / 64].fetch_or(1 << (size % 64), Relaxed);
        self.buckets[size].get_or_init(|| Box::new(Bucket::new(self.key, size, is_detached)))
    }

    /// Those that exist, from small to large.
    pub fn buckets(&self) -> impl DoubleEndedIterator<Item = &Bucket> {
        self.used()
            .iter()
            .filter_map(|bucket| bucket.get().map(Box::as_ref))
    }

    /// The places from the first that exists to the last.
    #[inline(never)]
    fn used(&self) -> &[OnceLock<Box<Bucket>>] {
        let [low, high] = self
            .used
            .each_ref()
            .map(|bits| u128::from(bits.load(Relaxed)));
        let used = high << 64 | low;
        let sizes = used.trailing_zeros() as usize..SIZES - used.leading_zeros() as usize;
        self.buckets.get(sizes).unwrap_or_default()
    }
}
