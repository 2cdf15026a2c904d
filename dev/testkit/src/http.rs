//! Plain HTTP for tests.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, RequestBuilder};
use serde_json::Value;

pub(crate) fn builder() -> ClientBuilder {
    // A kept connection would not survive a server's restart.
    Client::builder()
        .no_proxy()
        .pool_max_idle_per_host(0)
        .timeout(Duration::from_secs(120))
}

/// A client that ignores proxy settings and loads no certificates.
pub fn client() -> Client {
    builder()
        .tls_certs_only([])
        .build()
        .expect("an HTTP client")
}

/// The status and body of a GET. The status is 0, and the body the error, if there was no answer.
pub async fn get(url: &str) -> (u16, String) {
    text(client().get(url)).await
}

async fn text(request: RequestBuilder) -> (u16, String) {
    let exchange = async {
        let reply = request.send().await?;
        Ok((reply.status().as_u16(), reply.text().await?))
    };
    exchange
        .await
        .unwrap_or_else(|error: reqwest::Error| (0, format!("{error:?}")))
}

/// An answer from a JSON API. The status is 0 if there was none; a body that is not JSON becomes a
/// string.
#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
}

impl Reply {
    pub(crate) async fn to(request: RequestBuilder) -> Self {
        let (status, body) = text(request).await;
        Self {
            status,
            body: serde_json::from_str(&body).unwrap_or(Value::String(body)),
        }
    }

    /// The body of a success, or else the status and the server's words.
    pub fn result(self) -> Result<Value, String> {
        if (200..300).contains(&self.status) {
            return Ok(self.body);
        }
        let words = self.body["message"]
            .as_str()
            .map_or_else(|| self.body.to_string(), str::to_owned);
        Err(format!("{} {words}", self.status))
    }

    pub(crate) fn must(self, what: &str) -> Value {
        self.result()
            .unwrap_or_else(|error| panic!("{what}: {error}"))
    }
}

pub(crate) fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
