//! Stencils, against a plain loop.

use bytemuck_derive::{Pod, Zeroable};
use testkit::{Isolated, emulator};
use variflow::prelude::*;
use variflow::skeleton::{Elemental, Window, matrix, stencil};
use variflow::{Edge, ErrorKind};

use crate::{VARIANTS, with_gpu};

const EDGES: [Edge<u32>; 3] = [Edge::Constant(7), Edge::Clamp, Edge::Wrap];

/// It depends on the order, so a hash of a window shows any element that is out of place.
#[elemental]
fn mix(hash: u64, x: u32) -> u64 {
    (hash.rotate_left(5) ^ x as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

macro_rules! hashes {
    ($($name:ident: $window:ty;)*) => {$(
        #[elemental]
        fn $name(window: $window) -> u64 {
            let mut hash = 0;
            for row in window.iter() {
                for &x in row {
                    hash = mix(hash, x);
                }
            }
            hash
        }
    )*};
}

hashes! {
    three_by_five: [[u32; 5]; 3];
    seven_by_one: &[[u32; 1]; 7];
}

#[elemental]
fn widest(window: &[u32; 31]) -> u64 {
    let mut hash = 0;
    for index in 0..window.len() {
        hash = mix(hash, window[index]);
    }
    hash
}

fn element(row: usize, col: usize) -> u32 {
    (1000 * row + col + 10) as u32
}

fn expected(edge: Edge<u32>, [rows, cols]: [usize; 2], [height, width]: [usize; 2]) -> Vec<u64> {
    let at = |row: isize, col: isize| {
        let (rows, cols) = (rows as isize, cols as isize);
        let (row, col) = match edge {
            Edge::Constant(value) if !(0..rows).contains(&row) || !(0..cols).contains(&col) => {
                return value;
            }
            Edge::Wrap => (row.rem_euclid(rows), col.rem_euclid(cols)),
            _ => (row.clamp(0, rows - 1), col.clamp(0, cols - 1)),
        };
        element(row as usize, col as usize)
    };
    let around = |middle: usize, side: usize| {
        (0..side).map(move |it| (middle + it) as isize - side as isize / 2)
    };
    let hash = |index: usize| {
        let window = around(index % rows, height)
            .flat_map(|row| around(index / rows, width).map(move |col| (row, col)));
        window.fold(0, |hash, (row, col)| mix(hash, at(row, col)))
    };
    (0..rows * cols).map(hash).collect()
}

fn check<F>(f: F, window: [usize; 2], shapes: &[[usize; 2]], variants: &[&str])
where
    F: Elemental<Input: Window<u32, 2>, Output = u64>,
{
    for (&[rows, cols], edge) in shapes.iter().flat_map(|it| EDGES.map(|edge| (it, edge))) {
        let x = Matrix::from_fn(rows, cols, element).unwrap();
        let expected = expected(edge, [rows, cols], window);
        for variant in variants {
            let mut y = Matrix::zeros(rows, cols).unwrap();
            matrix::stencil::call(f, edge, &x, &mut y)
                .variant(variant)
                .submit();
            assert!(
                y.read().unwrap() == expected,
                "{variant}, {edge:?}, {rows} x {cols}"
            );
        }
    }
}

#[test]
fn a_matrix_of_any_shape_agrees_under_every_edge_rule() {
    // Empty, smaller than the window, as large as it, thin, and around a GPU's tiles.
    let shapes = [
        [0, 4],
        [4, 0],
        [1, 1],
        [2, 2],
        [3, 5],
        [7, 6],
        [1, 300],
        [300, 1],
        [300, 3],
        [32, 8],
        [67, 19],
    ];
    with_gpu().run(|| {
        check(three_by_five::elemental(), [3, 5], &shapes, &VARIANTS);
        check(seven_by_one::elemental(), [7, 1], &shapes, &VARIANTS);
    });
}

#[test]
fn tiles_may_begin_and_end_anywhere_in_a_column() {
    // A frozen plan is parallel at this size however quick or slow the machine is.
    for explore in ["0", "1"] {
        Isolated::new().env("VARIFLOW_EXPLORE", explore).run(|| {
            let shapes = [[5, 2003], [2003, 5], [101, 103]];
            check(three_by_five::elemental(), [3, 5], &shapes, &["parallel"]);
        });
    }
}

#[test]
fn a_vector_agrees_under_every_edge_rule() {
    with_gpu().run(|| {
        for (len, edge) in [0, 1, 4, 30, 31, 32, 1000]
            .iter()
            .flat_map(|&it| EDGES.map(|edge| (it, edge)))
        {
            let x = Vector::from_iter((0..len).map(|row| element(row, 0)));
            for variant in VARIANTS {
                let mut y = Vector::zeros(len);
                stencil::call(widest::elemental(), edge, &x, &mut y)
                    .variant(variant)
                    .submit();
                assert!(
                    y.read().unwrap() == expected(edge, [len, 1], [31, 1]),
                    "{variant}, {edge:?}, {len}"
                );
            }
        }
    });
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Pixel {
    channels: [u8; 3],
}

#[elemental]
fn weigh(window: [[Pixel; 3]; 3], weights: [[u16; 3]; 3]) -> Pixel {
    let mut channels = [0; 3];
    for channel in 0..3 {
        let mut sum = 0;
        for place in 0..9 {
            let row = place / 3;
            let col = place % 3;
            sum += weights[row][col] * window[row][col].channels[channel] as u16;
        }
        channels[channel] = (sum / 16) as u8;
    }
    Pixel { channels }
}

#[test]
fn a_filter_of_colours_verifies_and_is_not_waited_for() {
    with_gpu().run(|| {
        let pixel = |row, col| Pixel {
            channels: [row as u8, col as u8, 160],
        };
        let (x, mut y) = (
            Matrix::from_fn(20, 30, pixel).unwrap(),
            Matrix::zeros(20, 30).unwrap(),
        );
        let f = weigh::elemental().bind([[1, 2, 1], [2, 4, 2], [1, 2, 1]]);
        let edge = Edge::Constant(Pixel {
            channels: [0, 16, 0],
        });
        let verified = matrix::stencil::call(f, edge, &x, &mut y).verify().unwrap();
        assert_eq!(verified.agreed(), VARIANTS);

        emulator::reset_counts();
        let call = matrix::stencil::call(f, edge, &x, &mut y);
        call.variant("cuda").submit().wait().unwrap();
        // No index can be out of range, so there is no flag of faults to fetch.
        emulator::check(|counts| assert_eq!((counts.launches, counts.downloads.count), (1, 0)));
        let y = y.read_dense().unwrap();
        assert_eq!(
            [y[(5, 7)].channels, y[(0, 0)].channels],
            [[5, 7, 160], [0, 7, 90]]
        );
    });
}

#[test]
fn borrowed_data_needs_no_container() {
    Isolated::new().run(|| {
        let (x, mut y) = (
            Matrix::from_fn(4, 6, element).unwrap().into_vec().unwrap(),
            [0; 24],
        );
        let views = (
            Dense::new(4, 6, &x).unwrap(),
            DenseMut::new(4, 6, &mut y).unwrap(),
        );
        matrix::stencil::run(three_by_five::elemental(), Edge::Wrap, views.0, views.1).unwrap();
        assert_eq!(y[..], expected(Edge::Wrap, [4, 6], [3, 5]));
    });
}

#[test]
fn another_shape_or_a_sparse_matrix_is_refused() {
    Isolated::new().run(|| {
        let x = Matrix::from_fn(2, 3, element).unwrap();
        let refusal = |x: &Matrix<u32>, rows, cols| {
            let y = &mut Matrix::zeros(rows, cols).unwrap();
            matrix::stencil(three_by_five::elemental(), Edge::Clamp, x, y)
                .wait()
                .unwrap_err()
        };
        assert_eq!(refusal(&x, 3, 2).kind(), ErrorKind::Precondition);
        let sparse = refusal(&x.to_csr().unwrap(), 2, 3).to_string();
        assert!(sparse.contains("a dense matrix"), "{sparse}");
        let uneven = stencil(
            widest::elemental(),
            Edge::Clamp,
            &Vector::zeros(3),
            &mut Vector::zeros(4),
        );
        assert_eq!(uneven.wait().unwrap_err().kind(), ErrorKind::Precondition);
    });
}
