//! Real code.

use std::hint::black_box;
use std::sync::LazyLock;

use variflow::{component, variant};

use super::kernels;
use crate::kernels::insertion_sort;
use crate::real::{PLAIN, RANDOM, Stream};

const SIDES: [usize; 6] = [20, 64, 100, 256, 300, 440];
const BLOCKS: [usize; 3] = [1 << 20, 8, 32];

pub const STREAMS: &[Stream] = &[
    Stream {
        name: "intersections of sets, even and lopsided",
        calls: 60_000,
        choices: 2,
        group: |index| index % 4,
        call: |index, choice| {
            let (start, length) = (index * 13 % 10_000, [10, 100, 1000, 10_000][index % 4]);
            let few = black_box(&SETS[0][start..start + length]);
            let many = &SETS[1][start..start + 10_000];
            black_box(match choice {
                None => common(few, many),
                Some(0) => kernels::common_by_merging(few, many),
                Some(_) => kernels::common_by_searching(few, many),
            });
            true
        },
        ..PLAIN
    },
    Stream {
        name: "transposes of six sizes",
        calls: 24_000,
        group: |index| index % 6,
        call: |index, choice| {
            let side = SIDES[index % 6];
            let from = black_box(&RANDOM[..side * side]);
            black_box(match choice {
                None => transpose(from, side),
                Some(choice) => kernels::transpose(from, side, BLOCKS[choice]),
            });
            true
        },
        ..PLAIN
    },
    Stream {
        name: "counts of distinct items, few and then many",
        calls: 120_000,
        group: |index| index / 40_000,
        call: |index, choice| {
            let values = [3, u32::MAX, 63][index / 40_000];
            let items = RANDOM[index..index + 2000].iter().map(|it| it & values);
            let items = &Vec::from_iter(items);
            black_box(match choice {
                None => distinct(items),
                Some(0) => kernels::distinct_by_sorting(items),
                Some(1) => kernels::distinct_by_hashing(items),
                Some(_) => kernels::distinct_by_listing(items),
            });
            true
        },
        ..PLAIN
    },
    Stream {
        name: "searches for words of three lengths",
        calls: 150_000,
        choices: 2,
        group: |index| index % 3,
        call: |index, choice| {
            let start = RANDOM[index] as usize % (TEXT.len() - 32);
            let word = black_box(&TEXT[start..start + [1, 4, 32][index % 3]]);
            black_box(match choice {
                None => find(&TEXT, word),
                Some(0) => kernels::find_by_windows(&TEXT, word),
                Some(_) => kernels::find_by_skipping(&TEXT, word),
            });
            true
        },
        ..PLAIN
    },
    Stream {
        name: "a recursive merge sort",
        calls: 2000,
        choices: 5,
        call: |index, choice| {
            let items = &mut RANDOM[index * 80..][..16_384].to_vec();
            match choice {
                None => sort(items),
                Some(choice) => sort_above(8 << choice, items),
            }
            black_box(items);
            true
        },
        ..PLAIN
    },
    Stream {
        name: "the smallest few items, or many",
        calls: 60_000,
        choices: 2,
        group: |index| index % 3,
        call: |index, choice| {
            let (items, count) = (&RANDOM[index..index + 5000], [2, 40, 1500][index % 3]);
            black_box(match choice {
                None => smallest(items, count),
                Some(0) => kernels::smallest_by_heap(items, count),
                Some(_) => kernels::smallest_by_selecting(items, count),
            });
            true
        },
        ..PLAIN
    },
    Stream {
        name: "maxima of windows that widen",
        calls: 60_000,
        choices: 2,
        group: |index| index / 15_000,
        call: |index, choice| {
            let (items, width) = (&RANDOM[index..index + 3000], 2 << (3 * (index / 15_000)));
            black_box(match choice {
                None => maxima(items, width),
                Some(0) => kernels::maxima_by_scanning(items, width),
                Some(_) => kernels::maxima_by_queueing(items, width),
            });
            true
        },
        ..PLAIN
    },
];

static SETS: LazyLock<[Vec<u32>; 2]> = LazyLock::new(|| {
    [0, 20_000].map(|start| {
        let steps = RANDOM[start..start + 20_000].iter().zip(0..);
        steps.map(|(step, at)| 8 * at + step % 8).collect()
    })
});

static TEXT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let letter = |draw: &u32| b'a' + (draw % 26) as u8;
    RANDOM[..64 << 10].iter().map(letter).collect()
});

/// Makes the inputs, so that neither side pays for that.
pub fn prepare() {
    black_box((&*SETS, &*TEXT));
}

#[component(work = many.len(), class = (many.len() / few.len()).ilog2())]
fn common(few: &[u32], many: &[u32]) -> usize {
    #[variant]
    fn merging(few: &[u32], many: &[u32]) -> usize {
        kernels::common_by_merging(few, many)
    }

    #[variant]
    fn searching(few: &[u32], many: &[u32]) -> usize {
        kernels::common_by_searching(few, many)
    }
}

#[component(work = from.len())]
fn transpose(from: &[u32], side: usize) -> Vec<u32> {
    #[variant]
    fn by_rows(from: &[u32], side: usize) -> Vec<u32> {
        kernels::transpose(from, side, BLOCKS[0])
    }

    #[variant]
    fn small_blocks(from: &[u32], side: usize) -> Vec<u32> {
        kernels::transpose(from, side, BLOCKS[1])
    }

    #[variant]
    fn large_blocks(from: &[u32], side: usize) -> Vec<u32> {
        kernels::transpose(from, side, BLOCKS[2])
    }
}

#[component(work = items.len())]
fn distinct(items: &[u32]) -> usize {
    #[variant]
    fn sorting(items: &[u32]) -> usize {
        kernels::distinct_by_sorting(items)
    }

    #[variant]
    fn hashing(items: &[u32]) -> usize {
        kernels::distinct_by_hashing(items)
    }

    #[variant]
    fn listing(items: &[u32]) -> usize {
        kernels::distinct_by_listing(items)
    }
}

#[component(work = text.len(), class = word.len())]
fn find(text: &[u8], word: &[u8]) -> Option<usize> {
    #[variant]
    fn windows(text: &[u8], word: &[u8]) -> Option<usize> {
        kernels::find_by_windows(text, word)
    }

    #[variant]
    fn skipping(text: &[u8], word: &[u8]) -> Option<usize> {
        kernels::find_by_skipping(text, word)
    }
}

#[component(work = items.len())]
fn sort(items: &mut [u32]) {
    #[variant(valid_if = items.len() >= 2)]
    fn merging(items: &mut [u32]) {
        kernels::merge_sort(items, &sort);
    }

    #[variant]
    fn insertion(items: &mut [u32]) {
        insertion_sort(items);
    }
}

fn sort_above(threshold: usize, items: &mut [u32]) {
    match items.len() > threshold {
        true => kernels::merge_sort(items, &|items| sort_above(threshold, items)),
        false => insertion_sort(items),
    }
}

#[component(work = items.len(), class = count.ilog2())]
fn smallest(items: &[u32], count: usize) -> Vec<u32> {
    #[variant]
    fn heap(items: &[u32], count: usize) -> Vec<u32> {
        kernels::smallest_by_heap(items, count)
    }

    #[variant]
    fn selecting(items: &[u32], count: usize) -> Vec<u32> {
        kernels::smallest_by_selecting(items, count)
    }
}

#[component(work = items.len())]
fn maxima(items: &[u32], width: usize) -> Vec<u32> {
    #[variant]
    fn scanning(items: &[u32], width: usize) -> Vec<u32> {
        kernels::maxima_by_scanning(items, width)
    }

    #[variant]
    fn queueing(items: &[u32], width: usize) -> Vec<u32> {
        kernels::maxima_by_queueing(items, width)
    }
}
