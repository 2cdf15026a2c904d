//! Zones are adopted or created, delegated, observed and taken over.

use serde_json::json;
use zonewright_testkit::kube::condition;
use zonewright_testkit::{Fault, FaultProxy, PowerDns, dns, eventually_eq, stays, until};

use crate::rig::{A_WHILE, Rig, assert_mentions, ready_message, records, text};
use crate::tenancy::{
    a_tenants_zone_serves_only_its_own_namespace, grants_bound_what_tenants_publish,
};

scenarios! {
    Rig = Rig::with_standby();
    a_zone_is_created_once_with_its_settings,
    a_half_made_zone_goes_with_its_object,
    a_missing_zone_is_adopted_when_it_appears,
    a_child_is_delegated_in_a_parent_at_another_provider,
    a_name_server_inside_the_child_gets_glue,
    signatures_outlast_the_parents_ds,
    objects_choose_between_two_views,
    a_rotated_secret_takes_effect,
    only_adoption_takes_a_record_that_nobody_owns,
    an_observed_zone_is_never_written,
    records_of_external_dns_are_taken_over_without_a_gap,
    records_of_another_writer_are_taken_over_without_a_gap,
    grants_bound_what_tenants_publish,
    a_tenants_zone_serves_only_its_own_namespace,
}

async fn a_zone_is_created_once_with_its_settings(rig: &Rig) {
    let site = rig.bare_site("made").await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    proxy.fail_next_write(Fault::DropReply);
    site.provider("main", &proxy.url()).await;
    let soa = json!({"primary": "ns1.example.net", "email": "dns@example.net", "negativeTTL": 30});
    site.zone(
        "main",
        json!({"create": true, "nameServers": ["ns1.example.net", "NS2.example.net."], "soa": soa}),
    )
    .await;
    let status = site.ready("DNSZone", "main").await["status"].take();
    assert_eq!(
        (&status["created"], &status["nameServers"]),
        (&json!(true), &json!(["ns1.example.net", "ns2.example.net"]))
    );
    assert_eq!(
        proxy
            .calls()
            .iter()
            .filter(|call| call.method == "POST")
            .count(),
        1
    );
    let soa = rig.pdns.answers("made.example", "SOA").await.remove(0);
    assert!(
        soa.starts_with("ns1.example.net. dns.example.net. ") && soa.ends_with(" 30"),
        "{soa}"
    );

    site.zone(
        "main",
        json!({"create": true, "nameServers": ["ns3.example.net"], "defaultTTL": 42}),
    )
    .await;
    dns::wait_for(
        rig.pdns.dns_address(),
        "made.example",
        "NS",
        &["ns3.example.net."],
    )
    .await;
    site.put_by_hand("theirs.$. 60 A 192.0.2.9").await;
    site.record("two", &["www.$ A 192.0.2.1", "www.$ AAAA 2001:db8::1"])
        .await;
    let counts = |zone: &serde_json::Value| {
        ["names", "recordSets", "foreignRecordSets"].map(|count| zone["status"][count].as_i64())
    };
    site.wait_for("DNSZone", "main", |zone| {
        counts(zone) == [Some(1), Some(6), Some(1)]
    })
    .await;
    assert!(
        site.stored()
            .await
            .contains(&"www.made.example. 42 A 192.0.2.1".to_owned())
    );
}

async fn a_half_made_zone_goes_with_its_object(rig: &Rig) {
    let site = rig.bare_site("half").await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    proxy.fail_next_write(Fault::DropReply);
    site.provider("main", &proxy.url()).await;
    site.zone(
        "main",
        json!({"create": true, "nameServers": ["ns1.example.net"], "deletionPolicy": "DeleteZone"}),
    )
    .await;
    let is_there = || async { rig.pdns.zones().await.contains(&"half.example.".to_owned()) };
    eventually_eq("the zone is made", is_there, true).await;
    proxy.inject(|call| (call.method == "DELETE").then_some(Fault::DropReply));
    site.delete("DNSZone", "main").await;
    site.gone("DNSZone", "main").await;
    assert!(!is_there().await);
}

async fn a_missing_zone_is_adopted_when_it_appears(rig: &Rig) {
    let site = rig.bare_site("late").await;
    site.zone("main", json!({})).await;
    site.reads("DNSZone", "main", "ProviderNotFound").await;
    site.provider("main", &rig.pdns.url()).await;
    assert_mentions(
        &ready_message(&site.reads("DNSZone", "main", "ZoneNotFound").await),
        &["create: true"],
    );
    rig.pdns.create_zone("late.example").await;
    assert!(site.ready("DNSZone", "main").await["status"]["created"].is_null());
}

async fn a_child_is_delegated_in_a_parent_at_another_provider(rig: &Rig) {
    let site = rig.site("parent").await;
    site.provider("other", &rig.other_pdns.url()).await;
    let child = |name_server: &str| {
        json!({
            "domainName": "child.$", "providerRef": {"name": "other"}, "parentRef": {"name": "main"}, "create": true,
            "nameServers": [name_server], "dnssec": true, "deletionPolicy": "DeleteZone", "verify": {"enabled": false},
            "defaultTTL": 2,
        })
    };
    site.zone("child", child("ns1.example.net")).await;
    let zone = site.ready("DNSZone", "child").await;
    assert_eq!(condition(&zone, "DelegationProgrammed")["status"], "True");
    let stored = site.stored().await.join("\n").to_lowercase();
    let ds = text(&zone["status"]["ds"][0]).to_lowercase();
    assert_mentions(
        &stored,
        &[
            "child.parent.example. 2 ns ns1.example.net.",
            &format!("child.parent.example. 2 ds {ds}"),
        ],
    );
    assert!(
        !ds.is_empty()
            && !rig
                .other_pdns
                .answers("child.parent.example", "DNSKEY")
                .await
                .is_empty()
    );

    site.zone("child", child("ns2.example.net")).await;
    let follows = |stored: &String| stored.contains("NS ns2.") && !stored.contains("NS ns1.");
    until(
        "the delegation follows",
        || async { site.stored().await.join("\n") },
        follows,
    )
    .await;
    site.delete("DNSZone", "child").await;
    site.gone("DNSZone", "child").await;
    assert_eq!(site.stored().await, [""; 0]);
    assert!(
        !rig.other_pdns
            .zones()
            .await
            .contains(&"child.parent.example.".to_owned())
    );
}

async fn a_name_server_inside_the_child_gets_glue(rig: &Rig) {
    let site = rig.site("glued").await;
    let child = json!({"domainName": "child.$", "parentRef": {"name": "main"}, "create": true, "nameServers": ["ns.child.$"]});
    site.zone("child", child).await;
    site.wait_for("DNSZone", "child", |zone| {
        ready_message(zone).contains("give it an A or AAAA record")
    })
    .await;
    for address in ["192.0.2.53", "192.0.2.54"] {
        site.record("ns", &[&format!("ns.child.$ A {address}")])
            .await;
        let delegation = [
            "child.$. 3600 NS ns.child.$.",
            &format!("ns.child.$. 3600 A {address}"),
        ]
        .map(|line| site.fill(line));
        eventually_eq(
            "the glue follows",
            || rig.pdns.records_without_marks(&site.domain),
            delegation,
        )
        .await;
        site.ready("DNSZone", "child").await;
        site.ready("DNSRecord", "ns").await;
    }
    for (kind, name) in [("DNSRecord", "ns"), ("DNSZone", "child")] {
        site.delete(kind, name).await;
        site.gone(kind, name).await;
    }
    assert_eq!(site.stored().await, [""; 0]);
}

async fn signatures_outlast_the_parents_ds(rig: &Rig) {
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig.site_with("unsigned", &proxy.url(), json!({})).await;
    site.provider("other", &rig.other_pdns.url()).await;
    let child = json!({
        "domainName": "child.$", "providerRef": {"name": "other"}, "parentRef": {"name": "main"}, "create": true,
        "nameServers": ["ns.example.net"], "dnssec": true, "defaultTTL": 2, "verify": {"enabled": false},
    });
    site.zone("child", child).await;
    site.ready("DNSZone", "child").await;
    let is_signed =
        || async { rig.other_pdns.zone("child.unsigned.example").await["dnssec"] == true };
    proxy.fail_writes(Fault::Status(503));
    site.patch(
        "DNSZone",
        "child",
        json!({"spec": {"dnssec": false, "defaultTTL": 1}}),
    )
    .await;
    let waiting = site
        .wait_for("DNSZone", "child", |zone| {
            ready_message(zone).contains("stays signed")
        })
        .await;
    assert!(
        waiting["status"]["dsTTL"] == 2 && ready_message(&waiting).contains("still has its DS"),
        "{waiting}"
    );
    stays("the signatures", A_WHILE, is_signed, true).await;
    proxy.heal();
    eventually_eq("the signatures go", is_signed, false).await;
    assert!(!site.stored().await.join("\n").contains(" DS "));
    assert!(site.ready("DNSZone", "child").await["status"]["ds"].is_null());
}

async fn objects_choose_between_two_views(rig: &Rig) {
    let site = rig.site("split").await;
    let inside = &rig.other_pdns;
    inside.create_zone("split.example").await;
    site.provider("inside", &inside.url()).await;
    let verify = json!({"servers": [inside.dns_address()]});
    site.zone(
        "inside",
        json!({"providerRef": {"name": "inside"}, "view": "internal", "verify": verify}),
    )
    .await;
    site.record("public", &["app.$ A 192.0.2.1"]).await;
    site.apply(
        "apiVersion: zonewright.dev/v1alpha1\nkind: DNSRecord\n\
         metadata: {name: private, annotations: {zonewright.dev/view: internal}}\n\
         spec: {records: [{name: app.$, type: A, values: [10.0.0.1]}]}",
    )
    .await;
    site.ready("DNSRecord", "public").await;
    assert_eq!(
        site.hostname(&site.ready("DNSRecord", "private").await, "app.$")["zone"],
        "split/inside"
    );
    assert_eq!(site.dig("app.$").await, ["192.0.2.1"]);
    assert_eq!(inside.answers("app.split.example", "A").await, ["10.0.0.1"]);
}

async fn a_rotated_secret_takes_effect(rig: &Rig) {
    let site = rig.site("rotated").await;
    site.secret("main", "revoked-key").await;
    let provider = site
        .reads("DNSProvider", "main", "CredentialsMissing")
        .await;
    site.reads("DNSZone", "main", "CredentialsMissing").await;
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.hostname_reads("www", "www.$", "CredentialsMissing")
        .await;
    site.secret("main", PowerDns::API_KEY).await;
    site.ready("DNSRecord", "www").await;
    site.ready("DNSProvider", "main").await;
    let shown = format!("{provider}{}", rig.operator().log());
    assert!(!shown.contains("revoked-key") && !shown.contains(PowerDns::API_KEY));
}

async fn only_adoption_takes_a_record_that_nobody_owns(rig: &Rig) {
    let site = rig.site("adopted").await;
    site.put_by_hand("www.$. 60 A 192.0.2.9").await;
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.hostname_reads("www", "www.$", "Conflict").await;
    assert_eq!(site.stored().await, ["www.adopted.example. 60 A 192.0.2.9"]);
    site.put(
        "DNSRecord",
        "www",
        json!({"adopt": true, "records": records(&["www.$ A 192.0.2.1"])}),
    )
    .await;
    site.ready("DNSRecord", "www").await;
    assert_eq!(site.dig("www.$").await, ["192.0.2.1"]);
}

async fn an_observed_zone_is_never_written(rig: &Rig) {
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let spec = json!({"observeOnly": true, "nameServers": ["ns9.example.net"], "deletionPolicy": "DeleteZone"});
    let site = rig.site_with("observed", &proxy.url(), spec).await;
    site.reads("DNSZone", "main", "Observing").await;
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.wait_for("DNSRecord", "www", |record| {
        site.programmed(record, "www.$")["status"] == "False"
    })
    .await;
    for (kind, name) in [("DNSRecord", "www"), ("DNSZone", "main")] {
        site.delete(kind, name).await;
        site.gone(kind, name).await;
    }
    assert_eq!(proxy.writes(), 0);
}

async fn records_of_external_dns_are_taken_over_without_a_gap(rig: &Rig) {
    let naming = json!({"txtPrefix": "reg-"});
    let site = rig
        .site_with("migrated", &rig.pdns.url(), json!({"externalDNS": naming}))
        .await;
    for name in ["www", "unwanted"] {
        site.put_by_hand(&format!("{name}.$. 300 A 192.0.2.1"))
            .await;
        site.put_by_hand(&format!(
            r#"reg-a-{name}.$. 300 TXT "heritage=external-dns,external-dns/owner=old""#
        ))
        .await;
    }
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.hostname_reads("www", "www.$", "Conflict").await;
    let take_over = async {
        site.zone(
            "main",
            json!({"externalDNS": naming, "takeOverFrom": ["old"]}),
        )
        .await;
        site.ready("DNSRecord", "www").await;
    };
    tokio::join!(
        take_over,
        stays("the name", A_WHILE, || site.dig("www.$"), ["192.0.2.1"])
    );
    site.delete("DNSRecord", "www").await;
    site.gone("DNSRecord", "www").await;
    let left = site.stored().await;
    assert!(
        left.len() == 2 && left.iter().all(|line| line.contains("unwanted")),
        "{left:?}"
    );
}

async fn records_of_another_writer_are_taken_over_without_a_gap(rig: &Rig) {
    let old = rig.site("handed").await;
    old.record("www", &["www.$ A 192.0.2.1"]).await;
    old.ready("DNSRecord", "www").await;
    rig.kube.create_namespace("heir").await;
    let new = rig.site_in("heir", "handed");
    new.provider("main", &rig.pdns.url()).await;
    new.zone("main", json!({})).await;
    new.record("www", &["www.$ A 192.0.2.1"]).await;
    new.hostname_reads("www", "www.$", "Conflict").await;

    let log = rig.operator().wait_for_log("starting the operator").await;
    let owner = log
        .split_once("owner=")
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .trim_matches('"');
    let take_over = async {
        new.zone(
            "main",
            json!({"takeOverFrom": [format!("{owner}/handed/main")]}),
        )
        .await;
        new.ready("DNSZone", "main").await;
        // The name stays with the namespace in the old mark, unless the heir adopts it.
        let reason = || async {
            text(&new.programmed(&new.get("DNSRecord", "www").await.unwrap(), "www.$")["reason"])
        };
        stays("the heir's hostname", A_WHILE, reason, "Conflict").await;
        new.patch("DNSRecord", "www", json!({"spec": {"adopt": true}}))
            .await;
        new.ready("DNSRecord", "www").await;
    };
    tokio::join!(
        take_over,
        stays("the name", 3 * A_WHILE, || new.dig("www.$"), ["192.0.2.1"])
    );
    old.delete("DNSRecord", "www").await;
    old.gone("DNSRecord", "www").await;
    eventually_eq(
        "the heir keeps the name",
        || new.dig("www.$"),
        ["192.0.2.1"],
    )
    .await;
    new.delete("DNSRecord", "www").await;
    new.emptied().await;
}
