//! References to the host's copy.

use std::slice::{Iter, IterMut};

use super::View;
use super::mode::{R, RI, RW, RWI, W, WI};
use crate::Result;
use crate::container::raw::{self, Layout, layout, scalar_buffer, vector_buffer};
use crate::container::{Csr, CsrMut, Dense, DenseMut, Matrix, Object, Scalar, Vector};
use crate::memory::{Buffer, Environment};
use crate::plan::Refusal;

/// The values of a dense matrix.
#[inline]
pub(super) fn dense_buffer<T>(matrix: &Matrix<T>) -> Result<&Buffer, Refusal> {
    match layout(matrix) {
        Layout::Dense(values) => Ok(values),
        Layout::Csr { .. } => Err(Refusal::Format("a dense matrix")),
    }
}

/// Implements [`View`] under each mode, with `$make` over the elements of `$buffer`.
macro_rules! views {
    ($($mode:ident)+: $operand:ident: $container:ident => $view:ty, $buffer:expr, |$elements:ident| $make:expr) => {$(
        // SAFETY: only the modes that write get an exclusive view.
        unsafe impl<'a, T: 'a> View<'a, $container<T>, $mode> for $view {
            #[inline]
            fn fits($operand: &$container<T>) -> Result<(), Refusal> {
                $buffer.map(|_| ())
            }

            #[inline]
            unsafe fn lend($operand: &'a $container<T>, _: &'a Environment<'_>) -> Self {
                let buffer: Result<&Buffer, Refusal> = $buffer;
                let $elements = buffer.expect("the operand fits").host::<T>();
                // SAFETY: the host copy is ready for this access, and nothing conflicts with it.
                unsafe { $make }
            }
        }
    )+};
}

views!(R: x: Vector => &'a [T], Ok(vector_buffer(x)), |all| &*all);
views!(W RW: x: Vector => &'a mut [T], Ok(vector_buffer(x)), |all| &mut *all);
views!(RI: x: Vector => Iter<'a, T>, Ok(vector_buffer(x)), |all| (*all).iter());
views!(WI RWI: x: Vector => IterMut<'a, T>, Ok(vector_buffer(x)), |all| (*all).iter_mut());
views!(R: x: Scalar => &'a T, Ok(scalar_buffer(x)), |one| &*one.cast());
views!(W RW: x: Scalar => &'a mut T, Ok(scalar_buffer(x)), |one| &mut *one.cast());
views!(R: a: Matrix => Dense<'a, T>, dense_buffer(a), |all| raw::dense(a.rows(), a.cols(), &*all));
views!(W RW: a: Matrix => DenseMut<'a, T>, dense_buffer(a), |all| {
    raw::dense_mut(a.rows(), a.cols(), &mut *all)
});

macro_rules! sparse {
    ($($mode:ident: $view:ident, $make:path, [$($exclusive:tt)?];)+) => {$(
        // SAFETY: the pattern is only read, and only the modes that write get the values exclusively.
        unsafe impl<'a, T> View<'a, Matrix<T>, $mode> for $view<'a, T> {
            #[inline]
            fn fits(matrix: &Matrix<T>) -> Result<(), Refusal> {
                matrix.is_csr().then_some(()).ok_or(Refusal::Format("a CSR matrix"))
            }

            #[inline]
            unsafe fn lend(matrix: &'a Matrix<T>, _: &'a Environment<'_>) -> Self {
                let Layout::Csr { offsets, columns, values } = layout(matrix) else {
                    unreachable!("the operand fits");
                };
                // SAFETY: the host copies are ready, and are the parts of a checked matrix.
                unsafe {
                    let values = &$($exclusive)? *values.host();
                    $make(matrix.cols(), &*offsets.host(), &*columns.host(), values)
                }
            }
        }
    )+};
}

sparse! {
    R: Csr, raw::csr, [];
    W: CsrMut, CsrMut::unchecked, [mut];
    RW: CsrMut, CsrMut::unchecked, [mut];
}

macro_rules! objects {
    ($([$($generics:tt)*] $value:ty, $mode:ident: [$($exclusive:tt)?] $view:ty;)+) => {$(
        // SAFETY: only the modes that write get an exclusive view.
        unsafe impl<'a, $($generics)*> View<'a, Object<$value>, $mode> for &'a $($exclusive)? $view {
            #[inline]
            fn fits(object: &Object<$value>) -> Result<(), Refusal> {
                // SAFETY: only a call that has its turn asks, and before it makes this view.
                let has_value = unsafe { &*object.place() }.is_some();
                has_value.then_some(()).ok_or(Refusal::Format("an object that has a value"))
            }

            #[inline]
            unsafe fn lend(object: &'a Object<$value>, _: &'a Environment<'_>) -> Self {
                // SAFETY: nothing conflicts with this access.
                let Some(value) = (unsafe { &$($exclusive)? *object.place() }) else {
                    unreachable!("the operand fits");
                };
                value
            }
        }
    )+};
}

// The slices are what clippy advises for a parameter of type `&Vec<T>` or `&String`.
objects! {
    [T] T, R: [] T;
    [T] T, W: [mut] T;
    [T] T, RW: [mut] T;
    [T] Vec<T>, R: [] [T];
    [T] Vec<T>, W: [mut] [T];
    [T] Vec<T>, RW: [mut] [T];
    [] String, R: [] str;
}
