//! Tells variflow-test which source this library is built from, so that it can find the right file.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Both come from here, since cargo does not run this again when a checkout is moved.
    let source = env!("CARGO_MANIFEST_DIR");
    println!("cargo::metadata=source={source}");
    println!("cargo::rustc-env=EMULATOR_SOURCE={source}");
}
