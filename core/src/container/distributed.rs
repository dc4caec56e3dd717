//! Containers that have a [`Home`], for a cluster's back end. Only the owner makes their elements.

use bytemuck::Pod;

use super::grid::{HaloGrid, HaloGridBuilder};
use super::matrix::area;
use super::{Matrix, Operand, Scalar, Tiles, Vector, invalid, try_zeros};
use crate::engine::remote;
use crate::memory::{Buffer, Home, HostBlock, Slab};
use crate::variant::Access;
use crate::{Error, ErrorKind, Result};

/// A vector whose element at each index is `element(index)`.
pub fn vector<T: Pod>(
    home: Home,
    len: usize,
    element: impl FnMut(usize) -> T,
) -> Result<Vector<T>> {
    around(home, len, || Ok(HostBlock::new(filled(len, element)?)))
}

/// A scalar that holds `value`.
pub fn scalar<T: Pod>(home: Home, value: T) -> Result<Scalar<T>> {
    vector(home, 1, |_| value).map(Scalar::around)
}

/// A dense matrix whose elements are `element(row, col)`.
pub fn matrix<T: Pod>(
    home: Home,
    rows: usize,
    cols: usize,
    element: impl FnMut(usize, usize) -> T,
) -> Result<Matrix<T>> {
    let values = vector(home, area(rows, cols)?, by_columns(rows, element))?;
    Matrix::from_vector(rows, cols, values)
}

/// The same in tiles, with a home for each, column after column. A rank's tiles share one allocation.
pub fn tiles<T: Pod>(
    homes: Vec<Home>,
    rows: usize,
    cols: usize,
    size: usize,
    mut element: impl FnMut(usize, usize) -> T,
) -> Result<Tiles<T>> {
    area(rows, cols)?;
    if size == 0 || homes.len() != rows.div_ceil(size) * cols.div_ceil(size) {
        return Err(invalid("each tile needs one home".into()));
    }
    let down = rows.div_ceil(size);
    let corner = |place: usize| (place % down * size, place / down * size);
    let shape = |(top, left): (usize, usize)| (size.min(rows - top), size.min(cols - left));
    let own = (0..homes.len()).filter(|&place| homes[place].is_here());
    let elements = own
        .clone()
        .map(|it| shape(corner(it)))
        .map(|it| it.0 * it.1);
    let mut slab = Slab::new::<T>(own.count(), elements.sum()).ok_or_else(|| {
        let message = format!("cannot allocate this rank's tiles of a {rows} x {cols} matrix");
        Error::new(ErrorKind::OutOfMemory, message)
    })?;
    let tile = |(place, home)| {
        let ((top, left), (height, width)) = (corner(place), shape(corner(place)));
        let element = by_columns(height, |row, col| element(top + row, left + col));
        let make = || Ok(slab.block([&*filled(height * width, element)?].into_iter()));
        Matrix::from_vector(height, width, around(home, height * width, make)?)
    };
    let tiles = homes.into_iter().enumerate().map(tile);
    Ok(Tiles::around(
        rows,
        cols,
        size,
        tiles.collect::<Result<_>>()?,
    ))
}

/// The grid that `builder` describes, on one of so many ranks. `homes` is given the number of tiles
/// along each axis, and the tile and the length of each buffer.
pub fn grid<T: Pod, const D: usize>(
    builder: &HaloGridBuilder<T, D>,
    ranks: usize,
    homes: impl FnOnce([usize; D], &[(usize, usize)]) -> Result<Vec<Home>>,
    value: impl FnMut([usize; D]) -> T,
) -> Result<HaloGrid<T, D>> {
    builder.build_on(ranks.max(1), homes, value)
}

/// What can be gathered and released: any [`Operand`], or a [`HaloGrid`].
pub trait Data: sealed::Visit {}

impl<D: sealed::Visit + ?Sized> Data for D {}

mod sealed {
    use super::{Access, Buffer, HaloGrid, Operand, Pod};

    pub trait Visit {
        /// As [`Operand::buffers`].
        fn visit(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access));
    }

    impl<O: Operand + ?Sized> Visit for O {
        fn visit(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
            self.buffers(access, visit);
        }
    }

    impl<T: Pod, const D: usize> Visit for HaloGrid<T, D> {
        fn visit(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
            self.tiles().for_each(|tile| tile.buffers(access, visit));
        }
    }
}

/// Those of `data`'s buffers that are distributed.
pub fn buffers(data: &(impl Data + ?Sized)) -> Vec<Buffer> {
    let mut buffers = Vec::new();
    data.visit(Access::Read, &mut |buffer, _| {
        buffers.extend(buffer.home().map(|_| buffer.clone()));
    });
    buffers
}

/// Whether `data` lives on more than one rank.
pub fn is_spread(data: &(impl Data + ?Sized)) -> bool {
    let (mut first, mut is_spread) = (None, false);
    data.visit(Access::Read, &mut |buffer, _| {
        let owner = buffer.home().map(Home::owner);
        is_spread |= owner.is_some_and(|owner| *first.get_or_insert(owner) != owner);
    });
    is_spread
}

/// Has every rank but the owner drop its copy of `data`, once the calls so far are done with it. It
/// does nothing to data that is not distributed.
#[track_caller]
pub fn release(data: &mut (impl Data + ?Sized)) -> Result<()> {
    let mut buffers = Vec::new();
    data.visit(Access::ReadWrite, &mut |buffer, access| {
        buffers.extend(
            buffer
                .home()
                .filter(|_| access.writes())
                .map(|_| buffer.clone()),
        );
    });
    // SAFETY: a call that was given `data` could write each of them.
    unsafe { remote::release(&buffers) }
}

/// `make` gives `len` elements of `T`.
fn around<T: Pod>(
    home: Home,
    len: usize,
    make: impl FnOnce() -> Result<HostBlock>,
) -> Result<Vector<T>> {
    Buffer::at_home::<T>(home, len, make).map(Vector::around)
}

fn filled<T: Pod>(len: usize, mut element: impl FnMut(usize) -> T) -> Result<Vec<T>> {
    let mut values = try_zeros(len)?;
    let places = values.iter_mut().enumerate();
    places.for_each(|(index, value)| *value = element(index));
    Ok(values)
}

/// For indices that come in order, from zero. It saves a division for each.
fn by_columns<T>(
    rows: usize,
    mut element: impl FnMut(usize, usize) -> T,
) -> impl FnMut(usize) -> T {
    let (mut row, mut col) = (0, 0);
    move |_| {
        let value = element(row, col);
        (row, col) = if row + 1 == rows {
            (0, col + 1)
        } else {
            (row + 1, col)
        };
        value
    }
}
