//! A task component's table, and its calls as the runtime sees them.

use std::any::{Any, TypeId};

use super::loan::Pass;
use super::parameter::Parameters;
use super::registry::{self, Component, InstanceTable, Registry};
use crate::Result;
use crate::engine::{Invocation, Sharing};
use crate::memory::{Buffer, Environment};
use crate::model::Costs;
use crate::plan::{Ambient, Refusal, Table, TableRef};
use crate::variant::{Access, Declaration, Hint, VariantInfo};

/// A component whose variants have flow signatures.
///
/// # Safety
/// The glue of each variant in `own` receives each loan under the annotation that its declaration
/// has, and no loan reaches other code. `accumulator` gives each parameter that `sharing` reduces into.
pub unsafe trait TaskComponent: Component + Sized + 'static {
    /// How it accesses each parameter.
    type Parameters: Parameters;
    /// What it returns.
    type Output: Send + 'static;
    /// The parameters' names.
    const PARAMETERS: &'static [&'static str];

    /// Whether a parameter has `#[reduce]` or `#[commute]`.
    const SHARES: bool = false;
    /// Whether one has `#[reduce]`.
    const REDUCES: bool = false;

    /// What that attribute says.
    fn sharing(_parameter: usize) -> Option<Sharing> {
        None
    }

    /// A parameter that has `#[reduce]`.
    fn accumulator(_held: &mut Held<Self>, _parameter: usize) -> Option<&mut dyn Any> {
        None
    }

    /// Lists the variants in its body.
    fn own(entries: &mut Entries<Self>);
}

pub(super) type Given<'a, C> = <<C as TaskComponent>::Parameters as Parameters>::Given<'a>;
/// The arguments that a pending call keeps.
pub type Held<C> = <<C as TaskComponent>::Parameters as Parameters>::Held;
pub(super) type Seen<'a, C> = <<C as TaskComponent>::Parameters as Parameters>::Seen<'a>;
type Loans<'a, C> = <<C as TaskComponent>::Parameters as Parameters>::Loans<'a>;

pub(super) type Condition<C> = for<'a> fn(Ambient<'a>, Seen<'a, C>) -> bool;
pub(super) type HintValues<C> = for<'a> fn(Hint, Ambient<'a>, Seen<'a, C>) -> f64;
pub(super) type Glue<C> =
    for<'a> fn(Pass<'a>, Loans<'a, C>) -> Option<Result<<C as TaskComponent>::Output>>;

pub(super) struct Entry<C: TaskComponent> {
    pub(super) condition: Option<Condition<C>>,
    pub(super) hints: Option<HintValues<C>>,
    pub(super) glue: Glue<C>,
}

/// The variants of a table that is being built.
pub struct Entries<C: TaskComponent>(Vec<Declaration>, Vec<Entry<C>>);

impl<C: TaskComponent> Entries<C> {
    /// Appends one.
    pub fn add(
        &mut self,
        declaration: Declaration,
        condition: Option<Condition<C>>,
        hints: Option<HintValues<C>>,
        glue: Glue<C>,
    ) {
        self.0.push(declaration);
        self.1.push(Entry {
            condition,
            hints,
            glue,
        });
    }
}

pub(super) struct Variants<C: TaskComponent> {
    pub(super) table: Table,
    entries: Vec<Entry<C>>,
}

impl<C: TaskComponent> InstanceTable for Variants<C> {
    fn costs(&self) -> &'static Costs {
        self.table.saved_costs()
    }
}

impl<C: TaskComponent> Variants<C> {
    #[inline]
    pub(super) fn get() -> &'static Self {
        // SAFETY: the key is that of the table's own type.
        unsafe { registry::table_of::<C, _>(TypeId::of::<Self>(), Self::new).0 }
    }

    #[cold]
    fn new() -> Self {
        let mut all = Entries(Vec::new(), Vec::new());
        C::own(&mut all);
        let own = all.0.len();
        // SAFETY: the runtime runs a variant only once `check` has passed for it.
        for (declaration, entry) in unsafe { Registry::collect(TypeId::of::<C>()) } {
            let entry: &Entry<C> = entry
                .downcast_ref()
                .expect("it was registered for this component");
            all.add(declaration, entry.condition, entry.hints, entry.glue);
        }
        Self {
            table: Table::new(C::NAME, registry::costs::<C>(all.0, own)),
            entries: all.1,
        }
    }
}

/// A task component's variant table.
pub fn task_variants<C: TaskComponent>() -> &'static [VariantInfo] {
    Variants::<C>::get().table.variants()
}

/// A call's arguments, however they are kept.
pub(super) trait Arguments<C: TaskComponent> {
    /// Whether the call may be in groups. If not, it simply updates what it would share.
    const MAY_SHARE: bool = false;

    fn seen(&self) -> Seen<'_, C>;

    fn held(&mut self) -> Option<&mut Held<C>> {
        None
    }
}

/// Arguments that the caller still lends.
pub(super) struct Borrowed<'a, C: TaskComponent>(pub(super) Given<'a, C>);

/// Arguments that outlive the caller's borrows.
pub(super) struct Kept<C: TaskComponent>(pub(super) Held<C>);

impl<C: TaskComponent> Arguments<C> for Borrowed<'_, C> {
    #[inline]
    fn seen(&self) -> Seen<'_, C> {
        C::Parameters::given(&self.0)
    }
}

impl<C: TaskComponent> Arguments<C> for Kept<C> {
    const MAY_SHARE: bool = true;

    fn held(&mut self) -> Option<&mut Held<C>> {
        Some(&mut self.0)
    }

    #[inline]
    fn seen(&self) -> Seen<'_, C> {
        C::Parameters::held(&self.0)
    }
}

/// A component with its arguments.
pub(super) struct Bound<C: TaskComponent, A> {
    pub(super) variants: &'static Variants<C>,
    pub(super) arguments: A,
}

impl<C: TaskComponent> Bound<C, Borrowed<'_, C>> {
    /// # Safety
    /// The result is only given to the runtime, while the caller still lends the containers.
    #[inline]
    pub(super) unsafe fn keep(self) -> Bound<C, Kept<C>> {
        Bound {
            variants: self.variants,
            // SAFETY: the runtime lends the buffers only in their turns.
            arguments: Kept(unsafe { C::Parameters::hold(self.arguments.0) }),
        }
    }
}

// SAFETY: a variant reaches containers only through loans, whose types fix the access that
// `operands` reports. A condition sees contents only where that access reads.
unsafe impl<C: TaskComponent, A: Arguments<C>> Invocation for Bound<C, A> {
    type Output = C::Output;

    const SHARES: bool = C::SHARES && A::MAY_SHARE;
    const REDUCES: bool = C::REDUCES;

    fn sharing(&self, parameter: usize, access: Access) -> Option<Sharing> {
        // A sparse matrix's pattern is only read.
        access.writes().then(|| C::sharing(parameter)).flatten()
    }

    fn accumulator(&mut self, parameter: usize) -> Option<&mut dyn Any> {
        C::accumulator(self.arguments.held()?, parameter)
    }

    #[inline]
    fn table(&self) -> TableRef {
        TableRef::Static(&self.variants.table)
    }

    #[inline]
    fn operands(&self, visit: &mut impl FnMut(usize, &Buffer, Access)) {
        C::Parameters::buffers(self.arguments.seen(), visit);
    }

    #[inline]
    fn check(&self, variant: usize, ambient: &Ambient<'_>) -> Result<(), Refusal> {
        let entry = &self.variants.entries[variant];
        if C::Parameters::MAY_MISFIT {
            Pass::check(|pass| {
                // SAFETY: the pass has no environment.
                let loans = unsafe { C::Parameters::loans(self.arguments.seen(), pass) };
                (entry.glue)(pass, loans);
            })?;
        }
        match entry.condition {
            Some(holds) if !holds(*ambient, self.arguments.seen()) => Err(Refusal::Condition),
            _ => Ok(()),
        }
    }

    #[inline]
    fn hint(&self, variant: usize, hint: Hint, ambient: &Ambient<'_>) -> f64 {
        let values = self.variants.entries[variant].hints;
        values.map_or(0.0, |values| values(hint, *ambient, self.arguments.seen()))
    }

    #[inline]
    unsafe fn run(&self, variant: usize, env: &Environment<'_>) -> Result<C::Output> {
        let glue = self.variants.entries[variant].glue;
        Pass::run(env, |pass| {
            // SAFETY: the caller has the operands ready as this variant's declaration asks.
            let loans = unsafe { C::Parameters::loans(self.arguments.seen(), pass) };
            glue(pass, loans)
        })
    }
}
