//! One GPU: its memory, and copies to and from it.

use std::any::Any;
use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};
use once_cell::sync::OnceCell;
use variflow_core::device::{Address, Device, Fence, Reclaim, Stream};
use variflow_core::{Error, ErrorKind, Result};

use super::context::Context;
use super::event::Mark;
use super::module::Modules;
use super::page_lock;
use super::probe::Driver;
use super::staging::Channels;
use super::stream::CallStream;
use crate::queue::Facts;

pub(crate) struct CudaDevice {
    shared: &'static Shared,
    /// For each other device, by its ordinal.
    links: Vec<Link>,
}

/// What a device shares with its streams.
pub(super) struct Shared {
    pub context: &'static Context,
    pub modules: Modules,
    pub uploads: Channels,
    pub downloads: Channels,
}

#[derive(Default)]
struct Link {
    possible: OnceCell<bool>,
    enabled: OnceCell<()>,
}

fn examine(ordinal: usize) -> Result<(CUdevice, Facts), DriverError> {
    let device = result::device::get(ordinal as i32)?;
    // SAFETY: the driver gave us the device.
    let attribute = |which| unsafe { result::device::get_attribute(device, which) };
    let number = |which| attribute(which).map(i32::unsigned_abs);
    let facts = Facts {
        ordinal,
        name: result::device::get_name(device)?,
        // SAFETY: as above.
        memory: unsafe { result::device::total_mem(device) }?,
        is_integrated: number(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
        multiprocessors: number(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        threads_per_multiprocessor: number(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        )?,
        shared_bytes: number(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        capability: (
            number(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            number(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
    };
    Ok((device, facts))
}

impl CudaDevice {
    /// A device that does not answer is lost from the start.
    pub(super) fn new(driver: Driver, ordinal: usize) -> Self {
        let examined = examine(ordinal);
        let (device, facts) = examined.clone().unwrap_or_else(|_| {
            let name = "a GPU that does not answer".into();
            (
                -1,
                Facts {
                    ordinal,
                    name,
                    ..Facts::default()
                },
            )
        });
        // Never dropped: at exit the driver may have shut down before any destructor of ours runs.
        let context = &*Box::leak(Box::new(Context::new(driver, device, facts)));
        if let Err(error) = examined {
            context.lose(context.blame("starting", error));
        }
        let shared = Box::leak(Box::new(Shared {
            context,
            modules: Modules::new(context),
            uploads: Channels::new(context),
            downloads: Channels::new(context),
        }));
        let links = (0..driver.device_count).map(|_| Link::default()).collect();
        Self { shared, links }
    }

    /// Whether it described itself at the start, so that its facts are real.
    pub(crate) fn answers(&self) -> bool {
        self.facts().multiprocessors > 0
    }

    pub(crate) fn facts(&self) -> &Facts {
        &self.shared.context.facts
    }

    /// One of the driver's numbers for this device.
    pub(crate) fn attribute(&self, which: Attribute) -> Option<i32> {
        // SAFETY: the driver gave us the device.
        unsafe { result::device::get_attribute(self.shared.context.device, which) }.ok()
    }

    fn of(device: &dyn Device) -> Option<&Self> {
        (device as &dyn Any).downcast_ref()
    }
}

// SAFETY: its memory, streams and events are the driver's, in one context.
unsafe impl Device for CudaDevice {
    fn name(&self) -> &str {
        &self.facts().name
    }

    fn memory(&self) -> usize {
        self.facts().memory
    }

    fn is_lost(&self) -> bool {
        self.shared.context.is_lost()
    }

    fn loss(&self) -> Option<Error> {
        self.shared.context.loss()
    }

    fn free_memory(&self) -> Option<usize> {
        // The system makes room for an integrated GPU, so the figure would be too low.
        let is_known = !self.facts().is_integrated;
        is_known.then(|| self.shared.context.free_memory())?
    }

    fn reclaim_from(&self, pool: Weak<dyn Reclaim>) {
        self.shared.context.pool.get_or_init(|| pool);
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        let context = self.shared.context;
        let _entered = context.enter()?;
        // A channel takes device memory too, and a copy cannot evict to make room for one.
        self.shared.uploads.prepare();
        self.shared.downloads.prepare();
        // SAFETY: the host never reads this memory but through a copy.
        let address = unsafe { result::malloc_sync(bytes) };
        address.map_err(|error| context.error(&format!("allocating {bytes} bytes"), error))
    }

    unsafe fn free(&self, address: Address) {
        let context = self.shared.context;
        // A lost device's memory goes with its context.
        if let Ok(_entered) = context.enter() {
            // SAFETY: the caller vouches for the address, and that it is idle.
            let _ = context.check("freeing memory", unsafe { result::free_sync(address) });
        }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        let create = || CallStream::new(self.shared);
        Ok(Box::new(self.shared.context.with_room(create)?))
    }

    unsafe fn upload(&self, from: &[u8], to: Address) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.shared.uploads.upload(from, to) }
    }

    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        self.shared.uploads.with(None, |channel, stream| {
            // SAFETY: the caller vouches for the range.
            let zero = || unsafe { sys::cuMemsetD8Async(to, 0, bytes, stream) };
            self.shared.context.call("zeroing memory", zero)?;
            channel.finish(stream)
        })
    }

    unsafe fn download(&self, from: Address, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.shared.downloads.download(from, to) }
    }

    unsafe fn download_after(&self, fence: &Fence, from: Address, to: &mut [u8]) -> Result<()> {
        let mark = Mark::of(fence)?;
        self.shared.downloads.with(None, |channel, stream| {
            mark.event.precede(stream)?;
            // SAFETY: the caller vouches for the range, and the stream is after its writers.
            unsafe { channel.download(stream, from, to) }
        })?;
        mark.pass();
        Ok(())
    }

    unsafe fn copy_within(&self, from: Address, to: Address, bytes: usize) -> Result<()> {
        self.shared.uploads.with(None, |channel, stream| {
            // SAFETY: the caller vouches for both ranges.
            let copy = || unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream) };
            self.shared.context.call("copying on the device", copy)?;
            channel.finish(stream)
        })
    }

    fn copy_set_ups(&self) -> u64 {
        self.shared.context.copy_set_ups.load(Relaxed)
    }

    unsafe fn lock_pages(&self, memory: *mut [u8]) -> bool {
        // SAFETY: the caller's promise is the same.
        unsafe { page_lock::lock(self.shared.context, memory) }
    }

    unsafe fn unlock_pages(&self, memory: *mut [u8]) -> bool {
        // SAFETY: the caller's promise is the same.
        unsafe { page_lock::unlock(self.shared.context, memory) }
    }

    fn reaches(&self, peer: &dyn Device) -> bool {
        let Some(peer) = Self::of(peer) else {
            return false;
        };
        *self.links[peer.facts().ordinal].possible.get_or_init(|| {
            let (ours, theirs) = (self.shared.context.device, peer.shared.context.device);
            let mut possible = 0;
            // SAFETY: the driver gave us both devices, and the pointer is to a local.
            let status = unsafe { sys::cuDeviceCanAccessPeer(&mut possible, ours, theirs) };
            status == CUresult::CUDA_SUCCESS && possible != 0
        })
    }

    unsafe fn copy_from(
        &self,
        peer: &dyn Device,
        from: Address,
        to: Address,
        bytes: usize,
    ) -> Result<()> {
        let peer = Self::of(peer)
            .ok_or_else(|| Error::new(ErrorKind::Device, "the other device is not a CUDA GPU"))?;
        let (context, source) = (self.shared.context, peer.shared.context);
        let (ours, theirs) = (context.primary()?.cu_ctx(), source.primary()?.cu_ctx());
        let copied = self.shared.uploads.with(None, |channel, stream| {
            self.links[source.facts.ordinal].enabled.get_or_init(|| {
                context.copy_set_ups.fetch_add(1, Relaxed);
                // If this fails the driver stages the copy through the host, which is only slower.
                // SAFETY: both contexts are retained, and ours is current.
                let _ = unsafe { sys::cuCtxEnablePeerAccess(theirs, 0) };
            });
            // SAFETY: the caller vouches for both ranges.
            let status = unsafe { sys::cuMemcpyPeerAsync(to, ours, from, theirs, bytes, stream) };
            let blame = |error| context.blame("copying from another GPU", error);
            status.result().map_err(blame)?;
            channel.finish(stream)
        });
        if copied.is_err() {
            source.examine();
        }
        copied
    }
}
