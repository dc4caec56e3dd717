//! Compiling and running kernels.

use std::ffi::{CStr, CString};
use std::{ptr, thread};

use cudarc::driver::sys::CUresult;
use cudarc::driver::{DriverError, LaunchConfig};
use cudarc::nvrtc::{self, CompileOptions, Ptx};
use testkit::emulator;

use crate::support::{BYTES, Gpu, KERNELS, LEN, assert_reported, one_gpu};

fn ramp() -> Vec<f32> {
    (0..LEN).map(|i| i as f32).collect()
}

/// What `name` makes of a ramp.
fn result_of(gpu: &Gpu, name: &str) -> Vec<f32> {
    let (x, y) = (gpu.buffer(&ramp()), gpu.buffer(&[0.0_f32; LEN]));
    gpu.launch(0, name, x, y).unwrap();
    gpu.read(y, LEN)
}

fn each(value: impl Fn(usize) -> usize) -> Vec<f32> {
    (0..LEN).map(|i| value(i) as f32).collect()
}

#[test]
fn barriers_shuffles_and_atomics_work_in_both_thread_orders() {
    one_gpu().run_seeds(0..2, |_| {
        let gpu = Gpu::new(0);
        assert_eq!(result_of(&gpu, "twice"), each(|i| 2 * i));
        assert_eq!(result_of(&gpu, "sum")[0], ramp().iter().sum::<f32>());
        assert_eq!(result_of(&gpu, "reverse_blocks"), each(|i| i ^ 127));
        let halves = each(|i| match i % 32 {
            0..16 => (i / 16 * 16..).take(16).sum(),
            16 => i + 4,
            _ => i - 1 + 4,
        });
        assert_eq!(result_of(&gpu, "half_warps"), halves);
    });
}

#[test]
fn grids_have_three_dimensions_and_limits() {
    one_gpu().run(|| {
        let gpu = Gpu::new(0);
        let y = gpu.allocate(4 * 720).unwrap();
        let launch = |grid_dim, block_dim, shared_mem_bytes| {
            let shape = LaunchConfig {
                grid_dim,
                block_dim,
                shared_mem_bytes,
            };
            gpu.launch_as(0, "coordinates", 0, y, shape)
        };
        launch((2, 3, 2), (5, 4, 3), 0).unwrap();
        assert!(
            gpu.read::<f32>(y, 720)
                .into_iter()
                .eq((0..720).map(|i| i as f32))
        );

        let invalid = Err(DriverError(CUresult::CUDA_ERROR_INVALID_VALUE));
        assert_eq!(launch((0, 1, 1), (1, 1, 1), 0), invalid);
        assert_eq!(launch((1, 65_536, 1), (1, 1, 1), 0), invalid);
        assert_eq!(launch((1, 1, 1), (64, 32, 1), 0), invalid);
        assert_eq!(launch((1, 1, 1), (1, 1, 1), 49 << 10), invalid);
    });
}

#[test]
fn fresh_memory_is_poison() {
    one_gpu().run(|| {
        let gpu = Gpu::new(0);
        let fresh = gpu.read::<f32>(gpu.allocate(BYTES).unwrap(), LEN);
        assert!(fresh.iter().all(|value| value.is_nan()));
    });
}

#[test]
fn a_missing_barrier_is_a_race_and_gives_poison_in_one_order() {
    for (seed, is_right) in [(2, true), (1, false)] {
        let outcome = one_gpu().seed(seed).output(|| {
            let result = result_of(&Gpu::new(0), "no_barrier");
            assert_eq!(result == [0.0; LEN], is_right);
        });
        assert!(outcome.status.success(), "{outcome}");
        assert_reported(&outcome, "`no_barrier` has a race in shared memory");
    }
}

#[test]
fn mistakes_inside_kernels_are_reported() {
    for (name, words) in [
        ("overrun", "`overrun` wrote outside a buffer of 1024 bytes"),
        (
            "shared_overrun",
            "wrote past its dynamic shared memory, at byte 512 of an `extern __shared__` array \
             for which the launch gave 512 bytes: thread 127",
        ),
        ("misaligned", "misaligned pointer"),
        ("divergent_shuffle", "lanes that never join it"),
    ] {
        let outcome = one_gpu().output(|| drop(result_of(&Gpu::new(0), name)));
        assert_reported(&outcome, words);
    }
}

#[test]
fn an_overrun_is_not_blamed_on_later_kernels() {
    let outcome = one_gpu().output(|| {
        let gpu = Gpu::new(0);
        let (x, y) = (gpu.buffer(&ramp()), gpu.buffer(&ramp()));
        for name in ["overrun", "twice"] {
            gpu.launch(0, name, x, y).unwrap();
        }
        gpu.read::<f32>(y, LEN);
    });
    assert_reported(&outcome, "`overrun` wrote outside");
    assert_eq!(outcome.violations.len(), 1, "{outcome}");
}

#[test]
fn a_trap_is_a_sticky_error() {
    one_gpu().run(|| {
        let gpu = Gpu::new(0);
        gpu.launch(0, "trap", 0, 0).unwrap();
        let failed = DriverError(CUresult::CUDA_ERROR_LAUNCH_FAILED);
        assert_eq!(gpu.streams[0].synchronize(), Err(failed));
        assert_eq!(gpu.allocate(1), Err(failed));
    });
}

#[test]
fn a_kernel_without_c_linkage_needs_a_name_expression() {
    use cudarc::nvrtc::{result, sys};
    one_gpu().run(|| {
        let mut gpu = Gpu::new(0);
        let not_found = Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND));
        assert_eq!(gpu.launch(0, "mangled", 0, 0), not_found);

        let (source, expression) = (CString::new(KERNELS).unwrap(), c"scale<float, 3>");
        let program = result::create_program(&source, None).unwrap();
        let mut symbol = ptr::null();
        // SAFETY: the program is never destroyed, and its texts end in NUL.
        let (ptx, symbol) = unsafe {
            sys::nvrtcAddNameExpression(program, expression.as_ptr())
                .result()
                .unwrap();
            result::compile_program(program, &["-arch=sm_90"]).unwrap();
            sys::nvrtcGetLoweredName(program, expression.as_ptr(), &mut symbol)
                .result()
                .unwrap();
            let ptx = result::get_ptx(program).unwrap();
            (
                CStr::from_ptr(ptx.as_ptr()).to_owned(),
                CStr::from_ptr(symbol),
            )
        };
        gpu.module = gpu
            .context
            .load_module(ptx.to_str().unwrap().into())
            .unwrap();
        assert_eq!(result_of(&gpu, symbol.to_str().unwrap()), each(|i| 3 * i));
    });
}

#[test]
fn the_compiler_takes_macros_and_explains_its_refusals() {
    one_gpu().run(|| {
        let compile = |option: &str| {
            let options = CompileOptions {
                options: vec![option.into()],
                ..Default::default()
            };
            nvrtc::compile_ptx_with_opts("\nconstexpr int size = T;", options)
        };
        let log = |option| format!("{:?}", compile(option).unwrap_err());
        assert!(log("-DOTHER=1").contains("default_program:2:22: error"));
        assert!(log("--no-such-option").contains("unrecognized option"));

        let image = compile("-DT=1").unwrap().to_src();
        let context = Gpu::new(0).context;
        context.load_module(Ptx::from_src(&image)).unwrap();
        for broken in [&image[..image.len() - 4], ".version 9.0"] {
            let error = context.load_module(Ptx::from_src(broken)).unwrap_err();
            assert_eq!(error.0, CUresult::CUDA_ERROR_INVALID_IMAGE);
        }
    });
}

#[test]
fn a_compiled_source_needs_no_compiler_again() {
    one_gpu().run(|| drop(Gpu::new(0)));
    one_gpu().env("CXX", "false").run(|| {
        drop(Gpu::new(0));
        assert!(nvrtc::compile_ptx("// This was never compiled.").is_err());
    });
}

#[test]
fn a_held_compiler_stalls_no_device() {
    one_gpu().run(|| {
        let gpu = Gpu::new(0);
        let hold = emulator::hold_compiler();
        let compiling = thread::spawn(|| nvrtc::compile_ptx(KERNELS).is_ok());
        emulator::wait_until(|counts| counts.calls_to("nvrtcCompileProgram") == 2);
        assert_eq!(result_of(&gpu, "twice"), each(|i| 2 * i));
        assert!(!compiling.is_finished());
        drop(hold);
        assert!(compiling.join().unwrap());
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn nvidias_compiler_accepts_the_same_kernels() {
    testkit::nvrtc::assert_compiles(KERNELS, &["sum", "scale<float, 3>"]);
    assert!(
        testkit::nvrtc::ptx(KERNELS, &[])
            .unwrap()
            .contains(".entry sum(")
    );
}
