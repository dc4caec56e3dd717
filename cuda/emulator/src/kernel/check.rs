//! Checks each load and store of a launch: that it is inside a buffer, and races with no other.

use std::cell::RefCell;

use super::launch::volume;
use super::mistake::{Missed, Mistake, Region, Step};
use super::module::BlockMemory;
use super::order::Order;
use super::shadow::{Record, Shadow, Use};
use super::{DEFAULT_SHARED_BYTES, MOST_SHARED_BYTES, Shape};
use crate::machine::{self, Access, Address};

/// How far past a buffer an access is still blamed on that buffer.
const NEAR: Address = 1024;

pub struct Checker {
    pub order: Order,
    image: Access,
    static_shared: Access,
    dynamic_shared: Access,
    /// The allocations that the launch has used so far.
    buffers: Vec<Access>,
    pub global: Shadow,
    shared: Shadow,
    /// The running thread's writes that race with another write, and the bytes that they replace.
    /// Threads may all store one value, but a check comes before its store, so these wait.
    rewrites: Vec<(Address, Vec<u8>, Mistake)>,
    /// The first one.
    mistake: Option<Mistake>,
}

/// Says whether the running thread may go on. It may after a race, which harms no other memory.
pub extern "C" fn check(
    checker: &RefCell<Checker>,
    address: Address,
    bytes: usize,
    kind: Use,
    caller: Address,
) -> bool {
    let mut checker = checker.borrow_mut();
    if kind == Use::Fence {
        checker.order.fence();
        return true;
    }
    let access = Access::new(address, bytes, matches!(kind, Use::Write | Use::Atomic));
    let record = Record {
        stamp: checker.order.stamp(),
        code: (caller - checker.image.address) as u32,
    };
    bytes == 0 || checker.check(access, Step { kind, record })
}

impl Checker {
    pub fn new(memory: &BlockMemory, shape: &Shape) -> Self {
        let range = |(start, bytes)| Access::new(start, bytes, true);
        Self {
            order: Order::new(volume(shape.block)),
            image: range(memory.image),
            static_shared: range(memory.static_shared),
            dynamic_shared: range((memory.dynamic_shared, shape.shared_bytes as usize)),
            buffers: Vec::new(),
            global: Shadow::default(),
            shared: Shadow::default(),
            rewrites: Vec::new(),
            mistake: None,
        }
    }

    pub fn start_block(&mut self) {
        self.order.start_block();
        self.shared.clear();
    }

    pub fn thread_stopped(&mut self) {
        for (address, old, race) in self.rewrites.drain(..) {
            // SAFETY: the range was checked, and no thread is running.
            if unsafe { machine::read::<u8>(address, old.len()) } != old {
                self.mistake.get_or_insert(race);
            }
        }
    }

    pub fn take_mistake(&mut self) -> Option<Mistake> {
        self.mistake.take()
    }

    fn check(&mut self, access: Access, step: Step) -> bool {
        let region = match self.region(access) {
            Ok(region) => region,
            Err(missed) => {
                // It explains the wrong results that follow better than an earlier race does.
                self.mistake = Some(Mistake::Outside {
                    missed,
                    access,
                    step,
                });
                return false;
            }
        };
        if matches!(step.kind, Use::Atomic | Use::VolatileRead) {
            self.order.read_flag(access.address);
        }
        if step.kind == Use::Atomic {
            self.order.write_flag(access.address);
        }
        let shadow = match region {
            Region::Shared => &mut self.shared,
            Region::Buffer(_) | Region::Variable => &mut self.global,
        };
        shadow.visit(access, |Access { address, bytes, .. }, history| {
            let Some((kind, record)) = history.add(step.kind, step.record, &self.order) else {
                return;
            };
            let steps = [Step { kind, record }, step];
            let race = Mistake::Race {
                region,
                address,
                steps,
            };
            if kind == Use::Write && step.kind == Use::Write {
                // SAFETY: the range was checked, and its thread is in this function.
                let old = unsafe { machine::read(address, bytes) };
                self.rewrites.push((address, old, race));
            } else {
                self.mistake.get_or_insert(race);
            }
        });
        true
    }

    /// The memory that holds all of `access`, or else what it is just outside of.
    #[inline]
    fn region(&mut self, access: Access) -> Result<Region, Missed> {
        let holds = |range: &Access| range.contains(access);
        if let Some(&buffer) = self.buffers.iter().find(|buffer| holds(buffer)) {
            return Ok(Region::Buffer(buffer));
        }
        if holds(&self.static_shared) || holds(&self.dynamic_shared) {
            return Ok(Region::Shared);
        }
        let Access { address, .. } = access;
        if address.wrapping_sub(self.dynamic_shared.address) <= MOST_SHARED_BYTES.into() {
            return Err(Missed::DynamicShared(self.dynamic_shared));
        }
        if holds(&self.image) {
            return Ok(Region::Variable);
        }
        if let Some(buffer) = machine::allocation_at(address).filter(holds) {
            self.buffers.push(buffer);
            return Ok(Region::Buffer(buffer));
        }
        Err(self.nearest(address))
    }

    #[cold]
    fn nearest(&self, address: Address) -> Missed {
        let (start, bytes) = (self.static_shared.address, self.static_shared.bytes);
        let from_shared = address.abs_diff(address.clamp(start, start + bytes as Address));
        let around = (0..=NEAR.min(from_shared))
            .flat_map(|by| [address.wrapping_sub(by), address.wrapping_add(by)]);
        // The block always has one byte, by which it is found.
        let is_near_shared = bytes > 1 && from_shared <= DEFAULT_SHARED_BYTES.into();
        match around.filter_map(machine::allocation_at).next() {
            Some(buffer) => Missed::Buffer(buffer),
            None if is_near_shared => Missed::StaticShared,
            None => Missed::Everything,
        }
    }
}
