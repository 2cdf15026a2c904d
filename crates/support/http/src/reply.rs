//! A whole HTTP reply, and what its status means for a provider.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use serde::Deserialize;
use zonewright_provider::{Error, ErrorKind, Result};

/// A longer `Retry-After` is taken for a mistake.
pub(crate) const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// The most characters of a server's words that a message quotes.
const MAX_QUOTE: usize = 400;

/// A reply that has been read to its end. Its errors never repeat the request's secrets.
#[derive(Debug)]
pub struct Reply {
    /// The status, which may be that of an error.
    pub status: StatusCode,
    /// The reply's headers.
    pub headers: HeaderMap,
    /// At most [`max_body`](crate::HttpOptions::max_body) bytes.
    pub body: Vec<u8>,
    /// The scheme, host and port that answered.
    pub(crate) origin: String,
    /// What the request carried that no message may repeat.
    pub(crate) secrets: Vec<HeaderValue>,
    /// False for a server that a tenant chose: its pages are not the tenant's to read.
    pub(crate) may_quote_body: bool,
}

impl Reply {
    /// A header's first value, if that is ASCII text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The reply if its status is 2xx, and else [`Self::error`].
    pub fn success(self) -> Result<Self> {
        if self.status.is_success() {
            Ok(self)
        } else {
            Err(self.error())
        }
    }

    /// Parses the body. Anything else than the JSON expected counts as an outage, never as empty.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| self.not_json(&error))
    }

    fn not_json(&self, error: &serde_json::Error) -> Error {
        let why = if self.may_quote_body {
            format!(": {}", self.quote(&error.to_string()))
        } else {
            String::new()
        };
        Error::new(
            ErrorKind::Unavailable,
            format!("{} did not answer with the JSON expected{why}", self.origin),
        )
    }

    /// `Retry-After`, whether it gives seconds or a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header(RETRY_AFTER.as_str())?.trim();
        let until_date = || {
            let date = jiff::fmt::rfc2822::DateTimeParser::new()
                .parse_timestamp(text)
                .ok()?;
            Some(
                date.duration_since(jiff::Timestamp::now())
                    .try_into()
                    .unwrap_or_default(),
            )
        };
        text.parse()
            .ok()
            .map(Duration::from_secs)
            .or_else(until_date)
            .map(|wait| wait.min(MAX_RETRY_AFTER))
    }

    /// The class that the status has unless an API says otherwise. What a 404 means, only the
    /// caller knows.
    pub fn kind(&self) -> ErrorKind {
        match self.status.as_u16() {
            401 | 403 | 407 => ErrorKind::Credentials,
            400 | 409 | 413 | 422 => ErrorKind::Refused,
            412 => ErrorKind::Stale,
            429 => ErrorKind::Throttled,
            _ => ErrorKind::Unavailable,
        }
    }

    /// An error of the usual class that names the server and the status.
    pub fn error(&self) -> Error {
        let mut words = format!("{} answered {}", self.origin, self.status);
        let body = String::from_utf8_lossy(&self.body[..self.body.len().min(16 * MAX_QUOTE)]);
        if self.status.is_redirection() {
            words.push_str("; redirects are not followed, so give the final URL");
        } else if self.may_quote_body && !body.trim().is_empty() {
            words = format!("{words}: {body}");
        }
        self.error_saying(self.kind(), &words)
    }

    /// An error with this reply's `Retry-After`. The words are cut short, and the request's secrets
    /// taken out.
    pub fn error_saying(&self, kind: ErrorKind, words: &str) -> Error {
        Error {
            kind,
            message: self.quote(words),
            retry_after: self.retry_after(),
        }
    }

    fn quote(&self, words: &str) -> String {
        // The last word of `Bearer TOKEN` is the secret.
        let secrets = self
            .secrets
            .iter()
            .filter_map(|value| value.to_str().ok()?.split_whitespace().next_back());
        let words = secrets.fold(words.to_owned(), |words, secret| {
            words.replace(secret, "[hidden]")
        });
        let parts = words
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|part| !part.is_empty());
        let line = parts.collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(MAX_QUOTE) {
            Some((end, _)) => format!("{}...", &line[..end]),
            None => line,
        }
    }
}
