//! Kernels on disk: those that the back end saves, and prebuilt ones.

use std::fs;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use testkit::{Isolated, emulator, is_child, shared_dir};
use variflow::prelude::*;

use crate::common::*;

fn at_home() -> Isolated {
    gpus(1).env("VARIFLOW_HOME", shared_dir())
}

fn saved() -> Vec<PathBuf> {
    let entries = fs::read_dir(shared_dir().join("kernels")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Uses two kernels of one source, and checks how often that compiled.
fn compiles(times: RangeInclusive<u64>) {
    let (mut x, mut y) = (Vector::zeros(4), Vector::from(ramp(4)));
    fill::call(1, &mut x).gpu(0).submit();
    mix::call(&x, &mut y).gpu(0).submit();
    assert_eq!(y.read().unwrap(), [1, 4, 7, 10]);
    emulator::check(|counts| {
        let compiled = counts.calls_to("nvrtcCompileProgram");
        assert!(times.contains(&compiled), "{compiled} times");
    });
}

#[test]
fn a_second_process_compiles_nothing_but_other_options() {
    at_home().run(|| compiles(1..=1));
    at_home().run(|| compiles(0..=0));
    at_home().run(|| {
        on_gpu(vec![0], |gpu, _| {
            gpu.kernel_with_options(KERNELS, "fill", &["-DOTHER"])
                .map(drop)
        })
        .unwrap();
        emulator::check(|counts| assert_eq!(counts.calls_to("nvrtcCompileProgram"), 1));
    });
    assert_eq!(saved().len(), 2);
}

#[test]
fn a_damaged_file_is_compiled_again_and_replaced() {
    at_home().run(|| compiles(1..=1));
    if !is_child() {
        let bytes = fs::read(&saved()[0]).unwrap();
        fs::write(&saved()[0], &bytes[..bytes.len() / 2]).unwrap();
    }
    at_home().run(|| compiles(1..=1));
    at_home().run(|| compiles(0..=0));
}

#[test]
fn a_folder_that_cannot_be_written_is_passed_over_quietly() {
    fs::write(shared_dir().join("kernels"), "a file in the folder's place").unwrap();
    let outcome = at_home().output(|| compiles(1..=1));
    outcome.assert_passed();
    assert_eq!(outcome.stderr, "");
}

#[test]
fn a_source_with_a_header_is_not_saved() {
    const SOURCE: &str = "#ifdef EXTRA\n#  include \"extra.h\"\n#endif\n__global__ void idle() {}";
    at_home().run(|| drop(on_gpu(vec![0], |gpu, _| gpu.kernel(SOURCE, "idle").map(drop)).unwrap()));
    assert!(!shared_dir().join("kernels").exists());
}

#[test]
fn processes_that_start_together_leave_one_good_file() {
    const WORKER: &str = "CACHE_TEST_WORKER";
    if std::env::var_os(WORKER).is_some() {
        compiles(0..=1);
        return;
    }
    if !is_child() {
        let (process, test) = (at_home(), std::thread::current());
        let work = || {
            let mut command = testkit::command(std::env::current_exe().unwrap());
            command
                .args([test.name().unwrap(), "--exact"])
                .env(WORKER, "1");
            let outcome = process.command(&mut command);
            outcome.assert_passed();
            assert_mentions(outcome.stdout, &["1 passed"]);
        };
        std::thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(work))));
    }
    assert_eq!(saved().len(), 1);
    at_home().run(|| compiles(0..=0));
}

/// The image in the only saved file, which is the last of its three fields.
fn saved_image() -> &'static [u8] {
    let bytes = fs::read(&saved()[0]).unwrap().leak();
    let mut rest = bytes.strip_prefix(b"variflow kernel 1\n").unwrap();
    let mut field = &[][..];
    for _ in 0..3 {
        let (length, after) = rest.split_first_chunk().unwrap();
        (field, rest) = after.split_at(u64::from_le_bytes(*length) as usize);
    }
    field
}

fn loads_without_nvrtc(compile: Script, image: Script) {
    at_home().run(|| drop(on_gpu(vec![0], compile).unwrap()));
    at_home().without_library("nvrtc").run(|| {
        assert_eq!(on_gpu(ramp(3), image).unwrap(), [9; 3]);
    });
}

#[test]
fn a_prebuilt_cubin_needs_no_compiler() {
    loads_without_nvrtc(
        |gpu, _| gpu.kernel(KERNELS, "fill").map(drop),
        // SAFETY: the image is NVRTC's, the arguments match, and it writes 3 elements.
        |gpu, y| unsafe {
            let missing = gpu.prebuilt_kernel(saved_image(), "nonesuch").unwrap_err();
            assert_mentions(missing, &["no kernel named `nonesuch`"]);
            gpu.prebuilt_kernel(saved_image(), "fill")?
                .launch(3, (9_u32, y, 3_usize))
        },
    );
}

#[test]
fn prebuilt_ptx_needs_no_compiler_and_no_final_zero() {
    loads_without_nvrtc(
        |gpu, _| {
            gpu.kernel_with_options(KERNELS, "fill", &["--gpu-architecture=compute_80"])
                .map(drop)
        },
        // SAFETY: the image is NVRTC's, the arguments match, and it writes 3 elements.
        |gpu, y| unsafe {
            let text = saved_image().strip_suffix(&[0]).unwrap();
            gpu.prebuilt_kernel(text, "fill")?
                .launch(3, (9_u32, y, 3_usize))
        },
    );
}
