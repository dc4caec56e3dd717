//! The maps over vectors.

use super::variants::prelude::*;
use super::window::Window;
use crate::gpu::{GpuSlice, GpuSliceMut};
use crate::{Edge, Vector};

skeleton! {
    /// `y[i] <- f(x[i])`. The call fails if the lengths differ.
    ///
    /// ```
    /// use variflow::prelude::*;
    /// use variflow::skeleton::map;
    ///
    /// #[elemental]
    /// fn square(x: f32) -> f32 {
    ///     x * x
    /// }
    ///
    /// let (x, mut y) = (Vector::from(vec![1.0, 2.0, 3.0]), Vector::zeros(3));
    /// map(square::elemental(), &x, &mut y);
    /// assert_eq!(y.read()?, [1.0, 4.0, 9.0]);
    /// # Ok::<(), variflow::Error>(())
    /// ```
    #[component(requires = x.len() == y.len(), work = x.len())]
    pub fn map<F, T: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &Vector<T> => R &[T] | GR GpuSlice<T>,
        y: &mut Vector<U> => W &mut [U] | GW GpuSliceMut<U>,
    )
    where [F: Elemental<Input = (T,), Output = U>]
    cycles = cycles::<F>(x.len());
    host = |threads| host::map(threads, f.0, x, y);
    cuda = |gpu| device::map(gpu, f, x, y), if fits::<F>(&[size_of::<T>(), size_of::<U>()])
}

skeleton! {
    /// `z[i] <- f(x[i], y[i])`. The call fails if the lengths differ.
    #[component(requires = x.len() == y.len() && x.len() == z.len(), work = x.len())]
    pub fn zip_map<F, A: Element, B: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &Vector<A> => R &[A] | GR GpuSlice<A>,
        y: &Vector<B> => R &[B] | GR GpuSlice<B>,
        z: &mut Vector<U> => W &mut [U] | GW GpuSliceMut<U>,
    )
    where [F: Elemental<Input = (A, B), Output = U>]
    cycles = cycles::<F>(x.len());
    host = |threads| host::zip_map(threads, f.0, x, y, z);
    cuda = |gpu| device::zip_map(gpu, f, x, y, z),
        if fits::<F>(&[size_of::<A>(), size_of::<B>(), size_of::<U>()])
}

skeleton! {
    /// `y[i] <- f(i, x[i])`. The call fails if the lengths differ.
    #[component(requires = x.len() == y.len(), work = x.len())]
    pub fn map_indexed<F, T: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        x: &Vector<T> => R &[T] | GR GpuSlice<T>,
        y: &mut Vector<U> => W &mut [U] | GW GpuSliceMut<U>,
    )
    where [F: Elemental<Input = (usize, T), Output = U>]
    cycles = cycles::<F>(x.len());
    host = |threads| host::map_indexed(threads, f.0, x.len(), (x, y), |i, _, x| (i, x));
    cuda = |gpu| device::map_indexed(gpu, f, x, y), if fits::<F>(&[size_of::<T>(), size_of::<U>()])
}

skeleton! {
    /// `y[i] <- f(i)`.
    #[component(work = y.len())]
    pub fn generate<F, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        y: &mut Vector<U> => W &mut [U] | GW GpuSliceMut<U>,
    )
    where [F: Elemental<Input = (usize,), Output = U>]
    cycles = cycles::<F>(y.len());
    host = |threads| host::generate(threads, f.0, y.len(), y, |i, _| (i,));
    cuda = |gpu| device::generate(gpu, f, y), if fits::<F>(&[size_of::<U>()])
}

skeleton! {
    /// `y[i] <- f(window)`, where the window is an array of `x[i]` with as many neighbours on either
    /// side. `edge` gives those that lie beyond the ends. The call fails if the lengths differ.
    ///
    /// ```
    /// use variflow::prelude::*;
    /// use variflow::{Edge, skeleton::stencil};
    ///
    /// #[elemental]
    /// fn slope([left, _, right]: [f32; 3]) -> f32 {
    ///     (right - left) / 2.0
    /// }
    ///
    /// let (x, mut y) = (Vector::from(vec![1.0, 2.0, 4.0]), Vector::zeros(3));
    /// stencil(slope::elemental(), Edge::Clamp, &x, &mut y);
    /// assert_eq!(y.read()?, [0.5, 1.5, 1.0]);
    /// # Ok::<(), variflow::Error>(())
    /// ```
    #[component(requires = x.len() == y.len(), work = x.len())]
    pub fn stencil<F, T: Element, U: Element>(
        #[captures] f: F => R Loaded<F> | GR GpuFunction<F>,
        edge: Edge<T> => NA Edge<T> | NA Edge<T>,
        x: &Vector<T> => R &[T] | GR GpuSlice<T>,
        y: &mut Vector<U> => W &mut [U] | GW GpuSliceMut<U>,
    )
    where [F: Elemental<Input: Window<T, 1>, Output = U>]
    cycles = cycles::<F>(x.len());
    host = |threads| host::stencil(threads, f.0, edge, x.len(), x, y);
    cuda = |gpu| device::stencil(gpu, f, edge, x.len(), x, y),
        if fits::<F>(&[size_of::<T>(), size_of::<U>()])
}
