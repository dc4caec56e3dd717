//! Runs a divide-and-conquer as tasks.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use variflow_core::engine::install;

use super::clock::Laps;
use super::{Planner, Route};
use crate::skeleton::plan::{DEEPEST, Plan, Sample, Start, Work, search};

/// A survey divides until there are this many tasks for each worker, were the tree even.
const SURVEY_TASKS: f64 = 256.0;

/// A sequential call looks at the clock on this many levels of its first branch.
const WATCHED_LEVELS: u32 = 8;

/// What a divide-and-conquer makes of one problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step<S, R> {
    /// Its result.
    Solved(R),
    /// Its sub-problems: a pair, or a `Vec`.
    Split(S),
}

/// Sub-problems `P` whose results `R` come back in the same shape: a pair, or a `Vec`.
///
/// No other type can implement it.
pub trait Parts<P, R>: sealed::Sealed<P, R> {
    /// `(R, R)`, or `Vec<R>`.
    type Results;

    #[doc(hidden)]
    fn count(&self) -> usize;
    #[doc(hidden)]
    fn solve_in_turn(self, solve: impl FnMut(P) -> R) -> Self::Results;
    #[doc(hidden)]
    fn solve_at_once(self, solve: impl Fn(P) -> R + Sync) -> Self::Results;
    #[doc(hidden)]
    fn results(from: &mut impl Iterator<Item = R>, count: usize) -> Option<Self::Results>;
}

mod sealed {
    pub trait Sealed<P, R> {}
    impl<P: Send, R: Send> Sealed<P, R> for (P, P) {}
    impl<P: Send, R: Send> Sealed<P, R> for Vec<P> {}
}

impl<P: Send, R: Send> Parts<P, R> for (P, P) {
    type Results = (R, R);

    fn count(&self) -> usize {
        2
    }

    #[inline(always)]
    fn solve_in_turn(self, mut solve: impl FnMut(P) -> R) -> (R, R) {
        (solve(self.0), solve(self.1))
    }

    fn solve_at_once(self, solve: impl Fn(P) -> R + Sync) -> (R, R) {
        rayon::join(|| solve(self.0), || solve(self.1))
    }

    fn results(from: &mut impl Iterator<Item = R>, _: usize) -> Option<(R, R)> {
        from.next().zip(from.next())
    }
}

impl<P: Send, R: Send> Parts<P, R> for Vec<P> {
    type Results = Vec<R>;

    fn count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn solve_in_turn(self, solve: impl FnMut(P) -> R) -> Vec<R> {
        self.into_iter().map(solve).collect()
    }

    fn solve_at_once(self, solve: impl Fn(P) -> R + Sync) -> Vec<R> {
        self.into_par_iter().map(&solve).collect()
    }

    fn results(from: &mut impl Iterator<Item = R>, count: usize) -> Option<Vec<R>> {
        (0..count).map(|_| from.next()).collect()
    }
}

/// The user's two functions.
#[derive(Clone, Copy)]
pub struct Recursion<D, C> {
    pub divide: D,
    pub combine: C,
}

impl<D: Sync, C: Sync> Recursion<D, C> {
    pub fn run<P: Send, S: Parts<P, R>, R: Send>(&self, route: Route<'_>, problem: P) -> R
    where
        D: Fn(P) -> Step<S, R>,
        C: Fn(S::Results) -> R,
    {
        match route {
            Route::Inline => self.sequential(problem),
            Route::Fixed(plan) => install(|| self.to_depth(problem, plan.depth())),
            Route::Adaptive(planner) => planner.run(|start| {
                if start.plan != Plan::Sequential {
                    return self.adapt(&planner, &start, problem);
                }
                let patience = planner.patience(&start);
                let mut watch = Watch {
                    laps: Laps::start(),
                    seconds: 0.0,
                    patience,
                    escaped: false,
                };
                let result = self.watched(&planner, problem, WATCHED_LEVELS, &mut watch);
                let seconds = watch.seconds + watch.laps.lap();
                (
                    result,
                    if watch.escaped {
                        Sample::Escaped
                    } else {
                        Sample::Mean(seconds)
                    },
                )
            }),
        }
    }

    #[inline(always)]
    fn sequential<P, S: Parts<P, R>, R>(&self, problem: P) -> R
    where
        D: Fn(P) -> Step<S, R>,
        C: Fn(S::Results) -> R,
    {
        match (self.divide)(problem) {
            Step::Solved(result) => result,
            Step::Split(parts) => self.two_levels(parts),
        }
    }

    /// A call can cost more than a small problem does, so leaves make none, nor does every
    /// other level.
    #[inline(never)]
    fn two_levels<P, S: Parts<P, R>, R>(&self, parts: S) -> R
    where
        D: Fn(P) -> Step<S, R>,
        C: Fn(S::Results) -> R,
    {
        (self.combine)(parts.solve_in_turn(
            #[inline(always)]
            |part| match (self.divide)(part) {
                Step::Solved(result) => result,
                Step::Split(parts) => (self.combine)(parts.solve_in_turn(
                    #[inline(always)]
                    |part| self.sequential(part),
                )),
            },
        ))
    }

    fn to_depth<P, S: Parts<P, R>, R>(&self, problem: P, depth: u32) -> R
    where
        D: Fn(P) -> Step<S, R>,
        C: Fn(S::Results) -> R,
    {
        if depth == 0 {
            return self.sequential(problem);
        }
        match (self.divide)(problem) {
            Step::Solved(result) => result,
            Step::Split(parts) => {
                (self.combine)(parts.solve_at_once(|part| self.to_depth(part, depth - 1)))
            }
        }
    }

    /// Runs sequentially. Once the first branch has proved dear, its siblings go to the team.
    fn watched<P: Send, S: Parts<P, R>, R: Send>(
        &self,
        planner: &Planner<'_>,
        problem: P,
        levels: u32,
        watch: &mut Watch,
    ) -> R
    where
        D: Fn(P) -> Step<S, R>,
        C: Fn(S::Results) -> R,
    {
        let parts = match (self.divide)(problem) {
            Step::Solved(result) => return result,
            Step::Split(parts) => parts,
        };
        let mut is_first = levels > 0;
        (self.combine)(parts.solve_in_turn(|part| {
            if std::mem::take(&mut is_first) {
                self.watched(planner, part, levels - 1, watch)
            } else if watch.has_run_out() {
                self.adapt(planner, &Start::BLIND, part).0
            } else {
                self.sequential(part)
            }
        }))
    }

    fn adapt<P: Send, S: Parts<P, R>, R: Send>(
        &self,
        planner: &Planner<'_>,
        start: &Start,
        problem: P,
    ) -> (R, Sample)
    where
        D: Fn(P) -> Step<S, R>,
        C: Fn(S::Results) -> R,
    {
        let cut = Cut::new(planner, start);
        let result = install(|| {
            self.measured(
                &cut,
                problem,
                Node {
                    depth: 0,
                    share: 1.0,
                },
            )
        });
        (result, cut.sample())
    }

    fn measured<P, S: Parts<P, R>, R>(&self, cut: &Cut<'_>, problem: P, node: Node) -> R
    where
        D: Fn(P) -> Step<S, R>,
        C: Fn(S::Results) -> R,
    {
        let mut laps = Laps::start();
        let step = match cut.is_below(node) {
            true => Step::Solved(self.sequential(problem)),
            false => (self.divide)(problem),
        };
        let seconds = laps.lap();
        match step {
            Step::Solved(result) => {
                cut.note_task(node, seconds);
                result
            }
            Step::Split(parts) => {
                let child = Node {
                    depth: node.depth + 1,
                    share: node.share / parts.count() as f64,
                };
                let results = parts.solve_at_once(|part| self.measured(cut, part, child));
                laps = Laps::start();
                let result = (self.combine)(results);
                cut.own_tally().seconds += seconds + laps.lap();
                result
            }
        }
    }
}

struct Watch {
    laps: Laps,
    seconds: f64,
    patience: f64,
    escaped: bool,
}

impl Watch {
    fn has_run_out(&mut self) -> bool {
        self.seconds += self.laps.lap();
        self.escaped = self.seconds > self.patience;
        self.escaped
    }
}

#[derive(Clone, Copy)]
struct Node {
    depth: u32,
    /// Its part of the whole problem, if every split were even.
    share: f64,
}

/// Where the tasks of one call begin, and what they have cost.
struct Cut<'a> {
    planner: &'a Planner<'a>,
    depth: AtomicU32,
    /// Cheap tasks say little of the other branches. So however far the depth is rewritten
    /// upwards, a task is at least as deep as this, or has no more than this share.
    coarsest: Node,
    tallies: Vec<Padded>,
}

#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Tally>);

#[derive(Clone, Copy, Default)]
struct Tally {
    seconds: f64,
    share: f64,
    tasks: u64,
    longest: f64,
    /// The sum of the tasks' depths.
    depths: u64,
}

impl<'a> Cut<'a> {
    fn new(planner: &'a Planner<'a>, start: &Start) -> Self {
        let (width, planned) = (planner.machine().width, start.plan.depth().min(DEEPEST));
        Self {
            planner,
            depth: if start.survey { 0 } else { planned }.into(),
            coarsest: Node {
                depth: if start.survey { DEEPEST } else { planned },
                share: (SURVEY_TASKS * width as f64).recip(),
            },
            tallies: (0..width).map(|_| Padded::default()).collect(),
        }
    }

    fn is_below(&self, node: Node) -> bool {
        node.depth >= self.depth.load(Relaxed)
            && (node.depth >= self.coarsest.depth || node.share <= self.coarsest.share)
    }

    fn tally(&self, worker: usize) -> MutexGuard<'_, Tally> {
        let tally = &self.tallies[worker % self.tallies.len()];
        tally.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn own_tally(&self) -> MutexGuard<'_, Tally> {
        self.tally(rayon::current_thread_index().unwrap_or(0))
    }

    fn note_task(&self, node: Node, seconds: f64) {
        let mut tally = self.own_tally();
        let spent_before = tally.seconds;
        *tally = tally.merge(Tally {
            seconds,
            share: node.share,
            tasks: 1,
            longest: seconds,
            depths: node.depth.into(),
        });
        // A worker reviews ever more rarely: when its time doubles, or its count of tasks does.
        let is_due = match tally.tasks.is_power_of_two() {
            true => tally.tasks >= 64 || tally.seconds > 1e-3,
            false => seconds > spent_before.max(1e-3),
        };
        drop(tally);
        if is_due {
            self.review();
        }
    }

    fn review(&self) {
        let (tally, tuning) = (self.total(), self.planner.tuning());
        let workload = self.planner.workload(tally.work());
        let mean = tally.seconds / tally.tasks as f64;
        if !tuning.range(&workload.machine).contains(&mean) {
            let from = Plan::Depth(self.depth.load(Relaxed));
            let found = search(from, &workload, tuning, |_| true);
            self.depth
                .store(found.parallel.depth().min(DEEPEST), Relaxed);
        }
    }

    fn total(&self) -> Tally {
        let tallies = (0..self.tallies.len()).map(|worker| *self.tally(worker));
        tallies.fold(Tally::default(), Tally::merge)
    }

    fn sample(&self) -> Sample {
        Sample::Full(
            Tally {
                share: 1.0,
                ..self.total()
            }
            .work(),
        )
    }
}

impl Tally {
    fn merge(self, other: Self) -> Self {
        Self {
            seconds: self.seconds + other.seconds,
            share: self.share + other.share,
            tasks: self.tasks + other.tasks,
            longest: self.longest.max(other.longest),
            depths: self.depths + other.depths,
        }
    }

    /// The whole tree, if the rest is like the part that has run.
    fn work(self) -> Work {
        let (tasks, share) = (self.tasks.max(1) as f64, self.share.max(1e-15));
        let seconds = self.seconds.max(1e-9) / share;
        let per_level = (tasks / self.depths.max(1) as f64).min(1.0);
        let branching = (tasks / share).powf(per_level).max(1.1);
        let heaviest = (self.longest / seconds)
            .powf(per_level)
            .clamp(branching.recip(), 0.95);
        Work::Tree {
            seconds,
            branching,
            heaviest,
        }
    }
}
