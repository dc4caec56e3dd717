//! The skeletons over dense matrices.

use super::variants::prelude::*;
use super::visit::choose_by_signature;
use super::window::Window;
use crate::gpu::{GpuDense, GpuDenseMut, GpuScalarMut};
use crate::skeleton::elemental::Identity;
use crate::skeleton::{Mut, Ref};
use crate::{Dense, DenseMut, Edge, Matrix, Scalar};

fn shape<T>(matrix: &Matrix<T>) -> (usize, usize) {
    (matrix.rows(), matrix.cols())
}

skeleton! {
    /// `y[(row, col)] <- f(x[(row, col)])`.
    #[component(requires = shape(x) == shape(y), work = x.stored())]
    pub fn map<F, T: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &Matrix<T> => R Dense<T> | GR GpuDense<T>,
        y: &mut Matrix<U> => W DenseMut<U> | GW GpuDenseMut<U>,
    )
    where [F: Elemental<Input = (T,), Output = U>]
    cycles = cycles::<F>(x.stored());
    host = |threads| host::map(threads, f.0, x.values(), y.values_mut());
    cuda = |gpu| device::map(gpu, f, x.values(), y.values_mut()),
        if fits::<F>(&[size_of::<T>(), size_of::<U>()])
}

skeleton! {
    /// `z[(row, col)] <- f(x[(row, col)], y[(row, col)])`.
    #[component(requires = shape(x) == shape(y) && shape(x) == shape(z), work = x.stored())]
    pub fn zip_map<F, A: Element, B: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &Matrix<A> => R Dense<A> | GR GpuDense<A>,
        y: &Matrix<B> => R Dense<B> | GR GpuDense<B>,
        z: &mut Matrix<U> => W DenseMut<U> | GW GpuDenseMut<U>,
    )
    where [F: Elemental<Input = (A, B), Output = U>]
    cycles = cycles::<F>(x.stored());
    host = |threads| host::zip_map(threads, f.0, x.values(), y.values(), z.values_mut());
    cuda = |gpu| device::zip_map(gpu, f, x.values(), y.values(), z.values_mut()),
        if fits::<F>(&[size_of::<A>(), size_of::<B>(), size_of::<U>()])
}

skeleton! {
    /// `y[(row, col)] <- f(row, col, x[(row, col)])`.
    #[component(requires = shape(x) == shape(y), work = x.stored())]
    pub fn map_indexed<F, T: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &Matrix<T> => R Dense<T> | GR GpuDense<T>,
        y: &mut Matrix<U> => W DenseMut<U> | GW GpuDenseMut<U>,
    )
    where [F: Elemental<Input = (usize, usize, T), Output = U>]
    cycles = cycles::<F>(x.stored());
    host = |threads| {
        let values = (x.values(), y.values_mut());
        host::map_indexed(threads, f.0, x.rows(), values, |row, col, x| (row, col, x));
    };
    cuda = |gpu| device::map_indexed_matrix(gpu, f, x, y),
        if fits::<F>(&[size_of::<T>(), size_of::<U>()])
}

skeleton! {
    /// `y[(row, col)] <- f(row, col)`.
    #[component(work = y.stored())]
    pub fn generate<F, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        y: &mut Matrix<U> => W DenseMut<U> | GW GpuDenseMut<U>,
    )
    where [F: Elemental<Input = (usize, usize), Output = U>]
    cycles = cycles::<F>(y.stored());
    host = |threads| host::generate(threads, f.0, y.rows(), y.values_mut(), |row, col| (row, col));
    cuda = |gpu| device::generate_matrix(gpu, f, y), if fits::<F>(&[size_of::<U>()])
}

skeleton! {
    /// `y[(row, col)] <- f(window)`, where the window is an array of rows with `x[(row, col)]` in its
    /// middle. `edge` gives the neighbours that lie outside `x`.
    ///
    /// ```
    /// use variflow::prelude::*;
    /// use variflow::{Edge, skeleton::matrix};
    ///
    /// #[elemental]
    /// fn laplacian(w: [[i32; 3]; 3]) -> i32 {
    ///     w[0][1] + w[2][1] + w[1][0] + w[1][2] - 4 * w[1][1]
    /// }
    ///
    /// let (x, mut y) = (Matrix::from_fn(3, 3, |_, _| 1)?, Matrix::zeros(3, 3)?);
    /// matrix::stencil(laplacian::elemental(), Edge::Constant(0), &x, &mut y);
    /// assert_eq!(y.read()?, [-2, -1, -2, -1, 0, -1, -2, -1, -2]);
    /// # Ok::<(), variflow::Error>(())
    /// ```
    #[component(requires = shape(x) == shape(y), work = x.stored())]
    pub fn stencil<F, T: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        edge: Edge<T> => NA Edge<T> | NA Edge<T>,
        x: &Matrix<T> => R Dense<T> | GR GpuDense<T>,
        y: &mut Matrix<U> => W DenseMut<U> | GW GpuDenseMut<U>,
    )
    where [F: Elemental<Input: Window<T, 2>, Output = U>]
    cycles = cycles::<F>(x.stored());
    host = |threads| host::stencil(threads, f.0, edge, x.rows(), x.values(), y.values_mut());
    cuda = |gpu| device::stencil(gpu, f, edge, x.rows(), x.values(), y.values_mut()),
        if fits::<F>(&[size_of::<T>(), size_of::<U>()])
}

skeleton! {
    /// [`skeleton::reduce`](crate::skeleton::reduce()) over the elements, column after column.
    #[component(work = x.stored())]
    pub fn reduce<G, T: Element>(
        op: G => NA G | NA G,
        initial: T => NA T | NA T,
        x: &Matrix<T> => R Dense<T> | GR GpuDense<T>,
        result: &mut Scalar<T> => W &mut T | GW GpuScalarMut<T>,
    )
    where [G: Elemental<Input = (T, T), Output = T>]
    cycles = cycles::<G>(x.stored());
    host = |threads| *result = host::reduce(threads, op, initial, x.values());
    cuda = |gpu| device::map_reduce(gpu, Identity::new().into(), op, initial, x.values(), result),
        if fits_reduction::<Identity<T>, G>(&[size_of::<T>()])
}

skeleton! {
    /// [`reduce()`] over `f(x[(row, col)])`.
    #[component(work = x.stored())]
    pub fn map_reduce<F, G, T: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        op: G => NA G | NA G,
        initial: U => NA U | NA U,
        x: &Matrix<T> => R Dense<T> | GR GpuDense<T>,
        result: &mut Scalar<U> => W &mut U | GW GpuScalarMut<U>,
    )
    where [F: Elemental<Input = (T,), Output = U>, G: Elemental<Input = (U, U), Output = U>]
    cycles = cycles::<F>(x.stored()).saturating_add(cycles::<G>(x.stored()));
    host = |threads| *result = host::map_reduce(threads, op, initial, (f.0, x.values()));
    cuda = |gpu| device::map_reduce(gpu, f, op, initial, x.values(), result),
        if fits_reduction::<F, G>(&[size_of::<T>()])
}

skeleton! {
    /// [`reduce()`] over `f(x[(row, col)], y[(row, col)])`.
    #[component(requires = shape(x) == shape(y), work = x.stored())]
    pub fn zip_map_reduce<F, G, A: Element, B: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        op: G => NA G | NA G,
        initial: U => NA U | NA U,
        x: &Matrix<A> => R Dense<A> | GR GpuDense<A>,
        y: &Matrix<B> => R Dense<B> | GR GpuDense<B>,
        result: &mut Scalar<U> => W &mut U | GW GpuScalarMut<U>,
    )
    where [F: Elemental<Input = (A, B), Output = U>, G: Elemental<Input = (U, U), Output = U>]
    cycles = cycles::<F>(x.stored()).saturating_add(cycles::<G>(x.stored()));
    host = |threads| {
        *result = host::map_reduce(threads, op, initial, (f.0, x.values(), y.values()));
    };
    cuda = |gpu| device::zip_map_reduce(gpu, f, op, initial, (x.values(), y.values()), result),
        if fits_reduction::<F, G>(&[size_of::<A>(), size_of::<B>()])
}

choose_by_signature! {
    /// Runs `f` on each element of `x`, with the flow that
    /// [`skeleton::for_each`](crate::skeleton::for_each()) gives its signature.
    Matrix
}

skeleton! {
    #[component(work = x.stored())]
    pub fn for_each_read<F, T: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &Matrix<T> => R Dense<T> | GR GpuDense<T>,
    )
    where [F: Elemental<Input = (Ref<T>,), Output = ()>]
    cycles = cycles::<F>(x.stored());
    host = |threads| host::read(threads, f.0, x.values());
    cuda = |gpu| device::read(gpu, f, x.values()), if fits::<F>(&[size_of::<T>()])
}

skeleton! {
    #[component(work = x.stored())]
    pub fn for_each_write<F, T: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &mut Matrix<T> => W DenseMut<T> | GW GpuDenseMut<T>,
    )
    where [F: Elemental<Input = (), Output = T>]
    cycles = cycles::<F>(x.stored());
    host = |threads| host::write(threads, f.0, x.values_mut());
    cuda = |gpu| device::write(gpu, f, x.values_mut()), if fits::<F>(&[size_of::<T>()])
}

skeleton! {
    #[component(work = x.stored())]
    pub fn for_each_update<F, T: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &mut Matrix<T> => RW DenseMut<T> | GRW GpuDenseMut<T>,
    )
    where [F: Elemental<Input = (Mut<T>,), Output = ()>]
    cycles = cycles::<F>(x.stored());
    host = |threads| host::update(threads, f.0, x.values_mut());
    cuda = |gpu| device::update(gpu, f, x.values_mut()), if fits::<F>(&[size_of::<T>()])
}
