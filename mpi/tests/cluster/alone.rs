//! With no launcher, a process is a cluster of one.

use testkit::Isolated;
use variflow::cluster::Cluster;
use variflow::grid::{Cells, Halo, HaloGrid};
use variflow::linalg::cholesky;
use variflow::prelude::*;
use variflow::{Edge, ErrorKind};
use variflow_core::container::grid::raw::tile_parts;
use variflow_core::engine::remote;

use crate::components::add;

#[test]
fn it_loads_no_mpi_and_owns_everything() {
    Isolated::new().run(|| {
        let cluster = Cluster::join().unwrap();
        assert_eq!((cluster.rank(), cluster.size()), (0, 1));
        let parts = cluster.parts(6, 3, |index| index as u32).unwrap();
        let mut total = cluster.vector(0, 2, |_| 100).unwrap();
        parts.iter().for_each(|part| _ = add(part, &mut total));
        cluster.gather_all(&total).unwrap();
        assert_eq!(total.read().unwrap(), [106, 109]);
        assert_eq!(cluster.owner(&total), Some(0));
        assert_eq!(cluster.owner(&Vector::from([1])), None);
        assert_eq!(
            Vector::join(parts).unwrap().read().unwrap(),
            [0, 1, 2, 3, 4, 5]
        );

        let mut tiles = cluster
            .tiles(5, 5, 2, |row, col| (row.min(col) + 1) as f64)
            .unwrap();
        cholesky(&mut tiles).unwrap();
        cluster.wait_all().unwrap();
        let factor = tiles.into_matrix().unwrap();
        assert_eq!(factor.read_dense().unwrap().column(0), [1.0; 5]);
        assert_eq!(cluster.traffic(), Default::default());
        if let Ok(maps) = std::fs::read_to_string("/proc/self/maps") {
            assert!(!maps.contains("libmpi"));
        }
    });
}

#[test]
fn bad_arguments_are_errors() {
    Isolated::new().run(|| {
        let cluster = Cluster::join().unwrap();
        let zero = |_, _| 0.0;
        let errors = [
            (
                cluster.scalar(1, 0).map(drop),
                "no rank 1 in a cluster of 1",
            ),
            (cluster.gather(&Vector::from([1]), 7), "no rank 7"),
            (cluster.parts(4, 0, |_| 0).map(drop), "into 0 parts"),
            (
                cluster.parts(4, usize::MAX, |_| 0).map(drop),
                "cannot distribute",
            ),
            (cluster.tiles(4, 4, 0, zero).map(drop), "at least 1"),
            (
                cluster.tiles_by(4, 4, 2, |row, _| row, zero).map(drop),
                "no rank 1",
            ),
            (
                cluster.matrix(0, usize::MAX, 2, zero).map(drop),
                "too large",
            ),
            (
                cluster.vector(0, usize::MAX, |_| 0_u64).map(drop),
                "cannot allocate",
            ),
        ];
        for (outcome, text) in errors {
            let error = outcome.unwrap_err();
            assert!(error.to_string().contains(text), "{error}");
        }
        assert_eq!(cluster.tiles(0, 3, 2, zero).unwrap().tile_rows(), 0);
    });
}

#[test]
fn a_launcher_whose_library_is_missing_is_an_error() {
    let process = Isolated::new().env("PMI_SIZE", "2");
    process
        .env("VARIFLOW_MPI_LIBRARY", "/nowhere/libmpi.so")
        .run(|| {
            let error = Cluster::join().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unavailable);
            assert!(error.to_string().contains("/nowhere/libmpi.so"), "{error}");
        });
}

/// No program can hold a message in the middle of its sending, so this takes the link's place.
#[test]
fn a_tile_that_is_being_sent_is_not_changed_by_a_call_that_fills_its_margin() {
    #[component]
    fn left_of(halo: &Halo<u8, 1>) -> u8 {
        #[variant]
        #[flow(R)]
        fn serial(halo: Cells<u8, 1>) -> u8 {
            halo[[-1]]
        }
    }

    Isolated::new().run(|| {
        let ring = HaloGrid::builder([8]).tile([4]).edge(Edge::Wrap);
        let grid = Cluster::join().unwrap().grid(&ring, |[x]| x as u8 + 1);
        let grid = grid.unwrap();
        let start_sending = || {
            let (give, take) = std::sync::mpsc::channel();
            let buffer = tile_parts(grid.tile([0])).buffer();
            // SAFETY: the grid is borrowed.
            unsafe { remote::send(buffer, Box::new(move |turn| _ = give.send(turn))) };
            take.recv().unwrap()
        };
        let first = start_sending();
        let before = first.read(<[u8]>::to_vec).unwrap();
        assert_eq!(left_of(grid.halo([0])).wait().unwrap(), 8);
        assert_eq!(first.read(<[u8]>::to_vec).unwrap(), before);
        assert_ne!(start_sending().read(<[u8]>::to_vec).unwrap(), before);
    });
}
