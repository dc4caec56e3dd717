//! The graph of a run that really happened.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{Call, CallId, Cost, Graph, invalid};
use crate::Result;
use crate::trace::{self, Operand, Shared, Trace};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worker {
    Core,
    Team(u32),
    Gpu,
}

/// The median seconds of one component, by kind of worker and then by rising work.
type Medians = Vec<(Worker, Vec<(u64, f64)>)>;

impl Graph {
    /// The task calls of the run that `VARIFLOW_TRACE` recorded in `path`.
    ///
    /// A call costs what it took on the kind of worker that ran it. On another kind it costs what
    /// its component's calls of the nearest size took there, if any ran there, in proportion to its
    /// work and to how it compared with its like.
    /// The program's own time between calls, and its waits, are not recorded.
    pub fn recorded(path: impl AsRef<Path>) -> Result<Self> {
        Ok(graph_of(&Trace::read(path)?))
    }

    /// Gives the calls of `component` these costs, for the kinds of worker that they have none for.
    pub fn assume_cost(&mut self, component: &str, assumed: Cost) -> Result<()> {
        let checked = assumed.check();
        checked.map_err(|problem| invalid(format!("`{component}` {problem}")))?;
        self.change_costs(component, |cost| {
            cost.core = cost.core.or(assumed.core);
            cost.team = cost.team.or(assumed.team);
            cost.gpu = cost.gpu.or(assumed.gpu);
        })
    }

    /// Has a GPU run the calls of `component` `factor` times as fast as one core does, where they
    /// have a cost for only one of the two.
    pub fn assume_speedup(&mut self, component: &str, factor: f64) -> Result<()> {
        if !(1e-6..=1e6).contains(&factor) {
            return Err(invalid(format!(
                "the speed-up of `{component}` is {factor}, but must be from 0.000001 to 1000000"
            )));
        }
        self.change_costs(component, |cost| match cost.core_seconds() {
            Some(core) => cost.gpu = cost.gpu.or(Some(core / factor)),
            None => cost.core = cost.gpu.map(|gpu| gpu * factor),
        })
    }

    fn change_costs(&mut self, component: &str, change: impl Fn(&mut Cost)) -> Result<()> {
        let Some(id) = self.components.iter().position(|&name| name == component) else {
            let known = self.components.join("`, `");
            return Err(invalid(format!(
                "there is no call of `{component}`, only of `{known}`"
            )));
        };
        let calls = self
            .calls
            .iter_mut()
            .filter(|call| call.component as usize == id);
        calls.for_each(|call| change(&mut call.cost));
        Ok(())
    }
}

impl Trace {
    /// Its task calls, for the simulator.
    pub fn graph(&self) -> Graph {
        graph_of(self)
    }
}

fn graph_of(trace: &Trace) -> Graph {
    let medians = medians(trace.tasks());
    let mut graph = Graph::new();
    let (mut containers, mut reducing) = (HashMap::new(), HashSet::new());
    for task in trace.tasks() {
        let (medians, own) = (
            &medians[&*task.component],
            (worker_of(task), task.interval.seconds),
        );
        // A call that was slow would be slow elsewhere, or the scheduler would flee its worker.
        let usual = medians.iter().find(|(worker, _)| *worker == own.0);
        let usual = usual.map(|(_, sizes)| nearest(sizes, task.work));
        let slowness = usual
            .filter(|&usual| usual > 0.0)
            .map_or(1.0, |usual| own.1 / usual);
        let others = medians
            .iter()
            .map(|(worker, sizes)| (*worker, slowness * nearest(sizes, task.work)));
        let cost = others
            .chain([own])
            .fold(Cost::new(), |cost, (worker, seconds)| match worker {
                Worker::Core => cost.core(seconds),
                Worker::Team(cores) => cost.parallel(seconds, cores as usize),
                Worker::Gpu => cost.gpu(seconds),
            });
        let call = Call::new(&task.component, cost).on(&task.context);
        let mut call = call.priority(task.priority).work(task.work);
        for (Operand(buffer, bytes, access), shared) in task.uses() {
            let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
            let owner = trace::owner_of(buffer).filter(|_| task.rank.is_some());
            let container = containers
                .entry(buffer)
                .or_insert_with(|| match owner.or(task.rank) {
                    Some(rank) => graph.container_on(rank as usize, bytes),
                    None => graph.container(bytes),
                });
            // Each rank combines into its own copy of a distributed total, which is then still spread.
            let is_combined = &*task.component == "combine" && reducing.contains(&buffer);
            let shared = shared.or(is_combined.then_some(Shared::Reduce));
            match owner.and(shared) {
                Some(Shared::Reduce) => reducing.insert(buffer),
                _ => reducing.remove(&buffer),
            };
            call = match shared {
                None => call.operand(*container, access.access()),
                Some(Shared::Reduce) => call.reduce(*container),
                Some(Shared::Commute) => call.commute(*container),
            };
        }
        let CallId(index) = graph.call(call);
        graph.calls[index].machine = task.rank;
    }
    graph
}

fn worker_of(call: &trace::Call) -> Worker {
    match (call.gpu, call.cores) {
        (Some(_), _) => Worker::Gpu,
        (None, Some(cores)) => Worker::Team(cores),
        (None, None) => Worker::Core,
    }
}

fn medians(tasks: &[trace::Call]) -> HashMap<&str, Medians> {
    fn kind(task: &trace::Call) -> (&str, Worker, u64) {
        (&task.component, worker_of(task), task.work)
    }
    let mut tasks: Vec<_> = tasks.iter().collect();
    tasks.sort_by(|a, b| {
        let by_time = || a.interval.seconds.total_cmp(&b.interval.seconds);
        kind(a).cmp(&kind(b)).then_with(by_time)
    });
    let mut medians = HashMap::<_, Medians>::new();
    for alike in tasks.chunk_by(|a, b| kind(a) == kind(b)) {
        let median = alike[(alike.len() - 1) / 2];
        let (component, worker, work) = kind(median);
        let size = (work, median.interval.seconds);
        let workers = medians.entry(component).or_default();
        match workers.last_mut() {
            Some((last, sizes)) if *last == worker => sizes.push(size),
            _ => workers.push((worker, vec![size])),
        }
    }
    // A cost has room for one width, and the widest says most about scaling.
    for workers in medians.values_mut() {
        let is_team = |worker: &Worker| matches!(worker, Worker::Team(_));
        let widest = workers.iter().map(|row| row.0).rfind(is_team);
        workers.retain(|(worker, _)| !is_team(worker) || Some(*worker) == widest);
    }
    medians
}

/// The seconds at the measured size nearest to `work`, in proportion.
fn nearest(sizes: &[(u64, f64)], work: u64) -> f64 {
    let (below, above) = sizes.split_at(sizes.partition_point(|size| size.0 <= work));
    let around = below.last().into_iter().chain(above.first());
    let scaled = around.map(|&(size, seconds)| (work.max(1) as f64 / size.max(1) as f64, seconds));
    let closest = scaled.min_by(|a, b| a.0.ln().abs().total_cmp(&b.0.ln().abs()));
    closest.map_or(0.0, |(ratio, seconds)| ratio * seconds)
}
