//! What moves when a vector is split, joined, or used by the range.

use testkit::emulator;
use variflow::prelude::*;

use crate::common::*;

/// The bytes that have been uploaded, downloaded, and copied on or between GPUs.
#[track_caller]
fn assert_moved(expected: [u64; 3]) {
    emulator::check(|it| {
        let among_gpus = it.device_copies.bytes + it.peer_copies.bytes;
        assert_eq!([it.uploads.bytes, it.downloads.bytes, among_gpus], expected);
    });
}

fn filled_on_gpu(value: u32, len: usize) -> Vector<u32> {
    let mut x = Vector::zeros(len);
    fill::call(value, &mut x).gpu(0).submit();
    x
}

#[test]
fn parts_are_used_and_joined_in_place() {
    gpus(1).run_seeds(SEEDS, |_| {
        let mut parts = filled_on_gpu(1, 10).split(3);
        let [first, second, third] = &mut parts[..] else {
            panic!("three parts");
        };
        mix::call(first, second).gpu(0).submit();
        fill::call(9, third).gpu(0).submit();
        let (whole, mut y) = (Vector::join(parts).unwrap(), filled_on_gpu(0, 10));
        mix::call(&whole, &mut y).gpu(0).submit().wait().unwrap();
        assert_moved([0, 0, 0]);
        emulator::check(|counts| assert_eq!(counts.allocations, 2));
        assert_eq!(y.read().unwrap(), [1, 1, 1, 1, 4, 4, 4, 9, 9, 9]);
        drop((whole, y));
        assert_no_memory_in_use();
    });
}

#[test]
fn a_join_later_moves_only_the_parts_that_are_elsewhere() {
    gpus(2).run_seeds(SEEDS, |_| {
        let mut parts = filled_on_gpu(1, 12).split(3);
        parts[0].overwrite().unwrap().fill(2);
        fill::call(3, &mut parts[2]).gpu(1).submit();
        let (whole, mut y) = (Vector::join(parts).unwrap(), filled_on_gpu(0, 12));
        mix::call(&whole, &mut y).gpu(0).submit().wait().unwrap();
        assert_moved([16, 0, 16]);
        assert_eq!(y.read().unwrap(), [[2; 4], [1; 4], [3; 4]].concat());
    });
}

#[test]
fn chunks_are_aligned_as_allocations_are() {
    let aligned: Script = |gpu, y| {
        assert_eq!(y.as_slice().as_ptr().addr() % 16, 0);
        launch_fill(gpu, 5, y)
    };
    gpus(1).run(|| {
        let mut chunks = filled_on_gpu(1, 10).into_chunks(2).unwrap();
        for chunk in &mut chunks {
            scripted::call(aligned, chunk)
                .gpu(0)
                .submit()
                .wait()
                .unwrap();
        }
        assert_moved([0, 0, 20]);
        assert_eq!(
            Vector::from_chunks(chunks).unwrap().read().unwrap(),
            [5; 10]
        );
    });
}

#[test]
fn a_range_moves_alone_in_both_directions() {
    gpus(1).run_seeds(SEEDS, |_| {
        let mut x = filled_on_gpu(1, 1000);
        assert_eq!(x.read_range(500..501).unwrap(), [1]);
        assert_moved([0, 4, 0]);
        x.write_range(499..502).unwrap()[1] = 8;
        assert_moved([0, 12, 0]);
        let mut y = filled_on_gpu(0, 1000);
        mix::call(&x, &mut y).gpu(0).submit().wait().unwrap();
        assert_moved([12, 12, 0]);
        assert_eq!(y.read_range(498..=502).unwrap(), [1, 1, 8, 1, 1]);
        assert_eq!(x.read().unwrap().iter().sum::<u32>(), 1007);
        assert_moved([12, 4020, 0]);
    });
}

#[test]
fn a_resized_vector_is_pinned_again() {
    gpus(1).run(|| {
        let mut x = Vector::from(ramp(100));
        x.pin_memory();
        for len in [200, 50] {
            x.resize(len, 7).unwrap();
            mix::call(&x, &mut Vector::zeros(1))
                .gpu(0)
                .submit()
                .wait()
                .unwrap();
            assert!(x.is_pinned());
        }
    });
}

#[test]
fn data_comes_back_from_a_gpu_that_has_no_room_for_another_copy_lane() {
    gpus(1).run(|| {
        let x = filled_on_gpu(3, 1 << 15);
        variflow::wait_all().unwrap();
        let _taken = emulator::hold_free_memory();
        assert_eq!(x.read().unwrap()[..], [3; 1 << 15]);
    });
}

#[test]
fn a_copy_lane_that_lacks_memory_is_tried_again() {
    gpus(1).run(|| {
        variflow::gpu::devices();
        let x = Vector::from([3; 4]);
        emulator::inject_at(emulator::Fault::OutOfMemory, "cuStreamCreate");
        let mut y = Vector::zeros(4);
        mix::call(&x, &mut y).gpu(0).submit();
        assert_eq!(y.read().unwrap(), [3; 4]);
        assert_eq!(emulator::counts().faults, 1);
    });
}
