//! A queue by priority, and then by arrival.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

pub(crate) struct Line<T> {
    waiting: BinaryHeap<Waiting<T>>,
    arrivals: u64,
}

struct Waiting<T> {
    rank: (i32, Reverse<u64>),
    item: T,
}

impl<T> Default for Line<T> {
    fn default() -> Self {
        Self {
            waiting: BinaryHeap::new(),
            arrivals: 0,
        }
    }
}

impl<T> Line<T> {
    pub(crate) fn push(&mut self, priority: i32, item: T) {
        self.arrivals += 1;
        let rank = (priority, Reverse(self.arrivals));
        self.waiting.push(Waiting { rank, item });
    }

    pub(crate) fn first(&self) -> Option<&T> {
        Some(&self.waiting.peek()?.item)
    }

    pub(crate) fn pop(&mut self) -> Option<T> {
        Some(self.waiting.pop()?.item)
    }

    pub(crate) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

impl<T> Ord for Waiting<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.cmp(&other.rank)
    }
}

impl<T> PartialOrd for Waiting<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Waiting<T> {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl<T> Eq for Waiting<T> {}
