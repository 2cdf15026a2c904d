//! Reads CoreDNS's Corefile the way CoreDNS does, and adds and removes zonewright's one line in it.
//! No I/O.
//!
//! [`Corefile::parse`] reads a configuration in its [`Container`], whose files and variables it may
//! refer to. [`plug`] and [`unplug`] edit the text, and leave every other byte alone.

mod container;
mod corefile;
mod edit;
mod key;
mod lexer;
mod parser;
mod plugin;

pub use container::Container;
pub use corefile::{Corefile, Listener};
pub use edit::{is_plugged, plug, unplug};
pub use plugin::{Plugin, PluginError};

/// Why a Corefile cannot be read, or cannot be added to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {problem}")]
pub struct Error {
    pub file: String,
    pub line: usize,
    pub problem: String,
}
