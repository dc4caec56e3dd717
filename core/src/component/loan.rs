//! How an argument reaches a variant.
//!
//! A variant has one glue function, which is run for two purposes. Given a [`Pass`] with no
//! environment it asks each view whether the operand fits, and returns `None`. Given one with an
//! environment it makes the views and calls the variant. So each type is named once, and a wrong one
//! gives one error.

use std::cell::Cell;

use super::gathered::Gathered;
use super::parameter::Parameter;
use super::view::{Accelerator, View};
use crate::memory::Environment;
use crate::plan::Refusal;
use crate::{Error, ErrorKind, Result};

/// One run through a glue function.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    env: Option<&'a Environment<'a>>,
    refusal: &'a Cell<Option<Refusal>>,
}

impl<'a> Pass<'a> {
    /// Where the variant runs, unless this pass only checks.
    #[inline]
    pub fn env(self) -> Option<&'a Environment<'a>> {
        self.env
    }

    /// Whether the operands fit the views that `glue` asks for.
    #[inline]
    pub(super) fn check(glue: impl FnOnce(Pass<'_>)) -> Result<(), Refusal> {
        let refusal = Cell::new(None);
        glue(Pass {
            env: None,
            refusal: &refusal,
        });
        refusal.get().map_or(Ok(()), Err)
    }

    /// Runs `glue` at `env`.
    #[inline]
    pub(super) fn run<T>(
        env: &Environment<'_>,
        glue: impl FnOnce(Pass<'_>) -> Option<Result<T>>,
    ) -> Result<T> {
        let refusal = Cell::new(None);
        let ran = glue(Pass {
            env: Some(env),
            refusal: &refusal,
        });
        ran.unwrap_or_else(|| Err(misfit(refusal.get())))
    }
}

#[cold]
fn misfit(refusal: Option<Refusal>) -> Error {
    let wanted = match refusal {
        Some(Refusal::Format(wanted)) => wanted,
        _ => "other arguments",
    };
    Error::new(ErrorKind::InvalidInput, format!("it needs {wanted}"))
}

/// The right to make one view of an argument.
pub struct Loan<'a, P: Parameter> {
    target: &'a P::Target,
    pass: Pass<'a>,
}

impl<'a, P: Parameter> Loan<'a, P> {
    /// # Safety
    /// If `pass` has an environment, the container is ready for `P`'s access where the glue's annotation
    /// wants it, and for `'a` nothing else has conflicting access.
    #[inline]
    pub(super) unsafe fn new(target: &'a P::Target, pass: Pass<'a>) -> Self {
        Self { target, pass }
    }

    /// A second loan, for the end pointer of the range that this one begins.
    ///
    /// # Safety
    /// It is received only as a pointer or an address.
    #[inline]
    pub unsafe fn end(&self) -> Self {
        Self { ..*self }
    }

    #[inline]
    pub(super) fn grant(self) -> Granted<'a, P::Target> {
        let Self { target, pass } = self;
        Granted { target, pass }
    }
}

impl<'a, P: Parameter> Loan<'a, Gathered<P>> {
    /// The same loan: how the caller borrowed the containers makes no difference to a variant.
    #[inline]
    pub(super) fn ungathered(self) -> Loan<'a, P> {
        let Self { target, pass } = self;
        Loan { target, pass }
    }
}

/// A loan whose access is known to be that of the annotation it is received under.
pub struct Granted<'a, T: ?Sized> {
    target: &'a T,
    pass: Pass<'a>,
}

impl<'a, T: ?Sized> Granted<'a, T> {
    /// The view of a container, if it fits and the pass is one that runs.
    #[inline]
    pub(super) fn view<V: View<'a, T, M>, M>(self) -> Option<V> {
        if let Err(refusal) = V::fits(self.target) {
            self.pass.refusal.set(Some(refusal));
            return None;
        }
        // SAFETY: the operand fits, and the rest is the promise made to `Loan::new`.
        Some(unsafe { V::lend(self.target, self.pass.env?) })
    }

    /// A part of the target, unless `pick` also gives a reason why the variant cannot do with that.
    #[inline]
    pub(super) fn part<U>(
        self,
        pick: impl FnOnce(&'a T) -> (&'a U, Option<Refusal>),
    ) -> Granted<'a, U> {
        let ((target, refusal), mut pass) = (pick(self.target), self.pass);
        if refusal.is_some() {
            pass.refusal.set(refusal);
            pass.env = None;
        }
        Granted { target, pass }
    }

    /// A value, if the pass is one that runs.
    #[inline]
    pub(super) fn value(self) -> Option<&'a T> {
        self.pass.env.map(|_| self.target)
    }
}

/// A tuple of `N` members.
#[diagnostic::on_unimplemented(
    message = "this variant's number of parameters, {N}, is not its component's",
    label = "a variant takes all of its component's parameters, in order"
)]
pub trait Arity<const N: usize> {
    /// `Self`. If the number is wrong there is none, and so no second error about the pattern.
    type Same;

    /// The identity.
    fn same(self) -> Self::Same;
}

/// The argument of a second implementation for every type. With only one to choose, rustc would
/// infer from it, and report a mismatch inside generated code in place of the unmet bound.
pub struct Decoy<T>(pub(super) T);

/// What a variant may return for a component's `T`.
#[diagnostic::on_unimplemented(
    message = "this variant returns `{Self}`, but its component returns `{T}`",
    label = "return `{T}`, or a `Result` of it whose error is `std::error::Error + Send + Sync`"
)]
pub trait Outcome<T> {
    /// The result as the runtime takes it.
    fn into_result(self) -> Result<T>;
}

#[diagnostic::do_not_recommend]
impl<T> Outcome<T> for T {
    #[inline]
    fn into_result(self) -> Result<T> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T, E: Into<Box<dyn std::error::Error + Send + Sync>>> Outcome<T> for Result<T, E> {
    #[inline]
    fn into_result(self) -> Result<T> {
        self.map_err(Error::other)
    }
}

#[diagnostic::do_not_recommend]
impl<T> Outcome<Decoy<T>> for T {
    fn into_result(self) -> Result<Decoy<T>> {
        Ok(Decoy(self))
    }
}

/// Runs GPU code that may use any stream, with the device idle before and after.
pub fn foreign<G: Accelerator, T>(
    env: &Environment<'_>,
    code: impl FnOnce() -> Option<Result<T>>,
) -> Option<Result<T>> {
    /// After a panic too, the operands' memory must not be reused while the code's work runs.
    struct Unwinding<'a, G: Accelerator>(&'a G);

    impl<G: Accelerator> Drop for Unwinding<'_, G> {
        fn drop(&mut self) {
            let _ = self.0.synchronize_foreign();
        }
    }

    let gpu = G::at(env);
    if let Err(error) = gpu.synchronize_foreign() {
        return Some(Err(error));
    }
    let guard = Unwinding(gpu);
    let result = code();
    std::mem::forget(guard);
    let finished = gpu.synchronize_foreign();
    Some(result?.and_then(|value| finished.map(|()| value)))
}
