//! The plate of `stencil.rs`, shared out among the GPUs. Only the tiles' rims move between them, and
//! each GPU keeps a count of its own until the host asks for the total.

use std::iter::zip;

use variflow::gpu::{GpuCells, GpuCellsMut};
use variflow::grid::{Cells, CellsMut, Halo, HaloGrid, Tile};
use variflow::{Edge, Result, prelude::*};

/// The kernel of `relax`.
pub const RELAX_CU: &str = r#"
#include <variflow/grid.cuh>

extern "C" __global__ void relax(double tol, variflow::Cells<double, 2> old,
                                 variflow::CellsMut<double, 2> next, unsigned long long* moved) {
    long long x = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    long long y = (long long)blockIdx.y * blockDim.y + threadIdx.y;
    if (!next.contains(x, y)) return;
    double mean = 0.25 * (old(x, y - 1) + old(x, y + 1) + old(x - 1, y) + old(x + 1, y));
    next.set(x, y, mean);
    if (fabs(mean - old(x, y)) > tol) atomicAdd(moved, 1ull);
}"#;

/// Gives each cell the mean of its neighbours, and counts those that move by more than `tol`.
#[component(requires = old.size() == new.size() && old.rim() > 0, work = new.len())]
pub fn relax(
    tol: f64,
    old: &Halo<f64, 2>,
    new: &mut Tile<f64, 2>,
    #[reduce(sum)] moved: &mut Scalar<u64>,
) {
    #[variant]
    #[flow(NA, R, W, RW)]
    fn serial(tol: f64, old: Cells<f64, 2>, mut new: CellsMut<f64, 2>, moved: &mut u64) {
        new.fill_with(|[x, y]| {
            let mean =
                0.25 * (old[[x, y - 1]] + old[[x, y + 1]] + old[[x - 1, y]] + old[[x + 1, y]]);
            *moved += u64::from((mean - old[[x, y]]).abs() > tol);
            mean
        });
    }

    #[variant(valid_if = platform.has("nvrtc"))]
    #[flow(NA, GR, GW, GRW)]
    fn cuda(
        gpu: &Gpu,
        tol: f64,
        old: GpuCells<f64, 2>,
        new: GpuCellsMut<f64, 2>,
        moved: GpuScalarMut<u64>,
    ) -> Result<()> {
        let (kernel, threads) = (
            gpu.kernel(RELAX_CU, "relax")?,
            Grid::covering(new.size(), [32, 8]),
        );
        // SAFETY: the arguments match the parameters, and `requires` has checked the sizes and the rim.
        unsafe { kernel.launch(threads, (tol, old, new, moved)) }
    }
}

/// Takes `steps` steps, with a run of neighbouring tiles on each GPU. Returns how many cells the
/// last one moved.
pub fn spread([old, new]: &mut [HaloGrid<f64, 2>; 2], steps: usize, gpus: usize) -> Result<u64> {
    let (mut moved, tiles) = (Scalar::new(0), old.tiles().len());
    for step in 1..=steps {
        let tol = if step == steps { 1e-4 } else { f64::INFINITY };
        for (index, (old, new)) in zip(old.halos(), new.tiles_mut()).enumerate() {
            let call = relax::call(tol, old, new, &mut moved);
            match gpus {
                0 => call.submit(),
                _ => call.gpu(index * gpus / tiles).submit(),
            };
        }
        std::mem::swap(old, new);
    }
    moved.get()
}

fn main() -> Result<()> {
    let can_compile = variflow::platform::get().has("nvrtc");
    let gpus = if can_compile {
        variflow::gpu::devices().len()
    } else {
        0
    };
    let (hot, cold) = (Edge::Constant(100.0), Edge::Constant(0.0));
    let plate = HaloGrid::builder([1024, 1024]).edges(1, hot, cold);
    let plate = plate.tile([1024, 1024 / gpus.max(4)]);
    let moved = spread(&mut [plate.zeros()?, plate.zeros()?], 500, gpus)?;
    println!("on {gpus} GPUs, the 500th step still moves {moved} cells");
    Ok(())
}
