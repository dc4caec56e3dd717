//! Heat spreading over a square plate, by Jacobi's method on a grid of tiles.

#[path = "shared/stencil_row.rs"]
pub mod row;

use variflow::grid::{Cells, CellsMut, Halo, HaloGrid, Tile};
use variflow::{Edge, Result, prelude::*};

/// Takes one step. With a tolerance, it returns how many cells moved further.
#[component(requires = old.size() == new.size(), work = new.len())]
pub fn relax(tol: Option<f64>, old: &Halo<f64, 2>, new: &mut Tile<f64, 2>) -> u64 {
    #[variant]
    #[flow(NA, R, W)]
    fn serial(tol: Option<f64>, old: Cells<f64, 2>, mut new: CellsMut<f64, 2>) -> u64 {
        let around = |y| old.rows_at([[0, y - 1], [0, y + 1], [-1, y], [1, y], [0, y]]);
        let relax = |([_, y], row): ([isize; 2], _)| row::relax(tol, around(y), row);
        new.rows_mut().map(relax).sum()
    }
}

/// Takes at most `most` steps, and stops if one of every `every` moves no cell. Returns how many.
pub fn solve([old, new]: &mut [HaloGrid<f64, 2>; 2], most: usize, every: usize) -> Result<usize> {
    let mut tests: Option<Vec<Task<u64>>> = None;
    for step in 1..=most {
        let tol = (step % every == 0).then_some(1e-4);
        let pairs = old.halos().zip(new.tiles_mut());
        let calls = pairs.map(|(old, new)| relax(tol, old, new)).collect();
        // The step before is judged only now, so that the workers have this one to go on with.
        let moved = tests.map(|tests| tests.into_iter().map(Task::wait).sum());
        if moved.transpose()? == Some(0_u64) {
            return Ok(step - 1);
        }
        tests = tol.and(Some(calls));
        std::mem::swap(old, new);
    }
    variflow::wait_all().map(|()| most)
}

fn main() -> Result<()> {
    let (hot, cold) = (Edge::Constant(100.0), Edge::Constant(0.0));
    let plate = HaloGrid::builder([128, 128]).edges(1, hot, cold);
    let mut plates = [plate.zeros()?, plate.zeros()?];
    let steps = solve(&mut plates, 100_000, 10)?;
    let centre = plates[0].get([64, 64])?;
    println!("{centre:.2} degrees after {steps} steps");
    Ok(())
}
