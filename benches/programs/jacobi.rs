//! Jacobi's method on a square plate, with a test for convergence that the plate never passes.

#[allow(dead_code, reason = "its `main` is not run")]
#[path = "../../examples/stencil.rs"]
mod ours;
#[allow(dead_code, reason = "its `main` is not run")]
#[path = "twins/stencil.rs"]
mod twin;

use std::time::Instant;

use variflow::Vector;
use variflow::grid::HaloGrid;

use crate::race::compare;

pub fn run(name: &str) {
    let (side, steps, every, limit) = match name {
        "jacobi_256" => (256, 2000, 1, 1.1),
        "jacobi_1024" => (1024, 200, 1, 1.1),
        _ => (4096, 20, 10, 0.8),
    };
    let start = |[x, y]: [usize; 2]| 1e3 + ((x * 31 + y * 17) % 101) as f64;
    let mut grids = [(); 2].map(|()| HaloGrid::builder([side; 2]).build(start).expect("a grid"));
    // Like a grid's, this memory asks for huge pages.
    let zeros = |()| Vector::zeros((side + 2) * (side + 2)).into_vec();
    let mut plates = [(); 2].map(zeros).map(|plate| plate.expect("zeros"));
    let inner = |index: usize| (index / side + 1) * (side + 2) + index % side + 1;
    for index in 0..side * side {
        plates[0][inner(index)] = start([index % side, index / side]);
    }

    let timed = |solve: &mut dyn FnMut() -> usize| {
        let start = Instant::now();
        assert_eq!(solve(), steps);
        start.elapsed().as_secs_f64()
    };
    // Each run heats a cell again, so that the plate does not settle.
    let ours = || {
        grids[0].tile_mut([0, 0]).write().expect("a tile")[[9, 9]] = 1e9;
        timed(&mut || ours::solve(&mut grids, steps, every).expect("no call fails"))
    };
    let theirs = || {
        plates[0][inner(9 * side + 9)] = 1e9;
        timed(&mut || twin::solve(&mut plates, side, steps, every))
    };
    compare(name, "rayon", limit, ours, theirs);
    let cells = grids[0].to_vec().expect("the cells");
    assert!((0..side * side).all(|index| cells[index] == plates[0][inner(index)]));
}
