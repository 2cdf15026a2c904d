//! The status page: read-only, rendered here, and without any script.

mod cache;
mod html;
mod overview;
mod standby;
mod trace;

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use serde::Deserialize;
use zonewright_core::ObjectRef;
use zonewright_engine::Engine;

use self::cache::PageCache;
use self::overview::Search;
pub use self::standby::Standby;
use crate::{Grade, Row};

const STYLE: &str = include_str!("../../assets/style.css");
const POLICY: &str = "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; \
                      frame-ancestors 'none'";
const ONLY_LOOPBACK: &str = "The status page shows every name, so it is served only on loopback. \
                             Reach it as localhost, with kubectl port-forward, or open it with \
                             --status-page=everyone.\n";

/// Who may see the page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Audience {
    Nobody,
    #[default]
    Loopback,
    Everyone,
}

impl FromStr for Audience {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "nobody" => Ok(Self::Nobody),
            "loopback" => Ok(Self::Loopback),
            "everyone" => Ok(Self::Everyone),
            _ => Err("give loopback, everyone or nobody"),
        }
    }
}

impl Audience {
    /// The host counts too: any web site can point a name of its own at its visitor's loopback.
    fn refusal(self, client: IpAddr, host: Option<&str>) -> Option<&'static str> {
        match self {
            Self::Nobody => Some("The status page is turned off by --status-page.\n"),
            Self::Loopback if !is_this_machine(client) || !host.is_some_and(names_loopback) => {
                Some(ONLY_LOOPBACK)
            }
            Self::Loopback | Self::Everyone => None,
        }
    }
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// A mesh's sidecar connects from another loopback address, such as Istio's 127.0.0.6.
fn is_this_machine(address: IpAddr) -> bool {
    address.to_canonical() == std::net::Ipv4Addr::LOCALHOST
        || address == std::net::Ipv6Addr::LOCALHOST
}

/// Whether a proxy has passed the request on. A browser sends none of these.
fn is_forwarded(headers: &axum::http::HeaderMap) -> bool {
    const SIGNS: [&str; 7] = [
        "forwarded",
        "via",
        "x-forwarded-",
        "x-real-ip",
        "x-request-id",
        "x-envoy-",
        "l5d-",
    ];
    headers
        .keys()
        .any(|name| SIGNS.iter().any(|sign| name.as_str().starts_with(sign)))
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_loopback)
    })
}

/// Gives the files, zones and objects that are in trouble, and that the engine has never heard of.
pub type Problems = Box<dyn Fn() -> Vec<Row> + Send + Sync>;

/// The row of an object that asks for nothing, though its author may expect it to.
pub fn ignored((object, why): (ObjectRef, String)) -> Row {
    Row::nameless(Grade::Neutral, object.to_string(), "Ignored", why)
}

/// Serves `/` and what it links to. Needs a tokio runtime, and each request's
/// `ConnectInfo<SocketAddr>`.
pub fn router(engine: Engine, problems: Problems, audience: Audience) -> Router {
    replica_router(engine, problems, audience, || None)
}

/// As [`router`], for one of several replicas. While `standby` gives a value, each page leads to
/// the leader's instead.
pub fn replica_router(
    engine: Engine,
    problems: Problems,
    audience: Audience,
    standby: impl Fn() -> Option<Standby> + Send + Sync + 'static,
) -> Router {
    let standby = Arc::new(standby);
    let divert = move |request: Request, next: Next| {
        let standby = standby();
        async move {
            match standby {
                Some(standby) => Html(standby.page()).into_response(),
                None => next.run(request).await,
            }
        }
    };
    Router::new()
        .route("/", get(overview))
        .route("/trace", get(trace))
        .route_layer(middleware::from_fn(divert))
        .route(
            "/style.css",
            get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)),
        )
        .route_layer(middleware::from_fn_with_state(audience, guard))
        .with_state(PageCache::start(engine, problems))
}

async fn guard(
    State(audience): State<Audience>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let host = request
        .headers()
        .get(header::HOST)
        .and_then(|host| host.to_str().ok());
    // Whoever is behind a proxy chooses the host.
    let host = host.filter(|_| !is_forwarded(request.headers()));
    if let Some(refusal) = audience.refusal(client.ip(), host) {
        return (StatusCode::FORBIDDEN, refusal).into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, next.run(request).await).into_response()
}

async fn overview(State(cache): State<Arc<PageCache>>, Query(search): Query<Search>) -> Response {
    render(cache, move |cache| {
        (StatusCode::OK, overview::page(cache, &search))
    })
    .await
}

#[derive(Deserialize)]
struct TraceQuery {
    #[serde(default)]
    name: String,
}

async fn trace(State(cache): State<Arc<PageCache>>, Query(query): Query<TraceQuery>) -> Response {
    render(cache, move |cache| trace::page(cache, query.name.trim())).await
}

/// One page at a time, and off the threads that publish names.
async fn render(
    cache: Arc<PageCache>,
    page: impl FnOnce(&PageCache) -> (StatusCode, String) + Send + 'static,
) -> Response {
    let turn = cache.turn.clone().lock_owned().await;
    let rendered = tokio::task::spawn_blocking(move || {
        let rendered = page(&cache);
        drop(turn);
        cache.forget_later();
        rendered
    });
    match rendered.await {
        Ok((status, page)) => (status, Html(page)).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_clients_of_a_loopback_host_see_the_page_unless_it_is_opened() {
        let admits = |audience: Audience, client: &str, host| {
            audience.refusal(client.parse().unwrap(), host).is_none()
        };
        for (client, host) in [
            ("127.0.0.1", "LOCALHOST:80"),
            ("::1", "[::1]:7979"),
            ("::ffff:127.0.0.1", "127.0.0.1"),
        ] {
            assert!(
                admits(Audience::Loopback, client, Some(host)),
                "{client} {host}"
            );
            assert!(!admits(Audience::Nobody, client, Some(host)));
        }
        for (client, host) in [
            ("192.0.2.1", Some("localhost")),
            ("127.0.0.1", Some("localhost.example.com")),
            ("127.0.0.1", None),
        ] {
            assert!(
                !admits(Audience::Loopback, client, host),
                "{client} {host:?}"
            );
            assert!(admits(Audience::Everyone, client, host));
        }
    }
}
