//! The builder for one call of a task component.

use std::fmt;

use bytemuck::Pod;

use super::measure::{Measure, broken};
use super::parameter::Duplicates;
use super::registry::position;
use super::result::submit_into;
use super::task::{Borrowed, Bound, Given, TaskComponent, Variants};
use super::verify::{self, Tolerance, Verified};
use crate::Result;
use crate::container::{Object, Scalar};
use crate::engine::{self, Context, Request, Task};
use crate::plan::Explanation;

/// A call of a task component that has not been made yet. `component::call(..)` gives one.
///
/// It borrows the containers as the call does, until it is submitted or dropped.
#[must_use = "nothing runs until `.submit()`"]
pub struct Call<'a, C: TaskComponent> {
    bound: Bound<C, Borrowed<'a, C>>,
    request: Request,
}

/// Starts a call.
#[inline(always)]
#[track_caller]
pub fn call<C: TaskComponent>(given: Given<'_, C>, measure: Measure) -> Call<'_, C> {
    // Nothing that may unwind comes after the request, whose destructor would keep it out of registers.
    let bound = Bound {
        variants: Variants::get(),
        arguments: Borrowed(given),
    };
    let (work, class, refused) = match measure {
        Measure::Holds { work, class, .. } => (work, class, None),
        Measure::Breaks(requires) => (None, 0, Some(broken(requires))),
    };
    let mut request = Request::here();
    (request.work, request.class, request.refused) = (work, class, refused);
    Call { bound, request }
}

/// A call's arguments, and what its options said of them.
#[inline(always)]
pub fn take_apart<C: TaskComponent>(call: Call<'_, C>) -> (Given<'_, C>, Request) {
    (call.bound.arguments.0, call.request)
}

impl<C: TaskComponent> Call<'_, C> {
    /// Among ready calls, one of higher priority runs sooner. The default is zero.
    #[inline]
    pub fn priority(mut self, priority: i32) -> Self {
        self.request.priority = priority.into();
        self
    }

    /// Runs it in `context`, not the thread's current one.
    pub fn on(mut self, context: &Context) -> Self {
        self.request.context = Some(context.clone());
        self
    }

    /// Allows only the variant called `name`. If there is none, or it is not valid for this call,
    /// the call fails.
    pub fn variant(mut self, name: &str) -> Self {
        match position(self.bound.variants.table.variants(), name) {
            Ok(variant) => self.request.variant = Some(variant),
            Err(error) => drop(self.request.refused.get_or_insert(error)),
        }
        self
    }

    /// Allows only GPU variants, and only on GPU number `index`.
    pub fn gpu(mut self, index: usize) -> Self {
        self.request.gpu = Some(index);
        self
    }

    /// Makes the call. It blocks only while too many calls are in flight, and may run a tiny call
    /// on this thread. Inside a variant, it runs the call there and then, on the CPU.
    #[inline(always)]
    pub fn submit(self) -> Task<C::Output> {
        // SAFETY: `self` holds the caller's borrows, and `keep` shares the same containers.
        unsafe { engine::submit(self.bound, |bound| bound.keep(), self.request) }
    }

    /// Makes the call, and gives at once the object that its result will be in. Later calls can take
    /// that with no wait on this thread. If the call fails, the object is poisoned.
    #[must_use = "if the result is not needed, use `submit`"]
    pub fn submit_as_object(self) -> Object<C::Output>
    where
        C::Output: Sync,
    {
        submit_into(self.bound, self.request, Object::holding(None))
    }

    /// [`submit_as_object`](Self::submit_as_object) for a result that GPUs can read too.
    #[must_use = "if the result is not needed, use `submit`"]
    pub fn submit_as_scalar(self) -> Scalar<C::Output>
    where
        C::Output: Pod,
    {
        let holder = Scalar::new(bytemuck::Zeroable::zeroed());
        submit_into(self.bound, self.request, holder)
    }

    /// [`submit`](Self::submit) for async code: it neither blocks nor runs calls on this thread.
    /// The future ends when the call is queued; await its `Task` for the result.
    pub fn submit_async(mut self) -> impl Future<Output = Task<C::Output>> {
        self.request.keep_entered_context();
        // SAFETY: as in `submit`; the future holds the borrows.
        unsafe { engine::submit_async(self.bound, |bound| bound.keep(), self.request) }
    }

    /// Says which variant would run, and why not the others. It waits for the call's inputs, and
    /// runs nothing.
    pub fn explain(self) -> Result<Explanation> {
        // SAFETY: `self` holds the caller's borrows.
        unsafe { engine::explain(&self.bound, self.request) }
    }
}

impl<C> Call<'_, C>
where
    C: TaskComponent<Parameters: Duplicates, Output: PartialEq + fmt::Debug>,
{
    /// Runs every valid variant on copies of the operands, and compares each with the first.
    ///
    /// A difference is an error of kind [`Mismatch`](crate::ErrorKind::Mismatch) that names the
    /// variant, the operand and the first index. So is a `W` operand that a variant reads, or does
    /// not write all of. Such a variant is not chosen again in this process. The operands keep their values. After [`variant`](Self::variant), only that
    /// one is compared with the first.
    pub fn verify(self) -> Result<Verified> {
        self.verify_within(Tolerance::default())
    }

    /// [`verify`](Self::verify) with another [`Tolerance`], such as `1e-3`.
    pub fn verify_within(self, tolerance: impl Into<Tolerance>) -> Result<Verified> {
        verify::verify(self.bound, self.request, &tolerance.into())
    }
}

impl<C: TaskComponent> fmt::Debug for Call<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("component", &C::NAME)
            .finish_non_exhaustive()
    }
}
