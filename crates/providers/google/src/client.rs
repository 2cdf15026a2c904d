//! Authenticated calls to Cloud DNS, and what their errors mean.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use google_cloud_auth::credentials::service_account::{self, AccessSpecifier};
use google_cloud_auth::credentials::{self as auth, CacheableResource};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use zonewright_http::header::HeaderMap;
use zonewright_http::{
    Http, ListingLimit, Method, RateLimiter, Reply, Url, parse_url, url_below, with_retries,
};
use zonewright_provider::{Error, ErrorKind, Result};

use crate::{Config, Credentials};

const KEY_VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const MAX_KEY_BYTES: usize = 4 << 20;
const DEFAULT_ENDPOINT: &str = "https://dns.googleapis.com";
const SCOPE: &str = "https://www.googleapis.com/auth/ndev.clouddns.readwrite";
/// Impersonation and token exchange need this one. The roles that were granted still bound it.
const WIDE_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub struct Client {
    http: Http,
    endpoint: Url,
    project: Option<String>,
    /// `None` for ambient credentials.
    key: Option<Value>,
    /// Made at the first call, and again after a failure, since the SDK stops renewing after some.
    session: Mutex<Option<Session>>,
}

#[derive(Clone)]
struct Session {
    credentials: auth::Credentials,
    zones: Url,
}

fn no_credentials(why: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Credentials,
        format!("no Google credentials: {why}"),
    )
}

/// Other kinds of credential file name local files, programs and URLs, which the SDK would read,
/// run and call. A service account key only signs its own tokens.
fn parse_key(file: &SecretString) -> Result<Value> {
    let key: Value = serde_json::from_str(file.expose_secret().trim_start_matches('\u{feff}'))
        .unwrap_or_default();
    let is_whole = [
        "client_email",
        "private_key_id",
        "private_key",
        "project_id",
    ]
    .iter()
    .all(|field| key[field].is_string());
    if key["type"] != "service_account" || !is_whole {
        return Err(no_credentials(
            "give a whole JSON key of type service_account; other kinds work only as ambient \
             credentials",
        ));
    }
    Ok(key)
}

/// The SDK would read this key too, but not after a byte order mark.
fn ambient_key() -> Result<Option<Value>> {
    let Some(file) = std::env::var_os(KEY_VARIABLE).and_then(|path| File::open(path).ok()) else {
        return Ok(None);
    };
    Ok(parse_key(&read_key_file(file)?).ok())
}

/// What cannot be read is left to the SDK, which says why.
fn read_key_file(file: impl Read) -> Result<SecretString> {
    let mut bytes = Vec::new();
    let length = file.take(MAX_KEY_BYTES as u64 + 1).read_to_end(&mut bytes);
    if length.is_ok_and(|length| length > MAX_KEY_BYTES) {
        return Err(no_credentials(format!(
            "the file in {KEY_VARIABLE} is over 4 MiB; name a JSON key there"
        )));
    }
    Ok(String::from_utf8(bytes).unwrap_or_default().into())
}

impl Client {
    pub fn new(config: &Config) -> Result<Self> {
        let key = match &config.credentials {
            Credentials::ServiceAccountKey(file) => Some(parse_key(file)?),
            Credentials::Ambient => None,
        };
        let secret = key.as_ref().and_then(|key| key["private_key"].as_str());
        let mut options = config.http.clone();
        let account = ("google", &config.endpoint, &config.project, secret);
        options.rate_limiter.get_or_insert_with(|| {
            RateLimiter::new(10, Duration::from_secs(1), 50).shared_by(account)
        });
        Ok(Self {
            http: Http::new(options)?,
            endpoint: parse_url(config.endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT))?,
            project: config
                .project
                .clone()
                .or_else(|| Some(key.as_ref()?["project_id"].as_str()?.into())),
            key,
            session: Mutex::default(),
        })
    }

    /// The path is below the project's `managedZones`.
    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> Result<Reply> {
        let (zones, headers) = self.authenticate().await?;
        let mut request = self
            .http
            .request(method, url_below(&zones, path))
            .query(query)
            .query(&[("prettyPrint", "false")])
            .headers(headers);
        if let Some(body) = body {
            request = request.json(body);
        }
        let reply = self.http.send(request).await?;
        if reply.status.is_success() {
            Ok(reply)
        } else {
            Err(failure(&reply))
        }
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T> {
        self.call(Method::GET, path, query, None).await?.json()
    }

    /// Every item of a listing. `split` gives a page's items and the token of the next.
    pub async fn list<P: DeserializeOwned, T>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
        split: impl Fn(P) -> (Vec<T>, Option<String>),
    ) -> Result<Vec<T>> {
        let listing = ListingLimit::default();
        let (mut all, mut next) = split(
            listing
                .admit(self.call(Method::GET, path, query, None).await?)?
                .json()?,
        );
        while let Some(token) = next.filter(|token| !token.is_empty()) {
            let query = [query, &[("pageToken", &token)]].concat();
            let page = with_retries(|| self.call(Method::GET, path, &query, None)).await?;
            let (items, following) = split(listing.admit(page)?.json()?);
            if following.as_ref() == Some(&token) {
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    "Cloud DNS gave the same page twice",
                ));
            }
            all.extend(items);
            next = following;
        }
        Ok(all)
    }

    async fn authenticate(&self) -> Result<(Url, HeaderMap)> {
        let mut kept = self.session.lock().await;
        let session = match kept.take() {
            Some(session) => session,
            None => self.start_session().await?,
        };
        let headers = match session.credentials.headers(Default::default()).await {
            Ok(CacheableResource::New { data, .. }) => data,
            Ok(CacheableResource::NotModified) => {
                return Err(no_credentials("the SDK gave no token"));
            }
            Err(_) if self.key.is_some() => {
                return Err(no_credentials(
                    "the key's private_key cannot sign; make a new key",
                ));
            }
            Err(error) if error.is_transient() => {
                return Err(Error {
                    kind: ErrorKind::Unavailable,
                    ..no_credentials(error)
                });
            }
            Err(error) => return Err(no_credentials(error)),
        };
        Ok((kept.insert(session).zones.clone(), headers))
    }

    async fn start_session(&self) -> Result<Session> {
        let project = match &self.project {
            Some(project) => project.clone(),
            None => self.ambient_project().await?,
        };
        let key = if self.key.is_some() {
            self.key.clone()
        } else {
            ambient_key()?
        };
        let credentials = match key {
            Some(key) => service_account::Builder::new(key)
                .with_access_specifier(AccessSpecifier::from_scopes([SCOPE]))
                .build(),
            None => auth::Builder::default().with_scopes([WIDE_SCOPE]).build(),
        };
        let zones = url_below(
            &self.endpoint,
            &["dns", "v1", "projects", &project, "managedZones"],
        );
        Ok(Session {
            credentials: credentials.map_err(no_credentials)?,
            zones,
        })
    }

    async fn ambient_project(&self) -> Result<String> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        if let Some(project) = variable("GOOGLE_CLOUD_PROJECT") {
            return Ok(project);
        }
        let host =
            variable("GCE_METADATA_HOST").unwrap_or_else(|| "metadata.google.internal".into());
        let url = parse_url(&format!(
            "http://{host}/computeMetadata/v1/project/project-id"
        ))?;
        let reply = self
            .http
            .send(
                self.http
                    .request(Method::GET, url)
                    .header("metadata-flavor", "Google"),
            )
            .await;
        match reply.and_then(Reply::success) {
            Ok(reply) => Ok(String::from_utf8_lossy(&reply.body).trim().into()),
            Err(error) => Err(Error {
                message: format!("the Google project is not set, and cannot be detected: {error}"),
                ..error
            }),
        }
    }
}

fn failure(reply: &Reply) -> Error {
    let body: Value = reply.json().unwrap_or_default();
    let error = &body["error"];
    let status = reply.status.as_u16();
    let Some(words) = error["message"].as_str() else {
        return reply.error();
    };
    let reason = error["errors"][0]["reason"]
        .as_str()
        .or(error["status"].as_str())
        .unwrap_or("unknown");
    let kind = match reason {
        "rateLimitExceeded" | "userRateLimitExceeded" => ErrorKind::Throttled,
        "quotaExceeded" if status != 429 && words.contains("rrsetsPerManagedZone") => {
            ErrorKind::Full
        }
        "quotaExceeded" if status != 429 => ErrorKind::Refused,
        "alreadyExists" => ErrorKind::Stale,
        "notFound" if words.contains("entity.change") => ErrorKind::Stale,
        "notFound" if words.contains("parameters.managedZone") => ErrorKind::NoSuchZone,
        _ if status == 404 => ErrorKind::Refused,
        _ => reply.kind(),
    };
    reply.error_saying(kind, &format!("Cloud DNS says: {words} ({reason})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_key_file_is_refused() {
        assert!(
            read_key_file(std::io::repeat(b' '))
                .unwrap_err()
                .message
                .contains("over 4 MiB")
        );
        assert_eq!(read_key_file(&b"{}"[..]).unwrap().expose_secret(), "{}");
    }
}
