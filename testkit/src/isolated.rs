//! The description of a child process.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::{Debug, Display};
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;

use variflow_test::__private::{self as rerun, Emulation, NAMES, Outcome, Process, Sandbox};

use crate::emulator::Fault;
use crate::hardware::{self, on_real_gpu};

/// A process to run a test's body in.
///
/// It inherits no `VARIFLOW_*` variable, has an empty `VARIFLOW_HOME` of its own, and sees no GPU
/// unless [`gpus`](Self::gpus) gives it some.
#[derive(Clone, Debug)]
#[must_use]
pub struct Isolated {
    /// `None` removes the variable.
    env: BTreeMap<OsString, Option<OsString>>,
    machine: Emulation,
    may_idle: bool,
    seed: Option<u64>,
    timeout: Duration,
}

impl Default for Isolated {
    fn default() -> Self {
        Self::new()
    }
}

impl Isolated {
    /// A process with default settings, no GPU, and two minutes to finish.
    pub fn new() -> Self {
        Self {
            env: BTreeMap::new(),
            machine: Emulation::default(),
            may_idle: false,
            seed: None,
            timeout: Duration::from_secs(120),
        }
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env
            .insert(name.as_ref().into(), Some(value.as_ref().into()));
        self
    }

    /// Removes an environment variable.
    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.as_ref().into(), None);
        self
    }

    /// Sets how long the process may run before it counts as hung.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Gives the process `count` GPUs.
    // So that a build for another system finds the tests that lack their mark.
    #[cfg_attr(
        not(target_os = "linux"),
        deprecated = "emulated GPUs need Linux: mark the test `#[cfg(target_os = \"linux\")]`"
    )]
    pub fn gpus(mut self, count: usize) -> Self {
        self.machine.gpus = count;
        self
    }

    /// Allows the process to run nothing on its GPUs. On a real GPU that otherwise fails the test.
    pub fn gpus_may_idle(mut self) -> Self {
        self.may_idle = true;
        self
    }

    /// Runs streams in a random order drawn from `seed`. With no seed, or 0, streams are lazy:
    /// nothing runs until the host waits for it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Hides one of `cuda`, `nvrtc`, `cublas`, `cusparse`, `cusolver` and `cufft`.
    pub fn without_library(mut self, name: &str) -> Self {
        let known = NAMES.iter().find(|known| **known == name);
        let known = known.unwrap_or_else(|| panic!("`{name}` is not one of {NAMES:?}"));
        self.machine.missing_libraries.push(known);
        self
    }

    /// Sets the memory of each GPU. The default is 1 GiB.
    pub fn gpu_memory(self, bytes: usize) -> Self {
        self.emulate("MEMORY", bytes)
    }

    /// Divides the times that events report by `factor`. At 1, a kernel takes 3 us and 0.01 ns for
    /// each thread, and a copy to or from the host takes 5 us and moves 20 GB/s. A real GPU keeps
    /// its own speed.
    pub fn gpu_speed(self, factor: f64) -> Self {
        self.emulate("SPEED", factor)
    }

    /// Sets the number of multiprocessors of each GPU; the last one given also serves for the
    /// remaining GPUs. The default is 16.
    pub fn multiprocessors(self, counts: &[u32]) -> Self {
        let counts: Vec<_> = counts.iter().map(u32::to_string).collect();
        self.emulate("MULTIPROCESSORS", counts.join(","))
    }

    /// Sets whether GPUs can reach each other's memory. By default they can.
    pub fn peer_access(self, possible: bool) -> Self {
        self.emulate("PEER_ACCESS", possible)
    }

    /// Makes the driver answer as NVIDIA's stub does: it loads, and fails every call.
    pub fn stub_driver(self) -> Self {
        self.emulate("STUB", true)
    }

    /// Injects `fault` at the process's `call`-th driver call, counted from 0.
    /// [`emulator::inject`](crate::emulator::inject) counts from a later point.
    pub fn fault(self, fault: Fault, call: u64) -> Self {
        self.emulate("FAULT", format!("{} {call}", fault.name()))
    }

    /// Breaks the GPUs' clocks: the times that events report are multiplied by `factor`.
    pub fn clock_error(self, factor: f64) -> Self {
        self.emulate("CLOCK_ERROR", factor)
    }

    /// Starves the GPUs: a maths library takes this much for each handle, plan and kernel.
    pub fn library_footprint(self, bytes: usize) -> Self {
        self.emulate("FOOTPRINT", bytes)
    }

    /// Makes cuFFT refuse to plan a transform of this length.
    pub fn refuse_fft(self, length: usize) -> Self {
        self.emulate("REFUSED_FFT", length)
    }

    /// Makes the emulator ignore one of the kinds of wait that [`Outcome::waits`] lists.
    pub fn ignore_wait(self, kind: &str) -> Self {
        self.emulate("IGNORE_WAIT", kind)
    }

    fn emulate(mut self, setting: &'static str, value: impl Display) -> Self {
        self.machine.settings.insert(setting, value.to_string());
        self
    }

    /// Runs `body` in the process.
    ///
    /// # Panics
    /// If it panics, hangs, exits early or never runs, or if the emulator reports a violation.
    #[track_caller]
    pub fn run(&self, body: impl FnOnce()) {
        let process = self.process();
        if !hardware::is_survey()
            && let Some(outcome) = rerun::once(&process, self.checked(without_value(body)))
        {
            self.assert_passed(&outcome);
        }
    }

    /// Runs `body` once for each seed, each in a process of its own with that [`seed`](Self::seed).
    /// A real GPU, which takes far longer to start, gets the first three.
    #[track_caller]
    pub fn run_seeds(&self, seeds: impl IntoIterator<Item = u64>, body: impl Fn(u64)) {
        let limit = if on_real_gpu() { 3 } else { usize::MAX };
        for seed in seeds.into_iter().take(limit) {
            if !rerun::step_over() {
                self.clone().seed(seed).run(|| body(seed));
            }
        }
    }

    /// Runs `body` as [`run`](Self::run) does, and brings its value back as text.
    #[track_caller]
    pub fn eval<T>(&self, body: impl FnOnce() -> T) -> T
    where
        T: Display + FromStr<Err: Debug>,
    {
        let outcome = rerun::remembered(&self.process(), self.checked(|| body().to_string()));
        self.assert_passed(&outcome);
        let text = outcome.value().expect("a body that passed has returned");
        text.parse().expect("the value parses as it printed")
    }

    /// Runs `body` in the process and returns how that went, for a test that expects a failure or
    /// checks what was printed.
    ///
    /// # Panics
    /// If the body hangs or never runs.
    #[track_caller]
    pub fn output(&self, body: impl FnOnce()) -> Outcome {
        let outcome = rerun::remembered(&self.process(), self.checked(without_value(body)));
        hardware::pass_on_leaving_out(&outcome);
        outcome
    }

    /// Runs any program in this environment. Variables set on `command` take precedence.
    ///
    /// # Panics
    /// If it cannot start, or hangs.
    #[track_caller]
    pub fn command(&self, command: &mut Command) -> Outcome {
        self.apply(command).run(command)
    }

    /// Gives `command` this environment, for a caller that starts it itself. Keep the sandbox until
    /// the program has ended.
    pub fn apply(&self, command: &mut Command) -> Sandbox {
        Sandbox::new(&self.process(), command)
    }

    fn process(&self) -> Process {
        let mut process = Process {
            env: BTreeMap::new(),
            emulation: None,
            seed: self.seed,
            timeout: self.timeout,
        };
        if self.machine.gpus == 0 && self.machine.settings.is_empty() {
            process.env.extend(hardware::no_gpu());
        } else if on_real_gpu() {
            process.env.extend(hardware::imitate(&self.machine));
        } else {
            process.emulation = Some(self.machine.clone());
        }
        process.env.extend(self.env.clone());
        process
    }

    fn must_use_real_gpu(&self) -> bool {
        on_real_gpu() && self.machine.gpus > 0 && !self.may_idle
    }

    fn checked(&self, body: impl FnOnce() -> String) -> impl FnOnce() -> String {
        let must_use_real_gpu = self.must_use_real_gpu();
        move || {
            let value = body();
            if must_use_real_gpu {
                hardware::assert_used();
            }
            value
        }
    }

    #[track_caller]
    fn assert_passed(&self, outcome: &Outcome) {
        hardware::pass_on_leaving_out(outcome);
        outcome.assert_passed();
        if self.must_use_real_gpu() {
            hardware::assert_no_fallback(outcome);
        }
    }
}

fn without_value(body: impl FnOnce()) -> impl FnOnce() -> String {
    || {
        body();
        String::new()
    }
}
