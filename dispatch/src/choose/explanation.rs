//! What `explain()` returns.

use std::fmt;

use super::{Chooser, Reason, control};
use crate::model::Estimate;
use crate::platform::MissingProperty;
use crate::variant::{Hint, VariantInfo};

/// A longer table leaves out the candidates that have not run.
const MOST_ROWS: usize = 16;

/// What a call would do at this moment. It prints as a table, and implements serde's `Serialize`.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Explanation {
    /// The component's name.
    pub component: &'static str,
    /// The size that the cost models go by.
    pub work: u64,
    /// Each variant, in the order of the table. A GPU variant is here once for each GPU.
    pub candidates: Vec<Candidate>,
    /// The index in `candidates` of the one that would run, if any can.
    pub chosen: Option<usize>,
    /// Whether it would run to be measured, and not because it is known to be the best.
    pub is_trial: bool,
    /// What overrides or guides the model for this call, such as ``"`scalar` is pinned"``, and any
    /// setting that was meant to and is not valid.
    pub hint: Option<String>,
    /// By how many seconds the component's trials have been slower than its best variants, in this
    /// process.
    pub exploration: f64,
}

/// One variant on one kind of worker.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Candidate {
    /// The variant's name.
    pub variant: &'static str,
    /// The GPU's number, if it was considered for one.
    pub gpu: Option<usize>,
    /// Why it cannot run this call, if it cannot.
    pub ruled_out: Option<String>,
    /// The properties that its condition asked for and the platform lacks.
    pub missing: Vec<MissingProperty>,
    /// What it would cost, if it can run.
    pub prediction: Option<Prediction>,
}

/// What a candidate would cost, in seconds.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Prediction {
    /// Until its worker is free. It may be infinite, which JSON has as `null`.
    pub wait: f64,
    /// Copying its inputs.
    pub transfer: f64,
    /// Running it, if there is any measurement to go by.
    pub run: Option<f64>,
    /// The standard deviation of the timings behind `run`.
    pub spread: f64,
    /// How many timings there are at about this size. With none, `run` comes from other sizes.
    pub samples: u64,
}

impl Chooser<'_> {
    /// The explanation of a call. `chosen` is an index into `candidates`.
    pub fn explanation(
        &self,
        component: &'static str,
        mut candidates: Vec<Candidate>,
        chosen: Option<(usize, Reason)>,
    ) -> Explanation {
        let (costs, variants) = (self.costs, self.costs.variants());
        for (variant, info) in variants.iter().enumerate() {
            let is_excluded = costs.is_wrong(variant) && self.variants().all(|it| it != variant);
            let rows = candidates
                .iter_mut()
                .filter(|row| is_excluded && row.variant == info.name());
            for row in rows.filter(|row| row.ruled_out.is_none()) {
                (row.ruled_out, row.prediction) = (Some("`verify()` found it wrong".into()), None);
            }
        }
        let hint = self.hint(chosen.map(|chosen| chosen.1));
        let hints = hint.into_iter().chain(control::ignored_setting(costs));
        Explanation {
            component,
            work: self.work,
            candidates,
            chosen: chosen.map(|chosen| chosen.0),
            is_trial: chosen.is_some_and(|chosen| chosen.1 == Reason::Trial),
            hint: hints.reduce(|hint, setting| hint + "; " + &setting),
            exploration: costs.exploration_seconds(),
        }
    }

    fn hint(&self, reason: Option<Reason>) -> Option<String> {
        let variants = self.costs.variants();
        let quote = |variant: usize, hint, word| {
            let (name, text) = (
                variants[variant].name(),
                variants[variant].hints().text(hint),
            );
            format!("`{name}` has `{word} = {}`", text.unwrap_or_default())
        };
        let first = self.variants().next()?;
        let preferred = self.bucket.preferred();
        let hint = match (reason?, preferred) {
            (Reason::Forced, _) => return None,
            (Reason::Pinned, _) => return Some(format!("`{}` is pinned", variants[first].name())),
            (Reason::Always, _) => return Some(quote(first, Hint::Always, "always_if")),
            (Reason::Model, Some(preferred)) => Some(
                quote(preferred, Hint::Prefer, "prefer_if")
                    + ", but another is measured to be better",
            ),
            (_, Some(preferred)) => Some(quote(preferred, Hint::Prefer, "prefer_if")),
            (Reason::Cost, None) => Some("nothing is measured, so `cost` decides".into()),
            _ => None,
        };
        match (self.is_frozen, hint) {
            (true, Some(hint)) => Some(hint + "; the models are frozen"),
            (true, None) => Some("the models are frozen".into()),
            (false, hint) => hint,
        }
    }
}

impl Explanation {
    /// The candidate that would run, if any can.
    pub fn winner(&self) -> Option<&Candidate> {
        self.candidates.get(self.chosen?)
    }
}

impl Candidate {
    #[doc(hidden)]
    pub fn new(
        variant: &VariantInfo,
        gpu: Option<usize>,
        verdict: Result<Prediction, String>,
        missing: Vec<MissingProperty>,
    ) -> Self {
        Self {
            variant: variant.name(),
            gpu,
            prediction: verdict.as_ref().ok().copied(),
            ruled_out: verdict.err(),
            missing,
        }
    }

    fn label(&self) -> String {
        match self.gpu {
            Some(gpu) => format!("{} (GPU {gpu})", self.variant),
            None => self.variant.to_owned(),
        }
    }
}

impl Prediction {
    #[doc(hidden)]
    pub fn new(wait: f64, transfer: f64, estimate: Option<Estimate>) -> Self {
        Self {
            wait,
            transfer,
            run: estimate.map(|estimate| estimate.seconds),
            spread: estimate.map_or(0.0, |estimate| estimate.spread),
            samples: estimate.map_or(0, |estimate| estimate.samples),
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` with work {}: ", self.component, self.work)?;
        match self.winner().map(Candidate::label) {
            Some(winner) if self.is_trial => writeln!(f, "{winner} would run, as a trial")?,
            Some(winner) => writeln!(f, "{winner} would run")?,
            None => writeln!(f, "no variant can run")?,
        }
        let labels = self
            .candidates
            .iter()
            .map(|row| row.label().chars().count());
        let width = labels.max().unwrap_or(0).max("variant".len());
        write!(
            f,
            "  {:width$}       wait   transfer        run     spread  samples",
            "variant"
        )?;
        let mut untried = 0;
        for (index, row) in self.candidates.iter().enumerate() {
            let is_untried = row.prediction.is_some_and(|cost| cost.run.is_none());
            if is_untried && self.candidates.len() > MOST_ROWS && self.chosen != Some(index) {
                untried += 1;
                continue;
            }
            let mark = if self.chosen == Some(index) { '>' } else { ' ' };
            write!(f, "\n{mark} {:width$}", row.label())?;
            if let Some(cost) = &row.prediction {
                for seconds in [Some(cost.wait), Some(cost.transfer), cost.run] {
                    write!(f, " {:>10}", seconds.map_or("unknown".into(), readable))?;
                }
                write!(f, " {:>10} {:>8}", readable(cost.spread), cost.samples)?;
            }
            if let Some(why) = &row.ruled_out {
                write!(f, "  ruled out: {why}")?;
                row.missing
                    .iter()
                    .try_for_each(|key| write!(f, "; {key}"))?;
            }
        }
        if untried > 0 {
            write!(f, "\n  and {untried} more that have not run")?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\n{hint}")?;
        }
        if self.exploration > 0.0 {
            write!(f, "\nexploring has cost {}", readable(self.exploration))?;
        }
        Ok(())
    }
}

fn readable(seconds: f64) -> String {
    match seconds {
        0.0 => "0".into(),
        f64::INFINITY => "no worker".into(),
        ..1e-6 => format!("{:.0} ns", seconds * 1e9),
        ..1e-3 => format!("{:.1} us", seconds * 1e6),
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}
