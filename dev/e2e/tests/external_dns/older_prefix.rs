//! A swap changes nothing, whichever annotation prefix the ExternalDNS before us read.

use serde_json::json;
use zonewright_testkit::stays;

use crate::rig::{QUIET, Rig, Scene};

async fn annotate(scene: &Scene<'_>, name: &str, key: &str, value: &str) {
    let path = format!(
        "/apis/networking.k8s.io/v1/namespaces/{}/ingresses/{name}",
        scene.namespace
    );
    let mut ingress = scene.kube.call("GET", &path, None).await.body;
    ingress["metadata"]["annotations"] =
        json!({format!("external-dns.alpha.kubernetes.io/{key}"): value});
    scene
        .kube
        .call("PUT", &path, Some(ingress))
        .await
        .result()
        .unwrap();
}

#[tokio::test]
async fn a_forgotten_annotation_holds_its_name_until_it_is_edited() {
    let rig = Rig::start().await;
    let scene = rig.scene("swap").await;
    for (name, key, value) in [
        ("moved", "target", "192.0.2.9"),
        ("gone", "controller", "old"),
        ("slow", "ttl", "77"),
    ] {
        scene.ingress(name, "192.0.2.1").await;
        annotate(&scene, name, key, value).await;
    }
    scene
        .once(&["--annotation-prefix=external-dns.kubernetes.io/"])
        .run()
        .await
        .success();
    let before = scene.records().await;
    assert_eq!(scene.addresses().await, 3);

    let process = scene.program(&[]).start();
    process.wait_for_log("would change what is published").await;
    stays(
        "the swap changes nothing",
        QUIET * 3,
        || scene.records(),
        before,
    )
    .await;
    annotate(&scene, "moved", "target", "192.0.2.8").await;
    scene.wait_for("moved", &["192.0.2.8"]).await;
    annotate(&scene, "gone", "controller", "other").await;
    scene.wait_for("gone", &[]).await;
    scene.kube.delete("Ingress", &scene.path("slow")).await;
    scene.wait_for("slow", &[]).await;
    process.terminate().await;

    // The zone now shows that the older prefix is in use, as after v0.21.
    annotate(&scene, "moved", "target", "192.0.2.7").await;
    scene.once(&[]).run().await.success();
    assert_eq!(scene.answers("moved").await, ["192.0.2.7"]);
}
