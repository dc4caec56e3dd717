//! The brackets of a reduction, and the loops that follow them on the CPU.
//!
//! The items are cut into leaves of `LEAF`, each folded from the left. Neighbouring results are then
//! joined in pairs, round after round, and an odd last one waits for the next round. So any aligned
//! run of 2^k leaves is a subtree, which a task or a GPU's block can fold alone. `reduce.cuh` follows
//! the same brackets.

use std::ops::Range;

use variflow_core::engine::current_width;

use crate::algorithm::host::Threads;
use crate::simd::Arch;
use crate::skeleton::elemental::Identity;
use crate::skeleton::{Element, Elemental, over};

/// The items in a leaf. Results depend on this. The first item starts the fold, so the loop over
/// the other 256 fills whole vector registers.
pub const LEAF: usize = 257;

/// The leaves that are folded without a call or a task between them. A power of two.
const GROUP: usize = 16;

/// With fewer pieces than this for each worker, the work is cut finer.
const PIECES_PER_WORKER: usize = 16;

/// What a reduction combines: a function, and one or two slices of the same length to map with it.
pub trait Terms: Copy + Sync {
    type Term: Element;

    fn count(self) -> usize;
    fn part(self, range: Range<usize>) -> Self;
    fn get(self, index: usize) -> Self::Term;
    fn estimate(self) -> f64;
}

macro_rules! terms {
    ($($T:ident $slice:tt),+) => {
        impl<F, $($T: Element),+> Terms for (F, $(&[$T]),+)
        where
            F: Elemental<Input = ($($T,)+), Output: Element>,
        {
            type Term = F::Output;

            #[inline(always)]
            fn count(self) -> usize {
                self.1.len()
            }

            #[inline(always)]
            fn part(self, range: Range<usize>) -> Self {
                (self.0, $(&self.$slice[range.clone()]),+)
            }

            #[inline(always)]
            fn get(self, index: usize) -> F::Output {
                self.0.apply(($(self.$slice[index],)+))
            }

            fn estimate(self) -> f64 {
                self.0.estimate()
            }
        }
    };
}

terms!(T 1);
terms!(A 1, B 2);

pub fn reduce<G, T: Element>(threads: Threads, op: G, initial: T, x: &[T]) -> T
where
    G: Elemental<Input = (T, T), Output = T>,
{
    Tree { op }.fold(threads, initial, (Identity::new(), x))
}

pub fn map_reduce<G, U: Element>(threads: Threads, op: G, initial: U, x: impl Terms<Term = U>) -> U
where
    G: Elemental<Input = (U, U), Output = U>,
{
    if threads == Threads::One || fills_workers(x.count() / LEAF) {
        return Tree { op }.fold(threads, initial, x);
    }
    // The leaves are too few to share, but the map may be slow enough to need every worker.
    let mapped = over(0..x.count()).map(move |index| x.get(index));
    reduce(threads, op, initial, &mapped.estimate(x.estimate()).run())
}

#[derive(Clone, Copy)]
struct Tree<G> {
    op: G,
}

impl<G: Elemental<Input = (U, U), Output = U>, U: Element> Tree<G> {
    fn fold(self, threads: Threads, initial: U, x: impl Terms<Term = U>) -> U {
        let total = match (threads, x.count() / LEAF) {
            _ if x.count() == 0 => return initial,
            (Threads::One, _) => self.subtree(x),
            (_, leaves) if fills_workers(leaves / GROUP) => self.subtrees::<GROUP>(x),
            (_, leaves) if fills_workers(leaves / 4) => self.subtrees::<4>(x),
            _ => self.subtrees::<1>(x),
        };
        self.op.apply((initial, total))
    }

    /// Folds the runs of `LEAVES` leaves in parallel. It is a const parameter because a plan is
    /// remembered for each type of job, and one for single leaves does not suit groups.
    fn subtrees<const LEAVES: usize>(self, x: impl Terms<Term = U>) -> U {
        let len = LEAVES * LEAF;
        let mut parts = over(0..x.count().div_ceil(len))
            .map(move |run| self.group(x.part(run * len..x.count().min((run + 1) * len))))
            .estimate((x.estimate() + self.op.estimate()) * len as f64)
            .run();
        self.join(&mut parts)
    }

    fn subtree(self, x: impl Terms<Term = U>) -> U {
        if x.count() <= GROUP * LEAF {
            return self.group(x);
        }
        let middle = x.count().div_ceil(LEAF).next_power_of_two() / 2 * LEAF;
        let (left, right) = (x.part(0..middle), x.part(middle..x.count()));
        self.op.apply((self.subtree(left), self.subtree(right)))
    }

    /// Folds from one item to `GROUP` leaves.
    // Inlined, `parts` would be on the stack at every level of `subtree`.
    #[inline(never)]
    fn group(self, x: impl Terms<Term = U>) -> U {
        Arch::widest().vectorize(
            #[inline(always)]
            move || {
                let (count, whole) = (x.count(), x.count() / LEAF);
                let mut parts = [U::zeroed(); GROUP];
                let (fours, _) = parts[..whole].as_chunks_mut::<4>();
                for (four, parts) in fours.iter_mut().enumerate() {
                    *parts = self.four_leaves(x.part(4 * four * LEAF..count).part(0..4 * LEAF));
                }
                let rest = parts[..count.div_ceil(LEAF)].iter_mut().enumerate();
                for (leaf, part) in rest.skip(whole / 4 * 4) {
                    *part = self.leaf(x.part(leaf * LEAF..count.min((leaf + 1) * LEAF)));
                }
                match whole {
                    // With a constant length, the rounds are unrolled.
                    GROUP => self.join(&mut parts),
                    _ => self.join(&mut parts[..count.div_ceil(LEAF)]),
                }
            },
        )
    }

    /// Side by side, since each step of a float's fold must wait for the one before.
    #[inline(always)]
    fn four_leaves(self, x: impl Terms<Term = U>) -> [U; 4] {
        let [mut a, mut b] = [x.get(0), x.get(LEAF)];
        let [mut c, mut d] = [x.get(2 * LEAF), x.get(3 * LEAF)];
        for index in 1..LEAF {
            a = self.op.apply((a, x.get(index)));
            b = self.op.apply((b, x.get(LEAF + index)));
            c = self.op.apply((c, x.get(2 * LEAF + index)));
            d = self.op.apply((d, x.get(3 * LEAF + index)));
        }
        [a, b, c, d]
    }

    #[inline(always)]
    fn leaf(self, x: impl Terms<Term = U>) -> U {
        let mut result = x.get(0);
        // By index, since LLVM does not vectorise a float's `max` over an iterator's pointer.
        for index in 1..x.count() {
            result = self.op.apply((result, x.get(index)));
        }
        result
    }

    #[inline(always)]
    fn join(self, mut parts: &mut [U]) -> U {
        while parts.len() > 1 {
            let (count, pairs) = (parts.len(), parts.len() / 2);
            for pair in 0..pairs {
                parts[pair] = self.op.apply((parts[2 * pair], parts[2 * pair + 1]));
            }
            parts[pairs] = parts[count - 1];
            parts = &mut parts[..count - pairs];
        }
        parts[0]
    }
}

/// Whether so many pieces can be shared evenly among the workers.
fn fills_workers(pieces: usize) -> bool {
    pieces >= PIECES_PER_WORKER * current_width() as usize
}
