//! What the targets share.

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::Path;
use std::sync::LazyLock;

const LARGEST_ALLOCATION: usize = 256 << 20;

/// libFuzzer's `-malloc_limit_mb` works only under a sanitizer, and its limit on resident memory
/// misses pages that are never touched.
struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

// SAFETY: every request that returns has gone to the system's allocator.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // A null would pass for an ordinary refusal.
        if layout.size() > LARGEST_ALLOCATION {
            eprintln!("an allocation of {} bytes is too large", layout.size());
            std::process::abort();
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// This process's own folder, for the readers that take only a path.
pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    FOLDER.path()
}
