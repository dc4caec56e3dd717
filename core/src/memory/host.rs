//! A `Vec`, a part of a slab or of another block, a borrowed slice, or a copy of another rank's
//! buffer, with its element type erased.

use std::alloc::Layout;
use std::any::TypeId;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use super::slab::Allocation;
use super::spare;
use crate::{Error, ErrorKind, Result};

/// What a buffer's elements are.
#[derive(Clone, Copy, Debug)]
pub struct Element {
    /// The type.
    pub id: TypeId,
    /// Its size in bytes.
    pub size: usize,
}

/// A buffer's memory on the host. Unless it is borrowed or another rank's, it never moves. Who may
/// touch it is decided above.
pub(crate) struct HostBlock {
    /// It changes only under the storage's lock, while the storage is not readable on the host.
    start: AtomicPtr<u8>,
    len: usize,
    element: Element,
    source: Source,
}

enum Source {
    Vec {
        capacity: usize,
        free: unsafe fn(&HostBlock),
        taken: AtomicBool,
    },
    Slab {
        slab: Arc<Allocation>,
    },
    /// Its storage keeps the block that it is a part of.
    Part,
    /// It has memory only while this rank has a copy.
    Remote(Layout),
    Borrowed {
        zeros: fn(usize) -> HostBlock,
        /// What takes the place of the borrowed memory, if anything is written after the borrow.
        replacement: OnceLock<Box<HostBlock>>,
    },
}

impl Element {
    fn of<T: Pod>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            size: size_of::<T>(),
        }
    }
}

impl HostBlock {
    pub(crate) fn new<T: Pod>(values: Vec<T>) -> Self {
        let mut values = ManuallyDrop::new(values);
        Self {
            start: AtomicPtr::new(values.as_mut_ptr().cast()),
            len: values.len(),
            element: Element::of::<T>(),
            source: Source::Vec {
                capacity: values.capacity(),
                // SAFETY: `drop` calls this once, with no other access left.
                free: |block| drop(unsafe { block.take::<T>() }),
                taken: AtomicBool::new(false),
            },
        }
    }

    /// # Safety
    /// `slab` has `len` initialised elements at `start`, which are this block's alone.
    pub(super) unsafe fn within<T: Pod>(
        slab: Arc<Allocation>,
        start: NonNull<u8>,
        len: usize,
    ) -> Self {
        Self {
            start: AtomicPtr::new(start.as_ptr()),
            len,
            element: Element::of::<T>(),
            source: Source::Slab { slab },
        }
    }

    /// # Safety
    /// The memory is valid for each access to the block, until its storage is revoked.
    pub(crate) unsafe fn borrowed<T: Pod>(elements: NonNull<[T]>) -> Self {
        Self {
            start: AtomicPtr::new(elements.as_ptr().cast()),
            len: elements.len(),
            element: Element::of::<T>(),
            source: Source::Borrowed {
                zeros: |len| Self::new(bytemuck::allocation::zeroed_vec::<T>(len)),
                replacement: OnceLock::new(),
            },
        }
    }

    /// # Safety
    /// `elements`, counted from the start of this block, lie in its allocation. That outlives the
    /// part, and is touched there through nothing else.
    pub(super) unsafe fn part(&self, elements: Range<usize>) -> Self {
        let start = self
            .start()
            .wrapping_add(elements.start * self.element.size);
        Self {
            start: AtomicPtr::new(start),
            len: elements.len(),
            element: self.element,
            source: Source::Part,
        }
    }

    /// The bytes that come before it in the block that it is a part of.
    pub(super) fn offset_in(&self, whole: &Self) -> usize {
        self.start().addr() - whole.start().addr()
    }

    /// For `len` elements that live on another rank.
    pub(super) fn absent<T: Pod>(len: usize) -> Result<Self> {
        const CACHE_LINE: usize = 64;
        let layout = Layout::array::<T>(len)
            .and_then(|it| Layout::from_size_align(it.size().max(1), it.align().max(CACHE_LINE)));
        let layout = layout.map_err(|_| {
            let message = format!("no rank could hold {len} elements");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        Ok(Self {
            start: AtomicPtr::default(),
            len,
            element: Element::of::<T>(),
            source: Source::Remote(layout),
        })
    }

    pub(super) fn is_remote(&self) -> bool {
        matches!(self.source, Source::Remote(_))
    }

    /// Frees a copy of another rank's buffer. It has no memory until
    /// [`replace_revoked`](Self::replace_revoked).
    ///
    /// # Safety
    /// Nothing refers to the memory.
    pub(super) unsafe fn discard(&self) {
        if let Source::Remote(layout) = self.source
            && let Some(start) = NonNull::new(self.start.swap(std::ptr::null_mut(), Relaxed))
        {
            // SAFETY: it came from `spare`, and the rest is the caller's promise.
            unsafe { spare::give_back(start, layout) }
        }
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        matches!(self.source, Source::Borrowed { .. })
    }

    /// Lets go of borrowed memory. It then has none until [`replace_revoked`](Self::replace_revoked).
    pub(super) fn revoke(&self) {
        if self.is_borrowed() {
            self.start.store(std::ptr::null_mut(), Relaxed);
        }
    }

    pub(super) fn replace_revoked(&self) {
        if !self.start().is_null() {
            return;
        }
        let start = match &self.source {
            Source::Borrowed { zeros, replacement } => replacement
                .get_or_init(|| Box::new(zeros(self.len)))
                .start(),
            Source::Remote(layout) => spare::take(*layout).as_ptr(),
            _ => return,
        };
        self.start.store(start, Relaxed);
    }

    #[inline]
    fn start(&self) -> *mut u8 {
        self.start.load(Relaxed)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.len * self.element.size
    }

    pub(crate) fn element(&self) -> Element {
        self.element
    }

    /// The elements. `T` is the type that it was made from.
    #[inline]
    pub(crate) fn elements<T>(&self) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.start().cast(), self.len)
    }

    pub(crate) fn bytes(&self) -> *mut [u8] {
        self.replace_revoked();
        std::ptr::slice_from_raw_parts_mut(self.start(), self.size())
    }

    /// Some of its [`bytes`](Self::bytes).
    pub(super) fn range(&self, bytes: Range<usize>) -> *mut [u8] {
        assert!(bytes.end <= self.size());
        let start = self.bytes().cast::<u8>().wrapping_add(bytes.start);
        std::ptr::slice_from_raw_parts_mut(start, bytes.len())
    }

    /// Keeps the memory from ever being freed.
    pub(super) fn leak(&self) {
        match &self.source {
            Source::Vec { taken, .. } => taken.store(true, Relaxed),
            Source::Slab { slab } => std::mem::forget(Arc::clone(slab)),
            // None has a page lock of its own.
            Source::Part | Source::Remote(_) | Source::Borrowed { .. } => {}
        }
    }

    /// # Safety
    /// `T` is the type that it was made from, and nothing touches the memory through it again.
    pub(super) unsafe fn take<T: Pod>(&self) -> Vec<T> {
        let Source::Vec {
            capacity, taken, ..
        } = &self.source
        else {
            // SAFETY: the caller's promise.
            return unsafe { &*self.elements() }.to_vec();
        };
        taken.store(true, Relaxed);
        // SAFETY: these are the parts of the `Vec<T>` given to `new`, handed out once.
        unsafe { Vec::from_raw_parts(self.start().cast(), self.len, *capacity) }
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        // SAFETY: nothing refers to a block that is dropped.
        unsafe { self.discard() };
        if let Source::Vec { free, taken, .. } = &self.source
            && !taken.load(Relaxed)
        {
            // SAFETY: `free` was made for this block's type, and the memory is still ours.
            unsafe { free(self) }
        }
    }
}
