//! The Cholesky factorisation of a tiled matrix, as one call for each step on each tile.

mod steps;

use variflow_core::container::distributed;

use self::steps::{Step, Steps};
use crate::linalg::{Diagonal, Op, Real, Side, Triangle, gemm, potrf, syrk, trsm};
use crate::{Context, Error, ErrorKind, Matrix, Result, Task, Tiles};

/// Replaces the lower triangle of a symmetric, positive definite A with the L of L Lᵀ = A. What
/// lies above the diagonal is neither read nor changed.
///
/// It submits calls of [`potrf`](fn@potrf), [`trsm`](fn@trsm), [`syrk`](fn@syrk) and
/// [`gemm`](fn@gemm), and returns the task of the last one, which depends on all the others. If A
/// is not positive definite, that task and the tiles that depend on the pivot give a
/// [`NotPositiveDefinite`](super::NotPositiveDefinite). A matrix that is not square is an error at
/// once, and is left as it is.
///
/// ```
/// use variflow::Matrix;
/// use variflow::linalg::cholesky;
///
/// let a = Matrix::from_fn(5, 5, |row, col| (row.min(col) + 1) as f64)?;
/// let mut tiles = a.into_tiles(2)?;
/// cholesky(&mut tiles)?.wait()?;
/// assert_eq!(tiles.into_matrix()?.read_dense()?.column(0), [1.0; 5]);
/// # Ok::<(), variflow::Error>(())
/// ```
#[track_caller]
pub fn cholesky<T: Real>(a: &mut Tiles<T>) -> Result<Task<()>> {
    cholesky::call(a).submit()
}

/// The companion of [`cholesky()`], as a component has one.
#[allow(non_camel_case_types)]
#[derive(Debug)]
#[non_exhaustive]
pub struct cholesky {}

impl cholesky {
    /// Starts a factorisation that takes options.
    pub fn call<T: Real>(a: &mut Tiles<T>) -> CholeskyCall<'_, T> {
        CholeskyCall {
            a,
            variant: None,
            gpu: None,
        }
    }
}

/// A [`cholesky()`] that has not been submitted yet. Its options apply to each of its calls.
#[derive(Debug)]
#[must_use = "nothing runs until `submit`"]
pub struct CholeskyCall<'a, T> {
    a: &'a mut Tiles<T>,
    variant: Option<&'a str>,
    gpu: Option<usize>,
}

impl<'a, T: Real> CholeskyCall<'a, T> {
    /// Forces a variant that all four components have, such as `openblas`.
    pub fn variant(self, name: &'a str) -> Self {
        let variant = Some(name);
        Self { variant, ..self }
    }

    /// Runs every call on GPU number `gpu`.
    pub fn gpu(self, gpu: usize) -> Self {
        let gpu = Some(gpu);
        Self { gpu, ..self }
    }

    /// Submits the calls to the thread's current context, as [`cholesky()`] does.
    #[track_caller]
    pub fn submit(mut self) -> Result<Task<()>> {
        let (rows, cols) = (self.a.rows(), self.a.cols());
        if rows != cols {
            let message = format!("`cholesky` needs a square matrix, but this is {rows} x {cols}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let (workers, tiles) = (Context::current()?.workers(), self.a.tile_rows());
        let (steps, mut last) = (Steps::new(tiles), None);
        if distributed::is_spread(self.a) {
            for source in 0..tiles {
                for (step, priority) in steps.of_column(source) {
                    last = Some(self.submit_step(step, priority));
                }
                for row in source..tiles {
                    distributed::release(&mut self.a[(row, source)])?;
                }
            }
        } else {
            for (step, priority) in steps.in_order(workers) {
                last = Some(self.submit_step(step, priority));
            }
        }
        match last {
            Some(task) => Ok(task),
            // There are no tiles, and so no call whose task could stand for the whole.
            None => Ok(potrf(Triangle::Lower, &mut Matrix::<T>::zeros(0, 0)?, 0)),
        }
    }

    #[track_caller]
    fn submit_step(&mut self, step: Step, priority: i32) -> Task<()> {
        // Each component has a builder of its own type.
        macro_rules! submit {
            ($call:expr) => {{
                let mut call = $call.priority(priority);
                if let Some(name) = self.variant {
                    call = call.variant(name);
                }
                if let Some(gpu) = self.gpu {
                    call = call.gpu(gpu);
                }
                call.submit()
            }};
        }
        use {Op::*, Triangle::Lower};
        match step {
            Step::Potrf { col } => {
                let offset = col * self.a.tile_size();
                submit!(potrf::call(Lower, &mut self.a[(col, col)], offset))
            }
            Step::Trsm { row, col } => {
                let ([l], b) = self.a.lend([(col, col)], (row, col));
                let (side, diagonal) = (Side::Right, Diagonal::Stored);
                submit!(trsm::call(side, Lower, Transposed, diagonal, T::ONE, l, b))
            }
            Step::Syrk { col, source } => {
                let ([a], c) = self.a.lend([(col, source)], (col, col));
                submit!(syrk::call(Lower, Plain, -T::ONE, a, T::ONE, c))
            }
            Step::Gemm { row, col, source } => {
                let ([a, b], c) = self.a.lend([(row, source), (col, source)], (row, col));
                submit!(gemm::call(Plain, Transposed, -T::ONE, a, b, T::ONE, c))
            }
        }
    }
}
