//! Loads the toolkit's libraries. One that is missing, or lacks a function, is an error to report.

use std::ffi::c_int;

use libloading::Library;
use parking_lot::Mutex;
use variflow_core::{Error, ErrorKind, Result};

/// How to find one library.
pub(crate) struct Search {
    /// As NVIDIA writes it.
    pub title: &'static str,
    /// The file's name, less `lib` and `.so`.
    pub stem: &'static str,
    /// The number after `.so` in CUDA 13, then in CUDA 12.
    pub majors: [u32; 2],
}

impl Search {
    /// Opens the library for the life of the process.
    pub fn open(&self) -> Result<&'static Library> {
        let Self {
            title,
            stem,
            mut majors,
        } = *self;
        // A library of CUDA 13 loads beside an older driver, and then cannot use it.
        if crate::driver_version().is_some_and(|version| version < 13_000) {
            majors.reverse();
        }
        let plain = format!("lib{stem}.so");
        let [first, second] = majors.map(|major| format!("{plain}.{major}"));
        // SAFETY: NVIDIA's initialisers ask nothing of the caller.
        let open = |name: &&String| unsafe { Library::new(name.as_str()) }.ok();
        match [&first, &plain, &second].iter().find_map(open) {
            Some(library) => {
                precede_destructors();
                Ok(keep_loaded(library))
            }
            None => {
                let message = format!("{title} is missing: {first} is not on the library path");
                Err(Error::new(ErrorKind::Unavailable, message))
            }
        }
    }

    pub fn lacks(&self, function: &str) -> Error {
        let message = format!("{} lacks `{function}`", self.title);
        Error::new(ErrorKind::Unavailable, message)
    }
}

/// Keeps a library for good, where a leak checker can see that it is meant.
pub(crate) fn keep_loaded(library: Library) -> &'static Library {
    static LOADED: Mutex<Vec<&Library>> = Mutex::new(Vec::new());
    let library = Box::leak(Box::new(library));
    LOADED.lock().push(library);
    library
}

/// Has the runtime stop, at exit, before the libraries' destructors run under its threads.
///
/// A library registers them when it is loaded and when a part of it is first used. This follows
/// each of those, and nothing that can happen any number of times.
pub(crate) fn precede_destructors() {
    variflow_core::runtime::renew_exit_handler();
}

/// Declares a struct of a library's functions, all of which return a status, and `get` to load it.
/// Functions with one signature are listed together, as `first | second`.
macro_rules! functions {
    (
        struct $table:ident in $search:ident;
        $(fn $($function:ident)|+ ($($parameters:tt)*);)*
    ) => {
        functions!(@table $table in $search; $($($function)+: ($($parameters)*);)*);
    };
    // The parameters are one token tree here, so they can be repeated for each function.
    (@table $table:ident in $search:ident; $($($function:ident)+: $parameters:tt;)*) => {
        #[allow(non_snake_case)]
        struct $table {
            $($($function: unsafe extern "C" fn $parameters -> ::std::ffi::c_int,)+)*
        }

        impl $table {
            fn get() -> ::variflow_core::Result<&'static Self> {
                use ::once_cell::sync::Lazy;
                static TABLE: Lazy<::variflow_core::Result<$table>> = Lazy::new(|| {
                    let library = $search.open()?;
                    Ok($table {$($(
                        // SAFETY: the type is that of the declaration in NVIDIA's header.
                        $function: *unsafe { library.get(stringify!($function)) }
                            .map_err(|_| $search.lacks(stringify!($function)))?,
                    )+)*})
                });
                // Each call gets an error of its own, since the runtime marks those that were seen.
                TABLE.as_ref().map_err(|error| error.clone().with_kind(error.kind()))
            }
        }
    };
}

pub(crate) use functions;

/// A library's major, minor and patch numbers.
pub(crate) type Version = [u32; 3];

/// Asks a `...GetProperty` function for the version.
pub(crate) fn version_from(get: unsafe extern "C" fn(c_int, *mut c_int) -> c_int) -> Version {
    [0, 1, 2].map(|property| {
        let mut value = 0;
        // SAFETY: the property is one of `libraryPropertyType`, and the pointer is to a local.
        unsafe { get(property, &mut value) };
        value.unsigned_abs()
    })
}
