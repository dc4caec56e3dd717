//! Streams of calls of real code. The target is for a second or more, so each takes about that long.

use std::hint::black_box;
use std::sync::LazyLock;

use variflow::{component, variant};

use crate::kernels::{self, insertion_sort, radix_sort, standard_sort};

pub struct Stream {
    pub name: &'static str,
    pub calls: usize,
    /// How many ways there are to make a call directly.
    pub choices: usize,
    /// Calls of one group have the same size, class and phase.
    pub group: fn(index: usize) -> usize,
    /// Makes a call directly, or with no choice through the component. False if that choice would
    /// take so long that it cannot be the best.
    pub call: fn(index: usize, choice: Option<usize>) -> bool,
    /// How many processes share the calls, one after another.
    pub processes: usize,
    /// Whether other processes keep every core busy meanwhile.
    pub is_crowded: bool,
}

pub const PLAIN: Stream = Stream {
    name: "",
    calls: 0,
    choices: 3,
    group: |_| 0,
    call: |_, _| false,
    processes: 1,
    is_crowded: false,
};

pub const STREAMS: &[Stream] = &[
    Stream {
        name: "a sort with one random input in ten",
        calls: 30_000,
        call: |index, choice| {
            let is_random = index % 10 == 9;
            sort_with(
                choice,
                if is_random {
                    &RANDOM[..10_000]
                } else {
                    &NEARLY_SORTED
                },
            )
        },
        ..PLAIN
    },
    Stream {
        name: "a search that ends at once nine times in ten",
        calls: 1_500_000,
        choices: 2,
        call: |index, choice| {
            let (bytes, byte) = (
                black_box(&TEXT[..]),
                if index % 10 == 9 { 0 } else { TEXT[0] },
            );
            black_box(match choice {
                None => find(bytes, byte),
                Some(0) => kernels::find_one_by_one(bytes, byte),
                Some(_) => kernels::find_in_blocks(bytes, byte),
            });
            true
        },
        ..PLAIN
    },
    Stream {
        name: "sorts of growing size",
        calls: 12 * 3000,
        group: |index| index / 3000,
        call: |index, choice| {
            let (start, length) = (index * 37 % 100_000, 16 << (index / 3000));
            sort_with(choice, &RANDOM[start..start + length])
        },
        ..PLAIN
    },
    Stream {
        name: "sorts in phases, nearly sorted and random",
        calls: 48_000,
        group: |index| index / 12_000,
        call: |index, choice| match index / 12_000 % 2 {
            0 => sort_with(choice, &NEARLY_SORTED),
            _ => sort_with(choice, &RANDOM[index..index + 10_000]),
        },
        ..PLAIN
    },
    Stream {
        name: "a recursive product of polynomials",
        calls: 1600,
        choices: 6,
        call: |_, choice| {
            let (a, b) = black_box((&RANDOM[..4096], &RANDOM[4096..8192]));
            black_box(match choice {
                None => multiply(a, b),
                Some(choice) => multiply_above(16 << choice, a, b),
            });
            true
        },
        ..PLAIN
    },
    Stream {
        name: "sorts beside other processes on every core",
        calls: 24_000,
        call: |index, choice| sort_with(choice, &RANDOM[index..index + 10_000]),
        is_crowded: true,
        ..PLAIN
    },
    Stream {
        name: "sorts in twenty short processes",
        calls: 120_000,
        group: |index| index % 4,
        call: |index, choice| sort_with(choice, &RANDOM[index..index + (16 << (3 * (index % 4)))]),
        processes: 20,
        ..PLAIN
    },
];

pub static RANDOM: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    (0..200_000).map(|_| random.u32(..)).collect()
});

static NEARLY_SORTED: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut items: Vec<u32> = (0..10_000).collect();
    items.swap(5, 6);
    items
});

static TEXT: LazyLock<Vec<u8>> = LazyLock::new(|| vec![b'a'; 512 << 10]);

/// Makes the inputs, so that neither side pays for that.
pub fn prepare() {
    black_box((&*RANDOM, &*NEARLY_SORTED, &*TEXT));
}

fn sort_with(choice: Option<usize>, input: &[u32]) -> bool {
    let items = &mut input.to_vec();
    match choice {
        None => sort(items),
        Some(0) => standard_sort(items),
        Some(1) if input.len() > 1024 && !input[10..100].is_sorted() => return false,
        Some(1) => insertion_sort(items),
        Some(_) => radix_sort(items),
    }
    black_box(items);
    true
}

#[component(work = items.len())]
fn sort(items: &mut [u32]) {
    #[variant]
    fn standard(items: &mut [u32]) {
        standard_sort(items);
    }

    #[variant]
    fn insertion(items: &mut [u32]) {
        insertion_sort(items);
    }

    #[variant]
    fn radix(items: &mut [u32]) {
        radix_sort(items);
    }
}

#[component(work = bytes.len())]
fn find(bytes: &[u8], byte: u8) -> Option<usize> {
    #[variant]
    fn one_by_one(bytes: &[u8], byte: u8) -> Option<usize> {
        kernels::find_one_by_one(bytes, byte)
    }

    #[variant]
    fn in_blocks(bytes: &[u8], byte: u8) -> Option<usize> {
        kernels::find_in_blocks(bytes, byte)
    }
}

#[component(work = a.len())]
fn multiply(a: &[u32], b: &[u32]) -> Vec<u32> {
    #[variant]
    fn schoolbook(a: &[u32], b: &[u32]) -> Vec<u32> {
        kernels::schoolbook(a, b)
    }

    #[variant(valid_if = a.len() >= 2)]
    fn karatsuba(a: &[u32], b: &[u32]) -> Vec<u32> {
        kernels::karatsuba(a, b, &multiply)
    }
}

fn multiply_above(threshold: usize, a: &[u32], b: &[u32]) -> Vec<u32> {
    match a.len() > threshold {
        true => kernels::karatsuba(a, b, &|a, b| multiply_above(threshold, a, b)),
        false => kernels::schoolbook(a, b),
    }
}
