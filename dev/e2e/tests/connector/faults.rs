//! Updates that fail, and other hands on the same objects.

use std::time::Duration;

use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::{Scratch, stays};

use crate::rig::{Rig, SYSTEM, records};

/// Longer than CoreDNS takes to notice a changed configuration.
const A_WHILE: Duration = Duration::from_secs(3);

pub async fn an_unknown_plugin_is_rolled_back(rig: &Rig) {
    let coredns = rig.coredns("fruit").await;
    rig.plug(&coredns, json!({"plugins": ["errors"]})).await;
    coredns.kubelet.rolled_out().await;
    let roll_back = async {
        // The timeout is far beyond any wait here, so only CoreDNS's complaint can end the update.
        let spec = json!({"plugins": ["banana"], "waitForUpdateTimeout": 3600});
        rig.put("DNSConnector", &coredns.key(), coredns.spec(spec))
            .await;
        rig.reads(
            "DNSConnector",
            &coredns.key(),
            "UpdateError",
            "Unknown directive 'banana'",
        )
        .await;
    };
    coredns.while_cluster_dns_holds(roll_back).await;
    let restored = coredns.our_maps().await;
    coredns.kubelet.restart_containers().await;
    assert_eq!(coredns.answers(&coredns.www(), "A").await, ["192.0.2.1"; 2]);
    stays(
        "it is not tried again",
        A_WHILE,
        || coredns.our_maps(),
        restored,
    )
    .await;

    rig.www(&coredns, "192.0.2.2").await;
    coredns.wait_for(&coredns.www(), "A", &["192.0.2.2"]).await;
    rig.reads("DNSConnector", &coredns.key(), "UpdateError", "banana")
        .await;
    rig.put(
        "DNSConnector",
        &coredns.key(),
        coredns.spec(json!({"plugins": ["log"]})),
    )
    .await;
    rig.reads("DNSConnector", &coredns.key(), "Active", "")
        .await;
    assert!(
        coredns.our_maps().await[0]["data"]
            .to_string()
            .contains("    log\\n")
    );
    assert_eq!(
        (
            coredns.kubelet.pods_created().await,
            coredns.kubelet.crashes().await
        ),
        (4, 0)
    );
}

/// CoreDNS 1.8.4 does not know the `ech` parameter, and silently serves the file up to that line.
pub async fn a_record_that_cuts_the_zone_short_is_rolled_back(rig: &Rig) {
    let coredns = rig.coredns("short").await;
    let unreadable = format!("{SYSTEM}/unreadable");
    rig.plug(&coredns, json!({"waitForUpdateTimeout": 3600}))
        .await;
    rig.put(
        "DNSRecord",
        &unreadable,
        records(&[("a.short.example", "HTTPS", "1 . ech=AAAA")]),
    )
    .await;
    rig.reads(
        "DNSRecord",
        &unreadable,
        "PartialFailure",
        "has read only part of the file of short.example",
    )
    .await;
    rig.reads(
        "DNSConnector",
        &coredns.key(),
        "UpdateError",
        "cannot read some record",
    )
    .await;
    assert_eq!(coredns.answers(&coredns.www(), "A").await, ["192.0.2.1"; 2]);
    stays(
        "it is not tried again",
        A_WHILE,
        || coredns.our_maps(),
        coredns.our_maps().await,
    )
    .await;

    rig.www(&coredns, "192.0.2.2").await;
    coredns.wait_for(&coredns.www(), "A", &["192.0.2.2"]).await;
    rig.reads("DNSConnector", &coredns.key(), "Active", "")
        .await;
}

pub async fn a_pod_that_lags_rolls_the_update_back(rig: &Rig) {
    let coredns = rig.coredns("slow").await;
    rig.plug(&coredns, json!({})).await;
    coredns.kubelet.rolled_out().await;
    let before = coredns.serial().await;
    coredns.kubelet.stall(true).await;
    rig.put(
        "DNSConnector",
        &coredns.key(),
        coredns.spec(json!({"waitForUpdateTimeout": 3})),
    )
    .await;
    rig.reads("DNSConnector", &coredns.key(), "Active", "")
        .await;
    let changes = rig.kube.watch("DNSRecord", SYSTEM).await;
    rig.www(&coredns, "192.0.2.2").await;
    rig.reads(
        "DNSConnector",
        &coredns.key(),
        "UpdateError",
        "(waitForUpdateTimeout), the pod slow-3",
    )
    .await;
    coredns.wait_for(&coredns.www(), "A", &["192.0.2.1"]).await;
    stays(
        "it is not tried again",
        A_WHILE,
        || coredns.our_maps(),
        coredns.our_maps().await,
    )
    .await;
    for record in changes
        .events()
        .iter()
        .map(|event| &event["object"])
        .filter(|record| record["metadata"]["name"] == "slow")
    {
        let programmed = condition(record, "DNSRecordsProgrammed");
        assert!(
            programmed["observedGeneration"] == 1 || programmed["status"] == "False",
            "{record}"
        );
    }

    coredns.kubelet.stall(false).await;
    rig.put("DNSConnector", &coredns.key(), coredns.spec(json!({})))
        .await;
    rig.reads("DNSRecord", &coredns.key(), "Ready", "").await;
    assert_eq!(coredns.answers(&coredns.www(), "A").await, ["192.0.2.2"; 2]);
    assert!(
        coredns.serial().await >= before + 3,
        "the update, its rollback and the retry each raise the serial"
    );
}

pub async fn reverts_are_repaired_but_not_fought(rig: &Rig) {
    let coredns = rig.coredns("managed").await;
    rig.plug(&coredns, json!({})).await;
    let plugged = coredns.corefile().await;
    let mounted = coredns.template().await;

    let upgrade = json!([{"op": "replace", "path": "/spec/template", "value": coredns.workload["spec"]["template"]}]);
    rig.kube.patch("Deployment", &coredns.key(), upgrade).await;
    rig.reads(
        "DNSConnector",
        &coredns.key(),
        "Active",
        "put back the volume",
    )
    .await;
    assert_eq!(coredns.template().await, mounted);
    rig.kube
        .delete_json(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": coredns.our_maps().await[0]["metadata"]}),
        )
        .await;
    rig.reads(
        "DNSConnector",
        &coredns.key(),
        "Active",
        "put back the files",
    )
    .await;
    coredns.set_corefile(coredns.original()).await;
    rig.reads(
        "DNSConnector",
        &coredns.key(),
        "Active",
        "put back the import line",
    )
    .await;
    assert_eq!(coredns.corefile().await, plugged);
    coredns.wait_for(&coredns.www(), "A", &["192.0.2.1"]).await;

    coredns.set_corefile(coredns.original()).await;
    rig.reads(
        "DNSConnector",
        &coredns.key(),
        "Error",
        "keeps reverting the import line",
    )
    .await;
    stays(
        "the Corefile",
        A_WHILE,
        || coredns.corefile(),
        coredns.original(),
    )
    .await;
    rig.put(
        "DNSConnector",
        &coredns.key(),
        coredns.spec(json!({"waitForUpdateTimeout": 121})),
    )
    .await;
    rig.reads("DNSConnector", &coredns.key(), "Active", "")
        .await;
    assert_eq!(
        (coredns.corefile().await, coredns.kubelet.crashes().await),
        (plugged, 0)
    );
}

pub async fn clashing_zones_are_kept_out(rig: &Rig) {
    let coredns = rig.coredns("clash").await;
    rig.plug(&coredns, json!({})).await;
    for (name, domain) in [("above", "local"), ("below", "svc.cluster.local")] {
        rig.zone(&format!("{SYSTEM}/{name}"), domain, &coredns)
            .await;
        rig.reads(
            "DNSZone",
            &format!("{SYSTEM}/{name}"),
            "Refused",
            "the cluster's own zone cluster.local",
        )
        .await;
    }

    let plugged = coredns.corefile().await;
    let twice = format!(
        "{plugged}clash.example:{} {{\n bind {{$POD_IP}}\n whoami\n}}\n",
        coredns.port.number()
    );
    coredns.set_corefile(&twice).await;
    rig.reads(
        "DNSConnector",
        &coredns.key(),
        "Error",
        "clash.example already has a server block",
    )
    .await;
    rig.reads(
        "DNSZone",
        &coredns.key(),
        "Refused",
        "already has a server block",
    )
    .await;
    coredns.wait_for("clash.example", "SOA", &[]).await;
    coredns.kubelet.restart_containers().await;

    coredns.set_corefile(&plugged).await;
    coredns.wait_for(&coredns.www(), "A", &["192.0.2.1"]).await;
    rig.reads("DNSZone", &coredns.key(), "Ready", "").await;
    assert_eq!(coredns.kubelet.crashes().await, 0);
}

/// The Corefile was broken already, which shows only when the rollout starts a pod.
pub async fn a_rollout_that_fails_is_undone(rig: &Rig) {
    let coredns = rig.coredns("latent").await;
    let broken = coredns.original().replace("errors", "cherry");
    coredns.set_corefile(&broken).await;
    rig.put(
        "DNSConnector",
        &coredns.key(),
        coredns.spec(json!({"waitForUpdateTimeout": 3600})),
    )
    .await;
    rig.reads(
        "DNSConnector",
        &coredns.key(),
        "UpdateError",
        "Unknown directive 'cherry'",
    )
    .await;
    assert_eq!(
        (coredns.corefile().await, coredns.template().await),
        (broken, coredns.workload["spec"]["template"].clone())
    );
    coredns
        .wait_for("kubernetes.default.svc.cluster.local", "A", &["10.96.0.1"])
        .await;
    stays(
        "it is not tried again",
        A_WHILE,
        || coredns.kubelet.pods_created(),
        3,
    )
    .await;
}

/// The plugin reads a file only when it starts, so the running pods carry on without it.
pub async fn a_proven_plugin_that_stops_new_pods_is_withdrawn(rig: &Rig) {
    let coredns = rig.coredns("aged").await;
    let scratch = Scratch::new();
    scratch.write("resolv.conf", "nameserver 127.0.53.1\n");
    let upstreams = scratch.path().join("resolv.conf");
    rig.plug(
        &coredns,
        json!({"plugins": [format!("forward unused.aged.example {}", upstreams.display())]}),
    )
    .await;
    coredns.kubelet.rolled_out().await;
    std::fs::remove_file(upstreams).unwrap();
    rig.kube
        .patch(
            "Deployment",
            &coredns.key(),
            json!({"spec": {"replicas": 3}}),
        )
        .await;
    rig.reads(
        "DNSConnector",
        &coredns.key(),
        "UpdateError",
        "spec.plugins was withdrawn",
    )
    .await;
    coredns.wait_for(&coredns.www(), "A", &["192.0.2.1"]).await;
    assert!(
        !coredns.our_maps().await[0]["data"]
            .to_string()
            .contains("forward")
    );
}

pub async fn a_move_that_fails_is_taken_back(rig: &Rig) {
    let one_pod = |_: &mut Value, workload: &mut Value| workload["spec"]["replicas"] = 1.into();
    let (home, away) = tokio::join!(
        rig.coredns_with("home", one_pod),
        rig.coredns_with("away", one_pod)
    );
    rig.plug(&home, json!({})).await;
    let broken = away.original().replace("errors", "cherry");
    away.set_corefile(&broken).await;
    rig.put(
        "DNSConnector",
        &home.key(),
        away.spec(json!({"waitForUpdateTimeout": 3600})),
    )
    .await;
    rig.reads(
        "DNSConnector",
        &home.key(),
        "UpdateError",
        "the move was taken back",
    )
    .await;
    rig.www(&home, "192.0.2.2").await;
    rig.reads("DNSRecord", &home.key(), "Ready", "").await;
    home.wait_for(&home.www(), "A", &["192.0.2.2"]).await;
    assert_eq!(
        (away.corefile().await, away.template().await),
        (broken, away.workload["spec"]["template"].clone())
    );

    rig.remove("DNSConnector", &home.key()).await;
    home.assert_untouched().await;
}

/// The plugin hides the new zone without a complaint, and each rollback is served at once.
pub async fn an_edit_that_keeps_running_out_of_time_is_given_up(rig: &Rig) {
    let coredns = rig
        .coredns_with("shade", |_, workload| {
            workload["spec"]["replicas"] = 1.into()
        })
        .await;
    let plugins = json!(["template ANY ANY hidden.example {\n rcode REFUSED\n}"]);
    rig.plug(&coredns, json!({"plugins": plugins})).await;
    rig.put(
        "DNSConnector",
        &coredns.key(),
        coredns.spec(json!({"plugins": plugins, "waitForUpdateTimeout": 3})),
    )
    .await;
    rig.reads("DNSConnector", &coredns.key(), "Active", "")
        .await;
    let zone = format!("{SYSTEM}/hidden");
    rig.zone(&zone, "hidden.example", &coredns).await;
    rig.reads("DNSZone", &zone, "Refused", "(waitForUpdateTimeout)")
        .await;
    stays(
        "it is not tried again",
        A_WHILE,
        || coredns.our_maps(),
        coredns.our_maps().await,
    )
    .await;
}
