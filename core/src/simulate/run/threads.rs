//! The program's threads, which make the calls.

use super::{Event, Run, call};
use crate::Result;
use crate::engine::MOST_PENDING;
use crate::simulate::graph::Step;

#[derive(Default)]
pub(super) struct Thread {
    pub(super) context: usize,
    next_step: usize,
    pending: u64,
    /// It is too far ahead of the workers.
    waits_for_room: bool,
    pub(super) last_end: f64,
    pub(super) calls_on_cores: usize,
    pub(super) calls_on_gpus: usize,
}

impl Thread {
    pub(super) fn new(context: usize) -> Self {
        Self {
            context,
            ..Self::default()
        }
    }
}

impl Run<'_> {
    /// Takes a thread's steps until one makes it wait.
    pub(super) fn resume(&mut self, index: usize) -> Result<()> {
        let (now, steps) = (self.clock.now(), &self.graph.threads[index].steps);
        let own = self.threads[index].context;
        let context = self.contexts[own].context.clone();
        while let Some(step) = steps.get(self.threads[index].next_step) {
            let thread = &mut self.threads[index];
            if matches!(step, Step::Submit(_)) && thread.pending >= MOST_PENDING {
                thread.waits_for_room = true;
                break;
            }
            thread.next_step += 1;
            // The default context is under no hypervisor.
            let supervisor = self.supervisor.as_mut().filter(|_| own != 0);
            match (step, supervisor) {
                (&Step::Submit(call), _) => {
                    thread.pending += 1;
                    let node = &self.graph.calls[call];
                    let table = &self.tables[node.component as usize];
                    call::calibrate(table, &node.cost, node.work, context.workers());
                    if let Some(call) = self.calls[call].unsubmitted.take() {
                        call.submit();
                    }
                }
                (&Step::Wait(call), _) if !self.calls[call].has_run => {
                    self.awaited.entry(call).or_default().push(index);
                    break;
                }
                (Step::Pause(seconds), _) => {
                    self.clock.at(now + seconds, Event::Resume(index));
                    break;
                }
                (Step::Request(limits), Some((supervisor, _))) => {
                    supervisor.request(now, &context, **limits)?;
                    supervisor.later().finish();
                }
                (&Step::Expect(calls), Some((supervisor, _))) => {
                    supervisor.expect_calls(&context, calls)?;
                }
                _ => {}
            }
            self.read_inbox()?;
        }
        Ok(())
    }

    /// Notes that a call has finished, and wakes the threads that were waiting for that.
    pub(super) fn tell_threads(&mut self, call: usize, on_gpu: bool) {
        self.calls[call].has_run = true;
        self.unfinished -= 1;
        let (now, index) = (self.clock.now(), self.graph.calls[call].thread as usize);
        let maker = &mut self.threads[index];
        maker.pending -= 1;
        maker.last_end = now;
        match on_gpu {
            _ if self.graph.calls[call].message.is_some() => {}
            true => maker.calls_on_gpus += 1,
            false => maker.calls_on_cores += 1,
        }
        let has_room =
            maker.pending <= MOST_PENDING / 2 && std::mem::take(&mut maker.waits_for_room);
        let waiting = self.awaited.remove(&call).into_iter().flatten();
        for thread in waiting.chain(has_room.then_some(index)) {
            self.clock.at(now, Event::Resume(thread));
        }
    }
}
