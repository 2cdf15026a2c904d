//! The Route 53 provider against its stand-in, and against moto.

#![allow(clippy::unwrap_used)]

use std::time::Duration;

use zonewright_conformance::{
    Suite, ZoneEditor, assert_fails_as, assert_out_of_reach, record, steered, unlimited,
};
use zonewright_core::{Change, RecordSet, RecordType};
use zonewright_provider::{ErrorKind, Provider, Zone, ZoneSettings};
use zonewright_route53::{Config, Credentials, Role, Route53};
use zonewright_route53_stand_in as api;
use zonewright_testkit::stand_in::{Console, StandIn};
use zonewright_testkit::{Port, Program, tool};

const BALANCER: &str = "web-1.eu-west-1.elb.amazonaws.com";

struct Rig {
    cloud: StandIn<api::Route53>,
    config: Config,
    zone: Zone,
}

fn config(url: &str, secret: &str) -> Config {
    let keys = Credentials::Keys {
        access_key_id: api::ACCESS_KEY.into(),
        secret_access_key: secret.into(),
        session_token: None,
    };
    let endpoint = Some(url.to_owned());
    let region = Some("eu-west-1".into());
    Config {
        sts_endpoint: endpoint.clone(),
        endpoint,
        region,
        http: unlimited(),
        ..Config::new(keys)
    }
}

fn routed(line: &str, identifier: &str, properties: &[(&str, &str)]) -> RecordSet {
    RecordSet {
        set_id: Some(identifier.into()),
        ..record(line, properties)
    }
}

fn one_of_each_policy() -> Vec<RecordSet> {
    vec![
        routed(
            "w.example.com 60 A 192.0.2.1",
            "one two",
            &[("aws/weight", " 010")],
        ),
        routed(
            &format!("w.example.com 60 CNAME {BALANCER}"),
            "three+",
            &[("aws/weight", "0")],
        ),
        routed(
            "l.example.com 60 A 192.0.2.1",
            "eu",
            &[("aws/region", "eu-west-1")],
        ),
        routed(
            "f.example.com 60 A 192.0.2.1",
            "main",
            &[("aws/failover", "primary"), ("aws/health-check-id", "h")],
        ),
        routed(
            "m.example.com 60 A 192.0.2.1",
            "1",
            &[("aws/multi-value-answer", "")],
        ),
        routed(
            "g.example.com 60 A 192.0.2.1",
            "eu",
            &[("aws/geolocation-continent-code", "eu")],
        ),
        routed(
            "g.example.com 60 A 192.0.2.2",
            "any",
            &[("aws/geolocation-country-code", "*")],
        ),
        routed(
            "p.example.com 60 A 192.0.2.1",
            "a",
            &[("aws/geoproximity-region", "eu-west-1")],
        ),
        routed(
            "p.example.com 60 A 192.0.2.2",
            "b",
            &[
                ("aws/geoproximity-coordinates", "49.2, -74"),
                ("aws/geoproximity-bias", "-5"),
            ],
        ),
    ]
}

impl Rig {
    async fn start() -> Self {
        let cloud = StandIn::<api::Route53>::start().await;
        let id = cloud.api().add_zone("example.com");
        let zone = Zone {
            id,
            apex: "example.com".parse().expect("a name"),
            private: false,
        };
        Self {
            config: config(cloud.url(), api::SECRET_KEY),
            cloud,
            zone,
        }
    }

    fn provider(&self) -> Route53 {
        Route53::new(self.config.clone()).expect("a provider")
    }
}

#[tokio::test]
async fn conforms() {
    let rig = Rig::start().await;
    Suite::new(&rig.provider(), rig.zone.clone())
        .with_at_most(310)
        .run()
        .await;
}

#[tokio::test]
async fn conforms_through_throttling_and_server_errors() {
    let rig = Rig::start().await;
    rig.cloud.misbehave_every(5);
    rig.cloud.api().page_limit = 7;
    let networks = vec!["eu-west-1/vpc-1".into(), "eu-west-2/vpc-2".into()];
    let provider = rig.provider();
    let suite = Suite::new(&provider, rig.zone.clone()).creating_zones_with(ZoneSettings {
        networks,
        ..Default::default()
    });
    suite
        .retrying_for(Duration::from_secs(60))
        .with_at_most(30)
        .run()
        .await;
}

/// Some checks are left to the stand-in: moto has no conflicts and no transactions, refuses a
/// create that repeats any earlier one, and sorts `*` unescaped.
#[tokio::test]
async fn moto_understands_the_wire_format() {
    let port = Port::reserve();
    let moto = Program::new(tool("moto_server"))
        .args(["-H", "127.0.0.1", "-p", &port.number().to_string()])
        .start();
    let role = Some(Role {
        arn: api::ROLE.into(),
        external_id: Some(api::EXTERNAL_ID.into()),
    });
    let provider = Route53::new(Config {
        role,
        ..config(&port.url(), "any")
    })
    .unwrap();
    moto.came_up(|| provider.list_zones()).await;
    let zone = provider
        .create_zone(
            &"example.com".parse().unwrap(),
            &ZoneSettings::default(),
            "us",
        )
        .await
        .unwrap();
    let skipped = [
        "atomicity",
        "compare_and_swap",
        "no_silent_loss",
        "type_switches",
        "single_reads",
        "round_trips",
    ];
    Suite::new(&provider, zone.clone())
        .with_at_most(310)
        .without_checks(&skipped)
        .run()
        .await;
    let mut policies = one_of_each_policy();
    // moto drops geoproximity.
    policies.retain(|set| set.name.as_str() != "p.example.com");
    let editor = ZoneEditor::new(&provider, &zone);
    editor.publish(&policies).await;
    for (name, branches) in [
        (
            "weights.example.com",
            ["values:192.0.2.1;weight:80", "values:192.0.2.2;weight:20"],
        ),
        (
            "places.example.com",
            ["values:192.0.2.1;geo:DE", "values:192.0.2.2;geo:EU"],
        ),
    ] {
        let wanted = steered(name, RecordType::A, 60, &branches);
        editor
            .apply([Change::Create(wanted.clone())])
            .await
            .unwrap();
        assert_eq!(editor.stored(name, RecordType::A).await, wanted);
    }
}

#[tokio::test]
async fn errors_are_classed() {
    let mut rig = Rig::start().await;
    let missing = Zone {
        id: "ZMISSING".into(),
        ..rig.zone.clone()
    };
    assert_fails_as(
        &rig.provider(),
        &missing,
        ErrorKind::NoSuchZone,
        api::SECRET_KEY,
    )
    .await;
    rig.config = config(rig.cloud.url(), "wrong-secret");
    assert_fails_as(
        &rig.provider(),
        &rig.zone,
        ErrorKind::Credentials,
        "wrong-secret",
    )
    .await;
    rig.config.region = Some("evil.example/".into());
    assert!(Route53::new(rig.config).is_err());
}

#[tokio::test]
async fn a_role_is_assumed_once() {
    let mut rig = Rig::start().await;
    rig.cloud.api().needs_role = true;
    assert_fails_as(
        &rig.provider(),
        &rig.zone,
        ErrorKind::Credentials,
        api::SECRET_KEY,
    )
    .await;
    rig.config.role = Some(Role {
        arn: api::ROLE.into(),
        external_id: None,
    });
    assert!(
        rig.provider()
            .list_zones()
            .await
            .unwrap_err()
            .message
            .starts_with("cannot assume the role")
    );
    rig.config.role = Some(Role {
        arn: api::ROLE.into(),
        external_id: Some(api::EXTERNAL_ID.into()),
    });
    rig.cloud.take_calls();
    let provider = rig.provider();
    for _ in 0..2 {
        assert_eq!(provider.list_zones().await.unwrap(), [rig.zone.clone()]);
    }
    assert_eq!(
        rig.cloud.take_calls(),
        [
            "POST /",
            "GET /2013-04-01/hostedzone",
            "GET /2013-04-01/hostedzone"
        ]
    );
}

#[tokio::test]
async fn aws_targets_become_aliases() {
    let mut rig = Rig::start().await;
    let provider = rig.provider();
    let editor = ZoneEditor::new(&provider, &rig.zone);
    let mut sets = vec![
        record(&format!("example.com 60 CNAME {BALANCER}"), &[]),
        record(
            &format!("kept.example.com 60 CNAME {BALANCER}"),
            &[("alias", "false")],
        ),
        record(
            "cdn.example.com 60 CNAME d1.cloudfront.net",
            &[("alias", "A")],
        ),
        record(
            "s3.example.com 60 ALIAS s3.example.net",
            &[
                ("alias", "AAAA"),
                ("aws/target-hosted-zone", "/hostedzone/Z3"),
            ],
        ),
        record("v4.example.com 60 A 192.0.2.1", &[]),
    ];
    editor.publish(&sets).await;
    sets.push(record("www.example.com 60 ALIAS v4.example.com", &[]));
    editor.publish(&sets).await;
    let alias = |set: &api::Set| {
        let target = set.alias_target.as_ref()?;
        Some(format!(
            "{} {} {} {}",
            set.name, set.r#type, target["HostedZoneId"], target["EvaluateTargetHealth"]
        ))
    };
    let aliases: Vec<_> = rig.cloud.api().zones[0]
        .added_sets()
        .filter_map(alias)
        .collect();
    let expected = [
        "example.com. A Z32O12XQLNTSW2 true",
        "example.com. AAAA Z32O12XQLNTSW2 true",
        "cdn.example.com. A Z2FDTNDATAQYW2 false",
        "s3.example.com. AAAA Z3 true",
        &format!("www.example.com. A {} true", rig.zone.id),
    ];
    assert_eq!(aliases, expected);
    let why = editor
        .refusal(record("example.com 60 CNAME elsewhere.example.net", &[]))
        .await;
    assert!(why.contains("only at an AWS resource"), "{why}");

    rig.config.aliases.prefer_cname = true;
    ZoneEditor::new(&rig.provider(), &rig.zone)
        .publish(&[record(&format!("a.example.com 60 CNAME {BALANCER}"), &[])])
        .await;
    assert_eq!(
        rig.cloud.api().records("example.com"),
        [format!("a.example.com CNAME {BALANCER}.")]
    );
}

#[tokio::test]
async fn routing_policies_read_back_across_pages_and_bad_ones_are_explained() {
    let rig = Rig::start().await;
    rig.cloud.api().page_limit = 1;
    let provider = rig.provider();
    let editor = ZoneEditor::new(&provider, &rig.zone);
    editor.publish(&one_of_each_policy()).await;
    assert_eq!(
        rig.cloud.api().zones[0]
            .added_sets()
            .filter_map(|set| set.weight)
            .collect::<Vec<_>>(),
        [10, 0, 0]
    );
    editor.publish(&[]).await;
    let line = "a.example.com 60 A 192.0.2.1";
    for (set, advice) in [
        (
            record(line, &[("aws/weight", "1")]),
            "needs a set-identifier",
        ),
        (routed(line, "a", &[]), "needs a routing policy"),
        (routed(line, "a", &[("aws/weight", "256")]), "from 0 to 255"),
        (
            routed(
                line,
                "a",
                &[("aws/weight", "1"), ("aws/region", "eu-west-1")],
            ),
            "one routing policy",
        ),
        (
            routed(line, "a", &[("aws/geoproximity-coordinates", "91,0")]),
            "latitude,longitude",
        ),
        (
            routed(
                line,
                "a",
                &[("aws/geoproximity-coordinates", "40.7128,-74")],
            ),
            "two decimals",
        ),
        (
            routed(line, "a", &[("aws/geoproximity-coordinates", "1e1,.5")]),
            "two decimals",
        ),
        (
            routed(
                &format!("a.example.com 60 CNAME {BALANCER}"),
                "a",
                &[("aws/multi-value-answer", "")],
            ),
            "aws-weight",
        ),
        (
            routed(
                "a.example.com 60 CNAME b.example.net",
                "a",
                &[("aws/multi-value-answer", "")],
            ),
            "aws-weight",
        ),
        (record(line, &[("aws/hosted-zone-id", "ZOTHER")]), "ZOTHER"),
    ] {
        let why = editor.refusal(set).await;
        assert!(why.contains(advice), "{why}");
    }
}

#[tokio::test]
async fn sets_in_other_spellings_can_be_deleted() {
    let rig = Rig::start().await;
    for (name, rtype, value) in [
        ("*.example.com", "CNAME", "No.Final.Dot"),
        ("a b.example.com", "AAAA", "2001:DB8:0::1"),
        ("spf.example.com", "SPF", "\"\\101\""),
    ] {
        rig.cloud.api().zones[0].store(api::Set::new(name, rtype, 60, &[value]));
    }
    let provider = rig.provider();
    let editor = ZoneEditor::new(&provider, &rig.zone);
    assert_eq!(
        editor
            .stored("*.example.com", RecordType::Cname)
            .await
            .values
            .to_string(),
        "no.final.dot."
    );
    editor.publish(&[]).await;
    assert_eq!(rig.cloud.api().records("example.com"), [""; 0]);
}

#[tokio::test]
async fn a_change_is_pending_until_it_is_in_sync() {
    let rig = Rig::start().await;
    rig.cloud.api().lagging = true;
    let provider = rig.provider();
    let mark = record(
        "a-www.example.com 60 TXT owner",
        &[("alias", "true"), ("aws/health-check-id", "h")],
    );
    let receipt = ZoneEditor::new(&provider, &rig.zone)
        .apply([Change::Create(mark)])
        .await
        .unwrap();
    assert_eq!(
        receipt.stored,
        [record("a-www.example.com 60 TXT owner", &[])]
    );
    let pending = receipt.pending.unwrap();
    assert!(!provider.is_in_sync(&rig.zone, &pending).await.unwrap());
    rig.cloud.api().lagging = false;
    assert!(provider.is_in_sync(&rig.zone, &pending).await.unwrap());

    rig.cloud.api().lagging = true;
    rig.cloud.api().denies_get_change = true;
    assert!(provider.is_in_sync(&rig.zone, &pending).await.unwrap());
    let next = Change::Create(record("www.example.com 60 A 192.0.2.1", &[]));
    assert_eq!(
        ZoneEditor::new(&provider, &rig.zone)
            .apply([next])
            .await
            .unwrap()
            .pending,
        None
    );
}

#[tokio::test]
async fn zones_are_paged_told_apart_and_chosen_by_tag() {
    let mut rig = Rig::start().await;
    rig.cloud.api().page_limit = 5;
    for number in 0..12 {
        rig.cloud.api().add_zone(&format!("z{number}.example"));
    }
    let settings = ZoneSettings {
        networks: vec!["eu-west-1/vpc-1".into(), "eu-west-2/vpc-2".into()],
        ..Default::default()
    };
    let private = rig
        .provider()
        .create_zone(&rig.zone.apex, &settings, "us")
        .await
        .unwrap();
    assert!(private.private);
    assert_eq!(rig.cloud.api().zones[13].vpcs.pop().unwrap(), "vpc-2");
    rig.provider()
        .configure_zone(&private, &settings)
        .await
        .unwrap();
    assert_eq!(rig.cloud.api().zones[13].vpcs, ["vpc-1", "vpc-2"]);
    assert_eq!(
        rig.provider().find_zones(&rig.zone.apex).await.unwrap(),
        [rig.zone.clone(), private.clone()]
    );

    rig.cloud.api().zones[0].tags =
        [("team".into(), "b".into()), ("live".into(), "yes".into())].into();
    rig.cloud.api().zones[13].tags =
        [("team".into(), "a".into()), ("live".into(), "yes".into())].into();
    rig.config.zone_tags = vec!["team=a".into(), "live".into()];
    assert_eq!(rig.provider().list_zones().await.unwrap(), [private]);
}

#[tokio::test]
async fn a_steered_set_with_a_part_changed_by_hand_is_written_anew() {
    let rig = Rig::start().await;
    let provider = rig.provider();
    let editor = ZoneEditor::new(&provider, &rig.zone);
    let name = "www.example.com";
    let wanted = steered(
        name,
        RecordType::A,
        60,
        &["values:192.0.2.1;geo:DE", "values:192.0.2.2;geo:EU"],
    );
    let added = routed(
        "www.example.com 60 A 192.0.2.1",
        "zonewright:7",
        &[("aws/geolocation-country-code", "FR")],
    );
    editor
        .apply([Change::Create(wanted.clone())])
        .await
        .expect("a write");
    editor
        .apply([Change::Create(added)])
        .await
        .expect("a write");
    let old = editor.stored(name, RecordType::A).await;
    assert_ne!(old.properties, wanted.properties);
    editor
        .apply([Change::Update {
            old,
            new: wanted.clone(),
        }])
        .await
        .expect("a write");
    assert_eq!(editor.stored(name, RecordType::A).await, wanted);
}

#[tokio::test]
async fn a_zone_out_of_reach_is_neither_empty_nor_deleted() {
    let rig = Rig::start().await;
    let provider = rig.provider();
    rig.cloud.api().hide_zones(&["example.com"]);
    assert_out_of_reach(&provider, &rig.zone, api::SECRET_KEY).await;
    rig.cloud.api().hide_zones(&[]);
    provider.delete_zone(&rig.zone).await.unwrap();
    assert_eq!(
        provider.delete_zone(&rig.zone).await.unwrap_err().kind,
        ErrorKind::NoSuchZone
    );
}

#[tokio::test]
async fn meets_the_limits_of_its_account() {
    use zonewright_conformance::limits;
    let rig = Rig::start().await;
    let provider = &rig.provider();
    limits::the_least_permissions_suffice(&rig.cloud, provider).await;
    limits::a_denial_stops_only_its_write(&rig.cloud, provider, &rig.zone).await;
    limits::a_full_zone_takes_nothing_more(&rig.cloud, provider, &rig.zone, ErrorKind::Refused)
        .await;
    let mut config = rig.config.clone();
    config.http.rate_limiter = None;
    let paced = Route53::new(config).expect("a provider");
    limits::rates_are_kept(&rig.cloud, &paced, provider, &rig.zone).await;
}

#[tokio::test]
async fn a_zone_is_found_by_its_id_as_the_command_line_prints_it() {
    let rig = Rig::start().await;
    let found = async |id: &str| {
        rig.provider()
            .find_zone_by_id(&rig.zone.apex, id)
            .await
            .expect("an answer")
    };
    assert_eq!(
        found(&format!("/hostedzone/{}", rig.zone.id)).await,
        Some(rig.zone.clone())
    );
    assert_eq!(found("/hostedzone/Z9").await, None);
}
