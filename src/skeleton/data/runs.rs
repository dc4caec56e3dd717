//! A slice in runs, for loops that do better with neighbours at hand.

use std::panic::Location;

use crate::skeleton::plan::Form;
use crate::skeleton::run::{CallOptions, cover};

struct Shared<T>(*mut T);

// SAFETY: each element is lent to one thread.
unsafe impl<T: Send> Sync for Shared<T> {}

/// Calls `body` with runs that together make `items`, each with the index of its first item. Their
/// length is planned as a map's is, from an `estimate` of an item's seconds and then from timings.
#[track_caller]
pub fn in_runs<T: Send, B: Fn(usize, &mut [T]) + Sync>(items: &mut [T], estimate: f64, body: B) {
    let call = CallOptions {
        estimate: Some(estimate),
        ..CallOptions::at(Location::caller())
    };
    let (count, first) = (items.len(), &Shared(items.as_mut_ptr()));
    // A fold's plans keep neighbours together.
    cover(call.route::<B>(Form::Fold, count), count, &|range| {
        // SAFETY: `cover` gives each index below `count` to one call, and waits for them all.
        let run = unsafe { std::slice::from_raw_parts_mut(first.0.add(range.start), range.len()) };
        body(range.start, run);
    });
}
