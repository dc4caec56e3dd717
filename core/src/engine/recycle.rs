//! Sends the memory of finished calls back to the threads that make new ones.
//!
//! If a worker freed what a submitter had allocated, the two would fight over the allocator's lock
//! on every call. Here the submitter frees a block just before it needs one, and so gets that same
//! block from its own cache.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::schedule::Handle;
use crate::thread;

/// Blocks move between threads this many at a time.
const BATCH: usize = 64;

/// With [`LARGEST`], this bounds what is kept to 2 MiB, and 128 KiB for each thread.
const MOST_BATCHES: usize = 32;

/// A thread's cache takes no larger block.
const LARGEST: usize = 1024;

/// A block is fetched from the core that last had it so many calls before its reuse.
const AHEAD: usize = 2;

/// Each call has been dropped, so that only its allocation is left. That has so many bytes.
type Blocks = Vec<(Weak<dyn Handle>, usize)>;

thread_local!(static OWN: RefCell<Blocks> = const { RefCell::new(Vec::new()) });
static SHARED: Mutex<Vec<Blocks>> = Mutex::new(Vec::new());
static HAS_SHARED: AtomicBool = AtomicBool::new(false);

/// Drops a call that nothing else refers to.
#[inline]
pub(super) fn retire(call: Arc<dyn Handle>) {
    let bytes = size_of_val(&*call);
    if bytes > LARGEST {
        return;
    }
    let block = Arc::downgrade(&call);
    drop(call);
    let _ = OWN.try_with(|own| {
        let mut own = own.borrow_mut();
        own.push((block, bytes));
        if own.len() == 2 * BATCH {
            share(own.split_off(BATCH));
        }
    });
}

/// To be called just before a call is allocated.
#[inline]
pub(super) fn free_one() {
    let _ = OWN.try_with(|own| {
        let mut own = own.borrow_mut();
        if own.is_empty() && HAS_SHARED.load(Relaxed) {
            *own = take_shared();
        }
        own.pop();
        if let Some(soon) = own.len().checked_sub(AHEAD) {
            let (block, bytes) = &own[soon];
            thread::prefetch_shared(block.as_ptr().cast(), *bytes);
        }
    });
}

#[cold]
fn share(batch: Blocks) {
    let mut shared = SHARED.lock();
    if shared.len() < MOST_BATCHES {
        shared.push(batch);
        HAS_SHARED.store(true, Relaxed);
    }
}

#[cold]
fn take_shared() -> Blocks {
    let mut shared = SHARED.lock();
    let batch = shared.pop();
    HAS_SHARED.store(!shared.is_empty(), Relaxed);
    batch.unwrap_or_default()
}
