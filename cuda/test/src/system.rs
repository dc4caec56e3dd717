//! What differs between systems.

use std::env;
use std::ffi::OsStr;
#[cfg(unix)]
pub(crate) use std::os::unix::fs::symlink;
#[cfg(unix)]
use std::os::unix::process::ExitStatusExt;
#[cfg(windows)]
pub(crate) use std::os::windows::fs::symlink_file as symlink;
#[cfg(windows)]
use std::os::windows::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

/// Starts a program that was built for the same target as this one: through the runner, such as
/// qemu, if cargo's `CARGO_TARGET_<TRIPLE>_RUNNER` names one.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let runner = env::var(env!("RUNNER_VARIABLE")).unwrap_or_default();
    let mut words = (runner.split_whitespace().map(OsStr::new)).chain([program.as_ref()]);
    let mut command = Command::new(words.next().expect("the program, at least"));
    command.args(words);
    command
}

pub(crate) fn encode_status(status: ExitStatus) -> String {
    #[cfg(unix)]
    let raw = status.into_raw();
    #[cfg(windows)]
    let raw = status.code().map_or(1, i32::cast_unsigned);
    raw.to_string()
}

pub(crate) fn decode_status(text: &str) -> Option<ExitStatus> {
    text.parse().ok().map(ExitStatus::from_raw)
}
