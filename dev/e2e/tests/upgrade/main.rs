//! This build takes up what the first release stored. See `README.md`.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod record;
mod rig;

use std::time::Duration;

use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::{Kubelet, dns, eventually_eq, until};

use crate::rig::{Rig, SYSTEM, ZONE, read};

const EXAMPLE: &str = "zonewright/example";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_upgrade_changes_no_answer_and_keeps_what_is_ours() {
    let rig = Rig::start(env!("CARGO_BIN_EXE_zonewright-under-test")).await;
    let zone: Vec<_> = read("zone.txt").lines().map(String::from).collect();
    rig.pdns.put(&zone).await;
    load_objects(&rig).await;
    let kubelet = rig.kubelet().await;
    let plugged_in = coredns(&rig).await;

    let recorded: Vec<_> = read("answers.txt").lines().map(String::from).collect();
    let questions: Vec<_> = recorded
        .iter()
        .map(|line| line.split_once(" => ").unwrap().0.to_owned())
        .collect();
    let keep_asking = async {
        loop {
            assert_eq!(rig.answers(&kubelet, &questions).await, recorded);
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let operator = rig
        .operator(&rig.kube)
        .arg(format!("--owner-id={}", read("owner.txt").trim()))
        .start();
    tokio::select! {
        () = Box::pin(takes_everything_up(&rig, &operator)) => {}
        () = keep_asking => {}
    }
    only_the_start_of_the_hold_was_written(&rig, &zone).await;
    assert_eq!(coredns(&rig).await, plugged_in);
    assert_eq!(kubelet.pods_created().await, 1);

    Box::pin(the_records_are_still_ours(&rig)).await;
    Box::pin(the_connector_is_still_ours(&rig, &kubelet)).await;
}

/// The API server gives each object a new uid, which goes wherever the old one stood.
async fn load_objects(rig: &Rig) {
    let objects: Vec<Value> = serde_json::from_str(&rig.fill(&read("objects.json"))).unwrap();
    let mut uids: Vec<(String, String)> = Vec::new();
    for object in objects {
        let text = uids.iter().fold(object.to_string(), |text, (old, new)| {
            text.replace(old, new)
        });
        let mut object: Value = serde_json::from_str(&text).unwrap();
        let old = object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("uid")
            .unwrap();
        let stored = rig.kube.apply_json(&object).await;
        assert_eq!(
            stored["status"], object["status"],
            "this build's CRD keeps the whole status"
        );
        uids.push((
            old.as_str().unwrap().to_owned(),
            stored["metadata"]["uid"].as_str().unwrap().to_owned(),
        ));
    }
}

/// The pods' template, and the content of every ConfigMap.
async fn coredns(rig: &Rig) -> Vec<Value> {
    let workload = rig
        .kube
        .get("Deployment", "kube-system/coredns")
        .await
        .unwrap();
    let maps = rig.kube.list("ConfigMap", SYSTEM).await;
    let contents = maps
        .iter()
        .map(|map| json!([map["data"], map["binaryData"]]));
    contents
        .chain([workload["spec"]["template"].clone()])
        .collect()
}

async fn takes_everything_up(rig: &Rig, operator: &zonewright_testkit::Process) {
    operator.wait_for_log("leading").await;
    rig.run_external_dns().await;
    // The loaded statuses already read well, so the metrics show that this process has been through
    // the zone.
    eventually_eq(
        "the brake holds its names",
        || operator.metric("zonewright_zone_braked_deletes", &[]),
        Some(12.0),
    )
    .await;
    // Past every threshold of the check, and the time for which the brake gathers deletes.
    for endpoint in &rig.endpoints {
        until(
            "the address is probed",
            || async { endpoint.requests().len() },
            |count| *count > 6,
        )
        .await;
    }
    rig.reads("DNSZone", EXAMPLE, "DeletesWaiting").await;
    rig.reads("DNSConnector", "kube-system/coredns", "Active")
        .await;
    for name in [
        "shop/plain",
        "zonewright/apex",
        "zonewright/adopted",
        "zonewright/shared",
        "kube-system/db",
    ] {
        rig.reads("DNSRecord", name, "Ready").await;
    }
}

/// The release kept that in memory. Left out of the mark, the hold would start again with every
/// restart.
async fn only_the_start_of_the_hold_was_written(rig: &Rig, released: &[String]) {
    let mut zone = rig.pdns.records(ZONE).await;
    let mark = zone
        .iter_mut()
        .find(|line| line.contains(" name=held."))
        .unwrap();
    let start = mark
        .find(" held=")
        .expect("the mark notes the start of the hold");
    mark.replace_range(start.., "\"");
    assert_eq!(zone, released);
    let writes: Vec<_> = rig
        .proxy
        .calls()
        .into_iter()
        .filter(|call| call.is_write())
        .map(|call| call.body)
        .collect();
    assert!(
        matches!(&writes[..], [only] if only.matches("changetype").count() == 1),
        "{writes:?}"
    );
}

async fn resolves(rig: &Rig, host: &str, addresses: &[&str]) {
    dns::wait_for(
        rig.pdns.dns_address(),
        &format!("{host}.{ZONE}"),
        "A",
        addresses,
    )
    .await;
}

async fn set_address(rig: &Rig, record: &str, address: &str) {
    let edit = json!([{"op": "replace", "path": "/spec/records/0/values", "value": [address]}]);
    rig.kube.patch("DNSRecord", record, edit).await;
}

async fn the_records_are_still_ours(rig: &Rig) {
    for (record, host) in [("shop/plain", "plain"), ("zonewright/adopted", "adopted")] {
        set_address(rig, record, "192.0.2.100").await;
        resolves(rig, host, &["192.0.2.100"]).await;
    }
    for ingress in ["shop/held", "shop/two", "legacy/old"] {
        rig.kube
            .patch_status(
                "Ingress",
                ingress,
                json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.100"}]}}),
            )
            .await;
    }
    rig.run_external_dns().await;
    for host in ["held", "old", "any.old"] {
        resolves(rig, host, &["192.0.2.100"]).await;
    }
    resolves(rig, "merged", &["192.0.2.100", "192.0.2.4"]).await;

    for record in [
        "shop/plain",
        "zonewright/apex",
        "zonewright/delegation",
        "zonewright/shared",
        "zonewright/late",
    ] {
        rig.kube.delete("DNSRecord", record).await;
        rig.kube.wait_until_gone("DNSRecord", record).await;
    }
    for ingress in ["shop/held", "shop/one", "shop/two", "legacy/old"] {
        rig.kube.delete("Ingress", ingress).await;
    }
    rig.run_external_dns().await;
    for host in ["held", "merged", "any.apps", "old"] {
        resolves(rig, host, &[]).await;
    }

    resolves(rig, "b01", &["192.0.2.7"]).await;
    let zone = rig.reads("DNSZone", EXAMPLE, "DeletesWaiting").await;
    let approval =
        json!({"zonewright.dev/approve-deletes": zone["status"]["waitingDeletes"]["digest"]});
    rig.kube
        .patch(
            "DNSZone",
            EXAMPLE,
            json!({"metadata": {"annotations": approval}}),
        )
        .await;
    let left = [
        "adopted.example.com. 300 A 192.0.2.100",
        "by-hand.example.com. 300 A 192.0.2.99",
        "shared.example.com. 300 A 127.0.0.3",
    ];
    eventually_eq(
        "only what is wanted or others' is left",
        || rig.pdns.records_without_marks(ZONE),
        left,
    )
    .await;
    let marks = rig
        .pdns
        .records(ZONE)
        .await
        .into_iter()
        .filter(|line| line.contains(" name="));
    assert_eq!(
        marks.count(),
        2,
        "ours on the adopted name, and the second cluster's"
    );
    rig.kube
        .wait_for("DNSZone", EXAMPLE, |zone| {
            condition(zone, "Ready")["status"] == "True"
        })
        .await;
}

async fn the_connector_is_still_ours(rig: &Rig, kubelet: &Kubelet) {
    set_address(rig, "kube-system/db", "192.0.2.100").await;
    dns::wait_for(
        kubelet.servers().await[0],
        "db.internal.example",
        "A",
        &["192.0.2.100"],
    )
    .await;
    for (kind, name) in [
        ("DNSRecord", "db"),
        ("DNSZone", "internal"),
        ("DNSConnector", "coredns"),
    ] {
        rig.kube.delete(kind, &format!("{SYSTEM}/{name}")).await;
        rig.kube
            .wait_until_gone(kind, &format!("{SYSTEM}/{name}"))
            .await;
    }
    let left = Value::from(coredns(rig).await).to_string();
    assert!(
        !left.contains("zonewright"),
        "unplugging takes out all that the release put in: {left}"
    );
}
