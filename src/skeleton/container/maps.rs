//! `map` and `zip_map`.

use super::Element;
use super::device::{Elementwise, UNUSED, fits, types};
use crate::gpu::{Gpu, GpuSlice, GpuSliceMut};
use crate::skeleton::{Elemental, over};
use crate::{Result, Vector, component, flow, variant};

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
pub fn map<F, T: Element, U: Element>(f: F, x: &Vector<T>, y: &mut Vector<U>)
where
    F: Elemental<Input = (T,), Output = U>,
{
    #[variant]
    #[flow(NA, R, W)]
    fn serial<F, T: Element, U: Element>(f: F, x: &[T], y: &mut [U])
    where
        F: Elemental<Input = (T,), Output = U>,
    {
        y.iter_mut().zip(x).for_each(|(y, &x)| *y = f.apply((x,)));
    }

    #[variant(parallel)]
    #[flow(NA, R, W)]
    fn parallel<F, T: Element, U: Element>(f: F, x: &[T], y: &mut [U])
    where
        F: Elemental<Input = (T,), Output = U>,
    {
        over(y)
            .zip(x)
            .map(move |(y, &x)| *y = f.apply((x,)))
            .estimate(f.estimate())
            .run();
    }

    #[variant(valid_if = platform.has("nvrtc") && fits::<F>(&[size_of::<T>(), size_of::<U>()]))]
    #[flow(NA, GR, GW)]
    fn cuda<F, T: Element, U: Element>(
        gpu: &Gpu,
        f: F,
        x: GpuSlice<T>,
        y: GpuSliceMut<U>,
    ) -> Result<()>
    where
        F: Elemental<Input = (T,), Output = U>,
    {
        let kernel = Elementwise {
            types: types::<T, u8, U>,
            statement: "out[i] = vf::apply(state, a[i])",
        };
        // SAFETY: the types are those of `F` and of the views, whose lengths are equal.
        unsafe { kernel.launch(gpu, f, x.len(), (x, UNUSED, y)) }
    }
}

/// `z[i] <- f(x[i], y[i])`. The call fails if the lengths differ.
#[component(requires = x.len() == y.len() && x.len() == z.len(), work = x.len())]
pub fn zip_map<F, A: Element, B: Element, U: Element>(
    f: F,
    x: &Vector<A>,
    y: &Vector<B>,
    z: &mut Vector<U>,
) where
    F: Elemental<Input = (A, B), Output = U>,
{
    #[variant]
    #[flow(NA, R, R, W)]
    fn serial<F, A: Element, B: Element, U: Element>(f: F, x: &[A], y: &[B], z: &mut [U])
    where
        F: Elemental<Input = (A, B), Output = U>,
    {
        z.iter_mut()
            .zip(x)
            .zip(y)
            .for_each(|((z, &x), &y)| *z = f.apply((x, y)));
    }

    #[variant(parallel)]
    #[flow(NA, R, R, W)]
    fn parallel<F, A: Element, B: Element, U: Element>(f: F, x: &[A], y: &[B], z: &mut [U])
    where
        F: Elemental<Input = (A, B), Output = U>,
    {
        let rows = over(z).zip(x).zip(y);
        rows.map(move |((z, &x), &y)| *z = f.apply((x, y)))
            .estimate(f.estimate())
            .run();
    }

    #[variant(valid_if = platform.has("nvrtc") && fits::<F>(&[size_of::<A>(), size_of::<B>(), size_of::<U>()]))]
    #[flow(NA, GR, GR, GW)]
    fn cuda<F, A: Element, B: Element, U: Element>(
        gpu: &Gpu,
        f: F,
        x: GpuSlice<A>,
        y: GpuSlice<B>,
        z: GpuSliceMut<U>,
    ) -> Result<()>
    where
        F: Elemental<Input = (A, B), Output = U>,
    {
        let kernel = Elementwise {
            types: types::<A, B, U>,
            statement: "out[i] = vf::apply(state, a[i], b[i])",
        };
        // SAFETY: the types are those of `F` and of the views, whose lengths are equal.
        unsafe { kernel.launch(gpu, f, x.len(), (x, y, z)) }
    }
}
