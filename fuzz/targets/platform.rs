//! Reads the input as a platform file, which may be TOML or XML, and writes it out again.

#![no_main]

use std::fs;

use variflow::platform::Description;
use variflow::simulate::Machine;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = variflow_fuzz::folder().join("platform");
    fs::write(&path, bytes).unwrap();
    let Ok(description) = Description::read(&path) else {
        return;
    };
    let _ = description.to_string();
    serde_json::to_string(&description).unwrap();
    if description.get("numCores").is_some() {
        let _ = Machine::read(&path);
    }
    fs::write(&path, description.to_toml()).unwrap();
    assert_eq!(Description::read(&path).unwrap(), description);
});
