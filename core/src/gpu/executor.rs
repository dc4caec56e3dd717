//! The machine's GPUs, which the first call that has a use for one looks for.

use std::sync::OnceLock;

use once_cell::sync::OnceCell;

use super::device::Gpu;
use super::launch;
use super::service::{BACKGROUND, Service, in_background};
use crate::device::BACK_ENDS;
use crate::graph::Pending;
use crate::memory::{MAX_DEVICES, allow_page_locks};
use crate::model::links;
use crate::schedule::{GpuExecutor, GpuState, Job, Report, Runner};
use crate::variant::Access;
use crate::{Error, ErrorKind, observe, platform, process};

pub(crate) struct Gpus;

/// Launches a job on the thread that made the call, if that cannot block.
pub(crate) struct QuickLaunch;

/// What the settings allow.
pub(crate) struct Limits {
    pub(crate) gpus: usize,
    pub(crate) memory: usize,
    pub(crate) pinned_memory: Option<usize>,
}

/// One GPU at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuStatus {
    /// The model's name.
    pub name: &'static str,
    /// The most bytes that variflow will take on it.
    pub memory_limit: usize,
    /// The bytes that containers and running calls hold, not counting the cache of allocations.
    pub memory_in_use: usize,
    /// The error after which it is no longer used, if there was one.
    pub retired: Option<Error>,
}

static LIMITS: OnceLock<Limits> = OnceLock::new();
static SHARERS: OnceLock<usize> = OnceLock::new();
static GPUS: OnceCell<Vec<Gpu>> = OnceCell::new();

/// To be called before anybody looks for the GPUs.
pub(crate) fn configure(limits: Limits) {
    LIMITS.get_or_init(|| limits);
}

/// Leaves room on each GPU for the other ranks that have it, if so many share them all out.
pub(crate) fn share_among(ranks: usize) {
    SHARERS.get_or_init(|| ranks);
}

#[inline]
fn all() -> &'static [Gpu] {
    GPUS.get_or_init(discover)
}

/// None, if nobody has looked.
pub(crate) fn found() -> &'static [Gpu] {
    GPUS.get().map_or(&[], Vec::as_slice)
}

pub(crate) fn is_discovered() -> bool {
    GPUS.get().is_some()
}

pub(crate) fn status() -> Vec<GpuStatus> {
    let status = all().iter().map(|gpu| GpuStatus {
        name: gpu.name,
        memory_limit: gpu.pool.limit,
        memory_in_use: gpu.pool.in_use(),
        retired: gpu.pool.failure().cloned(),
    });
    status.collect()
}

/// Whether one of our threads may be inside the driver.
pub(crate) fn is_in_use() -> bool {
    let services = found()
        .iter()
        .flat_map(|gpu| [&gpu.stager, &gpu.launcher, &gpu.finisher]);
    services.chain([&BACKGROUND]).any(Service::is_active)
}

/// For a forked child, which has none of the threads and may not use its parent's driver. Returns
/// `false` if a thread was at work.
pub(crate) fn forget_threads() -> bool {
    let services = found()
        .iter()
        .flat_map(|gpu| [&gpu.stager, &gpu.launcher, &gpu.finisher]);
    let were_idle = services.chain([&BACKGROUND]).all(Service::forget_threads);
    for gpu in found().iter().filter(|_| were_idle) {
        let message = "a fork: a child process cannot use a GPU that its parent has used";
        gpu.pool.retire(Error::new(ErrorKind::Device, message));
    }
    were_idle
}

#[cold]
fn discover() -> Vec<Gpu> {
    let Some(limits) = LIMITS.get().filter(|limits| limits.gpus > 0) else {
        return Vec::new();
    };
    let devices = BACK_ENDS.iter().flat_map(|discover| discover());
    let devices: Vec<_> = devices.take(limits.gpus.min(MAX_DEVICES)).collect();
    let ranks = SHARERS.get().copied().unwrap_or(1);
    let sharers = ranks.div_ceil(devices.len().max(1));
    let gpus = devices.into_iter().enumerate().map(|(index, device)| {
        let memory = limits.memory.min(device.memory() / sharers);
        Gpu::new(index, device, memory)
    });
    let gpus: Vec<_> = gpus.collect();
    if !gpus.is_empty() {
        let host_bytes = || platform::get().positive("memoryBytes").unwrap_or(0.0) as usize;
        allow_page_locks(
            limits
                .pinned_memory
                .unwrap_or_else(|| host_bytes() / 4 / ranks),
        );
    }
    observe::found_gpus(gpus.len());
    process::renew_exit_handler();
    gpus
}

impl GpuExecutor for Gpus {
    #[inline]
    fn count(&self) -> usize {
        all().len()
    }

    fn found(&self) -> usize {
        found().len()
    }

    fn gpu(&self, index: usize) -> &GpuState {
        &found()[index]
    }

    fn copy_seconds(&self, from: Option<usize>, to: Option<usize>, bytes: usize) -> f64 {
        let bytes = bytes as u64;
        match [from, to].map(|end| end.map(|index| &found()[index])) {
            [Some(from), Some(to)] if to.device.reaches(&*from.device) => {
                links::between(from.links.place, to.links.place).estimate(bytes)
            }
            [from, to] => {
                let down = from.map_or(0.0, |gpu| gpu.links.download.estimate(bytes));
                down + to.map_or(0.0, |gpu| gpu.links.upload.estimate(bytes))
            }
        }
    }

    fn bandwidth(&self, gpu: usize) -> f64 {
        found()[gpu].links.upload.bandwidth()
    }

    fn push(&self, job: Job, may_block: bool) {
        launch::push(planned_gpu(&job), job, may_block);
    }

    /// No worker waits for a GPU.
    fn fetch(&self, mut job: Job) {
        in_background(|| {
            let mut outcome = Ok(());
            job.operands(|buffer, access, _| {
                if access.reads() && outcome.is_ok() {
                    outcome = buffer.storage().prepare_host(Access::Read);
                }
            });
            job.report(Report::Fetched(outcome), None);
        });
    }

    fn is_busy(&self) -> bool {
        BACKGROUND.is_active() || found().iter().any(|gpu| gpu.placed() + gpu.in_flight() > 0)
    }
}

impl Runner for QuickLaunch {
    fn serves(&self, _: &Pending, gpu: Option<u8>) -> bool {
        gpu.is_some()
    }

    fn take(&mut self, job: Job) {
        launch::launch_if_quick(planned_gpu(&job), job);
    }
}

fn planned_gpu(job: &Job) -> &'static Gpu {
    &found()[usize::from(job.plan().gpu.expect("it is planned for a GPU"))]
}
