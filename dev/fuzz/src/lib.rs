//! Fuzz targets: plain functions over bytes, which panic when a rule of the code under test is
//! broken.
//!
//! This crate's test gives each a few thousand seeded mutations. `scripts/fuzz` runs them under
//! libFuzzer.

#![allow(clippy::unwrap_used, reason = "a panic is how a target reports")]

mod targets;

pub use targets::TARGETS;

pub struct Target {
    pub name: &'static str,
    /// Inputs that the code under test accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Gives nothing for an input that is refused.
    pub check: fn(&[u8]) -> Option<()>,
}
