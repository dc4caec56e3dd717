//! A context's ready jobs: its scheduler, behind the checks that a user's one needs.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::counts::{Counts, NoJob};
use super::stealing::WorkerQueues;
use super::{Eager, Heft, Job, Priority, Scheduler, Stealing, Way};
use crate::thread::{Location, contain};

pub(crate) const MOST_WORKERS: usize = 2047;

pub(crate) struct ReadyQueue {
    scheduler: Box<dyn Scheduler>,
    /// The scheduler's own queues, if it is a built-in one that has one for each worker. They
    /// know their lengths, so that no count need be shared.
    per_worker: Option<Arc<WorkerQueues>>,
    is_built_in: bool,
    /// Of the jobs that any other scheduler has been given.
    counts: Counts,
    /// Jobs that go before the scheduler's: it dropped them, or a waiting thread put them back.
    returned: Mutex<VecDeque<Job>>,
    has_returned: AtomicBool,
}

impl ReadyQueue {
    pub(crate) fn new(scheduler: impl Scheduler) -> Self {
        let any = &scheduler as &dyn Any;
        let heft = any.downcast_ref().map(|Heft(queues)| queues);
        let stealing = any.downcast_ref().map(|Stealing(queues)| queues);
        let per_worker = heft.or(stealing).cloned();
        Self {
            is_built_in: per_worker.is_some() || any.is::<Eager>() || any.is::<Priority>(),
            per_worker,
            scheduler: Box::new(scheduler),
            counts: Counts::default(),
            returned: Mutex::default(),
            has_returned: AtomicBool::new(false),
        }
    }

    /// Whether the scheduler might mean a job for one worker only. No built-in one does.
    #[inline]
    pub(crate) fn may_keep_jobs(&self) -> bool {
        !self.is_built_in
    }

    /// The scheduler's choice, unless it panics.
    pub(crate) fn place(&self, ways: &[Way]) -> Option<usize> {
        contain(|| self.scheduler.place(ways))
    }

    /// `worker` is the one that made the job ready, if a worker did.
    #[inline]
    pub(crate) fn push(&self, job: Job, worker: Option<usize>) {
        if let Some(queues) = &self.per_worker {
            return queues.push(job, worker);
        }
        // If it panics, the job is dropped and so comes back through `rescue`.
        contain(|| self.scheduler.push(job, worker));
        self.counts.add();
    }

    /// Keeps a job that the scheduler has dropped. It is counted already, or is about to be.
    pub(crate) fn rescue(&self, job: Job) {
        let mut returned = self.returned.lock();
        returned.push_back(job);
        self.has_returned.store(true, Release);
        self.counts.note_change();
    }

    /// Takes back a job that [`pop`](Self::pop) gave, to be the next.
    pub(crate) fn put_back(&self, job: Job) {
        self.rescue(job);
        if self.per_worker.is_none() {
            self.counts.add();
        }
    }

    /// The next job for `worker` or, given `None`, for another thread.
    #[inline]
    pub(crate) fn pop(&self, worker: Option<usize>) -> Result<Job, NoJob> {
        let Some(queues) = &self.per_worker else {
            return self.ask_scheduler(worker);
        };
        let job = self.next_returned().or_else(|| queues.pop(worker));
        job.ok_or(NoJob::Empty)
    }

    /// The next job for a thread of the program that has borrowed `slot`.
    #[inline]
    pub(crate) fn pop_in_slot(&self, slot: usize) -> Result<Job, NoJob> {
        let Some(queues) = &self.per_worker else {
            return self.ask_scheduler(None);
        };
        let job = self
            .next_returned()
            .or_else(|| queues.pop_in_place_of(slot));
        job.ok_or(NoJob::Empty)
    }

    /// The worker in whose name such a thread pushes. With the slot it borrows that worker's queue,
    /// so that what it makes ready runs while the data is in its cache, and not after all new calls.
    #[inline]
    pub(crate) fn pusher_in_slot(&self, slot: usize) -> Option<usize> {
        self.per_worker.is_some().then_some(slot)
    }

    /// Takes out the jobs that it holds now, whichever worker they are kept for.
    pub(crate) fn withdraw_all(&self) -> Vec<Job> {
        self.withdraw_for(&|_| true)
    }

    /// Lets any worker have the jobs that are kept for absent ones. Returns whether there were any.
    pub(crate) fn free_stranded(&self, is_absent: &dyn Fn(usize) -> bool) -> bool {
        let jobs = self.withdraw_for(is_absent);
        let has_any = !jobs.is_empty();
        jobs.into_iter().for_each(|job| self.put_back(job));
        has_any
    }

    fn withdraw_for(&self, asks: &dyn Fn(usize) -> bool) -> Vec<Job> {
        let jobs = std::iter::from_fn(|| self.withdraw(asks));
        jobs.take(self.len()).collect()
    }

    fn withdraw(&self, asks: &dyn Fn(usize) -> bool) -> Option<Job> {
        let workers = (0..=MOST_WORKERS).filter(|&worker| asks(worker));
        let mut askers = std::iter::once(None).chain(workers.map(Some));
        let answer = askers.find_map(|asker| match self.pop(asker) {
            Err(NoJob::Kept(_)) => None,
            answer => Some(answer),
        });
        answer?.ok()
    }

    /// Whether `worker` should keep a job that it has just made ready to run next, in place of `next`.
    /// It queues the others in the name of `pusher`.
    #[inline]
    pub(crate) fn lets_keep(
        &self,
        job: &Job,
        next: Option<&Job>,
        [worker, pusher]: [Option<usize>; 2],
    ) -> bool {
        let rank = |job: &Job| (job.priority(), job.cached_on() == worker);
        next.is_none_or(|next| rank(job) > rank(next))
            && !pusher.is_some_and(|own| job.is_for_other_than(own))
            && self.lets_pass(job.priority(), worker)
    }

    #[inline]
    fn lets_pass(&self, priority: i32, worker: Option<usize>) -> bool {
        match &self.per_worker {
            Some(queues) => queues.lets_pass(priority, worker),
            None => contain(|| self.scheduler.lets_pass(priority)) == Some(true),
        }
    }

    /// Whether the next job is known to be more urgent than `priority`.
    pub(crate) fn is_next_above(&self, priority: i32) -> bool {
        let queues = self.per_worker.as_ref();
        queues.is_some_and(|queues| !queues.lets_pass(priority, None))
    }

    /// Whether `worker` has no job of its own, and less than a batch has been submitted.
    #[inline]
    pub(crate) fn has_only_a_trickle(&self, worker: usize) -> bool {
        let queues = self.per_worker.as_ref();
        queues.is_some_and(|queues| queues.has_only_a_trickle(worker))
    }

    /// Whether asking is worth it, for a worker whose `last` answer was this.
    #[inline]
    pub(crate) fn has_job_after(&self, last: NoJob) -> bool {
        match &self.per_worker {
            Some(queues) => !queues.is_empty() || self.has_returned.load(Acquire),
            None => self.counts.has_job_after(last),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match &self.per_worker {
            Some(queues) if self.has_returned.load(Acquire) => {
                queues.len() + self.returned.lock().len()
            }
            Some(queues) => queues.len(),
            None => self.counts.len(),
        }
    }

    /// Notes where a worker is, for those that steal from it.
    pub(crate) fn locate(&self, worker: usize, location: Location) {
        if let Some(queues) = &self.per_worker {
            queues.locate(worker, location);
        }
    }

    fn ask_scheduler(&self, worker: Option<usize>) -> Result<Job, NoJob> {
        let pop = || contain(|| self.scheduler.pop(worker))?;
        self.counts.take(|| self.next_returned().or_else(pop))
    }

    #[inline]
    fn next_returned(&self) -> Option<Job> {
        if !self.has_returned.load(Acquire) {
            return None;
        }
        let mut returned = self.returned.lock();
        let job = returned.pop_front();
        self.has_returned.store(!returned.is_empty(), Release);
        job
    }
}
