//! Whatever is deleted, in whatever order, nothing hangs and nothing is left behind.

use futures::future::join_all;
use serde_json::{Value, json};
use zonewright_testkit::{Fault, FaultProxy, PowerDns, eventually_eq, stays, until};

use crate::rig::{A_WHILE, Rig, Site, assert_mentions, ready_message, text};

scenarios! {
    Rig = Rig::start();
    a_namespace_goes_with_everything_in_it,
    a_finalizer_waits_for_the_provider,
    a_record_that_never_reached_a_provider_goes_at_once,
    a_retained_zone_keeps_its_records,
    a_retained_zone_waits_for_records_that_were_deleted_first,
    a_zone_is_deleted_only_if_it_is_ours_alone,
    the_brake_stops_a_zones_deletion_until_it_is_approved,
    a_secret_is_kept_for_as_long_as_any_provider_needs_it,
}

const KINDS: [&str; 4] = ["Secret", "DNSProvider", "DNSZone", "DNSRecord"];

fn orders<'a>(kinds: &[&'a str]) -> Vec<Vec<&'a str>> {
    if kinds.is_empty() {
        return vec![Vec::new()];
    }
    let ending_in = |last: &&'a str| {
        let others: Vec<_> = kinds.iter().copied().filter(|kind| kind != last).collect();
        orders(&others)
            .into_iter()
            .map(|order| [order, vec![*last]].concat())
            .collect::<Vec<_>>()
    };
    kinds.iter().flat_map(ending_in).collect()
}

/// A site whose DNSRecord, also called `main`, is published.
async fn published<'a>(rig: &'a Rig, name: &str, url: &str, spec: Value) -> Site<'a> {
    let site = rig.site_with(name, url, spec).await;
    site.record("main", &["www.$ A 192.0.2.1"]).await;
    site.ready("DNSRecord", "main").await;
    for kind in KINDS {
        site.wait_for(kind, "main", |object| {
            object["metadata"]["finalizers"].is_array()
        })
        .await;
    }
    site
}

/// Waits for what must follow from these deletes, and checks what must not.
async fn check_after(site: &Site<'_>, deleted: &[&str]) {
    let has_zone = !deleted.contains(&"DNSZone");
    let has_record = !deleted.contains(&"DNSRecord");
    for kind in deleted {
        if has_zone && matches!(*kind, "Secret" | "DNSProvider") {
            assert!(
                site.get(kind, "main").await.is_some(),
                "{kind} of {} went while a zone needs it",
                site.domain
            );
        } else {
            site.gone(kind, "main").await;
        }
    }
    // The finalizers are gone, so the provider must be clean already.
    assert_eq!(
        site.stored().await.len(),
        if has_zone && has_record { 2 } else { 0 },
        "{deleted:?}"
    );
    if has_record && !has_zone {
        site.hostname_reads("main", "www.$", "NoMatchingZone").await;
    }
}

#[tokio::test]
async fn every_order_of_deletion_ends_clean() {
    let rig = &Rig::start().await;
    let orders = orders(&KINDS);
    let url = rig.pdns.url();
    assert_eq!(orders.len(), 24);
    let sites = join_all(
        (0..24).map(async |at| published(rig, &format!("order-{at}"), &url, json!({})).await),
    )
    .await;
    let cases: Vec<_> = sites.iter().zip(&orders).collect();
    for step in 0..KINDS.len() {
        let delete = || {
            join_all(
                cases
                    .iter()
                    .map(|(site, order)| site.delete(order[step], "main")),
            )
        };
        // In turn, the operator is stopped in mid-work, and finds the deletes when it starts.
        if step % 2 == 0 {
            delete().await;
            rig.restart().await;
        } else {
            rig.stop().await;
            delete().await;
            rig.resume().await;
        }
        join_all(
            cases
                .iter()
                .map(|(site, order)| check_after(site, &order[..=step])),
        )
        .await;
    }
}

#[tokio::test]
async fn only_the_removal_of_their_crd_brings_deleted_records_to_the_brake() {
    let rig = &Rig::start().await;
    let watched = many_names(rig, "watched").await;
    let lingering = many_names(rig, "lingering").await;
    // Somebody else's finalizer keeps the removal under way across a restart.
    let finalizers = json!([zonewright_api::CLEANUP_FINALIZER, "example.net/other"]);
    lingering
        .patch(
            "DNSRecord",
            "many",
            json!({"metadata": {"finalizers": finalizers}}),
        )
        .await;
    rig.kube
        .delete("CustomResourceDefinition", "dnsrecords.zonewright.dev")
        .await;
    watched.gone("DNSRecord", "many").await;
    let is_released =
        |record: &Value| record["metadata"]["finalizers"] == json!(["example.net/other"]);
    lingering.wait_for("DNSRecord", "many", is_released).await;
    for site in [&watched, &lingering] {
        assert_eq!(
            site.reads("DNSZone", "main", "DeletesWaiting").await["status"]["waitingDeletes"]["count"],
            12
        );
    }

    rig.restart().await;
    let records = || async {
        (
            watched.dig("host0.$").await.len(),
            lingering.dig("host11.$").await.len(),
        )
    };
    stays("the braked records", A_WHILE, records, (1, 1)).await;
    lingering
        .patch(
            "DNSRecord",
            "many",
            json!({"metadata": {"finalizers": null}}),
        )
        .await;
    rig.kube
        .wait_until_gone("CustomResourceDefinition", "dnsrecords.zonewright.dev")
        .await;
    assert_eq!(records().await, (1, 1));
}

/// A site whose DNSRecord `many` has more names than the brake lets pass.
async fn many_names<'a>(rig: &'a Rig, name: &str) -> Site<'a> {
    let site = rig.site(name).await;
    let lines: Vec<_> = (0..12)
        .map(|at| format!("host{at}.$ A 192.0.2.1"))
        .collect();
    site.record(
        "many",
        &lines.iter().map(String::as_str).collect::<Vec<_>>(),
    )
    .await;
    site.ready("DNSRecord", "many").await;
    site.wait_for("DNSRecord", "many", |record| {
        record["metadata"]["finalizers"].is_array()
    })
    .await;
    site
}

#[tokio::test]
async fn a_failed_discovery_only_delays_a_delete() {
    let rig = &Rig::start().await;
    let site = many_names(rig, "undiscovered").await;
    let mut binding = rig
        .kube
        .get("ClusterRoleBinding", "system:discovery")
        .await
        .unwrap();
    binding["metadata"] = json!({"name": "system:discovery"});
    rig.kube.delete_json(&binding).await;
    let discover = || async {
        let as_the_operator = [
            "--as",
            &rig.user.name,
            "get",
            "--raw",
            "/apis/zonewright.dev/v1alpha1",
        ];
        rig.kube.kubectl().args(as_the_operator).run().await.stderr
    };
    until("discovery is refused", discover, |said| {
        said.contains("Forbidden")
    })
    .await;

    site.delete("DNSRecord", "many").await;
    rig.operator().wait_for_log("cannot read dnsrecords").await;
    let state = || async {
        (
            site.get("DNSRecord", "many").await.is_some(),
            site.stored().await.len(),
        )
    };
    stays(
        "the object, its records and their marks",
        A_WHILE,
        state,
        (true, 24),
    )
    .await;
    rig.kube.apply_json(&binding).await;
    site.gone("DNSRecord", "many").await;
    assert_eq!(site.stored().await, [""; 0]);
}

async fn a_namespace_goes_with_everything_in_it(rig: &Rig) {
    let site = published(rig, "doomed", &rig.pdns.url(), json!({})).await;
    let child = json!({"domainName": "child.$", "create": true, "nameServers": ["ns.example.net"],
        "parentRef": {"name": "main"}, "deletionPolicy": "DeleteZone"});
    site.zone("child", child).await;
    // More names than the brake would let pass.
    let hosts: Vec<_> = (0..30).map(|at| format!("host{at}.$")).collect();
    site.ingress(
        "web",
        &hosts.iter().map(String::as_str).collect::<Vec<_>>(),
        "192.0.2.2",
    )
    .await;
    site.ready("DNSRecord", &site.derived("Ingress", "web").await)
        .await;
    site.ready("DNSZone", "child").await;
    rig.kube.delete("Namespace", "doomed").await;
    rig.kube.wait_until_gone("Namespace", "doomed").await;
    assert_eq!(site.stored().await, [""; 0]);
    assert!(!rig.pdns.zones().await.contains(&site.fill("child.$.")));
}

async fn a_finalizer_waits_for_the_provider(rig: &Rig) {
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = published(rig, "unconfirmed", &proxy.url(), json!({})).await;
    proxy.fail_writes(Fault::Status(503));
    site.delete("DNSRecord", "main").await;
    assert_mentions(
        &ready_message(&site.reads("DNSRecord", "main", "CleanupBlocked").await),
        &[&site.fill("www.$")],
    );
    site.delete("DNSZone", "main").await;
    site.reads("DNSZone", "main", "CleanupBlocked").await;
    site.delete("DNSProvider", "main").await;
    assert_mentions(
        &ready_message(&site.reads("DNSProvider", "main", "InUse").await),
        &["DNSZones: main"],
    );
    assert!(site.get("DNSRecord", "main").await.is_some());
    proxy.heal();
    check_after(&site, &KINDS[1..]).await;
}

async fn a_record_that_never_reached_a_provider_goes_at_once(rig: &Rig) {
    let site = rig.bare_site("unreached").await;
    site.zone("main", json!({})).await;
    site.record(
        "main",
        &["www.$ A 192.0.2.1", "www.nowhere.example A 192.0.2.1"],
    )
    .await;
    site.hostname_reads("main", "www.$", "CredentialsMissing")
        .await;
    for kind in ["DNSRecord", "DNSZone"] {
        site.delete(kind, "main").await;
        assert_eq!(site.get(kind, "main").await, None);
    }
}

async fn a_retained_zone_keeps_its_records(rig: &Rig) {
    let site = published(
        rig,
        "retained",
        &rig.pdns.url(),
        json!({"deletionPolicy": "Retain"}),
    )
    .await;
    let before = site.stored().await;
    for kind in ["DNSZone", "DNSRecord"] {
        site.delete(kind, "main").await;
        site.gone(kind, "main").await;
    }
    stays("the record and its mark", A_WHILE, || site.stored(), before).await;
}

async fn a_retained_zone_waits_for_records_that_were_deleted_first(rig: &Rig) {
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = published(
        rig,
        "half-retained",
        &proxy.url(),
        json!({"deletionPolicy": "Retain"}),
    )
    .await;
    proxy.fail_writes(Fault::Status(503));
    for kind in ["DNSRecord", "DNSZone"] {
        site.delete(kind, "main").await;
        site.reads(kind, "main", "CleanupBlocked").await;
    }
    proxy.heal();
    check_after(&site, &KINDS[2..]).await;
}

async fn a_zone_is_deleted_only_if_it_is_ours_alone(rig: &Rig) {
    let site = rig
        .site_with(
            "kept",
            &rig.pdns.url(),
            json!({"deletionPolicy": "DeleteZone"}),
        )
        .await;
    for name in ["ours", "mixed"] {
        let spec = json!({"domainName": format!("{name}.kept.test"), "create": true, "nameServers": ["ns.example.net"],
            "deletionPolicy": "DeleteZone"});
        site.zone(name, spec).await;
        site.record(name, &[&format!("www.{name}.kept.test A 192.0.2.1")])
            .await;
        site.ready("DNSRecord", name).await;
    }
    site.put_by_hand("theirs.mixed.kept.test. 60 A 192.0.2.9")
        .await;
    for name in ["main", "ours", "mixed"] {
        site.delete("DNSZone", name).await;
        site.gone("DNSZone", name).await;
    }
    let left: Vec<_> = rig
        .pdns
        .zones()
        .await
        .into_iter()
        .filter(|zone| zone.contains("kept."))
        .collect();
    assert_eq!(left, ["kept.example.", "mixed.kept.test."]);
    assert_eq!(
        rig.pdns.records("mixed.kept.test").await,
        ["theirs.mixed.kept.test. 60 A 192.0.2.9"]
    );
    assert_mentions(
        &site.event("DNSZone", "main", "ZoneKept").await,
        &["did not create"],
    );
    assert_mentions(
        &site.event("DNSZone", "mixed", "ZoneKept").await,
        &["theirs.mixed.kept.test"],
    );
}

async fn the_brake_stops_a_zones_deletion_until_it_is_approved(rig: &Rig) {
    let site = many_names(rig, "braked").await;
    site.delete("DNSZone", "main").await;
    let zone = site.reads("DNSZone", "main", "DeletesWaiting").await;
    let digest = text(&zone["status"]["waitingDeletes"]["digest"]);
    assert_eq!(zone["status"]["waitingDeletes"]["count"], 12);
    assert_mentions(
        &ready_message(&zone),
        &[&format!("zonewright.dev/approve-deletes={digest}")],
    );
    site.annotate("DNSZone", "main", "approve-deletes", "another-digest")
        .await;
    stays(
        "the records, their marks and the brake's note",
        A_WHILE,
        || async { site.stored().await.len() },
        25,
    )
    .await;
    site.annotate("DNSZone", "main", "approve-deletes", digest)
        .await;
    site.gone("DNSZone", "main").await;
    assert_eq!(site.stored().await, [""; 0]);
}

async fn a_secret_is_kept_for_as_long_as_any_provider_needs_it(rig: &Rig) {
    let site = published(rig, "sharing", &rig.pdns.url(), json!({})).await;
    let using = |secret: &str| json!({"powerdns": {"url": rig.pdns.url(), "apiKeySecretRef": {"name": secret, "key": "key"}}});
    site.put("DNSProvider", "second", using("main")).await;
    site.zone(
        "second",
        json!({"providerRef": {"name": "second"}, "view": "second"}),
    )
    .await;
    site.ready("DNSZone", "second").await;
    site.delete("Secret", "main").await;
    site.secret("next", PowerDns::API_KEY).await;
    site.put("DNSProvider", "main", using("next")).await;
    site.wait_for("DNSProvider", "main", |provider| {
        provider["status"]["protectedSecrets"] == json!(["next"])
    })
    .await;
    assert!(site.get("Secret", "main").await.is_some());
    site.delete("DNSZone", "second").await;
    site.gone("Secret", "main").await;
}

#[tokio::test]
async fn what_cannot_be_cleaned_up_says_so_and_can_be_abandoned() {
    let rig = &Rig::start().await;
    let url = rig.pdns.url();
    let sites = join_all(
        ["revoked", "no-secret", "no-provider"].map(|name| published(rig, name, &url, json!({}))),
    )
    .await;
    let absent = || async {
        rig.operator()
            .metric(
                "zonewright_provider_secret_absent",
                &["namespace=\"no-secret\""],
            )
            .await
    };
    assert_eq!(absent().await, Some(0.0));
    for site in &sites {
        site.wait_for("DNSZone", "main", |zone| zone["status"]["names"] == 1)
            .await;
    }
    sites[1].force_away("Secret", "main").await;
    eventually_eq("the gauge rises", absent, Some(1.0)).await;
    sites[1].secret("main", PowerDns::API_KEY).await;
    eventually_eq("the gauge returns", absent, Some(0.0)).await;
    sites[1]
        .wait_for("Secret", "main", |secret| {
            secret["metadata"]["finalizers"].is_array()
        })
        .await;

    sites[0].secret("main", "revoked-key").await;
    sites[1].force_away("Secret", "main").await;
    sites[2].force_away("DNSProvider", "main").await;
    sites[2]
        .wait_for("Secret", "main", |secret| {
            secret["metadata"]["finalizers"].is_null()
        })
        .await;
    let unseen = published(rig, "unseen", &url, json!({})).await;
    let forgotten = published(rig, "forgotten", &url, json!({})).await;
    // After a restart, not even the operator's memory knows what is in the zones.
    rig.stop().await;
    unseen.force_away("DNSProvider", "main").await;
    forgotten.force_away("DNSProvider", "main").await;
    forgotten.force_away("DNSZone", "main").await;
    rig.resume().await;
    for site in [&unseen, &forgotten] {
        let is_free = |metadata: &Value| {
            metadata["finalizers"].is_null()
                && metadata["labels"]["zonewright.dev/in-use"].is_null()
        };
        site.wait_for("Secret", "main", |secret| is_free(&secret["metadata"]))
            .await;
    }
    join_all(sites.iter().map(async |site| {
        for (kind, what) in [("DNSRecord", "www.$"), ("DNSZone", "$ (names: 1)")] {
            site.delete(kind, "main").await;
            let message = ready_message(&site.reads(kind, "main", "CleanupBlocked").await);
            assert_mentions(
                &message,
                &[
                    &site.fill(what),
                    "CredentialsMissing",
                    "zonewright.dev/abandon=true",
                ],
            );
            site.annotate(kind, "main", "abandon", "true").await;
            site.gone(kind, "main").await;
            site.event(kind, "main", "Abandoned").await;
        }
        assert_eq!(site.dig("www.$").await, ["192.0.2.1"]);
    }))
    .await;
}
