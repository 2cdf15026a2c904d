//! Zone files (RFC 1035). No I/O.

mod read;
mod write;

pub use read::{
    Include, MAX_FILE_BYTES, MAX_GENERATED, MAX_PROBLEMS, MAX_RECORDS, Problem, ProblemKind,
    ZoneFile, read, read_including,
};
pub use write::write;
