//! The Gateway API: Gateways, ListenerSets and the five kinds of route.

mod acceptance;
mod listener;
mod parent;
mod route;
mod tunnel;

use zonewright_core::Kind;

use super::Feed;
use crate::{Config, Source};

pub(super) const GROUP: &str = "gateway.networking.k8s.io";
pub(super) const VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha3", "v1alpha2"];

const fn kind(name: &'static str, source: Source, resource: &'static str) -> Kind {
    Kind {
        id: name,
        name,
        group: GROUP,
        source: source.as_str(),
        resource: Some(resource),
    }
}

// Istio's Gateways have the resource label `gateway`.
static GATEWAY: Kind = kind("Gateway", Source::Gateway, "k8sgateway");
static LISTENER_SET: Kind = kind("ListenerSet", Source::Gateway, "listenerset");
static ROUTES: [(Source, Kind, &str); 5] = [
    (
        Source::HttpRoute,
        kind("HTTPRoute", Source::HttpRoute, "httproute"),
        "httproutes",
    ),
    (
        Source::GrpcRoute,
        kind("GRPCRoute", Source::GrpcRoute, "grpcroute"),
        "grpcroutes",
    ),
    (
        Source::TlsRoute,
        kind("TLSRoute", Source::TlsRoute, "tlsroute"),
        "tlsroutes",
    ),
    (
        Source::TcpRoute,
        kind("TCPRoute", Source::TcpRoute, "tcproute"),
        "tcproutes",
    ),
    (
        Source::UdpRoute,
        kind("UDPRoute", Source::UdpRoute, "udproute"),
        "udproutes",
    ),
];

pub(super) const READERS: &[Source] = &[
    Source::Gateway,
    Source::HttpRoute,
    Source::GrpcRoute,
    Source::TlsRoute,
    Source::TcpRoute,
    Source::UdpRoute,
];

pub(super) fn kinds() -> impl Iterator<Item = &'static Kind> {
    ROUTES
        .iter()
        .map(|(_, kind, _)| kind)
        .chain([&GATEWAY, &LISTENER_SET])
}

pub(super) fn feeds(config: &Config) -> impl Iterator<Item = Feed> {
    let gateways = Feed::of(&GATEWAY, VERSIONS, "gateways")
        .asks(Source::Gateway, &GATEWAY, parent::read_gateway)
        .refers(READERS, parent::gateway);
    let sets = Feed::of(&LISTENER_SET, VERSIONS, "listenersets")
        .asks(Source::Gateway, &LISTENER_SET, parent::read_listener_set)
        .refers(READERS, parent::listener_set);
    let routes = ROUTES.iter().map(|(source, kind, plural)| {
        Feed::of(kind, VERSIONS, plural).asks(*source, kind, route::read)
    });
    routes
        .chain([gateways])
        .chain(config.gateway_listener_sets.then_some(sets))
}
