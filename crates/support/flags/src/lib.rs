//! Command lines in the syntax of ExternalDNS, which is that of Go's kingpin.
//!
//! Flags are declared in groups with [`group!`]. One declaration makes the parser's row, the line
//! of help and, for a flag that works, a typed field. So the compiler reports a flag that is said
//! to work and is never read.

mod given;
mod help;
mod parser;
mod table;
#[cfg(test)]
mod tests;
mod value;

pub use given::Given;
pub use help::{markdown, plain_help};
pub use parser::parse;
pub use table::{Flag, Group, Support};
pub use value::{Shape, Value};

/// What every variable's name starts with.
pub const VARIABLE_PREFIX: &str = "EXTERNAL_DNS_";

/// A command line that cannot be followed. The message never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
