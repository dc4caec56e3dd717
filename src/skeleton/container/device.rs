//! Generates the skeletons' kernels, and launches them.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::Element;
use super::tree::LEAF;
use crate::gpu::{Argument, Gpu, GpuSlice, GpuSliceMut, Grid};
use crate::skeleton::Elemental;
use crate::skeleton::elemental::{BOUND_WORDS, Emitter, Program, c_type};
use crate::{Error, ErrorKind, Result};

/// The threads of a reduction's block, and the leaves that it folds in the first pass. Both are
/// powers of two, so that a block's share is a subtree.
const THREADS: usize = 256;
const LEAVES: usize = 16;

/// The largest result of which a block can keep one for each thread in shared memory.
const LARGEST_RESULT: usize = 128;

type Bound = [u64; BOUND_WORDS];

/// Whether a kernel can take functions of types `F` and elements of these sizes.
pub fn fits<F>(element_sizes: &[usize]) -> bool {
    size_of::<F>() <= size_of::<Bound>() && !element_sizes.contains(&0)
}

pub fn fits_reduction<F, T, U>() -> bool {
    fits::<F>(&[size_of::<T>(), size_of::<U>()]) && size_of::<U>() <= LARGEST_RESULT
}

/// What a kernel does with item `i` of up to three arrays. Each may be in `statement`.
pub struct Elementwise {
    /// The element types of `a` and `b`, which it reads, and `out`, which it may also write.
    pub types: fn() -> [String; 3],
    pub statement: &'static str,
}

/// The types of an [`Elementwise`].
pub fn types<A: Element, B: Element, Out: Element>() -> [String; 3] {
    [c_type::<A>(), c_type::<B>(), c_type::<Out>()]
}

/// Stands for an array that a statement does not use.
pub const UNUSED: u64 = 0;

impl Elementwise {
    fn program<F: Elemental>(&self) -> Result<Program> {
        let ([a, b, out], statement) = ((self.types)(), self.statement);
        let emitter = Emitter::new();
        emitter.entry::<F>("apply");
        emitter.finish(&format!(
            r#"namespace vf {{ typedef {a} A; typedef {b} B; typedef {out} Out; }}

extern "C" __global__ void each(
    const vf::A* a, const vf::B* b, vf::Out* out, vf::u64 n, vf::Bound bound, vf::u32* fault
) {{
    vf::State state = {{bound, false}};
    const vf::u64 i = vf::u64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) {statement};
    if (state.fault) atomicOr(fault, 1u);
}}
"#
        ))
    }

    /// # Safety
    /// Each array that the statement uses is a view of `count` elements of its type. The statement
    /// and the types are the same whenever `F` is.
    pub unsafe fn launch<F: Elemental>(
        &self,
        gpu: &Gpu,
        function: F,
        count: usize,
        (a, b, out): (impl Argument, impl Argument, impl Argument),
    ) -> Result<()> {
        let program = cached::<F>(self.statement, || self.program::<F>())?;
        let (kernel, bound) = (
            gpu.kernel(&program.source, "each")?,
            bound(&[&|to| function.write_bound(to)]),
        );
        watching(gpu, program, |fault| {
            // SAFETY: these are the kernel's parameters, and it stays below `count`.
            unsafe { kernel.launch(count, (a, b, out, count as u64, bound, fault)) }
        })
    }
}

/// The items that a thread of a reduction loads at once: a power of two, and fewer of large ones,
/// which would overflow its registers or the block's shared memory.
fn loads<T, U>() -> usize {
    let fitting = LARGEST_RESULT / size_of::<T>().max(size_of::<U>());
    1 << fitting.clamp(1, 8).ilog2()
}

fn reduction_program<F: Elemental, G: Elemental, T: Element>() -> Result<Program> {
    let (input, output) = (c_type::<T>(), c_type::<F::Output>());
    let (emitter, loads) = (Emitter::new(), loads::<T, F::Output>());
    emitter.entry::<F>("apply");
    emitter.entry::<G>("combine");
    emitter.finish(&format!(
        "namespace vf {{\ntypedef {input} In;\ntypedef {output} Out;\n\
         constexpr u32 THREADS = {THREADS}, LEAF = {LEAF}, LEAVES = {LEAVES}, LOADS = {loads};\n}}\n\n{}",
        include_str!("reduce.cuh")
    ))
}

/// Leaves the fold of `initial` and the mapped `items` in the one element of `result`.
pub fn reduce<F, G, T: Element, U: Element>(
    gpu: &Gpu,
    (function, operation): (F, G),
    initial: U,
    items: GpuSlice<T>,
    result: GpuSliceMut<U>,
) -> Result<()>
where
    F: Elemental<Input = (T,), Output = U>,
    G: Elemental<Input = (U, U), Output = U>,
{
    let program = cached::<(F, G)>("reduce", reduction_program::<F, G, T>)?;
    let first = gpu.kernel(&program.source, "first_pass")?;
    let later = gpu.kernel(&program.source, "later_pass")?;
    let bound = bound(&[&|to| function.write_bound(to), &|to| {
        operation.write_bound(to)
    }]);

    // All memory is taken before any launch, so that the call can still move to another variant.
    let (mut levels, mut blocks) = (Vec::new(), items.len().div_ceil(LEAVES * LEAF));
    while blocks > 1 {
        levels.push(gpu.scratch::<U>(blocks)?);
        blocks = blocks.div_ceil(THREADS * loads::<T, U>());
    }
    let levels: Vec<_> = levels.iter().chain([&result]).collect();
    let grid = |results: &GpuSliceMut<U>| Grid::new([results.len()], [THREADS]);
    // SAFETY: these are the kernels' parameters. A pass reads as many items as it is told, and
    // writes one result for each block.
    watching(gpu, program, |fault| unsafe {
        first.launch(
            grid(levels[0]),
            (items, items.len() as u64, levels[0], initial, bound, fault),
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

/// The program of kind `kind` for the functions `F`, which is generated once.
fn cached<F: 'static>(
    kind: &'static str,
    generate: impl FnOnce() -> Result<Program>,
) -> Result<&'static Program> {
    static PROGRAMS: Mutex<BTreeMap<(TypeId, &str), &Program>> = Mutex::new(BTreeMap::new());
    let mut programs = PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (TypeId::of::<F>(), kind);
    if let Some(program) = programs.get(&key) {
        return Ok(program);
    }
    let program = Box::leak(Box::new(generate()?));
    Ok(programs.entry(key).or_insert(program))
}

type Writer<'a> = &'a dyn Fn(&mut Vec<u8>);

/// The bound values. Generating their program has checked that they fit.
fn bound(writers: &[Writer<'_>]) -> Bound {
    let (mut bytes, mut bound) = (Vec::new(), [0; BOUND_WORDS]);
    writers.iter().for_each(|write| write(&mut bytes));
    bytemuck::bytes_of_mut(&mut bound)[..bytes.len()].copy_from_slice(&bytes);
    bound
}

/// Gives `launch` the address of a flag for faults. Only a program that may fault has one, and is
/// waited for: calls that depend on this one must not be enqueued if it failed.
fn watching(gpu: &Gpu, program: &Program, launch: impl FnOnce(u64) -> Result<()>) -> Result<()> {
    if !program.may_fault {
        return launch(UNUSED);
    }
    let mut flag = gpu.scratch::<u32>(1)?;
    flag.zero()?;
    launch(flag.as_mut_ptr().addr() as u64)?;
    match flag.as_slice().to_vec()?[..] {
        [0] => Ok(()),
        _ => Err(Error::new(
            ErrorKind::Panic,
            "an elemental function panicked on the GPU: it divided by zero, overflowed in a \
             division, or gave `clamp` bounds that are out of order",
        )),
    }
}

#[cfg(test)]
mod tests;
