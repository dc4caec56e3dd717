//! The three variants that every container skeleton has.

use crate::algorithm::host::shared_cost;
use crate::skeleton::Elemental;

/// Declares a component with the variants `serial`, `parallel` and `cuda`.
///
/// After each parameter come its annotation and type on the host, and then on a GPU. `cycles` is a
/// guess at the whole call's cost on one core.
macro_rules! skeleton {
    (
        $(#[$($attribute:tt)*])*
        pub fn $name:ident<$($generic:ident $(: $bound:ident)?),+>($(
            $(#[$mark:ident])? $parameter:ident: $ty:ty
                => $host_flow:ident $host_view:ty | $gpu_flow:ident $gpu_view:ty,
        )+)
        where [$($bounds:tt)*]
        cycles = $cycles:expr;
        host = |$threads:ident| $host:expr;
        cuda = |$gpu:ident| $cuda:expr, if $($fits:tt)+
    ) => {
        $(#[$($attribute)*])*
        pub fn $name<$($generic $(: $bound)?),+>($($(#[$mark(scalars)])? $parameter: $ty),+)
        where
            $($bounds)*
        {
            #[variant(cost = $cycles)]
            #[flow($($host_flow),+)]
            #[allow(unused_mut)]
            fn serial<$($generic $(: $bound)?),+>($(mut $parameter: $host_view),+)
            where
                $($bounds)*
            {
                let $threads = Threads::One;
                $host
            }

            #[variant(parallel, cost = parallel_cost($cycles))]
            #[flow($($host_flow),+)]
            #[allow(unused_mut)]
            fn parallel<$($generic $(: $bound)?),+>($(mut $parameter: $host_view),+)
            where
                $($bounds)*
            {
                let $threads = Threads::All;
                $host
            }

            #[variant(valid_if = platform.has("nvrtc") && $($fits)+)]
            #[flow($($gpu_flow),+)]
            #[allow(unused_mut)]
            fn cuda<$($generic $(: $bound)?),+>(
                $gpu: &Gpu,
                $(mut $parameter: $gpu_view),+
            ) -> Result<()>
            where
                $($bounds)*
            {
                $cuda
            }
        }
    };
}

pub(super) use skeleton;

/// About how many cycles `calls` calls of `F` take.
pub fn cycles<F: Elemental>(calls: usize) -> usize {
    (F::OPERATIONS.cycles() * calls as f64) as usize
}

/// A loop may run far longer than was guessed, so this is never so high as to put off a trial.
pub fn parallel_cost(cycles: usize) -> usize {
    // Far past any break-even, and short of overflow.
    let cycles = cycles.min(usize::MAX / 8);
    shared_cost(cycles).min(4 * cycles)
}

/// What the files that use [`skeleton`] need.
pub mod prelude {
    pub(in super::super) use super::super::device::{self, fits, fits_reduction};
    pub(in super::super) use super::super::function::{GpuFunction, Loaded};
    pub(in super::super) use super::super::{Element, host};
    pub(in super::super) use super::{cycles, parallel_cost, skeleton};
    pub(in super::super) use crate::algorithm::host::Threads;
    pub(in super::super) use crate::gpu::Gpu;
    pub(in super::super) use crate::skeleton::Elemental;
    pub(in super::super) use crate::{Result, component, flow, variant};
}
