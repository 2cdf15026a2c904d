//! Hostnames reach DNS, and status says what became of each.

use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::{Fault, FaultProxy, dns, eventually_eq, stays};

use super::stage::{ADDRESS, Stage, canonical, message, prove, reading};
use crate::rig::{A_WHILE, Site, assert_mentions, text};

pub async fn from_nothing_to_resolving_names_and_back(stage: &Stage) {
    let rig = &stage.rig;
    let site = stage.tenant("shop", "example.co.uk").await;
    site.proxy("web", &["App.$.", "$", "*.$"]).await;
    let waiting = site.summary("web", "False/PartialFailure").await;
    assert_eq!(
        reading(&waiting, "HostnamesVerified"),
        "False/UnverifiedHostnamesPresent"
    );
    assert_eq!(
        site.programmed(&waiting, "app.$")["reason"],
        "DomainNotVerified"
    );
    assert_mentions(
        &message(&waiting, "DNSRecordsProgrammed"),
        &["_zonewright-challenge.example.co.uk"],
    );
    assert_eq!(
        (site.stored().await, site.listeners("web").await),
        (vec![], [canonical(&waiting)].into())
    );
    assert_eq!(rig.kube.list("Domain", "shop").await.len(), 1);

    site.put_by_hand(&site.token_line("example.co.uk").await)
        .await;
    site.verified("example.co.uk").await;
    let proxy = site.ready("HTTPProxy", "web").await;
    assert!(
        canonical(&proxy).ends_with(".edge.target.example")
            && canonical(&proxy) == canonical(&waiting)
    );
    for kind in [
        "Accepted",
        "Programmed",
        "HostnamesVerified",
        "CertificatesReady",
        "DNSRecordsProgrammed",
    ] {
        assert_eq!(condition(&proxy, kind)["status"], "True", "{kind}");
    }
    assert_eq!(
        site.programmed(&proxy, &canonical(&proxy))["status"],
        "True"
    );
    assert_eq!(
        (stage.addresses(&proxy).await, site.dig("$").await),
        (vec![ADDRESS.into()], vec![ADDRESS.into()])
    );
    assert!(
        site.stored()
            .await
            .iter()
            .any(|line| line.starts_with("example.co.uk. ") && line.contains(" ALIAS "))
    );
    site.points_at("app.$", Some(&proxy)).await;
    assert_eq!(
        rig.pdns.answers("any.example.co.uk", "CNAME").await,
        [format!("{}.", canonical(&proxy))]
    );
    let gateway_reads = async |expected: &str| {
        site.wait_for("Gateway", "web", |gateway| {
            reading(gateway, "DNSRecordsProgrammed") == expected
        })
        .await
    };
    assert_eq!(
        reading(
            &gateway_reads("True/AllRecordsProgrammed").await,
            "Programmed"
        ),
        "True/Programmed"
    );

    site.proxy("web", &["www.outside.example"]).await;
    let outside = site.summary("web", "/").await;
    assert_eq!(
        site.programmed(&outside, "www.outside.example")["reason"],
        "NotApplicable"
    );
    assert_mentions(
        &text(&site.programmed(&outside, "www.outside.example")["message"]),
        &[&canonical(&proxy)],
    );
    gateway_reads("/").await;
    site.points_at("app.$", None).await;

    site.proxy("web", &["app.$"]).await;
    site.ready("HTTPProxy", "web").await;
    site.delete("HTTPProxy", "web").await;
    site.gone("HTTPProxy", "web").await;
    assert_eq!(
        (site.stored().await.len(), stage.addresses(&proxy).await),
        (1, vec![]),
        "only the token is left"
    );
    site.gone("Gateway", "web").await;
    site.gone("HTTPRoute", "web").await;
}

async fn only_one_name_fails(site: &Site<'_>, reason: &str, words: &str) {
    site.proxy("web", &["bad.$", "good.$"]).await;
    let is_settled = |proxy: &Value| {
        site.programmed(proxy, "bad.$")["reason"] == reason
            && site.programmed(proxy, "good.$")["status"] == "True"
    };
    let proxy = site.wait_for("HTTPProxy", "web", is_settled).await;
    assert_eq!(
        reading(&proxy, "HostnamesVerified"),
        "True/HostnamesVerified"
    );
    assert!(!message(&proxy, "HostnamesVerified").contains("programmed"));
    assert_eq!(
        reading(&proxy, "DNSRecordsProgrammed"),
        "False/PartialFailure"
    );
    assert_mentions(
        &message(&proxy, "DNSRecordsProgrammed"),
        &[&site.fill("bad.$"), words],
    );
    assert_eq!(site.programmed(&proxy, "bad.$")["status"], "False");
    assert_eq!(reading(&proxy, "Ready"), "False/PartialFailure");
    site.points_at("good.$", Some(&proxy)).await;
    site.wait_for("Gateway", "web", |gateway| {
        reading(gateway, "DNSRecordsProgrammed") == "False/PartialFailure"
    })
    .await;
}

pub async fn somebodys_cname_blocks_only_its_name(stage: &Stage) {
    let site = stage.proven_site("blocked").await;
    site.put_by_hand("bad.$. 60 CNAME elsewhere.example.").await;
    only_one_name_fails(&site, "Conflict", "CNAME").await;
    site.rig.pdns.remove(&site.fill("bad.$"), "CNAME").await;
    site.ready("HTTPProxy", "web").await;
}

pub async fn a_refusal_by_the_provider_blocks_only_its_name(stage: &Stage) {
    let provider = FaultProxy::start(stage.rig.pdns.url()).await;
    let site = stage
        .rig
        .site_with("refused", &provider.url(), json!({}))
        .await;
    prove(&[&site]).await;
    provider.inject(|call| {
        let is_bad = call.is_write() && call.body.contains("bad.refused");
        is_bad.then_some(Fault::Status(422))
    });
    only_one_name_fails(&site, "Refused", "Refused").await;

    provider.fail_all(Fault::Status(503));
    site.delete("HTTPProxy", "web").await;
    site.reads("HTTPProxy", "web", "CleanupBlocked").await;
    provider.heal();
    site.gone("HTTPProxy", "web").await;
    site.points_at("good.$", None).await;
}

/// The Domain is verified by delegation, so everything on the way is a wait on us.
pub async fn a_zone_that_settles_is_never_a_failure(stage: &Stage) {
    let rig = &stage.rig;
    let site = stage.rig.bare_site("settling").await;
    let provider = FaultProxy::start(rig.pdns.url()).await;
    let revisions = rig.kube.watch("HTTPProxy", "settling").await;
    rig.pdns.create_zone(&site.domain).await;
    site.put_by_hand("$. 60 NS ns.settling.example.net.").await;
    provider.fail_all(Fault::Status(503));
    site.provider("main", &provider.url()).await;
    site.zone("main", json!({})).await;
    site.reads("DNSZone", "main", "ProviderUnavailable").await;
    site.proxy("web", &["www.$"]).await;
    site.summary("web", "False/Pending").await;
    tokio::time::sleep(A_WHILE).await;
    provider.heal();
    site.ready("HTTPProxy", "web").await;

    let revisions = revisions.events();
    assert!(revisions.len() > 2);
    for proxy in revisions.iter().map(|event| &event["object"]) {
        let hostnames = proxy["status"]["hostnameStatuses"]
            .as_array()
            .into_iter()
            .flatten();
        let conditions = hostnames
            .chain([&proxy["status"]])
            .filter_map(|holder| holder["conditions"].as_array());
        for unmet in conditions
            .flatten()
            .filter(|condition| condition["status"] != "True")
        {
            let waits = [
                "Pending",
                "ProviderUnavailable",
                "Unchecked",
                "Propagating",
                "CertificatesPending",
            ];
            assert!(
                waits.contains(&text(&unmet["reason"]).as_str()),
                "a false failure: {unmet}"
            );
        }
    }
}

pub async fn a_hostname_has_one_proxy_until_that_lets_go(stage: &Stage) {
    let first = stage.tenant("first", "first.example").await;
    let second = Site {
        domain: first.domain.clone(),
        ..stage.rig.bare_site("second").await
    };
    prove(&[&first, &second]).await;
    first.proxy("web", &["www.$"]).await;
    let holder = first.ready("HTTPProxy", "web").await;

    second.proxy("web", &["www.$", "own.$"]).await;
    let loser = second.summary("web", "False/PartialFailure").await;
    assert_eq!(reading(&loser, "HostnamesVerified"), "False/HostnameInUse");
    assert_mentions(
        &message(second.hostname(&loser, "www.$"), "Available"),
        &["first/web"],
    );
    second.points_at("own.$", Some(&loser)).await;
    second.points_at("www.$", Some(&holder)).await;
    assert!(!second.listeners("web").await.contains("www.first.example"));

    first.proxy("web", &[]).await;
    second.ready("HTTPProxy", "web").await;
    second.points_at("www.$", Some(&loser)).await;
    assert!(second.listeners("web").await.contains("www.first.example"));
    assert_eq!(
        reading(&first.ready("HTTPProxy", "web").await, "HostnamesVerified"),
        "/"
    );
}

pub async fn the_canonical_name_follows_the_gateway_and_is_never_a_failure(stage: &Stage) {
    let site = stage.proven_site("moving").await;
    site.proxy("web", &["www.$"]).await;
    let proxy = site.ready("HTTPProxy", "web").await;
    site.annotate("Gateway", "web", "test-address", "192.0.2.11")
        .await;
    eventually_eq(
        "the address follows",
        || stage.addresses(&proxy),
        ["192.0.2.11"],
    )
    .await;

    site.annotate("Gateway", "web", "test-address", "").await;
    let is_held = |held: &Value| site.programmed(held, &canonical(&proxy))["reason"] == "Stale";
    let held = site.wait_for("HTTPProxy", "web", is_held).await;
    assert_eq!(
        reading(&held, "DNSRecordsProgrammed"),
        "True/AllRecordsProgrammed"
    );
    assert_eq!(reading(&held, "Ready"), "False/Pending");
    stays(
        "a missing address holds the name",
        A_WHILE,
        || stage.addresses(&proxy),
        ["192.0.2.11"],
    )
    .await;

    site.annotate("Gateway", "web", "test-address", "lb.target.example")
        .await;
    dns::wait_for(
        stage.rig.other_pdns.dns_address(),
        &canonical(&proxy),
        "CNAME",
        &["lb.target.example."],
    )
    .await;
}
