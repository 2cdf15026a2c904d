//! Zone files (RFC 1035). No I/O.

mod write;

pub use write::write;
