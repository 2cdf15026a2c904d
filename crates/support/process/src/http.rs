//! The HTTP endpoints of every long-running command: `/healthz`, `/readyz`, `/metrics` and `/`.

use std::fmt;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const MAX_CONNECTIONS: usize = 256;
const HEADER_DEADLINE: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Where to listen: `host:port`, or `:port` for every interface. Port 0 takes any free one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListenAddress {
    Everywhere(u16),
    At(SocketAddr),
}

impl ListenAddress {
    /// Calls `bind` with the address. Every interface means both IP versions, or IPv4 on a host without IPv6.
    pub fn bind<T>(self, bind: impl Fn(SocketAddr) -> io::Result<T>) -> io::Result<T> {
        match self {
            Self::At(address) => bind(address),
            Self::Everywhere(port) => bind((Ipv6Addr::UNSPECIFIED, port).into()).or_else(|error| match error.kind() {
                io::ErrorKind::AddrInUse => Err(error),
                _ => bind((Ipv4Addr::UNSPECIFIED, port).into()),
            }),
        }
    }
}

impl FromStr for ListenAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(Self::Everywhere),
            None => text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6)).map(Self::At),
        };
        parsed.ok_or_else(|| "give an address and a port, such as 127.0.0.1:7979, [::1]:7979 or :7979".into())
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
        metrics.sub_registry_with_label(("version".into(), env!("CARGO_PKG_VERSION").into())).register(
            "zonewright_build_info",
            "The running version",
            ConstGauge::new(1),
        );
        let passing = || check(|| true, "");
        Self { healthy: passing(), ready: passing(), metrics, routes: Router::new() }
    }

    /// `/healthz`: the process makes progress.
    pub fn healthy_when(self, passes: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { healthy: check(passes, "not making progress\n"), ..self }
    }

    /// `/readyz`: the caches are whole.
    pub fn ready_when(self, passes: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { ready: check(passes, "the first sync is not complete\n"), ..self }
    }

    /// Adds further paths. Handlers can extract the client's `ConnectInfo<SocketAddr>`.
    pub fn routes(self, routes: Router) -> Self {
        Self { routes: self.routes.merge(routes), ..self }
    }

    /// Binds, logs the bound address, and serves in the background until the process ends.
    pub fn spawn(self, address: ListenAddress) -> anyhow::Result<SocketAddr> {
        let listener = address.bind(listen).with_context(|| format!("cannot serve HTTP on {address}"))?;
        let bound = listener.local_addr()?;
        tracing::info!(address = %bound, "serving HTTP");
        let metrics = Arc::new(self.metrics);
        let router = self
            .routes
            .route("/healthz", self.healthy)
            .route("/readyz", self.ready)
            .route("/metrics", get(move || std::future::ready(render(&metrics))));
        tokio::spawn(accept(listener, router));
        Ok(bound)
    }
}

fn check(passes: impl Fn() -> bool + Send + Sync + 'static, failure: &'static str) -> MethodRouter {
    let passes = Arc::new(passes);
    get(async move || if passes() { (StatusCode::OK, "OK\n") } else { (StatusCode::SERVICE_UNAVAILABLE, failure) })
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

async fn accept(mut listener: TcpListener, router: Router) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (stream, client) = axum::serve::Listener::accept(&mut listener).await;
        let service = router.clone().layer(axum::Extension(axum::extract::ConnectInfo(client)));
        tokio::spawn(async move {
            let mut http = hyper::server::conn::http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE);
            // A client that leaves early is no fault of ours.
            let _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)).await;
            drop(slot);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_go_programs_take_them() {
        for (text, shown) in [(":7979", ":7979"), ("localhost:0", "127.0.0.1:0"), ("[::1]:53", "[::1]:53")] {
            assert_eq!(text.parse::<ListenAddress>().unwrap().to_string(), shown);
        }
        for text in ["", "7979", ":", ":70000", "127.0.0.1"] {
            assert!(text.parse::<ListenAddress>().is_err(), "{text}");
        }
    }
}
