//! The HTTP client.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, Method, Request, RequestBuilder, Url, redirect};
use secrecy::{ExposeSecret, SecretString};
use url::Host;
use zonewright_provider::{Error, ErrorKind, Result};

use crate::egress::{CONNECT_TIMEOUT, GuardedLookup};
use crate::observe::{Call, report};
use crate::{Egress, RateLimiter, Reply, Tls, TlsOptions};

const MAX_REDIRECTS: usize = 5;

/// The settings of an [`Http`] client. The default is for a server that the administrator chose.
#[derive(Clone, Debug)]
pub struct HttpOptions {
    /// For one whole call, the reply's body included.
    pub timeout: Duration,
    /// The most bytes in a reply's body.
    pub max_body: usize,
    /// Whom to trust, and which certificate to show.
    pub tls: TlsOptions,
    /// Which addresses the client may reach.
    pub egress: Egress,
    /// Off for APIs: a redirect would carry their keys elsewhere, and can turn a write into a read
    /// that succeeds.
    pub follow_redirects: bool,
    /// Each call takes one token, and a `Retry-After` pauses them all.
    pub rate_limiter: Option<Arc<RateLimiter>>,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            max_body: 32 << 20,
            tls: TlsOptions::default(),
            egress: Egress::Open,
            follow_redirects: false,
            rate_limiter: None,
        }
    }
}

/// Cheap to clone. Honours `HTTPS_PROXY` and its kin, except for loopback hosts and under the
/// egress guard.
#[derive(Clone, Debug)]
pub struct Http {
    direct: Client,
    proxied: Client,
    options: Arc<HttpOptions>,
}

impl Http {
    /// Checks the TLS settings, and calls nobody.
    pub fn new(options: HttpOptions) -> Result<Self> {
        Self::build(Arc::new(options.egress.clone()), options)
    }

    /// Finds hosts with `look_up` instead of the system's resolver. The egress guard still has the
    /// last word.
    pub fn resolving_with<A>(
        options: HttpOptions,
        look_up: impl Fn(String) -> A + Send + Sync + 'static,
    ) -> Result<Self>
    where
        A: Future<Output = std::io::Result<Vec<std::net::IpAddr>>> + Send + 'static,
    {
        Self::build(
            Arc::new(GuardedLookup(options.egress.clone(), look_up)),
            options,
        )
    }

    fn build(resolver: Arc<dyn reqwest::dns::Resolve>, options: HttpOptions) -> Result<Self> {
        let tls = Tls::new(&options.tls)?;
        let builder = || {
            Client::builder()
                .user_agent(concat!("zonewright/", env!("CARGO_PKG_VERSION")))
                .tls_backend_preconfigured(tls.0.clone())
                .dns_resolver(resolver.clone())
                .redirect(redirect_policy(&options))
                .referer(false)
                .tcp_nodelay(true)
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(options.timeout)
        };
        let unbuilt = |error| {
            Error::new(
                ErrorKind::Unavailable,
                format!("no HTTP client: {}", root_cause(error)),
            )
        };
        let direct = builder().no_proxy().build().map_err(unbuilt)?;
        // A proxy would resolve names out of the guard's sight.
        let proxied = if options.egress.is_guarded() {
            direct.clone()
        } else {
            builder().build().map_err(unbuilt)?
        };
        Ok(Self {
            direct,
            proxied,
            options: options.into(),
        })
    }

    /// Starts a request. Finish it with [`Self::send`], never with the builder's own `send`.
    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.direct.request(method, url)
    }

    /// Gives the reply whatever its status. An error means that no whole reply came.
    pub async fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let unsendable = |error| {
            Error::new(
                ErrorKind::Refused,
                format!("bad request: {}", root_cause(error)),
            )
        };
        self.execute(request.build().map_err(unsendable)?).await
    }

    /// As [`Self::send`], for a request that had to be built first, to be signed.
    pub async fn execute(&self, request: Request) -> Result<Reply> {
        if let Some(rate_limiter) = &self.options.rate_limiter {
            rate_limiter.take(1).await;
        }
        let method = request.method().clone();
        let url = request.url().clone();
        let start = Instant::now();
        let outcome = self.exchange(request).await;
        let status = outcome.as_ref().ok().map(|reply| reply.status);
        report(&Call {
            method: &method,
            url: &url,
            status,
            elapsed: start.elapsed(),
        });
        let origin = || url.origin().ascii_serialization();
        let reply = outcome
            .map_err(|why| Error::new(ErrorKind::Unavailable, format!("{}: {why}", origin())))?;
        if let Some(rate_limiter) = &self.options.rate_limiter
            && let Some(wait) = reply
                .retry_after()
                .filter(|_| matches!(reply.status.as_u16(), 429 | 503))
        {
            rate_limiter.pause(wait);
        }
        Ok(reply)
    }

    async fn exchange(&self, request: Request) -> Result<Reply, String> {
        let HttpOptions {
            egress, max_body, ..
        } = &*self.options;
        egress
            .check_url(request.url())
            .map_err(|refusal| refusal.to_string())?;
        let origin = request.url().origin().ascii_serialization();
        let secrets = request
            .headers()
            .iter()
            .filter(|(name, value)| value.is_sensitive() || *name == AUTHORIZATION);
        let secrets = secrets.map(|(_, value)| value.clone()).collect();
        let client = if bypasses_proxy(request.url()) {
            &self.direct
        } else {
            &self.proxied
        };

        let mut response = client.execute(request).await.map_err(root_cause)?;
        let too_large = || {
            format!(
                "the reply is over the limit of {max_body} bytes; check the URL, or keep less \
                 there"
            )
        };
        let announced = usize::try_from(response.content_length().unwrap_or(0)).ok();
        let mut body = Vec::with_capacity(
            announced
                .filter(|length| length <= max_body)
                .ok_or_else(too_large)?,
        );
        while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
            if body.len() + chunk.len() > *max_body {
                return Err(too_large());
            }
            if chunk.len() > body.capacity() - body.len() {
                // Plain doubling could take nearly twice the limit.
                body.reserve_exact(body.len().max(chunk.len()).min(max_body - body.len()));
            }
            body.extend_from_slice(&chunk);
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Reply {
            status: response.status(),
            headers,
            body,
            origin,
            secrets,
            may_quote_body: !egress.is_guarded(),
        })
    }
}

/// Reads an `http` or `https` URL. The error does not repeat it, since it may hold a password.
pub fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        Error::new(
            ErrorKind::Refused,
            "the URL is not valid; write it as http(s)://host[:port][/path]",
        )
    })
}

/// A header value that stays out of messages. White space around it, as files and Secrets often
/// have, is dropped.
pub fn secret_header(secret: &SecretString) -> Result<HeaderValue> {
    let mut value =
        HeaderValue::from_str(secret.expose_secret().trim_start_matches('\u{feff}').trim())
            .map_err(|_| {
                Error::new(
                    ErrorKind::Credentials,
                    "the key or token holds a line break or control character",
                )
            })?;
    value.set_sensitive(true);
    Ok(value)
}

fn redirect_policy(options: &HttpOptions) -> redirect::Policy {
    if !options.follow_redirects {
        return redirect::Policy::none();
    }
    let egress = options.egress.clone();
    redirect::Policy::custom(move |attempt| match egress.check_url(attempt.url()) {
        Err(refusal) => attempt.error(refusal),
        Ok(()) if attempt.previous().len() > MAX_REDIRECTS => attempt.error("too many redirects"),
        Ok(()) => attempt.follow(),
    })
}

/// This machine, and the clouds' metadata servers, which tell callers apart by their address.
fn bypasses_proxy(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_link_local(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unicast_link_local(),
        host => matches!(
            host,
            Some(Host::Domain("localhost" | "metadata.google.internal"))
        ),
    }
}

/// The innermost cause, which says the most and never holds the URL.
fn root_cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "no answer in time".into();
    }
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    causes.last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_local_servers_bypass_a_proxy() {
        let bypasses = |host: &str| bypasses_proxy(&parse_url(&format!("http://{host}/")).unwrap());
        assert!(
            [
                "localhost:81",
                "[::1]",
                "169.254.1.1",
                "metadata.google.internal"
            ]
            .into_iter()
            .all(bypasses)
        );
        assert!(
            !["10.0.0.1", "[2001:db8::1]", "localhost.example"]
                .into_iter()
                .any(bypasses)
        );
    }
}
