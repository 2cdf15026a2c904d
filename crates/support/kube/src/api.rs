//! Single calls to the API server, each with a deadline.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, header};
use kube::client::Body;
use serde::Serialize;
use zonewright_retry::within;

use crate::{ApiError, ApiErrorKind};

pub(crate) const JSON: &str = "application/json";

/// A write that is sent when it is first polled, and cut off when it is dropped.
pub type WriteCall<'a> = Pin<Box<dyn Future<Output = Result<Bytes, ApiError>> + Send + 'a>>;

/// Stands between a client and each of its writes.
pub trait WriteGuard: Send + Sync {
    fn guard<'a>(&'a self, write: WriteCall<'a>) -> WriteCall<'a>;
}

/// The client. [`Api::objects`] gives typed calls.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    deadline: Duration,
    guard: Option<Arc<dyn WriteGuard>>,
}

impl From<kube::Client> for Api {
    fn from(client: kube::Client) -> Self {
        Self {
            client,
            deadline: Duration::from_secs(30),
            guard: None,
        }
    }
}

impl Api {
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    pub fn with_guard(self, guard: impl WriteGuard + 'static) -> Self {
        Self {
            guard: Some(Arc::new(guard)),
            ..self
        }
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn get(&self, path: &str) -> Result<Bytes, ApiError> {
        self.get_as(path, JSON).await
    }

    /// The body of a successful GET, still to be read.
    pub async fn stream(&self, path: &str) -> Result<Body, ApiError> {
        self.send(Request::get(path), JSON, Vec::new()).await
    }

    pub(crate) async fn get_as(&self, path: &str, accept: &str) -> Result<Bytes, ApiError> {
        self.read(self.send(Request::get(path), accept, Vec::new()).await?)
            .await
    }

    pub(crate) async fn write(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: &impl Serialize,
    ) -> Result<Bytes, ApiError> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, content_type);
        let body = serde_json::to_vec(body).map_err(unsendable)?;
        let call = Box::pin(async { self.read(self.send(request, JSON, body).await?).await });
        match &self.guard {
            Some(guard) => guard.guard(call).await,
            None => call.await,
        }
    }

    async fn send(
        &self,
        request: http::request::Builder,
        accept: &str,
        body: Vec<u8>,
    ) -> Result<Body, ApiError> {
        let request = request
            .header(header::ACCEPT, accept)
            .header(
                header::USER_AGENT,
                concat!("zonewright/", env!("CARGO_PKG_VERSION")),
            )
            .body(Body::from(body))
            .map_err(unsendable)?;
        let response = within(self.deadline, async {
            self.client.send(request).await.map_err(ApiError::from)
        })
        .await?;
        let code = response.status();
        if code.is_success() {
            return Ok(response.into_body());
        }
        let retry_after = response.headers().get(header::RETRY_AFTER);
        let retry_after = retry_after.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let body = self.read(response.into_body()).await?;
        Err(ApiError::from_status(Some(code), &body).with_retry_after(retry_after))
    }

    async fn read(&self, body: Body) -> Result<Bytes, ApiError> {
        within(self.deadline, async { Ok(body.collect_bytes().await?) }).await
    }
}

fn unsendable(error: impl std::fmt::Display) -> ApiError {
    ApiError::new(
        ApiErrorKind::Failing,
        format!("cannot make the request: {error}"),
    )
}
