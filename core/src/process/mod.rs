//! Where the process is in its life: running, exiting, or the child of a `fork`.

mod unload;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub use unload::keep_loaded;

pub use crate::thread::ExitGate;
use crate::{Error, ErrorKind};

static EXIT_HANDLER: OnceLock<extern "C" fn()> = OnceLock::new();
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static IS_FORKED: AtomicBool = AtomicBool::new(false);
static HAS_LOST_CALLS: AtomicBool = AtomicBool::new(false);

/// Has `handler`, which must not unwind, run when the process exits.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    keep_loaded();
    EXIT_HANDLER.get_or_init(|| handler);
    renew_exit_handler();
}

/// Has the runtime stop, at exit, before any destructor that has been registered so far runs.
///
/// Handlers run latest first, so this is called after loading a library that has its own. Each
/// call takes an `atexit` entry for good, so a back end makes a bounded number of them.
pub fn renew_exit_handler() {
    // A runtime that has yet to start will register later anyway.
    if let Some(&handler) = EXIT_HANDLER.get() {
        // SAFETY: the handler is a plain function that does not unwind.
        unsafe { libc::atexit(handler) };
    }
}

/// Returns whether this is the first thread to say so.
pub(crate) fn begin_exit() -> bool {
    !IS_EXITING.swap(true, SeqCst)
}

/// Whether the runtime's threads should start no more calls.
#[inline]
pub(crate) fn is_exiting() -> bool {
    IS_EXITING.load(Relaxed)
}

#[cold]
pub(crate) fn exit_error() -> Error {
    let message = "the process is exiting, so no worker starts another call";
    // Abandoned calls are not worth a warning each.
    Error::new(ErrorKind::Cancelled, message).seen()
}

/// `has_lost_calls` is whether any call was under way, on a thread that the child does not have.
pub(crate) fn note_fork(has_lost_calls: bool) {
    IS_FORKED.store(true, Relaxed);
    HAS_LOST_CALLS.fetch_or(has_lost_calls, Relaxed);
}

#[inline]
pub(crate) fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

/// An error in a child that was forked in the middle of calls: their data and locks are unusable.
#[inline]
pub(crate) fn check_fork() -> crate::Result<()> {
    if !HAS_LOST_CALLS.load(Relaxed) {
        return Ok(());
    }
    let message = "this process was forked while calls were pending, and those can never end: \
                   call `variflow::wait_all()` before `fork`";
    Err(Error::new(ErrorKind::Deadlock, message))
}
