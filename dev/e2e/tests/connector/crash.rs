//! The operator is killed while updates are under way.

use serde_json::json;
use zonewright_testkit::until;

use crate::rig::{CoreDns, HOME, Rig};

async fn is_live(coredns: &CoreDns, text: &str) {
    let live = || async { coredns.our_maps().await[0]["data"].to_string() };
    until(&format!("{text} is in the live files"), live, |files| {
        files.contains(text)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_killed_operator_finishes_or_rolls_back_when_it_returns() {
    let rig = Rig::start().await;
    let mut operator = rig.operator().await;
    let (good, bad, gone, lost) = tokio::join!(
        rig.coredns("good"),
        rig.coredns("bad"),
        rig.coredns("gone"),
        rig.coredns("lost")
    );
    tokio::join!(
        rig.plug(&good, json!({})),
        rig.plug(&bad, json!({})),
        rig.plug(&gone, json!({})),
        rig.plug(&lost, json!({}))
    );
    for coredns in [&good, &bad, &lost] {
        coredns.kubelet.rolled_out().await;
    }
    let serial = good.serial().await;
    let lost_serial = lost.serial().await;

    // The stalled pod keeps the update open, and this plugin is loaded without complaint but hides
    // the zone.
    good.kubelet.stall(true).await;
    rig.www(&good, "192.0.2.2").await;
    rig.put(
        "DNSConnector",
        &bad.key(),
        bad.spec(json!({"plugins": ["template ANY ANY {\n rcode REFUSED\n}"]})),
    )
    .await;
    tokio::join!(is_live(&good, "192.0.2.2"), is_live(&bad, "REFUSED"));
    bad.wait_for(&bad.www(), "A", &[]).await;
    operator.kill();

    good.kubelet.stall(false).await;
    // Even a spec that cannot be used must not keep the rollback from happening.
    rig.put(
        "DNSConnector",
        &bad.key(),
        bad.spec(json!({"configMap": {"name": "typo"}})),
    )
    .await;
    rig.kube.delete("DNSConnector", &gone.key()).await;
    for coredns in [&gone, &lost] {
        let state = coredns.our_maps().await[1]["metadata"].take();
        rig.kube
            .delete_json(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": state}))
            .await;
    }
    // Its import and its mount must be found without its files.
    let files = gone.our_maps().await[0]["metadata"].take();
    rig.kube
        .delete_json(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": files}))
        .await;
    // Saves waiting for the dead process's term to end.
    rig.kube
        .delete("Lease", &format!("{HOME}/zonewright"))
        .await;
    operator.restart();

    rig.reads("DNSRecord", &good.key(), "Ready", "").await;
    rig.reads("DNSConnector", &good.key(), "Active", "").await;
    assert_eq!(good.answers(&good.www(), "A").await, ["192.0.2.2"; 2]);
    assert!(good.serial().await > serial + 1);
    rig.reads("DNSConnector", &bad.key(), "Error", "typo").await;
    bad.wait_for(&bad.www(), "A", &["192.0.2.1"]).await;
    rig.kube.wait_until_gone("DNSConnector", &gone.key()).await;
    gone.assert_untouched().await;
    until(
        "the lost state is rebuilt",
        || lost.our_maps(),
        |maps| maps.len() == 2,
    )
    .await;
    assert_eq!(
        lost.serial().await,
        lost_serial,
        "its zone file was never rewritten"
    );
    rig.www(&lost, "192.0.2.3").await;
    lost.wait_for(&lost.www(), "A", &["192.0.2.3"]).await;
    assert_eq!(
        [
            good.kubelet.pods_created().await,
            bad.kubelet.pods_created().await
        ],
        [4, 4]
    );
}
