//! Servers and credentials that are missing, at the start or later: never an exit, never a delete.

use zonewright_testkit::{Fault, PowerDns, Process, Scratch, TcpProxy, stays, until};

use crate::rig::{QUIET, Rig};

scenarios! {
    Rig = Rig::start();
    a_key_is_waited_for_and_followed,
    a_key_that_is_not_set_is_explained,
    what_happened_during_a_cut_is_caught_up,
    a_write_whose_answer_is_lost_is_not_lost,
}

async fn a_key_is_waited_for_and_followed(rig: &Rig) {
    let scene = rig.scene("key").await;
    scene.ingress("web", "192.0.2.1").await;
    let secret = Scratch::new();
    let process = scene
        .program(&[])
        .path_flag("--pdns-api-key-file", secret.path().join("key"))
        .start();
    assert!(
        process
            .wait_for_log("waiting for the DNS provider")
            .await
            .contains("--pdns-api-key-file")
    );
    process.ready().await;
    secret.write("key", "stale");
    process.wait_for_log("401").await;
    secret.write("key", format!("\u{feff}{}\r\n", PowerDns::API_KEY));
    scene.wait_for("web", &["192.0.2.1"]).await;
    assert!(!process.log().contains(PowerDns::API_KEY));
}

async fn a_key_that_is_not_set_is_explained(rig: &Rig) {
    let scene = rig.scene("unset").await;
    let process = scene.program(&["--pdns-api-key="]).start();
    process.wait_for_log("--pdns-api-key is not set").await;
    stays(
        "it lives",
        QUIET,
        || async { process.get("/healthz").await.0 },
        200,
    )
    .await;
    assert!(process.terminate().await.succeeded());
}

async fn what_happened_during_a_cut_is_caught_up(rig: &Rig) {
    let scene = rig.scene("cut").await;
    let line = TcpProxy::start(scene.kube.address()).await;
    let process = scene
        .program_as(
            &scene
                .kube
                .kubeconfig_via(&scene.kube.admin(), line.address()),
            &[],
        )
        .start();
    scene.ingress("old", "192.0.2.1").await;
    scene.wait_for("old", &["192.0.2.1"]).await;
    line.cut();
    process.wait_for_log("the API server does not answer").await;
    scene.kube.delete("Ingress", &scene.path("old")).await;
    scene.ingress("new", "192.0.2.2").await;
    stays(
        "unknown is not empty",
        QUIET,
        || scene.answers("old"),
        ["192.0.2.1"],
    )
    .await;
    line.restore();
    scene.wait_for("new", &["192.0.2.2"]).await;
    scene.wait_for("old", &[]).await;
}

async fn a_write_whose_answer_is_lost_is_not_lost(rig: &Rig) {
    let scene = rig.scene("lost").await;
    scene.proxy.fail_next_write(Fault::DropReply);
    let _process = scene.program(&[]).start();
    scene.ingress("web", "192.0.2.1").await;
    scene.wait_for("web", &["192.0.2.1"]).await;
    scene.kube.delete("Ingress", &scene.path("web")).await;
    until("nothing is left", || scene.records(), Vec::is_empty).await;
}

#[tokio::test]
async fn both_servers_down_at_the_start_and_later() {
    let mut rig = Rig::start().await;
    let scene = rig.scene("both").await;
    scene.ingress("kept", "192.0.2.1").await;
    scene.once(&[]).run().await.success();
    let program = scene.program(&[&format!("--pdns-server={}", rig.pdns.url())]);
    drop(scene);

    rig.kube.stop();
    rig.pdns.stop();
    let process = program.start();
    process.wait_for_log("the API server does not answer").await;
    process.wait_for_log("waiting for the DNS provider").await;
    assert_eq!(probes(&process).await, (200, 503));
    rig.pdns.restart().await;
    process.wait_for_log("managing both.test.").await;
    stays(
        "no list, no delete",
        QUIET,
        || rig.pdns.answers("kept.both.test", "A"),
        ["192.0.2.1"],
    )
    .await;
    rig.kube.restart().await;
    process.ready().await;

    rig.pdns.stop();
    rig.resume("both").await.ingress("added", "192.0.2.2").await;
    let errors = || process.metric("external_dns_registry_errors_total", &[]);
    let before = errors().await;
    until("the write fails", errors, |now| *now > before).await;
    assert_eq!(probes(&process).await, (200, 200));
    rig.pdns.restart().await;
    let scene = rig.resume("both").await;
    scene.wait_for("added", &["192.0.2.2"]).await;
    assert_eq!(scene.answers("kept").await, ["192.0.2.1"]);
}

async fn probes(process: &Process) -> (u16, u16) {
    (
        process.get("/healthz").await.0,
        process.get("/readyz").await.0,
    )
}
