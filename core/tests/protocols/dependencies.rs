//! Calls take effect in program order, each exactly once, with no race on the data.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use loom::cell::UnsafeCell;
use loom::thread;

use crate::check;
use crate::turns::Turns;

#[derive(Clone, Copy)]
struct Call {
    writes: bool,
    /// How many writers come before it.
    expects: usize,
}

impl crate::turns::Prefetch for Call {}

struct Buffer {
    turns: Turns<Call>,
    /// loom reports any two accesses that the protocol fails to order.
    writes: UnsafeCell<usize>,
    /// Not loom's, so that counting orders nothing.
    runs: AtomicUsize,
}

// SAFETY: that the turns order all uses of the cell is what is being checked.
unsafe impl Sync for Buffer {}

impl Buffer {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            turns: Turns::new(),
            writes: UnsafeCell::new(0),
            runs: AtomicUsize::new(0),
        })
    }

    fn touch(&self, call: Call) {
        // SAFETY: loom checks each access before it is made.
        let seen = unsafe {
            match call.writes {
                true => self.writes.with_mut(|writes| writes.replace(*writes + 1)),
                false => self.writes.with(|writes| *writes),
            }
        };
        assert_eq!(seen, call.expects);
        self.runs.fetch_add(1, Relaxed);
    }

    /// Runs a call that has its turn, and those that it makes ready.
    fn work(&self, first: Call) {
        let mut ready = vec![first];
        while let Some(call) = ready.pop() {
            self.touch(call);
            // SAFETY: it has its turn.
            unsafe { self.turns.give_up(call.writes, |next| ready.push(next)) };
        }
    }

    /// The same, but each call that it makes ready gets a thread as it is granted its turn.
    fn work_in_parallel(self: &Arc<Self>, call: Call) {
        self.touch(call);
        let mut workers = Vec::new();
        let start = |next| {
            let buffer = Arc::clone(self);
            workers.push(thread::spawn(move || buffer.work(next)));
        };
        // SAFETY: it has its turn.
        unsafe { self.turns.give_up(call.writes, start) };
        workers.into_iter().for_each(|it| it.join().unwrap());
    }

    /// Makes the calls in order. Each that is ready at once gets a thread.
    fn submit(self: &Arc<Self>, calls: &[Call], may_inline: bool) {
        let mut workers = Vec::new();
        for (index, &call) in calls.iter().enumerate() {
            if may_inline && index > 0 && self.turns.is_free(call.writes) {
                self.touch(call);
            } else if self.turns.take(call.writes, || call) {
                let buffer = Arc::clone(self);
                workers.push(thread::spawn(move || buffer.work(call)));
            }
        }
        workers
            .into_iter()
            .for_each(|worker| worker.join().unwrap());
    }
}

fn program(accesses: &str) -> Vec<Call> {
    let calls = accesses.char_indices().map(|(index, access)| Call {
        writes: access == 'W',
        expects: accesses[..index].matches('W').count(),
    });
    calls.collect()
}

fn check_program(accesses: &'static str, may_inline: bool) {
    check(3, move || {
        let buffer = Buffer::new();
        buffer.submit(&program(accesses), may_inline);
        assert_eq!(buffer.runs.load(Relaxed), accesses.len());
        assert!(buffer.turns.is_free(true));
    });
}

#[test]
fn queued_calls_keep_their_order() {
    for accesses in ["WWW", "WRW", "RRW", "RWR", "WRRW", "RWWR"] {
        check_program(accesses, false);
    }
}

#[test]
fn an_inline_call_needs_no_turn() {
    for accesses in ["WWW", "WRW", "RRW", "RWRW"] {
        check_program(accesses, true);
    }
}

#[test]
fn two_threads_may_submit_readers_behind_one_writer() {
    check(3, || {
        let buffer = Buffer::new();
        let [writer, reader] = program("WR")[..] else {
            unreachable!()
        };
        assert!(buffer.turns.take(true, || writer));
        let submitters = [(); 2].map(|()| {
            let buffer = Arc::clone(&buffer);
            thread::spawn(move || {
                if buffer.turns.take(false, || reader) {
                    buffer.work(reader);
                }
            })
        });
        buffer.work(writer);
        submitters
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert_eq!(buffer.runs.load(Relaxed), 3);
        assert!(buffer.turns.is_free(true));
    });
}

#[test]
fn a_turn_may_end_while_others_are_being_granted() {
    for (first, later) in [("WRRW", ""), ("WRR", "W"), ("WRR", "RW"), ("WW", "WR")] {
        check(2, move || {
            let (buffer, calls) = (Buffer::new(), program(&format!("{first}{later}")));
            let (queued, later) = calls.split_at(first.len());
            let has_turn = |&call: &Call| buffer.turns.take(call.writes, || call);
            assert_eq!(queued.iter().filter(|call| has_turn(call)).count(), 1);
            let (shared, call) = (Arc::clone(&buffer), calls[0]);
            let worker = thread::spawn(move || shared.work_in_parallel(call));
            for &call in later.iter().filter(|call| has_turn(call)) {
                buffer.work(call);
            }
            worker.join().unwrap();
            assert_eq!(buffer.runs.load(Relaxed), calls.len());
            assert!(buffer.turns.is_free(true) && !buffer.turns.has_line());
        });
    }
}
