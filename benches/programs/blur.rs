//! Image filters, against a rayon loop that does the same arithmetic with the same instructions.

use rayon::prelude::*;
use variflow::skeleton::{Elemental, Window, matrix};
use variflow::{Edge, Matrix, elemental};

use crate::race::compare;
use crate::support::seconds;

#[allow(dead_code)]
#[path = "../../examples/blur.rs"]
mod example;

/// The example's 5 x 5 Gaussian.
pub fn gaussian(name: &str) {
    const TAPS: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
    let weights = TAPS.map(|row| TAPS.map(|col| row * col));
    race(name, [2048, 2048], example::gaussian::elemental(), weights);
}

/// A frame that fits in the caches, and whose sides are not round.
pub fn small(name: &str) {
    let weights = [
        [0.0625, 0.125, 0.0625],
        [0.125, 0.25, 0.125],
        [0.0625, 0.125, 0.0625],
    ];
    race(
        name,
        [375, 501],
        weigh_3::elemental().bind(weights),
        weights,
    );
}

/// A window that is not separable, with weights that are known only at run time.
pub fn wide(name: &str) {
    let weights = [[(); 7]; 7].map(|row| row.map(|()| fastrand::f32() / 25.0));
    race(
        name,
        [1080, 1920],
        weigh_7::elemental().bind(weights),
        weights,
    );
}

/// A window of more weights than there are registers, on long columns.
pub fn tall(name: &str) {
    let weights = [[(); 9]; 9].map(|row| row.map(|()| fastrand::f32() / 40.0));
    race(
        name,
        [5003, 613],
        weigh_9::elemental().bind(weights),
        weights,
    );
}

macro_rules! weighted_sums {
    ($($name:ident $side:literal)*) => {$(
        #[elemental]
        fn $name(window: [[f32; $side]; $side], weights: [[f32; $side]; $side]) -> f32 {
            let mut sum = 0.0;
            for row in 0..$side {
                for col in 0..$side {
                    sum += weights[row][col] * window[row][col];
                }
            }
            sum
        }
    )*};
}

weighted_sums!(weigh_3 3 weigh_7 7 weigh_9 9);

fn race<F, const N: usize>(name: &str, [rows, cols]: [usize; 2], f: F, weights: [[f32; N]; N])
where
    F: Elemental<Input: Window<f32, 2>, Output = f32>,
{
    // Both sides work in the same memory, so that neither has better pages.
    let x = Matrix::from_fn(rows, cols, |_, _| fastrand::f32()).unwrap();
    let y = std::cell::RefCell::new(Matrix::zeros(rows, cols).unwrap());
    let frames = (100 << 20) / (rows * cols);
    let ours = || {
        let y = &mut *y.borrow_mut();
        for _ in 0..frames {
            matrix::stencil(f, Edge::Clamp, &x, y).wait().unwrap();
        }
    };
    let theirs = || {
        let y = &mut *y.borrow_mut();
        for _ in 0..frames {
            with_rayon(&weights, rows, x.read().unwrap(), y.write().unwrap());
        }
    };
    ours();
    let ours_gave = y.borrow().read().unwrap().to_vec();
    y.borrow_mut().write().unwrap().fill(0.0);
    theirs();
    assert!(ours_gave == y.borrow().read().unwrap());
    compare(name, "rayon", 1.05, || seconds(ours), || seconds(theirs));
}

fn with_rayon<const N: usize>(weights: &[[f32; N]; N], rows: usize, x: &[f32], y: &mut [f32]) {
    let last = x.len() / rows - 1;
    y.par_chunks_mut(rows).enumerate().for_each(|(col, out)| {
        let column = |c: usize| &x[(col + c).saturating_sub(N / 2).min(last) * rows..][..rows];
        widest(*weights, std::array::from_fn(column), out);
    });
}

/// The interior has no branch and no bounds check, so it is vectorised.
#[inline(always)]
fn one_column<const N: usize>(weights: [[f32; N]; N], columns: [&[f32]; N], out: &mut [f32]) {
    let rows = out.len();
    assert!(rows >= N && columns.iter().all(|column| column.len() == rows));
    for row in (0..N / 2).chain(rows - N / 2..rows) {
        let clamped = |r: usize| (row + r).saturating_sub(N / 2).min(rows - 1);
        out[row] = weigh(&weights, |r, c| columns[c][clamped(r)]);
    }
    for (top, out) in out[N / 2..rows - N / 2].iter_mut().enumerate() {
        // SAFETY: `top + r` is below `rows`.
        *out = weigh(&weights, |r, c| unsafe {
            *columns[c].get_unchecked(top + r)
        });
    }
}

#[inline(always)]
fn weigh<const N: usize>(weights: &[[f32; N]; N], at: impl Fn(usize, usize) -> f32) -> f32 {
    let mut sum = 0.0;
    for (r, row) in weights.iter().enumerate() {
        for (c, weight) in row.iter().enumerate() {
            sum += weight * at(r, c);
        }
    }
    sum
}

/// The skeleton uses the processor's widest vectors, so the peer does too.
fn widest<const N: usize>(weights: [[f32; N]; N], columns: [&[f32]; N], out: &mut [f32]) {
    macro_rules! with {
        ($($feature:tt)*) => {$(
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!($feature) {
                #[target_feature(enable = $feature)]
                fn run<const N: usize>(weights: [[f32; N]; N], columns: [&[f32]; N], out: &mut [f32]) {
                    one_column(weights, columns, out);
                }
                // SAFETY: the processor has the feature.
                return unsafe { run(weights, columns, out) };
            }
        )*};
    }
    with!("avx512vl" "avx2");
    one_column(weights, columns, out);
}
