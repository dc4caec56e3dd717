//! Where models are kept, and what hardware they are for.

use std::env;
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;

use variflow_dispatch::hash;
use variflow_dispatch::model::{Objective, set_objective};

use crate::platform;

struct Config {
    home: Option<PathBuf>,
    saving: bool,
}

static CONFIG: OnceLock<Config> = OnceLock::new();

/// Sets where models live, whether they are saved, and the objective. Only the first call counts.
///
/// With no `home`, it is `VARIFLOW_HOME`, or else `variflow` in the user's cache folder.
pub fn configure(home: Option<PathBuf>, saving: bool, objective: Objective) {
    CONFIG.get_or_init(|| {
        set_objective(objective);
        Config::new(home, saving)
    });
}

/// The folder for saved models and compiled kernels, if there is one. It may not exist yet.
pub fn home() -> Option<&'static Path> {
    config().home.as_deref()
}

pub(super) fn saving() -> bool {
    config().saving
}

/// Names the processor. The core count is not part of it: a team's width is in its own key.
pub(super) fn hardware() -> &'static str {
    static HARDWARE: OnceLock<String> = OnceLock::new();
    HARDWARE.get_or_init(|| {
        let keys = ["arch", "cpuName", "cpuModel"];
        let parts = keys.iter().filter_map(|key| platform::get().peek(key));
        parts
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    })
}

/// Tells this program from another of the same name.
pub(super) fn program() -> u64 {
    static PROGRAM: OnceLock<u64> = OnceLock::new();
    *PROGRAM.get_or_init(|| {
        let path = env::current_exe().unwrap_or_default();
        // Linux says so of a program that was rebuilt while it ran.
        hash::of_text(path.to_string_lossy().trim_end_matches(" (deleted)"))
    })
}

fn config() -> &'static Config {
    CONFIG.get_or_init(|| Config::new(None, true))
}

impl Config {
    fn new(home: Option<PathBuf>, saving: bool) -> Self {
        // The program may change its working directory before it exits.
        let home = home.or_else(default_home);
        let home = home.map(|home| path::absolute(&home).unwrap_or(home));
        Self { home, saving }
    }
}

#[inline]
pub(super) fn default_home() -> Option<PathBuf> {
    let var = |name| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(home) = var("VARIFLOW_HOME") {
        return Some(home.into());
    }
    let folder = |name| {
        var(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let cache = if cfg!(windows) {
        folder("LOCALAPPDATA")?
    } else if cfg!(target_os = "macos") {
        folder("HOME")?.join("Library/Caches")
    } else {
        folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))?
    };
    Some(cache.join("variflow"))
}
