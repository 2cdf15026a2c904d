//! A connector with every default, from start to end.

use std::time::Duration;

use serde_json::json;
use zonewright_testkit::kube::condition;
use zonewright_testkit::stays;

use crate::rig::{CoreDns, HOME, Rig, SYSTEM, records};

pub async fn from_plugging_in_to_unplugging(rig: &Rig) {
    let coredns = rig.coredns("coredns").await;
    let service = "{apiVersion: v1, kind: Service, metadata: {name: kube-dns, namespace: kube-system},
                    spec: {clusterIP: 10.96.0.10, selector: {app: coredns}, ports: [{port: 53, protocol: UDP}]}}";
    rig.kube.apply(service).await;
    rig.plug(
        &coredns,
        json!({"configMap": {}, "workload": {}, "nameServerAddresses": []}),
    )
    .await;
    assert!(coredns.corefile().await.starts_with(coredns.original()));
    assert_eq!(
        coredns.answers("coredns.example", "NS").await,
        ["ns.dns.coredns.example."; 2]
    );
    assert_eq!(
        coredns.answers("ns.dns.coredns.example", "A").await,
        ["10.96.0.10"; 2]
    );
    coredns.kubelet.rolled_out().await;
    assert_eq!(
        coredns.kubelet.pods_created().await,
        4,
        "plugging in is one rollout"
    );

    coredns
        .while_cluster_dns_holds(a_change_is_served_before_it_reads_programmed(rig, &coredns))
        .await;
    coredns
        .while_cluster_dns_holds(other_namespaces_and_zones_are_served(rig, &coredns))
        .await;
    coredns
        .while_cluster_dns_holds(odd_records_harm_only_themselves(rig, &coredns))
        .await;
    assert_eq!(
        coredns.kubelet.pods_created().await,
        4,
        "nothing after plugging in restarts a pod"
    );
    nothing_is_written_at_rest(rig, &coredns).await;

    let more = format!("{SYSTEM}/more");
    rig.put(
        "DNSRecord",
        &more,
        records(&[("more.coredns.example", "A", "192.0.2.3")]),
    )
    .await;
    rig.kube
        .wait_for_condition("DNSRecord", &more, "DNSRecordsProgrammed", "True")
        .await;
    let edit = "# An administrator's later edit.\n";
    coredns
        .set_corefile(&(coredns.corefile().await + edit))
        .await;
    rig.kube.delete("DNSConnector", &coredns.key()).await;
    rig.reads("DNSConnector", &coredns.key(), "InUse", &coredns.key())
        .await;
    rig.kube.delete("DNSZone", &coredns.key()).await;
    let braked = rig
        .reads("DNSZone", &coredns.key(), "DeletesWaiting", "")
        .await;
    assert_eq!(
        coredns.answers("more.coredns.example", "A").await,
        ["192.0.2.3"; 2]
    );
    let approval =
        json!({"zonewright.dev/approve-deletes": braked["status"]["waitingDeletes"]["digest"]});
    rig.kube
        .patch(
            "DNSZone",
            &coredns.key(),
            json!({"metadata": {"annotations": approval}}),
        )
        .await;
    rig.kube.wait_until_gone("DNSZone", &coredns.key()).await;
    rig.kube
        .wait_until_gone("DNSConnector", &coredns.key())
        .await;
    assert_eq!(
        coredns.corefile().await,
        format!("{}{edit}", coredns.original())
    );
    assert_eq!(
        coredns.template().await,
        coredns.workload["spec"]["template"]
    );
    assert_eq!(coredns.our_maps().await.len(), 0);
    coredns
        .wait_for("kubernetes.default.svc.cluster.local", "A", &["10.96.0.1"])
        .await;
    assert_eq!(coredns.kubelet.crashes().await, 0);
}

async fn a_change_is_served_before_it_reads_programmed(rig: &Rig, coredns: &CoreDns) {
    let before = coredns.serial().await;
    rig.www(coredns, "192.0.2.2").await;
    rig.kube
        .wait_for_condition("DNSRecord", &coredns.key(), "DNSRecordsProgrammed", "True")
        .await;
    assert_eq!(coredns.answers(&coredns.www(), "A").await, ["192.0.2.2"; 2]);
    let after = coredns.serial().await;
    assert!(after > before);
    let record = rig.reads("DNSRecord", &coredns.key(), "Ready", "").await;
    assert_eq!(
        condition(&record["status"]["hostnameStatuses"][0], "DNSRecordServed")["status"],
        "True"
    );

    let listed = json!([{"name": "coredns", "domain": "coredns.example.", "serialNumber": after.to_string()}]);
    rig.kube
        .wait_for("DNSConnector", &coredns.key(), |found| {
            found["status"]["provisionedZones"] == listed
        })
        .await;
    rig.reads("DNSConnector", &coredns.key(), "Active", "")
        .await;
    let table = rig
        .kube
        .kubectl()
        .args(["get", "dnsconnector", "coredns", "-n", SYSTEM])
        .run()
        .await
        .success();
    let words: Vec<_> = table.split_whitespace().collect();
    assert_eq!(
        words[..6],
        ["NAME", "LAST", "CHANGE", "STATE", "MESSAGE", "coredns"]
    );
    assert!(
        words[6].ends_with('s') && words[7..9] == ["Active", "every"],
        "{table}"
    );
}

async fn other_namespaces_and_zones_are_served(rig: &Rig, coredns: &CoreDns) {
    let zone = format!("{HOME}/second");
    rig.zone(&zone, "second.example", coredns).await;
    let ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop, namespace: default},
                    spec: {rules: [{host: shop.coredns.example}, {host: '*.second.example'}]},
                    status: {loadBalancer: {ingress: [{ip: 192.0.2.80}]}}}";
    rig.kube.apply(ingress).await;
    coredns
        .wait_for("shop.coredns.example", "A", &["192.0.2.80"])
        .await;
    coredns
        .wait_for("any.second.example", "A", &["192.0.2.80"])
        .await;
    rig.kube.delete("Ingress", "shop").await;
    coredns.wait_for("shop.coredns.example", "A", &[]).await;
    rig.remove("DNSZone", &zone).await;
    assert_eq!(coredns.answers("second.example", "SOA").await, [""; 2]);
    assert!(
        !coredns.our_maps().await[0]["data"]
            .to_string()
            .contains("second.example")
    );
}

async fn odd_records_harm_only_themselves(rig: &Rig, coredns: &CoreDns) {
    let odd = format!("{SYSTEM}/odd");
    let alias = format!("{SYSTEM}/alias");
    let text = "x\"\n$INCLUDE /etc/hostname\n} ; (";
    let mut spec = records(&[
        ("text.coredns.example", "TXT", text),
        ("a.coredns.example", "CNAME", "b.coredns.example"),
        ("b.coredns.example", "CNAME", "a.coredns.example"),
        ("*.w.coredns.example", "CNAME", "x.w.coredns.example"),
        ("d.coredns.example", "DNAME", "e.d.coredns.example"),
    ]);
    spec["zoneRef"] = json!({"name": "coredns"});
    rig.put("DNSRecord", &odd, spec).await;
    rig.put(
        "DNSRecord",
        &alias,
        records(&[("alias.coredns.example", "ALIAS", "elsewhere.example")]),
    )
    .await;
    rig.kube
        .wait_for_condition("DNSRecord", &odd, "DNSRecordsProgrammed", "True")
        .await;
    assert_eq!(
        coredns.answers("text.coredns.example", "TXT").await,
        [text; 2]
    );
    for circular in [
        "a.coredns.example",
        "y.w.coredns.example",
        "f.d.coredns.example",
    ] {
        assert_eq!(coredns.answers(circular, "A").await, [""; 2]);
    }
    let reason = |record: &serde_json::Value| {
        condition(
            &record["status"]["hostnameStatuses"][0],
            "DNSRecordProgrammed",
        )["reason"]
            == "Unsupported"
    };
    rig.kube.wait_for("DNSRecord", &alias, reason).await;
    rig.remove("DNSRecord", &odd).await;
}

async fn nothing_is_written_at_rest(rig: &Rig, coredns: &CoreDns) {
    rig.reads("DNSConnector", &coredns.key(), "Active", "")
        .await;
    let before = coredns.our_maps().await;
    // Any change to what the worker watches makes it go through everything again.
    rig.kube
        .patch(
            "ConfigMap",
            &coredns.key(),
            json!({"metadata": {"labels": {"touched": "yes"}}}),
        )
        .await;
    stays(
        "our ConfigMaps",
        Duration::from_secs(2),
        || coredns.our_maps(),
        before,
    )
    .await;
}
