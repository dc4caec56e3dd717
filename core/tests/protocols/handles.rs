//! A buffer is freed once, after every use through any of its handles.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::thread;

use crate::check;
use crate::split_count::{Balance, Made};

#[derive(Default)]
struct Shared {
    made: Made,
    balance: Balance,
    is_freed: UnsafeCell<bool>,
}

// SAFETY: that the count orders all uses of the cell is what is being checked.
unsafe impl Sync for Shared {}

impl Shared {
    /// Uses it through a handle, which then goes. Returns whether that freed it.
    fn use_up(&self, remove: fn(&Self) -> bool) -> bool {
        // SAFETY: loom checks each access before it is made.
        unsafe {
            assert!(!self.is_freed.with(|is_freed| *is_freed));
            remove(self) && !self.is_freed.with_mut(|is_freed| is_freed.replace(true))
        }
    }
}

#[test]
fn the_last_handle_frees_it() {
    for clones in 0..3 {
        check(3, move || {
            let shared = Arc::new(Shared::default());
            let start = |_| {
                let shared = Arc::clone(&shared);
                shared.made.add();
                thread::spawn(move || shared.use_up(|it| it.balance.remove()))
            };
            let threads: Vec<_> = (0..clones).map(start).collect();
            let by_owner = shared.use_up(|it| it.balance.remove_owner(&it.made));
            let by_clones = threads.into_iter().map(|it| it.join().unwrap());
            assert_eq!(by_clones.chain([by_owner]).filter(|&it| it).count(), 1);
        });
    }
}
