//! Programs that must compile, with no warning under the strictest lints. Those that must not are
//! in `tests/fail`.

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, unreachable_pub, unused_qualifications)]
#![deny(clippy::pedantic)]

use variflow::gpu::{Gpu, GpuSliceMut};
use variflow::{Operand, Scalar, Vector, component, flow, flow_call, variant};

macro_rules! filler {
    ($name:ident, $element:ty, $annotation:ident, $x:ident => $condition:expr) => {
        /// Sets every element to `value`, and returns the name of the variant that did.
        #[component(work = x.len())]
        pub fn $name(x: &mut Vector<$element>, value: $element) -> &'static str {
            #[variant(valid_if = $condition)]
            #[flow($annotation, NA)]
            fn conditional($x: &mut [$element], value: $element) -> &'static str {
                $x.fill(value);
                "conditional"
            }

            #[variant(valid_if = platform.int("numCores") >= 1 && !device.is_gpu())]
            #[flow($annotation, NA)]
            fn usual(x: &mut [$element], value: $element) -> &'static str {
                x.fill(value);
                "usual"
            }
        }
    };
}

filler!(fill, u32, W, items => items.len() > 2 && platform.has("numCores"));

type Samples = Vector<f32>;
type Output<'a> = &'a mut [f32];
type OnDevice<'a> = GpuSliceMut<'a, f32>;

/// Sets every sample to zero.
#[variflow::component]
pub fn silence(samples: &mut Samples) {
    #[variflow::variant]
    #[variflow::flow(W)]
    fn host(samples: Output) {
        samples.fill(0.0);
    }

    #[variant]
    #[flow(GW)]
    fn device(_: &Gpu, mut samples: OnDevice) -> variflow::Result<()> {
        samples.zero()
    }

    #[cfg(any())]
    #[variant]
    #[flow(W)]
    fn removed(samples: Missing) {}
}

/// Sets the samples of some channels to one level, or to zero.
#[component]
pub fn level(to: Option<&Scalar<f32>>, channels: &mut [&mut Samples]) {
    #[variant]
    #[flow(R, W)]
    fn host(to: Option<&f32>, channels: Vec<Output>) {
        for channel in channels {
            channel.fill(to.copied().unwrap_or_default());
        }
    }
}

/// The largest item.
#[component(class = items.len() > 8)]
#[must_use]
pub fn largest<T: Ord + Copy>(items: &[T]) -> Option<T> {
    #[variant]
    fn scan<T: Ord + Copy>(items: &[T]) -> Option<T> {
        items.iter().copied().max()
    }
}

/// The number of zeros, with a variant for each processor.
#[component]
#[must_use]
pub fn zeros(bytes: &[u8]) -> usize {
    #[variant]
    fn portable(bytes: &[u8]) -> usize {
        bytes.iter().map(|&byte| usize::from(byte == 0)).sum()
    }

    #[variant]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "sve"))]
    fn wide(bytes: &[u8]) -> usize {
        portable(bytes)
    }
}

/// Some bytes.
pub struct Bytes<'a>(pub &'a [u8]);

#[component]
impl Bytes<'_> {
    /// Those after the first `count`.
    #[component(requires = count <= self.0.len(), builder = pub AfterCall)]
    #[must_use]
    pub fn after(&self, count: usize) -> &[u8] {
        #[variant]
        fn sliced(&self, count: usize) -> &[u8] {
            &self.0[count..]
        }

        #[variant]
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
        fn wide(&self, count: usize) -> &[u8] {
            self.sliced(count)
        }
    }
}

#[component]
impl PartialEq for Bytes<'_> {
    #[component(work = self.0.len())]
    fn eq(&self, other: &Self) -> bool {
        #[variant]
        fn portable(&self, other: &Self) -> bool {
            self.0 == other.0
        }

        #[variant]
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
        fn wide(&self, other: &Self) -> bool {
            self.portable(other)
        }
    }
}

/// A series and its sum.
#[derive(Operand)]
pub struct Series {
    /// The terms.
    pub terms: Vector<u32>,
    /// Their sum, after [`add_up`].
    pub sum: Scalar<u32>,
}

/// Brings the sum up to date.
#[flow(RW, again = (RW))]
pub fn add_up((terms, sum): (&mut [u32], &mut u32)) {
    *sum = terms.iter().sum();
}

/// Doubles each term.
///
/// # Errors
/// If the terms are poisoned.
pub fn double(terms: &mut Vector<u32>) -> variflow::Result<()> {
    flow_call!(|#[RWI] terms| terms.for_each(|term| *term *= 2))
}

/// Code that has other meanings for the names in Rust's prelude.
pub mod shadowed {
    #![allow(dead_code)]

    use variflow::{Vector, component, flow, variant};

    struct Ok;
    struct Some;
    struct None;
    struct Result;
    struct Option;
    struct Vec;
    struct Send;

    /// The number of elements.
    #[component(requires = !x.is_empty(), work = x.len(), class = r#type)]
    pub fn r#len(x: &Vector<u8>, r#type: u8) -> usize {
        #[variant(valid_if = r#type < 9)]
        #[flow(R, NA)]
        fn r#in(x: &[u8], r#type: u8) -> usize {
            x.len() + usize::from(r#type)
        }
    }
}
