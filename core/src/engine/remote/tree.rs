//! A binomial tree over the places `0..len`, whose root is zero.

/// `None` for the root.
pub fn parent(place: usize) -> Option<usize> {
    (place > 0).then(|| place & (place - 1))
}

/// Those with the fewest descendants come first.
pub fn children(place: usize, len: usize) -> impl DoubleEndedIterator<Item = usize> {
    let levels = place.trailing_zeros().min(len.next_power_of_two().ilog2());
    let places = (0..levels).map(move |level| place + (1 << level));
    places.filter(move |&child| child < len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_place_but_the_root_is_its_parents_child() {
        for len in 1..70 {
            let edges = (0..len).flat_map(|at| children(at, len).map(move |child| (child, at)));
            let mut edges: Vec<_> = edges.collect();
            edges.sort_unstable();
            let expected = (0..len).filter_map(|child| Some((child, parent(child)?)));
            assert_eq!(edges, expected.collect::<Vec<_>>());
        }
    }
}
