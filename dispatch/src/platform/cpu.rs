//! The CPU's instruction sets, and its count of cores.

use std::num::NonZero;
use std::sync::OnceLock;

macro_rules! features {
    (x86: [$($x86:tt)*], arm: [$($arm:tt)*], both: [$($both:tt)*]) => {
        /// All that stable `std::arch` detects, on any processor, so that asking for another's is not
        /// taken for a typo.
        pub const FEATURES: &[&str] = &[$($x86,)* $($arm,)* $($both,)*];

        /// Whether the CPU has a feature, if that is one of its architecture's.
        pub fn has_feature(name: &str) -> Option<bool> {
            match name {
                $(
                    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
                    $x86 => Some(std::arch::is_x86_feature_detected!($x86)),
                )*
                $(
                    #[cfg(target_arch = "aarch64")]
                    $arm => Some(std::arch::is_aarch64_feature_detected!($arm)),
                )*
                $(
                    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
                    $both => Some(std::arch::is_x86_feature_detected!($both)),
                    #[cfg(target_arch = "aarch64")]
                    $both => Some(std::arch::is_aarch64_feature_detected!($both)),
                )*
                _ => None,
            }
        }
    };
}

features! {
    x86: ["abm" "adx" "avx" "avx2" "avx512bf16" "avx512bitalg" "avx512bw" "avx512cd" "avx512dq"
        "avx512er" "avx512f" "avx512fp16" "avx512ifma" "avx512pf" "avx512vbmi" "avx512vbmi2"
        "avx512vl" "avx512vnni" "avx512vp2intersect" "avx512vpopcntdq" "avxifma" "avxneconvert"
        "avxvnni" "avxvnniint16" "avxvnniint8" "bmi1" "bmi2" "cmpxchg16b" "ermsb" "f16c" "fma"
        "fxsr" "gfni" "kl" "lzcnt" "mmx" "movbe" "pclmulqdq" "popcnt" "rdrand" "rdseed" "rtm" "sha"
        "sha512" "sm3" "sse" "sse2" "sse3" "sse4.1" "sse4.2" "sse4a" "ssse3" "tbm" "tsc" "vaes"
        "vpclmulqdq" "widekl" "xsave" "xsavec" "xsaveopt" "xsaves"],
    arm: ["asimd" "bf16" "bti" "crc" "dit" "dotprod" "dpb" "dpb2" "f32mm" "f64mm" "fcma" "fhm"
        "flagm" "fp" "fp16" "frintts" "i8mm" "jsconv" "lse" "lse2" "mte" "neon" "paca" "pacg"
        "pmull" "rand" "rcpc" "rcpc2" "rdm" "sb" "sha2" "sha3" "ssbs" "sve" "sve2" "sve2-aes"
        "sve2-bitperm" "sve2-sha3" "sve2-sm4" "tme"],
    both: ["aes" "sm4"]
}

/// The cores in the affinity mask, when first asked. A cgroup's CPU quota may allow fewer.
pub(crate) fn allowed_cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| count_cores().map_or(1, NonZero::get))
}

/// Not `available_parallelism`, which here opens the cgroup's files.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn count_cores() -> Option<NonZero<usize>> {
    // Room for the most cores that the kernel can be built for.
    let mut mask = [0_u64; 8192 / 64];
    // SAFETY: the kernel writes at most the given size. If it refuses, the mask stays empty.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    NonZero::new(mask.iter().map(|word| word.count_ones() as usize).sum())
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn count_cores() -> Option<NonZero<usize>> {
    std::thread::available_parallelism().ok()
}
