//! The annotation language: components, variants, conditions and flow signatures.

mod conditions;
mod gpu;
mod operands;
mod plain;
mod promises;
mod tasks;
mod wrappers;
