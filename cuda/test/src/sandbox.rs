//! The private directory and the environment of one child process.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use tempfile::TempDir;

use crate::libraries;
use crate::outcome::Outcome;

/// The description of a child process.
#[derive(Clone, Debug)]
pub struct Process {
    /// `None` removes the variable.
    pub env: BTreeMap<OsString, Option<OsString>>,
    /// `None` leaves the machine's own libraries in place.
    pub emulation: Option<Emulation>,
    /// Orders the emulator's streams and threads.
    pub seed: Option<u64>,
    /// How long it may run before it counts as hung.
    pub timeout: Duration,
}

/// An emulated machine.
#[derive(Clone, Debug, Default)]
pub struct Emulation {
    /// How many GPUs it has.
    pub gpus: usize,
    /// Those of [`libraries::NAMES`] that it lacks.
    pub missing_libraries: Vec<&'static str>,
    /// Further `CUDA_EMULATOR_*` variables, less that prefix.
    pub settings: BTreeMap<&'static str, String>,
}

/// The files of one child process, which are removed when this is dropped.
#[derive(Debug)]
#[must_use = "dropping it removes the child's home"]
pub struct Sandbox {
    dir: TempDir,
    timeout: Duration,
    seed: Option<u64>,
}

impl Sandbox {
    /// Gives `command` the environment of `process`. Variables set on it take precedence.
    #[doc(hidden)]
    pub fn new(process: &Process, command: &mut Command) -> Self {
        let sandbox = Self {
            dir: TempDir::with_prefix("testkit-").expect("a temporary directory"),
            timeout: process.timeout,
            seed: process.seed,
        };
        let own: Vec<_> = command
            .get_envs()
            .map(|(name, value)| (name.to_owned(), value.map(OsString::from)))
            .collect();
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"VARIFLOW_") {
                command.env_remove(name);
            }
        }
        for (name, dir) in [
            ("VARIFLOW_HOME", sandbox.home()),
            ("TMPDIR", sandbox.path("tmp")),
        ] {
            fs::create_dir(&dir).expect("the sandbox is writable");
            command.env(name, dir);
        }
        if let Some(emulation) = &process.emulation {
            sandbox.present(emulation, command);
        }
        for (name, value) in process.env.clone().into_iter().chain(own) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        sandbox
    }

    fn present(&self, emulation: &Emulation, command: &mut Command) {
        let mut search = libraries::directory(&emulation.missing_libraries).into_os_string();
        if let Some(inherited) = env::var_os("LD_LIBRARY_PATH") {
            search.push(":");
            search.push(inherited);
        }
        command
            .env("LD_LIBRARY_PATH", search)
            .env_remove("CUDA_VISIBLE_DEVICES")
            .env("CUDA_EMULATOR_GPUS", emulation.gpus.to_string())
            .env("CUDA_EMULATOR_SEED", self.seed.unwrap_or(0).to_string())
            .env("CUDA_EMULATOR_CACHE", libraries::scratch().join("kernels"))
            .env("CUDA_EMULATOR_REPORT", self.path("report"));
        for (setting, value) in &emulation.settings {
            command.env(format!("CUDA_EMULATOR_{setting}"), value);
        }
    }

    /// The child's `VARIFLOW_HOME`, unless it was given another.
    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// The races and other misuses of CUDA that the emulator has reported so far.
    pub fn violations(&self) -> Vec<String> {
        self.reported("violation ")
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    fn reported(&self, prefix: &str) -> Vec<String> {
        let report = self.read("report");
        let lines = report.lines().filter_map(|line| line.strip_prefix(prefix));
        lines.map(String::from).collect()
    }

    /// Runs the command that this sandbox was made for.
    #[doc(hidden)]
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> Outcome {
        // Files, not pipes: a grandchild that outlives the child cannot keep us reading.
        let create = |name| File::create(self.path(name)).expect("the sandbox is writable");
        command
            .stdin(Stdio::null())
            .stdout(create("stdout"))
            .stderr(create("stderr"));
        let child = command.spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let (status, has_hung) = wait(child, self.timeout).expect("the child can be waited for");
        let outcome = self.outcome(status);
        assert!(
            !has_hung,
            "the child hung for {:?}: {outcome}",
            self.timeout
        );
        outcome
    }

    fn outcome(&self, status: ExitStatus) -> Outcome {
        Outcome {
            status,
            stdout: self.read("stdout"),
            stderr: self.read("stderr"),
            violations: self.violations(),
            waits: self.reported("wait ").into_iter().collect(),
            ran_kernel: !self.reported("ran ").is_empty(),
            value: Some(String::new()),
            seed: self.seed,
        }
    }
}

/// Waits for `child`, and says whether it had to be killed for taking longer than `timeout`.
fn wait(mut child: Child, timeout: Duration) -> io::Result<(ExitStatus, bool)> {
    const MS: Duration = Duration::from_millis(1);
    let start = Instant::now();
    loop {
        match (child.try_wait()?, start.elapsed()) {
            (Some(status), _) => return Ok((status, false)),
            // The longer it has run, the less a late look matters.
            (None, time) if time < timeout => thread::sleep((time / 16).clamp(MS, 50 * MS)),
            (None, _) => return child.kill().and_then(|()| Ok((child.wait()?, true))),
        }
    }
}
