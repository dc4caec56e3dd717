//! A `#[reduce]` whose calls run on several ranks.

use std::panic::Location;

use super::transfer;
use crate::engine::Request;
use crate::engine::route::Reduction;
use crate::engine::sharing::Copier;
use crate::engine::startup;
use crate::memory::Buffer;

impl Reduction {
    /// Fills `buffer` with the identity, in its turn.
    ///
    /// # Safety
    /// As for [`receive`](super::receive). A call reduces into the buffer with this operator.
    pub unsafe fn start(&self, buffer: &Buffer) {
        // SAFETY: the caller's promise.
        unsafe { transfer::fill(buffer, self.0.identity.to_vec()) }
    }

    /// A buffer in which to receive another rank's copy of `total`. It takes no memory until then.
    pub fn partial(&self, total: &Buffer) -> Buffer {
        self.copier().absent(total.len())
    }

    /// Makes the call that combines `partial` into `total`, on this rank.
    ///
    /// # Safety
    /// The one is the [`partial`](Self::partial) of the other, for which [`start`](Self::start)'s
    /// promises hold.
    pub unsafe fn combine(
        &self,
        partial: Buffer,
        total: &Buffer,
        location: &'static Location<'static>,
        priority: i32,
    ) {
        // A total on the host is combined there, which a context with only GPUs cannot do.
        let lacks_cores = startup::current().is_ok_and(|current| current.workers() == 0);
        let request = Request {
            context: startup::started().filter(|_| lacks_cores).cloned(),
            location,
            priority: priority.into(),
            ..Request::here()
        };
        // SAFETY: the caller's promise.
        unsafe {
            self.copier()
                .combine_in_turn(partial, total.clone(), request)
        }
    }

    fn copier(&self) -> &dyn Copier {
        self.0.copier.as_deref().expect("it is not simulated")
    }
}
