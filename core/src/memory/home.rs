//! Where a distributed buffer lives, and where a call on such buffers runs.
//!
//! All ranks make the same calls, so each keeps the same record, and reaches the same decisions.

use std::any::Any;
use std::panic::Location;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use super::spare::OWN_BYTES;
use crate::variant::Access;
use crate::{Error, ErrorKind, Result};

/// A distributed buffer's owner, and the ranks that have a copy of it as of the latest call.
///
/// Calls change it. Any thread may look, to see whether the program can touch the buffer.
#[repr(C, align(32))] // What every call reads comes first, and is in one cache line.
pub struct Home {
    id: u64,
    /// One bit for each rank, here and in `more_copies`, so that a small cluster needs no second allocation.
    first_copies: AtomicU64,
    owner: u32,
    /// This process's.
    rank: u32,
    /// Whether the copies are the parts of a reduction, which leaves no rank with the value.
    is_reducing: AtomicBool,
    has_copies: AtomicBool,
    has_margin: AtomicBool,
    more_copies: Box<[AtomicU64]>,
    reduction: Mutex<Option<Box<dyn Any + Send>>>,
    /// Its part of [`OWN_BYTES`].
    own_bytes: usize,
    made_at: &'static Location<'static>,
}

impl Drop for Home {
    fn drop(&mut self) {
        OWN_BYTES.fetch_sub(self.own_bytes, Relaxed);
    }
}

impl Home {
    /// As `rank` sees it, in a cluster of `size`. Each distributed buffer has its own `id`.
    pub fn new(
        id: u64,
        owner: u32,
        rank: u32,
        size: u32,
        made_at: &'static Location<'static>,
    ) -> Self {
        Self {
            id,
            owner,
            rank,
            is_reducing: AtomicBool::new(false),
            has_copies: AtomicBool::new(false),
            has_margin: AtomicBool::new(false),
            first_copies: AtomicU64::new(0),
            more_copies: (1..size.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
            reduction: Mutex::new(None),
            own_bytes: 0,
            made_at,
        }
    }

    /// Notes the size of its buffer, once.
    pub(super) fn count_if_here(&mut self, bytes: usize) {
        self.own_bytes = if self.is_here() { bytes } else { 0 };
        OWN_BYTES.fetch_add(self.own_bytes, Relaxed);
    }

    /// The same on every rank.
    #[inline]
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The rank on which it lives.
    #[inline]
    pub fn owner(&self) -> u32 {
        self.owner
    }

    /// Whether that is this process.
    #[inline]
    pub(crate) fn is_here(&self) -> bool {
        self.owner == self.rank
    }

    /// Whether this process is the owner, or has a copy.
    pub(crate) fn has_data_here(&self) -> bool {
        self.is_on(self.rank)
    }

    /// Notes that it is a grid's tile, into whose margin readers copy the rim.
    pub(crate) fn note_margin(&self) {
        self.has_margin.store(true, Relaxed);
    }

    pub(crate) fn has_margin(&self) -> bool {
        self.has_margin.load(Relaxed)
    }

    /// Whether `rank` is the owner, or has a copy.
    #[inline]
    pub fn is_on(&self, rank: u32) -> bool {
        rank == self.owner || self.word(rank).load(Acquire) >> (rank % 64) & 1 == 1
    }

    /// Whether `rank` can have `access` with no message, and no change to this record.
    #[inline]
    pub(crate) fn is_ready_on(&self, rank: u32, access: Access) -> bool {
        !self.is_reducing()
            && match access.writes() {
                true => rank == self.owner && !self.has_copies.load(Relaxed),
                false => self.is_on(rank),
            }
    }

    /// Whether this process has nothing to send, receive or drop when another `rank` has `access`. That
    /// rank must own what it writes.
    #[inline(never)]
    pub(crate) fn is_left_out(&self, rank: u32, access: Access) -> bool {
        !self.is_reducing()
            && match access.writes() {
                true => rank == self.owner && !self.has_data_here(),
                false => !self.is_here() || self.is_on(rank),
            }
    }

    /// The ranks that have a copy, in rising order.
    pub fn copies(&self) -> impl Iterator<Item = u32> {
        let ranks = 0..64 * (1 + self.more_copies.len() as u32);
        ranks.filter(|&rank| rank != self.owner && self.is_on(rank))
    }

    /// Notes that `rank`, which is not the owner, has a copy.
    ///
    /// # Safety
    /// If that is this process, whatever fills the copy is in the buffer's line already.
    #[inline]
    pub unsafe fn add_copy(&self, rank: u32) {
        self.has_copies.store(true, Relaxed);
        self.word(rank).fetch_or(1 << (rank % 64), Release);
    }

    /// Notes that no rank has a copy.
    ///
    /// # Safety
    /// The program has no reference into this process's copy, since another may now be received.
    #[inline]
    pub unsafe fn forget_copies(&self) {
        if self.has_copies.load(Relaxed) {
            self.has_copies.store(false, Relaxed);
            let words = self.more_copies.iter().chain([&self.first_copies]);
            words.for_each(|word| word.store(0, Relaxed));
        }
    }

    /// Whether its last use was a reduction.
    #[inline]
    pub fn is_reducing(&self) -> bool {
        self.is_reducing.load(Acquire)
    }

    /// Whether that reduction was `reduction`.
    pub fn is_reducing_by<R: PartialEq + 'static>(&self, reduction: &R) -> bool {
        let open = self.reduction.lock();
        open.as_ref().and_then(|it| it.downcast_ref()) == Some(reduction)
    }

    /// From now on the program is refused the buffer.
    pub fn begin_reduction(&self, reduction: impl Any + Send) {
        *self.reduction.lock() = Some(Box::new(reduction));
        self.is_reducing.store(true, Release);
    }

    /// Has `combine` put the rest of the reduction in line, and then gives the owner its buffer back.
    ///
    /// # Safety
    /// The program has had no reference into the buffer since the reduction began.
    pub unsafe fn end_reduction<R: 'static>(&self, combine: impl FnOnce(&R)) {
        let reduction = self.reduction.lock().take();
        reduction
            .as_ref()
            .and_then(|it| it.downcast_ref())
            .map(combine);
        // SAFETY: the caller's promise.
        unsafe { self.forget_copies() };
        self.is_reducing.store(false, Release);
    }

    /// Whether this rank's program may have `access` itself. Other ranks would not know of a write.
    #[inline(never)]
    pub(crate) fn check_host(&self, access: Access) -> Result<()> {
        let Self { owner, rank, .. } = *self;
        let problem = if self.is_reducing() {
            "is spread over the ranks that have reduced into it: have every rank `gather` it first"
                .into()
        } else if access.writes() && owner != rank {
            format!("lives on rank {owner}, so rank {rank} can write it only by a call")
        } else if access.writes() && self.has_copies.load(Relaxed) {
            "has copies on other ranks: write it by a call, or have every rank `release` it first"
                .into()
        } else if !self.is_on(rank) {
            format!(
                "lives on rank {owner}, and rank {rank} has no copy: have every rank `gather` it first"
            )
        } else {
            return Ok(());
        };
        let message = format!(
            "the distributed container that was made at {} {problem}",
            self.made_at
        );
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    #[inline]
    fn word(&self, rank: u32) -> &AtomicU64 {
        match rank / 64 {
            0 => &self.first_copies,
            word => &self.more_copies[word as usize - 1],
        }
    }
}

/// Where a call on distributed data runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// On this rank alone.
    On(u32),
    /// It writes no distributed data, so every rank runs it for its own results.
    Everywhere,
    /// It also writes data that is not distributed, which all ranks but one would be left without.
    Nowhere,
}

/// Finds a call's [`Placement`] from its operands.
///
/// That is the owner of the largest distributed operand that it writes. If it only reduces into them,
/// it is the owner of the largest that it reads. The first of equals counts.
#[derive(Default)]
pub(crate) struct Placing {
    /// What the operand weighs, and its owner.
    heaviest: Option<((u8, usize), u32)>,
    writes_distributed: bool,
    writes_local: bool,
}

impl Placing {
    /// `owner` is `None` if the operand is not distributed.
    #[inline]
    pub(crate) fn add(&mut self, owner: Option<u32>, bytes: usize, access: Access, reduces: bool) {
        let Some(owner) = owner else {
            self.writes_local |= access.writes();
            return;
        };
        self.writes_distributed |= access.writes();
        let weight = (
            if reduces {
                0
            } else {
                1 + u8::from(access.writes())
            },
            bytes,
        );
        if self.heaviest.is_none_or(|heaviest| weight > heaviest.0) {
            self.heaviest = Some((weight, owner));
        }
    }

    /// `None` if no operand is distributed.
    #[inline]
    pub(crate) fn placement(&self) -> Option<Placement> {
        let (_, owner) = self.heaviest?;
        Some(match (self.writes_distributed, self.writes_local) {
            (false, _) => Placement::Everywhere,
            (true, false) => Placement::On(owner),
            (true, true) => Placement::Nowhere,
        })
    }
}
