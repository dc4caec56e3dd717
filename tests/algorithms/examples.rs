//! The examples give their results with no GPU, and on one they copy what a careful hand would.

#[path = "../../examples/blur.rs"]
mod blur;
#[allow(dead_code, reason = "the tests call `run`, not `main`")]
#[path = "../../examples/conjugate_gradient/main.rs"]
mod conjugate_gradient;
#[path = "../../examples/dot_product.rs"]
mod dot_product;
#[cfg(feature = "fft")]
#[path = "../../examples/fft_convolution.rs"]
mod fft_convolution;
#[path = "../../examples/histogram.rs"]
mod histogram;
#[path = "../../examples/kmeans.rs"]
mod kmeans;
#[path = "../../examples/mixed_sort.rs"]
mod mixed_sort;
#[path = "../../examples/reduction.rs"]
mod reduction;
#[path = "../../examples/vector_add.rs"]
mod vector_add;

use std::fs;

use testkit::{Isolated, emulator};
use variflow::{Context, Result, Vector};

use self::conjugate_gradient::poisson::poisson;
use self::conjugate_gradient::solver::{Solver, Stop};

/// Runs `body` where only GPU variants can run, and checks the sizes of the copies that it makes.
#[track_caller]
fn assert_copies<R>(body: impl FnOnce() -> R, expected: impl FnOnce(R) -> [Vec<usize>; 2]) {
    let context = Context::builder("gpu").cores(0).gpus([0]).build().unwrap();
    let expected = expected(context.enter(body));
    variflow::wait_all().unwrap();
    emulator::check(|counts| {
        let found = [counts.uploads, counts.downloads].map(|copies| (copies.count, copies.bytes));
        let expected =
            expected.map(|sizes| (sizes.len() as u64, sizes.iter().sum::<usize>() as u64));
        assert_eq!(found, expected);
    });
}

/// What an example prints on the host alone, and on a GPU.
#[track_caller]
fn outputs(main: fn() -> Result<()>, uploads: &[usize], downloads: &[usize]) -> Vec<String> {
    let mut outcomes = vec![Isolated::new().output(|| main().unwrap())];
    if crate::HAS_GPU {
        let on_gpu = || assert_copies(|| main().unwrap(), |()| [uploads.into(), downloads.into()]);
        outcomes.push(crate::with_any_gpu().output(on_gpu));
    }
    outcomes.iter().for_each(testkit::Outcome::assert_passed);
    outcomes
        .iter()
        .map(|outcome| outcome.stdout.trim().into())
        .collect()
}

#[test]
fn a_blur_moves_the_image_once_each_way() {
    for output in outputs(blur::main, &[4 * 96 * 128], &[4 * 96 * 128]) {
        assert_eq!(
            output,
            "across an edge: [0.0, 0.0625, 0.3125, 0.6875, 0.9375, 1.0]"
        );
    }
}

#[test]
fn a_dot_product_never_comes_to_the_host() {
    for output in outputs(dot_product::main, &[8 * 4096; 2], &[8 * 4096]) {
        assert_eq!(output, "the rest starts at -2047.5");
    }
}

#[test]
fn vector_addition_uploads_two_and_downloads_one() {
    for output in outputs(vector_add::main, &[4 * 50_000; 2], &[4 * 50_000]) {
        assert_eq!(output, "1 + 2 = 3");
    }
}

#[test]
fn vector_addition_has_at_most_24_lines() {
    assert!(include_str!("../../examples/vector_add.rs").lines().count() <= 24);
}

#[test]
fn the_histogram_counts_the_remainders_of_squares() {
    let outcome = Isolated::new().output(|| histogram::main().unwrap());
    outcome.assert_passed();
    // Modulo 2^n, for an even n, there are (2^n + 8) / 6 squares.
    assert!(
        outcome.stdout.starts_with("684 of 4096"),
        "{}",
        outcome.stdout
    );
}

#[test]
fn kmeans_finds_the_middle_of_each_cloud() {
    let outcome = Isolated::new().output(|| kmeans::main().unwrap());
    outcome.assert_passed();
    let middles = [0.5, 10.5, 20.5, 30.5].map(|x| format!("{:?}", [x; kmeans::DIMENSIONS]));
    assert_eq!(Vec::from_iter(outcome.stdout.lines()), middles);
}

#[test]
fn accumulations_are_at_most_a_quarter_longer_than_with_rayon() {
    let lines = |text: &str| {
        let lines = text.lines().take_while(|line| !line.contains("fn main"));
        lines.filter(|line| !line.is_empty()).count()
    };
    for (ours, twin) in [
        (
            include_str!("../../examples/histogram.rs"),
            include_str!("../../benches/programs/twins/histogram.rs"),
        ),
        (
            include_str!("../../examples/kmeans.rs"),
            include_str!("../../benches/programs/twins/kmeans.rs"),
        ),
    ] {
        assert!(
            4 * lines(ours) <= 5 * lines(twin),
            "{} against {}",
            lines(ours),
            lines(twin)
        );
    }
}

#[test]
fn reduction_uploads_once_and_downloads_three_scalars() {
    let total: i64 = (-20_000..30_000).map(|n| n * n).sum();
    for output in outputs(reduction::main, &[8 * 50_000], &[8; 3]) {
        assert_eq!(
            output,
            format!("sum {total}, min 0, max {}", 29_999 * 29_999)
        );
    }
}

#[test]
fn mixed_sort_moves_only_the_half_that_the_gpu_sorts() {
    for output in outputs(mixed_sort::main, &[4 * 10_000], &[4 * 10_000]) {
        assert_eq!(output, "20000 keys, sorted: true");
    }
}

#[test]
#[cfg(feature = "fft")]
fn fft_convolution_uploads_two_and_downloads_one() {
    for output in outputs(fft_convolution::main, &[8 * 4096; 2], &[8 * 4096]) {
        let distance: f32 = output.rsplit(' ').next().unwrap().parse().unwrap();
        assert!(distance < 1e-3, "{output}");
    }
}

#[test]
#[cfg(all(feature = "cuda", target_os = "linux"))]
fn conjugate_gradient_uploads_once_and_downloads_a_scalar_for_each_test() {
    Isolated::new().gpus(1).run_seeds(0..3, |_| {
        let (a, unknowns) = (poisson(12).unwrap(), 144);
        let (b, mut x) = (Vector::from(vec![1.0; unknowns]), Vector::zeros(unknowns));
        let solve = || {
            let report = Solver::new(unknowns)
                .solve((&a, &b), &mut x, 1e-10, 100)
                .unwrap();
            assert!(
                report.stop == Stop::Converged && report.iterations > 10,
                "{report:?}"
            );
            report.iterations
        };
        let uploads = vec![
            8 * (unknowns + 1),
            4 * a.stored(),
            8 * a.stored(),
            8 * unknowns,
        ];
        assert_copies(solve, |iterations| [uploads, vec![8; iterations + 1]]);

        let (a, x) = (a.read_csr().unwrap(), x.read().unwrap());
        for (columns, values) in (0..unknowns).map(|row| a.row(row)) {
            let terms = columns
                .iter()
                .zip(values)
                .map(|(&col, value)| value * x[col as usize]);
            assert!((terms.sum::<f64>() - 1.0).abs() < 1e-8);
        }
    });
}

#[test]
fn conjugate_gradient_says_how_it_ended() {
    Isolated::new().run(|| {
        let run = |arguments: &[_]| conjugate_gradient::run(arguments).map_err(|e| e.to_string());
        let summary = run(&["--poisson".into(), "20".into()]).unwrap();
        assert!(summary.starts_with("400 unknowns: converged"), "{summary}");
        assert!(
            run(&["--poisson".into(), "-1".into()])
                .unwrap_err()
                .starts_with("usage")
        );

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.mtx");
        for (body, expected) in [
            ("2 2; 4; 1; 1; 3", Ok("converged in 2 iterations")),
            ("0 0", Ok("converged in 0 iterations")),
            ("2 2; 1; 0; 0; -1", Err("broke down in iteration 1")),
            ("1 1; nan", Err("broke down in iteration 1")),
            ("2 2; 1; -3; 3; 1", Err("did not converge in 20 iterations")),
            ("1 2; 1; 1", Err("not square")),
        ] {
            let text = format!("%%MatrixMarket matrix array real general; {body}");
            fs::write(&path, text.replace(';', "\n")).unwrap();
            match (run(&[path.clone().into()]), expected) {
                (Ok(found), Ok(part)) | (Err(found), Err(part)) if found.contains(part) => {}
                (found, _) => panic!("{body}: {found:?}"),
            }
        }
    });
}
