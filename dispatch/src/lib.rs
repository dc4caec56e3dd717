//! Write several implementations of a function; run the fastest valid one.
//!
//! This is the part of `variflow` that a library needs: plain components. It learns in memory,
//! starts no thread, opens no file and prints nothing. If the application uses `variflow`, the same
//! components get its saved models, traces, platform files and contexts.

// The hidden modules are for `variflow-core`, and are not stable.
#[doc(hidden)]
pub mod choose;
#[doc(hidden)]
pub mod component;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod hash;
#[doc(hidden)]
pub mod hooks;
#[doc(hidden)]
pub mod list;
#[doc(hidden)]
pub mod model;
pub mod platform;
mod started;
#[doc(hidden)]
pub mod sync;
#[doc(hidden)]
pub mod variant;

pub use component::{PlainCall, Verified};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "models")]
pub use model::saved::load_models;
pub use variant::{Access, Flow, Processor, VariantInfo};
#[doc(inline)]
pub use variflow_macros::{dispatch_component as component, dispatch_variant as variant};

/// What `explain()` returns.
pub mod explain {
    pub use crate::choose::{Candidate, Explanation, Prediction};
}

#[doc(hidden)]
pub use component::private as __private;
