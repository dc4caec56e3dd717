//! Skeletons on a cluster. Ranks take runs of the items, and each runs those as it would alone.

use std::any::type_name;
use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;
use variflow_core::engine::remote::mix;
use variflow_core::engine::{current_width, install};
use variflow_mpi::{Across, Cluster};

use super::divide::Divide;
use super::fold::{Blocks, Fold, Reproducible, combine, fold_parts, needs_fixed_brackets};
use super::pipeline::{Job, Skeleton};
use super::sealed::Sealed;
use super::source::{Counting, Integer, Items, Mapped, Shared, Zipped};
use crate::skeleton::plan::{Form, Plan};
use crate::skeleton::run::{CallOptions, Parts, Step};
use crate::{Error, Result};

/// The top of a recursion is divided until there are so many problems for each rank, or so deep.
const PROBLEMS_OF_A_RANK: usize = 64;
const DEEPEST_TOP: usize = 64;

/// Every rank holds the whole of a level. So once there are a few problems for each rank, they are not
/// divided into more than so many for each.
const FEW_PROBLEMS: usize = 4;
const MOST_PROBLEMS: usize = 16 * PROBLEMS_OF_A_RANK;

/// The work of a [`Skeleton`] that can run on a cluster. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "this skeleton cannot run across ranks",
    note = "it must be over ranges or shared slices: use `&vec` for a `Vec`",
    note = "its results must be `Pod`: use an array, or a struct that derives `Pod`, for a tuple",
    note = "a divide-and-conquer's problems must be `Clone + Sync`"
)]
pub trait ClusterJob: Job {
    /// Of what the ranks can compare of its items.
    #[doc(hidden)]
    fn items_digest(&self) -> u64 {
        0
    }

    #[doc(hidden)]
    fn run_across(self, call: &CallOptions, ranks: &Across) -> Result<Self::Output>;
}

impl<J: Job> Skeleton<J> {
    /// Runs it on all the ranks of `cluster`, which take its items as they become free. Every rank
    /// must call this with the same items and functions, and gets the whole result.
    ///
    /// If one of the functions panics on a rank, every rank gets that as an error. They cannot use the
    /// cluster themselves, since each rank has its own share of them to run.
    pub fn run_across(self, cluster: &Cluster) -> Result<J::Output>
    where
        J: ClusterJob,
    {
        let job = (type_name::<J>(), self.job.items_digest());
        let ranks = Across::begin(cluster, job, self.call.location)?;
        self.job.run_across(&self.call, &ranks)
    }
}

/// Items that every rank can have, and that nothing is lost by leaving.
pub trait Common: Items {
    /// Of where its ranges start. A slice's elements cannot be looked at.
    fn digest(&self) -> u64 {
        0
    }
}

impl<T: Sync> Common for Shared<'_, T> {}
impl<I: Common, F: Fn(I::Item, I::Item) -> I::Item + Sync> Common for Blocks<'_, I, F> {}

impl<T: Integer> Common for Counting<T> {
    fn digest(&self) -> u64 {
        self.first.widen() as u64
    }
}

impl<I: Common, U, F: Fn(I::Item) -> U + Sync> Common for Mapped<I, F> {
    fn digest(&self) -> u64 {
        self.0.digest()
    }
}

impl<A: Common, B: Common> Common for Zipped<A, B> {
    fn digest(&self) -> u64 {
        mix(self.0.digest(), self.1.digest())
    }
}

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
    ranks: &Across,
    count: usize,
    work: impl Fn(Range<usize>) -> Vec<R>,
) -> Result<Vec<R>> {
    // A result of no size is sent as one byte, so that it is counted.
    let append = |run, bytes: &mut Vec<u8>| match work(run) {
        results if size_of::<R>() == 0 => bytes.resize(bytes.len() + results.len(), 0),
        results => bytes.extend_from_slice(bytemuck::cast_slice(&results)),
    };
    let bytes = ranks.share_out(count, append)?;
    Ok(match size_of::<R>() {
        0 => vec![R::zeroed(); bytes.len()],
        _ => bytemuck::pod_collect_to_vec(&bytes),
    })
}

#[diagnostic::do_not_recommend]
impl<I: Common<Item: Pod + Send>> ClusterJob for I {
    fn items_digest(&self) -> u64 {
        mix(self.digest(), self.count() as u64)
    }

    fn run_across(self, call: &CallOptions, ranks: &Across) -> Result<Vec<I::Item>> {
        // SAFETY: `gathered` gives each index once.
        let map = |run| unsafe { Run::new(&self, run) }.run(call);
        gathered(ranks, self.count(), map)
    }
}

#[diagnostic::do_not_recommend]
impl<I, F> ClusterJob for Fold<I, F>
where
    I: Common<Item: Pod + Send>,
    F: Fn(I::Item, I::Item) -> I::Item + Sync,
{
    fn items_digest(&self) -> u64 {
        self.items.items_digest()
    }

    fn run_across(self, call: &CallOptions, ranks: &Across) -> Result<I::Item> {
        if needs_fixed_brackets(call) {
            return Reproducible(self).run_across(call, ranks);
        }
        let (items, operation) = (&self.items, &self.operation);
        let fold = |run: Range<usize>| {
            let route = call.route::<Self>(Form::Fold, run.len());
            // SAFETY: `gathered` gives each index once, and no empty run.
            let parts = unsafe { fold_parts(&Run::new(items, run), route, operation) };
            Vec::from_iter(parts.into_iter().reduce(operation))
        };
        let parts = gathered(ranks, items.count(), fold)?;
        ranks.everywhere(|| parts.into_iter().fold(self.initial, operation))
    }
}

#[diagnostic::do_not_recommend]
impl<I, F> ClusterJob for Reproducible<I, F>
where
    I: Common<Item: Pod + Send>,
    F: Fn(I::Item, I::Item) -> I::Item + Sync,
{
    fn items_digest(&self) -> u64 {
        self.0.items.items_digest()
    }

    fn run_across(self, call: &CallOptions, ranks: &Across) -> Result<I::Item> {
        let (blocks, call) = Blocks::new(self.0.items, &self.0.operation, call);
        let parts = blocks.run_across(&call, ranks)?;
        ranks.everywhere(|| combine(self.0.initial, parts, &self.0.operation, &call))
    }
}

/// What became of one problem at the top of a recursion.
enum Fate<R> {
    Solved(R),
    /// Into so many of the next level's problems.
    Split(usize),
    /// It is one of the next level's problems itself.
    Whole,
}

impl<R: Pod> Fate<R> {
    /// As it is sent: the number of parts, or `usize::MAX` if it is solved, and then the result.
    const BYTES: usize = size_of::<usize>() + size_of::<R>();

    fn encode(&self) -> Vec<u8> {
        let (parts, result) = match *self {
            Self::Solved(result) => (usize::MAX, result),
            _ => (self.parts(), R::zeroed()),
        };
        [bytemuck::bytes_of(&parts), bytemuck::bytes_of(&result)].concat()
    }

    fn decode(bytes: &[u8]) -> Self {
        let (parts, result) = bytes.split_at(size_of::<usize>());
        match bytemuck::pod_read_unaligned(parts) {
            usize::MAX => Self::Solved(bytemuck::pod_read_unaligned(result)),
            parts => Self::Split(parts),
        }
    }

    fn parts(&self) -> usize {
        match *self {
            Self::Solved(_) => 0,
            Self::Split(count) => count,
            Self::Whole => 1,
        }
    }
}

#[diagnostic::do_not_recommend]
impl<P, S, R, D, C> ClusterJob for Divide<P, D, C>
where
    P: Clone + Send + Sync,
    R: Pod + Send,
    S: Parts<P, R>,
    D: Fn(P) -> Step<S, R> + Sync,
    C: Fn(S::Results) -> R + Sync,
{
    /// Every rank divides the top, level by level, so that no problem need be sent.
    fn run_across(self, call: &CallOptions, ranks: &Across) -> Result<R> {
        let (recursion, size) = (&self.recursion, ranks.size());
        let (mut problems, mut levels) = (vec![self.problem], Vec::new());
        while size > 1
            && (1..PROBLEMS_OF_A_RANK * size).contains(&problems.len())
            && levels.len() < DEEPEST_TOP
        {
            // A problem that is solved may have cost much, so each is first tried on one rank.
            let attempt = |problem: &P| match (recursion.divide)(problem.clone()) {
                Step::Solved(result) => Fate::Solved(result).encode(),
                Step::Split(parts) => Fate::<R>::Split(parts.count()).encode(),
            };
            let attempts = |run: Range<usize>| {
                let job = Mapped(super::IntoItems::into_items(&problems[run]), attempt);
                job.run(call).concat()
            };
            let tried = gathered(ranks, problems.len(), attempts)?;
            let mut fates = Vec::from_iter(tried.chunks(Fate::<R>::BYTES).map(Fate::decode));
            let width = fates.iter().map(Fate::parts).fold(0, usize::saturating_add);
            let unsolved = fates.iter().filter(|fate| fate.parts() > 0).count();
            let is_too_wide = unsolved >= FEW_PROBLEMS * size && width > MOST_PROBLEMS * size;

            let mut next = Vec::new();
            let descend = |(problem, fate): (P, &mut Fate<R>)| match fate {
                Fate::Split(_) if is_too_wide => {
                    next.push(problem);
                    *fate = Fate::Whole;
                }
                Fate::Split(_) => match (recursion.divide)(problem) {
                    Step::Solved(result) => *fate = Fate::Solved(result),
                    Step::Split(parts) => {
                        *fate = Fate::Split(parts.count());
                        parts.solve_in_turn(|part| {
                            next.push(part);
                            R::zeroed()
                        });
                    }
                },
                _ => {}
            };
            ranks.everywhere(|| problems.into_iter().zip(&mut fates).for_each(descend))?;
            levels.push(fates);
            problems = next;
            if is_too_wide {
                break;
            }
        }

        let solve = |it: &P| recursion.run(call.route::<Self>(Form::Tree, 1), it.clone());
        // A problem may be a leaf, which has no use for a second core.
        let is_parallel = current_width() > 1 && call.plan != Some(Plan::Sequential);
        let solve_run = |run: Range<usize>| match &problems[run] {
            run @ [_, _, ..] if is_parallel => {
                install(|| run.par_iter().with_max_len(1).map(solve).collect())
            }
            run => run.iter().map(solve).collect(),
        };
        let results = gathered(ranks, problems.len(), solve_run)?;
        let ascend = |results: Vec<R>, level: Vec<Fate<R>>| {
            let mut below = results.into_iter();
            let result = |fate| match fate {
                Fate::Solved(result) => Some(result),
                Fate::Split(count) => S::results(&mut below, count).map(&recursion.combine),
                Fate::Whole => below.next(),
            };
            level.into_iter().filter_map(result).collect()
        };
        let root = ranks.everywhere(|| levels.into_iter().rfold(results, ascend).pop())?;
        root.ok_or_else(|| Error::other("the ranks have divided a problem differently"))
    }
}
