//! The element types of the linear algebra components.

use std::fmt::{Debug, Display, LowerExp};
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};
use std::str::FromStr;

use bytemuck::Pod;

/// `f32` or `f64`. No other type can implement it.
///
/// ```
/// use variflow::linalg::Real;
///
/// fn norm<T: Real>(x: &[T]) -> T {
///     x.iter().map(|&x| x * x).sum::<T>().sqrt()
/// }
///
/// assert_eq!(norm(&[3.0_f32, 4.0]), 5.0);
/// ```
pub trait Real:
    Sealed
    + Pod
    + Default
    + Send
    + Sync
    + Debug
    + Display
    + LowerExp
    + FromStr
    + PartialOrd
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + Sum
{
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The gap between one and the next larger value.
    const EPSILON: Self;

    /// The nearest value.
    fn from_f64(value: f64) -> Self;
    /// The same value, exactly.
    fn to_f64(self) -> f64;
    /// The absolute value.
    fn abs(self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// `self * factor + addend`, rounded once. It is slow in code compiled without FMA.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// Whether it is neither infinite nor NaN.
    fn is_finite(self) -> bool;
}

/// What this crate alone knows of a [`Real`]. Users cannot name it.
pub trait Sealed: crate::skeleton::accumulate::Operators {
    /// Which type it is, for code that differs between them.
    #[doc(hidden)]
    const PRECISION: Precision;
}

/// Which [`Real`] a type is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// `f32`.
    Single,
    /// `f64`.
    Double,
}

impl Precision {
    /// `single` for `f32` and `double` for `f64`: a kernel's name, say.
    #[inline]
    pub(crate) fn pick<V>(self, single: V, double: V) -> V {
        match self {
            Self::Single => single,
            Self::Double => double,
        }
    }

    /// The NVRTC option that makes `ELEMENT` this type in a kernel's source.
    pub(crate) fn define(self) -> &'static str {
        self.pick("-DELEMENT=float", "-DELEMENT=double")
    }
}

macro_rules! impl_real {
    ($float:ty, $precision:ident) => {
        impl Sealed for $float {
            const PRECISION: Precision = Precision::$precision;
        }

        impl Real for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const EPSILON: Self = <$float>::EPSILON;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                f64::from(self)
            }

            #[inline(always)]
            fn abs(self) -> Self {
                <$float>::abs(self)
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                <$float>::sqrt(self)
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                <$float>::mul_add(self, factor, addend)
            }

            #[inline(always)]
            fn is_finite(self) -> bool {
                <$float>::is_finite(self)
            }
        }
    };
}

impl_real!(f32, Single);
impl_real!(f64, Double);
