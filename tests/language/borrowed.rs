//! `f::run(..)`, on data that the caller holds.

use std::cell::RefCell;

use testkit::Isolated;
use variflow::prelude::*;
use variflow::{ErrorKind, Result};

/// Returns the addresses that the variant saw.
#[component(requires = x.len() == y.len(), work = x.len())]
fn axpy(a: i32, x: &Vector<i32>, y: &mut Vector<i32>) -> [usize; 2] {
    #[variant(valid_if = x.contents().is_some_and(|x| !x.contains(&-1)))]
    #[flow(NA, R, RW)]
    fn serial(a: i32, x: &[i32], y: &mut [i32]) -> [usize; 2] {
        y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x);
        [x.as_ptr().addr(), y.as_ptr().addr()]
    }
}

#[test]
fn a_variant_works_in_the_callers_memory() {
    let (x, mut y) = (vec![1, 2], [10, 20, 30, 40]);
    // Enough for the model to settle, after which a tiny call is not queued.
    for _ in 0..100 {
        let seen = axpy::run(2, &x, &mut y[1..3]).unwrap();
        assert_eq!(seen, [x.as_ptr().addr(), y[1..].as_ptr().addr()]);
    }
    assert_eq!(y, [10, 220, 430, 40]);
    axpy::run(1, &[], &mut y[..0]).unwrap();
}

#[test]
fn containers_and_slices_mix() {
    let (mut x, mut y) = (Vector::from([1, 2]), vec![0, 0]);
    axpy(1, &Vector::from([1, 1]), &mut x);
    axpy::run(1, &x, &mut y).unwrap();
    axpy::run(10, &y[..], &mut x).unwrap();
    assert_eq!((x.read().unwrap(), &y[..]), (&[22, 33][..], &[2, 3][..]));
}

#[test]
fn a_refused_call_leaves_the_data_alone() {
    let mut y = [5];
    let kind = |result: Result<_>| result.unwrap_err().kind();
    assert_eq!(kind(axpy::run(1, &[1, 2], &mut y)), ErrorKind::Precondition);
    assert_eq!(kind(axpy::run(1, &[-1], &mut y)), ErrorKind::NoValidVariant);
    assert_eq!(y, [5]);
}

#[component(requires = a.rows() == out.rows() && a.cols() == out.cols())]
fn scale<T: variflow::bytemuck::Pod + std::ops::Mul<Output = T>>(
    a: &Matrix<T>,
    by: &Scalar<T>,
    out: &mut Matrix<T>,
    stored: &mut Scalar<u64>,
) {
    #[variant]
    #[flow(R, R, RW, W)]
    fn dense<T: Copy + std::ops::Mul<Output = T>>(
        a: Dense<T>,
        by: &T,
        out: DenseMut<T>,
        stored: &mut u64,
    ) {
        let pairs = out.into_values().iter_mut().zip(a.values());
        *stored = pairs.map(|(out, &a)| *out = a * *by).count() as u64;
    }

    #[variant]
    #[flow(R, R, RW, W)]
    fn sparse<T: Copy + std::ops::Mul<Output = T>>(
        a: Csr<T>,
        by: &T,
        mut out: DenseMut<T>,
        stored: &mut u64,
    ) {
        for row in 0..a.rows() {
            let (columns, values) = a.row(row);
            for (&col, &value) in columns.iter().zip(values) {
                out[(row, col as usize)] = value * *by;
            }
        }
        *stored = a.values().len() as u64;
    }
}

#[test]
fn matrices_and_scalars_have_views_too() -> Result<()> {
    let (mut out, mut stored) = ([0; 4], 0);
    let a = Csr::new(2, 2, &[0, 1, 1], &[1], &[7])?;
    scale::run(a, &2, DenseMut::new(2, 2, &mut out)?, &mut stored)?;
    assert_eq!((out, stored), ([0, 0, 14, 0], 1));
    let a = Dense::new(2, 2, &[1, 2, 3, 4])?;
    scale::run(
        a,
        &Scalar::new(3),
        DenseMut::new(2, 2, &mut out)?,
        &mut stored,
    )?;
    assert_eq!((out, stored), ([3, 6, 9, 12], 4));

    assert!(Dense::new(2, 2, &[1]).is_err() && DenseMut::new(usize::MAX, 2, &mut [1]).is_err());
    assert!(Csr::new(1, 2, &[0, 1], &[2], &[7]).is_err());
    Ok(())
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarrays_are_copied_only_if_their_layout_differs() -> Result<()> {
    use ndarray::{Array2, ShapeBuilder, array, s};

    let (x, mut y) = (array![1, 2], array![0, 0, 0, 0]);
    let seen = axpy::run(1, &x, y.slice_mut(s![2..]))?;
    assert_eq!(seen, [x.as_ptr().addr(), y.as_ptr().addr() + 8]);
    axpy::run(10, x.slice(s![..;-1]), y.slice_mut(s![..;2]))?;
    assert_eq!(y, array![20, 0, 11, 2]);

    let a = array![[1, 2, 3], [4, 5, 6]];
    for mut out in [Array2::zeros((2, 3)), Array2::zeros((2, 3).f())] {
        scale::run(a.view(), &2, &mut out, &mut 0)?;
        assert_eq!(out, &a * 2);
    }
    Ok(())
}

#[component]
fn hinted(x: &Vector<u8>) -> bool {
    #[variant]
    #[flow(R)]
    fn other(_x: &[u8]) -> bool {
        false
    }

    #[variant(always_if = x.len() == 1)]
    #[flow(R)]
    fn short(x: &[u8]) -> bool {
        x.len() == 1
    }
}

#[test]
fn hints_apply_to_a_queued_call() {
    Isolated::new().env("VARIFLOW_INLINE", "0").run(|| {
        (0..20).for_each(|_| assert!(hinted::run(&[1]).unwrap()));
    });
}

thread_local! {
    static KEPT: RefCell<Vector<u8>> = RefCell::default();
}

fn keep(vector: &mut Vector<u8>) -> bool {
    KEPT.with_borrow_mut(|kept| std::mem::swap(kept, vector));
    true
}

#[component(requires = keep(x))]
fn bump(x: &mut Vector<u8>) {
    #[variant]
    #[flow(RW)]
    fn only(x: &mut [u8]) {
        x[0] += 1;
    }
}

#[test]
fn an_option_sees_the_shape_and_none_of_the_data() {
    let mut bytes = [1, 2, 3];
    let error = bump::run(&mut bytes).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    let mut kept = KEPT.take();
    assert_eq!(kept.len(), 3);
    assert!(
        kept.read()
            .unwrap_err()
            .to_string()
            .contains("only its shape")
    );
    kept.overwrite().unwrap().fill(9);
    assert_eq!((kept.into_vec().unwrap(), bytes), (vec![9; 3], [1, 2, 3]));
}

#[test]
fn a_call_that_cannot_be_waited_for_never_runs() {
    Isolated::new().run(|| {
        let context = Context::builder("empty").workers(0).build().unwrap();
        let mut y = [5];
        let result = context.enter(|| axpy::run(1, &[1], &mut y));
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Deadlock);
        context.resize().workers(1).apply().unwrap();
        variflow::wait_all().unwrap();
        assert_eq!(y, [5]);
    });
}

#[cfg(all(feature = "cuda", target_os = "linux"))]
mod gpu {
    use std::time::Duration;

    use testkit::emulator;

    use super::*;

    /// Returns whether it ran on the GPU.
    #[component]
    fn copy(x: &Vector<u8>, y: &mut Vector<u8>, delay: Duration) -> bool {
        #[variant]
        #[flow(R, W, NA)]
        fn host(x: &[u8], y: &mut [u8], delay: Duration) -> bool {
            std::thread::sleep(delay);
            y.copy_from_slice(x);
            false
        }

        #[variant]
        #[flow(GR, GW, NA)]
        fn device(
            _: &Gpu,
            x: GpuSlice<u8>,
            mut y: GpuSliceMut<u8>,
            _delay: Duration,
        ) -> Result<bool> {
            y.copy_from(x).map(|()| true)
        }
    }

    /// Its GPU variant is the quicker, but only a download shows the result.
    #[component]
    fn clear(y: &mut Vector<u8>) -> bool {
        #[variant]
        #[flow(W)]
        fn host(y: &mut [u8]) -> bool {
            std::thread::sleep(Duration::from_millis(30));
            y.fill(0);
            false
        }

        #[variant]
        #[flow(GW)]
        fn device(_: &Gpu, mut y: GpuSliceMut<u8>) -> Result<bool> {
            y.zero().map(|()| true)
        }
    }

    #[test]
    fn the_copy_back_counts_against_a_gpu() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("platform.toml");
        std::fs::write(&file, "gpuLinkBandwidth = 1000\n").unwrap();
        Isolated::new()
            .gpus(1)
            .env("VARIFLOW_PLATFORM", file)
            .run(|| {
                let mut y = Vector::zeros(1 << 16);
                let on_gpu = (0..12).map(|_| clear::run(&mut y).unwrap());
                assert!(on_gpu.filter(|&it| it).count() >= 6);
                assert!(!clear::run(&mut vec![1; 1 << 16]).unwrap());
            });
    }

    #[test]
    fn a_gpu_that_wins_gets_the_data_and_gives_it_back() {
        Isolated::new().gpus(1).run(|| {
            let mut on_gpu = 0;
            for round in 1..=12 {
                let (x, mut y) = (vec![round; 1 << 17], vec![0; 1 << 17]);
                emulator::reset_counts();
                if copy::run(&x, &mut y, Duration::from_millis(100)).unwrap() {
                    on_gpu += 1;
                    emulator::check(|counts| {
                        assert!(
                            counts.uploads.bytes >= 1 << 17 && counts.downloads.bytes >= 1 << 17
                        );
                    });
                }
                assert!(x == y);
            }
            assert!(on_gpu >= 6, "{on_gpu}");
        });
    }
}
