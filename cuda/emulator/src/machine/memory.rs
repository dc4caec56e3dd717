//! Device memory and pinned memory. A device's addresses are the host's own.
//!
//! An allocation starts as poison and has a poisoned margin on each side. It is never unmapped, so
//! no address is used twice, and a stale one is recognised.

use std::collections::BTreeMap;
use std::{ptr, slice};

use super::history::History;
use crate::error::{Error, Result};

pub type Address = u64;

/// A NaN as any float, and out of range as an index.
pub const POISON: u8 = 0xff;
/// It leaves allocations aligned to 256 bytes, as CUDA promises, and to no more.
const MARGIN: usize = 1280;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Device(usize),
    Pinned,
    /// The host and every device may use it. It counts against no limit, and never moves.
    Managed,
    /// The program's own memory, pinned in place.
    Registered,
}

/// A range of bytes that some work reads or writes.
#[derive(Clone, Copy)]
pub struct Access {
    pub address: Address,
    pub bytes: usize,
    pub writes: bool,
    /// It is a kernel's pointer, and may end sooner.
    pub is_guess: bool,
}

impl Access {
    pub fn new(address: Address, bytes: usize, writes: bool) -> Self {
        Self {
            address,
            bytes,
            writes,
            is_guess: false,
        }
    }

    pub fn guess(address: Address, bytes: usize, writes: bool) -> Self {
        Self {
            is_guess: true,
            ..Self::new(address, bytes, writes)
        }
    }

    pub fn end(self) -> Address {
        self.address.saturating_add(self.bytes as u64)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.address.max(other.address) < self.end().min(other.end())
    }

    pub fn contains(self, other: Self) -> bool {
        self.address <= other.address && other.end() <= self.end()
    }

    pub fn verb(self) -> &'static str {
        if self.writes { "writes" } else { "reads" }
    }
}

pub struct Allocation {
    /// All of it, as a write.
    pub whole: Access,
    pub place: Place,
    pub freed: bool,
    pub(super) history: History,
}

impl Allocation {
    /// Whether something has written to a margin since the last look. It mends them, so that the
    /// next kernel is not blamed.
    pub fn take_overrun(&self) -> bool {
        if self.place == Place::Registered {
            return false;
        }
        let margins = [self.whole.address - MARGIN as u64, self.whole.end()];
        let damaged = margins.map(|start| {
            // SAFETY: the margins are mapped, and work runs only under the machine's lock.
            let margin = unsafe { slice::from_raw_parts_mut(start as *mut u8, MARGIN) };
            let is_damaged = margin != [POISON; MARGIN];
            margin.fill(POISON);
            is_damaged
        });
        damaged.contains(&true)
    }

    /// Gives back the pages between the margins. They read as zeros from here on.
    pub fn discard(whole: Access) {
        // SAFETY: it has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        let start = (whole.address - MARGIN as u64) / page * page;
        let bytes = (whole.end() - start) as usize + MARGIN;
        // SAFETY: these are the pages of a freed allocation, and no reference points into them.
        unsafe { libc::madvise(start as *mut _, bytes, libc::MADV_DONTNEED) };
    }
}

#[derive(Default)]
pub struct Memory(BTreeMap<Address, Allocation>);

impl Memory {
    pub fn allocate(&mut self, place: Place, bytes: usize) -> Result<Address> {
        let total = bytes.checked_add(2 * MARGIN).ok_or(Error::OutOfMemory)?;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a fresh anonymous mapping touches nothing else.
        let start = unsafe { libc::mmap(ptr::null_mut(), total, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Error::OutOfMemory);
        }
        // SAFETY: it was just mapped.
        unsafe { fill(start as Address, total, POISON) };
        let address = start as Address + MARGIN as u64;
        self.insert(place, address, bytes);
        Ok(address)
    }

    pub fn insert(&mut self, place: Place, address: Address, bytes: usize) {
        let allocation = Allocation {
            whole: Access::new(address, bytes, true),
            place,
            freed: false,
            history: History::default(),
        };
        self.0.insert(address, allocation);
    }

    pub fn forget(&mut self, address: Address) {
        self.0.remove(&address);
    }

    /// The allocation, freed or not, that `address` is in or at the end of.
    pub fn find(&mut self, address: Address) -> Option<&mut Allocation> {
        let (_, allocation) = self.0.range_mut(..=address).next_back()?;
        // The end of registered memory is the start of something else.
        let last = allocation.whole.end() - u64::from(allocation.place == Place::Registered);
        (address <= last).then_some(allocation)
    }

    /// The live allocation that holds all of `access`, or what is wrong with it.
    pub fn holding(&mut self, access: Access) -> Result<&mut Allocation, String> {
        let Access { address, bytes, .. } = access;
        let problem = match self.find(address) {
            None => "which is not device memory".into(),
            Some(found) if found.freed => "which was freed".into(),
            Some(found) if found.whole.contains(access) => return Ok(found),
            Some(found) => format!("past the end of its {} bytes", found.whole.bytes),
        };
        Err(format!(
            "{} {bytes} bytes at {address:#x}, {problem}",
            access.verb()
        ))
    }
}

/// # Safety
/// The range is mapped, and no reference points into it.
pub unsafe fn fill(address: Address, bytes: usize, value: u8) {
    // SAFETY: the caller's promise.
    unsafe { (address as *mut u8).write_bytes(value, bytes) }
}

/// # Safety
/// As for [`fill`], for both ranges.
pub unsafe fn copy(from: Address, to: Address, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { (to as *mut u8).copy_from(from as *const u8, bytes) }
}

/// # Safety
/// As for [`fill`]. Any bits are a valid `T`.
pub unsafe fn read<T: Copy>(address: Address, len: usize) -> Vec<T> {
    let mut values = Vec::<T>::with_capacity(len);
    // SAFETY: the caller's promise; the copy initialises all `len` values.
    unsafe {
        copy(
            address,
            values.as_mut_ptr() as Address,
            len * size_of::<T>(),
        );
        values.set_len(len);
    }
    values
}

/// # Safety
/// As for [`fill`].
pub unsafe fn write<T: Copy>(address: Address, values: &[T]) {
    // SAFETY: the caller's promise.
    unsafe { copy(values.as_ptr() as Address, address, size_of_val(values)) }
}
