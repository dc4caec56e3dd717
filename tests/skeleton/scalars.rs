//! Functions that are bound to `Scalar`s.

use std::sync::{Arc, Barrier};

use testkit::{Isolated, emulator};
use variflow::prelude::*;
use variflow::simulate::{Graph, Machine, Simulation};
use variflow::skeleton::{
    Bound, Elemental, Then, for_each, map, map_reduce, matrix, reduce, stencil,
};
use variflow::{Edge, ErrorKind};

use crate::{VARIANTS, with_gpu};

#[elemental]
fn digits(x: u32, tens: u8, hundreds: u64, thousands: [u16; 2]) -> u64 {
    x as u64 + 10 * tens as u64 + 100 * hundreds + 1000 * thousands[1] as u64
}

#[elemental]
fn plus(a: u64, b: u64) -> u64 {
    a + b
}

#[elemental]
fn times(a: u64, b: u64) -> u64 {
    a * b
}

#[elemental]
fn add_to(x: &mut u64, by: u64) {
    *x += by;
}

#[elemental]
fn rise([left, _, right]: [u64; 3], by: u64) -> u64 {
    by * (right - left)
}

#[test]
fn values_and_scalars_reach_their_parameters_in_any_mix() {
    with_gpu().run(|| {
        let (tens, thousands, two) = (Scalar::new(2), Scalar::new([9, 4]), Scalar::new(2));
        let doubled = times::elemental().bind_scalar(&two);
        let f = digits::elemental()
            .bind_scalar(&thousands)
            .bind(3)
            .bind_scalar(&tens);
        let f = f.then(plus::elemental().bind(50_000).then(doubled));
        let (x, op) = (Vector::from([1, 5]), plus::elemental());
        for variant in VARIANTS {
            let (mut y, mut z, mut sum) = (Vector::zeros(2), Vector::zeros(2), Scalar::new(0));
            map::call(f.clone(), &x, &mut y).variant(variant).submit();
            assert_eq!(y.read().unwrap(), [2 * 54_321, 2 * 54_325], "{variant}");
            map_reduce::call(f.clone(), op, 0, &x, &mut sum)
                .variant(variant)
                .submit();
            stencil::call(rise::elemental().bind_scalar(&two), Edge::Clamp, &y, &mut z)
                .variant(variant)
                .submit();
            for_each::call(add_to::elemental().bind_scalar(&sum), &mut z)
                .variant(variant)
                .submit();
            assert_eq!(
                z.read().unwrap(),
                [16 + 2 * (54_321 + 54_325); 2],
                "{variant}"
            );
        }
    });
}

#[component]
fn set_when_released(gate: Arc<Barrier>, value: Option<u64>, scalar: &mut Scalar<u64>) {
    #[variant]
    #[flow(NA, NA, W)]
    fn serial(gate: &Arc<Barrier>, value: Option<u64>, scalar: &mut u64) -> Result<(), String> {
        gate.wait();
        *scalar = value.ok_or("no value")?;
        Ok(())
    }
}

#[test]
fn a_call_reads_the_scalar_in_program_order_and_its_caller_does_not_wait() {
    Isolated::new().env("VARIFLOW_INLINE", "0").run(|| {
        let (gate, mut by) = (Arc::new(Barrier::new(2)), Scalar::new(0));
        let (x, mut y) = (Vector::from([1, 2]), Vector::zeros(2));
        set_when_released(gate.clone(), Some(3), &mut by);
        map(times::elemental().bind_scalar(&by), &x, &mut y);
        reduce(plus::elemental(), 100, &x, &mut by);
        gate.wait();
        assert_eq!((y.read().unwrap(), by.get().unwrap()), (&[3, 6][..], 103));

        set_when_released(gate.clone(), None, &mut by);
        map(times::elemental().bind_scalar(&by), &x, &mut y);
        gate.wait();
        let error = y.read().unwrap_err().to_string();
        assert!(error.contains("no value"), "{error}");
    });
}

#[test]
fn a_scalar_stays_on_the_gpu() {
    with_gpu().run_seeds(0..2, |_| {
        let (mut x, mut sum) = (Vector::from([1, 2]), Scalar::new(0));
        for _ in 0..3 {
            reduce::call(plus::elemental(), 0, &x, &mut sum)
                .variant("cuda")
                .submit();
            for_each::call(add_to::elemental().bind_scalar(&sum), &mut x)
                .variant("cuda")
                .submit();
        }
        assert_eq!(x.read().unwrap(), [40, 41]);
        emulator::check(|counts| {
            assert_eq!((counts.uploads.bytes, counts.downloads.bytes), (16, 16))
        });
    });
}

#[test]
fn verify_explain_and_run_take_a_bound_scalar() {
    with_gpu().run(|| {
        let (x, mut y, mut by) = (Vector::from([1, 2]), Vector::zeros(2), Scalar::new(0));
        reduce::call(plus::elemental(), 0, &x, &mut by)
            .variant("cuda")
            .submit();
        let f = times::elemental().bind_scalar(&by);
        assert_eq!(
            map::call(f.clone(), &x, &mut y).verify().unwrap().agreed(),
            VARIANTS
        );
        let explanation = map::call(f.clone(), &x, &mut y)
            .explain()
            .unwrap()
            .to_string();
        assert!(
            VARIANTS.iter().all(|it| explanation.contains(it)),
            "{explanation}"
        );
        let mut borrowed = [0; 2];
        map::run(f.clone(), &[5, 6], &mut borrowed).unwrap();
        assert_eq!(borrowed, [15, 18]);

        // A kernel takes four.
        let five = f
            .clone()
            .then(f.clone())
            .then(f.clone())
            .then(f.clone())
            .then(f);
        let verified = map::call(five.clone(), &x, &mut y).verify().unwrap();
        assert_eq!(verified.agreed(), ["serial", "parallel"]);
        map(five, &x, &mut y);
        assert_eq!(y.read().unwrap(), [243, 486]);
    });
}

#[test]
fn a_trace_has_the_dependency_and_the_simulator_keeps_it() {
    let path = testkit::shared_dir().join("trace.json");
    Isolated::new().env("VARIFLOW_TRACE", &path).run(|| {
        let (x, mut y) = (
            Matrix::from_fn(8, 8, |_, _| 1).unwrap(),
            Matrix::zeros(8, 8).unwrap(),
        );
        let mut by = Scalar::new(0);
        // Only the scalar joins the two calls.
        reduce(plus::elemental(), 0, &Vector::from([1, 2]), &mut by);
        matrix::map(times::elemental().bind_scalar(&by), &x, &mut y);
        variflow::wait_all().unwrap();
    });
    let graph = Graph::recorded(&path).unwrap();
    let seconds = |cores| {
        Simulation::new(&graph, &Machine::new(cores, 0).unwrap())
            .run()
            .unwrap()
            .seconds
    };
    assert_eq!(graph.calls(), 2);
    assert!(seconds(8) >= 0.999 * seconds(1), "the calls are a chain");
}

type Scaled = Bound<times, u64>;

#[variant(of = map<Scaled, u64, u64>, valid_if = f.apply((1,)) > 0)]
#[flow(NA, R, W)]
fn outside(f: Scaled, x: &[u64], y: &mut [u64]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y = f.apply((x,)));
}

#[test]
fn a_plain_function_is_still_a_value_with_its_own_types() {
    fn twice<F: Elemental<Input = (u64,), Output = u64>>(f: F) -> Then<F, F> {
        f.then(f)
    }
    Isolated::new().run(|| {
        let (x, mut y) = (Arc::new((1..3).collect()), Default::default());
        let f = times::elemental().bind("3".parse().unwrap());
        assert_eq!(
            map::<_, u64, u64>(twice(f), &Vector::zeros(1), &mut y)
                .wait()
                .unwrap_err()
                .kind(),
            ErrorKind::Precondition
        );
        y = Vector::zeros(2);
        map::call(f, &*x, &mut y).variant("outside").submit();
        assert_eq!(y.read().unwrap(), [3, 6]);
        map(twice(f), &x, &mut y);
        assert_eq!(y.read().unwrap(), [9, 18]);
    });
}
