use variflow::prelude::*;

#[elemental]
fn add(a: u64, b: u64) -> u64 {
    a + b
}

#[component]
fn no_numbers(#[reduce(sum)] y: &mut Vector<[u8; 3]>) {
    #[variant]
    #[flow(RW)]
    fn serial(_y: &mut [[u8; 3]]) {}
}

#[component]
fn other_elements(#[reduce(with = add, identity = 0)] y: &mut Vector<u32>) {
    #[variant]
    #[flow(RW)]
    fn serial(_y: &mut [u32]) {}
}

#[component]
fn a_list(#[reduce(max)] y: &mut [Vector<u32>]) {
    #[variant]
    #[flow(RW)]
    fn serial(_y: Vec<&mut [u32]>) {}
}

fn main() {}
