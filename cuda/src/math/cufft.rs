//! cuFFT. Plans keep no work area of their own, so that it counts against the memory limit.

use std::ffi::{c_int, c_void};

use bytemuck::Pod;
use variflow_core::{Error, ErrorKind, Result};

use super::session::{Session, Statuses};
use super::{by_precision, int, pointer};
use crate::gpu::Gpu;
use crate::handles::Plan;
use crate::library::{Search, Version, functions, version_from};
use crate::view::GpuSliceMut;

const CUFFT: Search = Search {
    title: "cuFFT",
    stem: "cufft",
    majors: [12, 11],
};

#[rustfmt::skip]
const STATUSES: Statuses = Statuses {
    library: CUFFT.title,
    names: &[
        "invalid plan", "out of memory", "invalid type", "invalid value", "internal error",
        "execution failed", "not initialised", "invalid size", "unaligned data", "",
        "invalid device", "", "no workspace", "not implemented", "", "not supported",
    ],
    out_of_memory: 2,
    vague: [7, 5],
};

const C2C: c_int = 0x29;
const Z2Z: c_int = 0x69;
/// How many plans a stream keeps. Each holds tables on the device.
const MOST_PLANS: usize = 16;

functions! {
    struct Cufft in CUFFT;
    fn cufftGetProperty(property: c_int, value: *mut c_int);
    fn cufftCreate(plan: *mut c_int);
    fn cufftDestroy(plan: c_int);
    fn cufftSetAutoAllocation(plan: c_int, automatic: c_int);
    fn cufftMakePlan1d(plan: c_int, length: c_int, kind: c_int, batch: c_int, work_bytes: *mut usize);
    fn cufftSetStream(plan: c_int, stream: *mut c_void);
    fn cufftSetWorkArea(plan: c_int, work: *mut c_void);
    fn cufftExecC2C | cufftExecZ2Z(plan: c_int, from: *mut c_void, to: *mut c_void, direction: Direction);
}

/// The sign of a transform's exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Direction {
    /// Negative.
    Forward = -1,
    /// Positive. The result is not divided by the length.
    Inverse = 1,
}

/// The stream's plan for this transform, which is made if need be.
fn find_plan(session: &Session<'_>, length: c_int, kind: c_int) -> Result<Plan> {
    let mut plans = session.queue.handles().plans.borrow_mut();
    let wanted = |plan: &Plan| (plan.length, plan.kind) == (length, kind);
    if let Some(index) = plans.iter().position(wanted) {
        plans[index..].rotate_left(1);
    } else {
        if plans.len() == MOST_PLANS {
            // An enqueued transform may still need the plan's tables.
            session.queue.synchronize()?;
            let oldest = plans.remove(0);
            // SAFETY: it is this plan's destructor, and the plan has been taken.
            unsafe { (oldest.destroy)(oldest.handle) };
        }
        session.queue.with_room(&mut || {
            plans.push(make_plan(session, length, kind)?);
            Ok(())
        })?;
    }
    Ok(plans[plans.len() - 1])
}

fn make_plan(session: &Session<'_>, length: c_int, kind: c_int) -> Result<Plan> {
    let cufft = Cufft::get()?;
    let check = |status| session.check("planning", status, ErrorKind::Unavailable);
    let (make, mut handle, mut work_bytes) = (cufft.cufftMakePlan1d, 0, 0);
    session.queue.call().warming_up.set(true);
    // SAFETY: the pointers are to locals, and the stream outlives the plan.
    unsafe {
        check((cufft.cufftCreate)(&mut handle))?;
        check((cufft.cufftSetAutoAllocation)(handle, 0))
            .and_then(|()| {
                check(make(handle, length, kind, 1, &mut work_bytes)).map_err(Error::for_one_call)
            })
            .and_then(|()| check((cufft.cufftSetStream)(handle, session.queue.raw())))
            .inspect_err(|_| session.discard(|| (cufft.cufftDestroy)(handle)))?;
    }
    Ok(Plan {
        length,
        kind,
        handle,
        work_bytes,
        destroy: cufft.cufftDestroy,
    })
}

pub(crate) fn version() -> Result<Version> {
    Ok(version_from(Cufft::get()?.cufftGetProperty))
}

/// Transforms complex numbers, each a real and an imaginary part, in place.
pub fn fft<T: Pod>(gpu: &Gpu, direction: Direction, data: GpuSliceMut<'_, [T; 2]>) -> Result<()> {
    if data.len() <= 1 {
        return Ok(());
    }
    gpu.attempt(|| {
        let (cufft, length) = (Cufft::get()?, int(data.len())?);
        let (kind, run) =
            by_precision::<T, _>((C2C, cufft.cufftExecC2C), (Z2Z, cufft.cufftExecZ2Z))?;
        let session = Session::start(gpu.queue(), &STATUSES)?;
        let plan = find_plan(&session, length, kind)?;
        if plan.work_bytes > 0 {
            let work = pointer(gpu.scratch::<u8>(plan.work_bytes)?.whole.address);
            // SAFETY: the plan is alive, and the area has the size that it asked for.
            let set = || unsafe { (cufft.cufftSetWorkArea)(plan.handle, work) };
            session.prepare("setting a work area", set)?;
        }
        let data = pointer(data.whole.address);
        let shape = [direction as _, length];
        // SAFETY: the plan is for `T` and this length.
        session.enqueue("transforming", run as _, &shape, || unsafe {
            run(plan.handle, data, data, direction)
        })
    })
}
