//! Turns a component instance's model into records, and back. A [`Store`] keeps them.

#[cfg(feature = "models")]
pub mod lines;
mod load;
mod merge;
mod record;
#[cfg(feature = "models")]
mod shipped;

use std::sync::OnceLock;

pub(crate) use load::HINTED_SECONDS;
pub(super) use load::Loading;
pub use record::{Samples, SavedModel, SavedSize};
#[cfg(feature = "models")]
pub use shipped::load_models;

use super::bucket::ClassKey;
use super::{Candidate, Costs, Identity};
use crate::hash;

/// How the names of models' files end.
pub const EXTENSION: &str = "model";

/// Keeps models from one run to the next.
pub struct Store {
    /// The records in a file.
    pub load: fn(file_name: &str) -> Vec<SavedModel>,
    /// What [`Costs::worth_loading_from`] said when a file was saved. It must be quick.
    pub worth_loading_from: fn(file_name: &str) -> Option<u64>,
    /// Names the processor.
    pub hardware: fn() -> &'static str,
    /// A hash of the program's path.
    pub program: fn() -> u64,
}

static STORE: OnceLock<&'static Store> = OnceLock::new();

impl Store {
    /// Has models load from this store. Only the first call counts.
    pub fn install(&'static self) {
        STORE.get_or_init(|| self);
        load::install();
    }
}

impl Identity {
    /// The name of its file, if it has one and no earlier model looked just the same.
    #[inline]
    pub fn file_name(&self) -> Option<String> {
        self.is_saved
            .then(|| file_name(self.component, self.instance))
    }
}

/// A short process needs this before its first call, so it keeps clear of the formatting code.
#[inline]
fn file_name(component: &str, instance: &str) -> String {
    let name = component.rsplit(':').next().unwrap_or_default();
    let portable = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
    let name = name.chars().filter(portable).take(64);
    let hash = hash::of_bytes(component.bytes().chain([b' ']).chain(instance.bytes()));
    let digit = |place: u32| char::from(b"0123456789abcdef"[(hash >> (4 * place)) as usize % 16]);
    let digits = (0..16).rev().map(digit);
    name.chain(['-'])
        .chain(digits)
        .chain(['.'])
        .chain(EXTENSION.chars())
        .collect()
}

impl Costs {
    /// The name of its file, if it has one.
    pub fn file_name(&self) -> Option<String> {
        let component = self.identity().filter(|it| it.is_saved)?.component;
        Some(file_name(component, &self.instance_name()))
    }

    fn instance_name(&self) -> String {
        match &self.registration {
            Some(it) if it.twins > 0 => format!("{} #{}", it.identity.instance, it.twins + 1),
            Some(it) => it.identity.instance.into(),
            None => String::new(),
        }
    }

    /// What tells this crate's records from those of its other versions and of other programs.
    fn origin(&self, store: &Store) -> (Option<&'static str>, Option<u64>) {
        let version = self
            .identity()
            .map(|it| it.version)
            .filter(|it| !it.is_empty());
        let is_in_program = self.identity().is_some_and(|it| it.is_in_program);
        (version, is_in_program.then(store.program))
    }

    /// Whether a stored record is from this hardware, crate and program. One that names no crate or
    /// program is anybody's.
    fn is_ours(&self, store: &Store, model: &SavedModel) -> bool {
        let (version, program) = self.origin(store);
        model.hardware == (store.hardware)()
            && model
                .version
                .as_deref()
                .is_none_or(|it| Some(it) == version)
            && model.program.is_none_or(|it| Some(it) == program)
    }

    /// What a record is of. `None` for another component, or a variant that has been edited or removed.
    fn place_of(&self, model: &SavedModel) -> Option<(ClassKey, Candidate)> {
        if model.component != self.component() || model.instance != self.instance_name() {
            return None;
        }
        let named = |name: &str| self.variants().iter().position(|it| it.name() == name);
        let variant = self.variants().iter().position(|variant| {
            variant.name() == model.variant && variant.0.fingerprint == model.fingerprint
        })?;
        let preferred = match &model.preferred {
            Some(name) => Some(named(name)? as u32),
            None => None,
        };
        let (class, worker) = (model.class, model.worker);
        Some((ClassKey { class, preferred }, Candidate { variant, worker }))
    }
}
