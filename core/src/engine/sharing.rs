//! What a call says of the operands that it shares, and what the rest of the engine knows of its groups.

use std::any::{Any, TypeId};
use std::borrow::Cow;

use smallvec::SmallVec;

use super::{Context, Request};
use crate::Result;
use crate::memory::Buffer;
use crate::observe::Run;

/// How a call shares an operand with its neighbours in program order.
pub enum Sharing {
    /// They run one at a time, in any order.
    Commute,
    /// They run at once, on copies.
    Reduce(Operator),
}

/// A reduction's function and its identity.
pub struct Operator {
    pub(crate) function: TypeId,
    pub(crate) identity: SmallVec<[u8; 16]>,
    /// `None` in a simulation, which has no data to copy.
    pub(crate) copier: Option<Box<dyn Copier>>,
}

/// What a reduction does with elements, whose type only this knows.
pub(crate) trait Copier: Send + Sync {
    /// So many elements of the identity.
    fn make(&self, identity: &[u8], len: usize) -> Result<Buffer>;

    /// Puts `values` in the place of those in a call's handle to its container.
    ///
    /// # Safety
    /// They are the container's, a copy from `make`, or a stand-in that the call will not run with.
    unsafe fn rebind(&self, accumulator: &mut dyn Any, values: Buffer);

    /// Makes the call that combines `copy` into `total`, and adds it to the engine's `ready` list.
    ///
    /// # Safety
    /// `copy` came from `make`, and is as long as `total`. Nothing else uses either.
    unsafe fn combine(&self, copy: Buffer, total: Buffer, terms: Combining, ready: &mut dyn Any);

    /// So many elements that another rank has.
    fn absent(&self, len: usize) -> Buffer;

    /// [`combine`](Self::combine) outside a group, as a call that waits for its turns.
    ///
    /// # Safety
    /// `copy` came from `absent`, and is as long as `total`, to which the program has no reference.
    unsafe fn combine_in_turn(&self, copy: Buffer, total: Buffer, request: Request);
}

/// What a combining call needs besides its arguments.
pub(crate) struct Combining {
    pub(super) membership: Box<dyn Membership>,
    pub(super) request: Request,
    pub(super) context: Cow<'static, Context>,
}

/// A pending call's part in its groups.
pub(super) trait Membership: Any + Send {
    /// Whether a group has the turn on this operand, in the call's place.
    fn covers(&self, buffer: &Buffer) -> bool;

    /// Has a trace show an operand as the container that the program passed, if it is a copy of one.
    /// Returns whether it was shared.
    fn describe(&self, buffer: &Buffer, run: &mut Run) -> bool;

    /// Gives back its copies, and leaves the groups. What that makes ready joins the `ready` list.
    fn leave(self: Box<Self>, context: &Context, outcome: &Result<()>, ready: &mut dyn Any);
}

impl Operator {
    pub(super) fn key(&self) -> (TypeId, &[u8]) {
        (self.function, &self.identity)
    }
}
