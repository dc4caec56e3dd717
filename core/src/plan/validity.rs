//! Finds where each variant can run a ready call, and why not elsewhere.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use variflow_dispatch::choose::Conditions;

use super::{Planner, Refusal, Scope, Setback};
use crate::Error;
use crate::platform::{MissingProperty, record_missing};
use crate::schedule::GpuState;
use crate::variant::{Flow, Hint, Processor, VariantInfo};

/// Evaluates a variant's conditions when the chooser first asks, and only once.
pub(super) struct Validity<'a> {
    planner: &'a Planner<'a>,
    /// What [`Planner::cpu_wait`] gave.
    pub(super) cpu_wait: (f64, usize),
    pub(super) allowed: Allowed,
    /// A bit for each variant that has been evaluated.
    evaluated: SmallVec<[u64; 4]>,
    /// Variants, each with a GPU that can run it or with none for the CPU.
    valid: SmallVec<[(usize, Option<&'a GpuState>); 8]>,
    pub(super) rejected: SmallVec<[Rejection; 4]>,
    /// For `explain()`: what each condition asked the platform for in vain.
    pub(super) missing: Option<Vec<(Row, Vec<MissingProperty>)>>,
}

/// A variant, and a GPU's number.
pub(super) type Row = (usize, Option<usize>);

/// Which variants count as valid. Those left out are a last resort.
#[derive(Clone, Copy)]
pub(super) struct Allowed {
    pub(super) gpus: bool,
    /// CPU variants, in a context that has no workers.
    pub(super) stalled: bool,
    /// Variants that lack a library, or whose kernels do not compile.
    pub(super) unavailable: bool,
}

pub(super) struct Rejection {
    pub(super) variant: usize,
    pub(super) gpu: Option<usize>,
    pub(super) obstacle: Obstacle,
}

pub(super) enum Obstacle {
    OtherVariantNamed,
    GpuNamed(usize),
    Refused(Refusal),
    Nested,
    NoGpu,
    NoGpuInContext,
    NoSuchGpu(usize),
    Retired(Error),
    TooLarge { bytes: usize, limit: usize },
    Failed(Error),
}

impl<'a> Validity<'a> {
    pub(super) fn new(planner: &'a Planner<'a>, explains: bool) -> Self {
        Self {
            planner,
            cpu_wait: planner.cpu_wait(),
            allowed: Allowed {
                gpus: true,
                stalled: true,
                unavailable: true,
            },
            evaluated: smallvec::smallvec![0; planner.table.variants().len().div_ceil(64)],
            valid: SmallVec::new(),
            rejected: SmallVec::new(),
            missing: explains.then(Vec::new),
        }
    }

    /// Where a variant that has been evaluated can run.
    pub(super) fn places(&self, variant: usize) -> impl Iterator<Item = Option<&'a GpuState>> {
        self.valid
            .iter()
            .filter(move |it| it.0 == variant)
            .map(|it| it.1)
    }

    pub(super) fn evaluate(&mut self, variant: usize) {
        let (word, bit) = (&mut self.evaluated[variant / 64], 1 << (variant % 64));
        if std::mem::replace(word, *word | bit) & bit != 0 {
            return;
        }
        let planner = self.planner;
        if planner.table.variants()[variant].device() != Processor::Gpu {
            let verdict = match planner.query.gpu {
                Some(named) => Err(Obstacle::GpuNamed(named)),
                None => self.check(variant, None),
            };
            return self.note(variant, None, verdict);
        }
        match planner.gpus() {
            Ok(gpus) => gpus.for_each(|gpu| {
                let verdict = self.on_gpu(variant, gpu);
                self.note(variant, Some(gpu), verdict);
            }),
            Err(obstacle) => self.note(variant, None, Err(obstacle)),
        }
    }

    fn note(&mut self, variant: usize, gpu: Option<&'a GpuState>, verdict: Result<(), Obstacle>) {
        match verdict {
            Ok(()) => self.valid.push((variant, gpu)),
            Err(obstacle) => {
                let gpu = gpu.map(|gpu| gpu.index);
                self.rejected.push(Rejection {
                    variant,
                    gpu,
                    obstacle,
                });
            }
        }
    }

    fn check(&mut self, variant: usize, gpu: Option<&GpuState>) -> Result<(), Obstacle> {
        let Planner {
            call, resources, ..
        } = self.planner;
        let check = || {
            call.check(variant, &resources.ambient(gpu))
                .map_err(Obstacle::Refused)
        };
        let Some(missing) = &mut self.missing else {
            return check();
        };
        let (verdict, keys) = record_missing(check);
        missing.push(((variant, gpu.map(|gpu| gpu.index)), keys));
        verdict
    }

    fn on_gpu(&mut self, variant: usize, gpu: &GpuState) -> Result<(), Obstacle> {
        let planner = self.planner;
        if let Some(cause) = gpu.pool.failure() {
            return Err(Obstacle::Retired(cause.clone()));
        }
        let is_this = |setback: &&Setback| (setback.variant, setback.gpu) == (variant, gpu.index);
        if let Some(setback) = planner.setbacks.iter().find(is_this) {
            return Err(Obstacle::Failed(setback.error.clone()));
        }
        if !planner.table.has_weighed_gpus.load(Relaxed) {
            planner.table.has_weighed_gpus.store(true, Relaxed);
        }
        self.check(variant, Some(gpu))?;
        let limit = gpu.pool.limit;
        // Counting an operand that is passed twice only once costs a sort, so it is seldom done.
        if planner.device_bytes(variant, false) > limit {
            let bytes = planner.device_bytes(variant, true);
            if bytes > limit {
                return Err(Obstacle::TooLarge { bytes, limit });
            }
        }
        Ok(())
    }
}

impl Conditions for Validity<'_> {
    fn is_valid(&mut self, variant: usize) -> bool {
        let (table, allowed) = (self.planner.table, self.allowed);
        let is_allowed = match table.variants()[variant].device() {
            Processor::Gpu => allowed.gpus,
            _ => allowed.stalled || self.cpu_wait.0.is_finite(),
        };
        is_allowed && (allowed.unavailable || table.notes[variant].unavailable.get().is_none()) && {
            self.evaluate(variant);
            self.places(variant).next().is_some()
        }
    }

    fn hint(&mut self, variant: usize, hint: Hint) -> f64 {
        let Planner {
            call, resources, ..
        } = self.planner;
        let gpu = self.places(variant).next().flatten();
        call.hint(variant, hint, &resources.ambient(gpu))
    }
}

impl Planner<'_> {
    pub(super) fn gpus(&self) -> Result<impl Iterator<Item = &GpuState>, Obstacle> {
        if self.scope == Scope::Nested {
            return Err(Obstacle::Nested);
        } else if self.resources.gpu_mask() == 0 {
            return Err(Obstacle::NoGpuInContext);
        }
        let named = self.query.gpu;
        let gpus = self.resources.own_gpus();
        let gpus = gpus.filter(move |gpu| named.is_none_or(|named| named == gpu.index));
        match (gpus.clone().next(), named) {
            (Some(_), _) => Ok(gpus),
            (None, Some(named)) => Err(Obstacle::NoSuchGpu(named)),
            (None, None) => Err(Obstacle::NoGpu),
        }
    }

    fn device_bytes(&self, variant: usize, distinct: bool) -> usize {
        let flow = self.table.variants()[variant].flow();
        let mut sizes = SmallVec::<[(usize, usize); 8]>::new();
        self.call.each_operand(&mut |parameter, buffer, _| {
            if matches!(flow.get(parameter), Some(Flow::Device(_))) {
                sizes.push((buffer.identity(), buffer.size()));
            }
        });
        if distinct {
            sizes.sort_unstable();
            sizes.dedup();
        }
        sizes.iter().fold(0, |all, size| all.saturating_add(size.1))
    }
}

impl Obstacle {
    /// Why `variant` cannot run, as a clause.
    pub(super) fn describe(&self, variant: &VariantInfo) -> String {
        match self {
            Self::OtherVariantNamed => "the call names another variant".into(),
            Self::GpuNamed(gpu) => format!("the call is for GPU {gpu}"),
            Self::Refused(Refusal::Condition) => {
                format!("`{}` is false", variant.condition().unwrap_or("valid_if"))
            }
            Self::Refused(Refusal::Format(needs)) => format!("it needs {needs}"),
            Self::Nested => "a call made inside a variant runs on the CPU".into(),
            Self::NoGpu => "there is no GPU".into(),
            Self::NoGpuInContext => "the context has no GPU".into(),
            Self::NoSuchGpu(gpu) => format!("the context has no GPU {gpu}"),
            Self::Retired(cause) => format!("the GPU is retired after {cause}"),
            Self::TooLarge { bytes, limit } => {
                format!("its operands take {bytes} bytes, and the GPU has {limit}")
            }
            Self::Failed(error) => error.to_string(),
        }
    }
}
