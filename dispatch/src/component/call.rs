//! The builder for one call of a plain component.

use std::fmt;
use std::panic::Location;

use super::measure::{Measure, broken};
use super::pending::{Asked, Hinted, Lead, Pending};
use super::registry::Component;
use super::run::{ask, costs, dispatch, find_bucket};
use super::table::{Chosen, PlainComponent};
use super::timed::{self, not_valid};
use super::verify::{Closeness, Verifiable, Verified, Verifier};
use crate::choose::{Explanation, Query};
use crate::error::Origin;
use crate::model::{Costs, Sampler, Timing};
use crate::variant::{no_such_variant, position};
use crate::{Error, Result};

/// A call of a plain component that has not been made yet. `component::call(..)` gives one.
#[must_use = "nothing runs until `.run()`"]
pub struct PlainCall<P> {
    pending: P,
    name: &'static str,
    measure: Measure,
    lead: Lead,
    location: &'static Location<'static>,
    forced: Option<Forced>,
}

/// The variant that a call names. It has no destructor, so that the call can stay in registers.
#[derive(Clone, Copy)]
enum Forced {
    Known(usize),
    /// The start of a name that no variant has, padded with zeros.
    Unknown([u8; 64]),
}

/// Starts a call.
#[inline(always)]
#[track_caller]
pub fn plain_call<P: Pending>(pending: P, measure: Measure, hinted: Hinted) -> PlainCall<P> {
    PlainCall {
        pending,
        name: P::Component::NAME,
        measure,
        lead: hinted.0,
        location: Location::caller(),
        forced: None,
    }
}

/// The component's own function.
#[inline(always)]
#[track_caller]
pub fn finish_plain<P: Pending>(call: PlainCall<P>) -> P::Output {
    let PlainCall {
        pending,
        name,
        measure,
        lead,
        ..
    } = call;
    match measure {
        Measure::Holds { work, class } => dispatch(pending, lead, work.unwrap_or(0), class),
        Measure::Breaks(requires) => refuse(name, requires),
    }
}

impl<P: Pending> PlainCall<P> {
    /// Allows only the variant called `name`. If there is none, or it is not valid for this call,
    /// the call fails.
    #[inline(always)]
    pub fn variant(mut self, name: &str) -> Self {
        // The compiler finds a literal name in the component's body.
        let (rows, mut index) = (P::Component::OWN, 0);
        while index < rows.len() && rows[index].name != name {
            index += 1;
        }
        self.forced = Some(match index < rows.len() {
            true => Forced::Known(index),
            false => look_up(costs::<P>(), name),
        });
        self
    }

    /// Makes the call, on this thread. A broken `requires` is an error; a variant's panic goes on.
    #[inline(always)]
    pub fn run(self) -> Result<P::Output> {
        let (pending, lead, origin, query) = self.open()?;
        let Query {
            work,
            class,
            forced,
        } = query;
        let Some(variant) = forced else {
            return Ok(dispatch(pending, lead, work, class));
        };
        if !pending.holds(Chosen(variant)) {
            return Err(not_valid(costs::<P>(), variant).in_call(origin));
        }
        let skips = |bucket| Sampler::with_current(|it| it.skips_forced(bucket));
        let is_untimed = match lead {
            // Where a pin or an `always_if` decides, no model would have a use for the time.
            Lead::Fixed(_) => true,
            Lead::Open(preferred) => find_bucket::<P>(preferred, work, class).is_some_and(skips),
            Lead::None => false,
        };
        Ok(match is_untimed {
            true => pending.run(Chosen(variant)),
            false => ask(pending, work, class, forced, Timing::None),
        })
    }

    /// Says which variant would run, and why not the others. It runs nothing.
    pub fn explain(self) -> Result<Explanation> {
        let (pending, _, _, query) = self.open()?;
        timed::explain(
            P::Component::NAME,
            costs::<P>(),
            query,
            &mut Asked(&pending),
        )
    }

    /// Runs every valid variant on copies of the arguments, and compares each with the first: what
    /// it returns, and what it leaves in each `&mut` argument.
    ///
    /// A difference is an error of kind [`Mismatch`](crate::ErrorKind::Mismatch), and the variant is not
    /// chosen again in this process. The arguments keep their values. After
    /// [`variant`](Self::variant), only that one is compared with the first.
    ///
    /// Arguments must be `Clone`, shared references or slices. The result and the `&mut` arguments
    /// must be `PartialEq` and `Debug`. Floats may differ by the square root of their epsilon.
    pub fn verify(self) -> Result<Verified>
    where
        P::Component: Verifiable,
    {
        self.verify_with(Closeness::default())
    }

    /// [`verify`](Self::verify) with another relative tolerance for floats, such as `1e-3`.
    pub fn verify_within(self, tolerance: f64) -> Result<Verified>
    where
        P::Component: Verifiable,
    {
        self.verify_with(Closeness::new(tolerance))
    }

    #[doc(hidden)]
    pub fn verify_with(self, closeness: Closeness) -> Result<Verified>
    where
        P::Component: Verifiable,
    {
        let (pending, _, origin, query) = self.open()?;
        let mut verifier = Verifier::new(
            costs::<P>(),
            query.forced,
            &mut Asked(&pending),
            closeness,
            origin,
        )?;
        pending.verify(P::Component::VERIFY, &mut verifier);
        verifier.finish()
    }

    /// Its parts, if the precondition holds and any named variant exists.
    #[inline(always)]
    fn open(self) -> Result<(P, Lead, Origin, Query)> {
        let origin = Origin {
            component: self.name,
            variant: None,
            location: self.location,
        };
        let (work, class) = match self.measure {
            Measure::Holds { work, class } => (work.unwrap_or(0), class),
            Measure::Breaks(requires) => return Err(broken(requires).in_call(origin)),
        };
        let forced = match self.forced {
            Some(Forced::Unknown(name)) => return Err(unknown(costs::<P>(), name).in_call(origin)),
            Some(Forced::Known(variant)) => Some(variant),
            None => None,
        };
        Ok((
            self.pending,
            self.lead,
            origin,
            Query {
                work,
                class,
                forced,
            },
        ))
    }
}

#[inline(never)]
fn look_up(costs: &Costs, name: &str) -> Forced {
    position(costs.variants(), name).map_or_else(
        |_| {
            let mut start = [0; 64];
            start
                .iter_mut()
                .zip(name.bytes())
                .for_each(|(to, from)| *to = from);
            Forced::Unknown(start)
        },
        Forced::Known,
    )
}

#[cold]
fn unknown(costs: &Costs, name: [u8; 64]) -> Error {
    no_such_variant(
        costs.variants(),
        String::from_utf8_lossy(&name).trim_end_matches('\0'),
    )
}

#[cold]
#[track_caller]
fn refuse(component: &str, requires: &str) -> ! {
    panic!("`{component}` requires `{requires}`")
}

impl<P> fmt::Debug for PlainCall<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlainCall")
            .field("component", &self.name)
            .finish_non_exhaustive()
    }
}
