//! The discrete Fourier transform.

mod host;

use variflow_cuda::math;

use super::Real;
use crate::algorithm::cuda::fold_grid;
use crate::algorithm::host::{Threads, shared_cost};
use crate::gpu::{Gpu, GpuSliceMut};
use crate::{Result, Vector, component, flow, variant};

/// About how many cycles a transform takes for each element, less what sharing it adds.
const STEPS: usize = 4;

/// Which way [`fft()`] transforms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// Xₖ = Σⱼ xⱼ exp(−2πi jk/n).
    Forward,
    /// xⱼ = Σₖ Xₖ exp(2πi jk/n), which is not divided by n.
    Inverse,
}

/// Transforms any number of complex numbers in place. Each is `[real, imaginary]`.
///
/// A forward and then an inverse transform multiply the data by its length. If any part of any
/// element is NaN or infinite, the whole result is NaN.
///
/// The variants are `serial` and `parallel`, on rustfft, and `cuda`, on cuFFT.
///
/// ```
/// use variflow::Vector;
/// use variflow::linalg::{Direction, fft};
///
/// let mut data = Vector::from([[3.0, 0.0], [1.0, 0.0]]);
/// fft(Direction::Forward, &mut data);
/// assert_eq!(data.read()?, [[4.0, 0.0], [2.0, 0.0]]);
/// # Ok::<(), variflow::Error>(())
/// ```
#[component(work = data.len(), class = has_small_factors(data.len()))]
pub fn fft<T: Real>(direction: Direction, data: &mut Vector<[T; 2]>) {
    #[variant(cost = data.len())]
    #[flow(NA, RW)]
    fn serial<T: Real>(direction: Direction, data: &mut [[T; 2]]) {
        host::transform(Threads::One, direction, data);
    }

    #[variant(
        parallel,
        valid_if = host::can_share(data.len()),
        cost = shared_cost(data.len() * STEPS) / STEPS
    )]
    #[flow(NA, RW)]
    fn parallel<T: Real>(direction: Direction, data: &mut [[T; 2]]) {
        host::transform(Threads::All, direction, data);
    }

    #[variant(valid_if = platform.has("cufft") && platform.has("nvrtc")
        && data.len() <= i32::MAX as usize)]
    #[flow(NA, GRW)]
    fn cuda<T: Real>(gpu: &Gpu, direction: Direction, mut data: GpuSliceMut<[T; 2]>) -> Result<()> {
        let (source, len) = (include_str!("spread_nan.cu"), data.len());
        let spread = gpu.kernel_with_options(source, "spread_nan", &[T::PRECISION.define()])?;
        let direction = match direction {
            Direction::Forward => math::Direction::Forward,
            Direction::Inverse => math::Direction::Inverse,
        };
        math::fft(gpu, direction, data.reborrow())?;
        // SAFETY: the arguments match the parameters, and no block runs if there is no element.
        unsafe { spread.launch(fold_grid(len.min(1)), (data, len, T::from_f64(f64::NAN))) }
    }
}

/// Other lengths take a slower algorithm in every library.
fn has_small_factors(mut len: usize) -> bool {
    for prime in [2, 3, 5, 7] {
        while len > 1 && len.is_multiple_of(prime) {
            len /= prime;
        }
    }
    len <= 1
}
