//! Copies between the host and a device: directly if the host's memory is page-locked, and
//! otherwise through pinned buffers.
//!
//! A channel has a stream and two pinned slots: the host fills or empties one while the copy engine
//! works on the other. One core moves memory several times slower than the bus does, so a large
//! copy is split over several channels, each on a thread of its own.

use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::{slice, thread};

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUmemorytype, CUstream};
use once_cell::sync::Lazy;
use parking_lot::{Condvar, Mutex};
use variflow_core::device::Address;
use variflow_core::{ErrorKind, Result};

use super::context::Context;
use super::event::PooledEvent;
use super::page_lock::is_locked;

const SLOT_BYTES: usize = 2 << 20;
/// The least that is worth starting a thread for.
const PART_BYTES: usize = 4 * SLOT_BYTES;
const MOST_THREADS: usize = 8;

/// The idle channels of one direction on one device.
pub(super) struct Channels {
    context: &'static Context,
    idle: Mutex<Vec<Channel>>,
    returned: Condvar,
    /// Whether a channel has been made. None is ever dropped.
    has_any: AtomicBool,
}

impl Channels {
    pub fn new(context: &'static Context) -> Self {
        Self {
            context,
            idle: Mutex::default(),
            returned: Condvar::new(),
            has_any: AtomicBool::new(false),
        }
    }

    /// Makes the first channel. If that fails, the first copy tries again.
    pub fn prepare(&self) {
        if !self.has_any.load(Relaxed) {
            let _ = self.with(None, |_, _| Ok(()));
        }
    }

    /// An idle channel, or a new one. If the device has no room for that even without the runtime's
    /// cache, it waits for one that is in use.
    fn take(&self) -> Result<Channel> {
        if let Some(channel) = self.idle.lock().pop() {
            return Ok(channel);
        }
        let lacks_memory = |channel: &Result<Channel>| matches!(channel, Err(it) if it.kind() == ErrorKind::OutOfMemory);
        let mut channel = Channel::new(self.context);
        if lacks_memory(&channel) {
            if let Some(pool) = self.context.pool.get().and_then(Weak::upgrade) {
                pool.release(0);
            }
            channel = Channel::new(self.context);
        }
        if lacks_memory(&channel) && self.has_any.load(Relaxed) {
            let mut idle = self.idle.lock();
            self.returned.wait_while(&mut idle, |idle| idle.is_empty());
            return Ok(idle.pop().expect("one has been returned"));
        }
        channel.inspect(|_| self.has_any.store(true, Relaxed))
    }

    /// Runs `copy` on an idle channel, and on `stream` or else the channel's own. When it returns, with
    /// an error too, the stream has finished the copy.
    pub fn with(
        &self,
        stream: Option<CUstream>,
        copy: impl FnOnce(&mut Channel, CUstream) -> Result<()>,
    ) -> Result<()> {
        let _entered = self.context.enter()?;
        let mut channel = self.take()?;
        let stream = stream.unwrap_or(channel.stream.cu_stream());
        let result = copy(&mut channel, stream);
        if result.is_err() {
            self.context.drain(stream);
        }
        self.idle.lock().push(channel);
        self.returned.notify_one();
        result
    }

    /// # Safety
    /// `to` has room for `from`, and nothing else uses it.
    pub unsafe fn upload(&self, from: &[u8], to: Address) -> Result<()> {
        let size = part_bytes(from);
        in_parallel(from.chunks(size).zip((to..).step_by(size)), |(from, to)| {
            // SAFETY: it is a part of the caller's range.
            self.with(None, |channel, stream| unsafe {
                channel.upload(stream, from, to)
            })
        })
    }

    /// # Safety
    /// `from` holds `to.len()` bytes, and nothing is writing them.
    pub unsafe fn download(&self, from: Address, to: &mut [u8]) -> Result<()> {
        let size = part_bytes(to);
        in_parallel(
            to.chunks_mut(size).zip((from..).step_by(size)),
            |(to, from)| {
                // SAFETY: it is a part of the caller's range.
                self.with(None, |channel, stream| unsafe {
                    channel.download(stream, from, to)
                })
            },
        )
    }
}

/// How much of a copy each thread takes.
fn part_bytes(host: &[u8]) -> usize {
    static THREADS: Lazy<usize> =
        Lazy::new(|| thread::available_parallelism().map_or(1, |n| n.get().min(MOST_THREADS)));
    let threads = if is_locked(host) { 1 } else { *THREADS };
    let parts = (host.len() / PART_BYTES).clamp(1, threads);
    host.len()
        .div_ceil(parts)
        .max(1)
        .next_multiple_of(SLOT_BYTES)
}

/// Copies every part, with a thread for each but the first, or fewer if the system refuses them.
fn in_parallel<P>(
    parts: impl Iterator<Item = P> + Send,
    copy: impl Fn(P) -> Result<()> + Sync,
) -> Result<()> {
    let helpers = parts.size_hint().0.saturating_sub(1);
    let parts = Mutex::new(parts);
    let outcome = Mutex::new(Ok(()));
    let next = || parts.lock().next();
    let work = || {
        if let Err(error) = std::iter::from_fn(next).try_for_each(&copy) {
            *outcome.lock() = Err(error);
        }
    };
    thread::scope(|scope| {
        for _ in 0..helpers {
            let helper = thread::Builder::new().name("variflow-copy".into());
            let _ = helper.spawn_scoped(scope, work);
        }
        work();
    });
    outcome.into_inner()
}

pub(super) struct Channel {
    context: &'static Context,
    stream: Arc<CudaStream>,
    /// For each slot, the end of the last copy that used it.
    events: [PooledEvent; 2],
    /// Both slots, from the first host copy on. They are never freed.
    pinned: Option<NonNull<u8>>,
}

// SAFETY: the channel owns its pinned memory.
unsafe impl Send for Channel {}

impl Channel {
    fn new(context: &'static Context) -> Result<Self> {
        context.copy_set_ups.fetch_add(1, Relaxed);
        let event = || PooledEvent::new(context, false);
        Ok(Self {
            context,
            events: [event()?, event()?],
            stream: context.new_stream()?,
            pinned: None,
        })
    }

    /// The two slots, or `None` if `host` needs no staging or the system will pin no more memory.
    fn slots(&mut self, host: &[u8]) -> Result<Option<[*mut u8; 2]>> {
        if is_locked(host) {
            return Ok(None);
        }
        if self.pinned.is_none() {
            let mut memory = ptr::null_mut();
            // No flags: write-combined memory is slow to read.
            // SAFETY: the pointer is to a local.
            let status = unsafe { sys::cuMemHostAlloc(&mut memory, 2 * SLOT_BYTES, 0) };
            match self.context.check("pinning memory", status.result()) {
                Ok(()) => {
                    self.pinned = NonNull::new(memory.cast());
                    self.context.copy_set_ups.fetch_add(1, Relaxed);
                }
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                Err(error) => return Err(error),
            }
        }
        let first = self.pinned.map(NonNull::as_ptr);
        Ok(first.map(|first| [first, first.wrapping_add(SLOT_BYTES)]))
    }

    /// Waits until `stream` has done all that it was given.
    pub fn finish(&self, stream: CUstream) -> Result<()> {
        self.events[0].record(stream)?;
        self.events[0].wait()
    }

    /// Copies the low halves of `count` 64-bit words to as many 32-bit ones.
    ///
    /// # Safety
    /// No work writes the first range or uses the second.
    pub unsafe fn copy_low_halves(
        &self,
        stream: CUstream,
        from: Address,
        to: Address,
        count: usize,
    ) -> Result<()> {
        // A matrix of `count` rows, of which the first four bytes are copied: GPUs are little-endian.
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            srcHost: ptr::null(),
            srcDevice: from,
            srcArray: ptr::null_mut(),
            srcPitch: size_of::<u64>(),
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstHost: ptr::null_mut(),
            dstDevice: to,
            dstArray: ptr::null_mut(),
            dstPitch: size_of::<u32>(),
            WidthInBytes: size_of::<u32>(),
            Height: count,
        };
        // SAFETY: the caller vouches for both ranges.
        let narrow = || unsafe { sys::cuMemcpy2DAsync_v2(&copy, stream) };
        self.context.call("narrowing indices", narrow)?;
        self.finish(stream)
    }

    /// # Safety
    /// `to` has room for `from`, and only earlier work of `stream` uses it.
    pub unsafe fn upload(&mut self, stream: CUstream, from: &[u8], to: Address) -> Result<()> {
        let context = self.context;
        let send = |from: &[u8], to| {
            // SAFETY: the caller vouches for `to`, and `from` is left alone until the copy ends.
            context.call("copying from the host", || unsafe {
                sys::cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), stream)
            })
        };
        let Some(slots) = self.slots(from)? else {
            send(from, to)?;
            return self.finish(stream);
        };
        let mut last = None;
        for (index, chunk) in from.chunks(SLOT_BYTES).enumerate() {
            let (slot, event) = (slots[index % 2], &self.events[index % 2]);
            if index >= 2 {
                event.wait()?;
            }
            // SAFETY: the slot has room for a chunk, and its last copy has ended.
            let staged = unsafe {
                slot.copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                slice::from_raw_parts(slot, chunk.len())
            };
            send(staged, to + (index * SLOT_BYTES) as Address)?;
            event.record(stream)?;
            last = Some(event);
        }
        last.map_or(Ok(()), PooledEvent::wait)
    }

    /// # Safety
    /// `from` holds `to.len()` bytes, and only earlier work of `stream` writes them.
    pub unsafe fn download(
        &mut self,
        stream: CUstream,
        from: Address,
        to: &mut [u8],
    ) -> Result<()> {
        let (context, total) = (self.context, to.len());
        let fetch = |offset: usize, to: *mut u8, bytes| {
            // SAFETY: the caller vouches for `from`, and `to` is left alone until the copy ends.
            context.call("copying to the host", || unsafe {
                sys::cuMemcpyDtoHAsync_v2(to.cast(), from + offset as Address, bytes, stream)
            })
        };
        let Some(slots) = self.slots(to)? else {
            fetch(0, to.as_mut_ptr(), total)?;
            return self.finish(stream);
        };
        let request = |index: usize| {
            let offset = index * SLOT_BYTES;
            if offset >= total {
                return Ok(());
            }
            fetch(offset, slots[index % 2], SLOT_BYTES.min(total - offset))?;
            self.events[index % 2].record(stream)
        };
        request(0)?;
        for (index, chunk) in to.chunks_mut(SLOT_BYTES).enumerate() {
            request(index + 1)?;
            self.events[index % 2].wait()?;
            // SAFETY: the copy that filled this much of the slot has ended.
            chunk.copy_from_slice(unsafe { slice::from_raw_parts(slots[index % 2], chunk.len()) });
        }
        Ok(())
    }
}
