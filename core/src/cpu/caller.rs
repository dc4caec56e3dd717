//! Has a thread of the program run calls itself, in the slot of an idle worker.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::slots::Slot;
use super::streak::Streak;
use super::workers::{Workers, note_idle};
use crate::platform::usable_cores;
use crate::schedule::{Job, NoJob};
use crate::thread::{self, Spinner};

/// A waiting thread that has a core to itself spins for this long before it sleeps. It is longer
/// than a worker's, since all that the program does next waits for its wake-up.
const SPIN: Duration = Duration::from_micros(200);

/// A slot, borrowed by a thread that is no worker.
pub(crate) struct Borrowed<'a>(&'a Workers, Slot<'a>);

impl Drop for Borrowed<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let Self(workers, slot) = *self;
        workers.wake(workers.slots.give_back(slot, &|| workers.has_job()));
    }
}

impl Workers {
    /// A slot for one tiny call. Each thread keeps to the one that it found free the last time, so
    /// that threads share no cache line.
    #[inline(always)]
    pub(crate) fn borrow(&self) -> Option<Borrowed<'_>> {
        thread_local!(static LAST: Cell<usize> = const { Cell::new(usize::MAX) });
        let last = LAST.with(Cell::get);
        if last < self.slots.limit()
            && let Some(slot) = self.slots.borrow(last)
        {
            return Some(Borrowed(self, slot));
        }
        let (index, slot) = self.borrow_last()?;
        LAST.with(|last| last.set(index));
        Some(slot)
    }

    /// Runs a job that this thread has just made or, if no slot is free, queues it.
    pub(crate) fn run_now(&self, job: Job) {
        let Some(slot) = self.borrow() else {
            return self.enqueue(job, None);
        };
        let mut streak = Streak::new(self, None);
        streak.run(job);
        drop(slot);
    }

    /// Has a waiting thread run short calls and spin, until `is_done` or it had better sleep.
    pub(crate) fn help(&self, is_done: &dyn Fn() -> bool) {
        let mut spinner = Spinner::new(SPIN);
        let mut spin = |has_helped: bool| {
            if has_helped {
                spinner = Spinner::new(SPIN);
            }
            !is_done() && (has_helped || self.slots.in_use() < usable_cores() && spinner.spin())
        };
        if !thread::may_run_calls() {
            while spin(false) {}
            return;
        }
        self.note_helping();
        let mut last = NoJob::Empty;
        self.slots.start_searching();
        loop {
            let wants_slot = self.teams.load(Relaxed) == 0 && self.queue.has_job_after(last);
            let found = wants_slot.then(|| self.borrow_last()).flatten();
            let found = found.and_then(|slot| {
                let job = self
                    .queue
                    .pop_in_slot(slot.0)
                    .inspect_err(|&why| last = why);
                Some((slot, job.ok()?))
            });
            // A job that this thread cannot take is a worker's, and one may have to be woken.
            let is_anothers = found.is_none() && self.has_job();
            let has_helped = found.is_some();
            if has_helped || is_anothers {
                self.wake(self.slots.stop_searching(&|| self.has_job()));
                if found.is_some_and(|(slot, job)| !self.run_from(slot, job, is_done)) {
                    return;
                }
                self.slots.start_searching();
            }
            if !spin(has_helped) {
                return self.wake(self.slots.stop_searching(&|| self.has_job()));
            }
        }
    }

    /// Runs `sleep`, during which this thread's core is free for a worker.
    pub(crate) fn while_asleep<R>(&self, sleep: impl FnOnce() -> R) -> R {
        self.callers.asleep.fetch_add(1, SeqCst);
        std::sync::atomic::fence(SeqCst);
        if self.has_job() {
            self.need_every_worker();
        }
        note_idle();
        let result = sleep();
        self.callers.asleep.fetch_sub(1, SeqCst);
        self.callers.is_needed.store(false, Relaxed);
        if thread::may_run_calls() {
            self.note_helping();
        }
        result
    }

    /// Lets the workers use the slots that callers have borrowed. A short call whose variant waits
    /// for other calls, from threads of rayon's global pool, would otherwise never end.
    pub(crate) fn take_back_borrowed(&self) {
        if self.teams.load(Relaxed) == 0 {
            (0..self.slots.limit()).for_each(|index| self.slots.mark_overdue(index));
            self.wake(self.slots.reopen(&|| self.has_job()));
        }
    }

    /// Workers are woken from the first up, so the last is the least likely to be wanted.
    #[inline(never)]
    fn borrow_last(&self) -> Option<(usize, Borrowed<'_>)> {
        let mut slots = (0..self.slots.limit()).rev();
        slots.find_map(|index| Some((index, Borrowed(self, self.slots.borrow(index)?))))
    }

    #[inline]
    fn note_helping(&self) {
        if !self.callers.is_helping.load(Relaxed) {
            self.callers.is_helping.store(true, Relaxed);
        }
    }

    /// Returns whether it ran out of jobs, and was not stopped by one that only a worker may run.
    fn run_from(
        &self,
        (index, slot): (usize, Borrowed<'_>),
        first: Job,
        is_done: &dyn Fn() -> bool,
    ) -> bool {
        let (mut streak, mut next) = (Streak::in_slot(self, index), Some(first));
        while let Some(job) = next {
            // The job may have been made after a resize that took this slot away.
            if !streak.suits(&job) || index >= self.slots.limit() {
                self.queue.put_back(job);
                drop(slot);
                self.wake(self.slots.notify());
                return false;
            }
            streak.run(job);
            // The wait may be for the count, so it must be up to date.
            streak.flush();
            self.note_helping();
            if is_done() || self.teams.load(Relaxed) > 0 || index >= self.slots.limit() {
                break;
            }
            next = streak.next().or_else(|| self.queue.pop_in_slot(index).ok());
        }
        drop(slot);
        true
    }
}
