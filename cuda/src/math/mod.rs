//! NVIDIA's maths libraries, for the built-in components.
//!
//! Each function checks its shapes and enqueues on the call's stream. `T` is `f32` or `f64`. A
//! library is loaded on first use; if it is missing, or cannot take operands of this size, the
//! error lets the call move to another variant.

mod cublas;
mod cufft;
mod cusolver;
mod cusparse;
mod session;

use std::any::{TypeId, type_name};
use std::ffi::{c_int, c_void};
use std::ptr;

use variflow_core::device::Address;
use variflow_core::{Error, ErrorKind, Result};

pub use cublas::{Diagonal, Op, Side, Triangle, gemm, gemv, syrk, trsm};
pub use cufft::{Direction, fft};
pub use cusolver::potrf;
pub use cusparse::spmv;
#[cfg(feature = "driver")]
pub(crate) use {
    cublas::version as cublas_version, cufft::version as cufft_version,
    cusolver::version as cusolver_version, cusparse::version as cusparse_version,
};

/// `single` for `f32` and `double` for `f64`.
fn by_precision<T: 'static, V>(single: V, double: V) -> Result<V> {
    if TypeId::of::<T>() == TypeId::of::<f32>() {
        Ok(single)
    } else if TypeId::of::<T>() == TypeId::of::<f64>() {
        Ok(double)
    } else {
        let message = format!("NVIDIA's libraries do not take `{}`", type_name::<T>());
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}

/// A size as the libraries take it.
fn int(size: usize) -> Result<c_int> {
    size.try_into().map_err(|_| {
        let message = format!("a size of {size} is beyond the library's 32-bit interface");
        Error::new(ErrorKind::Unavailable, message).for_one_call()
    })
}

/// The stride between columns, which is at least 1 even for an empty matrix.
fn stride(rows: usize) -> Result<c_int> {
    int(rows.max(1))
}

fn pointer(address: Address) -> *mut c_void {
    ptr::without_provenance_mut(address as usize)
}

/// A coefficient, which the libraries read on the host before they return.
fn coefficient<T>(value: &T) -> *const c_void {
    ptr::from_ref(value).cast()
}

fn one<T: bytemuck::Pod>() -> Result<T> {
    let bytes = by_precision::<T, _>(bytemuck::bytes_of(&1_f32), bytemuck::bytes_of(&1_f64))?;
    Ok(*bytemuck::from_bytes(bytes))
}

fn require_shapes(agree: bool, routine: &str) -> Result<()> {
    if agree {
        return Ok(());
    }
    let message = format!("the shapes of the operands of `{routine}` do not agree");
    Err(Error::new(ErrorKind::InvalidInput, message))
}
