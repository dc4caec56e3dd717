//! What a cluster's back end needs of the engine, and the engine of it.
//!
//! A call on buffers that have a [`Home`] is shown to the back end before it is queued. That puts
//! this rank's sends and receives in the buffers' lines, and says whether the call is to run here. A
//! program that has joined no cluster pays one load for each call.

mod answer;
mod machine;
mod reduction;
mod route;
mod transfer;

use std::panic::Location;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use answer::Answer;
pub(super) use answer::Elsewhere;
pub use machine::{Share, allowed_cores, is_busy, keep_to_share, spawn};
pub(super) use machine::{cores, gpu_mask};
pub use reduction::Reduction;
pub use route::{Call, Route, Use};
pub(super) use route::{Routed, route};
pub use transfer::{Turn, discard, make_room, receive, send};

use crate::memory::Buffer;
pub use crate::memory::{Home, Site};
use crate::{Error, ErrorKind, Result, cpu, observe, thread};

/// A cluster, as the engine sees it.
///
/// # Safety
/// It keeps the promises of [`receive`], [`discard`] and [`Home`]'s methods.
pub unsafe trait BackEnd: Sync {
    /// Puts the messages that `call` needs in line. Its containers are borrowed meanwhile.
    fn route(&self, call: Call<'_>) -> Route;

    /// A call that was routed here has ended. This thread may be a worker.
    fn ended(&self, serial: u64, outcome: &Result<()>);

    /// Asks how a call that was routed elsewhere has ended.
    fn ask(&self, rank: u32, serial: u64) -> Answer;

    /// Has the copies of these buffers dropped.
    ///
    /// # Safety
    /// Their containers are borrowed exclusively.
    unsafe fn release(&self, buffers: &[Buffer], location: &'static Location<'static>);

    /// A core has run out of calls.
    fn on_idle(&self);
}

static BACK_END: OnceLock<&'static dyn BackEnd> = OnceLock::new();
static IS_JOINED: AtomicBool = AtomicBool::new(false);

/// Makes this process a rank for good, with its share of its machine's cores and GPUs.
pub fn join(back_end: &'static dyn BackEnd, (rank, size): (u32, u32), cores: Share, gpus: Share) {
    BACK_END.get_or_init(|| back_end);
    observe::become_rank(rank, size);
    machine::share(cores, gpus);
    cpu::when_idle(|| self::back_end().on_idle());
    IS_JOINED.store(true, Relaxed);
}

#[inline(always)]
pub(super) fn is_joined() -> bool {
    IS_JOINED.load(Relaxed)
}

#[inline]
pub(super) fn back_end() -> &'static dyn BackEnd {
    *BACK_END.wait()
}

/// Has the copies of `buffers` dropped, if the process is a rank.
///
/// # Safety
/// Their containers are borrowed exclusively.
#[track_caller]
pub(crate) unsafe fn release(buffers: &[Buffer]) -> Result<()> {
    if is_joined() && !buffers.is_empty() {
        check_outside_variant()?;
        // SAFETY: the caller's promise.
        unsafe { back_end().release(buffers, Location::caller()) };
    }
    Ok(())
}

/// Notes that the program has come to this call on distributed data, so that the traces of all ranks
/// can be put in one order.
#[inline]
pub fn note_call(serial: u64) {
    observe::reach_step(serial);
}

/// A variant runs on one rank, so it can do nothing that all ranks must.
#[inline]
pub fn check_outside_variant() -> Result<()> {
    if !thread::is_inside_variant() {
        return Ok(());
    }
    let message = "a variant cannot use a cluster, or make calls on distributed containers";
    Err(Error::new(ErrorKind::InvalidInput, message))
}

/// Runs the user's code so that it neither waits nor unwinds. After a panic it returns `None`.
pub fn contain<R>(code: impl FnOnce() -> R) -> Option<R> {
    thread::contain(code)
}

/// Folds a word into a digest that is the same in every process.
#[inline]
pub fn mix(digest: u64, word: u64) -> u64 {
    let spread = (digest.rotate_left(23) ^ word).wrapping_add(0x2545_f491_4f6c_dd1d);
    let product = spread.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 32
}
