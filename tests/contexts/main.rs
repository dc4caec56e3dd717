//! Contexts, the hypervisor and the simulator.

mod chains;
mod gpus;
mod hypervisor;
mod networks;
mod policies;
mod resizing;
mod scale;
mod simulator;
mod sizes;
mod support;

#[path = "../../examples/composition/libraries.rs"]
mod libraries;
#[path = "../../examples/composition/workloads.rs"]
mod workloads;
