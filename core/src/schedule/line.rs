//! A queue by priority, and then by arrival.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};

pub(crate) struct Line<T> {
    /// Those of priority zero, which most are.
    ordinary: VecDeque<T>,
    ranked: BinaryHeap<Ranked<T>>,
    arrivals: u64,
}

struct Ranked<T> {
    rank: (i32, Reverse<u64>),
    item: T,
}

impl<T> Default for Line<T> {
    fn default() -> Self {
        Self {
            ordinary: VecDeque::new(),
            ranked: BinaryHeap::new(),
            arrivals: 0,
        }
    }
}

impl<T> Line<T> {
    #[inline]
    pub(crate) fn push(&mut self, priority: i32, item: T) {
        if priority == 0 {
            self.ordinary.push_back(item);
            // The places ahead were last read by whoever took their jobs.
            if let Some(last) = self.ordinary.back() {
                crate::thread::prefetch(std::ptr::from_ref(last).wrapping_add(4).cast(), 1);
            }
            return;
        }
        self.arrivals += 1;
        let rank = (priority, Reverse(self.arrivals));
        self.ranked.push(Ranked { rank, item });
    }

    /// The next item, and its priority.
    #[inline]
    pub(crate) fn first(&self) -> Option<(i32, &T)> {
        match self.ranked.peek() {
            Some(first) if first.rank.0 > 0 || self.ordinary.is_empty() => {
                Some((first.rank.0, &first.item))
            }
            _ => Some((0, self.ordinary.front()?)),
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        match self.first()?.0 {
            0 => self.ordinary.pop_front(),
            _ => Some(self.ranked.pop()?.item),
        }
    }

    /// The latest item of priority zero.
    pub(crate) fn pop_newest(&mut self) -> Option<T> {
        self.ordinary.pop_back()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.ordinary.len() + self.ranked.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T> Ord for Ranked<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.cmp(&other.rank)
    }
}

impl<T> PartialOrd for Ranked<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Ranked<T> {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl<T> Eq for Ranked<T> {}
