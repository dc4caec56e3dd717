//! Borrows any sets of a grid's tiles at once, as the lists that one call takes.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Bound, Range, RangeBounds};

use super::{Matrix, Tiles, invalid};
use crate::Result;

/// A tile's row and column in the grid.
type Place = (usize, usize);

/// Some of the tiles of a [`Tiles`], in an order. No other type can implement it.
///
/// | Written | Tiles |
/// |---|---|
/// | `(2, 3)` | The one in row 2 and column 3 |
/// | `(2, ..)`, `(.., 3)` | A row, from the left; a column, from the top |
/// | `(2.., 1..=3)` | A rectangle, column after column |
/// | `[(0, 0), (1, 1)]`, or a slice or a `Vec` | Those, in that order |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of tiles",
    note = "write `(rows, columns)`, each an index or a range of `usize`; or a list of `(row, column)`"
)]
pub trait TileSet: Places {}

#[diagnostic::do_not_recommend]
impl<S: Places> TileSet for S {}

/// Seals [`TileSet`].
pub trait Places {
    /// An error if one is outside a grid of this many rows and columns.
    fn places(&self, grid: Place) -> Result<Vec<Place>>;
}

/// An index or a range, along one side of the grid.
pub trait Span: fmt::Debug {
    /// `None` if it runs backwards, or past `len`.
    fn within(&self, len: usize) -> Option<Range<usize>>;
}

impl Span for usize {
    fn within(&self, len: usize) -> Option<Range<usize>> {
        (*self..=*self).within(len)
    }
}

macro_rules! spans {
    ($($range:ty),+) => {$(
        impl Span for $range {
            fn within(&self, len: usize) -> Option<Range<usize>> {
                within(self, len)
            }
        }
    )+};
}

spans!(
    Range<usize>,
    std::ops::RangeFrom<usize>,
    std::ops::RangeFull,
    std::ops::RangeInclusive<usize>,
    std::ops::RangeTo<usize>,
    std::ops::RangeToInclusive<usize>
);

fn within(range: &impl RangeBounds<usize>, len: usize) -> Option<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&first) => first,
        Bound::Excluded(before) => before.checked_add(1)?,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(last) => last.checked_add(1)?,
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    (start <= end && end <= len).then_some(start..end)
}

/// The rows and the columns of a rectangle.
fn rectangle((rows, cols): &(impl Span, impl Span), grid: Place) -> Result<[Range<usize>; 2]> {
    match (rows.within(grid.0), cols.within(grid.1)) {
        (Some(rows), Some(cols)) => Ok([rows, cols]),
        _ => Err(invalid(format!(
            "a grid of {} x {} tiles has no ({rows:?}, {cols:?})",
            grid.0, grid.1
        ))),
    }
}

impl<R: Span, C: Span> Places for (R, C) {
    fn places(&self, grid: Place) -> Result<Vec<Place>> {
        let [rows, cols] = rectangle(self, grid)?;
        let column = |col| rows.clone().map(move |row| (row, col));
        Ok(cols.flat_map(column).collect())
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty;)+) => {$(
        impl<$($generics)*> Places for $list {
            fn places(&self, grid: Place) -> Result<Vec<Place>> {
                self.iter().map(|place| rectangle(place, grid).map(|_| *place)).collect()
            }
        }
    )+};
}

lists! {
    [] [Place];
    [] Vec<Place>;
    [const N: usize] [Place; N];
}

impl<S: Places + ?Sized> Places for &S {
    fn places(&self, grid: Place) -> Result<Vec<Place>> {
        S::places(self, grid)
    }
}

impl<T> Tiles<T> {
    /// Lends a [set of tiles](TileSet) to read. It is an error if one is outside the grid.
    pub fn select(&self, set: impl TileSet) -> Result<Vec<&Matrix<T>>> {
        let places = set.places((self.tile_rows(), self.tile_cols()))?;
        Ok(places.into_iter().map(|place| &self[place]).collect())
    }

    /// Lends a [set of tiles](TileSet) to write. It is an error if one is outside the grid, or is
    /// in the set twice.
    pub fn select_mut(&mut self, set: impl TileSet) -> Result<Vec<&mut Matrix<T>>> {
        self.lender().write(set)
    }

    /// Starts to lend several sets at once, some to read and some to write.
    pub fn lender(&mut self) -> TileLender<'_, T> {
        TileLender {
            grid: (self.tile_rows(), self.tile_cols()),
            free: BTreeMap::from([(0, self.all_mut())]),
            read: BTreeMap::new(),
        }
    }
}

/// Lends sets of the tiles of one [`Tiles`], all for the same time. [`Tiles::lender`] gives one.
///
/// A tile can be in any number of sets that are read, or else in one that is written. A set that
/// is refused leaves its tiles free for another. Nothing here waits for a call.
pub struct TileLender<'a, T> {
    grid: Place,
    /// The runs of tiles that are not lent, by the position of the first.
    free: BTreeMap<usize, &'a mut [Matrix<T>]>,
    read: BTreeMap<usize, &'a Matrix<T>>,
}

impl<'a, T> TileLender<'a, T> {
    /// Lends a set to read. It is an error if a tile is outside the grid, or is lent to write.
    pub fn read(&mut self, set: impl TileSet) -> Result<Vec<&'a Matrix<T>>> {
        let positions = self.available(&set, "read")?;
        let lend = |position| match self.read.get(&position) {
            Some(&tile) => tile,
            None => {
                let tile = &*self.take(position);
                self.read.insert(position, tile);
                tile
            }
        };
        Ok(positions.into_iter().map(lend).collect())
    }

    /// Lends a set to write. It is an error if a tile is outside the grid, is lent already, or is in
    /// the set twice.
    pub fn write(&mut self, set: impl TileSet) -> Result<Vec<&'a mut Matrix<T>>> {
        let positions = self.available(&set, "write")?;
        if let Some(&read) = positions.iter().find(|it| self.read.contains_key(it)) {
            return Err(self.refusal(read, "write", "it is lent to read"));
        }
        let mut sorted = positions.clone();
        sorted.sort_unstable();
        if let Some(twice) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(self.refusal(twice[0], "write", "it is in the set twice"));
        }
        Ok(positions.into_iter().map(|it| self.take(it)).collect())
    }

    /// The positions of a set's tiles, if none is lent to write.
    fn available(&self, set: &impl TileSet, purpose: &str) -> Result<Vec<usize>> {
        let position = |(row, col)| match col * self.grid.0 + row {
            at if self.read.contains_key(&at) || self.run_of(at).is_some() => Ok(at),
            at => Err(self.refusal(at, purpose, "it is lent to write")),
        };
        set.places(self.grid)?.into_iter().map(position).collect()
    }

    /// Where the free run that has this position starts.
    fn run_of(&self, position: usize) -> Option<usize> {
        let (&start, run) = self.free.range(..=position).next_back()?;
        (position - start < run.len()).then_some(start)
    }

    /// Cuts a free tile out of its run.
    fn take(&mut self, position: usize) -> &'a mut Matrix<T> {
        let start = self.run_of(position).expect("the tile is free");
        let run = self.free.remove(&start).expect("the run starts there");
        let (before, rest) = run.split_at_mut(position - start);
        let (tile, after) = rest.split_at_mut(1);
        let left = [(start, before), (position + 1, after)].into_iter();
        self.free.extend(left.filter(|(_, run)| !run.is_empty()));
        &mut tile[0]
    }

    fn refusal(&self, position: usize, purpose: &str, why: &str) -> crate::Error {
        let place = (position % self.grid.0, position / self.grid.0);
        invalid(format!("tile {place:?} cannot be lent to {purpose}: {why}"))
    }
}

impl<T> fmt::Debug for TileLender<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TileLender").finish_non_exhaustive()
    }
}
