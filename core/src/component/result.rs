//! A call whose result goes into a container, where later calls find it.
//!
//! The container is one more operand that the call writes. So order, poison and traces need nothing
//! of their own.

use std::any::Any;

use bytemuck::Pod;

use super::task::{Borrowed, Bound, TaskComponent};
use crate::Result;
use crate::container::raw::scalar_buffer;
use crate::container::{Object, Operand, Scalar};
use crate::engine::{self, Invocation, Request, Sharing};
use crate::memory::{Buffer, Environment};
use crate::plan::{Ambient, Refusal, TableRef};
use crate::variant::{Access, Hint};

/// No flow signature has this parameter, so it is on the host for a GPU variant too.
const RESULT: usize = usize::MAX;

/// A container of one `T`.
pub(super) trait Holder<T>: Operand<Held = Self> + Send + Sized + 'static {
    /// # Safety
    /// It is ready for writing on the host, and nothing else has access.
    unsafe fn put(&self, value: T);
}

impl<T: Send + Sync + 'static> Holder<T> for Object<T> {
    unsafe fn put(&self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { *self.place() = Some(value) };
    }
}

impl<T: Pod> Holder<T> for Scalar<T> {
    unsafe fn put(&self, value: T) {
        // SAFETY: the caller's promise; the buffer has one `T`.
        unsafe { *scalar_buffer(self).host::<T>().cast() = value };
    }
}

/// Makes the call, and gives back `holder`, which the call writes.
pub(super) fn submit_into<C: TaskComponent, H: Holder<C::Output>>(
    call: Bound<C, Borrowed<'_, C>>,
    mut request: Request,
    holder: H,
) -> H {
    // The default is the bytes of the operands, of which the holder is not one to the model.
    request.work.get_or_insert_with(|| {
        let mut bytes = 0;
        call.operands(&mut |_, buffer, _| bytes += buffer.size() as u64);
        bytes
    });
    // SAFETY: `call` holds the caller's borrows, `keep` shares the same containers, and the holder
    // is this function's own.
    unsafe {
        let borrowed = Storing {
            call,
            holder: holder.share(),
        };
        let keep = |it: Storing<Bound<C, Borrowed<'_, C>>, H>| Storing {
            call: it.call.keep(),
            holder: it.holder,
        };
        engine::submit(borrowed, keep, request);
    }
    holder
}

struct Storing<I, H> {
    call: I,
    holder: H,
}

// SAFETY: it does what `call` does, and then writes the holder, which it lists as written.
unsafe impl<I: Invocation, H: Holder<I::Output>> Invocation for Storing<I, H> {
    type Output = ();

    const SHARES: bool = I::SHARES;
    const REDUCES: bool = I::REDUCES;

    fn sharing(&self, parameter: usize, access: Access) -> Option<Sharing> {
        self.call.sharing(parameter, access)
    }

    fn accumulator(&mut self, parameter: usize) -> Option<&mut dyn Any> {
        self.call.accumulator(parameter)
    }

    fn table(&self) -> TableRef {
        self.call.table()
    }

    fn operands(&self, visit: &mut impl FnMut(usize, &Buffer, Access)) {
        self.call.operands(visit);
        let mut visit = |buffer: &Buffer, access| visit(RESULT, buffer, access);
        self.holder.buffers(Access::Write, &mut visit);
    }

    fn check(&self, variant: usize, ambient: &Ambient<'_>) -> Result<(), Refusal> {
        self.call.check(variant, ambient)
    }

    fn hint(&self, variant: usize, hint: Hint, ambient: &Ambient<'_>) -> f64 {
        self.call.hint(variant, hint, ambient)
    }

    unsafe fn run(&self, variant: usize, env: &Environment<'_>) -> Result<()> {
        // SAFETY: the caller's promise, which covers the holder as an operand on the host.
        unsafe { self.holder.put(self.call.run(variant, env)?) };
        Ok(())
    }
}
