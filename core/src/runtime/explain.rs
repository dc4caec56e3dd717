//! Says how a call would be run, and why.

use std::fmt;

use serde::Serialize;

use super::invocation::Subject;
use super::plan::{self, Scope};
use super::survey::{Obstacle, Survey};
use super::{Ambient, Invocation, Refusal, Request, context, plain, settings, thread};
use crate::Result;
use crate::model::{Costs, Estimate};
use crate::order::Arrange;
use crate::platform::{MissingProperty, record_missing};
use crate::variant::VariantInfo;

/// What a call would do at this moment. It prints as a table, and implements serde's `Serialize`.
#[derive(Clone, Debug, Serialize)]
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
}

/// One variant on one kind of worker.
#[derive(Clone, Debug, Serialize)]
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
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    /// Until its worker is free. It may be infinite, which JSON has as `null`.
    pub wait: f64,
    /// Copying its inputs.
    pub transfer: f64,
    /// Running it, if there is any measurement to go by.
    pub run: Option<f64>,
    /// How many timings there are at about this size. With none, `run` comes from other sizes.
    pub samples: u64,
}

impl Explanation {
    /// The candidate that would run, if any can.
    pub fn winner(&self) -> Option<&Candidate> {
        self.candidates.get(self.chosen?)
    }
}

/// Waits for the calls that `call` would wait for, and explains it. Nothing else runs or moves.
///
/// # Safety
/// The caller borrows each operand as [`Invocation`] says.
pub unsafe fn explain(call: &impl Invocation, request: Request) -> Result<Explanation> {
    explain_task(call, request)
}

fn explain_task(call: &dyn Subject, mut request: Request) -> Result<Explanation> {
    let table = call.table();
    let origin = request.origin(table, None);
    let located = |error: crate::Error| error.in_call(origin);
    let context = match request.context.take() {
        Some(context) => context,
        None => context::current().map_err(located)?.into_owned(),
    };
    let mut waited = request.refused.take().map_or(Ok(()), Err);
    call.each_operand(&mut |_, buffer, access| {
        if waited.is_ok() {
            waited = buffer.wait_for_turn(access);
        }
    });
    waited.map_err(located)?;
    if let Some(cause) = call.poisoned_input() {
        return Err(cause.seen());
    }
    let work = call.work(&request);
    let survey = Survey {
        call,
        request: &request,
        context: context.shared(),
        scope: match thread::is_inside_variant() {
            true => Scope::Nested,
            false => Scope::Beside(0),
        },
        setbacks: &[],
        bucket: table.costs.bucket(work, request.class),
        work,
    };
    thread::as_variant(&table.nests, || Ok(report(&survey))).map_err(located)
}

fn report(survey: &Survey<'_>) -> Explanation {
    let table = survey.call.table();
    let mut missing = Vec::new();
    let found = survey.run(&mut |variant, ambient| {
        let (verdict, keys) = record_missing(|| survey.call.check(variant, ambient));
        missing.push(((variant, ambient.device().gpu()), keys));
        verdict
    });
    let decision = (!found.offers.is_empty()).then(|| plan::decide(survey, &found, false));

    let offers = found.offers.iter().map(|offer| {
        let prediction = Prediction::new(offer.way.wait, offer.way.transfer, offer.estimate);
        ((offer.arm.variant, offer.way.gpu), Ok(prediction))
    });
    let rejections = found.rejections.iter();
    let rejections = rejections.map(|no| ((no.variant, no.gpu), Err(&no.obstacle)));
    let mut rows: Vec<_> = offers.chain(rejections).collect();
    rows.arrange_by_key(|row| row.0);
    let winner = decision.as_ref().map(|decision| decision.offer);
    let winner = winner.map(|offer| (offer.arm.variant, offer.way.gpu));
    let chosen = rows.iter().position(|row| Some(row.0) == winner);
    let candidates = rows.into_iter().map(|(key, verdict)| {
        let missing = missing.iter().find(|asked| asked.0 == key);
        let missing = missing.map_or_else(Vec::new, |asked| asked.1.clone());
        Candidate::new(&table.variants()[key.0], key.1, verdict, missing)
    });
    Explanation {
        component: table.name(),
        work: survey.work,
        candidates: candidates.collect(),
        chosen,
        is_trial: decision.is_some_and(|decision| decision.is_trial),
    }
}

/// Explains a call of a plain component. `request` gives its work, class and any named variant.
pub fn explain_plain(
    component: &'static str,
    costs: &Costs,
    variants: &[VariantInfo],
    request: &Request,
    valid: &mut dyn FnMut(usize, &Ambient<'_>) -> bool,
) -> Result<Explanation> {
    settings::get()?;
    let work = request.work.unwrap_or(0);
    let bucket = costs.bucket(work, request.class);
    let mut arms = Vec::new();
    let candidates = variants.iter().enumerate().map(|(variant, info)| {
        if request.variant.is_some_and(|named| named != variant) {
            return Candidate::new(info, None, Err(&Obstacle::OtherVariantNamed), Vec::new());
        }
        let (holds, missing) = record_missing(|| valid(variant, &Ambient::plain()));
        if !holds {
            return Candidate::new(
                info,
                None,
                Err(&Obstacle::Refused(Refusal::Condition)),
                missing,
            );
        }
        let arm = plain::arm(variants, variant);
        arms.push(arm);
        let prediction = Prediction::new(0.0, 0.0, costs.estimate(bucket, work, arm));
        Candidate::new(info, None, Ok(prediction), missing)
    });
    let candidates = candidates.collect();
    let may_explore = request.variant.is_none() && !arms.is_empty();
    let trial = may_explore
        .then(|| costs.peek_trial(bucket, work, &arms))
        .flatten();
    let chosen = trial.unwrap_or_else(|| costs.cheapest(bucket, work, &arms));
    Ok(Explanation {
        component,
        work,
        candidates,
        chosen: arms.get(chosen).map(|arm| arm.variant),
        is_trial: trial.is_some(),
    })
}

impl Candidate {
    fn new(
        variant: &VariantInfo,
        gpu: Option<usize>,
        verdict: Result<Prediction, &Obstacle>,
        missing: Vec<MissingProperty>,
    ) -> Self {
        Self {
            variant: variant.name(),
            gpu,
            ruled_out: verdict.err().map(|why| why.describe(variant).to_string()),
            missing,
            prediction: verdict.ok(),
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
    fn new(wait: f64, transfer: f64, estimate: Option<Estimate>) -> Self {
        Self {
            wait,
            transfer,
            run: estimate.map(|estimate| estimate.seconds),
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
            "  {:width$}       wait   transfer        run  samples",
            "variant"
        )?;
        for (index, row) in self.candidates.iter().enumerate() {
            let mark = if self.chosen == Some(index) { '>' } else { ' ' };
            write!(f, "\n{mark} {:width$}", row.label())?;
            if let Some(cost) = &row.prediction {
                for seconds in [Some(cost.wait), Some(cost.transfer), cost.run] {
                    write!(f, " {:>10}", seconds.map_or("unknown".into(), readable))?;
                }
                write!(f, " {:>8}", cost.samples)?;
            }
            if let Some(why) = &row.ruled_out {
                write!(f, "  ruled out: {why}")?;
                row.missing
                    .iter()
                    .try_for_each(|key| write!(f, "; {key}"))?;
            }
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
