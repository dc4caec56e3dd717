//! Races between the threads of one kernel, and accesses outside its buffers.

use cudarc::nvrtc;

use crate::support::{Gpu, LEN, assert_reported, one_gpu};

const KERNELS: &str = include_str!("races.cu");

/// What `name` leaves in zeros, given a ramp.
fn result_of(name: &str) -> Vec<f32> {
    let mut gpu = Gpu::new(0);
    let image = nvrtc::compile_ptx(KERNELS).unwrap();
    gpu.module = gpu.context.load_module(image).unwrap();
    let ramp = Vec::from_iter((0..LEN).map(|i| i as f32));
    let (x, y) = (gpu.buffer(&ramp), gpu.buffer(&[0.0_f32; LEN]));
    gpu.launch(0, name, x, y).unwrap();
    gpu.read(y, LEN)
}

/// Checks that each kernel makes one violation, with the given words, in both orders of threads.
fn assert_found(cases: &[(&str, &str)]) {
    for seed in 0..2 {
        let run_all = || cases.iter().for_each(|(name, _)| drop(result_of(name)));
        let outcome = one_gpu().seed(seed).output(run_all);
        for (name, words) in cases {
            assert_reported(&outcome, &format!("`{name}` {words}"));
        }
        assert_eq!(outcome.violations.len(), cases.len(), "{outcome}");
    }
}

#[test]
fn races_are_found_in_both_thread_orders() {
    assert_found(&[
        ("plain_add", "has a race on byte 0 of a buffer of 1024"),
        ("add_across_blocks", "has a race on byte 4 "),
        ("add_in_shared", "has a race in shared memory"),
        ("last_writer_wins", "has a race on byte 8 "),
        ("shift_in_place", "has a race"),
        ("zero_beside_atomics", "has a race on byte 12 "),
        ("bytes_in_one_word", "has a race on byte 18 "),
        ("through_memcpy", "has a race on byte 0 "),
        ("whole_structs", "has a race on byte 0 "),
        ("device_variable", "has a race on a global variable"),
        ("reuse_unordered", "has a race in shared memory"),
        ("relay_unordered", "has a race on byte 0 "),
        ("last_block_unordered", "has a race"),
        ("locked_unordered", "has a race on byte 0 "),
    ]);
}

#[test]
fn a_race_names_its_threads_and_lines() {
    let line = 1 + KERNELS.lines().position(|l| l.contains("y[1] +=")).unwrap();
    for (seed, first, second) in [(0, 0, 1), (1, 1, 0)] {
        let process = one_gpu().seed(seed);
        let outcome = process.output(|| drop(result_of("add_across_blocks")));
        let expected = format!(
            "nothing orders a write by thread 0 of block {first} at default_program:{line} \
             and a read by thread 0 of block {second} at default_program:{line}"
        );
        assert_reported(&outcome, &expected);
    }
}

#[test]
fn a_users_test_fails_with_the_race_and_its_run() {
    let test = || variflow_test::run(|| drop(result_of("plain_add")));
    let panic = std::panic::catch_unwind(test).unwrap_err();
    let message: &String = panic.downcast_ref().unwrap();
    assert!(message.starts_with("`plain_add` has a race"), "{message}");
    assert!(message.contains("That was in run 1 of 2."), "{message}");
    assert!(!message.contains("exit status"), "{message}");
}

#[test]
fn synchronised_kernels_and_common_idioms_raise_no_alarm() {
    one_gpu().run_seeds(0..2, |_| {
        for (name, index, expected) in [
            ("reuse", 1, 130.0),
            ("relay", 2, 7.0),
            ("last_block", 3, 138.0),
            ("locked", 0, 32_640.0),
            ("same_value", 0, 9.0),
            ("compare_and_swap", 0, 255.0),
            ("volatile_flag", 0, 255.0),
            ("neighbouring_bytes", 63, f32::from_bits(0x0101_0101)),
            ("one_thread_in_a_loop", 200, 190.0),
        ] {
            assert_eq!(result_of(name)[index], expected, "{name}");
        }
    });
}

#[test]
fn every_access_outside_a_buffer_is_stopped() {
    assert_found(&[
        (
            "read_past",
            "read outside a buffer of 1024 bytes, at byte 1024: thread 127 of block 1",
        ),
        (
            "read_before",
            "read outside a buffer of 1024 bytes, at byte -4: thread 0 of block 0",
        ),
        ("atomic_past", "wrote outside a buffer of 1024 bytes"),
        ("shared_past", "wrote outside a `__shared__` array: thread"),
        ("far_away", "wrote outside every buffer"),
    ]);
}

#[test]
#[ignore = "needs NVRTC"]
fn nvidias_compiler_accepts_the_same_kernels() {
    testkit::nvrtc::assert_compiles(KERNELS, &["plain_add", "relay"]);
}
