//! Where there is no clock, and reading one is a panic, a component follows its hints.

#![cfg(all(target_family = "wasm", target_os = "unknown"))]

use variflow_dispatch::{component, platform, variant};

#[component(work = len)]
fn name(len: usize) -> &'static str {
    #[variant]
    fn first(_: usize) -> &'static str {
        "first"
    }

    #[variant(always_if = len < 8)]
    fn tiny(_: usize) -> &'static str {
        "tiny"
    }

    #[variant(parallel, prefer_if = len >= 1000)]
    fn large(_: usize) -> &'static str {
        "large"
    }
}

#[component(work = len)]
fn block(len: usize) -> usize {
    #[variant(tune(BLOCK = [4, 8, 16]), prefer_if = BLOCK == len)]
    fn blocked<const BLOCK: usize>(_: usize) -> usize {
        BLOCK
    }
}

#[test]
fn the_hints_decide_however_many_calls_are_made() {
    for _ in 0..20_000 {
        assert_eq!([1, 999, 1000].map(name), ["tiny", "first", "large"]);
        assert_eq!([8, 16, 17].map(block), [8, 16, 4]);
    }
}

#[component]
fn double(x: u32) -> u32 {
    #[variant]
    fn add(x: u32) -> u32 {
        x + x
    }

    #[variant(valid_if = platform.int("numCores") == 1)]
    fn shift(x: u32) -> u32 {
        x << 1
    }
}

#[test]
fn the_builder_needs_no_clock_either() {
    assert!(!platform::get().has("avx2"));
    assert_eq!(double::call(2).verify().unwrap().agreed(), ["add", "shift"]);
    assert_eq!(double::call(2).variant("shift").run().unwrap(), 4);
    double::pin("shift").unwrap();
    assert_eq!(double(3), 6);
    let explanation = double::call(2).explain().unwrap().to_string();
    assert!(explanation.contains("shift would run"), "{explanation}");
}
