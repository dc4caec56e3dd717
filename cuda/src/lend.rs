//! Which view can receive which container, under which annotation.

use bytemuck::Pod;
use variflow_core::component::mode::{GR, GRI, GRW, GRWI, GW, GWI};
use variflow_core::component::{Accelerator, View};
use variflow_core::container::raw::{Layout, layout, scalar_buffer, vector_buffer};
use variflow_core::container::{Matrix, Scalar, Vector};
use variflow_core::plan::Refusal;
use variflow_core::{Buffer, Environment};

use crate::gpu::Gpu;
use crate::view::{
    GpuCsr, GpuCsrMut, GpuDense, GpuDenseMut, GpuIter, GpuIterMut, GpuScalar, GpuScalarMut,
    GpuSlice, GpuSliceMut,
};

/// # Safety
/// The buffer holds `T`s, and the call may read it on `env`'s GPU for `'a`.
unsafe fn shared<'a, T>(buffer: &Buffer, env: &'a Environment<'_>) -> GpuSlice<'a, T> {
    // SAFETY: the caller's promise.
    unsafe { GpuSlice::new(Gpu::at(env).queue(), env.address(buffer), buffer.len()) }
}

/// # Safety
/// As for [`shared`], and the call may write it.
unsafe fn exclusive<'a, T>(buffer: &Buffer, env: &'a Environment<'_>) -> GpuSliceMut<'a, T> {
    // SAFETY: the caller's promise.
    unsafe { GpuSliceMut::new(shared(buffer, env)) }
}

fn any<O>(_: &O) -> Result<(), Refusal> {
    Ok(())
}

fn dense<T: Pod>(matrix: &Matrix<T>) -> Result<(), Refusal> {
    matrix
        .is_dense()
        .then_some(())
        .ok_or(Refusal::Format("a dense matrix"))
}

fn sparse<T: Pod>(matrix: &Matrix<T>) -> Result<(), Refusal> {
    matrix
        .is_csr()
        .then_some(())
        .ok_or(Refusal::Format("a CSR matrix"))
}

fn values<T>(matrix: &Matrix<T>) -> &Buffer {
    let (Layout::Dense(values) | Layout::Csr { values, .. }) = layout(matrix);
    values
}

macro_rules! views {
    ($($container:ident in $($mode:ident)|+ as $view:ident if $fits:ident:
        |$operand:ident, $env:ident| $make:expr;)*) => {$($(
        // SAFETY: a view holds only an address, a shape and the call's queue.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, T: Pod> View<'a, $container<T>, $mode> for $view<'a, T> {
            #[inline]
            fn fits(operand: &$container<T>) -> Result<(), Refusal> {
                $fits(operand)
            }

            #[inline]
            unsafe fn lend($operand: &'a $container<T>, $env: &'a Environment<'_>) -> Self {
                // SAFETY: the operand is ready on the GPU for this mode, and only modes that write
                // get an exclusive view.
                unsafe { $make }
            }
        }
    )+)*};
}

views! {
    Vector in GR as GpuSlice if any: |x, env| shared(vector_buffer(x), env);
    Vector in GW | GRW as GpuSliceMut if any: |x, env| exclusive(vector_buffer(x), env);
    Vector in GRI as GpuIter if any: |x, env| shared(vector_buffer(x), env).into_iter();
    Vector in GWI | GRWI as GpuIterMut if any: |x, env| exclusive(vector_buffer(x), env).into_iter();
    Scalar in GR as GpuScalar if any: |x, env| GpuScalar(shared(scalar_buffer(x), env));
    Scalar in GW | GRW as GpuScalarMut if any: |x, env| GpuScalarMut(exclusive(scalar_buffer(x), env));
    Matrix in GR as GpuDense if dense: |a, env| GpuDense {
        rows: a.rows(),
        cols: a.cols(),
        values: shared(values(a), env),
    };
    Matrix in GW | GRW as GpuDenseMut if dense: |a, env| GpuDenseMut {
        rows: a.rows(),
        cols: a.cols(),
        values: exclusive(values(a), env),
    };
    Matrix in GR as GpuCsr if sparse: |a, env| match layout(a) {
        Layout::Csr { offsets, columns, values } => GpuCsr {
            cols: a.cols(),
            offsets: shared(offsets, env),
            columns: shared(columns, env),
            values: shared(values, env),
        },
        Layout::Dense(_) => unreachable!("`fits` refuses a dense matrix"),
    };
    Matrix in GW | GRW as GpuCsrMut if sparse: |a, env| {
        let GpuCsr { cols, offsets, columns, values } = View::<Matrix<T>, GR>::lend(a, env);
        GpuCsrMut { cols, offsets, columns, values: GpuSliceMut::new(values) }
    };
}
