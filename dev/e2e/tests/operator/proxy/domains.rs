//! The proofs by HTTP and by delegation. The other scenarios use the TXT token.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Redirect};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use zonewright_testkit::until;

use super::stage::{Stage, message, reading};
use crate::rig::{Site, text};

/// Waits until the proof has failed with these words, and the Domain waits for its tenant.
async fn fails(site: &Site<'_>, domain: &str, proof: &str, words: &str) -> Value {
    site.wait_for("Domain", domain, |domain| {
        message(domain, proof).contains(words)
            && reading(domain, "Verified") == "False/PendingVerification"
    })
    .await
}

pub async fn a_page_proves_a_domain_behind_the_egress_guard(stage: &Stage) {
    let site = stage.rig.bare_site("page").await;
    let port = stage.page_port.number();
    stage.rig.pdns.create_zone(&site.domain).await;
    site.put_by_hand("*.$. 60 A 127.0.0.1").await;
    site.put_by_hand("guarded.$. 60 A 127.0.0.2").await;
    // The operator may reach only the first of our two listeners.
    let (open, guarded) = tokio::join!(
        TcpListener::bind(("127.0.0.1", port)),
        TcpListener::bind(("127.0.0.2", port))
    );
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let count =
        Router::new().fallback(async move || counter.fetch_add(1, Ordering::Relaxed).to_string());
    tokio::spawn(axum::serve(guarded.unwrap(), count).into_future());

    for name in ["good", "wrong", "guarded", "redirected"] {
        site.put("Domain", name, json!({"domainName": format!("{name}.$")}))
            .await;
    }
    let token = site.tokens("good").await["httpToken"].clone();
    let page = async move |headers: HeaderMap, uri: Uri| {
        let host = headers["host"].to_str().unwrap();
        match host.split('.').next().unwrap() {
            "good" if token["url"] == format!("http://{host}{uri}") => {
                Redirect::to(&format!("http://moved.page.example:{port}/")).into_response()
            }
            "moved" => format!("\u{feff}{}\r\n", text(&token["body"])).into_response(),
            "redirected" => Redirect::to(&format!("http://127.0.0.2:{port}/")).into_response(),
            _ => format!("private words at {uri}").into_response(),
        }
    };
    tokio::spawn(axum::serve(open.unwrap(), Router::new().fallback(page)).into_future());

    assert_eq!(
        reading(&site.verified("good").await, "VerifiedHTTP"),
        "True/Verified"
    );
    site.proxy("web", &["good.$", "www.good.$"]).await;
    let is_refused = |proxy: &Value| {
        message(proxy, "HostnamesVerified").contains("www.good.page.example: DomainNotVerified")
    };
    let proxy = site.wait_for("HTTPProxy", "web", is_refused).await;
    assert_eq!(
        reading(site.hostname(&proxy, "good.$"), "Available"),
        "True/Claimed"
    );
    let wrong = fails(&site, "wrong", "VerifiedHTTP", "other than the token").await;
    assert!(!wrong.to_string().contains("private words"));
    fails(&site, "guarded", "VerifiedHTTP", "--allow-egress").await;
    fails(&site, "redirected", "VerifiedHTTP", "--allow-egress").await;
    assert_eq!(calls.load(Ordering::Relaxed), 0);

    site.put("Domain", "suffix", json!({"domainName": "co.uk"}))
        .await;
    site.wait_for("Domain", "suffix", |domain| {
        reading(domain, "Verified") == "False/Invalid"
    })
    .await;
}

/// A namespace whose zone is at the second PowerDNS. The first is the resolver, and says where
/// `domain` is delegated.
async fn claimant<'a>(stage: &'a Stage, name: &str, delegated_to: &str, spec: Value) -> Site<'a> {
    let rig = &stage.rig;
    let site = stage.rig.bare_site(name).await;
    rig.pdns.create_zone(&site.domain).await;
    site.put_by_hand(&format!("$. 60 NS {delegated_to}.")).await;
    if spec["create"] != true {
        rig.other_pdns.create_zone(&site.domain).await;
    }
    site.provider("main", &rig.other_pdns.url()).await;
    site.zone("main", spec).await;
    site.ready("DNSZone", "main").await;
    site.put("Domain", "main", json!({"domainName": "$"})).await;
    site
}

pub async fn a_delegation_proves_a_domain_and_a_mere_zone_does_not(stage: &Stage) {
    let rig = &stage.rig;
    let owner = rig
        .site_with(
            "owner",
            &rig.pdns.url(),
            json!({"nameServers": ["ns.owner.example.net"]}),
        )
        .await;
    owner
        .put("Domain", "main", json!({"domainName": "$"}))
        .await;
    assert_eq!(
        reading(&owner.verified("main").await, "VerifiedDNSZone"),
        "True/Verified"
    );

    // The owner's servers answer for a zone that is made below, though nobody has delegated it.
    let below = Site {
        domain: owner.fill("app.$"),
        ..rig.bare_site("below").await
    };
    below.provider("main", &rig.pdns.url()).await;
    below
        .zone(
            "main",
            json!({"create": true, "nameServers": ["ns.owner.example.net"]}),
        )
        .await;
    below
        .put("Domain", "main", json!({"domainName": "$"}))
        .await;
    fails(&below, "main", "VerifiedDNSZone", "hold the zone above").await;

    let copier = claimant(
        stage,
        "copier",
        "ns.real.example.net",
        json!({"nameServers": ["ns.real.example.net"]}),
    )
    .await;
    fails(&copier, "main", "VerifiedDNSZone", "resolvers do not reach").await;

    owner.delete("Domain", "main").await;
    owner.emptied().await;
}

pub async fn on_shared_servers_the_delegation_must_follow_the_zone(stage: &Stage) {
    let spec = json!({"create": true, "nameServers": ["ns.shared.example.net"]});
    let dangling = claimant(stage, "dangling", "ns.shared.example.net", spec.clone()).await;
    fails(&dangling, "main", "VerifiedDNSZone", "already pointed").await;

    let site = claimant(stage, "mover", "ns.old.example.net", spec).await;
    fails(&site, "main", "VerifiedDNSZone", "is not delegated").await;
    site.put_by_hand("$. 60 NS ns.shared.example.net.").await;
    let published = || stage.rig.other_pdns.records_without_marks(&site.domain);
    let marker = until("the marker is published", published, |lines| {
        !lines.is_empty()
    })
    .await;
    stage.rig.pdns.put(&marker).await;
    assert_eq!(
        reading(&site.verified("main").await, "VerifiedDNSZone"),
        "True/Verified"
    );
}

#[tokio::test]
async fn a_verified_domain_shows_its_registration_and_keeps_it_through_an_outage() {
    let stage = &Stage::start().await;
    let rig = &stage.rig;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base = format!("http://{}/", listener.local_addr().unwrap());
    let bootstrap = json!({"version": "1.0", "services": [[["example"], [base]]]});
    let card = json!([
        "vcard",
        [
            ["version", {}, "text", "4.0"],
            ["fn", {}, "text", "Example Registrar"]
        ]
    ]);
    let registration = json!({"objectClassName": "domain", "entities": [{"roles": ["registrar"], "vcardArray": card}],
        "events": [{"eventAction": "expiration", "eventDate": "2030-01-01T00:00:00.5Z"}], "nameservers": [{"ldhName": "NS1.EXAMPLE.NET"}]});
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let registry = async move |uri: Uri| match (uri.path(), counter.fetch_add(1, Ordering::Relaxed))
    {
        ("/dns.json", _) => bootstrap.to_string(),
        ("/domain/registered.example", 1) => registration.to_string(),
        _ => "out of order".to_owned(),
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(registry)).into_future());
    let relaunch = async || {
        rig.stop().await;
        rig.launch(
            stage
                .command()
                .arg(format!("--rdap-bootstrap={base}dns.json")),
        )
        .await;
    };
    relaunch().await;

    let site = stage.proven_site("registered").await;
    let shown = json!({"domain": "registered.example", "registrar": "Example Registrar",
        "expiresAt": "2030-01-01T00:00:00Z", "nameServers": ["ns1.example.net"]});
    let before = site
        .wait_for("Domain", "main", |domain| {
            domain["status"]["registration"] == shown
        })
        .await;
    relaunch().await;
    until(
        "it is asked again",
        || async { calls.load(Ordering::Relaxed) },
        |calls| *calls == 4,
    )
    .await;
    tokio::time::sleep(crate::rig::A_WHILE).await;
    assert_eq!(
        (
            site.get("Domain", "main").await,
            calls.load(Ordering::Relaxed)
        ),
        (Some(before), 4)
    );
    let expiry = rig
        .operator()
        .metric("zonewright_domain_expiry_timestamp_seconds", &[])
        .await;
    assert_eq!(expiry, Some(1_893_456_000.0));
}
