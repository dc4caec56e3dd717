//! Writes CUDA C: arrays. Like a struct, one is its bytes, and an element is an offset.

use std::marker::PhantomData;

use super::{Emitter, Value, Var};

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array",
    note = "an elemental function indexes only arrays, and loops only over them and over ranges"
)]
pub trait Array: Value {
    type Element: Value;
    const LEN: usize;
}

#[diagnostic::do_not_recommend]
impl<T: Value, const N: usize> Array for [T; N]
where
    Self: Value,
{
    type Element = T;
    const LEN: usize = N;
}

impl Emitter {
    /// `[a, b, c]`.
    pub fn array<T: Value, const N: usize>(&self, items: [Var<T>; N]) -> Var<[T; N]>
    where
        [T; N]: Value,
    {
        let array = self.variable::<[T; N]>();
        for (index, item) in items.into_iter().enumerate() {
            self.assign(self.element(array, self.constant(index)), item);
        }
        array
    }

    /// `[item; N]`.
    pub fn filled<T: Value, const N: usize>(&self, item: Var<T>) -> Var<[T; N]>
    where
        [T; N]: Value,
    {
        let array = self.variable::<[T; N]>();
        self.each_place(array, |place| self.assign(place, item));
        array
    }

    /// `array.len()`.
    pub fn length<A: Array>(&self, _array: Var<A>) -> Var<usize> {
        self.constant(A::LEN)
    }

    /// The place `array[index]`.
    pub fn element<A: Array>(&self, array: Var<A>, index: Var<usize>) -> Var<A::Element> {
        let at = self.text(index);
        let Some(last) = A::LEN.checked_sub(1) else {
            self.fault_if("true");
            return self.variable();
        };
        // A kernel that may fault is waited for, so the check is left out where it cannot fail.
        if self.range(index).is_none_or(|it| it.high > last as i128) {
            self.fault_if(format_args!("{at} > {last}ULL"));
        }
        // With `min`, memory is safe whatever the ranges say. The compiler drops it where they hold.
        let (size, outer) = (size_of::<A::Element>(), self.offset(array));
        let start = self.temporary::<i32>(format_args!(
            "{outer} + {size} * i32(min({at}, u64({last}ULL)))"
        ));
        Var {
            id: array.id,
            offset: Some(0),
            start: Some(start.id),
            ty: PhantomData,
        }
    }

    /// `for item in array { body }`.
    pub fn repeat_each<A: Array>(
        &self,
        array: Var<A>,
        body: impl FnOnce(Var<A::Element>) -> Var<()>,
    ) -> Var<()> {
        self.each_place(array, |place| body(self.copy(place)))
    }

    fn each_place<A: Array>(
        &self,
        array: Var<A>,
        body: impl FnOnce(Var<A::Element>) -> Var<()>,
    ) -> Var<()> {
        let (start, end) = (self.constant(0), self.length(array));
        self.repeat_for(start, end, false, |index| body(self.element(array, index)))
    }
}
