//! The open writers of a context that hold their turns though none of their calls is pending.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Open;

/// A wait for all of the context's calls closes them, so that it leaves their buffers free.
#[derive(Default)]
pub(crate) struct OpenWriters(Mutex<Vec<Weak<dyn Open>>>);

impl OpenWriters {
    pub(crate) fn add(&self, writer: Weak<dyn Open>) {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|it| it.strong_count() > 0);
            let more = all.len();
            all.reserve(more);
        }
        all.push(writer);
    }

    /// Returns whether there were any. Closing one may make calls.
    pub(crate) fn close(&self) -> bool {
        // They are closed and dropped after the lock.
        let mut all = self.0.lock();
        let writers: Vec<_> = all.drain(..).filter_map(|it| it.upgrade()).collect();
        let (others, own): (Vec<_>, Vec<_>) = writers.into_iter().partition(|it| it.is_anothers());
        all.extend(others.iter().map(Arc::downgrade));
        drop(all);
        let has_any = !own.is_empty();
        own.into_iter().for_each(Open::close);
        has_any
    }
}
