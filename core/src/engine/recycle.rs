//! Sends the memory of finished calls back to the threads that make new ones.
//!
//! If a worker freed what a submitter had allocated, the two would fight over the allocator's lock
//! on every call. Here the submitter builds a call in the last block that came back. If that has
//! another size it frees it instead, which refills the allocator's own cache.

use std::alloc::Layout;
use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::thread;

/// Blocks move between threads this many at a time.
const BATCH: usize = 64;

/// With [`LARGEST`], this bounds what is kept to 2 MiB, and 128 KiB for each thread.
const MOST_BATCHES: usize = 32;

/// A thread's cache takes no larger block.
const LARGEST: usize = 1024;

/// A block is fetched from the core that last had it so many calls before its reuse.
const AHEAD: usize = 2;

/// The only reference to an `Arc` whose value has been dropped.
struct Block {
    /// From `Arc::into_raw`.
    value: *const (),
    shape: &'static Shape,
}

struct Shape {
    layout: Layout,
    free: unsafe fn(*const ()),
}

// SAFETY: it is plain memory, which nothing else refers to.
unsafe impl Send for Block {}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: that function is for this block's type.
        unsafe { (self.shape.free)(self.value) }
    }
}

thread_local!(static OWN: RefCell<Vec<Block>> = const { RefCell::new(Vec::new()) });
static SHARED: Mutex<Vec<Vec<Block>>> = Mutex::new(Vec::new());
static HAS_SHARED: AtomicBool = AtomicBool::new(false);

/// An allocation that nothing else refers to.
#[inline(always)]
pub(super) fn allocate<T>() -> Arc<MaybeUninit<T>> {
    match take(Layout::new::<T>()) {
        // SAFETY: `from_raw` takes the pointer of any type with the same size and alignment.
        Some(value) => unsafe { Arc::from_raw(value.cast()) },
        None => Arc::new_uninit(),
    }
}

/// Lets go of a call. If nothing else refers to it, its memory is kept.
#[inline]
pub(super) fn retire<T>(mut call: Arc<T>) {
    unsafe fn free<T>(value: *const ()) {
        // SAFETY: it came from an `Arc<T>`.
        drop(unsafe { Arc::from_raw(value.cast::<MaybeUninit<T>>()) });
    }

    if size_of::<T>() > LARGEST || Arc::get_mut(&mut call).is_none() {
        return;
    }
    let value = Arc::into_raw(call);
    // SAFETY: this was the only reference, and a block is never read.
    unsafe { value.cast_mut().drop_in_place() };
    let shape = &const {
        Shape {
            layout: Layout::new::<T>(),
            free: free::<T>,
        }
    };
    let value = value.cast();
    keep(Block { value, shape });
}

fn keep(block: Block) {
    let _ = OWN.try_with(|own| {
        let mut own = own.borrow_mut();
        own.push(block);
        if own.len() == 2 * BATCH {
            share(own.split_off(BATCH));
        }
    });
}

fn take(layout: Layout) -> Option<*const ()> {
    let last = OWN.try_with(|own| {
        let mut own = own.borrow_mut();
        if own.is_empty() && HAS_SHARED.load(Relaxed) {
            *own = take_shared();
        }
        if let Some(soon) = own.len().checked_sub(AHEAD + 1) {
            thread::prefetch_shared(own[soon].value.cast(), own[soon].shape.layout.size());
        }
        own.pop()
    });
    let fitting = last.ok()?.filter(|block| block.shape.layout == layout);
    fitting.map(|block| ManuallyDrop::new(block).value)
}

#[cold]
fn share(batch: Vec<Block>) {
    let mut shared = SHARED.lock();
    if shared.len() < MOST_BATCHES {
        shared.push(batch);
        HAS_SHARED.store(true, Relaxed);
    }
}

#[cold]
fn take_shared() -> Vec<Block> {
    let mut shared = SHARED.lock();
    let batch = shared.pop();
    HAS_SHARED.store(!shared.is_empty(), Relaxed);
    batch.unwrap_or_default()
}
