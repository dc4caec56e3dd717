//! Runs a graph on several machines, each with an engine and a clock of its own. The one whose next
//! event is earliest goes on.

use std::collections::HashSet;

use super::{Clock, Event, Run};
use crate::Result;
use crate::schedule::{Line, Report};
use crate::simulate::spread::{Message, spread};
use crate::simulate::{Network, Outcome, Simulation, invalid};
use crate::variant::Access;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    /// A machine may have an event.
    Machine(usize),
    /// A machine's link is free to send.
    Link(usize),
}

#[derive(Default)]
struct Link {
    /// Messages whose two ends are ready, by priority.
    outgoing: Line<usize>,
    is_sending: bool,
    receives_until: f64,
}

struct Cluster<'a> {
    network: &'a Network,
    messages: &'a [Message],
    /// Those of which one end is ready.
    half_ready: HashSet<usize>,
    machines: Vec<Run<'a>>,
    links: Vec<Link>,
    /// When each machine is next due on `clock`.
    due: Vec<f64>,
    clock: Clock<Due>,
}

pub(in crate::simulate) fn run(simulation: &Simulation<'_>, network: &Network) -> Result<Outcome> {
    let spread = spread(simulation.graph, network)?;
    let mut cluster = Cluster {
        network,
        messages: &spread.messages,
        half_ready: HashSet::new(),
        machines: Vec::new(),
        links: spread.graphs.iter().map(|_| Link::default()).collect(),
        due: vec![f64::INFINITY; network.machines],
        clock: Clock::default(),
    };
    let mut graphs = spread.graphs.iter();
    let made =
        graphs.try_for_each(|it| Run::new(simulation, it).map(|run| cluster.machines.push(run)));
    let outcome = made
        .and_then(|()| cluster.run())
        .map(|()| cluster.outcome());
    cluster.machines.iter_mut().for_each(Run::cancel_the_rest);
    outcome
}

impl Cluster<'_> {
    fn run(&mut self) -> Result<()> {
        for machine in 0..self.machines.len() {
            self.machines[machine].begin_threads()?;
            self.look_at(machine);
        }
        loop {
            while let Some(due) = self.clock.next() {
                match due {
                    Due::Link(machine) => self.send(machine),
                    Due::Machine(machine) if self.due[machine] == self.clock.now() => {
                        self.due[machine] = f64::INFINITY;
                        self.machines[machine].step()?;
                        self.look_at(machine);
                    }
                    Due::Machine(_) => {}
                }
            }
            let is_stuck = |run: &&Run<'_>| run.unfinished > 0;
            let mut stuck = self.machines.iter().filter(is_stuck);
            if stuck.clone().next().is_none() {
                return Ok(());
            }
            let Some(freed) = self.machines.iter().position(Run::free_stranded) else {
                let at_fault = stuck.find(|run| !run.waits_for_message());
                return Err(at_fault
                    .map_or_else(|| invalid("the machines wait for each other"), Run::stall));
            };
            self.machines[freed].clock.advance_to(self.clock.now());
            self.machines[freed].read_inbox()?;
            self.look_at(freed);
        }
    }

    /// Takes up a machine's ends of messages that have become ready, and notes its next event.
    fn look_at(&mut self, machine: usize) {
        for message in std::mem::take(&mut self.machines[machine].ready_messages) {
            if !self.half_ready.insert(message) {
                self.half_ready.remove(&message);
                let Message { ends, priority, .. } = self.messages[message];
                let link = &mut self.links[ends[0].0];
                link.outgoing.push(priority, message);
                if !std::mem::replace(&mut link.is_sending, true) {
                    self.clock.at(self.clock.now(), Due::Link(ends[0].0));
                }
            }
        }
        let run = &self.machines[machine];
        let next = run.clock.upcoming().max(self.clock.now());
        if run.unfinished > 0 && next < self.due[machine] {
            self.due[machine] = next;
            self.clock.at(next, Due::Machine(machine));
        }
    }

    fn send(&mut self, machine: usize) {
        let Some(message) = self.links[machine].outgoing.pop() else {
            self.links[machine].is_sending = false;
            return;
        };
        let Message { ends, bytes, .. } = self.messages[message];
        let (now, seconds) = (self.clock.now(), bytes as f64 / self.network.bandwidth);
        self.clock.at(now + seconds, Due::Link(machine));
        let received = &mut self.links[ends[1].0].receives_until;
        *received = received.max(now) + seconds;
        let times = [now + seconds, *received + self.network.latency];
        for ((machine, call), time) in ends.into_iter().zip(times) {
            self.machines[machine]
                .clock
                .at(time, Event::Transferred(call));
            self.look_at(machine);
        }
    }

    fn outcome(&self) -> Outcome {
        let parts: Vec<_> = self.machines.iter().map(Run::outcome).collect();
        let seconds = parts.iter().map(|it| it.seconds).fold(0.0, f64::max);
        let mean = |part: fn(&Outcome) -> f64| {
            let busy: f64 = parts.iter().map(|it| part(it) * it.seconds).sum();
            if busy > 0.0 {
                busy / (seconds * parts.len() as f64)
            } else {
                0.0
            }
        };
        let mut contexts = parts[0].contexts.clone();
        for (all, one) in parts[1..]
            .iter()
            .flat_map(|it| it.contexts.iter().enumerate())
        {
            let all = &mut contexts[all];
            all.seconds = all.seconds.max(one.seconds);
            all.calls_on_cores += one.calls_on_cores;
            all.calls_on_gpus += one.calls_on_gpus;
        }
        let sizes = self.messages.iter().map(|message| message.bytes as u64);
        Outcome {
            seconds,
            bytes_moved: parts
                .iter()
                .map(|it| it.bytes_moved)
                .fold(0, u64::saturating_add),
            messages: self.messages.len() as u64,
            bytes_sent: sizes.fold(0, u64::saturating_add),
            core_utilisation: mean(|it| it.core_utilisation),
            gpu_utilisation: mean(|it| it.gpu_utilisation),
            contexts,
        }
    }
}

impl Run<'_> {
    /// Ends a send or a receive.
    pub(super) fn transferred(&mut self, call: usize) -> Result<()> {
        for it in self
            .graph
            .operands(call)
            .iter()
            .filter(|it| it.access.writes())
        {
            self.memories
                .storage(it.container)
                .prepare_host(Access::Write)?;
        }
        self.take_job(call)
            .report(Report::Ended(Ok(()), None), None);
        self.tell_threads(call, false);
        Ok(())
    }

    fn waits_for_message(&self) -> bool {
        let first = self.calls.iter().position(|call| !call.has_run);
        first.is_some_and(|call| self.graph.calls[call].message.is_some())
    }
}
