//! A plain component with its arguments, as generated code hands it over.

use std::marker::PhantomData;

use super::table::{Chosen, PlainComponent};
use super::verify::Verifier;
use crate::choose::Conditions;
use crate::variant::Hint;

/// A plain component with its arguments.
pub trait Pending {
    /// The component.
    type Component: PlainComponent;
    /// What it returns.
    type Output;

    /// Whether a variant's condition holds.
    fn holds(&self, variant: Chosen) -> bool;

    /// The value of a variant's hint.
    fn hint(&self, variant: Chosen, hint: Hint) -> f64;

    /// Runs a variant.
    fn run(self, variant: Chosen) -> Self::Output;

    /// Passes the arguments to the component's `verify()`.
    fn verify(self, verify: <Self::Component as PlainComponent>::Verify, verifier: &mut Verifier);
}

/// Arguments, with a closure for each method of [`Pending`]. Their types may have lifetimes that
/// generated code cannot name.
pub struct Bound<C, A, H, G, R, V> {
    arguments: A,
    holds: H,
    hint: G,
    run: R,
    verify: V,
    component: PhantomData<fn() -> C>,
}

/// Puts one together.
#[inline(always)]
pub fn bind<C, A, T, H, G, R, V>(
    arguments: A,
    holds: H,
    hint: G,
    run: R,
    verify: V,
) -> Bound<C, A, H, G, R, V>
where
    C: PlainComponent,
    H: Fn(Chosen, &A) -> bool,
    G: Fn(Chosen, Hint, &A) -> f64,
    R: FnOnce(Chosen, A) -> T,
    V: FnOnce(C::Verify, &mut Verifier, A),
{
    Bound {
        arguments,
        holds,
        hint,
        run,
        verify,
        component: PhantomData,
    }
}

impl<C, A, T, H, G, R, V> Pending for Bound<C, A, H, G, R, V>
where
    C: PlainComponent,
    H: Fn(Chosen, &A) -> bool,
    G: Fn(Chosen, Hint, &A) -> f64,
    R: FnOnce(Chosen, A) -> T,
    V: FnOnce(C::Verify, &mut Verifier, A),
{
    type Component = C;
    type Output = T;

    #[inline(always)]
    fn holds(&self, variant: Chosen) -> bool {
        (self.holds)(variant, &self.arguments)
    }

    #[inline(always)]
    fn hint(&self, variant: Chosen, hint: Hint) -> f64 {
        (self.hint)(variant, hint, &self.arguments)
    }

    #[inline(always)]
    fn run(self, variant: Chosen) -> T {
        (self.run)(variant, self.arguments)
    }

    fn verify(self, verify: C::Verify, verifier: &mut Verifier) {
        (self.verify)(verify, verifier, self.arguments);
    }
}

/// Shows a call to the chooser.
pub(super) struct Asked<'a, P>(pub &'a P);

impl<P: Pending> Conditions for Asked<'_, P> {
    fn is_valid(&mut self, variant: usize) -> bool {
        self.0.holds(Chosen(variant))
    }

    fn hint(&mut self, variant: usize, hint: Hint) -> f64 {
        self.0.hint(Chosen(variant), hint)
    }
}

/// What a pin and the hints say of a call, before its `work` and `class` are evaluated.
#[derive(Clone, Copy)]
pub struct Hinted(pub(super) Lead);

#[derive(Clone, Copy)]
pub(super) enum Lead {
    /// Ask the chooser.
    None,
    /// Run this variant.
    Fixed(usize),
    /// Go by the ranking of the bucket for this preferred variant.
    Open(Option<usize>),
}

impl Hinted {
    /// That of a call whose `requires` is broken.
    pub const NONE: Self = Self(Lead::None);

    /// The chooser's first steps, as straight-line code that costs what a hand-written `if` does.
    ///
    /// `first` gives the first valid variant in the component's body whose hint holds.
    ///
    /// # Safety
    /// The call's `requires` holds, the closures ask about its arguments and answer as said, and the
    /// result goes only to that call.
    #[inline(always)]
    pub unsafe fn of<C: PlainComponent>(
        holds: impl FnOnce(Chosen) -> bool,
        first: impl Fn(Chosen, Hint) -> Option<usize>,
    ) -> Self {
        let route = C::instances().shortcut.route();
        if !route.is_open() {
            let pinned = route.pinned();
            if pinned < C::OWN.len() && holds(Chosen(pinned)) {
                return Self(Lead::Fixed(pinned));
            }
            if route.must_ask() {
                return Self::NONE;
            }
        }
        Self(match first(Chosen(0), Hint::Always) {
            Some(variant) => Lead::Fixed(variant),
            None => Lead::Open(first(Chosen(0), Hint::Prefer)),
        })
    }

    /// Whether a call with no options has no use for its `work` and `class`.
    #[inline(always)]
    pub fn is_fixed(self) -> bool {
        matches!(self.0, Lead::Fixed(_))
    }
}
