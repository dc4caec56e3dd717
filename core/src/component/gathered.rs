//! Parameters that borrow their containers one by one: `Option<&O>`, and lists of references.
//!
//! The call gathers a second handle to each into an option or a list that it owns. From there on the
//! parameter is like any other.

use std::marker::PhantomData;

use super::parameter::{Duplicate, Parameter, Read};
use super::replicate::{Objects, Replicate};
use crate::container::Operand;
use crate::memory::Buffer;
use crate::variant::Access;

/// The parameter `P`, whose containers the caller borrows one by one.
pub struct Gathered<P>(PhantomData<P>);

/// Handles to containers that the caller borrows for `'a`, as `P`'s access needs.
pub struct Handles<'a, P: Parameter>(P::Held, PhantomData<&'a ()>);

impl<P: Parameter> Handles<'_, P> {
    /// The same, for another lifetime.
    ///
    /// # Safety
    /// The containers stay borrowed for as long as the result is in use.
    #[inline]
    pub unsafe fn extend<'b>(self) -> Handles<'b, P> {
        Handles(self.0, PhantomData)
    }
}

impl<P: Parameter> Parameter for Gathered<P> {
    type Target = P::Target;
    type Given<'a> = Handles<'a, P>;
    type Held = P::Held;
    const ACCESS: Option<Access> = P::ACCESS;

    #[inline]
    fn given<'a>(given: &'a Self::Given<'_>) -> &'a P::Target {
        P::held(&given.0)
    }

    #[inline]
    fn held(held: &P::Held) -> &P::Target {
        P::held(held)
    }

    #[inline]
    unsafe fn hold(given: Self::Given<'_>) -> P::Held {
        given.0
    }

    #[inline]
    fn buffers(target: &P::Target, visit: &mut impl FnMut(&Buffer, Access)) {
        P::buffers(target, visit);
    }
}

impl<P: Parameter<Target: Replicate<Held = P::Held>>> Duplicate for Gathered<P> {
    fn duplicate(given: Self::Given<'_>, objects: &mut Objects) -> P::Held {
        P::held(&given.0).replicate(objects)
    }
}

/// A [`Gathered`] for which a caller can give `Form`. Shared references serve only one that reads.
pub trait Gather<'a, Form>: Parameter {
    /// Takes a handle to each container.
    fn gather(form: Form) -> Self::Given<'a>;
}

/// Each row gives the shared form, the exclusive form, and what both are gathered into.
macro_rules! forms {
    ($([$($generics:tt)*] $shared:ty, $exclusive:ty => $target:ty, $held:ty, |$it:ident| $share:expr;)+) => {$(
        forms!(@one [$($generics)*] $shared, Read<$target>, |$it| $share);
        forms!(@one [P: Parameter<Target = $target, Held = $held>, $($generics)*] $exclusive, P, |$it| $share);
    )+};
    (@one [$($generics:tt)*] $form:ty, $parameter:ty, |$it:ident| $share:expr) => {
        impl<'a, $($generics)*> Gather<'a, $form> for Gathered<$parameter> {
            #[inline]
            fn gather($it: $form) -> Handles<'a, $parameter> {
                // SAFETY: the handles reach only the runtime, and only while the borrows last.
                Handles(unsafe { $share }, PhantomData)
            }
        }
    };
}

forms! {
    [O: Operand<Held = O> + Send + 'static] &'a [&O], &'a mut [&mut O] => [O], Vec<O>,
        |list| list.iter().map(|it| O::share(it)).collect();
    [O: Operand<Held = O> + Send + 'static] &'a Vec<&O>, &'a mut Vec<&mut O> => [O], Vec<O>,
        |list| list.iter().map(|it| O::share(it)).collect();
    [O: Operand<Held = O> + Send + 'static, const N: usize] &'a [&O; N], &'a mut [&mut O; N] => [O; N], [O; N],
        |list| list.each_ref().map(|it| O::share(it));
    [O: Operand<Held = H> + ?Sized, H: Operand<Held = H> + Send + 'static]
        Option<&'a O>, Option<&'a mut O> => Option<H>, Option<H>,
        |one| one.map(|it| O::share(it));
}
