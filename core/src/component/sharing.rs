//! What `#[reduce]` expands into: how a reduction's copies are made and combined.

use std::any::{Any, TypeId};

use bytemuck::Pod;

use super::call::{Call, take_apart};
use super::task::{Borrowed, Bound, Kept, TaskComponent, Variants};
use crate::container::Vector;
use crate::container::raw::{rebind, vector_around, vector_buffer};
use crate::engine::{Combining, Copier, Operator, Request, Sharing, Unsubmitted, submit_here};
use crate::memory::Buffer;
use crate::{Error, ErrorKind, Result};

/// Room after a copy, so that two small ones never share a cache line.
const PADDING_BYTES: usize = 128;

type Combine<T, F, C> = for<'a> fn(F, &'a Vector<T>, &'a mut Vector<T>) -> Call<'a, C>;

struct Elements<T, F, C: TaskComponent> {
    function: F,
    combine: Combine<T, F, C>,
}

/// A reduction whose copies start at `identity`.
///
/// # Safety
/// `combine` only starts a call with its three arguments, which reads the second and updates the
/// third. All values of `F` are the same function.
pub unsafe fn reduction<T: Pod, F: Copy + Send + Sync + 'static, C: TaskComponent>(
    function: F,
    identity: T,
    combine: Combine<T, F, C>,
) -> Sharing {
    Sharing::Reduce(Operator {
        function: TypeId::of::<F>(),
        identity: bytemuck::bytes_of(&identity).into(),
        copier: Some(Box::new(Elements { function, combine })),
    })
}

impl<T: Pod, F: Copy + Send + Sync, C: TaskComponent> Copier for Elements<T, F, C> {
    fn make(&self, identity: &[u8], len: usize) -> Result<Buffer> {
        let padded = len.saturating_add(PADDING_BYTES.div_ceil(size_of::<T>().max(1)));
        let mut values = bytemuck::allocation::try_zeroed_vec::<T>(padded).map_err(|()| {
            let message = format!("there is no room for a reduction's copy of {len} elements");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        values.truncate(len);
        if identity.iter().any(|&byte| byte != 0) {
            values.fill(bytemuck::pod_read_unaligned(identity));
        }
        // The original is dropped here, so the copy counts as memory that only calls keep alive.
        Ok(vector_buffer(&Vector::from(values)).clone())
    }

    unsafe fn rebind(&self, accumulator: &mut dyn Any, values: Buffer) {
        // SAFETY: the caller's promise.
        unsafe { rebind::<T>(accumulator, values) }
    }

    unsafe fn combine(&self, copy: Buffer, total: Buffer, terms: Combining, ready: &mut dyn Any) {
        // SAFETY: both hold elements of `T`.
        let (call, work) = unsafe { self.combining(copy, total) };
        // SAFETY: the caller has the turn on `total`, and nothing else can reach `copy`.
        unsafe { Unsubmitted::combine(call, work, terms, ready) }
    }

    fn absent(&self, len: usize) -> Buffer {
        Buffer::absent::<T>(len).expect("a container is as long")
    }

    unsafe fn combine_in_turn(&self, copy: Buffer, total: Buffer, request: Request) {
        // SAFETY: the caller's promise.
        unsafe {
            let (call, work) = self.combining(copy, total);
            submit_here(call, Request { work, ..request });
        }
    }
}

impl<T: Pod, F: Copy, C: TaskComponent> Elements<T, F, C> {
    /// The call that combines `copy` into `total`, and its work.
    ///
    /// # Safety
    /// Both hold elements of `T`, and the call runs only in its turns.
    unsafe fn combining(&self, copy: Buffer, total: Buffer) -> (Bound<C, Kept<C>>, Option<u64>) {
        // SAFETY: the caller's promise. They go only to the call.
        let (copy, mut total) = unsafe { (vector_around(copy), vector_around(total)) };
        let (given, request) = take_apart((self.combine)(self.function, &copy, &mut total));
        let bound = Bound {
            variants: Variants::<C>::get(),
            arguments: Borrowed(given),
        };
        // SAFETY: the caller's promise.
        (unsafe { bound.keep() }, request.work)
    }
}
