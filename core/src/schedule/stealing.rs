//! A queue for each worker, from which the others steal.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::{Job, Line};
use crate::thread::Location;

/// Below every priority.
const EMPTY: i64 = i64::MIN;

/// A worker takes this many submitted calls at once if each is under `BATCHED_NANOS`. One at a time,
/// it would pull the queue's cache line from the submitter for every call.
const BATCH: usize = 32;
const BATCHED_NANOS: u64 = 2_000;

/// Once in so many jobs a worker prefers a submitted one to its own, so that those cannot starve.
const FAIRNESS: usize = 16;

/// Once in so many it prefers another worker's, since that one may be absent or in a long call.
const ROUND: usize = 64;

/// A worker with jobs of its own compares their priority with this many other workers', in rotation.
const COMPARED: usize = 4;

/// The order in which a worker runs its own jobs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// By priority, then successors, and then oldest first. A job goes to the worker whose cache has its data.
    Priority,
    NewestFirst,
}

pub(crate) struct WorkerQueues {
    order: Order,
    /// Jobs that no worker made ready.
    submitted: Queue,
    /// By the worker's number. It grows to the highest number seen.
    workers: boxcar::Vec<Queue>,
    has_priorities: AtomicBool,
}

struct Queue {
    jobs: CachePadded<Jobs>,
    /// The first job's priority. Searching workers read it, so it is written only when it changes.
    top: CachePadded<AtomicI64>,
}

#[derive(Default)]
struct Jobs {
    line: Mutex<Line<Job>>,
    len: AtomicUsize,
    /// These two are the worker's own: how often it has come for a job, and its last [`Location`].
    visits: AtomicUsize,
    location: AtomicU64,
}

impl Queue {
    fn new() -> Self {
        Self {
            jobs: CachePadded::default(),
            top: CachePadded::new(AtomicI64::new(EMPTY)),
        }
    }

    #[inline]
    fn top(&self) -> i64 {
        self.top.load(Acquire)
    }

    #[inline]
    fn change<R>(&self, change: impl FnOnce(&mut Line<Job>) -> R) -> R {
        let mut line = self.jobs.line.lock();
        let result = change(&mut line);
        self.jobs.len.store(line.len(), Relaxed);
        let top = line.first().map_or(EMPTY, |first| first.0.into());
        if self.top() != top {
            self.top.store(top, Release);
        }
        result
    }

    fn location(&self) -> Location {
        Location(self.jobs.location.load(Relaxed))
    }
}

impl WorkerQueues {
    pub(super) fn new(order: Order) -> Self {
        Self {
            order,
            submitted: Queue::new(),
            workers: boxcar::Vec::new(),
            has_priorities: AtomicBool::new(false),
        }
    }

    /// `worker` is the one that made the job ready, if a worker did.
    #[inline]
    pub(super) fn push(&self, job: Job, worker: Option<usize>) {
        let (priority, cached_on) = match self.order {
            Order::Priority => (job.priority(), job.cached_on()),
            Order::NewestFirst => (0, None),
        };
        if priority != 0 && !self.has_priorities.load(Relaxed) {
            self.has_priorities.store(true, Relaxed);
        }
        // A lone worker has everything in its cache, and keeps the order of arrival.
        let cached = cached_on.filter(|_| self.workers.count() > 1);
        let cached = cached.and_then(|worker| self.workers.get(worker));
        let queue = cached.or_else(|| Some(self.of(worker?)));
        let queue = queue.unwrap_or(&self.submitted);
        // A successor's inputs have just been written, so it runs while they are in a cache.
        queue.change(
            |line| match worker.is_some() && self.order == Order::Priority {
                true => line.push_ahead(priority, job),
                false => line.push(priority, job),
            },
        );
    }

    pub(super) fn pop(&self, worker: Option<usize>) -> Option<Job> {
        self.pop_for(worker, true)
    }

    /// The next job for another thread that stands in for `worker`. It may stop after any job, so it
    /// takes no batch.
    pub(super) fn pop_in_place_of(&self, worker: usize) -> Option<Job> {
        self.pop_for(Some(worker), false)
    }

    #[inline]
    fn pop_for(&self, worker: Option<usize>, takes_batch: bool) -> Option<Job> {
        let own = worker.map(|worker| self.of(worker));
        loop {
            let source = self.source(own)?;
            let job = match own {
                Some(own) if std::ptr::eq(source, own) => own.change(|line| self.next_own(line)),
                Some(own) if takes_batch && std::ptr::eq(source, &self.submitted) => {
                    self.next_submitted(own)
                }
                _ => source.change(Line::pop),
            };
            if job.is_some() {
                return job;
            }
        }
    }

    /// Whether a job of this priority comes before those that `worker` could take instead.
    #[inline]
    pub(super) fn lets_pass(&self, priority: i32, worker: Option<usize>) -> bool {
        let own = worker.map(|worker| self.of(worker));
        let has_priorities = priority != 0 || self.has_priorities.load(Relaxed);
        self.order == Order::NewestFirst
            || !has_priorities
            || self
                .source(own)
                .is_none_or(|next| next.top() <= i64::from(priority))
    }

    #[inline]
    pub(super) fn has_only_a_trickle(&self, worker: usize) -> bool {
        self.of(worker).top() == EMPTY
            && self.submitted.top() != EMPTY
            && self.submitted.jobs.len.load(Relaxed) < BATCH
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all().all(|queue| queue.top() == EMPTY)
    }

    pub(super) fn len(&self) -> usize {
        self.all().map(|queue| queue.jobs.len.load(Relaxed)).sum()
    }

    pub(super) fn locate(&self, worker: usize, location: Location) {
        self.of(worker).jobs.location.store(location.0, Relaxed);
    }

    /// The queue to take from next, unless all are empty.
    #[inline]
    fn source<'a>(&'a self, own: Option<&'a Queue>) -> Option<&'a Queue> {
        let (mut best, mut visits) = (&self.submitted, 0);
        if let Some(own) = own {
            visits = own.jobs.visits.load(Relaxed) + 1;
            own.jobs.visits.store(visits, Relaxed);
            let (mine, submitted) = (own.top(), best.top());
            if mine > submitted || mine == submitted && !visits.is_multiple_of(FAIRNESS) {
                best = own;
            }
        }
        if best.top() == EMPTY {
            return self.victim(own);
        }
        if visits % ROUND == ROUND - 1
            && let Some(other) = self.workers.get(visits / ROUND % self.workers.count())
            && other.top() >= best.top()
        {
            best = other;
        }
        if self.has_priorities.load(Relaxed) {
            let count = self.workers.count();
            let others = (0..COMPARED.min(count)).map(|step| (visits * COMPARED + step) % count);
            for other in others.filter_map(|index| self.workers.get(index)) {
                if other.top() > best.top() {
                    best = other;
                }
            }
        }
        Some(best)
    }

    /// The queue with the most urgent job and, among equals, the nearest.
    fn victim(&self, own: Option<&Queue>) -> Option<&Queue> {
        let here = own.map(Queue::location);
        let distance = |queue: &Queue| here.map(|here| here.distance(queue.location()));
        let queues = self.all().filter(|queue| queue.top() != EMPTY);
        queues.max_by_key(|queue| (queue.top(), Reverse(distance(queue))))
    }

    #[inline]
    fn next_own(&self, line: &mut Line<Job>) -> Option<Job> {
        match self.order {
            Order::Priority => line.pop().inspect(|_| {
                if let Some((_, next)) = line.first() {
                    next.prefetch();
                }
            }),
            Order::NewestFirst => line.pop_newest(),
        }
    }

    /// Submitted jobs start in the order of their arrival, so they pass through the back of the
    /// worker's own queue, where an earlier batch may be.
    ///
    /// They move under both locks, so a worker that is about to sleep sees them in one of the two.
    fn next_submitted(&self, own: &Queue) -> Option<Job> {
        self.submitted.change(|submitted| {
            let first = submitted.pop()?;
            let is_alone = !first.is_under(BATCHED_NANOS) || submitted.is_empty();
            if self.order == Order::NewestFirst || is_alone && own.top() == EMPTY {
                return Some(first);
            }
            own.change(|line| {
                let (mut next, mut moved) = (Some(first), 0);
                while let Some(job) = next {
                    moved += 1;
                    let has_room = moved < BATCH && job.is_under(BATCHED_NANOS);
                    line.push(job.priority(), job);
                    next = has_room.then(|| submitted.pop()).flatten();
                }
                line.pop()
            })
        })
    }

    fn all(&self) -> impl Iterator<Item = &Queue> {
        let workers = self.workers.iter().map(|(_, queue)| queue);
        std::iter::once(&self.submitted).chain(workers)
    }

    #[inline]
    fn of(&self, worker: usize) -> &Queue {
        // Far more than any context has. A scheduler that wraps this one may pass any number.
        const MOST: usize = 1 << 16;
        loop {
            match self.workers.get(worker % MOST) {
                Some(queue) => return queue,
                None => self.grow(worker % MOST),
            }
        }
    }

    #[cold]
    fn grow(&self, worker: usize) {
        let _one_at_a_time = self.submitted.jobs.line.lock();
        while self.workers.count() <= worker {
            self.workers.push(Queue::new());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No program can put its workers on cores of its choice, so this sets their places by hand.
    #[test]
    fn a_thief_goes_to_its_sibling_then_its_cache_then_its_node() {
        let queues = WorkerQueues::new(Order::Priority);
        let places = [(0, 0, 0), (8, 8, 1), (0, 0, 0), (4, 4, 0), (1, 0, 0)];
        for (worker, (core, cache, node)) in places.into_iter().enumerate() {
            queues.locate(worker, Location::new(core, cache, node));
        }
        (1..5).for_each(|worker| queues.of(worker).top.store(0, Relaxed));
        for nearest in [2, 4, 3, 1] {
            let victim = queues.victim(Some(queues.of(0))).unwrap();
            assert!(std::ptr::eq(victim, queues.of(nearest)));
            victim.top.store(EMPTY, Relaxed);
        }
    }
}
