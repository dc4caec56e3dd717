//! Grids on GPUs: what moves, and what `verify()` and `explain()` make of them.

use std::iter::zip;

use testkit::emulator;
use variflow::gpu::{GpuCells, GpuCellsMut};
use variflow::grid::{Cells, CellsMut, Halo, HaloGrid, Tile};
use variflow::prelude::*;
use variflow::{Edge, ErrorKind, Result};

use crate::common::*;
use crate::stencil::spread;

fn plates(side: usize, tile: [usize; 2]) -> [HaloGrid<f64, 2>; 2] {
    let (hot, cold) = (Edge::Constant(100.0), Edge::Constant(0.0));
    let plate = HaloGrid::builder([side; 2]).tile(tile).edges(1, hot, cold);
    [(); 2].map(|()| plate.zeros().unwrap())
}

/// The example's plate, in one piece.
fn whole_plate(side: usize, steps: usize) -> Vec<f64> {
    let mut cells = vec![0.0; side * side];
    for _ in 0..steps {
        let at = |x: usize, y: usize| {
            if x < side && y < side {
                cells[y * side + x]
            } else {
                0.0
            }
        };
        let mean = |i: usize| {
            let (x, y) = (i % side, i / side);
            let up = if y == 0 { 100.0 } else { at(x, y - 1) };
            0.25 * (up + at(x, y + 1) + at(x.wrapping_sub(1), y) + at(x + 1, y))
        };
        cells = (0..side * side).map(mean).collect();
    }
    cells
}

#[test]
fn the_stencil_moves_little_more_than_its_halos_between_gpus() {
    const SIDE: usize = 48;
    const STEPS: usize = 6;
    for (count, peers, tile) in [
        (2, true, [SIDE, 12]),
        (2, true, [24, 12]),
        (3, false, [SIDE, 8]),
    ] {
        gpus(count).peer_access(peers).run_seeds(0..2, |_| {
            let mut plates = plates(SIDE, tile);
            spread(&mut plates, 2, count).unwrap();
            emulator::reset_counts();
            spread(&mut plates, STEPS, count).unwrap();

            // One row each way across each border, in two hops if it goes through the host.
            let halos =
                STEPS * 2 * (count - 1) * SIDE * size_of::<f64>() * if peers { 1 } else { 2 };
            let counts = emulator::counts();
            let moved = counts.peer_copies.bytes + counts.downloads.bytes + counts.uploads.bytes;
            assert!(
                (1.0..=1.1).contains(&(moved as f64 / halos as f64)),
                "{moved} for {halos}"
            );
            assert_eq!(counts.device_copies.count, 0);
            let tiles = plates[0].tiles().len();
            let mut places = plates[0].tiles().enumerate();
            assert!(
                places.all(
                    |(index, tile)| tile.is_on_gpu(index * count / tiles) && !tile.is_on_host()
                )
            );
            assert_eq!(plates[0].to_vec().unwrap(), whole_plate(SIDE, STEPS + 2));
        });
    }
}

#[test]
fn the_stencil_is_right_on_one_gpu_and_on_none() {
    for count in [0, 1] {
        gpus(count).run(|| {
            for tile in [[9, 9], [4, 3], [9, 1]] {
                let mut plates = plates(9, tile);
                assert_eq!(spread(&mut plates, 3, count).unwrap(), 27);
                assert_eq!(plates[0].to_vec().unwrap(), whole_plate(9, 3));
            }
        });
    }
}

const SHIFT_CU: &str = r#"
#include <variflow/grid.cuh>
extern "C" __global__ void shift(int by, variflow::Cells<int, 1> old, variflow::CellsMut<int, 1> next) {
    long long x = threadIdx.x;
    if (next.contains(x) && by != 0) next.set(x, old(x + by));
}"#;

/// Moves each cell one place down. The GPU looks `by` places up for it, or with 0 does nothing.
#[component(requires = old.size() == new.size() && old.rim() > 0)]
fn shift(by: i32, old: &Halo<i32, 1>, new: &mut Tile<i32, 1>) {
    #[variant]
    #[flow(NA, R, W)]
    fn serial(_by: i32, old: Cells<i32, 1>, mut new: CellsMut<i32, 1>) {
        new.row_mut([0]).copy_from_slice(old.row([1]));
    }

    #[variant(valid_if = new.len() <= 32)]
    #[flow(NA, GR, GW)]
    fn cuda(gpu: &Gpu, by: i32, old: GpuCells<i32, 1>, new: GpuCellsMut<i32, 1>) -> Result<()> {
        // SAFETY: the arguments match the kernel, and the tests keep `by` within the rim.
        unsafe { gpu.kernel(SHIFT_CU, "shift")?.launch(32, (by, old, new)) }
    }
}

fn ring() -> HaloGrid<i32, 1> {
    let ring = HaloGrid::builder([12]).tile([4]).edge(Edge::Wrap);
    ring.build(|[x]| x as i32).unwrap()
}

#[test]
fn verify_compares_a_tiles_own_cells() {
    gpus(1).run(|| {
        let (old, mut new) = (ring(), ring());
        let mut verify = |by| shift::call(by, old.halo([2]), new.tile_mut([2])).verify();
        assert_eq!(verify(1).unwrap().agreed(), ["serial", "cuda"]);
        let (wrong, idle) = (verify(-1).unwrap_err(), verify(0).unwrap_err());
        assert_eq!(
            (wrong.kind(), idle.kind()),
            (ErrorKind::Mismatch, ErrorKind::Mismatch)
        );
        assert_mentions(wrong, &["`new` at cell [0] is 7, but `serial` gives 9"]);
        assert_mentions(idle, &["`new` unwritten at cell [0]"]);
        assert_eq!(new.to_vec().unwrap(), Vec::from_iter(0..12));
    });
}

#[test]
fn one_cell_is_downloaded_alone_and_explain_knows_where_a_tile_is() {
    gpus(1).run(|| {
        let (mut old, mut new) = (ring(), ring());
        for (old, new) in zip(old.halos(), new.tiles_mut()) {
            shift::call(1, old, new).gpu(0).submit();
        }
        assert_eq!(new.get([11]).unwrap(), 0);
        emulator::check(|counts| assert_eq!(counts.downloads.bytes, 4));
        variflow::wait_all().unwrap();
        let explanation = shift::call(1, new.halo([0]), old.tile_mut([0]))
            .explain()
            .unwrap();
        let copies = explanation
            .candidates
            .iter()
            .map(|it| (it.variant, it.prediction.as_ref().unwrap().transfer > 0.0));
        assert_eq!(Vec::from_iter(copies), [("serial", true), ("cuda", false)]);
    });
}

#[test]
fn a_kernels_errors_keep_their_lines_after_the_header() {
    let broken: Script = |gpu, _| {
        let source = "\n#include <variflow/grid.cuh>\n__global__ void f() { nonesuch(); }";
        gpu.kernel(source, "f").map(drop)
    };
    gpus(1).run(|| {
        let error = on_gpu(ramp(1), broken).unwrap_err().to_string();
        assert!(
            error.contains("kernel.cu:3") || error.contains("kernel.cu(3)"),
            "{error}"
        );
    });
}
