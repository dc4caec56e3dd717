//! A device whose copies teach the model of their link.

use std::any::Any;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::device::{Address, Device, Fence, Reclaim, Stream};
use crate::model::{Link, Place, links};
use crate::observe::{self, Memory};
use crate::{Error, Result};

/// The links between one GPU and the host.
#[derive(Clone, Copy)]
pub(crate) struct Links {
    pub(super) place: Place,
    pub(crate) upload: &'static Link,
    pub(super) download: &'static Link,
}

pub(super) struct Metered {
    memory: Memory,
    inner: Arc<dyn Device>,
    links: Links,
}

impl Links {
    pub(super) fn new(place: Place) -> Self {
        Self {
            place,
            upload: links::between(Place::Host, place),
            download: links::between(place, Place::Host),
        }
    }
}

impl Metered {
    pub(super) fn new(index: usize, inner: Arc<dyn Device>, links: Links) -> Self {
        let memory = Memory(Some(index));
        Self {
            memory,
            inner,
            links,
        }
    }

    fn of(peer: &dyn Device) -> &Self {
        (peer as &dyn Any)
            .downcast_ref()
            .expect("every pool's device is metered")
    }

    fn measure(
        &self,
        link: &Link,
        [from, to]: [Memory; 2],
        bytes: usize,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (set_ups, start) = (self.inner.copy_set_ups(), Instant::now());
        copy()?;
        if self.inner.copy_set_ups() == set_ups {
            link.record(bytes as u64, start.elapsed().as_secs_f64());
        }
        observe::copy(from, to, bytes, start);
        Ok(())
    }
}

// SAFETY: it passes each request on.
unsafe impl Device for Metered {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn memory(&self) -> usize {
        self.inner.memory()
    }

    fn is_lost(&self) -> bool {
        self.inner.is_lost()
    }

    fn loss(&self) -> Option<Error> {
        self.inner.loss()
    }

    fn free_memory(&self) -> Option<usize> {
        self.inner.free_memory()
    }

    fn reclaim_from(&self, pool: Weak<dyn Reclaim>) {
        self.inner.reclaim_from(pool);
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        self.inner.allocate(bytes)
    }

    unsafe fn free(&self, address: Address) {
        // SAFETY: the caller's promise.
        unsafe { self.inner.free(address) }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        self.inner.stream()
    }

    unsafe fn upload(&self, from: &[u8], to: Address) -> Result<()> {
        // SAFETY: the caller's promise.
        self.measure(
            self.links.upload,
            [Memory(None), self.memory],
            from.len(),
            || unsafe { self.inner.upload(from, to) },
        )
    }

    unsafe fn zero(&self, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.zero(to, bytes) }
    }

    unsafe fn download(&self, from: Address, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.measure(
            self.links.download,
            [self.memory, Memory(None)],
            to.len(),
            || unsafe { self.inner.download(from, to) },
        )
    }

    unsafe fn download_after(&self, fence: &Fence, from: Address, to: &mut [u8]) -> Result<()> {
        let asked = Instant::now();
        // SAFETY: the caller's promise.
        unsafe { self.inner.download_after(fence, from, to) }?;
        // The time includes the writer's, so the link learns nothing and a trace gets an estimate.
        let estimate = Duration::try_from_secs_f64(self.links.download.estimate(to.len() as u64));
        let start = asked + asked.elapsed().saturating_sub(estimate.unwrap_or_default());
        observe::copy(self.memory, Memory(None), to.len(), start);
        Ok(())
    }

    unsafe fn copy_within(&self, from: Address, to: Address, bytes: usize) -> Result<()> {
        let start = Instant::now();
        // SAFETY: the caller's promise.
        unsafe { self.inner.copy_within(from, to, bytes) }?;
        observe::copy(self.memory, self.memory, bytes, start);
        Ok(())
    }

    fn copy_set_ups(&self) -> u64 {
        self.inner.copy_set_ups()
    }

    unsafe fn lock_pages(&self, memory: *mut [u8]) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.inner.lock_pages(memory) }
    }

    unsafe fn unlock_pages(&self, memory: *mut [u8]) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.inner.unlock_pages(memory) }
    }

    fn reaches(&self, peer: &dyn Device) -> bool {
        self.inner.reaches(&*Self::of(peer).inner)
    }

    unsafe fn copy_from(
        &self,
        peer: &dyn Device,
        from: Address,
        to: Address,
        bytes: usize,
    ) -> Result<()> {
        let peer = Self::of(peer);
        let link = links::between(peer.links.place, self.links.place);
        // SAFETY: the caller's promise.
        self.measure(link, [peer.memory, self.memory], bytes, || unsafe {
            self.inner.copy_from(&*peer.inner, from, to, bytes)
        })
    }
}
