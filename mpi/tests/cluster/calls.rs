//! Where calls run, and what they send.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use variflow::cluster::Cluster;
use variflow::linalg::cholesky;
use variflow::prelude::*;
use variflow::{ErrorKind, Result};

use crate::components::{add, exchange, mirror, ramp};
use crate::job::{Job, comes_true};

#[test]
#[ignore = "needs MPI"]
fn messages_may_be_empty_or_in_pieces() {
    // Around the most that goes in a frame, and around one piece and two.
    const PIECE: usize = 4 << 20;
    Job::on([2]).run(|cluster| {
        for len in [0, 1, 768, 769, PIECE, PIECE + 1, 2 * PIECE + 12_345] {
            let (before, mut x) = (
                cluster.traffic(),
                cluster.vector(0, len, |_| 0_u32).unwrap(),
            );
            let expected = Vec::from_iter(0..len as u32);
            if let Ok(values) = x.write() {
                values.copy_from_slice(&expected);
            }
            cluster.gather(&x, 1).unwrap();
            assert!(x.read().unwrap() == expected, "{len}");
            let (after, bytes) = (cluster.traffic(), 4 * len as u64);
            match cluster.rank() {
                0 => assert_eq!(after.bytes_sent - before.bytes_sent, bytes),
                _ => assert_eq!(after.bytes_received - before.bytes_received, bytes),
            }
            assert_eq!(
                after.sent + after.received,
                before.sent + before.received + 1
            );
        }
    });
}

/// `scripts/check-namespaces` runs this one.
#[test]
#[ignore = "needs MPI, and 5 GiB of memory"]
fn a_message_may_be_over_2_gib() {
    const PAGES: usize = (1 << 19) + 77;
    Job::on([2]).run(|cluster| {
        let page = |index: usize| {
            let mut page = [0_u8; 4096];
            page[..8].copy_from_slice(&index.to_le_bytes());
            page[4088..].copy_from_slice(&(!index).to_le_bytes());
            page
        };
        let x = cluster.vector(0, PAGES, page).unwrap();
        cluster.gather(&x, 1).unwrap();
        if cluster.rank() == 1 {
            assert!(
                x.read()
                    .unwrap()
                    .iter()
                    .enumerate()
                    .all(|(index, it)| *it == page(index))
            );
            assert_eq!(cluster.traffic().received, 1);
            assert!(cluster.traffic().bytes_received > 1 << 31);
        }
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_sender_may_run_far_ahead() {
    // More small messages than may wait at a receiver, and more calls than may be pending.
    Job::on([2]).run(|cluster| {
        let mut x = cluster.vector(0, 16, |_| 0).unwrap();
        let [mut y, mut total] = [(); 2].map(|()| cluster.vector(1, 16, |_| 0).unwrap());
        if cluster.rank() == 1 {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        for start in 0..30_000 {
            ramp(start, &mut x);
            mirror(&x, &mut y);
            add(&y, &mut total);
        }
        cluster.gather_all(&total).unwrap();
        assert_eq!(total.read().unwrap()[15], (0..30_000).sum::<u32>());
    });
}

#[test]
#[ignore = "needs MPI"]
fn copies_that_wait_for_a_slow_rank_are_bounded_by_bytes() {
    static ENDED: AtomicUsize = AtomicUsize::new(0);

    #[component]
    fn slow(x: &Vector<u8>, total: &mut Scalar<u64>) {
        #[variant]
        #[flow(R, RW)]
        fn serial(x: &[u8], total: &mut u64) {
            *total += x.iter().map(|&it| u64::from(it)).sum::<u64>();
            ENDED.fetch_add(1, SeqCst);
        }
    }

    let job = Job::on([2]).with(|process| process.env("VARIFLOW_PENDING_MEMORY", "1000000"));
    job.run(|cluster| {
        let mut total = cluster.scalar(1, 0).unwrap();
        // A rank that sees no call end allows 64 MiB more, which is 256 of these.
        for made in 0..400 {
            slow(&cluster.vector(0, 1 << 18, |_| 1).unwrap(), &mut total);
            assert!(cluster.rank() == 0 || made < ENDED.load(SeqCst) + 300);
        }
        cluster.gather_all(&total).unwrap();
        assert_eq!(total.get().unwrap(), 400 << 18);
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_makes_only_its_own_tiles_and_keeps_no_copy_after_a_cholesky() {
    Job::on([2, 3, 4]).run(|cluster| {
        let (order, mut made) = (45, 0);
        let element = |row: usize, col: usize| {
            made += 1;
            (row.min(col) + 1) as f64
        };
        let mut tiles = cluster.tiles(order, order, 8, element).unwrap();
        cholesky(&mut tiles).unwrap().wait().unwrap();

        let (mut own, mut owners) = (0, std::collections::BTreeSet::new());
        for tile in (0..36).map(|place| &tiles[(place % 6, place / 6)]) {
            let is_own = cluster.owner(tile) == Some(cluster.rank());
            assert_eq!(tile.read().is_ok(), is_own);
            own += if is_own { tile.stored() } else { 0 };
            owners.insert(cluster.owner(tile));
        }
        assert_eq!((made, owners.len()), (own, cluster.size()));
        assert_eq!(cluster.owner(&tiles), None);

        cluster.gather(&tiles, 1).unwrap();
        let factor = tiles.into_matrix();
        assert_eq!(factor.is_ok(), cluster.rank() == 1);
        if let Ok(factor) = factor {
            let factor = factor.read_dense().unwrap();
            assert!((0..order).all(|col| factor.column(col)[col..].iter().all(|&it| it == 1.0)));
        }
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_reduction_is_combined_in_a_tree() {
    Job::on([4]).run(|cluster| {
        let parts = cluster.parts(80, 40, |index| index as u32).unwrap();
        let mut total = cluster.vector(0, 2, |_| 1000).unwrap();
        parts.iter().for_each(|part| _ = add(part, &mut total));
        assert!(
            total
                .read()
                .unwrap_err()
                .to_string()
                .contains("reduced into it")
        );
        cluster.gather(&total, 0).unwrap();
        let expected = (cluster.rank() == 0).then_some(&[2560, 2600][..]);
        assert_eq!(total.read().ok(), expected);
        let traffic = cluster.traffic();
        assert_eq!(
            (traffic.sent, traffic.received),
            [(0, 2), (1, 0), (1, 1), (1, 0)][cluster.rank()]
        );
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_reduction_is_combined_in_a_context_that_has_only_gpus() {
    Job::on([2]).with(|it| it.gpus(2)).run(|cluster| {
        let gpus = Context::current().unwrap().gpus();
        let only_gpus = Context::builder("GPUs").cores(0).gpus(gpus);
        let parts = cluster.parts(8, 4, |index| index as u32).unwrap();
        let mut total = cluster.vector(0, 2, |_| 100).unwrap();
        only_gpus.build().unwrap().enter(|| {
            // The owner has no part in it, so its total stays on the host.
            parts[2..].iter().for_each(|part| _ = add(part, &mut total));
            cluster.gather_all(&total).unwrap();
            assert_eq!(total.read().unwrap(), [110, 112]);
        });
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_with_many_copies_and_urgent_work_leaves_messages_with_their_sender() {
    static MAY_END: AtomicUsize = AtomicUsize::new(0);

    #[component]
    fn hold(x: &mut Vector<u32>) {
        #[variant]
        #[flow(RW)]
        fn serial(_x: &mut [u32]) {
            assert!(comes_true(|| MAY_END.load(SeqCst) > 0));
        }
    }

    #[component]
    fn add_last(x: &Vector<u8>, total: &mut Scalar<u32>) {
        #[variant]
        #[flow(R, RW)]
        fn serial(x: &[u8], total: &mut u32) {
            *total += u32::from(x[x.len() - 1]);
        }
    }

    let mebibytes = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let (_, rest) = status.split_once("RssAnon:").unwrap();
        let kibibytes = rest.split_whitespace().next().unwrap();
        kibibytes.parse::<usize>().unwrap() >> 10
    };
    let job = Job::on([2]).with(|it| it.env("VARIFLOW_CORES", "1"));
    job.run(|cluster| {
        let inputs = Vec::from_iter((0..32).map(|it| cluster.vector(0, 1 << 20, |_| it).unwrap()));
        let mut total = cluster.scalar(1, 0).unwrap();
        for _ in 0..8 {
            hold::call(&mut Vector::zeros(1)).priority(1).submit();
        }
        let before = mebibytes();
        inputs.iter().for_each(|x| _ = add_last(x, &mut total));
        std::thread::sleep(std::time::Duration::from_millis(300));
        assert!(mebibytes() < before + 16);
        MAY_END.store(1, SeqCst);
        cluster.gather_all(&total).unwrap();
        assert_eq!(total.get().unwrap(), 31 * 32 / 2);
    });
}

static RUNS: AtomicUsize = AtomicUsize::new(0);

#[component]
fn bump(x: &mut Vector<u32>) -> u32 {
    #[variant]
    #[flow(RW)]
    fn serial(x: &mut [u32]) -> u32 {
        RUNS.fetch_add(1, SeqCst);
        x[0] += 1;
        x[0]
    }
}

#[component]
fn nest(x: &mut Object<Vector<u32>>) {
    #[variant]
    #[flow(RW)]
    fn serial(x: &mut Vector<u32>) -> Result<()> {
        bump(x).wait().map(drop)
    }
}

#[test]
#[ignore = "needs MPI"]
fn local_containers_stay_local_and_results_stay_where_they_are_made() {
    Job::on([2]).run(|cluster: &Cluster| {
        let rank = cluster.rank();
        let (mut x, mut local) = (
            cluster.vector(1, 1, |_| 5).unwrap(),
            Vector::from([rank as u32]),
        );
        // Calls on local data are each rank's own affair.
        (0..rank).for_each(|_| _ = ramp(40, &mut local));

        match bump(&mut x).wait() {
            Ok(value) => assert_eq!((rank, value), (1, 6)),
            Err(error) => {
                assert!(rank == 0 && error.to_string().contains("on rank 1, which alone"))
            }
        }
        assert_eq!(RUNS.load(SeqCst), rank);

        // A call that runs on one rank reads that rank's, and one that writes only local data runs on all.
        mirror(&local, &mut x);
        mirror(&x, &mut local);
        assert_eq!(local.read().unwrap(), [40]);

        let error = exchange(&mut x, &mut local).wait().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(
            error.to_string().contains("one that is not distributed"),
            "{error}"
        );
        assert!(local.read().is_err());

        let error = nest(&mut Object::new(x)).wait().unwrap_err();
        assert!(error.to_string().contains("a variant cannot"), "{error}");
        cluster.wait_all().unwrap_or(());
    });
}

#[test]
#[ignore = "needs MPI"]
fn parts_of_a_distributed_vector_are_local_copies() {
    Job::on([2]).run(|cluster| {
        let x = cluster.vector(0, 4, |index| index as u32).unwrap();
        let mut parts = x.split(2);
        assert_eq!(cluster.owner(&parts), None);
        assert_eq!(
            parts[1].read().ok(),
            (cluster.rank() == 0).then_some(&[2, 3][..])
        );
        parts[0].overwrite().unwrap().fill(9);

        let x = cluster.vector(0, 2, |index| index as u32).unwrap();
        cluster.gather_all(&x).unwrap();
        assert_eq!(x.into_vec().unwrap(), [0, 1]);
    });
}

#[test]
#[ignore = "needs MPI"]
fn calls_can_be_made_and_awaited_in_async_code() {
    Job::on([2]).run(|cluster| {
        let x = cluster.vector(0, 3, |index| index as u32).unwrap();
        let mut y = cluster.vector(1, 3, |_| 0).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        runtime.block_on(async {
            mirror::call(&x, &mut y).submit_async().await.await.unwrap();
            cluster.gather_all(&y).unwrap();
            assert_eq!(y.read_async().await.unwrap(), [2, 1, 0]);
        });
    });
}
