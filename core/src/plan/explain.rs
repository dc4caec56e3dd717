//! Says how a call would be run, and why.

use variflow_dispatch::explain::{self, Explanation, Prediction};

use super::Planner;
use super::validity::{Obstacle, Row, Validity};
use crate::model;

impl Planner<'_> {
    /// What [`plan`](Self::plan) would decide at this moment. It changes nothing.
    pub(crate) fn explain(&self) -> Explanation {
        model::hand_in();
        let mut validity = Validity::new(self, true);
        let (chooser, all) = self.candidates(&mut validity);
        let choice = (!all.is_empty()).then(|| self.choose(&chooser, &all, false));

        // A parallel variant has one row, for the width that would run or else for the widest.
        let mut ways = Vec::from_iter(choice.map(|choice| choice.0));
        let mut rows = Vec::<(Row, Result<Prediction, String>)>::new();
        for (variant, info) in self.table.variants().iter().enumerate() {
            let mut reject =
                |gpu, why: &Obstacle| rows.push(((variant, gpu), Err(why.describe(info))));
            if self
                .query
                .variant
                .is_some_and(|named| named as usize != variant)
            {
                reject(None, &Obstacle::OtherVariantNamed);
                continue;
            }
            validity.evaluate(variant);
            let rejected = validity.rejected.iter().filter(|it| it.variant == variant);
            rejected.for_each(|it| reject(it.gpu, &it.obstacle));
            let unavailable = self.table.notes[variant]
                .unavailable
                .get()
                .filter(|_| !validity.allowed.unavailable);
            for gpu in validity.places(variant) {
                match unavailable {
                    Some(error) => {
                        reject(gpu.map(|gpu| gpu.index), &Obstacle::Failed(error.clone()))
                    }
                    None => ways.extend(self.ways(&chooser, variant, gpu, validity.cpu_wait)),
                }
            }
        }
        rows.extend(ways.iter().map(|it| {
            let prediction = Prediction::new(it.way.wait, it.way.transfer, it.estimate);
            ((it.candidate.variant, it.way.gpu), Ok(prediction))
        }));
        rows.sort_by_key(|row| row.0);
        rows.dedup_by_key(|row| row.0);
        let chosen = choice.and_then(|(winner, reason)| {
            let key = (winner.candidate.variant, winner.way.gpu);
            Some((rows.iter().position(|row| row.0 == key)?, reason))
        });
        let rows = rows.into_iter().map(|(key, verdict)| {
            let missing = validity
                .missing
                .iter()
                .flatten()
                .find(|asked| asked.0 == key);
            let missing = missing.map_or_else(Vec::new, |asked| asked.1.clone());
            explain::Candidate::new(&self.table.variants()[key.0], key.1, verdict, missing)
        });
        chooser.explanation(self.table.name(), rows.collect(), chosen)
    }
}
