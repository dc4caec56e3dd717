use variflow::prelude::*;

#[component]
fn scale(a: &Matrix<f64>) {
    #[variant]
    #[flow(R)]
    fn serial(_: CsrMut<f64>) {}
}

fn reorder(a: CsrMut<f64>) {
    a.columns()[0] = 7;
}

fn main() {}
