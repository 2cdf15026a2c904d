//! Other shapes of installation.

use serde_json::{Value, json};

use crate::rig::{HOME, Rig, SYSTEM, records};

fn edit_corefile(map: &mut Value, edit: impl Fn(&str) -> String) {
    map["data"]["Corefile"] = edit(map["data"]["Corefile"].as_str().unwrap()).into();
}

pub async fn k3s_uses_coredns_custom(rig: &Rig) {
    let coredns = rig
        .coredns_with("k3s", |map, workload| {
            edit_corefile(map, |text| {
                text.replace("    errors\n", "    import custom/*.override\n") + "import /etc/coredns/custom/*.server\n"
            });
            let pod = &mut workload["spec"]["template"]["spec"];
            let volume = json!({"name": "custom", "configMap": {"name": "coredns-custom", "optional": true}});
            let mount = json!({"name": "custom", "mountPath": "/etc/coredns/custom"});
            pod["volumes"].as_array_mut().unwrap().push(volume);
            pod["containers"][0]["volumeMounts"].as_array_mut().unwrap().push(mount);
        })
        .await;
    let custom = format!("{SYSTEM}/coredns-custom");
    let by_labels = json!({"workload": {"selector": {"matchLabels": {"app": "k3s"}}}, "plugins": ["cache 30"],
                           "nameServerAddresses": []});
    rig.plug(&coredns, by_labels.clone()).await;
    rig.www(&coredns, "192.0.2.2").await;
    rig.kube
        .wait_for_condition("DNSRecord", &coredns.key(), "DNSRecordsProgrammed", "True")
        .await;
    coredns.assert_untouched().await;
    coredns
        .wait_for("ns.dns.k3s.example", "A", &["127.0.53.1", "127.0.53.2"])
        .await;
    let files = rig.kube.get("ConfigMap", &custom).await.unwrap()["data"].to_string();
    assert!(files.contains("cache 30") && files.contains("192.0.2.2"));

    // The connector goes before its zone, and takes the ConfigMap that it had to make.
    rig.remove("DNSConnector", &coredns.key()).await;
    assert_eq!(rig.kube.get("ConfigMap", &custom).await, None);
    rig.reads("DNSZone", &coredns.key(), "ProviderNotFound", "")
        .await;

    let theirs = json!({"corp.server": format!("corp.example:{} {{\n bind {{$POD_IP}}\n whoami\n}}\n", coredns.port.number())});
    let metadata = json!({"name": "coredns-custom", "namespace": SYSTEM});
    rig.kube
        .apply_json(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": theirs}),
        )
        .await;
    rig.plug(&coredns, by_labels).await;
    let clash = format!("{SYSTEM}/corp");
    rig.zone(&clash, "corp.example", &coredns).await;
    rig.reads(
        "DNSZone",
        &clash,
        "Refused",
        "/etc/coredns/custom/corp.server:1",
    )
    .await;

    rig.remove("DNSConnector", &coredns.key()).await;
    rig.remove("DNSZone", &coredns.key()).await;
    rig.remove("DNSRecord", &coredns.key()).await;
    assert_eq!(
        rig.kube.get("ConfigMap", &custom).await.unwrap()["data"],
        theirs
    );
    coredns.assert_untouched().await;
    coredns.wait_for(&coredns.www(), "A", &[]).await;
    assert_eq!(
        (
            coredns.kubelet.pods_created().await,
            coredns.kubelet.crashes().await
        ),
        (2, 0)
    );
    let pods = rig.kube.list("Pod", SYSTEM).await;
    let ours = pods
        .iter()
        .filter(|pod| pod["metadata"]["labels"]["app"] == "k3s");
    assert_eq!(
        ours.map(|pod| pod["metadata"].get("annotations"))
            .collect::<Vec<_>>(),
        [None, None]
    );
}

/// A DaemonSet whose Corefile has CRLF, no final line end and no `reload`, under another key,
/// mounted by `subPath`.
pub async fn a_corefile_without_reload_is_plugged_by_one_rollout(rig: &Rig) {
    let coredns = rig
        .coredns_with("eks", |map, workload| {
            edit_corefile(map, |text| text.replace("    reload 2s 1s\n", "").trim_end().replace('\n', "\r\n"));
            map["data"] = json!({"main.conf": map["data"]["Corefile"], "notes": "kept"});
            workload["kind"] = "DaemonSet".into();
            workload["spec"].as_object_mut().unwrap().remove("replicas");
            let pod = &mut workload["spec"]["template"]["spec"];
            pod["volumes"][0]["configMap"] = json!({"name": "eks"});
            pod["containers"][0]["volumeMounts"] =
                json!([{"name": "config", "mountPath": "/etc/coredns/Corefile", "subPath": "main.conf"}]);
        })
        .await;
    let name = format!("{HOME}/eks");
    let spec = |directory: &str| {
        json!({"configMap": {"name": "eks", "key": "main.conf"}, "workload": {"kind": "DaemonSet", "name": "eks"},
               "zoneFilesMountDir": directory, "nameServerAddresses": ["192.0.2.53"]})
    };
    rig.put("DNSConnector", &name, spec("/var/zones/")).await;
    let zone = json!({"domainName": "eks.example", "providerRef": {"kind": "DNSConnector", "name": "eks"},
                      "nameServers": ["ns1.eks.example"], "soa": {"email": "dns.admin@eks.example"}});
    rig.put("DNSZone", &name, zone).await;
    rig.put(
        "DNSRecord",
        &name,
        records(&[("www.eks.example", "A", "192.0.2.1")]),
    )
    .await;
    rig.reads("DNSRecord", &name, "Ready", "").await;
    assert_eq!(
        coredns.answers("ns1.eks.example", "A").await,
        ["192.0.2.53"]
    );
    assert!(
        coredns.answers("eks.example", "SOA").await[0]
            .starts_with("ns1.eks.example. dns\\.admin.eks.example. ")
    );
    assert_eq!(coredns.kubelet.pods_created().await, 2);

    rig.put("DNSConnector", &name, spec("/srv/zones")).await;
    rig.reads("DNSConnector", &name, "Active", "").await;
    assert_eq!(coredns.answers("www.eks.example", "A").await, ["192.0.2.1"]);
    let template = coredns.template().await.to_string();
    assert!(template.contains("/srv/zones") && !template.contains("/var/zones"));

    rig.remove("DNSConnector", &name).await;
    rig.remove("DNSZone", &name).await;
    coredns.assert_untouched().await;
    assert_eq!(
        (
            coredns.our_maps().await.len(),
            coredns.kubelet.crashes().await
        ),
        (0, 0)
    );
}
