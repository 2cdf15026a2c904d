//! The operator is killed or restarted with other flags, and its CRD is removed.

use serde_json::json;
use zonewright_testkit::kube::condition;
use zonewright_testkit::{Certificates, Crd, DEADLINE, Fault, FaultProxy, Scratch, stays, until};

use super::stage::{Stage, canonical, prove, reading};
use super::webhook;
use crate::rig::A_WHILE;

#[tokio::test]
async fn a_kill_in_mid_creation_leaves_nothing_over() {
    let stage = &Stage::start().await;
    let rig = &stage.rig;
    let provider = FaultProxy::start(stage.rig.pdns.url()).await;
    let site = rig.site_with("killed", &provider.url(), json!({})).await;
    prove(&[&site]).await;
    provider.fail_writes(Fault::DelayReply(DEADLINE));
    site.proxy("web", &["old.$", "www.$"]).await;
    until(
        "a write has landed, unanswered",
        || site.cname("old.$"),
        |targets| !targets.is_empty(),
    )
    .await;
    rig.kill().await;

    provider.heal();
    let rules = json!([{"backends": [{"endpoint": "http://192.0.2.7"}]}]);
    site.put(
        "HTTPProxy",
        "web",
        json!({"hostnames": ["www.$"], "rules": rules}),
    )
    .await;
    rig.launch(stage.command().arg("--certificate-issuer=acme"))
        .await;
    let proxy = site.ready("HTTPProxy", "web").await;
    site.points_at("www.$", Some(&proxy)).await;
    site.points_at("old.$", None).await;
    until(
        "one origin is left",
        || rig.kube.list("Service", "killed"),
        |services| services.len() == 1,
    )
    .await;
    site.delete("HTTPProxy", "web").await;
    site.gone("HTTPProxy", "web").await;
    assert_eq!(
        (site.stored().await.len(), stage.addresses(&proxy).await),
        (1, vec![]),
        "only the token is left"
    );
}

#[tokio::test]
async fn restarts_keep_what_is_served() {
    let stage = &Stage::start().await;
    let rig = &stage.rig;
    let site = stage.tenant("calm", "calm.example").await;
    prove(&[&site]).await;
    site.proxy("web", &["www.$"]).await;
    site.proxy("gone", &["gone.$"]).await;
    let (proxy, _) = (
        site.ready("HTTPProxy", "web").await,
        site.ready("HTTPProxy", "gone").await,
    );
    site.wait_for("Gateway", "web", |gateway| {
        condition(gateway, "DNSRecordsProgrammed")["status"] == "True"
    })
    .await;

    let seller = rig.bare_site("seller").await;
    let provider = FaultProxy::start(rig.pdns.url()).await;
    rig.pdns.create_zone(&seller.domain).await;
    provider.fail_all(Fault::Status(503));
    seller.provider("main", &provider.url()).await;
    seller.zone("main", json!({})).await;
    prove(&[&seller]).await;

    rig.stop().await;
    site.patch(
        "HTTPProxy",
        "gone",
        json!({"metadata": {"finalizers": null}}),
    )
    .await;
    site.delete("HTTPProxy", "gone").await;
    let is_about_it =
        |uri: &str| uri.contains("/calm/") && (uri.contains("/web") || uri.contains("/domains/"));
    let writes = || async {
        rig.kube
            .writes_by(&rig.user)
            .iter()
            .filter(|call| is_about_it(&call.uri))
            .count()
    };
    let before = writes().await;
    rig.launch(
        stage
            .command()
            .args(["--certificate-issuer=acme", "--domain-recheck=1s"]),
    )
    .await;
    site.points_at("gone.$", None).await;
    stays(
        "neither a restart nor a check that passes writes anything",
        A_WHILE,
        writes,
        before,
    )
    .await;

    let certificates = Certificates::new();
    let folder = Scratch::new();
    folder.write(
        "tls.crt",
        std::fs::read_to_string(&certificates.certificate).unwrap(),
    );
    folder.write(
        "tls.key",
        std::fs::read_to_string(&certificates.key).unwrap(),
    );
    rig.stop().await;
    let impatient = stage
        .command()
        .args(["--domain-recheck=1s", "--domain-grace=3s"]);
    rig.launch(impatient.path_flag("--webhook-cert-dir", folder.path()))
        .await;
    webhook::it_serves_a_mounted_certificate(stage, &certificates).await;
    site.wait_for("HTTPProxy", "web", |proxy| {
        reading(proxy, "CertificatesReady") == "True/NoIssuer"
    })
    .await;
    let gateway = site.get("Gateway", "web").await.unwrap();
    assert!(!gateway["spec"].to_string().contains("HTTPS"));
    assert!(
        gateway["metadata"]["annotations"]
            .get("cert-manager.io/cluster-issuer")
            .is_none()
    );
    // The proof goes for good, and our records and the listeners follow.
    for site in [&site, &seller] {
        rig.pdns
            .remove(&site.fill("_zonewright-challenge.$"), "TXT")
            .await;
    }
    site.event("Domain", "main", "ProofMissing").await;
    site.wait_for("Domain", "main", |domain| {
        reading(domain, "Verified") == "False/ProofLost"
    })
    .await;
    site.points_at("www.$", None).await;

    until(
        "the listener goes",
        || site.listeners("web"),
        |hostnames| hostnames.len() == 1,
    )
    .await;
    rig.pdns.put(&[site.token_line("main").await]).await;
    site.points_at("www.$", Some(&proxy)).await;
    site.ready("HTTPProxy", "web").await;
    // A zone that never gets ready does not stand in for a proof.
    seller
        .wait_for("Domain", "main", |domain| {
            reading(domain, "Verified") == "False/ProofLost"
        })
        .await;

    rig.stop().await;
    rig.resume().await;
    let unserved = site.reads("HTTPProxy", "web", "NotConfigured").await;
    assert_eq!(canonical(&unserved), canonical(&proxy));
    let published = || async {
        (
            site.cname("www.$").await.len(),
            stage.addresses(&proxy).await.len(),
        )
    };
    stays(
        "without its flags the operator holds the names",
        A_WHILE,
        published,
        (1, 1),
    )
    .await;
}

#[tokio::test]
async fn removing_the_crd_meets_the_brake() {
    let stage = &Stage::start().await;
    let rig = &stage.rig;
    rig.stop().await;
    rig.launch(stage.command()).await;
    let site = stage.proven_site("uninstalled").await;
    let names: Vec<_> = (10..22).map(|number| format!("n{number}.$")).collect();
    site.proxy("web", &names.iter().map(String::as_str).collect::<Vec<_>>())
        .await;
    assert!(site.ready("HTTPProxy", "web").await["metadata"]["finalizers"].is_array());

    rig.kube
        .uninstall(&Crd::new(
            "zonewright.dev/v1alpha1",
            "HTTPProxy",
            "httpproxies",
        ))
        .await;
    site.reads("DNSZone", "main", "DeletesWaiting").await;
    assert_eq!(site.cname("n21.$").await.len(), 1);
}

#[tokio::test]
async fn removing_the_crd_while_the_operator_is_down_meets_the_brake() {
    let stage = &Stage::start().await;
    let site = stage.proven_site("uninstalled").await;
    let names: Vec<_> = (10..22).map(|number| format!("n{number}.$")).collect();
    site.proxy("web", &names.iter().map(String::as_str).collect::<Vec<_>>())
        .await;
    assert!(site.ready("HTTPProxy", "web").await["metadata"]["finalizers"].is_array());

    stage.rig.stop().await;
    stage
        .rig
        .kube
        .delete("CustomResourceDefinition", "httpproxies.zonewright.dev")
        .await;
    site.wait_for("HTTPProxy", "web", |proxy| {
        proxy["metadata"]["deletionTimestamp"].is_string()
    })
    .await;
    stage.rig.launch(stage.command()).await;
    site.reads("DNSZone", "main", "DeletesWaiting").await;
    assert_eq!(site.cname("n21.$").await.len(), 1);
}

#[tokio::test]
async fn a_lapsed_hostname_is_served_while_its_owner_points_it_at_the_proxy() {
    let stage = &Stage::start().await;
    let rig = &stage.rig;
    rig.stop().await;
    rig.launch(
        stage
            .command()
            .args(["--domain-recheck=1s", "--domain-grace=1s"]),
    )
    .await;
    let site = rig.bare_site("customer").await;
    rig.pdns.create_zone(&site.domain).await;
    prove(&[&site]).await;
    site.proxy("web", &["www.$", "left.$"]).await;
    site.ready("HTTPProxy", "web").await;
    site.put_by_hand(&format!("www.$. 60 A {}", super::stage::ADDRESS))
        .await;

    rig.pdns
        .remove(&site.fill("_zonewright-challenge.$"), "TXT")
        .await;
    site.remove("Domain", "main").await;
    let count = || async { site.listeners("web").await.len() };
    until("the name that leads nowhere goes", count, |count| {
        *count == 2
    })
    .await;
    stays("the other", A_WHILE, count, 2).await;
    site.put_by_hand("www.$. 60 A 192.0.2.99").await;
    until("it goes too", count, |count| *count == 1).await;
}

#[tokio::test]
async fn a_rebuilt_cluster_keeps_tokens_and_hostnames_and_withdraws_nothing() {
    let stage = &Stage::start().await;
    let rig = &stage.rig;
    let site = stage.proven_site("rebuilt").await;
    site.proxy("web", &["www.$"]).await;
    let (before, tokens) = (
        site.ready("HTTPProxy", "web").await,
        site.tokens("main").await,
    );
    let owner = rig.operator().wait_for_log("starting the operator").await;
    let owner = owner
        .split("owner=\"")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();

    rig.stop().await;
    site.force_away("HTTPProxy", "web").await;
    site.remove("Domain", "main").await;
    site.gone("HTTPProxy", "web").await;
    site.proxy("rival", &["www.$"]).await;
    site.proxy("web", &["www.$"]).await;
    site.put("Domain", "main", json!({"domainName": "$"})).await;
    let restore = async {
        rig.launch(stage.command().arg("--owner-id=rebuilt")).await;
        let after = site
            .wait_for("HTTPProxy", "web", |proxy| !canonical(proxy).is_empty())
            .await;
        assert_eq!(
            (canonical(&after), site.tokens("main").await),
            (canonical(&before), tokens)
        );
        let takeover = json!({"spec": {"takeOverFrom": [owner]}});
        site.patch("DNSZone", "main", takeover.clone()).await;
        rig.site_in(crate::rig::HOME, "target")
            .patch("DNSZone", "edge", takeover)
            .await;
        site.ready("HTTPProxy", "web").await;
        site.points_at("www.$", Some(&before)).await;
    };
    let published = || async {
        (
            site.cname("www.$").await.len(),
            stage.addresses(&before).await.len(),
        )
    };
    tokio::select! {
        () = Box::pin(restore) => {}
        () = stays("its names", 2 * DEADLINE, published, (1, 1)) => panic!("the restore did not end"),
    }
}
