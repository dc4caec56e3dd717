//! Choosing: the cost models in virtual time, saved models, and real components.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod allocation;
mod components;
mod control;
mod damage;
mod deferral;
mod driver;
mod emulated;
mod growth;
mod hints;
mod learning;
mod saving;
mod tails;
mod tasks;
mod transfers;
mod tuning;
