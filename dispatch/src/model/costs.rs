//! The cost model of one component instance.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::bucket::{self, Bucket, ClassKey};
use super::class::Class;
use super::objective::{self, Watts};
use super::runs::Runs;
use super::saved::Loading;
use super::{Candidate, Cell, WorkerKind};
use crate::list::Lists;
use crate::sync::{Float, Mutex};
use crate::variant::{Hint, VariantInfo};

/// Classes beyond this many share one model, so that a careless `class` cannot eat the memory.
const MOST_CLASSES: usize = 256;

/// What each variant of a component instance costs, by class, size and kind of worker.
pub struct Costs {
    classes: Lists<(ClassKey, Box<Class>), 16>,
    pub(super) overflow: OnceLock<Box<Class>>,
    class_count: AtomicUsize,
    rate: Watts,
    /// Absent in a detached model.
    pub(super) registration: Option<Registration>,
    /// Empty in a detached model that was given none.
    variants: Box<[VariantInfo]>,
    /// The variants that have an `always_if`, and those that have a `prefer_if`.
    hinted: [Box<[usize]>; 2],
    /// For each variant, whether `verify()` has found it wrong.
    pub(crate) wrong: Box<[AtomicBool]>,
    /// For each variant.
    pub(super) runs: Box<[Runs]>,
    /// Whether any cell has had a slow call to lend.
    pub(super) has_long_tail: AtomicBool,
    /// The pinned variant's index plus one, or zero.
    pub(crate) pinned: AtomicUsize,
    /// The variance of its calls' usual times, over the square of their mean, at recent sizes.
    pub(super) variance: Float,
    /// The seconds that its calls have taken, and by how many its trials were slower than the leaders.
    pub(super) seconds: Float,
    pub(crate) exploration: Float,
    /// The seconds that a later run would save by loading what has not been saved yet.
    pub(super) worth: Float,
}

/// What tells one component instance from another, from run to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The component's path.
    pub component: &'static str,
    /// Its type arguments.
    pub instance: &'static str,
    /// Its crate's version.
    pub version: &'static str,
    /// Whether its crate is a program. Two programs may have one name, as two libraries seldom do.
    pub is_in_program: bool,
    /// False for `saved = false`.
    pub is_saved: bool,
}

pub(super) struct Registration {
    pub identity: Identity,
    /// How many earlier models looked just the same: two closures can share a type's name.
    pub twins: usize,
    /// The model itself, which lives for good.
    pub this: OnceLock<&'static Costs>,
    pub loading: Loading,
}

/// An expected run time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// How long the variant would run, on average.
    pub seconds: f64,
    /// The standard deviation of its times, or zero with under two samples.
    pub spread: f64,
    /// How many samples there have been at about this size. With none, `seconds` comes from other
    /// sizes, and errs on the slow side above them.
    pub samples: u64,
}

static ALL: Mutex<Vec<&'static Costs>> = Mutex::new(Vec::new());

/// Every model that is not detached.
pub fn all() -> Vec<&'static Costs> {
    ALL.lock().clone()
}

impl Costs {
    /// The model of a component instance. Call this once for each.
    pub(crate) fn register(identity: Identity, variants: &[VariantInfo]) -> &'static Self {
        let fingerprint = |variant: &VariantInfo| variant.0.fingerprint;
        let is_twin = |other: &&&Self| {
            let theirs = other.variants.iter().map(fingerprint);
            other.identity() == Some(&identity) && theirs.eq(variants.iter().map(fingerprint))
        };
        crate::started::note();
        let mut all = ALL.lock();
        let registration = Registration {
            identity,
            twins: all.iter().filter(is_twin).count(),
            this: OnceLock::new(),
            loading: Loading::default(),
        };
        let costs: &Self = Box::leak(Box::new(Self {
            registration: Some(registration),
            ..Self::detached_with(objective::rate).with_variants(variants)
        }));
        if let Some(registration) = &costs.registration {
            registration.this.get_or_init(|| costs);
        }
        all.push(costs);
        drop(all);
        #[cfg(feature = "models")]
        costs.restore_shipped();
        costs
    }

    /// A model that is saved only when asked, and can be dropped.
    #[cfg(fuzzing)]
    pub fn unregistered(component: &'static str, variants: &[VariantInfo]) -> Self {
        let identity = Identity {
            component,
            instance: "",
            version: "",
            is_in_program: false,
            is_saved: true,
        };
        let (twins, this, loading) = Default::default();
        Self {
            registration: Some(Registration {
                identity,
                twins,
                this,
                loading,
            }),
            ..Self::detached().with_variants(variants)
        }
    }

    /// A model of time for a simulation. It is neither loaded nor saved, follows none of the
    /// process's settings, and makes the same choices whenever it is given the same samples.
    pub fn detached() -> Self {
        Self::detached_with(|_| 1.0)
    }

    /// The same, but it minimises energy.
    pub fn detached_with(watts: Watts) -> Self {
        Self {
            classes: Lists::new(),
            overflow: OnceLock::new(),
            class_count: AtomicUsize::new(0),
            rate: watts,
            registration: None,
            variants: Box::default(),
            hinted: Default::default(),
            wrong: Box::default(),
            runs: Box::default(),
            has_long_tail: AtomicBool::new(false),
            pinned: AtomicUsize::new(0),
            variance: Float::default(),
            seconds: Float::default(),
            exploration: Float::default(),
            worth: Float::default(),
        }
    }

    /// Gives a detached model its variants, whose hints the chooser then follows.
    #[must_use]
    pub fn with_variants(self, variants: &[VariantInfo]) -> Self {
        let with =
            |hint| (0..variants.len()).filter(move |&at| variants[at].hints().text(hint).is_some());
        Self {
            hinted: [Hint::Always, Hint::Prefer].map(|hint| with(hint).collect()),
            variants: variants.into(),
            wrong: variants.iter().map(|_| AtomicBool::new(false)).collect(),
            runs: variants.iter().map(|_| Runs::default()).collect(),
            ..self
        }
    }

    /// What it is the model of, unless it is detached.
    pub fn identity(&self) -> Option<&Identity> {
        Some(&self.registration.as_ref()?.identity)
    }

    /// The component's path.
    pub fn component(&self) -> &'static str {
        self.identity().map_or("", |identity| identity.component)
    }

    /// The component's variants.
    #[inline]
    pub fn variants(&self) -> &[VariantInfo] {
        &self.variants
    }

    /// By how many seconds its trials have been slower than the leaders, in this process.
    pub fn exploration_seconds(&self) -> f64 {
        self.exploration.get()
    }

    /// The bucket of a call for which no `prefer_if` holds.
    #[inline]
    pub fn bucket(&self, work: u64, class: u64) -> &Bucket {
        self.hinted_bucket(work, class, None)
    }

    /// The bucket of a call, given the variant that its hints prefer.
    #[inline(always)]
    pub fn hinted_bucket(&self, work: u64, class: u64, preferred: Option<usize>) -> &Bucket {
        let preferred = preferred.map(|variant| variant as u32);
        self.bucket_at(ClassKey { class, preferred }, bucket::size_of(work))
    }

    /// How long a candidate would run, if there is anything to go by.
    pub fn estimate(&self, bucket: &Bucket, work: u64, candidate: Candidate) -> Option<Estimate> {
        self.load_for(bucket, work);
        let work = work.max(1) as f64;
        let measured = bucket.cell(candidate).and_then(|cell| {
            Some(Estimate {
                seconds: cell.seconds(work)?,
                spread: cell.deviation(work),
                samples: cell.samples(),
            })
        });
        measured.or_else(|| {
            let forecast = self.forecast(bucket, work, candidate, candidate.variant == 0)?;
            Some(Estimate {
                seconds: forecast.expected,
                spread: 0.0,
                samples: 0,
            })
        })
    }

    /// What a second on a worker costs under this model's objective.
    pub fn rate(&self, worker: WorkerKind) -> f64 {
        (self.rate)(worker)
    }

    /// Whether `verify()` has found a variant wrong.
    #[inline]
    pub fn is_wrong(&self, variant: usize) -> bool {
        self.wrong.get(variant).is_some_and(|is| is.load(Relaxed))
    }

    /// The pinned variant.
    #[inline]
    pub fn pinned(&self) -> Option<usize> {
        self.pinned.load(Relaxed).checked_sub(1)
    }

    /// The variants that have a condition for a hint.
    #[inline]
    pub(crate) fn with_hint(&self, hint: Hint) -> &[usize] {
        self.hinted
            .get(hint as usize)
            .map_or(&[], |variants| variants)
    }

    /// [`hinted_bucket`](Self::hinted_bucket), if it exists already.
    #[inline(always)]
    pub(crate) fn find_bucket(
        &self,
        work: u64,
        class: u64,
        preferred: Option<usize>,
    ) -> Option<&Bucket> {
        let preferred = preferred.map(|variant| variant as u32);
        let key = ClassKey { class, preferred };
        let class = &self.classes.of(key.hash()).find(|class| class.0 == key)?.1;
        class.buckets[bucket::size_of(work)].get().map(Box::as_ref)
    }

    /// A candidate's cell, which is made if need be, and told of its slow calls at other sizes.
    pub(crate) fn admit<'a>(&self, bucket: &'a Bucket, candidate: Candidate) -> &'a Cell {
        let cell = bucket.admit(candidate, || self.rate(candidate.worker));
        if self.has_long_tail.load(Relaxed) {
            cell.borrow(self.tail_nearby(bucket, cell));
        }
        cell
    }

    /// The classes that have a model of their own.
    pub(super) fn classes(&self) -> impl Iterator<Item = &Class> {
        self.classes.iter().map(|class| &*class.1)
    }

    #[inline(always)]
    pub(super) fn bucket_at(&self, key: ClassKey, size: usize) -> &Bucket {
        let class = self.class(key);
        match class.buckets[size].get() {
            Some(bucket) => bucket,
            None => class.add_bucket(size, self.registration.is_none()),
        }
    }

    #[inline(always)]
    pub(super) fn class(&self, key: ClassKey) -> &Class {
        match self.classes.of(key.hash()).find(|class| class.0 == key) {
            Some(class) => &class.1,
            None => self.add_class(key),
        }
    }

    /// For the chooser's slow paths, which are many: inlined, this would add kilobytes to a program.
    #[inline(never)]
    pub(super) fn class_of(&self, bucket: &Bucket) -> &Class {
        self.class(bucket.key)
    }

    pub(crate) fn has_too_many_classes(&self) -> bool {
        self.overflow.get().is_some()
    }

    #[cold]
    #[inline(never)]
    fn add_class(&self, key: ClassKey) -> &Class {
        if self.class_count.load(Relaxed) >= MOST_CLASSES {
            // No hint holds for all of the calls that come to share it.
            let preferred = None;
            return self
                .overflow
                .get_or_init(|| Class::new(ClassKey { preferred, ..key }));
        }
        let new = || {
            self.class_count.fetch_add(1, Relaxed);
            (key, Class::new(key))
        };
        &self
            .classes
            .of(key.hash())
            .get_or_add(|class| class.0 == key, new)
            .1
    }
}
