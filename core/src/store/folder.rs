//! Changes the folder of models so that a reader sees each file whole, old or new.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{io_error, lines};
use crate::error::Result;

/// A process that was stopped while saving must not keep others from exiting.
const LOCK_ATTEMPTS: u32 = 1000;
const LOCK_PAUSE: Duration = Duration::from_millis(3);

#[inline]
pub(super) fn path(home: &Path) -> PathBuf {
    home.join("models")
}

/// The right to change the folder. The system releases it if the process dies.
pub(super) struct Folder {
    path: PathBuf,
    draft: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn lock(home: &Path) -> Result<Self> {
        let path = path(home);
        let refused = |error: &dyn std::fmt::Display| io_error("save models in", &path, error);
        fs::create_dir_all(&path).map_err(|error| refused(&error))?;
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false);
        let lock = options.open(path.join(".lock"));
        let lock = lock.map_err(|error| refused(&error))?;
        for _ in 0..LOCK_ATTEMPTS {
            let draft = match lock.try_lock() {
                // One name, so that the next save clears away what a killed one left.
                Ok(()) => ".draft".into(),
                // A file system without locks: the last process to save a file wins.
                Err(TryLockError::Error(_)) => format!(".draft-{}", std::process::id()),
                Err(TryLockError::WouldBlock) => {
                    std::thread::sleep(LOCK_PAUSE);
                    continue;
                }
            };
            return Ok(Self {
                draft: path.join(draft),
                path,
                _lock: lock,
            });
        }
        Err(refused(&"another process holds its lock"))
    }

    /// Rewrites a file with what `change` makes of its good records.
    pub fn update<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        change: impl FnOnce(Vec<T>) -> Vec<T>,
    ) -> Result<()> {
        let path = self.path.join(name);
        let text = lines::encode(&change(lines::read(&path)?.records));
        self.replace(name, Some(text))
    }

    /// Gives a file this text, or with none removes it.
    pub fn replace(&self, name: &str, text: Option<String>) -> Result<()> {
        let path = self.path.join(name);
        let Some(text) = text else {
            let _ = fs::remove_file(path);
            return Ok(());
        };
        let _ = fs::remove_file(&self.draft);
        let written = fs::write(&self.draft, text).and_then(|()| fs::rename(&self.draft, &path));
        written.map_err(|error| {
            let _ = fs::remove_file(&self.draft);
            io_error("save", &path, error)
        })
    }
}
