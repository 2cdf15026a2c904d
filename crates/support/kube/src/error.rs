//! Why a call to the API server failed.

use http::StatusCode;
use serde::Deserialize;
use zonewright_retry::TimedOut;

/// Why a resource cannot be read, or an object written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub kind: ApiErrorKind,
    pub message: String,
    /// The server's own words, where it refused the call.
    pub status_message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiErrorKind {
    /// The server does not answer, or is not ready.
    Unreachable,
    /// The server does not accept our credentials.
    Unauthorized,
    /// We lack the right.
    Forbidden,
    /// Nothing can be created in a namespace that is being deleted.
    NamespaceTerminating,
    /// There is no such object, or its CRD is not installed.
    Absent,
    /// The object exists already, or has changed since it was read.
    Conflict,
    /// The version or page that was asked for is too old.
    Expired,
    /// The object fails validation.
    Invalid,
    /// The server turns the request down, as an admission webhook may tell it to.
    Rejected,
    /// The server is busy, and asks to be left alone for this many seconds.
    Throttled(u16),
    /// The server failed inside, as when a webhook is down.
    Internal,
    /// The server answers, but not with what was asked for.
    Failing,
    /// The write was not sent, or was cut off, because this replica does not lead.
    NotLeading,
}

/// In seconds.
const MAX_RETRY_AFTER: u16 = 300;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    message: String,
    details: serde_json::Value,
}

impl ApiError {
    pub fn new(kind: ApiErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            status_message: None,
        }
    }

    /// Takes the wait from a `Retry-After` header, where a proxy gives it and not in the body.
    pub(crate) fn with_retry_after(mut self, seconds: Option<u16>) -> Self {
        if let (ApiErrorKind::Throttled(wait), Some(seconds)) = (&mut self.kind, seconds) {
            *wait = seconds.min(MAX_RETRY_AFTER);
        }
        self
    }

    /// How long the server asks to be left alone.
    pub fn retry_after(&self) -> std::time::Duration {
        let seconds = if let ApiErrorKind::Throttled(seconds) = self.kind {
            seconds
        } else {
            0
        };
        std::time::Duration::from_secs(seconds.into())
    }

    pub fn unreachable(cause: impl std::fmt::Display) -> Self {
        Self::new(
            ApiErrorKind::Unreachable,
            format!("the API server does not answer: {cause}"),
        )
    }

    pub fn garbled(error: serde_json::Error) -> Self {
        Self::new(
            ApiErrorKind::Failing,
            format!("the API server's answer cannot be read: {error}"),
        )
    }

    /// From a `Status`, or from any body that came with `code`.
    pub fn from_status(code: Option<StatusCode>, body: &[u8]) -> Self {
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let code = code.map_or(status.code, |code| code.as_u16());
        let kind = match code {
            400 | 405 => ApiErrorKind::Rejected,
            401 => ApiErrorKind::Unauthorized,
            403 if status.details["causes"][0]["reason"] == "NamespaceTerminating" => {
                ApiErrorKind::NamespaceTerminating
            }
            403 => ApiErrorKind::Forbidden,
            404 => ApiErrorKind::Absent,
            409 => ApiErrorKind::Conflict,
            410 => ApiErrorKind::Expired,
            422 => ApiErrorKind::Invalid,
            429 => ApiErrorKind::Throttled(
                status.details["retryAfterSeconds"]
                    .as_u64()
                    .map_or(1, |seconds| seconds.min(MAX_RETRY_AFTER.into()) as u16),
            ),
            500 => ApiErrorKind::Internal,
            _ => ApiErrorKind::Failing,
        };
        let message = format!("the API server answers {code} {}", status.message)
            .trim_end()
            .to_owned();
        Self {
            kind,
            message,
            status_message: Some(status.message),
        }
    }

    /// Somebody was quicker, which the next try will see. It is not worth a line in the log.
    pub fn is_routine(&self) -> bool {
        use ApiErrorKind::{Absent, Conflict, NamespaceTerminating, NotLeading};
        matches!(
            self.kind,
            Absent | Conflict | NamespaceTerminating | NotLeading
        )
    }
}

impl From<TimedOut> for ApiError {
    fn from(TimedOut(deadline): TimedOut) -> Self {
        Self::unreachable(format_args!("nothing came within {deadline:?}"))
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        Self::unreachable(with_causes(&error))
    }
}

/// An error and its causes on one line, since the outermost rarely says what happened.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let root = std::iter::successors(error.source(), |cause| cause.source()).last();
    match (error.to_string(), root.map(ToString::to_string)) {
        (text, Some(root)) if !text.contains(&root) => format!("{text}: {root}"),
        (text, _) => text,
    }
}
