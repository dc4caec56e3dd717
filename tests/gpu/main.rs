//! The CUDA back end and the runtime's GPU queues, on the emulator. A race fails any of these.
//!
//! The GPU bundle runs them on a real GPU too, less the checks of the emulator's counts.

#![cfg(all(feature = "cuda", target_os = "linux"))]

mod absent;
mod cache;
mod common;
mod copies;
mod devices;
mod faults;
mod halos;
mod hardware;
mod kernels;
mod libraries;
mod math;
mod memory;
mod overlap;
mod parts;
mod reserve;
mod reuse;
mod startup;
mod views;
mod waits;

#[allow(dead_code, reason = "its `main` is not run")]
#[path = "../../examples/stencil_gpus.rs"]
mod stencil;
