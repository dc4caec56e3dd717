//! The one error type.

use std::fmt;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A result whose error is variflow's, unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. Clones are cheap.
///
/// The error of a call is its root cause: a call that was skipped because its input was poisoned
/// reports the component, variant and call site that failed first.
#[derive(Clone)]
pub struct Error(Arc<Details>);

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ErrorKind {
    /// A call broke its component's `requires`.
    Precondition,
    /// No variant could run a call.
    NoValidVariant,
    /// A variant or a condition panicked.
    Panic,
    /// An argument, or the contents of a file, makes no sense.
    InvalidInput,
    /// A setting has a bad value.
    Setting,
    /// The operating system refused something.
    Io,
    /// The host or a GPU has too little memory.
    OutOfMemory,
    /// A library is missing, or a kernel does not compile.
    Unavailable,
    /// A GPU or its driver failed.
    Device,
    /// A wait could never have ended.
    Deadlock,
    /// Variants disagreed under `verify()`.
    Mismatch,
    /// A variant's own error.
    Other,
    /// The call was cancelled before it started.
    Cancelled,
    /// The ranks of a cluster cannot go on together.
    Cluster,
}

#[derive(Clone)]
struct Cause {
    kind: ErrorKind,
    /// Absent when the source speaks for itself.
    message: Option<String>,
    source: Option<Arc<Source>>,
    call: Option<Origin>,
    /// Present if it came from another rank. Its message then names its call.
    remote: Option<Remote>,
    others: Vec<Error>,
    /// How many more failed than `others` keeps.
    omitted: usize,
    /// It hangs on the call's operands, so the variant may still serve other calls.
    is_for_one_call: bool,
}

#[derive(Clone, Copy)]
struct Remote {
    rank: u32,
    component: Option<&'static str>,
    variant: Option<&'static str>,
}

/// The user's own error. It is taken only when dropped.
struct Source(Option<Box<Foreign>>);

type Foreign = dyn std::error::Error + Send + Sync;

// The last copy of an error may go on any of the runtime's threads, which must outlive a panic.
impl Drop for Source {
    fn drop(&mut self) {
        let error = self.0.take();
        drop(catch_unwind(AssertUnwindSafe(|| drop(error))).map_err(from_panic));
    }
}

impl Cause {
    fn new(kind: ErrorKind, message: Option<String>, source: Option<Box<Foreign>>) -> Self {
        Self {
            kind,
            message,
            source: source.map(|error| Arc::new(Source(Some(error)))),
            call: None,
            remote: None,
            others: Vec::new(),
            omitted: 0,
            is_for_one_call: false,
        }
    }

    fn source(&self) -> Option<&Foreign> {
        self.source.as_ref()?.0.as_deref()
    }
}

struct Details {
    cause: Cause,
    seen: AtomicBool,
}

/// A call, as an error names it.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The component, or the function that `#[flow]` wraps.
    pub component: &'static str,
    /// The variant, once one is chosen.
    pub variant: Option<&'static str>,
    /// The call site.
    pub location: &'static Location<'static>,
}

impl Error {
    /// An error with a message.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::from_cause(Cause::new(kind, Some(message.into()), None))
    }

    /// Wraps a message, or another error, which [`downcast_ref`](Self::downcast_ref) gives back.
    /// An `Error` is returned as it is.
    #[cold]
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        match error.into().downcast::<Self>() {
            Ok(ours) => *ours,
            Err(theirs) => Self::from_cause(Cause::new(ErrorKind::Other, None, Some(theirs))),
        }
    }

    /// The same error, of another kind.
    #[must_use]
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self::from_cause(Cause {
            kind,
            ..self.0.cause.clone()
        })
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.cause.kind
    }

    /// The component whose call failed, if a call did.
    pub fn component(&self) -> Option<&'static str> {
        let Cause { call, remote, .. } = self.0.cause;
        remote.map_or(call.map(|call| call.component), |it| it.component)
    }

    /// The variant that failed, if one had been chosen.
    pub fn variant(&self) -> Option<&'static str> {
        let Cause { call, remote, .. } = self.0.cause;
        remote.map_or(call.and_then(|call| call.variant), |it| it.variant)
    }

    /// The rank of a cluster on which it arose, if that is not this one. Such an error has its text,
    /// kind, component and variant, but no [`location`](Self::location), and cannot be downcast.
    pub fn rank(&self) -> Option<usize> {
        Some(self.0.cause.remote?.rank as usize)
    }

    /// Where the failed call was made.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        Some(self.0.cause.call?.location)
    }

    /// The error that a variant returned, or that [`other`](Self::other) wrapped, if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.cause.source()?.downcast_ref()
    }

    /// The later errors that `wait_all` found beside this one. At most 255 are kept.
    pub fn others(&self) -> &[Error] {
        &self.0.cause.others
    }

    fn from_cause(cause: Cause) -> Self {
        let seen = AtomicBool::new(false);
        Self(Arc::new(Details { cause, seen }))
    }

    /// Names the call that failed. An error that names one already keeps it: that is the root.
    #[cold]
    #[doc(hidden)]
    pub fn in_call(self, origin: Origin) -> Self {
        let mut cause = self.0.cause.clone();
        if cause.remote.is_none() {
            cause.call.get_or_insert(origin);
        }
        Self::from_cause(cause)
    }

    /// This error, as one that has come from another rank.
    #[doc(hidden)]
    pub fn of_rank(
        self,
        rank: u32,
        component: Option<&'static str>,
        variant: Option<&'static str>,
    ) -> Self {
        let mut cause = self.0.cause.clone();
        cause.remote = Some(Remote {
            rank,
            component,
            variant,
        });
        Self::from_cause(cause)
    }

    /// This error, standing for `others` too.
    #[doc(hidden)]
    pub fn with_others(self, others: Vec<Error>, omitted: usize) -> Self {
        Self::from_cause(Cause {
            others,
            omitted,
            ..self.0.cause.clone()
        })
    }

    /// Keeps an `Unavailable` from ruling its variant out for later calls.
    #[doc(hidden)]
    pub fn for_one_call(self) -> Self {
        if !self.rules_out_variant() {
            return self;
        }
        Self::from_cause(Cause {
            is_for_one_call: true,
            ..self.0.cause.clone()
        })
    }

    /// Whether the variant that gave this would give it for any call.
    #[doc(hidden)]
    pub fn rules_out_variant(&self) -> bool {
        self.kind() == ErrorKind::Unavailable && !self.0.cause.is_for_one_call
    }

    #[doc(hidden)]
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Notes that the program is being handed this error, so that it is not reported again.
    #[doc(hidden)]
    pub fn seen(self) -> Self {
        self.0.seen.store(true, Ordering::Relaxed);
        self
    }

    #[doc(hidden)]
    pub fn was_seen(&self) -> bool {
        self.0.seen.load(Ordering::Relaxed)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = &self.0.cause;
        if let Some(remote) = cause.remote {
            write!(f, "on rank {}: ", remote.rank)?;
        }
        if let Some(call) = cause.call {
            write!(f, "`{}`", call.component)?;
            if let Some(variant) = call.variant {
                write!(f, " (variant `{variant}`)")?;
            }
            write!(f, ", called at {}: ", call.location)?;
        }
        match (&cause.message, cause.source()) {
            (Some(message), _) => f.write_str(message)?,
            (None, Some(source)) => fmt::Display::fmt(source, f)?,
            (None, None) => {}
        }
        match cause.others.len() + cause.omitted {
            0 => Ok(()),
            more => write!(f, " (and {more} more failed)"),
        }
    }
}

// `main` prints its error with `Debug`, so that is the readable form too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        // The wrapped error's own text is already part of ours.
        self.0.cause.source()?.source()
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::other(error).with_kind(ErrorKind::Io)
    }
}

/// The error for a caught panic.
pub fn from_panic(payload: Box<dyn std::any::Any + Send>) -> Error {
    let text = match payload.downcast_ref::<&str>() {
        Some(text) => Some(*text),
        None => payload.downcast_ref::<String>().map(String::as_str),
    };
    match text {
        Some(text) => Error::new(ErrorKind::Panic, format!("panicked: {text}")),
        None => {
            // An unknown payload may panic again when dropped.
            std::mem::forget(payload);
            Error::new(ErrorKind::Panic, "panicked")
        }
    }
}
