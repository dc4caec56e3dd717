//! The operators of `#[reduce]`, and the component that combines a reduction's copies.

use variflow_core::component::private::{Accumulator, Sharing, reduction};

use super::Element;
use super::device::{Elementwise, UNUSED, fits, types};
use crate::algorithm::host::{is_worth_sharing, shared_cost};
use crate::gpu::{Gpu, GpuSlice, GpuSliceMut};
use crate::skeleton::{Elemental, over};
use crate::{Result, Vector, component, flow, variant};

/// `total[i] <- f(total[i], copy[i])`.
#[component(work = total.len())]
fn combine<F, T: Element>(f: F, copy: &Vector<T>, total: &mut Vector<T>)
where
    F: Elemental<Input = (T, T), Output = T>,
{
    #[variant(cost = copy.len())]
    #[flow(NA, R, RW)]
    fn serial<F, T: Element>(f: F, copy: &[T], total: &mut [T])
    where
        F: Elemental<Input = (T, T), Output = T>,
    {
        let pairs = total.iter_mut().zip(copy);
        pairs.for_each(|(total, &copy)| *total = f.apply((*total, copy)));
    }

    #[variant(parallel, valid_if = is_worth_sharing(copy.len()), cost = shared_cost(copy.len()))]
    #[flow(NA, R, RW)]
    fn parallel<F, T: Element>(f: F, copy: &[T], total: &mut [T])
    where
        F: Elemental<Input = (T, T), Output = T>,
    {
        let pairs = over(total).zip(copy);
        pairs
            .map(move |(total, &copy)| *total = f.apply((*total, copy)))
            .estimate(f.estimate())
            .run();
    }

    // A total that is on the host stays there, so that each GPU's copy crosses once.
    #[variant(valid_if = !total.is_on_host() && platform.has("nvrtc") && fits::<F>(&[size_of::<T>()]))]
    #[flow(NA, GR, GRW)]
    fn cuda<F, T: Element>(gpu: &Gpu, f: F, copy: GpuSlice<T>, total: GpuSliceMut<T>) -> Result<()>
    where
        F: Elemental<Input = (T, T), Output = T>,
    {
        let kernel = Elementwise {
            types: types::<T, u8, T>,
            statement: "out[i] = vf::apply(state, out[i], a[i])",
        };
        // SAFETY: the types are those of `F` and of the views, and a copy is as long as its total.
        unsafe { kernel.launch(gpu, f, copy.len(), (copy, UNUSED, total)) }
    }
}

/// `#[reduce(with = function, identity = ..)]` on an `A`.
pub fn reduce_with<A: Accumulator + ?Sized, F: Combines<A::Item>>(
    function: F,
    identity: A::Item,
) -> Sharing {
    function.reduction(identity)
}

/// An elemental function of two `T`s that gives a `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine elements of type `{T}`",
    label = "`with` takes an `#[elemental] fn(a: {T}, b: {T}) -> {T}`"
)]
pub trait Combines<T> {
    /// The reduction whose copies start at `identity`.
    fn reduction(self, identity: T) -> Sharing;
}

#[diagnostic::do_not_recommend]
impl<T: Element, F: Elemental<Input = (T, T), Output = T>> Combines<T> for F {
    fn reduction(self, identity: T) -> Sharing {
        // SAFETY: that is what `combine::call` does.
        unsafe {
            reduction(self, identity, |f, copy, total| {
                combine::call(f, copy, total)
            })
        }
    }
}

/// A container of numbers, for which the operators with names exist.
#[diagnostic::on_unimplemented(
    message = "`sum`, `min` and `max` reduce into a `Vector`, a `Scalar` or a `Matrix` of numbers, which `{Self}` is not",
    note = "for such a container of other elements, write `#[reduce(with = f, identity = ..)]`, where `f` is `#[elemental]`",
    note = "any other operand, such as an `Object` or a list, can have `#[commute]`",
    note = "a type parameter needs the bound `variflow::algorithm::Number` or `variflow::linalg::Real`"
)]
pub trait Numbers {
    /// Integers wrap.
    fn sum() -> Sharing;
    /// A NaN is kept.
    fn min() -> Sharing;
    /// A NaN is kept.
    fn max() -> Sharing;
}

#[diagnostic::do_not_recommend]
impl<A: Accumulator<Item: Operators> + ?Sized> Numbers for A {
    fn sum() -> Sharing {
        A::Item::by_sum()
    }

    fn min() -> Sharing {
        A::Item::by_min()
    }

    fn max() -> Sharing {
        A::Item::by_max()
    }
}

/// A built-in number.
pub trait Operators: Sized {
    #[doc(hidden)]
    fn by_sum() -> Sharing;
    #[doc(hidden)]
    fn by_min() -> Sharing;
    #[doc(hidden)]
    fn by_max() -> Sharing;
}

macro_rules! operators {
    ($($number:ident)+: [$least:ident, $greatest:ident], |$a:ident, $b:ident| $sum:expr, $min:expr, $max:expr) => {$(
        const _: () = {
            #[crate::elemental]
            fn sum($a: $number, $b: $number) -> $number {
                $sum
            }

            #[crate::elemental]
            fn min($a: $number, $b: $number) -> $number {
                $min
            }

            #[crate::elemental]
            fn max($a: $number, $b: $number) -> $number {
                $max
            }

            // Inline, so that a program compiles `combine` only for the operators that it uses.
            impl Operators for $number {
                #[inline]
                fn by_sum() -> Sharing {
                    sum::elemental().reduction(Self::default())
                }

                #[inline]
                fn by_min() -> Sharing {
                    min::elemental().reduction(Self::$greatest)
                }

                #[inline]
                fn by_max() -> Sharing {
                    max::elemental().reduction(Self::$least)
                }
            }
        };
    )+};
}

operators! {
    i8 i16 i32 i64 isize u8 u16 u32 u64 usize: [MIN, MAX],
    |a, b| a.wrapping_add(b), a.min(b), a.max(b)
}

operators! {
    f32 f64: [NEG_INFINITY, INFINITY],
    |a, b| a + b, if b < a || b.is_nan() { b } else { a }, if b > a || b.is_nan() { b } else { a }
}
