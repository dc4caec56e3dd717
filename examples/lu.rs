//! LU factorisation with partial pivoting, on tiles: P A = L U.
//!
//! A pivot may be in any tile of its column, so two of the steps take a column of tiles. The pivots
//! are a call's result, which later calls take before it exists: the whole factorisation is
//! submitted without a wait.
//!
//! `cargo run --release --example lu -- [ORDER] [TILE]`

use std::time::Instant;

use variflow::linalg::{Diagonal::Unit, Op::Plain, Side::Left, Triangle::Lower, gemm, trsm};
use variflow::prelude::*;
use variflow::{Error, ErrorKind, Result};

/// For each row in turn, the row that it changed places with.
type Pivots = Vec<usize>;

/// Replaces a square A with L below the diagonal and U on and above it. Waits, and gives the pivots.
pub(crate) fn lu(a: &mut Tiles<f64>) -> Result<Pivots> {
    assert_eq!(a.rows(), a.cols(), "the matrix must be square");
    let (count, size) = (a.tile_cols(), a.tile_size());
    let mut pivots = Vec::new();
    for k in 0..count {
        let mut column = a.select_mut((k.., k))?;
        let panel = factorise::call(&mut column, k * size).priority(1);
        pivots.push(panel.submit_as_object());
        for j in k + 1..count {
            // Look ahead: the next panel is factorised while the other columns are updated.
            let priority = if j == k + 1 { 1 } else { -(k as i32) };
            let mut column = a.select_mut((k.., j))?;
            let swap = swap_rows::call(&pivots[k..], &mut column, k * size);
            swap.priority(priority).submit();
            let ([l], u) = a.lend([(k, k)], (k, j));
            let solve = trsm::call(Left, Lower, Plain, Unit, 1.0, l, u);
            solve.priority(priority).submit();
            for i in k + 1..count {
                let ([l, u], c) = a.lend([(i, k), (k, j)], (i, j));
                let update = gemm::call(Plain, Plain, -1.0, l, u, 1.0, c);
                update.priority(priority).submit();
            }
        }
    }
    // Each column of L gets all the later swaps in one pass.
    for k in 1..count {
        swap_rows(&pivots[k..], &mut a.select_mut((k.., k - 1))?, k * size);
    }
    let pivots: Result<Vec<Pivots>> = pivots.into_iter().map(Object::into_inner).collect();
    variflow::wait_all()?;
    Ok(pivots?.concat())
}

/// Factorises a column of tiles, which starts on the diagonal at row `top`.
#[component]
fn factorise(tiles: &mut [&mut Matrix<f64>], top: usize) -> Pivots {
    #[variant]
    #[flow(RW, NA)]
    fn recursive(mut tiles: Vec<DenseMut<f64>>, top: usize) -> Result<Pivots> {
        let (rows, cols) = (tiles.iter().map(DenseMut::rows).sum(), tiles[0].cols());
        let mut panel = Vec::with_capacity(rows * cols);
        (0..cols).for_each(|col| gather(&tiles, col, &mut panel));
        let mut pivots = Vec::new();
        halve(&mut panel, rows, &mut pivots)?;
        if let Some(col) = (0..cols).find(|col| !panel[col * rows + col].is_normal()) {
            let message = format!("the matrix is singular: column {} has no pivot", top + col);
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        for (col, column) in panel.chunks(rows).enumerate() {
            scatter(column, &mut tiles, col);
        }
        Ok(pivots.into_iter().map(|row| top + row).collect())
    }
}

/// Makes the swaps of some panels in a column of tiles. Both start at row `top`.
#[component]
fn swap_rows(pivots: &[Object<Pivots>], tiles: &mut [&mut Matrix<f64>], top: usize) {
    #[variant]
    #[flow(R, RW, NA)]
    fn serial(pivots: Vec<&Pivots>, mut tiles: Vec<DenseMut<f64>>, top: usize) {
        let pivots = Vec::from_iter(pivots.into_iter().flatten().map(|row| row - top));
        let (rows, mut column) = (tiles.iter().map(DenseMut::rows).sum(), Vec::new());
        // Two copies in order cost less than swaps in place, each of which would miss the cache.
        for col in 0..tiles[0].cols() {
            column.clear();
            gather(&tiles, col, &mut column);
            permute(&mut column, rows, &pivots, 0);
            scatter(&column, &mut tiles, col);
        }
    }
}

/// Appends one column of the matrix, from the tiles that it runs through.
fn gather(tiles: &[DenseMut<f64>], col: usize, to: &mut Vec<f64>) {
    (tiles.iter()).for_each(|tile| to.extend_from_slice(tile.as_dense().column(col)));
}

/// Puts one back.
fn scatter(column: &[f64], tiles: &mut [DenseMut<f64>], col: usize) {
    for (part, tile) in column.chunks(tiles[0].rows()).zip(tiles) {
        tile.column_mut(col).copy_from_slice(part);
    }
}

/// Factorises the next columns of a panel, and adds their pivots. It does the left half and then the
/// right, so that most of the work is the product between the two.
fn halve(columns: &mut [f64], rows: usize, pivots: &mut Pivots) -> Result<()> {
    let (first, cols) = (pivots.len(), columns.len() / rows);
    if cols <= 8 {
        eliminate(columns, rows, pivots);
        return Ok(());
    }
    let (half, middle) = (cols / 2, first + cols / 2);
    let (left, right) = columns.split_at_mut(half * rows);
    halve(left, rows, pivots)?;
    permute(right, rows, pivots, first);

    let block = |columns: &[f64], range: std::ops::Range<usize>| {
        let parts = columns.chunks(rows).map(|column| &column[range.clone()]);
        Vec::from_iter(parts).concat()
    };
    let (l, mut u) = (block(left, first..middle), block(right, first..middle));
    let (l, rest) = (Dense::new(half, half, &l)?, cols - half);
    trsm::run(
        Left,
        Lower,
        Plain,
        Unit,
        1.0,
        l,
        DenseMut::new(half, rest, &mut u)?,
    )?;
    // A view has whole columns, so the product spoils the few rows of U, which are then put back.
    let above = block(right, 0..first);
    let (a, b) = (Dense::new(rows, half, left)?, Dense::new(half, rest, &u)?);
    gemm::run(
        Plain,
        Plain,
        -1.0,
        a,
        b,
        1.0,
        DenseMut::new(rows, rest, right)?,
    )?;
    for (col, column) in right.chunks_mut(rows).enumerate() {
        column[..first].copy_from_slice(&above[col * first..][..first]);
        column[first..middle].copy_from_slice(b.column(col));
    }

    halve(right, rows, pivots)?;
    permute(left, rows, pivots, middle);
    Ok(())
}

/// [`halve`] for a few columns, by Gaussian elimination.
fn eliminate(columns: &mut [f64], rows: usize, pivots: &mut Pivots) {
    let first = pivots.len();
    for col in 0..columns.len() / rows {
        let (done, column) = columns[..(col + 1) * rows].split_at_mut(col * rows);
        permute(column, rows, pivots, first);
        for (row, l) in (first..).zip(done.chunks(rows)) {
            let (u, below) = (column[row], column[row + 1..].iter_mut());
            below.zip(&l[row + 1..]).for_each(|(x, l)| *x -= l * u);
        }
        let row = first + col;
        pivots.push(row + largest(&column[row..]));
        permute(done, rows, pivots, row);
        permute(column, rows, pivots, row);
        let inverse = 1.0 / column[row];
        column[row + 1..].iter_mut().for_each(|x| *x *= inverse);
    }
}

/// Where the largest magnitude is.
fn largest(values: &[f64]) -> usize {
    let (mut place, mut most) = (0, 0.0);
    for (index, value) in values.iter().enumerate() {
        if value.abs() > most {
            seldom();
            (place, most) = (index, value.abs());
        }
    }
    place
}

/// Keeps a test a branch, which is predicted, where a select would chain the iterations.
#[cold]
fn seldom() {}

/// Makes the swaps from row `first` on.
fn permute(columns: &mut [f64], rows: usize, pivots: &[usize], first: usize) {
    for column in columns.chunks_mut(rows) {
        (first..pivots.len()).for_each(|row| column.swap(row, pivots[row]));
    }
}

/// The largest element of (P A − L U) x, over that of A x, for a random x.
pub(crate) fn residual(a: Dense<f64>, factors: Dense<f64>, pivots: &[usize]) -> f64 {
    let (n, mut random) = (a.rows(), fastrand::Rng::with_seed(0));
    let (mut ax, mut y) = (vec![0.0; n], vec![0.0; n]);
    let add = |sum: &mut [f64], column: &[f64], factor: f64| {
        (sum.iter_mut().zip(column)).for_each(|(sum, value)| *sum += value * factor);
    };
    for (col, x) in (0..n).map(|col| (col, random.f64())) {
        add(&mut ax, a.column(col), x);
        add(&mut y[..=col], factors.column(col), x);
    }
    for col in (0..n).rev() {
        let (above, below) = y.split_at_mut(col + 1);
        add(below, &factors.column(col)[col + 1..], above[col]);
    }
    permute(&mut ax, n.max(1), pivots, 0);
    let norm = |x: &[f64]| x.iter().map(|x| x.abs()).max_by(f64::total_cmp);
    add(&mut y, &ax, -1.0);
    norm(&y).zip(norm(&ax)).map_or(0.0, |(y, ax)| y / ax)
}

fn main() -> Result<()> {
    let (order, tile) = (argument(1, 500)?, argument(2, 96)?);
    let mut random = fastrand::Rng::with_seed(1);
    let a = Matrix::from_fn(order, order, |_, _| random.f64() - 0.5)?;
    let mut tiles = a.clone().into_tiles(tile)?;

    let start = Instant::now();
    let pivots = lu(&mut tiles)?;
    let rate = (order as f64).powi(3) / 1.5e9 / start.elapsed().as_secs_f64();

    let error = residual(a.read_dense()?, tiles.into_matrix()?.read_dense()?, &pivots);
    println!("order {order} in tiles of {tile}: {rate:.2} GFLOP/s, residual {error:.1e}");
    assert!(error < 1e-9);
    Ok(())
}

fn argument(position: usize, default: usize) -> Result<usize> {
    let Some(text) = std::env::args().nth(position) else {
        return Ok(default);
    };
    let message = format!("`{text}` is not a size; usage: lu [ORDER] [TILE]");
    text.parse()
        .map_err(|_| Error::new(ErrorKind::InvalidInput, message))
}
