//! Sets of bytes, for copies that are up to date only in places.

use std::ops::Range;

use smallvec::SmallVec;

/// Rising ranges, of which none is empty or touches the next.
#[derive(Clone, Debug, Default)]
pub(super) struct Ranges(SmallVec<[Range<usize>; 1]>);

impl Ranges {
    pub(super) fn of(range: Range<usize>) -> Self {
        let mut set = Self::default();
        set.insert(range);
        set
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().cloned()
    }

    /// What it has of `range`.
    pub(super) fn within(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.0.partition_point(|run| run.end <= range.start);
        let clip = move |run: &Range<usize>| run.start.max(range.start)..run.end.min(range.end);
        let runs = self.0[first..].iter().map(clip);
        runs.take_while(|run| !run.is_empty())
    }

    /// The start of `range`, as far as the set has every byte.
    pub(super) fn front_of(&self, range: Range<usize>) -> Option<Range<usize>> {
        let start = range.start;
        self.within(range).next().filter(|run| run.start == start)
    }

    pub(super) fn covers(&self, range: Range<usize>) -> bool {
        self.front_of(range.clone()) == Some(range)
    }

    /// What it has of `range`, counted from the start of that.
    pub(super) fn cut(&self, range: Range<usize>) -> Self {
        let start = range.start;
        let shift = |run: Range<usize>| run.start - start..run.end - start;
        Self(self.within(range).map(shift).collect())
    }

    /// Adds `other`, which is counted from `start`.
    pub(super) fn paste(&mut self, other: &Self, start: usize) {
        for run in other.iter() {
            self.insert(start + run.start..start + run.end);
        }
    }

    pub(super) fn insert(&mut self, mut range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        let first = self.0.partition_point(|run| run.end < range.start);
        let end = self.0.partition_point(|run| run.start <= range.end);
        for run in self.0.drain(first..end) {
            range = run.start.min(range.start)..run.end.max(range.end);
        }
        self.0.insert(first, range);
    }

    pub(super) fn remove(&mut self, range: Range<usize>) {
        let first = self.0.partition_point(|run| run.end <= range.start);
        let end = self.0.partition_point(|run| run.start < range.end);
        if range.is_empty() || first >= end {
            return;
        }
        let left = [
            self.0[first].start..range.start,
            range.end..self.0[end - 1].end,
        ];
        self.0.drain(first..end);
        let left = left.into_iter().filter(|run| !run.is_empty());
        self.0.insert_many(first, left);
    }

    pub(super) fn subtract(&mut self, other: &Self) {
        other.iter().for_each(|run| self.remove(run));
    }
}
