//! Enqueuing work: what it comes after, and whether it races with anything else.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{fmt, mem};

use super::history::Use;
use super::memory::Allocation;
use super::reach::Suspicion;
use super::{Access, Address, Call, Clock, Fault, Machine, Place, StreamId};
use crate::error::{Error, Result};
use crate::report;
use crate::settings::SETTINGS;

/// A place in a stream, such as an event records.
#[derive(Clone, Default)]
pub struct Point {
    /// All the work before it.
    pub clock: Clock,
    /// The virtual time at which it is reached.
    pub nanoseconds: f64,
    /// The sort of the last work before it, if there is any.
    pub after: Option<Sort>,
}

impl Point {
    pub fn join(&mut self, other: &Self) {
        self.clock.join(&other.clock);
        self.nanoseconds = self.nanoseconds.max(other.nanoseconds);
        self.after = self.after.or(other.after);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Upload,
    Download,
    Copy,
    Peer,
    /// A kernel or a library routine.
    Kernel,
    Fill,
    Free,
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Upload => "upload",
            Self::Download => "download",
            Self::Copy => "copy",
            Self::Peer => "peer",
            Self::Kernel => "kernel",
            Self::Fill => "fill",
            Self::Free => "free",
        })
    }
}

pub struct Work {
    pub sort: Sort,
    pub name: Arc<str>,
    /// All the device memory and pinned memory that `run` touches.
    pub accesses: Vec<Access>,
    /// The threads of a kernel, or else the bytes.
    pub size: usize,
    pub run: Box<dyn FnOnce() -> Result<(), Failure> + Send>,
}

impl Work {
    fn nanoseconds(&self) -> f64 {
        let (latency, each) = match self.sort {
            Sort::Kernel => (3e3, 0.01),
            Sort::Upload | Sort::Download | Sort::Peer => (5e3, 0.05),
            Sort::Copy | Sort::Fill => (3e3, 0.002),
            Sort::Free => (0.0, 0.0),
        };
        (latency + each * self.size as f64) / SETTINGS.speed
    }
}

/// How running some work went wrong.
pub struct Failure {
    pub violation: Option<String>,
    /// The error that the device gives from now on.
    pub sticky: Option<Error>,
}

impl Failure {
    pub fn misuse(message: impl Into<String>) -> Self {
        Self {
            violation: Some(message.into()),
            sticky: None,
        }
    }
}

pub(super) struct Queued {
    pub work: Work,
    pub before: Clock,
    /// Its number among all work.
    pub ticket: u64,
}

pub struct Stream {
    pub device: usize,
    /// Whether it keeps in step with the device's default stream.
    blocking: bool,
    pub(super) queue: VecDeque<Queued>,
    /// The end of its last work.
    pub(super) end: Point,
    /// The events that its next work waits for. That work decides which kind of wait each is.
    waits: Vec<Point>,
    last_upload: u64,
    last_kernel: u64,
}

impl Stream {
    pub fn new(device: usize, blocking: bool) -> Self {
        Self {
            device,
            blocking,
            queue: VecDeque::new(),
            end: Point::default(),
            waits: Vec::new(),
            last_upload: 0,
            last_kernel: 0,
        }
    }

    pub fn wait_for(&mut self, point: Point) {
        self.waits.push(point);
    }
}

impl Machine {
    /// Where an event recorded on `stream` now would be.
    pub fn point(&self, stream: StreamId) -> Point {
        let mut point = self.implicit_order(stream);
        let ignored = SETTINGS.ignored_wait.as_deref().unwrap_or("");
        for wait in &self.streams[stream].waits {
            // An event must not put back an order that the next work may be denied.
            let is_ignored = |sort| ignored.starts_with(&format!("stream:{sort}:"));
            if !wait.after.is_some_and(is_ignored) {
                point.join(wait);
            }
        }
        point
    }

    /// The end of everything that was given to `device`.
    pub fn device_point(&self, device: usize) -> Point {
        let mut point = Point::default();
        for stream in self.streams.iter().filter(|stream| stream.device == device) {
            point.join(&stream.end);
        }
        point
    }

    /// What the next work on `stream` follows with no event.
    fn implicit_order(&self, stream: StreamId) -> Point {
        let Stream {
            device,
            blocking,
            ref end,
            ..
        } = self.streams[stream];
        let mut point = end.clone();
        if stream == device {
            let in_step = |other: &&Stream| other.blocking && other.device == device;
            for other in self.streams.iter().filter(in_step) {
                point.join(&other.end);
            }
        } else if blocking {
            point.join(&self.streams[device].end);
        }
        point
    }

    /// Where work of `sort` that is enqueued now starts.
    fn start(&mut self, stream: StreamId, sort: Sort) -> Point {
        let mut start = self.implicit_order(stream);
        start.clock.join(&self.awaited);
        for wait in mem::take(&mut self.streams[stream].waits) {
            if let Some(earlier) = wait.after
                && !start.clock.includes(&wait.clock)
                && !honour(format!("stream:{earlier}:{sort}"))
            {
                continue;
            }
            start.join(&wait);
        }
        start
    }

    /// Whether no unfinished work conflicts with `access`.
    pub fn is_idle(&mut self, access: Access) -> bool {
        let found = self.memory.find(access.address);
        found.is_none_or(|found| found.history.conflicts(access, &self.finished).count() == 0)
    }

    fn count(&mut self, stream: StreamId, work: &Work, before: &Clock) {
        let device = self.streams[stream].device;
        match work.sort {
            Sort::Kernel => {
                self.counts.launches[device] += 1;
                self.counts.compute_streams.insert(stream);
            }
            Sort::Fill | Sort::Free => {}
            sort => {
                let (count, bytes) = self.counts.copies.entry(sort).or_default();
                *count += 1;
                *bytes += work.size as u64;
            }
        }
        let overlaps = self.streams.iter().enumerate().any(|(id, other)| {
            let last = match work.sort {
                Sort::Upload => other.last_kernel,
                Sort::Kernel => other.last_upload,
                _ => 0,
            };
            other.device == device && last > before.get(id).max(self.finished.get(id))
        });
        self.counts.upload_overlaps += u64::from(overlaps);
    }
}

/// Notes a wait that orders something, and says whether to obey it.
pub(super) fn honour(kind: String) -> bool {
    let ignored = SETTINGS.ignored_wait.as_ref() == Some(&kind);
    report::wait(kind);
    !ignored
}

impl Call {
    /// Enqueues `work`, unless it would touch memory that it may not.
    pub fn enqueue(&mut self, stream: StreamId, mut work: Work) -> Result {
        work.accesses.retain(|access| access.bytes > 0);
        let device = self.streams[stream].device;
        for &access in &work.accesses {
            let problem = match self.memory.holding(access).map(|found| found.place) {
                Err(problem) => problem,
                Ok(Place::Device(other))
                    if work.sort == Sort::Kernel
                        && other != device
                        && !self.devices[device].peers.contains(&other) =>
                {
                    format!(
                        "runs on GPU {device}, and {} memory of GPU {other}",
                        access.verb()
                    )
                }
                Ok(_) => continue,
            };
            return Err(self.misuse(format_args!("`{}` {problem}", work.name)));
        }
        let may_be_refused = work.sort == Sort::Kernel || self.symbol.starts_with("cuMemcpy2D");
        if may_be_refused && self.strikes(Fault::Launch) {
            return Err(Error::LaunchRefused);
        }
        self.machine.accept(stream, work);
        Ok(())
    }

    /// Frees an allocation, at once or in the order of `stream`.
    pub fn free(&mut self, address: Address, stream: Option<StreamId>) -> Result {
        let found = self.memory.find(address);
        let found = found.filter(|found| found.whole.address == address && !found.freed);
        let Some(&mut Allocation { whole, place, .. }) = found else {
            return Err(self.misuse(format_args!("{address:#x} is not a live allocation")));
        };
        let release = move || {
            if place != Place::Registered {
                Allocation::discard(whole);
            }
            Ok(())
        };
        let work = Work {
            sort: Sort::Free,
            name: self.symbol.into(),
            accesses: vec![whole],
            size: whole.bytes,
            run: Box::new(release),
        };
        let machine = &mut *self.machine;
        match stream {
            Some(stream) => machine.accept(stream, work),
            None => {
                machine.check_races(&work, None, &machine.awaited.clone());
                let _ = (work.run)();
            }
        }
        match place {
            Place::Device(device) => machine.devices[device].bytes_in_use -= whole.bytes,
            Place::Registered => machine.memory.forget(address),
            Place::Pinned | Place::Managed => {}
        }
        if let Some(allocation) = machine.memory.find(address) {
            allocation.freed = true;
        }
        Ok(())
    }
}

impl Machine {
    fn accept(&mut self, id: StreamId, work: Work) {
        let start = self.start(id, work.sort);
        let position = start.clock.get(id) + 1;
        self.count(id, &work, &start.clock);
        self.check_races(&work, Some((id, position)), &start.clock);
        for &access in &work.accesses {
            if let Some(allocation) = self.memory.find(access.address) {
                let name = Arc::clone(&work.name);
                let new = Use {
                    access,
                    name,
                    stream: id,
                    position,
                };
                allocation.history.push(new, &self.awaited);
            }
        }

        let stream = &mut self.streams[id];
        match work.sort {
            Sort::Upload => stream.last_upload = position,
            Sort::Kernel => stream.last_kernel = position,
            _ => {}
        }
        stream.end = Point {
            clock: start.clock.clone(),
            nanoseconds: start.nanoseconds + work.nanoseconds(),
            after: Some(work.sort),
        };
        stream.end.clock.set(id, position);
        self.tickets += 1;
        stream.queue.push_back(Queued {
            work,
            before: start.clock,
            ticket: self.tickets,
        });
        self.run_some();
    }

    /// `place` is the work's stream and its number there, unless the host does it.
    fn check_races(&mut self, work: &Work, place: Option<(StreamId, u64)>, before: &Clock) {
        for &access in &work.accesses {
            let Some(allocation) = self.memory.find(access.address) else {
                continue;
            };
            for earlier in allocation.history.conflicts(access, before) {
                let actor = place.map_or("the host".into(), |(id, _)| format!("stream {id}"));
                let message = format!(
                    "race: `{}` on {actor} {} {} bytes at {:#x}, and nothing orders it after `{}` \
                     on stream {}, which {} them",
                    work.name,
                    access.verb(),
                    access.bytes,
                    access.address,
                    earlier.name,
                    earlier.stream,
                    earlier.access.verb(),
                );
                let earlier_place = Some((earlier.stream, earlier.position));
                let mut both = [(earlier.access, earlier_place), (access, place)];
                both.sort_by_key(|(access, _)| access.address);
                match both {
                    [(low, Some(kernel)), (high, _)]
                        if low.is_guess && low.address < high.address =>
                    {
                        self.suspicions.push(Suspicion {
                            kernel,
                            pointer: low.address,
                            contested: high.address,
                            message,
                        });
                    }
                    _ => {
                        report::violation(format_args!("{message}"));
                        break;
                    }
                }
            }
        }
    }
}
