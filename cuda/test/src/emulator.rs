//! The emulated machine that a user's test runs on.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::time::Duration;

use crate::outcome::Outcome;
use crate::rerun;
use crate::sandbox::{Emulation, Process};

/// A machine with emulated GPUs, to run a test on.
///
/// ```no_run
/// variflow_test::Emulator::new().gpus(2).runs(10).run(|| {
///     // Make calls, and check their results.
/// });
/// ```
///
/// The test sees none of the real GPUs, inherits no `VARIFLOW_*` variable, and has an empty
/// `VARIFLOW_HOME` of its own.
#[derive(Clone, Debug)]
#[must_use]
pub struct Emulator {
    env: BTreeMap<OsString, Option<OsString>>,
    machine: Emulation,
    runs: u64,
    timeout: Duration,
}

impl Default for Emulator {
    fn default() -> Self {
        Self::new()
    }
}

impl Emulator {
    /// One GPU with 1 GiB of memory.
    pub fn new() -> Self {
        Self {
            env: BTreeMap::new(),
            machine: Emulation {
                gpus: 1,
                ..Emulation::default()
            },
            runs: 2,
            timeout: Duration::from_secs(120),
        }
    }

    /// Sets the number of GPUs. With 0 the test runs as on a machine that has none.
    pub fn gpus(mut self, count: usize) -> Self {
        self.machine.gpus = count;
        self
    }

    /// Sets an environment variable for the test, such as `VARIFLOW_GPU_MEMORY`.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        let (name, value) = (name.as_ref().into(), value.as_ref().into());
        self.env.insert(name, Some(value));
        self
    }

    /// Sets how many times the test runs, each time with streams and threads in another order.
    /// The default is 2.
    ///
    /// # Panics
    /// If `count` is 0.
    #[track_caller]
    pub fn runs(mut self, count: u64) -> Self {
        assert!(count > 0, "a test must run at least once");
        self.runs = count;
        self
    }

    /// Sets how long one run may take before it counts as hung. The default is two minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Runs `test`, each time in a new process. Call it on the thread of a `#[test]` function.
    ///
    /// # Panics
    /// With the test's output, if it panics, hangs or exits early, if the emulator finds a mistake,
    /// or if the test has GPUs and runs no kernel or library routine on them.
    #[track_caller]
    pub fn run(&self, test: impl Fn()) {
        for seed in 0..self.runs {
            let process = Process {
                env: self.env.clone(),
                emulation: Some(self.machine.clone()),
                seed: Some(seed),
                timeout: self.timeout,
            };
            let body = || {
                test();
                String::new()
            };
            let Some(outcome) = rerun::once(&process, body) else {
                continue;
            };
            if let Some(failure) = self.failure(&outcome) {
                let (run, runs) = (seed + 1, self.runs);
                panic!(
                    "{failure}\n\nThat was in run {run} of {runs}. Each run orders streams and \
                     threads differently.{}",
                    outcome.printed()
                );
            }
            // The harness shows these only if it was asked to, or if the test goes on to fail.
            print!("{}", outcome.stdout);
            eprint!("{}", outcome.stderr);
        }
    }

    fn failure(&self, outcome: &Outcome) -> Option<String> {
        let failure = match outcome.status.code() {
            _ if !outcome.violations.is_empty() => return outcome.violations.first().cloned(),
            Some(101) => "the test failed: it panicked",
            Some(0) if !outcome.passed() => "the test failed: it exited before its body returned",
            Some(0) if !outcome.ran_kernel && self.machine.gpus > 0 => {
                "the test ran nothing on a GPU. Force a GPU variant with `.gpu(0)` or run them all \
                 with `.verify()`, and wait for the result."
            }
            Some(0) => return None,
            _ => return Some(format!("the test failed: it ended with {}", outcome.status)),
        };
        Some(failure.into())
    }
}
