use std::fs;

use zonewright_testkit::{Scratch, eventually_eq};

use crate::{Serve, object, program, record, zone};

#[tokio::test]
async fn answers_follow_edits_and_outlive_broken_files() {
    let www = |address| record("name: www", "www.example.com", "A", address);
    let api = record("name: api", "api.example.com", "CNAME", "www.example.com");
    let (serve, files) = Serve::with_records(&(www("192.0.2.1") + &api)).await;
    files.write("records.yaml", www("192.0.2.2") + &api);
    serve.wait_for("www.example.com", "A", &["192.0.2.2"]).await;
    serve
        .shows(&[
            "www.example.com",
            "Programmed",
            "DNSRecord default/www",
            "A 192.0.2.2",
        ])
        .await;

    for (broken, report) in [
        (
            www("192.0.2.3") + "---\nkind: DNSRecord\nspec: [",
            "records.yaml:8: this is not valid YAML",
        ),
        (String::new(), "records.yaml:1: the file is empty"),
        (
            www("192.0.2.2") + &api[..40],
            "records.yaml:7: this object has no kind",
        ),
        (
            www("192.0.2.2") + &api.replace("DNSRecord", "DnsRecord"),
            "serve reads no DnsRecord",
        ),
        (
            www("192.0.2.256") + &api,
            "\"192.0.2.256\" is not a valid A value",
        ),
    ] {
        files.write("records.yaml", broken);
        serve.process.wait_for_log(report).await;
        assert_eq!(
            serve.answers("www.example.com", "A").await,
            ["192.0.2.2"],
            "{report}"
        );
        assert_eq!(
            serve.answers("api.example.com", "CNAME").await,
            ["www.example.com."],
            "{report}"
        );
    }

    files.write("records.yaml", www("192.0.2.4"));
    serve.shows(&["Withdrawn", "DNSRecord default/api"]).await;
    assert_eq!(serve.code("api.example.com").await, "NXDomain");
    assert_eq!(serve.answers("www.example.com", "A").await, ["192.0.2.4"]);
    fs::remove_file(files.path().join("records.yaml")).unwrap();
    eventually_eq(
        "the name goes with its file",
        || serve.code("www.example.com"),
        "NXDomain",
    )
    .await;
}

#[tokio::test]
async fn zones_come_change_and_go() {
    let lab = record("name: lab", "host.lab.example.com", "A", "192.0.2.1");
    let (serve, files) =
        Serve::with_records(&(lab + &record("name: org", "example.org", "A", "192.0.2.2"))).await;
    serve.shows(&["example.org", "NoMatchingZone"]).await;
    assert_eq!(serve.code("example.org").await, "Refused");

    let org = |more: &str| zone("org", &format!("domainName: example.org{more}"));
    files.write(
        "org.yaml",
        org(", nameServers: [ns.example.net], providerRef: {name: route53}, dnssec: true"),
    );
    serve.shows(&["example.org", "Programmed"]).await;
    serve.process.wait_for_log("serves the zone unsigned").await;
    assert_eq!(
        serve.answers("example.org", "NS").await,
        ["ns.example.net."]
    );

    files.write("org.yaml", org(", nameServer: []"));
    serve
        .process
        .wait_for_log("org.yaml:2: DNSZone default/org: spec.nameServer: unknown field")
        .await;
    assert_eq!(serve.answers("example.org", "A").await, ["192.0.2.2"]);
    eventually_eq(
        "both are counted",
        || serve.process.metric("zonewright_manifest_problems", &[]),
        Some(2.0),
    )
    .await;

    files.write("org.yaml", org(""));
    serve
        .wait_for("example.org", "NS", &["ns.example.org."])
        .await;
    files.write("org.yaml", zone("lab", "domainName: lab.example.com"));
    serve
        .wait_for("lab.example.com", "NS", &["ns.lab.example.com."])
        .await;
    assert_eq!(
        serve.answers("host.lab.example.com", "A").await,
        ["192.0.2.1"]
    );
    assert_eq!(serve.code("example.org").await, "Refused");

    fs::remove_file(files.path().join("org.yaml")).unwrap();
    serve.wait_for("lab.example.com", "NS", &[]).await;
    serve
        .wait_for("host.lab.example.com", "A", &["192.0.2.1"])
        .await;
}

#[tokio::test]
async fn one_view_of_a_domain_is_served() {
    let files = Scratch::new();
    let manifests = [
        zone("inside", "domainName: example.com, view: internal"),
        zone("outside", "domainName: example.com"),
        record(
            "name: inside, annotations: {zonewright.dev/view: internal}",
            "www.example.com",
            "A",
            "10.0.0.1",
        ),
        record("name: outside", "www.example.com", "A", "192.0.2.1"),
    ];
    let path = files.write("all.yaml", manifests.concat());
    let outside = Serve::of(&path).await;
    assert_eq!(outside.answers("www.example.com", "A").await, ["192.0.2.1"]);
    outside
        .shows(&["DNSRecord default/inside", "pass --view internal"])
        .await;
    let inside = Serve::start(
        program()
            .path_flag("--filename", path)
            .arg("--view=internal"),
    )
    .await;
    assert_eq!(inside.answers("www.example.com", "A").await, ["10.0.0.1"]);
}

#[tokio::test]
async fn a_name_that_is_held_at_the_start_is_not_denied() {
    let (serve, files) =
        Serve::with_records(&record("name: www", "www.example.com", "A", "192.0.2.256")).await;
    assert_eq!(serve.code("www.example.com").await, "ServFail");
    assert_eq!(serve.code("other.example.com").await, "NXDomain");
    files.write(
        "records.yaml",
        record("name: www", "other.example.com", "A", "192.0.2.1"),
    );
    eventually_eq(
        "nothing asks for it",
        || serve.code("www.example.com"),
        "NXDomain",
    )
    .await;
}

#[tokio::test]
async fn deleting_a_gateway_stops_at_the_brake_until_it_is_approved() {
    let api = "gateway.networking.k8s.io/v1";
    let route = |host| {
        let spec = format!("parentRefs: [{{name: edge}}], hostnames: [{host}.example.com]");
        object(api, "HTTPRoute", &format!("name: {host}"), &spec)
    };
    let edge = "gatewayClassName: edge, addresses: [{value: 192.0.2.1}], listeners: [{name: web, protocol: HTTP, port: 80}]";
    let gateway = object(
        api,
        "Gateway",
        "name: edge, annotations: {zonewright.dev/publish: \"true\"}",
        edge,
    );
    let (serve, files) = Serve::with_records(&(route("a") + &route("b") + &gateway)).await;
    files.write("records.yaml", route("a") + &route("b"));
    let line = serve
        .process
        .wait_for_log("zonewright.dev/approve-deletes=")
        .await;
    assert_eq!(serve.answers("a.example.com", "A").await, ["192.0.2.1"]);

    let digest = &line.split("approve-deletes=").nth(1).unwrap()[..12];
    let metadata =
        format!("name: example, annotations: {{zonewright.dev/approve-deletes: \"{digest}\"}}");
    files.write(
        "zone.yaml",
        object(
            "zonewright.dev/v1alpha1",
            "DNSZone",
            &metadata,
            "domainName: example.com",
        ),
    );
    eventually_eq(
        "the approved delete is done",
        || serve.code("a.example.com"),
        "NXDomain",
    )
    .await;
}
