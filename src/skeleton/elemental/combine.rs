//! Elemental functions made of others.

use std::marker::PhantomData;

use super::private::Generated;
use super::{Elemental, Emitter, LastInput, Operations, Passed, Value, Var, Vars};

/// Two fused functions, from [`Elemental::then`].
#[derive(Clone, Copy, Debug)]
pub struct Then<F, G>(pub(super) F, pub(super) G);

// SAFETY: it emits only what its two functions do.
unsafe impl<F, G> Generated for Then<F, G> {}

impl<F: Elemental, G: Elemental<Input = (F::Output,)>> Elemental for Then<F, G> {
    type Input = F::Input;
    type Output = G::Output;
    const OPERATIONS: Operations = F::OPERATIONS.plus(G::OPERATIONS, 1.0);
    const SCALARS: usize = F::SCALARS + G::SCALARS;

    #[inline(always)]
    fn apply(self, input: Passed<'_, F::Input>) -> G::Output {
        self.1.apply((self.0.apply(input),))
    }

    fn emit(emitter: &Emitter, input: Vars<F::Input>) -> Var<G::Output> {
        G::emit(emitter, (F::emit(emitter, input),))
    }

    fn write_bound(&self, bytes: &mut Vec<u8>) {
        self.0.write_bound(bytes);
        self.1.write_bound(bytes);
    }

    #[inline]
    fn read_scalars<'a>(&mut self, scalars: &mut impl Iterator<Item = &'a [u8]>) {
        self.0.read_scalars(scalars);
        self.1.read_scalars(scalars);
    }
}

/// A function and the value of its last parameter, from [`Elemental::bind`].
#[derive(Clone, Copy, Debug)]
pub struct Bound<F, V>(pub(super) F, pub(super) V);

// SAFETY: it emits only its function, and a bound value whose place the emitter checks.
unsafe impl<F, V> Generated for Bound<F, V> {}

impl<F: Elemental<Input: LastInput<Last = V>>, V: Value> Elemental for Bound<F, V> {
    type Input = <F::Input as LastInput>::Others;
    type Output = F::Output;
    const OPERATIONS: Operations = F::OPERATIONS;
    const SCALARS: usize = F::SCALARS;

    #[inline(always)]
    fn apply(self, input: Passed<'_, Self::Input>) -> F::Output {
        self.0.apply(F::Input::passed(input, self.1))
    }

    fn emit(emitter: &Emitter, input: Vars<Self::Input>) -> Var<F::Output> {
        F::emit(emitter, F::Input::vars(input, emitter.bound()))
    }

    fn write_bound(&self, bytes: &mut Vec<u8>) {
        bytes.extend(bytemuck::bytes_of(&self.1));
        self.0.write_bound(bytes);
    }

    #[inline]
    fn read_scalars<'a>(&mut self, scalars: &mut impl Iterator<Item = &'a [u8]>) {
        self.0.read_scalars(scalars);
    }
}

/// The map of a plain reduction.
#[derive(Clone, Copy)]
pub struct Identity<T>(PhantomData<T>);

impl<T> Identity<T> {
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

// SAFETY: it emits nothing.
unsafe impl<T> Generated for Identity<T> {}

impl<T: Value> Elemental for Identity<T> {
    type Input = (T,);
    type Output = T;
    const OPERATIONS: Operations = Operations::new([0.0; 4]);

    #[inline(always)]
    fn apply(self, (value,): (T,)) -> T {
        value
    }

    fn emit(_: &Emitter, (value,): (Var<T>,)) -> Var<T> {
        value
    }
}
