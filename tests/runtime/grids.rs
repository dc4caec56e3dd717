//! Grids on the host: how they are cut, what is refused, and what waits for what.

#[allow(dead_code, reason = "its `main` is not run")]
#[path = "../../examples/stencil.rs"]
mod ours;
#[allow(dead_code, reason = "its `main` is not run")]
#[path = "../../benches/programs/twins/stencil.rs"]
mod twin;

use std::iter::zip;

use variflow::grid::{Cells, CellsMut, Halo, HaloGrid, Tile};
use variflow::{Edge, ErrorKind, component, flow, variant};

use crate::support::*;

/// Runs `code`, and then gives each cell the sum of its two neighbours and of a `source`'s cell.
#[component]
fn step(code: Code, old: &Halo<u32, 1>, source: &Tile<u32, 1>, new: &mut Tile<u32, 1>) {
    #[variant]
    #[flow(NA, R, R, W)]
    fn serial(code: &Code, old: Cells<u32, 1>, source: Cells<u32, 1>, mut new: CellsMut<u32, 1>) {
        code();
        new.fill_with(|[x]| old[[x - 1]] + old[[x + 1]] + source[[x]]);
    }
}

fn ones() -> HaloGrid<u32, 1> {
    HaloGrid::builder([8]).tile([2]).build(|_| 1).unwrap()
}

/// Two steps, in the first of which the first tile runs `first`.
fn two_steps(first: Code) -> HaloGrid<u32, 1> {
    let (mut old, mut new, source, mut first) = (ones(), ones(), ones(), Some(first));
    for _ in 0..2 {
        for ((old, source), new) in zip(zip(old.halos(), source.tiles()), new.tiles_mut()) {
            step(first.take().unwrap_or(code(|| ())), old, source, new);
        }
        std::mem::swap(&mut old, &mut new);
    }
    old
}

#[test]
fn a_tile_runs_ahead_of_those_that_are_not_its_neighbours() {
    without_inlining(2).run(|| {
        let gate = Gate::default();
        let held = gate.clone();
        let grid = two_steps(code(move || held.wait()));
        assert_eq!(grid.tile([2]).read().unwrap().row([0]), [7, 7]);
        gate.open();
        assert_eq!(grid.to_vec().unwrap(), [4, 6, 7, 7, 7, 7, 6, 4]);
    });
}

#[test]
fn a_failure_spreads_by_one_tile_a_step_until_it_is_overwritten() {
    with_cores(2).run(|| {
        let mut grid = two_steps(code(|| std::panic::resume_unwind(Box::new("it broke")))).clone();
        let failed = grid.tiles().map(|tile| tile.read().is_err());
        assert_eq!(Vec::from_iter(failed), [true, true, false, false]);
        assert_eq!(
            grid.tile_mut([0]).write().unwrap_err().kind(),
            ErrorKind::Panic
        );
        for tile in grid.tiles_mut().take(2) {
            tile.overwrite().unwrap().fill_with(|_| 0);
        }
        let mut next = ones();
        step::run(
            code(|| ()),
            grid.halo([2]),
            grid.tile([2]),
            next.tile_mut([2]),
        )
        .unwrap();
        assert_eq!(next.to_vec().unwrap(), [1, 1, 1, 1, 14, 20, 1, 1]);
    });
}

#[test]
fn an_axis_is_cut_evenly() {
    let grid = HaloGrid::builder([10, 3])
        .tile([4, 8])
        .build(|[x, y]| 10 * y + x)
        .unwrap();
    let tiles = grid.tiles().map(|tile| (tile.origin(), tile.size()));
    assert_eq!(
        Vec::from_iter(tiles),
        [([0, 0], [4, 3]), ([4, 0], [3, 3]), ([7, 0], [3, 3])]
    );
    assert_eq!(grid.to_vec().unwrap(), Vec::from_iter(0..30));
    assert!((0..30).all(|index| grid.get([index % 10, index / 10]).unwrap() == index));
}

#[test]
fn by_default_tiles_keep_whole_rows_whatever_the_type() {
    let bytes = HaloGrid::<u8, 2>::builder([1000, 700]).zeros().unwrap();
    let pairs = HaloGrid::<[f32; 2], 2>::builder([1000, 700])
        .zeros()
        .unwrap();
    assert_eq!(bytes.tile_counts(), pairs.tile_counts());
    assert!(matches!(bytes.tile_counts(), [1, strips] if strips > 1));
}

#[test]
fn a_bad_grid_is_an_error_that_names_the_cause() {
    let square = || HaloGrid::<f32, 2>::builder([9, 9]);
    let huge = |size| HaloGrid::<f32, 2>::builder(size).zeros();
    for (outcome, cause) in [
        (square().tile([9, 0]).zeros(), "has an empty side"),
        (
            square().tile([9, 4]).rim(4).zeros(),
            "a rim of 4 is wider than a tile, which has 3 cells along axis 1",
        ),
        (square().rim(usize::MAX).zeros(), "wider than a tile"),
        (
            square().edges(2, Edge::Wrap, Edge::Wrap).zeros(),
            "has no axis 2",
        ),
        (
            square().build_from(&[0.0; 80]),
            "cannot be made from 80 cells",
        ),
        (huge([0, 5]), "has an empty side"),
        (huge([usize::MAX; 2]), "cannot allocate"),
        (huge([1 << 24; 2]), "cannot allocate"),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(
        square().zeros().unwrap().get([0, 9]).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
}

#[test]
fn a_reach_beyond_the_rim_fails_the_call() {
    let (old, mut new) = (
        HaloGrid::builder([8]).tile([2]).rim(0).zeros().unwrap(),
        ones(),
    );
    let error =
        step::run(code(|| ()), old.halo([1]), old.tile([1]), new.tile_mut([1])).unwrap_err();
    let cause = "the cell [-1] is not within a tile of [2] with a rim of 0";
    assert!(error.to_string().contains(cause), "{error}");
}

#[test]
fn the_stencil_example_stops_where_its_rayon_twin_does() {
    for (cores, every) in [(1, 1), (2, 1), (3, 7)] {
        with_cores(cores).run(|| {
            let (hot, cold) = (Edge::Constant(100.0), Edge::Constant(0.0));
            let plate = HaloGrid::builder([8, 8]).tile([8, 2]).edges(1, hot, cold);
            let mut grids = [(); 2].map(|()| plate.zeros().unwrap());
            let framed = Vec::from_iter((0..100).map(|at| if at < 10 { 100.0 } else { 0.0 }));
            let mut plates = [framed.clone(), framed];
            let steps = ours::solve(&mut grids, 1000, every).unwrap();
            assert!(steps < 1000 && steps == twin::solve(&mut plates, 8, 1000, every));
            let rows = plates[0].chunks(10).skip(1).take(8);
            let cells = Vec::from_iter(rows.flat_map(|row| row[1..9].to_vec()));
            assert_eq!(grids[0].to_vec().unwrap(), cells);
        });
    }
}
