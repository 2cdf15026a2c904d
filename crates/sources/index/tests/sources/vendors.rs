//! The kinds of ingress controllers and meshes. Each asks alike in both modes.

use zonewright_index::{Config, Mode, Source};

use crate::service::service;
use crate::world::{BALANCER, NOTHING, Object, external_dns, ingress, object, published};

const WEB: [&str; 1] = ["web.test A 192.0.2.1"];
const HELD: [&str; 1] = ["web.test held NoAddress"];

fn with_flags(source: Source, change: impl FnOnce(&mut Config), objects: &[Object]) -> Vec<String> {
    let config = external_dns(&[source], change);
    let lines = published(config.clone(), objects.to_vec());
    assert_eq!(
        published(
            Config {
                mode: Mode::Native,
                ..config
            },
            objects.to_vec()
        ),
        lines
    );
    lines
}

fn read(source: Source, objects: &[Object]) -> Vec<String> {
    with_flags(source, |_| (), objects)
}

#[test]
fn contour_kong_and_skipper_point_their_hosts_at_their_status() {
    let skipper = "status: {loadBalancer: {routegroup: [{ip: 192.0.2.1}]}}";
    for (source, resource, spec, status) in [
        (
            Source::Contour,
            "httpproxies",
            "virtualhost: {fqdn: web.test}",
            BALANCER,
        ),
        (
            Source::Kong,
            "tcpingresses",
            "rules: [{host: web.test}, {port: 1}]",
            BALANCER,
        ),
        (Source::Skipper, "routegroups", "hosts: [web.test]", skipper),
    ] {
        let object = object(resource, "a", &format!("spec: {{{spec}}}, {status}"));
        assert_eq!(read(source, &[object.clone().with("status", "{}")]), HELD);
        assert_eq!(
            read(source, &[object.note("hostname", "a.test")]),
            ["a.test A 192.0.2.1", WEB[0]]
        );
    }
}

#[test]
fn an_openshift_route_follows_the_router_that_admitted_it() {
    let entry = |router: &str, status: &str| {
        let conditions = format!("conditions: [{{type: Admitted, status: '{status}'}}]");
        format!(
            "{{host: web.test, routerName: {router}, routerCanonicalHostname: {router}.test, {conditions}}}"
        )
    };
    let new = object("routes", "a", "spec: {host: web.test}");
    let route = [new.clone().with(
        "status.ingress",
        &format!(
            "[{}, {}, {}]",
            entry("x", "False"),
            entry("w", "True"),
            entry("z", "True")
        ),
    )];
    let by = |router: &str| {
        with_flags(
            Source::OpenShift,
            |config| config.openshift_router_name = Some(router.into()),
            &route,
        )
    };
    assert_eq!(read(Source::OpenShift, &route), ["web.test CNAME w.test."]);
    assert_eq!(by("z"), ["web.test CNAME z.test."]);
    assert_eq!(by("x"), HELD);
    assert_eq!(by("other"), NOTHING);
    assert_eq!(
        read(Source::OpenShift, &[new.note("target", "lb.test")]),
        HELD
    );
}

#[test]
fn an_ambassador_host_points_at_the_service_that_it_names() {
    let host = object("hosts", "shop/a", "spec: {hostname: web.test}");
    let front = service("LoadBalancer");
    assert_eq!(
        read(Source::Ambassador, &[host.clone(), front.clone()]),
        NOTHING
    );
    for (reference, lines) in [
        ("db", WEB),
        ("db.default", WEB),
        ("default/db", WEB),
        ("shop/db", HELD),
    ] {
        let objects = [
            host.clone()
                .raw_note("external-dns.ambassador-service", reference),
            front.clone(),
        ];
        assert_eq!(
            with_flags(
                Source::Ambassador,
                |config| config.namespace = Some("shop".into()),
                &objects
            ),
            lines
        );
    }
}

#[test]
fn an_f5_server_waits_for_its_status_address() {
    for (source, resource) in [
        (Source::F5VirtualServer, "virtualservers"),
        (Source::F5TransportServer, "transportservers"),
    ] {
        let server = object(
            resource,
            "a",
            "spec: {host: web.test}, status: {vsAddress: 192.0.2.1}",
        );
        assert_eq!(read(source, std::slice::from_ref(&server)), WEB);
        let fixed = server.with("spec.virtualServerAddress", "192.0.2.2");
        assert_eq!(
            read(source, std::slice::from_ref(&fixed)),
            ["web.test A 192.0.2.2"]
        );
        assert_eq!(
            read(
                source,
                &[fixed
                    .with("status.vsAddress", "None")
                    .note("target", "192.0.2.3")]
            ),
            HELD
        );
    }
}

#[test]
fn a_traefik_route_needs_a_target() {
    let rule = "Host(`a.test`, `b.test`) && Path(`/c`) || HostSNI(`*`) || HostRegexp(`d.test`) || HostHeader( `e.test` )";
    let route = object(
        "ingressroutes.traefik.io",
        "a",
        &format!("spec: {{routes: [{{match: '{rule}'}}]}}"),
    );
    assert_eq!(read(Source::Traefik, std::slice::from_ref(&route)), NOTHING);
    let route = route.note("target", "lb.test");
    let lines = ["a", "b", "e"].map(|label| format!("{label}.test CNAME lb.test."));
    assert_eq!(read(Source::Traefik, std::slice::from_ref(&route)), lines);
    let legacy = [Object {
        resource: "ingressroutetcps.traefik.containo.us",
        ..route
    }];
    assert_eq!(read(Source::Traefik, &legacy), NOTHING);
    assert_eq!(
        with_flags(
            Source::Traefik,
            |config| config.traefik_enable_legacy = true,
            &legacy
        ),
        lines
    );
}

fn istio_gateway(hosts: &str) -> Object {
    object(
        "gateways.networking.istio.io",
        "edge",
        &format!("spec: {{selector: {{app: db}}, servers: [{{hosts: {hosts}}}]}}"),
    )
}

#[test]
fn an_istio_gateway_points_at_its_ingress_or_at_the_services_of_its_pods() {
    let other = service("LoadBalancer")
        .with("metadata.name", "x")
        .with("spec", "{externalIPs: [192.0.2.9]}");
    let front =
        ingress("shop/front", "").with("status.loadBalancer.ingress", "[{hostname: lb.test}]");
    let with = |gateway| {
        read(
            Source::IstioGateway,
            &[
                gateway,
                service("LoadBalancer"),
                other.clone(),
                front.clone(),
            ],
        )
    };
    let gateway = istio_gateway("['*', ./web.test]");
    assert_eq!(with(gateway.clone()), WEB);
    assert_eq!(
        with(gateway.clone().note("ingress", "shop/front")),
        ["web.test CNAME lb.test."]
    );
    assert_eq!(with(gateway.clone().note("ingress", "front")), HELD);
    assert_eq!(
        with(gateway.note("ingress", "a/b/c")),
        ["web.test held Invalid"]
    );
}

#[test]
fn a_virtual_service_asks_for_the_hosts_that_its_gateways_serve() {
    let spec = "spec: {hosts: [web.test, other.example], gateways: [mesh, default/edge, gone]}";
    let virtual_service = object("virtualservices.networking.istio.io", "shop/a", spec);
    let with = |hosts, object: &Object| {
        read(
            Source::IstioVirtualService,
            &[
                istio_gateway(hosts),
                object.clone(),
                service("LoadBalancer"),
            ],
        )
    };
    assert_eq!(with("['*.test']", &virtual_service), WEB);
    assert_eq!(with("[shop/web.test, './*']", &virtual_service), WEB);
    assert_eq!(
        with("['*']", &virtual_service.with("spec.exportTo", "['.']")),
        NOTHING
    );
}

#[test]
fn a_gloo_proxy_takes_settings_and_targets_from_its_origins() {
    let origin = |kind: &str| {
        format!(
            "metadataStatic: {{sources: [{{resourceKind: '*v1.{kind}', resourceRef: {{name: a, namespace: default}}}}]}}"
        )
    };
    let host = format!(
        "{{domains: [web.test, 'web.test:80', '*'], {}}}",
        origin("VirtualService")
    );
    let plain = format!("httpListener: {{virtualHosts: [{host}]}}");
    let aggregate = format!(
        "aggregateListener: {{httpFilterChains: [{{virtualHostRefs: [h]}}], httpResources: {{virtualHosts: {{h: {host}}}}}}}"
    );
    let with = |path: &str, listener: &str, gateway: Object| {
        let proxy = object(
            "proxies",
            path,
            &format!(
                "spec: {{listeners: [{{{listener}, {}}}]}}",
                origin("Gateway")
            ),
        );
        let settings = object("virtualservices.gateway.solo.io", "a", "").note("ttl", "5");
        let front = ingress("front", "").with("status.loadBalancer.ingress", "[{ip: 192.0.2.2}]");
        read(
            Source::Gloo,
            &[
                proxy,
                gateway,
                settings,
                front,
                service("LoadBalancer").with("metadata.namespace", "gloo-system"),
            ],
        )
    };
    let gateway = object("gateways.gateway.solo.io", "a", "");
    assert_eq!(
        with("gloo-system/db", &plain, gateway.clone()),
        ["web.test A 192.0.2.1 ttl=5"]
    );
    assert_eq!(
        with(
            "gloo-system/db",
            &aggregate,
            gateway.clone().note("ingress", "front")
        ),
        ["web.test A 192.0.2.2 ttl=5"]
    );
    assert_eq!(with("shop/db", &plain, gateway), NOTHING);
}
