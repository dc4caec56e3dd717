//! The example programs beside the same programs written by hand.
//!
//! `cargo bench --bench algorithms --features fft -- [cpu] [gradient] [reduction] [sort] [fft]`
//!
//! `cpu` is conjugate gradient against rayon. The others need a GPU, and run against cudarc with
//! explicit copies and with unified memory. Each checks that the sides' results agree; on an
//! emulated GPU it runs at a tiny size, for that check alone.

mod cpu;
#[cfg(feature = "cuda")]
mod gpu;
#[path = "../../examples/conjugate_gradient/poisson.rs"]
mod poisson;
#[allow(dead_code, reason = "the report is checked by comparing solutions")]
#[path = "../../examples/conjugate_gradient/solver.rs"]
mod solver;
#[path = "../../examples/conjugate_gradient/steps.rs"]
mod steps;
#[path = "../support/mod.rs"]
mod support;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome {
    let filter = support::Filter::from_args();
    filter.require_known(&["cpu", "gradient", "reduction", "sort", "fft"]);
    match variflow::platform::get().text("noGpuReason").get() {
        Some(reason) => println!("GPU workloads: not measured: {reason}"),
        #[cfg(feature = "cuda")]
        None => gpu::run(&filter)?,
        #[cfg(not(feature = "cuda"))]
        None => {}
    }
    if filter.selects("cpu") {
        cpu::run()?;
    }
    Ok(())
}
