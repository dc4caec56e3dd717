//! Promises that the snapshot of the public API does not show. They hold if this file compiles.

use variflow::prelude::*;

const fn is_shared<T: Send + Sync>() {}

const _: () = {
    is_shared::<(Vector<f32>, Scalar<f32>, Matrix<f32>, Tiles<f32>)>();
    is_shared::<(Task<u8>, Context, variflow::Error, variflow::Settings)>();
    is_shared::<variflow::explain::Explanation>();
    is_shared::<variflow::hypervisor::Hypervisor>();
    is_shared::<variflow::schedule::Job>();
    is_shared::<variflow::simulate::Simulation>();
    is_shared::<variflow::skeleton::Tuning>();
    is_shared::<variflow::statistics::Recording>();
};
