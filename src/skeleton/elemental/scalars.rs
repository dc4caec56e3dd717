//! Elemental functions that read `Scalar`s, which so become operands of the call.

use std::fmt;

use bytemuck::Pod;
use variflow_core::Buffer;
use variflow_core::component::private::Closure;

use super::private::Generated;
use super::{Bound, Elemental, Emitter, LastInput, Operations, Passed, Then, Value, Var, Vars};
use crate::Scalar;

/// What a skeleton takes for a function: an [`Elemental`], or one [`WithScalars`]. This trait is
/// sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an elemental function",
    note = "put `#[elemental]` on a function `f`, and pass it as `f::elemental()`"
)]
pub trait Function: sealed::Sealed + Sized {
    /// The function, whose signature is the one that counts.
    type Elemental: Elemental;
    /// What [`Elemental::then`] makes of `F` and this.
    type After<F: Elemental>;

    #[doc(hidden)]
    fn after<F: Elemental>(self, first: F) -> Self::After<F>;

    /// # Safety
    /// The two parts stay together, and reach no code of the user's.
    #[doc(hidden)]
    unsafe fn into_parts<'a>(self) -> (Self::Elemental, Vec<&'a Buffer>)
    where
        Self: 'a;
}

mod sealed {
    pub trait Sealed {}
    impl<F: super::Elemental> Sealed for F {}
    impl<F: super::Elemental> Sealed for super::WithScalars<'_, F> {}
}

#[diagnostic::do_not_recommend]
impl<G: Elemental> Function for G {
    type Elemental = G;
    type After<F: Elemental> = Then<F, G>;

    #[inline]
    fn after<F: Elemental>(self, first: F) -> Then<F, G> {
        Then(first, self)
    }

    #[inline]
    unsafe fn into_parts<'a>(self) -> (G, Vec<&'a Buffer>)
    where
        Self: 'a,
    {
        (self, Vec::new())
    }
}

/// A function that borrows [`Scalar`]s, from [`Elemental::bind_scalar`].
#[derive(Clone)]
pub struct WithScalars<'a, F> {
    pub(super) function: F,
    /// In the order in which the function's `emit` asks for them.
    pub(super) scalars: Vec<&'a Buffer>,
}

#[diagnostic::do_not_recommend]
impl<'s, G: Elemental> Function for WithScalars<'s, G> {
    type Elemental = G;
    type After<F: Elemental> = WithScalars<'s, Then<F, G>>;

    fn after<F: Elemental>(self, first: F) -> Self::After<F> {
        self.map(|next| Then(first, next))
    }

    unsafe fn into_parts<'a>(self) -> (G, Vec<&'a Buffer>)
    where
        Self: 'a,
    {
        (self.function, self.scalars)
    }
}

impl<'a, F: Elemental> WithScalars<'a, F> {
    /// As [`Elemental::then`].
    pub fn then<G>(mut self, next: G) -> WithScalars<'a, Then<F, G::Elemental>>
    where
        G: Function<Elemental: Elemental<Input = (F::Output,)>> + 'a,
    {
        // SAFETY: both parts go into the result.
        let (next, scalars) = unsafe { next.into_parts() };
        self.scalars.extend(scalars);
        self.map(|first| Then(first, next))
    }

    /// As [`Elemental::bind`].
    pub fn bind<V: Value>(self, value: V) -> WithScalars<'a, Bound<F, V>>
    where
        F::Input: LastInput<Last = V>,
    {
        self.map(|function| Bound(function, value))
    }

    /// As [`Elemental::bind_scalar`].
    pub fn bind_scalar<V: Value + Pod>(
        mut self,
        scalar: &'a Scalar<V>,
    ) -> WithScalars<'a, BoundScalar<F, V>>
    where
        F::Input: LastInput<Last = V>,
    {
        let buffer = variflow_core::container::raw::scalar_buffer(scalar);
        self.scalars.insert(0, buffer);
        self.map(|function| BoundScalar(function, V::zeroed()))
    }

    fn map<G>(self, wrap: impl FnOnce(F) -> G) -> WithScalars<'a, G> {
        WithScalars {
            function: wrap(self.function),
            scalars: self.scalars,
        }
    }
}

impl<F> fmt::Debug for WithScalars<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WithScalars")
            .field("scalars", &self.scalars.len())
            .finish_non_exhaustive()
    }
}

/// The argument for a component's `#[captures(scalars)]` parameter.
///
/// # Safety
/// It goes to one call, which holds the function's borrows until it is submitted.
#[inline]
pub unsafe fn capture<F: Function>(function: F) -> Closure<F::Elemental> {
    // SAFETY: the caller's promise, and a closure keeps both parts from the user.
    unsafe {
        let (function, scalars) = function.into_parts();
        Closure::new(function, &scalars)
    }
}

/// Inside [`WithScalars`], a function whose last parameter is read when the call runs.
#[derive(Clone, Copy, Debug)]
pub struct BoundScalar<F, V>(F, V);

// SAFETY: it emits only its function, and a load through a pointer that the launch has counted.
unsafe impl<F, V> Generated for BoundScalar<F, V> {}

impl<F: Elemental<Input: LastInput<Last = V>>, V: Value + Pod> Elemental for BoundScalar<F, V> {
    type Input = <F::Input as LastInput>::Others;
    type Output = F::Output;
    const OPERATIONS: Operations = F::OPERATIONS;
    const SCALARS: usize = 1 + F::SCALARS;

    #[inline(always)]
    fn apply(self, input: Passed<'_, Self::Input>) -> F::Output {
        self.0.apply(F::Input::passed(input, self.1))
    }

    fn emit(emitter: &Emitter, input: Vars<Self::Input>) -> Var<F::Output> {
        F::emit(emitter, F::Input::vars(input, emitter.scalar()))
    }

    fn write_bound(&self, bytes: &mut Vec<u8>) {
        self.0.write_bound(bytes);
    }

    #[inline]
    fn read_scalars<'a>(&mut self, scalars: &mut impl Iterator<Item = &'a [u8]>) {
        self.1 = bytemuck::pod_read_unaligned(scalars.next().expect("one for each that is bound"));
        self.0.read_scalars(scalars);
    }
}
