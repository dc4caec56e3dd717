//! The runtime on the CPU: order, failure, scheduling, settings, and programs that strain it.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod asynchronous;
mod backpressure;
mod cancelling;
mod containers;
mod explaining;
mod failure;
mod grids;
mod guest;
mod order;
mod parts;
mod placement;
mod process;
mod scheduling;
mod settings;
mod sharing;
mod strain;
mod support;
mod teams;
