//! Buffers that overlap, because some are parts of another.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::{Call, Operand};

/// Cutting adds at most this many operands to a trace, and 16 for each that it has.
const SPARE_OPERANDS: usize = 1 << 20;

/// Where the parts that a trace names lie.
#[derive(Default)]
pub(super) struct Parts(HashMap<u64, (u64, Range<u64>)>);

/// The ends of one buffer's parts, rising, and the number of the piece that begins at the first.
struct Pieces {
    ends: Vec<u64>,
    first: u64,
}

impl Parts {
    /// Takes in a call's parts: a place in its operands, the whole's number, and an offset there.
    pub(super) fn note(&mut self, call: &Call, parts: &[(u32, u64, u64)]) -> Result<(), String> {
        for &(place, whole, offset) in parts {
            let operand = call.operands.get(place as usize);
            let &Operand(part, bytes, _) =
                operand.ok_or("`parts` must list places in `operands`")?;
            self.0
                .insert(part, (whole, offset..offset.saturating_add(bytes)));
        }
        Ok(())
    }

    /// Puts in the place of each whole and each part the pieces that it covers, no two of which
    /// overlap. If those would be too many, a part stands for all of its whole.
    pub(super) fn cut(mut self, calls: &mut [Call]) {
        let mut ends = BTreeMap::<u64, Vec<u64>>::new();
        for (whole, bytes) in self.0.values() {
            ends.entry(*whole)
                .or_default()
                .extend([0, bytes.start, bytes.end]);
        }
        if ends.is_empty() {
            return;
        }
        for &Operand(buffer, bytes, _) in calls.iter().flat_map(|call| &call.operands) {
            if let Some(ends) = ends.get_mut(&buffer) {
                self.0.entry(buffer).or_insert_with(|| {
                    ends.push(bytes);
                    (buffer, 0..bytes)
                });
            }
        }
        // Buffers are numbered from one, so these numbers are free.
        let mut first = u64::MAX;
        let pieces = ends.into_iter().map(|(whole, mut ends)| {
            ends.sort_unstable();
            ends.dedup();
            first -= ends.len() as u64;
            (whole, Pieces { ends, first })
        });
        let pieces: HashMap<_, _> = pieces.collect();
        let covered = |buffer| {
            let (whole, bytes) = self.0.get(&buffer)?;
            let place = |byte| pieces[whole].ends.partition_point(|&end| end < byte);
            Some((&pieces[whole], place(bytes.start)..place(bytes.end)))
                .filter(|it| !it.1.is_empty())
        };

        let all = || calls.iter().flat_map(|call| &call.operands);
        let count: usize = all()
            .filter_map(|it| covered(it.0))
            .map(|it| it.1.len())
            .sum();
        let is_exact = count <= SPARE_OPERANDS + 16 * all().count();
        for call in calls {
            let (mut operands, mut shared) = (Vec::new(), Vec::new());
            for (operand @ Operand(buffer, _, access), sharing) in call.uses() {
                let start = operands.len() as u32;
                match covered(buffer) {
                    None => operands.push(operand),
                    Some((Pieces { ends, first }, places)) if is_exact => {
                        let piece =
                            |at: usize| Operand(first + at as u64, ends[at + 1] - ends[at], access);
                        operands.extend(places.map(piece));
                    }
                    Some((Pieces { ends, first }, _)) => {
                        operands.push(Operand(*first, ends[ends.len() - 1], access))
                    }
                }
                shared.extend((start..operands.len() as u32).filter_map(|at| Some((at, sharing?))));
            }
            (call.operands, call.shared) = (operands.into(), shared.into());
        }
    }
}
