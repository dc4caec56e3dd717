//! The stream on which calls run.

mod queue;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUfunction, CUfunction_attribute, CUresult, CUstream};
use variflow_core::Result;
use variflow_core::device::{Address, Enqueued, Fence, Stream};

use super::context::{self, Context, Previous};
use super::device::Shared;
use super::event::{Mark, PooledEvent, Progress};
use super::module::Recent;
use crate::handles::Handles;
use crate::queue::{CallState, Function, Queue};

pub(crate) struct CallStream {
    device: &'static Shared,
    context: &'static Context,
    stream: Arc<CudaStream>,
    progress: Arc<Progress>,
    /// How many marks it has had.
    marks: Cell<u64>,
    kernels: RefCell<Recent>,
    handles: Handles,
    call: CallState,
    timing: Cell<Timing>,
    lent: Cell<bool>,
    /// False once a call has lent something raw while it had scratch memory of an earlier call's.
    shares_scratch: Cell<bool>,
    /// What `end` gives back to the call's thread, which may be the program's own.
    previous: Cell<Option<Previous>>,
}

#[derive(Default)]
enum Timing {
    #[default]
    Off,
    Wanted,
    Started(Mark),
}

impl CallStream {
    pub(super) fn new(device: &'static Shared) -> Result<Self> {
        // `end` retires the device if it gets no event, so a lack of them should show here.
        drop(PooledEvent::new(device.context, false)?);
        Ok(Self {
            device,
            context: device.context,
            stream: device.context.new_stream()?,
            progress: Arc::default(),
            marks: Cell::new(0),
            kernels: RefCell::default(),
            handles: Handles::default(),
            call: CallState::default(),
            timing: Cell::default(),
            lent: Cell::new(false),
            shares_scratch: Cell::new(true),
            previous: Cell::new(None),
        })
    }

    pub(crate) fn cudarc(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    fn handle(&self) -> CUstream {
        self.stream.cu_stream()
    }

    fn mark(&self, timed: bool) -> Result<Mark> {
        let event = PooledEvent::new(self.context, timed)?;
        event.record(self.handle())?;
        self.marks.set(self.marks.get() + 1);
        Ok(Mark {
            event,
            stream: Arc::clone(&self.progress),
            position: self.marks.get(),
        })
    }

    /// Records the start of a timed call, once. A call that cannot be timed still runs.
    fn start_clock(&self) {
        self.timing.set(match self.timing.take() {
            Timing::Wanted => self.mark(true).map_or(Timing::Off, Timing::Started),
            timing => timing,
        });
    }

    /// Makes a driver call that enqueues one piece of work, or none if it fails.
    #[inline]
    fn enqueue(&self, action: &str, mut call: impl FnMut() -> CUresult) -> Result<()> {
        self.start_clock();
        // A kernel may be loaded, and get its local memory, as late as its launch.
        self.context
            .with_room(|| self.context.call(action, &mut call))
            .map_err(|error| self.call.report(error))?;
        self.call.touched.set(true);
        Ok(())
    }

    fn allow_shared_memory(&self, function: &Function, bytes: u32) -> Result<()> {
        let mut limit = function.shared_limit.lock();
        if bytes > *limit {
            let _entered = self.context.enter()?;
            let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let (handle, value) = (function.handle as CUfunction, bytes.cast_signed());
            // SAFETY: the function is loaded.
            let status = unsafe { sys::cuFuncSetAttribute(handle, attribute, value) };
            let action = format!("asking for {bytes} bytes of shared memory");
            self.context.check(&action, status.result())?;
            *limit = bytes;
        }
        Ok(())
    }
}

impl Drop for CallStream {
    fn drop(&mut self) {
        // A lost device's handles are leaked: its libraries may not survive another call.
        if let Ok(_entered) = self.context.enter() {
            self.handles.destroy();
        }
        // cudarc binds the context to destroy the stream.
        context::distrust_binding();
    }
}

impl Stream for CallStream {
    fn wait(&mut self, fence: &Fence) -> Result<()> {
        let mark = Mark::of(fence)?;
        if Arc::ptr_eq(&mark.stream, &self.progress) || mark.has_passed() {
            return Ok(());
        }
        mark.event.precede(self.handle())
    }

    fn begin(&mut self, timed: bool) {
        self.call = CallState::default();
        self.timing
            .set(if timed { Timing::Wanted } else { Timing::Off });
        self.previous.set(None);
        if !self.context.seems_current() {
            // If this fails, so will the call's first piece of work.
            let _ = self.bind();
        }
    }

    unsafe fn fill(&self, address: Address, bytes: usize, byte: u8) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.enqueue("filling memory", || unsafe {
            sys::cuMemsetD8Async(address, byte, bytes, self.handle())
        })
    }

    fn end(&mut self) -> Result<Enqueued> {
        if self.lent.take() {
            context::distrust_binding();
        }
        let start = match self.timing.take() {
            Timing::Started(start) if !self.call.warming_up.get() => Some(start),
            _ => None,
        };
        // The second try needs no timed event, and outlasts a passing lack of memory.
        let (start, done) = match self.mark(start.is_some()) {
            Ok(done) => (start, Ok(done)),
            Err(_) => (None, self.mark(false)),
        };
        if let Some(previous) = self.previous.take() {
            previous.restore();
        }
        let done = done.map_err(|error| self.context.lose(error))?;
        Ok(Enqueued {
            done: Arc::new(done),
            start: start.map(|start| Arc::new(start) as Fence),
            declined: self.call.refused.get() && !self.call.touched.get(),
        })
    }
}
