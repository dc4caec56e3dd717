//! A call of a graph, as the engine sees it: operands and costs, and no code.

use std::any::TypeId;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::Result;
use crate::engine::{Invocation, Operator, Sharing};
use crate::memory::{Buffer, Environment};
use crate::model::{Candidate, WorkerKind};
use crate::plan::{Ambient, Refusal, Table, TableRef};
use crate::schedule::widths;
use crate::simulate::{Cost, Graph, invalid};
use crate::trace::Shared;
use crate::variant::{Access, Declaration, Flow, Hints, Processor, VariantInfo};

/// A model starts with as many timings as it would take trials to get, as a saved one has.
const CALIBRATION_RUNS: usize = 8;

/// The one model of GPU that a simulated machine has.
pub(super) const GPU_MODEL: u64 = 0;

const ALL_KINDS: [WorkerKind; 3] = [
    WorkerKind::Core,
    WorkerKind::Team { width: 1 },
    WorkerKind::Gpu { model: GPU_MODEL },
];

/// A simulated variant has three parameters, which take the operands that are shared in these ways.
const PARAMETERS: [Option<Shared>; 3] = [None, Some(Shared::Commute), Some(Shared::Reduce)];

pub(super) struct SimulatedCall {
    pub(super) table: Arc<Table>,
    pub(super) cost: Cost,
    pub(super) operands: SmallVec<[(Buffer, Access, Option<Shared>); 3]>,
}

/// A table for each component, with a variant for each kind of worker that any call has a cost for.
pub(super) fn tables(graph: &Graph) -> Vec<Arc<Table>> {
    let mut has_cost = vec![[false; 3]; graph.components.len()];
    for call in &graph.calls {
        let kinds = has_cost[call.component as usize].iter_mut().zip(ALL_KINDS);
        kinds.for_each(|(has_cost, kind)| *has_cost |= call.cost.on(kind).is_some());
    }
    let table = |(&name, has_cost): (&&'static str, [bool; 3])| {
        let kinds = ALL_KINDS.into_iter().zip(has_cost).filter(|kind| kind.1);
        let variants = kinds.map(|(kind, _)| variant(kind)).collect();
        Arc::new(Table::simulated(name, variants))
    };
    graph.components.iter().zip(has_cost).map(table).collect()
}

/// Gives the model timings of a call's size wherever it has none, for a context of so many workers.
pub(super) fn calibrate(table: &Table, cost: &Cost, work: u64, workers: usize) {
    let (costs, bucket) = (table.costs(), table.costs().bucket(work, 0));
    for (variant, info) in table.variants().iter().enumerate() {
        for width in widths(if info.is_parallel() { workers } else { 1 }) {
            let worker = kind_of(info, width as u32);
            let candidate = Candidate { variant, worker };
            if let Some(seconds) = cost.on(worker)
                && costs
                    .estimate(bucket, work, candidate)
                    .is_none_or(|it| it.samples == 0)
            {
                (0..CALIBRATION_RUNS)
                    .for_each(|_| costs.record(bucket, work, candidate, seconds.max(1e-9)));
            }
        }
    }
}

fn variant(kind: WorkerKind) -> VariantInfo {
    let (name, processor, flow): (_, _, &[Flow]) = match kind {
        WorkerKind::Core => (
            "core",
            Processor::Cpu,
            &[Flow::Host(Access::ReadWrite); PARAMETERS.len()],
        ),
        WorkerKind::Team { .. } => (
            "parallel",
            Processor::Cpu,
            &[Flow::Host(Access::ReadWrite); PARAMETERS.len()],
        ),
        WorkerKind::Gpu { .. } => (
            "gpu",
            Processor::Gpu,
            &[Flow::Device(Access::ReadWrite); PARAMETERS.len()],
        ),
    };
    let declaration = Declaration {
        name,
        processor,
        flow,
        condition: None,
        parallel: matches!(kind, WorkerKind::Team { .. }),
        fingerprint: 0,
        hints: Hints::NONE,
    };
    declaration.info()
}

fn kind_of(variant: &VariantInfo, width: u32) -> WorkerKind {
    match variant.device() {
        Processor::Gpu => WorkerKind::Gpu { model: GPU_MODEL },
        _ if variant.is_parallel() => WorkerKind::Team { width },
        _ => WorkerKind::Core,
    }
}

// SAFETY: it touches no buffer.
unsafe impl Invocation for SimulatedCall {
    type Output = ();

    const SHARES: bool = true;

    fn sharing(&self, parameter: usize, _: Access) -> Option<Sharing> {
        Some(match PARAMETERS[parameter]? {
            Shared::Commute => Sharing::Commute,
            Shared::Reduce => Sharing::Reduce(Operator {
                function: TypeId::of::<Self>(),
                identity: SmallVec::new(),
                copier: None,
            }),
        })
    }

    fn table(&self) -> TableRef {
        TableRef::Counted(Arc::clone(&self.table))
    }

    fn operands(&self, visit: &mut impl FnMut(usize, &Buffer, Access)) {
        for (buffer, access, shared) in &self.operands {
            let parameter = PARAMETERS.iter().position(|it| it == shared);
            visit(parameter.unwrap_or(0), buffer, *access);
        }
    }

    fn check(&self, variant: usize, _: &Ambient<'_>) -> Result<(), Refusal> {
        let kind = kind_of(&self.table.variants()[variant], 1);
        self.cost
            .on(kind)
            .map(drop)
            .ok_or(Refusal::Format("a cost"))
    }

    unsafe fn run(&self, _: usize, _: &Environment<'_>) -> Result<()> {
        Err(invalid("a simulated call has no code to run"))
    }
}

impl Cost {
    pub(super) fn on(&self, worker: WorkerKind) -> Option<f64> {
        match worker {
            WorkerKind::Core => self.core,
            WorkerKind::Team { width } => self.on_team(width as usize),
            WorkerKind::Gpu { .. } => self.gpu,
        }
    }
}
