//! The element types, and their order as unsigned keys.

use std::fmt::Debug;
use std::ops::BitXor;

use bytemuck::Pod;

/// `i32`, `u32`, `i64`, `u64`, `f32` or `f64`. No other type can implement it.
pub trait Number: Sealed + Pod + Send + Sync + Debug + PartialOrd {}

/// What this crate alone knows of a [`Number`]. Users cannot name it.
pub trait Sealed: crate::skeleton::accumulate::Operators {
    /// The unsigned integer of the same size.
    #[doc(hidden)]
    type Bits: Bits;
    /// The least and the greatest value.
    #[doc(hidden)]
    const RANGE: [Self; 2];
    /// Rising, with NaNs last.
    #[doc(hidden)]
    const ORDER: Order<Self::Bits>;
    /// The NVRTC option that makes `ELEMENT` a type that adds as this one does.
    #[doc(hidden)]
    const SUMMAND: &str;

    /// Integers wrap.
    #[doc(hidden)]
    fn plus(self, other: Self) -> Self;
}

/// `u32` or `u64`.
pub trait Bits: Pod + Send + Sync + Ord + BitXor<Output = Self> {
    const ONES: Self;
    /// The NVRTC option that makes `ELEMENT` this type.
    const DEFINE: &str;

    fn has_sign(self) -> bool;
    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_sub(self, other: Self) -> Self;
}

/// A one-to-one map from a number's bits to a key that compares as an unsigned integer.
///
/// No two numbers tie, not even zeros or NaNs, so every variant gives the very same bits.
#[derive(Clone, Copy)]
pub struct Order<B> {
    /// The bits to flip if the sign is clear, and if it is set. They agree on the sign's own bit.
    pub(super) flips: [B; 2],
    /// Taken off after that. It turns the NaNs of one sign round to join the others.
    pub(super) turn: B,
}

impl<B: Bits> Order<B> {
    #[inline(always)]
    pub(super) fn key(self, bits: B) -> B {
        (bits ^ self.flip(bits)).wrapping_sub(self.turn)
    }

    #[inline(always)]
    pub(super) fn bits(self, key: B) -> B {
        let flipped = key.wrapping_add(self.turn);
        flipped ^ self.flip(flipped ^ self.flips[0])
    }

    #[inline(always)]
    fn flip(self, bits: B) -> B {
        if bits.has_sign() {
            self.flips[1]
        } else {
            self.flips[0]
        }
    }

    /// Rising, with NaNs first.
    #[inline(always)]
    pub(super) fn least_first(self) -> Self {
        let turn = B::zeroed().wrapping_sub(self.turn);
        Self { turn, ..self }
    }

    /// Falling, with NaNs first.
    #[inline(always)]
    pub(super) fn greatest_first(self) -> Self {
        let flips = self.flips.map(|flip| flip ^ B::ONES);
        Self {
            flips,
            ..self.least_first()
        }
    }
}

macro_rules! numbers {
    ($($unsigned:ident $signed:ident $float:ident $name:literal;)*) => {$(
        impl Bits for $unsigned {
            const ONES: Self = Self::MAX;
            const DEFINE: &str = concat!("-DELEMENT=", stringify!($unsigned));

            #[inline(always)]
            fn has_sign(self) -> bool {
                self.cast_signed() < 0
            }

            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                Self::wrapping_add(self, other)
            }

            #[inline(always)]
            fn wrapping_sub(self, other: Self) -> Self {
                Self::wrapping_sub(self, other)
            }
        }

        numbers!(@one $unsigned: $unsigned, [0, Self::MAX], $unsigned::DEFINE, Self::wrapping_add,
            [0; 2], 0);
        numbers!(@one $signed: $unsigned, [Self::MIN, Self::MAX], $unsigned::DEFINE,
            Self::wrapping_add, [Self::MIN.cast_unsigned(); 2], 0);
        numbers!(@one $float: $unsigned, [Self::NEG_INFINITY, Self::INFINITY],
            concat!("-DELEMENT=", $name), std::ops::Add::add,
            [(-0.0 as Self).to_bits(), !0], !Self::NEG_INFINITY.to_bits());
    )*};
    (@one $number:ident: $bits:ident, $range:expr, $summand:expr, $plus:expr, $flips:expr, $turn:expr) => {
        impl Number for $number {}

        impl Sealed for $number {
            type Bits = $bits;
            const RANGE: [Self; 2] = $range;
            const ORDER: Order<$bits> = Order { flips: $flips, turn: $turn };
            const SUMMAND: &str = $summand;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
        }
    };
}

numbers! {
    u32 i32 f32 "float";
    u64 i64 f64 "double";
}
