//! Running enqueued work, in an order that its clocks allow.

use parking_lot::Condvar;

use super::lend::TOUCHED;
use super::stream::honour;
use super::{Call, Clock, Machine, Point, Sort, StreamId};
use crate::error::{Error, Result};
use crate::report;

/// Signalled when work that was held up may have become able to finish.
static UNBLOCKED: Condvar = Condvar::new();

impl Machine {
    pub fn release(&mut self, device: usize) {
        self.devices[device].holds -= 1;
        UNBLOCKED.notify_all();
    }

    /// Gives `device` a sticky error, and drops its unfinished work.
    pub fn break_device(&mut self, device: usize, error: Error) {
        self.devices[device].sticky.get_or_insert(error);
        for (id, stream) in self.streams.iter_mut().enumerate() {
            if stream.device == device {
                stream.queue.clear();
                // That work touches nothing more, so nothing can race with it.
                self.finished.set(id, stream.end.clock.get(id));
                self.awaited.set(id, stream.end.clock.get(id));
            }
        }
        UNBLOCKED.notify_all();
    }

    pub fn has_reached(&self, point: &Point) -> bool {
        self.finished.includes(&point.clock)
    }

    /// With a seed, lets the devices get ahead by a random amount.
    pub(super) fn run_some(&mut self) {
        while (self.random.as_mut()).is_some_and(|random| random.u8(0..5) < 2)
            && let Some(stream) = self.pick(&Clock::default())
        {
            self.run_next(stream);
        }
    }

    /// Runs work until `goal` is finished or a held device is in the way, and says which.
    fn run_until(&mut self, goal: &Clock) -> bool {
        while !self.finished.includes(goal) {
            match self.pick(goal) {
                Some(stream) => self.run_next(stream),
                None => return false,
            }
        }
        true
    }

    /// A stream whose first work can run. Lazy streams run only what `goal` needs, and the newest
    /// work first, which is the order least like the program's.
    fn pick(&mut self, goal: &Clock) -> Option<StreamId> {
        let ready = self.streams.iter().enumerate().filter_map(|(id, stream)| {
            let next = stream.queue.front()?;
            let free = self.devices[stream.device].holds == 0;
            (free && self.finished.includes(&next.before)).then_some((next.ticket, id))
        });
        let (_, stream) = match &mut self.random {
            Some(random) => random.choice(ready.collect::<Vec<_>>()),
            None => ready
                .filter(|&(_, id)| self.finished.get(id) < goal.get(id))
                .max(),
        }?;
        Some(stream)
    }

    fn run_next(&mut self, id: StreamId) {
        let next = self.streams[id].queue.pop_front();
        let work = next.expect("the stream was picked for its work").work;
        let outcome = self.memory.lend(work.run);
        self.finished.set(id, self.finished.get(id) + 1);
        if let Some(touched) = TOUCHED.take() {
            self.note_reach((id, self.finished.get(id)), &work.accesses, &touched);
        }
        if work.sort == Sort::Kernel {
            report::ran(&work.name);
            for access in &work.accesses {
                if let Some(found) = self.memory.find(access.address)
                    && !found.freed
                    && found.take_overrun()
                {
                    let (name, bytes) = (&work.name, found.whole.bytes);
                    report::violation(format_args!(
                        "`{name}` wrote outside a buffer of {bytes} bytes"
                    ));
                }
            }
        }
        if let Err(failure) = outcome {
            if let Some(message) = failure.violation {
                report::violation(format_args!("`{}` {message}", work.name));
            }
            if let Some(error) = failure.sticky {
                self.break_device(self.streams[id].device, error);
            }
        }
    }

    /// Notes that the host is about to learn of `point`, and says whether to let it.
    fn honour_host(&self, point: &Point) -> bool {
        match point.after {
            Some(sort) if !self.awaited.includes(&point.clock) => honour(format!("host:{sort}")),
            _ => true,
        }
    }
}

impl Call {
    /// Whether a wait on `device` that goes by its context's flags would spin.
    pub fn spins(&self, device: usize) -> bool {
        const SCHEDULE: u32 = 7;
        const BLOCKING_SYNC: u32 = 4;
        self.devices[device].flags & SCHEDULE != BLOCKING_SYNC
    }

    /// A wait that the program asked for, which a test may have us ignore.
    pub fn synchronize(&mut self, device: usize, point: &Point, spins: bool) -> Result {
        match self.honour_host(point) {
            true => self.block(device, point, spins),
            false => Ok(()),
        }
    }

    /// Returns when `device` has reached `point`, or has failed.
    pub fn block(&mut self, device: usize, point: &Point, spins: bool) -> Result {
        self.counts.block(spins);
        self.counts.wait(true);
        while self.devices[device].sticky.is_none() && !self.run_until(&point.clock) {
            UNBLOCKED.wait(&mut self.machine);
        }
        self.devices[device].sticky.map_or(Ok(()), Err)?;
        self.awaited.join(&point.clock);
        Ok(())
    }

    /// A [`query`](Self::query) that is a step of a wait, which a test may have us ignore.
    pub fn poll(&mut self, point: &Point) -> Result {
        match self.honour_host(point) {
            true => self.query(point),
            false => Ok(()),
        }
    }

    /// Asks whether `point` was reached. If not, it will have been by the next time, holds aside.
    pub fn query(&mut self, point: &Point) -> Result {
        if !self.has_reached(point) {
            self.run_until(&point.clock);
            return Err(Error::NotReady);
        }
        self.awaited.join(&point.clock);
        Ok(())
    }
}
