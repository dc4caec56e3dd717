//! Collections that only grow, so that reading takes no lock.

use std::fmt;
use std::iter::{from_fn, successors};
use std::sync::OnceLock;

/// A list whose first item lies in the list itself, one dependent load sooner than the rest.
pub struct List<T>(OnceLock<Node<T>>);

struct Node<T> {
    item: T,
    next: Box<List<T>>,
}

impl<T> List<T> {
    /// An empty list.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// The items, oldest first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        successors(self.0.get(), |node| node.next.0.get()).map(|node| &node.item)
    }

    /// The first item that `is_wanted`.
    #[inline(always)]
    pub fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<&T> {
        let mut node = self.0.get()?;
        while !is_wanted(&node.item) {
            node = node.next.0.get()?;
        }
        Some(&node.item)
    }

    /// The first item that `is_wanted`, which `make` appends if there is none.
    #[inline(always)]
    pub fn get_or_add(&self, is_wanted: impl Fn(&T) -> bool, make: impl Fn() -> T) -> &T {
        let mut list = self;
        loop {
            let node = list.0.get().unwrap_or_else(|| list.fill(&make));
            if is_wanted(&node.item) {
                return &node.item;
            }
            list = &node.next;
        }
    }

    /// Another thread may fill it first, with another item.
    #[cold]
    #[inline(never)]
    fn fill(&self, make: &dyn Fn() -> T) -> &Node<T> {
        self.0.get_or_init(|| Node {
            item: make(),
            next: Box::default(),
        })
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// A hash table of `N` lists.
pub struct Lists<T, const N: usize>([List<T>; N]);

impl<T, const N: usize> Lists<T, N> {
    /// An empty table.
    pub const fn new() -> Self {
        Self([const { List::new() }; N])
    }

    /// The list for items with this hash.
    #[inline(always)]
    pub fn of(&self, hash: u64) -> &List<T> {
        &self.0[(hash ^ hash >> 32) as usize % N]
    }

    /// All the items.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let (mut lists, mut next) = (self.0.iter(), None);
        // As `flat_map`, which puts several copies of its caller's loop in a program.
        from_fn(move || {
            let node: &Node<T> = next.or_else(|| lists.find_map(|list| list.0.get()))?;
            next = node.next.0.get();
            Some(&node.item)
        })
    }
}

impl<T, const N: usize> Default for Lists<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
