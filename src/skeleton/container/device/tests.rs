//! What NVIDIA's compiler makes of the generated kernels.

use testkit::sass::{MachineCode, disassemble};

use super::*;
use crate::elemental;
use crate::skeleton::elemental::Identity;
use crate::skeleton::{BoundScalar, Element};

#[derive(Clone, Copy, bytemuck_derive::Pod, bytemuck_derive::Zeroable)]
#[repr(C)]
struct Span {
    low: i64,
    high: i64,
}

#[elemental]
fn spread(x: i32, by: i64) -> Span {
    Span {
        low: i64::from(x) / by,
        high: i64::from(x) * by,
    }
}

#[elemental]
fn hull(a: Span, b: Span) -> Span {
    Span {
        low: a.low.min(b.low),
        high: a.high.max(b.high),
    }
}

#[elemental]
fn add(a: f32, b: f32) -> f32 {
    a + b
}

#[elemental]
fn later(_a: [u64; 16], b: [u64; 16]) -> [u64; 16] {
    b
}

#[elemental]
fn placed(row: usize, col: usize, x: i32, by: i64) -> Span {
    spread(x + (row * col) as i32, by)
}

#[elemental]
fn widen([left, middle, right]: [Span; 3], by: i64) -> Span {
    hull(hull(left, right), spread(middle.low as i32, by))
}

#[elemental]
fn weigh(window: [[f32; 5]; 5], weights: [f32; 5]) -> f32 {
    const TAPS: [f32; 5] = [1.0, 4.0, 6.0, 4.0, 1.0];
    let mut sum = 0.0;
    for row in 0..5 {
        for col in 0..5 {
            sum += TAPS[row] * weights[col] * window[row][col];
        }
    }
    sum
}

type Weigh = crate::skeleton::Bound<weigh, [f32; 5]>;
type Spread = crate::skeleton::Bound<spread, i64>;

const PASSES: [&str; 2] = ["first_pass", "later_pass"];

#[test]
#[ignore = "needs NVRTC"]
fn the_kernels_compile_with_nvrtc() {
    let map = Elementwise {
        types: types::<i32, u8, Span>,
        statement: "out[i] = vf::apply(state, a[i])",
    };
    testkit::nvrtc::assert_compiles(&map.program::<Spread>().unwrap().source, &["each"]);
    let indexed = Elementwise {
        types: types::<i32, u8, Span>,
        statement: "out[i] = vf::apply(state, i % rows, i / rows, a[i])",
    };
    let indexed = indexed.program::<BoundScalar<placed, i64>>();
    testkit::nvrtc::assert_compiles(&indexed.unwrap().source, &["each"]);
    for stencil in [
        stencil::program::<BoundScalar<widen, i64>, Span, 1>(),
        stencil::program::<Weigh, f32, 2>(),
    ] {
        testkit::nvrtc::assert_compiles(&stencil.unwrap().source, &["stencil"]);
    }
    // A function that may fault, the two results that take the most shared memory, a zip and a scalar.
    for reduction in [
        reduce::program::<Spread, hull, i32, ()>(),
        reduce::program::<Identity<Span>, hull, Span, ()>(),
        reduce::program::<Identity<[u64; 16]>, later, [u64; 16], ()>(),
        reduce::program::<spread, hull, i32, i64>(),
        reduce::program::<BoundScalar<spread, i64>, hull, i32, ()>(),
    ] {
        testkit::nvrtc::assert_compiles(&reduction.unwrap().source, &PASSES);
    }
}

fn passes<F: Elemental, G: Elemental, T: Element>() -> [MachineCode; 2] {
    disassemble(
        &reduce::program::<F, G, T, ()>().unwrap().source,
        PASSES,
        &[],
    )
}

#[test]
#[ignore = "needs NVRTC and nvdisasm"]
fn a_reduction_keeps_several_loads_in_flight() {
    for pass in passes::<Identity<f32>, add, f32>() {
        assert!(pass.loads_in_flight() >= 4, "{pass}");
    }
}

#[test]
#[ignore = "needs NVRTC and nvdisasm"]
fn structs_move_as_words() {
    let zip = Elementwise {
        types: types::<Span, Span, Span>,
        statement: "out[i] = vf::apply(state, a[i], b[i])",
    };
    let [each] = disassemble(&zip.program::<hull>().unwrap().source, ["each"], &[]);
    // `PRMT` picks bytes out of registers. A reduction has a few, for its flag of faults.
    assert_eq!(each.count("PRMT"), 0, "{each}");
    for pass in passes::<Identity<Span>, hull, Span>() {
        assert!(pass.count("PRMT") < 16, "{pass}");
        assert_eq!((pass.count("U8"), pass.count("STL")), (0, 0), "{pass}");
    }
}

#[test]
#[ignore = "needs NVRTC and nvdisasm"]
fn a_window_stays_in_registers() {
    let program = stencil::program::<Weigh, f32, 2>().unwrap();
    let [code] = disassemble(&program.source, ["stencil"], &[]);
    assert_eq!((code.count("STL"), code.count("LDL")), (0, 0), "{code}");
    assert!(code.loads_in_flight() >= 8, "{code}");
}
