//! The annotation language: components, variants, conditions and flow signatures.

mod attributes;
mod borrowed;
mod borrowing;
mod bounds;
mod conditions;
mod features;
mod gpu;
mod grouping;
mod methods;
mod objects;
mod operands;
mod plain;
mod promises;
mod renamed;
mod tasks;
mod wrappers;
