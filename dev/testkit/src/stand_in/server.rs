//! The HTTP side that all cloud stand-ins share: a listener, a log of calls and injected faults.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::limits::{Limits, Rate, documented};

/// One request.
pub struct Call {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
    pub query: BTreeMap<String, String>,
    segments: Vec<String>,
}

impl Call {
    /// The decoded segments of the path.
    pub fn path(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }

    /// Empty if absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.param(name)?.parse().ok()
    }

    /// Null unless the body is JSON, and is declared to be.
    pub fn json(&self) -> Value {
        let is_declared = self.header("content-type").starts_with("application/json");
        serde_json::from_str(&self.body)
            .ok()
            .filter(|_| is_declared)
            .unwrap_or_default()
    }

    pub fn form(&self) -> BTreeMap<String, String> {
        url::form_urlencoded::parse(self.body.as_bytes())
            .into_owned()
            .collect()
    }
}

#[derive(Debug)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
}

impl Reply {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.to_string(),
        }
    }

    pub fn with(mut self, header: &'static str, value: impl ToString) -> Self {
        self.headers.push((header, value.to_string()));
        self
    }
}

/// One cloud's rules and data.
pub trait Api: Default + Send + 'static {
    /// Whether its clients insist on HTTPS.
    const TLS: bool = false;

    fn answer(&mut self, call: &Call) -> Result<Reply, Reply>;

    /// How this cloud says "slow down".
    fn throttled() -> Reply;

    /// How this cloud reports a fault of its own.
    fn failed() -> Reply;

    /// The provider's page in the manual. The credentials have just the permissions that it lists.
    const PAGE: &str = "## Permissions";

    /// What the maker's documentation says that the call needs.
    fn permissions(_call: &Call) -> Vec<String> {
        Vec::new()
    }

    /// The name and the type of each record set that the call writes, where the maker can limit
    /// credentials by those.
    fn written(_call: &Call) -> Vec<[String; 2]> {
        Vec::new()
    }

    /// The answer when the credentials lack `what`.
    fn denied(what: &str) -> Reply {
        Reply::new(403, what)
    }

    fn rate(_call: &Call) -> Option<Rate> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    Throttle,
    /// A server error, with nothing done.
    Fail,
    /// A server error, after the work was done.
    FailAfterwards,
}

type Script = Box<dyn FnMut(&Call) -> Option<Mishap> + Send>;

type Edit<A> = Box<dyn FnOnce(&mut A) + Send>;

struct Shared<A> {
    api: A,
    limits: Limits,
    calls: Vec<String>,
    script: Option<Script>,
    /// With a part of the URL that it waits for.
    edit: Option<(&'static str, Edit<A>)>,
}

/// A cloud API on loopback, until dropped.
pub struct StandIn<A> {
    shared: Arc<Mutex<Shared<A>>>,
    url: String,
    certificate: Option<String>,
    task: tokio::task::JoinHandle<std::io::Result<()>>,
}

impl<A: Api> StandIn<A> {
    pub async fn start() -> Self {
        let shared = Arc::new(Mutex::new(Shared {
            api: A::default(),
            limits: Limits::new(A::PAGE),
            calls: Vec::new(),
            script: None,
            edit: None,
        }));
        let app = axum::Router::new()
            .fallback(handle::<A>)
            .layer(DefaultBodyLimit::disable());
        let app = app.with_state(shared.clone());
        let tcp = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let address = tcp.local_addr().expect("a bound address");
        if !A::TLS {
            let task = tokio::spawn(axum::serve(tcp, app).into_future());
            return Self {
                shared,
                url: format!("http://{address}"),
                certificate: None,
                task,
            };
        }
        let (listener, certificate) = TlsListener::self_signed(tcp);
        let task = tokio::spawn(axum::serve(listener, app).into_future());
        Self {
            shared,
            url: format!("https://{address}"),
            certificate: Some(certificate),
            task,
        }
    }

    /// Without a final slash.
    /// Leaves only the first row of the page's permissions: the least that publishes records.
    pub fn grant_the_least(&self) {
        self.shared.lock().limits.permissions = documented(A::PAGE, 1);
    }

    /// Excludes a name or a type from what the credentials may write.
    pub fn deny(&self, name_or_type: &str) {
        self.shared
            .lock()
            .limits
            .denied
            .insert(name_or_type.to_owned());
    }

    /// Not the default, since the conformance suite would then take hours.
    pub fn enforce_rates(&self) {
        self.shared.lock().limits.recent = Some(Default::default());
    }

    /// How many calls were over a published rate.
    pub fn throttled(&self) -> usize {
        self.shared.lock().limits.throttled
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The certificate to trust, in PEM, if it speaks HTTPS.
    pub fn certificate(&self) -> Option<&str> {
        self.certificate.as_deref()
    }

    /// The cloud's data. Calls wait while this is held.
    pub fn api(&self) -> MappedMutexGuard<'_, A> {
        MutexGuard::map(self.shared.lock(), |shared| &mut shared.api)
    }

    /// The calls since this was last asked, each as `METHOD /path?query`.
    pub fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().calls)
    }

    /// Asks `script` about every call from now on.
    pub fn misbehave(&self, script: impl FnMut(&Call) -> Option<Mishap> + Send + 'static) {
        self.shared.lock().script = Some(Box::new(script));
    }

    /// Changes the data, as somebody else would, just before the next call whose URL holds `part`
    /// is answered.
    pub fn edit_before(&self, part: &'static str, edit: impl FnOnce(&mut A) + Send + 'static) {
        self.shared.lock().edit = Some((part, Box::new(edit)));
    }

    /// Has every `period`th call meet each kind of mishap in turn.
    pub fn misbehave_every(&self, period: usize) {
        let mut mishaps = [Mishap::Fail, Mishap::FailAfterwards, Mishap::Throttle]
            .into_iter()
            .cycle();
        let mut count = 0_usize;
        self.misbehave(move |_| {
            count += 1;
            count
                .is_multiple_of(period)
                .then(|| mishaps.next())
                .flatten()
        });
    }
}

impl<A> Drop for StandIn<A> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn handle<A: Api>(
    State(shared): State<Arc<Mutex<Shared<A>>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let decode = |segment| {
        percent_encoding::percent_decode_str(segment)
            .decode_utf8_lossy()
            .into_owned()
    };
    let segments = uri
        .path()
        .trim_end_matches('/')
        .split('/')
        .skip(1)
        .map(decode)
        .collect();
    let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
        .into_owned()
        .collect();
    let call = Call {
        method,
        uri,
        headers,
        body,
        query,
        segments,
    };
    let mut shared = shared.lock();
    shared.calls.push(format!("{} {}", call.method, call.uri));
    let due = shared
        .edit
        .take_if(|(part, _)| call.uri.to_string().contains(*part));
    if let Some((_, edit)) = due {
        edit(&mut shared.api);
    }
    let reply = match shared.script.as_mut().and_then(|script| script(&call)) {
        None => shared
            .limits
            .check::<A>(&call)
            .and_then(|()| shared.api.answer(&call))
            .unwrap_or_else(|refusal| refusal),
        Some(Mishap::Throttle) => A::throttled(),
        Some(Mishap::Fail) => A::failed(),
        Some(Mishap::FailAfterwards) => {
            let _ = shared.api.answer(&call);
            A::failed()
        }
    };
    let start = Response::builder().status(reply.status);
    let response = reply
        .headers
        .into_iter()
        .fold(start, |response, (name, value)| {
            response.header(name, value)
        });
    response
        .body(reply.body.into())
        .expect("a well-formed reply")
}

pub(crate) struct TlsListener(TcpListener, TlsAcceptor);

impl TlsListener {
    pub(crate) fn self_signed(tcp: TcpListener) -> (Self, String) {
        let made =
            rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).expect("a certificate");
        let key = rustls::pki_types::PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let config = rustls::ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()
        .and_then(|config| {
            config
                .with_no_client_auth()
                .with_single_cert(vec![made.cert.der().clone()], key)
        });
        (
            Self(tcp, Arc::new(config.expect("TLS settings")).into()),
            made.cert.pem(),
        )
    }
}

impl axum::serve::Listener for TlsListener {
    type Io = tokio_rustls::server::TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = axum::serve::Listener::accept(&mut self.0).await;
            let _ = stream.set_nodelay(true);
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
