//! Gives plain components, a library's too, this crate's saved models, platform, contexts and traces.

use std::fmt;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::callsite::{self, Callsite};
use tracing_core::{Interest, Kind, Level, LevelFilter, Metadata, metadata};
use variflow_dispatch::hooks::{self, Hooks, LoadMeasure, Observed};
use variflow_dispatch::model::Identity;

use super::{Context, parallel, startup};
use crate::{Result, error, observe, platform, store};

/// Puts the hooks in force. Reading the settings does this, and so does a component's first call.
pub fn install() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        platform::SOURCE.install();
        store::STORE.install();
        hooks::set(&Runtime);
        callsite::register(&SUBSCRIBERS);
    });
}

/// Whether a hinted call may run without [`install`]: nobody listens, and no saved model would
/// overrule the hints. Only an instance's first call, which says which it is, looks for the latter.
#[inline]
pub fn may_wait(first: Option<&Identity>) -> bool {
    let is_set = |name| std::env::var_os(name).is_some();
    LevelFilter::current() < Level::TRACE
        && first.is_none_or(|identity| {
            !is_set("VARIFLOW_TRACE") && !is_set("VARIFLOW_PLATFORM") && !store::is_urgent(identity)
        })
}

struct Runtime;

impl Hooks for Runtime {
    fn read_settings(&self) -> Result<()> {
        startup::settings().map(drop)
    }

    fn warn(&self, message: fmt::Arguments<'_>) {
        error::warn(message);
    }

    fn width(&self) -> u32 {
        parallel::current_width()
    }

    fn install(&self, code: &mut (dyn FnMut() + Send)) {
        parallel::install(code);
    }

    fn load(&self, measure: LoadMeasure) -> f64 {
        let Ok(context) = Context::current() else {
            return 0.0;
        };
        let load = context.inner().resources.ambient(None).load();
        match measure {
            LoadMeasure::Queued => load.queued() as f64,
            LoadMeasure::Running => load.running() as f64,
            LoadMeasure::Utilisation => load.utilisation(),
            LoadMeasure::FreeMemory => load.free_memory() as f64,
        }
    }

    fn observe(&self, call: &Observed) -> Option<Box<dyn FnOnce()>> {
        observe::observe_plain(call)
    }
}

/// A call site that records nothing. `tracing` tells it whenever a subscriber might want the spans
/// of calls, so a plain call need not ask.
struct Subscribers {
    are_listening: AtomicBool,
}

static SUBSCRIBERS: Subscribers = Subscribers {
    are_listening: AtomicBool::new(false),
};

static CALL_SPAN: Metadata<'static> = metadata! {
    name: "call",
    target: "variflow",
    level: Level::TRACE,
    fields: &[],
    callsite: &SUBSCRIBERS,
    kind: Kind::SPAN,
};

impl Callsite for Subscribers {
    fn set_interest(&self, interest: Interest) {
        let listening = !interest.is_never();
        match (self.are_listening.swap(listening, Relaxed), listening) {
            (false, true) => hooks::add_listener(),
            (true, false) => hooks::remove_listener(),
            _ => {}
        }
    }

    fn metadata(&self) -> &Metadata<'_> {
        &CALL_SPAN
    }
}
