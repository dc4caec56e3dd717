//! `examples/stencil.rs` with rayon alone. A plate has a frame of fixed cells around it.

use std::iter::zip;

use rayon::prelude::*;

/// Gives each cell the mean of its neighbours. With a tolerance, it counts those that move further.
fn relax(tol: Option<f64>, old: &[f64], new: &mut [f64], side: usize) -> u64 {
    let pitch = side + 2;
    let rows = new[pitch..].par_chunks_mut(pitch).take(side).enumerate();
    rows.map(|(y, row)| {
        let first = (y + 1) * pitch + 1;
        let around = [first - pitch, first + pitch, first - 1, first + 1, first];
        relax_row(tol, around.map(|at| &old[at..][..side]), &mut row[1..])
    })
    .sum()
}

fn relax_row(tol: Option<f64>, [up, down, left, right, old]: [&[f64]; 5], new: &mut [f64]) -> u64 {
    let sides = zip(zip(up, down), zip(left, right));
    let mut moved = 0;
    for (((up, down), (left, right)), (old, new)) in zip(sides, zip(old, new)) {
        *new = 0.25 * (up + down + left + right);
        moved += u64::from(tol.is_some_and(|tol| (*new - old).abs() > tol));
    }
    moved
}

/// Takes up to `rounds` rounds of `steps` steps, and stops when a round's last step moves no cell.
pub fn solve([old, new]: &mut [Vec<f64>; 2], side: usize, rounds: usize, steps: usize) -> usize {
    // Inside the pool, so that no step has to wake it.
    rayon::scope(|_| {
        for round in 1..=rounds {
            let mut moved = 0;
            for step in 1..=steps {
                moved += relax((step == steps).then_some(1e-4), old, new, side);
                std::mem::swap(old, new);
            }
            if moved == 0 {
                return round;
            }
        }
        rounds
    })
}

fn main() {
    let mut plate = vec![0.0; 130 * 130];
    plate[..130].fill(100.0);
    let mut plates = [plate.clone(), plate];
    let steps = 10 * solve(&mut plates, 128, 10_000, 10);
    let centre = plates[0][65 * 130 + 65];
    println!("{centre:.2} degrees after {steps} steps");
}
