//! Presents the emulator under the names of NVIDIA's libraries.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use libloading::Library;
use tempfile::TempDir;

use crate::system::symlink;

/// The libraries that the emulator stands in for.
pub const NAMES: [&str; 6] = ["cuda", "nvrtc", "cublas", "cusparse", "cusolver", "cufft"];
const VERSIONS: [&str; 7] = ["", ".1", ".9", ".10", ".11", ".12", ".13"];

/// The emulator's cdylib, which cargo leaves in `deps`, beside test binaries.
///
/// Its name has a hash if it came from a registry or from git, and those of other versions may
/// lie beside it.
pub fn emulator() -> &'static Path {
    // Not a `LazyLock`, which would tell only the first test why it fails.
    static FILE: OnceLock<PathBuf> = OnceLock::new();
    FILE.get_or_init(find_emulator)
}

fn find_emulator() -> PathBuf {
    if cfg!(not(target_os = "linux")) {
        panic!("emulated GPUs need Linux");
    }
    let program = env::current_exe().expect("the test's own path");
    let dirs = program.ancestors().skip(1).take(2);
    let entries = dirs
        .flat_map(|dir| [dir.join("deps"), dir.into()])
        .flat_map(|dir| fs::read_dir(dir).into_iter().flatten().flatten());
    let named = entries.filter(|entry| {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        name.starts_with("libvariflow_emulator") && name.ends_with(".so")
    });
    named
        .filter(|entry| is_from_our_source(&entry.path()))
        .max_by_key(|entry| entry.metadata().and_then(|file| file.modified()).ok())
        .unwrap_or_else(|| panic!("the emulator is not beside {}", program.display()))
        .path()
}

fn is_from_our_source(file: &Path) -> bool {
    type Source = unsafe extern "C" fn() -> *const c_char;
    // SAFETY: the emulator runs nothing when it is loaded. The symbol has this type, and its text
    // lasts as long as the library.
    unsafe {
        Library::new(file).is_ok_and(|library| {
            let source = library.get::<Source>("variflow_emulator_source");
            source.is_ok_and(|source| {
                CStr::from_ptr(source()).to_bytes() == env!("EMULATOR_SOURCE").as_bytes()
            })
        })
    }
}

/// A directory beside the emulator for what lasts from one run to the next.
pub(crate) fn scratch() -> PathBuf {
    emulator().with_file_name("emulator")
}

/// A directory for `LD_LIBRARY_PATH` that has every library but those `missing`.
pub(crate) fn directory(missing: &[&str]) -> PathBuf {
    let present: Vec<_> = NAMES
        .into_iter()
        .filter(|name| !missing.contains(name))
        .collect();
    let build = emulator().file_stem().expect("a file has a name").display();
    let dir = scratch().join(format!("{build}-{}", present.join("-")));
    if !dir.exists() {
        let filled = fill(&dir, &present);
        // Another test may have got there first.
        assert!(dir.exists(), "cannot make {}: {filled:?}", dir.display());
    }
    dir
}

fn fill(dir: &Path, present: &[&str]) -> std::io::Result<()> {
    fs::create_dir_all(scratch())?;
    let draft = TempDir::new_in(scratch())?;
    let file = Path::new("../..").join(emulator().file_name().expect("a file has a name"));
    for name in NAMES {
        for version in VERSIONS {
            let path = draft.path().join(format!("lib{name}.so{version}"));
            if present.contains(&name) {
                symlink(&file, path)?;
            } else {
                // The loader stops at an empty file, so an installed library stays hidden too.
                fs::write(path, "")?;
            }
        }
    }
    fs::rename(draft.path(), dir)
}
