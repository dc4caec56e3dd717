//! Writes the trace file as the run goes, whole events at a time, so that a killed run's opens.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Memory, RECORDERS, Run};
use crate::error::warn;
use crate::trace::{Args, Line, VERSION, path_of_rank};
use crate::{Error, ErrorKind, Result};

/// Events are written when there are this many bytes of them, and at least this often.
const BUFFER_BYTES: usize = 64 << 10;
const FLUSH_PERIOD: Duration = Duration::from_millis(100);

struct Sink {
    path: PathBuf,
    file: File,
    buffer: Vec<u8>,
    track_ids: HashMap<Track, u32>,
}

/// A track that is no thread's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Track {
    /// By GPU and stream.
    Stream(usize, usize),
    Messages,
}

static SINK: Mutex<Option<Sink>> = Mutex::new(None);
static IS_DETACHED: AtomicBool = AtomicBool::new(false);
static EPOCH: OnceLock<Instant> = OnceLock::new();

/// This process's rank, the number of ranks, and when it joined them.
static RANK: OnceLock<(u32, u32, Instant)> = OnceLock::new();

/// When the last event of each track ended.
static TRACK_ENDS: Mutex<Vec<(Track, Instant)>> = Mutex::new(Vec::new());

/// Each rank has a file of its own. If the one that they were all given is open, it is left.
pub(crate) fn become_rank(rank: u32, ranks: u32) {
    RANK.get_or_init(|| (rank, ranks, Instant::now()));
    let mut sink = SINK.lock();
    match sink.as_ref().map(|shared| create(&shared.path)) {
        Some(Ok(own @ Some(_))) => *sink = own,
        Some(Err(error)) => warn(error),
        _ => {}
    }
}

/// `None` if the disk is full.
fn create(path: &Path) -> Result<Option<Sink>> {
    let path = &*RANK
        .get()
        .map_or_else(|| path.into(), |rank| path_of_rank(path, rank.0));
    let header = Line {
        ph: "M".into(),
        name: "variflow".into(),
        args: Args {
            version: Some(VERSION),
            ..Args::default()
        },
        ..line()
    };
    let file = match File::create(path) {
        Ok(file) => file,
        // A bad path is a mistake in a setting, but a full disk must not fail the program's calls.
        Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => {
            warn(format_args!(
                "there is no trace {}: {error}",
                path.display()
            ));
            return Ok(None);
        }
        Err(error) => {
            let path = path.display();
            let message = format!("cannot write the trace {path} (VARIFLOW_TRACE): {error}");
            return Err(Error::new(ErrorKind::Setting, message));
        }
    };
    let mut buffer = b"[\n".to_vec();
    serde_json::to_writer(&mut buffer, &header).expect("an event is plain data");
    EPOCH.get_or_init(|| RANK.get().map_or_else(Instant::now, |rank| rank.2));
    if let Some(&(rank, ranks, joined)) = RANK.get() {
        let join = Line {
            ph: "i".into(),
            cat: "join".into(),
            name: "join".into(),
            ts: timestamp(joined),
            args: Args {
                rank: Some(rank),
                ranks: Some(ranks),
                ..Args::default()
            },
            ..line()
        };
        append(&mut buffer, &join);
    }
    Ok(Some(Sink {
        path: path.into(),
        file,
        buffer,
        track_ids: HashMap::new(),
    }))
}

pub(crate) fn open(path: &Path) -> Result<()> {
    let Some(sink) = create(path)? else {
        return Ok(());
    };
    *SINK.lock() = Some(sink);
    RECORDERS.fetch_add(1, Relaxed);
    variflow_dispatch::hooks::add_listener();
    flush(&mut SINK.lock());
    // Without this thread, events still go out whenever the buffer fills.
    let _ = std::thread::Builder::new()
        .name("variflow trace".into())
        .spawn(|| {
            while flush(&mut SINK.lock()) {
                std::thread::sleep(FLUSH_PERIOD);
            }
        });
    Ok(())
}

/// For a forked child. The file is its parent's, and its lock may be held for good.
pub(crate) fn detach() {
    IS_DETACHED.store(true, Relaxed);
}

pub(crate) fn close() {
    if IS_DETACHED.load(Relaxed) {
        return;
    }
    let mut sink = SINK.lock();
    if let Some(open) = &mut *sink {
        open.buffer.extend(b"\n]\n");
    }
    flush(&mut sink);
    *sink = None;
}

/// Writes a call that has just been seen to end, and returns how long it took.
pub(super) fn call(run: &Run, measured: Option<Duration>, failed: bool) -> Duration {
    let track = run.stream.map(|(gpu, stream)| Track::Stream(gpu, stream));
    let (start, time) = match track {
        Some(track) => on_track(track, run.start, measured),
        None => (run.start, run.start.elapsed()),
    };
    let choice = run.choice.as_deref();
    let estimate = choice.and_then(|choice| choice.estimate);
    let microseconds = |seconds: f64| (seconds.min(1e9) * 1e9).round() / 1e3;
    write(track, || Line {
        cat: "call".into(),
        name: run.component.into(),
        args: Args {
            variant: Some(run.variant.into()),
            context: run
                .context
                .as_ref()
                .map(|context| context.name.as_str().into()),
            serial: run.serial,
            work: Some(run.work),
            priority: Some(run.priority).filter(|&priority| priority != 0),
            cores: run.cores,
            gpu: run.stream.map(|stream| stream.0 as u32),
            reason: choice.map(|choice| choice.reason.name().into()),
            estimate: estimate.map(|estimate| microseconds(estimate.seconds)),
            spread: estimate.map(|estimate| microseconds(estimate.spread)),
            instead: choice.and_then(|choice| choice.instead).map(microseconds),
            failed: failed.then_some(true),
            operands: (!run.operands.is_empty()).then(|| run.operands.as_slice().into()),
            parts: (!run.parts.is_empty()).then(|| run.parts.as_slice().into()),
            shared: (!run.shared.is_empty()).then(|| run.shared.as_slice().into()),
            ..Args::default()
        },
        ..interval(start, time)
    });
    time
}

pub(super) fn copy(from: Memory, to: Memory, bytes: usize, start: Instant, time: Duration) {
    write(None, || Line {
        cat: "copy".into(),
        name: format!("{from} to {to}").into(),
        args: Args {
            bytes: Some(bytes as u64),
            ..Args::default()
        },
        ..interval(start, time)
    });
}

/// Messages may arrive together. Each is drawn from where the one before it ends.
pub(super) fn message(from: u32, bytes: usize, start: Instant) {
    let (start, time) = on_track(Track::Messages, start, None);
    let to = RANK.get().map_or(0, |rank| rank.0);
    write(Some(Track::Messages), || Line {
        cat: "message".into(),
        name: format!("rank {from} to rank {to}").into(),
        args: Args {
            bytes: Some(bytes as u64),
            ..Args::default()
        },
        ..interval(start, time)
    });
}

pub(super) fn eviction(gpu: usize, bytes: usize) {
    write(None, || Line {
        ph: "i".into(),
        cat: "eviction".into(),
        name: "eviction".into(),
        ts: timestamp(Instant::now()),
        args: Args {
            gpu: Some(gpu as u32),
            bytes: Some(bytes as u64),
            ..Args::default()
        },
        ..line()
    });
}

pub(super) fn resize(context: &str, workers: usize, gpus: usize) {
    write(None, || Line {
        ph: "C".into(),
        cat: "context".into(),
        name: context.into(),
        ts: timestamp(Instant::now()),
        args: Args {
            workers: Some(workers as u32),
            gpus: Some(gpus as u32),
            ..Args::default()
        },
        ..line()
    });
}

/// A GPU tells how long a call took but not when, so it is put as early as it can have been: at
/// its launch, or at the end of the stream's call before it.
fn on_track(track: Track, launch: Instant, measured: Option<Duration>) -> (Instant, Duration) {
    let mut ends = TRACK_ENDS.lock();
    let known = ends.iter().position(|end| end.0 == track);
    let start = known.map_or(launch, |known| launch.max(ends.swap_remove(known).1));
    let time = measured.unwrap_or_else(|| start.elapsed());
    ends.push((track, start + time));
    (start, time)
}

fn line<'a>() -> Line<'a> {
    Line {
        pid: 1,
        ..Line::default()
    }
}

fn interval<'a>(start: Instant, time: Duration) -> Line<'a> {
    Line {
        ph: "X".into(),
        ts: timestamp(start),
        dur: Some(microseconds(time)),
        ..line()
    }
}

fn timestamp(time: Instant) -> f64 {
    EPOCH.get().map_or(0.0, |&epoch| {
        microseconds(time.saturating_duration_since(epoch))
    })
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

/// Puts an event on this track, or on this thread's.
fn write<'a>(track: Option<Track>, event: impl FnOnce() -> Line<'a>) {
    if EPOCH.get().is_none() || IS_DETACHED.load(Relaxed) {
        return;
    }
    let mut text = Vec::with_capacity(256);
    let Some(tid) = track.map_or_else(|| Some(thread_track(&mut text)), track_id) else {
        return;
    };
    append(&mut text, &Line { tid, ..event() });
    let mut sink = SINK.lock();
    let Some(open) = &mut *sink else { return };
    open.buffer.append(&mut text);
    if open.buffer.len() >= BUFFER_BYTES {
        flush(&mut sink);
    }
}

/// Viewers show this number beside the track's name, so it is kept small.
fn new_track() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

/// `None` if the file is closed.
fn track_id(track: Track) -> Option<u32> {
    let mut sink = SINK.lock();
    let open = sink.as_mut()?;
    let id = open.track_ids.entry(track).or_insert_with(|| {
        let name = match track {
            Track::Stream(gpu, stream) => format!("GPU {gpu} stream {stream}"),
            Track::Messages => "messages".into(),
        };
        let id = new_track();
        name_track(&mut open.buffer, id, name);
        id
    });
    Some(*id)
}

fn thread_track(text: &mut Vec<u8>) -> u32 {
    thread_local!(static TRACK: Cell<u32> = const { Cell::new(0) });
    if TRACK.get() == 0 {
        let track = new_track();
        TRACK.set(track);
        let name = std::thread::current().name().map(String::from);
        name_track(
            text,
            track,
            name.unwrap_or_else(|| format!("thread {track}")),
        );
    }
    TRACK.get()
}

fn name_track(text: &mut Vec<u8>, tid: u32, name: String) {
    let args = Args {
        name: Some(name.into()),
        ..Args::default()
    };
    let (ph, name) = ("M".into(), "thread_name".into());
    append(
        text,
        &Line {
            ph,
            name,
            tid,
            args,
            ..line()
        },
    );
}

fn append(text: &mut Vec<u8>, event: &Line<'_>) {
    text.extend(b",\n");
    serde_json::to_writer(text, event).expect("an event is plain data, and a Vec takes any");
}

/// Returns whether the file is still open. Trouble ends the trace, and not the program.
fn flush(sink: &mut Option<Sink>) -> bool {
    let Some(open) = sink else { return false };
    if let Err(error) = open.file.write_all(&open.buffer) {
        warn(format_args!(
            "the trace {} ends here: {error}",
            open.path.display()
        ));
        RECORDERS.fetch_sub(1, Relaxed);
        variflow_dispatch::hooks::remove_listener();
        *sink = None;
        return false;
    }
    open.buffer.clear();
    true
}
