//! `--once` and `--dry-run`.

use serde_json::json;
use zonewright_testkit::{Fault, Port, Scratch, until};

use crate::rig::{Rig, digest_in, for_names};

scenarios! {
    Rig = Rig::start();
    only_a_failed_name_fails_the_run,
    inferred_deletes_wait_for_approval,
    a_dry_run_writes_nothing,
    without_a_policy_nothing_is_deleted,
    servers_that_are_down_are_waited_for,
    refused_credentials_are_not_waited_for,
    every_page_of_a_list_is_read,
}

async fn only_a_failed_name_fails_the_run(rig: &Rig) {
    let scene = rig.scene("names").await;
    scene.ingress("no-address", "").await;
    scene
        .ingress_for("elsewhere", &["www.elsewhere.test".into()], "192.0.2.1")
        .await;
    scene.once(&[]).run().await.success();

    scene
        .pdns
        .put(&["taken.names.test. 300 CNAME theirs.example."])
        .await;
    scene.ingress("taken", "192.0.2.1").await;
    scene.ingress("free", "192.0.2.2").await;
    let log = scene.once(&[]).run().await.failure();
    assert!(
        log.contains("taken.names.test of Ingress names/taken: Conflict"),
        "{log}"
    );
    assert_eq!(scene.answers("free").await, ["192.0.2.2"]);

    for name in ["taken", "free"] {
        scene.kube.delete("Ingress", &scene.path(name)).await;
    }
    scene
        .proxy
        .fail_writes(Fault::Reply(422, r#"{"error": "not today"}"#.into()));
    assert!(
        scene
            .once(&[])
            .run()
            .await
            .failure()
            .contains("free.names.test cannot be deleted")
    );
}

async fn inferred_deletes_wait_for_approval(rig: &Rig) {
    let scene = rig.scene("brake").await;
    for_names(12, async |name| scene.ingress(name, "192.0.2.1").await).await;
    scene.once(&[]).run().await.success();
    let mistyped = "--label-filter=team=shpo";
    let log = scene.once(&[mistyped]).run().await.failure();
    scene
        .once(&[mistyped, "--approve-deletes=000000000000"])
        .run()
        .await
        .failure();
    assert_eq!(scene.addresses().await, 12);
    scene
        .once(&[mistyped, &format!("--approve-deletes={}", digest_in(&log))])
        .run()
        .await
        .success();
    assert_eq!(scene.addresses().await, 0);

    scene.once(&[]).run().await.success();
    scene
        .once(&[mistyped, "--deletion-brake=12"])
        .run()
        .await
        .success();
    assert_eq!(scene.addresses().await, 0);
}

async fn a_dry_run_writes_nothing(rig: &Rig) {
    let scene = rig.scene("dry").await;
    scene.ingress("web", "192.0.2.1").await;
    let user = scene
        .kube
        .user(
            "dry",
            "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]",
        )
        .await;
    let run = scene
        .program_as(
            &user.kubeconfig,
            &["--once", "--dry-run", "--events-emit=RecordReady"],
        )
        .run()
        .await;
    assert!(
        run.succeeded() && run.stderr.contains("web.dry.test"),
        "{}",
        run.stderr
    );
    assert_eq!(
        (scene.proxy.writes(), scene.kube.writes_by(&user)),
        (0, vec![])
    );
}

async fn without_a_policy_nothing_is_deleted(rig: &Rig) {
    let scene = rig.scene("policy").await;
    scene.ingress("web", "192.0.2.1").await;
    scene.once(&["--policy=create-only"]).run().await.success();
    scene.ingress("web", "192.0.2.2").await;
    scene.once(&["--policy=create-only"]).run().await.success();
    assert_eq!(scene.answers("web").await, ["192.0.2.1"]);
    scene.once(&["--policy="]).run().await.success();
    scene.kube.delete("Ingress", &scene.path("web")).await;
    scene.once(&["--policy="]).run().await.success();
    assert_eq!(scene.answers("web").await, ["192.0.2.2"]);
}

async fn servers_that_are_down_are_waited_for(rig: &Rig) {
    let scene = rig.scene("down").await;
    scene.ingress("web", "192.0.2.1").await;
    let nowhere = Port::reserve();
    for flag in ["--pdns-server", "--server"] {
        let log = scene
            .once(&[&format!("{flag}={}", nowhere.url()), "--once-timeout=1s"])
            .run()
            .await
            .failure();
        assert!(log.contains("gave up waiting"), "{log}");
    }
    scene.proxy.fail_writes(Fault::Status(503));
    assert!(
        scene
            .once(&["--once-timeout=2s"])
            .run()
            .await
            .failure()
            .contains("gave up waiting")
    );

    scene.proxy.reset();
    let process = scene.once(&[]).start();
    until(
        "a write is tried again",
        || async { scene.proxy.writes() },
        |writes| *writes > 1,
    )
    .await;
    scene.proxy.heal();
    process.wait().await.success();
    assert_eq!(scene.answers("web").await, ["192.0.2.1"]);
}

async fn refused_credentials_are_not_waited_for(rig: &Rig) {
    let scene = rig.scene("refused").await;
    let log = scene
        .once(&["--pdns-api-key=hunter2", "--once-timeout=1h"])
        .run()
        .await
        .failure();
    assert!(log.contains("401") && !log.contains("hunter2"), "{log}");
    assert!(
        scene
            .once(&["--pdns-api-key=", "--once-timeout=1h"])
            .run()
            .await
            .failure()
            .contains("is not set")
    );

    let admin = scene.kube.admin();
    let scratch = Scratch::new();
    let stranger = std::fs::read_to_string(admin.kubeconfig)
        .unwrap()
        .replace(&admin.token, "hunter2");
    let stranger = scratch.write("kubeconfig", stranger);
    let log = scene
        .program_as(&stranger, &["--once", "--once-timeout=1h"])
        .run()
        .await
        .failure();
    assert!(log.contains("401") && !log.contains("hunter2"), "{log}");
}

async fn every_page_of_a_list_is_read(rig: &Rig) {
    let scene = rig.scene("pages").await;
    let path = format!("/api/v1/namespaces/{}/services", scene.namespace);
    for_names(210, async |name| {
        let service = json!({
            "metadata": {"name": name, "annotations": {"external-dns.kubernetes.io/hostname": scene.host(name)}},
            "spec": {"type": "ExternalName", "externalName": "192.0.2.1"},
        });
        scene.kube.call("POST", &path, Some(service)).await.result().unwrap();
    })
    .await;
    let user = scene
        .kube
        .user(
            "pages",
            "[{apiGroups: [''], resources: [services], verbs: [list, watch]}]",
        )
        .await;
    scene
        .program_as(&user.kubeconfig, &["--once", "--source=service"])
        .run()
        .await
        .success();
    assert_eq!(scene.addresses().await, 210);
    assert!(
        scene
            .kube
            .calls_by(&user)
            .iter()
            .any(|call| call.uri.contains("continue="))
    );
}
