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
            for row in (first..inner_start).chain(inner_end..end) {
                let mut sources = [Ok(0); WIDEST];
                for (offset, source) in sources[..F::Input::ROWS].iter_mut().enumerate() {
                    *source = locate(edge, row + offset, reach, rows);
                }
                run[row - first] = F::Input::apply(
                    f,
                    #[inline(always)]
                    |r, c| match sources[r] {
                        Ok(row) => columns[c][row],
                        Err(value) => value,
                    },
                );
            }
            let inner = &mut run[inner_start - first..inner_end - first];
            for (offset, y) in inner.iter_mut().enumerate() {
                let top = inner_start + offset - reach;
                *y = F::Input::apply(
                    f,
                    #[inline(always)]
                    // SAFETY: each of the window's columns has `rows` elements, and an inner row
                    // is at least `reach` from either end.
                    |r, c| unsafe { *columns[c].get_unchecked(top + r) },
                );
            }
        },
    );
}

/// The index in `0..len` that stands for `shifted - reach`, or else the value that does.
#[inline(always)]
fn locate<T>(edge: Edge<T>, shifted: usize, reach: usize, len: usize) -> Result<usize, T> {
    let index = shifted.wrapping_sub(reach);
    match edge {
        _ if index < len => Ok(index),
        Edge::Constant(value) => Err(value),
        Edge::Clamp => Ok(if shifted < reach { 0 } else { len - 1 }),
        Edge::Wrap => Ok(index
            .cast_signed()
            .rem_euclid(len.cast_signed())
            .cast_unsigned()),
        _ => unreachable!("an edge rule that stencils do not know"),
    }
}
