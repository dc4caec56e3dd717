//! Copying a buffer, or what a memory lacks of it, between the host and devices.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::MutexGuard;
use smallvec::{SmallVec, smallvec};

use super::{Copies, DeviceCopy, Storage};
use crate::Result;
use crate::device::Address;
use crate::memory::block::Pin;
use crate::memory::pool::Pool;
use crate::memory::ranges::Ranges;

/// Up to this many bytes, a download costs about as much as a wait does.
const SMALL: usize = 64 << 10;

/// Bytes that the host lacks, on a device that has finished writing them. They stay there for as
/// long as the storage's lock is held.
pub(super) struct Source {
    pub(super) pool: Arc<Pool>,
    pub(super) address: Address,
    pub(super) bytes: Range<usize>,
}

impl Storage {
    /// Copies what the pinned block lacks into it: from a device where the host has none, else
    /// from the host. The block is fresh, or comes from [`pin_incomplete`](Self::pin_incomplete).
    pub(crate) fn fill(&self, pin: &Pin) -> Result<()> {
        let (mut copies, size) = (self.copies.lock(), self.host.size());
        let user = |copies: &Copies| copies.within(&pin.0)?.unfinished_uses().next().cloned();
        while let Some(mark) = user(&copies) {
            MutexGuard::unlocked(&mut copies, || pin.0.pool.wait_for(&mark))?;
        }
        let mut lacking = Ranges::of(0..size);
        if std::mem::take(&mut copies.is_blank) {
            // SAFETY: the block is fresh, and as large as the buffer.
            unsafe { pin.0.pool.device.zero(pin.address(), size) }
                .map_err(|error| pin.0.pool.note(error))?;
            lacking = Ranges::default();
        } else if let Some(copy) = copies.within(&pin.0) {
            lacking.subtract(&copy.valid);
        }
        for mut rest in lacking.iter() {
            while !rest.is_empty() {
                rest.start = self.fill_front(&mut copies, rest.clone(), pin)?;
            }
        }
        // First, so that the block is never without a copy.
        let complete = DeviceCopy::new(pin, size);
        copies.devices.retain(|copy| copy.gpu() != complete.gpu());
        copies.devices.push(complete);
        self.gain_forgone.reset();
        self.publish(&copies);
        Ok(())
    }

    /// Takes a step towards having `range` in the block, and returns where the rest of it begins.
    fn fill_front(
        &self,
        copies: &mut MutexGuard<Copies>,
        range: Range<usize>,
        pin: &Pin,
    ) -> Result<usize> {
        let (pool, to) = (&pin.0.pool, pin.address() + range.start as Address);
        if let Some(from) = self.source(copies, range.clone(), Some(pool))?
            // SAFETY: the lock keeps the source, and nothing uses these bytes of the block.
            && unsafe { copy_between(&from, pool, to) }
        {
            return Ok(from.bytes.end);
        }
        let stale = copies.stale.within(range.clone()).next();
        if let Some(stale) = stale.clone().filter(|stale| stale.start == range.start) {
            let held = |copy: &DeviceCopy| copy.valid.front_of(stale.clone());
            let piece = copies.devices.iter().find_map(held).unwrap_or(stale);
            return self.download(copies, piece).map(|()| range.start);
        }
        let valid = range.start..stale.map_or(range.end, |stale| stale.start);
        self.before_copy(valid.len(), pool);
        // SAFETY: the host has these bytes, and this reader's turn keeps writers out. The block has
        // room for them, and nothing uses it.
        unsafe { pool.device.upload(&*self.host.range(valid.clone()), to) }
            .map_err(|error| pool.note(error))?;
        Ok(valid.end)
    }

    /// Brings the host's copy of `range` up to date.
    pub(super) fn download(
        &self,
        copies: &mut MutexGuard<Copies>,
        range: Range<usize>,
    ) -> Result<()> {
        let next = |copies: &Copies| copies.stale.within(range.clone()).next();
        let wait_for_others = || self.downloading.lock();
        let _alone = next(copies).map(|_| MutexGuard::unlocked(copies, wait_for_others));
        if let Some(stale) = next(copies) {
            self.download_behind_writer(copies, stale);
        }
        while let Some(stale) = next(copies) {
            if let Some(from) = self.source(copies, stale, None)?
                && let Err(error) = self.copy_to_host(copies, &from)
                // Otherwise another device may have a copy.
                && from.pool.failure().is_none()
            {
                return Err(error);
            }
        }
        copies.poison.clone().map_or(Ok(()), Err)
    }

    /// Waits, and fails, as a download would, but copies nothing.
    pub(crate) fn wait_for_devices(&self) -> Result<()> {
        let (mut copies, mut rest) = (self.copies.lock(), 0..self.host.size());
        let next = |copies: &Copies, rest: &Range<usize>| copies.stale.within(rest.clone()).next();
        while let Some(stale) = next(&copies, &rest) {
            if let Some(from) = self.source(&mut copies, stale, None)? {
                rest.start = from.bytes.end;
            }
        }
        copies.poison.clone().map_or(Ok(()), Err)
    }

    /// Has the device copy a few bytes as soon as they are written, so that the host waits once
    /// for both. If that fails, the usual way finds out why.
    fn download_behind_writer(&self, copies: &mut MutexGuard<Copies>, range: Range<usize>) {
        if range.len() > SMALL {
            return;
        }
        // An incomplete copy may be replaced while the lock is let go.
        let suits = |copy: &&DeviceCopy| copy.is_usable() && copy.is_complete(self.host.size());
        let Some((pin, mark)) = copies.devices.iter().filter(suits).find_map(|copy| {
            let mut writes = copy.unfinished_writes();
            let mark = writes.next().filter(|_| writes.next().is_none())?;
            Some((copy.pin(), Arc::clone(mark)))
        }) else {
            return;
        };
        // Other readers must be launched meanwhile, so this holds no lock and spares the host copy.
        let mut bytes: SmallVec<[u8; 64]> = smallvec![0; range.len()];
        let (device, from) = (&pin.0.pool.device, pin.address() + range.start as Address);
        // SAFETY: the pin keeps the block, and this reader's turn keeps later writers out.
        let copy = || unsafe { device.download_after(&mark.fence, from, &mut bytes) };
        if MutexGuard::unlocked(copies, copy).is_ok() && copies.stale.covers(range.clone()) {
            // SAFETY: these bytes are stale, so nothing refers to them, and the lock is held.
            unsafe { &mut *self.host.range(range.clone()) }.copy_from_slice(&bytes);
            self.note_download(copies, range);
        }
    }

    pub(super) fn copy_to_host(&self, copies: &mut Copies, from: &Source) -> Result<()> {
        let (pool, to) = (&from.pool, self.host.range(from.bytes.clone()));
        self.before_copy(to.len(), pool);
        // SAFETY: these bytes are stale, so nothing refers to them, and the lock is held.
        unsafe { pool.device.download(from.address, &mut *to) }
            .map_err(|error| pool.note(error))?;
        self.note_download(copies, from.bytes.clone());
        Ok(())
    }

    fn before_copy(&self, bytes: usize, pool: &Pool) {
        let root = self.root();
        let mut page_lock = root.page_lock.lock();
        page_lock.before_copy(bytes, &root.host, &pool.device);
    }

    fn note_download(&self, copies: &mut Copies, range: Range<usize>) {
        copies.stale.remove(range);
        self.gain_forgone.reset();
        self.publish(copies);
    }

    /// Where the front of `range` is, if the host lacks it and, given `to`, that device can copy
    /// it. Poisons the buffer if every copy of it is on a retired device.
    fn source(
        &self,
        copies: &mut MutexGuard<Copies>,
        range: Range<usize>,
        to: Option<&Arc<Pool>>,
    ) -> Result<Option<Source>> {
        let is_local = |copy: &DeviceCopy| to.is_some_and(|to| to.index == copy.gpu());
        let is_in_reach = |copy: &DeviceCopy| {
            is_local(copy) || to.is_none_or(|to| to.device.reaches(&*copy.block.pool.device))
        };
        loop {
            if let Some(cause) = &copies.poison {
                return Err(cause.clone());
            }
            let Some(stale) = copies.stale.front_of(range.clone()) else {
                return Ok(None);
            };
            let holders = || {
                let devices = copies.devices.iter();
                devices.filter_map(|copy| Some((copy, copy.valid.front_of(stale.clone())?)))
            };
            let fitting = holders().filter(|(copy, _)| copy.is_usable() && is_in_reach(copy));
            let Some((copy, bytes)) = fitting.min_by_key(|(copy, _)| !is_local(copy)) else {
                if holders().any(|(copy, _)| copy.is_usable()) {
                    return Ok(None);
                }
                let cause = holders().find_map(|(copy, _)| copy.block.pool.failure().cloned());
                let cause = cause.expect("what the host lacks is on a device");
                self.leave_on_host(copies, Some(cause));
                continue;
            };
            let pool = Arc::clone(&copy.block.pool);
            let Some(mark) = copy.unfinished_writes().next().cloned() else {
                let address = copy.address(bytes.start);
                return Ok(Some(Source {
                    pool,
                    address,
                    bytes,
                }));
            };
            // A failure retires the device, which the next round sees.
            let _ = MutexGuard::unlocked(copies, || pool.wait_for(&mark));
        }
    }
}

/// Copies between two devices, or within one. Returns whether it did.
///
/// # Safety
/// The source is still there. `pool`'s device has room for it at `to`, which nothing else uses.
unsafe fn copy_between(from: &Source, pool: &Pool, to: Address) -> bool {
    let (device, bytes) = (&pool.device, from.bytes.len());
    // SAFETY: the caller's promise.
    let copied = unsafe {
        match from.pool.index == pool.index {
            true => device.copy_within(from.address, to, bytes),
            false => device.copy_from(&*from.pool.device, from.address, to, bytes),
        }
    };
    // Either end may be at fault; the way through the host will tell.
    copied
        .map_err(|error| [from.pool.note(error.clone()), pool.note(error)])
        .is_ok()
}
