use serde_json::json;
use zonewright_testkit::{Program, Scratch, tool};

use crate::{QUICKSTART, Serve, object, program, record, zone};

const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";

fn ingress(name: &str) -> String {
    object(
        "networking.k8s.io/v1",
        "Ingress",
        &format!("name: {name}"),
        &format!("rules: [{{host: {name}.example.com}}]"),
    )
}

#[tokio::test]
async fn the_quickstart_answers_the_dig_that_it_suggests() {
    let serve = Serve::of(QUICKSTART).await;
    let hint = serve.process.wait_for_log("Try: dig").await;
    let dig = Program::new(tool("dig"))
        .args(["-r", "+short"])
        .args(hint.split(' ').skip(2));
    assert_eq!(dig.run().await.success(), "192.0.2.10\n");
    for (name, kind, expected) in [
        ("example.com", "AAAA", "2001:db8::10"),
        ("example.com", "MX", "10 mail.example.com."),
        ("shop.example.com", "A", "192.0.2.20"),
        ("pr-7.preview.example.com", "A", "192.0.2.20"),
        ("store.example.com", "CNAME", "shop.example.com."),
        ("db.example.com", "A", "192.0.2.30"),
        ("api.example.com", "A", "192.0.2.40"),
    ] {
        assert_eq!(serve.answers(name, kind).await, [expected], "{name}");
    }
    let table = serve.process.stdout();
    assert!(table.contains("\nNames: 9 Programmed\n") && !table.contains("Ignored"));
    assert!(!serve.process.log().contains("WARN") && !serve.process.log().contains('\x1b'));
}

#[tokio::test]
async fn a_list_from_kubectl_is_read_from_stdin_with_its_status() {
    let item = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": "live", "namespace": "shop"},
        "spec": {"rules": [{"host": "live.example.com"}]},
        "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}},
    });
    let files = Scratch::new();
    let more = files.write(
        "more",
        zone("example", "domainName: example.com") + &ingress("new"),
    );
    let list = format!(
        "{:#}",
        json!({"apiVersion": "v1", "items": [item], "kind": "List"})
    );
    let flags = ["-f", "-", "--load-balancer=192.0.2.9,2001:db8::9"];
    let serve = Serve::start(
        program()
            .args(flags)
            .path_flag("--filename", more)
            .stdin(list),
    )
    .await;
    assert_eq!(serve.answers("live.example.com", "A").await, ["192.0.2.1"]);
    assert_eq!(serve.answers("new.example.com", "A").await, ["192.0.2.9"]);
    assert_eq!(
        serve.answers("new.example.com", "AAAA").await,
        ["2001:db8::9"]
    );
}

#[tokio::test]
async fn routes_without_a_status_attach_where_they_are_admitted() {
    let admitted = "allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {kubernetes.io/metadata.name: shop}}}}";
    let listeners = format!("listeners: [{{name: http, protocol: HTTP, port: 80, {admitted}}}]");
    let route = |name: &str, namespace: &str, parent: &str| {
        let spec = format!(
            "parentRefs: [{{{parent}, namespace: default}}], hostnames: [{name}.example.com]"
        );
        object(
            GATEWAY_API,
            "HTTPRoute",
            &format!("name: {name}, namespace: {namespace}"),
            &spec,
        )
    };
    let gateway = format!(
        "addresses: [{{value: 192.0.2.1}}], allowedListeners: {{namespaces: {{from: Same}}}}, {listeners}"
    );
    let manifests = [
        object(GATEWAY_API, "Gateway", "name: edge, annotations: {zonewright.dev/publish: 'true'}", &gateway),
        object(GATEWAY_API, "ListenerSet", "name: extra", &format!("parentRef: {{name: edge}}, {listeners}")),
        route("direct", "shop", "name: edge"),
        route("through-set", "shop", "kind: ListenerSet, name: extra"),
        route("stranger", "other", "name: edge"),
        route("rejected", "shop", "name: edge"),
        "status: {parents: [{parentRef: {name: edge, namespace: default}, conditions: [{type: Accepted, status: 'False', reason: NoMatchingParent}]}]}\n".into(),
    ];
    let (serve, _files) = Serve::with_records(&manifests.concat()).await;
    assert_eq!(
        serve.answers("direct.example.com", "A").await,
        ["192.0.2.1"]
    );
    assert_eq!(
        serve.answers("through-set.example.com", "A").await,
        ["192.0.2.1"]
    );
    serve
        .shows(&[
            "Ignored",
            "HTTPRoute other/stranger",
            "no listener that admits it",
        ])
        .await;
    serve
        .shows(&["Ignored", "HTTPRoute shop/rejected", "has rejected it"])
        .await;
}

#[tokio::test]
async fn the_table_says_why_a_name_is_not_answered() {
    let manifests = [
        record("name: fine", "fine.example.com", "A", "192.0.2.1"),
        record(
            "name: rival, namespace: other",
            "fine.example.com",
            "A",
            "192.0.2.2",
        ),
        record("name: alias", "example.com", "ALIAS", "lb.example.net"),
        record("name: escape", "\"a\\e[2J.example.com\"", "A", "192.0.2.1"),
        ingress("waiting"),
        object(
            "zonewright.dev/v1alpha1",
            "DNSRecord",
            "name: typo",
            "record: []",
        ),
        object("zonewright.dev/v1alpha1", "DNSRecords", "name: plural", ""),
        object("v1", "Service", "name: bystander", ""),
    ];
    let (serve, _files) = Serve::with_records(&manifests.concat()).await;
    for row in [
        &["fine.example.com", "Conflict", "other/rival"][..],
        &["example.com", "Refused", "never recurses"],
        &["Invalid", "default/escape"],
        &[
            "waiting.example.com",
            "Pending",
            "gives no address",
            "--load-balancer",
        ],
        &["Invalid", "default/typo", "record"],
        &["Ignored", "reads no DNSRecords"],
    ] {
        serve.shows(row).await;
    }
    assert!(!serve.process.stdout().contains("bystander") && !serve.process.log().contains('\x1b'));
    assert_eq!(serve.answers("fine.example.com", "A").await, ["192.0.2.1"]);
}
