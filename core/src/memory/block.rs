//! Device memory that a buffer or a call holds, and the pins that keep it from eviction.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::cache::Allocation;
use super::mark::{Mark, Marks, keep_latest};
use super::pool::Pool;
use super::storage::Owner;
use crate::Result;
use crate::device::Address;

/// An allocation, which goes back to the cache when it is released or dropped.
pub(super) struct Block {
    pub(super) pool: Arc<Pool>,
    pub(super) allocation: Allocation,
    /// The bytes that were asked for. The allocation may have more.
    wanted: usize,
    /// Locked after a storage, and never together with the pool.
    tenants: Mutex<Tenants>,
    /// Data that a variant has derived from the contents, and that goes when they do.
    derived: OnceLock<Pin>,
    // These change only under the pool's lock.
    pins: AtomicUsize,
    last_used: AtomicU64,
    is_released: AtomicBool,
}

/// The buffers that have copies in a block: none in scratch memory, and several after a split.
struct Tenants {
    /// Some may have left.
    owners: SmallVec<[Weak<Owner>; 1]>,
    copies: usize,
    /// The unfinished work of the copies that have left.
    users: Marks,
}

/// Keeps a block on its device, and has the place of one buffer in it.
pub(crate) struct Pin(pub(super) Arc<Block>, Address);

impl Block {
    /// Whether it was allocated for all of these bytes.
    pub(super) fn contains(&self, start: Address, bytes: usize) -> bool {
        let offset = start.wrapping_sub(self.allocation.address);
        offset.saturating_add(bytes as u64) <= self.wanted as u64
    }

    pub(super) fn add_owner(&self, owner: Weak<Owner>) {
        let owners = &mut self.tenants.lock().owners;
        if owners.len() == owners.capacity() {
            owners.retain(|owner| owner.strong_count() > 0);
            owners.reserve(owners.len());
        }
        owners.push(owner);
    }

    pub(super) fn add_copy(&self) {
        self.tenants.lock().copies += 1;
    }

    /// Notes that a copy has left, after `users`. The last one releases the block.
    pub(super) fn remove_copy(&self, users: impl Iterator<Item = Arc<Mark>>) {
        let mut tenants = self.tenants.lock();
        keep_latest(&mut tenants.users, users);
        tenants.copies -= 1;
        if tenants.copies == 0 {
            let users = std::mem::take(&mut tenants.users);
            drop(tenants);
            self.release(users);
        }
    }

    /// The work of copies that have left, which may not have finished.
    pub(super) fn earlier_users(&self) -> Marks {
        self.tenants.lock().users.clone()
    }

    pub(super) fn is_pinned(&self) -> bool {
        let _state = self.pool.state.lock();
        self.pins.load(Relaxed) > 0
    }

    /// Gives the memory to the cache, whatever pins are left. No work may use it after `users`.
    pub(super) fn release(&self, users: Marks) {
        if let Some(derived) = self.derived.get() {
            derived.0.release(users.clone());
        }
        let Allocation { address, bytes, .. } = self.allocation;
        let mut state = self.pool.state.lock();
        if self.is_released.swap(true, Relaxed) {
            return;
        }
        state.idle.remove(&self.last_used.load(Relaxed));
        state.in_use -= bytes;
        state.padding -= bytes - self.wanted;
        // Work on a retired device may never end, so its memory is not used again.
        if self.pool.failure().is_none() {
            state.cache.insert(Allocation {
                address,
                bytes,
                users,
            });
        }
        self.pool.changed.notify_all();
    }

    /// Does nothing if the block has been dropped or pinned since it was picked.
    pub(super) fn evict(block: &Weak<Self>) -> Result<()> {
        let Some(block) = block.upgrade() else {
            return Ok(());
        };
        let (owners, mut has_evicted) = (block.tenants.lock().owners.clone(), false);
        for owner in owners.iter().filter_map(Weak::upgrade) {
            // If that fails it stays, so it must go back among the idle.
            let evicted = (*owner).as_ref().evict(&block);
            has_evicted |= evicted.inspect_err(|_| drop(Pin::at(&block, 0)))?;
        }
        if has_evicted && let Some(listener) = block.pool.on_eviction.get() {
            listener(block.pool.index, block.wanted);
        }
        Ok(())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if !*self.is_released.get_mut() {
            let earlier_users = std::mem::take(&mut self.allocation.users);
            self.release(earlier_users);
        }
    }
}

impl Pin {
    /// Makes a block of an allocation that the pool has counted as in use.
    pub(super) fn first(
        pool: Arc<Pool>,
        allocation: Allocation,
        wanted: usize,
        owner: Option<Weak<Owner>>,
    ) -> Self {
        let address = allocation.address;
        let block = Arc::new(Block {
            pool,
            allocation,
            wanted,
            tenants: Mutex::new(Tenants {
                owners: owner.into_iter().collect(),
                copies: 0,
                users: Marks::new(),
            }),
            derived: OnceLock::new(),
            pins: AtomicUsize::new(1),
            last_used: AtomicU64::new(0),
            is_released: AtomicBool::new(false),
        });
        Self(block, address)
    }

    pub(super) fn at(block: &Arc<Block>, address: Address) -> Self {
        let mut state = block.pool.state.lock();
        if block.pins.fetch_add(1, Relaxed) == 0 {
            state.idle.remove(&block.last_used.load(Relaxed));
        }
        Self(Arc::clone(block), address)
    }

    pub(crate) fn address(&self) -> Address {
        self.1
    }

    /// All the memory that it keeps.
    pub(crate) fn bytes(&self) -> usize {
        self.0.allocation.bytes + self.0.derived.get().map_or(0, Self::bytes)
    }

    /// All the memory that these keep, of which some may share a block.
    pub(crate) fn bytes_of<'a>(pins: impl Iterator<Item = &'a Self>) -> usize {
        let mut pins: SmallVec<[_; 4]> = pins.collect();
        pins.sort_unstable_by_key(|pin| Arc::as_ptr(&pin.0));
        pins.dedup_by_key(|pin| Arc::as_ptr(&pin.0));
        pins.iter().map(|pin| pin.bytes()).sum()
    }

    /// The block's derived data, which `make` gives if there is none yet.
    pub(crate) fn derived(&self, make: impl FnOnce() -> Result<Self>) -> Result<Address> {
        if let Some(known) = self.0.derived.get() {
            return Ok(known.address());
        }
        let made = make()?;
        let address = self.0.derived.get_or_init(|| made).address();
        // A call that has this block and waits for memory must not wait for these bytes.
        self.0.pool.wake();
        Ok(address)
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let block = &self.0;
        let mut state = block.pool.state.lock();
        if block.pins.fetch_sub(1, Relaxed) == 1 && !block.is_released.load(Relaxed) {
            state.clock += 1;
            let now = state.clock;
            block.last_used.store(now, Relaxed);
            state.idle.insert(now, Arc::downgrade(block));
            block.pool.changed.notify_all();
        }
    }
}
