//! How large a call is, for the cost models and the conditions.

use crate::linalg::blas::Blas;

/// The three loop lengths of a call. Their product is proportional to its arithmetic.
#[derive(Clone, Copy)]
pub(super) struct Size(pub(super) [usize; 3]);

impl Size {
    #[inline]
    pub(super) fn work(self) -> usize {
        self.0.into_iter().fold(1, usize::saturating_mul)
    }

    /// Whether each element is used so few times that memory, not arithmetic, sets the speed.
    #[inline]
    pub(super) fn is_thin(self) -> bool {
        self.0.iter().any(|&length| length < 16)
    }

    /// Whether it takes several times as long as waking a team of threads.
    pub(super) fn is_worth_sharing(self) -> bool {
        self.work() >= 1 << 21
    }

    /// The `cost` hint of a parallel variant, where the serial one's is [`work`](Self::work). A call
    /// of a tile's size is usually one of many, which do better side by side.
    pub(super) fn shared_cost(self) -> usize {
        const LARGEST_TILE: usize = 512 * 512 * 512;
        let cores = variflow_core::platform::usable_cores();
        (self.work() / cores).saturating_add(self.work().min(LARGEST_TILE))
    }

    pub(super) fn fits_openblas(self) -> bool {
        Blas::OpenBlas.accepts(self.0)
    }
}
