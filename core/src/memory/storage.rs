//! One buffer's copies, and the coherence table of the flow annotations.
//!
//! Callers hold the buffer's turn, or borrow its container, for the access that they name. Only
//! eviction comes unannounced: it touches the host copy only while that is out of date, and nobody
//! holds a reference to a host copy that is out of date.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::host::HostBlock;
use super::pool::Block;
use super::{Mark, Pin, Pool};
use crate::model::GainForgone;
use crate::variant::Access;
use crate::{Error, Result};

/// The low bits of the status word are the devices'.
pub(crate) const MAX_DEVICES: usize = 62;
const HOST: u64 = 1 << 62;
const POISONED: u64 = 1 << 63;

/// Whatever holds a storage. Eviction finds the storage through it.
pub(crate) type Owner = dyn AsRef<Storage> + Send + Sync;

#[repr(C)] // What every call reads comes first.
pub(crate) struct Storage {
    /// Mirrors `copies`, so that the usual case takes no lock.
    status: AtomicU64,
    pub(crate) host: HostBlock,
    pub(crate) gain_forgone: GainForgone,
    copies: Mutex<Copies>,
}

#[derive(Default)]
struct Copies {
    host_is_stale: bool,
    /// Only valid ones, at most one for each device.
    devices: Vec<DeviceCopy>,
    poison: Option<Error>,
}

struct DeviceCopy {
    block: Arc<Block>,
    written: Option<Arc<Mark>>,
    /// The last read on each stream since then.
    read: SmallVec<[Arc<Mark>; 2]>,
}

impl Storage {
    pub(crate) fn new(host: HostBlock) -> Self {
        Self {
            status: AtomicU64::new(HOST),
            host,
            gain_forgone: GainForgone::default(),
            copies: Mutex::default(),
        }
    }

    /// Whether the host can have `access` with nothing to change first.
    #[inline]
    pub(crate) fn is_ready_on_host(&self, access: Access) -> bool {
        let status = self.status.load(Acquire);
        match access {
            Access::Read => status & (HOST | POISONED) == HOST,
            _ => status == HOST,
        }
    }

    /// Whether it is valid on a GPU or, given `None`, on the host.
    #[inline]
    pub(crate) fn is_valid_on(&self, gpu: Option<usize>) -> bool {
        let bit = match gpu {
            None => HOST,
            Some(index) if index < MAX_DEVICES => 1 << index,
            Some(_) => 0,
        };
        self.status.load(Acquire) & bit != 0
    }

    /// Some GPU on which it is valid.
    pub(crate) fn holder(&self) -> Option<usize> {
        let devices = self.status.load(Acquire) & !(HOST | POISONED);
        (devices != 0).then(|| devices.trailing_zeros() as usize)
    }

    /// The GPU that has yet to finish writing it, and the mark's `due`. It is only a hint, so it
    /// does not wait for a copy that holds the lock.
    pub(crate) fn unfinished_write(&self) -> Option<(usize, u64)> {
        let copies = self.copies.try_lock()?;
        copies.devices.iter().find_map(|copy| {
            let mark = copy.written.as_ref().filter(|mark| !mark.is_passed())?;
            Some((copy.block.pool.index, mark.due))
        })
    }

    #[inline]
    pub(crate) fn poison(&self) -> Option<Error> {
        match self.status.load(Acquire) & POISONED {
            0 => None,
            _ => self.copies.lock().poison.clone(),
        }
    }

    /// Marks the contents as meaningless until they are overwritten.
    pub(crate) fn set_poison(&self, cause: &Error) {
        self.leave_on_host(&mut self.copies.lock(), Some(cause.clone()));
    }

    /// Gets the host copy ready for `access`, downloading if it must.
    #[inline]
    pub(crate) fn prepare_host(&self, access: Access) -> Result<()> {
        match self.is_ready_on_host(access) {
            true => Ok(()),
            false => self.change_for_host(access),
        }
    }

    fn change_for_host(&self, access: Access) -> Result<()> {
        let mut copies = self.copies.lock();
        if access.reads() {
            self.download(&mut copies)?;
        }
        if access.writes() {
            self.leave_on_host(&mut copies, None);
        }
        Ok(())
    }

    /// Pins the copy on `pool`'s device, if there is one.
    pub(crate) fn pin(&self, pool: &Pool) -> Option<Pin> {
        if !self.is_valid_on(Some(pool.index)) {
            return None;
        }
        // A copy elsewhere may hold the lock for long; that only delays this reader.
        let copies = self.copies.lock();
        copies.on(pool.index).map(|copy| Pin::new(&copy.block))
    }

    /// Copies the contents into a fresh block: from a peer if the host has none, else the host.
    pub(crate) fn fill(&self, pin: &Pin) -> Result<()> {
        let mut copies = self.copies.lock();
        if !self.fill_from_peer(&mut copies, &pin.0)? {
            self.download(&mut copies)?;
            let Block { pool, address, .. } = &*pin.0;
            // SAFETY: the host copy is valid and this reader's turn keeps writers out. The block
            // is fresh, and as large as the buffer.
            unsafe { pool.device.upload(&*self.host.bytes(), *address) }
                .map_err(|error| pool.note(error))?;
        }
        copies.devices.push(DeviceCopy::new(pin, None));
        self.gain_forgone.reset();
        self.publish(&copies);
        Ok(())
    }

    /// Visits the unfinished work that a call with `access` to the pinned block must follow.
    pub(crate) fn hazards(&self, pin: &Pin, access: Access, mut visit: impl FnMut(&Arc<Mark>)) {
        let copies = self.copies.lock();
        if let Some(copy) = copies.devices.iter().find(|copy| copy.is(&pin.0)) {
            let reads = if access.writes() { &*copy.read } else { &[] };
            let marks = copy.written.iter().chain(reads);
            marks.filter(|mark| !mark.is_passed()).for_each(&mut visit);
        }
    }

    /// Notes that work with `access` to the pinned block has been enqueued, up to `mark`.
    pub(crate) fn commit(&self, pin: &Pin, access: Access, mark: &Arc<Mark>) {
        let mut copies = self.copies.lock();
        if access.writes() {
            copies.devices.clear();
            let written = Some(Arc::clone(mark));
            copies.devices.push(DeviceCopy::new(pin, written));
            copies.host_is_stale = true;
            copies.poison = None;
            self.publish(&copies);
        } else if let Some(copy) = copies.devices.iter_mut().find(|copy| copy.is(&pin.0)) {
            copy.read
                .retain(|read| read.stream != mark.stream && !read.is_passed());
            copy.read.push(Arc::clone(mark));
        }
    }

    /// Detaches `block` unless it is pinned, writing it back if it is the only copy. Returns
    /// whether it did.
    pub(super) fn evict(&self, block: &Arc<Block>) -> Result<bool> {
        let mut copies = self.copies.lock();
        // Pins are taken under this lock, so the answer holds.
        if block.is_pinned() || !copies.devices.iter().any(|copy| copy.is(block)) {
            return Ok(false);
        }
        let is_spare = |copy: &DeviceCopy| !copy.is(block) && copy.is_usable();
        if copies.host_is_stale && !copies.devices.iter().any(is_spare) {
            // Its last writer has finished, since that held a pin.
            self.copy_to_host(&mut copies, block)?;
        }
        copies.devices.retain(|copy| !copy.is(block));
        self.publish(&copies);
        Ok(true)
    }

    fn download(&self, copies: &mut MutexGuard<Copies>) -> Result<()> {
        while let Some(block) = self.source(copies, |_| true)? {
            match self.copy_to_host(copies, &block) {
                // Another device may have a copy.
                Err(_) if block.pool.failure().is_some() => {}
                other => return other,
            }
        }
        Ok(())
    }

    fn copy_to_host(&self, copies: &mut Copies, block: &Block) -> Result<()> {
        let pool = &block.pool;
        // SAFETY: the host copy is stale, so nothing refers to it, and the lock is held. The block
        // is as large as the buffer, and its writer has finished.
        unsafe { pool.device.download(block.address, &mut *self.host.bytes()) }
            .map_err(|error| pool.note(error))?;
        copies.host_is_stale = false;
        self.gain_forgone.reset();
        self.publish(copies);
        Ok(())
    }

    fn fill_from_peer(&self, copies: &mut MutexGuard<Copies>, to: &Block) -> Result<bool> {
        let device = &to.pool.device;
        let Some(from) = self.source(copies, |pool| device.reaches(&*pool.device))? else {
            return Ok(false);
        };
        let peer = &*from.pool.device;
        // SAFETY: both blocks are as large as the buffer. The source's writer has finished, the
        // lock keeps it from eviction, and the target is fresh.
        match unsafe { device.copy_from(peer, from.address, to.address, self.host.size()) } {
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
            let _ = MutexGuard::unlocked(copies, || mark.wait(&pool));
        }
    }

    fn leave_on_host(&self, copies: &mut Copies, poison: Option<Error>) {
        copies.devices.clear();
        copies.host_is_stale = false;
        copies.poison = poison;
        self.publish(copies);
    }

    fn publish(&self, copies: &Copies) {
        let host = if copies.host_is_stale { 0 } else { HOST };
        let poisoned = if copies.poison.is_some() { POISONED } else { 0 };
        let bits = copies.devices.iter().map(|copy| 1 << copy.block.pool.index);
        let status = bits.fold(host | poisoned, |all, bit| all | bit);
        self.status.store(status, Release);
    }
}

impl Copies {
    fn on(&self, gpu: usize) -> Option<&DeviceCopy> {
        let mut copies = self.devices.iter();
        copies.find(|copy| copy.block.pool.index == gpu)
    }
}

impl DeviceCopy {
    fn new(pin: &Pin, written: Option<Arc<Mark>>) -> Self {
        Self {
            block: Arc::clone(&pin.0),
            written,
            read: SmallVec::new(),
        }
    }

    fn is(&self, block: &Arc<Block>) -> bool {
        Arc::ptr_eq(&self.block, block)
    }

    fn is_usable(&self) -> bool {
        self.block.pool.failure().is_none()
    }
}
