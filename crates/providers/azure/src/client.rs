//! Calls to Azure Resource Manager, and what their errors mean.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use zonewright_http::header::AUTHORIZATION;
use zonewright_http::{
    Http, HttpOptions, ListingLimit, Method, RateLimiter, Reply, Url, parse_url, secret_header,
    url_below, with_retries,
};
use zonewright_provider::{Error, ErrorKind, Result};

use crate::identity::Identity;
use crate::{Cloud, Config};

/// Azure counts its limits by the minute.
pub const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MOST_WAITS: usize = 3;

/// What must hold for a write to go ahead.
#[derive(Clone, Copy)]
pub enum Condition<'a> {
    None,
    Absent,
    Etag(&'a str),
}

pub struct Client {
    http: Http,
    identity: Identity,
    /// Of the resource group's network resources.
    base: Url,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    value: Vec<Value>,
    next_link: Option<String>,
}

impl Client {
    pub fn new(config: &Config) -> Result<Self> {
        for (value, what) in [
            (&config.subscription_id, "subscription id"),
            (&config.resource_group, "resource group"),
        ] {
            if value.trim_matches('.').is_empty() {
                return Err(Error::new(
                    ErrorKind::Refused,
                    format!("the Azure {what} is not set"),
                ));
            }
        }
        let mut options = config.http.clone();
        let Cloud {
            endpoint,
            authority_host,
            ..
        } = &config.cloud;
        let account = (
            endpoint,
            authority_host,
            &config.subscription_id,
            config.credentials.principal(),
        );
        // Resource Manager's own bucket for writes. Each zone's lower limits are left to
        // `Retry-After`.
        options.rate_limiter.get_or_insert_with(|| {
            RateLimiter::new(10, Duration::from_secs(1), 200).shared_by(account)
        });
        let identity = Identity::new(
            &config.credentials,
            &config.cloud,
            Http::new(HttpOptions {
                rate_limiter: None,
                ..options.clone()
            })?,
        )?;
        let path = [
            "subscriptions",
            &config.subscription_id,
            "resourceGroups",
            &config.resource_group,
            "providers",
            "Microsoft.Network",
        ];
        Ok(Self {
            http: Http::new(options)?,
            identity,
            base: url_below(&parse_url(&config.cloud.endpoint)?, &path),
        })
    }

    /// Of a resource below the public or the private zones.
    pub fn url(&self, private: bool, path: &[&str]) -> Url {
        let (kind, version) = if private {
            ("privateDnsZones", "2024-06-01")
        } else {
            ("dnsZones", "2018-05-01")
        };
        let mut url = url_below(&url_below(&self.base, &[kind]), path);
        url.query_pairs_mut().append_pair("api-version", version);
        url
    }

    pub async fn call(
        &self,
        method: Method,
        url: &Url,
        condition: Condition<'_>,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let request = self.http.request(method, url.clone()).header(
            AUTHORIZATION,
            secret_header(&self.identity.bearer().await?)?,
        );
        let request = match condition {
            Condition::None => request,
            Condition::Absent => request.header("if-none-match", "*"),
            Condition::Etag(etag) => request.header("if-match", etag),
        };
        let reply = self
            .http
            .send(
                body.into_iter()
                    .fold(request, |request, body| request.json(body)),
            )
            .await?;
        if reply.status.is_success() {
            Ok(reply)
        } else {
            Err(failure(&reply))
        }
    }

    pub async fn get(&self, url: &Url) -> Result<Reply> {
        self.call(Method::GET, url, Condition::None, None).await
    }

    /// Every item of a listing, each turned into what is kept of it as its page arrives.
    pub async fn list<T>(
        &self,
        private: bool,
        path: &[&str],
        keep: impl Fn(&Value) -> T,
    ) -> Result<Vec<T>> {
        Ok(self
            .pages(private, path, keep, || async {})
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    /// As [`Self::list`], page by page. Each waits for its `turn`.
    pub async fn pages<T, F: Future<Output = ()>>(
        &self,
        private: bool,
        path: &[&str],
        keep: impl Fn(&Value) -> T,
        turn: impl Fn() -> F,
    ) -> Result<Vec<Vec<T>>> {
        let mut url = self.url(private, path);
        // A public zone allows only 60 listings a minute. No largest page is documented for private
        // ones.
        url.query_pairs_mut()
            .extend_pairs((!private).then_some(("$top", "1000")));
        let listing = ListingLimit::default();
        let mut all = Vec::new();
        turn().await;
        let mut page: Page = listing.admit(self.get(&url).await?)?.json()?;
        loop {
            if page.value.iter().any(|item| !item["name"].is_string()) {
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    "Azure lists a resource without its name",
                ));
            }
            all.push(page.value.iter().map(&keep).collect());
            let Some(link) = page.next_link.filter(|link| !link.is_empty()) else {
                return Ok(all);
            };
            let next = self.follow(&link)?;
            if next == url {
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    "the next page of Azure's listing is the same page",
                ));
            }
            url = next;
            turn().await;
            page = listing.admit(self.next_page(&url).await?)?.json()?;
        }
    }

    /// Waits out throttling. Starting again would meet the same limit at the same page.
    async fn next_page(&self, url: &Url) -> Result<Reply> {
        for _ in 0..MOST_WAITS {
            match with_retries(|| self.get(url)).await {
                Err(Error {
                    kind: ErrorKind::Throttled,
                    retry_after: Some(wait),
                    ..
                }) => tokio::time::sleep(wait.min(LONGEST_WAIT)).await,
                outcome => return outcome,
            }
        }
        self.get(url).await
    }

    /// Where to ask how a write has ended. Private DNS accepts a write before it knows that it will
    /// work.
    pub fn operation_of(&self, reply: &Reply) -> Result<Option<Url>> {
        let link = reply.headers.get("azure-asyncoperation");
        link.map(|link| self.follow(link.to_str().unwrap_or_default()))
            .transpose()
    }

    /// Nothing while the operation runs.
    pub async fn end_of(&self, operation: &Url) -> Result<Option<()>> {
        let reply = self.get(operation).await?;
        match reply.json::<Value>()?["status"].as_str() {
            Some("Succeeded") => Ok(Some(())),
            Some("Failed" | "Canceled") => Err(failure(&reply)),
            _ => Ok(None),
        }
    }

    /// The token goes along, so a link may lead nowhere else.
    fn follow(&self, link: &str) -> Result<Url> {
        let url = parse_url(link)
            .ok()
            .filter(|url| url.origin() == self.base.origin());
        url.ok_or_else(|| {
            Error::new(
                ErrorKind::Unavailable,
                "Azure's reply links to another server",
            )
        })
    }
}

fn failure(reply: &Reply) -> Error {
    let body: Value = reply.json().unwrap_or_default();
    // Resource Manager wraps its errors, and the DNS service does not.
    let error = body.get("error").unwrap_or(&body);
    let (Some(code), Some(words)) = (error["code"].as_str(), error["message"].as_str()) else {
        return reply.error();
    };
    let kind = match code {
        "ParentResourceNotFound" | "ResourceNotFound" => ErrorKind::NoSuchZone,
        "ResourceGroupNotFound" | "SubscriptionNotFound" => ErrorKind::Credentials,
        "NotFound" | "PreconditionFailed" => ErrorKind::Stale,
        "AnotherOperationInProgress" => ErrorKind::Throttled,
        "Conflict" if words.contains("Another operation is pending") => ErrorKind::Throttled,
        // An operation's failure comes in a successful reply.
        _ if reply.status.is_success() && code != "InternalServerError" => ErrorKind::Refused,
        _ => reply.kind(),
    };
    reply.error_saying(kind, &format!("Azure says: {words} ({code})"))
}
