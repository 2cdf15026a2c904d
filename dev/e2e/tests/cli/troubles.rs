//! Each cause is named where people look, and the fix that is offered mends it.

use serde_json::json;
use zonewright_testkit::eventually_eq;

use crate::rig::{Rig, assert_mentions};

scenarios! {
    Rig = crate::start();
    a_chain_is_served_only_while_it_leads_somewhere,
    a_reverted_edit_leaves_an_event_and_is_counted,
    each_fix_that_explain_offers_works,
    doctor_finds_what_is_wrong_with_the_records,
}

async fn a_chain_is_served_only_while_it_leads_somewhere(rig: &Rig) {
    let site = rig.site("chain").await;
    site.record("www", &["www.$ CNAME lb.$"]).await;
    site.reads("DNSRecord", "www", "Unresolvable").await;
    site.record("lb", &["lb.$ A 192.0.2.1"]).await;
    site.ready("DNSRecord", "www").await;
    site.record("lb", &["lb.$ CNAME www.$"]).await;
    site.reads("DNSRecord", "www", "Unresolvable").await;
    assert_mentions(
        &rig.says("explain www.chain.example").await,
        &["in a circle", "exit 2"],
    );
}

async fn a_reverted_edit_leaves_an_event_and_is_counted(rig: &Rig) {
    let site = rig.site("drift").await;
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.ready("DNSRecord", "www").await;
    site.put_by_hand("www.$. 300 A 192.0.2.66").await;
    assert_mentions(
        &site.event("DNSRecord", "www", "EditReverted").await,
        &["was 192.0.2.66", "is 192.0.2.1"],
    );
    let operator = rig.operator();
    eventually_eq(
        "it is counted",
        || operator.metric("zonewright_reverted_edits_total", &[]),
        Some(1.0),
    )
    .await;
}

async fn each_fix_that_explain_offers_works(rig: &Rig) {
    let site = rig.site("fixes").await;
    let explains = async |host: &str, words: &[&str]| {
        let line = site.fill(&format!("explain {host}.$"));
        zonewright_testkit::until(
            host,
            || rig.says(&line),
            |said| words.iter().all(|word| said.contains(word)),
        )
        .await;
    };
    let works = ["every name server answers", "exit 0"];

    site.apply("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: new}, spec: {rules: [{host: new.$}]}}").await;
    explains("new", &["Waiting at the source", "zonewright.dev/target"]).await;
    site.annotate("Ingress", "new", "target", "192.0.2.1").await;
    explains("new", &works).await;
    site.annotate("Ingress", "new", "ttl", "soon").await;
    explains("new", &["Broken at the source", "ttl"]).await;
    site.annotate("Ingress", "new", "ttl", "60").await;
    explains("new", &works).await;

    site.record("second", &["new.$ CNAME lb.target.example"])
        .await;
    explains(
        "new",
        &[
            "for DNSRecord fixes/second",
            "remove one of the two",
            "exit 2",
        ],
    )
    .await;
    site.remove("DNSRecord", "second").await;
    explains("new", &works).await;

    site.put_by_hand("legacy.$. 300 A 192.0.2.9").await;
    site.record("legacy", &["legacy.$ A 192.0.2.2"]).await;
    explains("legacy", &["or adopt it"]).await;
    site.patch("DNSRecord", "legacy", json!({"spec": {"adopt": true}}))
        .await;
    explains("legacy", &works).await;

    site.record("cut", &["eu.$ NS ns.example.net"]).await;
    site.hostname_reads("cut", "eu.$", "Programmed").await;
    site.record("below", &["www.eu.$ A 192.0.2.3"]).await;
    explains("www.eu", &["remove the delegation"]).await;
    site.remove("DNSRecord", "cut").await;
    explains("www.eu", &works).await;
}

async fn doctor_finds_what_is_wrong_with_the_records(rig: &Rig) {
    let site = rig.site("sick").await;
    let lines = [
        "gone.$. 60 CNAME nowhere.$.",
        "$. 60 MX 10 gone.$.",
        r#"$. 60 TXT "v=spf1 -all""#,
        r#"$. 60 TXT "v=spf1 mx -all""#,
        "www.kid.$. 60 A 192.0.2.1",
        "kid.$. 60 NS ns.elsewhere.example.",
        &format!("kid.$. 60 DS 1 13 2 {}", "ab".repeat(32)),
    ];
    rig.pdns.put(&lines.map(|line| site.fill(line))).await;
    rig.other_pdns.create_zone("kid.sick.example").await;
    site.provider("other", &rig.other_pdns.url()).await;
    let verify = json!({"servers": [rig.other_pdns.dns_address()]});
    site.zone(
        "kid",
        json!({"domainName": "kid.$", "providerRef": {"name": "other"}, "verify": verify}),
    )
    .await;
    site.ready("DNSZone", "kid").await;
    let faults = [
        "nowhere.sick.example, which has no records",
        "which is a CNAME",
        "2 SPF records",
        "hides the records of www.kid",
        "its parent delegates to",
        "has no such key",
        "exit 2",
    ];
    assert_mentions(&rig.says("doctor -n sick").await, &faults);
}
