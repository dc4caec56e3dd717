//! The inner loop of `stencil.rs`, which its rayon twin in `benches/programs` shares.

use std::iter::zip;

/// Gives each cell the mean of its neighbours. With a tolerance, it counts those that move further.
///
/// Its speed varies by a fifth with where it lies in the program, so a race must use one copy of it.
#[inline(never)]
pub fn relax(tol: Option<f64>, [up, down, left, right, old]: [&[f64]; 5], new: &mut [f64]) -> u64 {
    let sides = zip(zip(up, down), zip(left, right));
    let mut moved = 0;
    for (((up, down), (left, right)), (old, new)) in zip(sides, zip(old, new)) {
        *new = 0.25 * (up + down + left + right);
        moved += u64::from(tol.is_some_and(|tol| (*new - old).abs() > tol));
    }
    moved
}
