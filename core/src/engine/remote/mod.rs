//! What a cluster's back end needs of the engine, and the engine of it.
//!
//! A call on buffers that have a [`Home`] is shown to the back end before it is queued. That puts
//! this rank's sends and receives in the buffers' lines, and says whether the call is to run here. A
//! program that has joined no cluster pays one load for each call.

mod machine;
mod reduction;
mod transfer;
pub mod tree;

use std::panic::Location;

pub use machine::{allowed_cores, is_busy, is_busy_above, keep_to_share, spawn};
pub use transfer::{Turn, discard, make_room, receive, send};

pub use super::passed::{calls, passed_after, reach};
pub use super::rank::{Answer, Apart, Peers, Share, check_caller};
use super::route::ROUTER;
pub use super::route::{Reduction, Route, RoutedCall, Router, Use, chain, mix};
use super::{rank, wait};
use crate::memory::Buffer;
pub use crate::memory::{Home, Placement, has_many_copies};
use crate::{Result, cpu, observe, thread};

/// Makes this process a rank for good, with its share of its machine's cores and GPUs.
pub fn join(
    back_end: &'static (impl Router + Peers),
    (rank, size): (u32, u32),
    cores: Share,
    gpus: Share,
) {
    ROUTER.get_or_init(|| back_end);
    observe::become_rank(rank, size);
    machine::share(cores, gpus);
    rank::join(back_end);
    cpu::when_idle(|| rank::peers().on_idle());
}

/// Has the copies of `buffers` dropped, if the process is a rank.
///
/// # Safety
/// Their containers are borrowed exclusively.
#[track_caller]
pub(crate) unsafe fn release(buffers: &[Buffer]) -> Result<()> {
    if let Some(router) = ROUTER.get().filter(|_| !buffers.is_empty()) {
        check_caller()?;
        // SAFETY: the caller's promise.
        unsafe { router.release(buffers, Location::caller()) };
    }
    Ok(())
}

/// Runs the user's code so that it neither waits nor unwinds. After a panic it returns `None`.
pub fn contain<R>(code: impl FnOnce() -> R) -> Option<R> {
    thread::contain(code)
}

impl Answer {
    /// Waits, as for a task, until it has been given.
    pub fn wait(&self) -> Result<()> {
        wait::for_signal(&self.0, None)
    }

    /// What has been given. Only one clone may take it.
    pub fn take(self) -> Result<Vec<u8>> {
        self.0.take().expect("it has been given")
    }
}
