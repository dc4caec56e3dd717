//! The containers that calls can reduce into.

use std::any::Any;

use bytemuck::Pod;

use super::{Matrix, Scalar, Vector};
use crate::memory::Buffer;

/// A container with one array of values, in whose place a call can be given another.
#[diagnostic::on_unimplemented(
    message = "calls cannot reduce into `{Self}`",
    label = "`#[reduce]` takes a `Vector`, a `Scalar` or a `Matrix`",
    note = "give each container a parameter of its own, or use `#[commute]`, which takes any operand"
)]
pub trait Accumulator {
    /// The type of its values.
    type Item: Pod;
}

#[diagnostic::do_not_recommend]
impl<T: Pod> Accumulator for Vector<T> {
    type Item = T;
}

#[diagnostic::do_not_recommend]
impl<T: Pod> Accumulator for Scalar<T> {
    type Item = T;
}

#[diagnostic::do_not_recommend]
impl<T: Pod> Accumulator for Matrix<T> {
    type Item = T;
}

/// Puts `values` in the place of an accumulator's own. It panics unless that is one of `T`.
///
/// # Safety
/// `accumulator` is a pending call's handle. `values` is as long as its own, and if it has any data,
/// they are of type `T`.
pub(crate) unsafe fn rebind<T: Pod>(accumulator: &mut dyn Any, values: Buffer) {
    let values = Vector::around(values);
    if let Some(vector) = accumulator.downcast_mut::<Vector<T>>() {
        *vector = values;
    } else if let Some(scalar) = accumulator.downcast_mut::<Scalar<T>>() {
        *scalar = Scalar::around(values);
    } else {
        let matrix = accumulator.downcast_mut::<Matrix<T>>();
        let matrix = matrix.expect("a reduction's elements are its container's");
        *matrix = matrix.with_values(values);
    }
}

/// # Safety
/// `buffer` has elements of `T`, and the result is only given to a call that has its turn.
pub(crate) unsafe fn vector_around<T>(buffer: Buffer) -> Vector<T> {
    Vector::around(buffer)
}
