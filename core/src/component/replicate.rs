//! Copies a call's operands for `verify()`.
//!
//! An [`Object`] is not bytes, so each is noted with how to compare it.

use std::any::Any;

use bytemuck::Pod;
use variflow_dispatch::component::verify::Closeness;

use crate::container::grid::raw::Shape;
use crate::container::{Matrix, Object, Operand, Scalar, Tiles, Vector};
use crate::memory::Buffer;

/// An operand that `verify()` can copy.
#[diagnostic::on_unimplemented(
    message = "`verify()` cannot copy and compare a `{Self}`",
    note = "the value in an `Object` must be `Clone + PartialEq`"
)]
pub trait Replicate: Operand {
    /// Waits, and copies it.
    fn replicate(&self, objects: &mut Objects) -> Self::Held;
}

/// The copies of a call's objects, and the shapes of its buffers that have padding.
pub struct Objects(
    pub(super) Vec<Box<dyn CopiedObject>>,
    pub(super) Vec<(usize, Shape)>,
);

impl Objects {
    /// Leaves all but the shape's own cells out of the comparison.
    pub(in crate::component) fn note_padding(&mut self, buffer: &Buffer, shape: Shape) {
        self.1.push((buffer.identity(), shape));
    }
}

/// A value of an object's type, if it had one.
pub(super) type Snapshot = Option<Box<dyn Any>>;

/// The copy of an object, whatever its type.
pub(super) trait CopiedObject {
    fn buffer(&self) -> &Buffer;

    /// # Safety
    /// Nothing is writing it.
    unsafe fn snapshot(&self) -> Snapshot;

    /// # Safety
    /// Nothing else is using it.
    unsafe fn restore(&self, snapshot: &Snapshot);

    fn agree(&self, one: &Snapshot, other: &Snapshot, closeness: &Closeness) -> bool;
}

fn value_in<T: 'static>(snapshot: &Snapshot) -> Option<&T> {
    snapshot.as_deref()?.downcast_ref()
}

impl<T: Clone + PartialEq + 'static> CopiedObject for Object<T> {
    fn buffer(&self) -> &Buffer {
        Object::buffer(self)
    }

    unsafe fn snapshot(&self) -> Snapshot {
        // SAFETY: the caller's promise.
        Some(Box::new(unsafe { &*self.place() }.clone()?))
    }

    unsafe fn restore(&self, snapshot: &Snapshot) {
        // SAFETY: the caller's promise.
        unsafe { *self.place() = value_in(snapshot).cloned() };
    }

    fn agree(&self, one: &Snapshot, other: &Snapshot, closeness: &Closeness) -> bool {
        let both = value_in::<T>(one).zip(value_in(other));
        both.is_some_and(|(one, other)| closeness.agrees(one, other))
    }
}

impl<T: Clone + PartialEq + Send + Sync + 'static> Replicate for Object<T> {
    fn replicate(&self, objects: &mut Objects) -> Self {
        let copy = self.clone();
        // SAFETY: the bench uses this handle only between calls on the copy.
        objects.0.push(Box::new(unsafe { copy.share() }));
        copy
    }
}

macro_rules! replicate {
    ($([$($generics:tt)*] $operand:ty, |$it:ident, $objects:pat_param| $copy:expr;)+) => {$(
        impl<$($generics)*> Replicate for $operand {
            fn replicate(&self, $objects: &mut Objects) -> Self::Held {
                let $it = self;
                $copy
            }
        }
    )+};
}

replicate! {
    [T: Pod] Vector<T>, |it, _| it.clone();
    [T: Pod] Scalar<T>, |it, _| it.clone();
    [T: Pod] Matrix<T>, |it, _| it.clone();
    [T: Pod] Tiles<T>, |it, _| it.clone();
    [O: Replicate<Held = O> + Send + 'static] [O],
        |list, objects| list.iter().map(|it| it.replicate(objects)).collect();
    [O: Replicate<Held = O> + Send + 'static] Vec<O>, |list, objects| list[..].replicate(objects);
    [O: Replicate<Held = O> + Send + 'static, const N: usize] [O; N],
        |list, objects| list.each_ref().map(|it| it.replicate(objects));
    [O: Replicate<Held = O> + Send + 'static] Option<O>,
        |one, objects| one.as_ref().map(|it| it.replicate(objects));
}
