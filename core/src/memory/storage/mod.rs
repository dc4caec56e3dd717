//! One buffer's copies, and the coherence table of the flow annotations.
//!
//! Callers hold the buffer's turn, or borrow its container, for the access that they name. Only
//! eviction comes unannounced: it touches only those bytes of the host copy that are out of date,
//! and nobody holds a reference to such bytes.
//!
//! As a rule a copy is all valid or all stale. It is *incomplete* after the host has used a range,
//! or after a join of parts that are in different places. Only what it lacks is then copied.

mod copy;
mod parts;
mod transfer;

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock};

use bytemuck::Pod;
use parking_lot::Mutex;

use copy::DeviceCopy;
pub(super) use parts::hand_over;
use transfer::Source;

use super::block::{Block, Pin};
use super::host::HostBlock;
use super::mark::{Mark, keep_latest};
use super::page_lock::PageLock;
use super::pool::Pool;
use super::ranges::Ranges;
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
    /// Mirrors the complete ones of `copies`, so that the usual case takes no lock.
    status: AtomicU64,
    has_incomplete_copy: AtomicBool,
    pub(crate) gain_forgone: GainForgone,
    pub(crate) host: HostBlock,
    copies: Mutex<Copies>,
    /// Taken before `copies`, which a download lets go of, so that two readers make one copy.
    downloading: Mutex<()>,
    /// Taken after `copies`. A part goes by that of its `whole`.
    page_lock: Mutex<PageLock>,
    /// If it is a part, the storage that allocated its memory.
    whole: Option<Arc<Owner>>,
    /// Zero until a trace needs it.
    number: AtomicU64,
}

#[derive(Default)]
struct Copies {
    /// The bytes that the host lacks. Each is valid on some device.
    stale: Ranges,
    /// At most one for each block.
    devices: Vec<DeviceCopy>,
    poison: Option<Error>,
    /// It is all zeros, and will be used first on a GPU.
    is_blank: bool,
}

impl Storage {
    pub(crate) fn new(host: HostBlock) -> Self {
        Self {
            status: AtomicU64::new(HOST),
            has_incomplete_copy: AtomicBool::new(false),
            host,
            gain_forgone: GainForgone::default(),
            copies: Mutex::default(),
            downloading: Mutex::new(()),
            page_lock: Mutex::default(),
            whole: None,
            number: AtomicU64::new(0),
        }
    }

    /// What no other storage has ever had.
    pub(crate) fn number(&self) -> u64 {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let assign = |number| (number == 0).then(|| LAST.fetch_add(1, Relaxed) + 1);
        let _ = self.number.fetch_update(Relaxed, Relaxed, assign);
        self.number.load(Relaxed)
    }

    /// Whether the host can have `access` with nothing to change first.
    #[inline]
    pub(crate) fn is_ready_on_host(&self, access: Access) -> bool {
        let status = self.status.load(Acquire);
        match access {
            Access::Read => status & (HOST | POISONED) == HOST,
            _ => status == HOST && !self.has_incomplete_copy.load(Acquire),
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

    /// If a GPU or, given `None`, the host may have some of it: a memory that the rest comes from,
    /// and the bytes of that. It is only a hint, as [`unfinished_write`](Self::unfinished_write) is.
    pub(crate) fn shortfall(&self, to: Option<usize>) -> Option<(Option<usize>, usize)> {
        let is_all_on_host = self.is_valid_on(None) && !self.has_incomplete_copy.load(Relaxed);
        if is_all_on_host || self.host.size() == 0 {
            return None;
        }
        let (copies, size) = (self.copies.try_lock()?, self.host.size());
        let there = copies.devices.iter().filter(|copy| Some(copy.gpu()) == to);
        let bytes = match to {
            None => copies.stale.bytes(),
            Some(_) => size.saturating_sub(there.map(|copy| copy.valid.bytes()).sum()),
        };
        let mut others = copies.devices.iter().map(DeviceCopy::gpu);
        let from = others.find(|&gpu| Some(gpu) != to && !copies.stale.is_empty());
        (bytes < size || self.holder().is_none()).then_some((from, bytes))
    }

    /// The GPU that has yet to finish writing it, and the mark's `due`. It is only a hint, so it
    /// does not wait for a copy that holds the lock.
    pub(crate) fn unfinished_write(&self) -> Option<(usize, u64)> {
        let copies = self.copies.try_lock()?;
        copies.devices.iter().find_map(|copy| {
            let due = copy.unfinished_writes().map(|mark| mark.due).max()?;
            Some((copy.gpu(), due))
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
        copies.stale = Ranges::of(0..1);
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

    /// If it is another rank's, frees its copies. It then cannot be read until it is overwritten. The
    /// caller has a writer's turn.
    pub(crate) fn discard(&self) {
        static ABSENT: LazyLock<Error> = LazyLock::new(|| {
            let message = "the data lives on another rank, and this one has no copy";
            Error::new(ErrorKind::InvalidInput, message)
        });
        if self.host.is_remote() {
            let mut copies = self.copies.lock();
            self.leave_on_host(&mut copies, Some(ABSENT.clone()));
            // SAFETY: the turn keeps calls and the program out, and the lock keeps eviction out.
            unsafe { self.host.discard() };
        }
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
            self.download(&mut copies, 0..self.host.size())?;
        }
        if access.writes() {
            self.leave_on_host(&mut copies, None);
        }
        Ok(())
    }

    /// Gets some bytes of the host copy ready to be read and, if `writes`, written.
    pub(crate) fn prepare_range(&self, bytes: Range<usize>, writes: bool) -> Result<()> {
        let mut copies = self.copies.lock();
        self.download(&mut copies, bytes.clone())?;
        if writes {
            copies.devices.retain_mut(|copy| {
                copy.valid.remove(bytes.clone());
                !copy.valid.is_empty()
            });
            self.publish(&copies);
        }
        Ok(())
    }

    /// Runs `code` while nothing copies the host copy to a device, and no other such code runs.
    pub(crate) fn undisturbed<R>(&self, code: impl FnOnce() -> R) -> R {
        let _copies = self.copies.lock();
        code()
    }

    /// Has the host copy page-locked when it is next copied, if the limit allows.
    pub(crate) fn request_page_lock(&self) {
        self.root().page_lock.lock().request();
    }

    pub(crate) fn is_page_locked(&self) -> bool {
        self.root().page_lock.lock().is_locked()
    }

    /// Whether the host copy is page-locked, or is about to be.
    pub(crate) fn wants_page_lock(&self) -> bool {
        self.root().page_lock.lock().is_wanted()
    }

    /// Takes the elements out of the host copy.
    ///
    /// # Safety
    /// `T` is their type, and nothing touches the storage's memory again.
    pub(crate) unsafe fn take_host<T: Pod>(&self) -> Vec<T> {
        // This waits for an eviction that is under way.
        let (_copies, root) = (self.copies.lock(), self.root());
        // An empty part has nothing to do with the allocation, which others may have taken.
        let is_all = self.host.size() > 0 && self.host.size() == root.host.size();
        // SAFETY: the caller's promise. No other part has any of an allocation that is all here.
        unsafe {
            match is_all && root.page_lock.lock().unlock(&root.host) {
                true => root.host.take(),
                false => (*self.host.elements()).to_vec(),
            }
        }
    }

    /// Pins the copy on `pool`'s device, if there is a complete one.
    pub(crate) fn pin(&self, pool: &Pool) -> Option<Pin> {
        if !self.is_valid_on(Some(pool.index)) {
            return None;
        }
        // A copy elsewhere may hold the lock for long; that only delays this reader.
        let (copies, size) = (self.copies.lock(), self.host.size());
        let complete = copies.on(pool).find(|copy| copy.is_complete(size));
        complete.map(DeviceCopy::pin)
    }

    /// Pins a copy on `pool`'s device that [`fill`](Self::fill) can complete, if there is one.
    pub(crate) fn pin_incomplete(&self, pool: &Pool) -> Option<Pin> {
        if !self.has_incomplete_copy.load(Acquire) {
            return None;
        }
        let copies = self.copies.lock();
        let roomy = copies.on(pool).find(|copy| copy.has_room);
        roomy.map(DeviceCopy::pin)
    }

    /// Visits the unfinished work that a call with `access` to the pinned block must follow.
    pub(crate) fn hazards(&self, pin: &Pin, access: Access, visit: impl FnMut(&Arc<Mark>)) {
        match self.copies.lock().within(&pin.0) {
            Some(copy) if access.writes() => copy.unfinished_uses().for_each(visit),
            Some(copy) => copy.unfinished_writes().for_each(visit),
            None => {}
        }
    }

    /// Notes that work with `access` to the pinned block has been enqueued, up to `mark`.
    pub(crate) fn commit(&self, pin: &Pin, access: Access, mark: &Arc<Mark>) {
        let (mut copies, size) = (self.copies.lock(), self.host.size());
        if access.writes() {
            copies.devices.retain(|copy| copy.is(&pin.0));
            if copies.devices.is_empty() {
                copies.devices.push(DeviceCopy::new(pin, size));
            }
            let copy = &mut copies.devices[0];
            copy.read.clear();
            copy.written.clear();
            copy.written.push(Arc::clone(mark));
            copies.stale = Ranges::of(0..size);
            copies.poison = None;
            self.publish(&copies);
        } else if let Some(copy) = copies.devices.iter_mut().find(|copy| copy.is(&pin.0)) {
            keep_latest(&mut copy.read, [Arc::clone(mark)]);
        }
    }

    /// Detaches `block` unless it is pinned, writing back what no other memory has. Returns whether
    /// it did.
    pub(super) fn evict(&self, block: &Arc<Block>) -> Result<bool> {
        let mut copies = self.copies.lock();
        // This buffer's pins are taken under this lock, so the answer holds for its bytes.
        let Some(copy) = copies.within(block).filter(|_| !block.is_pinned()) else {
            return Ok(false);
        };
        let mut only_here = Ranges::default();
        let stale = copy.valid.iter().flat_map(|run| copies.stale.within(run));
        stale.for_each(|run| only_here.insert(run));
        let is_spare = |other: &&DeviceCopy| !other.is(block) && other.is_usable();
        for spare in copies.devices.iter().filter(is_spare) {
            only_here.subtract(&spare.valid);
        }
        // Its last writer has finished, since that held a pin.
        let source = |bytes: Range<usize>| Source {
            pool: Arc::clone(&block.pool),
            address: copy.address(bytes.start),
            bytes,
        };
        for source in Vec::from_iter(only_here.iter().map(source)) {
            self.copy_to_host(&mut copies, &source)?;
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
        copies.stale = Ranges::default();
        copies.poison = poison;
        self.publish(copies);
    }

    fn publish(&self, copies: &Copies) {
        let host = if copies.stale.is_empty() { HOST } else { 0 };
        let poisoned = if copies.poison.is_some() { POISONED } else { 0 };
        let (mut status, mut has_incomplete_copy) = (host | poisoned, false);
        for copy in &copies.devices {
            match copy.is_complete(self.host.size()) {
                true => status |= 1 << copy.gpu(),
                false => has_incomplete_copy = true,
            }
        }
        self.has_incomplete_copy.store(has_incomplete_copy, Release);
        self.status.store(status, Release);
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if !self.page_lock.get_mut().unlock(&self.host) {
            self.host.leak();
        }
    }
}

impl Copies {
    fn on(&self, pool: &Pool) -> impl Iterator<Item = &DeviceCopy> {
        self.devices.iter().filter(|copy| copy.gpu() == pool.index)
    }

    fn within(&self, block: &Arc<Block>) -> Option<&DeviceCopy> {
        self.devices.iter().find(|copy| copy.is(block))
    }
}
