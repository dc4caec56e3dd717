//! Compiling, loading and launching.

use bytemuck_derive::{Pod, Zeroable};
use testkit::{emulator, nvrtc};
use variflow::ErrorKind;
use variflow::gpu::Grid;

use crate::common::*;
use crate::stencil::RELAX_CU;

const TEMPLATES: &str = r#"
#ifndef STEP
#define STEP 1
#endif
template <typename T, int TIMES> __global__ void add(T* y) { y[threadIdx.x] += TIMES * STEP; }
namespace inner { __global__ void twice(unsigned* y) { y[threadIdx.x] *= 2; } }"#;

#[test]
#[ignore = "needs NVRTC"]
fn nvidias_compiler_takes_every_kernel() {
    nvrtc::assert_compiles(
        KERNELS,
        &["fill", "mix", "between", "mirror", "coordinates", "line"],
    );
    nvrtc::assert_compiles(TEMPLATES, &["add<unsigned, 3>", "inner::twice"]);
    let relax = RELAX_CU.replace("#include <variflow/grid.cuh>", variflow::gpu::GRID_HEADER);
    nvrtc::assert_compiles(&relax, &["relax"]);
    nvrtc::assert_compiles(include_str!("../../benches/gpu/add.cu"), &["add"]);
    nvrtc::assert_compiles(include_str!("../../benches/gpu/generate.cu"), &["generate"]);
    let gradient = include_str!("../../benches/algorithms/gpu/gradient.cu");
    nvrtc::assert_compiles(gradient, &["descend"]);
}

#[test]
fn a_thread_count_is_rounded_up_to_whole_blocks() {
    gpus(1).run(|| {
        for len in [0, 1, 255, 256, 257, 5000] {
            let filled = on_gpu(ramp(len), |gpu, y| launch_fill(gpu, 7, y));
            assert_eq!(filled.unwrap(), vec![7; len]);
        }
    });
}

#[test]
fn templates_namespaces_and_options_each_get_their_own_kernel() {
    gpus(1).run(|| {
        let y = on_gpu(ramp(3), |gpu, mut y| {
            let kernels = [
                gpu.kernel(TEMPLATES, "add<unsigned, 3>")?,
                gpu.kernel(TEMPLATES, "inner::twice")?,
                gpu.kernel_with_options(TEMPLATES, "add<unsigned, 3>", &["-DSTEP=100"])?,
            ];
            // SAFETY: each takes one pointer, and touches one element for each thread.
            kernels
                .iter()
                .try_for_each(|k| unsafe { k.launch(Grid::new([1], [3]), (&mut y,)) })
        });
        assert_eq!(y.unwrap(), [306, 308, 310]);
    });
}

#[test]
fn a_source_is_known_by_its_text_and_not_its_address() {
    gpus(1).run(|| {
        let y = on_gpu(vec![0], |gpu, mut y| {
            let mut source = String::new();
            for step in 1..=2 {
                source.clear();
                source +=
                    &format!(r#"extern "C" __global__ void add(unsigned* y) {{ *y += {step}; }}"#);
                // SAFETY: one thread touches one element.
                unsafe {
                    gpu.kernel(&source, "add")?
                        .launch(Grid::new([1], [1]), (&mut y,))
                }?;
            }
            Ok(())
        });
        assert_eq!(y.unwrap(), [3]);
    });
}

#[test]
fn grids_have_dimensions_and_shared_memory() {
    gpus(1).run(|| {
        let y = on_gpu(vec![0; 15], |gpu, y| {
            let grid = Grid::covering([5, 3], [2, 2]);
            // SAFETY: the arguments match, and it writes 5 * 3 elements.
            unsafe {
                gpu.kernel(KERNELS, "coordinates")?
                    .launch(grid, (y, 5_u32, 3_u32))
            }
        });
        let rows = [0, 100, 200].into_iter().flat_map(|row| row..row + 5);
        assert_eq!(y.unwrap(), rows.collect::<Vec<_>>());

        let y = on_gpu(ramp(8), |gpu, y| {
            // More than a kernel gets without asking.
            let grid = Grid::new([2], [4]).shared_bytes(60 << 10);
            // SAFETY: each thread touches one element, of `y` and of shared memory.
            unsafe { gpu.kernel(KERNELS, "mirror")?.launch(grid, (y,)) }
        });
        assert_eq!(y.unwrap(), [3, 2, 1, 0, 7, 6, 5, 4]);
    });
}

#[test]
fn structs_and_bools_are_passed_by_value() {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Line(u32, u32);

    gpus(1).run(|| {
        let y = on_gpu(vec![0; 3], |gpu, y| {
            // SAFETY: the arguments match, and it writes 3 elements.
            unsafe {
                gpu.kernel(KERNELS, "line")?
                    .launch(3, (Line(10, 1), true, y, 3_usize))
            }
        });
        assert_eq!(y.unwrap(), [1, 11, 21]);
    });
}

#[test]
fn a_bad_launch_is_an_error_that_names_the_cause() {
    macro_rules! fill {
        ($grid:expr, |$y:ident| $arguments:expr) => {
            // SAFETY: it is refused before it reaches the device.
            |gpu, $y| unsafe { gpu.kernel(KERNELS, "fill")?.launch($grid, $arguments) }
        };
    }
    let cases: [(Script, &str); 7] = [
        (
            fill!(1, |y| (1_u32, y)),
            "takes 3 arguments, and was given 2",
        ),
        (
            fill!(1, |y| (1_u32, y, 1_u32)),
            "argument 3 has 4 bytes, and its parameter has 8",
        ),
        (fill!(usize::MAX, |y| (1_u32, y, 1_usize)), "blocks exceeds"),
        (
            fill!(Grid::new([1, 65_536], [1, 1]), |y| (1_u32, y, 1_usize)),
            "blocks exceeds",
        ),
        (
            fill!(Grid::new([1, 1], [64, 64]), |y| (1_u32, y, 1_usize)),
            "not [64, 64, 1]",
        ),
        (
            fill!(Grid::covering([1], [0]), |y| (1_u32, y, 1_usize)),
            "not [0, 1, 1]",
        ),
        (
            fill!(Grid::from(1).shared_bytes(1 << 40), |y| (1_u32, y, 1_usize)),
            "shared memory",
        ),
    ];
    gpus(1).run(|| {
        for (script, cause) in cases {
            let error = on_gpu(vec![0], script).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert_mentions(error, &["`fill`", cause]);
        }
    });
}

#[test]
fn a_compile_error_carries_the_log_and_is_not_compiled_again() {
    const BROKEN: &str = r#"extern "C" __global__ void broken() { never_declared = 1; }"#;
    gpus(1).run(|| {
        for _ in 0..3 {
            let error = on_gpu(vec![0], |gpu, _| gpu.kernel(BROKEN, "broken").map(drop));
            assert_mentions(
                error.unwrap_err(),
                &["`broken`", "does not compile", "never_declared"],
            );
        }
        emulator::check(|counts| assert_eq!(counts.calls_to("nvrtcCompileProgram"), 1));
    });
}

#[test]
fn a_wrong_name_or_a_zero_byte_is_an_error() {
    gpus(1).run(|| {
        let error = on_gpu(vec![0], |gpu, _| gpu.kernel(KERNELS, "nonesuch").map(drop));
        assert_mentions(error.unwrap_err(), &["nonesuch"]);
        let error = on_gpu(vec![0], |gpu, _| gpu.kernel("\0", "fill").map(drop));
        assert_mentions(error.unwrap_err(), &["zero byte"]);
    });
}
