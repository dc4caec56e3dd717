//! Plain components: synchronous functions over any types.

mod call;
mod signature;

pub use call::{Pending, PlainCall, finish_plain, plain_call};
pub use signature::{LifetimeFree, Returns, passed};

use std::any::{Any, TypeId};

use super::registry::{self, Component, InstanceTable, Registry};
use crate::model::Costs;
use crate::variant::{Declaration, VariantInfo};

/// A component whose variants have no flow signatures.
pub trait PlainComponent: Component + Sized {
    /// A pointer to a function with its signature.
    type Run: Copy + Send + Sync;
    /// A pointer to a condition over references to its arguments.
    type Check: Copy + Send + Sync;
    /// The variants in its body.
    const OWN: &'static [Declaration];
}

/// A variant that was added with `of`.
pub struct Outside<C: PlainComponent> {
    /// The variant.
    pub run: C::Run,
    /// Its condition.
    pub check: Option<C::Check>,
}

/// The table of one instance. Instances that differ only in their lifetimes share it.
pub struct Table {
    key: TypeId,
    name: &'static str,
    costs: &'static Costs,
    variants: Vec<VariantInfo>,
    outside: Vec<Box<dyn Any + Send + Sync>>,
}

impl InstanceTable for Table {
    fn costs(&self) -> &'static Costs {
        self.costs
    }
}

impl Table {
    #[inline(always)]
    fn of<C: PlainComponent>() -> (&'static Self, &'static Costs) {
        // SAFETY: a plain component's type goes with this table's type. A task's key is another.
        unsafe { C::instances().get(typeid::of::<Outside<C>>(), Self::new::<C>) }
    }

    #[cold]
    fn new<C: PlainComponent>() -> Self {
        let key = typeid::of::<C>();
        let (declarations, outside): (Vec<_>, _) = Registry::collect(key).into_iter().unzip();
        let variants = registry::rows(C::PATH, C::FINGERPRINT, [C::OWN, &declarations].concat());
        Self {
            key,
            name: C::NAME,
            costs: Costs::new(C::PATH, registry::instance::<C>(), &variants),
            variants,
            outside,
        }
    }
}

/// A plain component's variant table.
pub fn plain_variants<C: PlainComponent>() -> &'static [VariantInfo] {
    &Table::of::<C>().0.variants
}

/// One variant of a table.
#[derive(Clone, Copy)]
pub struct Chosen {
    table: &'static Table,
    index: usize,
}

impl Chosen {
    /// Its place in the table. The component's own come first.
    #[inline]
    pub fn index(self) -> usize {
        self.index
    }

    /// The variant, which is not one of the component's own.
    #[inline]
    pub fn outside<C: PlainComponent>(self) -> Outside<C> {
        assert!(self.table.key == typeid::of::<C>());
        let erased = &*self.table.outside[self.index - C::OWN.len()];
        // SAFETY: it was registered for a type that equals `C` but for lifetimes. That type is
        // `OfPlain`, so either it has none or the component's bounds make them all `'static`.
        let outside = unsafe { &*std::ptr::from_ref(erased).cast::<Outside<C>>() };
        Outside { ..*outside }
    }
}
