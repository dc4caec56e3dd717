//! Optional containers, lists of references, and sets of tiles.

use variflow::prelude::*;
use variflow::{ErrorKind, Result};

#[component(requires = bias.is_none_or(|bias| bias.len() == x.len()))]
fn shift(x: &mut Vector<i32>, bias: Option<&Vector<i32>>, total: Option<&mut Scalar<i32>>) -> u8 {
    #[variant(valid_if = bias.is_none() && total.is_none())]
    #[flow(RW, R, W)]
    fn idle(_: &mut [i32], _: Option<&[i32]>, _: Option<&mut i32>) -> u8 {
        0
    }

    #[variant(valid_if = bias.is_some_and(|bias| !bias.is_empty()) || total.is_some())]
    #[flow(RW, R, W)]
    fn busy(x: &mut [i32], bias: Option<&[i32]>, total: Option<&mut i32>) -> u8 {
        x.iter_mut()
            .zip(bias.unwrap_or(&[]))
            .for_each(|(x, bias)| *x += bias);
        if let Some(total) = total {
            *total = x.iter().sum();
        }
        1
    }
}

#[test]
fn an_optional_container_is_an_option_to_conditions_and_variants() -> Result<()> {
    let (mut x, bias, mut total) = (Vector::from([1, 2]), Vector::from([10, 20]), Scalar::new(0));
    assert_eq!(shift(&mut x, None, None).wait()?, 0);
    shift(&mut x, Some(&bias), None);
    shift(&mut x, Some(&bias), Some(&mut total));
    assert_eq!((x.read()?, total.get()?), (&[21, 42][..], 63));

    let explanation = shift::call(&mut x, None, Some(&mut total)).explain()?;
    assert!(explanation.to_string().contains("bias.is_none()"));
    let verified = shift::call(&mut x, Some(&bias), Some(&mut total)).verify()?;
    assert_eq!((verified.agreed(), total.get()?), (&["busy"][..], 63));

    let mut slice = [0, 0];
    shift::run(&mut slice, Some(&bias), Some(&mut total))?;
    assert_eq!((slice, total.get()?), ([10, 20], 30));

    let broken = shift(&mut x, Some(&Vector::new()), Some(&mut total)).wait();
    assert_eq!(broken.unwrap_err().kind(), ErrorKind::Precondition);
    assert_eq!(total.get().unwrap_err().kind(), ErrorKind::Precondition);
    Ok(())
}

/// Adds the sum of everything in `from` to each element of `to`.
#[component(work = from.len() + to.len())]
fn spread<T: variflow::linalg::Real>(from: &[&Matrix<T>], to: &mut [&mut Matrix<T>]) {
    #[variant(valid_if = to.iter().all(|tile| tile.stored() > 0))]
    #[flow(R, RW)]
    fn serial<T: variflow::linalg::Real>(from: Vec<Dense<T>>, to: Vec<DenseMut<T>>) {
        let sum: T = from.iter().flat_map(Dense::values).copied().sum();
        to.into_iter()
            .flat_map(DenseMut::into_values)
            .for_each(|it| *it += sum);
    }
}

#[variant(of = spread<f32>)]
#[flow(R, RW)]
fn outside(from: Vec<Dense<f32>>, to: Vec<DenseMut<f32>>) {
    let is_wrong = from.len() == 3;
    for (index, mut tile) in to.into_iter().enumerate() {
        let sum = from.iter().flat_map(Dense::values).sum::<f32>();
        tile[(0, 0)] += sum + f32::from(is_wrong && index == 1);
    }
}

#[test]
fn a_list_of_references_is_received_as_a_vec() -> Result<()> {
    let [a, b, mut c, mut d] =
        [1.0f32, 2.0, 0.0, 10.0].map(|it| Matrix::from_dense(1, 1, vec![it]).unwrap());
    spread(&[&a, &b], &mut [&mut c, &mut d]);
    spread::call(&[&c, &c], &mut [&mut d])
        .variant("outside")
        .submit();
    spread::run(&[], &mut [&mut c])?;
    assert_eq!((c.read()?, d.read()?), (&[3.0][..], &[19.0][..]));

    let error = spread::call(&[&a, &a, &a], &mut [&mut c, &mut d])
        .verify()
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("container 1 of `to` at index 0 is 23.0"),
        "{error}"
    );
    Ok(())
}

#[derive(Operand)]
struct Account {
    entries: Vector<u32>,
    limit: Option<Scalar<u32>>,
}

type AccountView<'a> = (&'a [u32], Option<&'a u32>);

#[component]
fn settle(accounts: &[&Account; 2], extra: Option<&[Scalar<u32>]>, to: &mut [&mut Scalar<u32>; 2]) {
    #[variant]
    #[flow(R, R, W)]
    fn serial(accounts: [AccountView; 2], extra: Option<Vec<&u32>>, to: [&mut u32; 2]) {
        let extra: u32 = extra.into_iter().flatten().sum();
        for ((entries, limit), to) in accounts.into_iter().zip(to) {
            *to = extra + entries.iter().sum::<u32>().min(*limit.unwrap_or(&u32::MAX));
        }
    }
}

#[test]
fn arrays_and_options_hold_any_operand() -> Result<()> {
    let account = |limit: Option<u32>| Account {
        entries: Vector::from([4, 5]),
        limit: limit.map(Scalar::new),
    };
    let (free, capped) = (account(None), account(Some(6)));
    let (mut x, mut y) = (Scalar::new(0), Scalar::new(0));
    settle(
        &[&free, &capped],
        Some(&[Scalar::new(100)]),
        &mut [&mut x, &mut y],
    );
    assert_eq!((x.get()?, y.get()?), (109, 106));
    settle::call(&[&free, &capped], None, &mut [&mut x, &mut y])
        .verify()
        .map(drop)
}

/// A grid of 3 x 4 tiles, each of one element: ten times its row, plus its column.
fn grid() -> Tiles<f64> {
    let matrix = Matrix::from_fn(3, 4, |row, col| (10 * row + col) as f64);
    matrix.unwrap().into_tiles(1).unwrap()
}

fn labels(tiles: Result<Vec<&Matrix<f64>>>) -> Vec<u8> {
    let label = |tile: &Matrix<f64>| tile.read().unwrap()[0] as u8;
    tiles.unwrap().into_iter().map(label).collect()
}

#[test]
fn a_set_is_a_row_a_column_a_rectangle_or_a_list() {
    let tiles = grid();
    assert_eq!(labels(tiles.select((1, 2))), [12]);
    assert_eq!(labels(tiles.select((1, ..))), [10, 11, 12, 13]);
    assert_eq!(labels(tiles.select((1.., 3))), [13, 23]);
    assert_eq!(labels(tiles.select((..2, 1..=2))), [1, 11, 2, 12]);
    assert_eq!(labels(tiles.select([(2, 0), (0, 3), (2, 0)])), [20, 3, 20]);
    assert_eq!(labels(tiles.select((3.., ..))), [0; 0]);
    let (late, early) = (2, 1);
    for (outside, text) in [
        (tiles.select((3, ..)), "(3, ..)"),
        (tiles.select((0, ..=usize::MAX)), "(0, ..="),
        (tiles.select((late..early, 0)), "(2..1, 0)"),
        (tiles.select(vec![(0, 0), (0, 4)]), "(0, 4)"),
    ] {
        let error = outside.unwrap_err().to_string();
        assert!(
            error.contains(&format!("a grid of 3 x 4 tiles has no {text}")),
            "{error}"
        );
    }
}

#[test]
fn a_lender_refuses_each_overlap_and_stays_usable() -> Result<()> {
    let mut tiles = grid();
    let mut lender = tiles.lender();
    let (row, mut column) = (lender.read((0, ..))?, lender.write((1.., 1))?);
    assert_eq!(labels(lender.read((..2, 0))), [0, 10]);
    for (refused, text) in [
        (
            lender.read((2, ..)).map(drop),
            "tile (2, 1) cannot be lent to read: it is lent to write",
        ),
        (
            lender.write((.., 3)).map(drop),
            "tile (0, 3) cannot be lent to write: it is lent to read",
        ),
        (
            lender.write((1, 1..)).map(drop),
            "tile (1, 1) cannot be lent to write: it is lent to write",
        ),
        (
            lender.write([(2, 2), (2, 3), (2, 2)]).map(drop),
            "tile (2, 2) cannot be lent to write: it is in the set twice",
        ),
    ] {
        let error = refused.unwrap_err();
        assert_eq!(
            (error.kind(), &*error.to_string()),
            (ErrorKind::InvalidInput, text)
        );
    }
    column.extend(lender.write((2, 2..))?);
    spread(&row, &mut column);
    assert_eq!(
        labels(tiles.select((1.., ..))),
        [10, 20, 17, 27, 12, 28, 13, 29]
    );
    Ok(())
}

#[component(requires = from.tile_rows() == to.tile_cols() && from.tile_cols() == to.tile_rows())]
fn transpose(from: &Tiles<f64>, to: &mut Tiles<f64>, rows: usize) {
    #[variant(valid_if = from.iter().all(|tile| tile.stored() == 1))]
    #[flow(R, W, NA)]
    fn serial(from: Vec<Dense<f64>>, mut to: Vec<DenseMut<f64>>, rows: usize) {
        for (at, tile) in from.iter().enumerate() {
            to[at % rows * (from.len() / rows) + at / rows][(0, 0)] = tile[(0, 0)];
        }
    }
}

#[test]
fn a_whole_grid_is_an_operand() -> Result<()> {
    let (from, mut to) = (grid(), Matrix::zeros(4, 3)?.into_tiles(1)?);
    transpose::call(&from, &mut to, 3).verify()?;
    transpose(&from, &mut to, 3);
    assert_eq!(labels(to.select((.., 2))), [20, 21, 22, 23]);
    Ok(())
}

#[test]
fn a_wrapper_takes_an_option_that_holds_its_container() -> Result<()> {
    #[flow(R)]
    fn first(x: Option<&[u8]>) -> Option<u8> {
        x?.first().copied()
    }

    assert_eq!(first(&Some(Vector::from([7])))?, Some(7));
    assert_eq!(first(&None::<Vector<u8>>)?, None);
    Ok(())
}
