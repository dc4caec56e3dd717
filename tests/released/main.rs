//! What the released commit stored opens whole.
//!
//! That commit's own code wrote the files in `stored`: see `writer`. They must never change. Each
//! test compares what variflow makes of a file with a plain reading of its text. The kernel file's
//! test is in `cuda/src/compile`, and `scripts/check-released` runs that commit's programs.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod models;
mod program;
mod trace;

use std::fs;
use std::path::{Path, PathBuf};

use testkit::Isolated;
use variflow::platform::{self, Description};
use variflow::simulate::Machine;

fn stored(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/stored");
    folder.join(name)
}

/// A process that takes itself for the machine that wrote the files, as models are keyed by that.
fn on_that_machine() -> Isolated {
    Isolated::new().env("VARIFLOW_PLATFORM", stored("platform.toml"))
}

#[test]
fn the_platform_file_gives_every_property() {
    let text = fs::read_to_string(stored("platform.toml")).unwrap();
    let lines = text.lines().map(|line| line.split_once(" = ").unwrap());
    let written: Vec<_> = lines
        .map(|(key, value)| (key.trim_matches('"'), value.trim_matches('"')))
        .collect();
    assert!(written.contains(&("cudaCapability", "9.0")));

    let description = Description::read(stored("platform.toml")).unwrap();
    let read = description.iter().map(|(key, it)| (key, it.as_text()));
    assert_eq!(read.collect::<Vec<_>>(), written);

    let machine = Machine::read(stored("platform.toml")).unwrap();
    assert_eq!((machine.cores(), machine.gpus()), (2, 1));

    on_that_machine().run(|| {
        for &(key, value) in &written {
            assert_eq!(platform::get().text(key).get(), Some(value), "{key}");
        }
    });
}
