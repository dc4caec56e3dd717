//! Builds a simulated machine, its contexts and the graph's calls.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::call::{self, SimulatedCall};
use super::executors::{self, Gpus, Inbox};
use super::{CallState, Clock, Core, Gpu, Memories, Run, Thread, Workers};
use crate::Result;
use crate::engine::{Context, Cores, Machine, Request, Supervisor, Unsubmitted, Wish};
use crate::hypervisor::{Limits, PERIOD};
use crate::schedule::{Eager, ReadyQueue};
use crate::simulate::graph::DEFAULT_CONTEXT;
use crate::simulate::{Graph, Simulation};

impl<'a> Run<'a> {
    pub(super) fn new(simulation: &'a Simulation<'a>, graph: &'a Graph) -> Result<Self> {
        let hardware = simulation.machine;
        let (inbox, memories) = (Arc::<Inbox>::default(), Memories::new(graph, hardware));
        let gpu_states = Arc::new(Gpus::new(memories.gpus(), &inbox));
        let gpu_mask = if hardware.gpus() == 0 { 0 } else { u64::MAX };
        let cores = (0..hardware.cores).collect();
        let machine = Machine::new(cores, hardware.cores, gpu_mask, gpu_states.clone());

        let placed = simulation.contexts.iter().map(|(name, holding)| {
            let wish = Wish {
                cores: Some(Cores::Named(holding.cores.clone())),
                workers: None,
                gpus: Some(holding.gpus.clone()),
            };
            (name.as_str(), wish, simulation.scheduler_for(Some(name)))
        });
        let default = (
            DEFAULT_CONTEXT,
            Wish::default(),
            simulation.scheduler_for(None),
        );
        let (mut contexts, mut indices) = (Vec::new(), HashMap::new());
        for (index, (name, wish, queue)) in std::iter::once(default).chain(placed).enumerate() {
            let cpu = executors::Cores::new(index, queue, &inbox);
            let context = Context::simulated(&machine, name.into(), cpu.clone());
            machine.grant(&context, wish)?.finish();
            contexts.push(Workers::new(context, cpu));
            indices.insert(name, index);
        }
        let members = contexts[1..]
            .iter()
            .map(|own| (own.context.clone(), Limits::new()));
        let members: Vec<_> = members.collect();
        let supervisor = simulation
            .policy
            .clone()
            .map(|it| Supervisor::new(it, &members));
        let mut supervisor = supervisor.transpose()?;
        supervisor.iter_mut().for_each(|it| it.later().finish());

        let port = executors::Port {
            queue: ReadyQueue::new(Eager::default()),
            inbox: Arc::clone(&inbox),
        };
        let card = Machine::new(vec![0], 1, 0, gpu_states.clone());
        let link = Context::simulated(&card, "link".into(), Arc::new(port));
        card.grant(&link, Wish::default())?.finish();

        let context_of = |name: &str| indices.get(name).copied().unwrap_or(0);
        let mut run = Self {
            simulation,
            graph,
            tables: call::tables(graph),
            clock: Clock::default(),
            inbox,
            calls: Vec::with_capacity(graph.calls.len()),
            call_ids: HashMap::with_capacity(graph.calls.len()),
            unfinished: graph.calls.len(),
            threads: graph
                .threads
                .iter()
                .map(|it| Thread::new(context_of(&it.context)))
                .collect(),
            awaited: HashMap::new(),
            contexts,
            link,
            ready_messages: Vec::new(),
            cores: (0..hardware.cores).map(|_| Core::default()).collect(),
            gpu_states,
            gpus: hardware.gpus.iter().map(|_| Gpu::default()).collect(),
            memories,
            supervisor: supervisor.map(|supervisor| (supervisor, PERIOD)),
        };
        (0..graph.calls.len()).for_each(|call| run.take_turns(call));
        Ok(run)
    }

    /// Program order is the graph's, whenever each thread gets to submit.
    fn take_turns(&mut self, call: usize) {
        let node = &self.graph.calls[call];
        let operands = self.graph.operands(call).iter();
        let operands = operands.map(|it| {
            (
                self.memories.buffer(it.container).clone(),
                it.access,
                it.shared,
            )
        });
        let invocation = SimulatedCall {
            table: Arc::clone(&self.tables[node.component as usize]),
            cost: node.cost,
            operands: operands.collect(),
        };
        let request = Request {
            work: Some(node.work),
            priority: node.priority.into(),
            ..Request::here()
        };
        let context = Cow::Owned(match node.message {
            Some(_) => self.link.clone(),
            None => self.contexts[self.context_of(call)].context.clone(),
        });
        // SAFETY: nothing ever reads or writes a simulated buffer's contents through a call.
        let (unsubmitted, task) = unsafe { Unsubmitted::new(invocation, request, context, false) };
        self.call_ids.insert(task.id(), call);
        self.calls.push(CallState {
            task,
            unsubmitted: Some(unsubmitted),
            job: None,
            placed: 0,
            has_run: false,
        });
    }
}
