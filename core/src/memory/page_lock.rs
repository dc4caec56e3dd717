//! When a buffer's host memory is page-locked, so that devices copy it with no staging.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::host::HostBlock;
use crate::device::Device;

/// Locking costs as much as a few copies do, so it waits for this one.
const OFTEN: usize = 4;

/// Staging a smaller buffer costs little beside the copy's latency.
const LEAST_BYTES: usize = 1 << 20;

/// How many more bytes the process may lock.
static ALLOWANCE: AtomicUsize = AtomicUsize::new(0);

/// Adds to what the process may lock, which is nothing at first.
pub(crate) fn allow_page_locks(bytes: usize) {
    ALLOWANCE.fetch_add(bytes, Relaxed);
}

pub(super) enum PageLock {
    Unlocked {
        copied_bytes: usize,
    },
    Wanted,
    Locked(Arc<dyn Device>),
    /// The driver would not, and is not asked again.
    Refused,
}

impl Default for PageLock {
    fn default() -> Self {
        Self::Unlocked { copied_bytes: 0 }
    }
}

impl PageLock {
    pub(super) fn is_locked(&self) -> bool {
        matches!(self, Self::Locked(_))
    }

    pub(super) fn is_wanted(&self) -> bool {
        matches!(self, Self::Wanted | Self::Locked(_))
    }

    /// Has the next copy lock it.
    pub(super) fn request(&mut self) {
        if !self.is_locked() {
            *self = Self::Wanted;
        }
    }

    /// Counts a copy of `copied` bytes between `host` and `device` that is about to start, and
    /// locks all of `host` if it is time.
    pub(super) fn before_copy(
        &mut self,
        copied: usize,
        host: &HostBlock,
        device: &Arc<dyn Device>,
    ) {
        let bytes = host.size();
        let is_due = match self {
            _ if host.is_borrowed() || host.is_remote() => false,
            Self::Unlocked { copied_bytes } => {
                *copied_bytes = copied_bytes.saturating_add(copied);
                *copied_bytes / OFTEN >= bytes && bytes >= LEAST_BYTES
            }
            Self::Wanted => true,
            Self::Locked(_) | Self::Refused => false,
        };
        let take = |allowance: usize| allowance.checked_sub(bytes);
        if is_due && ALLOWANCE.fetch_update(Relaxed, Relaxed, take).is_ok() {
            // SAFETY: a host block never moves, and its storage unlocks it before giving it up.
            *self = match unsafe { device.lock_pages(host.bytes()) } {
                true => Self::Locked(Arc::clone(device)),
                false => {
                    allow_page_locks(bytes);
                    Self::Refused
                }
            };
        }
    }

    /// Returns whether the memory may be freed. If not, the driver would take whatever is
    /// allocated at that address next for these pages.
    pub(super) fn unlock(&mut self, host: &HostBlock) -> bool {
        if let Self::Locked(device) = self {
            // SAFETY: this device locked it, and copies end before they give up the storage's lock.
            if !unsafe { device.unlock_pages(host.bytes()) } {
                return false;
            }
            allow_page_locks(host.size());
            *self = Self::default();
        }
        true
    }
}
