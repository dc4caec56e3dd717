//! Heat spreading over a square plate, by Jacobi's method on a grid of tiles.

use std::iter::zip;

use variflow::grid::{Cells, CellsMut, Halo, HaloGrid, Tile};
use variflow::{Edge, Result, Scalar, component, flow, variant};

/// Gives each cell the mean of its neighbours. With a tolerance, it counts those that move further.
#[component(requires = old.size() == new.size(), work = new.len())]
pub fn relax(
    tol: Option<f64>,
    old: &Halo<f64, 2>,
    new: &mut Tile<f64, 2>,
    #[reduce(sum)] moved: &mut Scalar<u64>,
) {
    #[variant]
    #[flow(NA, R, W, RW)]
    fn serial(tol: Option<f64>, old: Cells<f64, 2>, mut new: CellsMut<f64, 2>, moved: &mut u64) {
        for ([_, y], row) in new.rows_mut() {
            let around = [[0, y - 1], [0, y + 1], [-1, y], [1, y], [0, y]];
            *moved += relax_row(tol, around.map(|at| old.row(at)), row);
        }
    }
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
pub fn solve([old, new]: &mut [HaloGrid<f64, 2>; 2], rounds: usize, steps: usize) -> Result<usize> {
    for round in 1..=rounds {
        let mut moved = Scalar::new(0);
        for step in 1..=steps {
            for (old, new) in zip(old.halos(), new.tiles_mut()) {
                relax((step == steps).then_some(1e-4), old, new, &mut moved);
            }
            std::mem::swap(old, new);
        }
        if moved.get()? == 0 {
            return Ok(round);
        }
    }
    Ok(rounds)
}

fn main() -> Result<()> {
    let (hot, cold) = (Edge::Constant(100.0), Edge::Constant(0.0));
    let plate = HaloGrid::builder([128, 128]).edges(1, hot, cold);
    let mut plates = [plate.zeros()?, plate.zeros()?];
    let steps = 10 * solve(&mut plates, 10_000, 10)?;
    println!(
        "{:.2} degrees after {steps} steps",
        plates[0].get([64, 64])?
    );
    Ok(())
}
