//! What a Gateway or its controller does to routes is nobody's wish to delete their names.

use serde_json::json;
use zonewright_testkit::{Crd, eventually_eq, stays};

use crate::rig::{QUIET, Rig, Scene, for_names};

const API: &str = "gateway.networking.k8s.io/v1";

async fn route(scene: &Scene<'_>, name: &str, status: &str, reason: &str) {
    let condition = json!({"type": "Accepted", "status": status, "reason": reason, "message": "",
                           "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let parent = json!({"parentRef": {"name": "edge"}, "controllerName": "example.com/edge", "conditions": [condition]});
    let route = json!({
        "apiVersion": API, "kind": "HTTPRoute", "metadata": {"name": name, "namespace": scene.namespace},
        "spec": {"hostnames": [scene.host(name)], "parentRefs": [{"name": "edge"}]},
        "status": {"parents": [parent]},
    });
    scene.kube.apply_json(&route).await;
}

#[tokio::test]
async fn refused_routes_are_held_and_a_deleted_gateway_stops_at_the_brake() {
    let rig = Rig::start().await;
    rig.kube.install(Crd::gateway_api()).await;
    let scene = rig.scene("edge").await;
    let gateway = json!({
        "apiVersion": API, "kind": "Gateway", "metadata": {"name": "edge", "namespace": scene.namespace},
        "spec": {"gatewayClassName": "edge", "listeners": [{"name": "web", "protocol": "HTTP", "port": 80}]},
        "status": {"addresses": [{"type": "IPAddress", "value": "192.0.2.1"}]},
    });
    scene.kube.apply_json(&gateway).await;
    for_names(21, async |name| {
        route(&scene, name, "True", "Accepted").await
    })
    .await;
    let process = scene.program(&["--source=gateway-httproute"]).start();
    eventually_eq("every route is published", || scene.addresses(), 21).await;

    route(&scene, "n0", "False", "NoReadyListeners").await;
    route(&scene, "n20", "False", "NotAllowedByListeners").await;
    scene.wait_for("n20", &[]).await;
    stays("the other refusal holds", QUIET, || scene.addresses(), 20).await;

    scene.kube.delete("Gateway", &scene.path("edge")).await;
    process.wait_for_log("--approve-deletes=").await;
    assert_eq!(scene.addresses().await, 20);
}
