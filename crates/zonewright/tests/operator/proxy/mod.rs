//! HTTPProxies, Domains and the admission webhook. The test plays the Gateway controller and cert-manager.

mod domains;
mod hostnames;
mod routing;
mod stage;
mod webhook;

use serde_json::json;
use zonewright_testkit::kube::condition;
use zonewright_testkit::{Certificates, Scratch, stays};

use self::stage::{Stage, canonical, prove, reading};
use crate::rig::{A_WHILE, text};
use crate::together;

#[tokio::test]
async fn tenants_get_custom_hostnames() {
    let stage = &Stage::start().await;
    let scenarios = async {
        together!(
            hostnames::from_nothing_to_resolving_names_and_back(stage),
            hostnames::somebodys_cname_blocks_only_its_name(stage),
            hostnames::a_refusal_by_the_provider_blocks_only_its_name(stage),
            hostnames::a_zone_that_settles_is_never_a_failure(stage),
            hostnames::a_hostname_has_one_proxy_until_that_lets_go(stage),
            routing::rules_become_standard_objects(stage),
            routing::a_fault_changes_nothing_that_is_served(stage),
        );
        together!(
            hostnames::the_canonical_name_follows_the_gateway_and_is_never_a_failure(stage),
            routing::certificates_are_reported_by_hostname(stage),
            routing::a_controller_that_drops_our_condition_is_not_fought(stage),
            domains::a_page_proves_a_domain_behind_the_egress_guard(stage),
            domains::a_delegation_proves_a_domain_and_a_mere_zone_does_not(stage),
            domains::on_shared_servers_the_delegation_must_follow_the_zone(stage),
            webhook::it_refuses_what_the_schema_cannot_and_renews_its_certificate(stage),
        );
        Box::pin(routing::without_tls_policies_an_https_origin_is_served_with_a_caveat(stage)).await;
        Box::pin(restarts_keep_what_is_served(stage)).await;
    };
    tokio::select! {
        () = Box::pin(scenarios) => {}
        () = stage.play_controllers() => {}
    }
}

async fn restarts_keep_what_is_served(stage: &Stage) {
    let (rig, site) = (&stage.rig, stage.tenant("calm", "calm.example").await);
    prove(&[&site]).await;
    site.proxy("web", &["www.$"]).await;
    site.proxy("gone", &["gone.$"]).await;
    let (proxy, _) = (site.ready("HTTPProxy", "web").await, site.ready("HTTPProxy", "gone").await);
    site.wait_for("Gateway", "web", |gateway| condition(gateway, "DNSRecordsProgrammed")["status"] == "True").await;

    rig.stop().await;
    site.patch("HTTPProxy", "gone", json!({"metadata": {"finalizers": null}})).await;
    site.delete("HTTPProxy", "gone").await;
    let is_about_it = |uri: &str| uri.contains("/calm/") && (uri.contains("/web") || uri.contains("/domains/"));
    let writes = || async { rig.kube.writes_by(&rig.user).iter().filter(|call| is_about_it(&call.uri)).count() };
    let before = writes().await;
    rig.launch(stage.command().args(["--certificate-issuer=acme", "--domain-recheck=1s"])).await;
    site.points_at("gone.$", None).await;
    stays("neither a restart nor a check that passes writes anything", A_WHILE, writes, before).await;

    let (certificates, folder) = (Certificates::new(), Scratch::new());
    folder.write("tls.crt", std::fs::read_to_string(&certificates.certificate).unwrap());
    folder.write("tls.key", std::fs::read_to_string(&certificates.key).unwrap());
    rig.stop().await;
    let impatient =
        stage.command().args(["--domain-recheck=1s", "--domain-grace=3s", "--named-origins=endpoint-slice"]);
    rig.launch(impatient.path_flag("--webhook-cert-dir", folder.path())).await;
    webhook::it_serves_a_mounted_certificate(stage, &certificates).await;
    site.wait_for("HTTPProxy", "web", |proxy| reading(proxy, "CertificatesReady") == "True/NoIssuer").await;
    let gateway = site.get("Gateway", "web").await.unwrap();
    assert!(!gateway["spec"].to_string().contains("HTTPS"));
    assert!(gateway["metadata"]["annotations"].get("cert-manager.io/cluster-issuer").is_none());
    let route = site.get("HTTPRoute", "web").await.unwrap();
    let slice = site.get("EndpointSlice", &text(&route["spec"]["rules"][0]["backendRefs"][0]["name"])).await.unwrap();
    assert_eq!(slice["endpoints"][0]["addresses"], json!(["origin.example.net"]));

    // The proof goes for good, and the name stays up.
    rig.pdns.remove(&site.fill("_zonewright-challenge.$"), "TXT").await;
    site.event("Domain", "main", "ProofMissing").await;
    site.wait_for("Domain", "main", |domain| reading(domain, "Verified") == "False/ProofLost").await;
    let held = site.summary("web", "Unknown/Stale").await;
    assert_eq!(reading(&held, "HostnamesVerified"), "False/UnverifiedHostnamesPresent");
    site.points_at("www.$", Some(&proxy)).await;
    assert!(site.listeners("web").await.contains(&site.fill("www.$")));

    rig.stop().await;
    rig.resume().await;
    let unserved = site.reads("HTTPProxy", "web", "NotConfigured").await;
    assert_eq!(canonical(&unserved), canonical(&proxy));
    let published = || async { (site.cname("www.$").await.len(), stage.addresses(&proxy).await.len()) };
    stays("without its flags the operator holds the names", A_WHILE, published, (1, 1)).await;
}
