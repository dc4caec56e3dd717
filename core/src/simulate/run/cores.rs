//! Runs calls on simulated cores.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::executors::Cores;
use super::{Event, Run};
use crate::Result;
use crate::engine::Context;
use crate::graph::Pending;
use crate::hypervisor::Share;
use crate::model::WorkerKind;
use crate::schedule::{CpuExecutor, Job, LONGEST_STREAK, NoJob, Report, Runner};
use crate::variant::Access;

/// One context, and the cores that it has.
pub(super) struct Workers {
    pub(super) context: Context,
    pub(super) cpu: Arc<Cores>,
    /// What it has had, and from when.
    pub(super) shares: Vec<(f64, Share)>,
    cores: Vec<usize>,
    gpu_mask: u64,
    idle: BTreeSet<usize>,
    /// A parallel call that is waiting for workers, those that it has, and since when.
    reserving: Option<(usize, Vec<usize>, f64)>,
}

#[derive(Default)]
pub(super) struct Core {
    /// The contexts that have it. They take turns, and the one whose turn it is comes first.
    holders: SmallVec<[usize; 2]>,
    /// The context that is using it.
    user: Option<usize>,
    /// Its call, the rest of that call's team, and its seconds if the model should learn them.
    running: Option<(usize, Vec<usize>, Option<f64>)>,
    /// How many calls in a row it has run without going to the queue.
    streak: u32,
    pub(super) busy: f64,
}

/// A core that has just ended a call, and may keep one that this makes ready.
struct Keeper<'a> {
    own: &'a Workers,
    worker: Option<usize>,
    may_keep: bool,
    next: Option<Job>,
}

impl Workers {
    pub(super) fn new(context: Context, cpu: Arc<Cores>) -> Self {
        Self {
            context,
            cpu,
            shares: Vec::new(),
            cores: Vec::new(),
            gpu_mask: 0,
            idle: BTreeSet::new(),
            reserving: None,
        }
    }

    pub(super) fn share(&self) -> Share {
        Share {
            cores: self.cores.len(),
            gpus: self.context.gpus().len(),
        }
    }

    /// Whether a free core of its would find something to do.
    fn wants_core(&self) -> bool {
        let has_job = self.reserving.is_some() || self.cpu.queue.has_job_after(NoJob::Empty);
        self.cpu.running.load(Relaxed) < self.cores.len() && has_job
    }

    /// Its own number for a core.
    fn worker(&self, core: usize) -> Option<usize> {
        self.cores.binary_search(&core).ok()
    }
}

impl Runner for Keeper<'_> {
    fn serves(&self, context: &Pending, gpu: Option<u8>) -> bool {
        gpu.is_none() && std::ptr::eq(context, &*self.own.context.inner().pending)
    }

    fn take(&mut self, job: Job) {
        let (queue, next) = (&self.own.cpu.queue, self.next.as_ref());
        let is_kept = self.may_keep && queue.lets_keep(&job, next, [self.worker; 2]);
        if let Some(job) = if is_kept {
            self.next.replace(job)
        } else {
            Some(job)
        } {
            self.own.cpu.enqueue(job, self.worker);
        }
    }
}

impl Run<'_> {
    /// Follows a change in what a context has. Running calls finish.
    pub(super) fn move_cores(&mut self, index: usize) -> Result<()> {
        let (now, own) = (self.clock.now(), &mut self.contexts[index]);
        let (cores, gpu_mask) = (own.cpu.cores(), own.context.inner().resources.gpu_mask());
        if (&cores, gpu_mask) == (&own.cores, own.gpu_mask) && !own.shares.is_empty() {
            return Ok(());
        }
        for &core in &own.cores {
            self.cores[core].holders.retain(|holder| *holder != index);
        }
        cores
            .iter()
            .for_each(|&core| self.cores[core].holders.push(index));
        own.idle = cores
            .iter()
            .copied()
            .filter(|&core| self.cores[core].user.is_none())
            .collect();
        (own.cores, own.gpu_mask) = (cores, gpu_mask);
        own.shares.pop_if(|last| last.0 == now);
        own.shares.push((now, own.share()));
        own.cpu.resume();
        self.start_team_if_due(index)
    }

    /// Puts a context's free cores to work.
    pub(super) fn wake_cores(&mut self, context: usize) -> Result<()> {
        let mut next = 0;
        while self.contexts[context].wants_core()
            && let Some(&core) = self.contexts[context].idle.range(next..).next()
        {
            next = core + 1;
            self.find_work(core)?;
        }
        Ok(())
    }

    /// Frees the jobs that a scheduler keeps for workers that its context does not have, as an idle
    /// worker does. Returns whether there were any.
    pub(super) fn free_stranded(&self) -> bool {
        let staffed = self.contexts.iter().filter(|own| !own.cores.is_empty());
        let mut queues = staffed.map(|own| (own, &own.cpu.queue));
        let freed = queues.find(|(own, queue)| queue.free_stranded(&|it| it >= own.cores.len()));
        freed.inspect(|(own, _)| own.cpu.resume()).is_some()
    }

    fn find_work(&mut self, core: usize) -> Result<()> {
        self.cores[core].streak = 0;
        for holder in self.cores[core].holders.clone() {
            while self.cores[core].user.is_none() && self.contexts[holder].wants_core() {
                let own = &mut self.contexts[holder];
                if let Some((_, team, _)) = &mut own.reserving {
                    team.push(core);
                    self.set_user(core, Some(holder));
                    self.start_team_if_due(holder)?;
                } else if let Ok(job) = own.cpu.queue.pop(own.worker(core)) {
                    self.begin(core, job)?;
                } else {
                    break;
                }
            }
        }
        let Core { holders, user, .. } = &mut self.cores[core];
        holders.sort_by_key(|holder| Some(*holder) == *user);
        Ok(())
    }

    /// Has a free core take a job.
    fn begin(&mut self, core: usize, job: Job) -> Result<()> {
        let (now, is_parallel) = (self.clock.now(), job.plan().width > 0);
        let call = self.hold(job)?;
        let context = self.context_of(call);
        // A copy takes effect at once, so the engine may have seen one that is still under way.
        let arrival = self.memories.on_host_at(self.graph.operands(call));
        if arrival > now {
            self.clock.at(arrival, Event::Arrived(call));
            return Ok(());
        }
        self.set_user(core, Some(context));
        if !is_parallel {
            return self.start(call, vec![core], WorkerKind::Core);
        }
        let own = &mut self.contexts[context];
        own.cpu.teams.fetch_add(1, Relaxed);
        own.reserving = Some((call, vec![core], now));
        own.cpu.resume();
        self.start_team_if_due(context)
    }

    pub(super) fn requeue(&mut self, call: usize) {
        // Its context may have lost its cores meanwhile.
        self.take_job(call).report(Report::Withdrawn, None);
    }

    pub(super) fn start_team_if_due(&mut self, context: usize) -> Result<()> {
        let own = &self.contexts[context];
        let Some((call, team, since)) = &own.reserving else {
            return Ok(());
        };
        let (call, plan) = (*call, *self.job(*call).plan());
        let due = since + plan.patience(team.len()).as_secs_f64();
        if team.len() < own.cores.len().min(plan.width as usize) && self.clock.now() < due {
            self.clock.at(due, Event::Impatient(context));
            return Ok(());
        }
        let mut team = self.contexts[context]
            .reserving
            .take()
            .map_or_else(Vec::new, |it| it.1);
        let surplus = team.split_off(plan.width_on(team.len()));
        let width = team.len() as u32;
        self.start(call, team, WorkerKind::Team { width })?;
        surplus.into_iter().try_for_each(|core| self.free(core))
    }

    fn start(&mut self, call: usize, mut cores: Vec<usize>, worker: WorkerKind) -> Result<()> {
        for written in self
            .graph
            .operands(call)
            .iter()
            .filter(|it| it.access.writes())
        {
            self.memories
                .storage(written.container)
                .prepare_host(Access::Write)?;
        }
        let seconds = self.duration(call, worker);
        cores
            .iter()
            .for_each(|&core| self.cores[core].busy += seconds);
        let is_as_planned = cores.len() == self.job(call).plan().width.max(1) as usize;
        let first = cores.swap_remove(0);
        self.cores[first].running = Some((call, cores, is_as_planned.then_some(seconds.max(1e-9))));
        self.clock
            .at(self.clock.now() + seconds, Event::CoreDone(first));
        Ok(())
    }

    pub(super) fn core_done(&mut self, core: usize) -> Result<()> {
        let Some((call, others, seconds)) = self.cores[core].running.take() else {
            return Ok(());
        };
        let (job, context) = (self.take_job(call), self.context_of(call));
        others.iter().for_each(|&other| self.set_user(other, None));
        let (
            own,
            Core {
                holders, streak, ..
            },
        ) = (&self.contexts[context], &self.cores[core]);
        own.cpu
            .teams
            .fetch_sub(usize::from(job.plan().width > 0), Relaxed);
        let has_rival = holders
            .iter()
            .any(|&it| it != context && self.contexts[it].wants_core());
        let mut keeper = Keeper {
            own,
            worker: own.worker(core),
            may_keep: *streak < LONGEST_STREAK
                && holders.contains(&context)
                && !has_rival
                && own.reserving.is_none()
                && own.cpu.running.load(Relaxed) <= own.cores.len(),
            next: None,
        };
        job.report(Report::Ended(Ok(()), seconds), Some(&mut keeper));
        let next = keeper.next;
        self.tell_threads(call, false);
        self.set_user(core, None);
        if let Some(job) = next {
            self.cores[core].streak += 1;
            self.begin(core, job)?;
        }
        let idle = std::iter::once(core).chain(others);
        for core in idle.collect::<SmallVec<[_; 2]>>() {
            if self.cores[core].user.is_none() {
                self.find_work(core)?;
            }
        }
        // It may have lost that core, and have others that were waiting for the count to fall.
        self.wake_cores(context)
    }

    fn free(&mut self, core: usize) -> Result<()> {
        self.set_user(core, None);
        self.find_work(core)
    }

    fn set_user(&mut self, core: usize, user: Option<usize>) {
        let before = std::mem::replace(&mut self.cores[core].user, user);
        before.inspect(|&it| _ = self.contexts[it].cpu.running.fetch_sub(1, Relaxed));
        user.inspect(|&it| _ = self.contexts[it].cpu.running.fetch_add(1, Relaxed));
        for &holder in &self.cores[core].holders {
            match user {
                Some(_) => self.contexts[holder].idle.remove(&core),
                None => self.contexts[holder].idle.insert(core),
            };
        }
    }

    /// Brings a call's inputs to the host, one after another, and then reports that.
    pub(super) fn download(&mut self, call: usize) -> Result<()> {
        let now = self.clock.now();
        let operands = self.graph.operands(call).iter().enumerate();
        let left = operands.skip(self.calls[call].placed);
        for (index, input) in left.filter(|(_, it)| it.access.reads()) {
            let until = self.memories.fetch(input.container, now)?;
            if until > now {
                self.calls[call].placed = index;
                self.clock.at(until, Event::Download(call));
                return Ok(());
            }
        }
        self.take_job(call).report(Report::Fetched(Ok(())), None);
        Ok(())
    }
}
