//! How far a kernel's pointers reach, which is known only once it has run.
//!
//! Until then each is taken to reach the end of its allocation. If that is the only sign of a race,
//! the verdict waits, since the two pieces of work may use different parts of one allocation.

use std::ops::Range;

use super::{Access, Address, Machine, StreamId};
use crate::report;

/// A race, if a kernel that has yet to run reaches `contested` through its `pointer`.
pub(super) struct Suspicion {
    /// Its stream, and its number there.
    pub kernel: (StreamId, u64),
    pub pointer: Address,
    pub contested: Address,
    pub message: String,
}

impl Machine {
    /// Takes in the bytes that a kernel with these `accesses` has `touched`.
    pub(super) fn note_reach(
        &mut self,
        kernel: (StreamId, u64),
        accesses: &[Access],
        touched: &[Range<Address>],
    ) {
        for access in accesses {
            let pointer = access.address;
            // What lies beyond its next pointer is put down to that one.
            let others = accesses.iter().map(|other| other.address);
            let next = others.filter(|&other| other > pointer);
            let limit = next.fold(access.end(), Address::min);
            let own = touched.iter().filter(|run| run.start < limit);
            let end = own.fold(pointer + 1, |end, run| end.max(run.end.min(limit)));
            if let Some(allocation) = self.memory.find(pointer) {
                allocation.history.narrow(kernel, pointer..end);
            }
            let is_settled = |it: &mut Suspicion| (it.kernel, it.pointer) == (kernel, pointer);
            for suspicion in self.suspicions.extract_if(.., is_settled) {
                if suspicion.contested < end {
                    report::violation(format_args!("{}", suspicion.message));
                }
            }
        }
    }
}
