//! Counts the jobs in a scheduler that does not tell its length, so that an empty one is never asked.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::sync::AtomicUsize;

/// Why a worker got no job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NoJob {
    Empty,
    /// The scheduler keeps its jobs for other workers. So many had been pushed before it was asked.
    Kept(usize),
}

#[derive(Default)]
pub(super) struct Counts {
    pushed: AtomicUsize,
    held: AtomicUsize,
    /// A thread takes one of these before it asks.
    unclaimed: AtomicUsize,
}

impl Counts {
    /// The scheduler has been given a job.
    pub(super) fn add(&self) {
        self.held.fetch_add(1, AcqRel);
        self.unclaimed.fetch_add(1, AcqRel);
        self.note_change();
    }

    /// A worker that was refused a job may now get one.
    pub(super) fn note_change(&self) {
        self.pushed.fetch_add(1, AcqRel);
    }

    /// Calls `pop`, unless the scheduler is empty or others are asking for all that it has.
    pub(super) fn take<J>(&self, pop: impl FnOnce() -> Option<J>) -> Result<J, NoJob> {
        let pushed = self.pushed.load(Acquire);
        let claim = |count: usize| count.checked_sub(1);
        let claimed = self.unclaimed.fetch_update(AcqRel, Acquire, claim);
        claimed.map_err(|_| NoJob::Empty)?;
        let job = pop();
        match job {
            Some(_) => self.held.fetch_sub(1, AcqRel),
            None => self.unclaimed.fetch_add(1, AcqRel),
        };
        job.ok_or(NoJob::Kept(pushed))
    }

    /// Whether asking is worth it, for a worker whose `last` answer was this.
    #[inline]
    pub(super) fn has_job_after(&self, last: NoJob) -> bool {
        self.len() > 0 && last != NoJob::Kept(self.pushed.load(Acquire))
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.held.load(Acquire)
    }
}
