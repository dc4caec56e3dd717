//! A stencil on the CPU.
//!
//! A run of the result reads one column of `x` for each column of the window. The edge rule picks
//! those once. So only the few rows at the top and the bottom need it again, and the loop over the
//! rest has no branch.

use super::columns::each_run;
use crate::Edge;
use crate::algorithm::host::Threads;
use crate::skeleton::container::window::{WIDEST, Window};
use crate::skeleton::{Element, Elemental};

/// `x` and `y` are matrices of one shape, with so many `rows`.
pub fn stencil<F, T: Element, U: Element, const DIMENSIONS: usize>(
    threads: Threads,
    f: F,
    edge: Edge<T>,
    rows: usize,
    x: &[T],
    y: &mut [U],
) where
    F: Elemental<Input: Window<T, DIMENSIONS>, Output = U>,
{
    let cols = x.len() / rows.max(1);
    let outside = &match edge {
        Edge::Constant(value) if F::Input::COLS > 1 && cols > 0 => vec![value; rows],
        _ => Vec::new(),
    }[..];
    each_run(
        threads,
        f,
        rows,
        y,
        #[inline(always)]
        move |first, col, run| {
            let (f, reach) = (f, F::Input::ROWS / 2);
            let mut columns = [outside; WIDEST];
            for (offset, column) in columns[..F::Input::COLS].iter_mut().enumerate() {
                let source = locate(edge, col + offset, F::Input::COLS / 2, cols);
                *column = &source.map_or(outside, |col| &x[col * rows..])[..rows];
            }

            let end = first + run.len();
            let inner_start = reach.clamp(first, end);
            let inner_end = rows.saturating_sub(reach).clamp(inner_start, end);
            // SAFETY: the window's columns have `rows` elements, and each use below gives a row
            // under that. `get_unchecked` would leave its assumption as work in the vector loop.
            let at = |row: usize, c: usize| unsafe { *columns[c].as_ptr().add(row) };
            for row in (first..inner_start).chain(inner_end..end) {
                let mut sources = [0; WIDEST];
                for (offset, source) in sources[..F::Input::ROWS].iter_mut().enumerate() {
                    *source = locate(edge, row + offset, reach, rows).unwrap_or(0);
                }
                let is_inside = |r: usize| (row + r).wrapping_sub(reach) < rows;
                run[row - first] = match edge {
                    Edge::Constant(value) => F::Input::apply(
                        f,
                        #[inline(always)]
                        |r, c| {
                            if is_inside(r) {
                                at(sources[r], c)
                            } else {
                                value
                            }
                        },
                    ),
                    _ => F::Input::apply(
                        f,
                        #[inline(always)]
                        |r, c| at(sources[r], c),
                    ),
                };
            }
            let inner = &mut run[inner_start - first..inner_end - first];
            // An inner row is at least `reach` from either end.
            let top = inner_start.wrapping_sub(reach);
            for (offset, y) in inner.iter_mut().enumerate() {
                *y = F::Input::apply(
                    f,
                    #[inline(always)]
                    |r, c| at(top + offset + r, c),
                );
            }
        },
    );
}

/// The index in `0..len` that stands for `shifted - reach`, unless a constant does.
#[inline(always)]
fn locate<T>(edge: Edge<T>, shifted: usize, reach: usize, len: usize) -> Option<usize> {
    let index = shifted.wrapping_sub(reach);
    match edge {
        _ if index < len => Some(index),
        Edge::Constant(_) => None,
        Edge::Clamp => Some(if shifted < reach { 0 } else { len - 1 }),
        Edge::Wrap => Some(
            index
                .cast_signed()
                .rem_euclid(len.cast_signed())
                .cast_unsigned(),
        ),
        _ => unreachable!("an edge rule that stencils do not know"),
    }
}
