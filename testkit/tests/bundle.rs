//! The GPU bundle's `run` script, with shell scripts in place of its binaries.

#![cfg(target_os = "linux")]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use testkit::{Isolated, Outcome};

/// A test binary, each of whose tests does what its name says.
const TESTS: &str = r#"
case $2 in
    gpu) echo "testkit: using the machine's GPU" ;;
    pair) printf 'left out: needs a second GPU\nfailures:\n'; exit 101 ;;
    wrong) echo "3 is not 4"; exit 101 ;;
    hang) exec sleep 600 ;;
esac"#;

/// Runs a bundle of `tests` and one benchmark, and returns its log too. NVRTC is in a wheel of a
/// virtual environment.
fn run(tests: &str, bench: &str, limit: u32) -> (Outcome, String) {
    let bundle = TempDir::new().unwrap();
    let path = |name| bundle.path().join(name);
    for (name, text) in [
        ("tests/area", TESTS),
        ("benches/speed", bench),
        ("benches/scaling", "echo scaling with $1"),
        ("venv/bin/python3", "echo ${0%/bin/*}/packages"),
        ("venv/bin/compute-sanitizer", r#"shift 8; exec "$@""#),
        ("venv/packages/nvidia/cu13/lib/libnvrtc.so.13", ""),
    ] {
        fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        fs::write(path(name), format!("#!/bin/sh\n{text}\n")).unwrap();
        fs::set_permissions(path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let list = tests.split(' ').map(|test| format!("tests/area {test}\n"));
    fs::write(path("tests.txt"), String::from_iter(list)).unwrap();
    fs::write(path("benches.txt"), "benches/speed copy\n").unwrap();
    fs::write(path("build.txt"), "").unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/gpu-bundle-run");
    fs::copy(script, path("run")).unwrap();

    let search = env::var("PATH").unwrap();
    let process = Isolated::new()
        .env("PATH", format!("{}:{search}", path("venv/bin").display()))
        .env("OUT", path("out"))
        .env("LIMIT", limit.to_string());
    let mut command = Command::new("bash");
    let outcome = process.command(command.arg(path("run")));
    let read = |name| fs::read_to_string(path(name)).unwrap();
    assert_eq!(read("out/report.txt"), outcome.stdout);
    let log = read("out/log.txt");
    (outcome, log)
}

fn ends_with(outcome: &Outcome, verdict: &str) -> bool {
    outcome.stdout.lines().last().unwrap().starts_with(verdict)
}

// One test, since a script that is open for writing in one thread cannot be run by another's child.
#[test]
fn the_report_tells_passes_from_everything_else() {
    // The benchmark goes on only when the report on disk has the tests' results.
    let bench = r#"
        until grep -q "GPU tests ran" "$OUT/report.txt"; do sleep 0.01; done
        echo "$1 at 7 GB/s, with $LD_LIBRARY_PATH."
        echo "It links from $LIBRARY_PATH!""#;
    let (outcome, log) = run("gpu pair plain", bench, 100);
    outcome.assert_passed();
    assert!(ends_with(&outcome, "Passed after"), "{outcome}");
    for words in [
        "\n1 of 2 GPU tests ran\n",
        "1 passed",
        "1 left-out: needs a second GPU\n",
        "1 cpu-only",
        "copy at 7 GB/s",
        "/venv/packages/nvidia/cu13/lib.\n",
        "/venv/packages/nvidia/cu13/lib!\n",
        "scaling with --seconds",
        "racecheck\n      1 passed\n",
    ] {
        assert!(outcome.stdout.contains(words), "{words}: {outcome}");
    }
    let (found, _) = outcome.stdout.split_once("## Tests").unwrap();
    assert!(found.contains("/libnvrtc.so"), "{outcome}");
    assert!(log.contains("left-out tests/area pair needs a second GPU\n"));

    for (tests, bench, limit, words) in [
        ("gpu wrong", "", 100, "FAILED tests/area wrong"),
        ("plain pair", "", 100, "No test passed on the GPU"),
        ("gpu", "exit 1", 100, "FAILED ./benches/speed copy"),
        ("gpu hang", "exec sleep 600", 3, "out-of-time"),
    ] {
        let (outcome, log) = run(tests, bench, limit);
        assert_eq!(outcome.status.code(), Some(1), "{outcome}");
        assert!(ends_with(&outcome, "FAILED after"), "{outcome}");
        assert!(outcome.stdout.contains(words), "{words}: {outcome}");
        assert_eq!(log.contains("3 is not 4"), tests.contains("wrong"));
    }
}
