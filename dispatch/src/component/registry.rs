//! Finds a component instance's table, and the variants that joined it from outside.

use std::any::{Any, TypeId};

use super::deferral::Deferral;
use super::recent::Recent;
use crate::Result;
use crate::choose::control::Shortcut;
use crate::hooks::{self, warn};
use crate::list::List;
use crate::model::{Bucket, Costs, Identity};
pub use crate::variant::position;
use crate::variant::{Declaration, Flow, Hints, Processor, VariantInfo};

/// The type that stands for a component, or for one instance of a generic one.
pub trait Component {
    /// The function's name.
    const NAME: &'static str;
    /// Its module and name.
    const PATH: &'static str;
    /// A hash of the tokens that all of its variants' costs depend on.
    const FINGERPRINT: u64;
    /// Its crate's version.
    const VERSION: Option<&'static str> = None;
    /// Its crate's name, if that is a program.
    const PROGRAM: Option<&'static str> = None;
    /// False for `saved = false`.
    const IS_SAVED: bool = true;
    /// Called before its table is made.
    const SET_UP: fn();
    /// Whether a hinted call may put that off. An instance's first call says which it is.
    const MAY_WAIT: fn(Option<&Identity>) -> bool;

    /// A static that all instances share.
    fn instances() -> &'static Instances;
}

/// One table for each instance.
#[derive(Default)]
pub struct Instances {
    pub(super) shortcut: Shortcut,
    pub(super) recent: Recent,
    pub(super) deferral: Deferral,
    tables: List<Instance>,
}

struct Instance {
    key: TypeId,
    table: Box<dyn Any + Send + Sync>,
    /// The table's. A tiny call's cost is mostly its chain of dependent loads.
    costs: &'static Costs,
}

/// What an instance is looked up for.
pub trait InstanceTable: Any + Send + Sync {
    /// The instance's model.
    fn costs(&self) -> &'static Costs;
}

impl Instances {
    /// An empty list.
    pub const fn new() -> Self {
        Self {
            shortcut: Shortcut::new(),
            recent: Recent::new(),
            deferral: Deferral::new(),
            tables: List::new(),
        }
    }

    /// A call's bucket in the table with this key, if both have been made.
    #[inline(never)]
    pub(super) fn bucket(
        &self,
        key: &TypeId,
        preferred: Option<usize>,
        work: u64,
        class: u64,
    ) -> Option<&'static Bucket> {
        let costs = self.tables.find(|it| it.key == *key)?.costs;
        costs.find_bucket(work, class, preferred)
    }
}

/// The table of `C` with this key, made on first use, and its costs.
///
/// # Safety
/// Each key goes with one `T`.
#[inline(always)]
pub unsafe fn table_of<C: Component, T: InstanceTable>(
    key: TypeId,
    make: fn() -> T,
) -> (&'static T, &'static Costs) {
    let new = move || {
        C::SET_UP();
        let table = Box::new(make());
        let costs = table.costs();
        Instance { key, table, costs }
    };
    let instance = C::instances().tables.get_or_add(|it| it.key == key, new);
    // SAFETY: the caller's promise. A checked cast would add a virtual call.
    let table = unsafe { &*std::ptr::from_ref(&*instance.table).cast::<T>() };
    (table, instance.costs)
}

/// One for each `of` in the program.
#[cfg(feature = "of")]
#[variflow_macros::per_copy]
#[linkme::distributed_slice]
pub static OUTSIDE_VARIANTS: [Registration];

/// A function that offers one variant to a [`Registry`].
#[cfg_attr(not(feature = "of"), allow(dead_code))]
pub struct Registration(fn(&mut Registry));

impl Registration {
    /// Wraps it.
    ///
    /// # Safety
    /// `offer` adds only to what `OfTask::offer` or `OfPlain::offer` returns, and its glue is as
    /// `TaskComponent` asks.
    pub const unsafe fn new(offer: fn(&mut Registry)) -> Self {
        Self(offer)
    }
}

/// Collects the outside variants of one instance.
pub struct Registry {
    wanted: TypeId,
    found: Vec<Found>,
}

/// An outside variant.
pub type Found = (Declaration, Box<dyn Any + Send + Sync>);

impl Registry {
    /// Adds a variant of `C`, if that is the instance being collected.
    ///
    /// # Safety
    /// `variant` has the type that the table of `C` expects.
    pub unsafe fn add<C: 'static>(
        &mut self,
        declaration: Declaration,
        variant: impl Any + Send + Sync,
    ) {
        if self.wanted == TypeId::of::<C>() {
            self.found.push((declaration, Box::new(variant)));
        }
    }

    /// Whether the instance with this key has outside variants.
    #[inline]
    pub(super) fn has_any(wanted: TypeId) -> bool {
        #[cfg(feature = "of")]
        let may_have = !OUTSIDE_VARIANTS.is_empty();
        #[cfg(not(feature = "of"))]
        let may_have = false;
        // SAFETY: none is run.
        may_have && !unsafe { Self::collect(wanted) }.is_empty()
    }

    /// The outside variants of the instance with this key, in an order that linking does not change.
    ///
    /// # Safety
    /// They are run only for calls that meet their conditions and their component's `requires`.
    pub unsafe fn collect(wanted: TypeId) -> Vec<Found> {
        #[cfg_attr(not(feature = "of"), allow(unused_mut))]
        let mut registry = Self {
            wanted,
            found: Vec::new(),
        };
        #[cfg(feature = "of")]
        OUTSIDE_VARIANTS
            .iter()
            .for_each(|offer| offer.0(&mut registry));
        // The combinations of a `tune` stay together, and in order.
        #[cfg(feature = "of")]
        registry.found.sort_by_key(|(row, _)| {
            (
                row.name.split('<').next(),
                row.fingerprint,
                row.hints.combination,
            )
        });
        registry.found
    }
}

/// A variant's row, from what the macro saw.
pub const fn declare(
    name: &'static str,
    flow: &'static [Flow],
    on_gpu: bool,
    parallel: bool,
    condition: Option<&'static str>,
    tokens: u64,
    is_debug_build: bool,
) -> Declaration {
    Declaration {
        name,
        processor: processor(on_gpu),
        flow,
        condition,
        parallel,
        fingerprint: if is_debug_build { !tokens } else { tokens },
        hints: Hints::NONE,
    }
}

/// What runs a variant.
pub const fn processor(on_gpu: bool) -> Processor {
    if on_gpu {
        Processor::Gpu
    } else {
        Processor::Cpu
    }
}

/// The model of an instance, whose first `own` variants are in the component's body.
pub fn costs<C: Component>(declarations: Vec<Declaration>, own: usize) -> &'static Costs {
    let variants = rows(C::PATH, C::FINGERPRINT, declarations);
    Costs::of(identity::<C>(), &variants, &C::instances().shortcut, own)
}

#[inline]
pub(super) fn identity<C: Component>() -> Identity {
    Identity {
        component: C::PATH,
        instance: instance::<C>(),
        version: C::VERSION.unwrap_or_default(),
        is_in_program: C::PROGRAM.is_some(),
        is_saved: C::IS_SAVED,
    }
}

/// A component's `pin`, or with no `name` its `unpin`.
pub fn pin<C: Component>(variants: &[VariantInfo], name: Option<&str>) -> Result<()> {
    if let Some(name) = name {
        position(variants, name).map_err(|error| {
            crate::Error::new(error.kind(), format!("cannot pin `{}`: {error}", C::NAME))
        })?;
    }
    hooks::read_settings_or_warn();
    C::instances().shortcut.pin(name);
    Ok(())
}

/// The rows of a component's table.
fn rows(path: &str, fingerprint: u64, declarations: Vec<Declaration>) -> Vec<VariantInfo> {
    for (index, Declaration { name, .. }) in declarations.iter().enumerate() {
        if declarations[..index]
            .iter()
            .any(|earlier| earlier.name == *name)
        {
            warn(format_args!(
                "`{path}` has two variants named `{name}`; the name selects the first"
            ));
        }
    }
    let row = |mut declaration: Declaration| {
        declaration.fingerprint ^= fingerprint.rotate_left(1);
        declaration.info()
    };
    declarations.into_iter().map(row).collect()
}

/// The type arguments of an instance, as in `<f32>`.
fn instance<C>() -> &'static str {
    let name = std::any::type_name::<C>();
    name.find('<').map_or("", |start| &name[start..])
}
