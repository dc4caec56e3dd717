//! Conjugate gradient with an incomplete LU preconditioner, whose set-up is a task.
//!
//! The set-up writes a sparse matrix's values, and returns an index of its own. It runs beside the
//! solve that has no preconditioner, and only the calls that use it wait for it.
//!
//! `cargo run --release --example preconditioner`

use std::mem::swap;

use variflow::linalg::{axpy_scalar, aypx_scalar, divide, dot, mvmult};
use variflow::prelude::*;
use variflow::{Error, Result};

/// For each row, the index of its diagonal element among the stored values.
type Diagonal = Vec<usize>;

/// L and U in the pattern of A, with L's diagonal of ones left out.
#[derive(Operand)]
pub(crate) struct Ilu {
    factors: Matrix<f64>,
    diagonal: Object<Diagonal>,
}

impl Ilu {
    /// Returns before the factors are there. If there are none, what uses them has the error.
    pub(crate) fn new(a: &Matrix<f64>) -> Self {
        let mut factors = a.clone();
        let diagonal = factorise::call(&mut factors).submit_as_object();
        Self { factors, diagonal }
    }
}

/// Gaussian elimination that drops whatever falls outside the pattern.
#[component(requires = a.rows() == a.cols())]
fn factorise(a: &mut Matrix<f64>) -> Diagonal {
    #[variant]
    #[flow(RW)]
    fn serial(a: CsrMut<f64>) -> Result<Diagonal> {
        let (offsets, columns, mut diagonal) = (a.offsets(), a.columns(), Diagonal::new());
        let (rows, values) = (a.rows(), a.into_values());
        let span = |row: usize| offsets[row] as usize..offsets[row + 1] as usize;
        for row in 0..rows {
            let find = |col| Some(span(row).start + columns[span(row)].binary_search(&col).ok()?);
            for at in span(row).take_while(|&at| (columns[at] as usize) < row) {
                let above = columns[at] as usize;
                values[at] /= values[diagonal[above]];
                for from in diagonal[above] + 1..span(above).end {
                    if let Some(to) = find(columns[from]) {
                        values[to] -= values[at] * values[from];
                    }
                }
            }
            let pivot = find(row as u32).filter(|&at| values[at] != 0.0);
            diagonal.push(pivot.ok_or_else(|| Error::other(format!("row {row} has no pivot")))?);
        }
        Ok(diagonal)
    }
}

/// z ← (L U)⁻¹ r or, with no preconditioner, z ← r.
#[component(requires = r.len() == z.len(), class = ilu.is_some())]
fn precondition(ilu: Option<&Ilu>, r: &Vector<f64>, z: &mut Vector<f64>) {
    #[variant]
    #[flow(R, R, W)]
    fn serial(ilu: Option<(Csr<f64>, &Diagonal)>, r: &[f64], z: &mut [f64]) {
        z.copy_from_slice(r);
        let Some((lu, diagonal)) = ilu else { return };
        let (offsets, columns, values) = (lu.offsets(), lu.columns(), lu.values());
        let sum = |z: &[f64], from, to| -> f64 {
            let terms = (from..to).map(|at: usize| values[at] * z[columns[at] as usize]);
            terms.sum()
        };
        for (row, &at) in diagonal.iter().enumerate() {
            z[row] -= sum(z, offsets[row] as usize, at);
        }
        for (row, &at) in diagonal.iter().enumerate().rev() {
            z[row] = (z[row] - sum(z, at + 1, offsets[row + 1] as usize)) / values[at];
        }
    }
}

/// Solves A x = b for a symmetric positive definite A. Gives x and the number of iterations.
pub(crate) fn solve(
    a: &Matrix<f64>,
    b: &Vector<f64>,
    ilu: Option<&Ilu>,
) -> Result<(Vector<f64>, usize)> {
    let [mut x, mut z, mut p, mut q] = [b.len(); 4].map(Vector::zeros);
    let [mut rz, mut old_rz, mut pq, mut step] = [1.0; 4].map(Scalar::new);
    let (mut r, mut goal) = (b.clone(), None);
    for iteration in 0..=10 * b.len() {
        swap(&mut rz, &mut old_rz);
        precondition(ilu, &r, &mut z);
        dot(&r, &z, &mut rz);
        let left = rz.get()?;
        if left <= *goal.get_or_insert(1e-20 * left) {
            return Ok((x, iteration));
        }
        divide(1.0, &rz, &old_rz, &mut step);
        aypx_scalar(&step, &z, &mut p);
        mvmult(a, &p, &mut q);
        dot(&p, &q, &mut pq);
        divide(1.0, &rz, &pq, &mut step);
        axpy_scalar(&step, &p, &mut x);
        divide(-1.0, &rz, &pq, &mut step);
        axpy_scalar(&step, &q, &mut r);
    }
    Err(Error::other("the iterations did not converge"))
}

/// The five-point Laplacian on a square grid.
pub(crate) fn laplacian(side: usize) -> Result<Matrix<f64>> {
    let distance =
        |i: usize, j: usize| (i / side).abs_diff(j / side) + (i % side).abs_diff(j % side);
    let element = |i, j| *[4.0, -1.0].get(distance(i, j)).unwrap_or(&0.0);
    Matrix::from_fn(side * side, side * side, element)?.to_csr()
}

fn main() -> Result<()> {
    let a = laplacian(40)?;
    let b = Vector::from_iter((0..a.rows()).map(|row| (row % 7) as f64));
    let ilu = Ilu::new(&a);
    let (plain, preconditioned) = (solve(&a, &b, None)?.1, solve(&a, &b, Some(&ilu))?.1);
    println!("{plain} iterations without a preconditioner, and {preconditioned} with ILU(0)");
    Ok(())
}
