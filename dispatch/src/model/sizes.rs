//! Which sizes a component has met, and where a candidate has run.

use super::{Bucket, Candidate, Cell, Costs};

impl Costs {
    /// About the least work of any call that a candidate could have run.
    pub(crate) fn least_work(&self, candidate: Candidate) -> Option<f64> {
        let has_cell = |bucket: &&Bucket| bucket.cell(candidate).is_some();
        let smallest = self.classes().filter_map(|it| it.buckets().find(has_cell));
        Some(smallest.map(Bucket::typical_work).min()? as f64)
    }

    /// Whether no call of a bucket's class has been larger.
    pub(crate) fn is_largest(&self, bucket: &Bucket) -> bool {
        let largest = self.class_of(bucket).buckets().next_back();
        largest.is_none_or(|it| it.size <= bucket.size)
    }

    /// The buckets above one in its class, where a candidate could have run and has not.
    pub(crate) fn untried_above(
        &self,
        bucket: &Bucket,
        candidate: Candidate,
    ) -> impl Iterator<Item = &Bucket> {
        let size = bucket.size;
        let above = self
            .class_of(bucket)
            .buckets()
            .filter(move |it| it.size > size);
        above.filter(move |it| it.cell(candidate).is_some_and(|cell| cell.samples() == 0))
    }

    /// Whether another class has had calls of a bucket's size.
    pub(crate) fn shares_its_size(&self, bucket: &Bucket) -> bool {
        let mut others = self.classes().filter(|class| class.key != bucket.key);
        others.any(|class| class.buckets[usize::from(bucket.size)].get().is_some())
    }

    /// The buckets of a bucket's class, nearest in size first, starting with itself.
    pub(crate) fn buckets_near(&self, bucket: &Bucket) -> impl Iterator<Item = &Bucket> {
        let (class, size) = (self.class_of(bucket), usize::from(bucket.size));
        let away = move |step: usize| match step % 2 {
            0 => size + step / 2,
            _ => size.wrapping_sub(step / 2 + 1),
        };
        let sizes = (0..2 * class.buckets.len()).map(away);
        sizes.filter_map(|size| class.buckets.get(size)?.get().map(Box::as_ref))
    }

    /// About how long a candidate's trials in a bucket's class have taken, at all sizes.
    pub(crate) fn trial_seconds(&self, bucket: &Bucket, candidate: Candidate) -> f64 {
        let cells = self
            .class_of(bucket)
            .buckets()
            .filter_map(|it| it.cell(candidate));
        let seconds = |cell: &Cell| Some(cell.point()?.seconds * f64::from(cell.account.started()));
        cells.filter_map(seconds).sum()
    }
}
