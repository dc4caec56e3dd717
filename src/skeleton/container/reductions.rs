//! `reduce` and `map_reduce`.

use std::marker::PhantomData;

use super::Element;
use super::device::{self, fits_reduction};
use crate::gpu::{Gpu, GpuScalarMut, GpuSlice};
use crate::skeleton::elemental::Identity;
use crate::skeleton::{Elemental, over};
use crate::{Result, Scalar, Vector, component, flow, variant};

/// `result <- op(..op(op(initial, x[0]), x[1]).., x[n - 1])`.
///
/// `op` must be associative, and need not be commutative: every variant keeps the order, though
/// each has its own brackets. `initial` is used once.
#[component(work = x.len())]
pub fn reduce<G, T: Element>(op: G, initial: T, x: &Vector<T>, result: &mut Scalar<T>)
where
    G: Elemental<Input = (T, T), Output = T>,
{
    #[variant]
    #[flow(NA, NA, R, W)]
    fn serial<G, T: Element>(op: G, initial: T, x: &[T], result: &mut T)
    where
        G: Elemental<Input = (T, T), Output = T>,
    {
        *result = x.iter().fold(initial, |a, &b| op.apply((a, b)));
    }

    #[variant(parallel)]
    #[flow(NA, NA, R, W)]
    fn parallel<G, T: Element>(op: G, initial: T, x: &[T], result: &mut T)
    where
        G: Elemental<Input = (T, T), Output = T>,
    {
        let fold = over(x)
            .map(|&x| x)
            .fold(initial, move |a, b| op.apply((a, b)));
        *result = fold.estimate(op.estimate()).run();
    }

    #[variant(valid_if = platform.has("nvrtc") && fits_reduction::<G, T, T>())]
    #[flow(NA, NA, GR, GW)]
    fn cuda<G, T: Element>(
        gpu: &Gpu,
        op: G,
        initial: T,
        x: GpuSlice<T>,
        mut result: GpuScalarMut<T>,
    ) -> Result<()>
    where
        G: Elemental<Input = (T, T), Output = T>,
    {
        device::reduce(
            gpu,
            (Identity(PhantomData), op),
            initial,
            x,
            result.as_mut_slice(),
        )
    }
}

/// [`reduce()`] over `f(x[i])`, in one pass and with no temporary.
#[component(work = x.len())]
pub fn map_reduce<F, G, T: Element, U: Element>(
    f: F,
    op: G,
    initial: U,
    x: &Vector<T>,
    result: &mut Scalar<U>,
) where
    F: Elemental<Input = (T,), Output = U>,
    G: Elemental<Input = (U, U), Output = U>,
{
    #[variant]
    #[flow(NA, NA, NA, R, W)]
    fn serial<F, G, T: Element, U: Element>(f: F, op: G, initial: U, x: &[T], result: &mut U)
    where
        F: Elemental<Input = (T,), Output = U>,
        G: Elemental<Input = (U, U), Output = U>,
    {
        *result = x.iter().fold(initial, |a, &x| op.apply((a, f.apply((x,)))));
    }

    #[variant(parallel)]
    #[flow(NA, NA, NA, R, W)]
    fn parallel<F, G, T: Element, U: Element>(f: F, op: G, initial: U, x: &[T], result: &mut U)
    where
        F: Elemental<Input = (T,), Output = U>,
        G: Elemental<Input = (U, U), Output = U>,
    {
        let fold = over(x)
            .map(move |&x| f.apply((x,)))
            .fold(initial, move |a, b| op.apply((a, b)));
        *result = fold.estimate(f.estimate() + op.estimate()).run();
    }

    #[variant(valid_if = platform.has("nvrtc") && fits_reduction::<(F, G), T, U>())]
    #[flow(NA, NA, NA, GR, GW)]
    fn cuda<F, G, T: Element, U: Element>(
        gpu: &Gpu,
        f: F,
        op: G,
        initial: U,
        x: GpuSlice<T>,
        mut result: GpuScalarMut<U>,
    ) -> Result<()>
    where
        F: Elemental<Input = (T,), Output = U>,
        G: Elemental<Input = (U, U), Output = U>,
    {
        device::reduce(gpu, (f, op), initial, x, result.as_mut_slice())
    }
}
