//! Rules and tunnels go only after their records, and only on proof.

use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::{eventually_eq, stays};

use super::account::{Account, NOT_FOUND, TUNNEL, user};
use super::{account, rules_message};
use crate::rig::{A_WHILE, HOME, Rig, assert_mentions, ready_message};

const NAMES: [&str; 2] = ["a.$", "b.$"];

async fn carries_both(site: &Account<'_>) {
    let rules = NAMES.map(|name| format!("{name} http://web.{}.svc:80", site.namespace));
    site.carries(&NAMES, &[&rules[0], &rules[1], NOT_FOUND])
        .await;
}

#[tokio::test]
async fn names_at_the_brake_stay_reachable_though_the_status_is_lost() {
    let rig = Rig::start().await;
    let site = account(&rig, "restored").await;
    user(&site, "web", "true", &NAMES.join(",")).await;
    carries_both(&site).await;
    site.wait_for("Deployment", "cloudflared-restored", Value::is_object)
        .await;

    rig.stop().await;
    site.delete("Service", "web").await;
    rig.kube
        .patch_status(
            TUNNEL,
            &site.path("restored"),
            json!({"routes": null, "tunnelID": null, "provider": null}),
        )
        .await;
    rig.resume().await;
    site.reads("DNSZone", "main", "DeletesWaiting").await;
    let is_deleted = || async {
        site.get(TUNNEL, "restored").await.unwrap()["metadata"]["deletionTimestamp"].is_string()
    };
    stays(
        "a tunnel on demand, past its grace",
        A_WHILE * 6,
        is_deleted,
        false,
    )
    .await;
    carries_both(&site).await;

    site.delete(TUNNEL, "restored").await;
    let message = ready_message(&site.reads(TUNNEL, "restored", "InUse").await);
    assert_mentions(
        &message,
        &["a.restored.example", "still in the DNSZone restored/main"],
    );
    carries_both(&site).await;
    assert!(
        site.get("Deployment", "cloudflared-restored")
            .await
            .is_some()
    );

    site.approve("main").await;
    site.gone(TUNNEL, "restored").await;
    site.carries(&[], &[]).await;
    assert_eq!(site.tunnel_count(), 0);
}

#[tokio::test]
async fn a_revoked_grant_takes_rules_only_with_their_records() {
    let rig = Rig::start().await;
    let admin = Account::open(rig.site_in(HOME, "revoked")).await;
    admin
        .patch(
            "DNSZone",
            "main",
            json!({"spec": {"allowedNamespaces": [{"from": "All"}]}}),
        )
        .await;
    admin
        .patch(
            "DNSProvider",
            "main",
            json!({"spec": {"cloudflare": {"tunnelNamespaces": ["*"]}}}),
        )
        .await;
    let tenant = rig.bare_site("revoked").await;
    user(&tenant, "web", "true", &NAMES.join(",")).await;
    let rules = [
        "a.$ http://web.revoked.svc:80",
        "b.$ http://web.revoked.svc:80",
        NOT_FOUND,
    ];
    admin.carries(&NAMES, &rules).await;

    admin
        .patch(
            "DNSZone",
            "main",
            json!({"spec": {"allowedNamespaces": null}}),
        )
        .await;
    admin.reads("DNSZone", "main", "DeletesWaiting").await;
    rig.restart().await;
    admin.stays_as_it_is().await;
    admin.carries(&NAMES, &rules).await;
    admin.approve("main").await;
    admin.carries(&[], &[NOT_FOUND]).await;
}

#[tokio::test]
async fn names_of_an_observed_zone_change_no_rule() {
    let rig = Rig::start().await;
    let site = account(&rig, "observed").await;
    site.put(TUNNEL, "main", json!({})).await;
    user(&site, "web", "main", &NAMES.join(",")).await;
    carries_both(&site).await;

    site.patch("DNSZone", "main", json!({"spec": {"observeOnly": true}}))
        .await;
    site.wait_for(TUNNEL, "main", |tunnel| {
        rules_message(tunnel).contains("observeOnly")
    })
    .await;
    site.annotate("Service", "web", "tunnel-port", "443").await;
    site.annotate("Service", "web", "hostname", "a.$").await;
    site.stays_as_it_is().await;
    carries_both(&site).await;

    site.patch("DNSZone", "main", json!({"spec": {"observeOnly": false}}))
        .await;
    site.carries(&["a.$"], &["a.$ http://web.observed.svc:443", NOT_FOUND])
        .await;
}

#[tokio::test]
async fn a_tunnel_out_of_sight_is_neither_made_anew_nor_given_up() {
    let rig = Rig::start().await;
    let site = account(&rig, "unseen").await;
    site.put(TUNNEL, "main", json!({"checkIntervalSeconds": 10}))
        .await;
    site.wait_for(TUNNEL, "main", |tunnel| {
        condition(tunnel, "IngressProgrammed")["status"] == "True"
    })
    .await;

    // One that the account lists as deleted is made anew.
    site.remote(|tunnel| tunnel.is_deleted = true);
    eventually_eq(
        "a new tunnel has its rules",
        || async { site.remote(|tunnel| tunnel.rules().len()) },
        Some(1),
    )
    .await;

    let hidden = std::mem::take(&mut site.cloud.api().tunnels);
    assert_mentions(
        &ready_message(&site.reads(TUNNEL, "main", "TunnelNotFound").await),
        &["accountID"],
    );
    site.delete(TUNNEL, "main").await;
    site.reads(TUNNEL, "main", "CleanupBlocked").await;
    assert_eq!(site.tunnel_count(), 0);
    assert!(site.get("Deployment", "cloudflared-main").await.is_some());

    site.cloud.api().tunnels = hidden;
    site.gone(TUNNEL, "main").await;
    assert_eq!(site.tunnel_count(), 0);
}
