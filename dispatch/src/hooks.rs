//! What a runtime adds to plain components, as a logger adds to `log`.
//!
//! Saved models and the platform have hooks of their own: `model::saved::Store` and
//! `platform::Source`.

use std::fmt;
use std::sync::{Once, OnceLock};

use crate::Result;
use crate::choose::Choice;
pub use crate::choose::control::{add_listener, remove_listener};
use crate::platform::cpu::allowed_cores;

/// The runtime's side of a plain call.
pub trait Hooks: Sync {
    /// Reads the settings, unless that has been done.
    fn read_settings(&self) -> Result<()>;

    /// Tells the user of something that went wrong but stops nothing.
    fn warn(&self, message: fmt::Arguments<'_>);

    /// How many threads [`install`](Self::install) would give its code.
    fn width(&self) -> u32;

    /// Calls `code` once, where its rayon code runs on the cores that this thread's calls may use.
    fn install(&self, code: &mut (dyn FnMut() + Send));

    /// One measure of how busy those cores are.
    fn load(&self, measure: LoadMeasure) -> f64;

    /// Reports a call that is about to start. What it returns is called if the variant returns.
    fn observe(&self, call: &Observed) -> Option<Box<dyn FnOnce()>>;
}

/// What a condition can ask of `load`.
#[derive(Clone, Copy, Debug)]
pub enum LoadMeasure {
    /// Calls that wait for a worker.
    Queued,
    /// Calls that are running.
    Running,
    /// The share of the workers that are busy.
    Utilisation,
    /// Bytes.
    FreeMemory,
}

/// A plain call, as it is reported.
#[derive(Clone, Copy, Debug)]
pub struct Observed {
    /// The component's path.
    pub component: &'static str,
    /// The variant's name.
    pub variant: &'static str,
    /// The call's `work`.
    pub work: u64,
    /// The width of a parallel variant.
    pub cores: Option<u32>,
    /// Why the variant was chosen.
    pub choice: Choice,
}

static HOOKS: OnceLock<&'static dyn Hooks> = OnceLock::new();

/// Puts hooks in force. Only the first call counts.
pub fn set(hooks: &'static dyn Hooks) {
    crate::started::note();
    HOOKS.get_or_init(|| hooks);
}

#[inline]
pub fn get() -> Option<&'static dyn Hooks> {
    HOOKS.get().copied()
}

pub(crate) fn warn(message: fmt::Arguments<'_>) {
    if let Some(hooks) = get() {
        hooks.warn(message);
    }
}

pub(crate) fn read_settings() -> Result<()> {
    get().map_or(Ok(()), Hooks::read_settings)
}

/// A plain call has no way to return an error, so a bad setting is a warning.
pub(crate) fn read_settings_or_warn() {
    static READ: Once = Once::new();
    if let Some(hooks) = get() {
        READ.call_once_force(|_| {
            if let Err(error) = hooks.read_settings() {
                hooks.warn(format_args!("{error}"));
            }
        });
    }
}

pub(crate) fn width() -> u32 {
    get().map_or_else(|| allowed_cores() as u32, Hooks::width)
}

/// Runs a parallel variant. With no runtime that is a bare call.
pub fn install<R: Send>(code: impl FnOnce() -> R + Send) -> R {
    let Some(hooks) = get() else {
        return code();
    };
    let (mut code, mut output) = (Some(code), None);
    hooks.install(&mut || output = code.take().map(|code| code()));
    output.expect("the hook calls its code once")
}
