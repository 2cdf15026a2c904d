//! Provider errors, classed by what the engine should do next.

use std::time::Duration;

use zonewright_core::Reason;
use zonewright_retry::TimedOut;

/// The result of a call to a provider.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an error, which decides whether the engine retries, splits a batch or reads again.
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
    /// The zone has no room for the records that the batch would add.
    Full,
    /// A compare-and-swap failed: the zone is not as we last saw it.
    Stale,
    /// The credentials do not find the zone. Others might.
    NoSuchZone,
    /// The provider lacks the feature, so trying again cannot help.
    Unsupported,
}

impl ErrorKind {
    /// The reason that a status gives for a failed call.
    pub fn reason(self) -> Reason {
        match self {
            Self::Unavailable | Self::Throttled | Self::Stale => Reason::ProviderUnavailable,
            Self::Credentials => Reason::CredentialsMissing,
            Self::Refused | Self::Full | Self::NoSuchZone => Reason::Refused,
            Self::Unsupported => Reason::Unsupported,
        }
    }

    /// As [`Self::reason`], for a read or write of a zone's records, which the engine repeats.
    pub fn reason_for_records(self) -> Reason {
        match self {
            // Somebody else wrote first. The name is read and planned again.
            Self::Stale => Reason::Pending,
            // The provider works, and so do we, at its pace.
            Self::Throttled => Reason::Pending,
            // The zone was found before, so the records are not at fault.
            Self::NoSuchZone => Reason::ProviderUnavailable,
            other => other.reason(),
        }
    }
}

/// The message reaches logs and status, so it holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What the engine should do next.
    pub kind: ErrorKind,
    /// What went wrong and, where it is known, how to fix it.
    pub message: String,
    /// How long the provider asks to be left alone.
    pub retry_after: Option<Duration>,
}

impl Error {
    /// An error without a wait.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            retry_after: None,
        }
    }

    /// For a feature that the provider lacks, named as in "creating zones".
    pub fn unsupported(what: &str) -> Self {
        Self::new(
            ErrorKind::Unsupported,
            format!("this provider does not support {what}"),
        )
    }
}

impl From<TimedOut> for Error {
    fn from(late: TimedOut) -> Self {
        Self::new(ErrorKind::Unavailable, late.to_string())
    }
}
