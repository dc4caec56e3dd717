//! How a variant receives its function, with the `Scalar`s that are bound to it.

use variflow_core::Environment;
use variflow_core::component::private::Closure;
use variflow_core::component::{View, mode};

use crate::skeleton::Elemental;
use crate::skeleton::elemental::MOST_SCALARS;

/// The function, which now holds its scalars' values.
pub struct Loaded<F>(pub F);

// SAFETY: it reads the buffers, and keeps nothing of them.
unsafe impl<'a, F: Elemental> View<'a, Closure<F>, mode::R> for Loaded<F> {
    #[inline]
    unsafe fn lend(closure: &'a Closure<F>, _: &'a Environment<'_>) -> Self {
        let (&(mut function), buffers) = closure.parts();
        // SAFETY: the host copies are ready for reading.
        function.read_scalars(&mut buffers.iter().map(|it| unsafe { &*it.host_bytes() }));
        Self(function)
    }
}

/// The function, and where its scalars are on the call's GPU.
pub struct GpuFunction<F> {
    pub(super) function: F,
    pub(super) scalars: [u64; MOST_SCALARS],
}

impl<F: Elemental> From<F> for GpuFunction<F> {
    fn from(function: F) -> Self {
        assert_eq!(F::SCALARS, 0, "a function has lost its scalars");
        let scalars = [0; MOST_SCALARS];
        Self { function, scalars }
    }
}

// SAFETY: the addresses go only to the call's kernels, which read them.
unsafe impl<'a, F: Elemental> View<'a, Closure<F>, mode::GR> for GpuFunction<F> {
    unsafe fn lend(closure: &'a Closure<F>, env: &'a Environment<'_>) -> Self {
        let (&function, buffers) = closure.parts();
        assert_eq!(F::SCALARS, buffers.len(), "a function has lost its scalars");
        let scalars = std::array::from_fn(|at| buffers.get(at).map_or(0, |it| env.address(it)));
        Self { function, scalars }
    }
}
