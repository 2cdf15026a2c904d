//! Signatures go only when no resolver can still have a DS record.

use serde_json::{Value, json};
use zonewright_testkit::{Fault, FaultProxy, eventually_eq, stays};

use crate::rig::{A_WHILE, Rig, Site, ready_message, text};

/// A site with the signed DNSZone `lab`, below its own zone.
async fn signed<'a>(rig: &'a Rig, name: &str, url: &str, mut spec: Value) -> Site<'a> {
    let site = rig.site_with(name, url, json!({})).await;
    let own = json!({"domainName": "lab.$", "create": true, "nameServers": ["ns.example.net"], "dnssec": true});
    spec.as_object_mut()
        .unwrap()
        .extend(own.as_object().unwrap().clone());
    site.zone("lab", spec).await;
    site.ready("DNSZone", "lab").await;
    site
}

async fn is_signed(site: &Site<'_>) -> bool {
    let zone = site
        .rig
        .pdns
        .call("GET", &site.fill("/zones/lab.$."), None)
        .await;
    zone.body["dnssec"] == true
}

async fn says(site: &Site<'_>, name: &str, words: &str) -> Value {
    site.wait_for("DNSZone", name, |zone| ready_message(zone).contains(words))
        .await
}

/// Makes it seem that the DS records went long ago.
async fn let_the_ttl_pass(site: &Site<'_>) {
    let status = json!({"dsAbsentSince": "2001-01-01T00:00:00Z"});
    site.rig
        .kube
        .patch_status("DNSZone", &site.path("lab"), status)
        .await;
}

#[tokio::test]
async fn signatures_wait_for_a_registrars_ds_across_a_restart() {
    let rig = &Rig::start().await;
    let site = signed(rig, "registered", &rig.pdns.url(), json!({})).await;
    let ds = text(&site.ready("DNSZone", "lab").await["status"]["ds"][0]);
    let set = |kind: &str, value: &str| json!({"name": site.fill("lab.$."), "type": kind, "ttl": 3600, "changetype": "REPLACE", "records": [{"content": value}]});
    let cut = json!({"rrsets": [set("NS", "ns.example.net."), set("DS", &ds)]});
    assert_eq!(
        rig.pdns
            .call("PATCH", &site.fill("/zones/$."), Some(cut))
            .await
            .status,
        204
    );
    site.patch("DNSZone", "lab", json!({"spec": {"dnssec": false}}))
        .await;
    says(&site, "lab", "remove them at the registrar").await;
    assert!(is_signed(&site).await);

    rig.pdns
        .remove_from(&site.domain, &site.fill("lab.$"), "DS")
        .await;
    let since =
        says(&site, "lab", "resolvers may remember").await["status"]["dsAbsentSince"].take();
    assert!(since.is_string());
    rig.restart().await;
    let state = || async {
        (
            is_signed(&site).await,
            site.get("DNSZone", "lab").await.unwrap()["status"]["dsAbsentSince"].take(),
        )
    };
    stays(
        "the signatures, and the start of the wait",
        A_WHILE,
        state,
        (true, since),
    )
    .await;
    rig.stop().await;
    let_the_ttl_pass(&site).await;
    rig.resume().await;
    eventually_eq("the signatures go", || is_signed(&site), false).await;
    assert!(site.ready("DNSZone", "lab").await["status"]["ds"].is_null());
}

#[tokio::test]
async fn only_a_look_up_that_works_lets_signatures_go() {
    let rig = &Rig::start().await;
    let never_delegated = signed(rig, "alone", &rig.pdns.url(), json!({})).await;
    // The resolver knows nothing above this one.
    let top = rig
        .site_with("top", &rig.pdns.url(), json!({"dnssec": true}))
        .await;
    never_delegated
        .patch("DNSZone", "lab", json!({"spec": {"dnssec": false}}))
        .await;
    top.patch("DNSZone", "main", json!({"spec": {"dnssec": false}}))
        .await;
    eventually_eq("the signatures go", || is_signed(&never_delegated), false).await;
    says(&top, "main", "cannot be looked up").await;
    assert_eq!(rig.pdns.zone(&top.domain).await["dnssec"], true);
}

#[tokio::test]
async fn a_signed_zone_is_deleted_only_after_its_ds_has_expired() {
    let rig = &Rig::start().await;
    let spec = json!({"parentRef": {"name": "main"}, "deletionPolicy": "DeleteZone"});
    let site = signed(rig, "doomed", &rig.pdns.url(), spec).await;
    site.delete("DNSZone", "lab").await;
    says(&site, "lab", "gone for 3600 s").await;
    rig.restart().await;
    let state = || async { (is_signed(&site).await, site.stored().await.len()) };
    stays("the keys, and the withdrawal", A_WHILE, state, (true, 0)).await;
    let_the_ttl_pass(&site).await;
    site.gone("DNSZone", "lab").await;
    assert_eq!(rig.pdns.zones().await, ["doomed.example."]);
}

#[tokio::test]
async fn a_ds_outlasts_a_description_that_lacks_it() {
    let rig = &Rig::start().await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = signed(
        rig,
        "partial",
        &proxy.url(),
        json!({"parentRef": {"name": "main"}}),
    )
    .await;
    let has_ds = || async { site.stored().await.iter().any(|line| line.contains(" DS ")) };
    for (fault, ttl) in [
        (Fault::Status(503), 60),
        (Fault::Reply(200, "[]".into()), 61),
    ] {
        proxy.inject(move |call| call.path.ends_with("/cryptokeys").then(|| fault.clone()));
        site.patch(
            "DNSZone",
            "lab",
            json!({"spec": {"dnssec": null, "defaultTTL": ttl}}),
        )
        .await;
        rig.restart().await;
        stays("the DS", 2 * A_WHILE, has_ds, true).await;
    }
    // Once the keys are seen to be gone, it would only make the zone bogus.
    proxy.heal();
    assert_eq!(
        rig.pdns
            .call(
                "PUT",
                &site.fill("/zones/lab.$."),
                Some(json!({"dnssec": false}))
            )
            .await
            .status,
        204
    );
    site.patch("DNSZone", "lab", json!({"spec": {"defaultTTL": 62}}))
        .await;
    eventually_eq("the DS goes", has_ds, false).await;
}
