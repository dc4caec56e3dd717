//! Arithmetic on scalars, which spares a solver's coefficients the trip to the host.

use super::cuda::kernel;
use crate::gpu::{Gpu, GpuScalar, GpuScalarMut, Grid};
use crate::linalg::Real;
use crate::{Result, Scalar, component, flow, variant};

/// About how many cycles it takes to launch a kernel.
const LAUNCH: usize = 10_000;

/// result ← a x / y. Division by zero gives an infinity or NaN, not an error.
#[component]
pub fn divide<T: Real>(a: T, x: &Scalar<T>, y: &Scalar<T>, result: &mut Scalar<T>) {
    #[variant(cost = 10)]
    #[flow(NA, R, R, W)]
    fn serial<T: Real>(a: T, x: &T, y: &T, result: &mut T) {
        *result = a * *x / *y;
    }

    #[variant(valid_if = platform.has("nvrtc"), cost = LAUNCH)]
    #[flow(NA, GR, GR, GW)]
    fn cuda<T: Real>(
        gpu: &Gpu,
        a: T,
        x: GpuScalar<T>,
        y: GpuScalar<T>,
        result: GpuScalarMut<T>,
    ) -> Result<()> {
        // SAFETY: the arguments match the parameters.
        unsafe { kernel::<T>(gpu, "divide")?.launch(Grid::new([1], [1]), (a, x, y, result)) }
    }
}
