//! Memory for copies of other ranks' buffers, which come and go.
//!
//! A little of it is kept for the next copy, since fresh pages cost as much as receiving into them.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

const MOST_BYTES: usize = 8 << 20;
const MOST_BLOCKS: usize = 64;

/// Copies are few while they take less than this, or than a part of the rank's own distributed data.
const FEW_BYTES: usize = 4 << 20;
const PART_OF_OWN: usize = 8;

static COPIED_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(super) static OWN_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Whether this rank's copies take enough memory to be worth keeping down.
pub fn has_many_copies() -> bool {
    COPIED_BYTES.load(Relaxed) >= FEW_BYTES.max(OWN_BYTES.load(Relaxed) / PART_OF_OWN)
}

struct Spare(NonNull<u8>, Layout);

// SAFETY: nothing else refers to the memory.
unsafe impl Send for Spare {}

impl Drop for Spare {
    fn drop(&mut self) {
        // SAFETY: `take` allocated it with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}

/// The oldest first.
static SPARES: Mutex<Vec<Spare>> = Mutex::new(Vec::new());

/// Initialised memory. The layout's size is not zero.
pub(super) fn take(layout: Layout) -> NonNull<u8> {
    COPIED_BYTES.fetch_add(layout.size(), Relaxed);
    let mut spares = SPARES.lock();
    if let Some(place) = spares.iter().rposition(|spare| spare.1 == layout) {
        return std::mem::ManuallyDrop::new(spares.remove(place)).0;
    }
    drop(spares);
    assert!(layout.size() > 0);
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc::alloc_zeroed(layout) })
        .unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

/// # Safety
/// It came from [`take`] with this layout, and nothing touches it again.
pub(super) unsafe fn give_back(start: NonNull<u8>, layout: Layout) {
    COPIED_BYTES.fetch_sub(layout.size(), Relaxed);
    let spare = Spare(start, layout);
    if layout.size() <= MOST_BYTES {
        let mut spares = SPARES.lock();
        spares.push(spare);
        let bytes = |spares: &[Spare]| spares.iter().map(|it| it.1.size()).sum::<usize>();
        while spares.len() > MOST_BLOCKS || bytes(&spares) > MOST_BYTES {
            spares.remove(0);
        }
    }
}
