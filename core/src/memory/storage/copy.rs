//! What one device block holds of one buffer.

use std::ops::Range;
use std::sync::Arc;

use crate::device::Address;
use crate::memory::block::{Block, Pin};
use crate::memory::mark::{Mark, Marks, keep_latest};
use crate::memory::ranges::Ranges;

/// Dropping the last copy in a block releases it, so no call may have staged and not launched it.
pub(super) struct DeviceCopy {
    pub(super) block: Arc<Block>,
    /// Where the buffer's first byte is, or would be if the block reached that far.
    origin: Address,
    /// The bytes of the buffer that are up to date here. There are some.
    pub(super) valid: Ranges,
    /// Whether a call could be given the buffer at `origin`.
    pub(super) has_room: bool,
    /// The last write on each stream. There are several only after a join.
    pub(super) written: Marks,
    /// The last read on each stream since then.
    pub(super) read: Marks,
}

impl DeviceCopy {
    /// All `size` bytes of a buffer, at the pin's address.
    pub(super) fn new(pin: &Pin, size: usize) -> Self {
        Self::within(&pin.0, pin.address(), Ranges::of(0..size))
    }

    fn within(block: &Arc<Block>, origin: Address, valid: Ranges) -> Self {
        block.add_copy();
        Self {
            block: Arc::clone(block),
            origin,
            valid,
            has_room: true,
            written: Marks::new(),
            read: Marks::new(),
        }
    }

    pub(super) fn address(&self, byte: usize) -> Address {
        self.origin.wrapping_add(byte as Address)
    }

    pub(super) fn pin(&self) -> Pin {
        Pin::at(&self.block, self.origin)
    }

    pub(super) fn gpu(&self) -> usize {
        self.block.pool.index
    }

    pub(super) fn is(&self, block: &Arc<Block>) -> bool {
        Arc::ptr_eq(&self.block, block)
    }

    pub(super) fn is_usable(&self) -> bool {
        self.block.pool.failure().is_none()
    }

    /// Whether a call can use it as it is, for a buffer of `size` bytes.
    pub(super) fn is_complete(&self, size: usize) -> bool {
        self.has_room && self.valid.covers(0..size)
    }

    pub(super) fn unfinished_writes(&self) -> impl Iterator<Item = &Arc<Mark>> {
        self.written.iter().filter(|mark| !mark.is_passed())
    }

    pub(super) fn unfinished_uses(&self) -> impl Iterator<Item = &Arc<Mark>> {
        let reads = self.read.iter().filter(|mark| !mark.is_passed());
        self.unfinished_writes().chain(reads)
    }

    /// The copy of a buffer that is `range` of this one's, if any of that is valid here. Calls use
    /// it in place only at a multiple of `alignment`.
    pub(super) fn cut(&self, range: Range<usize>, alignment: u64) -> Option<Self> {
        let valid = Some(self.valid.cut(range.clone())).filter(|valid| !valid.is_empty())?;
        let mut part = Self::within(&self.block, self.address(range.start), valid);
        part.has_room =
            self.block.contains(part.origin, range.len()) && part.origin.is_multiple_of(alignment);
        (part.written, part.read) = (self.written.clone(), self.read.clone());
        Some(part)
    }

    /// A copy, of nothing yet, for a buffer that has this one's from `start` on.
    pub(super) fn widened(&self, start: usize) -> Self {
        let origin = self.origin.wrapping_sub(start as Address);
        let mut whole = Self::within(&self.block, origin, Ranges::default());
        // A part that has left the block leaves a gap, which its work may still use.
        whole.read = self.block.earlier_users();
        whole
    }

    /// Takes in the copy, in the same block, of the part that begins at `start`.
    pub(super) fn absorb(&mut self, mut part: Self, start: usize) {
        debug_assert_eq!(self.address(start), part.origin);
        self.valid.paste(&part.valid, start);
        keep_latest(&mut self.written, part.written.drain(..));
        keep_latest(&mut self.read, part.read.drain(..));
    }
}

impl Drop for DeviceCopy {
    fn drop(&mut self) {
        let users = self.read.drain(..).chain(self.written.drain(..));
        self.block.remove_copy(users);
    }
}
