//! Programs on several ranks. All but those of `alone` need Debian's MPICH and Open MPI.

#![cfg(target_os = "linux")]

mod alone;
mod calls;
mod components;
mod examples;
mod failures;
mod job;
mod joining;
mod programs;
mod skeletons;
mod traces;
