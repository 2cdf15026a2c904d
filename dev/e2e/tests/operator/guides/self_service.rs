use serde_json::json;
use zonewright_testkit::{dns, eventually_eq, yaml};

use super::{Platform, ZONE, while_asking};
use crate::rig::{assert_mentions, ready_message};

#[tokio::test]
async fn a_team_gets_a_delegated_zone_without_the_key() {
    let platform =
        Platform::start(include_str!("../../../../../docs/guides/self-service.md")).await;
    let (team, stranger) = (platform.team("shop").await, platform.team("stranger").await);
    let label = json!({"metadata": {"labels": {"dns": "self-service"}}});
    platform.rig.kube.patch("Namespace", "shop", label).await;
    platform.apply(0).await;
    team.record("www", &["www.$ A 192.0.2.1"]).await;
    dns::wait_for(
        platform.bind.dns_address(),
        "www.example.com",
        "A",
        &["192.0.2.1"],
    )
    .await;
    let delegation = || async {
        let mut lines = platform.bind.records(ZONE).await;
        lines.retain(|line| line.starts_with("shop.teams.") && line.contains(" NS "));
        lines.len()
    };

    while_asking(
        &[(platform.bind.dns_address(), "www", &["192.0.2.1"])],
        async {
            platform.apply(1).await;
            team.ready("DNSZone", "shop").await;
            team.ready("DNSRecord", "api").await;
            team.resolves("api.shop.teams.$", &["192.0.2.10"]).await;
            assert_eq!(delegation().await, 2);

            let mut spec = yaml(platform.blocks[1]).remove(0)["spec"].take();
            spec["domainName"] = json!("stranger.teams.$");
            stranger.put("DNSZone", "mine", spec.clone()).await;
            stranger.reads("DNSZone", "mine", "NotAllowed").await;
            spec["domainName"] = json!("outside.$");
            team.put("DNSZone", "outside", spec.clone()).await;
            stranger
                .record("apps", &["*.apps.teams.$ A 192.0.2.5"])
                .await;
            stranger.ready("DNSRecord", "apps").await;
            spec["domainName"] = json!("pay.apps.teams.$");
            team.put("DNSZone", "captor", spec).await;
            team.reads("DNSZone", "captor", "Conflict").await;
            let refused = team.reads("DNSZone", "outside", "NotAllowed").await;
            assert_mentions(&ready_message(&refused), &["childZones"]);
            assert_eq!(platform.pdns().zones().await.len(), 2);

            let grants = json!([{"from": "All", "maxNames": 1}]);
            platform
                .admin()
                .patch(
                    "DNSZone",
                    "example",
                    json!({"spec": {"allowedNamespaces": grants}}),
                )
                .await;
            platform.rig.restart().await;
            team.record("another", &["another.$ A 192.0.2.2"]).await;
            team.hostname_reads("another", "another.$", "NotAllowed")
                .await;

            team.remove("DNSRecord", "api").await;
            team.remove("DNSZone", "shop").await;
            eventually_eq("the delegation is gone", delegation, 0).await;
            assert_eq!(platform.pdns().zones().await.len(), 1);
        },
    )
    .await;
}
