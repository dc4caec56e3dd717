//! Generates the skeletons' kernels, and launches them.

mod each;
mod reduce;
mod stencil;

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

pub use each::*;
pub use reduce::{fits_reduction, map_reduce, zip_map_reduce};
pub use stencil::stencil;

use crate::gpu::Gpu;
use crate::skeleton::Elemental;
use crate::skeleton::elemental::{BOUND_WORDS, MOST_SCALARS, Program};
use crate::{Error, ErrorKind, Result};

type Bound = [u64; BOUND_WORDS];

/// Stands for an array that a kernel does not use.
pub const UNUSED: u64 = 0;

/// Whether a kernel can take the function `F` and elements of these sizes.
pub fn fits<F: Elemental>(element_sizes: &[usize]) -> bool {
    size_of::<F>() <= size_of::<Bound>()
        && F::SCALARS <= MOST_SCALARS
        && !element_sizes.contains(&0)
}

/// The program of kind `kind` for the functions `F`, which is generated once.
fn cached<F: 'static>(
    kind: &'static str,
    generate: impl FnOnce() -> Result<Program>,
) -> Result<&'static Program> {
    static PROGRAMS: Mutex<BTreeMap<(TypeId, &str), &Program>> = Mutex::new(BTreeMap::new());
    let mut programs = PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (TypeId::of::<F>(), kind);
    if let Some(program) = programs.get(&key) {
        return Ok(program);
    }
    let program = Box::leak(Box::new(generate()?));
    Ok(programs.entry(key).or_insert(program))
}

/// The bound values that `write` appends. Generating their program has checked that they fit.
fn bound(write: impl FnOnce(&mut Vec<u8>)) -> Bound {
    let (mut bytes, mut bound) = (Vec::new(), [0; BOUND_WORDS]);
    write(&mut bytes);
    bytemuck::bytes_of_mut(&mut bound)[..bytes.len()].copy_from_slice(&bytes);
    bound
}

/// Gives `launch` the address of a flag for faults. Only a program that may fault has one, and is
/// waited for: calls that depend on this one must not be enqueued if it failed.
fn watching(gpu: &Gpu, program: &Program, launch: impl FnOnce(u64) -> Result<()>) -> Result<()> {
    if !program.may_fault {
        return launch(UNUSED);
    }
    let mut flag = gpu.scratch::<u32>(1)?;
    flag.zero()?;
    launch(flag.as_mut_ptr().addr() as u64)?;
    match flag.as_slice().to_vec()?[..] {
        [0] => Ok(()),
        _ => Err(Error::new(
            ErrorKind::Panic,
            "an elemental function panicked on the GPU: it divided by zero, overflowed in a \
             division, indexed past an array's end, or gave `clamp` bounds that are out of order",
        )),
    }
}

#[cfg(test)]
mod tests;
