//! The Cloud DNS provider against its stand-in.

#![allow(clippy::unwrap_used)]

use std::time::Duration;

use serde_json::json;
use zonewright_conformance::{
    Suite, ZoneEditor, assert_fails_as, assert_out_of_reach, record, unlimited,
};
use zonewright_google::{Config, Credentials, Google};
use zonewright_google_stand_in as api;
use zonewright_provider::{ErrorKind, Provider, Zone, ZoneSettings};
use zonewright_testkit::stand_in::{Console, StandIn};

struct Rig {
    cloud: StandIn<api::Google>,
    config: Config,
    zone: Zone,
}

impl Rig {
    async fn start() -> Self {
        let cloud = StandIn::<api::Google>::start().await;
        let id = cloud.api().add_zone("example.com");
        let key = Credentials::ServiceAccountKey(
            format!("\u{feff}{}\r\n", cloud.api().service_account_key()).into(),
        );
        let config = Config {
            endpoint: Some(cloud.url().into()),
            http: unlimited(),
            ..Config::new(key)
        };
        Self {
            cloud,
            config,
            zone: Zone {
                id,
                apex: "example.com".parse().expect("a name"),
                private: false,
            },
        }
    }

    fn provider(&self) -> Google {
        Google::new(self.config.clone()).expect("a provider")
    }
}

#[tokio::test]
async fn conforms() {
    let rig = Rig::start().await;
    rig.cloud.api().page_limit = 300;
    Suite::new(&rig.provider(), rig.zone.clone()).run().await;
}

#[tokio::test]
async fn conforms_through_throttling_and_server_errors() {
    let rig = Rig::start().await;
    rig.cloud.misbehave_every(7);
    rig.cloud.api().page_limit = 20;
    Suite::new(&rig.provider(), rig.zone.clone())
        .retrying_for(Duration::from_secs(60))
        .with_at_most(30)
        .run()
        .await;
}

#[tokio::test]
async fn errors_are_classed() {
    let mut rig = Rig::start().await;
    let missing = Zone {
        id: "missing".into(),
        ..rig.zone.clone()
    };
    assert_fails_as(
        &rig.provider(),
        &missing,
        ErrorKind::NoSuchZone,
        "PRIVATE KEY",
    )
    .await;
    let unknown = api::Google::default().service_account_key();
    for key in [unknown.replace("MII", "XYZ"), unknown] {
        rig.config.credentials = Credentials::ServiceAccountKey(key.into());
        assert_fails_as(
            &rig.provider(),
            &rig.zone,
            ErrorKind::Credentials,
            "PRIVATE KEY",
        )
        .await;
    }
}

#[tokio::test]
async fn a_key_file_cannot_send_us_to_files_or_servers() {
    let mut rig = Rig::start().await;
    let mut key: serde_json::Value = rig.cloud.api().service_account_key().parse().unwrap();
    key["token_uri"] = format!("{}/token", rig.cloud.url()).into();
    rig.config.credentials = Credentials::ServiceAccountKey(key.to_string().into());
    rig.provider().list_zones().await.unwrap();
    assert_eq!(rig.cloud.take_calls().len(), 1);

    key["type"] = "external_account".into();
    key["credential_source"] = json!({"url": rig.cloud.url()});
    for file in [
        key.to_string(),
        String::new(),
        "{".into(),
        r#"{"type": "service_account"}"#.into(),
    ] {
        let error = Google::new(Config::new(Credentials::ServiceAccountKey(file.into())))
            .err()
            .unwrap();
        assert!(error.message.contains("of type service_account"), "{error}");
    }
}

#[tokio::test]
async fn private_zones_are_told_apart_and_those_without_records_left_out() {
    let mut rig = Rig::start().await;
    let peering =
        json!({"name": "peer", "dnsName": "example.com.", "description": "", "peeringConfig": {}});
    rig.cloud.api().create_zone(peering).unwrap();
    let provider = rig.provider();
    let settings = ZoneSettings {
        networks: vec!["projects/p/global/networks/n".into()],
        ..Default::default()
    };
    let private = provider
        .create_zone(&rig.zone.apex, &settings, "us")
        .await
        .unwrap();
    assert_eq!(
        provider.list_zones().await.unwrap(),
        [
            rig.zone.clone(),
            Zone {
                private: true,
                ..private.clone()
            }
        ]
    );
    let networks = rig.cloud.api().zones[2].resource["privateVisibilityConfig"]["networks"].take();
    assert_eq!(
        networks,
        json!([{"networkUrl": "https://www.googleapis.com/compute/v1/projects/p/global/networks/n"}])
    );

    let apex_cname = record("example.com 60 CNAME lb.example.net", &[]);
    assert!(
        ZoneEditor::new(&provider, &private)
            .refusal(apex_cname.clone())
            .await
            .contains("public zone")
    );
    ZoneEditor::new(&provider, &rig.zone)
        .publish(&[apex_cname])
        .await;
    assert_eq!(
        rig.cloud.api().records("example.com"),
        ["example.com ALIAS lb.example.net."]
    );

    rig.config.zone_ids = vec!["4000002".into()];
    assert_eq!(rig.provider().list_zones().await.unwrap(), [private]);
}

#[tokio::test]
async fn sets_in_other_spellings_can_be_deleted() {
    let rig = Rig::start().await;
    let additions = json!([
        {"name": "a.example.com.", "type": "TXT", "ttl": 60, "rrdatas": ["bare"]},
        {"name": "b.example.com.", "type": "AAAA", "ttl": 60, "rrdatas": ["2001:DB8:0::1"]},
        {"name": "c.example.com.", "type": "A", "ttl": 60, "routingPolicy": {"wrr": {"items": []}}},
    ]);
    rig.cloud
        .api()
        .change(&rig.zone.id, &json!({"additions": additions}))
        .unwrap();
    ZoneEditor::new(&rig.provider(), &rig.zone)
        .publish(&[])
        .await;
    assert_eq!(rig.cloud.api().zones[0].sets.len(), 2);
}

#[tokio::test]
async fn records_do_not_depend_on_the_right_to_read_changes() {
    let rig = Rig::start().await;
    rig.cloud.api().hides_changes = true;
    ZoneEditor::new(&rig.provider(), &rig.zone)
        .publish(&[record("a.example.com 60 A 192.0.2.1", &[])])
        .await;
    assert_eq!(rig.provider().read(&rig.zone).await.unwrap().version, None);
}

#[tokio::test]
async fn a_zone_out_of_reach_is_neither_empty_nor_deleted() {
    let rig = Rig::start().await;
    let provider = rig.provider();
    rig.cloud.api().hide_zones(&["example.com"]);
    assert_out_of_reach(&provider, &rig.zone, "PRIVATE KEY").await;
    rig.cloud.api().hide_zones(&[]);
    provider.delete_zone(&rig.zone).await.unwrap();
    assert_eq!(
        provider.delete_zone(&rig.zone).await.unwrap_err().kind,
        ErrorKind::NoSuchZone
    );
}

#[tokio::test]
async fn a_change_between_pages_hides_no_other_set() {
    let rig = Rig::start().await;
    let address =
        |name: &str| json!({"name": name, "type": "A", "ttl": 60, "rrdatas": ["192.0.2.1"]});
    let additions = ["a.example.com.", "b.example.com.", "c.example.com."].map(address);
    rig.cloud
        .api()
        .change(&rig.zone.id, &json!({"additions": additions}))
        .unwrap();
    rig.cloud.api().page_limit = 2;
    let id = rig.zone.id.clone();
    rig.cloud.edit_before("pageToken", move |api| {
        api.change(&id, &json!({"deletions": [address("a.example.com.")]}))
            .unwrap();
    });
    let sets = rig.provider().read(&rig.zone).await.unwrap().sets;
    let names: Vec<_> = sets
        .iter()
        .filter(|set| set.rtype.is_address())
        .map(|set| set.name.as_str())
        .collect();
    assert_eq!(names, ["b.example.com", "c.example.com"]);
}

#[tokio::test]
async fn a_reply_without_sets_or_name_servers_is_not_believed() {
    let rig = Rig::start().await;
    rig.cloud.api().zones[0].sets.clear();
    rig.cloud.api().zones[0].resource["nameServers"] = json!([]);
    assert_eq!(
        rig.provider().read(&rig.zone).await.unwrap_err().kind,
        ErrorKind::Unavailable
    );
    assert_eq!(
        rig.provider()
            .describe_zone(&rig.zone)
            .await
            .unwrap_err()
            .kind,
        ErrorKind::Unavailable
    );
}

#[tokio::test]
async fn meets_the_limits_of_its_account() {
    use zonewright_conformance::limits;
    let rig = Rig::start().await;
    let provider = &rig.provider();
    limits::the_least_permissions_suffice(&rig.cloud, provider).await;
    limits::a_denial_stops_only_its_write(&rig.cloud, provider, &rig.zone).await;
    limits::a_full_zone_takes_nothing_more(&rig.cloud, provider, &rig.zone, ErrorKind::Full).await;
}
