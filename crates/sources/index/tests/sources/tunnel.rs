//! Opting into a Cloudflare Tunnel, and following the public address.

use zonewright_index::{Access, Config, ListError, Source};

use crate::gateway::{gateway, route};
use crate::service::service;
use crate::world::{NOTHING, Object, World, external_dns, object, published};

fn tunnel(name: &str) -> Object {
    object("cloudflaretunnels", name, "status: {tunnelID: id}")
}

fn cname(name: &str) -> String {
    format!("{name} CNAME id.cfargotunnel.com. external-dns.kubernetes.io/cloudflare-proxied=true")
}

fn origin(path: &str) -> Object {
    object(
        "services",
        path,
        "spec: {ports: [{name: dns, port: 53, protocol: UDP}, {port: 80}, {name: tls, port: 443}]}",
    )
}

fn edge() -> Object {
    gateway("edge")
        .note("tunnel", "main")
        .note("tunnel-origin", "proxy")
}

fn web() -> Object {
    route("web", "{name: edge}", "True")
}

fn world<const N: usize>(objects: [Object; N]) -> World {
    World::start(
        Config::native(),
        [tunnel("main"), origin("proxy")].into_iter().chain(objects),
    )
}

fn ways(world: &World) -> Vec<String> {
    let lines = world.index.exposures().values().flatten().map(|one| {
        let access = match &one.access {
            Access::Carried(target) => format!("{} {}", target.origin.url, target.paths.join(" ")),
            Access::Held => "held".to_owned(),
            Access::Blocked(paths) => format!("blocked {}", paths.join(" ")),
        };
        format!("{} {} {}", one.tunnel.name, one.hostname, access.trim_end())
    });
    lines.collect()
}

#[test]
fn a_service_that_leaves_its_tunnel_asks_for_nothing() {
    let plain = origin("db").note("hostname", "db.test");
    let mut world = world([plain.clone().note("tunnel", "main")]);
    assert_eq!(world.lines(), [cname("db.test")]);
    assert_eq!(ways(&world), ["main db.test http://db.default.svc:80"]);
    assert_eq!(world.apply(plain), ["withdraw db Witnessed"]);
    assert_eq!(ways(&world), NOTHING);
    assert!(!world.watches("cloudflaretunnels"));
}

#[test]
fn a_name_that_would_show_the_origin_without_the_tunnel_is_not_carried() {
    let balancer = service("LoadBalancer").note("tunnel", "main");
    assert_eq!(world([balancer.clone()]).lines(), ["db.test held Invalid"]);
    let both = world([balancer.clone().note("tunnel-hostname", "far.test")]);
    assert_eq!(
        both.lines(),
        ["db.test A 192.0.2.1".into(), cname("far.test")]
    );
    assert_eq!(
        world([edge().note("hostname", "edge.test")]).lines(),
        ["edge.test held Invalid"]
    );
    assert_eq!(
        world([balancer.clone().note("tunnel-hostname", "db.test")]).lines(),
        ["db.test held Invalid"]
    );
    let listener = "[{name: a, protocol: HTTP, port: 80, hostname: edge.test}]";
    for twice in [
        edge().note("tunnel-hostname", "edge.test"),
        edge().with("spec.listeners", listener),
    ] {
        assert_eq!(world([twice.clone()]).lines(), [cname("edge.test")]);
        assert_eq!(
            world([twice.note("hostname", "edge.test")]).lines(),
            ["edge.test held Invalid"]
        );
    }
    assert_eq!(
        published(external_dns(&[Source::Service], |_| ()), [balancer]),
        ["db.test A 192.0.2.1"]
    );
}

#[test]
fn the_annotations_of_cloudflare_operator_are_read_and_ours_win() {
    let notes = [
        ("tunnel", "Enabled"),
        ("tunnel-name", "x"),
        ("hostnames", "a.test"),
        ("port", "443"),
        ("scheme", "HTTPS"),
    ];
    let theirs = notes.iter().fold(origin("db"), |all, (key, value)| {
        all.note(&format!("cloudflare.io/{key}"), value)
    });
    assert_eq!(
        ways(&world([theirs.clone(), tunnel("default-x")])),
        ["default-x a.test https://db.default.svc:443"]
    );
    assert_eq!(
        world([theirs.clone().note("tunnel", "false")]).lines(),
        NOTHING
    );
    assert_eq!(
        world([theirs.note("cloudflare.io/tunnel", "1")]).lines(),
        ["db unlisted Invalid"]
    );
}

#[test]
fn whatever_is_unknown_or_mistyped_holds() {
    let held = |world: &World, cause: &str| {
        assert_eq!(world.lines(), [format!("web.test held {cause}")]);
        assert_eq!(ways(world), ["main web.test held"]);
    };
    held(
        &world([edge(), web(), tunnel("main").with("status", "{}")]),
        "Unreadable",
    );
    held(
        &world([edge().note("tunnel-origin", "absent"), web()]),
        "Unreadable",
    );
    held(&world([edge(), web().with("status", "{}")]), "Unreadable");
    held(
        &world([edge().note("tunnel-origin", "proxy:dns"), web()]),
        "Invalid",
    );
    held(
        &world([edge(), web().note("tunnel-scheme", "unix")]),
        "Invalid",
    );
    let mut broken = world([edge(), web()]);
    broken.set_list_error("cloudflaretunnels", Some(ListError::Absent));
    held(&broken, "Unreadable");
    assert_eq!(
        world([edge().note("tunnel", "Ma in"), web()]).lines(),
        ["edge unlisted Invalid", "web unlisted Invalid"]
    );
}

#[test]
fn a_route_gives_every_path_and_none_that_cloudflared_could_misread() {
    let paths = |rules: &str| ways(&world([edge(), web().with("spec.rules", rules)])).concat();
    let whole = "main web.test http://proxy.default.svc:80";
    let two =
        "[{matches: [{path: {value: /a/}}]}, {matches: [{path: {type: Exact, value: /b.c}}]}]";
    assert_eq!(paths(two), format!(r"{whole} ^/a(/|$) ^/b\.c$"));
    for wide in [
        "{path: {value: /}}",
        "{method: GET}",
        "{path: {type: RegularExpression, value: '(?<'}}",
    ] {
        assert_eq!(
            paths(&format!("[{{matches: [{{path: {{value: /a}}}}, {wide}]}}]")),
            whole
        );
    }
}

#[test]
fn only_the_gateway_chooses_the_tunnel_and_its_origin() {
    let own_ideas = world([edge(), origin("db"), web().note("tunnel-origin", "db")]);
    assert_eq!(
        ways(&own_ideas),
        ["main web.test http://proxy.default.svc:80"]
    );
    assert_eq!(
        world([edge(), web().note("tunnel", "other")]).lines(),
        ["web unlisted Invalid"]
    );
    let opted_out = world([edge(), web().note("tunnel", "false")]);
    assert_eq!(opted_out.lines(), NOTHING);
    assert_eq!(ways(&opted_out), ["main web.test blocked"]);
    assert_eq!(
        world([
            gateway("edge"),
            web().note("tunnel", "main").note("publish", "true")
        ])
        .lines(),
        NOTHING
    );

    let status = "conditions: [{type: Accepted, status: 'True'}]";
    let two_parents = web()
        .with("spec.parentRefs", "[{name: open}, {name: edge}]")
        .with(
            "status.parents",
            &format!(
                "[{{parentRef: {{name: open}}, {status}}}, {{parentRef: {{name: edge}}, {status}}}]"
            ),
        );
    assert_eq!(
        world([edge(), gateway("open").note("publish", "true"), two_parents]).lines(),
        [cname("web.test")]
    );
}

#[test]
fn an_origin_is_found_by_its_label_and_elsewhere_needs_a_grant() {
    let listeners = "[{name: a, protocol: HTTP, port: 80}, {name: b, protocol: HTTPS, port: 443}]";
    let labelled = origin("made").label("gateway.networking.k8s.io/gateway-name", "edge");
    let found = world([
        gateway("edge")
            .note("tunnel", "main")
            .with("spec.listeners", listeners),
        labelled,
        web(),
    ]);
    assert_eq!(ways(&found), ["main web.test https://made.default.svc:443"]);

    let mut world = world([
        edge().note("tunnel-origin", "envoy/proxy"),
        origin("envoy/proxy"),
        web(),
    ]);
    let grant = |namespace: &str| {
        let from =
            format!("{{group: gateway.networking.k8s.io, kind: Gateway, namespace: {namespace}}}");
        object(
            "referencegrants",
            "envoy/edge",
            &format!("spec: {{from: [{from}], to: [{{group: '', kind: Service}}]}}"),
        )
    };
    world.apply(grant("other"));
    assert_eq!(ways(&world), ["main web.test held"]);
    world.apply(grant("default"));
    assert_eq!(ways(&world), ["main web.test http://proxy.envoy.svc:80"]);
}

#[test]
fn the_public_address_is_looked_up_only_while_a_record_asks() {
    let record = |fields: &str| {
        object(
            "dnsrecords",
            "home",
            &format!("spec: {{records: [{{name: a.test, {fields}}}]}}"),
        )
    };
    let mut world = World::start(Config::native(), [record("type: A, values: [192.0.2.1]")]);
    assert_eq!(world.index.address_lookups().count(), 0);
    world.apply(record("type: AAAA, publicAddress: {}"));
    assert_eq!(world.lines(), ["a.test held Unreadable"]);
    let lookup = world.index.address_lookups().next().unwrap().0.clone();
    assert!(lookup.is_ipv6 && lookup.urls.len() == 3);
    world
        .index
        .found_address(&lookup, Ok("2001:db8::1".parse().unwrap()));
    world.flush();
    assert_eq!(world.lines(), ["a.test AAAA 2001:db8::1"]);
    for wrong in [
        "type: TXT, publicAddress: {}",
        "type: A, values: [192.0.2.1], publicAddress: {}",
    ] {
        world.apply(record(wrong));
        assert_eq!(world.lines(), ["a.test held Invalid"]);
        assert_eq!(world.index.address_lookups().count(), 0);
    }
}
