//! A stencil on a GPU.

use super::{bound, cached, watching};
use crate::gpu::{Gpu, GpuSlice, GpuSliceMut, Grid};
use crate::skeleton::container::function::GpuFunction;
use crate::skeleton::container::window::Window;
use crate::skeleton::elemental::{Emitter, Program, c_type};
use crate::skeleton::{Element, Elemental};
use crate::{Edge, Result};

const THREADS: usize = 256;
const WARP: usize = 32;

pub(super) fn program<F, T: Element, const DIMENSIONS: usize>() -> Result<Program>
where
    F: Elemental<Input: Window<T, DIMENSIONS>>,
{
    let (input, output, emitter) = (c_type::<T>(), c_type::<F::Output>(), Emitter::new());
    emitter.entry::<F>("apply");
    emitter.finish(&format!(
        "namespace vf {{\ntypedef {input} In;\ntypedef {output} Out;\n\
         constexpr int THREADS = {THREADS}, ROWS = {}, COLS = {};\n}}\n\n{}",
        F::Input::ROWS,
        F::Input::COLS,
        include_str!("stencil.cuh")
    ))
}

/// The rows and columns of the tile that a block takes. A warp goes down a column, so that it reads
/// neighbouring words. Beyond that the tile is as wide as can be, so that its windows overlap most.
fn tile(rows: usize, cols: usize) -> [usize; 2] {
    let side = |len: usize| len.min(THREADS).next_power_of_two();
    let height = side(rows).min(WARP.max(THREADS / side(cols)));
    [height, side(cols).min(THREADS / height)]
}

/// `x` and `y` are matrices of one shape, with so many `rows`.
pub fn stencil<F, T: Element, U: Element, const DIMENSIONS: usize>(
    gpu: &Gpu,
    GpuFunction { function, scalars }: GpuFunction<F>,
    edge: Edge<T>,
    rows: usize,
    x: GpuSlice<T>,
    y: GpuSliceMut<U>,
) -> Result<()>
where
    F: Elemental<Input: Window<T, DIMENSIONS>, Output = U>,
{
    assert_eq!(x.len(), y.len());
    let program = cached::<(F, T)>("stencil", program::<F, T, DIMENSIONS>)?;
    let kernel = gpu.kernel(&program.source, "stencil")?;
    let (bound, [s0, s1, s2, s3]) = (bound(|to| function.write_bound(to)), scalars);
    // The numbers are those of the kernel's `Rule`.
    let (rule, outside) = match edge {
        Edge::Constant(value) => (0_u32, value),
        Edge::Clamp => (1, T::zeroed()),
        Edge::Wrap => (2, T::zeroed()),
        _ => unreachable!("an edge rule that stencils do not know"),
    };
    let cols = x.len() / rows.max(1);
    let tile = tile(rows, cols);
    // A grid's second dimension is too short for a wide matrix, so the tiles are numbered.
    let grid = Grid::new([rows.div_ceil(tile[0]) * cols.div_ceil(tile[1]), 1], tile);
    let (rows, cols) = (rows as i64, cols as i64);
    // SAFETY: these are the kernel's parameters, and it stays within `rows * cols` elements.
    watching(gpu, program, |fault| unsafe {
        kernel.launch(
            grid,
            (
                x, y, rows, cols, rule, outside, bound, s0, s1, s2, s3, fault,
            ),
        )
    })
}
