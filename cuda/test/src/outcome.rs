//! How a child process ended.

use std::collections::BTreeSet;
use std::fmt;
use std::process::ExitStatus;

/// How a child process ended, and what it printed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Its exit status: 101 after a panic.
    pub status: ExitStatus,
    /// Its standard output, without the test harness's own lines.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// The races and other misuses of CUDA that the emulator reported.
    pub violations: Vec<String>,
    /// The kinds of wait that ordered something, such as `stream:upload:kernel`.
    pub waits: BTreeSet<String>,
    /// Whether the emulator ran a kernel or a library routine.
    pub(crate) ran_kernel: bool,
    /// What the body returned. `None` if it did not return.
    pub(crate) value: Option<String>,
    pub(crate) seed: Option<u64>,
}

impl Outcome {
    /// Whether it ran to its end and exited with 0, with no violation.
    pub fn passed(&self) -> bool {
        self.status.success() && self.value.is_some() && self.violations.is_empty()
    }

    /// What the body returned, as text.
    #[doc(hidden)]
    pub fn value(&self) -> Option<&str> {
        self.value.as_deref()
    }

    /// Panics, showing the child's output, unless it [`passed`](Self::passed).
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "the child failed: {self}");
    }

    /// Each output that is not empty, under a heading.
    pub(crate) fn printed(&self) -> String {
        let outputs = [("stdout", &self.stdout), ("stderr", &self.stderr)].into_iter();
        let outputs = outputs.filter(|(_, text)| !text.is_empty());
        outputs
            .map(|(name, text)| format!("\n--- {name}\n{}", text.trim_end()))
            .collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // After a race the process goes on, and usually exits with 0.
        match self.violations.len() {
            0 => {}
            1 => write!(f, "the emulator found a violation; ")?,
            count => write!(f, "the emulator found {count} violations; ")?,
        }
        write!(f, "{}", self.status)?;
        if self.value.is_none() {
            write!(f, ", before its body returned")?;
        }
        if let Some(seed) = self.seed {
            write!(f, ", with seed {seed}")?;
        }
        f.write_str(&self.printed())
    }
}
