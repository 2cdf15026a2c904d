//! Requests through a real Traefik. EndpointSlices take no loopback address, so the test runs
//! itself again in a network namespace of its own, where the documentation addresses are local.

use std::collections::BTreeSet;

use axum::Router;
use axum::http::HeaderMap;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use zonewright_testkit::{Crd, Program, Scratch, tool, until};

use super::stage::{canonical, tls_policy};
use crate::rig::{HOME, Rig};

const INSIDE: &str = "ZONEWRIGHT_IN_OWN_NETWORK";
const EDGE: &str = "192.0.2.1";
const ORIGINS: [&str; 3] = ["192.0.2.80", "192.0.2.81", "[2001:db8::80]"];

/// The whole reply; nothing while Traefik does not listen.
async fn fetch(host: &str) -> String {
    let mut reply = String::new();
    if let Ok(mut edge) = TcpStream::connect((EDGE, 8000)).await {
        edge.write_all(format!("GET / HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes())
            .await
            .unwrap();
        edge.read_to_string(&mut reply).await.unwrap();
    }
    reply
}

async fn start_origins() {
    let ip = |line: String| async move {
        Program::new(tool("ip"))
            .args(line.split(' '))
            .run()
            .await
            .success()
    };
    ip("link set lo up".into()).await;
    ip(format!("address add {EDGE} dev lo")).await;
    for origin in ORIGINS {
        ip(format!(
            "address add {} dev lo nodad",
            origin.trim_matches(['[', ']'])
        ))
        .await;
        let page = async move |headers: HeaderMap| {
            format!("{origin} as {}", headers["host"].to_str().unwrap())
        };
        let listener = TcpListener::bind(format!("{origin}:8080")).await.unwrap();
        tokio::spawn(axum::serve(listener, Router::new().fallback(page)).into_future());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn traefik_carries_requests_to_each_kind_of_origin() {
    if std::env::var_os(INSIDE).is_none() {
        let mut again = std::process::Command::new(tool("unshare"));
        again
            .args(["--map-root-user", "--net"])
            .arg(std::env::current_exe().unwrap());
        assert!(
            again
                .arg("proxy::traefik::")
                .env(INSIDE, "1")
                .status()
                .unwrap()
                .success()
        );
        return;
    }
    start_origins().await;
    let files = Scratch::new();
    let openssl = |line: &str| {
        Program::new(tool("openssl"))
            .args(line.split(' '))
            .current_dir(files.path())
    };
    let signing = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=origin -addext subjectAltName=DNS:origin.example.net";
    openssl(signing).run().await.success();
    let _secure = openssl("s_server -accept 192.0.2.80:8443 -cert cert -key key -www").start();

    let rig = Box::pin(Rig::without_operator()).await;
    rig.kube
        .install([
            tls_policy(),
            Crd::gateway("GatewayClass"),
            Crd::gateway("ReferenceGrant"),
        ])
        .await;
    let class = json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "GatewayClass", "metadata": {"name": "edge"},
        "spec": {"controllerName": "traefik.io/gateway-controller"}});
    rig.kube.apply_json(&class).await;
    rig.pdns.create_zone("example.net").await;
    let names = [
        "origin.example.net. 1 A 192.0.2.80",
        "moving.example.net. 1 A 192.0.2.80",
        "six.example.net. 1 AAAA 2001:db8::80",
    ];
    rig.pdns.put(&names).await;
    let home = rig.site_in(HOME, "target");
    home.provider("main", &rig.other_pdns.url()).await;
    home.zone(
        "edge",
        json!({"verify": {"servers": [rig.other_pdns.dns_address()]}}),
    )
    .await;
    rig.launch(rig.command().args([
        "--gateway-class=edge",
        "--proxy-domain=edge.target.example",
        "--proxy-http-port=8000",
    ]))
    .await;
    let flags = format!(
        "--global.checknewversion=false --global.sendanonymoususage=false --entrypoints.web.address={EDGE}:8000 \
         --providers.kubernetesgateway=true --providers.kubernetesgateway.statusaddress.ip={EDGE}"
    );
    let _traefik = Program::new(tool("traefik"))
        .args(flags.split(' '))
        .env("KUBECONFIG", rig.kube.kubeconfig())
        .start();

    let site = rig.bare_site("shop").await;
    let authority = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ca"}, "data": {"ca.crt": files.read("cert")}});
    site.apply(&authority.to_string()).await;
    let to = |endpoint: &str| json!({"backends": [{"endpoint": endpoint}]});
    let secure =
        |endpoint: &str, tls: Value| json!({"backends": [{"endpoint": endpoint, "tls": tls}]});
    let weighted = |weights: [u32; 2]| {
        json!({"backends": [
        {"endpoint": "http://192.0.2.80:8080", "weight": weights[0]}, {"endpoint": "http://192.0.2.81:8080", "weight": weights[1]}]})
    };
    let rewrite = json!([{"type": "URLRewrite", "urlRewrite": {"hostname": "mine.example.net"}}]);
    let redirect = json!([{"type": "RequestRedirect", "requestRedirect": {"hostname": "new.example.net", "statusCode": 301}}]);
    let cases = [
        (
            "address",
            to("http://192.0.2.81:8080"),
            "192.0.2.81 as address-",
        ),
        (
            "name",
            to("http://moving.example.net:8080"),
            "192.0.2.80 as moving.example.net",
        ),
        (
            "six",
            to("http://six.example.net:8080"),
            "[2001:db8::80] as six.example.net",
        ),
        (
            "rewritten",
            json!({"filters": rewrite, "backends": to("http://origin.example.net:8080")["backends"]}),
            "as mine.example.net",
        ),
        (
            "redirect",
            json!({"filters": redirect}),
            "//new.example.net/",
        ),
        ("weighted", weighted([0, 1]), "192.0.2.81 as"),
        (
            "secure-name",
            secure(
                "https://origin.example.net:8443",
                json!({"caConfigMap": "ca"}),
            ),
            "s_server",
        ),
        (
            "secure-address",
            secure(
                "https://192.0.2.80:8443",
                json!({"caConfigMap": "ca", "hostname": "origin.example.net"}),
            ),
            "s_server",
        ),
        (
            "wrong-name",
            secure(
                "https://192.0.2.80:8443",
                json!({"caConfigMap": "ca", "hostname": "other.example.net"}),
            ),
            "500 Internal",
        ),
        (
            "wrong-authority",
            to("https://origin.example.net:8443"),
            "500 Internal",
        ),
    ];
    for (name, rule, _) in &cases {
        site.put("HTTPProxy", name, json!({"rules": [rule]})).await;
    }
    let gives = async |name: &str, expected: &str| {
        let host = canonical(&site.ready("HTTPProxy", name).await);
        until(
            &format!("{name} gives {expected}"),
            || fetch(&host),
            |reply| reply.contains(expected),
        )
        .await;
        host
    };
    for (name, _, expected) in &cases {
        gives(name, expected).await;
    }

    rig.pdns.put(&["moving.example.net. 1 A 192.0.2.81"]).await;
    gives("name", "192.0.2.81 as moving.example.net").await;
    site.put(
        "HTTPProxy",
        "weighted",
        json!({"rules": [weighted([1, 1])]}),
    )
    .await;
    let host = gives("weighted", "192.0.2.80 as").await;
    let mut reached = BTreeSet::new();
    for _ in 0..10 {
        reached.insert(fetch(&host).await.contains("192.0.2.80 as"));
    }
    assert_eq!(reached.len(), 2);
}
