//! `explain()` runs nothing, and says what would run and why.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use variflow::prelude::*;

use crate::support::*;

static RUNS: AtomicUsize = AtomicUsize::new(0);

#[component(work = x.len())]
fn clear(x: &mut Vector<u8>) {
    #[variant]
    #[flow(RW)]
    fn serial(x: &mut [u8]) {
        RUNS.fetch_add(1, SeqCst);
        x.fill(0);
    }

    #[variant(valid_if = platform.int("numCore") > 0)]
    #[flow(RW)]
    fn misspelt(x: &mut [u8]) {
        x.fill(0);
    }

    #[variant(valid_if = device.is_gpu() && load.free_memory() > x.len())]
    #[flow(GRW)]
    fn cuda(_gpu: &Gpu, x: GpuSliceMut<u8>) {
        RUNS.fetch_add(x.len(), SeqCst);
    }
}

#[test]
fn it_gives_reasons_predictions_and_the_winner() {
    with_cores(2).run(|| {
        let mut x = Vector::from(vec![1; 1 << 20]);
        let cold = clear::call(&mut x).explain().unwrap();
        assert!(cold.is_trial && cold.candidates[0].prediction.unwrap().run.is_none());
        assert_eq!((RUNS.load(SeqCst), x.read().unwrap()[0]), (0, 1));

        (0..3).for_each(|_| drop(clear(&mut x)));
        let report = clear::call(&mut x).explain().unwrap();
        assert_eq!(
            (report.work, report.winner().unwrap().variant),
            (1 << 20, "serial")
        );
        let [serial, misspelt, cuda] = &report.candidates[..] else {
            panic!("{report}")
        };
        let prediction = serial.prediction.unwrap();
        assert!(prediction.run.unwrap() > 0.0 && (2..=3).contains(&prediction.samples));
        assert_eq!(misspelt.missing[0].nearest.as_deref(), Some("numCores"));
        assert_eq!(cuda.ruled_out.as_deref(), Some("there is no GPU"));

        let text = report.to_string();
        assert!(
            text.contains("> serial") && text.contains("no `numCore`"),
            "{text}"
        );
        let json = serde_json::to_value(&report).unwrap();
        assert_eq!(json["candidates"][1]["missing"][0]["key"], "numCore");
        assert_eq!(RUNS.load(SeqCst), 3);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn emulated_gpus_each_get_a_row_with_their_transfer() {
    with_cores(2).gpus(2).run(|| {
        let mut x = Vector::from(vec![1; 1 << 20]);
        clear::call(&mut x).gpu(1).submit().wait().unwrap();
        testkit::emulator::reset_counts();
        let report = clear::call(&mut x).explain().unwrap();
        let rows = report
            .candidates
            .iter()
            .filter(|row| row.ruled_out.is_none());
        let copies: Vec<_> = rows
            .map(|row| (row.gpu, row.prediction.unwrap().transfer > 0.0))
            .collect();
        assert_eq!(copies, [(None, true), (Some(0), true), (Some(1), false)]);
        assert_eq!(testkit::emulator::counts().copies(), 0);
    });
}
