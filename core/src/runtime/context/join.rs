//! Shares a piece of work between the thread that has it and its context's cores.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{affinity, default_if_current, install};
use crate::runtime::cpu::Spinner;
use crate::runtime::thread;

/// Runs `own`, and beside it `helpers` on the context's other cores, unless `own` has ended by the
/// time that one of them is free. So `own` must be able to do all of the work.
///
/// Where it may, this thread runs `own` itself. Then the work starts at once, and nobody has to
/// wake this thread at its end.
pub fn with_helpers<A: Send, B: Send>(
    own: impl FnOnce() -> A + Send,
    helpers: impl Fn() -> B + Sync,
) -> (A, Option<B>) {
    // This thread may be on any core, and rayon code on it uses them all.
    let cores = affinity::allowed().len();
    let context = default_if_current().filter(|context| {
        thread::may_run_calls()
            && context.width() as usize >= cores
            && context.core_count() == cores
    });
    let Some(Ok(pool)) = context.map(|context| context.guest_pool(false)) else {
        return install(|| rayon::join(own, || Some(helpers())));
    };
    let mut theirs = None;
    let ours = {
        let mut help = || theirs = Some(catch_unwind(AssertUnwindSafe(&helpers)));
        // SAFETY: it is reached only through the offer, which is emptied before this block ends.
        let help = unsafe { std::mem::transmute::<Help<'_>, Help<'static>>(&mut help) };
        let offer = Offer(Arc::new(Mutex::new(Some(help))));
        let shared = Arc::clone(&offer.0);
        pool.spawn(move || {
            let mut held = shared.lock();
            if let Some(help) = held.take() {
                help();
            }
        });
        own()
    };
    let theirs = theirs.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)));
    (ours, theirs)
}

type Help<'a> = &'a mut (dyn FnMut() + Send);

/// Locked while the help runs. Dropping it withdraws the help, or waits for its end.
///
/// A scope would wait for a free thread even with nothing left for it to do, and the pool's threads
/// may all be waiting for a lock that this one holds.
struct Offer(Arc<Mutex<Option<Help<'static>>>>);

impl Drop for Offer {
    fn drop(&mut self) {
        let mut spinner = Spinner::new();
        while self.0.is_locked() && spinner.spin() {}
        self.0.lock().take();
    }
}
