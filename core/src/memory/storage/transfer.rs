//! Copying a buffer between the host and devices.

use std::sync::Arc;

use parking_lot::MutexGuard;
use smallvec::{SmallVec, smallvec};

use super::{Copies, DeviceCopy, Storage};
use crate::Result;
use crate::memory::block::{Block, Pin};
use crate::memory::pool::Pool;

/// Up to this many bytes, a download costs about as much as a wait does.
const SMALL: usize = 64 << 10;

impl Storage {
    /// Copies the contents into a fresh block: from a peer if the host has none, else the host.
    pub(crate) fn fill(&self, pin: &Pin) -> Result<()> {
        let mut copies = self.copies.lock();
        if std::mem::take(&mut copies.is_blank) {
            // SAFETY: the block is fresh, and as large as the buffer.
            unsafe { pin.0.pool.device.zero(pin.address(), self.host.size()) }
                .map_err(|error| pin.0.pool.note(error))?;
        } else if !self.fill_from_peer(&mut copies, &pin.0)? {
            self.download(&mut copies)?;
            let pool = &pin.0.pool;
            copies.page_lock.before_copy(&self.host, &pool.device);
            // SAFETY: the host copy is valid and this reader's turn keeps writers out. The block
            // is fresh, and as large as the buffer.
            unsafe { pool.device.upload(&*self.host.bytes(), pin.address()) }
                .map_err(|error| pool.note(error))?;
        }
        copies.devices.push(DeviceCopy::new(pin, None));
        self.gain_forgone.reset();
        self.publish(&copies);
        Ok(())
    }

    pub(super) fn download(&self, copies: &mut MutexGuard<Copies>) -> Result<()> {
        let wait_for_others = || self.downloading.lock();
        let _alone = copies
            .host_is_stale
            .then(|| MutexGuard::unlocked(copies, wait_for_others));
        self.download_behind_writer(copies);
        while let Some(block) = self.source(copies, |_| true)? {
            match self.copy_to_host(copies, &block) {
                // Another device may have a copy.
                Err(_) if block.pool.failure().is_some() => {}
                other => return other,
            }
        }
        Ok(())
    }

    /// Has the device copy a small buffer as soon as it is written, so that the host waits once
    /// for both. If that fails, the usual way finds out why.
    fn download_behind_writer(&self, copies: &mut MutexGuard<Copies>) {
        let size = self.host.size();
        if !copies.host_is_stale || size > SMALL {
            return;
        }
        let mut usable = copies.devices.iter().filter(|copy| copy.is_usable());
        let Some((pin, mark)) = usable.find_map(|copy| {
            let mark = copy.written.clone().filter(|mark| !mark.is_passed())?;
            Some((Pin::new(&copy.block), mark))
        }) else {
            return;
        };
        // Other readers must be launched meanwhile, so this holds no lock and spares the host copy.
        let mut bytes: SmallVec<[u8; 64]> = smallvec![0; size];
        let device = &pin.0.pool.device;
        // SAFETY: the pin keeps the block, and this reader's turn keeps later writers out.
        let copy = || unsafe { device.download_after(&mark.fence, pin.address(), &mut bytes) };
        if MutexGuard::unlocked(copies, copy).is_ok() && copies.host_is_stale {
            // SAFETY: the host copy is stale, so nothing refers to it, and the lock is held.
            unsafe { &mut *self.host.bytes() }.copy_from_slice(&bytes);
            self.note_download(copies);
        }
    }

    pub(super) fn copy_to_host(&self, copies: &mut Copies, block: &Block) -> Result<()> {
        let pool = &block.pool;
        copies.page_lock.before_copy(&self.host, &pool.device);
        // SAFETY: the host copy is stale, so nothing refers to it, and the lock is held. The block
        // is as large as the buffer, and its writer has finished.
        unsafe {
            pool.device
                .download(block.address(), &mut *self.host.bytes())
        }
        .map_err(|error| pool.note(error))?;
        self.note_download(copies);
        Ok(())
    }

    fn note_download(&self, copies: &mut Copies) {
        copies.host_is_stale = false;
        self.gain_forgone.reset();
        self.publish(copies);
    }

    fn fill_from_peer(&self, copies: &mut MutexGuard<Copies>, to: &Block) -> Result<bool> {
        let device = &to.pool.device;
        let Some(from) = self.source(copies, |pool| device.reaches(&*pool.device))? else {
            return Ok(false);
        };
        let peer = &*from.pool.device;
        // SAFETY: both blocks are as large as the buffer. The source's writer has finished, the
        // lock keeps it from eviction, and the target is fresh.
        match unsafe { device.copy_from(peer, from.address(), to.address(), self.host.size()) } {
            Ok(()) => Ok(true),
            Err(error) => {
                // Either end may be at fault; the way through the host will tell.
                from.pool.note(error.clone());
                to.pool.note(error);
                Ok(false)
            }
        }
    }

    /// A `suitable` device's finished copy, if the host has none. Poisons the buffer if every
    /// copy is on a retired device.
    fn source(
        &self,
        copies: &mut MutexGuard<Copies>,
        suitable: impl Fn(&Pool) -> bool,
    ) -> Result<Option<Arc<Block>>> {
        loop {
            if let Some(cause) = &copies.poison {
                return Err(cause.clone());
            }
            if !copies.host_is_stale {
                return Ok(None);
            }
            if !copies.devices.iter().any(DeviceCopy::is_usable) {
                let cause = copies.devices[0].block.pool.failure().cloned();
                self.leave_on_host(copies, cause);
                continue;
            }
            let fits = |copy: &&DeviceCopy| copy.is_usable() && suitable(&copy.block.pool);
            let Some(copy) = copies.devices.iter().find(fits) else {
                // A device may have been retired between the two looks.
                match copies.devices.iter().any(DeviceCopy::is_usable) {
                    true => return Ok(None),
                    false => continue,
                }
            };
            let Some(mark) = copy.written.clone().filter(|mark| !mark.is_passed()) else {
                return Ok(Some(Arc::clone(&copy.block)));
            };
            let pool = Arc::clone(&copy.block.pool);
            // A failure retires the device, which the next round sees.
            let _ = MutexGuard::unlocked(copies, || pool.wait_for(&mark));
        }
    }
}
