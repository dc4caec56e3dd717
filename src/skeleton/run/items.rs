//! Runs a row of items as tasks.
//!
//! The row is cut into one segment for each worker. A worker takes tasks from the front of its own
//! segment and then from the others', so neighbours mostly stay on one core and nobody idles while a
//! task is left. Each segment has its own grain, which whoever finds it wrong rewrites.

use std::hint::black_box;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use variflow_core::engine::{current_width, with_helpers};

use super::clock::Laps;
use super::machine::note_start_up;
use super::{Planner, Route};
use crate::skeleton::plan::{BINS, Machine, Plan, Profile, Sample, Start, Work, Workload, search};

/// A survey leaves at least this many tasks in each segment, so that a cost which sits in 1% of the
/// items is spread over several tasks for each worker.
const SURVEY_TASKS: usize = 512;

/// One rewrite multiplies the grain by at most this, since tiny tasks are timed badly.
const FASTEST_GROWTH: usize = 32;

/// Short tasks cost less than a search, unless this many are left.
const WORTH_A_SEARCH: usize = 128;

type Body<'a> = &'a (dyn Fn(Range<usize>) + Sync);

/// Calls `body` with ranges that are not empty, do not overlap and together make `0..items`.
/// Unsafe code relies on that. If `body` panics, the panic is resumed once no task is running.
pub fn cover(route: Route<'_>, items: usize, body: Body<'_>) {
    match route {
        _ if items == 0 => {}
        Route::Inline => body(0..items),
        Route::Fixed(plan) => {
            Team::new(plan, 0..items, current_width() as usize, body).run();
        }
        Route::Adaptive(planner) => planner.run(|start| match start.plan {
            Plan::Sequential => ((), watch(&planner, &start, body)),
            _ => ((), adapt(&planner, &start, 0..items, body)),
        }),
    }
}

/// Runs sequentially, in growing steps, and hands the rest to the team if it proves dear.
fn watch(planner: &Planner<'_>, start: &Start, body: Body<'_>) -> Sample {
    let (items, patience) = (planner.items, planner.patience(start));
    let (mut done, mut seconds, mut laps) = (0, 0.0, Laps::start());
    for end in [items / 512, items / 64, items / 8, items / 2, items] {
        if end == done {
            continue;
        }
        body(done..end);
        seconds += laps.lap();
        done = end;
        let left = seconds / done as f64 * (items - done) as f64;
        if left > patience && seconds > patience / 4.0 {
            adapt(planner, &Start::BLIND, done..items, body);
            return Sample::Escaped;
        }
    }
    Sample::Mean(seconds / items as f64)
}

fn adapt(planner: &Planner<'_>, start: &Start, items: Range<usize>, body: Body<'_>) -> Sample {
    let (machine, count) = (planner.machine(), items.len());
    let mut plan = start.plan;
    let mut widest = match planner.tuning().has_target() {
        true => usize::MAX,
        false => (count / machine.width / SURVEY_TASKS).max(1),
    };
    if start.survey {
        plan = Plan::Chunked(plan.grain(count).min(widest));
    }
    widest = widest.max(plan.grain(count));

    let mut team = Team::new(plan, items, machine.width, body);
    if team.stride.is_none() {
        let target = planner.tuning().range(&machine);
        team.rewriter = Some(Rewriter {
            planner,
            machine,
            target,
            widest,
        });
    }
    let mut laps = Laps::start();
    let tally = team.run();
    note_start_up(laps.lap() - tally.busiest);

    // What the tasks cost to hand out is not the items' cost.
    let seconds: f64 = tally.seconds.iter().copied().map(f64::from).sum();
    let overhead = machine.task * (tally.tasks + team.stride.map_or(0, |_| count)) as f64;
    let mean = (seconds - overhead).max(seconds / 8.0) / count as f64;
    match team.stride {
        Some(_) => Sample::Mean(mean),
        None => Sample::Full(Work::Items(tally.seconds).with_mean(mean)),
    }
}

/// What a task that does nothing costs.
pub(super) fn empty_task_seconds() -> f64 {
    const TASKS: usize = 64;
    let batch = |_| {
        let team = Team::new(Plan::Parallel, 0..TASKS, 1, &|range| _ = black_box(range));
        team.work(0).busiest / TASKS as f64
    };
    // A clock may be too coarse to see a batch.
    (0..4)
        .map(batch)
        .fold(f64::INFINITY, f64::min)
        .clamp(20e-9, 5e-6)
}

#[repr(align(128))]
struct Segment {
    next: AtomicUsize,
    end: usize,
    grain: AtomicUsize,
}

impl Segment {
    fn take(&self) -> Option<Range<usize>> {
        let grain = self.grain.load(Relaxed);
        let end = |next: usize| next + grain.min(self.end - next);
        let advance = |next| (next < self.end).then(|| end(next));
        let start = self.next.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(start..end(start))
    }
}

struct Team<'a> {
    /// Of items or, with a stride, of the first items of the tasks.
    segments: Vec<Segment>,
    items: Range<usize>,
    stride: Option<usize>,
    body: Body<'a>,
    rewriter: Option<Rewriter<'a>>,
}

impl<'a> Team<'a> {
    fn new(plan: Plan, items: Range<usize>, width: usize, body: Body<'a>) -> Self {
        let (stride, grain) = match plan {
            Plan::Strided(tasks) => (Some(tasks.clamp(1, items.len())), 1),
            _ => (None, plan.grain(items.len())),
        };
        let span = stride.unwrap_or(items.len());
        let tasks = span.div_ceil(grain);
        let segments = tasks.min(width.max(1));
        let edge = |segment: usize| {
            let tasks_before = tasks / segments * segment + segment.min(tasks % segments);
            items.start + span.min(tasks_before.saturating_mul(grain))
        };
        let segment = |segment| Segment {
            next: edge(segment).into(),
            end: edge(segment + 1),
            grain: grain.into(),
        };
        Self {
            segments: (0..segments).map(segment).collect(),
            items,
            stride,
            body,
            rewriter: None,
        }
    }

    fn run(&self) -> Tally {
        let others = || {
            let homes = (1..self.segments.len()).into_par_iter().with_max_len(1);
            let tallies = homes.map(|home| self.work(home));
            tallies.reduce(Tally::default, Tally::merge)
        };
        let (own, others) = with_helpers(|| self.work(0), others);
        own.merge(others.unwrap_or_default())
    }

    fn work(&self, home: usize) -> Tally {
        let close = CloseOnPanic(&self.segments);
        let (mut tally, mut laps) = (Tally::default(), Laps::start());
        let bins_per_item = BINS as f64 / self.items.len() as f64;
        let place = |item: usize| (item - self.items.start) as f64 * bins_per_item;
        let (before, after) = self.segments.split_at(home);
        for segment in after.iter().chain(before) {
            let mut streak = Streak::default();
            while let Some(task) = segment.take() {
                match self.stride {
                    Some(stride) => (task.start..self.items.end)
                        .step_by(stride)
                        .for_each(|item| (self.body)(item..item + 1)),
                    None => (self.body)(task.clone()),
                }
                let seconds = laps.lap();
                tally.add(place(task.start)..place(task.end), seconds);
                if let Some(rewriter) = &self.rewriter
                    && rewriter.review(segment, &task, seconds, &mut streak)
                {
                    tally.busiest += laps.lap();
                }
            }
        }
        std::mem::forget(close);
        tally
    }
}

/// Empties the segments, so that a panic need not wait for all the other items.
struct CloseOnPanic<'a>(&'a [Segment]);

impl Drop for CloseOnPanic<'_> {
    fn drop(&mut self) {
        for segment in self.0 {
            segment.next.store(segment.end, Relaxed);
        }
    }
}

/// A worker's latest tasks in a segment, all of them too short.
#[derive(Default)]
struct Streak {
    tasks: usize,
    items: usize,
    seconds: f64,
    /// Searches in a row that left the grain as it was. Each doubles the wait for the next.
    in_vain: u32,
}

struct Rewriter<'a> {
    planner: &'a Planner<'a>,
    machine: Machine,
    target: Range<f64>,
    /// The grain never grows past this: cheap items say little of those that follow.
    widest: usize,
}

impl Rewriter<'_> {
    /// Rewrites the segment's plan if `task` shows that it is wrong. Returns whether it searched.
    fn review(
        &self,
        segment: &Segment,
        task: &Range<usize>,
        seconds: f64,
        streak: &mut Streak,
    ) -> bool {
        let (grain, left) = (task.len(), segment.end - task.end);
        let in_vain = streak.in_vain;
        let item = if seconds < self.target.start {
            streak.tasks += 1;
            streak.items += grain;
            streak.seconds += seconds;
            if streak.tasks < 4 << in_vain || grain >= self.widest || left / WORTH_A_SEARCH < grain
            {
                return false;
            }
            streak.seconds / streak.items as f64
        } else {
            *streak = Streak {
                in_vain,
                ..Streak::default()
            };
            if seconds < 2.0 * self.target.end || grain == 1 || left == 0 {
                return false;
            }
            seconds / grain as f64
        };

        // The rest of the call is planned as if every segment were like this one.
        let (form, items) = (self.planner.form, left.saturating_mul(self.machine.width));
        let machine = Machine {
            start: 0.0,
            ..self.machine
        };
        let workload = Workload {
            form,
            items,
            work: Work::even(form, item),
            machine,
        };
        let contiguous = |plan| !matches!(plan, Plan::Strided(_));
        let found = search(
            Plan::Chunked(grain),
            &workload,
            self.planner.tuning(),
            contiguous,
        );
        let rewritten = found.parallel.grain(items);
        let rewritten = rewritten
            .min(self.widest)
            .min(grain.saturating_mul(FASTEST_GROWTH));
        segment.grain.store(rewritten, Relaxed);
        let in_vain = if rewritten / 2 < grain {
            (in_vain + 1).min(16)
        } else {
            0
        };
        *streak = Streak {
            in_vain,
            ..Streak::default()
        };
        true
    }
}

#[derive(Default)]
struct Tally {
    /// The time spent in each stretch of the items.
    seconds: Profile,
    tasks: usize,
    /// The time of the worker that had the most.
    busiest: f64,
}

impl Tally {
    /// Shares a task's time among the bins that it spans.
    fn add(&mut self, span: Range<f64>, seconds: f64) {
        self.tasks += 1;
        self.busiest += seconds;
        let [first, last] = [span.start, span.end].map(|edge| (edge as usize).min(BINS - 1));
        if first == last {
            self.seconds[first] += seconds as f32;
            return;
        }
        for bin in first..=last {
            let overlap = span.end.min(bin as f64 + 1.0) - span.start.max(bin as f64);
            self.seconds[bin] += (seconds * overlap / (span.end - span.start)) as f32;
        }
    }

    fn merge(self, other: Self) -> Self {
        Self {
            seconds: std::array::from_fn(|bin| self.seconds[bin] + other.seconds[bin]),
            tasks: self.tasks + other.tasks,
            busiest: self.busiest.max(other.busiest),
        }
    }
}
