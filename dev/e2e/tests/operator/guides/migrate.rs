use serde_json::{Value, json};
use zonewright_testkit::{PowerDns, Program, dns, eventually_eq, yaml};

use super::{Platform, ZONE, while_asking};
use crate::rig::{assert_mentions, text};

const KEY: &str = "0123456789abcdef0123456789abcdef";

/// An Ingress of each class, and a route, as ExternalDNS finds them.
const OBJECTS: &str = "
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: www},
 spec: {ingressClassName: outside, rules: [{host: www.$}]}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: hidden},
 spec: {ingressClassName: inside, rules: [{host: hidden.$}]}, status: {loadBalancer: {ingress: [{ip: 192.0.2.2}]}}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge},
 spec: {gatewayClassName: edge, listeners: [{name: http, port: 80, protocol: HTTP}]},
 status: {addresses: [{type: IPAddress, value: 192.0.2.3}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: api},
 spec: {parentRefs: [{name: edge}], hostnames: [api.$]},
 status: {parents: [{controllerName: example.net/edge, parentRef: {name: edge}, conditions: [
   {type: Accepted, status: 'True', reason: Accepted, message: '', lastTransitionTime: '2026-01-01T00:00:00Z'}]}]}}
";

#[tokio::test]
async fn what_external_dns_published_in_powerdns_answers_throughout() {
    let platform = Platform::start("").await;
    let server = format!("--pdns-server={}", platform.pdns().url());
    let key = format!("--pdns-api-key={}", PowerDns::API_KEY);
    let flags = [
        "--provider=pdns",
        &server,
        &key,
        "--txt-encrypt-enabled",
        &format!("--txt-encrypt-aes-key={KEY}"),
    ];
    let stored = async || platform.pdns().records(ZONE).await;
    Box::pin(migrate(
        &platform,
        &flags,
        platform.pdns().dns_address(),
        stored,
    ))
    .await;
}

#[tokio::test]
async fn what_external_dns_published_in_bind_answers_throughout() {
    let platform = Platform::start("").await;
    let (address, key) = (platform.bind.dns_address(), platform.bind.key());
    let flags = format!(
        "--provider=rfc2136 --rfc2136-host={} --rfc2136-port={} --rfc2136-zone={ZONE} --rfc2136-axfr \
         --rfc2136-tsig-keyname={} --rfc2136-tsig-secret={} --rfc2136-tsig-secret-alg={}",
        address.ip(),
        address.port(),
        key.name,
        key.secret,
        key.algorithm
    );
    let flags: Vec<_> = flags.split(' ').collect();
    Box::pin(migrate(&platform, &flags, address, async || {
        platform.bind.records(ZONE).await
    }))
    .await;
}

async fn migrate(
    platform: &Platform,
    provider: &[&str],
    server: std::net::SocketAddr,
    stored: impl AsyncFn() -> Vec<String>,
) {
    let common = [
        "--source=ingress",
        "--source=gateway-httproute",
        "--ingress-class=outside",
        "--policy=sync",
        "--txt-owner-id=east",
        "--txt-prefix=_old.",
    ];
    let flags = [provider, &common].concat();
    let team = platform.team("shop").await;
    team.apply(OBJECTS).await;
    let pod = json!({"metadata": {"labels": {"app": "old"}}, "spec": {"containers": [{"name": "external-dns", "image": "external-dns", "args": flags}]}});
    let spec = json!({"selector": {"matchLabels": {"app": "old"}}, "template": pod});
    team.apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "external-dns"}, "spec": spec}).to_string()).await;
    let kubeconfig = platform.rig.kube.kubeconfig();
    let old = platform
        .command(&["external-dns", "--once"])
        .args(&flags)
        .path_flag("--kubeconfig", &kubeconfig);
    old.http_flag("--metrics-address").run().await.success();
    let old_proofs = || async {
        stored()
            .await
            .iter()
            .filter(|line| line.starts_with("_old."))
            .count()
    };
    assert_eq!(old_proofs().await, 2);

    let answers = [
        (server, "www", &["192.0.2.1"][..]),
        (server, "api", &["192.0.2.3"]),
        (server, "hidden", &[]),
    ];
    while_asking(&answers, async {
        let command = |flag| platform.command(&["migrate", "-n", "shop", "external-dns", flag]);
        let commands = command("--commands").run().await.success();
        assert_mentions(&commands, &["hidden", "edge"]);
        Program::new("sh")
            .env("KUBECONFIG", &kubeconfig)
            .stdin(commands)
            .run()
            .await
            .success();
        let manifests: Vec<Value> = yaml(&command("--with-secret").run().await.success());
        for mut object in manifests {
            let is_zone = object["kind"] == "DNSZone";
            if is_zone {
                object["spec"]["verify"] = json!({"servers": [server]});
            }
            platform.rig.kube.apply_json(&object).await;
            if is_zone {
                platform
                    .admin()
                    .ready("DNSZone", &text(&object["metadata"]["name"]))
                    .await;
            }
        }
        eventually_eq("ExternalDNS's ownership records are gone", old_proofs, 0).await;
    })
    .await;

    let moved = json!({"addresses": [{"type": "IPAddress", "value": "192.0.2.4"}]});
    platform
        .rig
        .kube
        .patch_status("Gateway", "shop/edge", moved)
        .await;
    dns::wait_for(server, "api.example.com", "A", &["192.0.2.4"]).await;
}
