//! `linalg::mvmult` and its example.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod command;
mod products;

#[allow(dead_code, reason = "the tests call `run`, not `main`")]
#[path = "../../examples/mvmult/main.rs"]
mod example;

#[test]
#[ignore = "needs NVRTC"]
fn the_kernels_compile_with_nvrtc() {
    let source = include_str!("../../src/linalg/level2/kernels.cu");
    for define in ["-DELEMENT=float", "-DELEMENT=double"] {
        testkit::nvrtc::compile(source, &["dense", "add_parts", "csr"], &[define]).unwrap();
    }
}
