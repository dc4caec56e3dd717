//! The simulator's event loop.
//!
//! Calls, contexts and the hypervisor are the engine's own. This module stands in only for what
//! takes time: the program's threads, the cores, the GPUs and their links.

mod call;
mod clock;
pub(super) mod cluster;
mod cores;
mod device;
mod executors;
mod gpus;
mod memories;
mod setup;
mod threads;

use std::collections::HashMap;
use std::sync::Arc;

use super::{ContextOutcome, Graph, Outcome, Simulation, invalid};
use crate::engine::{Context, Supervisor, Task, Unsubmitted};
use crate::hypervisor::{Arbiter, PERIOD};
use crate::model::WorkerKind;
use crate::plan::Table;
use crate::schedule::{Job, Report};
use crate::{Error, Result};
use clock::Clock;
use cores::{Core, Workers};
use executors::{Gpus, Inbox, Message};
use gpus::Gpu;
use memories::Memories;
use threads::Thread;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// A thread's pause or wait is over.
    Resume(usize),
    CoreDone(usize),
    /// A context's parallel variant may have waited long enough for its workers.
    Impatient(usize),
    /// A call for the CPU may go on with fetching its inputs.
    Download(usize),
    /// A call that a core had to put aside has its inputs.
    Arrived(usize),
    /// These three are of a GPU.
    Stage(usize),
    Launch(usize),
    GpuDone(usize),
    /// A send or a receive has ended.
    Transferred(usize),
}

struct CallState {
    task: Task,
    unsubmitted: Option<Unsubmitted>,
    /// While a simulated executor has it.
    job: Option<Job>,
    /// How many of its operands that executor has in place.
    placed: usize,
    has_run: bool,
}

/// Calls, containers, workers and contexts are all known by their indices.
struct Run<'a> {
    simulation: &'a Simulation<'a>,
    graph: &'a Graph,
    /// One for each component.
    tables: Vec<Arc<Table>>,
    clock: Clock<Event>,
    inbox: Arc<Inbox>,
    calls: Vec<CallState>,
    /// By the id that a call's task and its job share.
    call_ids: HashMap<usize, usize>,
    unfinished: usize,
    threads: Vec<Thread>,
    /// The threads that wait for each call.
    awaited: HashMap<usize, Vec<usize>>,
    /// The default one is the first.
    contexts: Vec<Workers>,
    /// That of the sends and receives, which take no core.
    link: Context,
    /// The messages of which this machine's end has become ready, for the network to take.
    ready_messages: Vec<usize>,
    cores: Vec<Core>,
    gpu_states: Arc<Gpus>,
    gpus: Vec<Gpu>,
    memories: Memories,
    /// With the time of its next sample.
    supervisor: Option<(Supervisor, f64)>,
}

pub(super) fn run(simulation: &Simulation<'_>) -> Result<Outcome> {
    let mut run = Run::new(simulation, simulation.graph)?;
    let outcome = run.run().map(|()| run.outcome());
    run.cancel_the_rest();
    outcome
}

impl Run<'_> {
    fn run(&mut self) -> Result<()> {
        self.begin_threads()?;
        while self.unfinished > 0 {
            self.step()?;
        }
        Ok(())
    }

    fn begin_threads(&mut self) -> Result<()> {
        (0..self.threads.len()).for_each(|thread| self.clock.at(0.0, Event::Resume(thread)));
        self.read_inbox()
    }

    /// Takes the next event.
    fn step(&mut self) -> Result<()> {
        self.let_the_hypervisor_catch_up()?;
        match self.clock.next() {
            Some(Event::Resume(thread)) => self.resume(thread)?,
            Some(Event::CoreDone(core)) => self.core_done(core)?,
            Some(Event::Impatient(context)) => self.start_team_if_due(context)?,
            Some(Event::Download(call)) => self.download(call)?,
            Some(Event::Arrived(call)) => self.requeue(call),
            Some(Event::Stage(gpu)) => self.stage(gpu)?,
            Some(Event::Launch(gpu)) => self.launch(gpu)?,
            Some(Event::GpuDone(gpu)) => self.gpu_done(gpu)?,
            Some(Event::Transferred(call)) => self.transferred(call)?,
            None if self.free_stranded() => {}
            None => return Err(self.stall()),
        }
        self.read_inbox()
    }

    /// Does what the engine has asked of the executors.
    fn read_inbox(&mut self) -> Result<()> {
        loop {
            let messages = std::mem::take(&mut *self.inbox.lock());
            if messages.is_empty() {
                return Ok(());
            }
            for message in messages {
                match message {
                    Message::Queued(context) => self.wake_cores(context)?,
                    Message::Resized(context) => self.move_cores(context)?,
                    Message::ForGpu(job) => {
                        let gpu = job.plan().gpu.map_or(0, usize::from);
                        self.hold(job).map(|call| self.enter_gpu(call, gpu))?;
                    }
                    Message::ForLink(job) => {
                        let call = self.hold(job)?;
                        self.ready_messages.extend(self.graph.calls[call].message);
                    }
                    Message::Fetch(job) => {
                        let call = self.hold(job)?;
                        self.clock.at(self.clock.now(), Event::Download(call));
                    }
                }
            }
        }
    }

    /// Takes the samples that are due before the next event. A long calm is skipped.
    fn let_the_hypervisor_catch_up(&mut self) -> Result<()> {
        let settled_at = self.clock.now() + Arbiter::SETTLED;
        while let Some((supervisor, next)) = &mut self.supervisor
            && *next < self.clock.upcoming()
        {
            let now = std::mem::replace(next, *next + PERIOD);
            if now > settled_at || *next == now {
                *next = self.clock.upcoming();
                break;
            }
            self.clock.advance_to(now);
            supervisor.tick(now);
            supervisor.later().finish();
            self.read_inbox()?;
        }
        Ok(())
    }

    /// Keeps a job until it is reported, and returns its call.
    fn hold(&mut self, job: Job) -> Result<usize> {
        let call = self.call_ids.get(&job.id()).copied();
        let call = call.ok_or_else(|| invalid("a scheduler has returned another context's job"))?;
        (self.calls[call].job, self.calls[call].placed) = (Some(job), 0);
        Ok(call)
    }

    fn take_job(&mut self, call: usize) -> Job {
        self.calls[call].job.take().expect("an executor holds it")
    }

    fn job(&self, call: usize) -> &Job {
        self.calls[call].job.as_ref().expect("an executor holds it")
    }

    /// How long a call really takes on this kind of worker.
    fn duration(&self, call: usize, worker: WorkerKind) -> f64 {
        let node = &self.graph.calls[call];
        let cost = node.cost.on(worker).unwrap_or(0.0);
        cost * (1.0 + self.simulation.noise * draw(self.simulation.seed, node.number as u64))
    }

    fn context_of(&self, call: usize) -> usize {
        self.threads[self.graph.calls[call].thread as usize].context
    }

    /// Nothing is running, so the earliest unfinished call is ready and has nowhere to go.
    fn stall(&self) -> Error {
        let call = self
            .calls
            .iter()
            .position(|call| !call.has_run)
            .unwrap_or(0);
        let (component, own) = (
            self.graph.component_of(call),
            &self.contexts[self.context_of(call)],
        );
        let (name, share) = (own.context.name(), own.share());
        let bytes = self.memories.bytes_of(self.graph.operands(call));
        let (cost, call) = (self.graph.calls[call].cost, self.graph.calls[call].number);
        let limit = (0..self.gpus.len())
            .map(|gpu| self.memories.pool(gpu).limit)
            .max();
        invalid(match limit {
            _ if share.cores > 0 && own.cpu.queue.len() > 0 => format!(
                "context `{name}`: its scheduler's `pop` did not return one of the jobs that it holds"
            ),
            Some(limit) if limit < bytes && cost.core_seconds().is_none() => {
                format!(
                    "call {call}, of `{component}`, has no cost for a core, and its operands take \
                     {bytes} bytes where a GPU has {limit}"
                )
            }
            _ => format!(
                "call {call}, of `{component}`, has no cost for any worker of context `{name}`, \
                 which has {share}"
            ),
        })
    }

    /// Pending calls keep their operands and contexts alive, and those keep the calls.
    fn cancel_the_rest(&mut self) {
        if self.unfinished == 0 {
            return;
        }
        self.calls.iter().for_each(|call| _ = call.task.cancel());
        let fail = |job: Job| job.report(Report::Ended(Err(invalid("")), None), None);
        for call in &mut self.calls {
            if let Some(call) = call.unsubmitted.take() {
                call.submit();
            }
            call.job.take().map(fail);
        }
        let messages = std::mem::take(&mut *self.inbox.lock());
        for message in messages {
            if let Message::ForGpu(job) | Message::ForLink(job) | Message::Fetch(job) = message {
                fail(job);
            }
        }
        self.contexts
            .iter()
            .for_each(|own| own.context.inner().replan_all());
        // Making room at a gate sends the calls that waited there.
        if self
            .inbox
            .lock()
            .iter()
            .any(|it| matches!(it, Message::ForGpu(_)))
        {
            self.cancel_the_rest();
        }
    }

    fn outcome(&self) -> Outcome {
        let seconds = self.clock.now();
        let part = |busy: f64, workers: usize| match busy > 0.0 {
            true => busy / (seconds * workers as f64),
            false => 0.0,
        };
        let threads = self.threads.iter().zip(&self.graph.threads);
        let contexts = threads.map(|(thread, described)| ContextOutcome {
            name: described.context.clone(),
            seconds: thread.last_end,
            calls_on_cores: thread.calls_on_cores,
            calls_on_gpus: thread.calls_on_gpus,
            shares: self.contexts[thread.context].shares.clone(),
        });
        let cores_busy = self.cores.iter().map(|core| core.busy).sum();
        Outcome {
            seconds,
            bytes_moved: self.memories.bytes_moved(),
            messages: 0,
            bytes_sent: 0,
            core_utilisation: part(cores_busy, self.cores.len()),
            gpu_utilisation: part(self.gpus.iter().map(|gpu| gpu.busy).sum(), self.gpus.len()),
            contexts: contexts.collect(),
        }
    }
}

/// A number from -1 to 1 that depends on nothing else: the `index`th of SplitMix64.
fn draw(seed: u64, index: u64) -> f64 {
    let bits = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits ^ bits >> 31) as i64 as f64 / i64::MAX as f64
}
