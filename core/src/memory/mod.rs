//! Where each buffer is valid, how it gets elsewhere, and what leaves when a device is full.
//!
//! A device block is *pinned* from when a call stages it until that call has finished, so an
//! unpinned block is idle and can be evicted with no further ordering. A copy that goes out of date
//! gives its memory to the cache at once, with the marks of the work that still uses it. An upload
//! always fills memory that nothing else uses. The parts of a buffer share its blocks, which are
//! pinned and evicted whole.
//!
//! Host memory that the system may not page out, which CUDA also calls pinned, is *page-locked* here.
//!
//! A storage's lock is taken before a pool's, and never two of a kind together.

mod block;
mod buffer;
mod cache;
mod environment;
mod home;
mod host;
mod mark;
mod page_lock;
mod pages;
mod pool;
mod ranges;
mod regroup;
mod scratch;
mod slab;
mod spare;
mod split_count;
mod storage;

pub(crate) use block::Pin;
pub use buffer::Buffer;
pub(crate) use buffer::{ASSIGNED, Outdated, WeakBuffer, orphaned_bytes};
pub use environment::Environment;
pub(crate) use environment::OnGpu;
pub(crate) use home::Placing;
pub use home::{Home, Placement};
pub use host::Element;
pub(crate) use host::HostBlock;
pub(crate) use mark::Mark;
pub(crate) use page_lock::allow_page_locks;
pub use pages::prefer_huge_pages;
pub(crate) use pool::{Fit, Pool};
pub(crate) use regroup::Regrouping;
pub(crate) use scratch::Scratch;
pub(crate) use slab::Slab;
pub use spare::has_many_copies;
pub(crate) use storage::{MAX_DEVICES, Owner, Storage};

/// The primitives of the lock-free protocol, which the model checker replaces with its own.
mod sync {
    pub(super) use std::sync::atomic::AtomicU64;
}
