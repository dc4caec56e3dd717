//! Prices the ways in which a ready call could run.

use smallvec::SmallVec;
use variflow_dispatch::choose::{Chooser, UNKNOWN_SECONDS};

use super::{Planner, Scope};
use crate::memory::Buffer;
use crate::model::{self, Candidate, Estimate, Objective, WorkerKind};
use crate::schedule::{GpuState, LAUNCH_SECONDS, Way, widths};
use crate::variant::{Access, Flow};

/// A variant on some workers, whose condition holds, with what it would cost.
#[derive(Clone, Copy)]
pub(super) struct Priced {
    pub(super) candidate: Candidate,
    pub(super) estimate: Option<Estimate>,
    pub(super) way: Way,
}

impl Planner<'_> {
    /// Every way to run a variant: on the CPU, or on one GPU.
    pub(super) fn ways(
        &self,
        chooser: &Chooser<'_>,
        variant: usize,
        gpu: Option<&GpuState>,
        (wait, rivals): (f64, usize),
    ) -> SmallVec<[Priced; 2]> {
        match gpu {
            Some(gpu) => SmallVec::from_slice(&[self.on_gpu(chooser, variant, gpu)]),
            // A frozen choice must not depend on the load, so there is one width.
            None if chooser.is_frozen() => self
                .on_cpu(chooser, variant, wait, rivals)
                .take(1)
                .collect(),
            None => self.on_cpu(chooser, variant, wait, rivals).collect(),
        }
    }

    /// Visits the inputs that a candidate must copy first, with the seconds that each takes.
    pub(super) fn transfers(&self, priced: &Priced, visit: &mut dyn FnMut(&Buffer, Access, f64)) {
        let flow = self.table.variants()[priced.candidate.variant].flow();
        self.call.each_operand(&mut |parameter, buffer, access| {
            let on_device = matches!(flow.get(parameter), Some(Flow::Device(_)));
            let target = priced.way.gpu.filter(|_| on_device);
            if access.reads() && !buffer.is_valid_on(target) {
                visit(buffer, access, self.resources.copy_seconds(buffer, target));
            }
        });
    }

    /// The seconds until a worker is free, and how many other calls want one.
    pub(super) fn cpu_wait(&self) -> (f64, usize) {
        let (others, resting) = match self.scope {
            Scope::Nested => return (0.0, 0),
            Scope::OffWorker(others) => (others, 0),
            Scope::OnWorker(others) => (others, 1),
        };
        let (wait, ahead) = self.resources.cpu_wait(resting);
        (wait, ahead + others)
    }

    /// A parallel variant may take all of the workers, or its share of them among its rivals.
    fn on_cpu(
        &self,
        chooser: &Chooser<'_>,
        variant: usize,
        wait: f64,
        rivals: usize,
    ) -> impl Iterator<Item = Priced> {
        let all = match self.scope {
            Scope::Nested if rayon::current_thread_index().is_none() => 1,
            Scope::Nested => rayon::current_num_threads(),
            _ => self.resources.cpu.workers().max(1),
        };
        let team = |width: usize| {
            (
                WorkerKind::Team {
                    width: width as u32,
                },
                width,
            )
        };
        let workers = if self.table.variants()[variant].is_parallel() {
            let narrower = widths(all).skip(1).take_while(|&width| width > 1);
            let share = narrower.filter(|&width| width * (1 + rivals) >= all).last();
            [Some(team(all)), share.map(team)]
        } else {
            [Some((WorkerKind::Core, 1)), None]
        };
        workers.into_iter().flatten().map(move |(worker, cores)| {
            let mut priced = self.price(chooser, Candidate { variant, worker }, None, wait);
            // Only the calls that find no other worker are kept waiting.
            let rivals = rivals.saturating_sub(all / cores - 1);
            (priced.way.cores, priced.way.rivals) = (cores, rivals);
            priced
        })
    }

    fn on_gpu(&self, chooser: &Chooser<'_>, variant: usize, gpu: &GpuState) -> Priced {
        let worker = WorkerKind::Gpu { model: gpu.model };
        let mut priced = self.price(
            chooser,
            Candidate { variant, worker },
            Some(gpu),
            gpu.backlog_seconds(),
        );
        priced.way.run += LAUNCH_SECONDS;
        priced
    }

    fn price(
        &self,
        chooser: &Chooser<'_>,
        candidate: Candidate,
        gpu: Option<&GpuState>,
        wait: f64,
    ) -> Priced {
        let (costs, estimate) = (self.table.costs(), chooser.estimate(candidate));
        let counts_energy = model::objective() == Objective::Energy && !self.table.is_simulated();
        let mut way = Way {
            variant: self.table.variants()[candidate.variant].name(),
            gpu: gpu.map(|gpu| gpu.index),
            cores: 0,
            rivals: 0,
            wait,
            usual_wait: gpu.map_or(0.0, |gpu| gpu.peak.seconds()),
            doubt: 0.0,
            inputs: 0.0,
            transfer: 0.0,
            displacing: 0.0,
            discounted: 0.0,
            run: estimate.map_or(UNKNOWN_SECONDS, |estimate| estimate.seconds),
            watts: counts_energy.then(|| costs.rate(candidate.worker)),
        };
        let priced = Priced {
            candidate,
            estimate,
            way,
        };
        self.transfers(&priced, &mut |buffer, access, seconds| {
            way.inputs = way.inputs.max(self.resources.seconds_until_written(buffer));
            way.transfer += seconds;
            if access.writes() && !buffer.is_valid_on(None) {
                way.displacing += seconds;
            }
            way.discounted += buffer.storage().gain_forgone.discounted(seconds);
        });
        let back = self.return_seconds(&priced);
        (way.transfer, way.discounted) = (way.transfer + back, way.discounted + back);
        Priced { way, ..priced }
    }

    /// How long it takes to download the borrowed data that a candidate writes, which cannot stay
    /// on its GPU.
    fn return_seconds(&self, priced: &Priced) -> f64 {
        let (Some(gpu), mut seconds) = (priced.way.gpu, 0.0) else {
            return 0.0;
        };
        let flow = self.table.variants()[priced.candidate.variant].flow();
        self.call.each_operand(&mut |parameter, buffer, access| {
            let on_device = matches!(flow.get(parameter), Some(Flow::Device(_)));
            if on_device && access.writes() && buffer.storage().host.is_borrowed() {
                seconds += self
                    .resources
                    .gpus
                    .copy_seconds(Some(gpu), None, buffer.size());
            }
        });
        seconds
    }
}
