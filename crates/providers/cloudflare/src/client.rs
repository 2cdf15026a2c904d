//! Calls to Cloudflare's API v4: authentication, the envelope, paging and the account's rate limit.

use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use zonewright_http::header::{AUTHORIZATION, HeaderMap};
use zonewright_http::{
    Http, HttpOptions, ListingLimit, Method, RateLimiter, Reply, Url, parse_url, secret_header,
    url_below, with_retries,
};
use zonewright_provider::{Error, ErrorKind, Result};

const DEFAULT_ENDPOINT: &str = "https://api.cloudflare.com/client/v4";
/// A listing with more pages than this is taken to be endless.
const MAX_PAGES: usize = 10_000;

#[derive(Clone, Debug)]
pub enum Credentials {
    Token(SecretString),
    /// The global API key, which can do anything that its user can.
    Key {
        email: String,
        key: SecretString,
    },
}

/// Cheap to clone; clones share one rate limit.
#[derive(Clone, Debug)]
pub struct Client {
    http: Http,
    endpoint: Url,
    authentication: HeaderMap,
    rate_limiter: Arc<RateLimiter>,
}

/// A failed call, with what Cloudflare said about it.
#[derive(Clone, Debug)]
pub struct Failure {
    pub error: Error,
    /// `None` if no reply came.
    pub status: Option<u16>,
    /// Cloudflare's error codes, chained ones included.
    pub codes: Vec<u32>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            status: None,
            codes: Vec::new(),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

#[derive(Deserialize)]
struct Envelope<T> {
    success: bool,
    result: Option<T>,
    result_info: Option<Paging>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Paging {
    per_page: Option<usize>,
    total_count: Option<usize>,
}

/// What tells the items of any listing apart.
#[derive(PartialEq, Deserialize)]
struct Item {
    id: Option<String>,
}

#[derive(Default, Deserialize)]
struct Problems {
    errors: Vec<Problem>,
}

#[derive(Deserialize)]
struct Problem {
    code: u32,
    message: String,
    #[serde(default)]
    error_chain: Vec<Problem>,
}

impl Client {
    /// Without a rate limit in `options`, any five minutes stay within Cloudflare's 1,200 calls.
    pub fn new(
        credentials: &Credentials,
        endpoint: Option<&str>,
        mut options: HttpOptions,
    ) -> Result<Self> {
        let mut authentication = HeaderMap::new();
        match credentials {
            Credentials::Token(token) => {
                let bearer = format!(
                    "Bearer {}",
                    token.expose_secret().trim_start_matches('\u{feff}').trim()
                );
                authentication.insert(AUTHORIZATION, secret_header(&bearer.into())?);
            }
            Credentials::Key { email, key } => {
                authentication.insert("x-auth-email", secret_header(&email.as_str().into())?);
                authentication.insert("x-auth-key", secret_header(key)?);
            }
        }
        let endpoint = parse_url(endpoint.unwrap_or(DEFAULT_ENDPOINT))?;
        let account = (&endpoint, authentication.values().collect::<Vec<_>>());
        let usual = || RateLimiter::new(900, Duration::from_secs(300), 200).shared_by(account);
        let rate_limiter = options.rate_limiter.get_or_insert_with(usual).clone();
        Ok(Self {
            http: Http::new(options)?,
            endpoint,
            authentication,
            rate_limiter,
        })
    }

    /// Makes one call to the path with these segments, and gives the envelope's `result`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: Option<&Value>,
    ) -> Result<T, Failure> {
        Ok(open(
            &self
                .send(method, url_below(&self.endpoint, path), body)
                .await?,
        )?
        .0)
    }

    /// Every item of a listing.
    ///
    /// Pages are counted from the start, so an item deleted meanwhile would hide another, and one
    /// that is added as well would keep the total. So each page but the last is read twice, and a
    /// listing that has moved fails.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
        per_page: usize,
    ) -> Result<Vec<T>> {
        let listing = ListingLimit::default();
        let mut all = Vec::new();
        let mut expected = None;
        let mut earlier_pages = Vec::new();
        for page in 1..=MAX_PAGES {
            let mut url = url_below(&self.endpoint, path);
            url.query_pairs_mut().extend_pairs(query).extend_pairs([
                ("per_page", per_page.to_string()),
                ("page", page.to_string()),
            ]);
            let fetch = || self.page::<T>(&url, &listing);
            let (items, paging, reply) = if page == 1 {
                fetch().await?
            } else {
                with_retries(fetch).await?
            };
            // Cloudflare documents the total as that of the listing without its filters.
            if page == 1
                && !query.is_empty()
                && paging.per_page.is_some_and(|size| items.len() < size)
            {
                return Ok(items);
            }
            let is_past_the_end = items.is_empty();
            let total = paging.total_count;
            all.extend(items);
            let first_total = *expected.get_or_insert(total);
            if first_total != total
                || is_past_the_end
                    && query.is_empty()
                    && total.is_some_and(|total| all.len() < total)
            {
                break;
            }
            if is_past_the_end || total.is_some_and(|total| all.len() >= total) {
                return self.check_unmoved(earlier_pages).await.map(|()| all);
            }
            earlier_pages.push((url, open(&reply)?.0));
        }
        Err(moved_listing())
    }

    async fn page<T: DeserializeOwned>(
        &self,
        url: &Url,
        listing: &ListingLimit,
    ) -> Result<(Vec<T>, Paging, Reply)> {
        let reply = listing.admit(self.send(Method::GET, url.clone(), None).await?)?;
        let (items, paging) = open(&reply)?;
        Ok((items, paging, reply))
    }

    async fn check_unmoved(&self, pages: Vec<(Url, Vec<Item>)>) -> Result<()> {
        let listing = ListingLimit::default();
        for (url, before) in pages {
            if with_retries(|| self.page::<Item>(&url, &listing)).await?.0 != before {
                return Err(moved_listing());
            }
        }
        Ok(())
    }

    async fn send(&self, method: Method, url: Url, body: Option<&Value>) -> Result<Reply> {
        let mut request = self
            .http
            .request(method, url)
            .headers(self.authentication.clone());
        if let Some(body) = body {
            request = request.json(body);
        }
        let reply = self.http.send(request).await?;
        // Other programs spend the same allowance, and one call too many locks all of them out for
        // five minutes.
        if let Some(wait) = reply.header("ratelimit").and_then(wait_for_allowance) {
            self.rate_limiter.pause(wait);
        }
        Ok(reply)
    }
}

fn moved_listing() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "Cloudflare's listing changed while it was being read",
    )
}

/// The result in a reply's envelope, and what it says of the listing that it is a page of.
fn open<T: DeserializeOwned>(reply: &Reply) -> Result<(T, Paging), Failure> {
    match reply
        .status
        .is_success()
        .then(|| reply.json())
        .transpose()?
    {
        Some(Envelope {
            success: true,
            result: Some(result),
            result_info,
        }) => Ok((result, result_info.unwrap_or_default())),
        _ => Err(failure(reply)),
    }
}

/// Reads `"default";r=0;t=30`: no calls are left for 30 seconds.
fn wait_for_allowance(header: &str) -> Option<Duration> {
    let waits = header.split(',').filter_map(|limit| {
        let number = |key| {
            limit
                .split(';')
                .find_map(|part| part.trim().strip_prefix(key)?.parse::<u64>().ok())
        };
        number("t=").filter(|_| number("r=") == Some(0))
    });
    waits.max().map(Duration::from_secs)
}

fn failure(reply: &Reply) -> Failure {
    let Problems { errors } = reply.json().unwrap_or_default();
    let problems: Vec<_> = errors
        .iter()
        .flat_map(|problem| std::iter::once(problem).chain(&problem.error_chain))
        .collect();
    let codes: Vec<_> = problems.iter().map(|problem| problem.code).collect();
    let words: Vec<_> = problems
        .iter()
        .map(|problem| format!("{} ({})", problem.message, problem.code))
        .collect();
    // Codes differ between products: 1001 is an unknown zone, but with status 401 a token without
    // rights to tunnels. After a server error, whatever its code, a write may have landed.
    let is_plain = matches!(reply.status.as_u16(), 401 | 429 | 500..);
    let kind = codes
        .iter()
        .find_map(|code| kind_of(*code))
        .filter(|_| !is_plain)
        .unwrap_or(reply.kind());
    let advice = if kind == ErrorKind::Credentials {
        "; check the token and its permissions"
    } else {
        ""
    };
    let error = match words.as_slice() {
        [] => reply.error(),
        words => reply.error_saying(
            kind,
            &format!("Cloudflare says: {}{advice}", words.join(": ")),
        ),
    };
    Failure {
        error,
        status: Some(reply.status.as_u16()),
        codes,
    }
}

fn kind_of(code: u32) -> Option<ErrorKind> {
    match code {
        971 => Some(ErrorKind::Throttled),
        // A malformed token or key comes with status 400.
        6003 | 9103 | 9106 | 9109 => Some(ErrorKind::Credentials),
        1001 | 7003 => Some(ErrorKind::NoSuchZone),
        81045 => Some(ErrorKind::Full),
        // The record is gone, or is there already.
        81044 | 81057 | 81058 => Some(ErrorKind::Stale),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_spent_allowance_asks_for_a_wait() {
        assert_eq!(wait_for_allowance(r#""default";r=50;t=30"#), None);
        assert_eq!(
            wait_for_allowance(r#""burst";r=9;t=1, "default";r=0;t=30"#),
            Some(Duration::from_secs(30))
        );
    }
}
