//! Cutting a buffer into parts of its allocation, and putting those together again.

use super::Buffer;
use super::storage::hand_over;

/// Buffers that the program has given up, and those that take over their bytes.
pub(crate) struct Regrouping {
    pub(crate) old: Vec<Buffer>,
    /// Nothing may use them before [`hand_over`](Self::hand_over).
    pub(crate) new: Vec<Buffer>,
    alignment: u64,
}

impl Regrouping {
    /// `count` parts, which is not zero, whose lengths differ by at most one, longer ones first.
    /// Calls use a part of a GPU's copy in place only at a multiple of `alignment`.
    pub(crate) fn split(whole: Buffer, count: usize, alignment: u64) -> Self {
        let (each, longer) = (whole.len() / count, whole.len() % count);
        let start = |index: usize| index * each + index.min(longer);
        // SAFETY: the parts lie in the whole, and wait for the hand-over.
        let part = |index| unsafe { whole.part(start(index)..start(index + 1)) };
        Self {
            new: (0..count).map(part).collect(),
            old: vec![whole.given_up()],
            alignment,
        }
    }

    /// One buffer for `parts`, if they are consecutive parts of one allocation.
    pub(crate) fn join(parts: Vec<Buffer>, alignment: u64) -> Result<Self, Vec<Buffer>> {
        let adjoin = |pair: &[Buffer]| pair[0].storage().adjoins(pair[1].storage());
        if parts.is_empty() || !parts.windows(2).all(adjoin) {
            return Err(parts);
        }
        // SAFETY: the parts cover these elements, and the whole waits for the hand-over.
        let whole = unsafe { parts[0].part(0..parts.iter().map(Buffer::len).sum()) };
        Ok(Self {
            new: vec![whole],
            old: parts.into_iter().map(Buffer::given_up).collect(),
            alignment,
        })
    }

    /// Moves what is known of the copies across. The caller has a writer's turn on every buffer.
    pub(crate) fn hand_over(&self) {
        let old = self.old.iter().map(Buffer::storage);
        hand_over(old, self.new.iter().map(Buffer::holder), self.alignment);
    }
}
