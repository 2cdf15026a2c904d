//! What a namespace may do, and what it may not.

use serde_json::json;
use zonewright_testkit::FaultProxy;

use crate::rig::{HOME, Rig, assert_mentions, ready_message, records};

pub async fn grants_bound_what_tenants_publish(rig: &Rig) {
    let admin = rig.site_in(HOME, "shared");
    rig.pdns.create_zone(&admin.domain).await;
    admin.provider("main", &rig.pdns.url()).await;
    let selector = json!({"matchLabels": {"dns": "shared"}});
    admin
        .zone(
            "shared",
            json!({"allowedNamespaces": [{"from": "Selector", "selector": selector}]}),
        )
        .await;
    admin.put_by_hand("legacy.$. 60 A 192.0.2.9").await;
    let first = rig.site_in("first", "shared");
    let second = rig.site_in("second", "shared");
    let admit = |namespace| {
        rig.kube.patch(
            "Namespace",
            namespace,
            json!({"metadata": {"labels": {"dns": "shared"}}}),
        )
    };
    for tenant in [&first, &second] {
        rig.kube.create_namespace(&tenant.namespace).await;
        tenant.record("www", &["www.$ A 192.0.2.1"]).await;
        tenant.hostname_reads("www", "www.$", "NotAllowed").await;
    }
    admit("first").await;
    first.ready("DNSRecord", "www").await;
    admit("second").await;
    second.hostname_reads("www", "www.$", "Conflict").await;

    let beyond = records(&[
        "$ MX 10 mail.example.net",
        "_acme-challenge.$ CNAME x.example.net",
        "legacy.$ A 192.0.2.1",
    ]);
    first
        .put(
            "DNSRecord",
            "beyond",
            json!({"adopt": true, "records": beyond}),
        )
        .await;
    for (hostname, reason) in [
        ("$", "NotAllowed"),
        ("_acme-challenge.$", "NotAllowed"),
        ("legacy.$", "Conflict"),
    ] {
        first.hostname_reads("beyond", hostname, reason).await;
    }
    first
        .zone(
            "sub",
            json!({"domainName": "sub.$", "create": true, "nameServers": ["ns.example.net"],
        "parentRef": {"name": "shared", "namespace": HOME}}),
        )
        .await;
    first.provider("main", &rig.pdns.url()).await;
    assert_mentions(
        &ready_message(&first.reads("DNSZone", "sub", "NotAllowed").await),
        &["delegation", "NS"],
    );
    let published = [
        "legacy.shared.example. 60 A 192.0.2.9",
        "www.shared.example. 300 A 192.0.2.1",
    ];
    assert_eq!(
        rig.pdns.records_without_marks("shared.example").await,
        published
    );

    first.delete("DNSRecord", "www").await;
    second.ready("DNSRecord", "www").await;
}

pub async fn a_tenants_zone_serves_only_its_own_namespace(rig: &Rig) {
    let tenant = rig.site("tenant").await;
    tenant
        .zone("main", json!({"allowedNamespaces": [{"from": "All"}]}))
        .await;
    assert_mentions(
        &ready_message(&tenant.reads("DNSZone", "main", "NotAllowed").await),
        &["allowedNamespaces"],
    );
    rig.kube.create_namespace("neighbour").await;
    let neighbour = rig.site_in("neighbour", "tenant");
    neighbour.record("www", &["www.$ A 192.0.2.1"]).await;
    neighbour
        .hostname_reads("www", "www.$", "NoMatchingZone")
        .await;
    assert_eq!(tenant.stored().await, [""; 0]);
    tenant
        .put("DNSProvider", "builtin", json!({"builtin": {}}))
        .await;
    tenant.reads("DNSProvider", "builtin", "NotAllowed").await;
}

#[tokio::test]
async fn tenants_reach_no_loopback_address_unless_allowed() {
    let rig = &Rig::without_operator().await;
    rig.launch(rig.strict_command(&rig.user.kubeconfig)).await;
    let site = rig.bare_site("guarded").await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    site.provider("main", &proxy.url()).await;
    site.zone("main", json!({})).await;
    for kind in ["DNSProvider", "DNSZone"] {
        site.wait_for(kind, "main", |object| {
            ready_message(object).contains("--allow-egress")
        })
        .await;
    }
    assert!(proxy.calls().is_empty());
    let admin = rig.site_in(HOME, "shared");
    rig.pdns.create_zone(&admin.domain).await;
    admin.provider("main", &rig.pdns.url()).await;
    admin.zone("shared", json!({})).await;
    admin.record("own", &["own.$ A 192.0.2.5"]).await;
    admin.ready("DNSRecord", "own").await;
}
