//! Random stencils on random grids, beside a model that knows the whole grid at once.

use std::array::from_fn;
use std::iter::zip;

use fastrand::Rng;
use testkit::Isolated;
use variflow::gpu::{Gpu, GpuCells, GpuCellsMut};
use variflow::grid::{Cells, CellsMut, Halo, HaloGrid, Tile};
use variflow::{Edge, Result, component, flow, variant};

const STEPS: usize = 12;

/// Each cell takes in every cell within `reach`, with a weight of its own, so any wrong one shows.
const KERNEL: &str = r#"
#include <variflow/grid.cuh>
template <int D> __device__ void blend(bool adds, bool corners, int reach, const variflow::Cells<unsigned, D>& old,
                                       const variflow::CellsMut<unsigned, D>& next) {
    long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    long long x = i % next.size[0], y = i / next.size[0] % next.size[1], z = i / next.size[0] / next.size[1];
    if (!next.contains(x, y, z)) return;
    unsigned sum = (adds ? next(x, y, z) : 0) + next.origin[D - 1];
    int ry = D > 1 ? reach : 0, rz = D > 2 ? reach : 0;
    for (int k = -rz; k <= rz; ++k) for (int j = -ry; j <= ry; ++j) for (int i = -reach; i <= reach; ++i)
        if (corners || !!i + !!j + !!k < 2) sum = 3 * sum + old(x + i, y + j, z + k);
    next.set(x, y, z, sum);
}
#define BLEND(D) extern "C" __global__ void blend##D(bool adds, bool corners, int reach, \
    variflow::Cells<unsigned, D> old, variflow::CellsMut<unsigned, D> next) { blend(adds, corners, reach, old, next); }
BLEND(1) BLEND(2) BLEND(3)
"#;

/// Every place in a box of this size, with the first axis fastest.
fn places<const D: usize>(size: [usize; D]) -> impl Iterator<Item = [isize; D]> {
    (0..size.iter().product()).map(move |index: usize| {
        from_fn(|axis| (index / size[..axis].iter().product::<usize>() % size[axis]) as isize)
    })
}

fn blended<const D: usize>(
    first: u32,
    (corners, reach): (bool, usize),
    at: [isize; D],
    old: impl Fn([isize; D]) -> u32,
) -> u32 {
    let offsets = places([2 * reach + 1; D]).map(|it| it.map(|it| it - reach as isize));
    let offsets = offsets.filter(|it| corners || it.iter().filter(|&&it| it != 0).count() < 2);
    offsets.fold(first, |sum, by| {
        sum.wrapping_mul(3)
            .wrapping_add(old(from_fn(|k| at[k] + by[k])))
    })
}

fn blend<const D: usize>(adds: bool, corners: bool, old: Cells<u32, D>, mut new: CellsMut<u32, D>) {
    for at in places(new.size()) {
        let first = if adds { new[at] } else { 0 }.wrapping_add(new.origin()[D - 1] as u32);
        new[at] = blended(first, (corners, old.rim()), at, |at| old[at]);
    }
}

/// Submits a call that overwrites a tile or adds to it: anywhere, on the host, or on one of the GPUs.
type Submit<const D: usize> = fn(usize, (bool, bool), &Halo<u32, D>, &mut Tile<u32, D>);

macro_rules! stencils {
    ($($module:ident $dimensions:literal,)+) => {$(
        mod $module {
            use super::*;

            stencils!(@component set $dimensions false W GW);
            stencils!(@component add $dimensions true RW GRW);

            pub const SUBMIT: Submit<$dimensions> = |place, (adds, corners), old, new| match adds {
                false => stencils!(@submit place, set::call(corners, old, new)),
                true => stencils!(@submit place, add::call(corners, old, new)),
            };
        }
    )+};
    (@submit $place:ident, $call:expr) => {
        drop(match $place {
            0 => $call.submit(),
            1 => $call.variant("serial").submit(),
            place => $call.gpu(place - 2).submit(),
        })
    };
    (@component $name:ident $dimensions:literal $adds:literal $host:ident $device:ident) => {
        #[component(requires = old.size() == new.size())]
        fn $name(corners: bool, old: &Halo<u32, $dimensions>, new: &mut Tile<u32, $dimensions>) {
            #[variant]
            #[flow(NA, R, $host)]
            fn serial(corners: bool, old: Cells<u32, $dimensions>, new: CellsMut<u32, $dimensions>) {
                blend($adds, corners, old, new);
            }

            #[variant]
            #[flow(NA, GR, $device)]
            fn cuda(gpu: &Gpu, corners: bool, old: GpuCells<u32, $dimensions>, new: GpuCellsMut<u32, $dimensions>) -> Result<()> {
                let kernel = gpu.kernel(KERNEL, concat!("blend", $dimensions))?;
                let cells: usize = new.size().iter().product();
                // SAFETY: the arguments match the kernel, which reaches no further than the rim.
                unsafe { kernel.launch(cells, ($adds, corners, old.rim() as i32, old, new)) }
            }
        }
    };
}

stencils!(line 1, plane 2, space 3,);

/// The cells of a whole grid.
#[derive(Clone)]
struct Model<const D: usize> {
    size: [usize; D],
    edges: [[Edge<u32>; 2]; D],
    cells: Vec<u32>,
}

impl<const D: usize> Model<D> {
    fn index(&self, at: [isize; D]) -> usize {
        (0..D)
            .rev()
            .fold(0, |index, k| index * self.size[k] + at[k] as usize)
    }

    fn get(&self, mut at: [isize; D]) -> u32 {
        for (axis, at) in at.iter_mut().enumerate() {
            let len = self.size[axis] as isize;
            match self.edges[axis][usize::from(*at >= 0)] {
                _ if (0..len).contains(at) => {}
                Edge::Constant(value) => return value,
                Edge::Clamp => *at = (*at).clamp(0, len - 1),
                _ => *at = at.rem_euclid(len),
            }
        }
        self.cells[self.index(at)]
    }
}

fn run_in<const D: usize>(rng: &mut Rng, gpus: usize, submit: Submit<D>) {
    let (rim, corners) = (rng.usize(..=[3, 2, 1][D - 1]), rng.u32(..4) > 0);
    let tile: [usize; D] = from_fn(|_| rng.usize(2 * rim.max(1)..=[80, 6, 3][D - 1]));
    let size = tile.map(|tile| rng.usize(rim.max(1)..=tile * [4, 3, 2][D - 1]));
    let mut edge = || [Edge::Constant(rng.u32(..)), Edge::Clamp, Edge::Wrap][rng.usize(..3)];
    let edges = from_fn(|_| [edge(), edge()]);
    let builder = HaloGrid::builder(size).tile(tile).rim(rim).corners(corners);
    let builder = (0..D).fold(builder, |it, k| it.edges(k, edges[k][0], edges[k][1]));
    let [mut old, mut new] = [(); 2].map(|()| {
        let cells: Vec<_> = places(size).map(|_| rng.u32(..)).collect();
        (
            builder.build_from(&cells).unwrap(),
            Model { size, edges, cells },
        )
    });

    for _ in 0..STEPS {
        for (halo, tile) in zip(old.0.halos(), new.0.tiles_mut()) {
            let (origin, adds) = (tile.origin(), rng.bool());
            let in_grid = |at: [isize; D]| from_fn(|k| origin[k] as isize + at[k]);
            match rng.u32(..12) {
                0 => continue,
                1 => {
                    let (at, value) = (
                        tile.size().map(|len| rng.isize(0..len as isize)),
                        rng.u32(..),
                    );
                    tile.write().unwrap()[at] = value;
                    let index = new.1.index(in_grid(at));
                    new.1.cells[index] = value;
                    continue;
                }
                _ => submit(rng.usize(..2 + gpus), (adds, corners), halo, tile),
            }
            for at in places(tile.size()).map(in_grid) {
                let index = new.1.index(at);
                let first =
                    if adds { new.1.cells[index] } else { 0 }.wrapping_add(origin[D - 1] as u32);
                new.1.cells[index] = blended(first, (corners, rim), at, |at| old.1.get(at));
            }
        }
        match rng.u32(..10) {
            0 => old = new.clone(),
            // The same halos are read again, perhaps while they still are.
            1 | 2 => {}
            3 => {
                let at = size.map(|len| rng.usize(..len));
                assert_eq!(new.0.get(at).unwrap(), new.1.get(at.map(|it| it as isize)));
            }
            _ => std::mem::swap(&mut old, &mut new),
        }
    }
    for (grid, model) in [old, new] {
        assert_eq!(grid.to_vec().unwrap(), model.cells, "{builder:?}");
    }
}

fn run(seed: u64, gpus: usize) {
    let rng = &mut Rng::with_seed(seed);
    run_in(rng, gpus, line::SUBMIT);
    run_in(rng, gpus, plane::SUBMIT);
    run_in(rng, gpus, space::SUBMIT);
    variflow::wait_all().unwrap();
}

#[test]
fn on_the_cpu() {
    let process = Isolated::new().env("VARIFLOW_CORES", "3");
    process.run(|| (0..60).for_each(|seed| run(seed, 0)));
}

#[test]
#[cfg(target_os = "linux")]
fn on_gpus_with_ample_memory() {
    for (gpus, peers) in [(1, true), (2, true), (2, false)] {
        let process = Isolated::new().gpus(gpus).peer_access(peers);
        process.run_seeds((0..3).map(|it| it + 3 * gpus as u64), |seed| {
            run(seed, gpus)
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn on_gpus_short_of_memory() {
    for gpus in 1..=3 {
        // It holds the operands of the largest call, and little more.
        let process = Isolated::new()
            .gpus(gpus)
            .env("VARIFLOW_GPU_MEMORY", "1900");
        process.run_seeds((10..14).map(|it| it + 4 * gpus as u64), |seed| {
            run(seed, gpus)
        });
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn the_kernels_compile_with_nvrtc() {
    let source = KERNEL.replace("#include <variflow/grid.cuh>", variflow::gpu::GRID_HEADER);
    testkit::nvrtc::assert_compiles(&source, &["blend1", "blend2", "blend3"]);
}
