//! Dynamic DNS: records that follow what look-up URLs say.

use std::collections::BTreeMap;

use serde_json::json;
use zonewright_testkit::stand_in::{Api, Call, Reply, StandIn};

use crate::rig::{HOME, Rig, Site, assert_mentions, text};

/// What each path answers. Any other fails.
#[derive(Default)]
struct Echo(BTreeMap<String, &'static str>);

impl Api for Echo {
    fn answer(&mut self, call: &Call) -> Result<Reply, Reply> {
        self.0
            .get(call.path()[0])
            .map(|body| Reply::new(200, body))
            .ok_or_else(Self::failed)
    }

    fn throttled() -> Reply {
        Reply::new(429, "")
    }

    fn failed() -> Reply {
        Reply::new(500, "private words")
    }
}

fn say(echo: &StandIn<Echo>, answers: &[&'static str]) {
    echo.api().0 = answers
        .iter()
        .enumerate()
        .map(|(at, answer)| (at.to_string(), *answer))
        .collect();
}

async fn follow(site: &Site<'_>, echo: &StandIn<Echo>) {
    let urls: Vec<_> = (0..3).map(|at| format!("{}/{at}", echo.url())).collect();
    let record = json!({"name": "home.$", "type": "A", "publicAddress": {"urls": urls, "intervalSeconds": 5}});
    site.put("DNSRecord", "home", json!({"records": [record]}))
        .await;
}

/// Waits for a hold whose message has these words.
async fn held(site: &Site<'_>, words: &str) -> String {
    let message = |record: &_| text(&site.programmed(record, "home.$")["message"]);
    message(
        &site
            .wait_for("DNSRecord", "home", |record| {
                message(record).contains(words)
            })
            .await,
    )
}

#[tokio::test]
async fn a_record_follows_the_public_address_and_holds_it_in_doubt() {
    let rig = Rig::without_operator().await;
    rig.launch(rig.strict_command(&rig.user.kubeconfig)).await;
    let site = rig.site_in(HOME, "dynamic");
    let echo = StandIn::<Echo>::start().await;
    rig.pdns.create_zone(&site.domain).await;
    site.provider("main", &rig.pdns.url()).await;
    site.zone("main", json!({"allowedNamespaces": [{"from": "All"}]}))
        .await;

    rig.kube.create_namespace("tenant").await;
    let tenant = rig.site_in("tenant", "dynamic");
    follow(&tenant, &echo).await;
    held(&tenant, "--allow-egress").await;
    assert_eq!(echo.take_calls(), [""; 0]);
    tenant.delete("DNSRecord", "home").await;

    say(&echo, &["192.0.2.1\n", "192.0.2.1"]);
    follow(&site, &echo).await;
    site.resolves("home.$", &["192.0.2.1"]).await;

    say(&echo, &["192.0.2.2", "192.0.2.2", "192.0.2.3"]);
    held(&site, "disagree").await;
    say(&echo, &["192.0.2.2", "private page"]);
    rig.stop().await;
    rig.launch(rig.strict_command(&rig.user.kubeconfig)).await;
    let message = held(&site, "500").await;
    assert_mentions(
        &message,
        &["spec.records[0]", "did not answer with an IPv4 address"],
    );
    assert!(!message.contains("private"), "{message}");
    assert_eq!(site.dig("home.$").await, ["192.0.2.1"]);

    say(&echo, &["192.0.2.2"; 3]);
    site.resolves("home.$", &["192.0.2.2"]).await;
    site.delete("DNSRecord", "home").await;
    site.emptied().await;
}
