//! Holds back the process's exit until no thread is inside a BLAS.
//!
//! OpenBLAS's destructor unmaps the buffers that a running call is using. Destructors of libraries
//! run after the `atexit` handlers, so ours closes the way in, and waits for those inside.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{process, thread};

use variflow_core::process::{ExitGate, keep_loaded, renew_exit_handler};

static GATE: LazyLock<ExitGate> = LazyLock::new(ExitGate::default);
static PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
}

/// Call it after loading a library, so that our handler runs before any that the library has.
pub(super) fn register() {
    keep_loaded();
    LazyLock::force(&GATE);
    PROCESS.store(process::id(), SeqCst);
    // SAFETY: the handler is a plain function that does not unwind.
    unsafe { libc::atexit(on_exit) };
    // The runtime stops starting calls first.
    renew_exit_handler();
}

/// This thread's permission to call a BLAS.
pub(super) struct Inside(PhantomData<*const ()>);

/// Once another thread is exiting, this never returns: the call is abandoned, as queued ones are.
#[inline]
pub(super) fn enter() -> Inside {
    IS_INSIDE.set(true);
    let (is_open, inside) = (GATE.enter(), Inside(PhantomData));
    if !is_open && !IS_EXITING.get() {
        drop(inside);
        loop {
            thread::sleep(Duration::MAX);
        }
    }
    inside
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        GATE.leave();
        IS_INSIDE.set(false);
    }
}

extern "C" fn on_exit() {
    // A forked child inherits the count, but not the threads that it counts.
    if PROCESS.load(SeqCst) != process::id() {
        return;
    }
    IS_EXITING.set(true);
    GATE.close();
    // A signal handler may call `exit` in the middle of this thread's own call.
    while GATE.inside() > u64::from(IS_INSIDE.get()) {
        thread::sleep(Duration::from_micros(200));
    }
}
