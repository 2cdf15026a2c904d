//! The Azure provider against its stand-in.

#![allow(clippy::unwrap_used)]

use std::time::Duration;

use serde_json::{Value, json};
use zonewright_azure::{Azure, Cloud, Config, Credentials, Visibility};
use zonewright_azure_stand_in as api;
use zonewright_conformance::{
    Suite, ZoneEditor, assert_fails_as, assert_out_of_reach, record, unlimited,
};
use zonewright_core::{Change, RecordType};
use zonewright_http::Egress;
use zonewright_provider::{ErrorKind, Provider, Zone, ZoneSettings};
use zonewright_testkit::stand_in::{Console, Mishap, StandIn};

const MARK: &str = "_mark.www.example.com";

struct Rig {
    cloud: StandIn<api::Azure>,
    config: Config,
    zone: Zone,
}

fn credentials(secret: &str) -> Credentials {
    Credentials::ClientSecret {
        tenant_id: api::TENANT.into(),
        client_id: api::CLIENT.into(),
        secret: secret.into(),
    }
}

fn create(line: &str) -> Change {
    Change::Create(record(line, &[]))
}

fn one_network() -> ZoneSettings {
    let network = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/n";
    ZoneSettings {
        networks: vec![network.into()],
        ..ZoneSettings::default()
    }
}

impl Rig {
    async fn start(visibility: Visibility) -> Self {
        let cloud = StandIn::<api::Azure>::start().await;
        let private = visibility == Visibility::Private;
        let id = cloud.api().add("example.com", private, Value::Null).id();
        let mut config = Config {
            visibility,
            cloud: Cloud {
                endpoint: cloud.url().into(),
                authority_host: cloud.url().into(),
                ..Cloud::default()
            },
            http: unlimited(),
            ..Config::new(credentials(api::SECRET), api::SUBSCRIPTION, api::GROUP)
        };
        config.http.tls.ca = cloud.certificate().map(String::from);
        Self {
            cloud,
            config,
            zone: Zone {
                id,
                apex: "example.com".parse().expect("a name"),
                private,
            },
        }
    }

    fn provider(&self) -> Azure {
        Azure::new(self.config.clone()).expect("a provider")
    }

    fn records(&self) -> Vec<String> {
        self.cloud.api().records("example.com")
    }
}

#[tokio::test]
async fn public_zones_conform() {
    let rig = Rig::start(Visibility::Public).await;
    rig.cloud.api().page_limit = 50;
    Suite::new(&rig.provider(), rig.zone.clone())
        .with_at_most(120)
        .run()
        .await;
}

#[tokio::test]
async fn private_zones_conform() {
    let rig = Rig::start(Visibility::Private).await;
    Suite::new(&rig.provider(), rig.zone.clone())
        .creating_zones_with(one_network())
        .with_at_most(10)
        .run()
        .await;
}

#[tokio::test]
async fn conforms_through_throttling_and_server_errors() {
    let rig = Rig::start(Visibility::Public).await;
    rig.cloud.misbehave_every(11);
    Suite::new(&rig.provider(), rig.zone.clone())
        .retrying_for(Duration::from_secs(60))
        .with_at_most(10)
        .run()
        .await;
}

#[tokio::test]
async fn errors_are_classed() {
    let mut rig = Rig::start(Visibility::Public).await;
    let missing = Zone {
        apex: "example.org".parse().unwrap(),
        ..rig.zone.clone()
    };
    assert_fails_as(
        &rig.provider(),
        &missing,
        ErrorKind::NoSuchZone,
        api::SECRET,
    )
    .await;
    rig.config.credentials = credentials("wrong-secret");
    assert_fails_as(
        &rig.provider(),
        &rig.zone,
        ErrorKind::Credentials,
        "wrong-secret",
    )
    .await;
    assert!(
        rig.provider()
            .list_zones()
            .await
            .unwrap_err()
            .message
            .contains("AADSTS7000215")
    );
    rig.cloud.misbehave(|_| Some(Mishap::Fail));
    assert_fails_as(
        &rig.provider(),
        &rig.zone,
        ErrorKind::Unavailable,
        "wrong-secret",
    )
    .await;
}

#[tokio::test]
async fn tokens_go_only_where_they_may() {
    let mut rig = Rig::start(Visibility::Public).await;
    let elsewhere = StandIn::<api::Azure>::start().await;
    rig.cloud.api().page_limit = 1;
    rig.cloud.api().next_link_origin = Some(elsewhere.url().into());
    assert!(
        rig.provider()
            .read(&rig.zone)
            .await
            .unwrap_err()
            .message
            .contains("another server")
    );

    rig.cloud.take_calls();
    rig.config.http.egress = Egress::guarded([]);
    assert!(
        rig.provider()
            .list_zones()
            .await
            .unwrap_err()
            .message
            .contains("--allow-egress")
    );
    assert_eq!(rig.cloud.take_calls(), [""; 0]);
}

#[tokio::test]
async fn a_crash_at_any_write_leaves_no_record_without_its_mark() {
    for mishap in [Mishap::Fail, Mishap::FailAfterwards] {
        for crash_at in 1..=4 {
            let rig = Rig::start(Visibility::Public).await;
            let mut writes = 0;
            rig.cloud.misbehave(move |call| {
                writes += usize::from(["PUT", "DELETE"].contains(&call.method.as_str()));
                (writes == crash_at).then_some(mishap)
            });
            let provider = rig.provider();
            let editor = ZoneEditor::new(&provider, &rig.zone);
            let outcome = match editor
                .apply([
                    create("www.example.com 60 A 192.0.2.1"),
                    create(&format!("{MARK} 60 TXT ours")),
                ])
                .await
            {
                Ok(receipt) => {
                    editor
                        .apply(receipt.stored.into_iter().map(Change::Delete))
                        .await
                }
                failure => failure,
            };
            assert_eq!(outcome.unwrap_err().kind, ErrorKind::Unavailable);
            assert!(
                rig.records()
                    .first()
                    .is_none_or(|first| first.starts_with(MARK)),
                "{mishap:?} at {crash_at}"
            );
        }
    }
}

#[tokio::test]
async fn a_create_that_is_turned_down_leaves_no_mark() {
    let rig = Rig::start(Visibility::Public).await;
    rig.cloud.api().zones[0].store(
        "www",
        "A",
        json!({"TTL": 60, "ARecords": [{"ipv4Address": "192.0.2.9"}]}),
        99,
    );
    let provider = rig.provider();
    for (value, kind) in [
        ("A 192.0.2.1", ErrorKind::Stale),
        ("CNAME lb.example.net", ErrorKind::Refused),
    ] {
        let changes = [
            create(&format!("www.example.com 60 {value}")),
            create(&format!("{MARK} 60 TXT ours")),
        ];
        assert_eq!(
            ZoneEditor::new(&provider, &rig.zone)
                .apply(changes)
                .await
                .unwrap_err()
                .kind,
            kind
        );
        assert_eq!(rig.records(), ["www.example.com A 192.0.2.9"]);
    }
}

#[tokio::test]
async fn a_refused_change_of_type_keeps_the_old_record_and_mark() {
    let rig = Rig::start(Visibility::Public).await;
    let provider = rig.provider();
    let editor = ZoneEditor::new(&provider, &rig.zone);
    let lines = [
        "www.example.com 60 A 192.0.2.1",
        "www.example.com 60 TXT theirs",
        &format!("{MARK} 60 TXT a"),
    ];
    editor.publish(&lines.map(|line| record(line, &[]))).await;
    let before = rig.records();
    let changes = [
        Change::Update {
            old: editor.stored(MARK, RecordType::Txt).await,
            new: record(&format!("{MARK} 60 TXT both"), &[]),
        },
        Change::Delete(editor.stored("www.example.com", RecordType::A).await),
        create("www.example.com 60 CNAME lb.example.net"),
    ];
    assert_eq!(
        editor.apply(changes).await.unwrap_err().kind,
        ErrorKind::Refused
    );
    assert_eq!(rig.records(), before);
}

#[tokio::test]
async fn tags_become_metadata() {
    let rig = Rig::start(Visibility::Public).await;
    let provider = rig.provider();
    let editor = ZoneEditor::new(&provider, &rig.zone);
    editor
        .publish(&[record(
            "www.example.com 60 A 192.0.2.1",
            &[("azure/tags", "Team = a=b, env=prod,")],
        )])
        .await;
    let metadata =
        rig.cloud.api().zones[0].sets[&("www".into(), "A".into())]["properties"]["metadata"]
            .clone();
    assert_eq!(metadata, json!({"Team": "a=b", "env": "prod"}));
    assert!(
        editor
            .refusal(record(
                "a.example.com 60 A 192.0.2.1",
                &[("azure/tags", "a:b=c")]
            ))
            .await
            .contains("key=value")
    );
}

#[tokio::test]
async fn a_private_zone_stays_while_somebody_else_links_to_it() {
    let rig = Rig::start(Visibility::Both).await;
    let provider = rig.provider();
    let private = provider
        .create_zone(&rig.zone.apex, &one_network(), "us")
        .await
        .unwrap();
    assert_eq!(
        provider.list_zones().await.unwrap(),
        [rig.zone.clone(), private.clone()]
    );
    let why = ZoneEditor::new(&provider, &private)
        .refusal(record("a.example.com 60 NS ns.example.net", &[]))
        .await;
    assert_eq!(
        why,
        "a.example.com: private zones in Azure hold no NS records"
    );
    rig.cloud.api().zones[1].links.clear();
    provider
        .configure_zone(&private, &one_network())
        .await
        .unwrap();
    rig.cloud.api().zones[1]
        .links
        .insert("theirs".into(), Value::Null);
    assert_eq!(
        provider.delete_zone(&private).await.unwrap_err().kind,
        ErrorKind::Refused
    );
    assert_eq!(rig.cloud.api().zones[1].links.len(), 2);
}

#[tokio::test]
async fn a_link_that_azure_accepts_and_then_fails_is_a_refusal() {
    let rig = Rig::start(Visibility::Both).await;
    let settings = one_network();
    let provider = rig.provider();
    rig.cloud.api().networks_linked_elsewhere = settings.networks.clone();
    let error = provider
        .create_zone(&rig.zone.apex, &settings, "us")
        .await
        .unwrap_err();
    assert!(
        error.kind == ErrorKind::Refused && error.message.contains("overlapping namespaces"),
        "{error:?}"
    );
    let private = provider.list_zones().await.unwrap().remove(1);
    assert_eq!(
        provider
            .configure_zone(&private, &settings)
            .await
            .unwrap_err()
            .kind,
        ErrorKind::Refused
    );

    rig.cloud.api().networks_linked_elsewhere.clear();
    assert_eq!(
        provider
            .create_zone(&rig.zone.apex, &settings, "us")
            .await
            .unwrap(),
        private
    );
    assert_eq!(rig.cloud.api().zones[1].links.len(), 1);
}

#[tokio::test]
async fn a_zone_out_of_reach_is_neither_empty_nor_deleted() {
    let rig = Rig::start(Visibility::Public).await;
    let provider = rig.provider();
    rig.cloud.api().hide_zones(&["example.com"]);
    assert_out_of_reach(&provider, &rig.zone, api::SECRET).await;
    rig.cloud.api().hide_zones(&[]);
    provider.delete_zone(&rig.zone).await.unwrap();
    assert_eq!(
        provider.delete_zone(&rig.zone).await.unwrap_err().kind,
        ErrorKind::NoSuchZone
    );
}

#[tokio::test]
async fn a_delete_between_pages_hides_no_other_set() {
    let rig = Rig::start(Visibility::Public).await;
    let provider = rig.provider();
    let lines = ["a", "b", "c"].map(|label| create(&format!("{label}.example.com 60 A 192.0.2.1")));
    ZoneEditor::new(&provider, &rig.zone)
        .apply(lines)
        .await
        .unwrap();
    rig.cloud.api().page_limit = 3;
    rig.cloud.edit_before("skipToken", |api| {
        api.zones[0].sets.retain(|(name, _), _| name != "a")
    });
    let addresses = async || {
        let sets = provider.read(&rig.zone).await.unwrap().sets;
        sets.iter()
            .filter(|set| set.rtype == RecordType::A)
            .map(|set| set.name.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        addresses().await,
        ["a.example.com", "b.example.com", "c.example.com"]
    );
    assert_eq!(addresses().await, ["b.example.com", "c.example.com"]);
}

#[tokio::test]
async fn a_set_that_cannot_be_read_still_takes_its_name() {
    let rig = Rig::start(Visibility::Public).await;
    rig.cloud.api().zones[0].store(
        "mail",
        "TLSA",
        json!({"TTL": 60, "TLSARecords": [{"usage": 3}]}),
        99,
    );
    let sets = rig.provider().read(&rig.zone).await.unwrap().sets;
    assert!(
        sets.iter()
            .any(|set| set.rtype == RecordType::Tlsa && !set.values.is_empty()),
        "{sets:?}"
    );
    rig.cloud.api().zones[0]
        .sets
        .insert(("x".into(), "A".into()), json!({}));
    assert_eq!(
        rig.provider().read(&rig.zone).await.unwrap_err().kind,
        ErrorKind::Unavailable
    );
}

#[tokio::test]
async fn meets_the_limits_of_its_account() {
    use zonewright_conformance::limits;
    let rig = Rig::start(Visibility::Private).await;
    let provider = &rig.provider();
    limits::the_least_permissions_suffice(&rig.cloud, provider).await;
    limits::a_denial_stops_only_its_write(&rig.cloud, provider, &rig.zone).await;
    limits::a_full_zone_takes_nothing_more(&rig.cloud, provider, &rig.zone, ErrorKind::Refused)
        .await;
    let mut config = rig.config.clone();
    config.http.rate_limiter = None;
    let paced = Azure::new(config).expect("a provider");
    limits::rates_are_kept(&rig.cloud, &paced, provider, &rig.zone).await;
}

#[tokio::test]
async fn the_largest_zone_is_read_through_throttling_and_a_name_in_it_costs_three_calls() {
    let rig = Rig::start(Visibility::Private).await;
    let sets = (0..24_000).map(|at| {
let properties = serde_json::json!({"ttl": 10, "aRecords": [{"ipv4Address": "192.0.2.9"}]});
let set = serde_json::json!({"name": format!("vm{at}"), "type": "Microsoft.Network/privateDnsZones/A", "etag": "1", "properties": properties});
((format!("vm{at}"), "A".to_owned()), set)
});
    rig.cloud.api().zones[0].sets.extend(sets);
    let provider = rig.provider();
    let mut calls = 0;
    rig.cloud.misbehave(move |_| {
        calls += 1;
        (100..104)
            .contains(&calls)
            .then_some(zonewright_testkit::stand_in::Mishap::Throttle)
    });
    assert!(provider.read(&rig.zone).await.expect("the zone").sets.len() > 24_000);
    rig.cloud.take_calls();
    let found = provider
        .read_names(&rig.zone, &["vm7.example.com".parse().expect("a name")])
        .await
        .expect("a name's sets");
    assert_eq!((found.len(), rig.cloud.take_calls().len()), (1, 3));
}
