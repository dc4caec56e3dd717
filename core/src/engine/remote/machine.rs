//! A rank's share of a machine that other ranks are on too.

use crate::engine::rank::{CORES, GPUS, Share};
use crate::engine::startup;
use crate::error::warn;
use crate::thread::{self, Location, affinity};
use crate::{Result, gpu};

pub(super) fn share(cores: Share, gpus: Share) {
    if cores.sharers.max(gpus.sharers) > 1 && startup::started().is_some() {
        return warn(
            "the cluster was joined after the first call, so its ranks cannot share out their machine",
        );
    }
    if cores.sharers > 1 {
        // A CPU quota may allow less than the mask does, and is shared too.
        let usable = std::thread::available_parallelism().map_or(1, usize::from);
        let mut own = allowed_cores();
        // With more ranks than cores, the system does better at moving them about.
        if cores.sharers <= own.len() {
            own.sort_by_cached_key(|&core| Location::of(core).0);
            own = own[cores.of(own.len())].to_vec();
            own.sort_unstable();
        }
        CORES.get_or_init(|| (own, cores.of(usable).len()));
        keep_to_share();
    }
    if gpus.sharers > 1 {
        GPUS.get_or_init(|| gpus);
        gpu::share_among(gpus.sharers);
    }
}

/// The cores that this thread may run on now.
pub fn allowed_cores() -> Vec<usize> {
    affinity::of_this_thread()
}

/// Keeps this thread, and those that it starts, on the rank's cores.
pub fn keep_to_share() {
    if let Some((cores, _)) = CORES.get() {
        affinity::pin(affinity::this_thread(), cores);
    }
}

/// Starts a thread on which calls can run.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    let builder = std::thread::Builder::new().name(name.into());
    builder.stack_size(thread::STACK_BYTES).spawn(body)?;
    Ok(())
}

/// Whether every worker of the default context has a call.
pub fn is_busy() -> bool {
    startup::started().is_some_and(|context| {
        let cpu = &context.inner().resources.cpu;
        cpu.running().0 + cpu.queue().len() >= cpu.workers().max(1)
    })
}

/// Whether the rank has several ready calls for each worker, and the next is more urgent than `priority`.
/// With another context or a GPU, it cannot tell that those have enough to do.
pub fn is_busy_above(priority: i32) -> bool {
    const READY_FOR_EACH_WORKER: usize = 4;
    let [context] = &startup::contexts()[..] else {
        return false;
    };
    let resources = &context.inner().resources;
    let (workers, queue) = (resources.cpu.workers(), resources.cpu.queue());
    workers > 0
        && resources.gpus.found() == 0
        && queue.len() >= READY_FOR_EACH_WORKER * workers
        && queue.is_next_above(priority)
}
