//! What a context has to run calls on, and how busy that is.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::memory::Buffer;
use crate::model::WorkerKind;
use crate::schedule::{CpuExecutor, GpuExecutor, GpuState, Plan};
use crate::thread::Counter;

pub(crate) struct Resources {
    pub(crate) cpu: Arc<dyn CpuExecutor>,
    /// All of the machine's.
    pub(crate) gpus: Arc<dyn GpuExecutor>,
    /// One bit for each GPU that it may use, whether or not there is such a GPU.
    pub(crate) gpu_mask: AtomicU64,
    /// Calls that will be queued for the CPU when their inputs have come from a GPU, or when a
    /// reduction has a copy for them.
    pub(crate) fetching: AtomicUsize,
    /// The estimated nanoseconds of the longer calls that are planned for its workers.
    backlog: Counter,
}

impl Resources {
    pub(crate) fn new(cpu: Arc<dyn CpuExecutor>, gpus: Arc<dyn GpuExecutor>) -> Self {
        Self {
            cpu,
            gpus,
            gpu_mask: AtomicU64::new(0),
            fetching: AtomicUsize::new(0),
            backlog: Counter::default(),
        }
    }

    #[inline]
    pub(crate) fn gpu_mask(&self) -> u64 {
        self.gpu_mask.load(Acquire)
    }

    #[inline]
    pub(crate) fn has_gpus(&self) -> bool {
        self.gpu_mask() != 0 && self.gpus.count() > 0
    }

    /// Its GPUs. This loads the driver, unless it may use none.
    pub(crate) fn own_gpus(&self) -> impl Iterator<Item = &GpuState> + Clone {
        let mask = self.gpu_mask();
        let count = if mask == 0 { 0 } else { self.gpus.count() };
        let own = (0..count).filter(move |index| mask >> index & 1 == 1);
        own.map(|index| self.gpus.gpu(index))
    }

    /// Adds a call to the backlog of where it is to run.
    #[inline]
    pub(crate) fn book(&self, plan: &Plan) {
        match plan.gpu {
            Some(gpu) => self.gpus.book(gpu.into(), plan.booked),
            None if plan.booked != 0 => _ = self.backlog.add(plan.booked),
            None => {}
        }
    }

    #[inline]
    pub(crate) fn unbook(&self, plan: &Plan) {
        match plan.gpu {
            Some(gpu) => self.gpus.gpu(gpu.into()).unbook(plan.booked),
            None if plan.booked != 0 => self.backlog.subtract(plan.booked),
            None => {}
        }
    }

    pub(crate) fn worker_kind(&self, plan: &Plan) -> WorkerKind {
        match (plan.gpu, plan.width) {
            (Some(gpu), _) => WorkerKind::Gpu {
                model: self.gpus.gpu(gpu.into()).model,
            },
            (None, 0) => WorkerKind::Core,
            (None, width) => WorkerKind::Team { width },
        }
    }

    /// The seconds until a worker is free for a new call, and how many calls are ahead of it.
    /// `resting` workers count as running, but are between two calls.
    pub(super) fn cpu_wait(&self, resting: usize) -> (f64, usize) {
        let (workers, backlog) = (self.cpu.workers(), self.backlog.sum());
        // With nothing booked, those that are running are at a short call's end.
        let running = match backlog {
            0 => 0,
            _ => self.cpu.running().0.saturating_sub(resting),
        };
        let ahead = self.cpu.queue().len() + running + self.fetching.load(Relaxed);
        let wait = match workers {
            0 => f64::INFINITY,
            _ if ahead < workers => 0.0,
            _ => {
                // Those that are running are half done, on average.
                let left = 1.0 - 0.5 * workers as f64 / ahead as f64;
                backlog as f64 * 1e-9 * left / workers as f64
            }
        };
        (wait, ahead)
    }

    /// How long copying `buffer` to a GPU or, given `None`, to the host would take.
    pub(super) fn copy_seconds(&self, buffer: &Buffer, to: Option<usize>) -> f64 {
        let from = buffer
            .storage()
            .holder()
            .filter(|_| !buffer.is_valid_on(None));
        let shortfall = buffer.storage().shortfall(to);
        match shortfall.unwrap_or((from, buffer.size())) {
            (_, 0) => 0.0,
            (from, bytes) => self.gpus.copy_seconds(from, to, bytes),
        }
    }

    /// How long until the GPU that is writing `buffer` has done so.
    pub(super) fn seconds_until_written(&self, buffer: &Buffer) -> f64 {
        buffer
            .storage()
            .unfinished_write()
            .map_or(0.0, |(gpu, due)| {
                let finished = self.gpus.gpu(gpu).finished_nanos.load(Relaxed);
                due.saturating_sub(finished) as f64 * 1e-9
            })
    }
}
