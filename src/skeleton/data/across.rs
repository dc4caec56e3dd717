//! Skeletons on a cluster. Ranks take runs of the items, and each runs those as it would alone.

use std::ops::Range;

use bytemuck::Pod;
use variflow_mpi::{Cluster, share_out};

use super::divide::Divide;
use super::fold::Fold;
use super::pipeline::{Job, Skeleton};
use super::sealed::Sealed;
use super::source::{Counting, Integer, Items, Mapped, Shared, Zipped};
use crate::skeleton::plan::Form;
use crate::skeleton::run::{Call, Parts, Step};
use crate::{Error, Result};

/// The top of a recursion is divided until there are so many problems for each rank, or so deep.
const PROBLEMS_OF_A_RANK: usize = 64;
const DEEPEST_TOP: usize = 64;

/// The work of a [`Skeleton`] that can run on a cluster. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "this skeleton cannot run across ranks",
    note = "it must be over ranges or shared slices, and its results must be `Pod`",
    note = "a divide-and-conquer's problems must be `Clone + Sync`"
)]
pub trait ClusterJob: Job {
    #[doc(hidden)]
    fn run_across(self, call: &Call, cluster: &Cluster) -> Result<Self::Output>;
}

impl<J: ClusterJob> Skeleton<J> {
    /// Runs it on all the ranks of `cluster`, which take its items as they become free. Every rank
    /// must call this with the same items and functions, and gets the whole result.
    ///
    /// If one of the functions panics on a rank, every rank gets that as an error.
    pub fn run_across(self, cluster: &Cluster) -> Result<J::Output> {
        self.job.run_across(&self.call, cluster)
    }
}

/// Items that every rank can have, and that nothing is lost by leaving.
pub trait Common: Items {}

impl<T: Integer> Common for Counting<T> {}
impl<T: Sync> Common for Shared<'_, T> {}
impl<I: Common, U, F: Fn(I::Item) -> U + Sync> Common for Mapped<I, F> {}
impl<A: Common, B: Common> Common for Zipped<A, B> {}

/// A run of another row's items.
struct Run<'a, I>(&'a I, Range<usize>);

impl<'a, I: Items> Run<'a, I> {
    /// # Safety
    /// No other run has any of these items, and nothing else takes them.
    unsafe fn new(items: &'a I, run: Range<usize>) -> Self {
        assert!(run.end <= items.count());
        Self(items, run)
    }
}

impl<I> Sealed for Run<'_, I> {}

impl<I: Items> Items for Run<'_, I> {
    type Item = I::Item;

    fn count(&self) -> usize {
        self.1.len()
    }

    #[inline(always)]
    unsafe fn take(&self, index: usize) -> I::Item {
        // SAFETY: the caller's promise, and the one made to `new`.
        unsafe { self.0.take(self.1.start + index) }
    }
}

/// Gives `work` runs of `0..count`, and returns all the ranks' results in order.
fn gathered<R: Pod>(
    (call, cluster): (&Call, &Cluster),
    count: usize,
    work: impl Fn(Range<usize>) -> Vec<R>,
) -> Result<Vec<R>> {
    // A result of no size is sent as one byte, so that it is counted.
    let append = |run, bytes: &mut Vec<u8>| match work(run) {
        results if size_of::<R>() == 0 => bytes.resize(bytes.len() + results.len(), 0),
        results => bytes.extend_from_slice(bytemuck::cast_slice(&results)),
    };
    let bytes = share_out(cluster, call.location, count, append)?;
    Ok(match size_of::<R>() {
        0 => vec![R::zeroed(); bytes.len()],
        _ => bytemuck::pod_collect_to_vec(&bytes),
    })
}

impl<I: Common<Item: Pod + Send>> ClusterJob for I {
    fn run_across(self, call: &Call, cluster: &Cluster) -> Result<Vec<I::Item>> {
        // SAFETY: `gathered` gives each index once.
        let map = |run| unsafe { Run::new(&self, run) }.run(call);
        gathered((call, cluster), self.count(), map)
    }
}

impl<I, F> ClusterJob for Fold<I, F>
where
    I: Common<Item: Pod + Send>,
    F: Fn(I::Item, I::Item) -> I::Item + Sync,
{
    fn run_across(self, call: &Call, cluster: &Cluster) -> Result<I::Item> {
        let (items, operation) = (&self.items, &self.operation);
        // SAFETY: `gathered` gives each index once, and no empty run.
        let fold = |run: Range<usize>| unsafe {
            let rest = Run::new(items, run.start + 1..run.end);
            vec![Fold::new(rest, items.take(run.start), operation).run(call)]
        };
        let parts = gathered((call, cluster), items.count(), fold)?;
        Ok(parts.into_iter().fold(self.initial, operation))
    }
}

/// What became of one problem at the top of a recursion.
enum Fate<R> {
    Solved(R),
    /// Into so many of the next level's problems.
    Split(usize),
}

impl<P, S, R, D, C> ClusterJob for Divide<P, D, C>
where
    P: Clone + Send + Sync,
    R: Pod + Send,
    S: Parts<P, R>,
    D: Fn(P) -> Step<S, R> + Sync,
    C: Fn(S::Results) -> R + Sync,
{
    /// Every rank divides the top, level by level, so that no problem need be sent.
    fn run_across(self, call: &Call, cluster: &Cluster) -> Result<R> {
        let (recursion, on) = (&self.recursion, (call, cluster));
        let (mut problems, mut levels) = (vec![self.problem], Vec::new());
        let enough = if cluster.size() == 1 {
            1
        } else {
            PROBLEMS_OF_A_RANK * cluster.size()
        };
        while (1..enough).contains(&problems.len()) && levels.len() < DEEPEST_TOP {
            // A problem that is solved may have cost much, so each is first tried on one rank.
            let attempt = |problem: &P| {
                let result = match (recursion.divide)(problem.clone()) {
                    Step::Solved(result) => Some(result),
                    Step::Split(_) => None,
                };
                let bytes = result.unwrap_or(R::zeroed());
                [&[u8::from(result.is_some())], bytemuck::bytes_of(&bytes)].concat()
            };
            let attempts = |run: Range<usize>| {
                let job = Mapped(super::IntoItems::into_items(&problems[run]), attempt);
                job.run(call).concat()
            };
            let tried = gathered(on, problems.len(), attempts)?;
            let mut next = Vec::new();
            let fate = |(problem, tried): (P, &[u8])| match tried {
                [1, result @ ..] => Fate::Solved(bytemuck::pod_read_unaligned(result)),
                _ => match (recursion.divide)(problem) {
                    Step::Solved(result) => Fate::Solved(result),
                    Step::Split(parts) => {
                        let count = parts.count();
                        parts.solve_in_turn(|part| {
                            next.push(part);
                            R::zeroed()
                        });
                        Fate::Split(count)
                    }
                },
            };
            let tried = problems.into_iter().zip(tried.chunks(1 + size_of::<R>()));
            levels.push(Vec::from_iter(tried.map(fate)));
            problems = next;
        }

        let solve = |it: &P| recursion.run(call.route::<Self>(Form::Tree, 1), it.clone());
        let solve_run = |run: Range<usize>| problems[run].iter().map(solve).collect();
        let mut results = gathered(on, problems.len(), solve_run)?;
        for level in levels.into_iter().rev() {
            let mut below = results.into_iter();
            let result = |fate| match fate {
                Fate::Solved(result) => Some(result),
                Fate::Split(count) => S::results(&mut below, count).map(&recursion.combine),
            };
            results = level.into_iter().filter_map(result).collect();
        }
        results
            .pop()
            .ok_or_else(|| Error::other("the ranks have divided a problem differently"))
    }
}
