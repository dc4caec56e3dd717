//! A context, and the state of it that its calls use.

use std::fmt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::accounts::Accounts;
use super::current;
use super::gates::Gates;
use super::machine::Machine;
use crate::cpu::{self, Workers};
use crate::graph::{OpenWriters, Pending};
use crate::hypervisor::Sample;
use crate::observe::{self, ContextId};
use crate::plan::Resources;
use crate::schedule::{CpuExecutor, Job, ReadyQueue, Report};
use crate::thread::Epoch;
use crate::variant::Processor;

/// A share of the machine: some cores and GPUs, with a scheduler and workers of its own.
///
/// Two libraries that each work in a context do not fight over the machine, and containers pass
/// between them as usual. Clones are the same context. When the last one is dropped and its calls
/// have finished, its threads end and its cores go back to the default context.
#[derive(Clone)]
pub struct Context(pub(in crate::engine) Arc<Inner>);

/// Kept alive by the program and by pending calls, but not by the context's own threads.
pub(crate) struct Inner {
    pub(in crate::engine) name: String,
    pub(in crate::engine) machine: Arc<Machine>,
    /// Its place among the machine's contexts. The default one's is zero.
    pub(super) number: u64,
    pub(crate) resources: Resources,
    pub(crate) pending: Arc<Pending>,
    pub(in crate::engine) open_writers: OpenWriters,
    pub(in crate::engine) gates: Gates,
    pub(in crate::engine) accounts: Accounts,
    /// The same as `resources.cpu`, unless that is simulated.
    threads: Option<Arc<Workers>>,
    /// One bit for each GPU that it has had a call on.
    pub(super) used_gpus: AtomicU64,
    has_had_gpus: AtomicBool,
    /// Changes before and after each resize.
    epoch: Epoch,
    /// Calls that need a GPU, while it has none.
    parked: Mutex<Vec<Job>>,
    /// How many calls had ended when a submitter last gave up waiting for room, under the hard
    /// bound and under the soft one.
    pub(in crate::engine) stuck_at: [AtomicU64; 2],
    /// The same for its wait for memory, and the bytes that are allowed until another call ends.
    pub(in crate::engine) allowance: Mutex<(u64, usize)>,
    /// Whether a thread is timing that wait on behalf of futures.
    pub(in crate::engine) is_watched: AtomicBool,
}

/// What a context has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Size {
    pub(super) workers: usize,
    pub(super) gpu_mask: u64,
}

impl Context {
    /// The name that it was built with. The default context's is `default`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How many calls it runs at once on the CPU.
    pub fn workers(&self) -> usize {
        self.0.resources.cpu.workers()
    }

    /// The cores that its threads run on, as the operating system numbers them.
    pub fn core_ids(&self) -> Vec<usize> {
        self.0.resources.cpu.cores()
    }

    /// The numbers of its GPUs. This loads the driver, if there is one.
    pub fn gpus(&self) -> Vec<usize> {
        self.0.resources.own_gpus().map(|gpu| gpu.index).collect()
    }

    /// A context with threads of its own, and no cores until the machine grants it some.
    pub(in crate::engine) fn real(machine: &Arc<Machine>, name: String, queue: ReadyQueue) -> Self {
        let (number, pending) = (machine.next_number(), Arc::default());
        Self(Arc::new_cyclic(|this: &Weak<Inner>| {
            let this = this.clone();
            let adopt = move || current::adopt_thread(&this, number == 0);
            let threads = Workers::new(&name, queue, &pending, adopt, cpu::serve);
            let mut inner = Inner::new(machine, number, name, threads.clone(), pending);
            inner.threads = Some(threads);
            inner
        }))
    }

    /// The same on simulated cores. It is never handed to the program.
    pub(crate) fn simulated(
        machine: &Arc<Machine>,
        name: String,
        cpu: Arc<dyn CpuExecutor>,
    ) -> Self {
        let number = machine.next_number();
        Self(Arc::new(Inner::new(
            machine,
            number,
            name,
            cpu,
            Arc::default(),
        )))
    }

    #[inline(always)]
    pub(crate) fn inner(&self) -> &Inner {
        &self.0
    }

    #[inline(always)]
    pub(in crate::engine) fn threads(&self) -> &Workers {
        let threads = self.0.threads.as_deref();
        threads.expect("the program has no simulated context")
    }
}

impl Inner {
    fn new(
        machine: &Arc<Machine>,
        number: u64,
        name: String,
        cpu: Arc<dyn CpuExecutor>,
        pending: Arc<Pending>,
    ) -> Self {
        Self {
            name,
            machine: Arc::clone(machine),
            number,
            resources: Resources::new(cpu, Arc::clone(&machine.gpus)),
            pending,
            open_writers: OpenWriters::default(),
            gates: Gates::default(),
            accounts: Accounts::default(),
            threads: None,
            used_gpus: AtomicU64::new(0),
            has_had_gpus: AtomicBool::new(false),
            epoch: Epoch::default(),
            parked: Mutex::default(),
            stuck_at: [u64::MAX; 2].map(AtomicU64::new),
            allowance: Mutex::new((u64::MAX, 0)),
            is_watched: AtomicBool::new(false),
        }
    }

    /// A simulated context's calls are neither traced nor among the program's errors.
    #[inline]
    pub(in crate::engine) fn is_real(&self) -> bool {
        self.threads.is_some()
    }

    pub(in crate::engine) fn id(&self) -> ContextId {
        ContextId::new(self.number, &self.name)
    }

    pub(in crate::engine) fn next_serial(&self) -> Option<u64> {
        self.is_real().then(observe::next_serial)?
    }

    #[inline]
    pub(in crate::engine) fn epoch(&self) -> u16 {
        self.epoch.get()
    }

    /// Whether its calls must pass its gate to this GPU.
    pub(in crate::engine) fn shares_gpu(&self, gpu: u8) -> bool {
        if self.used_gpus.load(Relaxed) >> gpu & 1 == 0 {
            self.used_gpus.fetch_or(1 << gpu, Relaxed);
            self.machine.review_claim(self);
        }
        self.accounts.is_on() || self.machine.is_contested(gpu)
    }

    /// Whether a call that needs a GPU should wait for one, and not fail.
    pub(in crate::engine) fn expects_gpus(&self) -> bool {
        let expects = self.has_had_gpus.load(Relaxed) || self.accounts.promises(Processor::Gpu);
        expects && self.resources.gpus.count() > 0
    }

    /// Keeps a call until the context has a GPU again.
    pub(in crate::engine) fn park(&self, job: Job) {
        let mut parked = self.parked.lock();
        if self.resources.gpu_mask() == 0 {
            return parked.push(job);
        }
        drop(parked);
        job.report(Report::Withdrawn, None);
    }

    pub(in crate::engine) fn is_idle(&self) -> bool {
        self.resources.cpu.queue().len() + self.resources.cpu.running().0 == 0
    }

    /// Whether it has calls that no worker of its own will ever take, and none that is running.
    pub(in crate::engine) fn is_starved(&self) -> bool {
        let cpu = &self.resources.cpu;
        let waiting = match cpu.queue().len() {
            0 => !self.parked.lock().is_empty() && !self.accounts.promises(Processor::Gpu),
            _ => cpu.workers() == 0 && !self.accounts.promises(Processor::Cpu),
        };
        waiting && cpu.running().0 == 0
    }

    pub(in crate::engine) fn has_work(&self) -> bool {
        self.pending.count() > 0 || self.accounts.guests() > 0
    }

    /// What its hypervisor sees of it.
    pub(in crate::engine) fn sample(&self) -> Sample {
        let cpu = &self.resources.cpu;
        let (workers, queued, (running, has_team)) =
            (cpu.workers(), cpu.queue().len(), cpu.running());
        let (busy_gpus, on_gpus) = self.gates.census();
        let (parked, fetching) = (
            self.parked.lock().len(),
            self.resources.fetching.load(Relaxed),
        );
        let has_guests = self.accounts.guests() > 0;
        // Rayon code uses all the cores that it is given.
        let is_wide = has_guests || has_team;
        Sample {
            has_work: self.has_work() || running > 0,
            busy_cores: if is_wide { workers } else { running },
            busy_gpus,
            ready: match is_wide {
                true => usize::MAX,
                false => running + queued + fetching + on_gpus + parked,
            },
            starves: [workers == 0 && (queued > 0 || has_guests), parked > 0],
            needs_its_cores: has_guests,
        }
    }

    pub(super) fn size(&self) -> Size {
        Size {
            workers: self.resources.cpu.workers(),
            gpu_mask: self.resources.gpu_mask(),
        }
    }

    /// Changes what it has. This runs none of the user's code, so it may be done under a lock.
    pub(super) fn set_size(&self, cores: &[usize], size: Size) {
        self.epoch.change(|| {
            self.resources.gpu_mask.store(size.gpu_mask, SeqCst);
            self.has_had_gpus.fetch_or(size.gpu_mask != 0, Relaxed);
            self.resources.cpu.resize(cores, size.workers);
        });
    }

    /// Has the calls that wait planned again, where going from `old` to `new` may change a plan.
    pub(super) fn adapt(&self, old: Size, new: Size) {
        self.report_size(new);
        let gained_gpus = new.gpu_mask & !old.gpu_mask != 0;
        let mut jobs = Vec::new();
        if gained_gpus {
            jobs.append(&mut self.parked.lock());
        }
        if new.gpu_mask != old.gpu_mask {
            jobs.append(&mut self.gates.withdraw());
        }
        let has_gpus = new.gpu_mask != 0 && self.resources.gpus.found() > 0;
        if has_gpus && (gained_gpus || new.workers < old.workers) {
            jobs.append(&mut self.withdraw_queued());
        }
        self.resources.cpu.resume();
        jobs.into_iter()
            .for_each(|job| job.report(Report::Withdrawn, None));
    }

    /// To be called after queueing a call for the CPU that was planned in `epoch` and could use a
    /// GPU. A resize may have missed it on its way, and left it where there are no cores.
    pub(in crate::engine) fn move_stranded_calls(&self, epoch: u16) {
        if self.epoch.differs_from(epoch)
            && self.resources.cpu.workers() == 0
            && self.resources.has_gpus()
        {
            let jobs = self.withdraw_queued().into_iter();
            jobs.for_each(|job| job.report(Report::Withdrawn, None));
        }
    }

    /// Has every call that waits, for a worker or for a GPU, planned again.
    pub(crate) fn replan_all(&self) {
        let mut jobs = std::mem::take(&mut *self.parked.lock());
        jobs.append(&mut self.gates.withdraw());
        jobs.append(&mut self.withdraw_queued());
        jobs.into_iter()
            .for_each(|job| job.report(Report::Withdrawn, None));
    }

    fn withdraw_queued(&self) -> Vec<Job> {
        self.resources.cpu.queue().withdraw_all()
    }

    fn report_size(&self, Size { workers, gpu_mask }: Size) {
        if self.is_real() {
            let gpus = (0..self.resources.gpus.found()).filter(|gpu| gpu_mask >> gpu & 1 == 1);
            observe::resize(&self.id(), workers, gpus.count());
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(threads) = &self.threads {
            threads.close();
        }
        self.report_size(Size {
            workers: 0,
            gpu_mask: 0,
        });
        self.machine.release(self.number).finish();
    }
}

/// Equal to its clones only.
impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("name", &self.name())
            .field("workers", &self.workers())
            .field("core_ids", &self.core_ids())
            .finish_non_exhaustive()
    }
}
