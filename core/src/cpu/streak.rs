//! Runs jobs one after another on a thread that has a slot.

use super::workers::{SHORT_NANOS, Workers};
use crate::graph::Pending;
use crate::schedule::{Job, LONGEST_STREAK, Report, Runner};

/// The ends of calls under this for each worker are added to the context's count in batches of
/// `BATCH`. So long calls write that shared word at about the same rate on any number of cores.
const BATCHED_NANOS: u64 = 10_000;
const BATCH: u64 = 32;

/// The most urgent call that a job makes ready is run next, without going through the queue.
pub(super) struct Streak<'a> {
    workers: &'a Workers,
    /// `None` on a thread of the program.
    worker: Option<usize>,
    /// In whose name it queues the calls that it makes ready.
    pusher: Option<usize>,
    next: Option<Job>,
    length: u32,
    /// Calls that have ended, and that the context's count does not know of yet.
    ended: u64,
    /// The job in hand is being planned again, and has been through the queue already.
    is_reconsidering: bool,
}

impl<'a> Streak<'a> {
    pub(super) fn new(workers: &'a Workers, worker: Option<usize>) -> Self {
        Self {
            workers,
            worker,
            pusher: worker,
            next: None,
            length: 0,
            ended: 0,
            is_reconsidering: false,
        }
    }

    /// On a waiting thread of the program, which has borrowed `slot`.
    pub(super) fn in_slot(workers: &'a Workers, slot: usize) -> Self {
        let mut streak = Self::new(workers, None);
        streak.pusher = workers.queue.pusher_in_slot(slot);
        streak
    }

    /// The successor that has been kept, if any.
    #[inline]
    pub(super) fn next(&mut self) -> Option<Job> {
        self.length = if self.next.is_some() {
            self.length + 1
        } else {
            0
        };
        self.next.take()
    }

    /// Whether to add the ended calls to the context's count before this job runs.
    #[inline]
    pub(super) fn is_due(&self, job: &Job) -> bool {
        let workers = self.workers.slots.limit().max(2) as u64;
        self.ended >= BATCH || !job.is_under(SHORT_NANOS.min(BATCHED_NANOS * workers))
    }

    #[inline]
    pub(super) fn flush(&mut self) {
        if self.ended > 0 {
            self.workers.pending.end(std::mem::take(&mut self.ended));
        }
    }

    /// Runs a serial variant.
    #[inline]
    pub(super) fn run(&mut self, mut job: Job) {
        let outcome = job.run_on_host(self.worker, 0);
        job.report(Report::Ended(outcome, None), Some(self));
    }

    /// Has a provisional plan made again. The job is next if it is still for the CPU.
    pub(super) fn reconsider(&mut self, job: Job) {
        self.is_reconsidering = true;
        job.report(Report::Reconsidered, Some(self));
        self.is_reconsidering = false;
    }

    /// Whether this thread is the kind that may run the job.
    #[inline]
    pub(super) fn suits(&self, job: &Job) -> bool {
        self.worker.is_some() || job.is_under(SHORT_NANOS) && job.plan().suits_callers
    }
}

impl Runner for Streak<'_> {
    fn serves(&self, context: &Pending, gpu: Option<u8>) -> bool {
        gpu.is_none() && std::ptr::eq(context, &*self.workers.pending)
    }

    fn take(&mut self, job: Job) {
        let (queue, names) = (&self.workers.queue, [self.worker, self.pusher]);
        let is_kept = self.is_reconsidering && self.next.is_none()
            || self.length < LONGEST_STREAK
                && self.suits(&job)
                && queue.lets_keep(&job, self.next.as_ref(), names);
        if let Some(job) = if is_kept {
            self.next.replace(job)
        } else {
            Some(job)
        } {
            self.workers.enqueue(job, self.pusher);
        }
    }

    fn counts_end(&mut self) -> bool {
        self.ended += 1;
        true
    }
}

impl Drop for Streak<'_> {
    fn drop(&mut self) {
        if let Some(job) = self.next.take() {
            self.workers.enqueue(job, self.pusher);
        }
        self.flush();
        // A resize to no workers has the queued calls planned again, for a GPU if there is one. It
        // may have missed those that were in this thread's hands.
        if self.workers.slots.limit() == 0 {
            let jobs = self.workers.queue.withdraw_all();
            jobs.into_iter()
                .for_each(|job| job.report(Report::Withdrawn, None));
        }
    }
}
