//! Running a test on the machine's own GPU. The GPU bundle reads the messages in this file.

use std::env;
use std::ffi::{OsString, c_int, c_uint};

use libloading::Library;
use variflow_test::__private::{Emulation, Outcome};

const LEFT_OUT: &str = "left out: needs ";
/// A part of variflow's warning that a call has moved on to another variant.
const FALLBACK: &str = "could not start on GPU";

type Variable = (OsString, Option<OsString>);

/// Whether tests use the machine's own driver, as `TESTKIT_REAL_GPU=1` asks.
pub fn on_real_gpu() -> bool {
    env::var_os("TESTKIT_REAL_GPU").is_some_and(|value| value == "1")
}

/// Whether the bundle is listing the GPU tests, as those that fail when they ask for a GPU.
pub(crate) fn is_survey() -> bool {
    env::var_os("TESTKIT_SURVEY").is_some()
}

/// What only the emulator can give a test.
pub(crate) enum Need<'a> {
    Fault,
    MissingLibrary,
    SecondGpu,
    Other(&'a str),
}

/// Ends the test if it is on a real GPU.
#[track_caller]
pub(crate) fn leave_out(need: Need) {
    let need = match need {
        Need::Fault => "an injected fault".into(),
        Need::MissingLibrary => "a missing library".into(),
        Need::SecondGpu => "a second GPU".into(),
        Need::Other(what) => format!("the emulator's {what}"),
    };
    assert!(!on_real_gpu(), "{LEFT_OUT}{need}");
}

/// Keeps a child that was left out from passing for an expected failure.
#[track_caller]
pub(crate) fn pass_on_leaving_out(outcome: &Outcome) {
    let mut lines = outcome.stderr.lines();
    if let Some(line) = lines.find(|line| on_real_gpu() && line.starts_with(LEFT_OUT)) {
        panic!("{line}");
    }
}

pub(crate) fn no_gpu() -> Vec<Variable> {
    vec![variable("CUDA_VISIBLE_DEVICES", "-1")]
}

/// The variables that make the real machine like `machine`, if any can.
pub(crate) fn imitate(machine: &Emulation) -> Vec<Variable> {
    assert!(!is_survey(), "it uses a GPU");
    eprintln!("testkit: using the machine's GPU");
    if machine.gpus > 1 {
        leave_out(Need::SecondGpu);
    } else if !machine.missing_libraries.is_empty() {
        leave_out(Need::MissingLibrary);
    }
    let visible = env::var("CUDA_VISIBLE_DEVICES").unwrap_or_else(|_| "0".into());
    let first = visible.split(',').next().unwrap_or("0");
    let mut variables = match machine.gpus {
        0 => no_gpu(),
        _ => vec![variable("CUDA_VISIBLE_DEVICES", first)],
    };
    for (&setting, value) in &machine.settings {
        match setting {
            "MEMORY" => variables.push(variable("VARIFLOW_GPU_MEMORY", value)),
            // A real GPU has its own speed, and one alone has no peer.
            "SPEED" | "PEER_ACCESS" => {}
            "FAULT" | "IGNORE_WAIT" | "REFUSED_FFT" | "CLOCK_ERROR" | "FOOTPRINT" => {
                leave_out(Need::Fault)
            }
            "STUB" => leave_out(Need::MissingLibrary),
            _ => leave_out(Need::Other(&format!("setting {setting}"))),
        }
    }
    variables
}

fn variable(name: &str, value: &str) -> Variable {
    (name.into(), Some(value.into()))
}

/// Checks that this process has started the GPU, which variflow does when it first puts a call
/// there, and that no kernel was ruled out for want of a compiler.
pub(crate) fn assert_used() {
    type GetState = unsafe extern "C" fn(c_int, &mut c_uint, &mut c_int) -> c_uint;
    let (mut flags, mut active) = (0, 0);
    if let Some(driver) = open(&["libcuda.so.1", "libcuda.so"]) {
        // SAFETY: the type is that of `cuda.h`. A call that fails leaves `active` alone.
        unsafe {
            let get_state = driver.get::<GetState>("cuDevicePrimaryCtxGetState");
            get_state.expect("the driver's function")(0, &mut flags, &mut active);
        }
    }
    assert!(active != 0, "the test meant to use the GPU, and did not");
    assert!(
        open(&crate::nvrtc::FILES).is_some(),
        "the test meant to use the GPU, and had no NVRTC"
    );
}

/// Loads the first of NVIDIA's `files` that is installed.
pub(crate) fn open(files: &[&str]) -> Option<Library> {
    // SAFETY: NVIDIA's initialisers ask nothing of the caller.
    let open = |&file| unsafe { Library::new(file) }.ok();
    files.iter().find_map(open)
}

/// Checks that no call was put on the GPU and then run elsewhere.
#[track_caller]
pub(crate) fn assert_no_fallback(outcome: &Outcome) {
    assert!(
        !outcome.stderr.contains(FALLBACK),
        "the test meant to use the GPU, and a call fell back: {outcome}"
    );
}
