//! etcd's v3 API, through the JSON gateway that it serves on its client port.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use data_encoding::BASE64;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use zonewright_http::header::{AUTHORIZATION, HeaderValue};
use zonewright_http::{Http, HttpOptions, Method, Reply, Url};
use zonewright_provider::{Error, ErrorKind, Result};

use super::{Config, User};

const TIMEOUT: Duration = Duration::from_secs(15);

/// The gRPC status codes that we tell apart.
mod code {
    pub const INVALID_ARGUMENT: u8 = 3;
    pub const PERMISSION_DENIED: u8 = 7;
    pub const FAILED_PRECONDITION: u8 = 9;
    pub const UNAUTHENTICATED: u8 = 16;
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Problem {
    code: u8,
    message: String,
}

/// The gateway leaves out whatever is zero, false or empty. Only the header is always there.
#[derive(Deserialize)]
pub(super) struct Range {
    pub header: Header,
    #[serde(default)]
    pub kvs: Vec<Pair>,
    #[serde(default)]
    pub more: bool,
    #[serde(default, deserialize_with = "number")]
    pub count: u64,
}

#[derive(Deserialize)]
pub(super) struct Header {
    #[serde(default, deserialize_with = "number")]
    pub revision: u64,
}

#[derive(Deserialize)]
pub(super) struct Pair {
    #[serde(deserialize_with = "bytes")]
    pub key: Vec<u8>,
    #[serde(default, deserialize_with = "bytes")]
    pub value: Vec<u8>,
}

#[derive(Deserialize)]
pub(super) struct Transaction {
    pub header: Header,
    #[serde(default)]
    pub succeeded: bool,
    #[serde(default)]
    pub responses: Vec<Response>,
}

#[derive(Deserialize)]
pub(super) struct Response {
    pub response_range: Option<Range>,
}

fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    String::deserialize(deserializer)?
        .parse()
        .map_err(D::Error::custom)
}

fn bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64
        .decode(String::deserialize(deserializer)?.as_bytes())
        .map_err(D::Error::custom)
}

pub(super) fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64.encode(bytes.as_ref())
}

pub(super) struct Client {
    http: Http,
    urls: Vec<Url>,
    /// The member that last answered.
    preferred: AtomicUsize,
    user: Option<User>,
    token: Mutex<Option<HeaderValue>>,
}

impl Client {
    pub fn new(
        Config {
            urls,
            user,
            tls,
            egress,
            ..
        }: Config,
    ) -> Result<Self> {
        let urls: Vec<_> = urls
            .iter()
            .map(|url| zonewright_http::parse_url(url))
            .collect::<Result<_>>()?;
        let http = Http::new(HttpOptions {
            timeout: TIMEOUT,
            tls,
            egress,
            ..HttpOptions::default()
        })?;
        Ok(Self {
            http,
            urls,
            preferred: 0.into(),
            user,
            token: Mutex::default(),
        })
    }

    /// Asks only the member that last answered. If it is silent the write may land, whatever
    /// another would say to it.
    pub async fn write(&self, body: &Value) -> Result<Transaction> {
        let member = self
            .urls
            .get(self.preferred.load(Ordering::Relaxed))
            .ok_or_else(no_url)?;
        self.call_member(member, "txn", body).await
    }

    /// For reads. Tries each member in turn.
    pub async fn call<T: DeserializeOwned>(&self, verb: &str, body: &Value) -> Result<T> {
        let first = self.preferred.load(Ordering::Relaxed);
        let mut failure = no_url();
        for index in (first..first + self.urls.len()).map(|index| index % self.urls.len()) {
            match self.call_member(&self.urls[index], verb, body).await {
                Err(error) if error.kind == ErrorKind::Unavailable => failure = error,
                outcome => return outcome,
            }
            self.preferred
                .store((index + 1) % self.urls.len(), Ordering::Relaxed);
        }
        Err(failure)
    }

    async fn call_member<T: DeserializeOwned>(
        &self,
        member: &Url,
        verb: &str,
        body: &Value,
    ) -> Result<T> {
        let send = || {
            let request = self
                .http
                .request(
                    Method::POST,
                    zonewright_http::url_below(member, &["v3", "kv", verb]),
                )
                .json(body);
            self.http
                .send(self.token.lock().iter().fold(request, |request, token| {
                    request.header(AUTHORIZATION, token)
                }))
        };
        let mut reply = send().await?;
        // Tokens run out, and each member has its own.
        if let Some(user) = self.user.as_ref().filter(|_| wants_login(&reply)) {
            self.log_in(member, user).await?;
            reply = send().await?;
        }
        if reply.status.is_success() {
            reply.json()
        } else {
            Err(failure(&reply))
        }
    }

    async fn log_in(&self, member: &Url, user: &User) -> Result<()> {
        #[derive(Deserialize)]
        struct Session {
            token: String,
        }

        *self.token.lock() = None;
        let request = self.http.request(
            Method::POST,
            zonewright_http::url_below(member, &["v3", "auth", "authenticate"]),
        );
        let login = json!({"name": user.name, "password": user.password.expose_secret()});
        let reply = self.http.send(request.json(&login)).await?;
        let token = match problem(&reply).code {
            _ if reply.status.is_success() => SecretString::from(reply.json::<Session>()?.token),
            // Authentication has been turned off.
            code::FAILED_PRECONDITION => return Ok(()),
            code::INVALID_ARGUMENT => {
                return Err(Error::new(
                    ErrorKind::Credentials,
                    "etcd refuses the user name or password",
                ));
            }
            _ => return Err(failure(&reply)),
        };
        *self.token.lock() = Some(zonewright_http::secret_header(&token)?);
        Ok(())
    }
}

fn no_url() -> Error {
    Error::new(ErrorKind::Refused, "no etcd URL is given")
}

fn problem(reply: &Reply) -> Problem {
    if reply.status.is_success() {
        Problem::default()
    } else {
        reply.json().unwrap_or_default()
    }
}

fn wants_login(reply: &Reply) -> bool {
    let Problem { code, message } = problem(reply);
    code == code::UNAUTHENTICATED
        || ["user name is empty", "auth store is old", "auth: "]
            .iter()
            .any(|words| message.contains(words))
}

fn failure(reply: &Reply) -> Error {
    let Problem { code, message } = problem(reply);
    let kind = match code {
        _ if wants_login(reply) => ErrorKind::Credentials,
        code::PERMISSION_DENIED => ErrorKind::Credentials,
        code::INVALID_ARGUMENT => ErrorKind::Refused,
        0 if reply.kind() != ErrorKind::Refused => return reply.error(),
        0 => {
            return Error {
                kind: ErrorKind::Unavailable,
                ..reply.error()
            };
        }
        _ => ErrorKind::Unavailable,
    };
    reply.error_saying(kind, &message)
}
