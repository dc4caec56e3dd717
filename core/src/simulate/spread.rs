//! Cuts a graph into one for each machine, with the sends and receives that a cluster would infer.

use std::collections::{HashMap, HashSet};
use std::panic::Location;

use super::graph::{Operand, Step};
use super::{Call, CallId, ContainerId, Cost, Graph, Network, invalid};
use crate::Result;
use crate::engine::remote::tree;
use crate::memory::{Home, Placement, Placing};
use crate::trace::Shared;
use crate::variant::Access;

pub(super) struct Message {
    /// The machine and the call of its send, and of its receive.
    pub(super) ends: [(usize, usize); 2],
    pub(super) bytes: usize,
    pub(super) priority: i32,
}

pub(super) struct Spread {
    pub(super) graphs: Vec<Graph>,
    pub(super) messages: Vec<Message>,
}

struct Cutter<'a> {
    whole: &'a Graph,
    walk: f64,
    spread: Spread,
    /// For each container, if it is distributed.
    homes: Vec<Option<Home>>,
    /// By the whole's container and the machine.
    containers: HashMap<(usize, usize), ContainerId>,
    /// For each call that is waited for, what stands for its end on each machine.
    ends: HashMap<usize, Vec<CallId>>,
    /// For each thread: its next step, how many calls it has made, and how many of those each machine
    /// has been charged for.
    threads: Vec<(usize, u64, Vec<u64>)>,
    /// The call that is being placed.
    call: usize,
}

pub(super) fn spread(whole: &Graph, network: &Network) -> Result<Spread> {
    let size = network.machines;
    let home = |(id, owner): (usize, &Option<usize>)| match *owner {
        Some(owner) if owner >= size => Err(invalid(format!(
            "container {id} is on machine {owner}, and the network has {size}"
        ))),
        owner => Ok(owner
            .map(|owner| Home::new(id as u64, owner as u32, 0, size as u32, Location::caller()))),
    };
    let mut empty = Graph::new();
    whole
        .threads
        .iter()
        .for_each(|thread| empty.pause(&thread.context, 0.0));
    let mut cutter = Cutter {
        whole,
        walk: network.walk,
        spread: Spread {
            graphs: vec![empty; size],
            messages: Vec::new(),
        },
        homes: whole
            .owners
            .iter()
            .enumerate()
            .map(home)
            .collect::<Result<_>>()?,
        containers: HashMap::new(),
        ends: HashMap::new(),
        threads: vec![(0, 0, vec![0; size]); whole.threads.len()],
        call: 0,
    };
    let steps = whole.threads.iter().flat_map(|thread| &thread.steps);
    let awaited = steps.filter_map(|step| {
        if let Step::Wait(call) = step {
            Some(*call)
        } else {
            None
        }
    });
    let awaited: HashSet<_> = awaited.collect();
    for call in 0..whole.calls.len() {
        cutter.call = call;
        cutter.place(awaited.contains(&call))?;
    }
    Ok(cutter.spread)
}

impl Cutter<'_> {
    fn machines(&self) -> usize {
        self.spread.graphs.len()
    }

    fn thread(&self) -> usize {
        self.whole.calls[self.call].thread as usize
    }

    fn place(&mut self, is_awaited: bool) -> Result<()> {
        self.take_other_steps();
        let (whole, call) = (self.whole, self.call);
        let (operands, mut placing) = (whole.operands(call), Placing::default());
        for it in operands {
            let reduces = it.shared == Some(Shared::Reduce);
            let owner = self.homes[it.container].as_ref().map(Home::owner);
            let access = if reduces {
                Access::ReadWrite
            } else {
                it.access
            };
            placing.add(owner, whole.sizes[it.container], access, reduces);
        }
        let problem = match whole.calls[call]
            .machine
            .map(Placement::On)
            .or(placing.placement())
        {
            Some(Placement::On(machine)) if (machine as usize) < self.machines() => {
                self.place_on(machine as usize, is_awaited);
                return Ok(());
            }
            None | Some(Placement::Everywhere) => {
                operands.iter().for_each(|it| self.broadcast(it.container));
                let ends = (0..self.machines()).map(|machine| self.copy_call(machine, None));
                let ends = ends.collect();
                self.ends.extend(is_awaited.then_some((call, ends)));
                return Ok(());
            }
            Some(Placement::On(_)) => "ran on a machine that the network does not have",
            Some(Placement::Nowhere) => {
                "writes both a container that is on one machine and one that is not"
            }
        };
        let component = whole.component_of(call);
        Err(invalid(format!("call {call}, of `{component}`, {problem}")))
    }

    /// Every machine takes the steps of the call's thread that come before it.
    fn take_other_steps(&mut self) {
        let index = self.thread();
        let (thread, next) = (&self.whole.threads[index], self.threads[index].0);
        let steps = thread.steps[next..].iter();
        for step in steps.take_while(|step| !matches!(step, Step::Submit(_))) {
            self.threads[index].0 += 1;
            for machine in 0..self.machines() {
                self.charge_walk(machine);
                let graph = &mut self.spread.graphs[machine];
                match *step {
                    Step::Wait(call) => graph.wait(&thread.context, self.ends[&call][machine]),
                    Step::Pause(seconds) => graph.pause(&thread.context, seconds),
                    // There is no hypervisor.
                    _ => {}
                }
            }
        }
        self.threads[index].0 += 1;
        self.threads[index].1 += 1;
    }

    fn charge_walk(&mut self, machine: usize) {
        let thread = self.thread();
        let (_, made, charged) = &mut self.threads[thread];
        let seconds = (*made - std::mem::replace(&mut charged[machine], *made)) as f64 * self.walk;
        if seconds > 0.0 {
            self.spread.graphs[machine].pause(&self.whole.threads[thread].context, seconds);
        }
    }

    fn place_on(&mut self, machine: usize, is_awaited: bool) {
        let operands = self.whole.operands(self.call);
        operands
            .iter()
            .for_each(|&operand| self.prepare(operand, machine));
        // Other machines hear of its end by an empty message, from a container that it writes.
        let token = is_awaited.then(|| self.spread.graphs[machine].container(0));
        let own = self.copy_call(machine, token);
        for it in operands.iter().filter(|it| it.access.writes()) {
            if let Some(home) = &self.homes[it.container] {
                let owner = home.owner() as usize;
                self.set_copies(it.container, (machine != owner).then_some(machine));
                self.send(it.container, machine, owner, Access::Write);
            }
        }
        if let Some(token) = token {
            let machines = 0..self.machines();
            let end = |other: usize| match other == machine {
                true => own,
                false => self.message([(machine, Some(token)), (other, None)], Access::Write, 0),
            };
            let ends = machines.map(end).collect();
            self.ends.insert(self.call, ends);
        }
    }

    fn prepare(
        &mut self,
        Operand {
            container,
            access,
            shared,
        }: Operand,
        machine: usize,
    ) {
        if shared != Some(Shared::Reduce) {
            self.settle(container);
        } else if let Some(home) = self.homes[container]
            .as_ref()
            .filter(|it| !it.is_reducing())
        {
            home.begin_reduction(());
            self.set_copies(container, None);
        }
        let Some(home) = self.homes[container]
            .as_ref()
            .filter(|it| !it.is_on(machine as u32))
        else {
            return;
        };
        // SAFETY: a simulated container has no data.
        unsafe { home.add_copy(machine as u32) };
        if access.reads() && shared != Some(Shared::Reduce) {
            self.send(container, home.owner() as usize, machine, Access::Write);
        }
    }

    fn set_copies(&self, container: usize, only: Option<usize>) {
        if let Some(home) = &self.homes[container] {
            // SAFETY: a simulated container has no data.
            unsafe {
                home.forget_copies();
                only.into_iter()
                    .for_each(|machine| home.add_copy(machine as u32));
            }
        }
    }

    /// Ends the reduction into a container, if there is one.
    fn settle(&mut self, container: usize) {
        let Some(home) = self.homes[container].as_ref().filter(|it| it.is_reducing()) else {
            return;
        };
        let machines = [home.owner()].into_iter().chain(home.copies());
        let machines: Vec<_> = machines.map(|it| it as usize).collect();
        // SAFETY: a simulated container has no data.
        unsafe { home.end_reduction(|(): &()| {}) };
        for place in (0..machines.len()).rev() {
            for child in tree::children(place, machines.len()) {
                self.send(
                    container,
                    machines[child],
                    machines[place],
                    Access::ReadWrite,
                );
            }
        }
    }

    fn broadcast(&mut self, container: usize) {
        self.settle(container);
        let Some(home) = &self.homes[container] else {
            return;
        };
        let lacking = (0..self.machines() as u32).filter(|&it| !home.is_on(it));
        let machines: Vec<_> = [home.owner()].into_iter().chain(lacking).collect();
        // SAFETY: a simulated container has no data.
        machines[1..]
            .iter()
            .for_each(|&it| unsafe { home.add_copy(it) });
        for place in 0..machines.len() {
            for child in tree::children(place, machines.len()).rev() {
                let [from, to] = [place, child].map(|it| machines[it] as usize);
                self.send(container, from, to, Access::Write);
            }
        }
    }

    fn send(&mut self, container: usize, from: usize, to: usize, access: Access) {
        if from != to {
            let ends = [from, to].map(|machine| (machine, Some(self.local(container, machine))));
            self.message(ends, access, self.whole.sizes[container]);
        }
    }

    /// `access` is what the receive does to its container. Returns the receive.
    fn message(
        &mut self,
        ends: [(usize, Option<ContainerId>); 2],
        access: Access,
        bytes: usize,
    ) -> CallId {
        let (whole, priority) = (self.whole, self.whole.calls[self.call].priority);
        let ends =
            [(ends[0], Access::Read), (ends[1], access)].map(|((machine, container), access)| {
                self.charge_walk(machine);
                let call = Call::new("<message>", Cost::new().core(0.0)).work(0);
                let call = call.on(&whole.threads[self.thread()].context);
                let call = container
                    .into_iter()
                    .fold(call, |call, it| call.operand(it, access));
                let graph = &mut self.spread.graphs[machine];
                let CallId(index) = graph.call(call);
                graph.calls[index].message = Some(self.spread.messages.len());
                (machine, index)
            });
        self.spread.messages.push(Message {
            ends,
            bytes,
            priority,
        });
        CallId(ends[1].1)
    }

    fn copy_call(&mut self, machine: usize, token: Option<ContainerId>) -> CallId {
        self.charge_walk(machine);
        let (whole, node) = (self.whole, &self.whole.calls[self.call]);
        let call = Call::new(whole.component_of(self.call), node.cost).work(node.work);
        let mut call = call
            .on(&whole.threads[self.thread()].context)
            .priority(node.priority);
        for it in whole.operands(self.call) {
            call = call.with(self.local(it.container, machine), it.access, it.shared);
        }
        let call = token
            .into_iter()
            .fold(call, |call, it| call.operand(it, Access::Write));
        let graph = &mut self.spread.graphs[machine];
        let id = graph.call(call);
        graph.calls[id.0].number = node.number;
        id
    }

    fn local(&mut self, container: usize, machine: usize) -> ContainerId {
        let new = || self.spread.graphs[machine].container(self.whole.sizes[container]);
        *self
            .containers
            .entry((container, machine))
            .or_insert_with(new)
    }
}
