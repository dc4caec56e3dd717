//! The divide-and-conquer skeleton.

use std::any::type_name;
use std::panic::Location;

use super::explain::Outline;
use super::pipeline::{Job, Skeleton};
use super::sealed::Sealed;
use crate::skeleton::plan::Form;
use crate::skeleton::run::{CallOptions, Parts, Recursion, Step};

#[derive(Clone)]
pub struct Divide<P, D, C> {
    pub(super) problem: P,
    pub(super) recursion: Recursion<D, C>,
}

/// Solves `problem` by recursion, with no cut-off to choose.
///
/// `divide` solves a problem or splits it into a pair or a `Vec` of others. `combine` is given
/// their results in the same shape and order.
///
/// ```
/// use variflow::skeleton::{Step, divide_and_conquer};
///
/// let divide = |n: u64| if n < 2 { Step::Solved(n) } else { Step::Split((n - 1, n - 2)) };
/// assert_eq!(divide_and_conquer(20, divide, |(a, b)| a + b).run(), 6765);
/// ```
#[track_caller]
pub fn divide_and_conquer<P, S, R, D, C>(
    problem: P,
    divide: D,
    combine: C,
) -> Skeleton<Divide<P, D, C>>
where
    P: Send,
    R: Send,
    S: Parts<P, R>,
    D: Fn(P) -> Step<S, R> + Sync,
    C: Fn(S::Results) -> R + Sync,
{
    let job = Divide {
        problem,
        recursion: Recursion { divide, combine },
    };
    Skeleton {
        job,
        call: CallOptions::at(Location::caller()),
    }
}

impl<P, D, C> Sealed for Divide<P, D, C> {}

impl<P, S, R, D, C> Job for Divide<P, D, C>
where
    P: Send,
    R: Send,
    S: Parts<P, R>,
    D: Fn(P) -> Step<S, R> + Sync,
    C: Fn(S::Results) -> R + Sync,
{
    type Output = R;

    fn outline(&self) -> Outline {
        Outline::new(
            "d&c",
            Form::Tree,
            1,
            &[type_name::<D>(), type_name::<C>()],
            &[],
        )
    }

    fn run(self, call: &CallOptions) -> R {
        self.recursion
            .run(call.route::<Self>(Form::Tree, 1), self.problem)
    }
}
