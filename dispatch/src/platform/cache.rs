//! Keeps each answer, so that asking again takes no lock.

use std::sync::OnceLock;

use super::{Source, Value, cpu};
use crate::hash;
use crate::list::Lists;

struct Entry {
    key: Box<str>,
    gpu: u32,
    /// An answer from before a source was installed does not stand for the source's.
    has_source: bool,
    /// Filled after the entry is linked, so that a source may itself ask for other properties.
    value: OnceLock<Option<Value>>,
}

static ANSWERS: Lists<Entry, 64> = Lists::new();

/// Inlined, so that a literal key is hashed at compile time.
#[inline]
pub(super) fn get(key: &str, gpu: u32, source: Option<&Source>) -> Option<&'static Value> {
    find(
        hash::of_bytes(key.bytes().map(|byte| byte | 0x20)),
        key,
        gpu,
        source,
    )
}

fn find(hash: u64, key: &str, gpu: u32, source: Option<&Source>) -> Option<&'static Value> {
    let has_source = source.is_some();
    let is_wanted = |entry: &Entry| {
        (entry.gpu, entry.has_source) == (gpu, has_source)
            && (*entry.key == *key || entry.key.eq_ignore_ascii_case(key))
    };
    let entry = ANSWERS.of(hash).get_or_add(is_wanted, || Entry {
        key: key.into(),
        gpu,
        has_source,
        value: OnceLock::new(),
    });
    let value = entry
        .value
        .get_or_init(|| match (source, &*key.to_ascii_lowercase()) {
            (Some(source), key) => (source.find)(key, gpu),
            (None, "numcores") => Some(cpu::allowed_cores().into()),
            (None, key) => cpu::has_feature(key).map(Value::from),
        });
    value.as_ref()
}
