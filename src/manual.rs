//! Compiles the Rust in the README and the manual as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../", $path))]
        mod $name {}
    )*};
}

#[cfg(feature = "mpi")]
pages! {
    clusters: "docs/clusters.md",
}

pages! {
    readme: "README.md",
    accumulating: "docs/accumulating.md",
    algorithms: "docs/algorithms.md",
    asynchronous: "docs/async.md",
    choosing: "docs/choosing.md",
    components: "docs/components.md",
    container_skeletons: "docs/container-skeletons.md",
    containers: "docs/containers.md",
    contexts: "docs/contexts.md",
    dense: "docs/dense.md",
    elementals: "docs/elementals.md",
    errors: "docs/errors.md",
    flow: "docs/flow.md",
    gpu: "docs/gpu.md",
    grids: "docs/grids.md",
    matrix_market: "docs/matrix-market.md",
    observing: "docs/observing.md",
    operands: "docs/operands.md",
    platform: "docs/platform.md",
    scheduling: "docs/scheduling.md",
    settings: "docs/settings.md",
    testing_gpus: "docs/testing-gpus.md",
    testkit: "docs/testkit.md",
    simulation: "docs/simulation.md",
    skeletons: "docs/skeletons.md",
    tutorial: "docs/tutorial.md",
}
