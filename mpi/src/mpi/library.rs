//! Finds the MPI library.
//!
//! Its symbols are looked up in the whole process, and not in its own file. A program that links MPI
//! has the real copies of Open MPI's handles, and a preloaded profiler has its functions.

use std::ffi::{OsStr, c_int, c_void};
use std::ptr::NonNull;

use variflow_core::{Error, ErrorKind, Result};

use super::Launcher;

pub(super) const VARIABLE: &str = "VARIFLOW_MPI_LIBRARY";

/// An MPI that is loaded for good.
pub(crate) struct Library {
    name: String,
}

impl Library {
    /// The one that the process has, or else the launcher's. With no launcher, only one that the
    /// program has initialised.
    pub(crate) fn find(launcher: Option<&Launcher>) -> Result<Option<Self>> {
        if system::symbol("MPI_Init_thread").is_some() {
            let name = "that the program has loaded".into();
            let library = Self { name };
            return Ok((launcher.is_some() || library.flag("MPI_Initialized")?).then_some(library));
        }
        let Some(launcher) = launcher else {
            return Ok(None);
        };
        let named = std::env::var_os(VARIABLE).filter(|name| !name.is_empty());
        let names = match &named {
            Some(name) => vec![name.as_os_str()],
            None => launcher.libraries.iter().map(OsStr::new).collect(),
        };
        let mut problems = Vec::new();
        for name in names {
            match system::load(name) {
                Ok(()) => {
                    let name = name.display().to_string();
                    return Ok(Some(Self { name }));
                }
                Err(problem) => problems.push(problem),
            }
        }
        let message = format!(
            "an MPI launcher started this process ({} is set), but no MPI library could be loaded. \
             Put its folder in LD_LIBRARY_PATH, or its path in {VARIABLE}: {}",
            launcher.variable,
            problems.join("; "),
        );
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn symbol(&self, name: &str) -> Result<NonNull<c_void>> {
        system::symbol(name).ok_or_else(|| {
            let message = format!("the MPI library {} has no `{name}`", self.name);
            Error::new(ErrorKind::Unavailable, message)
        })
    }

    /// # Safety
    /// `F` is the type of a pointer to that function.
    pub(super) unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the caller's promise.
        Ok(unsafe { std::mem::transmute_copy(&self.symbol(name)?) })
    }

    /// The answer of `MPI_Initialized` or `MPI_Finalized`.
    pub(super) fn flag(&self, name: &'static str) -> Result<bool> {
        let mut flag = 0;
        // SAFETY: both take one `int *`, and may be called at any time.
        unsafe { self.function::<unsafe extern "C" fn(*mut c_int) -> c_int>(name)?(&mut flag) };
        Ok(flag != 0)
    }
}

#[cfg(unix)]
mod system {
    use std::error::Error;
    use std::ffi::{OsStr, c_void};
    use std::ptr::NonNull;

    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

    pub(super) fn load(name: &OsStr) -> Result<(), String> {
        // SAFETY: it is the library that the launcher or the user asks for.
        let library = unsafe { Library::open(Some(name), RTLD_NOW | RTLD_GLOBAL) };
        let describe = |error: libloading::Error| error.source().unwrap_or(&error).to_string();
        library.map(std::mem::forget).map_err(describe)
    }

    pub(super) fn symbol(name: &str) -> Option<NonNull<c_void>> {
        // SAFETY: it is taken as an address, and nothing more.
        let symbol = unsafe { Library::this().get::<*mut c_void>(name) };
        NonNull::new(symbol.ok()?.into_raw())
    }
}

#[cfg(not(unix))]
mod system {
    use std::ffi::{OsStr, c_void};
    use std::ptr::NonNull;

    pub(super) fn load(name: &OsStr) -> Result<(), String> {
        Err(format!("{}: MPI is used only on Unix", name.display()))
    }

    pub(super) fn symbol(_: &str) -> Option<NonNull<c_void>> {
        None
    }
}
