//! One bad grant, object or busy server harms only itself.

use serde_json::json;
use zonewright_testkit::stays;

use crate::rig::{A_WHILE, HOME, Rig, assert_mentions, ready_message};

scenarios! {
    Rig = Rig::start();
    a_bad_grant_is_off_alone_and_deletes_nothing,
    an_object_too_large_to_copy_still_gets_its_status,
}

async fn a_bad_grant_is_off_alone_and_deletes_nothing(rig: &Rig) {
    let admin = rig.site_in(HOME, "granted");
    rig.pdns.create_zone(&admin.domain).await;
    admin.provider("main", &rig.pdns.url()).await;
    let grants = |name: &str| json!({"allowedNamespaces": [{"from": "All", "names": ["www.$"]}, {"from": "All", "names": [name]}]});
    admin.zone("granted", grants("pay.$")).await;
    rig.kube.create_namespace("team").await;
    let team = rig.site_in("team", "granted");
    team.record("pay", &["pay.$ A 192.0.2.1"]).await;
    team.ready("DNSRecord", "pay").await;

    admin.zone("granted", grants("pay.*.$")).await;
    assert_mentions(
        &ready_message(&admin.reads("DNSZone", "granted", "Invalid").await),
        &["allowedNamespaces[1].names"],
    );
    team.record("www", &["www.$ A 192.0.2.2"]).await;
    team.ready("DNSRecord", "www").await;
    team.wait_for("DNSRecord", "pay", |record| {
        record.to_string().contains("is off until")
    })
    .await;
    stays("the name", A_WHILE, || team.dig("pay.$"), ["192.0.2.1"]).await;
}

async fn an_object_too_large_to_copy_still_gets_its_status(rig: &Rig) {
    let site = rig.bare_site("large").await;
    let rules: Vec<_> = (0..1000)
        .map(|at| json!({"host": format!("h{at}.nowhere.example")}))
        .collect();
    let addresses: Vec<_> = (1..=150)
        .map(|at| json!({"ip": format!("198.51.100.{at}")}))
        .collect();
    let ingress = json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "big"},
        "spec": {"rules": rules}, "status": {"loadBalancer": {"ingress": addresses}}});
    site.apply(&ingress.to_string()).await;
    site.reads(
        "DNSRecord",
        &site.derived("Ingress", "big").await,
        "NotApplicable",
    )
    .await;
}
