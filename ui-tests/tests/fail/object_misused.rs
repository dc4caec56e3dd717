use variflow::prelude::*;

use std::cell::Cell;

#[component]
fn not_sync(counter: &Object<Cell<u32>>) {
    #[variant]
    #[flow(R)]
    fn serial(_: &Cell<u32>) {}
}

#[component]
fn on_a_gpu(counter: &Object<u32>) {
    #[variant]
    #[flow(GR)]
    fn cuda(_: &Gpu, _: GpuScalar<u32>) {}
}

struct Tree;

#[component]
fn grow(tree: &mut Object<Tree>) -> String {
    #[variant]
    #[flow(RW)]
    fn serial(_: &mut Tree) -> String {
        String::new()
    }
}

fn main() {
    grow::call(&mut Object::new(Tree)).verify();
}
