//! Every provider that zonewright can connect to.

pub mod flags;
mod spec;

pub use spec::*;
