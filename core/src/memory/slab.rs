//! One allocation for many buffers that are used together, such as a matrix's tiles.
//!
//! Each starts on a cache line, so no vector load is split. A large slab asks for huge pages, which
//! many small allocations could not have.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use super::host::HostBlock;
use super::pages::{HUGE_PAGE, LARGE, prefer_huge_pages};

const LINE: usize = 64;

/// The memory, which lasts as long as any block in it.
pub(super) struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it only frees the memory.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and no block is left in it.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// Hands out the blocks of one allocation, in order.
pub(crate) struct Slab {
    allocation: Arc<Allocation>,
    used: usize,
}

impl Slab {
    /// Room for `blocks` blocks of `elements` elements in all, if it can be had.
    pub(crate) fn new<T>(blocks: usize, elements: usize) -> Option<Self> {
        let align = align_of::<T>().max(LINE);
        let padding = blocks.checked_add(1)?.checked_mul(align)?;
        let size = elements.checked_mul(size_of::<T>())?.checked_add(padding)?;
        let align = if size >= LARGE {
            align.max(HUGE_PAGE)
        } else {
            align
        };
        let layout = Layout::from_size_align(size, align).ok()?;
        // SAFETY: the padding keeps the size above zero.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
        let memory = NonNull::slice_from_raw_parts(start.cast::<MaybeUninit<u8>>(), size);
        // SAFETY: it has just been allocated.
        prefer_huge_pages(unsafe { &mut *memory.as_ptr() });
        Some(Self {
            allocation: Arc::new(Allocation { start, layout }),
            used: 0,
        })
    }

    /// The next block, which holds `pieces` one after another. It panics if there is no room.
    pub(crate) fn block<'a, T: Pod>(&mut self, pieces: impl Iterator<Item = &'a [T]>) -> HostBlock {
        let (first, mut len) = (self.align::<T>(), 0);
        for piece in pieces {
            let place = self.take::<T>(piece.len());
            // SAFETY: the piece fits, at a place that no earlier block has.
            unsafe { place.copy_from_nonoverlapping(piece.as_ptr(), piece.len()) };
            len += piece.len();
        }
        // SAFETY: so many elements have just been written there, and are given to no other block.
        unsafe { HostBlock::within::<T>(Arc::clone(&self.allocation), first, len) }
    }

    /// The next block, of `len` zeros. It panics if there is no room.
    pub(crate) fn zeros<T: Pod>(&mut self, len: usize) -> HostBlock {
        let first = self.align::<T>();
        // SAFETY: as in `block`.
        unsafe {
            self.take::<T>(len).write_bytes(0, len);
            HostBlock::within::<T>(Arc::clone(&self.allocation), first, len)
        }
    }

    /// Moves on to where the next block begins.
    fn align<T>(&mut self) -> NonNull<u8> {
        let Allocation { start, layout } = *self.allocation;
        self.used = self.used.next_multiple_of(align_of::<T>().max(LINE));
        assert!(self.used <= layout.size() && align_of::<T>() <= layout.align());
        // SAFETY: it is within the allocation.
        unsafe { start.add(self.used) }
    }

    /// Room for `len` more elements of the block that has been begun.
    fn take<T>(&mut self, len: usize) -> *mut T {
        let Allocation { start, layout } = *self.allocation;
        let (place, bytes) = (self.used, len.saturating_mul(size_of::<T>()));
        assert!(bytes <= layout.size() - place);
        self.used += bytes;
        start.as_ptr().wrapping_add(place).cast()
    }
}
