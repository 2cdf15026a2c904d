//! CRDs and rights that come and go, and watches that run only while they are needed.

use serde_json::json;
use zonewright_testkit::{Crd, User, eventually_eq, stays};

use crate::rig::{QUIET, Rig, Scene, digest_in, for_names};

scenarios! {
    Rig = Rig::start();
    a_crd_comes_and_goes,
    a_missing_right_holds_only_its_source,
    without_the_right_to_watch_it_polls,
    pods_are_watched_only_while_needed,
    an_old_charts_rights_are_enough,
}

async fn a_crd_comes_and_goes(rig: &Rig) {
    let scene = rig.scene("crd").await;
    // The rights cover no CRDs: their state is read from discovery.
    let rules = "[{apiGroups: ['*'], resources: [ingresses, dnsendpoints], verbs: [list, watch]}]";
    let user = scene.kube.user("crd", rules).await;
    let flags = ["--source=ingress", "--source=crd", "--deletion-brake=0,0%"];
    let process = scene.program_as(&user.kubeconfig, &flags).start();
    assert!(
        process
            .wait_for_log("dnsendpoints.externaldns.k8s.io")
            .await
            .contains("install its CRD")
    );
    scene.ingress("web", "192.0.2.1").await;
    scene.wait_for("web", &["192.0.2.1"]).await;
    process.ready().await;

    scene.kube.install([Crd::dns_endpoint()]).await;
    for_names(13, async |name| {
        drop(scene.endpoint(name, "192.0.2.2").await)
    })
    .await;
    eventually_eq("the new kind is picked up", || scene.addresses(), 14).await;
    scene.kube.delete("DNSEndpoint", &scene.path("n12")).await;
    scene.wait_for("n12", &[]).await;

    scene.kube.uninstall(&Crd::dns_endpoint()).await;
    stays(
        "removing the CRD deletes nothing",
        QUIET * 2,
        || scene.addresses(),
        13,
    )
    .await;
    process.terminate().await;
    scene
        .once(&["--source=ingress", "--source=crd", "--deletion-brake=off"])
        .run()
        .await
        .failure();
    assert_eq!(scene.addresses().await, 13, "an absent CRD holds its names");

    let log = scene.once(&[]).run().await.failure();
    scene
        .once(&[&format!("--approve-deletes={}", digest_in(&log))])
        .run()
        .await
        .success();
    assert_eq!(scene.addresses().await, 1);
}

async fn a_missing_right_holds_only_its_source(rig: &Rig) {
    let scene = rig.scene("rights").await;
    let flags = ["--source=ingress", "--source=service"];
    scene.ingress("held", "192.0.2.1").await;
    scene.once(&flags).run().await.success();
    scene.kube.delete("Ingress", &scene.path("held")).await;
    service(
        &scene,
        "web",
        json!({"type": "ExternalName", "externalName": "192.0.2.2"}),
    )
    .await;

    let user = scene
        .kube
        .user(
            "rights",
            "[{apiGroups: [''], resources: [services], verbs: [list, watch]}]",
        )
        .await;
    let process = scene.program_as(&user.kubeconfig, &flags).start();
    assert!(
        process
            .wait_for_log("cannot read ingresses")
            .await
            .contains("forbidden")
    );
    scene.wait_for("web", &["192.0.2.2"]).await;
    stays(
        "the name is held",
        QUIET,
        || scene.answers("held"),
        ["192.0.2.1"],
    )
    .await;
    scene
        .kube
        .user(
            "rights",
            "[{apiGroups: ['*'], resources: [services, ingresses], verbs: [list, watch]}]",
        )
        .await;
    scene.wait_for("held", &[]).await;
}

async fn without_the_right_to_watch_it_polls(rig: &Rig) {
    let scene = rig.scene("poll").await;
    let user = scene
        .kube
        .user(
            "poll",
            "[{apiGroups: ['*'], resources: [ingresses], verbs: [list]}]",
        )
        .await;
    let process = scene.program_as(&user.kubeconfig, &[]).start();
    process.wait_for_log("grant the right to watch").await;
    scene.ingress("web", "192.0.2.1").await;
    scene.wait_for("web", &["192.0.2.1"]).await;
}

/// The rules of ExternalDNS's chart for Services and Ingresses, with the resource that lists a
/// Service's pods.
async fn chart_user(scene: &Scene<'_>, group: &str, resource: &str) -> User {
    let rules = format!(
        "
        - {{apiGroups: [''], resources: [nodes], verbs: [list, watch]}}
        - {{apiGroups: [''], resources: [pods, services], verbs: [get, list, watch]}}
        - {{apiGroups: ['{group}'], resources: [{resource}], verbs: [get, list, watch]}}
        - {{apiGroups: [extensions, networking.k8s.io], resources: [ingresses], verbs: [get, list, watch]}}"
    );
    scene.kube.user(&scene.namespace, &rules).await
}

async fn pods_are_watched_only_while_needed(rig: &Rig) {
    let scene = rig.scene("demand").await;
    let user = chart_user(&scene, "discovery.k8s.io", "endpointslices").await;
    let flags = ["--source=service", "--source=ingress", "--log-level=debug"];
    let process = scene.program_as(&user.kubeconfig, &flags).start();
    service(
        &scene,
        "plain",
        json!({"type": "ExternalName", "externalName": "192.0.2.2"}),
    )
    .await;
    scene.wait_for("plain", &["192.0.2.2"]).await;
    let calls = scene.kube.calls_by(&user);
    assert!(
        calls
            .iter()
            .all(|call| ["", "services", "ingresses"].contains(&call.resource.as_str())),
        "{calls:?}"
    );

    let pod = headless_service(&scene).await;
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
        "metadata": {"name": "db", "namespace": scene.namespace, "labels": {"kubernetes.io/service-name": "db"}},
        "endpoints": [{"addresses": ["10.0.0.7"], "targetRef": pod}],
    });
    scene.kube.apply_json(&slice).await;
    scene.wait_for("db", &["10.0.0.7"]).await;
    scene.kube.delete("Service", &scene.path("db")).await;
    scene.wait_for("db", &[]).await;
    process.wait_for_log("no longer watching pods").await;

    headless_service(&scene).await;
    scene.wait_for("db", &["10.0.0.7"]).await;
    assert_eq!(scene.kube.writes_by(&user), []);
}

async fn an_old_charts_rights_are_enough(rig: &Rig) {
    let scene = rig.scene("old-chart").await;
    let user = chart_user(&scene, "", "endpoints").await;
    let pod = headless_service(&scene).await;
    let endpoints = json!({
        "apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "db", "namespace": scene.namespace},
        "subsets": [{"addresses": [{"ip": "10.0.0.8", "targetRef": pod}]}],
    });
    scene.kube.apply_json(&endpoints).await;
    scene
        .program_as(
            &user.kubeconfig,
            &["--once", "--source=service", "--source=ingress"],
        )
        .run()
        .await
        .success();
    assert_eq!(scene.answers("db").await, ["10.0.0.8"]);
    assert_eq!(scene.kube.writes_by(&user), []);
}

async fn service(scene: &Scene<'_>, name: &str, spec: serde_json::Value) {
    let annotations = json!({"external-dns.alpha.kubernetes.io/hostname": scene.host(name)});
    let metadata = json!({"name": name, "namespace": scene.namespace, "annotations": annotations});
    scene
        .kube
        .apply_json(
            &json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}),
        )
        .await;
}

/// Makes the Service `db` and its pod, and returns a reference to the pod.
async fn headless_service(scene: &Scene<'_>) -> serde_json::Value {
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "db-0", "namespace": scene.namespace, "labels": {"app": "db"}},
        "spec": {"containers": [{"name": "db", "image": "db"}]},
    });
    scene.kube.apply_json(&pod).await;
    service(
        scene,
        "db",
        json!({"clusterIP": "None", "selector": {"app": "db"}}),
    )
    .await;
    json!({"kind": "Pod", "name": "db-0", "namespace": scene.namespace})
}
