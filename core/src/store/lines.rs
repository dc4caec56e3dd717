//! Reads a file of records.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::de::DeserializeOwned;
pub(super) use variflow_dispatch::model::saved::lines::{Contents, encode};
use variflow_dispatch::model::saved::lines::{MOST_BYTES, VERSION, decode};

use super::io_error;
use crate::error::{Error, ErrorKind, Result};
use crate::trace::Nesting;

/// Reads a file; a missing one is empty. After an error the file must not be replaced.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<Contents<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match read_bytes(path) {
        Ok(bytes) => decode(&String::from_utf8_lossy(&bytes), is_shallow).map_err(|version| {
            let path = path.display();
            let message = format!(
                "{path} is left alone: its format is version {version}, and this is {VERSION}"
            );
            Error::new(ErrorKind::InvalidInput, message)
        }),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(Contents::default()),
        Err(error) => Err(io_error("read", path, error)),
    }
}

pub(super) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut options = File::options();
    // Or else opening a pipe would block.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    let file = options.read(true).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    file.take(MOST_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_shallow(json: &str) -> bool {
    let mut nesting = Nesting::default();
    json.bytes().all(|byte| nesting.admits(byte))
}
