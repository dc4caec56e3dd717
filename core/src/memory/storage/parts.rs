//! Storages that share one allocation, and how they take over each other's copies.
//!
//! The storage that allocated the memory is kept, unused, for as long as any part of it. Each byte
//! belongs to one part at a time, on the host and in every block.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Copies, DeviceCopy, Owner, POISONED, Storage};
use crate::memory::block::Pin;

impl Storage {
    /// The one whose allocation it uses: itself, unless it is a part.
    pub(super) fn root(&self) -> &Self {
        self.whole.as_ref().map_or(self, |whole| (**whole).as_ref())
    }

    /// If it is a part, the number of the buffer that was split, and its place there in bytes.
    pub(crate) fn place(&self) -> Option<(u64, usize)> {
        let root = self.whole.is_some().then(|| self.root())?;
        Some((root.number(), self.host.offset_in(&root.host)))
    }

    /// Whether `next` is the part of the same allocation that begins where this one ends.
    pub(crate) fn adjoins(&self, next: &Self) -> bool {
        let root = self.root();
        std::ptr::eq(root, next.root())
            && self.host.offset_in(&root.host) + self.host.size() == next.host.offset_in(&root.host)
    }

    /// A storage for `elements`, counted from the start of `owner`'s.
    ///
    /// # Safety
    /// They lie in its allocation. The new storage is not used before [`hand_over`] has filled it.
    pub(in crate::memory) unsafe fn part_of(owner: Arc<Owner>, elements: Range<usize>) -> Self {
        let storage = (*owner).as_ref();
        if storage.host.is_borrowed() {
            let _copies = storage.copies.lock();
            storage.host.replace_revoked();
        }
        // SAFETY: the caller's promise, and `whole` keeps the allocation.
        let mut part = Self::new(unsafe { storage.host.part(elements) });
        // Until the hand-over this is only what `is_on_gpu` and the like report.
        *part.status.get_mut() = storage.status.load(Relaxed) & !POISONED;
        part.whole = Some(storage.whole.clone().unwrap_or(Arc::clone(&owner)));
        part
    }
}

/// Gives all that is known of `from`'s copies to `to`, which are the same bytes cut another way.
/// Nothing is copied. A call uses a device's copy in place only at a multiple of `alignment`.
///
/// The caller has the right to write all of them, and `from` are never used again.
pub(in crate::memory) fn hand_over<'a>(
    from: impl Iterator<Item = &'a Storage>,
    to: impl Iterator<Item = Arc<Owner>>,
    alignment: u64,
) {
    let (whole, _pins) = take_all(from);
    let mut start = 0;
    for owner in to {
        let storage = (*owner).as_ref();
        let range = start..start + storage.host.size();
        start = range.end;
        let mut copies = storage.copies.lock();
        if whole.poison.is_some() {
            storage.leave_on_host(&mut copies, whole.poison.clone());
            continue;
        }
        copies.stale = whole.stale.cut(range.clone());
        let cut = |copy: &DeviceCopy| copy.cut(range.clone(), alignment);
        copies.devices = whole.devices.iter().filter_map(cut).collect();
        for copy in &copies.devices {
            copy.block.add_owner(Arc::downgrade(&owner));
        }
        storage.publish(&copies);
    }
}

/// The copies of consecutive storages, as those of one. The pins keep eviction away from the
/// blocks while it could not find their owners.
fn take_all<'a>(parts: impl Iterator<Item = &'a Storage>) -> (Copies, Vec<Pin>) {
    let (mut whole, mut pins) = (Copies::default(), Vec::new());
    let (mut start, mut places) = (0, HashMap::new());
    for part in parts {
        let mut copies = part.copies.lock();
        whole.poison = whole.poison.or(copies.poison.take());
        whole.stale.paste(&copies.stale, start);
        for copy in copies.devices.drain(..) {
            let place = *places.entry(Arc::as_ptr(&copy.block)).or_insert_with(|| {
                pins.push(copy.pin());
                whole.devices.push(copy.widened(start));
                whole.devices.len() - 1
            });
            whole.devices[place].absorb(copy, start);
        }
        start += part.host.size();
    }
    (whole, pins)
}
