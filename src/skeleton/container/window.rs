//! The windows of a stencil.

use super::Element;
use crate::skeleton::{Elemental, Inputs, Ref, Value};

/// No side of a window is longer.
pub const WIDEST: usize = 31;

/// The parameters of a function that a stencil over elements `T` can take: one array, by value or
/// by reference, with an odd length of up to 31 in each of its `DIMENSIONS`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "the parameters `{Self}` are not one {DIMENSIONS}-dimensional window of this stencil's elements",
    label = "a stencil's function takes an element's neighbourhood, and nothing else",
    note = "`skeleton::stencil` passes `[T; N]` of a `Vector<T>`, and `skeleton::matrix::stencil` passes `[[T; COLS]; ROWS]`",
    note = "each length is odd, so that the window has a middle, and at most 31",
    note = "give any further parameters their values with `bind`"
)]
pub trait Window<T, const DIMENSIONS: usize>: Inputs + sealed::Sealed<T, DIMENSIONS> {
    #[doc(hidden)]
    const ROWS: usize;
    #[doc(hidden)]
    const COLS: usize;

    /// Calls `f` on the window that has `at(row, col)` in each place.
    #[doc(hidden)]
    fn apply<F: Elemental<Input = Self>>(f: F, at: impl Fn(usize, usize) -> T) -> F::Output;
}

mod sealed {
    pub trait Sealed<T, const DIMENSIONS: usize> {}
}

pub struct Length<const N: usize>;

pub trait Odd {}

macro_rules! odd {
    ($($length:literal)*) => {$(impl Odd for Length<$length> {})*};
}

odd!(1 3 5 7 9 11 13 15 17 19 21 23 25 27 29 31);

/// `[item(0), item(1), ..]`, with no loop: a window stays in registers only if every index is a
/// constant, and the compiler would not unroll a large one.
#[inline(always)]
fn unrolled<T: Copy, const N: usize>(item: impl Fn(usize) -> T) -> [T; N] {
    let mut items = [item(0); N];
    macro_rules! each {
        ($($index:literal)*) => {$(
            if const { $index < N } {
                items[$index % N] = item($index);
            }
        )*};
    }
    each!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30);
    items
}

macro_rules! windows {
    ($dimensions:literal: $array:ty, [$rows:ident $(, $cols:ident)?], |$at:ident| $gather:expr) => {
        windows!(@one $dimensions: $array, $array, [$rows $(, $cols)?], |$at| $gather);
        windows!(@one $dimensions: $array, Ref<$array>, [$rows $(, $cols)?], |$at| &$gather);
    };
    (@one $dimensions:literal: $array:ty, $parameter:ty, [$rows:ident $(, $cols:ident)?], |$at:ident| $gather:expr) => {
        impl<T, const $rows: usize $(, const $cols: usize)?> sealed::Sealed<T, $dimensions> for ($parameter,) {}

        #[diagnostic::do_not_recommend]
        impl<T: Element, const $rows: usize $(, const $cols: usize)?> Window<T, $dimensions> for ($parameter,)
        where
            $array: Value,
            Length<$rows>: Odd,
            $(Length<$cols>: Odd,)?
        {
            const ROWS: usize = $rows;
            const COLS: usize = 1 $(* $cols)?;

            #[inline(always)]
            fn apply<F: Elemental<Input = Self>>(f: F, $at: impl Fn(usize, usize) -> T) -> F::Output {
                f.apply(($gather,))
            }
        }
    };
}

windows!(1: [T; N], [N], |at| unrolled(#[inline(always)] |row| at(row, 0)));
windows!(2: [[T; C]; R], [R, C], |at| unrolled(
    #[inline(always)] |row| unrolled(#[inline(always)] |col| at(row, col))
));
