//! What a parameter with a flow annotation can be.

use std::borrow::Borrow;

use crate::memory::Buffer;
use crate::variant::Access;

/// A container, a list or an `Option` of operands, or a struct of them with `#[derive(Operand)]`.
///
/// # Safety
/// Implement it only by deriving it. Its items are not part of the stable interface.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a container",
    label = "a parameter with a flow annotation other than `NA` must be a container",
    note = "use `Vector`, `Scalar`, `Matrix`, `Object`, a slice of them, a grid's `Halo` or `Tile`, or a struct with `#[derive(Operand)]`; or annotate it `NA`"
)]
pub unsafe trait Operand {
    /// What a pending call keeps.
    #[doc(hidden)]
    type Held: Borrow<Self> + Send + 'static;

    /// Whether some view of it may not fit, as one of a dense matrix does not fit a sparse one.
    #[doc(hidden)]
    const MAY_MISFIT: bool = true;

    /// A second handle to the same buffers.
    ///
    /// # Safety
    /// The handle is used only to lend the buffers to a call that holds their turns.
    #[doc(hidden)]
    unsafe fn share(&self) -> Self::Held;

    /// Visits each buffer, with what a call that has `access` to the whole does to it.
    #[doc(hidden)]
    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access));
}

// SAFETY: it shares and visits exactly its elements' buffers.
unsafe impl<O: Operand<Held = O> + Send + 'static> Operand for [O] {
    type Held = Vec<O>;

    unsafe fn share(&self) -> Vec<O> {
        // SAFETY: the caller's promise covers each element.
        self.iter().map(|item| unsafe { item.share() }).collect()
    }

    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        self.iter().for_each(|item| item.buffers(access, visit));
    }
}

// SAFETY: as for a slice.
unsafe impl<O: Operand<Held = O> + Send + 'static> Operand for Vec<O> {
    type Held = Self;

    unsafe fn share(&self) -> Self {
        // SAFETY: the caller's promise covers each element.
        unsafe { self.as_slice().share() }
    }

    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        self.as_slice().buffers(access, visit);
    }
}

// SAFETY: as for a slice.
unsafe impl<O: Operand<Held = O> + Send + 'static, const N: usize> Operand for [O; N] {
    type Held = Self;

    unsafe fn share(&self) -> Self {
        // SAFETY: the caller's promise covers each element.
        self.each_ref().map(|item| unsafe { item.share() })
    }

    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        self.as_slice().buffers(access, visit);
    }
}

// SAFETY: as for a slice.
unsafe impl<O: Operand<Held = O> + Send + 'static> Operand for Option<O> {
    type Held = Self;

    #[inline]
    unsafe fn share(&self) -> Self {
        // SAFETY: the caller's promise.
        self.as_ref().map(|item| unsafe { item.share() })
    }

    #[inline]
    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        self.as_slice().buffers(access, visit);
    }
}
