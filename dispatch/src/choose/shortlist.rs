//! Lists the variants that a call chooses between.
//!
//! The combinations of a `tune(..)` may be hundreds, so only a few are listed: the best so far, its
//! neighbours along each parameter, and one from elsewhere. Trials of the neighbours walk the best
//! downhill, and stop when none is better. The one from elsewhere finds other valleys, slowly.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Chooser, Conditions};
use crate::hash;
use crate::model::Bucket;
use crate::variant::Hint;

/// How many combinations are looked at to find one that has not run.
const DISTANT_ATTEMPTS: usize = 16;

/// A search is gaining while its best is within this ratio of the best that any other has been.
const GAINING: f64 = 1.15;

/// A variant that is in question.
#[derive(Clone, Copy, Debug)]
pub(super) struct Listed {
    pub variant: usize,
    /// The value of its `cost`.
    pub cost: Option<f64>,
    pub place: Place,
}

/// Where a variant stands in a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// It is not tuned, or is the best of its combinations.
    Centre,
    /// One step from that variant, in a search that is gaining.
    Beside(usize),
    /// Further from it, or in a search that is not.
    FarFrom(usize),
}

impl Listed {
    pub fn plain(variant: usize) -> Self {
        Self {
            variant,
            cost: None,
            place: Place::Centre,
        }
    }
}

impl Chooser<'_> {
    pub(super) fn list(&mut self, bucket: &Bucket, conditions: &mut dyn Conditions) {
        let costs = self.costs;
        self.list_where(bucket, &mut |at| {
            !costs.is_wrong(at) && conditions.is_valid(at)
        });
        if self.listed.is_empty() {
            self.list_where(bucket, &mut |at| {
                costs.is_wrong(at) && conditions.is_valid(at)
            });
        }
        for listed in &mut self.listed {
            if costs.variants()[listed.variant]
                .hints()
                .text(Hint::Cost)
                .is_some()
            {
                let cost = conditions.hint(listed.variant, Hint::Cost);
                // An empty input has no cost, and a ratio of two such must still make sense.
                listed.cost = (cost >= 0.0).then(|| cost.clamp(1e-30, 1e100));
            }
        }
    }

    fn list_where(&mut self, bucket: &Bucket, is_valid: &mut dyn FnMut(usize) -> bool) {
        let variants = self.costs.variants();
        let mut next = 0;
        while let Some(info) = variants.get(next) {
            let shape = info.hints().shape;
            let family = next..variants
                .len()
                .min(next + shape.iter().product::<usize>().max(1));
            match family.len() {
                1 => self
                    .listed
                    .extend(is_valid(next).then(|| Listed::plain(next))),
                _ => self.list_family(bucket, family.clone(), shape, is_valid),
            }
            next = family.end;
        }
    }

    fn list_family(
        &mut self,
        bucket: &Bucket,
        family: Range<usize>,
        shape: &[usize],
        is_valid: &mut dyn FnMut(usize) -> bool,
    ) {
        let Some(centre) = self.centre(bucket, &family, shape, is_valid) else {
            return;
        };
        let first = self.listed.len();
        let mut add = |variant, place| {
            let listed = &self.listed[first..];
            let at = first + listed.partition_point(|other| other.variant < variant);
            if self
                .listed
                .get(at)
                .is_none_or(|other| other.variant != variant)
            {
                self.listed.insert(
                    at,
                    Listed {
                        place,
                        ..Listed::plain(variant)
                    },
                );
            }
        };
        add(centre, Place::Centre);
        if let Some(preferred) = bucket.preferred().filter(|it| family.contains(it)) {
            add(preferred, Place::Centre);
        }
        if self.is_frozen {
            return;
        }
        let beside = match is_gaining(bucket, &family, centre, is_valid) {
            true => Place::Beside(centre),
            false => Place::FarFrom(centre),
        };
        let (mut stride, mut steps) = (1, SmallVec::<[[Option<usize>; 2]; 4]>::new());
        for &values in shape.iter().rev() {
            let position = (centre - family.start) / stride % values;
            let mut is_usable = |&variant: &usize| family.contains(&variant) && is_valid(variant);
            let down = (1..=position)
                .map(|step| centre - step * stride)
                .find(&mut is_usable);
            let up = (1..values - position)
                .map(|step| centre + step * stride)
                .find(is_usable);
            down.into_iter().chain(up).for_each(|it| add(it, beside));
            stride *= values;
            steps.push([down, up]);
        }
        // Two parameters often share a budget, such as the registers. So when no single step gains,
        // one goes up as another goes down.
        let has_run = |&variant: &usize| {
            bucket
                .cells()
                .any(|it| it.candidate.variant == variant && it.samples() > 0)
        };
        if steps.iter().flatten().flatten().all(has_run) {
            let pairs = (0..steps.len()).flat_map(|a| (0..steps.len()).map(move |b| (a, b)));
            let swaps = pairs
                .filter(|(a, b)| a != b)
                .filter_map(|(a, b)| Some(steps[a][0]? + steps[b][1]? - centre));
            swaps
                .filter(|&it| is_valid(it))
                .for_each(|it| add(it, beside));
        }
        // The pick stays until some trial has been made, so that it has time to save up for its own.
        let trials: u64 = bucket
            .cells()
            .map(|cell| u64::from(cell.account.started()))
            .sum();
        let start = (hash::of_value(&trials) >> 32) as usize;
        let picks = (0..family.len().min(DISTANT_ATTEMPTS))
            .map(|step| family.start + (start + step) % family.len());
        let is_new = |variant| {
            bucket
                .cells()
                .all(|it| it.candidate.variant != variant || it.samples() == 0)
        };
        // Once those have run, it goes on to one that may have been unlucky.
        let new = picks.clone().filter(|&it| is_new(it));
        if let Some(distant) = new.chain(picks).find(|&it| is_valid(it)) {
            add(distant, Place::FarFrom(centre));
        }
    }

    /// The best valid combination at the nearest size that has one, or else one to start from.
    fn centre(
        &self,
        bucket: &Bucket,
        family: &Range<usize>,
        shape: &[usize],
        is_valid: &mut dyn FnMut(usize) -> bool,
    ) -> Option<usize> {
        for near in self.costs.buckets_near(bucket) {
            let mut best: Option<(f64, usize)> = None;
            for cell in near.cells() {
                let variant = cell.candidate.variant;
                let cost = cell.guess(cell.rate).filter(|_| family.contains(&variant));
                if let Some(this) = cost.map(|cost| (cost, variant))
                    && best.is_none_or(|best| this < best)
                    && is_valid(variant)
                {
                    best = Some(this);
                }
            }
            if let Some((_, variant)) = best {
                return Some(variant);
            }
        }
        // The middle of each list is the fewest steps from anywhere.
        let middle = shape
            .iter()
            .fold(0, |index, values| index * values + (values - 1) / 2);
        let middle = (family.start + middle).min(family.end - 1);
        let start = match self.is_frozen {
            true => family.start,
            false => middle,
        };
        let preferred = bucket.preferred().filter(|it| family.contains(it));
        let mut order = (start..family.end).chain((family.start..start).rev());
        preferred.or_else(|| order.find(|&variant| is_valid(variant)))
    }
}

/// When the machine slows down, every old estimate looks good, and takes its turn as the centre.
/// That is no reason to search around each.
fn is_gaining(
    bucket: &Bucket,
    family: &Range<usize>,
    centre: usize,
    is_valid: &mut dyn FnMut(usize) -> bool,
) -> bool {
    let (mut now, mut record) = (f64::INFINITY, f64::INFINITY);
    for cell in bucket.cells() {
        let variant = cell.candidate.variant;
        if let Some(cost) = cell.cost(1.0).filter(|_| family.contains(&variant)) {
            match variant == centre {
                true => now = now.min(cost),
                false if cell.lowest_cost() < record && is_valid(variant) => {
                    record = cell.lowest_cost();
                }
                false => {}
            }
        }
    }
    now <= GAINING * record
}
