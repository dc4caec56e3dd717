//! `examples/stencil.rs` with rayon alone. A plate has a frame of fixed cells around it.

use rayon::prelude::*;

use super::ours::row;

/// Takes one step. With a tolerance, it returns how many cells moved further.
fn relax(tol: Option<f64>, old: &[f64], new: &mut [f64], side: usize) -> u64 {
    let pitch = side + 2;
    let rows = new[pitch..].par_chunks_mut(pitch).take(side).enumerate();
    rows.map(|(y, row)| {
        let first = (y + 1) * pitch + 1;
        let around = [first - pitch, first + pitch, first - 1, first + 1, first];
        row::relax(tol, around.map(|at| &old[at..][..side]), &mut row[1..])
    })
    .sum()
}

/// Takes at most `most` steps, and stops if one of every `every` moves no cell. Returns how many.
pub fn solve([old, new]: &mut [Vec<f64>; 2], side: usize, most: usize, every: usize) -> usize {
    // Inside the pool, so that no step has to wake it.
    rayon::scope(|_| {
        for step in 1..=most {
            let tol = (step % every == 0).then_some(1e-4);
            let moved = relax(tol, old, new, side);
            std::mem::swap(old, new);
            if tol.is_some() && moved == 0 {
                return step;
            }
        }
        most
    })
}

fn main() {
    let mut plate = vec![0.0; 130 * 130];
    plate[..130].fill(100.0);
    let mut plates = [plate.clone(), plate];
    let steps = solve(&mut plates, 128, 100_000, 10);
    let centre = plates[0][65 * 130 + 65];
    println!("{centre:.2} degrees after {steps} steps");
}
