//! One call's use of one library: its handle, its errors, and the memory that it takes for itself.

use std::ffi::{c_int, c_void};
use std::hash::BuildHasher;
use std::ptr;

use variflow_core::{Error, ErrorKind, Result};

use crate::handles::{Destroy, Handle, Status};
use crate::library::precede_destructors;
use crate::queue::Queue;

const MIB: usize = 1 << 20;

/// How many shapes a stream remembers.
const MOST_SHAPES: usize = 4096;

/// How a library reports failure.
pub(super) struct Statuses {
    pub library: &'static str,
    /// The statuses from 1 on, in words; empty where a number is unused.
    pub names: &'static [&'static str],
    pub out_of_memory: Status,
    /// Those that it also gives when it cannot allocate: "not initialised" and "internal error".
    pub vague: [Status; 2],
}

/// How a library's handle is made and destroyed.
pub(super) struct Lifecycle {
    /// Its place among a stream's handles.
    pub slot: usize,
    pub create: unsafe extern "C" fn(*mut Handle) -> Status,
    pub set_stream: unsafe extern "C" fn(Handle, *mut c_void) -> Status,
    pub destroy: Destroy,
}

pub(super) struct Session<'a> {
    pub queue: &'a dyn Queue,
    statuses: &'static Statuses,
}

impl<'a> Session<'a> {
    /// The libraries go by the thread's current context, so this binds it until the call ends.
    pub fn start(queue: &'a dyn Queue, statuses: &'static Statuses) -> Result<Self> {
        queue.bind()?;
        Ok(Self { queue, statuses })
    }

    pub fn handle(&self, lifecycle: Lifecycle) -> Result<Handle> {
        let slot = &self.queue.handles().libraries[lifecycle.slot];
        if let Some((handle, _)) = slot.get() {
            return Ok(handle);
        }
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local, and the stream outlives the handle.
        unsafe {
            self.set_up("starting", || (lifecycle.create)(&mut handle))?;
            let set_stream = || (lifecycle.set_stream)(handle, self.queue.raw());
            if let Err(error) = self.set_up("choosing a stream", set_stream) {
                self.discard(|| (lifecycle.destroy)(handle));
                return Err(error);
            }
        }
        slot.set(Some((handle, lifecycle.destroy)));
        precede_destructors();
        Ok(handle)
    }

    /// Destroys something, unless the device is lost: a library may not survive that.
    pub fn discard(&self, destroy: impl FnOnce() -> Status) {
        if self.queue.loss().is_none() {
            destroy();
        }
    }

    /// Takes a step that enqueues nothing, and again with more room if it lacks memory. If it
    /// fails and the device still works, another variant may run.
    fn set_up(&self, action: &str, mut step: impl FnMut() -> Status) -> Result<()> {
        let mut step = || self.check(action, step(), ErrorKind::Unavailable);
        self.queue.with_room(&mut step)
    }

    /// [`set_up`](Self::set_up) for a step that depends on the operands, so that a refusal holds
    /// for this call alone.
    pub fn prepare(&self, action: &str, step: impl FnMut() -> Status) -> Result<()> {
        self.set_up(action, step).map_err(Error::for_one_call)
    }

    /// Runs a routine that enqueues work, and may have enqueued some even if it fails.
    ///
    /// `shape` has the sizes and options by which it chooses kernels. It loads each when it first
    /// needs it, so room is made before every new shape.
    pub fn enqueue(
        &self,
        name: &str,
        routine: *const (),
        shape: &[c_int],
        call: impl FnOnce() -> Status,
    ) -> Result<()> {
        let mut shapes = self.queue.handles().shapes.borrow_mut();
        let shape = shapes.hasher().hash_one((routine.addr(), shape));
        let is_new = !shapes.contains(&shape);
        if is_new {
            self.make_room(name)?;
        }
        let mut warm = self.queue.handles().warm.borrow_mut();
        let is_first = !warm.contains(&routine.addr());
        if is_first {
            warm.push(routine.addr());
            self.queue.call().warming_up.set(true);
        }
        self.queue.start_work();
        let status = call();
        if is_first {
            precede_destructors();
        }
        self.check(name, status, ErrorKind::Device)?;
        if is_new {
            if shapes.len() == MOST_SHAPES {
                shapes.clear();
            }
            shapes.insert(shape);
        }
        Ok(())
    }

    /// Frees memory for a routine's kernels, or fails while the call can still move on.
    fn make_room(&self, name: &str) -> Result<()> {
        let facts = self.queue.facts();
        // The system makes room for an integrated GPU.
        if facts.is_integrated || self.scarce_memory().is_none() {
            return Ok(());
        }
        self.queue.restore_reserve();
        let least = (facts.memory / 64 / MIB).min(64) * MIB;
        self.queue.with_room(&mut || match self.queue.free_memory() {
            Some(free) if free < least => {
                let (gpu, library) = (facts.ordinal, self.statuses.library);
                let message = format!(
                    "GPU {gpu} is out of memory: {library} ({name}) may need {least} bytes, and \
                     {free} are free"
                );
                Err(Error::new(ErrorKind::OutOfMemory, message))
            }
            _ => Ok(()),
        })
    }

    /// [`enqueue`](Self::enqueue) for a routine that reads nothing that it writes, and so can run
    /// again with more room if it lacks memory.
    pub fn enqueue_repeatable(
        &self,
        name: &str,
        routine: *const (),
        call: impl Fn() -> Status,
    ) -> Result<()> {
        self.queue
            .with_room(&mut || self.enqueue(name, routine, &[], &call))
    }

    /// The error for a status, which is of `kind` unless memory is short or the device is lost.
    pub fn check(&self, action: &str, status: Status, mut kind: ErrorKind) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // A library hides the driver's error behind one of its own.
        self.queue.examine();
        if let Some(cause) = self.queue.loss() {
            return Err(cause);
        }
        let Statuses {
            library,
            names,
            out_of_memory,
            vague,
        } = *self.statuses;
        let name = names
            .get(status.unsigned_abs() as usize - 1)
            .filter(|name| !name.is_empty());
        let (gpu, name) = (self.queue.facts().ordinal, name.unwrap_or(&"unknown error"));
        let mut message =
            format!("{library} failed on GPU {gpu} ({action}): {name} (status {status})");
        if status == out_of_memory {
            kind = ErrorKind::OutOfMemory;
        } else if vague.contains(&status)
            && let Some(free) = self.scarce_memory()
        {
            kind = ErrorKind::OutOfMemory;
            message += &format!(", probably out of memory: {free} bytes are free");
        }
        Err(Error::new(kind, message))
    }

    /// The free bytes, if they are few. A full pool still leaves its reserve, so the bound is at
    /// least twice that.
    fn scarce_memory(&self) -> Option<usize> {
        let little = (self.queue.facts().memory / 8).clamp(512 * MIB, 2048 * MIB);
        self.queue.free_memory().filter(|&free| free < little)
    }
}
