//! The workers of one context: their queue, their slots and their threads.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::Thread;
use std::time::Duration;

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::pools::Pools;
use super::slots::{Slots, Wake};
use super::threads::Threads;
use crate::graph::Pending;
use crate::schedule::{CpuExecutor, Job, NoJob, ReadyQueue, Report};
use crate::{Error, Result, thread};

/// A thread of the program runs only calls estimated under this, so that its wait ends on time.
pub(super) const SHORT_NANOS: u64 = 500_000;

static WHEN_IDLE: OnceLock<fn()> = OnceLock::new();

/// Has `listener` called whenever a worker or a waiting thread is about to sleep.
pub(crate) fn when_idle(listener: fn()) {
    WHEN_IDLE.get_or_init(|| listener);
}

pub(super) fn note_idle() {
    WHEN_IDLE.get().into_iter().for_each(|listener| listener());
}

pub(crate) struct Workers {
    pub(super) queue: ReadyQueue,
    pub(super) slots: Slots,
    pub(super) pending: Arc<Pending>,
    pub(super) threads: Arc<Threads>,
    pub(super) callers: Callers,
    /// Held by the one parallel variant that is reserving workers.
    pub(super) reserving: Mutex<()>,
    /// How many parallel variants have workers, or wait for some.
    pub(super) teams: AtomicUsize,
    /// How many jobs had been pushed when all workers were last woken for a job kept for one.
    pub(super) last_wake_all: AtomicUsize,
    pub(super) is_closed: AtomicBool,
    has_tried_to_start: AtomicBool,
    roster: Mutex<Roster>,
    serve: fn(&Self, usize),
    this: Weak<Self>,
}

/// What the program's threads are doing, for the worker that shares a core with them. These are only
/// hints: that worker naps for a millisecond at a time, so a change that it misses costs no more.
#[derive(Default)]
pub(super) struct Callers {
    pub(super) asleep: AtomicUsize,
    /// One has lately been waiting for calls, and willing to run them.
    pub(super) is_helping: AtomicBool,
    /// There is a job that none of them will run.
    pub(super) is_needed: AtomicBool,
}

struct Roster {
    /// By the worker's number.
    workers: Vec<Member>,
    /// For parallel variants, which may not wait for calls, and for the program's own rayon code.
    pools: [Arc<Pools>; 2],
}

#[derive(Clone)]
enum Member {
    Unstarted,
    Starting,
    Started(Thread),
    /// The system refused its thread. Its slot stays awake, so that nobody tries to wake it.
    Refused,
}

impl Workers {
    /// None yet. `on_start` runs first on each of its threads, and then `serve` on a worker's.
    pub(crate) fn new(
        context: &str,
        queue: ReadyQueue,
        pending: &Arc<Pending>,
        on_start: impl Fn() + Send + Sync + 'static,
        serve: fn(&Self, usize),
    ) -> Arc<Self> {
        let threads = Threads::new(context, Box::new(on_start));
        let pools = [
            Pools::new(&threads, "team", thread::stay_inside_variant),
            Pools::new(&threads, "rayon", || {}),
        ];
        Arc::new_cyclic(|this| Self {
            queue,
            slots: Slots::default(),
            pending: Arc::clone(pending),
            threads,
            callers: Callers::default(),
            reserving: Mutex::new(()),
            teams: AtomicUsize::new(0),
            last_wake_all: AtomicUsize::new(0),
            is_closed: AtomicBool::new(false),
            has_tried_to_start: AtomicBool::new(false),
            roster: Mutex::new(Roster {
                workers: Vec::new(),
                pools,
            }),
            serve,
            this: this.clone(),
        })
    }

    /// How many threads the program's rayon code gets. This starts none.
    pub(crate) fn width(&self) -> usize {
        let pools = self.pools(thread::is_inside_variant());
        pools.widest(self.slots.limit())
    }

    /// A pool for the program's rayon code, or `None` on a thread that is in one already.
    pub(crate) fn pool(&self, is_shared: bool) -> Result<Option<Arc<ThreadPool>>> {
        let (pools, workers) = (self.pools(thread::is_inside_variant()), self.slots.limit());
        match pools.has_this_thread() {
            true => Ok(None),
            false => pools.take(workers, workers, is_shared).map(Some),
        }
    }

    /// For a thread that has been waiting for rayon code for a while.
    pub(crate) fn staff_pools(&self) {
        self.pools(true).staff();
        self.pools(false).staff();
    }

    /// How long its threads have been on a core in all, where the system tells.
    pub(crate) fn busy_seconds(&self) -> Option<f64> {
        self.threads.busy_seconds()
    }

    /// Has the last worker stop leaving its core to the program.
    #[inline]
    pub(crate) fn need_every_worker(&self) {
        let is_needed = &self.callers.is_needed;
        if !is_needed.load(Relaxed) && !is_needed.swap(true, SeqCst) {
            let last = self.slots.limit().wrapping_sub(1);
            if let Some(Member::Started(thread)) = self.roster.lock().workers.get(last)
                && self.slots.is_awake(last)
            {
                thread.unpark();
            }
        }
    }

    /// For a waiter that has seen no call end for a while: tries again for refused threads.
    pub(crate) fn retry_refused(&self) {
        let capacity = self.slots.capacity();
        let is_refused = |&index: &usize| {
            let mut roster = self.roster.lock();
            let member = roster.workers.get_mut(index);
            let refused = member.filter(|member| matches!(member, Member::Refused));
            refused.map(|member| *member = Member::Unstarted).is_some()
        };
        if self.has_job() {
            (0..capacity)
                .filter(is_refused)
                .for_each(|index| self.wake_thread(index));
        }
    }

    /// Ends the threads. No call may be pending.
    pub(crate) fn close(&self) {
        self.is_closed.store(true, SeqCst);
        let roster = self.roster.lock();
        roster.pools.iter().for_each(|pools| pools.close());
        for member in &roster.workers {
            if let Member::Started(thread) = member {
                thread.unpark();
            }
        }
    }

    /// For a forked child, which has none of the threads. Returns `false` if one had a lock.
    pub(crate) fn forget_threads(&self) -> bool {
        let Some(mut roster) = self.roster.try_lock() else {
            return false;
        };
        roster.workers.clear();
        for pools in &mut roster.pools {
            std::mem::forget(std::mem::replace(pools, pools.renewed()));
        }
        self.slots.reset();
        self.callers.asleep.store(0, Relaxed);
        self.threads.forget()
    }

    pub(super) fn pools(&self, for_variants: bool) -> Arc<Pools> {
        Arc::clone(&self.roster.lock().pools[usize::from(!for_variants)])
    }

    #[inline]
    pub(super) fn has_job(&self) -> bool {
        self.queue.has_job_after(NoJob::Empty)
    }

    /// `worker` is the one that made the job ready, if a worker did.
    #[inline]
    pub(super) fn enqueue(&self, job: Job, worker: Option<usize>) {
        let is_short = job.is_under(SHORT_NANOS);
        self.queue.push(job, worker);
        self.wake(self.slots.notify());
        if !is_short || self.callers.asleep.load(Relaxed) > 0 {
            self.need_every_worker();
        }
    }

    #[inline]
    pub(super) fn wake(&self, wake: Wake) {
        if let Wake(Some(index)) = wake {
            self.wake_thread(index);
        }
    }

    #[cold]
    fn wake_thread(&self, mut index: usize) {
        while let Err(error) = self.unpark_or_start(index)
            && let Wake(Some(next)) = self.do_without(index, &error)
        {
            index = next;
        }
    }

    fn unpark_or_start(&self, index: usize) -> Result<()> {
        let mut roster = self.roster.lock();
        if roster.workers.len() <= index {
            roster.workers.resize(index + 1, Member::Unstarted);
        }
        if let Member::Started(thread) = &roster.workers[index] {
            let thread = thread.clone();
            drop(roster);
            thread.unpark();
            return Ok(());
        }
        roster.workers[index] = Member::Starting;
        drop(roster);
        let mut started = self.start(index);
        // Calls fail without the first worker, and threads that are ending may soon make room for
        // it: those of a pool that turned out too wide, say.
        let mut pauses = [1, 4, 16, 64, 256].map(Duration::from_millis).into_iter();
        let is_first = !self.has_tried_to_start.swap(true, Relaxed);
        while is_first
            && started.is_err()
            && let Some(pause) = pauses.next()
        {
            std::thread::sleep(pause);
            started = self.start(index);
        }
        started
    }

    /// A worker is a rayon pool of one thread, which runs our loop. So a call is never a job that
    /// another thread could steal into the middle of its own, and a `par_iter` inside a serial
    /// variant stays on the one core that the variant was given.
    fn start(&self, index: usize) -> Result<()> {
        let this = self.this.upgrade().expect("it is borrowed, so alive");
        let pool = ThreadPoolBuilder::new()
            .num_threads(1)
            .spawn_handler(|duty| {
                let spawned = self.threads.spawn("worker", index, || duty.run());
                spawned.map_err(std::io::Error::other)
            });
        let pool = pool.build();
        let pool = pool.map_err(|error| Error::new(crate::ErrorKind::Io, error.to_string()))?;
        pool.spawn(move || {
            this.roster.lock().workers[index] = Member::Started(std::thread::current());
            (this.serve)(&this, index);
        });
        Ok(())
    }

    /// Goes on with the other workers. With none at all, the queued calls fail.
    fn do_without(&self, index: usize, error: &Error) -> Wake {
        self.slots.wake_up(index);
        let mut roster = self.roster.lock();
        let limit = self.slots.limit().min(roster.workers.len());
        let has_thread = |other: &usize| {
            *other != index
                && matches!(
                    roster.workers[*other],
                    Member::Starting | Member::Started(_)
                )
        };
        if (0..limit).any(|other| has_thread(&other)) {
            roster.workers[index] = Member::Refused;
            drop(roster);
            // Trying each of the others in turn would fail in the same way.
            let others = (0..self.slots.limit()).filter(|&other| self.is_started(other));
            others.for_each(|other| self.wake(self.slots.rouse(other)));
            return self.slots.stop_searching(&|| false);
        }
        roster.workers[index] = Member::Unstarted;
        drop(roster);
        for job in self.queue.withdraw_all() {
            job.report(Report::Ended(Err(error.clone()), None), None);
        }
        self.slots.fall_asleep(index, &|| self.has_job())
    }

    /// Whether the context has no such worker, or no thread for it.
    pub(super) fn is_absent(&self, index: usize) -> bool {
        index >= self.slots.limit()
            || matches!(self.roster.lock().workers.get(index), Some(Member::Refused))
    }

    fn is_started(&self, index: usize) -> bool {
        matches!(
            self.roster.lock().workers.get(index),
            Some(Member::Started(_))
        )
    }
}

impl CpuExecutor for Workers {
    fn queue(&self) -> &ReadyQueue {
        &self.queue
    }

    fn push(&self, job: Job) {
        self.enqueue(job, None);
    }

    fn rescue(&self, job: Job) {
        self.queue.rescue(job);
        self.wake(self.slots.notify());
    }

    fn cores(&self) -> Vec<usize> {
        self.threads.cores()
    }

    #[inline]
    fn workers(&self) -> usize {
        self.slots.limit()
    }

    fn running(&self) -> (usize, bool) {
        (self.slots.in_use(), self.teams.load(Relaxed) > 0)
    }

    fn resize(&self, cores: &[usize], workers: usize) {
        self.threads.move_to(cores);
        self.slots.set_limit(workers);
        // A job may have been kept for a worker that is new.
        self.last_wake_all.store(0, SeqCst);
    }

    fn resume(&self) {
        self.wake(self.slots.reopen(&|| self.has_job()));
    }
}
