//! Components that run a closure, and signals to order them by.

use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Poll, Waker};

use testkit::Isolated;
use variflow::prelude::*;

pub type Code = Arc<dyn Fn() + Send + Sync>;

pub fn code(code: impl Fn() + Send + Sync + 'static) -> Code {
    Arc::new(code)
}

pub fn with_cores(cores: usize) -> Isolated {
    Isolated::new().env("VARIFLOW_CORES", cores.to_string())
}

/// A process in which a call never runs as it is made, so that it may block until its maker lets it go.
pub fn without_inlining(cores: usize) -> Isolated {
    with_cores(cores).env("VARIFLOW_INLINE", "0")
}

/// Runs `code`, and then adds one to `count`.
#[component]
pub fn after(code: Code, count: &mut Scalar<u64>) {
    #[variant]
    #[flow(NA, RW)]
    fn serial(code: &Code, count: &mut u64) {
        code();
        *count += 1;
    }
}

/// Runs `code`, and then returns the value.
#[component]
pub fn look(code: Code, value: &Scalar<u64>) -> u64 {
    #[variant]
    #[flow(NA, R)]
    fn serial(code: &Code, value: &u64) -> u64 {
        code();
        *value
    }
}

#[component]
pub fn add(x: &Scalar<u64>, y: &mut Scalar<u64>) {
    #[variant]
    #[flow(R, RW)]
    fn serial(x: &u64, y: &mut u64) {
        *y += x;
    }
}

#[component]
pub fn assign(value: u64, y: &mut Scalar<u64>) {
    #[variant]
    #[flow(NA, W)]
    fn serial(value: u64, y: &mut u64) {
        *y = value;
    }
}

/// Opens once, for everyone.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn wait(&self) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |open| !*open));
    }
}

/// Makes a call on `count` that has started, and goes on until the gate is opened.
pub fn hold(count: &mut Scalar<u64>) -> Gate {
    #[component]
    fn held(started: Gate, gate: Gate, count: &mut Scalar<u64>) {
        #[variant(parallel)]
        #[flow(NA, NA, RW)]
        fn never_inline(started: &Gate, gate: &Gate, count: &mut u64) {
            started.open();
            gate.wait();
            *count += 1;
        }
    }

    let (started, gate) = (Gate::default(), Gate::default());
    held(started.clone(), gate.clone(), count);
    started.wait();
    gate
}

/// Makes a serial call that has started, and keeps one worker until the gate is opened.
pub fn occupy(priority: i32) -> (Gate, Task) {
    let (started, gate) = (Gate::default(), Gate::default());
    let (starting, end) = (started.clone(), gate.clone());
    let body = code(move || {
        starting.open();
        end.wait();
    });
    let task = after::call(body, &mut Scalar::new(0))
        .priority(priority)
        .submit();
    started.wait();
    (gate, task)
}

pub fn thread_name() -> String {
    std::thread::current().name().unwrap_or_default().into()
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(future)
}

pub fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut std::task::Context::from_waker(Waker::noop()))
}

/// The number of threads in this process.
#[cfg(target_os = "linux")]
pub fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}
