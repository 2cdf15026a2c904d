//! The long-running process while all is well.

use std::time::Duration;

use serde_json::json;
use zonewright_testkit::{Fault, Signal, eventually_eq, stays, until};

use crate::rig::{QUIET, Rig, for_names};

scenarios! {
    Rig = Rig::start();
    changes_are_followed,
    drift_is_repaired,
    sigterm_finishes_the_batch_in_flight,
    witnessed_deletes_pass_the_brake,
    a_lost_address_is_held_up_to_the_limit,
    a_zone_made_later_is_found,
}

async fn changes_are_followed(rig: &Rig) {
    let scene = rig.scene("follow").await;
    // With this interval only the watch can explain what follows.
    let process = scene.program(&["--interval=1h"]).start();
    process.ready().await;
    assert_eq!(process.get("/healthz").await.0, 200);
    for address in ["192.0.2.1", "192.0.2.2"] {
        scene.ingress("web", address).await;
        scene.wait_for("web", &[address]).await;
    }
    scene.proxy.reset();
    scene
        .kube
        .patch(
            "Ingress",
            &scene.path("web"),
            json!({"metadata": {"labels": {"team": "shop"}}}),
        )
        .await;
    stays(
        "nothing is written at rest",
        QUIET,
        || async { scene.proxy.writes() },
        0,
    )
    .await;
    scene.kube.delete("Ingress", &scene.path("web")).await;
    eventually_eq(
        "the record and its ownership go",
        || scene.records(),
        Vec::<String>::new(),
    )
    .await;
    assert!(process.terminate().await.succeeded());
}

async fn drift_is_repaired(rig: &Rig) {
    let scene = rig.scene("drift").await;
    scene.ingress("edited", "192.0.2.1").await;
    scene.ingress("removed", "192.0.2.2").await;
    let _process = scene.program(&[]).start();
    let before = until(
        "both are published",
        || scene.records(),
        |records| records.len() == 4,
    )
    .await;
    scene
        .pdns
        .put(&["edited.drift.test. 300 A 203.0.113.9"])
        .await;
    scene.pdns.remove("removed.drift.test.", "A").await;
    eventually_eq("both are put back", || scene.records(), before).await;
}

async fn sigterm_finishes_the_batch_in_flight(rig: &Rig) {
    let scene = rig.scene("sigterm").await;
    scene
        .proxy
        .fail_writes(Fault::Delay(Duration::from_secs(3)));
    scene.ingress("web", "192.0.2.1").await;
    let process = scene.program(&[]).start();
    eventually_eq(
        "the write is on its way",
        || async { scene.proxy.writes() },
        1,
    )
    .await;
    process.signal(Signal::TERM);
    assert!(process.wait().await.succeeded());
    assert_eq!(scene.answers("web").await, ["192.0.2.1"]);
}

async fn witnessed_deletes_pass_the_brake(rig: &Rig) {
    let scene = rig.scene("witnessed").await;
    for_names(12, async |name| scene.ingress(name, "192.0.2.1").await).await;
    let _process = scene.program(&[]).start();
    eventually_eq("all are published", || scene.addresses(), 12).await;
    for_names(12, async |name| {
        scene.kube.delete("Ingress", &scene.path(name)).await
    })
    .await;
    eventually_eq("all go", || scene.records(), Vec::<String>::new()).await;
}

async fn a_lost_address_is_held_up_to_the_limit(rig: &Rig) {
    let scene = rig.scene("hold").await;
    scene.ingress("web", "192.0.2.1").await;
    let patient = scene.program(&[]).start();
    scene.wait_for("web", &["192.0.2.1"]).await;
    scene
        .kube
        .patch_status(
            "Ingress",
            &scene.path("web"),
            json!({"loadBalancer": {"ingress": null}}),
        )
        .await;
    stays(
        "the name is held",
        QUIET,
        || scene.answers("web"),
        ["192.0.2.1"],
    )
    .await;
    patient.terminate().await;
    let _hasty = scene.program(&["--hold-limit=1s"]).start();
    scene.wait_for("web", &[]).await;
}

async fn a_zone_made_later_is_found(rig: &Rig) {
    let scene = rig.resume("late").await;
    scene.kube.create_namespace(&scene.namespace).await;
    scene.ingress("web", "192.0.2.1").await;
    let process = scene.program(&[]).start();
    process
        .wait_for_log("no zone that passes the filters")
        .await;
    scene.pdns.create_zone(&scene.zone).await;
    scene.wait_for("web", &["192.0.2.1"]).await;
}

/// PowerDNS refuses a request of over 2 MiB by default. Long names get there with less work.
#[tokio::test]
async fn a_first_sync_is_split_to_fit_powerdns() {
    let rig = Rig::start().await;
    let scene = rig.scene("large").await;
    let padding = vec!["x".repeat(50); 4].join(".");
    scene
        .pdns
        .call(
            "PUT",
            "/zones/large.test.",
            Some(json!({"api_rectify": false})),
        )
        .await
        .result()
        .unwrap();
    for_names(7, async |name| {
        let hosts: Vec<_> = (0..500)
            .map(|at| scene.host(&format!("app-{at}-{name}.{padding}")))
            .collect();
        scene.ingress_for(name, &hosts, "192.0.2.1").await;
    })
    .await;
    scene.once(&["--log-level=warning"]).run().await.success();
    assert_eq!(scene.addresses().await, 3500);
    let writes: Vec<_> = scene
        .proxy
        .calls()
        .into_iter()
        .filter(|call| call.is_write())
        .collect();
    assert!(writes.iter().map(|call| call.body.len()).sum::<usize>() > 2 << 20);
    assert!(writes.iter().all(|call| call.status == Some(204)));
}
