//! The HTTP endpoints of every long-running command: `/healthz`, `/readyz`, `/metrics` and `/`.

use std::fmt;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use zonewright_retry::within;

const MAX_CONNECTIONS: usize = 256;
const HEADER_DEADLINE: Duration = Duration::from_secs(10);
/// The API server waits no longer than this for any webhook.
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Where to listen: `host:port`, or `:port` for every interface. Port 0 takes any free one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListenAddress {
    Everywhere(u16),
    At(SocketAddr),
}

impl ListenAddress {
    pub fn port(self) -> u16 {
        match self {
            Self::Everywhere(port) => port,
            Self::At(address) => address.port(),
        }
    }

    /// Calls `bind` with the address. Every interface means both IP versions, or IPv4 on a host
    /// without IPv6.
    pub fn bind<T>(self, bind: impl Fn(SocketAddr) -> io::Result<T>) -> io::Result<T> {
        match self {
            Self::At(address) => bind(address),
            Self::Everywhere(port) => {
                bind((Ipv6Addr::UNSPECIFIED, port).into()).or_else(|error| match error.kind() {
                    io::ErrorKind::AddrInUse => Err(error),
                    _ => bind((Ipv4Addr::UNSPECIFIED, port).into()),
                })
            }
        }
    }
}

impl FromStr for ListenAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(Self::Everywhere),
            None => text
                .to_socket_addrs()
                .ok()
                .and_then(|found| found.min_by_key(SocketAddr::is_ipv6))
                .map(Self::At),
        };
        parsed.ok_or_else(|| {
            "give an address and a port, such as 127.0.0.1:7979, [::1]:7979 or :7979".into()
        })
    }
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everywhere(port) => write!(f, ":{port}"),
            Self::At(address) => address.fmt(f),
        }
    }
}

/// What a command shows over HTTP. A check that is not given passes.
pub struct Endpoints {
    healthy: MethodRouter,
    ready: MethodRouter,
    metrics: Registry,
    routes: Router,
}

impl Endpoints {
    pub fn new(mut metrics: Registry) -> Self {
        metrics
            .sub_registry_with_label(("version".into(), env!("CARGO_PKG_VERSION").into()))
            .register(
                "zonewright_build_info",
                "The running version",
                ConstGauge::new(1),
            );
        let passing = || check(|| true, "");
        Self {
            healthy: passing(),
            ready: passing(),
            metrics,
            routes: Router::new(),
        }
    }

    /// `/healthz`: the process makes progress.
    pub fn healthy_when(self, passes: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self {
            healthy: check(passes, "not making progress\n"),
            ..self
        }
    }

    /// `/readyz`: the caches have synced.
    pub fn ready_when(self, passes: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self {
            ready: check(passes, "the first sync is not complete\n"),
            ..self
        }
    }

    /// Adds further paths. Handlers can extract the client's `ConnectInfo<SocketAddr>`.
    pub fn routes(self, routes: Router) -> Self {
        Self {
            routes: self.routes.merge(routes),
            ..self
        }
    }

    /// Binds, logs the bound address, and serves in the background until the process ends.
    pub fn spawn(self, address: ListenAddress) -> anyhow::Result<SocketAddr> {
        let listener = address
            .bind(listen)
            .with_context(|| format!("cannot serve HTTP on {address}"))?;
        let bound = listener.local_addr()?;
        tracing::info!(address = %bound, "serving HTTP");
        let metrics = Arc::new(self.metrics);
        let router = self
            .routes
            .route("/healthz", self.healthy)
            .route("/readyz", self.ready)
            .route(
                "/metrics",
                get(move || std::future::ready(render(&metrics))),
            );
        tokio::spawn(accept(listener, router, |stream| {
            std::future::ready(Ok(stream))
        }));
        Ok(bound)
    }
}

fn check(passes: impl Fn() -> bool + Send + Sync + 'static, failure: &'static str) -> MethodRouter {
    let passes = Arc::new(passes);
    get(async move || {
        if passes() {
            (StatusCode::OK, "OK\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, failure)
        }
    })
}

fn render(metrics: &Registry) -> Response {
    let mut text = String::new();
    match prometheus_client::encoding::text::encode(&mut text, metrics) {
        Ok(()) => ([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

/// Serves `router` until dropped, with limits that keep slow clients from using up the process.
///
/// `handshake` wraps each connection, as in TLS. Handlers can extract `ConnectInfo<SocketAddr>`.
pub async fn accept<Stream, Handshake>(
    mut listener: TcpListener,
    router: Router,
    handshake: impl Fn(TcpStream) -> Handshake,
) where
    Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    Handshake: Future<Output = io::Result<Stream>> + Send + 'static,
{
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (stream, client) = axum::serve::Listener::accept(&mut listener).await;
        let service =
            TowerToHyperService::new(router.clone().layer(axum::Extension(ConnectInfo(client))));
        let handshake = within(HEADER_DEADLINE, handshake(stream));
        tokio::spawn(async move {
            let Ok(stream) = handshake.await else { return };
            let mut http = hyper::server::conn::http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(HEADER_DEADLINE);
            let mut connection =
                std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
            if timeout(CONNECTION_DEADLINE, connection.as_mut())
                .await
                .is_err()
            {
                connection.as_mut().graceful_shutdown();
                // A client that leaves early, or never, is no fault of ours.
                let _ = timeout(CONNECTION_DEADLINE, connection).await;
            }
            drop(slot);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_go_programs_take_them() {
        for (text, shown) in [
            (":7979", ":7979"),
            ("localhost:0", "127.0.0.1:0"),
            ("[::1]:53", "[::1]:53"),
        ] {
            assert_eq!(text.parse::<ListenAddress>().unwrap().to_string(), shown);
        }
        for text in ["", "7979", ":", ":70000", "127.0.0.1"] {
            assert!(text.parse::<ListenAddress>().is_err(), "{text}");
        }
    }
}
