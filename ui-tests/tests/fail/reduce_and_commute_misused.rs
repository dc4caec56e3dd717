use variflow::prelude::*;

#[component]
fn misspelled(#[reduce(summ)] y: &mut Vector<u32>) {
    #[variant]
    #[flow(RW)]
    fn serial(_y: &mut [u32]) {}
}

#[component]
fn without_identity(#[reduce(with = f)] y: &mut Vector<u32>) {
    #[variant]
    #[flow(RW)]
    fn serial(_y: &mut [u32]) {}
}

#[component]
fn only_written(#[reduce(sum)] y: &mut Vector<u32>) {
    #[variant]
    #[flow(W)]
    fn serial(_y: &mut [u32]) {}
}

#[component]
fn only_read(#[commute] y: &Vector<u32>) {
    #[variant]
    #[flow(R)]
    fn serial(_y: &[u32]) {}
}

#[component]
fn on_the_variant(y: &mut Vector<u32>) {
    #[variant]
    #[flow(RW)]
    fn serial(#[reduce(sum)] _y: &mut [u32]) {}
}

#[component]
fn both(#[commute] #[reduce(max)] y: &mut Vector<u32>) {
    #[variant]
    #[flow(RW)]
    fn serial(_y: &mut [u32]) {}
}

#[component]
fn plain(#[commute] y: &mut [u32]) {
    #[variant]
    fn serial(_y: &mut [u32]) {}
}

fn main() {}
