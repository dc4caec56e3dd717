//! `verify()` for a plain component: runs each valid variant on copies, and compares it with the fallback.
//!
//! The copying and comparing are in generated code, which alone knows the arguments' types. It asks
//! a [`Verifier`] which variants to run, and tells it what differed.

mod closeness;
mod values;

pub use closeness::{Closeness, Float};
pub use values::{Compared, Copied, Lent, lend, look};

use std::fmt;

use super::table::{Chosen, PlainComponent};
use super::timed::not_valid;
use crate::choose::Conditions;
use crate::error::Origin;
use crate::model::Costs;
use crate::variant::VariantInfo;
use crate::{Error, ErrorKind, Result, hooks};

/// An instance of a plain component that has a `verify()`.
///
/// # Safety
/// `VERIFY` runs only the variants that its [`Verifier`] gives, on copies of its arguments that
/// meet `requires` and the variant's condition.
#[diagnostic::on_unimplemented(
    message = "`verify()` cannot copy and compare the arguments of `{Self}`",
    label = "its type arguments must be `Clone`, `PartialEq` and `Debug`",
    note = "a component with a bound on one of its lifetimes has no `verify()`"
)]
pub unsafe trait Verifiable: PlainComponent {
    /// Runs the comparisons.
    const VERIFY: Self::Verify;
}

/// The variants that `verify()` found to agree, and those that it could not run.
#[derive(Clone, Debug)]
pub struct Verified {
    agreed: Vec<&'static str>,
    skipped: Vec<(&'static str, Error)>,
}

impl Verified {
    #[doc(hidden)]
    pub fn new(agreed: Vec<&'static str>, skipped: Vec<(&'static str, Error)>) -> Self {
        Self { agreed, skipped }
    }

    /// The variants that ran. The first is the one that the others were compared with.
    pub fn agreed(&self) -> &[&'static str] {
        &self.agreed
    }

    /// The variants that are not valid for this call or on this machine, each with the reason.
    pub fn skipped(&self) -> &[(&'static str, Error)] {
        &self.skipped
    }
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "agreed: {}", self.agreed.join(", "))?;
        for (name, why) in &self.skipped {
            // The whole error would read as a failure. Its last line has the reason.
            let (why, lead) = (why.to_string(), format!("\n  `{name}`: "));
            let reason = why.split_once(&lead).map_or(&*why, |(_, reason)| reason);
            write!(f, "\nskipped {name}: {reason}")?;
        }
        Ok(())
    }
}

/// One `verify()` under way.
pub struct Verifier {
    costs: &'static Costs,
    closeness: Closeness,
    origin: Origin,
    /// The valid variants. Each is compared with the first.
    variants: Vec<usize>,
    forced: Option<usize>,
    /// How many of them have been given out.
    done: usize,
    skipped: Vec<(&'static str, Error)>,
    error: Option<Error>,
}

/// How two values differ.
pub enum Difference {
    /// They do not.
    None,
    /// Where, as in " at index 3" or "", and what the first and the other have there.
    At(String, String, String),
    /// Their type cannot be compared.
    Unknown,
}

impl Verifier {
    pub(super) fn new(
        costs: &'static Costs,
        forced: Option<usize>,
        conditions: &mut dyn Conditions,
        closeness: Closeness,
        origin: Origin,
    ) -> Result<Self> {
        hooks::read_settings()?;
        let (mut variants, mut skipped) = (Vec::new(), Vec::new());
        // The others are compared with the plainest one, which libraries tend to write last.
        let is_plain = |row: &VariantInfo| row.condition().is_none() && !row.is_parallel();
        let rows = costs.variants();
        let reference = rows.iter().position(is_plain).unwrap_or(0);
        let others = (0..rows.len()).filter(|&variant| variant != reference);
        for variant in std::iter::once(reference).chain(others) {
            let row = &rows[variant];
            if forced.is_some_and(|forced| forced != variant) && !variants.is_empty() {
                continue;
            }
            match conditions.is_valid(variant) {
                true => variants.push(variant),
                false if forced == Some(variant) => {
                    return Err(not_valid(costs, variant).in_call(origin));
                }
                false => skipped.push((row.name(), not_valid(costs, variant))),
            }
        }
        // A lone variant is compared with itself.
        let done = usize::from(variants.len() > 1);
        Ok(Self {
            costs,
            closeness,
            origin,
            variants,
            forced,
            done,
            skipped,
            error: None,
        })
    }

    /// The next two variants to compare: the first, and another.
    pub fn next_pair(&mut self) -> Option<(Chosen, Chosen)> {
        let other = *self.variants.get(self.done)?;
        self.done += 1;
        Some((Chosen(self.variants[0]), Chosen(other)))
    }

    /// Leaves out a variant that is valid for the arguments and not for their copies. The
    /// comparisons start again, since it may have been the first.
    pub fn skip(&mut self, Chosen(variant): Chosen) {
        let name = self.costs.variants()[variant].name();
        self.variants.retain(|&it| it != variant);
        self.done = usize::from(self.variants.len() > 1);
        let why = "is not valid for copies of the arguments";
        if self.variants.is_empty() || self.forced == Some(variant) {
            return self.refuse(&format!("`{name}`"), why);
        }
        let error = Error::new(ErrorKind::NoValidVariant, format!("it {why}"));
        self.skipped.push((name, error));
    }

    /// How far apart floats may be.
    pub fn closeness(&self) -> &Closeness {
        &self.closeness
    }

    /// Takes in how the latest pair differ in `what`: the result, or an argument.
    pub fn note(&mut self, what: &str, difference: Difference) {
        let (place, expected, found) = match difference {
            Difference::None => return,
            Difference::Unknown => return self.refuse(what, "is not `PartialEq` and `Debug`"),
            Difference::At(place, expected, found) => (place, expected, found),
        };
        let (first, other) = (self.variants[0], self.variants[self.done.max(1) - 1]);
        let name = |variant: usize| self.costs.variants()[variant].name();
        let message = format!(
            "{what}{place} is {found}, but `{}` gives {expected}",
            name(first)
        );
        let variant = Some(name(other));
        let error = Error::new(ErrorKind::Mismatch, message).in_call(Origin {
            variant,
            ..self.origin
        });
        self.costs.mark_wrong(other);
        self.error.get_or_insert(error);
    }

    /// Ends it, because of the type of `what`.
    pub fn refuse(&mut self, what: &str, why: &str) {
        let message = format!("it cannot be verified: {what} {why}");
        self.error = Some(Error::new(ErrorKind::InvalidInput, message).in_call(self.origin));
        self.done = self.variants.len();
    }

    pub(super) fn finish(self) -> Result<Verified> {
        let names = self
            .variants
            .iter()
            .map(|&it| self.costs.variants()[it].name());
        let verified = Verified::new(names.collect(), self.skipped);
        self.error.map_or(Ok(verified), Err)
    }
}
