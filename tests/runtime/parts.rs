//! Splitting and joining vectors, and ranges of them, on the host.

use variflow::ErrorKind;
use variflow::prelude::*;

use crate::support::*;

/// Waits for the gate, and then adds one to each element or fails.
#[component]
fn bump(gate: Gate, fails: bool, x: &mut Vector<u32>) {
    #[variant]
    #[flow(NA, NA, RW)]
    fn serial(gate: &Gate, fails: bool, x: &mut [u32]) -> Result<(), String> {
        gate.wait();
        x.iter_mut().for_each(|x| *x += 1);
        if fails {
            Err("it was told to".into())
        } else {
            Ok(())
        }
    }
}

#[component]
fn total(gate: Gate, x: &Vector<u32>) -> u32 {
    #[variant]
    #[flow(NA, R)]
    fn serial(gate: &Gate, x: &[u32]) -> u32 {
        gate.wait();
        x.iter().sum()
    }
}

#[test]
fn splitting_and_joining_neither_wait_nor_copy() {
    without_inlining(2).run(|| {
        let (values, gate) = (Vec::from_iter(0..7), Gate::default());
        let (start, mut x) = (values.as_ptr(), Vector::from(values));
        bump(gate.clone(), false, &mut x);
        let before = total(gate.clone(), &x);
        let mut parts = x.split(3);
        assert_eq!(Vec::from_iter(parts.iter().map(Vector::len)), [3, 2, 2]);
        let mut inner = parts.remove(1).split(2);
        bump(gate.clone(), false, &mut inner[1]);
        parts.splice(1..1, inner);
        let whole = Vector::join(parts).unwrap();
        gate.open();
        let values = whole.into_vec().unwrap();
        assert_eq!(
            (values.as_ptr(), &values[..]),
            (start, &[1, 2, 3, 4, 6, 6, 7][..])
        );
        assert_eq!(before.wait().unwrap(), 28);
    });
}

#[test]
fn a_part_does_not_wait_for_its_neighbour() {
    without_inlining(2).run(|| {
        let (mut parts, gate) = (Vector::from([1, 2]).split(2), Gate::default());
        bump(gate.clone(), false, &mut parts[0]);
        parts[1].write().unwrap()[0] = 5;
        gate.open();
        parts.swap(0, 1);
        parts.push(Vector::from([9]));
        assert_eq!(Vector::join(parts).unwrap().read().unwrap(), [5, 2, 9]);
    });
}

#[test]
fn a_chunk_does_not_wait_for_the_wholes_readers() {
    without_inlining(2).run(|| {
        let (x, gate) = (Vector::from([1, 2]), Gate::default());
        let sum = total(gate.clone(), &x);
        let mut chunks = x.into_chunks(2).unwrap();
        chunks[0].write().unwrap()[0] = 100;
        gate.open();
        assert_eq!(sum.wait().unwrap(), 3);
    });
}

#[test]
fn a_failure_passes_to_the_parts_and_back() {
    without_inlining(2).run(|| {
        let (mut x, gate) = (Vector::from([1, 2, 3]), Gate::default());
        bump(gate.clone(), true, &mut x);
        gate.open();
        let mut parts = x.split(2);
        parts[0].overwrite().unwrap().fill(0);
        assert_eq!(parts[0].read().unwrap(), [0, 0]);
        assert_eq!(parts[1].read().unwrap_err().component(), Some("bump"));
        let whole = Vector::join(parts).unwrap();
        assert_eq!(whole.read_range(..1).unwrap_err().component(), Some("bump"));
        assert_eq!(whole.into_chunks(2).unwrap_err().component(), Some("bump"));
    });
}

#[test]
fn any_count_of_parts_will_do() {
    for (count, lens) in [(0, &[2][..]), (1, &[2]), (4, &[1, 1, 0, 0])] {
        let mut parts = Vector::from([1, 2]).split(count);
        assert_eq!(Vec::from_iter(parts.iter().map(Vector::len)), lens);
        let last = parts.pop().unwrap().into_vec().unwrap();
        assert_eq!(
            [Vector::join(parts).unwrap().into_vec().unwrap(), last].concat(),
            [1, 2]
        );
    }
}

#[test]
#[allow(clippy::reversed_empty_ranges, reason = "it is the mistake under test")]
fn a_range_out_of_bounds_is_an_error() {
    let mut x = Vector::from([1, 2, 3]);
    assert_eq!(x.read_range(3..).unwrap(), [0; 0]);
    let errors = [
        x.read_range(2..4).unwrap_err(),
        x.read_range(2..1).unwrap_err(),
        x.write_range(..=usize::MAX).unwrap_err(),
    ];
    assert!(errors.iter().all(|it| it.kind() == ErrorKind::InvalidInput));
    assert!(
        errors[0]
            .to_string()
            .contains("2..4 is not a range of a container of 3")
    );
}
