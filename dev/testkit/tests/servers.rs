//! The testkit's own promises.

use serde_json::json;
use zonewright_testkit::*;

const RECORDS: [&str; 2] = [
    "a.example.com. 60 A 192.0.2.1",
    r#"a.example.com. 60 TXT "two  spaces""#,
];

#[tokio::test]
async fn powerdns_keeps_records_across_a_restart_on_both_backends() {
    let targets = PowerDns::start(&["example.net"]).await;
    targets.put(&["lb.example.net. 60 A 192.0.2.9"]).await;
    for builder in [PowerDns::builder(), PowerDns::builder().sqlite()] {
        let mut server = builder
            .zone("example.com")
            .alias_resolver(targets.dns_address())
            .start()
            .await;
        server.put(&RECORDS).await;
        server.restart().await;
        assert_eq!(server.records("example.com").await, RECORDS);
        assert_eq!(
            server.answers("a.example.com", "TXT").await,
            ["two  spaces"]
        );
        server.remove("a.example.com", "A").await;
        assert!(server.answers("a.example.com", "A").await.is_empty());
        server.put(&["example.com. 60 ALIAS lb.example.net."]).await;
        dns::wait_for(server.dns_address(), "example.com", "A", &["192.0.2.9"]).await;
    }
}

#[tokio::test]
async fn bind_keeps_records_across_a_restart() {
    let mut server = Bind::builder().zone("example.com").tls().start().await;
    server.put(&RECORDS).await;
    server.restart().await;
    assert_eq!(server.records("example.com").await, RECORDS);
    server.remove("a.example.com", "TXT").await;
    assert_eq!(server.records("example.com").await, RECORDS[..1]);
    eventually("the TLS port is open", || {
        tokio::net::TcpStream::connect(server.tls_address())
    })
    .await;
}

#[tokio::test]
async fn coredns_answers_from_etcd() {
    let etcd = Etcd::start().await;
    etcd.put("/skydns/com/example/a", r#"{"host":"192.0.2.1"}"#)
        .await;
    assert_eq!(etcd.list("/skydns/").await.len(), 1);
    let coredns =
        CoreDns::start(&format!("etcd example.com {{\nendpoint {}\n}}", etcd.url())).await;
    dns::wait_for(coredns.dns_address(), "a.example.com", "A", &["192.0.2.1"]).await;
}

#[tokio::test]
async fn a_dropped_reply_still_reaches_the_server() {
    let server = PowerDns::start(&["example.com", "example.org"]).await;
    let proxy = FaultProxy::start(server.url()).await;
    let delete = || {
        let url = format!(
            "{}/api/v1/servers/localhost/zones/example.com.",
            proxy.url()
        );
        http::client()
            .delete(url)
            .header("X-API-Key", PowerDns::API_KEY)
            .send()
    };
    proxy.fail_next_write(Fault::Status(503));
    assert_eq!(delete().await.unwrap().status(), 503);
    assert_eq!(server.zones().await.len(), 2);
    proxy.fail_next_write(Fault::DropReply);
    assert!(delete().await.is_err());
    assert_eq!(server.zones().await, ["example.org."]);
    assert_eq!(delete().await.unwrap().status(), 404);
    assert_eq!(proxy.writes(), 3);
}

#[tokio::test]
async fn kubernetes_stores_watches_limits_audits_and_collects() {
    let mut kube = Kube::start().await;
    kube.install([Crd::dns_endpoint(), Crd::gateway("Gateway")])
        .await;
    let watch = kube.watch("DNSEndpoint", "").await;
    kube.create_namespace("team").await;
    kube.apply(
        "apiVersion: externaldns.k8s.io/v1alpha1\nkind: DNSEndpoint\nmetadata: {name: a, namespace: team}\n\
         spec: {}\nstatus: {observedGeneration: 7}",
    )
    .await;
    assert_eq!(
        kube.get("DNSEndpoint", "team/a").await.unwrap()["status"],
        json!({"observedGeneration": 7})
    );
    eventually_eq(
        "the object and its status",
        || async { watch.events().len() },
        2,
    )
    .await;

    let reader = kube
        .user(
            "reader",
            "[{apiGroups: [''], resources: [namespaces], verbs: [get]}]",
        )
        .await;
    let kubectl = kube.kubectl().env("KUBECONFIG", &reader.kubeconfig);
    kubectl
        .clone()
        .args(["get", "namespace", "team"])
        .run()
        .await
        .success();
    assert!(
        kubectl
            .args(["create", "namespace", "other"])
            .run()
            .await
            .failure()
            .contains("forbidden")
    );
    let statuses = || async {
        kube.writes_by(&reader)
            .iter()
            .map(|call| call.status)
            .collect::<Vec<_>>()
    };
    eventually_eq("the refused write", statuses, [403]).await;

    kube.start_collectors().await;
    kube.delete("Namespace", "team").await;
    kube.wait_until_gone("Namespace", "team").await;
    assert!(kube.list("DNSEndpoint", "").await.is_empty());
}
