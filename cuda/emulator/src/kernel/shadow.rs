//! The latest accesses to each piece of memory, with which a new one might race.

use std::iter;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::order::{Order, Stamp};
use crate::machine::{Access, Address};

const PAGE: Address = 1024;
/// The most bytes that share a history.
const WIDEST: Address = 16;

/// What a thread does to memory. `emulator.h` has the same enum.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "the C++ side makes these")]
pub enum Use {
    Read,
    Write,
    VolatileRead,
    /// An atomic function, or a volatile write.
    Atomic,
    Fence,
}

#[derive(Clone, Copy, Default)]
pub struct Record {
    pub stamp: Stamp,
    /// The offset in the module of the instruction after the check.
    pub code: u32,
}

/// The accesses to a few bytes that have always been used together.
#[derive(Clone, Copy, Default)]
pub struct History {
    write: Record,
    /// Atomic updates of one place are in order among themselves, so the last stands for them all.
    atomic: Record,
    /// Two that are not in order, where there are such. To forget others can only hide a race.
    reads: [Record; 2],
}

impl History {
    fn is_used(&self) -> bool {
        let records = [self.write, self.atomic, self.reads[0], self.reads[1]];
        records.iter().any(|record| record.code != 0)
    }

    /// Adds an access, and returns an earlier one that it races with.
    ///
    /// One of the two must be a plain write. A plain read beside an atomic update is let pass, since
    /// the usual loop around `atomicCAS` starts with one.
    #[inline]
    pub fn add(&mut self, kind: Use, new: Record, order: &Order) -> Option<(Use, Record)> {
        let unordered = |kind, old: Record| (!order.is_after(old.stamp)).then_some((kind, old));
        let write = unordered(Use::Write, self.write);
        match kind {
            Use::Write => {
                let other = unordered(Use::Read, self.reads[0])
                    .or_else(|| unordered(Use::Read, self.reads[1]))
                    .or_else(|| unordered(Use::Atomic, self.atomic));
                self.write = new;
                return other.or(write);
            }
            Use::Atomic => self.atomic = new,
            _ => self.reads[usize::from(!order.is_after(self.reads[0].stamp))] = new,
        }
        write
    }
}

/// It starts with one history for each element of the first access, and splits them if a narrower
/// or less aligned one comes.
struct Page {
    width: Address,
    histories: Vec<History>,
}

#[derive(Default)]
pub struct Shadow(FxHashMap<Address, Page>);

impl Shadow {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The bytes that have been used, in no order.
    pub fn runs(&self) -> Vec<Range<Address>> {
        let mut runs = Vec::<Range<Address>>::new();
        for (number, Page { width, histories }) in &self.0 {
            let starts = (number * PAGE..).step_by(*width as usize);
            for (start, _) in starts.zip(histories).filter(|(_, it)| it.is_used()) {
                match runs.last_mut() {
                    Some(run) if run.end == start => run.end += width,
                    _ => runs.push(start..start + width),
                }
            }
        }
        runs
    }

    /// Visits the histories that cover `access`, each with its own bytes.
    #[inline]
    pub fn visit(&mut self, access: Access, mut visit: impl FnMut(Access, &mut History)) {
        let width = 1 << (access.address | access.bytes as Address | WIDEST).trailing_zeros();
        let mut address = access.address;
        while address < access.end() {
            let page = self.0.entry(address / PAGE).or_insert_with(|| Page {
                width,
                histories: vec![History::default(); (PAGE / width) as usize],
            });
            if width < page.width {
                let split = |&history| iter::repeat_n(history, (page.width / width) as usize);
                page.histories = page.histories.iter().flat_map(split).collect();
                page.width = width;
            }
            let index = (address % PAGE) >> page.width.trailing_zeros();
            let piece = Access::new(address, page.width as usize, access.writes);
            visit(piece, &mut page.histories[index as usize]);
            address += page.width;
        }
    }
}
