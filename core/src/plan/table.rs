//! A task component's variants, and what the runtime has learned about them.

use std::ops::Deref;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::Error;
use crate::error::Origin;
use crate::model::Costs;
use crate::variant::{Processor, VariantInfo};

/// The variant table of one instance of a task component.
pub struct Table {
    pub(crate) name: &'static str,
    /// The same in every process.
    pub(crate) name_hash: u64,
    variants: Box<[VariantInfo]>,
    model: Model,
    pub(crate) has_gpu_variant: bool,
    /// The conditions of its GPU variants have been evaluated, so their libraries are loaded.
    pub(super) has_weighed_gpus: AtomicBool,
    /// A variant has made calls of its own, so only workers run it.
    pub(crate) makes_calls: AtomicBool,
    /// It has run in this process, which would have shown that. A saved model does not tell.
    pub(crate) has_run: AtomicBool,
    pub(crate) notes: Box<[Notes]>,
}

enum Model {
    Saved(&'static Costs),
    Simulated(Box<Costs>),
}

/// A component's table, which lasts for good, or a simulation's.
#[derive(Clone)]
pub enum TableRef {
    /// A component's.
    Static(&'static Table),
    /// A simulation's.
    Counted(Arc<Table>),
}

/// What has been seen of one variant.
#[derive(Default)]
pub(crate) struct Notes {
    /// It lacks a library, or its kernel does not compile. It is tried only as a last resort.
    pub(crate) unavailable: OnceLock<Error>,
    pub(super) warned: AtomicBool,
}

impl Table {
    /// The table of the component that `costs` is the model of.
    pub fn new(name: &'static str, costs: &'static Costs) -> Self {
        Self::with(name, Model::Saved(costs), costs.variants().into())
    }

    /// One whose model is neither loaded nor saved, and whose every call is timed.
    pub(crate) fn simulated(name: &'static str, variants: Vec<VariantInfo>) -> Self {
        Self::with(
            name,
            Model::Simulated(Box::new(Costs::detached().with_variants(&variants))),
            variants,
        )
    }

    fn with(name: &'static str, model: Model, variants: Vec<VariantInfo>) -> Self {
        Self {
            name,
            name_hash: variflow_dispatch::hash::of_text(name),
            has_weighed_gpus: AtomicBool::new(matches!(model, Model::Simulated(_))),
            model,
            has_gpu_variant: variants.iter().any(|row| row.device() == Processor::Gpu),
            makes_calls: AtomicBool::new(false),
            has_run: AtomicBool::new(false),
            notes: variants.iter().map(|_| Notes::default()).collect(),
            variants: variants.into(),
        }
    }

    /// The component's name.
    #[inline]
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The variants, in the order that their indices go by.
    #[inline]
    pub fn variants(&self) -> &[VariantInfo] {
        &self.variants
    }

    #[inline]
    pub(crate) fn costs(&self) -> &Costs {
        match &self.model {
            Model::Saved(costs) => costs,
            Model::Simulated(costs) => costs,
        }
    }

    pub(crate) fn saved_costs(&self) -> &'static Costs {
        match self.model {
            Model::Saved(costs) => costs,
            Model::Simulated(_) => unreachable!("a component's table is not simulated"),
        }
    }

    #[inline]
    pub(crate) fn is_simulated(&self) -> bool {
        matches!(self.model, Model::Simulated(_))
    }

    /// Whether a thread that is no worker may run its variants. There `par_iter` goes to rayon's
    /// global pool, whose threads do not know that they are inside a variant.
    #[inline(always)]
    pub(crate) fn suits_callers(&self) -> bool {
        self.has_run.load(Relaxed) && !self.makes_calls.load(Relaxed)
    }

    pub(crate) fn origin(
        &self,
        variant: Option<usize>,
        location: &'static Location<'static>,
    ) -> Origin {
        Origin {
            component: self.name,
            variant: variant.map(|variant| self.variants[variant].name()),
            location,
        }
    }
}

impl Deref for TableRef {
    type Target = Table;

    #[inline(always)]
    fn deref(&self) -> &Table {
        match self {
            Self::Static(table) => table,
            Self::Counted(table) => table,
        }
    }
}
