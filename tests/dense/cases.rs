//! Every option of each component, on one forced variant.

use fastrand::Rng;
use variflow::ErrorKind;
use variflow::linalg::{Diagonal, Op, Real, Side, Triangle, gemm, potrf, syrk, trsm};

use crate::reference::{Plain, UNUSED, pivot_of};

const OPS: [Op; 2] = [Op::Plain, Op::Transposed];
const TRIANGLES: [Triangle; 2] = [Triangle::Lower, Triangle::Upper];

/// Alpha and beta.
pub const EVERY_SCALING: &[(f64, f64)] = &[(-1.5, 0.5), (1.0, 0.0), (0.0, 2.0), (-1.0, 1.0)];
pub const ONE_SCALING: &[(f64, f64)] = &[(-1.5, 0.5)];

fn pairs<A: Copy, B: Copy>(first: [A; 2], second: [B; 2]) -> impl Iterator<Item = (A, B)> {
    first.into_iter().flat_map(move |a| second.map(|b| (a, b)))
}

/// With a beta of zero, C starts as NaN.
fn before(c: &Plain, beta: f64) -> Plain {
    c.map(|_, _, value| if beta == 0.0 { UNUSED } else { value })
}

pub fn products<T: Real>(variant: &str, [m, n, k]: [usize; 3], scalings: &[(f64, f64)]) {
    let random = &mut Rng::with_seed(1);
    let [a, b, old] =
        [(m, k), (k, n), (m, n)].map(|(rows, cols)| Plain::random(random, rows, cols));
    let product = a.times(&b);
    for &(alpha, beta) in scalings {
        let expected = old.map(|row, col, old| alpha * product.at(row, col) + beta * old);
        for (op_a, op_b) in pairs(OPS, OPS) {
            let (a, b) = (a.with(op_a).matrix(), b.with(op_b).matrix());
            let mut c = before(&old, beta).matrix();
            let case = format!("gemm {variant} {m} {n} {k} {op_a:?} {op_b:?} {alpha} {beta}");
            let (alpha, beta) = (T::from_f64(alpha), T::from_f64(beta));
            gemm::call(op_a, op_b, alpha, &a, &b, beta, &mut c)
                .variant(variant)
                .submit();
            Plain::read(&c).assert_near::<T>(&expected, &case);
        }
    }
}

pub fn symmetric_products<T: Real>(variant: &str, [n, k]: [usize; 2], scalings: &[(f64, f64)]) {
    let random = &mut Rng::with_seed(2);
    let (a, old) = (Plain::random(random, n, k), Plain::random(random, n, n));
    let product = a.times(&a.with(Op::Transposed));
    for &(alpha, beta) in scalings {
        let expected = old.map(|row, col, old| alpha * product.at(row, col) + beta * old);
        for (triangle, op) in pairs(TRIANGLES, OPS) {
            // A number, since NaN would hide an addition to the other triangle.
            let (a, mut c) = (
                a.with(op).matrix(),
                before(&old, beta).only(triangle, 7.0).matrix(),
            );
            let case = format!("syrk {variant} {n} {k} {triangle:?} {op:?} {alpha} {beta}");
            let (alpha, beta) = (T::from_f64(alpha), T::from_f64(beta));
            syrk::call(triangle, op, alpha, &a, beta, &mut c)
                .variant(variant)
                .submit();
            Plain::read(&c).assert_near::<T>(&expected.only(triangle, 7.0), &case);
        }
    }
}

/// Solves against `count` vectors, with the options in `cases`.
pub fn solves<T: Real>(
    variant: &str,
    [order, count]: [usize; 2],
    cases: impl Iterator<Item = ((Side, Triangle), (Op, Diagonal))>,
) {
    let random = &mut Rng::with_seed(3);
    let small = 1.0 / order.next_power_of_two() as f64;
    let full = Plain::random(random, order, order).map(|row, col, value| {
        if row == col {
            3.0 + value
        } else {
            small * value
        }
    });
    for ((side, triangle), (op, diagonal)) in cases {
        let with_diagonal = |unit| {
            full.map(|row, col, value| match diagonal {
                Diagonal::Unit if row == col => unit,
                _ => value,
            })
        };
        let meant = with_diagonal(1.0).only(triangle, 0.0).with(op);
        let a = with_diagonal(UNUSED).only(triangle, UNUSED).matrix();
        let x = Plain::random(random, order, count);
        let (x, product) = match side {
            Side::Left => (x.clone(), meant.times(&x)),
            Side::Right => (x.with(Op::Transposed), x.with(Op::Transposed).times(&meant)),
        };
        let (alpha, mut b) = (
            T::from_f64(-2.0),
            product.map(|_, _, value| value / -2.0).matrix(),
        );
        trsm::call(side, triangle, op, diagonal, alpha, &a, &mut b)
            .variant(variant)
            .submit();
        let case =
            format!("trsm {variant} {order} {count} {side:?} {triangle:?} {op:?} {diagonal:?}");
        Plain::read(&b).assert_near::<T>(&x, &case);
    }
}

pub fn every_solve() -> impl Iterator<Item = ((Side, Triangle), (Op, Diagonal))> {
    pairs([Side::Left, Side::Right], TRIANGLES).flat_map(|first| {
        pairs(OPS, [Diagonal::Stored, Diagonal::Unit]).map(move |last| (first, last))
    })
}

pub fn factorisations<T: Real>(variant: &str, order: usize) {
    let a = Plain::positive_definite(&mut Rng::with_seed(4), order);
    // NaN shows a read of the other triangle, and a number shows a change to it.
    for (triangle, filler) in pairs(TRIANGLES, [UNUSED, 7.0]) {
        let mut factor = a.only(triangle, filler).matrix::<T>();
        potrf::call(triangle, &mut factor, 0)
            .variant(variant)
            .submit();
        let case = format!("potrf {variant} {order} {triangle:?} {filler}");
        Plain::read(&factor).assert_factor_of::<T>(&a, triangle, filler, &case);
    }
}

/// Puts `bad` on the diagonal at `pivot`.
pub fn breakdown<T: Real>(variant: &str, order: usize, pivot: usize, bad: f64) {
    let a = Plain::positive_definite(&mut Rng::with_seed(5), order).map(|row, col, value| {
        if (row, col) == (pivot, pivot) {
            bad
        } else {
            value
        }
    });
    for triangle in TRIANGLES {
        let mut a = a.matrix::<T>();
        let error = potrf::call(triangle, &mut a, 1000)
            .variant(variant)
            .submit()
            .wait()
            .unwrap_err();
        assert_eq!(
            pivot_of(&error),
            1000 + pivot,
            "{variant} {triangle:?} {bad}"
        );
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert_eq!(pivot_of(&a.read().unwrap_err()), 1000 + pivot);
    }
}

/// Sizes around the register blocks, none of them empty.
pub fn small<T: Real>(variant: &str, factorising: &str) {
    for [m, n, k] in [[1, 1, 1], [16, 12, 8], [37, 7, 19], [3, 41, 2]] {
        products::<T>(variant, [m, n, k], EVERY_SCALING);
        symmetric_products::<T>(variant, [m, k], EVERY_SCALING);
        solves::<T>(variant, [m, n], every_solve());
        factorisations::<T>(factorising, m);
    }
    for (pivot, bad) in [(0, 0.0), (17, -1.0), (39, 0.0)] {
        breakdown::<T>(factorising, 40, pivot, bad);
    }
    for bad in [f64::NAN, f64::INFINITY] {
        breakdown::<T>(factorising, 40, 21, bad);
    }
}

/// Everything that a serial variant on the host must take.
pub fn on_one_thread<T: Real>(variant: &str) {
    small::<T>(variant, variant);
    for [m, n, k] in [[0, 3, 2], [3, 0, 2], [3, 2, 0]] {
        products::<T>(variant, [m, n, k], EVERY_SCALING);
        symmetric_products::<T>(variant, [m, k], EVERY_SCALING);
        solves::<T>(variant, [m, n], every_solve());
    }
    factorisations::<T>(variant, 0);
}

/// Sizes that a parallel variant splits, unevenly.
pub fn on_several_threads(variant: &str) {
    products::<f32>(variant, [150, 131, 107], ONE_SCALING);
    symmetric_products::<f32>(variant, [171, 73], ONE_SCALING);
    solves::<f32>(variant, [110, 175], every_solve().step_by(5));
    factorisations::<f32>(variant, 215);
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        breakdown::<f32>(variant, 215, 200, bad);
    }
}
