//! Signed calls to Route 53 and STS, and what their errors mean.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, OnceCell};
use zonewright_http::header::{CONTENT_TYPE, HeaderName};
use zonewright_http::{
    Http, ListingLimit, Method, RateLimiter, Reply, RequestBuilder, secret_header, url_below,
};
use zonewright_provider::{Error, ErrorKind, Result};

use crate::session::Session;
use crate::{Config, Role, wire};

type Keys = aws_credential_types::Credentials;

/// Keys are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
const RENEW_AGAIN: Duration = Duration::from_secs(15);
/// Keys that name no expiry, such as a profile's, are fetched again this often.
const REFETCH_EVERY: Duration = Duration::from_secs(900);
/// How Route 53 words a batch that does not fit what the zone holds.
const LOST_RACE: [&str; 3] = [
    "but it already exists",
    "but it was not found",
    "do not match the current values",
];

pub struct Client {
    config: Config,
    http: Http,
    rate_limiter: Arc<RateLimiter>,
    session: OnceCell<Session>,
    /// With the time to renew them.
    keys: Mutex<Option<(Keys, SystemTime)>>,
}

impl Client {
    pub fn new(mut config: Config) -> Result<Self> {
        Session::check(&config)?;
        if matches!(config.credentials, crate::Credentials::Ambient { .. })
            && config.http.tls.ca.is_none()
        {
            config.http.tls.ca = ca_bundle()?;
        }
        // Half of the account's 10 calls a second, since other programs share them.
        let usual = || RateLimiter::new(5, Duration::from_secs(1), 25).shared_by(config.account());
        let rate_limiter = config.http.rate_limiter.clone().unwrap_or_else(usual);
        config.http.rate_limiter = Some(rate_limiter.clone());
        Ok(Self {
            http: Http::new(config.http.clone())?,
            config,
            rate_limiter,
            session: OnceCell::new(),
            keys: Mutex::default(),
        })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T> {
        self.page(path, query, &ListingLimit::default()).await
    }

    pub async fn page<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
        of: &ListingLimit,
    ) -> Result<T> {
        wire::parse(
            &of.admit(self.call(Method::GET, path, query, None).await?)?
                .body,
        )
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &[&str], root: &str) -> Result<T> {
        wire::parse(
            &self
                .call(Method::POST, path, &[], Some(wire::document(root)))
                .await?
                .body,
        )
    }

    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<String>,
    ) -> Result<Reply, Failure> {
        let session = self
            .session
            .get_or_try_init(|| Session::new(&self.config))
            .await?;
        let mut url = url_below(&url_below(&session.endpoint, &["2013-04-01"]), path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
            // Signatures spell a space as %20, and so must the request.
            url.set_query(
                url.query()
                    .map(|query| query.replace('+', "%20"))
                    .as_deref(),
            );
        }
        let mut request = self.http.request(method, url);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/xml").body(body);
        }
        let keys = self.keys(session).await?;
        let outcome = self
            .send(request, &keys, session.signing_region, "route53")
            .await;
        match &outcome {
            Err(Failure {
                error,
                is_access_denied: false,
            }) if error.kind == ErrorKind::Credentials => *self.keys.lock().await = None,
            Err(Failure { error, .. }) if error.kind == ErrorKind::Throttled => {
                self.rate_limiter.pause(Duration::from_millis(200))
            }
            _ => {}
        }
        outcome
    }

    async fn send(
        &self,
        request: RequestBuilder,
        keys: &Keys,
        region: &str,
        service: &str,
    ) -> Result<Reply, Failure> {
        let unsigned = |why: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::Credentials,
                format!("the request cannot be signed: {why}"),
            )
        };
        let mut request = request
            .build()
            .map_err(|error| unsigned(&error.without_url()))?;
        let identity = keys.clone().into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name(service);
        let parameters = parameters
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build();
        let parameters = parameters.map_err(|error| unsigned(&error))?.into();
        let body = SignableBody::Bytes(
            request
                .body()
                .and_then(|body| body.as_bytes())
                .unwrap_or_default(),
        );
        let signable = SignableRequest::new(
            request.method().as_str(),
            request.url().as_str(),
            std::iter::empty(),
            body,
        );
        let signed = signable
            .and_then(|signable| sign(signable, &parameters))
            .map_err(|error| unsigned(&error))?;
        for header in signed.into_parts().0.into_parts().0 {
            request.headers_mut().insert(
                HeaderName::from_static(header.name()),
                secret_header(&header.value().into())?,
            );
        }
        let reply = self.http.execute(request).await?;
        if reply.status.is_success() {
            Ok(reply)
        } else {
            Err(failure(&reply))
        }
    }

    async fn keys(&self, session: &Session) -> Result<Keys> {
        let mut cached = self.keys.lock().await;
        if let Some((keys, _)) = cached
            .as_ref()
            .filter(|(_, renewal)| SystemTime::now() < *renewal)
        {
            return Ok(keys.clone());
        }
        let keys = match self.fetch_keys(session).await {
            Ok(keys) => keys,
            Err(error) => {
                let is_valid = |keys: &Keys| {
                    keys.expiry()
                        .is_none_or(|expiry| SystemTime::now() < expiry)
                };
                let (old, renewal) = cached
                    .as_mut()
                    .filter(|(old, _)| is_valid(old))
                    .ok_or(error.clone())?;
                tracing::warn!("cannot renew the AWS keys, which are still valid: {error}");
                *renewal = SystemTime::now() + RENEW_AGAIN;
                return Ok(old.clone());
            }
        };
        let renewal = keys
            .expiry()
            .and_then(|expiry| expiry.checked_sub(RENEWAL_MARGIN));
        *cached = Some((
            keys.clone(),
            renewal.unwrap_or_else(|| SystemTime::now() + REFETCH_EVERY),
        ));
        Ok(keys)
    }

    async fn fetch_keys(&self, session: &Session) -> Result<Keys> {
        let keys = provide(&session.source).await?;
        match &self.config.role {
            Some(role) => self.assume(role, &keys, session).await,
            None => Ok(keys),
        }
    }

    /// Done here and not by the SDK, so that the call passes the egress guard and reads no
    /// environment.
    async fn assume(&self, role: &Role, keys: &Keys, session: &Session) -> Result<Keys> {
        let mut form = vec![
            ("Action", "AssumeRole"),
            ("Version", "2011-06-15"),
            ("RoleSessionName", "zonewright"),
            ("RoleArn", &role.arn),
        ];
        form.extend(role.external_id.as_deref().map(|id| ("ExternalId", id)));
        let request = self
            .http
            .request(Method::POST, session.sts_endpoint.clone())
            .form(&form);
        let reply = self
            .send(request, keys, &session.region, "sts")
            .await
            .map_err(|Failure { error, .. }| Error {
                kind: if error.kind == ErrorKind::Refused {
                    ErrorKind::Credentials
                } else {
                    error.kind
                },
                message: format!("cannot assume the role {}: {error}", role.arn),
                ..error
            })?;
        let RoleKeys {
            access_key_id,
            secret_access_key,
            session_token,
            expiration,
        } = wire::parse::<Assumed>(&reply.body)?
            .assume_role_result
            .credentials;
        Ok(Keys::new(
            access_key_id,
            secret_access_key,
            Some(session_token),
            Some(expiration.into()),
            "AssumeRole",
        ))
    }
}

/// The certificates in the file that `AWS_CA_BUNDLE` names.
fn ca_bundle() -> Result<Option<String>> {
    let Some(path) = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    let unreadable = |error| {
        Error::new(
            ErrorKind::Credentials,
            format!("cannot read AWS_CA_BUNDLE, {}: {error}", path.display()),
        )
    };
    std::fs::read_to_string(&path).map(Some).map_err(unreadable)
}

async fn provide(source: &SharedCredentialsProvider) -> Result<Keys> {
    source.provide_credentials().await.map_err(|error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
            error.source()
        });
        let words: Vec<_> = causes
            .take(4)
            .map(|cause| {
                cause
                    .to_string()
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .to_owned()
            })
            .collect();
        Error::new(
            ErrorKind::Credentials,
            format!("no AWS credentials: {}", words.join(": ")),
        )
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Assumed {
    assume_role_result: AssumeRoleResult,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AssumeRoleResult {
    credentials: RoleKeys,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct RoleKeys {
    access_key_id: String,
    secret_access_key: String,
    session_token: String,
    expiration: jiff::Timestamp,
}

/// An `ErrorResponse`, its `Error`, or an `InvalidChangeBatch`, which comes with no wrapper and no
/// code.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Problem {
    error: Option<Box<Problem>>,
    code: Option<String>,
    message: Option<String>,
    messages: Option<wire::List<String>>,
}

/// A failed call.
pub struct Failure {
    pub error: Error,
    /// The keys are good, but not for this action.
    pub is_access_denied: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            is_access_denied: false,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

fn failure(reply: &Reply) -> Failure {
    let mut problem: Problem = wire::parse(&reply.body).unwrap_or_default();
    let problem = problem.error.take().map_or(problem, |inner| *inner);
    let Some(code) = problem
        .code
        .as_deref()
        .or(problem.messages.as_ref().map(|_| "InvalidChangeBatch"))
    else {
        return reply.error().into();
    };
    let words = problem
        .messages
        .map(|list| list.all.join("; "))
        .or(problem.message)
        .unwrap_or_default();
    let kind = match code {
        "Throttling"
        | "ThrottlingException"
        | "PriorRequestNotComplete"
        | "ConcurrentModification" => ErrorKind::Throttled,
        "InvalidChangeBatch" if LOST_RACE.iter().any(|race| words.contains(race)) => {
            ErrorKind::Stale
        }
        "NoSuchHostedZone" => ErrorKind::NoSuchZone,
        "NoSuchChange" | "NoSuchHealthCheck" | "NoSuchCidrCollectionException" => {
            ErrorKind::Refused
        }
        "ExpiredToken" | "IncompleteSignature" | "RequestExpired" => ErrorKind::Credentials,
        _ => reply.kind(),
    };
    // A signature error goes on to quote the whole request, session token and all.
    let words = words
        .split("The Canonical String")
        .next()
        .unwrap_or_default();
    let error = reply.error_saying(kind, &format!("AWS says {code}: {words}"));
    Failure {
        error,
        is_access_denied: code.starts_with("AccessDenied"),
    }
}
