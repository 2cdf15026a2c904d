//! The protocol's four calls.

use serde::Serialize;
use zonewright_core::{DomainFilter, RecordSet};
use zonewright_http::header::{ACCEPT, CONTENT_TYPE};
use zonewright_http::{Http, HttpOptions, Method, Reply, RequestBuilder, StatusCode, Url};
use zonewright_provider::{Error, ErrorKind, Result};

use super::Config;
use super::endpoint::{Changes, Endpoint, Object, stored_sets};

const MEDIA_TYPE: &str = "application/external.dns.webhook+json;version=1";

pub(super) struct Client {
    http: Http,
    url: Url,
}

fn unavailable(message: String) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

/// A read can be neither refused nor stale.
fn failed_read(reply: &Reply) -> Error {
    match reply.error() {
        error if matches!(error.kind, ErrorKind::Throttled | ErrorKind::Credentials) => error,
        error => Error {
            kind: ErrorKind::Unavailable,
            ..error
        },
    }
}

impl Client {
    pub fn new(
        Config {
            url,
            timeout,
            max_body,
            tls,
            egress,
            ..
        }: Config,
    ) -> Result<Self> {
        let http = Http::new(HttpOptions {
            timeout,
            max_body,
            tls,
            egress,
            ..HttpOptions::default()
        })?;
        Ok(Self {
            http,
            url: zonewright_http::parse_url(&url)?,
        })
    }

    fn post(&self, path: &str, body: &impl Serialize) -> RequestBuilder {
        self.http
            .request(Method::POST, zonewright_http::url_below(&self.url, &[path]))
            .header(CONTENT_TYPE, MEDIA_TYPE)
            .json(body)
    }

    pub async fn negotiate(&self) -> Result<DomainFilter> {
        let reply = self
            .http
            .send(
                self.http
                    .request(Method::GET, self.url.clone())
                    .header(ACCEPT, MEDIA_TYPE),
            )
            .await?;
        if !reply.status.is_success() {
            return Err(failed_read(&reply));
        }
        if reply
            .header(CONTENT_TYPE.as_str())
            .is_none_or(|given| !given.replace(' ', "").eq_ignore_ascii_case(MEDIA_TYPE))
        {
            return Err(unavailable(format!(
                "the webhook does not answer with {MEDIA_TYPE}; check its URL and port"
            )));
        }
        let Some(object) = reply.json::<Option<Object>>()? else {
            return Ok(DomainFilter::default());
        };
        domain_filter(object).ok_or_else(|| {
            unavailable(
                "the webhook's domain filter is not valid; it must list domains, or else give \
                 patterns"
                    .into(),
            )
        })
    }

    pub async fn records(&self) -> Result<Vec<RecordSet>> {
        let request = self.http.request(
            Method::GET,
            zonewright_http::url_below(&self.url, &["records"]),
        );
        self.endpoints(request).await.map(stored_sets)
    }

    pub async fn adjust(&self, endpoints: &[Endpoint]) -> Result<Vec<Endpoint>> {
        self.endpoints(self.post("adjustendpoints", &endpoints))
            .await
    }

    async fn endpoints(&self, request: RequestBuilder) -> Result<Vec<Endpoint>> {
        let reply = self.http.send(request.header(ACCEPT, MEDIA_TYPE)).await?;
        if reply.status != StatusCode::OK {
            return Err(failed_read(&reply));
        }
        Ok(reply
            .json::<Option<Vec<Option<Endpoint>>>>()?
            .into_iter()
            .flatten()
            .flatten()
            .collect())
    }

    /// The protocol has one status, 500, for a bad record and for an outage alike. It is given as a
    /// refusal, and the caller finds out which it was by reading.
    pub async fn change(&self, changes: &Changes) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let reply = self.http.send(self.post("records", changes)).await?;
        match reply.status {
            status if status.is_success() => Ok(()),
            StatusCode::INTERNAL_SERVER_ERROR => Err(Error {
                kind: ErrorKind::Refused,
                ..reply.error()
            }),
            _ => Err(reply.error()),
        }
    }
}

fn domain_filter(mut object: Object) -> Option<DomainFilter> {
    let [include, exclude] = ["include", "exclude"].map(|key| object.take::<Vec<String>>(key).ok());
    let [including, excluding] =
        ["regexinclude", "regexexclude"].map(|key| object.take::<String>(key).ok());
    let include = include?;
    let exclude = exclude?;
    let including = including?;
    let excluding = excluding?;
    match (
        include.is_empty() && exclude.is_empty(),
        including.is_empty() && excluding.is_empty(),
    ) {
        (_, true) => DomainFilter::lists(&include, &exclude).ok(),
        (true, false) => DomainFilter::patterns(&including, &excluding).ok(),
        (false, false) => None,
    }
}
