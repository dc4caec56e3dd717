//! The code that the held-out components choose between.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, HashSet, VecDeque};

/// How many items two sorted sets share.
#[inline(never)]
pub fn common_by_merging(few: &[u32], many: &[u32]) -> usize {
    let (mut left, mut right, mut common) = (0, 0, 0);
    while left < few.len() && right < many.len() {
        let order = few[left].cmp(&many[right]);
        left += usize::from(order != Ordering::Greater);
        right += usize::from(order != Ordering::Less);
        common += usize::from(order == Ordering::Equal);
    }
    common
}

#[inline(never)]
pub fn common_by_searching(few: &[u32], many: &[u32]) -> usize {
    let is_common = |item: &&u32| many.binary_search(item).is_ok();
    few.iter().filter(is_common).count()
}

/// Transposes a square matrix, in blocks of some side.
#[inline(never)]
pub fn transpose(from: &[u32], side: usize, block: usize) -> Vec<u32> {
    let mut to = vec![0; from.len()];
    let starts = || (0..side).step_by(block);
    for (top, left) in starts().flat_map(|top| starts().map(move |left| (top, left))) {
        for row in top..side.min(top + block) {
            for column in left..side.min(left + block) {
                to[column * side + row] = from[row * side + column];
            }
        }
    }
    to
}

#[inline(never)]
pub fn distinct_by_sorting(items: &[u32]) -> usize {
    let mut items = items.to_vec();
    items.sort_unstable();
    items.dedup();
    items.len()
}

#[inline(never)]
pub fn distinct_by_hashing(items: &[u32]) -> usize {
    items.iter().collect::<HashSet<_>>().len()
}

#[inline(never)]
pub fn distinct_by_listing(items: &[u32]) -> usize {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(item) {
            seen.push(*item);
        }
    }
    seen.len()
}

#[inline(never)]
pub fn find_by_windows(text: &[u8], word: &[u8]) -> Option<usize> {
    let is_word = |window: &[u8]| window[0] == word[0] && window == word;
    text.windows(word.len()).position(is_word)
}

/// Horspool's search.
#[inline(never)]
pub fn find_by_skipping(text: &[u8], word: &[u8]) -> Option<usize> {
    let (last, mut skips) = (word.len() - 1, [word.len(); 256]);
    for (at, &byte) in word[..last].iter().enumerate() {
        skips[usize::from(byte)] = last - at;
    }
    let mut start = 0;
    while let Some(window) = text.get(start..=start + last) {
        if window[last] == word[last] && window == word {
            return Some(start);
        }
        start += skips[usize::from(window[last])];
    }
    None
}

/// Sorts each half with `sort`, and merges them.
#[inline(never)]
pub fn merge_sort(items: &mut [u32], sort: &dyn Fn(&mut [u32])) {
    let (low, high) = items.split_at_mut(items.len() / 2);
    sort(low);
    sort(high);
    let low = low.to_vec();
    let (mut left, mut right) = (0, low.len());
    while left < low.len() {
        let takes_right = right < items.len() && items[right] < low[left];
        items[left + right - low.len()] = if takes_right { items[right] } else { low[left] };
        right += usize::from(takes_right);
        left += usize::from(!takes_right);
    }
}

/// The `count` smallest items, in any order.
#[inline(never)]
pub fn smallest_by_heap(items: &[u32], count: usize) -> Vec<u32> {
    let mut heap = BinaryHeap::from(items[..count].to_vec());
    for &item in &items[count..] {
        if let Some(mut largest) = heap.peek_mut().filter(|largest| item < **largest) {
            *largest = item;
        }
    }
    heap.into_vec()
}

#[inline(never)]
pub fn smallest_by_selecting(items: &[u32], count: usize) -> Vec<u32> {
    items.to_vec().select_nth_unstable(count).0.to_vec()
}

/// The largest item of each window.
#[inline(never)]
pub fn maxima_by_scanning(items: &[u32], width: usize) -> Vec<u32> {
    let largest = |window: &[u32]| window.iter().copied().fold(0, u32::max);
    items.windows(width).map(largest).collect()
}

#[inline(never)]
pub fn maxima_by_queueing(items: &[u32], width: usize) -> Vec<u32> {
    let (mut places, mut maxima) = (VecDeque::<usize>::new(), Vec::with_capacity(items.len()));
    for (at, &item) in items.iter().enumerate() {
        while places.back().is_some_and(|&last| items[last] <= item) {
            places.pop_back();
        }
        places.push_back(at);
        if places[0] + width <= at {
            places.pop_front();
        }
        if at + 1 >= width {
            maxima.push(items[places[0]]);
        }
    }
    maxima
}
