//! Which tile has which cells.

use std::ops::Range;

use super::shape::Shape;

/// How a grid is cut. Along each axis the tiles' lengths differ by at most one, longer ones first.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub(super) size: [usize; 3],
    pub(super) counts: [usize; 3],
    pub(super) rim: [usize; 3],
}

impl Cut {
    pub(super) fn index(&self, [x, y, z]: [usize; 3]) -> usize {
        (z * self.counts[1] + y) * self.counts[0] + x
    }

    pub(super) fn place(&self, index: usize) -> [usize; 3] {
        let [across, down, _] = self.counts;
        [index % across, index / across % down, index / across / down]
    }

    pub(super) fn span(&self, axis: usize, tile: usize) -> Range<usize> {
        let (each, longer) = (
            self.size[axis] / self.counts[axis],
            self.size[axis] % self.counts[axis],
        );
        let start = |tile: usize| tile * each + tile.min(longer);
        start(tile)..start(tile + 1)
    }

    /// The place of the tile that has the cell `at`.
    pub(super) fn place_of(&self, at: [usize; 3]) -> [usize; 3] {
        std::array::from_fn(|axis| {
            let (each, longer) = (
                self.size[axis] / self.counts[axis],
                self.size[axis] % self.counts[axis],
            );
            (at[axis] / (each + 1)).max(at[axis].saturating_sub(longer) / each)
        })
    }

    pub(super) fn shape<T>(&self, place: [usize; 3]) -> Option<Shape> {
        let spans: [_; 3] = std::array::from_fn(|axis| self.span(axis, place[axis]));
        Shape::new::<T>(
            spans.clone().map(|it| it.start),
            spans.map(|it| it.len()),
            self.rim,
        )
    }
}
