//! What containers are made of: a storage, and the turns that order its uses.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize};

use bytemuck::Pod;
use crossbeam_utils::CachePadded;

use super::split_count::{Balance, Made};
use super::{Element, Home, HostBlock, Owner, Storage};
use crate::Result;
use crate::graph::{Queued, Turns};
use crate::thread::{Gap, prefetch};
use crate::variant::Access;

/// A smaller buffer is not counted when it is orphaned: the bound on pending calls covers those.
const COUNTED_BYTES: usize = 4 << 10;

/// A flag on a buffer's last writer: the worker was assigned, and does not change when another writes.
pub(crate) const ASSIGNED: u16 = 1 << 15;

/// So many bytes at the start of [`Shared`] are the workers'.
const HOLDERS_BYTES: usize = 56;

const NOBODY: u16 = ASSIGNED - 1;

static ORPHANED_BYTES: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));

/// One contiguous array, valid in some memories. Clones share it.
pub struct Buffer {
    shared: ManuallyDrop<Arc<Shared>>,
    tag: Tag,
}

/// The address of the buffer's home or null, with the handle's [`Kind`] in its lowest bits. So a call that
/// runs on another rank need not load `Shared`.
#[derive(Clone, Copy)]
struct Tag(*const Home);

// SAFETY: it stands for a `&Home`.
unsafe impl Send for Tag {}
// SAFETY: as above.
unsafe impl Sync for Tag {}

impl Tag {
    const KIND: usize = 3;

    fn new(shared: &Shared, kind: Kind) -> Self {
        let home = shared.home.as_deref();
        Self(home.map_or(std::ptr::null(), std::ptr::from_ref)).with(kind)
    }

    #[inline]
    fn kind(self) -> Kind {
        match self.0.addr() & Self::KIND {
            0 => Kind::Original,
            1 => Kind::OfOriginal,
            _ => Kind::Counted,
        }
    }

    #[inline]
    fn with(self, kind: Kind) -> Self {
        Self(self.home().map_addr(|it| it | kind as usize))
    }

    #[inline]
    fn home(self) -> *const Home {
        self.0.map_addr(|it| it & !Self::KIND)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The program's own, of which a buffer has one at most. It and its clones have one of the `Arc`'s
    /// references between them, which the last of them drops.
    Original = 0,
    /// Such a clone, which is what a pending call has.
    OfOriginal = 1,
    /// Any other has a reference to itself.
    Counted = 2,
}

/// Refers to a buffer, and does not keep it alive.
pub(crate) struct WeakBuffer(std::sync::Weak<Shared>);

impl WeakBuffer {
    pub(crate) fn upgrade(&self) -> Option<Buffer> {
        Some(Buffer::of(self.0.upgrade()?, Kind::Counted))
    }
}

/// What workers write comes first, then what the program's threads write, and then what both read.
#[repr(C)]
struct Shared {
    last_writer: AtomicU16,
    balance: Balance,
    turns: Turns<Queued>,
    made: Made,
    gap: Gap,
    size: usize,
    storage: Storage,
    is_orphaned: AtomicBool,
    /// Present if it is distributed.
    home: Option<Box<Home>>,
}

/// The bytes of the buffers that the program has dropped, and that pending calls keep alive.
#[inline]
pub(crate) fn orphaned_bytes() -> usize {
    ORPHANED_BYTES.load(Relaxed)
}

impl Clone for Buffer {
    #[inline]
    fn clone(&self) -> Self {
        if self.tag.kind() != Kind::Original {
            return self.counted();
        }
        self.shared.made.add();
        // SAFETY: it has been counted, so the reference is dropped after it, and only once.
        let shared = unsafe { std::ptr::read(&self.shared) };
        Self {
            shared,
            tag: self.tag.with(Kind::OfOriginal),
        }
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        let is_last = match self.tag.kind() {
            Kind::OfOriginal => self.shared.balance.remove(),
            Kind::Counted => true,
            Kind::Original => self.leave_to_clones(),
        };
        if is_last {
            // SAFETY: no other handle has a part in this reference.
            unsafe { ManuallyDrop::drop(&mut self.shared) }
        }
    }
}

/// Counts as orphaned a rank's copy that is to be freed, until this is dropped.
pub(crate) struct Outdated(usize);

impl Outdated {
    pub(crate) fn new(buffer: &Buffer) -> Self {
        ORPHANED_BYTES.fetch_add(buffer.size(), Relaxed);
        Self(buffer.size())
    }
}

impl Drop for Outdated {
    fn drop(&mut self) {
        ORPHANED_BYTES.fetch_sub(self.0, Relaxed);
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if *self.is_orphaned.get_mut() {
            ORPHANED_BYTES.fetch_sub(self.size, Relaxed);
        }
    }
}

impl AsRef<Storage> for Shared {
    fn as_ref(&self) -> &Storage {
        &self.storage
    }
}

impl Buffer {
    pub(crate) fn new(host: HostBlock) -> Self {
        Self::with_size(host.size(), Storage::new(host), Kind::Original)
    }

    /// A distributed one of `len` elements of `T`, which `make` gives on its owner.
    pub(crate) fn at_home<T: Pod>(
        mut home: Home,
        len: usize,
        make: impl FnOnce() -> Result<HostBlock>,
    ) -> Result<Self> {
        let mut buffer = match home.is_here() {
            true => Self::new(make()?),
            false => Self::absent::<T>(len)?,
        };
        home.count_if_here(buffer.size());
        let shared = Arc::get_mut(&mut buffer.shared).expect("it is new");
        shared.home = Some(Box::new(home));
        buffer.tag = Tag::new(shared, buffer.tag.kind());
        Ok(buffer)
    }

    /// For elements that another rank has. It cannot be read until it is overwritten, and takes no
    /// memory until then.
    pub(crate) fn absent<T: Pod>(len: usize) -> Result<Self> {
        let host = HostBlock::absent::<T>(len)?;
        let buffer = Self::with_size(host.size(), Storage::new(host), Kind::Original);
        buffer.storage().discard();
        Ok(buffer)
    }

    /// The program has dropped it. Returns whether no clone is left.
    fn leave_to_clones(&self) -> bool {
        let is_kept = self.shared.balance.has_others(&self.shared.made)
            || Arc::strong_count(&self.shared) > 1;
        // Of a buffer that lives on another rank, only a copy counts.
        if is_kept && self.size() >= COUNTED_BYTES && self.home().is_none_or(Home::has_data_here) {
            self.shared.is_orphaned.store(true, Relaxed);
            ORPHANED_BYTES.fetch_add(self.size(), Relaxed);
        }
        self.shared.balance.remove_owner(&self.shared.made)
    }

    /// Where it lives, if it is distributed.
    #[inline]
    pub fn home(&self) -> Option<&Home> {
        // SAFETY: it is null, or points at the home that `shared` keeps.
        unsafe { self.tag.home().as_ref() }
    }

    /// Whether the program may have `access` itself, which it may unless this is distributed.
    #[inline]
    pub(crate) fn check_host(&self, access: Access) -> Result<()> {
        self.home().map_or(Ok(()), |home| home.check_host(access))
    }

    /// For a simulation: it counts as so many bytes, and holds only `index`.
    pub(crate) fn stand_in(index: usize, bytes: usize) -> Self {
        Self::with_size(
            bytes,
            Storage::new(HostBlock::new(vec![index])),
            Kind::Counted,
        )
    }

    /// It has a length and no bytes, and is valid nowhere.
    pub(crate) fn without_data(len: usize) -> Self {
        let buffer = Self::with_size(
            0,
            Storage::new(HostBlock::new(vec![(); len])),
            Kind::Counted,
        );
        buffer.storage().invalidate_host();
        buffer
    }

    /// Asks for what the holder of a turn changes.
    #[inline(always)]
    pub(crate) fn prefetch(&self) {
        prefetch(Arc::as_ptr(&self.shared).cast(), HOLDERS_BYTES);
    }

    pub(crate) fn downgrade(&self) -> WeakBuffer {
        WeakBuffer(Arc::downgrade(&self.shared))
    }

    /// # Safety
    /// As for [`Storage::part_of`].
    pub(super) unsafe fn part(&self, elements: Range<usize>) -> Self {
        // SAFETY: the caller's promise.
        let storage = unsafe { Storage::part_of(self.holder(), elements) };
        Self::with_size(storage.host.size(), storage, Kind::Counted)
    }

    /// The handle that the program gets of a [`part`](Self::part).
    ///
    /// # Safety
    /// It has had none before.
    pub(crate) unsafe fn as_original(&self) -> Self {
        Self::of(Arc::clone(&self.shared), Kind::Original)
    }

    /// Its memory has passed to other buffers of the program's, so it will be no orphan.
    pub(super) fn given_up(mut self) -> Self {
        if self.tag.kind() == Kind::Original {
            // It stays as one of its own clones, so it is not the last.
            self.shared.made.add();
            self.shared.balance.remove_owner(&self.shared.made);
            self.tag = self.tag.with(Kind::OfOriginal);
        }
        self
    }

    fn counted(&self) -> Self {
        let (shared, tag) = (self.shared.clone(), self.tag.with(Kind::Counted));
        Self { shared, tag }
    }

    fn of(shared: Arc<Shared>, kind: Kind) -> Self {
        let (tag, shared) = (Tag::new(&shared, kind), ManuallyDrop::new(shared));
        Self { shared, tag }
    }

    fn with_size(size: usize, storage: Storage, kind: Kind) -> Self {
        let shared = Arc::new(Shared {
            last_writer: AtomicU16::new(NOBODY),
            balance: Balance::default(),
            turns: Turns::new(),
            made: Made::default(),
            gap: Gap::new(),
            size,
            storage,
            is_orphaned: AtomicBool::new(false),
            home: None,
        });
        Self::of(shared, kind)
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.storage().host.len()
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.shared.size
    }

    /// What its elements are.
    pub fn element(&self) -> Element {
        self.storage().host.element()
    }

    /// Whether, at this moment, it is valid on a GPU or, given `None`, on the host.
    #[inline]
    pub fn is_valid_on(&self, gpu: Option<usize>) -> bool {
        self.storage().is_valid_on(gpu)
    }

    /// Whether the host copy is valid and not poisoned. That holds until somebody writes.
    #[inline]
    pub fn is_readable_on_host(&self) -> bool {
        self.storage().is_ready_on_host(Access::Read)
    }

    /// The host copy, which may be touched only when it is ready for that access. `T` must be
    /// the type of the elements.
    #[inline]
    pub fn host<T>(&self) -> *mut [T] {
        self.storage().host.elements()
    }

    /// The host copy as bytes, under the same rule.
    pub fn host_bytes(&self) -> *mut [u8] {
        self.storage().host.bytes()
    }

    /// Whether a borrower can have `access` on the host at once.
    #[inline]
    pub(crate) fn is_at_hand(&self, access: Access) -> bool {
        self.turns().is_free(access.writes()) && self.storage().is_ready_on_host(access)
    }

    /// The worker whose cache may hold it, having written it last or been [`ASSIGNED`].
    #[inline]
    pub(crate) fn last_writer(&self) -> Option<u16> {
        Some(self.shared.last_writer.load(Relaxed)).filter(|&worker| worker != NOBODY)
    }

    #[inline]
    pub(crate) fn set_last_writer(&self, worker: Option<usize>) {
        let worker = worker.map_or(NOBODY, |worker| worker.min(NOBODY.into()) as u16);
        let last_writer = &self.shared.last_writer;
        if last_writer.load(Relaxed) & ASSIGNED == 0 {
            last_writer.store(worker, Relaxed);
        }
    }

    /// Has the calls that write it queued for `worker` from now on. Others may still steal them.
    pub(crate) fn assign_to(&self, worker: usize) {
        let worker = worker.min(NOBODY.into()) as u16;
        self.shared.last_writer.store(worker | ASSIGNED, Relaxed);
    }

    #[inline]
    pub(crate) fn turns(&self) -> &Turns<Queued> {
        &self.shared.turns
    }

    #[inline]
    pub(crate) fn storage(&self) -> &Storage {
        &self.shared.storage
    }

    pub(super) fn holder(&self) -> Arc<Owner> {
        Arc::<Shared>::clone(&self.shared)
    }

    pub(crate) fn owner(&self) -> std::sync::Weak<Owner> {
        Arc::<Shared>::downgrade(&self.shared)
    }

    /// Equal for clones, and for no other buffer there has ever been. A distributed one has the same on
    /// every rank.
    pub(crate) fn number(&self) -> u64 {
        match self.home() {
            Some(home) => crate::trace::distributed_number(home.id(), home.owner()),
            None => self.storage().number(),
        }
    }

    /// Equal for clones, and for no other live buffer.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.shared).addr()
    }
}
