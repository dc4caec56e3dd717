//! Combines a little data from every rank, for the program's own thread.

use std::panic::Location;
use std::sync::Arc;

use variflow_core::Result;
use variflow_core::engine::remote::{Answer, tree};

use crate::link::Address;
use crate::node::Node;

/// One rank's part in a call that waits for all ranks.
pub(crate) struct Collective {
    node: &'static Node,
    /// The same for every pair of ranks, and for both ways.
    pub(crate) key: u64,
}

impl Collective {
    pub(crate) fn begin(
        node: &'static Node,
        call: (&'static str, &'static Location<'static>),
        arguments: u64,
    ) -> Self {
        let key = node.step(call, arguments, false, |step| step.address(0, 0).key);
        Self { node, key }
    }

    /// Gives every rank the `merge` of all ranks' bytes, in the order of the ranks, or else the error
    /// of the lowest that has one.
    pub(crate) fn all_reduce(
        &self,
        own: Result<Vec<u8>>,
        mut merge: impl FnMut(Vec<u8>, Vec<u8>) -> Vec<u8>,
        wait: impl Fn(Answer) -> Result<Vec<u8>>,
    ) -> Result<Arc<Vec<u8>>> {
        let (node, key) = (self.node, self.key);
        let address = |place: usize| Address {
            peer: place as u32,
            key,
        };
        let (place, size) = (node.rank as usize, node.size as usize);
        let children = || tree::children(place, size).map(address);
        let mut total = own;
        for part in children().map(|child| wait(node.expect(child))) {
            total = total.and_then(|total| Ok(merge(total, part?)));
        }
        if let Some(parent) = tree::parent(place).map(address) {
            node.send(parent, total);
            total = wait(node.expect(parent));
        }
        let total = total.map(Arc::new);
        children()
            .rev()
            .for_each(|child| node.send(child, total.clone()));
        // Whatever has arrived, a rank that has failed does not know that it is all.
        node.failure.get().map_or(total, |it| Err(it.0.clone()))
    }
}
