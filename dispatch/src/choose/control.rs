//! What overrides the models: pins, frozen mode, and `verify()`'s findings.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::model::{self, Costs, Identity};
use crate::sync::Mutex;
use crate::variant::{Hint, VariantInfo, position};
use crate::{Error, ErrorKind, Result};
use crate::{hooks, started};

/// Where there is no clock, nothing can be learned.
pub(crate) const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// One word that tells a component's calls how far they can go without the chooser. All instances
/// of a generic component share it.
#[derive(Debug, Default)]
pub struct Shortcut {
    /// `ASK`, `OPEN`, or `PINNED` plus the index of a variant in the component's body.
    state: AtomicUsize,
    /// What `pin` or `unpin` last said. It replaces the environment's word.
    pin: Mutex<Option<Option<String>>>,
}

const ASK: usize = 0;
const OPEN: usize = 1;
const PINNED: usize = 2;

/// What a [`Shortcut`] says.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Route(usize);

impl Route {
    /// Whether to follow the hints and the ranking, with nothing pinned.
    #[inline(always)]
    pub fn is_open(self) -> bool {
        self.0 == OPEN
    }

    /// Whether to ask the chooser: this is the first call, somebody listens, or the table holds a
    /// surprise.
    #[inline(always)]
    pub fn must_ask(self) -> bool {
        self.0 == ASK
    }

    /// The pinned variant, or else a number that is too large for one.
    #[inline(always)]
    pub fn pinned(self) -> usize {
        self.0.wrapping_sub(PINNED)
    }
}

struct Instance {
    shortcut: &'static Shortcut,
    costs: &'static Costs,
    /// How many of its variants are in the component's body.
    own: usize,
}

#[derive(Default)]
struct Environment {
    explore: Option<bool>,
    /// Components and variants.
    pins: Vec<(String, String)>,
    error: Option<Error>,
}

static INSTANCES: Mutex<Vec<Instance>> = Mutex::new(Vec::new());
static LISTENERS: AtomicUsize = AtomicUsize::new(0);
static IS_FROZEN: AtomicBool = AtomicBool::new(!HAS_CLOCK);

impl Shortcut {
    /// That of a component which has not been called.
    pub const fn new() -> Self {
        Self {
            state: AtomicUsize::new(ASK),
            pin: Mutex::new(None),
        }
    }

    #[inline(always)]
    pub(crate) fn route(&self) -> Route {
        Route(self.state.load(Relaxed))
    }

    /// Pins a variant by name in every instance that has it, or ends the pin.
    pub(crate) fn pin(&'static self, variant: Option<&str>) {
        started::note();
        *self.pin.lock() = Some(variant.map(str::to_owned));
        self.refresh(&INSTANCES.lock());
    }

    fn refresh(&self, all: &[Instance]) {
        let ours = all.iter().filter(|it| std::ptr::eq(it.shortcut, self));
        let pin = self.pin.lock();
        let states = ours.map(|&Instance { costs, own, .. }| {
            let name = pin
                .as_ref()
                .map_or_else(|| pinned_by_environment(costs), Option::as_deref);
            let pinned = name.and_then(|name| position(costs.variants(), name).ok());
            costs
                .pinned
                .store(pinned.map_or(0, |variant| variant + 1), Relaxed);
            let hinted = [Hint::Always, Hint::Prefer].map(|hint| costs.with_hint(hint));
            let mut special = hinted.into_iter().flatten().chain(&pinned);
            match pinned {
                _ if special.any(|&variant| variant >= own || costs.is_wrong(variant)) => ASK,
                _ if has_listeners() => ASK,
                Some(variant) => PINNED + variant,
                None => OPEN,
            }
        });
        self.state.store(states.min().unwrap_or(ASK), Relaxed);
    }
}

impl Costs {
    /// The model of a component instance. Call this once for each.
    ///
    /// The first `own` of its variants are in the component's body.
    pub fn of(
        identity: Identity,
        variants: &[VariantInfo],
        shortcut: &'static Shortcut,
        own: usize,
    ) -> &'static Self {
        let costs = Self::register(identity, variants);
        if let Some(Err(error)) = pinned_by_environment(costs).map(|name| position(variants, name))
        {
            hooks::warn(format_args!(
                "VARIFLOW_PIN is ignored for `{}`: {error}",
                identity.component
            ));
        }
        let mut all = INSTANCES.lock();
        all.push(Instance {
            shortcut,
            costs,
            own,
        });
        shortcut.refresh(&all);
        costs
    }

    /// The model of something that the macros did not declare, such as a skeleton's plans.
    pub fn new(
        component: &'static str,
        instance: &'static str,
        variants: &[VariantInfo],
    ) -> &'static Self {
        let identity = Identity {
            component,
            instance,
            version: "",
            is_in_program: false,
            is_saved: true,
        };
        Self::of(
            identity,
            variants,
            Box::leak(Box::default()),
            variants.len(),
        )
    }

    /// Whether it follows its loaded models and the hints alone.
    #[inline]
    pub fn is_frozen(&self) -> bool {
        self.identity().is_some() && IS_FROZEN.load(Relaxed)
    }

    /// Keeps a variant from being chosen again, unless it is forced or no other is valid.
    pub fn mark_wrong(&self, variant: usize) {
        if let Some(is_wrong) = self.wrong.get(variant) {
            is_wrong.store(true, Relaxed);
        }
        self.unsettle();
        refresh_all();
    }
}

/// Takes the application's `explore` setting, which `VARIFLOW_EXPLORE` overrides.
///
/// # Errors
/// If that variable or `VARIFLOW_PIN` has a bad value.
pub fn configure(explore: Option<bool>) -> Result<()> {
    let environment = environment();
    if environment.explore.or(explore) == Some(false) && !IS_FROZEN.swap(true, Relaxed) {
        model::all().iter().for_each(|costs| costs.unsettle());
    }
    environment.error.clone().map_or(Ok(()), Err)
}

/// Whether the process learns nothing, and saves nothing.
pub fn is_frozen() -> bool {
    environment();
    IS_FROZEN.load(Relaxed)
}

/// Has every plain call go through `Hooks::observe`, until as many [`remove_listener`]s follow.
pub fn add_listener() {
    started::note();
    LISTENERS.fetch_add(1, Relaxed);
    refresh_all();
}

/// Undoes one [`add_listener`].
pub fn remove_listener() {
    LISTENERS.fetch_sub(1, Relaxed);
    refresh_all();
}

pub(crate) fn has_listeners() -> bool {
    LISTENERS.load(Relaxed) != 0
}

fn refresh_all() {
    let all = INSTANCES.lock();
    all.iter().for_each(|it| it.shortcut.refresh(&all));
}

/// What is wrong with the variables that bear on a component, if anything. The crate prints nothing,
/// so an explanation is the only place for it.
pub(super) fn ignored_setting(costs: &Costs) -> Option<String> {
    let pin = pinned_by_environment(costs).and_then(|name| position(costs.variants(), name).err());
    let pin = pin.map(|error| format!("VARIFLOW_PIN is ignored: {error}"));
    pin.or_else(|| Some(environment().error.as_ref()?.to_string()))
}

fn pinned_by_environment(costs: &Costs) -> Option<&'static str> {
    let is_named = |name: &str| {
        let rest = costs.component().strip_suffix(name);
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
    };
    let mut pins = environment().pins.iter();
    Some(&pins.rfind(|pin| is_named(&pin.0))?.1)
}

/// Whether either of the variables that [`environment`] reads is set.
#[inline]
pub(crate) fn has_variables() -> bool {
    let is_set = |name| std::env::var_os(name).is_some();
    is_set("VARIFLOW_EXPLORE") || is_set("VARIFLOW_PIN")
}

fn environment() -> &'static Environment {
    static ENVIRONMENT: OnceLock<Environment> = OnceLock::new();
    ENVIRONMENT.get_or_init(|| {
        let mut environment = Environment::default();
        let variable = |name| {
            let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
            Some(value.to_string_lossy().into_owned())
        };
        let bad = |name, value: &str, wanted| {
            Some(Error::new(
                ErrorKind::Setting,
                format!("{name} is {value:?}, but must be {wanted}"),
            ))
        };
        if let Some(value) = variable("VARIFLOW_EXPLORE") {
            match &*value.trim().to_ascii_lowercase() {
                "0" | "false" | "off" => environment.explore = Some(false),
                "1" | "true" | "on" => environment.explore = Some(true),
                _ => environment.error = bad("VARIFLOW_EXPLORE", &value, "0 or 1"),
            }
        }
        let value = variable("VARIFLOW_PIN").unwrap_or_default();
        for pin in value.split(';').filter(|pin| !pin.trim().is_empty()) {
            match pin
                .split_once('=')
                .map(|(component, variant)| (component.trim(), variant.trim()))
            {
                None | Some(("", _) | (_, "")) => {
                    environment.error =
                        bad("VARIFLOW_PIN", &value, "like count=threads;sort=radix");
                }
                Some((component, variant)) => {
                    environment.pins.push((component.into(), variant.into()))
                }
            }
        }
        IS_FROZEN.fetch_or(environment.explore == Some(false), Relaxed);
        environment
    })
}
