//! Reads Kubernetes manifests from files, folders and pipes, and follows edits.
//!
//! [`parse`] turns the bytes of one file into objects. [`Manifests`] keeps the objects of many
//! files current, and treats a file that it cannot read as unchanged, never as empty. All of it
//! blocks.

mod files;

mod parse;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use files::{Changes, Manifests};
pub use parse::{Parsed, parse};

pub const MAX_FILE_BYTES: usize = 128 << 20;
/// As JSON. Several times what an API server would take.
pub const MAX_OBJECT_BYTES: usize = 8 << 20;
/// The most documents and items of Lists in one file, empty ones included.
pub const MAX_OBJECTS: usize = 500_000;
pub const MAX_DEPTH: usize = 100;
/// How much the anchors and aliases of one file may copy.
pub const MAX_ALIAS_BYTES: usize = 8 << 20;
/// The most files and folders looked at below one path.
pub const MAX_ENTRIES: usize = 100_000;
/// Reading a file stops at this many.
pub const MAX_PROBLEMS: usize = 20;

/// What makes two manifests the same object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// Empty for the core group.
    pub group: Box<str>,
    pub kind: Box<str>,
    /// `default` if the manifest names none, whatever the scope of its kind.
    pub namespace: Box<str>,
    pub name: Box<str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    pub key: Key,
    pub api_version: Box<str>,
    pub position: Position,
    /// The whole object.
    pub json: Box<str>,
    has_spec: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub path: Arc<Path>,
    /// From 1; 0 for the file as a whole.
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub position: Position,
    pub message: String,
}

impl Problem {
    fn new(path: &Arc<Path>, line: usize, message: impl ToString) -> Self {
        Self {
            position: Position {
                path: path.clone(),
                line,
            },
            message: message.to_string(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if self.line > 0 {
            write!(f, ":{}", self.line)
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.position, self.message)
    }
}

impl std::error::Error for Problem {}
