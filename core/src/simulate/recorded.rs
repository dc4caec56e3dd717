//! The graph of a run that really happened.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{Call, Cost, Graph, invalid};
use crate::Result;
use crate::trace::{self, Operand, Trace};
use crate::variant::Access;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worker {
    Core,
    Team(u32),
    Gpu,
}

/// The median seconds of one component, by kind of worker and then by work.
type Medians = BTreeMap<Worker, BTreeMap<u64, f64>>;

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

    /// The same, for a trace that has been read.
    #[doc(hidden)]
    pub fn of_trace(trace: &Trace) -> Self {
        graph_of(trace)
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

fn graph_of(trace: &Trace) -> Graph {
    let medians = medians(trace.tasks());
    let mut graph = Graph::new();
    let mut containers = HashMap::new();
    for task in trace.tasks() {
        let (medians, own) = (
            &medians[&*task.component],
            (worker_of(task), task.interval.seconds),
        );
        // A call that was slow would be slow elsewhere, or the scheduler would flee its worker.
        let usual = medians.get(&own.0).map(|sizes| nearest(sizes, task.work));
        let slowness = usual
            .filter(|&usual| usual > 0.0)
            .map_or(1.0, |usual| own.1 / usual);
        let others = medians
            .iter()
            .map(|(&worker, sizes)| (worker, slowness * nearest(sizes, task.work)));
        let cost = others
            .chain([own])
            .fold(Cost::new(), |cost, (worker, seconds)| match worker {
                Worker::Core => cost.core(seconds),
                Worker::Team(cores) => cost.parallel(seconds, cores),
                Worker::Gpu => cost.gpu(seconds),
            });
        let call = Call::new(&task.component, cost).on(&task.context);
        let mut call = call.priority(task.priority).work(task.work);
        // `Call::operand` searches those before it, and an event may have a million.
        let mut accesses = HashMap::new();
        for &Operand(buffer, _, access) in &task.operands {
            let known = accesses.entry(buffer).or_insert(Access::from(access));
            if *known != access.into() {
                *known = Access::ReadWrite;
            }
        }
        for &Operand(buffer, bytes, _) in &task.operands {
            let Some(access) = accesses.remove(&buffer) else {
                continue;
            };
            let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
            let container = containers
                .entry(buffer)
                .or_insert_with(|| graph.container(bytes));
            call = call.new_operand(*container, access);
        }
        graph.call(call);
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
    let mut timings = BTreeMap::<_, Vec<f64>>::new();
    for task in tasks {
        let key = (&*task.component, worker_of(task), task.work);
        timings.entry(key).or_default().push(task.interval.seconds);
    }
    let mut medians = HashMap::<_, Medians>::new();
    for ((component, worker, work), mut seconds) in timings {
        seconds.sort_by(f64::total_cmp);
        let sizes = medians
            .entry(component)
            .or_default()
            .entry(worker)
            .or_default();
        sizes.insert(work, seconds[(seconds.len() - 1) / 2]);
    }
    // A cost has room for one width, and the widest says most about scaling.
    for workers in medians.values_mut() {
        let is_team = |worker: &Worker| matches!(worker, Worker::Team(_));
        let widest = workers.keys().copied().rfind(is_team);
        workers.retain(|worker, _| !is_team(worker) || Some(*worker) == widest);
    }
    medians
}

/// The seconds at the measured size nearest to `work`, in proportion.
fn nearest(sizes: &BTreeMap<u64, f64>, work: u64) -> f64 {
    let around = sizes
        .range(..=work)
        .next_back()
        .into_iter()
        .chain(sizes.range(work..).next());
    let scaled = around.map(|(&size, &seconds)| (work.max(1) as f64 / size.max(1) as f64, seconds));
    let closest = scaled.min_by(|a, b| a.0.ln().abs().total_cmp(&b.0.ln().abs()));
    closest.map_or(0.0, |(ratio, seconds)| ratio * seconds)
}
