//! Runs a parallel variant on workers that it has reserved.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::pools::run_on;
use super::streak::Streak;
use super::workers::Workers;
use crate::schedule::{Job, Plan, Report};
use crate::thread::Spinner;

/// How often a variant that is waiting for workers looks again, once it has stopped spinning.
const POLL: Duration = Duration::from_micros(100);

/// A team that has kept no more than one core busy for this long gives back the others. It may be
/// waiting for something that a queued call does.
const IDLE_TEAM: Duration = Duration::from_secs(1);

/// The slots that a team has borrowed.
struct Reservation<'a> {
    workers: &'a Workers,
    slots: Vec<usize>,
}

/// Runs `job` for the worker `own`, which holds its slot. Returns whether it holds it again.
#[inline(never)]
pub(super) fn run(workers: &Workers, own: usize, mut job: Job, streak: &mut Streak<'_>) -> bool {
    // The thread that has borrowed this slot may be waiting for this very call. Reserving workers
    // could then deadlock, so the variant runs on one thread.
    if workers.slots.is_overdue(own) {
        let outcome = job.run_on_host(Some(own), 1);
        job.report(Report::Ended(outcome, None), Some(streak));
        return true;
    }
    let mut reserved = Reservation::new(workers, own, job.plan());
    let (limit, width) = (
        workers.slots.limit(),
        job.plan().width_on(reserved.slots.len()),
    );
    let pool = (width > 1).then(|| workers.pools(true).take(width, limit, false).ok());
    let (outcome, seconds) = match pool.flatten() {
        Some(pool) => {
            // Waking the team, and being woken by it, can take longer than the variant. A serial
            // variant pays for neither, so both belong in the sample.
            let start = Instant::now();
            let (width, mut busy) = (pool.current_num_threads(), None);
            reserved.keep(width);
            let watch = || {
                workers.staff_pools();
                let before = std::mem::replace(&mut busy, workers.busy_seconds());
                if busy
                    .zip(before)
                    .is_some_and(|(now, before)| now - before < 1.1)
                {
                    reserved.keep(1);
                }
            };
            let code = || job.run_on_host(None, width as u32);
            let outcome = run_on(&pool, code, IDLE_TEAM, watch);
            (outcome, Some(start.elapsed().as_secs_f64()))
        }
        // This thread is a pool of one.
        None => {
            reserved.keep(1);
            (job.run_on_host(Some(own), 1), None)
        }
    };
    drop(reserved);
    let holds = workers.slots.hold(own);
    job.report(Report::Ended(outcome, seconds), Some(streak));
    holds
}

impl<'a> Reservation<'a> {
    /// Recalls every slot, and keeps the first that their workers vacate. A call that runs for
    /// long does not hold the variant up for long: it then starts with fewer.
    fn new(workers: &'a Workers, own: usize, plan: &Plan) -> Self {
        let slots = &workers.slots;
        workers.teams.fetch_add(1, Relaxed);
        let mut this = Self {
            workers,
            slots: Vec::new(),
        };
        let _one_at_a_time = workers.reserving.try_lock().unwrap_or_else(|| {
            // The other variant may be waiting for this very slot.
            slots.release(own);
            workers.wake(slots.reopen(&|| workers.has_job()));
            workers.reserving.lock()
        });
        let (mut spinner, mut since) = (Spinner::new(Spinner::SHORT), None);
        let ready = loop {
            let limit = slots.limit();
            let rotated = (0..limit).map(|step| (own + step) % limit);
            this.slots
                .extend(rotated.filter(|&index| slots.recall(index)));
            slots.release(own);
            this.slots
                .sort_by_cached_key(|&index| !slots.is_vacated(index));
            let ready = this
                .slots
                .iter()
                .take_while(|&&index| slots.is_vacated(index))
                .count();
            let is_out_of_patience = ready > 0
                && since.get_or_insert_with(Instant::now).elapsed() >= plan.patience(ready);
            if ready >= limit.min(plan.width as usize) || is_out_of_patience {
                break ready;
            }
            if !spinner.spin() {
                std::thread::sleep(POLL);
            }
        };
        this.keep(ready.min(plan.width_on(ready)));
        this
    }

    /// Gives back all but so many.
    fn keep(&mut self, count: usize) {
        let workers = self.workers;
        for index in self.slots.drain(count.min(self.slots.len())..) {
            let slot = workers.slots.slot(index);
            workers.wake(workers.slots.give_back(slot, &|| workers.has_job()));
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.keep(0);
        self.workers.teams.fetch_sub(1, Relaxed);
    }
}
