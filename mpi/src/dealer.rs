//! Rank 0's count of the items that each skeleton has left, from which all ranks take theirs.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A rank is given one part in so many of its fair share of what is left. It holds two such runs at a
/// time, and items may differ widely in cost.
const PARTS_OF_A_SHARE: usize = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Wish {
    pub(crate) job: u64,
    /// How many items the job has.
    pub(crate) count: usize,
    /// How many the rank wants, at the least and at the most.
    pub(crate) least: usize,
    pub(crate) most: usize,
}

/// The first item that nobody has, by job.
#[derive(Default)]
pub(crate) struct Dealer(HashMap<u64, usize>);

impl Dealer {
    /// Runs get shorter as the job goes on, so that the ranks end together.
    pub(crate) fn deal(&mut self, wish: Wish, ranks: u32) -> Range<usize> {
        let next = self.0.entry(wish.job).or_default();
        let (start, left) = (*next, wish.count.saturating_sub(*next));
        let part = left / (PARTS_OF_A_SHARE * ranks as usize);
        *next += part.min(wish.most).max(wish.least).min(left);
        start..*next
    }

    pub(crate) fn forget(&mut self, job: u64) {
        self.0.remove(&job);
    }
}
