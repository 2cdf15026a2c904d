use serde_json::json;
use zonewright_testkit::{dns, stays};

use super::{Platform, while_asking};
use crate::rig::{A_WHILE, Site, assert_mentions};

async fn ingress(team: &Site<'_>, name: &str, class: &str, address: &str) {
    let spec = json!({"ingressClassName": class, "rules": [{"host": format!("{name}.$")}]});
    let ingress = json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name},
        "spec": spec, "status": {"loadBalancer": {"ingress": [{"ip": address}]}}});
    team.apply(&ingress.to_string()).await;
}

async fn reads(team: &Site<'_>, name: &str, reason: &str) {
    let record = team.derived("Ingress", name).await;
    team.hostname_reads(&record, &format!("{name}.$"), reason)
        .await;
}

#[tokio::test]
async fn one_annotation_on_a_class_keeps_its_names_inside() {
    let platform =
        Platform::start(include_str!("../../../../../docs/guides/split-horizon.md")).await;
    let (public, internal) = (platform.pdns().dns_address(), platform.bind.dns_address());
    platform.apply(0).await;
    platform.rig.kube.apply("{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: outside}, spec: {controller: example.net/edge}}").await;
    let (team, other) = (platform.team("shop").await, platform.team("other").await);
    ingress(&team, "www", "outside", "192.0.2.1").await;
    team.resolves("www.$", &["192.0.2.1"]).await;

    let outside = [
        (public, "www", &["192.0.2.1"][..]),
        (public, "wiki", &[]),
        (internal, "www", &[]),
    ];
    while_asking(&outside, async {
        ingress(&team, "wiki", "internal", "10.0.0.1").await;
        reads(&team, "wiki", "PrivateAddress").await;
        platform.apply(1).await;
        dns::wait_for(internal, "wiki.example.com", "A", &["10.0.0.1"]).await;
    })
    .await;

    let both = [&outside[..], &[(internal, "wiki", &["10.0.0.1"][..])]].concat();
    while_asking(&both, async {
        let trace = platform
            .command(&["explain", "wiki.example.com"])
            .run()
            .await
            .success();
        assert_mentions(&trace, &["view", "IngressClass internal"]);

        ingress(&other, "wiki", "outside", "192.0.2.66").await;
        reads(&other, "wiki", "Conflict").await;

        let typo = json!({"metadata": {"annotations": {"zonewright.dev/view": "intenral"}}});
        platform
            .rig
            .kube
            .patch("IngressClass", "internal", typo)
            .await;
        reads(&team, "wiki", "Invalid").await;
        platform.rig.restart().await;
        stays("the name", A_WHILE, || other.dig("wiki.$"), [""; 0]).await;
        platform.apply(1).await;
        reads(&team, "wiki", "Programmed").await;
    })
    .await;

    team.annotate("Ingress", "www", "view", "default,internal")
        .await;
    dns::wait_for(internal, "www.example.com", "A", &["192.0.2.1"]).await;
}
