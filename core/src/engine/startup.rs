//! What the first call sets up: the settings and, for a task, the real machine and its default context.

use std::borrow::Cow;
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::context::{self, Context, DEFAULT, Machine};
pub(super) use super::context::{contexts, started};
use super::settings::{Resolved, Settings};
use super::{exit, hooks, rank};
use crate::thread::affinity;
use crate::{Error, ErrorKind, Result, gpu, process};

static SETTINGS: OnceCell<Result<Resolved>> = OnceCell::new();

/// The settings in force, which are read if they have not been.
pub(super) fn settings() -> Result<&'static Resolved> {
    let resolved = SETTINGS.get_or_init(|| set_up_process(Settings::new()));
    resolved.as_ref().map_err(Clone::clone)
}

impl Settings {
    /// Puts them in force. It is an error if settings are in force already.
    pub fn apply(self) -> Result<()> {
        let mut unused = Some(self);
        let resolved = SETTINGS.get_or_init(|| set_up_process(unused.take().unwrap_or_default()));
        if unused.is_some() {
            let message = "settings are in force already: apply them once, before the first call";
            return Err(Error::new(ErrorKind::Setting, message));
        }
        resolved.as_ref().map(|_| ()).map_err(Clone::clone)
    }
}

fn set_up_process(settings: Settings) -> Result<Resolved> {
    hooks::install();
    process::at_exit(exit::on_exit);
    #[cfg(unix)]
    super::fork::register();
    settings.resolve()
}

/// The context that this thread's calls go to.
#[inline]
pub(super) fn current() -> Result<Cow<'static, Context>> {
    match context::entered() {
        Some(context) => Ok(Cow::Owned(context)),
        None => default().map(Cow::Borrowed),
    }
}

/// The short way to [`current`], on a thread that has entered no context.
#[inline(always)]
pub(super) fn default_if_current() -> Option<&'static Context> {
    started().filter(|_| !context::has_entered())
}

#[inline]
pub(super) fn default() -> Result<&'static Context> {
    DEFAULT.get_or_init(start).as_ref().map_err(Clone::clone)
}

/// Whether some context holds cores that the default one must leave alone.
pub(super) fn is_machine_divided() -> bool {
    started().is_some_and(|default| default.inner().machine.is_divided())
}

#[cold]
fn start() -> Result<Context> {
    let settings = settings()?;
    let gpu_mask = match settings.gpus {
        0 => 0,
        _ => rank::gpu_mask().unwrap_or(u64::MAX),
    };
    let (cores, workers) = match rank::CORES.get().cloned() {
        Some((cores, _)) if settings.has_core_count() => (cores, settings.cores()),
        Some((cores, workers)) => (cores, workers.min(settings.cores())),
        None => (affinity::allowed().to_vec(), settings.cores()),
    };
    let machine = Machine::new(cores, workers, gpu_mask, Arc::new(gpu::Gpus));
    let context = Context::real(&machine, "default".into(), settings.default_scheduler());

    machine.grant(&context, context::Wish::default())?.finish();
    Ok(context)
}

impl Context {
    /// The context that this thread's calls go to: the one entered last, or else the default one,
    /// which has whatever no other holds and shares everything when nothing is left.
    ///
    /// It fails if a setting is bad.
    pub fn current() -> Result<Self> {
        current().map(Cow::into_owned)
    }
}
