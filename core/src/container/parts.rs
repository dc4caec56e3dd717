//! Cutting a vector into parts and joining them, and using a range of one on the host.

use std::ops::{Bound, Range, RangeBounds};

use bytemuck::Pod;

use super::raw::vector_buffer;
use super::{Matrix, Vector, invalid, try_zeros};
use crate::Result;
use crate::engine::regroup;
use crate::memory::{Buffer, Regrouping};

/// A kernel may load this many bytes of a chunk at once, as it may of an allocation.
const CHUNK_ALIGNMENT: u64 = 16;

impl<T: Pod> Vector<T> {
    /// Cuts it into `count` vectors that calls can use independently, with no wait and no copy.
    ///
    /// Their lengths differ by at most one, longer ones first. A count of zero gives one part. Each
    /// use of a part follows the earlier calls on the whole, and has their failure, if any.
    ///
    /// The parts share the vector's memory, on the host and on each GPU that has it, and that lasts
    /// as long as any of them. So a kernel may find a part aligned only for its elements.
    /// It panics if there is no room for `count` handles.
    ///
    /// ```
    /// # use variflow_core::container::Vector;
    /// let mut parts = Vector::from([1, 2, 3, 4, 5]).split(2);
    /// parts[1].write()?.fill(0);
    /// assert_eq!(Vector::join(parts)?.read()?, [1, 2, 3, 0, 0]);
    /// # Ok::<(), variflow_core::Error>(())
    /// ```
    pub fn split(self, count: usize) -> Vec<Self> {
        self.split_aligned(count.max(1), 1)
    }

    /// Joins `parts` into one vector.
    ///
    /// Consecutive parts of one [`split`](Self::split) vector, in their order, are joined with no
    /// wait and no copy. Their data stays where it is until the whole is used, and a failure of any
    /// becomes the whole's. Any other vectors are waited for and copied, which may fail.
    pub fn join(parts: impl IntoIterator<Item = Self>) -> Result<Self> {
        Self::join_aligned(parts.into_iter().collect(), 1)
    }

    /// Waits for the calls that write it, and [splits](Self::split) it. It fails if one of those
    /// did, or if `count` is zero. On a GPU every chunk is aligned to 16 bytes.
    pub fn into_chunks(self, count: usize) -> Result<Vec<Self>> {
        vector_buffer(&self).wait_for_writers()?;
        if count == 0 || Vec::<Self>::new().try_reserve_exact(count).is_err() {
            let message = format!("cannot split a vector into {count} chunks");
            return Err(invalid(message));
        }
        Ok(self.unshared()?.split_aligned(count, CHUNK_ALIGNMENT))
    }

    /// Waits for the calls that write `chunks`, and [joins](Self::join) them. It fails if one of
    /// those did.
    pub fn from_chunks(chunks: impl IntoIterator<Item = Self>) -> Result<Self> {
        let wait = |chunk: Self| {
            vector_buffer(&chunk).wait_for_writers()?;
            chunk.unshared()
        };
        let chunks = chunks.into_iter().map(wait).collect::<Result<_>>()?;
        Self::join_aligned(chunks, CHUNK_ALIGNMENT)
    }

    /// [`read`](Self::read) for some of the elements: it downloads no others. A range that is out
    /// of bounds is an error.
    pub fn read_range(&self, range: impl RangeBounds<usize>) -> Result<&[T]> {
        let range = checked(range, self.len())?;
        // SAFETY: the shared borrow keeps out writers for as long as the slice lives.
        unsafe { Ok(&*vector_buffer(self).bring_range_to_host(range, false)?) }
    }

    /// [`write`](Self::write) for some of the elements: it downloads no others, and a GPU that has
    /// the rest is later sent only these. A range that is out of bounds is an error.
    pub fn write_range(&mut self, range: impl RangeBounds<usize>) -> Result<&mut [T]> {
        let range = checked(range, self.len())?;
        // SAFETY: the exclusive borrow keeps out every call for as long as the slice lives.
        unsafe { Ok(&mut *vector_buffer(self).bring_range_to_host(range, true)?) }
    }

    fn split_aligned(self, count: usize, alignment: u64) -> Vec<Self> {
        let parts = regroup(Regrouping::split(self.into_buffer(), count, alignment));
        parts.into_iter().map(Self::around).collect()
    }

    fn join_aligned(parts: Vec<Self>, alignment: u64) -> Result<Self> {
        let parts = parts.into_iter().map(Self::into_buffer).collect();
        match Regrouping::join(parts, alignment) {
            Ok(regrouping) => Ok(Self::around(regroup(regrouping).remove(0))),
            Err(parts) => Self::concatenate(parts),
        }
    }

    fn concatenate(parts: Vec<Buffer>) -> Result<Self> {
        let len = parts.iter().map(Buffer::len).fold(0, usize::saturating_add);
        let mut values = try_zeros(len)?;
        let mut rest = &mut values[..];
        for part in parts.into_iter().map(Self::around) {
            let place = rest.split_off_mut(..part.len());
            let place = place.ok_or_else(|| invalid("the parts are too long to join".into()))?;
            place.copy_from_slice(part.read()?);
        }
        Ok(Self::from(values))
    }

    /// Itself or, if calls still read it, a copy, so that no later use waits for those.
    fn unshared(self) -> Result<Self> {
        match vector_buffer(&self).turns().is_free(true) {
            true => Ok(self),
            false => self.read().map(Self::from),
        }
    }
}

impl<T: Pod> Matrix<T> {
    /// [`read`](Self::read) for some of the stored values, such as a dense matrix's column: see
    /// [`Vector::read_range`].
    pub fn read_range(&self, range: impl RangeBounds<usize>) -> Result<&[T]> {
        self.values.read_range(range)
    }

    /// [`write`](Self::write) for some of the stored values: see [`Vector::write_range`].
    pub fn write_range(&mut self, range: impl RangeBounds<usize>) -> Result<&mut [T]> {
        self.values.write_range(range)
    }
}

fn checked(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    match start <= end && end <= len as u128 {
        true => Ok(start as usize..end as usize),
        false => Err(invalid(format!(
            "{start}..{end} is not a range of a container of {len} elements"
        ))),
    }
}
