//! Containers over memory that the caller of `f::run(..)` holds.
//!
//! User code never gets one: `mem::swap` or a queued call could carry it past the borrow. It gets a
//! stand-in, which has the shape and none of the data.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;

use bytemuck::Pod;

use super::{Csr, CsrMut, Dense, DenseMut, Matrix, Operand, Scalar, Vector, invalid};
use crate::Result;
use crate::memory::{Buffer, HostBlock};
use crate::variant::Access;

/// What `run` takes for a parameter of type `&O`.
#[diagnostic::on_unimplemented(
    message = "`run` cannot take `{Self}` for `&{O}`",
    note = "pass the container or its view: `&[T]` for a `Vector`, `&T` for a `Scalar`, `Dense` or `Csr` for a `Matrix`"
)]
pub trait Input<'a, O: ?Sized> {
    /// Lends it to one call.
    fn lend(self) -> Argument<'a, &'a O>;
}

/// What `run` takes for a parameter of type `&mut O`.
#[diagnostic::on_unimplemented(
    message = "`run` cannot take `{Self}` for `&mut {O}`",
    note = "pass the container or its view: `&mut [T]` for a `Vector`, `&mut T` for a `Scalar`, `DenseMut` or `CsrMut` for a `Matrix`"
)]
pub trait Output<'a, O: ?Sized> {
    /// Lends it to one call.
    fn lend(self) -> Argument<'a, &'a mut O>;
}

/// An argument of `run` for a parameter of type `R`. Dropping it ends the loan.
pub struct Argument<'a, R: Deref>(Kind<'a, R>);

enum Kind<'a, R: Deref> {
    Container(R),
    View(View<'a, R::Target>),
}

/// [`Operand::buffers`], kept so that `Drop` needs no bound.
type Visitor<O> = fn(&O, &mut dyn FnMut(&Buffer));

struct View<'a, O: ?Sized> {
    container: Box<O>,
    /// The stand-in's last buffer, by which to tell that it is still the same one.
    witness: Option<Buffer>,
    stand_in: Box<O>,
    buffers: Visitor<O>,
    /// Owns the memory if that is a copy of the caller's, and copies it back.
    write_back: Option<Box<dyn FnOnce() + 'a>>,
    borrow: PhantomData<&'a mut ()>,
}

impl<O: ?Sized> View<'_, O> {
    fn last_buffer_shown(&self) -> Option<Buffer> {
        let mut last = None;
        (self.buffers)(&self.stand_in, &mut |buffer| last = Some(buffer.clone()));
        last
    }

    fn revoke(&self, container: &O) {
        (self.buffers)(container, &mut |buffer| buffer.storage().revoke());
    }
}

impl<O: ?Sized> Drop for View<'_, O> {
    fn drop(&mut self) {
        self.revoke(&self.container);
    }
}

impl<'a, O: Operand, R: Deref<Target = O>> Argument<'a, R> {
    /// # Safety
    /// Each buffer of what `make` gives is over memory that lasts for `'a`, or as long as
    /// `write_back`. Nothing else writes it meanwhile, nor reads it if `R` is exclusive.
    pub(super) unsafe fn view(
        make: impl Fn() -> O,
        write_back: Option<Box<dyn FnOnce() + 'a>>,
    ) -> Self {
        let mut view = View {
            container: Box::new(make()),
            witness: None,
            stand_in: Box::new(make()),
            buffers: |it, visit| it.buffers(Access::Read, &mut |buffer, _| visit(buffer)),
            write_back,
            borrow: PhantomData,
        };
        view.revoke(&view.stand_in);
        view.witness = view.last_buffer_shown();
        Self(Kind::View(view))
    }
}

impl<O: ?Sized> Argument<'_, &O> {
    /// What `requires`, `work` and `class` see.
    #[inline]
    pub fn shown(&self) -> &O {
        match &self.0 {
            Kind::Container(container) => container,
            Kind::View(view) => &view.stand_in,
        }
    }

    /// # Safety
    /// It goes to `run_call` alone.
    #[inline]
    pub unsafe fn operand(&self) -> &O {
        match &self.0 {
            Kind::Container(container) => container,
            Kind::View(view) => &view.container,
        }
    }
}

impl<O: ?Sized> Argument<'_, &mut O> {
    /// What `requires`, `work` and `class` see.
    #[inline]
    pub fn shown(&mut self) -> &mut O {
        match &mut self.0 {
            Kind::Container(container) => container,
            Kind::View(view) => &mut view.stand_in,
        }
    }

    /// An error if an option has replaced the stand-in: `requires` then says nothing of the data.
    #[inline]
    pub fn check_shown(&self) -> Result<()> {
        let identity = |buffer: &Option<Buffer>| buffer.as_ref().map(Buffer::identity);
        match &self.0 {
            Kind::View(view) if identity(&view.last_buffer_shown()) != identity(&view.witness) => {
                let message = "`requires`, `work` and `class` cannot replace borrowed data";
                Err(invalid(message.into()))
            }
            _ => Ok(()),
        }
    }

    /// # Safety
    /// It goes to `run_call` alone.
    #[inline]
    pub unsafe fn operand(&mut self) -> &mut O {
        match &mut self.0 {
            Kind::Container(container) => container,
            Kind::View(view) => &mut view.container,
        }
    }

    /// Brings what the call wrote into the caller's memory.
    pub fn finish(self) -> Result<()> {
        let Kind::View(mut view) = self.0 else {
            return Ok(());
        };
        let mut outcome = Ok(());
        (view.buffers)(&view.container, &mut |buffer| {
            if outcome.is_ok() {
                // SAFETY: the container is this function's alone.
                outcome = unsafe { buffer.bring_to_host(Access::Read) };
            }
        });
        let write_back = view.write_back.take();
        drop(view);
        outcome.map(|()| write_back.map_or((), |copy| copy()))
    }
}

/// A vector over `elements`.
///
/// # Safety
/// It goes into an [`Argument::view`].
pub(super) unsafe fn over<T: Pod>(elements: NonNull<[T]>) -> Vector<T> {
    // SAFETY: the view revokes it before the memory goes.
    Vector::around(Buffer::new(unsafe { HostBlock::borrowed(elements) }))
}

impl<'a, O: Operand + ?Sized> Input<'a, O> for &'a O {
    #[inline]
    fn lend(self) -> Argument<'a, &'a O> {
        Argument(Kind::Container(self))
    }
}

impl<'a, O: Operand + ?Sized> Output<'a, O> for &'a mut O {
    #[inline]
    fn lend(self) -> Argument<'a, &'a mut O> {
        Argument(Kind::Container(self))
    }
}

/// Each row gives the pointers that a view holds, and then a container over them.
macro_rules! views {
    ($($role:ident [$($exclusive:tt)?] [$($generics:tt)*] $view:ty => $container:ty,
        |$it:ident| $parts:expr, |$taken:pat_param| $make:expr;)+) => {$(
        impl<'a, T: Pod, $($generics)*> $role<'a, $container> for $view {
            fn lend(self) -> Argument<'a, &'a $($exclusive)? $container> {
                let $it = self;
                let $taken = $parts;
                // SAFETY: the view borrows the memory for `'a`, exclusively if it is an output.
                unsafe { Argument::view(|| $make, None) }
            }
        }
    )+};
}

views! {
    Input [] [] &'a [T] => Vector<T>, |it| NonNull::from(it), |all| over(all);
    Input [] [] &'a Vec<T> => Vector<T>, |it| NonNull::from(&it[..]), |all| over(all);
    Input [] [const N: usize] &'a [T; N] => Vector<T>, |it| NonNull::from(&it[..]), |all| over(all);
    Input [] [] &'a T => Scalar<T>,
        |it| NonNull::from(std::slice::from_ref(it)), |one| Scalar::around(over(one));
    Input [] [] Dense<'a, T> => Matrix<T>,
        |it| (it.rows(), it.cols(), NonNull::from(it.values())),
        |(rows, cols, values)| Matrix::around(rows, cols, None, over(values));
    Input [] [] Csr<'a, T> => Matrix<T>, |it| it, |csr| {
        let pattern = (over(csr.offsets().into()), over(csr.columns().into()));
        Matrix::around(csr.rows(), csr.cols(), Some(pattern), over(csr.values().into()))
    };

    Output [mut] [] &'a mut [T] => Vector<T>, |it| NonNull::from(it), |all| over(all);
    Output [mut] [] &'a mut Vec<T> => Vector<T>, |it| NonNull::from(&mut it[..]), |all| over(all);
    Output [mut] [const N: usize] &'a mut [T; N] => Vector<T>,
        |it| NonNull::from(&mut it[..]), |all| over(all);
    Output [mut] [] &'a mut T => Scalar<T>,
        |it| NonNull::from(std::slice::from_mut(it)), |one| Scalar::around(over(one));
    Output [mut] [] DenseMut<'a, T> => Matrix<T>,
        |it| (it.rows(), it.cols(), NonNull::from(it.into_values())),
        |(rows, cols, values)| Matrix::around(rows, cols, None, over(values));
    Output [mut] [] CsrMut<'a, T> => Matrix<T>,
        |it| (it.rows(), it.cols(), it.offsets(), it.columns(), NonNull::from(it.into_values())),
        |(rows, cols, offsets, columns, values)| {
            let pattern = (over(offsets.into()), over(columns.into()));
            Matrix::around(rows, cols, Some(pattern), over(values))
        };
}
