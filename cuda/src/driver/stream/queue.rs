//! The stream as a running variant uses it.

use std::ffi::c_void;
use std::ptr;
use std::sync::Weak;

use cudarc::driver::sys;
use variflow_core::device::{Address, Event};
use variflow_core::{Error, Result};

use super::CallStream;
use crate::handles::Handles;
use crate::queue::{CallState, Code, Facts, Function, Queue, Shape};

impl Queue for CallStream {
    fn facts(&self) -> &Facts {
        &self.context.facts
    }

    fn call(&self) -> &CallState {
        &self.call
    }

    fn handles(&self) -> &Handles {
        &self.handles
    }

    fn raw(&self) -> *mut c_void {
        self.handle().cast()
    }

    fn bind(&self) -> Result<()> {
        let previous = self.context.enter()?.stay();
        self.previous.set(self.previous.get().or(Some(previous)));
        Ok(())
    }

    fn examine(&self) {
        self.context.examine();
    }

    fn loss(&self) -> Option<Error> {
        self.context.primary().err()
    }

    fn free_memory(&self) -> Option<usize> {
        self.context.free_memory()
    }

    fn with_room(&self, step: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.context.with_room(step)
    }

    fn restore_reserve(&self) {
        if let Some(pool) = self.context.pool.get().and_then(Weak::upgrade) {
            pool.restore_reserve();
        }
    }

    fn shares_scratch(&self) -> bool {
        self.shares_scratch.get() && !self.lent.get()
    }

    fn start_work(&self) {
        self.start_clock();
        self.call.touched.set(true);
    }

    fn lend(&self) {
        if !self.lent.replace(true) {
            // If this fails the device is lost, and the foreign code's own calls will say so.
            let _ = self.bind();
            // Foreign code may use scratch memory on another stream. This waits only once.
            if self.call.has_shared_scratch.get() {
                self.shares_scratch.set(false);
                self.call.warming_up.set(true);
                let _ = self.synchronize();
            }
            self.start_work();
        }
    }

    fn function(&self, code: Code<'_>, name: &str) -> Result<&'static Function> {
        if let Some(function) = self.kernels.borrow().get(code, name) {
            return Ok(function);
        }
        self.call.warming_up.set(true);
        let function = self.device.modules.function(code, name)?;
        self.kernels.borrow_mut().insert(code, name, function);
        Ok(function)
    }

    unsafe fn launch(
        &self,
        function: &Function,
        shape: &Shape,
        arguments: *mut *mut c_void,
    ) -> Result<()> {
        let Shape {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            shared_bytes,
        } = *shape;
        if shared_bytes > 0 {
            self.allow_shared_memory(function, shared_bytes)?;
        }
        let (kernel, stream) = (function.handle as sys::CUfunction, self.handle());
        // SAFETY: the caller vouches for the kernel and its arguments.
        self.enqueue("launching a kernel", || unsafe {
            let extra = ptr::null_mut();
            sys::cuLaunchKernel(
                kernel,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_bytes,
                stream,
                arguments,
                extra,
            )
        })
    }

    unsafe fn copy(&self, from: Address, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        self.enqueue("copying on the device", || unsafe {
            sys::cuMemcpyDtoDAsync_v2(to, from, bytes, self.handle())
        })
    }

    unsafe fn copy_low_halves(&self, from: Address, to: Address, count: usize) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        self.device.uploads.with(None, |channel, stream| unsafe {
            channel.copy_low_halves(stream, from, to, count)
        })
    }

    unsafe fn zero(&self, address: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.enqueue("zeroing memory", || unsafe {
            sys::cuMemsetD8Async(address, 0, bytes, self.handle())
        })
    }

    unsafe fn read(&self, from: Address, to: &mut [u8]) -> Result<()> {
        self.start_clock();
        // SAFETY: the caller vouches for the range, and this stream is after all who write it.
        self.device
            .downloads
            .with(Some(self.handle()), |channel, stream| unsafe {
                channel.download(stream, from, to)
            })
    }

    unsafe fn write(&self, from: &[u8], to: Address) -> Result<()> {
        self.start_work();
        // SAFETY: the caller vouches for the range, and this stream is after all who use it.
        self.device
            .uploads
            .with(Some(self.handle()), |channel, stream| unsafe {
                channel.upload(stream, from, to)
            })
    }

    fn synchronize(&self) -> Result<()> {
        // With no event, nothing is known of the stream's work.
        let mark = self.mark(false).map_err(|error| self.context.lose(error))?;
        mark.wait()
    }

    fn synchronize_device(&self) -> Result<()> {
        self.bind()?;
        // SAFETY: the context is current.
        let status = unsafe { sys::cuCtxSynchronize() };
        // Foreign work may still be running on the call's memory, so no failure is a passing one.
        let waited = self.context.check("running enqueued work", status.result());
        waited.map_err(|error| self.context.lose(error))
    }
}
