//! The executors that a simulation gives the engine. Each only leaves a message for the event loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::call::GPU_MODEL;
use crate::memory::Pool;
use crate::model::Link;
use crate::schedule::{CpuExecutor, GpuExecutor, GpuState, Job, ReadyQueue};
use crate::simulate::machine::GpuFacts;

pub(super) type Inbox = Mutex<Vec<Message>>;

pub(super) enum Message {
    /// These two name a context.
    Queued(usize),
    Resized(usize),
    ForGpu(Job),
    ForLink(Job),
    Fetch(Job),
}

/// One context's cores.
pub(super) struct Cores {
    pub(super) queue: ReadyQueue,
    pub(super) running: AtomicUsize,
    pub(super) teams: AtomicUsize,
    cores: Mutex<Vec<usize>>,
    context: usize,
    inbox: Arc<Inbox>,
}

pub(super) struct Gpus {
    gpus: Vec<(GpuState, Link, GpuFacts)>,
    inbox: Arc<Inbox>,
}

impl Cores {
    pub(super) fn new(context: usize, queue: ReadyQueue, inbox: &Arc<Inbox>) -> Arc<Self> {
        Arc::new(Self {
            queue,
            running: AtomicUsize::new(0),
            teams: AtomicUsize::new(0),
            cores: Mutex::default(),
            context,
            inbox: Arc::clone(inbox),
        })
    }

    /// `worker` is the one that made the job ready, if a worker did.
    pub(super) fn enqueue(&self, job: Job, worker: Option<usize>) {
        self.queue.push(job, worker);
        self.resume();
    }
}

impl CpuExecutor for Cores {
    fn queue(&self) -> &ReadyQueue {
        &self.queue
    }

    fn push(&self, job: Job) {
        self.enqueue(job, None);
    }

    fn rescue(&self, job: Job) {
        self.queue.rescue(job);
        self.resume();
    }

    fn cores(&self) -> Vec<usize> {
        self.cores.lock().clone()
    }

    fn workers(&self) -> usize {
        self.cores.lock().len()
    }

    fn running(&self) -> (usize, bool) {
        (self.running.load(Relaxed), self.teams.load(Relaxed) > 0)
    }

    fn resize(&self, cores: &[usize], _: usize) {
        cores.clone_into(&mut self.cores.lock());
        self.inbox.lock().push(Message::Resized(self.context));
    }

    fn resume(&self) {
        self.inbox.lock().push(Message::Queued(self.context));
    }
}

/// Takes sends and receives as a context's cores take calls.
pub(super) struct Port {
    /// Never used.
    pub(super) queue: ReadyQueue,
    pub(super) inbox: Arc<Inbox>,
}

impl CpuExecutor for Port {
    fn queue(&self) -> &ReadyQueue {
        &self.queue
    }

    fn push(&self, job: Job) {
        self.inbox.lock().push(Message::ForLink(job));
    }

    fn rescue(&self, job: Job) {
        self.push(job);
    }

    fn cores(&self) -> Vec<usize> {
        vec![0]
    }

    fn workers(&self) -> usize {
        1
    }

    fn running(&self) -> (usize, bool) {
        (0, false)
    }

    fn resize(&self, _: &[usize], _: usize) {}

    fn resume(&self) {}
}

impl Gpus {
    pub(super) fn new(
        gpus: impl Iterator<Item = (Arc<Pool>, GpuFacts)>,
        inbox: &Arc<Inbox>,
    ) -> Self {
        let gpu = |(pool, facts): (_, GpuFacts)| {
            let link = Link::assuming(facts.latency, facts.bandwidth);
            (GpuState::new("simulated", GPU_MODEL, pool), link, facts)
        };
        Self {
            gpus: gpus.map(gpu).collect(),
            inbox: Arc::clone(inbox),
        }
    }
}

impl GpuExecutor for Gpus {
    fn count(&self) -> usize {
        self.gpus.len()
    }

    fn found(&self) -> usize {
        self.gpus.len()
    }

    fn gpu(&self, index: usize) -> &GpuState {
        &self.gpus[index].0
    }

    fn copy_seconds(&self, from: Option<usize>, to: Option<usize>, bytes: usize) -> f64 {
        let ends = [from, to].map(|end| end.map(|gpu| &self.gpus[gpu]));
        let are_peers = ends
            .iter()
            .all(|end| end.is_some_and(|gpu| gpu.2.has_peers));
        let [down, up] = ends.map(|end| end.map_or(0.0, |gpu| gpu.1.estimate(bytes as u64)));
        if are_peers { down.max(up) } else { down + up }
    }

    fn bandwidth(&self, gpu: usize) -> f64 {
        self.gpus[gpu].1.bandwidth()
    }

    fn push(&self, job: Job, _: bool) {
        self.inbox.lock().push(Message::ForGpu(job));
    }

    fn fetch(&self, job: Job) {
        self.inbox.lock().push(Message::Fetch(job));
    }

    fn is_busy(&self) -> bool {
        self.gpus.iter().any(|gpu| gpu.0.placed() > 0)
    }
}
