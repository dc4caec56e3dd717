//! Keeps models from one run to the next. `docs/formats.md` describes the files.
//!
//! A model is loaded when its component is first called, and saved when the process exits. Saving
//! adds this run's timings to whatever the file holds by then, so processes can share a folder.
//! Nothing here can fail a call: the worst outcome is one warning and a model learned again.

mod config;
mod folder;
#[cfg(fuzzing)]
pub mod fuzzing;
mod lines;
mod link;
mod notes;
pub mod saved;

use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use variflow_dispatch::choose::control;
use variflow_dispatch::model::saved::Store;
use variflow_dispatch::model::{self, Costs, Identity};

use crate::error::{Error, ErrorKind, Result, warn};
use folder::Folder;

pub use config::{configure, home};
pub(crate) use link::restore as restore_link;
pub use notes::{keep, recall};

/// At exit, nothing is written unless it would save a later run so many seconds.
const LEAST_WORTH: f64 = 1e-3;

pub(crate) static STORE: Store = Store {
    load,
    worth_loading_from,
    hardware: config::hardware,
    program: config::program,
};

/// Saves what the cost models have learned so far.
///
/// This happens by itself when the process exits. Call it in a program that may be killed instead,
/// such as a server. It does nothing if saving is turned off, or the models are frozen.
///
/// # Errors
/// If there is no folder for models, or a file cannot be written. That file stays as it was.
pub fn save_models() -> Result<()> {
    save_if_worth(0.0)
}

fn save_if_worth(seconds: f64) -> Result<()> {
    static SAVING: Mutex<()> = Mutex::new(());
    if !config::saving() || control::is_frozen() {
        return Ok(());
    }
    let _one_at_a_time = SAVING.lock();
    let mut models = model::all();
    models.retain(|costs| costs.has_news(seconds));
    if models.is_empty() && !link::has_news(seconds) && !notes::has_news(seconds) {
        return Ok(());
    }
    let home = home().ok_or_else(|| {
        let message = "there is no cache folder to save models in; set VARIFLOW_HOME";
        Error::new(ErrorKind::Setting, message)
    })?;
    let folder = Folder::lock(home)?;
    // One file's trouble must not keep the others from being saved.
    let results = models.iter().map(|costs| save_component(costs, &folder));
    let results = results.chain([link::save(&folder), notes::save(&folder)]);
    results.reduce(Result::and).unwrap_or(Ok(()))
}

/// Saves what has been learned, if that is worth the writing. Trouble is a warning, given once.
pub fn save() {
    if home().is_some()
        && let Err(error) = save_if_worth(LEAST_WORTH)
    {
        warn_once(error);
    }
}

fn save_component(costs: &Costs, folder: &Folder) -> Result<()> {
    if let Some(name) = costs.file_name() {
        folder.update(&name, |stale| costs.merged(stale))?;
        costs.mark_saved();
        let work = costs.worth_loading_from().map(|work| work.to_string());
        folder.replace(&early_name(&name), work)?;
    }
    Ok(())
}

/// Beside a model's file: the least work for which a call that has a hint should read it first.
#[inline]
fn early_name(model: &str) -> String {
    model.to_owned() + ".from"
}

/// Whether a component has such a file. It is for before the settings have been read.
#[inline]
pub(crate) fn is_urgent(identity: &Identity) -> bool {
    let (Some(model), Some(home)) = (identity.file_name(), config::default_home()) else {
        return false;
    };
    folder::path(&home).join(early_name(&model)).exists()
}

fn worth_loading_from(model: &str) -> Option<u64> {
    save_at_exit();
    let path = folder::path(home()?).join(early_name(model));
    String::from_utf8_lossy(&lines::read_bytes(&path).ok()?)
        .trim()
        .parse()
        .ok()
}

/// The good records of one of the folder's files.
fn load<T: DeserializeOwned>(name: &str) -> Vec<T> {
    save_at_exit();
    let Some(home) = home() else {
        return Vec::new();
    };
    let path = folder::path(home).join(name);
    let contents = lines::read(&path).unwrap_or_else(|error| {
        warn_once(error);
        lines::Contents::default()
    });
    if let Some(line) = contents.damaged_line {
        let path = path.display();
        warn_once(format_args!(
            "{path}, line {line}: a saved model is damaged, and will be learned again"
        ));
    }
    contents.records
}

fn save_at_exit() {
    static PROCESS: AtomicU32 = AtomicU32::new(0);
    static REGISTERED: Once = Once::new();

    extern "C" fn at_exit() {
        // A forked child may have inherited locks that nobody will release.
        if PROCESS.load(Ordering::Relaxed) == std::process::id() {
            save();
        }
    }

    REGISTERED.call_once(|| {
        PROCESS.store(std::process::id(), Ordering::Relaxed);
        // SAFETY: `at_exit` takes nothing, and cannot unwind into C.
        unsafe { libc::atexit(at_exit) };
    });
}

fn warn_once(message: impl std::fmt::Display) {
    static WARNED: AtomicBool = AtomicBool::new(false);
    if !WARNED.swap(true, Ordering::Relaxed) {
        warn(message);
    }
}

fn io_error(action: &str, path: &Path, error: impl std::fmt::Display) -> Error {
    let message = format!("cannot {action} {}: {error}", path.display());
    Error::new(ErrorKind::Io, message)
}
