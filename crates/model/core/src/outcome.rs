//! What became of each name. Conditions, Events, metrics and tables all come from these.

use std::fmt;
use std::sync::Arc;

/// The state of one hostname of one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub enum Reason {
    NotApplicable,
    Programmed,
    Stale,
    Pending,
    ProviderUnavailable,
    Refused,
    Conflict,
    Invalid,
    NotAllowed,
    Delegated,
    Unsupported,
    CredentialsMissing,
    DomainNotVerified,
    NoMatchingZone,
}

/// How a reason counts in a summary; the worst one decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    NotCounted,
    Done,
    Held,
    /// We are still at it.
    Waiting,
    /// A person must act.
    Failed,
}

impl Reason {
    pub const ALL: [Self; 14] = [
        Self::NotApplicable,
        Self::Programmed,
        Self::Stale,
        Self::Pending,
        Self::ProviderUnavailable,
        Self::Refused,
        Self::Conflict,
        Self::Invalid,
        Self::NotAllowed,
        Self::Delegated,
        Self::Unsupported,
        Self::CredentialsMissing,
        Self::DomainNotVerified,
        Self::NoMatchingZone,
    ];

    pub fn severity(self) -> Severity {
        match self {
            Self::NotApplicable => Severity::NotCounted,
            Self::Programmed => Severity::Done,
            Self::Stale => Severity::Held,
            Self::Pending | Self::ProviderUnavailable => Severity::Waiting,
            _ => Severity::Failed,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Outcome {
    pub reason: Reason,
    /// Empty where the reason says it all.
    pub message: Arc<str>,
}

impl Outcome {
    pub fn new(reason: Reason, message: impl Into<Arc<str>>) -> Self {
        Self { reason, message: message.into() }
    }

    pub fn severity(&self) -> Severity {
        self.reason.severity()
    }
}

impl From<Reason> for Outcome {
    fn from(reason: Reason) -> Self {
        Self { reason, message: Arc::default() }
    }
}

/// Whether the authoritative servers answer with what was programmed.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Served {
    /// Verification is off for the zone.
    Off,
    /// Not programmed yet, or not asked yet.
    Unchecked,
    Yes,
    /// Some server does not have it yet.
    Propagating(Arc<str>),
    /// Some server has gone on answering something else.
    Mismatch(Arc<str>),
    /// The world is not sent to the zone's servers.
    NotDelegated(Arc<str>),
    /// The servers cannot be asked.
    Unknown(Arc<str>),
}
