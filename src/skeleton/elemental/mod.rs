//! Scalar functions that exist both as Rust and as CUDA C.

mod array;
mod combine;
mod cost;
mod emitter;
mod interval;
mod operations;
mod scalars;
mod value;

pub(super) use combine::Identity;
pub use combine::{Bound, Then};
pub(super) use emitter::{BOUND_WORDS, Emitter, MOST_SCALARS, Program};
pub use scalars::{BoundScalar, Function, WithScalars};
pub(super) use value::c_type;
pub use value::{Inputs, Mut, Ref, Value};

use cost::Operations;
use value::{LastInput, Passed, Var, Vars};

/// What `#[elemental]` expands to.
pub mod private {
    pub use super::cost::Operations;
    pub use super::emitter::Emitter;
    pub use super::scalars::capture;
    pub use super::value::{Passed, Var, Vars};

    /// Seals [`Elemental`](super::Elemental).
    ///
    /// # Safety
    /// The type's `emit` writes C that stays within its own variables. An [`Emitter`] takes names as
    /// text and variables as numbers, and the skeletons launch whatever it was given.
    pub unsafe trait Generated {}
}

/// A function that [`#[elemental]`](crate::elemental) has also made available as CUDA C, or a
/// composition of such. For a function `f` it is `f::elemental()`.
///
/// Functions may call one another, but not in a circle:
///
/// ```compile_fail,E0391
/// # use variflow::elemental;
/// #[elemental]
/// fn even(n: u32) -> bool { n == 0 || odd(n - 1) }
/// #[elemental]
/// fn odd(n: u32) -> bool { n != 0 && even(n - 1) }
/// ```
///
/// Operators are those of the built-in numbers of up to 64 bits:
///
/// ```compile_fail,E0277
/// #[variflow::elemental]
/// fn next(x: u128) -> u128 { x + 1 }
/// ```
///
/// It is not to be implemented by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an elemental function",
    note = "put `#[elemental]` on a function `f`, and pass it as `f::elemental()`",
    note = "a reduction's operator can be bound to values, but not to a `Scalar`"
)]
pub trait Elemental: private::Generated + Copy + Send + Sync + 'static {
    /// The parameters, as a tuple. [`Ref<T>`] stands for `&T`, and [`Mut<T>`] for `&mut T`.
    type Input: Inputs;
    /// The result.
    type Output: Value;

    #[doc(hidden)]
    const OPERATIONS: Operations;
    /// How many `Scalar`s it reads.
    #[doc(hidden)]
    const SCALARS: usize = 0;

    /// Calls the Rust function, with a tuple of its arguments.
    fn apply(self, input: Passed<'_, Self::Input>) -> Self::Output;

    #[doc(hidden)]
    fn emit(emitter: &Emitter, input: Vars<Self::Input>) -> Var<Self::Output>;

    /// Appends the bound values, in the order in which `emit` asks for them.
    #[doc(hidden)]
    fn write_bound(&self, _bytes: &mut Vec<u8>) {}

    /// Takes the values of its `Scalar`s, in the order in which `emit` asks for them.
    #[doc(hidden)]
    #[inline]
    fn read_scalars<'a>(&mut self, _scalars: &mut impl Iterator<Item = &'a [u8]>) {}

    /// This function and then `next` on its result, fused: one pass, one kernel, no temporary.
    ///
    /// The result is a [`Then`], inside a [`WithScalars`] if `next` is one.
    fn then<G>(self, next: G) -> G::After<Self>
    where
        G: Function<Elemental: Elemental<Input = (Self::Output,)>>,
    {
        next.after(self)
    }

    /// This function with `value` for its last parameter. A kernel takes the value as an argument,
    /// so another value needs no new kernel. For a `Scalar`, use [`bind_scalar`](Self::bind_scalar).
    fn bind<V: Value>(self, value: V) -> Bound<Self, V>
    where
        Self::Input: LastInput<Last = V>,
    {
        Bound(self, value)
    }

    /// This function with `scalar`'s value for its last parameter. Nothing waits for that value: the
    /// scalar is an operand of the skeleton's call, and is read wherever that runs.
    fn bind_scalar<V: Value + bytemuck::Pod>(
        self,
        scalar: &crate::Scalar<V>,
    ) -> WithScalars<'_, BoundScalar<Self, V>>
    where
        Self::Input: LastInput<Last = V>,
    {
        let (function, scalars) = (self, Vec::new());
        WithScalars { function, scalars }.bind_scalar(scalar)
    }

    /// The seconds that one call is thought to take on one core, without running it: its count of
    /// operations, with weights that were fitted on this machine.
    fn estimate(&self) -> f64 {
        Self::OPERATIONS.seconds()
    }

    /// The CUDA C, in which this function is `vf::apply`. It is for reading: its form may change.
    ///
    /// # Errors
    /// If it uses a field that a struct only reaches through `Deref`.
    fn cuda_source(&self) -> crate::Result<String> {
        let emitter = Emitter::new();
        emitter.entry::<Self>("apply");
        emitter.finish("").map(|program| program.source)
    }
}
