//! Where each buffer is valid, how it gets elsewhere, and what leaves when a device is full.
//!
//! A device block is *pinned* from when a call stages it until that call has finished, so an
//! unpinned block is idle and can be evicted or reused with no further ordering. A copy that goes
//! out of date is detached at once, and an upload always fills a block that nothing else uses.
//!
//! A storage's lock is taken before a pool's, and never two of a kind together.

mod host;
mod mark;
mod pages;
mod pool;
mod slab;
mod storage;

pub use host::Element;
pub(crate) use host::HostBlock;
pub(crate) use mark::Mark;
pub use pages::prefer_huge_pages;
pub(crate) use pool::{Pin, Pool};
pub(crate) use slab::Slab;
pub(crate) use storage::{MAX_DEVICES, Owner, Storage};
