//! Solves A x = (1, ..., 1) by conjugate gradient. On a GPU, the matrix is uploaded once.
//!
//! `cargo run --release --example conjugate_gradient -- [FILE | --poisson SIDE]`

pub(crate) mod poisson;
pub(crate) mod solver;
pub(crate) mod steps;

use std::error::Error;
use std::ffi::OsString;
use std::process::ExitCode;

use variflow::linalg::{axpy, mvmult, norm};
use variflow::{Matrix, Scalar, Vector, matrix_market};

use self::poisson::poisson;
use self::solver::{Report, Solver, Stop};

const USAGE: &str = "usage: conjugate_gradient [FILE | --poisson SIDE], with SIDE up to 4096";
const TOLERANCE: f64 = 1e-8;

fn main() -> ExitCode {
    match run(&Vec::from_iter(std::env::args_os().skip(1))) {
        Ok(summary) => println!("{summary}"),
        Err(error) => {
            eprintln!("conjugate_gradient: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

pub(crate) fn run(arguments: &[OsString]) -> Result<String, Box<dyn Error>> {
    let a = match arguments {
        [] => poisson(300)?,
        [flag, side] if flag == "--poisson" => {
            let side = side.to_str().and_then(|side| side.parse().ok());
            poisson(side.filter(|&side| side <= 4096).ok_or(USAGE)?)?
        }
        [file] if !file.to_string_lossy().starts_with('-') => matrix_market::read(file)?,
        _ => return Err(USAGE.into()),
    };
    let (rows, cols) = (a.rows(), a.cols());
    if rows != cols {
        return Err(format!("the matrix is {rows} x {cols}, not square").into());
    }
    let (b, mut x) = (Vector::from(vec![1.0; rows]), Vector::zeros(rows));
    // Exact arithmetic would need at most `rows`.
    let most_iterations = (10 * rows).min(20_000);
    let Report {
        stop,
        iterations,
        residual,
    } = Solver::new(rows).solve((&a, &b), &mut x, TOLERANCE, most_iterations)?;

    let failure = match stop {
        Stop::BrokeDown => format!("broke down in iteration {iterations}"),
        Stop::OutOfIterations => {
            format!("did not converge in {iterations} iterations (residual {residual:.1e})")
        }
        Stop::Converged => match true_residual(&a, &x, &b)? {
            residual if residual <= 100.0 * TOLERANCE => {
                return Ok(format!(
                    "{rows} unknowns: converged in {iterations} iterations (residual {residual:.1e})"
                ));
            }
            residual => format!("did not converge: rounding left a residual of {residual:.1e}"),
        },
    };
    Err(
        format!("{failure}; is the matrix symmetric positive definite, and well conditioned?")
            .into(),
    )
}

/// ‖A x − b‖ / ‖b‖ for a `b` of ones. The residual that the iterations track can drift from it.
fn true_residual(a: &Matrix<f64>, x: &Vector<f64>, b: &Vector<f64>) -> variflow::Result<f64> {
    let (mut difference, mut length) = (Vector::zeros(b.len()), Scalar::new(0.0));
    mvmult(a, x, &mut difference);
    axpy(-1.0, b, &mut difference);
    norm(&difference, &mut length);
    Ok(length.get()? / (b.len().max(1) as f64).sqrt())
}
