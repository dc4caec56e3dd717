//! The kernels that give each element a thread.
//!
//! The views that a function here takes have the same number of elements, as their component requires.

use super::{UNUSED, bound, cached, watching};
use crate::Result;
use crate::gpu::{Argument, Gpu, GpuDense, GpuDenseMut, GpuSlice, GpuSliceMut};
use crate::skeleton::container::function::GpuFunction;
use crate::skeleton::elemental::{Emitter, Program, c_type};
use crate::skeleton::{Element, Elemental, Mut, Ref};

/// What a kernel does with item `i` of up to three arrays. Each may be in `statement`, as may `rows`.
pub struct Elementwise {
    /// The element types of `a` and `b`, which it reads, and `out`, which it may also write.
    pub types: fn() -> [String; 3],
    pub statement: &'static str,
}

/// The types of an [`Elementwise`].
pub fn types<A: Element, B: Element, Out: Element>() -> [String; 3] {
    [c_type::<A>(), c_type::<B>(), c_type::<Out>()]
}

impl Elementwise {
    fn new<A: Element, B: Element, Out: Element>(statement: &'static str) -> Self {
        let types = types::<A, B, Out>;
        Self { types, statement }
    }

    pub(super) fn program<F: Elemental>(&self) -> Result<Program> {
        let ([a, b, out], statement) = ((self.types)(), self.statement);
        let emitter = Emitter::new();
        emitter.entry::<F>("apply");
        emitter.finish(&format!(
            r#"namespace vf {{ typedef {a} A; typedef {b} B; typedef {out} Out; }}

extern "C" __global__ void each(
    const vf::A* a, const vf::B* b, vf::Out* out, vf::u64 n, vf::u64 rows, vf::Bound bound,
    const vf::u8* s0, const vf::u8* s1, const vf::u8* s2, const vf::u8* s3, vf::u32* fault
) {{
    vf::State state = {{bound, false, {{s0, s1, s2, s3}}}};
    const vf::u64 i = vf::u64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) {statement};
    if (state.fault) atomicOr(fault, 1u);
}}
"#
        ))
    }

    /// # Safety
    /// Each array that the statement uses is a view of `count` elements of its type. The types are
    /// the same whenever the statement and the function's type are.
    pub unsafe fn launch<F: Elemental>(
        &self,
        gpu: &Gpu,
        function: impl Into<GpuFunction<F>>,
        count: usize,
        arrays: (impl Argument, impl Argument, impl Argument),
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_on_matrix(gpu, function.into(), [count, 1], arrays) }
    }

    /// # Safety
    /// As for [`launch`](Self::launch), with `rows * cols` elements.
    unsafe fn launch_on_matrix<F: Elemental>(
        &self,
        gpu: &Gpu,
        GpuFunction { function, scalars }: GpuFunction<F>,
        [rows, cols]: [usize; 2],
        (a, b, out): (impl Argument, impl Argument, impl Argument),
    ) -> Result<()> {
        let program = cached::<F>(self.statement, || self.program::<F>())?;
        let (kernel, count) = (gpu.kernel(&program.source, "each")?, rows * cols);
        let (bound, [s0, s1, s2, s3]) = (bound(|to| function.write_bound(to)), scalars);
        let (n, rows) = (count as u64, rows as u64);
        watching(gpu, program, |fault| {
            // SAFETY: these are the kernel's parameters, and it stays below `count`.
            unsafe { kernel.launch(count, (a, b, out, n, rows, bound, s0, s1, s2, s3, fault)) }
        })
    }
}

pub fn map<F, T: Element, U: Element>(
    gpu: &Gpu,
    f: GpuFunction<F>,
    x: GpuSlice<T>,
    y: GpuSliceMut<U>,
) -> Result<()>
where
    F: Elemental<Input = (T,), Output = U>,
{
    let kernel = Elementwise::new::<T, u8, U>("out[i] = vf::apply(state, a[i])");
    // SAFETY: the types are those of `F` and of the views, whose lengths are equal.
    unsafe { kernel.launch(gpu, f, x.len(), (x, UNUSED, y)) }
}

pub fn zip_map<F, A: Element, B: Element, U: Element>(
    gpu: &Gpu,
    f: GpuFunction<F>,
    x: GpuSlice<A>,
    y: GpuSlice<B>,
    z: GpuSliceMut<U>,
) -> Result<()>
where
    F: Elemental<Input = (A, B), Output = U>,
{
    let kernel = Elementwise::new::<A, B, U>("out[i] = vf::apply(state, a[i], b[i])");
    // SAFETY: the types are those of `F` and of the views, whose lengths are equal.
    unsafe { kernel.launch(gpu, f, x.len(), (x, y, z)) }
}

pub fn map_indexed<F, T: Element, U: Element>(
    gpu: &Gpu,
    f: GpuFunction<F>,
    x: GpuSlice<T>,
    y: GpuSliceMut<U>,
) -> Result<()>
where
    F: Elemental<Input = (usize, T), Output = U>,
{
    let kernel = Elementwise::new::<T, u8, U>("out[i] = vf::apply(state, i, a[i])");
    // SAFETY: the types are those of `F` and of the views, whose lengths are equal.
    unsafe { kernel.launch(gpu, f, x.len(), (x, UNUSED, y)) }
}

pub fn map_indexed_matrix<F, T: Element, U: Element>(
    gpu: &Gpu,
    f: GpuFunction<F>,
    x: GpuDense<T>,
    y: GpuDenseMut<U>,
) -> Result<()>
where
    F: Elemental<Input = (usize, usize, T), Output = U>,
{
    let kernel =
        Elementwise::new::<T, u8, U>("out[i] = vf::apply(state, i % rows, i / rows, a[i])");
    // SAFETY: the types are those of `F` and of the views, whose shapes are equal.
    unsafe { kernel.launch_on_matrix(gpu, f, [x.rows(), x.cols()], (x, UNUSED, y)) }
}

pub fn generate<F, U: Element>(gpu: &Gpu, f: GpuFunction<F>, y: GpuSliceMut<U>) -> Result<()>
where
    F: Elemental<Input = (usize,), Output = U>,
{
    let kernel = Elementwise::new::<u8, u8, U>("out[i] = vf::apply(state, i)");
    // SAFETY: the type is that of `F` and of the view.
    unsafe { kernel.launch(gpu, f, y.len(), (UNUSED, UNUSED, y)) }
}

pub fn generate_matrix<F, U: Element>(gpu: &Gpu, f: GpuFunction<F>, y: GpuDenseMut<U>) -> Result<()>
where
    F: Elemental<Input = (usize, usize), Output = U>,
{
    let kernel = Elementwise::new::<u8, u8, U>("out[i] = vf::apply(state, i % rows, i / rows)");
    // SAFETY: the type is that of `F` and of the view.
    unsafe { kernel.launch_on_matrix(gpu, f, [y.rows(), y.cols()], (UNUSED, UNUSED, y)) }
}

pub fn read<F, T: Element>(gpu: &Gpu, f: GpuFunction<F>, x: GpuSlice<T>) -> Result<()>
where
    F: Elemental<Input = (Ref<T>,), Output = ()>,
{
    let kernel = Elementwise::new::<T, u8, u8>("vf::apply(state, a[i])");
    // SAFETY: the type is that of `F` and of the view.
    unsafe { kernel.launch(gpu, f, x.len(), (x, UNUSED, UNUSED)) }
}

pub fn write<F, T: Element>(gpu: &Gpu, f: GpuFunction<F>, x: GpuSliceMut<T>) -> Result<()>
where
    F: Elemental<Input = (), Output = T>,
{
    let kernel = Elementwise::new::<u8, u8, T>("out[i] = vf::apply(state)");
    // SAFETY: the type is that of `F` and of the view.
    unsafe { kernel.launch(gpu, f, x.len(), (UNUSED, UNUSED, x)) }
}

pub fn update<F, T: Element>(gpu: &Gpu, f: GpuFunction<F>, x: GpuSliceMut<T>) -> Result<()>
where
    F: Elemental<Input = (Mut<T>,), Output = ()>,
{
    let kernel = Elementwise::new::<u8, u8, T>("vf::apply(state, out[i])");
    // SAFETY: the type is that of `F` and of the view.
    unsafe { kernel.launch(gpu, f, x.len(), (UNUSED, UNUSED, x)) }
}
