//! Shares a piece of work between the thread that has it and its context's cores.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{affinity, default_if_current, install};
use crate::runtime::cpu::Spinner;
use crate::runtime::thread;

/// As `rayon::join` inside [`install`], but this thread runs `own` itself where it may.
///
/// Then the work starts at once, and nobody has to wake this thread at its end. `others` should
/// leave one core free.
pub fn join_in<A: Send, B: Send>(
    own: impl FnOnce() -> A + Send,
    others: impl FnOnce() -> B + Send,
) -> (A, B) {
    // A thread of the program's may be on any core, so the context must have them all.
    let context = default_if_current().filter(|context| {
        thread::may_run_calls() && context.core_count() == affinity::allowed().len()
    });
    let Some(Ok(pool)) = context.map(|context| context.guest_pool(false)) else {
        return install(|| rayon::join(own, others));
    };
    let (mut theirs, is_done) = (None, AtomicBool::new(false));
    let ours = pool.in_place_scope(|scope| {
        scope.spawn(|_| {
            theirs = Some(others());
            is_done.store(true, Relaxed);
        });
        let ours = own();
        // The scope would sleep at once.
        let mut spinner = Spinner::new();
        while !is_done.load(Relaxed) && spinner.spin() {}
        ours
    });
    (ours, theirs.expect("the scope has ended with no panic"))
}
