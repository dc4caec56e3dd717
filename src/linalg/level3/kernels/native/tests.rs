//! The public tests reach only the widest instruction set, so these compare the narrower ones,
//! and sizes beyond one cache block, with plain loops.

use super::{Lanes, Native};
use crate::linalg::level3::kernels::{Block, BlockMut, Kernels, Triangular};
use crate::linalg::{Diagonal, Op, Triangle};
use crate::simd::Arch;

fn instruction_sets() -> [Native; 3] {
    let second_widest = || Arch::all().take(2).last().unwrap();
    [
        Native(Arch::widest),
        Native(second_widest),
        Native(|| Arch::Portable),
    ]
}

/// Small integers keep every sum exact.
fn integers<T: Lanes>(random: &mut fastrand::Rng, len: usize) -> Vec<T> {
    (0..len)
        .map(|_| T::from_f64(random.i8(-3..=3).into()))
        .collect()
}

fn laid_out<T: Copy>(values: &[T], rows: usize, cols: usize, op: Op) -> Block<'_, T> {
    let (rows, cols) = op.shape(rows, cols);
    Block::new(values, rows, cols).with(op)
}

fn dot<T: Lanes>(a: Block<T>, b: Block<T>, row: usize, col: usize) -> T {
    (0..a.cols()).map(|k| a.get(row, k) * b.get(k, col)).sum()
}

fn products<T: Lanes>(kernels: &Native) {
    let random = &mut fastrand::Rng::with_seed(1);
    let (alpha, beta) = (T::from_f64(2.0), T::from_f64(-3.0));
    for (m, n, k) in [
        (1, 1, 1),
        (48, 11, 9),
        (37, 13, 300),
        (9, 59, 300),
        (270, 7, 70),
        (3, 1543, 12),
    ] {
        for op in [Op::Plain, Op::Transposed] {
            let [a, b, old] = [m * k, k * n, m * n].map(|len| integers::<T>(random, len));
            let (a, b, mut c) = (laid_out(&a, m, k, op), laid_out(&b, k, n, op), old.clone());
            kernels
                .gemm(alpha, a, b, beta, BlockMut::new(&mut c, m, n))
                .unwrap();
            for (i, (&value, &old)) in c.iter().zip(&old).enumerate() {
                assert_eq!(
                    value,
                    alpha * dot(a, b, i % m, i / m) + beta * old,
                    "{m} {n} {k}"
                );
            }
        }
    }
}

fn symmetric_products<T: Lanes>(kernels: &Native, n: usize, k: usize) {
    let random = &mut fastrand::Rng::with_seed(2);
    let [a, old] = [n * k, n * n].map(|len| integers::<T>(random, len));
    let a = Block::new(&a, n, k);
    for op in [Op::Plain, Op::Transposed] {
        let mut values = old.clone();
        let c = BlockMut::new(&mut values, n, n);
        let mut c = if op == Op::Transposed {
            c.transposed()
        } else {
            c
        };
        kernels.syrk(T::ONE, a, T::ONE, c.reborrow()).unwrap();
        for (row, col) in (0..n * n).map(|i| (i % n, i / n)) {
            let added = if row >= col {
                dot(a, a.transposed(), row, col)
            } else {
                T::ZERO
            };
            assert_eq!(
                c.view().get(row, col),
                laid_out(&old, n, n, op).get(row, col) + added
            );
        }
    }
}

fn substitutions<T: Lanes>(kernels: &Native) {
    let random = &mut fastrand::Rng::with_seed(3);
    for (m, n) in [(1, 1), (67, 11), (5, 141)] {
        for triangle in [Triangle::Lower, Triangle::Upper] {
            let [mut a, x] = [n * n, m * n].map(|len| integers::<T>(random, len));
            for (i, value) in a.iter_mut().enumerate() {
                if i % n == i / n {
                    *value = T::from_f64(2.0);
                } else if (i % n > i / n) != (triangle == Triangle::Lower) {
                    *value = T::ZERO;
                }
            }
            let block = Block::new(&a, n, n);
            let product = |i| dot(Block::new(&x, m, n), block, i % m, i / m);
            let mut b: Vec<T> = (0..m * n).map(product).collect();
            let a = Triangular {
                block,
                triangle,
                diagonal: Diagonal::Stored,
            };
            kernels
                .trsm(T::ONE, a, BlockMut::new(&mut b, m, n))
                .unwrap();
            assert_eq!(b, x, "{m} {n} {triangle:?}");
        }
    }
}

fn everything<T: Lanes>(kernels: &Native) {
    products::<T>(kernels);
    for (n, k) in [(1, 1), (48, 5), (275, 2)] {
        symmetric_products::<T>(kernels, n, k);
    }
    substitutions::<T>(kernels);
}

#[test]
fn every_instruction_set_agrees_with_plain_loops() {
    for kernels in instruction_sets() {
        everything::<f32>(&kernels);
        everything::<f64>(&kernels);
    }
}

#[test]
fn a_triangle_may_span_two_slabs() {
    symmetric_products::<f64>(&Native(Arch::widest), 1552, 1);
}
