//! The reductions of vectors.

use super::variants::prelude::*;
use crate::gpu::{GpuScalarMut, GpuSlice};
use crate::skeleton::elemental::Identity;
use crate::{Scalar, Vector};

skeleton! {
    /// Combines `initial` and the items of `x`, in order, with `op`.
    ///
    /// `op` must be associative, and need not be commutative. `initial` is used once, on the left.
    ///
    /// The brackets depend only on the length: runs of 257 items are folded from the left, and their
    /// results are joined in a balanced tree. So a sum of floats keeps its digits, and has the same bits
    /// on every variant and on any number of cores.
    #[component(work = x.len())]
    pub fn reduce<G, T: Element>(
        op: G => NA G | NA G,
        initial: T => NA T | NA T,
        x: &Vector<T> => R &[T] | GR GpuSlice<T>,
        result: &mut Scalar<T> => W &mut T | GW GpuScalarMut<T>,
    )
    where [G: Elemental<Input = (T, T), Output = T>]
    cycles = cycles::<G>(x.len());
    host = |threads| *result = host::reduce(threads, op, initial, x);
    cuda = |gpu| device::map_reduce(gpu, Identity::new().into(), op, initial, x, result),
        if fits_reduction::<Identity<T>, G>(&[size_of::<T>()])
}

skeleton! {
    /// [`reduce()`] over `f(x[i])`, with the same brackets. A long `x` takes one pass, and the mapped
    /// items are not stored.
    #[component(work = x.len())]
    pub fn map_reduce<F, G, T: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        op: G => NA G | NA G,
        initial: U => NA U | NA U,
        x: &Vector<T> => R &[T] | GR GpuSlice<T>,
        result: &mut Scalar<U> => W &mut U | GW GpuScalarMut<U>,
    )
    where [F: Elemental<Input = (T,), Output = U>, G: Elemental<Input = (U, U), Output = U>]
    cycles = cycles::<F>(x.len()).saturating_add(cycles::<G>(x.len()));
    host = |threads| *result = host::map_reduce(threads, op, initial, (f.0, x));
    cuda = |gpu| device::map_reduce(gpu, f, op, initial, x, result),
        if fits_reduction::<F, G>(&[size_of::<T>()])
}

skeleton! {
    /// [`map_reduce()`] over `f(x[i], y[i])`. The call fails if the lengths differ.
    ///
    /// ```
    /// use variflow::prelude::*;
    /// use variflow::skeleton::zip_map_reduce;
    ///
    /// #[elemental]
    /// fn times(x: f64, y: f64) -> f64 {
    ///     x * y
    /// }
    ///
    /// #[elemental]
    /// fn plus(a: f64, b: f64) -> f64 {
    ///     a + b
    /// }
    ///
    /// let (x, y) = (Vector::from([1.0, 2.0]), Vector::from([3.0, 4.0]));
    /// let mut dot = Scalar::new(0.0);
    /// zip_map_reduce(times::elemental(), plus::elemental(), 0.0, &x, &y, &mut dot);
    /// assert_eq!(dot.get()?, 11.0);
    /// # Ok::<(), variflow::Error>(())
    /// ```
    #[component(requires = x.len() == y.len(), work = x.len())]
    pub fn zip_map_reduce<F, G, A: Element, B: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        op: G => NA G | NA G,
        initial: U => NA U | NA U,
        x: &Vector<A> => R &[A] | GR GpuSlice<A>,
        y: &Vector<B> => R &[B] | GR GpuSlice<B>,
        result: &mut Scalar<U> => W &mut U | GW GpuScalarMut<U>,
    )
    where [F: Elemental<Input = (A, B), Output = U>, G: Elemental<Input = (U, U), Output = U>]
    cycles = cycles::<F>(x.len()).saturating_add(cycles::<G>(x.len()));
    host = |threads| *result = host::map_reduce(threads, op, initial, (f.0, x, y));
    cuda = |gpu| device::zip_map_reduce(gpu, f, op, initial, (x, y), result),
        if fits_reduction::<F, G>(&[size_of::<A>(), size_of::<B>()])
}
