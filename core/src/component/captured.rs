//! A parameter that is a value together with containers which it reads: an elemental function and
//! the `Scalar`s that are bound to it. A component marks it `#[captures(scalars)]`, and annotates it `R`.

use std::marker::PhantomData;

use super::loan::{Granted, Loan};
use super::parameter::{Duplicate, Parameter, Seen};
use super::receive::{IsRead, IsValue};
use super::replicate::Objects;
use crate::memory::Buffer;
use crate::plan::Refusal;
use crate::variant::Access;

/// The parameter.
pub struct Captured<T>(PhantomData<T>);

/// Its argument.
pub struct Closure<T> {
    value: T,
    buffers: Vec<Buffer>,
}

impl<T> Closure<T> {
    /// # Safety
    /// It goes to one call, and the buffers' containers stay borrowed until that has been submitted.
    #[inline]
    pub unsafe fn new(value: T, buffers: &[&Buffer]) -> Self {
        let buffers = buffers.iter().copied().cloned().collect();
        Self { value, buffers }
    }

    /// The value and the buffers, for a view.
    #[inline]
    pub fn parts(&self) -> (&T, &[Buffer]) {
        (&self.value, &self.buffers)
    }
}

impl<T: Send + 'static> Parameter for Captured<T> {
    type Target = Closure<T>;
    type Given<'a> = Closure<T>;
    type Held = Closure<T>;
    const ACCESS: Option<Access> = Some(Access::Read);

    #[inline]
    fn given<'a>(given: &'a Self::Given<'_>) -> &'a Closure<T> {
        given
    }

    #[inline]
    fn held(held: &Closure<T>) -> &Closure<T> {
        held
    }

    #[inline]
    unsafe fn hold(given: Self::Given<'_>) -> Closure<T> {
        given
    }

    #[inline]
    fn buffers(target: &Closure<T>, visit: &mut impl FnMut(&Buffer, Access)) {
        for buffer in &target.buffers {
            visit(buffer, Access::Read);
        }
    }
}

/// It is only read, and `verify()` keeps the caller's borrows, so it needs no copy.
impl<T: Send + 'static> Duplicate for Captured<T> {
    fn duplicate(given: Self::Given<'_>, _: &mut Objects) -> Closure<T> {
        given
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + 'static> IsRead for Captured<T> {
    type Granted = Closure<T>;

    #[inline]
    fn grant(loan: Loan<'_, Self>) -> Granted<'_, Closure<T>> {
        loan.grant()
    }
}

/// A variant that is added from outside takes the value alone.
#[diagnostic::do_not_recommend]
impl<T: Send + 'static> IsValue for Captured<T> {
    type Granted = T;

    #[inline]
    fn grant(loan: Loan<'_, Self>) -> Granted<'_, T> {
        loan.grant().part(|closure| {
            let fits = closure.buffers.is_empty();
            let refusal = Refusal::Format("a function with no `Scalar` bound to it");
            (&closure.value, (!fits).then_some(refusal))
        })
    }
}

impl<'a, T: Send + 'static> Seen<'a, Captured<T>> {
    /// The value.
    #[inline]
    pub fn get(self) -> &'a T {
        &self.0.value
    }
}
