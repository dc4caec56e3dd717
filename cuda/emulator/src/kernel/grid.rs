//! Runs a launch: one block after another, with a fiber for each thread.
//!
//! A thread runs until it ends or has to wait, and each warp gets as far as it can before the next
//! one starts. That puts threads as far apart as barriers allow, so a missing one shows, in one of
//! the two orders at least.

use std::cell::RefCell;
use std::ffi::c_void;
use std::{mem, ptr};

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use parking_lot::Mutex;

use super::check::{self, Checker};
use super::launch::{coordinates, volume};
use super::module::BlockMemory;
use super::thread::{self, Fiber, Reason, Registers, Stop, Thread, crash};
use super::{Argument, Kernel, Shape, WARP};
use crate::error::Error;
use crate::machine::{self, Address, Failure, POISON};

const STACK_BYTES: usize = 128 << 10;

static STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

struct Warp {
    /// The lanes that have not ended.
    live: u32,
    received: [u64; WARP],
}

struct Block<'a> {
    kernel: &'a Kernel,
    shape: &'a Shape,
    arguments: Vec<*const c_void>,
    memory: BlockMemory,
    checker: &'a RefCell<Checker>,
    stacks: &'a mut Vec<DefaultStack>,
    place: [u32; 3],
    threads: Vec<Thread>,
    stack_tops: Vec<Address>,
    warps: Vec<Warp>,
}

pub fn run(kernel: &Kernel, shape: &Shape, arguments: &[Argument]) -> Result<(), Failure> {
    let memory = kernel.memory();
    let checker = RefCell::new(Checker::new(&memory, shape));
    let mut block = Block {
        kernel,
        shape,
        arguments: arguments.iter().map(Argument::as_ptr).collect(),
        memory,
        checker: &checker,
        stacks: &mut STACKS.lock(),
        place: [0; 3],
        threads: Vec::new(),
        stack_tops: vec![0; volume(shape.block)],
        warps: Vec::new(),
    };
    let mut places = shape.in_order(volume(shape.grid));
    let ended = places.try_for_each(|index| block.run(coordinates(index, shape.grid)));
    machine::note_touched(checker.borrow().global.runs());
    let Some(mistake) = checker.borrow_mut().take_mistake() else {
        return ended;
    };
    Err(Failure {
        violation: Some(mistake.describe(&kernel.file, shape)),
        sticky: ended.err().and_then(|failure| failure.sticky),
    })
}

impl Block<'_> {
    fn run(&mut self, place: [u32; 3]) -> Result<(), Failure> {
        let count = volume(self.shape.block);
        self.place = place;
        self.threads.clear();
        self.threads.resize_with(count, || Thread::New);
        self.warps.clear();
        self.warps
            .extend((0..count).step_by(WARP).map(|first| Warp {
                live: u32::MAX >> (first + WARP).saturating_sub(count),
                received: [0; WARP],
            }));
        let BlockMemory {
            dynamic_shared,
            static_shared: (start, bytes),
            ..
        } = self.memory;
        // SAFETY: both are the module's, no thread of it is running, and the first has the room.
        unsafe {
            machine::fill(dynamic_shared, self.shape.shared_bytes as usize, POISON);
            machine::fill(start, bytes, POISON);
        }
        self.checker.borrow_mut().start_block();

        while self.warps.iter().any(|warp| warp.live != 0) {
            for warp in self.shape.in_order(self.warps.len()) {
                self.run_warp(warp)?;
            }
            self.pass_barrier()?;
        }
        Ok(())
    }

    fn run_warp(&mut self, warp: usize) -> Result<(), Failure> {
        let first = warp * WARP;
        let lanes = WARP.min(self.threads.len() - first);
        loop {
            for lane in self.shape.in_order(lanes) {
                self.resume(first + lane)?;
            }
            let Warp { live, received } = &mut self.warps[warp];
            match exchange(&mut self.threads[first..first + lanes], *live, received) {
                Some(stop) if stop.reason == Reason::SyncWarp => {
                    self.checker.borrow_mut().order.sync_warp(warp, stop.mask);
                }
                Some(_) => {}
                None => return Ok(()),
            }
        }
    }

    /// Runs a thread, if it can run, until it stops.
    fn resume(&mut self, index: usize) -> Result<(), Failure> {
        let mut fiber = match mem::replace(&mut self.threads[index], Thread::Ended) {
            Thread::New => self.start(index),
            Thread::Ready(fiber) => fiber,
            other => {
                self.threads[index] = other;
                return Ok(());
            }
        };
        let (warp, lane) = (&mut self.warps[index / WARP], index % WARP);
        let registers = Registers {
            thread: coordinates(index, self.shape.block),
            block: self.place,
            block_size: self.shape.block,
            grid_size: self.shape.grid,
            lane: lane as u32,
            received: &warp.received,
            // A fiber sets this when it starts, and again when `stop` returns.
            fiber: ptr::null(),
            stop: thread::stop,
            stack_top: self.stack_tops[index],
            stack_bytes: STACK_BYTES,
            checker: self.checker,
            check: check::check,
        };
        // SAFETY: they are the module's, and no thread of it is running.
        unsafe { self.memory.registers.write(registers) };
        self.checker.borrow_mut().order.switch_to(index);
        let result = fiber.resume(());
        self.checker.borrow_mut().thread_stopped();
        match result {
            CoroutineResult::Return(()) => {
                warp.live &= !(1 << lane);
                self.stacks.push(fiber.into_stack());
                Ok(())
            }
            CoroutineResult::Yield(stop) => {
                self.threads[index] = Thread::Waiting(fiber, stop);
                stop.check(lane)
            }
        }
    }

    fn start(&mut self, index: usize) -> Fiber {
        let new_stack = || DefaultStack::new(STACK_BYTES).expect("memory for a stack");
        let stack = self.stacks.pop().unwrap_or_else(new_stack);
        self.stack_tops[index] = stack.base().get() as Address;
        let (thread, registers) = (self.kernel.thread, self.memory.registers);
        let arguments = self.arguments.as_ptr();
        Coroutine::with_stack(stack, move |fiber: &Yielder<(), Stop>, ()| {
            // SAFETY: the arguments outlive the fiber. Whoever launched the kernel vouches for it.
            unsafe {
                (*registers).fiber = fiber;
                thread(arguments);
            }
        })
    }

    /// Lets all threads on, now that none can run.
    fn pass_barrier(&mut self) -> Result<(), Failure> {
        let mut count = 0;
        for thread in &self.threads {
            match thread {
                Thread::Waiting(_, stop) if stop.reason == Reason::Barrier => count += stop.value,
                Thread::Waiting(..) => {
                    return Err(crash(
                        "hangs: a warp waits for lanes that never join it",
                        Error::LaunchFailed,
                    ));
                }
                _ => {}
            }
        }
        self.threads.iter_mut().for_each(Thread::wake);
        self.warps
            .iter_mut()
            .for_each(|warp| warp.received[0] = count);
        self.checker.borrow_mut().order.pass_barrier();
        Ok(())
    }
}

/// Completes one exchange for which all the lanes have arrived, and returns it.
fn exchange(lanes: &mut [Thread], live: u32, received: &mut [u64; WARP]) -> Option<Stop> {
    let members = |mask: u32| (0..WARP).filter(move |lane| mask & live & (1 << lane) != 0);
    let offer = |thread: &Thread| match thread {
        Thread::Waiting(_, stop) if stop.reason != Reason::Barrier => Some(*stop),
        _ => None,
    };
    let has_arrived = |lane: usize, at: &Stop| {
        offer(&lanes[lane]).is_some_and(|stop| (stop.reason, stop.mask) == (at.reason, at.mask))
    };
    let mut stops = lanes.iter().filter_map(offer);
    let stop = stops.find(|stop| members(stop.mask).all(|lane| has_arrived(lane, stop)))?;
    *received = [u64::from_ne_bytes([POISON; 8]); WARP];
    for lane in members(stop.mask) {
        received[lane] = offer(&lanes[lane]).expect("it has arrived").value;
        lanes[lane].wake();
    }
    Some(stop)
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        for thread in &mut self.threads {
            if let Thread::Ready(fiber) | Thread::Waiting(fiber, _) = thread {
                // SAFETY: nothing on a kernel's stack needs to be dropped.
                unsafe { fiber.force_reset() };
            }
        }
    }
}
