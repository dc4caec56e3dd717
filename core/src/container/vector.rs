//! A one-dimensional container.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::{Operand, try_zeros};
use crate::Result;
use crate::engine;
use crate::memory::Buffer;
use crate::memory::{HostBlock, Slab, prefer_huge_pages};
use crate::variant::Access;

/// An array that lives on the host, on GPUs, or both, and moves only when it must.
///
/// Methods that give its contents first wait for the calls that they depend on. They fail with
/// the root cause if one of those failed, until the vector is overwritten.
pub struct Vector<T> {
    buffer: Buffer,
    /// The elements are plain bytes, so the handle is `Send` and `Sync` for every `T`.
    element: PhantomData<fn(T) -> T>,
}

/// The buffer inside `vector`.
#[inline]
pub fn vector_buffer<T>(vector: &Vector<T>) -> &Buffer {
    &vector.buffer
}

impl<T> Vector<T> {
    /// The number of elements. It never waits.
    #[inline]
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// Whether the host's copy is up to date at this moment.
    pub fn is_on_host(&self) -> bool {
        self.buffer.is_valid_on(None)
    }

    /// Whether GPU number `gpu` has an up-to-date copy at this moment.
    pub fn is_on_gpu(&self, gpu: usize) -> bool {
        self.buffer.is_valid_on(Some(gpu))
    }

    /// Asks for the host's copy to be pinned, so that GPUs copy it with no staging.
    ///
    /// It is pinned in place when it is next copied, unless that would pass the limit that
    /// `VARIFLOW_PINNED_MEMORY` sets, or the driver refuses. With no GPU this does nothing.
    pub fn pin_memory(&self) {
        self.buffer.storage().request_page_lock();
    }

    /// Whether the host's copy is pinned: on request, or because it is large and often copied.
    pub fn is_pinned(&self) -> bool {
        self.buffer.storage().is_page_locked()
    }

    pub(super) fn around(buffer: Buffer) -> Self {
        let element = PhantomData;
        Self { buffer, element }
    }
}

impl<T: Pod> Vector<T> {
    /// Copies `pieces` into the next block of `slab`.
    pub(super) fn within<'a>(slab: &mut Slab, pieces: impl Iterator<Item = &'a [T]>) -> Self {
        Self::around(Buffer::new(slab.block(pieces)))
    }

    /// Its buffer or, if that is distributed, a local copy's.
    pub(super) fn into_buffer(self) -> Buffer {
        match self.buffer.home() {
            Some(_) => self.clone().buffer,
            None => self.buffer,
        }
    }

    /// An empty vector.
    pub fn new() -> Self {
        Self::from(Vec::new())
    }

    /// `len` elements whose bytes are all zero. It panics if there is no room for them.
    pub fn zeros(len: usize) -> Self {
        let mut values = bytemuck::allocation::zeroed_vec(len);
        prefer_huge_pages(&mut values);
        Self::from(values)
    }

    /// Waits for the calls that write it, downloads it if it must, and lends the elements.
    #[inline]
    pub fn read(&self) -> Result<&[T]> {
        // SAFETY: the shared borrow keeps out writers for as long as the slice lives.
        unsafe {
            self.buffer.bring_to_host(Access::Read)?;
            Ok(&*self.buffer.host())
        }
    }

    /// [`read`](Self::read) for async code: it neither blocks nor runs calls on this thread.
    pub async fn read_async(&self) -> Result<&[T]> {
        // SAFETY: the shared borrow keeps out writers, from the fetch until the slice is gone.
        unsafe {
            engine::fetch(&self.buffer).await?;
            Ok(&*self.buffer.host())
        }
    }

    /// Waits for all calls that use it, downloads it if it must, and lends the elements.
    #[inline]
    pub fn write(&mut self) -> Result<&mut [T]> {
        self.lend_mut(Access::ReadWrite)
    }

    /// [`write`](Self::write) without the download: the elements are initialised, but their values
    /// are unspecified. It clears an earlier failure.
    #[inline]
    pub fn overwrite(&mut self) -> Result<&mut [T]> {
        self.lend_mut(Access::Write)
    }

    /// Waits, and gives up the elements without copying them on the host, unless it is only a part
    /// of a vector that was [split](Self::split).
    pub fn into_vec(self) -> Result<Vec<T>> {
        // SAFETY: the container is consumed, and its buffer was made from a `Vec<T>`.
        unsafe { self.buffer.into_vec() }
    }

    /// Waits, and then shortens it, or extends it with `value`. An error leaves it as it was.
    /// If it is [pinned](Self::pin_memory), or asks to be, so does its new memory.
    pub fn resize(&mut self, len: usize, value: T) -> Result<()> {
        let old = self.read()?;
        if len != old.len() {
            let mut values = try_zeros(len)?;
            let (kept, added) = values.split_at_mut(len.min(old.len()));
            kept.copy_from_slice(&old[..kept.len()]);
            added.fill(value);
            let resized = Self::from(values);
            if self.buffer.storage().wants_page_lock() {
                resized.pin_memory();
            }
            *self = resized;
        }
        Ok(())
    }

    #[inline]
    fn lend_mut(&mut self, access: Access) -> Result<&mut [T]> {
        // SAFETY: the exclusive borrow keeps out every call for as long as the slice lives.
        unsafe {
            self.buffer.bring_to_host(access)?;
            Ok(&mut *self.buffer.host())
        }
    }
}

// SAFETY: it shares and visits its one buffer.
unsafe impl<T: Pod> Operand for Vector<T> {
    type Held = Self;
    const MAY_MISFIT: bool = false;

    #[inline]
    unsafe fn share(&self) -> Self {
        Self::around(self.buffer.clone())
    }

    #[inline]
    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        visit(&self.buffer, access);
    }
}

/// Waits, and copies the elements. The clone of a vector that cannot be read has the same error.
impl<T: Pod> Clone for Vector<T> {
    fn clone(&self) -> Self {
        match self.read() {
            Ok(values) => Self::from(values),
            Err(cause) => {
                let clone = Self::zeros(self.len());
                clone.buffer.storage().set_poison(&cause);
                clone
            }
        }
    }
}

/// Shows the elements only if they are on the host and no call is writing them: it never waits.
impl<T: Pod + fmt::Debug> fmt::Debug for Vector<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = self.len();
        if let Err(reason) = self.buffer.check_host(Access::Read) {
            return write!(f, "[{len} elements; {reason}]");
        }
        if let Some(cause) = self.buffer.storage().poison() {
            return write!(f, "[{len} elements, poisoned by {cause}]");
        }
        match self.buffer.is_at_hand(Access::Read).then(|| self.read()) {
            Some(Ok(values)) => values.fmt(f),
            _ => write!(f, "[{len} elements, pending or on a GPU]"),
        }
    }
}

impl<T: Pod> Default for Vector<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Takes the allocation as it is.
impl<T: Pod> From<Vec<T>> for Vector<T> {
    fn from(values: Vec<T>) -> Self {
        Self::around(Buffer::new(HostBlock::new(values)))
    }
}

impl<T: Pod> From<Box<[T]>> for Vector<T> {
    fn from(values: Box<[T]>) -> Self {
        Self::from(values.into_vec())
    }
}

impl<T: Pod> From<&[T]> for Vector<T> {
    fn from(values: &[T]) -> Self {
        Self::from(values.to_vec())
    }
}

impl<T: Pod, const N: usize> From<[T; N]> for Vector<T> {
    fn from(values: [T; N]) -> Self {
        Self::from(Vec::from(values))
    }
}

impl<T: Pod> FromIterator<T> for Vector<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self::from(Vec::from_iter(values))
    }
}

impl<T: Pod> TryFrom<Vector<T>> for Vec<T> {
    type Error = crate::Error;

    fn try_from(vector: Vector<T>) -> Result<Self> {
        vector.into_vec()
    }
}
