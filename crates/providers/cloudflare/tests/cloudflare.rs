//! The Cloudflare provider against its stand-in.

#![allow(clippy::unwrap_used)]

use std::time::{Duration, Instant};

use serde_json::json;
use zonewright_cloudflare::{
    COMMENT, Cloudflare, Config, Credentials, Defaults, PROXIED, TAGS, TunnelConfig,
};
use zonewright_cloudflare_stand_in as api;
use zonewright_conformance::{
    Suite, ZoneEditor, assert_fails_as, assert_out_of_reach, record, unlimited,
};
use zonewright_core::{Change, RecordType};
use zonewright_http::Egress;
use zonewright_provider::{ErrorKind, Provider, Zone, ZoneSettings};
use zonewright_testkit::stand_in::{Console, Mishap, StandIn};

struct Rig {
    cloud: StandIn<api::Cloudflare>,
    config: Config,
    zone: Zone,
}

impl Rig {
    async fn start() -> Self {
        let cloud = StandIn::<api::Cloudflare>::start().await;
        let id = cloud.api().add_zone("example.com");
        let config = Config {
            endpoint: Some(cloud.url().into()),
            account_id: Some(api::ACCOUNT.into()),
            http: unlimited(),
            ..Config::new(Credentials::Token(format!("{}\n", api::TOKEN).into()))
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

    fn provider(&self) -> Cloudflare {
        Cloudflare::new(self.config.clone()).expect("a provider")
    }
}

#[tokio::test]
async fn conforms() {
    let rig = Rig::start().await;
    rig.cloud.api().page_limit = 100;
    Suite::new(&rig.provider(), rig.zone.clone()).run().await;
}

#[tokio::test]
async fn conforms_through_throttling_and_server_errors() {
    let rig = Rig::start().await;
    rig.cloud.misbehave_every(7);
    Suite::new(&rig.provider(), rig.zone.clone())
        .retrying_for(Duration::from_secs(60))
        .with_at_most(30)
        .run()
        .await;
}

#[tokio::test]
async fn an_accounts_zones_are_listed_though_the_total_counts_others() {
    let rig = Rig::start().await;
    rig.cloud.api().zones_of_other_accounts = 7;
    for number in 1..60 {
        rig.cloud.api().add_zone(&format!("z{number}.example"));
    }
    assert_eq!(rig.provider().list_zones().await.unwrap().len(), 60);
}

#[tokio::test]
async fn errors_are_classed() {
    let mut rig = Rig::start().await;
    let missing = Zone {
        id: "f".repeat(32),
        ..rig.zone.clone()
    };
    assert_fails_as(&rig.provider(), &missing, ErrorKind::NoSuchZone, api::TOKEN).await;
    rig.config.credentials = Credentials::Token("wrong-token".into());
    assert_fails_as(
        &rig.provider(),
        &rig.zone,
        ErrorKind::Credentials,
        "wrong-token",
    )
    .await;
    assert_eq!(
        rig.provider()
            .delete_zone(&rig.zone)
            .await
            .unwrap_err()
            .kind,
        ErrorKind::Credentials
    );
    rig.config.credentials = Credentials::Key {
        email: api::EMAIL.into(),
        key: api::KEY.into(),
    };
    assert_eq!(
        rig.provider().list_zones().await.unwrap(),
        [rig.zone.clone()]
    );
    rig.config.http.egress = Egress::guarded([]);
    assert!(
        rig.provider()
            .list_zones()
            .await
            .unwrap_err()
            .message
            .contains("--allow-egress")
    );
}

#[tokio::test]
async fn retry_after_holds_back_every_call_of_the_account() {
    let rig = Rig::start().await;
    let config = Config {
        http: Default::default(),
        ..rig.config.clone()
    };
    let [provider, another] =
        [config.clone(), config].map(|config| Cloudflare::new(config).unwrap());
    let mut first = Some(Mishap::Throttle);
    rig.cloud.misbehave(move |_| first.take());
    let start = Instant::now();
    let error = provider.read(&rig.zone).await.unwrap_err();
    assert_eq!(
        (error.kind, error.retry_after),
        (ErrorKind::Throttled, Some(Duration::from_secs(1)))
    );
    another.list_zones().await.unwrap();
    assert!(start.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn proxying_comments_and_tags_are_stored_as_adjusted() {
    let mut rig = Rig::start().await;
    rig.config.defaults = Defaults {
        proxied: true,
        comment: Some("by default".into()),
    };
    let provider = rig.provider();
    let editor = ZoneEditor::new(&provider, &rig.zone);
    let old_key = "external-dns.alpha.kubernetes.io/cloudflare-proxied";
    editor
        .publish(&[
            record(
                "www.example.com 600 A 192.0.2.1",
                &[(TAGS, "B:2, a:1,"), (COMMENT, &"long\n".repeat(200))],
            ),
            record(
                "plain.example.com 5 A 192.0.2.2",
                &[(old_key, "False"), ("aws/weight", "1")],
            ),
            record("example.com 600 ALIAS lb.example.net", &[]),
            record("example.com 600 MX 10 mail.example.net", &[]),
        ])
        .await;
    let shown = |name, rtype, keys: [&str; 3]| {
        json!(keys.map(|key| rig.cloud.api().record(name, rtype)[key].take()))
    };
    assert_eq!(
        shown("www.example.com", "A", ["proxied", "ttl", "tags"]),
        json!([true, 1, ["a:1", "b:2"]])
    );
    assert_eq!(
        shown("plain.example.com", "A", ["proxied", "ttl", "comment"]),
        json!([false, 60, "by default"])
    );
    assert_eq!(
        shown("example.com", "CNAME", ["proxied", "ttl", "content"]),
        json!([true, 1, "lb.example.net"])
    );
    assert_eq!(
        shown("example.com", "MX", ["proxied", "ttl", "priority"]),
        json!([false, 600, 10])
    );

    let why = editor
        .refusal(record("x.example.com 60 A 192.0.2.1", &[(PROXIED, "ture")]))
        .await;
    assert!(why.contains("write true or false"), "{why}");
    let why = editor
        .refusal(record(
            "x.example.com 60 ALIAS lb.example.net",
            &[(PROXIED, "false")],
        ))
        .await;
    assert!(why.contains("use a CNAME"), "{why}");
    editor
        .apply([Change::Create(record(
            "a-www.example.com 300 TXT owner",
            &[(PROXIED, "true")],
        ))])
        .await
        .unwrap();
    assert_eq!(
        rig.cloud.api().record("a-www.example.com", "TXT")["proxied"],
        false
    );
}

#[tokio::test]
async fn a_changed_value_keeps_its_record_and_twins_are_merged() {
    let rig = Rig::start().await;
    let provider = rig.provider();
    let editor = ZoneEditor::new(&provider, &rig.zone);
    editor
        .publish(&[record("www.example.com 600 A 192.0.2.1", &[])])
        .await;
    let id = rig.cloud.api().record("www.example.com", "A")["id"].take();
    for (content, ttl) in [("same", 60), ("\"same\"", 120)] {
        rig.cloud.api().add_record(
            &rig.zone.id,
            json!({"name": "t", "type": "TXT", "content": content, "ttl": ttl}),
        );
    }
    editor
        .publish(&[
            record("www.example.com 600 A 192.0.2.2", &[]),
            record("t.example.com 60 TXT same", &[]),
        ])
        .await;
    assert_eq!(rig.cloud.api().record("www.example.com", "A")["id"], id);
    assert_eq!(
        rig.cloud.api().records("example.com"),
        ["t.example.com TXT \"same\"", "www.example.com A 192.0.2.2"]
    );
}

#[tokio::test]
async fn a_free_zone_is_held_to_its_limits() {
    let rig = Rig::start().await;
    rig.cloud.api().zones[0].paid = false;
    let provider = rig.provider();
    let editor = ZoneEditor::new(&provider, &rig.zone);
    editor
        .publish(&[record(
            "a.example.com 60 A 192.0.2.1",
            &[(COMMENT, &"x".repeat(101))],
        )])
        .await;
    assert_eq!(
        rig.cloud.api().record("a.example.com", "A")["comment"],
        "x".repeat(100)
    );
    let error = editor
        .apply([Change::Create(record(
            "b.example.com 60 A 192.0.2.1",
            &[(TAGS, "a:1")],
        ))])
        .await
        .unwrap_err();
    assert!(
        error.kind == ErrorKind::Refused && error.message.contains("9300"),
        "{error}"
    );

    rig.cloud.take_calls();
    let mut wide = record("wide.example.com 60 A 192.0.2.1", &[]);
    wide.values = (0..=200)
        .map(|byte| std::net::IpAddr::from([192, 0, 2, byte]).into())
        .collect();
    assert_eq!(
        editor.apply([Change::Create(wide)]).await.unwrap_err().kind,
        ErrorKind::Refused
    );
    assert_eq!(rig.cloud.take_calls(), [""; 0]);
}

#[tokio::test]
async fn a_zone_that_was_there_is_not_noted_as_ours() {
    let rig = Rig::start().await;
    let provider = rig.provider();
    let zone = provider
        .create_zone(&rig.zone.apex, &ZoneSettings::default(), "us")
        .await
        .unwrap();
    assert_eq!(provider.describe_zone(&zone).await.unwrap().creator, None);

    let mut lost = Some(Mishap::FailAfterwards);
    rig.cloud
        .misbehave(move |call| lost.take_if(|_| call.method == "POST"));
    let zone = provider
        .create_zone(
            &"example.org".parse().unwrap(),
            &ZoneSettings::default(),
            "us",
        )
        .await
        .unwrap();
    assert_eq!(
        provider
            .describe_zone(&zone)
            .await
            .unwrap()
            .creator
            .as_deref(),
        Some("us")
    );
    assert!(
        provider
            .read(&zone)
            .await
            .unwrap()
            .sets
            .iter()
            .all(|set| set.rtype != RecordType::Txt)
    );
}

#[tokio::test]
async fn tunnels_are_found_among_others_and_read_whatever_they_leave_out() {
    let rig = Rig::start().await;
    let tunnels = rig.provider().tunnels().unwrap();
    let sparse = json!({"hostname": null, "path": null, "originRequest": null, "service": "http_status:404"});
    rig.cloud.api().tunnels.add("theirs").config = json!({"ingress": [sparse]});
    assert!(tunnels.by_name("ours").await.unwrap().is_none());
    let ours = tunnels.create("ours").await.unwrap();
    assert_eq!(tunnels.by_id(&ours.id).await.unwrap().unwrap().name, "ours");
    assert_eq!(
        tunnels.config(&ours.id).await.unwrap(),
        TunnelConfig::default()
    );
    let theirs = tunnels.by_name("theirs").await.unwrap().unwrap();
    assert!(tunnels.config(&theirs.id).await.unwrap().ingress[0].is_catch_all());

    assert!(tunnels.delete(&theirs.id).await.unwrap());
    assert!(
        tunnels.config(&theirs.id).await.is_err(),
        "another 404 is not an empty configuration"
    );
    rig.cloud.api().tunnels.are_forbidden = true;
    assert_eq!(
        tunnels.by_name("ours").await.unwrap_err().kind,
        ErrorKind::Credentials
    );
}

#[tokio::test]
async fn a_zone_out_of_reach_is_neither_empty_nor_deleted() {
    let rig = Rig::start().await;
    let provider = rig.provider();
    rig.cloud.api().hide_zones(&["example.com"]);
    assert_out_of_reach(&provider, &rig.zone, api::TOKEN).await;
    rig.cloud.api().hide_zones(&[]);
    provider.delete_zone(&rig.zone).await.unwrap();
    assert_eq!(
        provider.delete_zone(&rig.zone).await.unwrap_err().kind,
        ErrorKind::NoSuchZone
    );
}

#[tokio::test]
async fn a_listing_that_moves_between_pages_fails_though_its_total_stands() {
    let rig = Rig::start().await;
    let address = |name: &str| json!({"name": name, "type": "A", "content": "192.0.2.1"});
    rig.cloud.api().page_limit = 2;
    for name in ["a", "b", "c", "d"] {
        rig.cloud.api().add_record(&rig.zone.id, address(name));
    }
    let id = rig.zone.id.clone();
    rig.cloud.edit_before("&page=2", move |api| {
        api.zones[0].records.pop_first();
        api.add_record(&id, address("e"));
    });
    assert_eq!(
        rig.provider().read(&rig.zone).await.unwrap_err().kind,
        ErrorKind::Unavailable
    );
    assert_eq!(rig.provider().read(&rig.zone).await.unwrap().sets.len(), 4);
}

#[tokio::test]
async fn a_creation_that_is_cut_short_and_repeated_makes_one_zone() {
    let rig = Rig::start().await;
    let create = async |apex: &str| {
        rig.provider()
            .create_zone(&apex.parse().unwrap(), &ZoneSettings::default(), "us")
            .await
    };
    // The zone is made, and then nothing more gets through, as if the process had been killed.
    let mut is_made = false;
    rig.cloud.misbehave(move |call| {
        let mishap = if is_made {
            Mishap::Fail
        } else {
            Mishap::FailAfterwards
        };
        is_made |= call.method == "POST";
        is_made.then_some(mishap)
    });
    assert_eq!(
        create("example.org").await.unwrap_err().kind,
        ErrorKind::Unavailable
    );
    rig.cloud.misbehave(|_| None);
    let zone = create("example.org").await.unwrap();
    assert_eq!(
        rig.provider().list_zones().await.unwrap(),
        [rig.zone.clone(), zone]
    );

    // A token that may make zones need not see them.
    rig.cloud.api().hide_zones(&["example.net"]);
    assert_eq!(
        create("example.net").await.unwrap_err().kind,
        ErrorKind::Unavailable
    );
    let error = create("example.net").await.unwrap_err();
    assert!(
        error.kind == ErrorKind::Credentials && error.message.contains("does not see it"),
        "{error:?}"
    );
    assert_eq!(rig.cloud.api().zones.len(), 3);
}

#[tokio::test]
async fn meets_the_limits_of_its_account() {
    use zonewright_conformance::limits;
    let rig = Rig::start().await;
    let provider = &rig.provider();
    limits::the_least_permissions_suffice(&rig.cloud, provider).await;
    limits::a_full_zone_takes_nothing_more(&rig.cloud, provider, &rig.zone, ErrorKind::Full).await;
    let mut config = rig.config.clone();
    config.http.rate_limiter = None;
    let paced = Cloudflare::new(config).expect("a provider");
    limits::rates_are_kept(&rig.cloud, &paced, provider, &rig.zone).await;
}

#[tokio::test]
async fn an_international_zone_is_found_by_its_ascii_name() {
    let rig = Rig::start().await;
    rig.cloud.api().add_zone("bücher.example");
    let zones = rig.provider().list_zones().await.expect("zones");
    assert!(
        zones
            .iter()
            .any(|zone| zone.apex.as_str() == "xn--bcher-kva.example")
    );
}

#[tokio::test]
async fn proxying_by_default_spares_what_a_proxy_would_break() {
    let mut rig = Rig::start().await;
    rig.config.defaults.proxied = true;
    let claims = zonewright_conformance::fixtures::claims(&[
        "www.example.com 60 A 192.0.2.1",
        "s._domainkey.example.com 60 CNAME s.example.net",
        "ns.sub.example.com 60 A 192.0.2.53",
        "sub.example.com 60 NS ns.sub.example.com",
    ]);
    let adjusted = rig
        .provider()
        .adjust(&rig.zone, &claims)
        .await
        .expect("claims");
    let proxied = adjusted.into_iter().map(|claim| {
        claim.expect("a claim")[0]
            .properties
            .get(zonewright_cloudflare::PROXIED)
            .is_some()
    });
    assert_eq!(proxied.collect::<Vec<_>>(), [true, false, false, false]);
}

#[tokio::test]
async fn a_delegation_goes_with_its_ds_and_a_change_keeps_the_dashboards_switches() {
    use zonewright_conformance::fixtures::{apply, create, set, stored_at};
    use zonewright_core::Change;
    let rig = Rig::start().await;
    let provider = rig.provider();
    let ds = format!("sub.example.com 60 DS 1 13 2 {}", "ab".repeat(32));
    apply(
        &provider,
        &rig.zone,
        [create(&ds), create("sub.example.com 60 NS ns.example.net")],
    )
    .await
    .expect("a write");
    let stored = stored_at(&provider, &rig.zone, "sub.example.com").await;
    apply(
        &provider,
        &rig.zone,
        stored.into_iter().map(Change::Delete).collect::<Vec<_>>(),
    )
    .await
    .expect("a delete");

    let flat = serde_json::json!({"name": "www", "type": "CNAME", "content": "a.example.net", "settings": {"flatten_cname": true}});
    rig.cloud.api().add_record(&rig.zone.id, flat);
    let old = stored_at(&provider, &rig.zone, "www.example.com")
        .await
        .pop();
    let change = Change::between(old, Some(set("www.example.com 60 CNAME b.example.net")))
        .expect("a change");
    apply(&provider, &rig.zone, [change])
        .await
        .expect("an update");
    assert_eq!(
        rig.cloud.api().record("www.example.com", "CNAME")["settings"]["flatten_cname"],
        true
    );
}
