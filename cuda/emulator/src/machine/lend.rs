//! Shows running work the allocations, so that a kernel's every access can be checked.

use std::cell::RefCell;
use std::mem;
use std::ops::Range;

use super::{Access, Address, Memory};

thread_local!(static LENT: RefCell<Memory> = RefCell::default());

thread_local!(pub(super) static TOUCHED: RefCell<Option<Vec<Range<Address>>>> = RefCell::default());

/// Reports the global memory that a kernel has used, as it ends.
pub fn note_touched(runs: Vec<Range<Address>>) {
    TOUCHED.set(Some(runs));
}

impl Memory {
    pub(super) fn lend<T>(&mut self, work: impl FnOnce() -> T) -> T {
        LENT.set(mem::take(self));
        let result = work();
        *self = LENT.take();
        result
    }
}

/// The live allocation that `address` is in or at the end of. Only running work finds any.
pub fn allocation_at(address: Address) -> Option<Access> {
    LENT.with_borrow_mut(|memory| {
        let found = memory.find(address)?;
        (!found.freed).then_some(found.whole)
    })
}
