//! What the harness does on a real GPU, with the emulator playing the machine's own driver.

use std::env;

use testkit::{Isolated, Outcome, emulator};
use variflow::prelude::*;

use crate::common::*;

const CASE: &str = "HARDWARE_TEST_CASE";

/// Runs the current test on `machine` as the GPU bundle does, with `CASE` set.
fn as_on_hardware(machine: Isolated, case: &str) -> Outcome {
    let mut command = testkit::command(env::current_exe().unwrap());
    let test = std::thread::current();
    command.args([test.name().unwrap(), "--exact", "--nocapture"]);
    machine.command(command.env("TESTKIT_REAL_GPU", "1").env(CASE, case))
}

fn run_case(case: &str) {
    let mut y = Vector::zeros(4);
    match case {
        "verify" => drop(fill::call(7, &mut y).verify().unwrap()),
        "host" => fill::call(7, &mut y)
            .variant("host")
            .submit()
            .wait()
            .unwrap(),
        "fallback" => {
            let broken: Script = |gpu, _| gpu.kernel("not C++", "kernel").map(drop);
            // So tiny a call is offered a GPU only once something has looked at its GPU variants.
            scripted::call(broken, &mut y).explain().unwrap();
            (0..100).for_each(|_| scripted(broken, &mut y).wait().unwrap());
        }
        _ => drop(emulator::counts()),
    }
    emulator::check(|_| panic!("a real GPU has no counts"));
}

#[test]
fn a_test_that_meant_to_use_the_gpu_and_did_not_fails() {
    if let Ok(case) = env::var(CASE) {
        return gpus(1).run(|| run_case(&case));
    }
    for (machine, case, words) in [
        (gpus(1).without_library("cuda"), "verify", "and did not"),
        (gpus(1).without_library("nvrtc"), "verify", "meant to use"),
        (gpus(1), "host", "and did not"),
        (gpus(1), "fallback", "a call fell back"),
        (gpus(1), "counts", "left out: needs the emulator's counts"),
    ] {
        let outcome = as_on_hardware(machine, case);
        assert_eq!(outcome.status.code(), Some(101), "{outcome}");
        assert_mentions(outcome.stderr, &[words]);
    }
    as_on_hardware(gpus(1), "verify").assert_passed();
}
