//! A container of one value.

use std::fmt;

use bytemuck::Pod;

use super::raw::vector_buffer;
use super::{Operand, Vector};
use crate::Result;
use crate::memory::Buffer;
use crate::variant::Access;

/// One value that calls can pass to each other without the host looking at it, such as a dot
/// product that stays on a GPU. A host variant receives it as `&T` or `&mut T`.
pub struct Scalar<T>(Vector<T>);

/// The buffer inside `scalar`, of one element.
#[inline]
pub fn scalar_buffer<T>(scalar: &Scalar<T>) -> &Buffer {
    vector_buffer(&scalar.0)
}

impl<T> Scalar<T> {
    /// `one` has one element.
    pub(super) fn around(one: Vector<T>) -> Self {
        Self(one)
    }

    /// Whether the host's copy is up to date at this moment.
    pub fn is_on_host(&self) -> bool {
        self.0.is_on_host()
    }

    /// Whether GPU number `gpu` has an up-to-date copy at this moment.
    pub fn is_on_gpu(&self, gpu: usize) -> bool {
        self.0.is_on_gpu(gpu)
    }
}

impl<T: Pod> Scalar<T> {
    /// A scalar that holds `value`.
    pub fn new(value: T) -> Self {
        Self(Vector::from([value]))
    }

    /// Waits for the calls that write it, and returns the value.
    #[inline]
    pub fn get(&self) -> Result<T> {
        Ok(self.0.read()?[0])
    }

    /// [`get`](Self::get) for async code: it neither blocks nor runs calls on this thread.
    pub async fn get_async(&self) -> Result<T> {
        Ok(self.0.read_async().await?[0])
    }

    /// Waits for all calls that use it, and replaces the value. It clears an earlier failure.
    #[inline]
    pub fn set(&mut self, value: T) -> Result<()> {
        self.0.overwrite()?[0] = value;
        Ok(())
    }
}

// SAFETY: it is its vector.
unsafe impl<T: Pod> Operand for Scalar<T> {
    type Held = Self;
    const MAY_MISFIT: bool = false;

    #[inline]
    unsafe fn share(&self) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { self.0.share() })
    }

    #[inline]
    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        self.0.buffers(access, visit);
    }
}

/// Waits, and copies the value or its error.
impl<T: Pod> Clone for Scalar<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// It never waits.
impl<T: Pod + fmt::Debug> fmt::Debug for Scalar<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scalar{:?}", self.0)
    }
}

impl<T: Pod + Default> Default for Scalar<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Pod> From<T> for Scalar<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}
