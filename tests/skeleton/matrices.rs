//! Indexed maps, and the skeletons over matrices.

use testkit::Isolated;
use variflow::ErrorKind;
use variflow::prelude::*;
use variflow::skeleton::{Elemental, generate, map_indexed, matrix};

use crate::{VARIANTS, with_gpu};

#[elemental]
fn place(row: usize, col: usize) -> u32 {
    (1000 * row + col) as u32
}

#[elemental]
fn shift(row: usize, col: usize, x: u32) -> u64 {
    (x as u64) << 32 | place(row, col) as u64
}

#[elemental]
fn tag(index: usize, x: u32) -> u64 {
    shift(index, 0, x)
}

#[elemental]
fn widen(x: u32) -> u64 {
    x as u64 + 1
}

#[elemental]
fn join(x: u32, y: u64) -> u64 {
    3 * x as u64 + y
}

/// `a` then `b` as digits of base three, with their count's power above: associative, and ordered.
#[elemental]
fn append(a: [u32; 2], b: [u32; 2]) -> [u32; 2] {
    [
        a[0].wrapping_mul(b[1]).wrapping_add(b[0]),
        a[1].wrapping_mul(b[1]),
    ]
}

#[elemental]
fn digit(x: u32) -> [u32; 2] {
    [x, 3]
}

#[elemental]
fn double(x: &mut u32) {
    *x *= 2;
}

#[elemental]
fn constant(x: u32) -> u32 {
    x
}

#[elemental]
fn check_nonzero(x: &u32) {
    let _ = 1 / *x;
}

fn from_fn<T: bytemuck::Pod>(
    [rows, cols]: [usize; 2],
    f: impl FnMut(usize, usize) -> T,
) -> Matrix<T> {
    Matrix::from_fn(rows, cols, f).unwrap()
}

#[test]
fn every_variant_gives_a_function_its_index() {
    with_gpu().run(|| {
        for (variant, shape @ [rows, cols]) in VARIANTS
            .iter()
            .flat_map(|it| [[0, 3], [3, 0], [1, 1], [37, 301]].map(|shape| (it, shape)))
        {
            let (mut x, mut y) = (from_fn(shape, |_, _| 0), from_fn(shape, |_, _| 0));
            matrix::generate::call(place::elemental(), &mut x)
                .variant(variant)
                .submit();
            matrix::map_indexed::call(shift::elemental(), &x, &mut y)
                .variant(variant)
                .submit();
            let expected = from_fn(shape, |row, col| shift(row, col, place(row, col)));
            assert!(
                y.read().unwrap() == expected.read().unwrap(),
                "{variant}, {shape:?}"
            );

            let (mut x, mut y) = (Vector::zeros(rows * cols), Vector::zeros(rows * cols));
            generate::call(place::elemental().bind(5), &mut x)
                .variant(variant)
                .submit();
            map_indexed::call(tag::elemental(), &x, &mut y)
                .variant(variant)
                .submit();
            let expected = Vec::from_iter((0..rows * cols).map(|at| tag(at, place(at, 5))));
            assert!(y.read().unwrap() == expected, "{variant}, {shape:?}");
        }
    });
}

#[test]
fn every_variant_maps_and_reduces_a_matrix_column_after_column() {
    with_gpu().run(|| {
        let (shape, op) = ([23, 41], append::elemental());
        let x = from_fn(shape, place);
        let fold = |items: &[u32]| items.iter().map(|&x| digit(x)).fold([1, 1], append);
        for variant in VARIANTS {
            let (mut y, mut z) = (from_fn(shape, |_, _| 0), from_fn(shape, |_, _| 0));
            matrix::map::call(widen::elemental(), &x, &mut y)
                .variant(variant)
                .submit();
            matrix::zip_map::call(join::elemental(), &x, &y, &mut z)
                .variant(variant)
                .submit();
            assert_eq!(
                z.read_dense().unwrap()[(22, 7)],
                4 * 22_007 + 1,
                "{variant}"
            );

            let digits = from_fn(shape, |row, col| digit(place(row, col)));
            let [mut plain, mut mapped, mut zipped] = [[0; 2]; 3].map(Scalar::new);
            matrix::reduce::call(op, [1, 1], &digits, &mut plain)
                .variant(variant)
                .submit();
            matrix::map_reduce::call(digit::elemental(), op, [1, 1], &x, &mut mapped)
                .variant(variant)
                .submit();
            let f = join::elemental()
                .then(low::elemental())
                .then(digit::elemental());
            matrix::zip_map_reduce::call(f, op, [1, 1], &x, &y, &mut zipped)
                .variant(variant)
                .submit();
            let (x, z) = (
                x.read().unwrap(),
                Vec::from_iter(z.read().unwrap().iter().map(|&it| low(it))),
            );
            let results = [plain, mapped, zipped].map(|it| it.get().unwrap());
            assert_eq!(results, [fold(x), fold(x), fold(&z)], "{variant}");
        }
    });
}

#[elemental]
fn low(x: u64) -> u32 {
    x as u32
}

#[test]
fn for_each_visits_a_matrix() {
    with_gpu().run(|| {
        for variant in VARIANTS {
            let mut x = from_fn([3, 4], place);
            let has_no_zero = |x: &Matrix<u32>| {
                let call = matrix::for_each::call(check_nonzero::elemental(), x);
                call.variant(variant).submit().wait().is_ok()
            };
            assert!(!has_no_zero(&x));
            matrix::for_each::call(constant::elemental().bind(4), &mut x)
                .variant(variant)
                .submit();
            matrix::for_each::call(double::elemental(), &mut x)
                .variant(variant)
                .submit();
            assert!(has_no_zero(&x));
            assert_eq!(x.read().unwrap(), [8; 12]);
        }
    });
}

#[test]
fn equal_areas_are_not_equal_shapes() {
    Isolated::new().run(|| {
        let (x, y, mut z) = (
            from_fn([2, 3], place),
            from_fn([3, 2], |_, _| 0),
            from_fn([3, 2], |_, _| 0),
        );
        let (f, op) = (
            join::elemental()
                .then(low::elemental())
                .then(digit::elemental()),
            append::elemental(),
        );
        let calls = [
            matrix::map(widen::elemental(), &x, &mut z),
            matrix::map_indexed(shift::elemental(), &x, &mut z),
            matrix::zip_map(join::elemental(), &x, &y, &mut z),
            matrix::zip_map_reduce(f, op, [0; 2], &x, &y, &mut Scalar::new([0; 2])),
        ];
        for call in calls {
            assert_eq!(call.wait().unwrap_err().kind(), ErrorKind::Precondition);
        }
    });
}
