use variflow::prelude::*;

#[component]
fn update(from: &[&Matrix<f64>], to: &mut [&mut Matrix<f64>], also: Option<&mut Matrix<f64>>) {
    #[variant]
    #[flow(R, RW, RW)]
    fn serial(_: Vec<Dense<f64>>, _: Vec<DenseMut<f64>>, _: Option<DenseMut<f64>>) {}
}

fn read_and_written(mut a: Matrix<f64>) {
    update(&[&a], &mut [&mut a], None);
}

fn used_while_the_call_is_built(mut a: Matrix<f64>) {
    let call = update::call(&[], &mut [], Some(&mut a));
    a.read().unwrap();
    call.submit();
}

fn two_selections(mut tiles: Tiles<f64>) -> variflow::Result<()> {
    update::run(&tiles.select((0, ..))?, &mut tiles.select_mut((.., 0))?, None)
}

fn beside_a_lender(mut tiles: Tiles<f64>) -> variflow::Result<()> {
    let mut column = tiles.lender().write((.., 0))?;
    update::run(&[&tiles[(0, 0)]], &mut column, None)
}

fn main() {}
