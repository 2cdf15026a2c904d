//! Conditions, their reasons, and the one way in which a condition is set.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use jiff::Timestamp;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};
use zonewright_core::{Outcome, Reason, Severity};

pub const READY: &str = "Ready";
pub const RECORDS_PROGRAMMED: &str = "DNSRecordsProgrammed";
pub const RECORD_PROGRAMMED: &str = "DNSRecordProgrammed";
pub const RECORD_SERVED: &str = "DNSRecordServed";
pub const HEALTHY: &str = "Healthy";
pub const DELEGATION_PROGRAMMED: &str = "DelegationProgrammed";

/// Longer messages are cut, in bytes.
const MAX_MESSAGE: usize = 4096;

macro_rules! reasons {
    ($($reason:ident,)*) => {
        /// The reason of any condition. `docs/reference/conditions.md` explains each, and a test
        /// holds it to that.
        #[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
        #[serde(from = "String", into = "String")]
        pub enum ConditionReason {
            /// What became of a name.
            Outcome(Reason),
            $($reason,)*
            /// The word of a newer release, or of another controller. It is written back unchanged.
            Other(Box<str>),
        }

        impl ConditionReason {
            /// Every reason that this release knows.
            pub fn all() -> impl Iterator<Item = Self> {
                Reason::ALL.into_iter().map(Self::Outcome).chain([$(Self::$reason,)*])
            }
        }

        impl From<String> for ConditionReason {
            fn from(text: String) -> Self {
                static OUTCOMES: LazyLock<HashMap<String, Reason>> =
                    LazyLock::new(|| Reason::ALL.into_iter().map(|reason| (reason.to_string(), reason)).collect());
                match text.as_str() {
                    $(stringify!($reason) => Self::$reason,)*
                    other => OUTCOMES.get(other).map_or_else(|| Self::Other(other.into()), |&reason| reason.into()),
                }
            }
        }
    };
}

reasons! {
    Ready,
    AllRecordsProgrammed,
    PartialFailure,
    Served,
    Unchecked,
    Propagating,
    Mismatch,
    NotDelegated,
    Unresolvable,
    Unreachable,
    Deleting,
    CleanupBlocked,
    InUse,
    ProviderNotFound,
    ZoneNotFound,
    AmbiguousZone,
    TunnelNotFound,
    NotConnected,
    DeletesWaiting,
    ZoneFull,
    Observing,
    Accepted,
    NotConfigured,
    Claimed,
    HostnamesVerified,
    UnverifiedHostnamesPresent,
    HostnameInUse,
    AllCertificatesReady,
    CertificateIssued,
    CertificatesPending,
    CertificatesFailed,
    NoIssuer,
    Verified,
    PendingVerification,
    ProofMissing,
    ProofLost,
    DuplicateOwner,
    Healthy,
    Unhealthy,
    NotProbed,
    Active,
    Updating,
    UpdateError,
    Error,
}

impl fmt::Display for ConditionReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Outcome(reason) => reason.fmt(f),
            Self::Other(text) => f.write_str(text),
            named => fmt::Debug::fmt(named, f),
        }
    }
}

impl From<Reason> for ConditionReason {
    fn from(reason: Reason) -> Self {
        Self::Outcome(reason)
    }
}

impl From<ConditionReason> for String {
    fn from(reason: ConditionReason) -> Self {
        reason.to_string()
    }
}

impl PartialEq<Reason> for ConditionReason {
    fn eq(&self, reason: &Reason) -> bool {
        *self == Self::Outcome(*reason)
    }
}

impl ConditionReason {
    /// Whether the reason is only a step on the way, which passes without anybody's help.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Outcome(Reason::Pending) | Self::Unchecked | Self::Propagating
        )
    }
}

/// Kubernetes' usual condition, with its reason parsed.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: String,
    pub reason: ConditionReason,
    #[serde(default)]
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    pub last_transition_time: Time,
}

impl Condition {
    pub fn holds(&self) -> bool {
        self.status == Status::True.as_str()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    True,
    False,
    Unknown,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }
}

/// What a condition should say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConditionUpdate {
    pub status: Status,
    pub reason: ConditionReason,
    pub message: String,
}

impl ConditionUpdate {
    pub fn new(
        status: Status,
        reason: impl Into<ConditionReason>,
        message: impl Into<String>,
    ) -> Self {
        let mut message = message.into();
        if message.len() > MAX_MESSAGE {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE - 3));
            message.push_str("...");
        }
        Self {
            status,
            reason: reason.into(),
            message,
        }
    }

    pub fn yes(reason: impl Into<ConditionReason>, message: impl Into<String>) -> Self {
        Self::new(Status::True, reason, message)
    }

    pub fn no(reason: impl Into<ConditionReason>, message: impl Into<String>) -> Self {
        Self::new(Status::False, reason, message)
    }

    pub fn holds(&self) -> bool {
        self.status == Status::True
    }
}

impl From<&Outcome> for ConditionUpdate {
    fn from(outcome: &Outcome) -> Self {
        let status = match outcome.severity() {
            Severity::Done => Status::True,
            Severity::Held => Status::Unknown,
            Severity::NotCounted | Severity::Waiting | Severity::Failed => Status::False,
        };
        Self::new(status, outcome.reason, &*outcome.message)
    }
}

/// Which generation of an object was judged, and when.
#[derive(Clone, Copy, Debug)]
pub struct Observed {
    pub generation: i64,
    pub now: Timestamp,
}

/// Sets the condition, or removes it if there is no finding. Its transition time moves only when
/// its status does.
pub fn set(
    conditions: &mut Vec<Condition>,
    kind: &str,
    update: Option<ConditionUpdate>,
    observed: Observed,
) {
    let Some(update) = update else {
        return conditions.retain(|condition| condition.type_ != kind);
    };
    let whole_seconds = Timestamp::from_second(observed.now.as_second()).unwrap_or(observed.now);
    let unmoved = find(conditions, kind).filter(|old| old.status == update.status.as_str());
    let condition = Condition {
        type_: kind.to_owned(),
        status: update.status.as_str().to_owned(),
        reason: update.reason,
        message: update.message,
        observed_generation: Some(observed.generation),
        last_transition_time: unmoved
            .map_or(Time(whole_seconds), |old| old.last_transition_time.clone()),
    };
    match conditions.iter_mut().find(|old| old.type_ == kind) {
        Some(old) => *old = condition,
        None => conditions.push(condition),
    }
}

pub fn find<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind)
}

/// The condition, if it speaks of this generation.
pub fn current<'a>(
    conditions: &'a [Condition],
    kind: &str,
    generation: i64,
) -> Option<&'a Condition> {
    find(conditions, kind).filter(|condition| condition.observed_generation == Some(generation))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Observed {
        Observed {
            generation: second,
            now: Timestamp::from_second(second).unwrap(),
        }
    }

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let mut conditions = Vec::new();
        set(
            &mut conditions,
            READY,
            Some(ConditionUpdate::no(ConditionReason::Propagating, "")),
            at(1),
        );
        set(
            &mut conditions,
            READY,
            Some(ConditionUpdate::no(ConditionReason::Mismatch, "")),
            at(2),
        );
        assert_eq!(
            (
                conditions[0].last_transition_time.0.as_second(),
                conditions[0].observed_generation
            ),
            (1, Some(2))
        );
        set(
            &mut conditions,
            READY,
            Some(ConditionUpdate::yes(ConditionReason::Ready, "")),
            at(3),
        );
        assert_eq!(
            (
                conditions.len(),
                conditions[0].last_transition_time.0.as_second()
            ),
            (1, 3)
        );
        set(&mut conditions, READY, None, at(4));
        assert_eq!(conditions, []);
    }

    #[test]
    fn every_reason_reads_back_and_an_unknown_one_is_kept() {
        for reason in
            ConditionReason::all().chain([ConditionReason::Other("FromANewerRelease".into())])
        {
            let stored = serde_json::to_value(&reason).unwrap();
            assert_eq!(stored, reason.to_string());
            assert_eq!(
                serde_json::from_value::<ConditionReason>(stored).unwrap(),
                reason
            );
        }
    }

    #[test]
    fn long_messages_are_cut_between_characters() {
        assert!(
            ConditionUpdate::no(ConditionReason::Mismatch, "é".repeat(5000))
                .message
                .len()
                <= MAX_MESSAGE
        );
    }
}
