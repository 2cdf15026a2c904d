//! Makes the fixture, by running the released binary.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use zonewright_testkit::{comes_to_rest, dns, until, yaml};

use crate::rig::{HOME, Rig, ZONE, cluster, fixture};

/// Owners come before what they own.
const KINDS: [&str; 8] = [
    "Secret",
    "ConfigMap",
    "Deployment",
    "Ingress",
    "DNSProvider",
    "DNSConnector",
    "DNSZone",
    "DNSRecord",
];

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "rewrites the fixture, and needs the released binary"]
async fn record() {
    let binary = PathBuf::from(
        std::env::var_os("ZONEWRIGHT_RELEASED").expect("ZONEWRIGHT_RELEASED names the binary"),
    );
    let rig = Rig::start(&binary).await;
    let objects = yaml(&rig.fill(include_str!("objects.yaml")));
    rig.pdns
        .put(&[
            "adopted.example.com. 300 A 192.0.2.3",
            "by-hand.example.com. 300 A 192.0.2.99",
        ])
        .await;

    let west = cluster(&binary).await;
    let standby = json!({"name": "shared.example.com", "type": "A", "values": ["127.0.0.3"], "routing": {"priority": 2}});
    for object in objects[..3].iter().chain([&dns_record("shared", &standby)]) {
        west.apply_json(object).await;
    }
    let operator = rig.operator(&west).arg("--owner-id=west").start();
    west.wait_for_condition("DNSRecord", "zonewright/shared", "Ready", "True")
        .await;
    operator.terminate().await.success();
    drop(west);

    for object in &objects {
        rig.kube.apply_json(object).await;
    }
    rig.run_external_dns().await;
    let kubelet = rig.kubelet().await;
    let mut operator = rig.operator(&rig.kube).start();
    rig.reads("DNSConnector", "kube-system/coredns", "Active")
        .await;
    rig.reads("DNSRecord", "kube-system/db", "Ready").await;
    dns::wait_for(
        rig.pdns.dns_address(),
        "shared.example.com",
        "A",
        &["127.0.0.1"],
    )
    .await;
    dns::wait_for(
        rig.pdns.dns_address(),
        "b12.example.com",
        "A",
        &["192.0.2.7"],
    )
    .await;
    operator.terminate().await.success();

    rig.kube.delete("Ingress", "shop/braked").await;
    rig.kube
        .patch_status(
            "Ingress",
            "shop/held",
            json!({"loadBalancer": {"ingress": null}}),
        )
        .await;
    operator.restart();
    rig.reads("DNSZone", "zonewright/example", "DeletesWaiting")
        .await;
    // The release writes its note with the first create under the brake.
    let late = json!({"name": "late.example.com", "type": "A", "values": ["192.0.2.10"]});
    rig.kube.apply_json(&dns_record("late", &late)).await;
    let has_note = |lines: &Vec<String>| lines.iter().any(|line| line.contains(" brake="));
    until(
        "the zone has the brake's note",
        || rig.pdns.records(ZONE),
        has_note,
    )
    .await;
    rig.reads("DNSRecord", "zonewright/late", "Ready").await;
    comes_to_rest("the objects", Duration::from_secs(10), || {
        stored_objects(&rig)
    })
    .await;
    operator.terminate().await.success();

    let zone = rig.pdns.records(ZONE).await;
    let mut questions: BTreeSet<_> = zone
        .iter()
        .filter(|line| !dns::is_mark(line))
        .map(|line| question(line))
        .collect();
    questions.extend(
        [
            "db.internal.example. A",
            "internal.example. SOA",
            "www.sub.example.com. A",
        ]
        .map(String::from),
    );
    let answers = rig.answers(&kubelet, &Vec::from_iter(questions)).await;
    let mark = zone
        .iter()
        .find(|line| line.contains(" name=plain."))
        .unwrap();
    let owner = mark
        .split(' ')
        .find_map(|word| word.strip_prefix("owner="))
        .unwrap();
    let objects = serde_json::to_string_pretty(&stored_objects(&rig).await).unwrap();
    let objects = rig
        .placeholders()
        .iter()
        .fold(objects, |text, (word, value)| text.replace(value, word));
    let files = [
        ("zone.txt", zone.join("\n")),
        ("answers.txt", answers.join("\n")),
        ("owner.txt", owner.to_owned()),
        ("objects.json", objects),
    ];
    for (file, text) in files {
        fs::write(fixture(file), text + "\n").unwrap();
    }
}

fn dns_record(name: &str, entry: &Value) -> Value {
    let metadata = json!({"name": name, "namespace": HOME});
    json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": "DNSRecord", "metadata": metadata, "spec": {"records": [entry]}})
}

fn question(line: &str) -> String {
    let words: Vec<_> = line.split(' ').collect();
    format!("{} {}", words[0].replace('*', "any"), words[2])
}

async fn stored_objects(rig: &Rig) -> Vec<Value> {
    let mut objects = Vec::new();
    for kind in KINDS {
        for listed in rig.kube.list(kind, "").await {
            let [namespace, name] =
                ["namespace", "name"].map(|key| listed["metadata"][key].as_str().unwrap());
            // The API server keeps ConfigMaps of its own.
            if name.contains("apiserver") {
                continue;
            }
            // An item of a list may lack its kind.
            let mut object = rig
                .kube
                .get(kind, &format!("{namespace}/{name}"))
                .await
                .unwrap();
            let is_set_by_server = |key: &str| {
                [
                    "creationTimestamp",
                    "generation",
                    "managedFields",
                    "resourceVersion",
                ]
                .contains(&key)
            };
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| !is_set_by_server(key));
            objects.push(object);
        }
    }
    objects
}
