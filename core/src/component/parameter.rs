//! A task component's parameter list, as a tuple of types that say how each is accessed.

use std::borrow::Borrow;
use std::marker::PhantomData;

use super::inspect::{Inspect, Reader};
use super::loan::{Arity, Loan, Pass};
use super::replicate::{Objects, Replicate};
use crate::container::Operand;
use crate::memory::Buffer;
use crate::variant::Access;

/// One parameter.
pub trait Parameter: 'static {
    /// The container, or the value.
    type Target: ?Sized + 'static;
    /// What the caller gives.
    type Given<'a>;
    /// What a pending call keeps.
    type Held: Send + 'static;
    /// `None` for a value.
    const ACCESS: Option<Access>;
    /// See [`Operand::MAY_MISFIT`].
    const MAY_MISFIT: bool = true;

    fn given<'a>(given: &'a Self::Given<'_>) -> &'a Self::Target;

    fn held(held: &Self::Held) -> &Self::Target;

    /// # Safety
    /// As for [`Operand::share`].
    unsafe fn hold(given: Self::Given<'_>) -> Self::Held;

    fn buffers(target: &Self::Target, visit: &mut impl FnMut(&Buffer, Access));
}

/// A parameter that `verify()` can run variants on a copy of.
pub trait Duplicate: Parameter {
    fn duplicate(given: Self::Given<'_>, objects: &mut Objects) -> Self::Held;
}

/// A parameter annotated `NA`.
pub struct Value<T>(PhantomData<T>);

/// A value that is known to be `Send`. With the bound on [`TaskValue`] alone, a value that is not gives
/// one error, on its parameter.
pub struct Owned<T>(T);

// SAFETY: only `TaskValue::owned` makes one, of a `T` that is `Send`.
unsafe impl<T> Send for Owned<T> {}

/// What a task can own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `Send`, so a task cannot own it",
    label = "a value moves to whichever thread runs the call",
    note = "use `Arc` for `Rc`, and give a type parameter the bound `Send`"
)]
pub trait TaskValue: Sized {
    /// Gives it to a call.
    fn owned(self) -> Owned<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Send> TaskValue for T {
    #[inline]
    fn owned(self) -> Owned<T> {
        Owned(self)
    }
}

impl<T: 'static> Parameter for Value<T> {
    type Target = T;
    type Given<'a> = Owned<T>;
    type Held = Owned<T>;
    const ACCESS: Option<Access> = None;
    const MAY_MISFIT: bool = false;

    #[inline]
    fn given<'a>(given: &'a Self::Given<'_>) -> &'a T {
        &given.0
    }

    #[inline]
    fn held(held: &Owned<T>) -> &T {
        &held.0
    }

    #[inline]
    unsafe fn hold(given: Self::Given<'_>) -> Owned<T> {
        given
    }

    #[inline]
    fn buffers(_: &T, _: &mut impl FnMut(&Buffer, Access)) {}
}

impl<T: 'static> Duplicate for Value<T> {
    fn duplicate(given: Self::Given<'_>, _: &mut Objects) -> Owned<T> {
        given
    }
}

macro_rules! containers {
    ($($name:ident: $access:ident [$($exclusive:tt)?], $annotations:literal;)+) => {$(
        #[doc = concat!("A container annotated ", $annotations, ".")]
        pub struct $name<O: ?Sized>(PhantomData<O>);

        impl<O: Operand + ?Sized + 'static> Parameter for $name<O> {
            type Target = O;
            type Given<'a> = &'a $($exclusive)? O;
            type Held = O::Held;
            const ACCESS: Option<Access> = Some(Access::$access);
            const MAY_MISFIT: bool = O::MAY_MISFIT;

            #[inline]
            fn given<'a>(given: &'a Self::Given<'_>) -> &'a O {
                given
            }

            #[inline]
            fn held(held: &O::Held) -> &O {
                held.borrow()
            }

            #[inline]
            unsafe fn hold(given: Self::Given<'_>) -> O::Held {
                // SAFETY: the caller's promise.
                unsafe { given.share() }
            }

            #[inline]
            fn buffers(target: &O, visit: &mut impl FnMut(&Buffer, Access)) {
                target.buffers(Access::$access, visit);
            }
        }

        impl<O: Replicate + ?Sized + 'static> Duplicate for $name<O> {
            fn duplicate(given: Self::Given<'_>, objects: &mut Objects) -> O::Held {
                O::replicate(given, objects)
            }
        }
    )+};
}

containers! {
    Read: Read [], "`R` or `GR`";
    Written: Write [mut], "`W` or `GW`";
    ReadAndWritten: ReadWrite [mut], "`RW` or `GRW`";
}

/// What a constant asks of a type that should be a container.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a container",
    label = "a parameter with a flow annotation other than `NA` must be a container",
    note = "use `Vector`, `Scalar`, `Matrix`, `Object` of a value that is `Send + Sync`, a slice of them, a grid's `Halo` or `Tile`, or a struct with `#[derive(Operand)]`; or take it by value, and annotate it `NA`"
)]
pub trait Container {
    /// It exists only for a container.
    const IS_ONE: bool = true;
}

#[diagnostic::do_not_recommend]
impl<O: Operand + ?Sized> Container for O {}

/// `P`. If the constant does not compile there is no type, and so no further error about it.
pub type Provided<P, const FACT: bool> = <Fact<FACT> as Gives<P>>::Type;

pub struct Fact<const FACT: bool>;

pub trait Gives<P> {
    type Type;
}

impl<P> Gives<P> for Fact<true> {
    type Type = P;
}

/// An argument, as a condition is given it.
pub struct Seen<'a, P: Parameter>(pub(super) &'a P::Target);

impl<P: Parameter> Clone for Seen<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Parameter> Copy for Seen<'_, P> {}

impl<'a, T: 'static> Seen<'a, Value<T>> {
    /// The value.
    #[inline]
    pub fn get(self) -> &'a T {
        self.0
    }
}

impl<'a, P: Parameter<Target: Inspect>> Seen<'a, P> {
    /// What may be known of the container.
    ///
    /// # Safety
    /// The runtime gave it to the condition that is running, so the call has its turn.
    #[inline]
    pub unsafe fn inspect(self) -> <P::Target as Inspect>::Facts<'a> {
        self.0
            .facts(Reader::new(P::ACCESS.is_some_and(Access::reads)))
    }
}

/// A tuple of [`Parameter`]s. Each associated type is the tuple of its members'.
pub trait Parameters: 'static {
    type Given<'a>;
    type Held: Send + 'static;
    type Seen<'a>: Copy;
    type Loans<'a>;
    /// Whether any member may.
    const MAY_MISFIT: bool;

    fn given<'a>(given: &'a Self::Given<'_>) -> Self::Seen<'a>;

    fn held(held: &Self::Held) -> Self::Seen<'_>;

    /// # Safety
    /// As for [`Operand::share`].
    unsafe fn hold(given: Self::Given<'_>) -> Self::Held;

    /// Visits each buffer, with its parameter's index.
    fn buffers(seen: Self::Seen<'_>, visit: &mut impl FnMut(usize, &Buffer, Access));

    /// # Safety
    /// As for [`Loan::new`].
    unsafe fn loans<'a>(seen: Self::Seen<'a>, pass: Pass<'a>) -> Self::Loans<'a>;
}

/// A tuple of [`Duplicate`]s.
pub trait Duplicates: Parameters {
    fn duplicate(given: Self::Given<'_>, objects: &mut Objects) -> Self::Held;
}

macro_rules! tuples {
    ([$($done:tt)*] $count:expr;) => {
        tuples!(@one $count; $($done)*);
    };
    ([$($done:tt)*] $count:expr; $index:tt $name:ident $($rest:tt)*) => {
        tuples!(@one $count; $($done)*);
        tuples!([$($done)* $index $name] $index + 1; $($rest)*);
    };
    (@one $count:expr; $($index:tt $name:ident)*) => {
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "for the empty tuple")]
        impl<$($name: Parameter),*> Parameters for ($($name,)*) {
            type Given<'a> = ($($name::Given<'a>,)*);
            type Held = ($($name::Held,)*);
            type Seen<'a> = ($(Seen<'a, $name>,)*);
            type Loans<'a> = ($(Loan<'a, $name>,)*);
            const MAY_MISFIT: bool = $($name::MAY_MISFIT ||)* false;

            #[inline]
            fn given<'a>(given: &'a Self::Given<'_>) -> Self::Seen<'a> {
                ($(Seen($name::given(&given.$index)),)*)
            }

            #[inline]
            fn held(held: &Self::Held) -> Self::Seen<'_> {
                ($(Seen($name::held(&held.$index)),)*)
            }

            #[inline]
            unsafe fn hold(given: Self::Given<'_>) -> Self::Held {
                // SAFETY: the caller's promise.
                unsafe { ($($name::hold(given.$index),)*) }
            }

            #[inline]
            fn buffers(seen: Self::Seen<'_>, visit: &mut impl FnMut(usize, &Buffer, Access)) {
                $($name::buffers(seen.$index.0, &mut |buffer, access| visit($index, buffer, access));)*
            }

            #[inline]
            unsafe fn loans<'a>(seen: Self::Seen<'a>, pass: Pass<'a>) -> Self::Loans<'a> {
                // SAFETY: the caller's promise.
                unsafe { ($(Loan::new(seen.$index.0, pass),)*) }
            }
        }

        #[allow(unused_variables, clippy::unused_unit, reason = "for the empty tuple")]
        impl<$($name: Duplicate),*> Duplicates for ($($name,)*) {
            fn duplicate(given: Self::Given<'_>, objects: &mut Objects) -> Self::Held {
                ($($name::duplicate(given.$index, objects),)*)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($name),*> Arity<{ $count }> for ($($name,)*) {
            type Same = Self;

            #[inline]
            fn same(self) -> Self {
                self
            }
        }
    };
}

tuples!([] 0; 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L 12 M 13 N 14 O 15 P);
