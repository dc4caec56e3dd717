//! The conjugate gradient method, from `linalg`'s components and two of its own.

use std::mem::swap;

use variflow::algorithm::{copy, fill};
use variflow::linalg::{dot, mvmult};
use variflow::{Matrix, Result, Scalar, Vector};

use super::steps::{descend, turn};

/// Why the iterations ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Converged,
    /// A step divided by zero or met a value that is not finite.
    BrokeDown,
    OutOfIterations,
}

#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub stop: Stop,
    pub iterations: usize,
    /// ‖b − A x‖ / ‖b‖, as the iterations tracked it.
    pub residual: f64,
}

/// The method's working data, which serves for any number of systems of one size.
pub struct Solver {
    residual: Vector<f64>,
    direction: Vector<f64>,
    product: Vector<f64>,
}

impl Solver {
    pub fn new(unknowns: usize) -> Self {
        Self {
            residual: Vector::zeros(unknowns),
            direction: Vector::zeros(unknowns),
            product: Vector::zeros(unknowns),
        }
    }

    /// Solves A x = b for a symmetric positive definite A, starting from zero.
    ///
    /// The host reads one scalar for each convergence test. All else stays where it was computed.
    pub fn solve(
        &mut self,
        (a, b): (&Matrix<f64>, &Vector<f64>),
        x: &mut Vector<f64>,
        tolerance: f64,
        most_iterations: usize,
    ) -> Result<Report> {
        let (r, p, q) = (&mut self.residual, &mut self.direction, &mut self.product);
        let [mut rr, mut old_rr, mut pq] = [0.0; 3].map(Scalar::new);
        fill(0.0, x);
        copy(b, r);
        copy(b, p);
        dot(r, r, &mut rr);

        let (bb, mut iterations) = (rr.get()?, 0);
        let stop = loop {
            match rr.get()? {
                rr if !rr.is_finite() => break Stop::BrokeDown,
                rr if rr <= tolerance * tolerance * bb => break Stop::Converged,
                _ if iterations == most_iterations => break Stop::OutOfIterations,
                _ => iterations += 1,
            }
            swap(&mut rr, &mut old_rr);
            mvmult(a, p, q);
            dot(p, q, &mut pq);
            descend(&old_rr, &pq, q, r, &mut rr);
            turn(&old_rr, &rr, &pq, r, p, x);
        };
        let residual = if bb == 0.0 {
            0.0
        } else {
            (rr.get()? / bb).sqrt()
        };
        Ok(Report {
            stop,
            iterations,
            residual,
        })
    }
}
