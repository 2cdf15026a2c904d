//! Single calls to the API server, each with a deadline.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, StatusCode, header};
use kube::client::Body;
use serde::Deserialize;
use tokio::time::timeout;

/// Why a resource cannot be read, or an object written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub kind: ApiErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiErrorKind {
    /// The server does not answer, or is not ready.
    Unreachable,
    /// It does not accept our credentials.
    Unauthorized,
    /// We lack the right.
    Forbidden,
    /// It serves no such thing: the CRD is not installed.
    Absent,
    /// The version or page that was asked for is too old.
    Expired,
    /// It answers, but not with what was asked for. A broken conversion webhook does this.
    Failing,
}

impl ApiError {
    pub fn new(kind: ApiErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn unreachable(why: impl std::fmt::Display) -> Self {
        Self::new(ApiErrorKind::Unreachable, format!("the API server does not answer: {why}"))
    }

    pub fn garbled(error: serde_json::Error) -> Self {
        Self::new(ApiErrorKind::Failing, format!("the API server's answer cannot be read: {error}"))
    }

    /// From a `Status`, or from any body that came with `code`.
    pub fn from_status(code: Option<StatusCode>, body: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            code: u16,
            message: String,
        }
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let code = code.map_or(status.code, |code| code.as_u16());
        let kind = match code {
            401 => ApiErrorKind::Unauthorized,
            403 => ApiErrorKind::Forbidden,
            404 => ApiErrorKind::Absent,
            410 => ApiErrorKind::Expired,
            _ => ApiErrorKind::Failing,
        };
        Self::new(kind, format!("the API server answers {code} {}", status.message).trim_end())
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

/// A client, and how long one of its calls may take.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    deadline: Duration,
}

impl From<kube::Client> for Api {
    fn from(client: kube::Client) -> Self {
        Self { client, deadline: Duration::from_secs(30) }
    }
}

impl Api {
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    pub async fn get(&self, path: &str) -> Result<Bytes, ApiError> {
        self.read(self.stream(path).await?).await
    }

    pub async fn create(&self, path: &str, object: &serde_json::Value) -> Result<(), ApiError> {
        self.write(Method::POST, path, object).await
    }

    pub async fn replace(&self, path: &str, object: &serde_json::Value) -> Result<(), ApiError> {
        self.write(Method::PUT, path, object).await
    }

    /// The body of a successful GET, still to be read.
    pub async fn stream(&self, path: &str) -> Result<Body, ApiError> {
        self.send(Request::get(path), Vec::new()).await
    }

    async fn write(&self, method: Method, path: &str, body: &serde_json::Value) -> Result<(), ApiError> {
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, "application/json");
        self.read(self.send(request, body.to_string().into_bytes()).await?).await.map(drop)
    }

    async fn send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Body, ApiError> {
        let request = request
            .header(header::ACCEPT, "application/json")
            .header(header::USER_AGENT, concat!("zonewright/", env!("CARGO_PKG_VERSION")))
            .body(Body::from(body))
            .map_err(|error| ApiError::new(ApiErrorKind::Failing, format!("cannot make the request: {error}")))?;
        let response = self.in_time(self.client.send(request)).await?;
        let (code, body) = (response.status(), response.into_body());
        if code.is_success() { Ok(body) } else { Err(ApiError::from_status(Some(code), &self.read(body).await?)) }
    }

    async fn read(&self, body: Body) -> Result<Bytes, ApiError> {
        self.in_time(body.collect_bytes()).await
    }

    async fn in_time<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        match timeout(self.deadline, call).await {
            Ok(result) => result.map_err(|error| ApiError::unreachable(with_causes(&error))),
            Err(_) => Err(ApiError::unreachable(format_args!("nothing came within {:?}", self.deadline))),
        }
    }
}
