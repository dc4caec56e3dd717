//! Write several implementations of a function; run the fastest valid one, on CPUs and GPUs.

// The macros name `::variflow`, and the built-in components use them.
extern crate self as variflow;

pub mod algorithm;
pub mod linalg;
pub mod matrix_market;
mod simd;
pub mod skeleton;

#[cfg(doctest)]
mod manual;

/// For the bound `Pod` on elements.
#[doc(no_inline)]
pub use bytemuck;
pub use variflow_core::component::public::*;
pub use variflow_core::container::{
    Csr, Dense, DenseMut, Edge, Matrix, Operand, Scalar, Tiles, Vector,
};
pub use variflow_core::container::{CsrMut, Object, TileLender, TileSet};
pub use variflow_core::engine::{Context, ContextBuilder, Resize, Settings, Task, train, wait_all};
pub use variflow_core::model::public::*;
pub use variflow_core::variant::{Access, Flow, Processor, VariantInfo};
pub use variflow_core::{Error, ErrorKind, Result};
pub use variflow_macros::{Operand, component, elemental, flow, flow_call, variant};

/// Runs one program on several machines, over MPI.
#[cfg(feature = "mpi")]
pub mod cluster {
    pub use variflow_mpi::{Cluster, Data, Traffic};
}

/// What a GPU variant works with.
pub mod gpu {
    pub use variflow_core::GpuStatus;
    pub use variflow_core::engine::{gpus as devices, release_gpu_cache as release_cache};
    pub use variflow_cuda::public::*;
}

/// A grid in tiles whose calls see their neighbours' outer cells, for stencils.
pub mod grid {
    pub use variflow_core::container::grid::{
        Cells, CellsMut, Halo, HaloGrid, HaloGridBuilder, Tile,
    };
}

/// Totals of what ran and what moved.
pub mod statistics {
    pub use variflow_core::observe::{
        LinkStatistics, Recording, Statistics, VariantStatistics, WorkerStatistics,
    };
}

/// What `explain()` returns.
pub mod explain {
    pub use variflow_core::plan::{Candidate, Explanation, Prediction};
}

/// Facts about the machine, for conditions.
pub mod platform {
    pub use variflow_core::plan::{Device, Load};
    pub use variflow_core::platform::public::*;
}

#[doc(inline)]
pub use variflow_core::{schedule, simulate};

/// Moves cores and GPUs between contexts while their calls run.
pub mod hypervisor {
    pub use variflow_core::engine::{Hypervisor, HypervisorBuilder};
    pub use variflow_core::hypervisor::{
        Idleness, Limits, Member, Policy, Requested, Share, Situation, Speed,
    };
}

/// What most programs use. `Result` is left out, so that it shadows nothing.
pub mod prelude {
    pub use rayon::prelude::{
        FromParallelIterator, IndexedParallelIterator, IntoParallelIterator,
        IntoParallelRefIterator, IntoParallelRefMutIterator, ParallelBridge, ParallelDrainFull,
        ParallelDrainRange, ParallelExtend, ParallelIterator, ParallelSlice, ParallelSliceMut,
        ParallelString,
    };

    pub use crate::gpu::{
        Gpu, GpuCsr, GpuDense, GpuDenseMut, GpuScalar, GpuScalarMut, GpuSlice, GpuSliceMut, Grid,
    };

    pub use crate::gpu::GpuCsrMut;
    pub use crate::{Context, Csr, Dense, DenseMut, Matrix, Operand, Scalar, Task, Tiles, Vector};
    pub use crate::{CsrMut, Object};
    pub use crate::{component, elemental, flow, flow_call, variant};
}

#[doc(hidden)]
pub mod __private {
    pub use variflow_core::component::private::*;

    pub use crate::skeleton::accumulate::{Numbers, reduce_with};

    pub mod elemental {
        pub use crate::skeleton::private::*;
    }
}
