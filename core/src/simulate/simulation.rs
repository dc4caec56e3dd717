//! A graph, a machine, and how the one is to share the other.

use std::fmt;
use std::sync::Arc;

use super::{Graph, Machine, Network, Outcome, invalid};
use crate::Result;
use crate::hypervisor::{Holding, Policy};
use crate::schedule::{Heft, ReadyQueue, Scheduler};

/// Each run needs schedulers with empty queues.
type Factory<'a> = Box<dyn Fn() -> ReadyQueue + Send + Sync + 'a>;

/// Describes a run of a [`Graph`] on a [`Machine`]. The same description gives the same outcome.
///
/// The graph's contexts that are not given cores and GPUs here all work in the default one. That
/// has what the others leave, or shares everything when nothing is left.
#[must_use = "nothing happens until `run`"]
pub struct Simulation<'a> {
    pub(super) graph: &'a Graph,
    pub(super) machine: &'a Machine,
    pub(super) contexts: Vec<(String, Holding)>,
    scheduler: Factory<'a>,
    own_schedulers: Vec<(String, Factory<'a>)>,
    pub(super) policy: Option<Arc<dyn Policy>>,
    network: Option<Network>,
    pub(super) noise: f64,
    pub(super) seed: u64,
}

impl<'a> Simulation<'a> {
    /// One context with the whole machine and the `heft` scheduler, and calls that take just what
    /// they cost.
    pub fn new(graph: &'a Graph, machine: &'a Machine) -> Self {
        Self {
            graph,
            machine,
            contexts: Vec::new(),
            scheduler: Box::new(|| ReadyQueue::new(Heft::default())),
            own_schedulers: Vec::new(),
            policy: None,
            network: None,
            noise: 0.0,
            seed: 0,
        }
    }

    /// Gives one of the graph's contexts these cores and GPUs, each numbered from zero. Other
    /// contexts may have them too.
    pub fn context(
        mut self,
        name: &str,
        cores: impl IntoIterator<Item = usize>,
        gpus: impl IntoIterator<Item = usize>,
    ) -> Self {
        let (cores, gpus) = (distinct(cores), distinct(gpus));
        self.contexts.retain(|context| context.0 != name);
        self.contexts.push((name.into(), Holding { cores, gpus }));
        self
    }

    /// What makes each context's scheduler, such as `Eager::default`.
    pub fn scheduler<S: Scheduler>(mut self, make: impl Fn() -> S + Send + Sync + 'a) -> Self {
        self.scheduler = Box::new(move || ReadyQueue::new(make()));
        self
    }

    /// The same for one context that has been given cores and GPUs.
    pub fn scheduler_of<S: Scheduler>(
        mut self,
        context: &str,
        make: impl Fn() -> S + Send + Sync + 'a,
    ) -> Self {
        let make: Factory<'a> = Box::new(move || ReadyQueue::new(make()));
        self.own_schedulers.insert(0, (context.into(), make));
        self
    }

    /// Puts the contexts that have been given cores and GPUs under a hypervisor. They have no
    /// limits until the graph makes a [`request`](Graph::request).
    pub fn hypervisor(mut self, policy: impl Policy) -> Self {
        self.policy = Some(Arc::new(policy));
        self
    }

    /// Runs it on a cluster, whose every machine is like this one and has these contexts. A call runs
    /// where a real cluster would run it, by the machines of its [containers](Graph::container_on).
    pub fn network(mut self, network: Network) -> Self {
        self.network = Some(network);
        self
    }

    /// Makes each call take up to `spread` of its cost more or less, from 0 to 1, by an even draw
    /// from `seed`. A call draws the same wherever it runs.
    pub fn noise(mut self, spread: f64, seed: u64) -> Self {
        (self.noise, self.seed) = (spread, seed);
        self
    }

    /// Runs the graph to its end.
    ///
    /// It is an error if some call has no cost for any worker that its context can have, or if the
    /// machine has GPUs and no call has a cost for them.
    pub fn run(&self) -> Result<Outcome> {
        self.graph.check(self.machine)?;
        self.check()?;
        match &self.network {
            None => super::run::run(self),
            Some(_) if self.policy.is_some() => {
                Err(invalid("a hypervisor cannot be simulated on a network"))
            }
            Some(network) => network
                .check()
                .and_then(|()| super::run::cluster::run(self, network)),
        }
    }

    fn check(&self) -> Result<()> {
        if !(0.0..=1.0).contains(&self.noise) {
            return Err(invalid(format!(
                "the noise is {}, but must be from 0 to 1",
                self.noise
            )));
        }
        let names: Vec<_> = self
            .graph
            .threads
            .iter()
            .map(|thread| &thread.context)
            .collect();
        for (name, Holding { cores, gpus }) in &self.contexts {
            let exists = |kind, ids: &[usize], count: usize| match ids.last() {
                Some(id) if count == 0 => Err(format!("there is no {kind} {id}, nor any other")),
                Some(&id) if id >= count => Err(format!(
                    "there is no {kind} {id}; the {kind}s are 0 to {}",
                    count - 1
                )),
                _ => Ok(()),
            };
            let is_known = match names.contains(&name) {
                true => Ok(()),
                false => Err(format!("the graph has no such context, only {names:?}")),
            };
            is_known
                .and(exists("core", cores, self.machine.cores))
                .and(exists("GPU", gpus, self.machine.gpus()))
                .map_err(|problem| invalid(format!("context `{name}`: {problem}")))?;
        }
        let is_placed = |name: &String| self.contexts.iter().any(|context| context.0 == *name);
        if let Some((name, _)) = self.own_schedulers.iter().find(|own| !is_placed(&own.0)) {
            let problem = "it has a scheduler, and has not been given cores and GPUs";
            return Err(invalid(format!("context `{name}`: {problem}")));
        }
        if self.policy.is_some() && self.contexts.is_empty() {
            return Err(invalid(
                "the hypervisor needs contexts that have been given cores and GPUs",
            ));
        }
        Ok(())
    }

    /// A new scheduler for a context that has been given cores and GPUs, or for the default one.
    pub(super) fn scheduler_for(&self, context: Option<&str>) -> ReadyQueue {
        let own = self
            .own_schedulers
            .iter()
            .find(|own| Some(&*own.0) == context);
        own.map_or(&self.scheduler, |own| &own.1)()
    }
}

fn distinct(ids: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut ids = Vec::from_iter(ids);
    ids.sort_unstable();
    ids.dedup();
    ids
}

impl fmt::Debug for Simulation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation")
            .field("graph", self.graph)
            .field("machine", self.machine)
            .field("contexts", &self.contexts)
            .finish_non_exhaustive()
    }
}
