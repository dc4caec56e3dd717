//! What the macros expand a plain component into.

mod ambient;
mod call;
mod condition;
mod deferral;
mod feature;
pub mod measure;
mod nesting;
mod pending;
mod recent;
pub mod registry;
mod run;
mod signature;
mod table;
mod timed;
pub mod verify;

pub use call::PlainCall;
pub use verify::Verified;

/// What only generated code names.
pub mod private {
    #[cfg(feature = "of")]
    pub use linkme;

    pub use super::ambient::Ambient;
    pub use super::call::{finish_plain, plain_call};
    pub use super::condition::{Peek, Remembered};
    pub use super::feature::{has_feature, is_feature_detected, require_feature};
    pub use super::measure::{Class, Cost, Measure, Work};
    pub use super::pending::{Hinted, Pending, bind};
    #[cfg(feature = "of")]
    pub use super::registry::OUTSIDE_VARIANTS;
    pub use super::registry::{Component, Instances, Registration, Registry, declare, pin};
    pub use super::signature::{LifetimeFree, Returns, passed};
    pub use super::table::{Chosen, OfPlain, PlainComponent, PlainOffer, plain_variants};
    pub use super::verify::{Compared, Copied, Lent, Verifiable, Verifier, lend, look};
    pub use crate::hooks::install;
    pub use crate::model::Identity;
    pub use crate::variant::{Declaration, Hint, Hints};

    /// `Same<_>` is a type to infer that can span the user's tokens, for an error to point at.
    pub type Same<T> = T;

    /// Called before a component's table is made. `variflow` has its own, which installs hooks.
    pub fn set_up() {}

    /// Whether the runtime lets a hinted call put off `set_up`. `variflow` has its own too.
    #[inline]
    pub fn may_wait(_: Option<&Identity>) -> bool {
        true
    }
}
