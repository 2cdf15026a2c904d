use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_TYPE, HOST, RETRY_AFTER, TRANSFER_ENCODING};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};

use crate::http;

type Failure = Box<dyn Error + Send + Sync>;
type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

/// What happens to a call instead of being forwarded plainly.
#[derive(Debug, Clone)]
pub enum Fault {
    /// Answers with this status, without forwarding.
    Status(u16),
    /// Answers with this status and body, without forwarding.
    Reply(u16, String),
    /// Answers 429 with `Retry-After` in seconds, without forwarding.
    RetryAfter(u32),
    /// Waits, then forwards.
    Delay(Duration),
    /// Waits for [`FaultProxy::heal`], then forwards.
    Hold,
    /// Forwards, then waits before answering.
    DelayReply(Duration),
    /// Closes the connection without forwarding.
    Disconnect,
    /// Forwards, then closes the connection: the write happened, and the client cannot know.
    DropReply,
}

/// One request, recorded when it arrives.
#[derive(Debug, Clone)]
pub struct Call {
    pub method: String,
    /// With the query.
    pub path: String,
    pub body: String,
    /// `None` until it is answered.
    pub status: Option<u16>,
    /// The bodies' size, both ways.
    pub bytes: usize,
}

impl Call {
    pub fn is_write(&self) -> bool {
        !matches!(self.method.as_str(), "GET" | "HEAD")
    }
}

/// Stands before a loopback HTTP API, records each call, and injects faults.
pub struct FaultProxy {
    url: String,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

struct Shared {
    upstream: String,
    client: reqwest::Client,
    rule: Mutex<Rule>,
    healed: Notify,
    calls: Mutex<Vec<Arc<Mutex<Call>>>>,
}

impl FaultProxy {
    /// `upstream` is a URL with no path.
    pub async fn start(upstream: impl Into<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0")
            .await
            .expect("a loopback port");
        let url = format!(
            "http://{}",
            listener.local_addr().expect("the listener's address")
        );
        let rule: Rule = Box::new(|_| None);
        let upstream = upstream.into();
        let client = http::client();
        let shared = Arc::new(Shared {
            upstream,
            client,
            rule: Mutex::new(rule),
            healed: Notify::new(),
            calls: Mutex::default(),
        });
        Self {
            url,
            task: tokio::spawn(serve(listener, shared.clone())),
            shared,
        }
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Lets `rule` choose the fault of each call from now on.
    pub fn inject(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.shared.rule.lock() = Box::new(rule);
    }

    pub fn fail_all(&self, fault: Fault) {
        self.inject(move |_| Some(fault.clone()));
    }

    pub fn fail_writes(&self, fault: Fault) {
        self.inject(move |call| call.is_write().then(|| fault.clone()));
    }

    pub fn fail_next_write(&self, fault: Fault) {
        let mut fault = Some(fault);
        self.inject(move |call| fault.take_if(|_| call.is_write()));
    }

    pub fn heal(&self) {
        self.inject(|_| None);
        self.shared.healed.notify_waiters();
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared
            .calls
            .lock()
            .iter()
            .map(|call| call.lock().clone())
            .collect()
    }

    pub fn writes(&self) -> usize {
        self.calls().iter().filter(|call| call.is_write()).count()
    }

    pub fn bytes(&self) -> usize {
        self.calls().iter().map(|call| call.bytes).sum()
    }

    /// Forgets the calls so far.
    pub fn reset(&self) {
        self.shared.calls.lock().clear();
    }
}

impl Drop for FaultProxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| shared.clone().handle(request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl Shared {
    /// An error makes hyper close the connection.
    async fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Failure> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let call = Call {
            method: head.method.to_string(),
            path: head.uri.to_string(),
            body: String::from_utf8_lossy(&body).into_owned(),
            status: None,
            bytes: body.len(),
        };
        let healed = self.healed.notified();
        let fault = self.rule.lock()(&call);
        let call = Arc::new(Mutex::new(call));
        self.calls.lock().push(call.clone());
        if matches!(fault, Some(Fault::Hold)) {
            healed.await;
        }
        let reply = self.answer(fault, head, body).await?;
        let mut call = call.lock();
        call.status = Some(reply.status().as_u16());
        call.bytes += reply.body().len();
        Ok(reply.map(Full::new))
    }

    async fn answer(
        &self,
        fault: Option<Fault>,
        head: Parts,
        body: Bytes,
    ) -> Result<Response<Bytes>, Failure> {
        let made_up = |status| {
            Response::builder()
                .status(status)
                .header(CONTENT_TYPE, "application/json")
        };
        let excuse = Bytes::from_static(br#"{"error": "injected fault"}"#);
        match fault {
            None | Some(Fault::Hold) => self.forward(head, body).await,
            Some(Fault::Status(status)) => Ok(made_up(status).body(excuse)?),
            Some(Fault::Reply(status, text)) => Ok(made_up(status).body(text.into())?),
            Some(Fault::RetryAfter(seconds)) => {
                Ok(made_up(429).header(RETRY_AFTER, seconds).body(excuse)?)
            }
            Some(Fault::Delay(pause)) => {
                tokio::time::sleep(pause).await;
                self.forward(head, body).await
            }
            Some(Fault::DelayReply(pause)) => {
                let reply = self.forward(head, body).await;
                tokio::time::sleep(pause).await;
                reply
            }
            Some(Fault::Disconnect) => Err("disconnected".into()),
            Some(Fault::DropReply) => self
                .forward(head, body)
                .await
                .and(Err("reply dropped".into())),
        }
    }

    async fn forward(&self, mut head: Parts, body: Bytes) -> Result<Response<Bytes>, Failure> {
        head.headers.remove(HOST);
        head.headers.remove(TRANSFER_ENCODING);
        let request = self
            .client
            .request(head.method, format!("{}{}", self.upstream, head.uri));
        let answer = request.headers(head.headers).body(body).send().await?;
        let status = answer.status();
        let mut headers = answer.headers().clone();
        headers.remove(CONNECTION);
        headers.remove(TRANSFER_ENCODING);
        let mut reply = Response::new(answer.bytes().await?);
        *reply.status_mut() = status;
        *reply.headers_mut() = headers;
        Ok(reply)
    }
}
