//! The rules that the API server enforces for us.

use serde_json::{Value, json};

use crate::rig::{Rig, assert_mentions};

pub async fn the_api_server_refuses_what_cannot_work(rig: &Rig) {
    rig.kube.create_namespace("schema").await;
    let apply = async |kind: &str, name: &str, spec: Value| {
        let metadata = json!({"name": name, "namespace": "schema"});
        let object = json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec});
        rig.kube.try_apply(&object).await
    };
    let zone = |field: &str, value: Value| {
        let mut spec = json!({"domainName": "schema.example", "providerRef": {"name": "none"}});
        spec[field] = value;
        spec
    };
    let powerdns = |url: &str| json!({"url": url, "apiKeySecretRef": {"name": "a", "key": "b"}});
    let record = |kind: &str, values: Value| json!({"records": [{"name": "a.example", "type": kind, "values": values}]});
    apply("DNSZone", "old", zone("create", false.into()))
        .await
        .unwrap();
    apply("DNSRecord", "old", json!({})).await.unwrap();
    for (kind, name, spec, words) in [
        ("DNSProvider", "new", json!({}), "exactly one of"),
        (
            "DNSProvider",
            "new",
            json!({"builtin": {}, "powerdns": powerdns("http://pdns")}),
            "exactly one of",
        ),
        (
            "DNSProvider",
            "new",
            json!({"powerdns": powerdns("pdns:8081")}),
            "must start with http",
        ),
        (
            "DNSZone",
            "new",
            json!({"domainName": "schema.example"}),
            "providerRef",
        ),
        (
            "DNSZone",
            "new",
            zone("allowedNamespaces", json!([{"from": "Selector"}])),
            "give a selector",
        ),
        (
            "DNSZone",
            "new",
            zone("externalDNS", json!({"txtPrefix": "a", "txtSuffix": "b"})),
            "not both",
        ),
        (
            "DNSZone",
            "new",
            zone("deletionPolicy", "Keep".into()),
            "Retain",
        ),
        (
            "DNSZone",
            "old",
            zone("domainName", "other.example".into()),
            "cannot be changed",
        ),
        (
            "DNSZone",
            "old",
            zone("providerRef", json!({"name": "other"})),
            "cannot be changed",
        ),
        (
            "DNSRecord",
            "new",
            record("SOA", json!(["x"])),
            "type in body should match",
        ),
        ("DNSRecord", "new", record("A", json!([])), "at least 1"),
        (
            "DNSRecord",
            "old",
            json!({"source": {"kind": "Ingress", "name": "web"}}),
            "cannot be added",
        ),
    ] {
        assert_mentions(&apply(kind, name, spec).await.expect_err(words), &[words]);
    }
}
