//! Provider errors, classed by what the engine should do next.

use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// No answer, or a server error. A write may have landed.
    Unavailable,
    /// Asked to slow down; nothing was written.
    Throttled,
    /// The credentials are missing, wrong or not enough.
    Credentials,
    /// The provider will not take some change of the batch, or the batch is too large.
    Refused,
    /// A compare-and-swap failed: the zone is not as we last saw it.
    Stale,
    /// The credentials do not find the zone. Others might.
    NoSuchZone,
    Unsupported,
}

/// The message reaches logs and status, so it holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// How long the provider asks to be left alone.
    pub retry_after: Option<Duration>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }

    pub fn unsupported(what: &str) -> Self {
        Self::new(ErrorKind::Unsupported, format!("this provider does not support {what}"))
    }
}
