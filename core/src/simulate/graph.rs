//! The program that a simulation runs.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::ops::Range;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::cost::MOST_SECONDS;
use super::{Cost, Machine, invalid};
use crate::Result;
use crate::hypervisor::{Limits, Remaining};
use crate::trace::Shared;
use crate::variant::Access;

pub(super) const DEFAULT_CONTEXT: &str = "default";

/// Containers, and the calls on them in program order, which gives the dependencies.
///
/// Each context has a thread of its own that makes its calls, and takes no time to do so unless it
/// is told to [`wait`](Self::wait) or [`pause`](Self::pause). A mistake in a graph, such as a
/// negative cost, is reported when it is run.
#[derive(Clone, Default)]
pub struct Graph {
    /// The bytes of each container.
    pub(super) sizes: Vec<usize>,
    /// The machine of each, if it is distributed.
    pub(super) owners: Vec<Option<usize>>,
    pub(super) calls: Vec<Node>,
    operands: Vec<Operand>,
    pub(super) components: Vec<&'static str>,
    component_ids: HashMap<&'static str, u32>,
    pub(super) threads: Vec<Thread>,
    thread_ids: HashMap<String, usize>,
    mistake: Option<String>,
}

/// A container of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContainerId(usize);

/// A call of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallId(pub(super) usize);

/// Describes a call, for [`Graph::call`].
#[derive(Clone, Debug)]
#[must_use = "a call is made by `Graph::call`"]
pub struct Call<'a> {
    component: &'a str,
    cost: Cost,
    operands: SmallVec<[Operand; 4]>,
    priority: i32,
    context: &'a str,
    work: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Operand {
    pub(super) container: usize,
    /// What it does to the copies in memory. A reduction brings the container to each memory once,
    /// as a read does.
    pub(super) access: Access,
    pub(super) shared: Option<Shared>,
}

#[derive(Clone)]
pub(super) struct Node {
    pub(super) component: u32,
    pub(super) thread: u32,
    pub(super) priority: i32,
    pub(super) work: u64,
    pub(super) cost: Cost,
    /// Its place in the graph that the user made.
    pub(super) number: usize,
    /// The machine that it ran on, if it was recorded on a cluster.
    pub(super) machine: Option<u32>,
    /// In one machine's graph, the message that it sends or receives.
    pub(super) message: Option<usize>,
    operands: Range<usize>,
}

/// The thread that makes one context's calls.
#[derive(Clone)]
pub(super) struct Thread {
    pub(super) context: String,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone)]
pub(super) enum Step {
    Submit(usize),
    Wait(usize),
    Pause(f64),
    Request(Box<Limits>),
    Expect(u64),
}

impl<'a> Call<'a> {
    /// A call of `component`, in the context named `default` and with no operands yet.
    pub fn new(component: &'a str, cost: Cost) -> Self {
        Self {
            component,
            cost,
            operands: SmallVec::new(),
            priority: 0,
            context: DEFAULT_CONTEXT,
            work: None,
        }
    }

    /// Adds an operand. A container that is given twice has both accesses.
    pub fn operand(self, container: ContainerId, access: Access) -> Self {
        self.with(container, access, None)
    }

    /// Adds an operand with `#[reduce]`. All reductions count as having one operator, and combining
    /// their copies as free.
    pub fn reduce(self, container: ContainerId) -> Self {
        self.with(container, Access::Read, Some(Shared::Reduce))
    }

    /// Adds an operand with `#[commute]`.
    pub fn commute(self, container: ContainerId) -> Self {
        self.with(container, Access::ReadWrite, Some(Shared::Commute))
    }

    pub(super) fn with(mut self, id: ContainerId, access: Access, shared: Option<Shared>) -> Self {
        let ContainerId(container) = id;
        self.operands.push(Operand {
            container,
            access,
            shared,
        });
        self
    }

    /// Higher runs sooner. It is zero by default.
    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }

    /// The name of its context.
    pub fn on(mut self, context: &'a str) -> Self {
        self.context = context;
        self
    }

    /// The size that the cost model goes by. By default, the bytes of the operands.
    ///
    /// The scheduler sees the model's predictions, and not the costs themselves. So calls of one
    /// component whose costs differ widely should differ in this too.
    pub fn work(mut self, work: u64) -> Self {
        self.work = Some(work);
        self
    }
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a container, which starts on the host.
    pub fn container(&mut self, bytes: usize) -> ContainerId {
        self.sizes.push(bytes);
        self.owners.push(None);
        ContainerId(self.sizes.len() - 1)
    }

    /// Adds a distributed container, which lives on that machine of a
    /// [`network`](super::Simulation::network). With no network it is like any other.
    pub fn container_on(&mut self, machine: usize, bytes: usize) -> ContainerId {
        let container = self.container(bytes);
        self.owners[container.0] = Some(machine);
        container
    }

    /// Adds a call, after all that there are.
    pub fn call(&mut self, mut call: Call<'_>) -> CallId {
        merge_duplicates(&mut call.operands);
        let (index, known) = (self.calls.len(), call.operands.len());
        call.operands
            .retain(|operand| operand.container < self.sizes.len());
        let verdict = match call.operands.len() < known {
            true => Err("has a container of another graph".into()),
            false => call.cost.check(),
        };
        if let Err(problem) = verdict {
            let component = call.component;
            self.note(format!("call {index}, of `{component}`, {problem}"));
        }
        let sizes = call
            .operands
            .iter()
            .map(|operand| self.sizes[operand.container] as u64);
        let node = Node {
            work: call
                .work
                .unwrap_or_else(|| sizes.fold(0, u64::saturating_add)),
            component: self.component(call.component),
            thread: self.step(call.context, Step::Submit(index)),
            priority: call.priority,
            cost: call.cost,
            number: index,
            machine: None,
            message: None,
            operands: self.operands.len()..self.operands.len() + call.operands.len(),
        };
        self.calls.push(node);
        self.operands.extend(call.operands);
        CallId(index)
    }

    /// Has a context's thread wait until `call`, of any context, has finished.
    pub fn wait(&mut self, context: &str, call: CallId) {
        let CallId(call) = call;
        if call >= self.calls.len() {
            return self.note(format!(
                "context `{context}` waits for a call of another graph"
            ));
        }
        self.step(context, Step::Wait(call));
    }

    /// Has a context's thread do something else for a while.
    pub fn pause(&mut self, context: &str, seconds: f64) {
        if !(0.0..=MOST_SECONDS).contains(&seconds) {
            return self.note(format!("context `{context}` pauses for {seconds} seconds"));
        }
        self.step(context, Step::Pause(seconds));
    }

    /// Has a context's thread ask the hypervisor, if there is one, for new limits.
    pub fn request(&mut self, context: &str, limits: Limits) {
        self.step(context, Step::Request(Box::new(limits)));
    }

    /// Has a context's thread tell the hypervisor, if there is one, how many of its calls have yet
    /// to finish.
    pub fn expect_calls(&mut self, context: &str, calls: u64) {
        self.step(context, Step::Expect(calls));
    }

    /// How many calls it has.
    pub fn calls(&self) -> usize {
        self.calls.len()
    }

    /// The seconds that no scheduler could beat on `machine`, even if copies were free: the longer
    /// of the critical path, and all the work spread evenly over the workers that suit it best.
    pub fn lower_bound(&self, machine: &Machine) -> Result<f64> {
        self.check(machine)?;
        // For each container: what its latest calls do, when they may start, and when they have ended.
        let mut phases = vec![(None, 0.0_f64, 0.0_f64); self.sizes.len()];
        let (mut path, mut area) = (0.0_f64, Remaining::default());
        for (call, node) in self.calls.iter().enumerate() {
            let gpu = node.cost.gpu.filter(|_| machine.gpus() > 0);
            area.add(node.cost.core_seconds(), gpu);
            let ways = [node.cost.core, node.cost.on_team(machine.cores), gpu];
            let shortest = ways.into_iter().flatten().fold(f64::INFINITY, f64::min);
            let mut start = 0.0_f64;
            for operand in self.operands(call) {
                let (kind, begins, ends) = &mut phases[operand.container];
                let own = (operand.shared.is_some() || !operand.access.writes())
                    .then_some(operand.shared);
                if own.is_none() || own != *kind {
                    (*kind, *begins) = (own, *ends);
                }
                start = start.max(*begins);
            }
            let end = start + shortest;
            for operand in self.operands(call) {
                let ends = &mut phases[operand.container].2;
                *ends = end.max(*ends);
            }
            path = path.max(end);
        }
        Ok(path.max(area.spread_over(machine.cores as f64, machine.gpus() as f64)))
    }

    pub(super) fn operands(&self, call: usize) -> &[Operand] {
        &self.operands[self.calls[call].operands.clone()]
    }

    pub(super) fn component_of(&self, call: usize) -> &'static str {
        self.components[self.calls[call].component as usize]
    }

    /// Whether it makes sense, and has costs for the machine's workers.
    pub(super) fn check(&self, machine: &Machine) -> Result<()> {
        if let Some(mistake) = &self.mistake {
            return Err(invalid(mistake));
        }
        let mut costs = self.calls.iter().map(|node| node.cost);
        if machine.gpus() == 0 {
            if let Some(call) = costs.position(|cost| cost.core_seconds().is_none()) {
                let component = self.component_of(call);
                return Err(invalid(format!(
                    "call {call}, of `{component}`, has no cost for a core, and the machine has no GPU"
                )));
            }
        } else if !self.calls.is_empty() && costs.all(|cost| cost.gpu.is_none()) {
            let components = self.components.join("`, `");
            return Err(invalid(format!(
                "the machine has GPUs, and no call has a cost for one: give that for some of \
                 `{components}`"
            )));
        }
        Ok(())
    }

    fn note(&mut self, mistake: String) {
        self.mistake.get_or_insert(mistake);
    }

    /// Returns the thread's index.
    fn step(&mut self, context: &str, step: Step) -> u32 {
        let index = self.thread_ids.get(context).copied().unwrap_or_else(|| {
            self.thread_ids.insert(context.into(), self.threads.len());
            let (context, steps) = (context.into(), Vec::new());
            self.threads.push(Thread { context, steps });
            self.threads.len() - 1
        });
        self.threads[index].steps.push(step);
        index as u32
    }

    fn component(&mut self, name: &str) -> u32 {
        if let Some(&known) = self.component_ids.get(name) {
            return known;
        }
        let (name, id) = (for_good(name), self.components.len() as u32);
        self.components.push(name);
        self.component_ids.insert(name, id);
        id
    }
}

/// Leaves each container once, where it first stands, with all the access that it is given.
fn merge_duplicates(operands: &mut SmallVec<[Operand; 4]>) {
    let mut order: SmallVec<[usize; 4]> = (0..operands.len()).collect();
    order.sort_by_key(|&place| operands[place].container);
    order.dedup_by(|later, first| {
        let is_same = operands[*later].container == operands[*first].container;
        let kind = |place: usize| (operands[place].access, operands[place].shared);
        if is_same && kind(*later) != kind(*first) {
            (operands[*first].access, operands[*first].shared) = (Access::ReadWrite, None);
        }
        is_same
    });
    order.sort_unstable();
    *operands = order.into_iter().map(|place| operands[place]).collect();
}

/// A scheduler is shown names that last for ever, so the process keeps one copy of each.
fn for_good(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    let name = names
        .get(name)
        .copied()
        .unwrap_or_else(|| String::leak(name.into()));
    names.insert(name);
    name
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("containers", &self.sizes.len())
            .field("calls", &self.calls.len())
            .field("components", &self.components)
            .finish_non_exhaustive()
    }
}
