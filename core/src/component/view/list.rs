//! Views of several containers: a list as a `Vec` or an array, an option as one, and a derived struct as a tuple.

use super::View;
use crate::Result;
use crate::container::{Matrix, Tiles};
use crate::memory::Environment;
use crate::plan::Refusal;

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty;)+) => {$(
        // SAFETY: each element goes only to its own view, under the same mode.
        unsafe impl<'a, O, M, V: View<'a, O, M>, $($generics)*> View<'a, $list, M> for Vec<V> {
            fn fits(list: &$list) -> Result<(), Refusal> {
                list.iter().try_for_each(V::fits)
            }

            unsafe fn lend(list: &'a $list, env: &'a Environment<'_>) -> Self {
                // SAFETY: the caller's promise covers each element, and no two share a buffer that
                // is written.
                list.iter().map(|item| unsafe { V::lend(item, env) }).collect()
            }
        }
    )+};
}

lists! {
    [] [O];
    [] Vec<O>;
    [const N: usize] [O; N];
}

// SAFETY: as for a `Vec`.
unsafe impl<'a, O, M, V: View<'a, O, M>, const N: usize> View<'a, [O; N], M> for [V; N] {
    fn fits(list: &[O; N]) -> Result<(), Refusal> {
        list.iter().try_for_each(V::fits)
    }

    unsafe fn lend(list: &'a [O; N], env: &'a Environment<'_>) -> Self {
        // SAFETY: as for a `Vec`.
        list.each_ref().map(|item| unsafe { V::lend(item, env) })
    }
}

// SAFETY: it is the list of the tiles.
unsafe impl<'a, T, M, V: View<'a, Matrix<T>, M>> View<'a, Tiles<T>, M> for Vec<V> {
    fn fits(tiles: &Tiles<T>) -> Result<(), Refusal> {
        <Self as View<'a, [Matrix<T>], M>>::fits(tiles.all())
    }

    unsafe fn lend(tiles: &'a Tiles<T>, env: &'a Environment<'_>) -> Self {
        // SAFETY: the caller's promise.
        unsafe { <Self as View<'a, [Matrix<T>], M>>::lend(tiles.all(), env) }
    }
}

// SAFETY: as for a `Vec`.
unsafe impl<'a, O, M, V: View<'a, O, M>> View<'a, Option<O>, M> for Option<V> {
    #[inline]
    fn fits(one: &Option<O>) -> Result<(), Refusal> {
        one.iter().try_for_each(V::fits)
    }

    #[inline]
    unsafe fn lend(one: &'a Option<O>, env: &'a Environment<'_>) -> Self {
        // SAFETY: the caller's promise.
        one.as_ref().map(|item| unsafe { V::lend(item, env) })
    }
}

/// A struct with `#[derive(Operand)]`.
///
/// # Safety
/// `fields` gives each of the operand's fields once.
pub unsafe trait Fields {
    /// The fields' types, as a tuple.
    type Types: Borrowed;

    /// The fields.
    fn fields(&self) -> <Self::Types as Borrowed>::Each<'_>;
}

/// A tuple.
pub trait Borrowed: 'static {
    /// A reference to each of its members.
    type Each<'a>;
}

macro_rules! structs {
    () => {};
    ($first:ident $first_view:ident $($field:ident $view:ident)*) => {
        structs!(@one $first $first_view $($field $view)*);
        structs!($($field $view)*);
    };
    (@one $($field:ident $view:ident)*) => {
        impl<$($field: 'static),*> Borrowed for ($($field,)*) {
            type Each<'a> = ($(&'a $field,)*);
        }

        // SAFETY: each field goes only to its own view, under the same mode.
        #[allow(non_snake_case)]
        unsafe impl<'a, O, M, $($field: 'static, $view: View<'a, $field, M>),*> View<'a, O, M> for ($($view,)*)
        where
            O: Fields<Types = ($($field,)*)>,
        {
            fn fits(operand: &O) -> Result<(), Refusal> {
                let ($($field,)*) = operand.fields();
                $($view::fits($field)?;)*
                Ok(())
            }

            unsafe fn lend(operand: &'a O, env: &'a Environment<'_>) -> Self {
                let ($($field,)*) = operand.fields();
                // SAFETY: the caller's promise covers each field.
                unsafe { ($($view::lend($field, env),)*) }
            }
        }
    };
}

structs!(F0 V0 F1 V1 F2 V2 F3 V3 F4 V4 F5 V5 F6 V6 F7 V7 F8 V8 F9 V9 F10 V10 F11 V11 F12 V12 F13 V13 F14 V14 F15 V15);
