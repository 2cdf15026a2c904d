//! A zone of the built-in server gives the same answers after a restart.

use serde_json::json;
use zonewright_testkit::{Port, dns, eventually_eq};

use crate::rig::{HOME, Rig, Site, records};

async fn start(rig: &Rig, port: &Port) {
    rig.launch(rig.command().arg(format!("--dns-address={port}")))
        .await;
}

async fn builtin_site<'a>(rig: &'a Rig, port: &Port) -> Site<'a> {
    start(rig, port).await;
    let site = rig.site_in(HOME, "builtin");
    site.put("DNSProvider", "builtin", json!({"builtin": {}}))
        .await;
    site.put(
        "DNSZone",
        "main",
        json!({"domainName": "$", "providerRef": {"name": "builtin"}}),
    )
    .await;
    site
}

async fn remembers(site: &Site<'_>, texts: &[&str]) {
    site.wait_for("DNSZone", "main", |zone| {
        texts
            .iter()
            .all(|text| zone["status"]["remembered"].to_string().contains(text))
    })
    .await;
}

#[tokio::test]
async fn held_and_retained_names_keep_their_values_and_unknown_ones_are_not_denied() {
    let rig = &Rig::without_operator().await;
    let port = Port::reserve();
    let site = builtin_site(rig, &port).await;
    site.record("held", &["held.$ A 192.0.2.1"]).await;
    site.record("lost", &["lost.$ A 192.0.2.2"]).await;
    site.put(
        "DNSRecord",
        "kept",
        json!({"deletionPolicy": "Retain", "records": records(&["kept.$ A 192.0.2.3"])}),
    )
    .await;
    for name in ["held", "lost", "kept"] {
        site.ready("DNSRecord", name).await;
    }
    site.record("held", &["held.$ A 192.0.2.256"]).await;
    site.remove("DNSRecord", "kept").await;
    remembers(&site, &["192.0.2.1", "192.0.2.2", "192.0.2.3"]).await;
    rig.kill().await;
    site.record("lost", &["lost.$ A 192.0.2.256", "new.$ A 192.0.2.256"])
        .await;
    start(rig, &port).await;

    dns::wait_for(port.address(), "held.builtin.example", "A", &["192.0.2.1"]).await;
    assert_eq!(
        dns::answers(port.address(), "kept.builtin.example", "A").await,
        ["192.0.2.3"]
    );
    assert_eq!(
        dns::answers(port.address(), "lost.builtin.example", "A").await,
        ["192.0.2.2"]
    );
    let code = || async {
        format!(
            "{:?}",
            dns::query(port.address(), "new.builtin.example", "A")
                .await
                .unwrap()
                .metadata
                .response_code
        )
    };
    assert_eq!(code().await, "ServFail");
    site.remove("DNSRecord", "lost").await;
    eventually_eq("nothing asks for the name", code, "NXDomain").await;
    site.remove("DNSRecord", "held").await;
    dns::wait_for(port.address(), "held.builtin.example", "A", &[]).await;
}

#[tokio::test]
async fn braked_names_go_on_answering_until_they_are_approved() {
    let rig = &Rig::without_operator().await;
    let port = Port::reserve();
    let site = builtin_site(rig, &port).await;
    site.record("both", &["a.$ A 192.0.2.1", "b.$ A 192.0.2.2"])
        .await;
    site.ready("DNSRecord", "both").await;
    site.delete("DNSZone", "main").await;
    remembers(&site, &["192.0.2.1", "brake="]).await;
    rig.kill().await;
    start(rig, &port).await;
    dns::wait_for(port.address(), "a.builtin.example", "A", &["192.0.2.1"]).await;
    site.approve("main").await;
    site.gone("DNSZone", "main").await;
}
