//! Facts about the machine.
//!
//! A property comes from the platform file, or else from the [`Provider`] that lists its key. It
//! is looked up when first asked for and then kept, so asking again takes no lock.

mod cache;
mod description;
mod file;
mod host;
mod libraries;
mod missing;
mod property;
mod provider;
mod value;

pub use description::Description;
pub use file::configure;
pub use host::usable_cores;
pub use libraries::library;
pub use missing::{MissingProperty, record_missing};
pub use property::Property;
pub use provider::{PROVIDERS, Provider};
pub use value::{Value, Version};

/// What `variflow::platform` re-exports.
pub mod public {
    pub use super::{Description, MissingProperty, Platform, Property, Value, Version, get};
}

/// The machine's properties. A condition sees this as `platform`.
///
/// Keys ignore letter case. Any comparison with a missing property is false, `!=` included.
///
/// A platform file can override any property, so `unsafe` code must not rely on one: check a CPU's
/// features with `is_x86_feature_detected!`.
#[derive(Clone, Copy, Debug)]
pub struct Platform {
    gpu: u32,
}

/// The machine's properties. Those of a GPU are the first GPU's.
#[inline]
pub const fn get() -> Platform {
    Platform { gpu: 0 }
}

/// The view of each GPU.
pub(crate) fn gpus() -> impl Iterator<Item = Platform> {
    const MOST: i64 = 1024;
    let count = get().peek("numGpus").and_then(Value::as_int);
    (0..count.unwrap_or(0).clamp(0, MOST)).map(|index| get().on_gpu(index as usize))
}

/// Splits a lower-case key such as `gpu1.numcudasm`.
fn split_gpu(key: &str) -> Option<(&str, u32)> {
    let (index, key) = key.strip_prefix("gpu")?.split_once('.')?;
    Some((key, index.parse().ok()?))
}

impl Platform {
    /// The view in which a GPU's properties, such as `numCudaSM`, are those of this one.
    ///
    /// A GPU variant's condition has the view of its candidate.
    #[inline]
    #[must_use]
    pub fn on_gpu(self, index: usize) -> Self {
        let gpu = u32::try_from(index).unwrap_or(u32::MAX);
        Self { gpu }
    }

    /// Whether a property is there, and is neither `false` nor zero.
    #[inline]
    pub fn has(self, key: &str) -> bool {
        self.value(key).is_some_and(Value::is_true)
    }

    /// A property that is a whole number.
    #[inline]
    pub fn int(self, key: &str) -> Property<i64> {
        Property(self.value(key).and_then(Value::as_int))
    }

    /// A property that is a number.
    #[inline]
    pub fn float(self, key: &str) -> Property<f64> {
        Property(self.value(key).and_then(Value::as_float))
    }

    /// Any property, as text.
    #[inline]
    pub fn text(self, key: &str) -> Property<&'static str> {
        Property(self.value(key).map(Value::as_text))
    }

    /// A property that is a version. It compares with text, as in `>= "0.3.20"`.
    #[inline]
    pub fn version(self, key: &str) -> Property<Version> {
        Property(self.value(key).and_then(Value::as_version))
    }

    /// A property that the runtime wants for itself, so that its absence is not put down to a
    /// condition.
    pub(crate) fn peek(self, key: &str) -> Option<&'static Value> {
        cache::get(key, self.gpu)
    }

    /// The same, for a number that makes sense only above zero.
    pub(crate) fn positive(self, key: &str) -> Option<f64> {
        self.peek(key)?.as_float().filter(|&number| number > 0.0)
    }

    #[inline]
    fn value(self, key: &str) -> Option<&'static Value> {
        let value = cache::get(key, self.gpu);
        if value.is_none() {
            missing::note(key);
        }
        value
    }
}
