//! Whether the process has set anything up for choosing. Until it has, a hinted call need not either.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// Notes a model, a runtime, or anything else that a call might have to heed.
pub(crate) fn note() {
    HAS_STARTED.store(true, Relaxed);
}

#[inline]
pub(crate) fn has() -> bool {
    HAS_STARTED.load(Relaxed)
}
