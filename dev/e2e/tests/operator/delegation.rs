//! A delegation stays for as long as anything below it does.

use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::{FaultProxy, Port, dns, eventually_eq, stays, until};

use crate::rig::{A_WHILE, HOME, Rig, Site, assert_mentions, ready_message, records};

/// Longer than an inferred delete waits for others.
const LONG_ENOUGH: std::time::Duration = A_WHILE.saturating_mul(2);

/// The spec of a DNSZone for `lab.$`, delegated in `main`.
fn child(more: Value) -> Value {
    let mut spec = json!({"domainName": "lab.$", "parentRef": {"name": "main"}, "create": true, "nameServers": ["ns.example.net"]});
    spec.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    spec
}

/// The types that the parent holds, without marks.
async fn cut(site: &Site<'_>) -> Vec<String> {
    let lines = site.rig.pdns.records_without_marks(&site.domain).await;
    let mut types: Vec<_> = lines
        .iter()
        .map(|line| line.split(' ').nth(2).unwrap().to_owned())
        .collect();
    types.sort();
    types
}

/// A site whose DNSZone `lab` is delegated and holds the DNSRecord `www`.
async fn delegated<'a>(rig: &'a Rig, name: &str, zone: Value, record: Value) -> Site<'a> {
    let site = rig.site(name).await;
    site.zone("lab", child(zone)).await;
    site.wait_for("DNSZone", "lab", |zone| {
        zone["status"]["nameServers"].is_array()
    })
    .await;
    site.put("DNSRecord", "www", record).await;
    site.ready("DNSRecord", "www").await;
    site.ready("DNSZone", "lab").await;
    site
}

fn www() -> Value {
    json!({"records": records(&["www.lab.$ A 192.0.2.1"])})
}

async fn below(site: &Site<'_>) -> Vec<String> {
    site.rig
        .pdns
        .records_without_marks(&site.fill("lab.$"))
        .await
}

#[tokio::test]
async fn what_is_retained_stays_reachable_across_a_restart() {
    let rig = &Rig::start().await;
    let signed = json!({"deletionPolicy": "Retain", "dnssec": true, "nameServers": ["www.lab.$"]});
    let mut retained = www();
    retained["deletionPolicy"] = "Retain".into();
    let (zone, record, abandoned, forced) = tokio::join!(
        delegated(rig, "zone", signed, www()),
        delegated(
            rig,
            "record",
            json!({"deletionPolicy": "DeleteZone"}),
            retained
        ),
        delegated(rig, "abandoned", json!({}), www()),
        delegated(rig, "forced", json!({"deletionPolicy": "Retain"}), www()),
    );
    zone.remove("DNSZone", "lab").await;
    record.remove("DNSRecord", "www").await;
    record.remove("DNSZone", "lab").await;
    abandoned
        .annotate("DNSZone", "lab", "abandon", "true")
        .await;
    let before = abandoned.stored().await;
    abandoned.remove("DNSZone", "lab").await;
    until(
        "the mark says so",
        || abandoned.stored(),
        |now| *now != before,
    )
    .await;
    rig.stop().await;
    forced.force_away("DNSZone", "lab").await;
    rig.resume().await;

    let keeps = async |site: &Site<'_>, types: &[&str]| {
        stays(
            &format!("the delegation in {}", site.domain),
            LONG_ENOUGH,
            || cut(site),
            types,
        )
        .await;
        assert_eq!(below(site).await.len(), 1);
    };
    tokio::join!(
        keeps(&zone, &["A", "DS", "NS"]),
        keeps(&record, &["NS"]),
        keeps(&abandoned, &["NS"]),
        keeps(&forced, &["NS"])
    );

    // Retain speaks of deleting the DNSZone, not of editing it.
    forced
        .zone("lab", child(json!({"deletionPolicy": "Retain"})))
        .await;
    forced.ready("DNSZone", "lab").await;
    forced
        .patch("DNSZone", "lab", json!({"spec": {"parentRef": null}}))
        .await;
    forced.emptied().await;
}

#[tokio::test]
async fn what_the_brake_holds_stays_reachable() {
    let rig = &Rig::start().await;
    let names = json!({"zoneRef": {"name": "lab"}, "records": records(&["ns.lab.$ A 192.0.2.53", "www.lab.$ A 192.0.2.1"])});
    let site = delegated(rig, "braked", json!({"nameServers": ["ns.lab.$"]}), names).await;
    site.delete("DNSZone", "lab").await;
    site.reads("DNSZone", "lab", "DeletesWaiting").await;
    rig.restart().await;
    stays(
        "the delegation and its glue",
        LONG_ENOUGH,
        || cut(&site),
        ["A", "NS"],
    )
    .await;
    assert_eq!(below(&site).await.len(), 2);
    site.approve("lab").await;
    site.gone("DNSZone", "lab").await;
    assert_eq!(site.stored().await, [""; 0]);
    assert_eq!(below(&site).await, [""; 0]);
}

#[tokio::test]
async fn retain_wins_over_the_braked_deletes_of_an_import() {
    let rig = &Rig::start().await;
    let site = rig
        .site_with(
            "imported",
            &rig.pdns.url(),
            json!({"deletionPolicy": "Retain"}),
        )
        .await;
    for line in ["$. 300 MX 10 mail.example.net.", "www.$. 300 A 192.0.2.1"] {
        site.put_by_hand(line).await;
    }
    let before = site.stored().await;
    let wanted = records(&["$ MX 10 mail.example.net.", "www.$ A 192.0.2.1"]);
    site.put(
        "DNSRecord",
        "all",
        json!({"adopt": true, "records": wanted}),
    )
    .await;
    site.ready("DNSRecord", "all").await;
    site.delete("DNSRecord", "all").await;
    site.reads("DNSZone", "main", "DeletesWaiting").await;
    site.remove("DNSZone", "main").await;
    site.gone("DNSRecord", "all").await;
    assert_eq!(rig.pdns.records_without_marks(&site.domain).await, before);
}

#[tokio::test]
async fn a_renamed_dnszone_keeps_the_delegation() {
    let rig = &Rig::start().await;
    let rename = async |name: &str, parent: Value| {
        let site = delegated(rig, name, json!({"deletionPolicy": "DeleteZone"}), www()).await;
        site.zone("renamed", child(json!({"parentRef": parent})))
            .await;
        site.ready("DNSZone", "renamed").await;
        let state = || async { (cut(&site).await, below(&site).await.len()) };
        let watch = stays(
            "the delegation and the name",
            LONG_ENOUGH,
            state,
            (vec!["NS".to_owned()], 1),
        );
        tokio::join!(site.remove("DNSZone", "lab"), watch);
        site
    };
    let (heir, silent) = tokio::join!(
        rename("heir", json!({"name": "main"})),
        rename("silent", Value::Null)
    );
    rig.restart().await;
    stays(
        "the delegation that nobody asks for",
        LONG_ENOUGH,
        || cut(&silent),
        ["NS"],
    )
    .await;
    heir.remove("DNSRecord", "www").await;
    heir.remove("DNSZone", "renamed").await;
    assert_eq!(heir.stored().await, [""; 0]);
}

#[tokio::test]
async fn an_observed_zone_leaves_its_parent_as_it_is() {
    let rig = &Rig::start().await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig.site_with("observed", &proxy.url(), json!({})).await;
    rig.pdns.create_zone(&site.fill("lab.$")).await;
    site.zone("lab", child(json!({"observeOnly": true}))).await;
    let zone = site.reads("DNSZone", "lab", "Observing").await;
    assert_eq!(
        condition(&zone, "DelegationProgrammed")["status"],
        "Unknown"
    );
    stays("the writes", A_WHILE, || async { proxy.writes() }, 0).await;

    site.zone("lab", child(json!({}))).await;
    site.reads("DNSZone", "lab", "Ready").await;
    proxy.reset();
    site.zone("lab", child(json!({"observeOnly": true, "defaultTTL": 7})))
        .await;
    site.reads("DNSZone", "lab", "Observing").await;
    site.patch("DNSZone", "lab", json!({"spec": {"parentRef": null}}))
        .await;
    rig.restart().await;
    stays("the writes", LONG_ENOUGH, || async { proxy.writes() }, 0).await;
    site.remove("DNSZone", "lab").await;
    rig.restart().await;
    stays("the delegation", LONG_ENOUGH, || cut(&site), ["NS"]).await;
}

#[tokio::test]
async fn a_retained_builtin_zone_is_served_until_another_dnszone_has_it() {
    let rig = &Rig::without_operator().await;
    let port = Port::reserve();
    rig.launch(rig.command().arg(format!("--dns-address={port}")))
        .await;
    let site = rig.site_in(HOME, "builtin");
    site.put("DNSProvider", "builtin", json!({"builtin": {}}))
        .await;
    let spec =
        json!({"domainName": "$", "providerRef": {"name": "builtin"}, "deletionPolicy": "Retain"});
    site.put("DNSZone", "old", spec.clone()).await;
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.ready("DNSRecord", "www").await;
    site.delete("DNSZone", "old").await;
    assert_mentions(
        &ready_message(&site.reads("DNSZone", "old", "CleanupBlocked").await),
        &["built-in", "retains"],
    );
    let answers = || dns::answers(port.address(), "www.builtin.example", "A");
    assert_eq!(answers().await, ["192.0.2.1"]);
    let rename = async {
        site.put("DNSZone", "new", spec).await;
        site.gone("DNSZone", "old").await;
    };
    tokio::join!(
        rename,
        stays("the name", LONG_ENOUGH, answers, ["192.0.2.1"])
    );
    site.remove("DNSRecord", "www").await;
    site.remove("DNSZone", "new").await;
    let soa = || async {
        dns::query(port.address(), "builtin.example", "SOA")
            .await
            .unwrap()
            .answers
            .len()
    };
    eventually_eq("the zone is no longer served", soa, 0).await;
}
