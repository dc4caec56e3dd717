//! Gets a call's operands onto a GPU, and keeps them there.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::device::{Address, Reclaim};
use crate::memory::{Buffer, Fit, Mark, Pin, Scratch};
use crate::schedule::{GpuState, Job};
use crate::variant::{Access, Processor};
use crate::{ErrorKind, Result};

/// One buffer that a function is lent.
#[derive(Clone, Copy)]
pub struct Lent<'a> {
    /// The buffer.
    pub buffer: &'a Buffer,
    /// What the function does to it.
    pub access: Access,
    /// Whose memory the function wants it in.
    pub memory: Processor,
}

/// A GPU's memory, and who is using it.
pub(super) struct Memory {
    pub(super) state: GpuState,
    /// Held by the one thread that may wait for memory while it holds some.
    pub(super) reserver: Mutex<()>,
    pub(super) users: Mutex<Users>,
}

#[derive(Default)]
pub(super) struct Users {
    /// How many calls hold pins.
    staged: usize,
    /// How many calls want the memory to themselves.
    reservations: usize,
}

/// The distinct operands of one call, some of them pinned.
pub(super) struct Staged {
    memory: &'static Memory,
    /// Sorted by buffer, so that a long list of them is searched quickly.
    on_device: SmallVec<[Operand; 4]>,
    on_host: Vec<(Buffer, Access)>,
    /// All that is left of `on_device` once the call is launched.
    launched: SmallVec<[Pin; 4]>,
    /// Whether it is among the GPU's `staged`.
    is_counted: bool,
}

struct Operand {
    buffer: Buffer,
    access: Access,
    /// An empty buffer never has one.
    pin: Option<Pin>,
}

impl Staged {
    pub(super) fn of_job(memory: &'static Memory, job: &mut Job) -> Self {
        let mut staged = Self::empty(memory);
        job.operands(|buffer, access, wanted| staged.add(buffer, access, wanted == Processor::Gpu));
        staged.sorted()
    }

    pub(super) fn of_lent(memory: &'static Memory, operands: &[Lent<'_>]) -> Self {
        let mut staged = Self::empty(memory);
        for lent in operands {
            staged.add(lent.buffer, lent.access, lent.memory == Processor::Gpu);
        }
        staged.sorted()
    }

    pub(super) fn address(&self, buffer: &Buffer) -> Option<Address> {
        if buffer.size() == 0 {
            return Some(0);
        }
        let key = |operand: &Operand| operand.buffer.identity();
        let found = self.on_device.binary_search_by_key(&buffer.identity(), key);
        self.on_device[found.ok()?].pin.as_ref().map(Pin::address)
    }

    /// Pins everything, if that takes no copy and no allocation. Otherwise it pins nothing, since
    /// a call that waits for memory while it holds some could wait for ever.
    pub(super) fn pin_if_resident(&mut self) -> bool {
        let pool = &self.memory.state.pool;
        let is_here = |operand: &Operand| operand.buffer.is_valid_on(Some(pool.index));
        let is_on_host =
            |(buffer, access): &(Buffer, Access)| !access.reads() || buffer.is_readable_on_host();
        if !self.on_device.iter().all(is_here) || !self.on_host.iter().all(is_on_host) {
            return false;
        }
        let is_reserved = self.count();
        if !is_reserved {
            self.pin_resident();
        }
        let all_pinned = !is_reserved && self.on_device.iter().all(|operand| operand.pin.is_some());
        if !all_pinned {
            self.unpin();
        }
        all_pinned
    }

    /// Pins everything, evicting, waiting for memory and copying as need be.
    pub(super) fn pin_all(&mut self) -> Result<()> {
        for (buffer, _) in self.on_host.iter().filter(|(_, access)| access.reads()) {
            buffer.storage().prepare_host(Access::Read)?;
        }
        let _reserver = self.memory.reserver.lock();
        let mut outcome = self.pin_as(Fit::Near);
        if self.is_cramped(&outcome) {
            outcome = self.pin_anew();
        }
        if self.is_cramped(&outcome) {
            // Another call holds a block that an operand is only a part of.
            self.unpin();
            outcome = self.memory.alone(|| self.pin_anew());
        }
        outcome.inspect_err(|_| self.unpin())
    }

    /// Makes the pinned operands take no more memory than their sizes.
    pub(super) fn shed_excess(&mut self) -> Result<()> {
        if !self.has_excess() {
            return Ok(());
        }
        // Whoever has the lock may be waiting for these pins.
        self.unpin();
        let _reserver = self.memory.reserver.lock();
        self.pin_anew().inspect_err(|_| self.unpin())
    }

    /// Lets go of the buffers after the launch, so that the memory of one that the program has
    /// dropped is known to be on its way back.
    pub(super) fn keep_only_pins(&mut self) {
        let pins = self.on_device.drain(..).filter_map(|operand| operand.pin);
        self.launched = pins.collect();
    }

    /// Memory for the running variant. It waits only for calls that will finish without it.
    pub(super) fn scratch(
        &self,
        scratch: &Scratch,
        bytes: usize,
        along_stream: bool,
    ) -> Result<(Address, bool)> {
        let gpu = &self.memory.state;
        scratch.take(&gpu.pool, bytes, along_stream, &|_| gpu.in_flight() > 0)
    }

    /// See [`Environment::derived`](crate::Environment::derived).
    pub(super) fn derived(
        &self,
        address: Address,
        bytes: usize,
        fill: &dyn Fn(Address) -> Result<()>,
    ) -> Result<Address> {
        let gpu = &self.memory.state;
        let operand = self.pinned().find(|(_, pin)| pin.address() == address);
        let (_, pin) = operand.expect("the address is an operand's");
        pin.derived(|| {
            let derived = gpu.pool.allocate(bytes, None, &|_| gpu.in_flight() > 0)?;
            fill(derived.address()).map(|()| derived)
        })
    }

    /// Gets the operands that the variant wants on the host ready. Those it reads are there.
    pub(super) fn prepare_host(&self) -> Result<()> {
        let mut operands = self.on_host.iter();
        operands.try_for_each(|(buffer, access)| buffer.storage().prepare_host(*access))
    }

    /// Whether a variant that has been entered could have changed values that the next one needs.
    pub(super) fn updates_on_host(&self) -> bool {
        self.on_host
            .iter()
            .any(|(_, access)| *access == Access::ReadWrite)
    }

    /// For each stream, the last unfinished work that this call must follow.
    pub(super) fn hazards(&self) -> SmallVec<[Arc<Mark>; 4]> {
        let mut last = SmallVec::<[Arc<Mark>; 4]>::new();
        for (operand, pin) in self.pinned() {
            operand
                .buffer
                .storage()
                .hazards(pin, operand.access, |mark| {
                    match last.iter_mut().find(|known| known.stream == mark.stream) {
                        Some(known) if known.due < mark.due => *known = Arc::clone(mark),
                        Some(_) => {}
                        None => last.push(Arc::clone(mark)),
                    }
                });
        }
        last
    }

    /// Notes the work that has been enqueued, up to `mark`. After a failure a write counts as a
    /// read: it leaves no contents, but still uses the memory.
    pub(super) fn commit(&self, mark: &Arc<Mark>, succeeded: bool) {
        for (operand, pin) in self.pinned() {
            let access = if succeeded {
                operand.access
            } else {
                Access::Read
            };
            operand.buffer.storage().commit(pin, access, mark);
        }
    }

    fn empty(memory: &'static Memory) -> Self {
        Self {
            memory,
            on_device: SmallVec::new(),
            on_host: Vec::new(),
            launched: SmallVec::new(),
            is_counted: false,
        }
    }

    fn add(&mut self, buffer: &Buffer, access: Access, on_device: bool) {
        let buffer = buffer.clone();
        // An empty buffer stays on the host, where a write clears its poison as any other's.
        if on_device && buffer.size() > 0 {
            let pin = None;
            self.on_device.push(Operand {
                buffer,
                access,
                pin,
            });
        } else if buffer.size() > 0 || !access.reads() {
            self.on_host.push((buffer, access));
        }
    }

    /// A buffer that is passed twice is only read.
    fn sorted(mut self) -> Self {
        self.on_device
            .sort_by_key(|operand| operand.buffer.identity());
        self.on_device
            .dedup_by_key(|operand| operand.buffer.identity());
        self
    }

    fn pinned(&self) -> impl Iterator<Item = (&Operand, &Pin)> {
        let operands = self.on_device.iter();
        operands.filter_map(|operand| Some((operand, operand.pin.as_ref()?)))
    }

    fn has_excess(&self) -> bool {
        let mut pinned = self.pinned();
        pinned.any(|(operand, pin)| pin.bytes() > operand.buffer.size())
    }

    /// Whether blocks of the operands' exact sizes might mend `outcome`.
    fn is_cramped(&self, outcome: &Result<()>) -> bool {
        matches!(outcome, Err(error) if error.kind() == ErrorKind::OutOfMemory) && self.has_excess()
    }

    /// The caller holds the reserver.
    fn pin_as(&mut self, fit: Fit) -> Result<()> {
        self.count();
        // First what is here, so that none of it is evicted to make room for the rest.
        self.pin_resident();
        self.pin_incomplete()?;
        for index in 0..self.on_device.len() {
            let Operand {
                buffer,
                access,
                pin: None,
            } = &self.on_device[index]
            else {
                continue;
            };
            let others_hold_any =
                |in_use| in_use > Pin::bytes_of(self.pinned().map(|(_, pin)| pin));
            let (pool, owner) = (&self.memory.state.pool, Some(buffer.owner()));
            let pin = pool.allocate_as(fit, buffer.size(), owner, &others_hold_any)?;
            if access.reads() {
                buffer.storage().fill(&pin)?;
            }
            self.on_device[index].pin = Some(pin);
        }
        Ok(())
    }

    /// Evicts all that is idle, the operands too, and pins them in blocks of their exact sizes.
    fn pin_anew(&mut self) -> Result<()> {
        self.unpin();
        self.memory.state.pool.release(usize::MAX);
        self.pin_as(Fit::Exact)
    }

    fn pin_resident(&mut self) {
        for operand in &mut self.on_device {
            operand.pin = operand.buffer.storage().pin(&self.memory.state.pool);
        }
    }

    /// Pins the inputs that are here but for some ranges, and copies those in.
    fn pin_incomplete(&mut self) -> Result<()> {
        let is_lacking = |it: &&mut Operand| it.pin.is_none() && it.access.reads();
        for operand in self.on_device.iter_mut().filter(is_lacking) {
            let storage = operand.buffer.storage();
            if let Some(pin) = storage.pin_incomplete(&self.memory.state.pool) {
                storage.fill(&pin)?;
                operand.pin = Some(pin);
            }
        }
        Ok(())
    }

    /// Returns whether another call wants the memory to itself.
    fn count(&mut self) -> bool {
        let mut users = self.memory.users.lock();
        users.staged += usize::from(!std::mem::replace(&mut self.is_counted, true));
        users.reservations > 0
    }

    fn unpin(&mut self) {
        self.launched.clear();
        self.on_device
            .iter_mut()
            .for_each(|operand| operand.pin = None);
        let is_last = std::mem::take(&mut self.is_counted) && {
            let mut users = self.memory.users.lock();
            users.staged -= 1;
            users.staged == 0
        };
        if is_last {
            self.memory.state.pool.wake();
        }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.unpin();
    }
}

impl Memory {
    /// Runs `code` once no other call holds memory, and lets none take any meanwhile. The caller
    /// holds none.
    pub(super) fn alone<R>(&self, code: impl FnOnce() -> R) -> R {
        self.users.lock().reservations += 1;
        self.state.pool.wait_until(|| self.users.lock().staged == 0);
        let result = code();
        self.users.lock().reservations -= 1;
        result
    }
}
