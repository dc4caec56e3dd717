//! The plate of `stencil.rs`, shared out among the GPUs. Only the tiles' rims move between them.

use std::iter::zip;

use variflow::gpu::{Gpu, GpuCells, GpuCellsMut, GpuScalarMut, Grid};
use variflow::grid::HaloGrid;
use variflow::{Edge, Result, Scalar, flow, variant};

#[allow(dead_code, reason = "only its component is used")]
#[path = "stencil.rs"]
mod stencil;

pub(crate) const RELAX_CU: &str = r#"
#include <variflow/grid.cuh>

extern "C" __global__ void relax(bool tests, double tol, variflow::Cells<double, 2> old,
                                 variflow::CellsMut<double, 2> next, unsigned long long* moved) {
    long long x = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    long long y = (long long)blockIdx.y * blockDim.y + threadIdx.y;
    if (!next.contains(x, y)) return;
    double mean = 0.25 * (old(x, y - 1) + old(x, y + 1) + old(x - 1, y) + old(x + 1, y));
    next.set(x, y, mean);
    if (tests && fabs(mean - old(x, y)) > tol) atomicAdd(moved, 1ull);
}"#;

#[variant(of = stencil::relax, valid_if = platform.has("nvrtc"))]
#[flow(NA, GR, GW, GRW)]
fn cuda(
    gpu: &Gpu,
    tol: Option<f64>,
    old: GpuCells<f64, 2>,
    new: GpuCellsMut<f64, 2>,
    moved: GpuScalarMut<u64>,
) -> Result<()> {
    let threads = Grid::covering(new.size(), [32, 8]);
    let arguments = (tol.is_some(), tol.unwrap_or(0.0), old, new, moved);
    // SAFETY: the arguments match the parameters. `requires` has checked that the tiles are of one
    // size, and `old` has a rim, or else reads as zeros there.
    unsafe { gpu.kernel(RELAX_CU, "relax")?.launch(threads, arguments) }
}

/// Takes `steps` steps, with a run of neighbouring tiles on each GPU. Returns how many cells the
/// last one moved.
pub fn spread([old, new]: &mut [HaloGrid<f64, 2>; 2], steps: usize, gpus: usize) -> Result<u64> {
    let (mut moved, tiles) = (Scalar::new(0), old.tiles().len());
    for step in 1..=steps {
        for (index, (old, new)) in zip(old.halos(), new.tiles_mut()).enumerate() {
            let call = stencil::relax::call((step == steps).then_some(1e-4), old, new, &mut moved);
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
