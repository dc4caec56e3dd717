//! One buffer's copies, and the coherence table of the flow annotations.
//!
//! Callers hold the buffer's turn, or borrow its container, for the access that they name. Only
//! eviction comes unannounced: it touches the host copy only while that is out of date, and nobody
//! holds a reference to a host copy that is out of date.

mod transfer;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, LazyLock};

use bytemuck::Pod;
use parking_lot::Mutex;

use super::block::{Block, Pin};
use super::host::HostBlock;
use super::mark::{Mark, Marks};
use super::page_lock::PageLock;
use super::pool::Pool;
use crate::model::GainForgone;
use crate::variant::Access;
use crate::{Error, ErrorKind, Result};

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
    /// Taken before `copies`, which a download lets go of, so that two readers make one copy.
    downloading: Mutex<()>,
}

#[derive(Default)]
struct Copies {
    host_is_stale: bool,
    /// Only valid ones, at most one for each device.
    devices: Vec<DeviceCopy>,
    poison: Option<Error>,
    page_lock: PageLock,
    /// It is all zeros, and will be used first on a GPU.
    is_blank: bool,
}

/// Dropping it releases the block, which no call may have staged and not launched.
struct DeviceCopy {
    block: Arc<Block>,
    written: Option<Arc<Mark>>,
    /// The last read on each stream since then.
    read: Marks,
}

impl Storage {
    pub(crate) fn new(host: HostBlock) -> Self {
        Self {
            status: AtomicU64::new(HOST),
            host,
            gain_forgone: GainForgone::default(),
            copies: Mutex::default(),
            downloading: Mutex::new(()),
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

    /// For a new storage that is never to be read.
    pub(super) fn invalidate_host(&self) {
        let mut copies = self.copies.lock();
        copies.host_is_stale = true;
        self.publish(&copies);
    }

    /// For a new storage of zeros that the host will not write: its first GPU needs no upload.
    pub(crate) fn zero_on_first_device(&self) {
        self.copies.lock().is_blank = true;
    }

    /// Ends its use of borrowed memory, once any copy under way has ended. From then on it cannot be
    /// read until it is overwritten, which gives it memory of its own.
    pub(crate) fn revoke(&self) {
        static GONE: LazyLock<Error> = LazyLock::new(|| {
            let message = "the data is borrowed: `requires`, `work` and `class` see only its shape";
            Error::new(ErrorKind::InvalidInput, message)
        });
        let mut copies = self.copies.lock();
        copies.poison = Some(GONE.clone());
        self.publish(&copies);
        self.host.revoke();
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

    /// Has the host copy page-locked when it is next copied, if the limit allows.
    pub(crate) fn request_page_lock(&self) {
        self.copies.lock().page_lock.request();
    }

    pub(crate) fn is_page_locked(&self) -> bool {
        self.copies.lock().page_lock.is_locked()
    }

    /// Takes the elements out of the host copy.
    ///
    /// # Safety
    /// `T` is their type, and nothing touches the storage's memory again.
    pub(crate) unsafe fn take_host<T: Pod>(&self) -> Vec<T> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.copies.lock().page_lock.unlock(&self.host) {
                true => self.host.take(),
                false => (*self.host.elements()).to_vec(),
            }
        }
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
            copies.devices.retain(|copy| copy.is(&pin.0));
            let written = Some(Arc::clone(mark));
            match copies.devices.first_mut() {
                Some(copy) => (copy.written, copy.read) = (written, Marks::new()),
                None => copies.devices.push(DeviceCopy::new(pin, written)),
            }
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

    fn leave_on_host(&self, copies: &mut Copies, poison: Option<Error>) {
        if poison.is_none() {
            self.host.replace_revoked();
        }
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

impl Drop for Storage {
    fn drop(&mut self) {
        if !self.copies.get_mut().page_lock.unlock(&self.host) {
            self.host.leak();
        }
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
            read: Marks::new(),
        }
    }

    fn is(&self, block: &Arc<Block>) -> bool {
        Arc::ptr_eq(&self.block, block)
    }

    fn is_usable(&self) -> bool {
        self.block.pool.failure().is_none()
    }
}

impl Drop for DeviceCopy {
    fn drop(&mut self) {
        let mut users = std::mem::take(&mut self.read);
        users.extend(self.written.take());
        self.block.release(users);
    }
}
