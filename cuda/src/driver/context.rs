//! A device's primary context: binding it to threads, and judging its errors.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUresult, CUstream};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};
use once_cell::sync::OnceCell;
use variflow_core::device::Reclaim;
use variflow_core::{Error, ErrorKind, Result};

use super::event::EventPool;
use super::probe::Driver;
use crate::queue::Facts;

thread_local! {
    /// The context that this thread had when we last looked. Foreign code may have changed it.
    static BOUND: Cell<CUcontext> = const { Cell::new(ptr::null_mut()) };
}

/// The errors after which every call on the context fails, by number: older bindings lack some.
const STICKY: [u32; 17] = [
    4,   // DEINITIALIZED
    214, // ECC_UNCORRECTABLE
    220, // NVLINK_UNCORRECTABLE
    226, // CONTAINED
    700, // ILLEGAL_ADDRESS
    702, // LAUNCH_TIMEOUT
    709, // CONTEXT_IS_DESTROYED
    710, // ASSERT
    714, // HARDWARE_STACK_ERROR
    715, // ILLEGAL_INSTRUCTION
    716, // MISALIGNED_ADDRESS
    717, // INVALID_ADDRESS_SPACE
    718, // INVALID_PC
    719, // LAUNCH_FAILED
    721, // TENSOR_MEMORY_LEAK
    810, // MPS_CLIENT_TERMINATED
    911, // EXTERNAL_DEVICE
];

/// What a device's streams, events and copies share. It lives as long as the process.
pub(super) struct Context {
    pub driver: Driver,
    pub device: CUdevice,
    pub facts: Facts,
    pub events: EventPool,
    /// The runtime's memory on the device.
    pub pool: OnceCell<Weak<dyn Reclaim>>,
    /// How often a copy has had to set something up.
    pub copy_set_ups: AtomicU64,
    primary: OnceCell<Arc<CudaContext>>,
    lost: OnceCell<Error>,
}

/// Gives a thread back the context that it had, since it may be one of the program's own.
pub(super) struct Entered(Previous);

impl Entered {
    /// Leaves ours current, for a stay that no scope spans.
    pub fn stay(self) -> Previous {
        ManuallyDrop::new(self).0
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.0.restore();
    }
}

/// The context that a thread had before ours. A thread that had none keeps ours.
#[derive(Clone, Copy)]
pub(super) struct Previous(CUcontext);

// SAFETY: the driver's handles may be used on any thread.
unsafe impl Send for Previous {}

impl Previous {
    pub fn restore(self) {
        if !self.0.is_null() && self.0 != BOUND.get() {
            // A failure leaves ours current, which is all that can be done.
            let _ = set_current(self.0);
        }
    }
}

fn set_current(context: CUcontext) -> Result<(), DriverError> {
    BOUND.set(ptr::null_mut());
    // SAFETY: it is a context that we retain, or one that this thread had a moment ago.
    unsafe { result::ctx::set_current(context) }?;
    BOUND.set(context);
    Ok(())
}

fn wants_context(status: CUresult) -> bool {
    use CUresult::{CUDA_ERROR_INVALID_CONTEXT, CUDA_ERROR_INVALID_HANDLE};
    matches!(
        status,
        CUDA_ERROR_INVALID_CONTEXT | CUDA_ERROR_INVALID_HANDLE
    )
}

/// Forgets which context this thread has, after foreign code has run on it.
pub(super) fn distrust_binding() {
    BOUND.set(ptr::null_mut());
}

impl Context {
    pub fn new(driver: Driver, device: CUdevice, facts: Facts) -> Self {
        Self {
            driver,
            device,
            facts,
            events: EventPool::default(),
            pool: OnceCell::new(),
            copy_set_ups: AtomicU64::new(0),
            primary: OnceCell::new(),
            lost: OnceCell::new(),
        }
    }

    pub fn is_lost(&self) -> bool {
        self.lost.get().is_some()
    }

    pub fn loss(&self) -> Option<Error> {
        self.lost.get().cloned()
    }

    /// cudarc's context, made on first use. It fails with the first cause if the device is lost.
    pub fn primary(&self) -> Result<&Arc<CudaContext>> {
        if let Some(cause) = self.lost.get() {
            return Err(cause.clone());
        }
        self.primary.get_or_try_init(|| {
            self.retain().map_err(|error| {
                let error = self.error("starting", error);
                match error.kind() {
                    ErrorKind::OutOfMemory => error,
                    _ => self.lose(error),
                }
            })
        })
    }

    /// The program may use the primary context too, now or later, so its flags are left alone.
    fn retain(&self) -> Result<Arc<CudaContext>, DriverError> {
        let before = result::ctx::get_current()?.unwrap_or(ptr::null_mut());
        let _restore = Entered(Previous(before));
        distrust_binding();
        let context = CudaContext::new(self.facts.ordinal)?;
        // SAFETY: it has no slices yet, and the runtime orders the streams with its own events.
        unsafe { context.disable_event_tracking() };
        Ok(context)
    }

    /// Makes the context current until the guard is dropped.
    pub fn enter(&self) -> Result<Entered> {
        let ours = self.primary()?.cu_ctx();
        let before = self.check("binding a thread", result::ctx::get_current())?;
        let before = before.unwrap_or(ptr::null_mut());
        BOUND.set(before);
        if before != ours {
            self.check("binding a thread", set_current(ours))?;
        }
        Ok(Entered(Previous(before)))
    }

    /// Whether this thread had the context when we last looked.
    #[inline]
    pub fn seems_current(&self) -> bool {
        let is_bound = |primary: &Arc<CudaContext>| primary.cu_ctx() == BOUND.get();
        self.primary.get().is_some_and(is_bound)
    }

    /// Makes one driver call on a stream or an event, as a rule with no call to bind the context.
    ///
    /// Such a call goes by its handle's context or refuses to run, so a stale belief about this
    /// thread's binding costs only a second try.
    #[inline]
    pub fn call(&self, action: &str, call: impl FnMut() -> CUresult) -> Result<()> {
        let _entered = (!self.seems_current()).then(|| self.enter()).transpose()?;
        self.call_unbound(action, call)
    }

    /// As [`call`](Self::call), but enters the context only if the driver refuses without it.
    #[inline]
    pub fn call_unbound(&self, action: &str, mut call: impl FnMut() -> CUresult) -> Result<()> {
        self.primary()?;
        let mut status = call();
        if wants_context(status) {
            let _entered = self.enter()?;
            status = call();
        }
        self.check(action, status.result())
    }

    /// A stream that does not wait for the default one.
    pub fn new_stream(&self) -> Result<Arc<CudaStream>> {
        let _entered = self.enter()?;
        let primary = self.primary()?;
        // cudarc hands the error of a variant's dropped slice to whoever calls next.
        let _ = self.check("freeing memory", primary.check_err());
        self.check("creating a stream", primary.new_stream())
    }

    /// The bytes that no program has taken.
    pub fn free_memory(&self) -> Option<usize> {
        let _entered = self.enter().ok()?;
        let (free, _) = self
            .check("measuring memory", result::mem_get_info())
            .ok()?;
        Some(free)
    }

    /// Repeats `step` for as long as it lacks memory and the pool has more to give back: first its
    /// cache, and then ever more of what is idle. This must not be part of a copy.
    #[inline]
    pub fn with_room<T>(&self, mut step: impl FnMut() -> Result<T>) -> Result<T> {
        let mut amounts = [usize::MAX, 256, 64, 16, 4, 1]
            .into_iter()
            .map(|divisor| self.facts.memory / divisor);
        let mut makes_room = || {
            let pool = self.pool.get().and_then(Weak::upgrade);
            pool.is_some_and(|pool| amounts.any(|bytes| pool.release(bytes)))
        };
        loop {
            match step() {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && makes_room() => {}
                outcome => return outcome,
            }
        }
    }

    /// Waits for a stream after an error. If even that fails, nothing is known of its work.
    pub fn drain(&self, stream: CUstream) {
        // SAFETY: the caller's stream is alive.
        let wait = || unsafe { sys::cuStreamSynchronize(stream) };
        if let Err(error) = self.call("waiting for a copy", wait) {
            self.lose(error);
        }
    }

    /// Finds out whether the device has a sticky error that no call has reported yet.
    pub fn examine(&self) {
        if let Ok(_entered) = self.enter() {
            // SAFETY: the null stream always exists.
            let status = unsafe { sys::cuStreamQuery(ptr::null_mut()) };
            let _ = self.check("running earlier work", status.result());
        }
    }

    #[inline]
    pub fn check<T>(&self, action: &str, result: Result<T, DriverError>) -> Result<T> {
        result.map_err(|error| self.error(action, error))
    }

    /// Our error for the driver's. A sticky one marks the device as lost.
    #[cold]
    pub fn error(&self, action: &str, error: DriverError) -> Error {
        let ours = self.blame(action, error);
        if STICKY.contains(&(error.0 as u32)) {
            return self.lose(ours);
        }
        ours
    }

    /// Our error for the driver's, which may be another device's fault.
    pub fn blame(&self, action: &str, error: DriverError) -> Error {
        let kind = match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            _ => ErrorKind::Device,
        };
        let (gpu, cause) = (self.facts.ordinal, describe(error));
        Error::new(kind, format!("GPU {gpu} failed while {action}: {cause}"))
    }

    /// Marks the device as lost, and returns the first cause of that.
    #[cold]
    pub fn lose(&self, cause: Error) -> Error {
        let first = self.lost.get_or_init(|| cause.with_kind(ErrorKind::Device));
        first.clone()
    }
}

/// The driver's words for an error, and its name.
pub(super) fn describe(error: DriverError) -> String {
    match (error.error_string(), error.error_name()) {
        (Ok(text), Ok(name)) => format!("{} ({})", text.to_string_lossy(), name.to_string_lossy()),
        _ => format!("CUDA error {}", error.0 as u32),
    }
}
