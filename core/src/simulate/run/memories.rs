//! The production storages and pools, on devices that hold no data and only note each copy.
//!
//! A real copy blocks its thread. Here it takes effect at once, and the time at which it would have
//! ended is kept for whoever needs the container or the link next.

use std::panic::Location;
use std::sync::Arc;

use super::device::{Copies, Passed, StandIn};
use crate::device::Fence;
use crate::error::Origin;
use crate::memory::{Buffer, Mark, Pin, Pool, Storage};
use crate::simulate::graph::Operand;
use crate::simulate::machine::GpuFacts;
use crate::simulate::{Graph, Machine};
use crate::variant::Access;
use crate::{ErrorKind, Result};

pub(super) struct Memories {
    containers: Vec<Container>,
    gpus: Vec<GpuMemory>,
    copies: Arc<Copies>,
    fence: Fence,
    bytes_moved: u64,
}

struct Container {
    /// Its host copy is just its own index, by which a device tells what it is copying.
    buffer: Buffer,
    bytes: usize,
    /// When the last GPU to write it, the last copy of it, and the last copy to the host end.
    written_at: f64,
    copied_at: f64,
    downloaded_at: f64,
}

struct GpuMemory {
    pool: Arc<Pool>,
    facts: GpuFacts,
    /// When its link is free for a copy in, and for a copy out.
    in_at: f64,
    out_at: f64,
}

pub(super) enum Staging {
    Done,
    /// Ask again at this time.
    Until(f64),
    /// Ask again when a call has given up its pins.
    LacksMemory,
}

impl Memories {
    pub(super) fn new(graph: &Graph, machine: &Machine) -> Self {
        let copies = Arc::<Copies>::default();
        let container = |(index, &bytes)| Container {
            buffer: Buffer::stand_in(index, bytes),
            bytes,
            written_at: 0.0,
            copied_at: 0.0,
            downloaded_at: 0.0,
        };
        let gpu = |(index, &facts): (usize, &GpuFacts)| {
            let copies = Arc::clone(&copies);
            let device = StandIn {
                index,
                facts,
                copies,
            };
            GpuMemory {
                pool: Pool::new(index, Arc::new(device), facts.memory),
                facts,
                in_at: 0.0,
                out_at: 0.0,
            }
        };
        Self {
            containers: graph.sizes.iter().enumerate().map(container).collect(),
            gpus: machine.gpus.iter().enumerate().map(gpu).collect(),
            copies,
            fence: Arc::new(Passed),
            bytes_moved: 0,
        }
    }

    pub(super) fn bytes_moved(&self) -> u64 {
        self.bytes_moved
    }

    pub(super) fn buffer(&self, container: usize) -> &Buffer {
        &self.containers[container].buffer
    }

    pub(super) fn storage(&self, container: usize) -> &Storage {
        self.buffer(container).storage()
    }

    pub(super) fn gpus(&self) -> impl Iterator<Item = (Arc<Pool>, GpuFacts)> {
        self.gpus
            .iter()
            .map(|gpu| (Arc::clone(&gpu.pool), gpu.facts))
    }

    pub(super) fn pool(&self, gpu: usize) -> &Pool {
        &self.gpus[gpu].pool
    }

    pub(super) fn bytes_of(&self, operands: &[Operand]) -> usize {
        let sizes = operands
            .iter()
            .map(|operand| self.containers[operand.container].bytes);
        sizes.fold(0, usize::saturating_add)
    }

    /// When the last copy to the host of any of these inputs ends.
    pub(super) fn on_host_at(&self, operands: &[Operand]) -> f64 {
        let inputs = operands.iter().filter(|operand| operand.access.reads());
        inputs.fold(0.0, |last, it| {
            self.containers[it.container].downloaded_at.max(last)
        })
    }

    /// A copy under way holds the container's lock, so it cannot be pinned anywhere meanwhile.
    pub(super) fn is_on_gpu(&self, container: usize, gpu: usize, now: f64) -> bool {
        let Container {
            bytes, copied_at, ..
        } = self.containers[container];
        bytes == 0 || self.storage(container).is_valid_on(Some(gpu)) && copied_at <= now
    }

    /// Takes a step towards having a container on the host. Returns when to ask again, which is not
    /// after `now` if it is there.
    pub(super) fn fetch(&mut self, container: usize, now: f64) -> Result<f64> {
        if !self.storage(container).is_valid_on(None) {
            let free_at = self.free_at(container);
            if free_at > now {
                return Ok(free_at);
            }
            self.storage(container).prepare_host(Access::Read)?;
            self.time_copies(container, now);
        }
        Ok(self.containers[container].downloaded_at)
    }

    /// Takes a step towards having an operand pinned on a GPU.
    pub(super) fn stage(
        &mut self,
        operand: Operand,
        gpu: usize,
        pin: &mut Option<Pin>,
        now: f64,
    ) -> Result<Staging> {
        let (container, access) = (operand.container, operand.access);
        let Container {
            bytes, copied_at, ..
        } = self.containers[container];
        let mut until = copied_at;
        if pin.is_none() && bytes > 0 {
            if access.reads() && self.free_at(container) > now {
                return Ok(Staging::Until(self.free_at(container)));
            }
            let owner = self.buffer(container).owner();
            match self.gpus[gpu].pool.allocate(bytes, Some(owner), &|_| false) {
                Ok(fresh) if access.reads() => self.storage(container).fill(pin.insert(fresh))?,
                Ok(fresh) => *pin = Some(fresh),
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                    self.time_copies(container, now);
                    return Ok(Staging::LacksMemory);
                }
                Err(error) => return Err(error),
            }
            until = self.time_copies(container, now);
        }
        Ok(if until > now {
            Staging::Until(until)
        } else {
            Staging::Done
        })
    }

    /// The end of a call, where its GPU will have been given `due` predicted nanoseconds.
    pub(super) fn mark(&self, due: u64) -> Arc<Mark> {
        let origin = Origin {
            component: "simulation",
            variant: None,
            location: Location::caller(),
        };
        Arc::new(Mark::new(Arc::clone(&self.fence), 0, due, origin))
    }

    /// Notes that a call which ends at `end` has been launched.
    pub(super) fn commit(&mut self, operand: Operand, pin: &Pin, mark: &Arc<Mark>, end: f64) {
        let container = &mut self.containers[operand.container];
        container.buffer.storage().commit(pin, operand.access, mark);
        if operand.access.writes() {
            container.written_at = end;
        }
    }

    /// When a copy of it could start.
    fn free_at(&self, container: usize) -> f64 {
        let Container {
            written_at,
            copied_at,
            ..
        } = self.containers[container];
        match self.storage(container).unfinished_write() {
            Some(_) => written_at.max(copied_at),
            None => copied_at,
        }
    }

    /// Puts the copies that have just been made for `container`, evictions included, one after
    /// another on their links. Returns when the last ends.
    fn time_copies(&mut self, container: usize, now: f64) -> f64 {
        let mut end = now;
        for copy in self.copies.lock().drain(..) {
            let container = &mut self.containers[copy.container.unwrap_or(container)];
            let from = copy
                .from
                .map(|gpu| (self.gpus[gpu].out_at, self.gpus[gpu].facts));
            let to = copy
                .to
                .map(|gpu| (self.gpus[gpu].in_at, self.gpus[gpu].facts));
            let (mut start, mut seconds) = (end.max(container.copied_at), 0.0_f64);
            for (free_at, link) in from.into_iter().chain(to) {
                start = start.max(free_at);
                seconds = seconds.max(link.latency + container.bytes as f64 / link.bandwidth);
            }
            end = start + seconds;
            container.copied_at = end;
            if let Some(gpu) = copy.from {
                self.gpus[gpu].out_at = end;
            }
            match copy.to {
                Some(gpu) => self.gpus[gpu].in_at = end,
                None => container.downloaded_at = end,
            }
            self.bytes_moved = self.bytes_moved.saturating_add(container.bytes as u64);
        }
        end
    }
}
