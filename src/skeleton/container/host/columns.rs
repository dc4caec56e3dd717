//! The loops that know where an element is. A vector is a matrix of one column.

use crate::algorithm::host::Threads;
use crate::simd::Arch;
use crate::skeleton::data::in_runs;
use crate::skeleton::{Element, Elemental, Inputs};

/// Cuts `y`, whose columns have `rows` elements, into runs that each lie in one column. `body` gets
/// the row and the column of a run's first element, and must be `#[inline(always)]`.
pub fn each_run<U: Element>(
    threads: Threads,
    f: impl Elemental,
    rows: usize,
    y: &mut [U],
    body: impl Fn(usize, usize, &mut [U]) + Sync,
) {
    let tile = |start: usize, tile: &mut [U]| {
        Arch::widest().vectorize_writing(
            tile,
            #[inline(always)]
            |mut rest| {
                let (mut row, mut col) = (start % rows, start / rows);
                while !rest.is_empty() {
                    let run = rest.split_off_mut(..rest.len().min(rows - row));
                    body(row, col, run.unwrap_or_default());
                    (row, col) = (0, col + 1);
                }
            },
        );
    };
    match threads {
        _ if y.is_empty() => {}
        Threads::One => tile(0, y),
        Threads::All => in_runs(y, f.estimate(), tile),
    }
}

/// `input` makes the function's arguments of a row, a column and an element.
pub fn map_indexed<F: Elemental<Output = U>, T: Element, U: Element>(
    threads: Threads,
    f: F,
    rows: usize,
    (x, y): (&[T], &mut [U]),
    input: impl Fn(usize, usize, T) -> <F::Input as Inputs>::Passed<'static> + Sync,
) {
    each_run(
        threads,
        f,
        rows,
        y,
        #[inline(always)]
        move |first, col, run| {
            let (f, x) = (f, &x[col * rows + first..][..run.len()]);
            for (offset, (y, &x)) in run.iter_mut().zip(x).enumerate() {
                *y = f.apply(input(first + offset, col, x));
            }
        },
    );
}

/// `input` makes the function's arguments of a row and a column.
pub fn generate<F: Elemental<Output = U>, U: Element>(
    threads: Threads,
    f: F,
    rows: usize,
    y: &mut [U],
    input: impl Fn(usize, usize) -> <F::Input as Inputs>::Passed<'static> + Sync,
) {
    each_run(
        threads,
        f,
        rows,
        y,
        #[inline(always)]
        move |first, col, run| {
            let f = f;
            for (offset, y) in run.iter_mut().enumerate() {
                *y = f.apply(input(first + offset, col));
            }
        },
    );
}
