//! Joining and leaving, the progress thread, and the end of a job that has failed.
//!
//! Leaving is a call like any other, so a rank that leaves early has made a different call. After a
//! failure every wait for another rank ends with the error. The program has a moment to report it,
//! and then the job is aborted, whatever the program does.

use std::panic::Location;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use variflow_core::engine::remote::{self, Answer, Share};
use variflow_core::error::warn;
use variflow_core::{Error, Result};

use crate::cluster_error;
use crate::collective::Collective;
use crate::journal::LEAVING;
use crate::link::Order;
use crate::mpi::{self, Launcher, Library};
use crate::node::{Node, PAUSE};
use crate::router::Router;
use crate::share::Greeting;

/// While a core is free and a message is expected, the progress thread polls for this long before it
/// takes naps. It yields between polls, and is briefer where ranks outnumber cores.
const SPIN: Duration = Duration::from_millis(2);
const CROWDED_SPIN: Duration = Duration::from_micros(100);

/// A nap is an eighth of the time since anything happened, within these.
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// A program that makes so many calls during one nap is taken to have more to make.
const WALK: u64 = 256;

/// How often the neighbours are told of new calls, however few.
const MARK_PERIOD: Duration = Duration::from_millis(50);

/// How long a program may go on after a failure.
const GRACE: Duration = Duration::from_secs(3);

/// How long a rank that is exiting leaves the others to report a failure, or its own calls to end.
const EXIT_GRACE: Duration = Duration::from_secs(1);

/// How long an MPI that is known to hang at its end is given. Others may have a profile to write.
const FINALIZE_LIMIT: Duration = Duration::from_secs(60);

/// The node, the process that it belongs to, and where that joined.
static JOINED: OnceLock<(&Node, u32, &Location<'_>)> = OnceLock::new();

static IS_LEAVING: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static MAY_CLOSE: AtomicBool = AtomicBool::new(false);
static IS_ABORTING: AtomicBool = AtomicBool::new(false);

/// `None` if the process is alone.
pub(crate) fn join(location: &'static Location<'static>) -> Result<Option<&'static Node>> {
    if JOINED.get().is_some() {
        return Err(cluster_error(
            "a process cannot join again after it has left",
        ));
    }
    let launcher = Launcher::detect();
    let Some(library) = Library::find(launcher.as_ref())? else {
        return Ok(None);
    };
    let (greeting, (started, has_started)) = (Greeting::new(), mpsc::channel());
    let (go, may_go) = mpsc::channel();
    // MPI must be finalised by the thread that initialised it.
    let serve = move || {
        let node = mpi::start(&library, launcher.as_ref()).and_then(|mut mpi| {
            let shares = greeting.exchange(&mut *mpi)?;
            Ok((Node::new(mpi), shares))
        });
        let _ = started.send(node.clone());
        if let (Ok((node, _)), Ok(is_crowded)) = (node, may_go.recv()) {
            serve(node, if is_crowded { CROWDED_SPIN } else { SPIN });
        }
    };
    remote::spawn("variflow MPI", serve)?;
    let stopped = |_| cluster_error("the thread that starts MPI has stopped");
    let (node, [cores, gpus]): (_, [Share; 2]) = has_started.recv().map_err(stopped)??;

    let is_crowded = cores.sharers > remote::allowed_cores().len();
    remote::join(
        Box::leak(Box::new(Router(node))),
        (node.rank, node.size),
        cores,
        gpus,
    );
    JOINED.get_or_init(|| (node, std::process::id(), location));
    // SAFETY: the handler is a plain function that does not unwind.
    unsafe { libc::atexit(on_exit) };
    let _ = go.send(is_crowded);
    Ok(Some(node))
}

/// The body of the progress thread.
fn serve(node: &'static Node, spin: Duration) {
    /// Other ranks would wait for good.
    struct AbortOnPanic(&'static Node);
    impl Drop for AbortOnPanic {
        fn drop(&mut self) {
            if std::thread::panicking() {
                abort(self.0, &cluster_error("its progress thread panicked"));
            }
        }
    }

    let _guard = AbortOnPanic(node);
    remote::keep_to_share();
    let (mut active_at, mut marked_at) = (Instant::now(), Instant::now());
    let mut calls = 0;
    while !MAY_CLOSE.load(SeqCst) {
        let has_moved = node.serve();
        let now = Instant::now();
        if has_moved || node.is_woken.load(Relaxed) && node.is_woken.swap(false, Relaxed) {
            active_at = now;
        }
        if now - marked_at >= MARK_PERIOD {
            marked_at = now;
            node.mark();
            node.progress();
        }
        if let Some((error, since)) = node.failure.get()
            && now.duration_since(*since)
                >= if IS_EXITING.load(SeqCst) {
                    EXIT_GRACE
                } else {
                    GRACE
                }
        {
            abort(node, error);
        }
        let calm = now - active_at;
        let is_walking = remote::calls() >= std::mem::replace(&mut calls, remote::calls()) + WALK;
        if is_walking && !node.is_expecting.load(Relaxed) {
            // Each waking would interrupt the program, which polls whenever it sends a mark.
            std::thread::park_timeout(LONGEST_NAP);
        } else if node.is_busy() {
            // The workers poll between their calls, and the first to run out of them wakes this thread.
            std::thread::park_timeout(LONGEST_NAP);
        } else if calm < spin && node.is_expecting.load(Relaxed) {
            std::thread::yield_now();
        } else {
            std::thread::park_timeout((calm / 8).clamp(SHORTEST_NAP, LONGEST_NAP));
        }
    }
    match node.close() {
        Ok(()) => node.has_left.store(true, SeqCst),
        Err(error) => abort(node, &error),
    }
    // Whoever found the link locked has left its orders.
    node.progress();
}

fn abort(node: &Node, error: &Error) -> ! {
    IS_ABORTING.store(true, SeqCst);
    warn(format_args!("rank {} ends the job: {error}", node.rank));
    // A launcher may drop what it has not yet passed on.
    std::thread::sleep(EXIT_GRACE / 20);
    if let Some(mut link) = node.link.try_lock_for(EXIT_GRACE) {
        link.abort();
    }
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(1) }
}

/// Waits for this rank's calls on distributed data and for the other ranks, and ends MPI. After a
/// failure it returns at once, unless the program would then finalise an MPI that is still in use.
pub(crate) fn leave(node: &'static Node) {
    let Some(&(_, process, location)) = JOINED.get() else {
        return;
    };
    // A forked child has no part in the job.
    if process != std::process::id() || IS_LEAVING.swap(true, SeqCst) {
        return;
    }
    say_farewell(node, location);
    if node.is_borrowed && !node.has_left.load(SeqCst) {
        // The progress thread reports the failure, and aborts the job.
        IS_EXITING.store(true, SeqCst);
        loop {
            std::thread::sleep(GRACE);
        }
    }
}

fn say_farewell(node: &'static Node, location: &'static Location<'static>) {
    let fail = |what| {
        node.order(Order::Fail(cluster_error(format!(
            "rank {} {what}",
            node.rank
        ))))
    };
    if std::thread::panicking() {
        return fail("has panicked");
    } else if remote::check_caller().is_err() {
        return fail("has left its cluster inside a variant or a skeleton");
    }
    let farewell = Collective::begin(node, (LEAVING, location), 0);
    node.mark();

    // None of the runtime's own waits, which end when the process exits.
    let wait_until = |is_met: &dyn Fn() -> bool| {
        while !is_met() && node.is_running() {
            std::thread::sleep(PAUSE);
        }
    };
    let start = Instant::now();
    wait_until(&|| {
        let is_done = node.is_done();
        if !is_done && IS_EXITING.load(SeqCst) && start.elapsed() > EXIT_GRACE {
            fail("has exited while its calls on distributed data were pending");
        }
        is_done
    });
    let wait = |answer: Answer| {
        wait_until(&|| answer.is_given());
        Ok(Vec::new())
    };
    if farewell
        .all_reduce(Ok(Vec::new()), |own, _| own, wait)
        .is_ok()
    {
        MAY_CLOSE.store(true, SeqCst);
        node.progress_thread.unpark();
        let start = Instant::now();
        wait_until(&|| node.has_finalize_race && start.elapsed() > FINALIZE_LIMIT);
        if node.is_running() {
            let message = "its calls have all ended, but `MPI_Finalize` has not: MPICH before 4.2 \
                           can hang there";
            abort(node, &cluster_error(message));
        }
    }
}

/// Leaves, if the program has not. The job must not end well unless that does.
extern "C" fn on_exit() {
    let Some(&(node, process, _)) = JOINED.get() else {
        return;
    };
    if process != std::process::id() || IS_ABORTING.load(SeqCst) || node.has_left.load(SeqCst) {
        return;
    }
    IS_EXITING.store(true, SeqCst);
    // This thread has lost its thread-local variables, and may be in the middle of anything.
    let leaving = remote::spawn("variflow exit", || leave(node));
    if leaving.is_err() || remote::check_caller().is_err() {
        abort(
            node,
            &cluster_error("it has exited in the middle of a call"),
        );
    }
    while !node.has_left.load(SeqCst) {
        // The progress thread aborts the job, unless MPI needs this thread to finish exiting first.
        if node.failure.get().is_some_and(|it| it.1.elapsed() > GRACE) {
            // SAFETY: it only ends the process.
            unsafe { libc::_exit(1) }
        }
        std::thread::sleep(PAUSE);
    }
}
