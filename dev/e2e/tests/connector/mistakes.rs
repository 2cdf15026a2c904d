//! Connectors that cannot work say why, and touch nothing.

use serde_json::json;

use crate::rig::{Rig, SYSTEM};

pub async fn each_mistake_gets_a_status(rig: &Rig) {
    let coredns = rig
        .coredns_with("wrong", |map, workload| {
            map["data"]["NodeHosts"] = "192.0.2.1 node".into();
            workload["kind"] = "StatefulSet".into();
            workload["spec"]["replicas"] = 1.into();
            workload["spec"]["template"]["spec"]["volumes"][0]["configMap"] =
                json!({"name": "wrong"});
        })
        .await;
    let bare = "{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: kube-system, labels: {app: bare}},
                 spec: {containers: [{name: coredns, image: coredns}]}}";
    rig.kube.apply(bare).await;
    let spec = |mut more: serde_json::Value| {
        more.as_object_mut()
            .unwrap()
            .entry("workload")
            .or_insert(json!({"kind": "StatefulSet", "name": "wrong"}));
        coredns.spec(more)
    };
    let select = |app: &[&str]| json!({"workload": {"selector": {"matchExpressions": [{"key": "app", "operator": "In", "values": app}]}}});
    for (mistake, words) in [
        (
            json!({"configMap": {"name": "wrong", "key": "corefile"}}),
            "its keys are: Corefile, NodeHosts",
        ),
        (
            json!({"configMap": {"name": "wrong", "key": "NodeHosts"}}),
            "reads /etc/coredns/Corefile",
        ),
        (
            json!({"configMap": {"name": "absent"}}),
            "there is no ConfigMap absent in kube-system",
        ),
        (
            json!({"workload": {"name": "wrong"}}),
            "there is no Deployment wrong",
        ),
        (
            json!({"workload": {"kind": "Pod", "name": "bare"}}),
            "a bare Pod's volumes cannot be changed",
        ),
        (
            json!({"workload": {"kind": "Job"}}),
            "give Deployment, StatefulSet or DaemonSet",
        ),
        (json!({"workload": {"selector": {}}}), "it is empty"),
        (select(&["bare"]), "it matches the Pod bare, but a bare Pod"),
        (select(&["none"]), "there is no workload with pods labelled"),
        (
            json!({"zoneFilesMountDir": "/etc"}),
            "would cover /etc/coredns",
        ),
        (
            json!({"zoneFilesMountDir": "/a\n}\n.:53 {"}),
            "give an absolute path",
        ),
        (
            json!({"nameServerAddresses": ["ns1"]}),
            "\"ns1\" is not an IP address",
        ),
    ] {
        rig.put("DNSConnector", &coredns.key(), spec(mistake)).await;
        rig.reads("DNSConnector", &coredns.key(), "Error", words)
            .await;
    }
    coredns.set_corefile(".:53\nwhoami\n").await;
    rig.put("DNSConnector", &coredns.key(), spec(json!({})))
        .await;
    rig.reads(
        "DNSConnector",
        &coredns.key(),
        "Error",
        "Corefile:1: nothing can be added",
    )
    .await;
    rig.remove("DNSConnector", &coredns.key()).await;
    coredns.set_corefile(coredns.original()).await;

    rig.put("DNSConnector", "default/tenant", spec(json!({})))
        .await;
    rig.reads(
        "DNSConnector",
        "default/tenant",
        "Error",
        "only in zonewright or kube-system",
    )
    .await;
    coredns.assert_untouched().await;
    assert_eq!(
        (
            coredns.our_maps().await.len(),
            coredns.kubelet.pods_created().await
        ),
        (0, 1)
    );

    rig.plug(&coredns, spec(json!({}))).await;
    rig.zone("default/tenant", "tenant.example", &coredns).await;
    rig.reads("DNSZone", "default/tenant", "NotAllowed", "")
        .await;
    rig.put(
        "DNSConnector",
        &coredns.key(),
        spec(json!({"plugins": ["log", "errors\n}\ncluster.local {"]})),
    )
    .await;
    rig.reads("DNSConnector", &coredns.key(), "Error", "spec.plugins[1]")
        .await;
    rig.put("DNSConnector", &format!("{SYSTEM}/twin"), spec(json!({})))
        .await;
    rig.reads(
        "DNSConnector",
        &format!("{SYSTEM}/twin"),
        "Error",
        "would cover /opt/coredns",
    )
    .await;
    rig.www(&coredns, "192.0.2.2").await;
    coredns.wait_for(&coredns.www(), "A", &["192.0.2.2"]).await;
    assert!(
        !coredns.our_maps().await[0]["data"]
            .to_string()
            .contains("cluster.local")
    );
}
