//! The calls of the random programs on one machine, and some that matter only on several.

#[path = "../../../tests/programs/components.rs"]
mod common;

pub use common::*;
use variflow::prelude::*;

/// Writes two containers, which may live on two ranks.
#[component(requires = x.len() == y.len())]
pub fn exchange(x: &mut Vector<u32>, y: &mut Vector<u32>) {
    #[variant]
    #[flow(RW, RW)]
    fn serial(x: &mut [u32], y: &mut [u32]) {
        x.swap_with_slice(y);
    }
}

#[component(requires = x.len() == total.len())]
pub fn add(x: &Vector<u32>, #[reduce(sum)] total: &mut Vector<u32>) {
    #[variant]
    #[flow(R, RW)]
    fn serial(x: &[u32], total: &mut [u32]) {
        let pairs = total.iter_mut().zip(x);
        pairs.for_each(|(total, x)| *total = total.wrapping_add(*x));
    }

    #[variant]
    #[flow(GR, GRW)]
    fn cuda(gpu: &Gpu, x: GpuSlice<u32>, total: GpuSliceMut<u32>) -> variflow::Result<()> {
        const ADD: &str = r#"
        extern "C" __global__ void add(const unsigned* x, unsigned* total, size_t n) {
            size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
            if (i < n) total[i] += x[i];
        }"#;
        let n = x.len();
        // SAFETY: the arguments match the kernel, which touches n elements of each.
        unsafe { gpu.kernel(ADD, "add")?.launch(n, (x, total, n)) }
    }
}

#[component(requires = x.len() == least.len())]
pub fn lower(x: &Vector<u32>, #[reduce(min)] least: &mut Vector<u32>) {
    #[variant]
    #[flow(R, RW)]
    fn serial(x: &[u32], least: &mut [u32]) {
        let pairs = least.iter_mut().zip(x);
        pairs.for_each(|(least, x)| *least = (*least).min(*x));
    }
}

/// Writes nothing, so every rank runs it.
#[component]
pub fn first(x: &Vector<u32>) -> u32 {
    #[variant]
    #[flow(R)]
    fn serial(x: &[u32]) -> u32 {
        x[0]
    }
}
