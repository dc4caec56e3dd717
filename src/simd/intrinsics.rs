//! Makes an instruction set out of the names of its intrinsics.

/// A type whose values prove that the processor has these features.
macro_rules! token {
    ($name:ident: $registers:literal, $detected:ident $($feature:tt)*) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) struct $name(());

        impl $name {
            #[inline]
            pub(super) fn detect() -> Option<Self> {
                ($($detected!($feature))&&*).then_some(Self(()))
            }
        }

        impl Simd for $name {
            const REGISTER_COUNT: usize = $registers;

            #[inline(always)]
            fn vectorize<R>(self, code: impl FnOnce() -> R) -> R {
                #[inline]
                $(#[target_feature(enable = $feature)])*
                fn with_features<R>(code: impl FnOnce() -> R) -> R {
                    code()
                }
                // SAFETY: only `detect` makes a `Self`.
                unsafe { with_features(code) }
            }

            #[inline(always)]
            fn vectorize_writing<T>(self, out: &mut [T], code: impl FnOnce(&mut [T])) {
                #[inline]
                $(#[target_feature(enable = $feature)])*
                fn with_features<T>(out: &mut [T], code: impl FnOnce(&mut [T])) {
                    code(out);
                }
                // SAFETY: only `detect` makes a `Self`.
                unsafe { with_features(out, code) }
            }
        }
    };
}

macro_rules! vectors {
    ($set:ident: $lanes:literal of $float:ty = $register:ty;
     $splat:ident $add:ident $mul:ident $mul_add:ident;
     |$start:ident, $len:ident| $load:expr) => {
        impl Vectors<$float> for $set {
            type Vector = [$float; $lanes];

            vectors!(@operation plus = $add(a, b): $register);
            vectors!(@operation times = $mul(a, b): $register);
            vectors!(@operation times_plus = $mul_add(a, b, c): $register);

            #[inline(always)]
            fn splat(self, value: $float) -> Self::Vector {
                // SAFETY: `self` proves the instructions, and the register is such an array.
                unsafe { transmute::<$register, Self::Vector>($splat(value)) }
            }

            #[inline(always)]
            fn load_partial(self, slice: &[$float]) -> Self::Vector {
                let ($start, $len) = (slice.as_ptr(), slice.len().min($lanes));
                // SAFETY: as in `splat`, and no lane past the slice's end is read.
                unsafe { transmute::<$register, Self::Vector>($load) }
            }
        }
    };
    (@operation $name:ident = $intrinsic:ident($($operand:ident),*): $register:ty) => {
        #[inline(always)]
        fn $name(self, $($operand: Self::Vector),*) -> Self::Vector {
            // SAFETY: `self` proves the instructions, and the register is such an array.
            unsafe {
                let result = $intrinsic($(transmute::<Self::Vector, $register>($operand)),*);
                transmute::<$register, Self::Vector>(result)
            }
        }
    };
}

pub(super) use {token, vectors};
