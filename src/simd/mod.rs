//! The few vector operations that the host kernels use, and the choice of an instruction set.
//!
//! Why not pulp: the kernels use five operations, and are generic over `f32` and `f64`, where
//! pulp has a method for each type. So the traits here would stay, and only the lists of
//! intrinsics would go, for eight more crates. Kernels that need shuffles or integers would tip that.

#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
mod intrinsics;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use bytemuck::Pod;

use self::portable::Portable;

/// An instruction set's vectors of `T`.
pub(crate) trait Vectors<T>: Copy {
    /// An array of `T`.
    type Vector: Pod;

    fn splat(self, value: T) -> Self::Vector;
    fn plus(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn times(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// a b + c, fused where that is faster.
    fn times_plus(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// Fills the lanes past the slice's end with zeros.
    fn load_partial(self, slice: &[T]) -> Self::Vector;
}

/// Proof that the CPU has an instruction set.
pub(crate) trait Simd: Vectors<f32> + Vectors<f64> {
    const REGISTER_COUNT: usize;

    /// Runs `code` with these instructions. Only what is inlined into it gets them.
    fn vectorize<R>(self, code: impl FnOnce() -> R) -> R;

    /// The same for code that writes `out`. As a function's parameter it is known to overlap nothing
    /// that the code reads, which a capture is not.
    fn vectorize_writing<T>(self, out: &mut [T], code: impl FnOnce(&mut [T]));
}

/// Code that is compiled for each instruction set.
pub(crate) trait WithSimd {
    type Output;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output;
}

/// One of this CPU's instruction sets.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Arch {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
}

impl Arch {
    /// From the widest.
    #[inline]
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let wide = [
            x86::Avx512::detect().map(Self::Avx512),
            x86::Avx2::detect().map(Self::Avx2),
        ];
        #[cfg(target_arch = "aarch64")]
        let wide = [neon::Neon::detect().map(Self::Neon)];
        #[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
        let wide = [None];
        wide.into_iter().flatten().chain([Self::Portable])
    }

    #[inline]
    pub(crate) fn widest() -> Self {
        Self::all().next().unwrap_or(Self::Portable)
    }

    /// Runs `code`, an `#[inline(always)]` closure, with these instructions.
    // The bound must be `FnOnce` itself. Behind another trait the closure is inferred to be `Fn`,
    // and is called through a shim that is compiled without them.
    #[inline(always)]
    pub(crate) fn vectorize<R>(self, code: impl FnOnce() -> R) -> R {
        match self {
            Self::Portable => code(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.vectorize(code),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => simd.vectorize(code),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => simd.vectorize(code),
        }
    }

    /// As [`Simd::vectorize_writing`].
    #[inline(always)]
    pub(crate) fn vectorize_writing<T>(self, out: &mut [T], code: impl FnOnce(&mut [T])) {
        match self {
            Self::Portable => Portable.vectorize_writing(out, code),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.vectorize_writing(out, code),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => simd.vectorize_writing(out, code),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => simd.vectorize_writing(out, code),
        }
    }

    #[inline(always)]
    pub(crate) fn dispatch<W: WithSimd>(self, work: W) -> W::Output {
        #[inline(always)]
        fn run<S: Simd, W: WithSimd>(simd: S, work: W) -> W::Output {
            simd.vectorize(
                #[inline(always)]
                move || work.with_simd(simd),
            )
        }
        match self {
            Self::Portable => run(Portable, work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => run(simd, work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => run(simd, work),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => run(simd, work),
        }
    }
}

/// Starts loading the cache line `bytes` past `address`, which need not be valid. Only on x86-64,
/// where the callers' distances were measured.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T, bytes: usize) {
    let line = address.cast::<i8>().wrapping_add(bytes);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = line;
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Check;

    impl WithSimd for Check {
        type Output = ();

        fn with_simd<S: Simd>(self, simd: S) {
            check::<f32>(simd);
            check::<f64>(simd);
        }
    }

    fn check<T: Pod + From<u8> + Into<f64>>(simd: impl Vectors<T>) {
        let values = Vec::from_iter((1..=17).map(T::from));
        for len in 0..=values.len() {
            let [x, two, three] = [
                simd.load_partial(&values[..len]),
                simd.splat(2.into()),
                simd.splat(3.into()),
            ];
            let found = [simd.plus(simd.times_plus(x, two, three), simd.times(x, three))];
            for (lane, &value) in bytemuck::cast_slice::<_, T>(&found).iter().enumerate() {
                let x = if lane < len { lane as f64 + 1.0 } else { 0.0 };
                assert_eq!(value.into(), 5.0 * x + 3.0, "lane {lane} of {len}");
            }
        }
    }

    #[test]
    fn every_instruction_set_does_the_same_sums() {
        Arch::all().for_each(|arch| arch.dispatch(Check));
    }

    #[test]
    #[cfg(target_arch = "aarch64")]
    fn arm_uses_neon() {
        assert!(matches!(Arch::widest(), Arch::Neon(_)));
    }
}
