//! A rank's calls on distributed data, kept until its two neighbours are known to have made the same.
//!
//! Each call is folded into a digest, from which the keys of its messages are made. So ranks that
//! make different calls never take each other's data for the wrong call: they wait. To end that wait,
//! each rank now and then sends its neighbours a *mark*, the digest so far. One that finds a mark
//! wrong sends back its calls since the last good one, and the other finds the first that differs.

use std::collections::VecDeque;
use std::panic::Location;

use variflow_core::Error;
use variflow_core::engine::remote::{chain, mix};

use crate::cluster_error;
use crate::wire::Notice;

/// A mark is sent at least once in so many calls.
const MARK_PERIOD: u64 = 4096;

/// The name under which leaving is recorded. No component can have it.
pub(crate) const LEAVING: &str = "its farewell";

/// A rank waits when it is this many calls ahead of a neighbour.
const MOST_KEPT: usize = 1 << 18;

struct Entry {
    /// Of all calls up to this one.
    digest: u64,
    name: &'static str,
    location: &'static Location<'static>,
}

struct Neighbour {
    rank: u32,
    /// How many calls it is known to have made as this rank has.
    agreed: u64,
    /// Those that are about calls which this rank has yet to make.
    marks: VecDeque<(u64, u64)>,
    is_disputed: bool,
}

pub(crate) struct Journal {
    rank: u32,
    calls: u64,
    digest: u64,
    /// How many calls the last mark was about.
    marked: u64,
    /// The latest calls.
    entries: VecDeque<Entry>,
    neighbours: Vec<Neighbour>,
}

/// A call's place in the program.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    /// From one.
    pub(crate) serial: u64,
    pub(crate) digest: u64,
}

impl Journal {
    pub(crate) fn new(rank: u32, size: u32) -> Self {
        let mut ranks = vec![(rank + 1) % size, (rank + size - 1) % size];
        ranks.dedup();
        ranks.retain(|&other| other != rank);
        let neighbour = |rank| Neighbour {
            rank,
            agreed: 0,
            marks: VecDeque::new(),
            is_disputed: false,
        };
        Self {
            rank,
            calls: 0,
            digest: 0,
            marked: 0,
            entries: VecDeque::new(),
            neighbours: ranks.into_iter().map(neighbour).collect(),
        }
    }

    /// `call` is a digest of all that the ranks must agree on.
    #[inline]
    pub(crate) fn record(
        &mut self,
        name: &'static str,
        location: &'static Location<'static>,
        call: u64,
    ) -> Stamp {
        self.record_all(std::iter::once((name, location, call)));
        let (serial, digest) = (self.calls, self.digest);
        Stamp { serial, digest }
    }

    /// The same for several.
    #[inline]
    pub(crate) fn record_all(
        &mut self,
        new: impl Iterator<Item = (&'static str, &'static Location<'static>, u64)>,
    ) {
        let (mut calls, mut digest) = (self.calls, self.digest);
        self.entries.extend(new.map(|(name, location, call)| {
            calls += 1;
            digest = chain(digest, call ^ calls);
            Entry {
                digest,
                name,
                location,
            }
        }));
        (self.calls, self.digest) = (calls, digest);
    }

    #[inline]
    pub(crate) fn calls(&self) -> u64 {
        self.calls
    }

    /// Whether to send a mark, and to see that the journal is not full.
    #[inline]
    pub(crate) fn is_due(&self) -> bool {
        self.calls.is_multiple_of(MARK_PERIOD)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.entries.len() >= MOST_KEPT
    }

    /// Tells the neighbours of any calls since the last mark, and looks at their marks.
    pub(crate) fn mark(&mut self, tell: &mut impl FnMut(u32, Notice)) {
        let (calls, digest) = (self.calls, self.digest);
        if std::mem::replace(&mut self.marked, calls) != calls {
            let ranks = self.neighbours.iter().map(|neighbour| neighbour.rank);
            ranks.for_each(|rank| tell(rank, Notice::Mark { calls, digest }));
        }
        self.compare(tell);
    }

    pub(crate) fn hear(&mut self, from: u32, mark: (u64, u64), tell: &mut impl FnMut(u32, Notice)) {
        let mut neighbours = self.neighbours.iter_mut();
        if let Some(neighbour) = neighbours.find(|it| it.rank == from && !it.is_disputed) {
            neighbour.marks.push_back(mark);
        }
        self.compare(tell);
    }

    fn compare(&mut self, tell: &mut impl FnMut(u32, Notice)) {
        let forgotten = self.forgotten();
        let place = |calls: u64| (calls - forgotten) as usize;
        for neighbour in &mut self.neighbours {
            while let Some(&(calls, digest)) = neighbour.marks.front()
                && calls <= self.calls
            {
                neighbour.marks.pop_front();
                let agreed = neighbour.agreed;
                if calls <= agreed || self.entries[place(calls) - 1].digest == digest {
                    neighbour.agreed = agreed.max(calls);
                    continue;
                }
                let entries = self.entries.range(place(agreed)..place(calls));
                let calls = entries.map(|it| (it.digest, it.describe())).collect();
                tell(neighbour.rank, Notice::Dispute { agreed, calls });
                neighbour.is_disputed = true;
                neighbour.marks.clear();
            }
        }
        let agreed = self.neighbours.iter().map(|it| it.agreed).min();
        self.entries.drain(..place(agreed.unwrap_or(self.calls)));
    }

    /// Finds the first of a neighbour's `calls`, which follow the `agreed` ones, that is not this
    /// rank's. Those that have been forgotten here were the same.
    pub(crate) fn judge(&self, from: u32, agreed: u64, calls: &[(u64, String)]) -> Error {
        let own = (self.forgotten() + 1..).zip(&self.entries);
        let mut pairs = own.filter_map(|(serial, own)| {
            let theirs = calls.get(serial.checked_sub(agreed + 1)? as usize)?;
            Some((serial, own, theirs))
        });
        let rank = self.rank;
        let Some((serial, own, (_, theirs))) = pairs.find(|(_, own, it)| own.digest != it.0) else {
            return cluster_error(format!("ranks {rank} and {from} make different calls"));
        };
        let difference = match own.describe() {
            own if own == *theirs => format!(
                "{own} has other arguments on rank {rank} than on rank {from}: every rank must make \
                 every call, with the same containers, sizes and ranges"
            ),
            own if own == LEAVING => return left_early(rank, from, serial, theirs),
            own if theirs == LEAVING => return left_early(from, rank, serial, &own),
            own => format!("rank {rank} makes {own}, and rank {from} makes {theirs}"),
        };
        cluster_error(format!(
            "the ranks make different calls, first at call {serial} on distributed data: {difference}"
        ))
    }

    /// `None` if that call has yet to be made, or has been forgotten.
    pub(crate) fn digest_at(&self, serial: u64) -> Option<u64> {
        let place = serial.checked_sub(self.forgotten() + 1)?;
        Some(self.entries.get(usize::try_from(place).ok()?)?.digest)
    }

    fn forgotten(&self) -> u64 {
        self.calls - self.entries.len() as u64
    }
}

impl Entry {
    fn describe(&self) -> String {
        match self.name {
            LEAVING => LEAVING.into(),
            name => format!("`{name}` at {}", self.location),
        }
    }
}

fn left_early(leaver: u32, other: u32, serial: u64, call: &str) -> Error {
    cluster_error(format!(
        "rank {leaver} has exited or dropped its `Cluster`, where rank {other} makes call {serial} on \
         distributed data, {call}"
    ))
}

pub(crate) fn digest_of(bytes: &[u8]) -> u64 {
    bytes.iter().map(|&byte| byte.into()).fold(0, mix)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A program that is this slow would take seconds to fill it.
    #[test]
    fn a_rank_is_held_back_even_if_the_clock_sends_every_mark() {
        let mut journal = Journal::new(0, 2);
        while !(journal.is_due() && journal.is_full()) {
            assert!(journal.entries.len() < MOST_KEPT + MARK_PERIOD as usize);
            journal.mark(&mut |_, _| {});
            journal.record("call", Location::caller(), 0);
        }
    }
}
