//! The platform's facts, and the files that add to them.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod facts;
mod files;
mod malformed;
mod manual;

use std::fs;

use variflow::platform::Description;

/// Reads `contents` as a platform file.
fn read(contents: impl AsRef<[u8]>) -> variflow::Result<Description> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, contents).unwrap();
    Description::read(file)
}
