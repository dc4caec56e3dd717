//! The passes of a reduction.

use super::{Bound, UNUSED, bound, cached, fits, watching};
use crate::Result;
use crate::gpu::{Argument, Gpu, GpuScalarMut, GpuSlice, GpuSliceMut, Grid};
use crate::skeleton::container::function::GpuFunction;
use crate::skeleton::container::host::LEAF;
use crate::skeleton::elemental::{Emitter, Program, c_type};
use crate::skeleton::{Element, Elemental};

/// The threads of a reduction's block, and the leaves that it folds in the first pass. Both are
/// powers of two, so that a block's share is a subtree.
const THREADS: usize = 256;
const LEAVES: usize = 16;

/// The largest result of which a block can keep one for each thread in shared memory.
const LARGEST_RESULT: usize = 128;

/// Whether a kernel can map elements of these sizes with `F`, and combine the results with `G`.
pub fn fits_reduction<F: Elemental, G: Elemental>(element_sizes: &[usize]) -> bool {
    fits::<F>(element_sizes)
        && size_of::<(F, G)>() <= size_of::<Bound>()
        && (1..=LARGEST_RESULT).contains(&size_of::<F::Output>())
}

pub fn map_reduce<F, G, T: Element, U: Element>(
    gpu: &Gpu,
    f: GpuFunction<F>,
    op: G,
    initial: U,
    x: GpuSlice<T>,
    result: GpuScalarMut<U>,
) -> Result<()>
where
    F: Elemental<Input = (T,), Output = U>,
    G: Elemental<Input = (U, U), Output = U>,
{
    // SAFETY: the function takes one `T`.
    unsafe { passes::<F, G, T, (), U>(gpu, f, op, initial, (x, UNUSED), result) }
}

pub fn zip_map_reduce<F, G, A: Element, B: Element, U: Element>(
    gpu: &Gpu,
    f: GpuFunction<F>,
    op: G,
    initial: U,
    (x, y): (GpuSlice<A>, GpuSlice<B>),
    result: GpuScalarMut<U>,
) -> Result<()>
where
    F: Elemental<Input = (A, B), Output = U>,
    G: Elemental<Input = (U, U), Output = U>,
{
    assert!(x.len() == y.len() && size_of::<B>() > 0);
    // SAFETY: the function takes an `A` and a `B`, and the lengths are equal.
    unsafe { passes::<F, G, A, B, U>(gpu, f, op, initial, (x, y), result) }
}

/// The items that a thread of a reduction loads at once: a power of two, and fewer of large ones,
/// which would overflow its registers or the block's shared memory.
fn loads<A, B, U>() -> usize {
    let fitting = LARGEST_RESULT / size_of::<(A, B)>().max(size_of::<U>());
    1 << fitting.clamp(1, 8).ilog2()
}

/// `B` is `()` if there is no second array.
pub(super) fn program<F: Elemental, G: Elemental, A: Element, B: Element>() -> Result<Program> {
    let [a, b, output] = [c_type::<A>(), c_type::<B>(), c_type::<F::Output>()];
    let (emitter, loads) = (Emitter::new(), loads::<A, B, F::Output>());
    emitter.entry::<F>("apply");
    emitter.entry::<G>("combine");
    let (b, second, arguments) = match size_of::<B>() {
        0 => ("u8", "0", "item.a"),
        _ => (&*b, "b[i]", "item.a, item.b"),
    };
    emitter.finish(&format!(
        "namespace vf {{
typedef {a} A;
typedef {b} B;
typedef {output} Out;
constexpr u32 THREADS = {THREADS}, LEAF = {LEAF}, LEAVES = {LEAVES}, LOADS = {loads};
struct In {{ A a; B b; }};
struct Items {{
    const A* a;
    const B* b;
    VF In operator[](u64 i) const {{ return {{a[i], {second}}}; }}
}};
VF Out term(State& state, In item) {{ return apply(state, {arguments}); }}
}}

{}",
        include_str!("reduce.cuh")
    ))
}

/// Leaves the fold of `initial` and the mapped items in `result`.
///
/// # Safety
/// `F` takes an `A` and, unless `B` is `()`, a `B`, of which `y` is then a view as long as `x`.
unsafe fn passes<F, G, A: Element, B: Element, U: Element>(
    gpu: &Gpu,
    GpuFunction { function, scalars }: GpuFunction<F>,
    operation: G,
    initial: U,
    (x, y): (GpuSlice<A>, impl Argument),
    mut result: GpuScalarMut<U>,
) -> Result<()>
where
    F: Elemental<Output = U>,
    G: Elemental<Input = (U, U), Output = U>,
{
    let operation = GpuFunction::from(operation).function;
    let program = cached::<(F, G)>("reduce", program::<F, G, A, B>)?;
    let first = gpu.kernel(&program.source, "first_pass")?;
    let later = gpu.kernel(&program.source, "later_pass")?;
    let bound = bound(|to| {
        function.write_bound(to);
        operation.write_bound(to);
    });

    // All memory is taken before any launch, so that the call can still move to another variant.
    let (mut levels, mut blocks) = (Vec::new(), x.len().div_ceil(LEAVES * LEAF));
    while blocks > 1 {
        levels.push(gpu.scratch::<U>(blocks)?);
        blocks = blocks.div_ceil(THREADS * loads::<A, B, U>());
    }
    let result = result.as_mut_slice();
    let levels: Vec<_> = levels.iter().chain([&result]).collect();
    let grid = |results: &GpuSliceMut<U>| Grid::new([results.len()], [THREADS]);
    let (n, [s0, s1, s2, s3]) = (x.len() as u64, scalars);
    // SAFETY: these are the kernels' parameters. A pass reads as many items as it is told, and
    // writes one result for each block.
    watching(gpu, program, |fault| unsafe {
        first.launch(
            grid(levels[0]),
            (x, y, n, levels[0], initial, bound, s0, s1, s2, s3, fault),
        )?;
        levels
            .iter()
            .zip(&levels[1..])
            .try_for_each(|(&from, &to)| {
                later.launch(
                    grid(to),
                    (from, from.len() as u64, to, initial, bound, fault),
                )
            })
    })
}
