//! What became of each name. Conditions, Events, metrics and tables all come from these.

use std::fmt;
use std::sync::Arc;

macro_rules! reasons {
    ($($(#[$doc:meta])+ $reason:ident: $severity:ident,)*) => {
        /// The state of one hostname of one object.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        pub enum Reason {
            $($(#[$doc])+ $reason,)*
        }

        impl Reason {
            /// Every reason, in order.
            pub const ALL: [Self; [$(Self::$reason),*].len()] = [$(Self::$reason),*];

            /// How the reason counts in its object's summary.
            pub fn severity(self) -> Severity {
                match self {
                    $(Self::$reason => Severity::$severity,)*
                }
            }
        }
    };
}

reasons! {
    /// The name is outside our zones or filters, and may be somebody else's job.
    NotApplicable: NotCounted,
    /// The provider has accepted the records.
    Programmed: Done,
    /// Older records are held, since we cannot tell or may not write what is wanted.
    Stale: Held,
    /// The records are not written yet, or have no address yet.
    Pending: Waiting,
    /// The provider cannot be reached or is failing. We keep trying.
    ProviderUnavailable: Waiting,
    /// The provider rejected the change or our credentials.
    Refused: Failed,
    /// Another object, another owner or a record that nobody owns has the name.
    Conflict: Failed,
    /// The name, a value or an annotation has a mistake.
    Invalid: Failed,
    /// The zone does not grant this name or type to the namespace.
    NotAllowed: Failed,
    /// The address was discovered, is private, and the zone is public.
    PrivateAddress: Failed,
    /// An NS or DNAME record hands the name to other servers.
    Delegated: Failed,
    /// The provider lacks the type or the feature.
    Unsupported: Failed,
    /// The provider's Secret, or a key in it, does not exist.
    CredentialsMissing: Failed,
    /// The namespace has not proved that it owns the domain.
    DomainNotVerified: Failed,
    /// A record resource asks for a name that no zone takes.
    NoMatchingZone: Failed,
}

/// How a reason counts in a summary; the worst one decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The name is not our business.
    NotCounted,
    /// Nothing is left to do.
    Done,
    /// The name resolves, though perhaps not as asked.
    Held,
    /// We are still at it.
    Waiting,
    /// A person must act.
    Failed,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

/// What became of one name of one object.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Outcome {
    /// The word in the condition, the Event and the metric.
    pub reason: Reason,
    /// Empty where the reason says it all.
    pub message: Arc<str>,
}

impl Outcome {
    /// `message` should give the cause and the fix.
    pub fn new(reason: Reason, message: impl Into<Arc<str>>) -> Self {
        Self {
            reason,
            message: message.into(),
        }
    }

    /// That of the reason.
    pub fn severity(&self) -> Severity {
        self.reason.severity()
    }
}

impl From<Reason> for Outcome {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            message: Arc::default(),
        }
    }
}

/// Whether the authoritative servers answer with what was programmed.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Served {
    /// Verification is off for the zone.
    Off,
    /// Not programmed yet, or not asked yet.
    Unchecked,
    /// Every server that was asked answers with it.
    Yes,
    /// Some server does not have it yet.
    Propagating(Arc<str>),
    /// Some server has gone on answering something else.
    Mismatch(Arc<str>),
    /// The world is not sent to the zone's servers.
    NotDelegated(Arc<str>),
    /// Its CNAME or ALIAS leads in a circle, or to nothing.
    Unresolvable(Arc<str>),
    /// The servers cannot be asked.
    Unknown(Arc<str>),
}

/// What became of a name in one of several zones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZoneState {
    /// The DNSZone.
    pub zone: crate::ZoneId,
    /// The name of its DNSProvider.
    pub provider: Option<String>,
    /// What the provider has made of it.
    pub outcome: Outcome,
    /// What the zone's servers answer.
    pub served: Served,
}
