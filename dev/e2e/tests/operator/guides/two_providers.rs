use serde_json::json;
use zonewright_testkit::{dns, eventually_eq};

use super::{Platform, ZONE, while_asking};
use crate::rig::assert_mentions;

#[tokio::test]
async fn a_zone_moves_to_another_provider_with_no_gap() {
    let mut platform =
        Platform::start(include_str!("../../../../../docs/guides/two-providers.md")).await;
    let (old, new) = (platform.pdns().dns_address(), platform.bind.dns_address());
    let (at_old, at_new) = (
        (old, "www", &["192.0.2.1"][..]),
        (new, "www", &["192.0.2.1"][..]),
    );
    platform.apply(0).await;
    platform
        .pdns()
        .put(&["legacy.example.com. 60 A 192.0.2.9"])
        .await;
    let team = platform.team("shop").await;
    team.ingress("www", &["www.$"], "192.0.2.1").await;
    let records = json!([{"name": "api", "type": "A", "values": ["192.0.2.2"]}]);
    let admin = platform.admin();
    admin
        .put(
            "DNSRecord",
            "api",
            json!({"zoneRef": {"name": "old"}, "records": records}),
        )
        .await;
    admin.ready("DNSRecord", "api").await;
    team.resolves("www.$", &["192.0.2.1"]).await;

    while_asking(&[at_old], async {
        platform.apply(1).await;
        let has_both = |record: &serde_json::Value| {
            let zones = &admin.hostname(record, "api.$")["zones"];
            zones.as_array().is_some_and(|zones| zones.len() == 2)
        };
        admin.wait_for("DNSRecord", "api", has_both).await;
        dns::wait_for(new, "www.example.com", "A", &["192.0.2.1"]).await;
        dns::wait_for(new, "api.example.com", "A", &["192.0.2.2"]).await;
        let plan = platform.command(&["plan"]).run().await;
        assert_mentions(&plan.stdout, &["legacy.example.com"]);
        assert_mentions(
            &platform.command(&["doctor"]).run().await.stdout,
            &["the providers of one zone differ"],
        );
        assert_mentions(
            &platform.command(&["status"]).run().await.stdout,
            &["zonewright/new,zonewright/old"],
        );

        platform.bind.stop();
        team.ingress("during", &["during.$"], "192.0.2.3").await;
        team.resolves("during.$", &["192.0.2.3"]).await;
    })
    .await;
    platform.bind.restart().await;
    dns::wait_for(new, "during.example.com", "A", &["192.0.2.3"]).await;

    let admin = platform.admin();
    while_asking(&[at_old, at_new, (new, "api", &["192.0.2.2"])], async {
        let both = ["ns1.old.example.", "ns1.new.example."];
        for zone in ["old", "new"] {
            admin
                .patch("DNSZone", zone, json!({"spec": {"nameServers": both}}))
                .await;
            admin.ready("DNSZone", zone).await;
        }
        for server in [old, new] {
            let count = || async {
                dns::answers(server, ZONE, "NS")
                    .await
                    .iter()
                    .filter(|ns| ns.starts_with("ns1."))
                    .count()
            };
            eventually_eq("both providers' servers are listed", count, 2).await;
        }
        admin
            .patch(
                "DNSRecord",
                "api",
                json!({"spec": {"zoneRef": {"name": "new"}}}),
            )
            .await;
        admin
            .patch(
                "DNSZone",
                "old",
                json!({"spec": {"deletionPolicy": "Retain"}}),
            )
            .await;
        admin.remove("DNSZone", "old").await;
        admin.ready("DNSRecord", "api").await;
    })
    .await;
}
