//! Reads a trace file one event at a time, up to where it ends.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;
use serde::Deserializer;
use serde::de::{self, SeqAccess, Visitor};

use super::parts::Parts;
use super::{Call, Interval, Line, Nesting, Rank, Resize, Trace, Transfer, VERSION};
use crate::{Error, ErrorKind, Result};

/// Room for a call with half a million operands.
const MOST_EVENT_BYTES: usize = 16 << 20;

/// Some 300 million calls.
const MOST_BYTES: u64 = 64 << 30;

/// Of components, and of contexts. A simulation keeps a model for each of the one, and looks at
/// each of the other after every call.
const MOST_NAMES: usize = 1 << 14;

/// About 30 years, in microseconds.
const LATEST: f64 = 1e15;

impl Trace {
    /// Reads the file that `VARIFLOW_TRACE` named or, for a cluster, those of all its ranks.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::of_run(path.as_ref(), Self::read_one)
    }

    fn read_one(path: &Path) -> Result<Self> {
        let trace = Self::open(path).and_then(Self::from_reader);
        trace
            .map_err(|error| Error::new(error.kind(), format!("trace {}: {error}", path.display())))
    }

    /// Opens a file for [`from_reader`](Self::from_reader), unless it is too large to be read.
    pub fn open(path: &Path) -> Result<File> {
        let file = File::open(path)?;
        match file.metadata()?.len() <= MOST_BYTES {
            true => Ok(file),
            false => Err(Error::new(ErrorKind::InvalidInput, too_large())),
        }
    }

    /// Reads a trace. Memory grows with the events read, never on the file's word.
    pub fn from_reader(reader: impl Read) -> Result<Self> {
        let reader = BufReader::new(DecodeReaderBytes::new(reader));
        let meter = Meter {
            allowance: Cell::new(MOST_EVENT_BYTES),
            line: Cell::new(1),
            excess: Cell::new(None),
        };
        let mut builder = Builder {
            trace: Self::default(),
            components: Names::default(),
            contexts: Names::default(),
            names: Names::default(),
            parts: Parts::default(),
            has_header: false,
            problem: None,
            meter: &meter,
        };
        let mut json = serde_json::Deserializer::from_reader(Metered {
            reader,
            meter: &meter,
            bytes: 0,
            nesting: Nesting::default(),
        });
        let outcome = json.deserialize_seq(&mut builder).and_then(|()| json.end());
        let Builder {
            mut trace,
            parts,
            has_header,
            problem,
            ..
        } = builder;
        let invalid = |message: String| Err(Error::new(ErrorKind::InvalidInput, message));
        if let Some(excess) = meter.excess.take() {
            return invalid(format!("line {}: {excess}", meter.line.get()));
        }
        match outcome {
            Err(error) if error.is_io() => return Err(io::Error::from(error).into()),
            Err(error) if error.is_syntax() && (error.line(), error.column()) == (1, 1) => {
                return invalid("it is not JSON; if it is compressed, unpack it first".into());
            }
            Err(error) if !error.is_eof() => {
                return invalid(problem.unwrap_or_else(|| error.to_string()));
            }
            _ if !has_header => return invalid("it has no events".into()),
            outcome => trace.is_cut_short = outcome.is_err(),
        }
        trace
            .calls
            .sort_by_key(|call| (call.serial.is_none(), call.serial));
        parts.cut(&mut trace.calls);
        trace.resizes.sort_by(|a, b| a.time.total_cmp(&b.time));
        Ok(trace)
    }
}

struct Meter {
    /// How many more bytes the event being read may have.
    allowance: Cell<usize>,
    line: Cell<usize>,
    /// The limit that stopped the reading.
    excess: Cell<Option<String>>,
}

struct Metered<'a, R> {
    reader: R,
    meter: &'a Meter,
    bytes: u64,
    nesting: Nesting,
}

impl<R: Read> Read for Metered<'_, R> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let counted = buffer[..count].iter().try_for_each(|&it| self.count(it));
        counted.map(|()| count).map_err(|excess| {
            self.meter.excess.set(Some(excess));
            io::ErrorKind::InvalidData.into()
        })
    }
}

impl<R> Metered<'_, R> {
    #[inline]
    fn count(&mut self, byte: u8) -> Result<(), String> {
        let Meter {
            allowance, line, ..
        } = self.meter;
        let Some(left) = allowance.get().checked_sub(1) else {
            let limit = MOST_EVENT_BYTES >> 20;
            return Err(format!("an event is longer than {limit} MiB"));
        };
        if !self.nesting.admits(byte) {
            return Err(format!("nested more than {} deep", Nesting::MOST));
        }
        // A pipe has no size to check beforehand.
        if self.bytes == MOST_BYTES {
            return Err(too_large());
        }
        self.bytes += 1;
        allowance.set(left);
        line.update(|line| line + usize::from(byte == b'\n'));
        Ok(())
    }
}

struct Builder<'a> {
    trace: Trace,
    components: Names,
    contexts: Names,
    /// Of variants and links.
    names: Names,
    parts: Parts,
    has_header: bool,
    /// What is wrong with an event that is good JSON.
    problem: Option<String>,
    meter: &'a Meter,
}

impl<'de> Visitor<'de> for &mut Builder<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of events that variflow recorded")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        while let Some(line) = events.next_element()? {
            self.meter.allowance.set(MOST_EVENT_BYTES);
            if let Err(problem) = self.add(line) {
                self.problem = Some(format!("line {}: {problem}", self.meter.line.get()));
                return Err(de::Error::custom(problem));
            }
        }
        Ok(())
    }
}

impl Builder<'_> {
    fn add(&mut self, line: Line<'_>) -> Result<(), String> {
        if !self.has_header {
            self.has_header = true;
            return match (&*line.name, line.args.version) {
                ("variflow", Some(1..=VERSION)) => Ok(()),
                ("variflow", Some(version)) => Err(format!(
                    "its format is version {version}, and this variflow reads up to {VERSION}"
                )),
                _ => Err("it does not start with variflow's header".into()),
            };
        }
        let Line {
            ph,
            cat,
            name,
            tid,
            ts,
            dur,
            args,
            ..
        } = line;
        let time = seconds("ts", Some(ts))?;
        let interval = || -> Result<_, String> {
            let seconds = seconds("dur", dur)?;
            Ok(Interval {
                track: tid,
                start: time,
                seconds,
            })
        };
        match (&*ph, &*cat) {
            ("X", "call") => {
                let optional =
                    |name, time: Option<f64>| time.map(|it| seconds(name, Some(it))).transpose();
                let call = Call {
                    component: self.components.get(&name),
                    variant: self.names.get(&given("variant", args.variant)?),
                    context: self.contexts.get(&args.context.unwrap_or_default()),
                    serial: args.serial,
                    rank: None,
                    interval: interval()?,
                    work: given("work", args.work)?,
                    priority: args.priority.unwrap_or(0),
                    cores: args.cores,
                    gpu: args.gpu,
                    reason: args.reason.map(|reason| self.names.get(&reason)),
                    estimate: optional("estimate", args.estimate)?
                        .zip(optional("spread", args.spread)?),
                    instead: optional("instead", args.instead)?,
                    failed: args.failed.unwrap_or(false),
                    operands: args.operands.unwrap_or_default().into(),
                    shared: args.shared.unwrap_or_default().into(),
                };
                if call.uses().filter(|it| it.1.is_some()).count() < call.shared.len() {
                    return Err("`shared` must list places in `operands`, in rising order".into());
                }
                self.parts.note(&call, &args.parts.unwrap_or_default())?;
                self.trace.calls.push(call);
            }
            ("X", "copy" | "message") => {
                let copy = Transfer {
                    link: self.names.get(&name),
                    bytes: given("bytes", args.bytes)?,
                    interval: interval()?,
                };
                match &*cat {
                    "copy" => self.trace.copies.push(copy),
                    _ => self.trace.messages.push(copy),
                }
            }
            ("i", "join") => {
                self.trace.ranks = vec![Rank {
                    number: given("rank", args.rank)?,
                    of: given("ranks", args.ranks)?,
                    joined: time,
                }];
            }
            ("i", "eviction") => self.trace.evictions += 1,
            ("C", "context") => {
                let resize = Resize {
                    context: self.contexts.get(&name),
                    time,
                    workers: given("workers", args.workers)?,
                    gpus: given("gpus", args.gpus)?,
                };
                self.trace.resizes.push(resize);
            }
            ("M", _) if name == "thread_name" => {
                self.trace
                    .tracks
                    .insert(tid, given("name", args.name)?.into());
            }
            (_, "call" | "copy" | "message" | "join" | "eviction" | "context") => {
                return Err(format!(
                    "an event of category `{cat}` cannot have the phase `{ph}`"
                ));
            }
            // A later release may add kinds of event without changing the version.
            _ => {}
        }
        self.components.check("components")?;
        self.contexts.check("contexts")
    }
}

/// One copy of each.
#[derive(Default)]
struct Names(HashSet<Arc<str>>);

impl Names {
    fn get(&mut self, name: &str) -> Arc<str> {
        self.0.get(name).cloned().unwrap_or_else(|| {
            let name = Arc::from(name);
            self.0.insert(Arc::clone(&name));
            name
        })
    }

    fn check(&self, what: &str) -> Result<(), String> {
        match self.0.len() <= MOST_NAMES {
            true => Ok(()),
            false => Err(format!("it names more than {MOST_NAMES} {what}")),
        }
    }
}

fn too_large() -> String {
    format!("it is larger than {} GiB", MOST_BYTES >> 30)
}

fn given<T>(field: &str, value: Option<T>) -> Result<T, String> {
    value.ok_or_else(|| format!("an event has no `{field}`"))
}

fn seconds(field: &str, microseconds: Option<f64>) -> Result<f64, String> {
    match given(field, microseconds)? {
        time @ 0.0..=LATEST => Ok(time * 1e-6),
        time => Err(format!(
            "an event's `{field}` is {time:e}, which is not a time"
        )),
    }
}
