//! What a GPU back end implements. The runtime owns all ordering, coherence and eviction.
//!
//! Any method may be called on any thread, and on several at once.

use std::any::Any;
use std::sync::{Arc, Weak};

use crate::{Error, ErrorKind, Result};

/// A place in a device's memory. An empty buffer is at zero.
pub type Address = u64;

/// A point in a stream's work.
pub type Fence = Arc<dyn Event>;

/// Finds a back end's devices: none, silently, if its driver is absent.
pub type Discover = fn() -> Vec<Arc<dyn Device>>;

/// The linked back ends. They are asked once, when a call first has a use for a GPU.
#[variflow_macros::per_copy]
#[linkme::distributed_slice]
pub static BACK_ENDS: [Discover];

/// One GPU. Finding it must be cheap: it takes driver resources on first use.
///
/// # Safety
/// Its methods, and those of its streams and their events, do what they say. Variants run on what
/// `allocate` returns, so that is the device's own memory, in use by nothing else, and a wait ends
/// only when the work has. Any crate can add to [`BACK_ENDS`], so this takes a promise:
///
/// ```compile_fail,E0200
/// use variflow_core::Result;
/// use variflow_core::device::{Address, Device, Stream};
///
/// struct Forged(std::sync::Arc<dyn Device>);
///
/// impl Device for Forged {
///     fn allocate(&self, _: usize) -> Result<Address> { Ok(256) }
///     fn stream(&self) -> Result<Box<dyn Stream>> { self.0.stream() }
/// #   fn name(&self) -> &str { "forged" }
/// #   fn memory(&self) -> usize { 1 << 30 }
/// #   fn is_lost(&self) -> bool { false }
/// #   fn reaches(&self, _: &dyn Device) -> bool { false }
/// #   unsafe fn free(&self, _: Address) {}
/// #   unsafe fn upload(&self, _: &[u8], _: Address) -> Result<()> { Ok(()) }
/// #   unsafe fn download(&self, _: Address, _: &mut [u8]) -> Result<()> { Ok(()) }
/// #   unsafe fn copy_from(&self, _: &dyn Device, _: Address, _: Address, _: usize) -> Result<()> { Ok(()) }
/// }
/// ```
pub unsafe trait Device: Any + Send + Sync {
    /// The model's name. Devices of one name share their cost models.
    fn name(&self) -> &str;

    /// The size of its memory in bytes.
    fn memory(&self) -> usize;

    /// Whether an error has left it unusable for good.
    fn is_lost(&self) -> bool;

    /// That error, if the back end keeps it. A device may be lost from the start.
    fn loss(&self) -> Option<Error> {
        None
    }

    /// The bytes that no program has taken, if that is known.
    fn free_memory(&self) -> Option<usize> {
        None
    }

    /// Tells it, once, whom to ask when the driver or a library lacks memory.
    fn reclaim_from(&self, _pool: Weak<dyn Reclaim>) {}

    /// Takes `bytes` (never zero) of memory, or fails with
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    fn allocate(&self, bytes: usize) -> Result<Address>;

    /// Gives memory back.
    ///
    /// # Safety
    /// `address` came from `allocate`, and all work on it has finished.
    unsafe fn free(&self, address: Address);

    /// A stream for calls.
    fn stream(&self) -> Result<Box<dyn Stream>>;

    /// Copies to the device beside running calls. When it returns, with an error too, the copy
    /// has ended.
    ///
    /// # Safety
    /// `to` has room for `from`, and nothing else uses it.
    unsafe fn upload(&self, from: &[u8], to: Address) -> Result<()>;

    /// Sets `bytes` to zero, as [`upload`](Self::upload) would.
    ///
    /// # Safety
    /// As for `upload`.
    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.upload(&vec![0; bytes], to) }
    }

    /// Copies to the host, as [`upload`](Self::upload) does to the device.
    ///
    /// # Safety
    /// `from` holds `to.len()` bytes, and all work that writes them has finished.
    unsafe fn download(&self, from: Address, to: &mut [u8]) -> Result<()>;

    /// [`download`](Self::download)s once `fence`, of this device, is passed, with one wait on the
    /// host. After an error the caller waits and downloads in two steps.
    ///
    /// # Safety
    /// `from` holds `to.len()` bytes, and all work that writes them is before `fence`.
    unsafe fn download_after(&self, _fence: &Fence, _from: Address, _to: &mut [u8]) -> Result<()> {
        let message = "the device cannot order a copy after a fence";
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    /// A count that rises whenever a copy has to set something up first, such as a stream. The
    /// time of such a copy says nothing of the next one's.
    fn copy_set_ups(&self) -> u64 {
        0
    }

    /// Page-locks host memory, so that the back end's devices copy it with no staging. Returns
    /// whether it did.
    ///
    /// # Safety
    /// The memory stays allocated until [`unlock_pages`](Self::unlock_pages) succeeds.
    unsafe fn lock_pages(&self, _memory: *mut [u8]) -> bool {
        false
    }

    /// Undoes [`lock_pages`](Self::lock_pages). Returns whether it did.
    ///
    /// # Safety
    /// This device locked the memory, and no copy of it is under way.
    unsafe fn unlock_pages(&self, _memory: *mut [u8]) -> bool {
        false
    }

    /// Whether [`copy_from`](Self::copy_from) works with `peer`.
    fn reaches(&self, peer: &dyn Device) -> bool;

    /// Copies from `peer` without passing through the host, as [`upload`](Self::upload) does.
    ///
    /// # Safety
    /// `from` is as in `download`, on `peer`; `to` is as in `upload`.
    unsafe fn copy_from(
        &self,
        peer: &dyn Device,
        from: Address,
        to: Address,
        bytes: usize,
    ) -> Result<()>;

    /// Copies within the device, as [`upload`](Self::upload) does to it. After an error the caller
    /// goes through the host.
    ///
    /// # Safety
    /// `from` is as in `download`, and `to` is as in `upload`.
    unsafe fn copy_within(&self, _from: Address, _to: Address, _bytes: usize) -> Result<()> {
        let message = "the device cannot copy within its memory";
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}

/// The runtime's memory on one device, which it can give back to the driver.
///
/// These may evict, so they are never called during a copy. `release(0)` is the exception: it only
/// frees the cache.
pub trait Reclaim: Send + Sync {
    /// Frees all that is cached, and evicts idle buffers until that makes `bytes`. Returns whether
    /// it freed anything.
    fn release(&self, bytes: usize) -> bool;

    /// Frees what it takes for the driver to have its reserve again, if it can.
    fn restore_reserve(&self);
}

/// A queue of device work, which one call uses at a time: waits, `begin`, the variant, `end`.
pub trait Stream: Any + Send {
    /// Orders later work after `fence`, of the same device, without blocking the host.
    fn wait(&mut self, fence: &Fence) -> Result<()>;

    /// Starts a call. A `timed` one records an event just before its first piece of work.
    fn begin(&mut self, timed: bool);

    /// Enqueues, as part of a call, setting `bytes` (never zero) at `address` to `byte`.
    ///
    /// # Safety
    /// The call may write the range.
    unsafe fn fill(&self, address: Address, bytes: usize, byte: u8) -> Result<()>;

    /// Ends a call, whether or not its variant failed. An error here retires the device.
    fn end(&mut self) -> Result<Enqueued>;
}

/// What one call put on a stream.
pub struct Enqueued {
    /// Passed when all of it has finished.
    pub done: Fence,
    /// Where it began, if it was timed and is typical: it compiled and loaded nothing.
    pub start: Option<Fence>,
    /// The variant was told of a missing library, a kernel that does not compile or a lack of
    /// memory, and had enqueued nothing and been lent nothing raw. Another may run in its place.
    pub declined: bool,
}

/// The device's side of a [`Fence`].
pub trait Event: Any + Send + Sync {
    /// Waits until the work before it has finished. An error here retires the device.
    fn wait(&self) -> Result<()>;

    /// Whether some wait has shown that this work has finished. It does not ask the driver.
    fn is_known_to_have_passed(&self) -> bool {
        false
    }

    /// The seconds from `start` to this event, of one timed call that has finished.
    fn seconds_since(&self, start: &Fence) -> Option<f64>;
}
