//! Health checks and geography without a cluster.

use serde_json::{Value, json};
use zonewright_testkit::geo::{self, GERMANY, JAPAN};
use zonewright_testkit::{Certificates, Endpoint, Port, Scratch, dns};

use crate::rig::zonewright;

fn manifests(records: &[Value]) -> String {
    let object = |kind, spec| json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    let zone = object("DNSZone", json!({"domainName": "example.com"}));
    format!(
        "{zone}\n---\n{}",
        object("DNSRecord", json!({"records": records}))
    )
}

#[tokio::test]
async fn serve_probes_and_steers() {
    let files = Scratch::new();
    let trusted = Certificates::new();
    let stranger = Certificates::new();
    let port = Port::reserve();
    let dns_port = Port::reserve();
    let good = Endpoint::start(1, &port, Some(&trusted)).await;
    let bad = Endpoint::start(2, &port, Some(&stranger)).await;
    let checked = |label: &str, mut check: Value| {
        check["port"] = port.number().into();
        check["interval"] = "1s".into();
        check["timeout"] = "1s".into();
        json!({"name": format!("{label}.example.com"), "type": "A", "values": [good.ip(), bad.ip()], "healthCheck": check})
    };
    let placed = |place, target| json!({"name": "geo.example.com", "type": "CNAME", "values": [target], "routing": {"geo": place}});
    let records = [
        checked(
            "verified",
            json!({"protocol": "HTTPS", "host": "localhost"}),
        ),
        checked("any", json!({"protocol": "HTTPS", "skipVerify": true})),
        checked("tcp", json!({"protocol": "TCP"})),
        placed("DE", "de.example.net"),
        placed("default", "www.example.net"),
    ];
    let program = zonewright()
        .args(["serve", "--dns-address", &dns_port.to_string()])
        .http_flag("--http-address");
    let program = program.path_flag("--filename", files.write("all.yaml", manifests(&records)));
    let serve = program
        .path_flag("--geoip-database", geo::database(&files))
        .env("SSL_CERT_FILE", &trusted.ca)
        .start();
    serve.ready().await;
    let server = dns_port.address();
    for (client, target) in [(GERMANY, "de.example.net."), (JAPAN, "www.example.net.")] {
        assert_eq!(
            geo::answer(server, "geo.example.com", "CNAME", client).await,
            target
        );
    }

    dns::wait_for(server, "verified.example.com", "A", &[&good.ip()]).await;
    // The untrusted certificate is all that is wrong with the other one.
    good.answer_with(Some(404));
    dns::wait_for(server, "any.example.com", "A", &[&bad.ip()]).await;
    dns::wait_for(server, "tcp.example.com", "A", &[&good.ip(), &bad.ip()]).await;
    drop(good);
    dns::wait_for(server, "tcp.example.com", "A", &[&bad.ip()]).await;
}
