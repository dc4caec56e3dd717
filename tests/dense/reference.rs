//! Matrices of `f64` and plain loops over them, to judge the components by.

use fastrand::Rng;
use variflow::linalg::{NotPositiveDefinite, Op, Real, Triangle};
use variflow::{Error, Matrix};

/// Column-major, like a dense `Matrix`.
#[derive(Clone, Debug)]
pub struct Plain {
    rows: usize,
    cols: usize,
    values: Vec<f64>,
}

impl Plain {
    pub fn from_fn(rows: usize, cols: usize, mut element: impl FnMut(usize, usize) -> f64) -> Self {
        let values = (0..rows * cols)
            .map(|i| element(i % rows, i / rows))
            .collect();
        Self { rows, cols, values }
    }

    /// Multiples of 1/64 in [-1, 1], which `f32` holds exactly.
    pub fn random(random: &mut Rng, rows: usize, cols: usize) -> Self {
        Self::from_fn(rows, cols, |_, _| f64::from(random.i8(-64..=64)) / 64.0)
    }

    /// Symmetric, with a diagonal that outweighs the rest of its row.
    pub fn positive_definite(random: &mut Rng, order: usize) -> Self {
        let noise = Self::random(random, order, order);
        noise.map(|row, col, _| match row == col {
            true => order as f64 + 1.0,
            false => noise.at(row.max(col), row.min(col)),
        })
    }

    pub fn read<T: Real>(matrix: &Matrix<T>) -> Self {
        let matrix = matrix.read_dense().unwrap();
        Self::from_fn(matrix.rows(), matrix.cols(), |row, col| {
            matrix[(row, col)].to_f64()
        })
    }

    pub fn matrix<T: Real>(&self) -> Matrix<T> {
        Matrix::from_fn(self.rows, self.cols, |row, col| {
            T::from_f64(self.at(row, col))
        })
        .unwrap()
    }

    pub fn at(&self, row: usize, col: usize) -> f64 {
        self.values[col * self.rows + row]
    }

    pub fn map(&self, element: impl Fn(usize, usize, f64) -> f64) -> Self {
        Self::from_fn(self.rows, self.cols, |row, col| {
            element(row, col, self.at(row, col))
        })
    }

    pub fn with(&self, op: Op) -> Self {
        match op {
            Op::Plain => self.clone(),
            _ => Self::from_fn(self.cols, self.rows, |row, col| self.at(col, row)),
        }
    }

    /// The same in `triangle`, and `filler` outside it.
    pub fn only(&self, triangle: Triangle, filler: f64) -> Self {
        self.map(|row, col, value| match triangle {
            Triangle::Lower if row < col => filler,
            Triangle::Upper if row > col => filler,
            _ => value,
        })
    }

    pub fn times(&self, other: &Self) -> Self {
        assert_eq!(self.cols, other.rows);
        let (rows, depth) = (self.with(Op::Transposed), self.cols);
        Self::from_fn(self.rows, other.cols, |row, col| {
            let (x, y) = (&rows.values[row * depth..], &other.values[col * depth..]);
            // The cheapest loop in an unoptimised build.
            let (mut sum, mut i) = (0.0, 0);
            while i < depth {
                sum += x[i] * y[i];
                i += 1;
            }
            sum
        })
    }

    /// Allows the rounding of a stable computation in `T`. NaN matches only NaN.
    #[track_caller]
    pub fn assert_near<T: Real>(&self, expected: &Self, case: &str) {
        assert_eq!(
            (self.rows, self.cols),
            (expected.rows, expected.cols),
            "{case}"
        );
        let largest = expected
            .values
            .iter()
            .fold(1.0, |most, x| x.abs().max(most));
        let tolerance = 32.0 * T::EPSILON.to_f64() * largest;
        for (i, (found, wanted)) in self.values.iter().zip(&expected.values).enumerate() {
            assert!(
                (found - wanted).abs() <= tolerance || found.is_nan() && wanted.is_nan(),
                "{case}: ({}, {}) is {found}, not {wanted}",
                i % self.rows,
                i / self.rows,
            );
        }
    }

    /// `self` holds a factor of `a` in `triangle`, and `filler` outside it.
    #[track_caller]
    pub fn assert_factor_of<T: Real>(&self, a: &Self, triangle: Triangle, filler: f64, case: &str) {
        self.assert_near::<T>(&self.only(triangle, filler), case);
        let l = self.only(triangle, 0.0).with(match triangle {
            Triangle::Lower => Op::Plain,
            Triangle::Upper => Op::Transposed,
        });
        assert!((0..l.rows).all(|i| l.at(i, i) > 0.0), "{case}");
        l.times(&l.with(Op::Transposed)).assert_near::<T>(a, case);
    }
}

/// Fills what a call must neither read nor change.
pub const UNUSED: f64 = f64::NAN;

#[track_caller]
pub fn pivot_of(error: &Error) -> usize {
    let failure = error.downcast_ref::<NotPositiveDefinite>();
    failure.unwrap_or_else(|| panic!("{error}")).pivot()
}
