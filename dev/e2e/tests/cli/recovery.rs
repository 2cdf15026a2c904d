//! After a rebuild the commands lead to a takeover, and none deletes a name that is wanted.

use serde_json::json;
use zonewright_testkit::eventually_eq;

use crate::rig::{assert_mentions, text};

#[tokio::test]
async fn doctor_leads_a_rebuilt_cluster_to_its_names() {
    let rig = crate::start().await;
    let site = rig.site("shop").await;
    site.ingress("web", &["www.$"], "192.0.2.10").await;
    site.ingress("old", &["old.$"], "192.0.2.11").await;
    site.ingress("typo", &["typo.$"], "192.0.2.12").await;
    for (name, address) in [
        ("www.$", "192.0.2.10"),
        ("old.$", "192.0.2.11"),
        ("typo.$", "192.0.2.12"),
    ] {
        site.resolves(name, &[address]).await;
    }
    let records = json!([{"name": "kept.$", "type": "A", "values": ["192.0.2.14"]}]);
    site.put(
        "DNSRecord",
        "kept",
        json!({"deletionPolicy": "Retain", "records": records}),
    )
    .await;
    site.ready("DNSRecord", "kept").await;
    site.delete("DNSRecord", "kept").await;
    site.gone("DNSRecord", "kept").await;
    site.put_by_hand("legacy.$. 300 A 192.0.2.13").await;
    site.put_by_hand(
        "_dns.a-legacy.$. 300 TXT \"heritage=external-dns,external-dns/owner=before\"",
    )
    .await;

    rig.stop().await;
    site.delete("Ingress", "old").await;
    site.annotate("Ingress", "typo", "publish", "ture").await;
    site.ingress("legacy", &["legacy.$"], "192.0.2.13").await;
    rig.resume_as("rebuilt").await;
    let found = rig.says("doctor").await;
    assert_mentions(
        &found,
        &[
            "east, has 1 wanted name: www.shop.example",
            "before, has 1 wanted name",
            "exit 2",
        ],
    );
    assert!(!found.contains("--remove-owner"), "{found}");

    let rules = "- {apiGroups: [zonewright.dev, coordination.k8s.io, ''], resources: ['*'], verbs: [get, list]}";
    let blind = rig.kube.user("blind", rules).await;
    let refused = rig
        .transcript(rig.cli_with(&blind.kubeconfig, "doctor --remove-owner east --yes"))
        .await;
    assert_mentions(
        &refused,
        &["not known which names are wanted", "ingresses", "exit 1"],
    );
    site.patch("DNSZone", "main", json!({"spec": {"observeOnly": true}}))
        .await;
    assert_mentions(
        &rig.says("doctor --remove-owner east --yes").await,
        &["is only observed"],
    );
    assert_eq!(site.dig("old.$").await, ["192.0.2.11"]);
    site.patch("DNSZone", "main", json!({"spec": {"observeOnly": false}}))
        .await;

    let removed = rig.says("doctor --remove-owner east --yes").await;
    assert_mentions(
        &removed,
        &[
            "they stay: kept.shop.example, typo.shop.example, www.shop.example",
            "exit 0",
        ],
    );
    site.resolves("old.$", &[]).await;
    assert_eq!(
        [site.dig("www.$").await, site.dig("typo.$").await],
        [["192.0.2.10"], ["192.0.2.12"]]
    );

    for left in [2, 1] {
        let findings = rig.json("doctor").await;
        let fixes = findings["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|finding| finding["fix"].as_str());
        let commands: Vec<_> = fixes
            .filter_map(|fix| Some(fix.split_once(": kubectl ")?.1))
            .collect();
        assert_eq!(commands.len(), left, "{findings}");
        rig.kube
            .kubectl()
            .args(commands[0].split(' ').map(|word| word.trim_matches('\'')))
            .run()
            .await
            .success();
    }
    for name in ["web", "legacy"] {
        site.ready("DNSRecord", &site.derived("Ingress", name).await)
            .await;
    }
}

#[tokio::test]
async fn braked_names_cannot_be_approved_while_they_are_wanted() {
    let rig = crate::start().await;
    let site = rig.site("shop").await;
    let hosts: Vec<_> = (10..22).map(|number| format!("h{number}.$")).collect();
    site.ingress(
        "many",
        &hosts.iter().map(String::as_str).collect::<Vec<_>>(),
        "192.0.2.20",
    )
    .await;
    site.resolves("h21.$", &["192.0.2.20"]).await;
    site.delete("DNSZone", "main").await;
    site.wait_for("DNSZone", "main", |zone| {
        zone["status"]["waitingDeletes"]["count"] == 12
    })
    .await;
    let digest = text(&rig.json("approve shop/main").await["digest"]);

    let shown = [
        rig.says("approve shop/main").await,
        rig.says("plan").await,
        rig.operator().get("/").await.1,
    ];
    for shown in shown {
        assert!(
            shown.contains("still ask for 12") && !shown.contains(&format!("main {digest}")),
            "{shown}"
        );
    }
    assert_mentions(
        &rig.says(&format!("approve shop/main {digest}")).await,
        &["Ingress shop/many", "exit 1"],
    );
    assert_eq!(site.dig("h21.$").await, ["192.0.2.20"]);

    site.delete("Ingress", "many").await;
    let approve = || async {
        rig.says(&format!("approve shop/main {digest}")).await;
        site.dig("h21.$").await.len()
    };
    eventually_eq("the names go once nothing asks for them", approve, 0).await;
}
