//! Zone files (RFC 1035). No I/O.

mod read;
mod write;

pub use read::{
    MAX_FILE_BYTES, MAX_GENERATED, MAX_PROBLEMS, MAX_RECORDS, Problem, ProblemKind, ZoneFile, read,
};
pub use write::write;
