//! The GPU executor.
//!
//! A job is *staged* (its operands are pinned on the device, and copied in if need be), then
//! *launched* (its variant enqueues work on a stream), then *finished*. Its call gives up its turns
//! at the launch, so its successors on the GPU follow with no wait on the host. It keeps its pins,
//! and its task stays pending, until it has finished.

mod device;
mod enqueue;
mod executor;
mod finish;
mod first_launch;
mod launch;
mod metered;
mod service;
mod stage;
mod streams;

pub use executor::GpuStatus;
pub(crate) use executor::{
    Gpus, Limits, QuickLaunch, configure, forget_threads, found, is_discovered, is_in_use,
    share_among, status,
};
pub(crate) use launch::launch_here;
pub(crate) use service::in_background;
pub use stage::Lent;
