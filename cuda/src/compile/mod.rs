//! Turns CUDA C++ into an image for one kind of device: from memory, the disk or NVRTC.

mod disk;
mod nvrtc;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use once_cell::sync::{Lazy, OnceCell};
use parking_lot::Mutex;
use variflow_core::{ErrorKind, Result};

pub(crate) use nvrtc::version;

use crate::view::GRID_HEADER;

/// What to compile.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub source: &'a str,
    pub options: &'a [&'a str],
    /// A kernel whose symbol only the compiler knows, such as `axpy<float>`.
    pub expression: Option<&'a str>,
}

/// A cubin or PTX, and the symbol of the request's expression.
#[derive(Debug, PartialEq)]
pub(crate) struct Compiled {
    pub image: Vec<u8>,
    pub symbol: Option<String>,
}

/// Values that are each made once. Making one holds up only those who want the same one.
pub(crate) struct OnceMap<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K: Hash + Eq, V: Copy> OnceMap<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// A failure is not kept.
    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let cell = Arc::clone(self.0.lock().entry(key).or_default());
        cell.get_or_try_init(make).copied()
    }
}

/// The image for a device of this compute capability. A source that does not compile is tried once.
pub(crate) fn cached(request: Request<'_>, capability: (u32, u32)) -> Result<&'static Compiled> {
    static OUTCOMES: Lazy<OnceMap<String, &'static Result<Compiled>>> = Lazy::new(OnceMap::new);

    let source = &*with_own_headers(request.source);
    let request = Request { source, ..request };
    let architecture = nvrtc::architecture(capability)?;
    let key = key(&nvrtc::identity()?, &architecture, request);
    let outcome = OUTCOMES.get(key.clone(), || {
        let folder = variflow_core::model::home().filter(|_| is_self_contained(request));
        let folder = folder.map(|home| home.join("kernels"));
        let stored = folder
            .as_deref()
            .and_then(|folder| disk::load(folder, &key));
        let outcome = stored.map_or_else(
            || {
                let compiled = nvrtc::compile(request, &architecture)?;
                if let Some(folder) = &folder {
                    // A cache that cannot be written costs only the next process's time.
                    let _ = disk::store(folder, &key, &compiled);
                }
                Ok(compiled)
            },
            Ok::<_, variflow_core::Error>,
        );
        match outcome {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(error),
            outcome => Ok(&*Box::leak(Box::new(outcome))),
        }
    })?;
    outcome.as_ref().map_err(Clone::clone)
}

/// Puts the text of variflow's header in the place of its `#include`, so that the key covers it.
fn with_own_headers(source: &str) -> String {
    let expand = |(line, number): (&str, usize)| {
        let directive: String = line.split_whitespace().collect();
        match directive.starts_with("#include<variflow/grid.cuh>") {
            true => format!(
                "#line 1 \"variflow/grid.cuh\"\n{GRID_HEADER}#line {} \"kernel.cu\"\n",
                number + 1
            ),
            false => line.into(),
        }
    };
    source.split_inclusive('\n').zip(1..).map(expand).collect()
}

/// All that an image depends on. Files on disk are found by it, so its form must not change.
fn key(compiler: &str, architecture: &str, request: Request<'_>) -> String {
    let Request {
        source,
        options,
        expression,
    } = request;
    format!("{compiler:?} {architecture} {options:?} {expression:?}\n{source}")
}

/// Whether the request is all that the image depends on. A header may change between runs.
fn is_self_contained(request: Request<'_>) -> bool {
    let mut directives = request.source.split('#').skip(1);
    let preludes =
        |option: &&str| option.starts_with("-include") || option.starts_with("--pre-include");
    !directives.any(|directive| directive.trim_start().starts_with("include"))
        && !request.options.iter().any(preludes)
}

/// It is the same in every build.
pub(crate) fn checksum(bytes: &[u8]) -> u64 {
    variflow_dispatch::hash::of_bytes(bytes.iter().copied())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::{Request, disk, key};

    /// A key names the compiler's own file, so no test through the public API can hit this one.
    #[test]
    fn the_released_commits_file_is_found_and_read_whole() {
        const FILE: &str = "f39b13ae6f23ed9c.kernel1";
        const COMPILER: &str =
            "13.0 Some((1394856, Some(SystemTime { tv_sec: 1798372313, tv_nsec: 725975304 })))";
        const SOURCE: &str = "
template <typename T> __global__ void scale(T by, T* x, size_t n) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= by;
}";
        let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/released/stored/kernels");
        let bytes = fs::read(stored.join(FILE)).unwrap();
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(FILE), &bytes).unwrap();

        let request = Request {
            source: SOURCE,
            options: &["-DUNUSED=1"],
            expression: Some("scale<float>"),
        };
        let compiled = disk::load(folder.path(), &key(COMPILER, "sm_90", request)).unwrap();
        assert_eq!(compiled.symbol.unwrap(), "_Z7363616c653c666c6f61743e");
        // The image is the file's last 254 bytes before the checksum.
        assert_eq!(compiled.image, bytes[bytes.len() - 262..bytes.len() - 8]);
    }
}
