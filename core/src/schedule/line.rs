//! A queue by priority, and then by arrival.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};

/// Once in so many items, one that has been overtaken goes first, so that it cannot starve.
const FAIRNESS: u32 = 16;

pub(crate) struct Line<T> {
    /// Those of priority zero, which most are.
    ordinary: VecDeque<T>,
    /// Others of priority zero, which go before those.
    ahead: VecDeque<T>,
    overtakings: u32,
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
            ahead: VecDeque::new(),
            overtakings: 0,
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

    /// [`push`](Self::push), but with a priority of zero it overtakes what was pushed that way.
    #[inline]
    pub(crate) fn push_ahead(&mut self, priority: i32, item: T) {
        match priority {
            0 => self.ahead.push_back(item),
            _ => self.push(priority, item),
        }
    }

    /// The next item, and its priority.
    #[inline]
    pub(crate) fn first(&self) -> Option<(i32, &T)> {
        let plain = match self.is_ahead_next() {
            true => self.ahead.front(),
            false => self.ordinary.front(),
        };
        match self.ranked.peek() {
            Some(first) if first.rank.0 > 0 || plain.is_none() => Some((first.rank.0, &first.item)),
            _ => Some((0, plain?)),
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        match self.first()?.0 {
            0 if self.is_ahead_next() => {
                self.overtakings += u32::from(!self.ordinary.is_empty());
                self.ahead.pop_front()
            }
            0 => {
                self.overtakings = 0;
                self.ordinary.pop_front()
            }
            _ => Some(self.ranked.pop()?.item),
        }
    }

    #[inline]
    fn is_ahead_next(&self) -> bool {
        !self.ahead.is_empty() && (self.overtakings < FAIRNESS || self.ordinary.is_empty())
    }

    /// The latest item of priority zero, in a line with none ahead.
    pub(crate) fn pop_newest(&mut self) -> Option<T> {
        self.ordinary.pop_back()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.ordinary.len() + self.ahead.len() + self.ranked.len()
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

#[cfg(test)]
mod tests {
    use super::*;

    /// No program can say which worker's queue its calls go to, so this fills one by hand.
    #[test]
    fn items_ahead_go_after_urgent_ones_and_starve_no_others() {
        let mut line = Line::default();
        line.push(-1, 300);
        (100..102).for_each(|item| line.push(0, item));
        (0..20).for_each(|item| line.push_ahead(0, item));
        line.push(1, 200);
        let expected = [200..201, 0..16, 100..101, 16..20, 101..102, 300..301];
        let order = Vec::from_iter(std::iter::from_fn(|| line.pop()));
        assert_eq!(order, Vec::from_iter(expected.into_iter().flatten()));
    }
}
