//! Gateways, ListenerSets and routes.

use zonewright_index::{Config, Idle, Source};

use crate::world::{NOTHING, Object, World, external_dns, object, published};

const WEB: &str = "web.test A 192.0.2.1";

pub fn gateway(path: &str) -> Object {
    object(
        "gateways",
        path,
        "spec: {listeners: [{name: http, protocol: HTTP, port: 80}]}, status: {addresses: [{value: 192.0.2.1}]}",
    )
}

/// `status` is True, Unknown, or the reason of a refusal.
fn accepted(status: &str) -> String {
    let (status, reason) = if ["True", "Unknown"].contains(&status) {
        (status, "Any")
    } else {
        ("False", status)
    };
    format!(
        "conditions: [{{type: Accepted, status: '{status}', reason: {reason}, observedGeneration: 2}}]"
    )
}

pub fn route(path: &str, parent: &str, status: &str) -> Object {
    let status = format!(
        "status: {{parents: [{{parentRef: {parent}, {}}}]}}",
        accepted(status)
    );
    object(
        "httproutes",
        path,
        &format!("spec: {{hostnames: [web.test], parentRefs: [{parent}]}}, {status}"),
    )
}

fn web() -> Object {
    route("web", "{name: edge}", "True")
}

fn listening(listeners: &str) -> Object {
    gateway("edge").with("spec.listeners", listeners)
}

fn routes(change: impl FnOnce(&mut Config)) -> Config {
    external_dns(
        &[
            Source::HttpRoute,
            Source::GrpcRoute,
            Source::TlsRoute,
            Source::TcpRoute,
            Source::UdpRoute,
        ],
        change,
    )
}

fn plain<const N: usize>(objects: [Object; N]) -> Vec<String> {
    published(routes(|_| ()), objects)
}

#[test]
fn a_route_without_an_answer_holds_and_one_that_is_cut_off_asks_for_nothing() {
    let held = ["web.test held NoAddress"];
    assert_eq!(plain([gateway("edge"), web()]), [WEB]);
    assert_eq!(plain([gateway("edge"), web().with("status", "{}")]), held);
    assert_eq!(
        plain([gateway("edge"), route("web", "{name: edge}", "Unknown")]),
        held
    );
    assert_eq!(plain([gateway("edge").with("status", "{}"), web()]), held);
    assert_eq!(
        plain([
            gateway("edge"),
            gateway("new"),
            web().with("spec.parentRefs", "[{name: new}]")
        ]),
        held
    );
    assert_eq!(
        plain([gateway("edge").with("spec.listeners", "3"), web()]),
        ["web unlisted Unreadable"]
    );
    for (route, reason) in [
        (
            route("web", "{name: edge}", "NoMatchingParent"),
            "Gateway default/edge has rejected it",
        ),
        (web().with("spec.parentRefs", "[]"), "it has no parentRefs"),
        (
            route("web", "{name: gone}", "True"),
            "Gateway default/gone is gone",
        ),
        (
            route("web", "{name: edge, kind: Service, group: ''}", "True"),
            "its parent is a Service",
        ),
        (
            route("web", "{name: edge, port: 81}", "True"),
            "no listener",
        ),
    ] {
        let world = World::start(routes(|_| ()), [gateway("edge"), route.clone()]);
        assert!(
            world.told.is_empty() && world.why_idle(&route).to_string().starts_with(reason),
            "{reason}"
        );
    }
}

#[test]
fn only_a_current_verdict_that_it_is_not_attached_withdraws_a_route() {
    let judged = |reason, generation| {
        route("web", "{name: edge}", reason).with("metadata.generation", generation)
    };
    let mut world = World::start(routes(|_| ()), [gateway("edge"), judged("True", "2")]);
    for reason in ["NoReadyListeners", "UnsupportedValue", "Pending"] {
        world.apply(judged(reason, "2"));
        assert_eq!(world.lines(), ["web.test held NoAddress"], "{reason}");
        assert_eq!(
            format!("{:?}", world.desired("web").intents).contains(reason),
            reason != "Pending"
        );
    }
    for reason in [
        "NotAllowedByListeners",
        "NoMatchingListenerHostname",
        "NoMatchingParent",
    ] {
        assert_eq!(
            world.apply(judged(reason, "2")),
            ["withdraw web Inferred"],
            "{reason}"
        );
        world.apply(judged(reason, "3"));
        assert_eq!(world.lines(), ["web.test held NoAddress"], "{reason}");
    }
}

#[test]
fn parents_unite_and_one_without_an_address_does_not_freeze_the_rest() {
    let parents = ["edge", "second", "blank"]
        .map(|name| format!("{{parentRef: {{name: {name}}}, {}}}", accepted("True")));
    let route = web().with(
        "spec.parentRefs",
        "[{name: edge}, {name: second}, {name: blank}]",
    );
    let route = route
        .with("status.parents", &format!("[{}]", parents.join(",")))
        .note("target", "192.0.2.99");
    let objects = [
        gateway("edge"),
        gateway("second").note("target", "192.0.2.2"),
        gateway("blank").with("status", "{}"),
        route,
    ];
    assert_eq!(plain(objects), ["web.test A 192.0.2.1, 192.0.2.2"]);
}

#[test]
fn the_narrower_of_the_routes_and_the_listeners_names_is_published() {
    let edge = listening(
        "[{name: a, protocol: HTTP, hostname: '*.a.test'}, {name: b, protocol: HTTPS, hostname: x.b.test}]",
    );
    let names = |route| {
        plain([edge.clone(), route])
            .iter()
            .map(|line| line.replace(" A 192.0.2.1", ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        names(web().with(
            "spec.hostnames",
            "[a.test, x.y.a.test, '*.b.test', _x.a.test]"
        )),
        ["x.b.test", "x.y.a.test"]
    );
    let bare = web()
        .with("spec.hostnames", "[]")
        .note("hostname", "n.a.test, other.test");
    assert_eq!(names(bare.clone()), ["*.a.test", "n.a.test", "x.b.test"]);
    assert_eq!(
        names(
            bare.clone()
                .note("gateway-hostname-source", "annotation-only")
        ),
        ["n.a.test"]
    );
    assert_eq!(
        names(bare.note("gateway-hostname-source", "defined-hosts-only")),
        NOTHING
    );

    let moved = route("web", "{name: edge, sectionName: a}", "True")
        .with("spec", "{parentRefs: [{name: edge, sectionName: b}]}");
    assert_eq!(names(moved), ["x.b.test held NoAddress"]);
}

#[test]
fn each_kind_of_route_takes_its_own_protocols() {
    let listeners = ["HTTP", "HTTPS", "TLS", "TCP", "UDP"]
        .map(|name| format!("{{protocol: {name}, hostname: {name}}}"));
    let edge = listening(&format!("[{}]", listeners.join(",")));
    for (resource, names) in [
        ("grpcroutes", "http https"),
        ("tlsroutes", "tls"),
        ("tcproutes", "tcp tls"),
        ("udproutes", "udp"),
    ] {
        let lines = plain([
            edge.clone(),
            Object {
                resource,
                ..web().with("spec.hostnames", "[]")
            },
        ]);
        assert_eq!(lines.join(" ").replace(" A 192.0.2.1", ""), names);
    }
}

#[test]
fn a_listener_admits_the_namespaces_and_kinds_that_it_names() {
    let guest = route("shop/web", "{name: edge, namespace: default}", "True");
    let allowing =
        |allowed: &str| listening(&format!("[{{protocol: HTTP, allowedRoutes: {allowed}}}]"));
    assert_eq!(plain([gateway("edge"), guest.clone()]), NOTHING);
    assert_eq!(
        plain([
            allowing("{namespaces: {from: All}, kinds: [{kind: HTTPRoute}]}"),
            guest.clone()
        ]),
        [WEB]
    );
    assert_eq!(
        plain([
            allowing("{namespaces: {from: All}, kinds: [{kind: GRPCRoute}]}"),
            guest.clone()
        ]),
        NOTHING
    );
    assert_eq!(
        plain([allowing("{namespaces: {from: all}}"), guest.clone()]),
        ["web unlisted Invalid"]
    );

    let selective = allowing("{namespaces: {from: Selector, selector: {matchLabels: {dns: ok}}}}");
    let mut world = World::start(routes(|_| ()), [selective, guest]);
    assert_eq!(world.lines(), ["web unlisted Unreadable"]);
    world.apply(object("namespaces", "shop", "").label("dns", "ok"));
    assert_eq!(world.lines(), [WEB]);
    assert_eq!(
        world.apply(object("namespaces", "shop", "")),
        ["withdraw web Inferred"]
    );
}

#[test]
fn flags_narrow_the_gateways() {
    let with = |change: fn(&mut Config)| {
        published(routes(change), [gateway("edge").label("a", "b"), web()])
    };
    assert_eq!(
        with(|config| config.gateway_name = Some("other".into())),
        NOTHING
    );
    assert_eq!(
        with(|config| config.gateway_namespace = Some("other".into())),
        NOTHING
    );
    assert_eq!(
        with(|config| config.gateway_label_filter = "a=c".parse().unwrap()),
        NOTHING
    );
    assert_eq!(
        with(|config| config.gateway_label_filter = "a=b".parse().unwrap()),
        [WEB]
    );
}

fn listener_set(status: &str) -> Object {
    let spec = "spec: {parentRef: {name: edge}, listeners: [{name: a, protocol: HTTP, hostname: web.test}]}";
    object(
        "listenersets",
        "more",
        &format!(
            "{spec}, status: {{{}, listeners: [{{name: a, {}}}]}}",
            accepted("True"),
            accepted(status)
        ),
    )
}

#[test]
fn a_listener_set_must_be_allowed_and_accepted() {
    let open = gateway("edge").with("spec.allowedListeners", "{namespaces: {from: Same}}");
    let route = route("web", "{name: more, kind: ListenerSet}", "True");
    let with = |edge: &Object, set| {
        published(
            routes(|config| config.gateway_listener_sets = true),
            [edge.clone(), set, route.clone()],
        )
    };
    assert_eq!(with(&open, listener_set("True")), [WEB]);
    assert_eq!(
        with(
            &open.clone().note("target", "a.test"),
            listener_set("True").note("target", "b.test")
        ),
        ["web.test CNAME b.test."]
    );
    assert_eq!(
        with(&open, listener_set("True").with("status", "{}")),
        ["web.test held NoAddress"]
    );
    assert_eq!(
        with(&open, listener_set("HostnameConflict")),
        ["web.test held NoAddress"]
    );
    let judged = |reason| listener_set("True").with("status", &format!("{{{}}}", accepted(reason)));
    assert_eq!(
        with(&open, judged("ListenersNotValid")),
        ["web.test held NoAddress"]
    );
    assert_eq!(with(&open, judged("NoMatchingParent")), NOTHING);
    let named = judged("ParentNotAccepted").note("hostname", "more.test");
    assert_eq!(
        published(Config::native(), [open.clone(), named]),
        ["more.test held NoAddress"]
    );
    assert_eq!(with(&gateway("edge"), listener_set("True")), NOTHING);
    assert_eq!(plain([open.clone(), listener_set("True"), route]), NOTHING);
    assert_eq!(
        published(
            Config::native(),
            [open.note("publish", "true"), listener_set("True")]
        ),
        [WEB]
    );
}

#[test]
fn natively_a_gateway_asks_for_its_annotation_and_if_told_for_its_listeners() {
    let edge = listening("[{protocol: HTTP, hostname: web.test}, {protocol: TCP}]");
    let mut world = World::start(Config::native(), [edge.clone()]);
    assert!(matches!(world.why_idle(&edge), Idle::NotOptedIn(_)));
    world.apply(edge.clone().note("hostname", "edge.test"));
    assert_eq!(world.lines(), ["edge.test A 192.0.2.1"]);
    world.apply(edge.note("publish", "true"));
    assert_eq!(world.lines(), [WEB]);
    assert_eq!(
        world.apply(gateway("edge").note("publish", "true")),
        ["withdraw edge Witnessed"]
    );
}

#[test]
fn natively_a_route_must_be_opted_in_and_inherits_key_by_key() {
    let native = |edge: &Object, route| published(Config::native(), [edge.clone(), route]);
    assert_eq!(native(&gateway("edge"), web()), NOTHING);
    assert_eq!(
        native(&gateway("edge"), web().note("publish", "true")),
        [WEB]
    );
    let edge = gateway("edge")
        .note("publish", "true")
        .note("ttl", "60")
        .note("aws-weight", "1")
        .note("view", "lan");
    assert_eq!(native(&edge, web().note("publish", "false")), NOTHING);
    assert_eq!(native(&edge.clone().deleting(), web()), NOTHING);
    assert_eq!(plain([edge.clone(), web()]), [WEB]);

    let mut world = World::start(
        Config::native(),
        [edge, web().note("ttl", "5").note("target", "192.0.2.5")],
    );
    assert_eq!(world.lines(), ["web.test A 192.0.2.5 ttl=5 aws/weight=1"]);
    assert_eq!(world.desired("web").zones.as_ref().unwrap().views, ["lan"]);
    assert_eq!(
        world.apply(gateway("edge").note("publish", "false")),
        ["withdraw web Inferred"]
    );
}

#[test]
fn a_private_gateways_address_never_shows_in_another_gateways_view() {
    let route = web()
        .with("spec.parentRefs", "[{name: edge}, {name: lan}]")
        .note("publish", "true");
    assert_eq!(
        published(
            Config::native(),
            [gateway("edge"), gateway("lan").note("view", "lan"), route]
        ),
        ["web unlisted Invalid"]
    );
}

#[test]
fn only_real_addresses_of_accepted_listeners_are_published() {
    let held = ["web.test held NoAddress"];
    for address in [
        "{value: 0.0.0.0}",
        "{value: '::'}",
        "{type: NamedAddress, value: my-address}",
    ] {
        assert_eq!(
            plain([
                gateway("edge").with("status.addresses", &format!("[{address}]")),
                web()
            ]),
            held
        );
    }
    let refused = format!("[{{name: http, {}}}]", accepted("PortUnavailable"));
    assert_eq!(
        plain([gateway("edge").with("status.listeners", &refused), web()]),
        held
    );
}
