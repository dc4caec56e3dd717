//! A worker's loop: search for a job, run jobs until there are none, and then sleep.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::streak::Streak;
use super::team;
use super::workers::{SHORT_NANOS, Workers, note_idle};
use crate::platform::usable_cores;
use crate::schedule::{Job, NoJob};
use crate::thread::{self, Location, Spinner};

/// How long the last worker leaves its core to the program before it looks again.
const NAP: Duration = Duration::from_millis(1);

/// A program that makes this many calls in a nap's time is doing little else.
const BURST: u64 = 64;

/// A call under this takes less than handing it over does. After one, a worker that has less than a
/// batch to go on with stays away for `LEAD`, so that it does not take each call as it is made.
const TRIFLING_NANOS: u64 = 500;
const LEAD: Duration = Duration::from_micros(4);

/// How often a sleeper asks again for jobs that its scheduler is keeping.
const KEPT_RETRY: Duration = Duration::from_millis(5);

/// Kept jobs count as stranded when no call has ended for this long, and none is running.
const STRANDED: Duration = Duration::from_millis(100);

struct Worker<'a> {
    workers: &'a Workers,
    index: usize,
    /// Why it got no job the last time.
    last: NoJob,
    /// When it last looked at how many calls the program had made, and that count.
    seen: (Instant, u64),
    /// The count of ended calls when it last asked for kept jobs, and since when it has been that.
    /// `None` once it has found one stranded, since there will be more.
    stalled: Option<(u64, Instant)>,
}

/// The body of a worker's thread.
pub(crate) fn serve(workers: &Workers, index: usize) {
    let mut worker = Worker {
        workers,
        index,
        last: NoJob::Empty,
        seen: (Instant::now(), workers.pending.begun()),
        stalled: Some((u64::MAX, Instant::now())),
    };
    workers.slots.wake_up(index);
    while let Some(job) = worker.search() {
        workers.wake(workers.slots.stop_searching(&|| workers.has_job()));
        let mut leaves_core = worker.run_from(job);
        run_spawned();
        while leaves_core || worker.program_needs_core() {
            std::thread::park_timeout(NAP);
            leaves_core = false;
        }
        workers.slots.start_searching();
    }
}

impl Worker<'_> {
    /// Returns a job with the slot held, unless the context has closed.
    fn search(&mut self) -> Option<Job> {
        let (slots, mut spinner) = (&self.workers.slots, Spinner::new(Spinner::SHORT));
        // With two workers there is no nearer one to prefer.
        if slots.limit() > 2 {
            self.workers.queue.locate(self.index, Location::current());
        }
        loop {
            if self.has_job() && slots.hold(self.index) {
                if let Some(job) = self.pop() {
                    return Some(job);
                }
                slots.release(self.index);
            }
            let has_core = self.index < usable_cores() && usable_cores() > 1;
            if !(has_core && slots.is_open(self.index) && spinner.spin()) {
                self.sleep()?;
                spinner = Spinner::new(Spinner::SHORT);
            }
        }
    }

    /// Runs jobs, and releases the slot. Returns whether it stopped for the program's sake.
    fn run_from(&mut self, first: Job) -> bool {
        let (slots, index) = (&self.workers.slots, self.index);
        let (mut streak, mut job) = (Streak::new(self.workers, Some(index)), first);
        loop {
            let is_trifling = job.is_under(TRIFLING_NANOS);
            let yields = streak.is_due(&job) && {
                streak.flush();
                run_spawned();
                // Any thread may take a job that has been put back.
                let may_yield = job.is_under(SHORT_NANOS) && !self.workers.queue.may_keep_jobs();
                may_yield && self.program_needs_core()
            };
            // The job may have been made after a resize that took this worker away.
            if yields || index >= slots.limit() {
                slots.release(index);
                self.workers.queue.put_back(job);
                self.workers.wake(slots.notify());
                return yields;
            }
            if job.plan().is_provisional {
                streak.reconsider(job);
            } else if job.plan().width == 0 {
                streak.run(job);
            } else if !team::run(self.workers, index, job, &mut streak) {
                return false;
            }
            let mut pop = || match is_trifling && self.workers.queue.has_only_a_trickle(index) {
                true => None,
                false => self.pop(),
            };
            let next = (!slots.is_recalled(index)).then(|| streak.next().or_else(&mut pop));
            let Some(next) = next.flatten() else {
                // First, so that whoever the streak's end wakes finds the slot free.
                slots.release(index);
                drop(streak);
                // On one core, spinning would only keep the submitter from getting ahead.
                let start = (is_trifling && usable_cores() > 1).then(Instant::now);
                while start.is_some_and(|start| start.elapsed() < LEAD) {
                    std::hint::spin_loop();
                }
                return false;
            };
            job = next;
        }
    }

    #[inline]
    fn has_job(&self) -> bool {
        self.workers.queue.has_job_after(self.last)
    }

    #[inline]
    fn pop(&mut self) -> Option<Job> {
        let Workers { queue, slots, .. } = self.workers;
        let answer = queue.pop(Some(self.index));
        self.last = answer.as_ref().err().copied().unwrap_or(NoJob::Empty);
        // Only the scheduler knows which worker it is waiting for, so all of them ask.
        if let NoJob::Kept(pushed) = self.last
            && self.workers.last_wake_all.fetch_max(pushed, SeqCst) < pushed
        {
            (0..slots.limit()).for_each(|other| self.workers.wake(slots.rouse(other)));
        }
        answer.ok()
    }

    /// Returns when it is searching again. `None` ends the thread.
    fn sleep(&mut self) -> Option<()> {
        let (workers, slots, index) = (self.workers, &self.workers.slots, self.index);
        workers.wake(slots.fall_asleep(index, &|| self.has_job()));
        note_idle();
        let mut has_timed_out = false;
        while !slots.is_awake(index) {
            if workers.is_closed.load(SeqCst) {
                return None;
            } else if !self.may_have_kept_job() {
                std::thread::park();
            } else {
                // It misses a wake-up of all workers that comes while it is still awake.
                if !(self.has_job() && slots.is_open(index)) {
                    std::thread::park_timeout(KEPT_RETRY);
                }
                has_timed_out = slots.rouse(index).0.is_some();
            }
        }
        slots.wake_up(index);
        self.last = NoJob::Empty;
        if has_timed_out {
            self.free_stranded();
        }
        Some(())
    }

    /// Whether a queued job could be one that no other worker is given.
    fn may_have_kept_job(&self) -> bool {
        let workers = self.workers;
        workers.queue.may_keep_jobs() && self.index < workers.slots.limit() && workers.has_job()
    }

    /// Gets at the jobs that the scheduler keeps for workers that the context does not have.
    fn free_stranded(&mut self) {
        let (workers, ended) = (self.workers, self.workers.pending.ended());
        match self.stalled {
            Some((before, _)) if before != ended => self.stalled = Some((ended, Instant::now())),
            Some((_, since)) if since.elapsed() < STRANDED => {}
            _ if workers.slots.in_use() > 0 => {}
            _ if workers
                .queue
                .free_stranded(&|index| workers.is_absent(index)) =>
            {
                self.stalled = None;
            }
            _ => {}
        }
    }

    /// Whether this is the last worker of a context that has one for every core, and a thread of
    /// the program is making or running calls at full speed. With both at work one thread would be
    /// preempted, and would hold up all that depends on it.
    fn program_needs_core(&mut self) -> bool {
        let (callers, cores) = (&self.workers.callers, usable_cores());
        if self.index + 1 != cores || self.workers.slots.limit() != cores || cores == 1 {
            return false;
        }
        let now = (Instant::now(), self.workers.pending.begun());
        let (elapsed, made) = (now.0 - self.seen.0, now.1 - self.seen.1);
        let is_burst = made >= BURST && elapsed <= NAP.mul_f64(made as f64 / BURST as f64);
        if made >= BURST || elapsed >= NAP {
            self.seen = now;
        }
        let is_helping =
            callers.is_helping.load(Relaxed) && callers.is_helping.swap(false, Relaxed);
        (is_burst || is_helping)
            && !callers.is_needed.swap(false, SeqCst)
            && callers.asleep.load(SeqCst) == 0
    }
}

/// What a variant has given to `rayon::spawn` is in this thread's pool, which never returns to rayon.
fn run_spawned() {
    thread::contain(|| while rayon::yield_local() == Some(rayon::Yield::Executed) {});
}
