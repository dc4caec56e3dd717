//! Lets the child of a `fork` go on making calls, with threads of its own.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::context;
use crate::{gpu, observe, process, thread};

/// How long a `fork` waits for workers that are just ending their last calls.
const GRACE: Duration = Duration::from_millis(10);

static WAS_IDLE: AtomicBool = AtomicBool::new(true);

#[cfg(unix)]
pub(super) fn register() {
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the handlers are plain functions that do not unwind.
        unsafe { libc::pthread_atfork(Some(before), None, Some(in_child)) };
    });
}

extern "C" fn before() {
    thread::contain(|| {
        let (contexts, start) = (context::contexts(), Instant::now());
        let all = || contexts.iter().map(|context| context.inner());
        let is_idle = || all().all(|it| it.pending.count() == 0 && it.is_idle());
        let is_ending = || all().all(|it| it.resources.cpu.queue().len() == 0);
        while (!is_idle() || gpu::is_in_use()) && is_ending() && start.elapsed() < GRACE {
            std::thread::yield_now();
        }
        WAS_IDLE.store(is_idle(), SeqCst);
    });
}

/// Any lock that another thread held is held for good, so none is waited for here.
extern "C" fn in_child() {
    observe::detach();
    let is_whole = thread::contain(|| {
        let Some(default) = context::started() else {
            return true;
        };
        let renew = |context: &super::Context| {
            // Its hypervisor's thread has gone too.
            context.inner().accounts.promise([false; 2]);
            context.inner().is_watched.store(false, SeqCst);
            context.inner().pending.count() == 0 && context.threads().forget_threads()
        };
        let contexts = WAS_IDLE
            .load(SeqCst)
            .then(|| default.inner().machine.try_contexts());
        contexts.flatten().is_some_and(|all| all.iter().all(renew)) && gpu::forget_threads()
    });
    process::note_fork(is_whole != Some(true));
}
