//! Launching a kernel.

mod argument;
mod grid;

use std::fmt;

use variflow_core::{Error, ErrorKind, Result};

pub(crate) use argument::Encode;
pub use argument::{Argument, Arguments};
pub use grid::Grid;

use crate::queue::{Function, Queue};

/// A kernel that is loaded on a call's GPU, from [`Gpu::kernel`](crate::public::Gpu::kernel).
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub(crate) queue: &'a dyn Queue,
    pub(crate) function: &'static Function,
}

impl Kernel<'_> {
    /// The most threads that a block of this kernel can have.
    pub fn max_threads_per_block(&self) -> usize {
        self.function.max_threads as usize
    }

    /// The most dynamic shared memory that a block of this kernel can have. A launch that asks for
    /// more than CUDA's default of 48 KiB opts in by itself.
    pub fn max_shared_bytes(&self) -> usize {
        self.function.max_shared_bytes as usize
    }

    /// Enqueues the kernel on the call's stream, and returns without waiting.
    ///
    /// `grid` is a [`Grid`], or a number of threads, which is rounded up to whole one-dimensional
    /// blocks. An empty grid does nothing. `arguments` is a tuple of [`Argument`]s.
    ///
    /// # Errors
    /// If the grid is beyond the device's limits, or the device refuses the launch. From CUDA 12.4,
    /// also if the number or the sizes of the arguments are not those of the parameters.
    ///
    /// # Safety
    /// The arguments have the types of the kernel's parameters. The kernel stays within the views
    /// that it is given, and writes only through the `Mut` ones.
    pub unsafe fn launch(&self, grid: impl Into<Grid>, arguments: impl Arguments) -> Result<()> {
        let grid = grid.into();
        arguments.with_pointers(|pointers, sizes| {
            self.check(sizes)?;
            let shape = grid.shape(self.function);
            let Some(shape) = shape.map_err(|cause| self.refuse(cause))? else {
                return Ok(());
            };
            // SAFETY: there is a pointer for each argument, and the caller vouches for the rest.
            unsafe {
                self.queue
                    .launch(self.function, &shape, pointers.as_mut_ptr())
            }
        })
    }

    fn check(&self, sizes: &[usize]) -> Result<()> {
        let Some(wanted) = self
            .function
            .parameters
            .as_ref()
            .filter(|wanted| *wanted != sizes)
        else {
            return Ok(());
        };
        let differing = wanted
            .iter()
            .zip(sizes)
            .position(|(wanted, size)| wanted != size);
        Err(self.refuse(match differing {
            Some(index) if wanted.len() == sizes.len() => format!(
                "argument {} has {} bytes, and its parameter has {}",
                index + 1,
                sizes[index],
                wanted[index]
            ),
            _ => format!(
                "it takes {} arguments, and was given {}",
                wanted.len(),
                sizes.len()
            ),
        }))
    }

    #[cold]
    fn refuse(&self, cause: String) -> Error {
        let message = format!("cannot launch `{}`: {cause}", self.function.name);
        Error::new(ErrorKind::InvalidInput, message)
    }
}

impl fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.function.name).finish()
    }
}
