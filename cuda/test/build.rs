//! Passes on what the emulator's build script says of its source, and the target's name.

fn main() {
    let source = std::env::var("DEP_VARIFLOW_EMULATOR_SOURCE").expect("the emulator's source");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=EMULATOR_SOURCE={source}");
    let target = std::env::var("TARGET").expect("cargo names the target");
    let target = target.to_uppercase().replace(['-', '.'], "_");
    println!("cargo::rustc-env=RUNNER_VARIABLE=CARGO_TARGET_{target}_RUNNER");
}
