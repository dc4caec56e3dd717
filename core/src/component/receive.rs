//! Turns loans into a variant's arguments. The bounds here are the errors that users read, so
//! each annotation has a trait of its own.

use super::gathered::Gathered;
use super::immediate::{Family, Receives};
use super::loan::{Granted, Loan};
use super::parameter::{Parameter, Read, ReadAndWritten, Value, Written};
use super::view::{View, mode};
use crate::container::Operand;

macro_rules! accesses {
    ($($name:ident $parameter:ident [$($bounds:tt)*] $message:literal;)+) => {$(
        /// A parameter with this access.
        #[diagnostic::on_unimplemented(
            message = $message,
            label = "the component has this parameter as `{Self}`",
            note = "all variants give a parameter the same access: `R`, `W` or `RW`, with or without `G`; or `NA`"
        )]
        pub trait $name: Parameter + Sized {
            /// The container, or the value. If the access is wrong there is none, and so no second
            /// error about the view.
            type Granted: ?Sized;

            /// Confirms the access.
            fn grant(loan: Loan<'_, Self>) -> Granted<'_, Self::Granted>;
        }

        #[diagnostic::do_not_recommend]
        impl<T: $($bounds)* 'static> $name for $parameter<T> {
            type Granted = T;

            #[inline]
            fn grant(loan: Loan<'_, Self>) -> Granted<'_, T> {
                loan.grant()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<P: $name> $name for Gathered<P> {
            type Granted = P::Granted;

            #[inline]
            fn grant(loan: Loan<'_, Self>) -> Granted<'_, P::Granted> {
                P::grant(loan.ungathered())
            }
        }
    )+};
}

accesses! {
    IsValue Value [] "`NA` is for values, and the component takes this parameter as a container";
    IsRead Read [Operand + ?Sized +] "this variant only reads the parameter, unlike the component's own variants";
    IsWritten Written [Operand + ?Sized +] "this variant overwrites the parameter, unlike the component's own variants";
    IsReadAndWritten ReadAndWritten [Operand + ?Sized +]
        "this variant reads and writes the parameter, unlike the component's own variants";
}

macro_rules! annotations {
    ($($mode:ident $name:ident: $message:literal, $($note:literal),+;)+) => {$(
        /// A container that has the [`View`] `V` under one annotation.
        ///
        /// # Safety
        /// `receive` makes a view under that annotation, and does nothing else with the loan.
        #[diagnostic::on_unimplemented(
            message = $message,
            label = "the annotation and this type disagree",
            $(note = $note,)+
            note = "a list gives a `Vec` of such views, and an optional container an `Option` of one; a grid's `&Halo` or `&Tile` gives `Cells` or `GpuCells`, and only a `&mut Tile` gives `CellsMut` or `GpuCellsMut`",
        )]
        pub unsafe trait $name<'a, V> {
            /// The view, if the operand fits it and the pass is one that runs.
            fn receive(granted: Granted<'a, Self>) -> Option<V>;
        }

        // SAFETY: the view is one of this annotation.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, O: ?Sized, V: View<'a, O, mode::$mode>> $name<'a, V> for O {
            #[inline]
            fn receive(granted: Granted<'a, O>) -> Option<V> {
                granted.view()
            }
        }

        impl<'a, O: $name<'a, F::Member> + ?Sized, F: Family<'a>> Receives<'a, O, mode::$mode> for F {
            #[inline]
            fn receive(granted: Granted<'a, O>) -> Option<F::Member> {
                O::receive(granted)
            }
        }
    )+};
}

annotations! {
    R AsR:
        "a `{Self}` annotated `R` cannot be received as `{V}`",
        "`R` gives a vector as `&[T]`, a scalar or an object as `&T`, a matrix as `Dense<T>` or `Csr<T>`",
        "to write to it, annotate it `W` or `RW`; for a GPU's view, `GR`";
    W AsW:
        "a `{Self}` annotated `W` cannot be received as `{V}`",
        "`W` gives a vector as `&mut [T]`, a scalar or an object as `&mut T`, a matrix as `DenseMut<T>` or `CsrMut<T>`",
        "if it is only read, annotate it `R`; for a GPU's view, `GW`";
    RW AsRW:
        "a `{Self}` annotated `RW` cannot be received as `{V}`",
        "`RW` gives a vector as `&mut [T]`, a scalar or an object as `&mut T`, a matrix as `DenseMut<T>` or `CsrMut<T>`",
        "if it is only read, annotate it `R`; for a GPU's view, `GRW`";
    GR AsGR:
        "a `{Self}` annotated `GR` cannot be received as `{V}`",
        "`GR` gives `GpuSlice<T>`, `GpuScalar<T>`, `GpuDense<T>` or `GpuCsr<T>`",
        "to write to it, annotate it `GW` or `GRW`; for the host's view, which is all that an `Object` has, `R`";
    GW AsGW:
        "a `{Self}` annotated `GW` cannot be received as `{V}`",
        "`GW` gives `GpuSliceMut<T>`, `GpuScalarMut<T>`, `GpuDenseMut<T>` or `GpuCsrMut<T>`",
        "if it is only read, annotate it `GR`; for the host's view, which is all that an `Object` has, `W`";
    GRW AsGRW:
        "a `{Self}` annotated `GRW` cannot be received as `{V}`",
        "`GRW` gives `GpuSliceMut<T>`, `GpuScalarMut<T>`, `GpuDenseMut<T>` or `GpuCsrMut<T>`",
        "if it is only read, annotate it `GR`; for the host's view, which is all that an `Object` has, `RW`";
    RI AsRI:
        "a `{Self}` annotated `RI` cannot be received as `{V}`",
        "`RI` gives `std::slice::Iter<T>` or `*const T`";
    REI AsREI:
        "a `{Self}` annotated `REI` cannot be received as `{V}`",
        "`REI` gives `*const T`";
    WI AsWI:
        "a `{Self}` annotated `WI` cannot be received as `{V}`",
        "`WI` gives `std::slice::IterMut<T>` or `*mut T`";
    WEI AsWEI:
        "a `{Self}` annotated `WEI` cannot be received as `{V}`",
        "`WEI` gives `*mut T`";
    RWI AsRWI:
        "a `{Self}` annotated `RWI` cannot be received as `{V}`",
        "`RWI` gives `std::slice::IterMut<T>` or `*mut T`";
    RWEI AsRWEI:
        "a `{Self}` annotated `RWEI` cannot be received as `{V}`",
        "`RWEI` gives `*mut T`";
    GRI AsGRI:
        "a `{Self}` annotated `GRI` cannot be received as `{V}`",
        "`GRI` gives `GpuIter<T>` or `*const T`";
    GREI AsGREI:
        "a `{Self}` annotated `GREI` cannot be received as `{V}`",
        "`GREI` gives `*const T`";
    GWI AsGWI:
        "a `{Self}` annotated `GWI` cannot be received as `{V}`",
        "`GWI` gives `GpuIterMut<T>` or `*mut T`";
    GWEI AsGWEI:
        "a `{Self}` annotated `GWEI` cannot be received as `{V}`",
        "`GWEI` gives `*mut T`";
    GRWI AsGRWI:
        "a `{Self}` annotated `GRWI` cannot be received as `{V}`",
        "`GRWI` gives `GpuIterMut<T>` or `*mut T`";
    GRWEI AsGRWEI:
        "a `{Self}` annotated `GRWEI` cannot be received as `{V}`",
        "`GRWEI` gives `*mut T`";
}

/// A way to receive the value `T`. The call keeps its own, since another variant may have to run.
///
/// # Safety
/// `receive` takes the loan only as a value, even if the value is a container.
#[diagnostic::on_unimplemented(
    message = "the value `{T}` cannot be received as `{Self}`: take `&{T}`, or `{T}` if it is `Clone`"
)]
pub unsafe trait AsNA<'a, T>: Sized {
    /// Borrows or clones it.
    fn receive(granted: Granted<'a, T>) -> Option<Self>;
}

macro_rules! values {
    ($([$($generics:tt)*] $value:ty => $received:ty, |$it:ident| $make:expr;)+) => {$(
        // SAFETY: it asks only for the value.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, $($generics)*> AsNA<'a, $value> for $received {
            #[inline]
            fn receive(granted: Granted<'a, $value>) -> Option<Self> {
                let $it = granted.value()?;
                Some($make)
            }
        }
    )+};
}

values! {
    [T: Clone] T => T, |value| value.clone();
    [T] T => &'a T, |value| value;
    [] String => &'a str, |text| text;
    [T] Vec<T> => &'a [T], |items| items;
}
