//! Runs a plain call, by the shortest way that is open to it.

use super::deferral::Deferred;
use super::pending::{Asked, Lead, Pending};
use super::recent::Tag;
use super::registry::Component;
use super::table::{Chosen, PlainComponent, Table};
use super::timed::{self, Measurement};
use crate::choose::{Query, Watch};
use crate::model::{Bucket, Costs, Sampler, Timing};

/// Runs a call. This much is small enough to be inlined where a hand-written `if` would be.
#[inline(always)]
pub(super) fn dispatch<P: Pending>(pending: P, lead: Lead, work: u64, class: u64) -> P::Output {
    let variant = match lead {
        Lead::Fixed(variant) => variant,
        // Its condition is known to hold.
        Lead::Open(Some(preferred)) if still_leads::<P>(preferred, work, class) => preferred,
        Lead::Open(preferred) => return run_best(pending, preferred, work, class),
        Lead::None => return ask(pending, work, class, None, Timing::None),
    };
    // SAFETY: `Hinted::of` gives only such variants.
    unsafe { std::hint::assert_unchecked(variant < P::Component::OWN.len()) };
    pending.run(Chosen(variant))
}

/// Whether the preferred variant is the best, and the call needs no clock. If so, this counts it.
#[inline(always)]
fn still_leads<P: Pending>(preferred: usize, work: u64, class: u64) -> bool {
    recent::<P>(Some(preferred), work, class).is_some_and(|bucket| {
        bucket.best() == preferred && Sampler::with_current(|it| it.skips(bucket))
    })
}

/// Runs the best variant in the component's body, if nothing stands in the way. Every way out is a
/// tail call, so that a tiny call saves no registers.
#[inline(never)]
fn run_best<P: Pending>(pending: P, preferred: Option<usize>, work: u64, class: u64) -> P::Output {
    if let Some(bucket) = recent::<P>(preferred, work, class)
        && let Some(turn) = Sampler::with_current(|it| it.turn(bucket))
        && let best = bucket.best()
        && best < P::Component::OWN.len()
        && pending.holds(Chosen(best))
    {
        // With so little between them, the compiler branches once for the condition and the run.
        Sampler::with_current(|it| it.take(turn));
        return pending.run(Chosen(best));
    }
    follow_ranking(pending, preferred, work, class)
}

#[inline(always)]
fn tag<P: Pending>(preferred: Option<usize>, work: u64, class: u64) -> Tag {
    Tag::new(Table::key::<P::Component>(), preferred, work, class)
}

#[inline(always)]
fn recent<P: Pending>(preferred: Option<usize>, work: u64, class: u64) -> Option<&'static Bucket> {
    let tag = tag::<P>(preferred, work, class);
    P::Component::instances().recent.get(tag)
}

#[inline(always)]
pub(super) fn find_bucket<P: Pending>(
    preferred: Option<usize>,
    work: u64,
    class: u64,
) -> Option<&'static Bucket> {
    recent::<P>(preferred, work, class).or_else(|| {
        let instances = P::Component::instances();
        instances.bucket(&Table::key::<P::Component>(), preferred, work, class)
    })
}

/// A call that needs a later place in the ranking, or one of the clocks.
#[inline(never)]
fn follow_ranking<P: Pending>(
    pending: P,
    preferred: Option<usize>,
    work: u64,
    class: u64,
) -> P::Output {
    let holds = |variant| pending.holds(Chosen(variant));
    let bucket = find_bucket::<P>(preferred, work, class);
    let Some((bucket, variant)) = bucket.and_then(|it| Some((it, it.ranking()?.first(holds)?)))
    else {
        return ask(pending, work, class, None, Timing::None);
    };
    let watch = match Sampler::with_current(|it| it.next(bucket)) {
        Timing::None => None,
        Timing::Watched => Some(Watch::start()),
        timed => return ask(pending, work, class, None, timed),
    };
    let output = pending.run(Chosen(variant));
    if let Some(seconds) = watch.and_then(Watch::stop) {
        timed::saw_tick(costs::<P>(), bucket, variant, work, seconds);
    }
    output
}

/// `timing` is what the sampler has said, or `None` if it has yet to be asked.
#[inline(always)]
pub(super) fn ask<P: Pending>(
    pending: P,
    work: u64,
    class: u64,
    forced: Option<usize>,
    timing: Timing,
) -> P::Output {
    /// Its arguments fit in registers.
    #[cold]
    #[inline(never)]
    fn measured<P: Pending>(
        pending: P,
        work: u64,
        class: u64,
        forced: u32,
        calls: f32,
    ) -> P::Output {
        let forced = (forced as usize).checked_sub(1);
        let timing = (calls > 0.0).then_some(Timing::Timed { calls });
        let query = Query {
            work,
            class,
            forced,
        };
        let (conditions, mut measurement) = (&mut Asked(&pending), None);
        let deferred = Deferred::begin::<P::Component>(query, conditions);
        let variant = match &deferred {
            Some(deferred) => deferred.variant,
            None => {
                let begun = Measurement::begin(costs::<P>(), query, conditions, timing);
                measurement.insert(begun).variant
            }
        };
        let output = pending.run(Chosen(variant));
        if let Some(deferred) = deferred {
            deferred.finish::<P::Component>(query);
        }
        let Some(measurement) = measurement else {
            return output;
        };
        let bucket = measurement.bucket;
        measurement.finish();
        // A bucket that classes share has no tag of its own.
        if !costs::<P>().has_too_many_classes() {
            let tag = tag::<P>(bucket.preferred(), work, class);
            P::Component::instances().recent.put(tag, bucket);
        }
        output
    }

    let calls = match timing {
        Timing::Timed { calls } => calls,
        _ => 0.0,
    };
    measured(
        pending,
        work,
        class,
        forced.map_or(0, |variant| variant as u32 + 1),
        calls,
    )
}

pub(super) fn costs<P: Pending>() -> &'static Costs {
    Table::of::<P::Component>().costs
}
