//! Facts about the machine.
//!
//! A property comes from the platform file, or else from the [`Provider`] that lists its key.

mod description;
mod file;
mod host;
mod provider;

pub use description::Description;
pub use file::configure;
pub use host::usable_cores;
pub use provider::{PROVIDERS, Provider};
use variflow_dispatch::platform::Source;
pub use variflow_dispatch::platform::{
    MissingProperty, Platform, Property, Value, Version, note_unusable, record_missing,
};

/// What `variflow::platform` re-exports.
pub mod public {
    pub use super::{Description, MissingProperty, Platform, Property, Value, Version, get};
}

/// How alike two keys must be, from 0 to 1, for one to be offered for the other.
const ALIKE: f64 = 0.75;

pub(crate) static SOURCE: Source = Source { find, nearest };

/// The machine's properties. Those of a GPU are the first GPU's.
#[inline]
pub const fn get() -> Platform {
    SOURCE.platform()
}

fn find(key: &str, gpu: u32) -> Option<Value> {
    let (key, gpu) = split_gpu(key).unwrap_or((key, gpu));
    let written = file::in_force().on_gpu(gpu as usize, key);
    written.cloned().or_else(|| provider::probe(key, gpu))
}

fn nearest(key: &str) -> Option<String> {
    let key = key.to_ascii_lowercase();
    let written = file::in_force().iter().map(|(key, _)| key);
    let likeness = |known: &str| strsim::jaro_winkler(&key, &known.to_ascii_lowercase());
    let known = provider::keys().chain(written);
    let (likeness, known) = known
        .map(|known| (likeness(known), known))
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness >= ALIKE && !known.eq_ignore_ascii_case(&key)).then(|| known.to_owned())
}

/// Splits a lower-case key such as `gpu1.numcudasm`.
fn split_gpu(key: &str) -> Option<(&str, u32)> {
    let (index, key) = key.strip_prefix("gpu")?.split_once('.')?;
    Some((key, index.parse().ok()?))
}
