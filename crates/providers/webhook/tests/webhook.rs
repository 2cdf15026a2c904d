#![allow(clippy::unwrap_used)]

use std::time::Duration;

use serde_json::json;
use zonewright_conformance::fixtures::{
    ZONE, apply, assert_error, claims, create, group, marked, name, set, stored_at,
};
use zonewright_conformance::{Suite, assert_fails_as};
use zonewright_core::ownership::{Mark, TxtRegistry, Writer};
use zonewright_core::{Change, ChangeGroup, RecordSet, RecordType};
use zonewright_http::Egress;
use zonewright_provider::sets::root_zone;
use zonewright_provider::{ErrorKind, Provider};
use zonewright_testkit::stand_in::{Mishap, StandIn};
use zonewright_testkit::{DEADLINE, Fault, FaultProxy, Port};
use zonewright_webhook::{Config, Webhook};
use zonewright_webhook_stand_in as api;

fn connect(url: &str) -> Webhook {
    Webhook::new(config(url)).unwrap()
}

fn config(url: &str) -> Config {
    Config {
        lag: Duration::from_millis(10),
        more_types: RecordType::publishable().collect(),
        ..Config::new(url)
    }
}

async fn start() -> (StandIn<api::Webhook>, Webhook) {
    let server = StandIn::<api::Webhook>::start().await;
    server.api().domains = vec![ZONE.into()];
    let provider = connect(server.url());
    (server, provider)
}

#[tokio::test]
async fn conforms() {
    let (_server, provider) = start().await;
    Suite::new(&provider, root_zone())
        .in_domain(name(ZONE))
        .run()
        .await;
}

#[tokio::test]
async fn conforms_through_throttling_and_errors() {
    let (server, provider) = start().await;
    let mut random = fastrand::Rng::with_seed(3);
    server.misbehave(move |_| {
        [Mishap::Throttle, Mishap::Fail, Mishap::FailAfterwards]
            .get(random.usize(..30))
            .copied()
    });
    Suite::new(&provider, root_zone())
        .in_domain(name(ZONE))
        .retrying_for(DEADLINE)
        .with_at_most(50)
        .run()
        .await;
}

#[tokio::test]
async fn what_the_provider_ignores_is_refused_and_leaves_no_mark() {
    let (server, provider) = start().await;
    server.api().ignored_types = vec!["MX"];
    let batch = [
        marked("mail.example.com 60 MX 1 mx.example.net"),
        marked("www.example.com 60 A 192.0.2.1"),
    ];
    assert_error(
        provider.apply(&root_zone(), &batch, None).await,
        ErrorKind::Stale,
        "mail.example.com MX",
    );
    let landed = [
        "own-www.example.com TXT \"heritage=external-dns\"",
        "www.example.com A 192.0.2.1",
    ];
    assert_eq!(server.api().records(), landed);
    assert_error(
        provider.apply(&root_zone(), &batch[..1], None).await,
        ErrorKind::Refused,
        "does not list it",
    );
    assert_eq!(server.api().records(), landed);
}

#[tokio::test]
async fn a_refused_switch_of_type_puts_the_old_record_back() {
    let (server, provider) = start().await;
    apply(
        &provider,
        &root_zone(),
        [create("a.example.com 60 A 192.0.2.1")],
    )
    .await
    .unwrap();
    server.api().refused_target = Some("bad.example.net");
    let old = stored_at(&provider, &root_zone(), "a.example.com")
        .await
        .remove(0);
    let switch = [
        Change::Delete(old),
        create("a.example.com 60 CNAME bad.example.net"),
    ];
    assert_error(
        apply(&provider, &root_zone(), switch).await,
        ErrorKind::Refused,
        "that target is not allowed",
    );
    assert_eq!(server.api().records(), ["a.example.com A 192.0.2.1"]);
    // The record now has another id, so a change by the old one must lead to a new read.
    let [stale] = group([Change::Delete(set("a.example.com 60 A 192.0.2.1"))]);
    assert_error(
        provider.apply(&root_zone(), &[stale], None).await,
        ErrorKind::Stale,
        "",
    );
}

#[tokio::test]
async fn a_create_that_meets_somebody_elses_record_claims_nothing() {
    let (server, provider) = start().await;
    apply(
        &provider,
        &root_zone(),
        [create("a.example.com 60 A 192.0.2.9")],
    )
    .await
    .unwrap();
    assert_error(
        provider
            .apply(
                &root_zone(),
                &[marked("a.example.com 60 A 192.0.2.1")],
                None,
            )
            .await,
        ErrorKind::Stale,
        "exists",
    );
    assert_eq!(server.api().records(), ["a.example.com A 192.0.2.9"]);
}

#[tokio::test]
async fn settings_that_the_provider_changes_in_secret_cause_no_endless_updates() {
    let (server, provider) = start().await;
    server.api().secret_min_ttl = Some(600);
    let asked = RecordSet {
        properties: [("webhook/x", "1")].into_iter().collect(),
        ..set("a.example.com 60 A 192.0.2.1")
    };
    let receipt = apply(&provider, &root_zone(), [Change::Create(asked.clone())])
        .await
        .unwrap();
    assert_eq!(
        stored_at(&provider, &root_zone(), "a.example.com").await,
        receipt.stored
    );
    assert_eq!(
        RecordSet {
            token: None,
            ..receipt.stored[0].clone()
        },
        asked
    );
    assert_eq!(
        stored_at(&connect(server.url()), &root_zone(), "a.example.com").await[0].ttl,
        600
    );
}

#[tokio::test]
async fn adjust_answers_each_claim_in_its_place() {
    let (server, provider) = start().await;
    server.api().dropped_types = vec!["AAAA"];
    let asked = [
        "a.example.com 5 A 192.0.2.1",
        "a.example.org 5 A 192.0.2.1",
        "b.example.com 60 AAAA ::1",
        "a.example.com 60 A 192.0.2.2",
    ];
    let results = provider
        .adjust(&root_zone(), &claims(&asked))
        .await
        .unwrap();
    let expected = claims(&["a.example.com 10 A 192.0.2.1", asked[3]]);
    assert_eq!(
        [&results[0], &results[3]],
        [&Ok(expected[0].1.clone()), &Ok(expected[1].1.clone())]
    );
    assert!(
        results[1].as_ref().unwrap_err().contains("domain filter")
            && results[2].as_ref().unwrap_err().contains("drops")
    );
    assert!(
        provider
            .domain_filter()
            .await
            .unwrap()
            .unwrap()
            .matches(&name("x.example.com"))
    );
}

#[tokio::test]
async fn listings_are_read_as_go_reads_them_and_a_bad_one_is_not_an_empty_one() {
    let (server, _) = start().await;
    let proxy = FaultProxy::start(server.url()).await;
    let provider = connect(&proxy.url());
    assert_eq!(provider.read(&root_zone()).await.unwrap().sets, []);
    let listing = json!([
        {"DNSName": "A.Example.com.", "Targets": ["192.0.2.1"], "RecordType": "A", "RecordTTL": 60, "labels": null, "new": 1},
        {"dnsName": "a.example.com", "targets": ["192.0.2.2"], "recordType": "A", "providerSpecific": null},
        {"dnsName": "a.example.com", "targets": ["bare text"], "recordType": "TXT", "recordTTL": -1},
        {"dnsName": "a.example.com", "targets": null, "recordType": "MX"},
        null,
    ]);
    proxy.fail_all(Fault::Reply(200, listing.to_string()));
    let sets = stored_at(&provider, &root_zone(), "a.example.com").await;
    let lines = [
        "a.example.com 60 A 192.0.2.1, 192.0.2.2",
        "a.example.com 0 TXT \"bare text\"",
    ];
    assert_eq!(
        sets.iter().map(ToString::to_string).collect::<Vec<_>>(),
        lines
    );
    for (status, body) in [
        (200, ""),
        (200, "{}"),
        (200, "[{\"targets\": 1}]"),
        (204, ""),
        (400, "[]"),
        (500, "[]"),
    ] {
        proxy.fail_all(Fault::Reply(status, body.into()));
        assert_error(
            provider.read(&root_zone()).await,
            ErrorKind::Unavailable,
            "",
        );
    }
    proxy.fail_all(Fault::Reply(200, "[]".into()));
    assert_error(
        connect(&proxy.url()).read(&root_zone()).await,
        ErrorKind::Unavailable,
        "check its URL",
    );
}

#[tokio::test]
async fn errors_are_classed() {
    let (server, provider) = start().await;
    let guarded = Webhook::new(Config {
        egress: Egress::guarded([]),
        ..Config::new(server.url())
    })
    .unwrap();
    assert_fails_as(&guarded, &root_zone(), ErrorKind::Unavailable, "secret").await;
    assert_eq!(server.take_calls(), [""; 0]);
    let nobody = Port::reserve();
    assert_fails_as(
        &connect(&nobody.url()),
        &root_zone(),
        ErrorKind::Unavailable,
        "secret",
    )
    .await;
    provider.list_zones().await.unwrap();
    server.misbehave(|_| Some(Mishap::Throttle));
    assert_fails_as(&provider, &root_zone(), ErrorKind::Throttled, "secret").await;
    // A 500 is an outage, and no refusal, while reads fail as well.
    let proxy = FaultProxy::start(server.url()).await;
    let provider = connect(&proxy.url());
    server.misbehave(|_| None);
    provider.read(&root_zone()).await.unwrap();
    proxy.fail_all(Fault::Status(500));
    assert_fails_as(&provider, &root_zone(), ErrorKind::Unavailable, "secret").await;
}

/// As `external-dns` connects, to a webhook that has no domain filter.
async fn start_for_external_dns(zone: &str) -> (StandIn<api::Webhook>, Webhook) {
    let server = StandIn::<api::Webhook>::start().await;
    server.api().secret_zones = vec![zone.into()];
    let external_dns = Some(TxtRegistry::default());
    let config = Config {
        external_dns,
        ..config(server.url())
    };
    (server, Webhook::new(config).unwrap())
}

const OWNERSHIP: &str =
    "heritage=external-dns,external-dns/owner=east,external-dns/resource=crd/shop/web";

/// A new record, with its entry in the TXT registry.
fn registered(line: &str) -> ChangeGroup {
    let [group] = group([create(line)]);
    let at = TxtRegistry::default()
        .txt_name(&group.name, Some(set(line).rtype))
        .unwrap();
    ChangeGroup {
        mark: vec![create(&format!("{at} 300 TXT {OWNERSHIP}"))],
        ..group
    }
}

#[tokio::test]
async fn conforms_for_external_dns_with_and_without_bare_text() {
    for takes_bare_text in [true, false] {
        let (server, provider) = start_for_external_dns(ZONE).await;
        server.api().takes_bare_text = takes_bare_text;
        // The first refusal of a lone name shows that quotes are needed.
        apply(
            &provider,
            &root_zone(),
            [create("first.example.org 60 TXT text")],
        )
        .await
        .unwrap_err();
        apply(
            &provider,
            &root_zone(),
            [create("first.example.com 60 TXT text")],
        )
        .await
        .unwrap();
        let spelling = if takes_bare_text { "text" } else { "\"text\"" };
        assert_eq!(
            server.api().records(),
            [format!("first.example.com TXT {spelling}")]
        );
        Suite::new(&provider, root_zone())
            .in_domain(name(ZONE))
            .run()
            .await;
    }
}

#[tokio::test]
async fn records_are_worded_and_labelled_as_external_dns_would() {
    let (server, provider) = start_for_external_dns(ZONE).await;
    server.api().takes_bare_text = true;
    apply(
        &connect(server.url()),
        &root_zone(),
        [create("q.example.com 60 TXT old")],
    )
    .await
    .unwrap();
    let old = stored_at(&provider, &root_zone(), "q.example.com")
        .await
        .remove(0);
    apply(
        &provider,
        &root_zone(),
        [Change::Update {
            old,
            new: set("q.example.com 60 TXT new"),
        }],
    )
    .await
    .unwrap();
    apply(
        &provider,
        &root_zone(),
        [create(r#"two.example.com 60 TXT "a" "b""#)],
    )
    .await
    .unwrap();
    provider
        .apply(
            &root_zone(),
            &[registered("spf.example.com 60 TXT v=spf1 -all")],
            None,
        )
        .await
        .unwrap();
    let mark = format!("txt-spf.example.com TXT \"{OWNERSHIP}\"");
    let lines = [
        "q.example.com TXT \"new\"",
        "spf.example.com TXT v=spf1 -all",
        r#"two.example.com TXT "a" "b""#,
        &mark,
    ];
    assert_eq!(server.api().records(), lines);
    let last = server.api().changes.pop().unwrap();
    assert_eq!(
        last["create"][0]["labels"],
        json!({"owner": "east", "resource": "crd/shop/web"})
    );
}

#[tokio::test]
async fn an_apex_whose_mark_is_dropped_is_never_published_and_the_fix_works() {
    let (server, provider) = start_for_external_dns("example.co.uk").await;
    let mut batch = [
        registered("example.co.uk 60 A 192.0.2.1"),
        registered("www.example.co.uk 60 A 192.0.2.2"),
    ];
    assert_error(
        provider.apply(&root_zone(), &batch, None).await,
        ErrorKind::Stale,
        "--domain-filter",
    );
    assert_error(
        provider.apply(&root_zone(), &batch[..1], None).await,
        ErrorKind::Refused,
        "--domain-filter",
    );
    assert!(
        !json!(server.api().changes)
            .to_string()
            .contains("192.0.2.1")
    );
    assert!(
        server
            .api()
            .records()
            .contains(&"www.example.co.uk A 192.0.2.2".into())
    );

    // With the flag, there is a mark inside the zone as well.
    let writer = Writer::new("east", None);
    let apex = name("example.co.uk");
    let keys = [RecordType::A.into()].into();
    let mark = Mark {
        keys,
        ..Mark::new(writer, apex.clone())
    };
    let at = mark.writer.note_name(apex.as_str(), &apex).unwrap();
    batch[0].mark.push(Change::Create(RecordSet::new(
        at,
        RecordType::Txt,
        300,
        [mark.value()],
    )));
    provider
        .apply(&root_zone(), &batch[..1], None)
        .await
        .unwrap();
    assert!(
        server
            .api()
            .records()
            .contains(&"example.co.uk A 192.0.2.1".into())
    );
}

const CAA: &str = "shop.example.com 60 CAA 0 issue \"ca.example.net\"";

#[tokio::test]
async fn an_unusual_type_is_sent_only_once_it_is_seen_listed() {
    let (server, by_hand) = start().await;
    let provider = Webhook::new(Config::new(server.url())).unwrap();
    let asked = claims(&[CAA, "www.example.com 60 A 192.0.2.1"]);
    let results = provider.adjust(&root_zone(), &asked).await.unwrap();
    assert!(
        results[0]
            .as_ref()
            .unwrap_err()
            .contains("add one CAA record")
            && results[1].is_ok(),
        "{results:?}"
    );
    apply(&by_hand, &root_zone(), [create(&format!("other.{CAA}"))])
        .await
        .unwrap();
    provider.read(&root_zone()).await.unwrap();
    assert_eq!(
        provider.adjust(&root_zone(), &asked).await.unwrap()[0],
        Ok(asked[0].1.clone())
    );
}

#[tokio::test]
async fn a_set_that_is_stored_and_not_listed_is_taken_back_and_not_sent_again() {
    let (server, provider) = start().await;
    server.api().unlisted_types = vec!["CAA"];
    assert_error(
        provider.apply(&root_zone(), &[marked(CAA)], None).await,
        ErrorKind::Refused,
        "does not list it",
    );
    assert_eq!(server.api().records(), [""; 0]);
    server.take_calls();
    assert_error(
        provider.apply(&root_zone(), &[marked(CAA)], None).await,
        ErrorKind::Refused,
        "does not list it",
    );
    assert_eq!(server.take_calls(), [""; 0]);
}

#[tokio::test]
async fn a_set_that_cannot_be_taken_back_keeps_its_mark() {
    let (server, provider) = start().await;
    server.api().unlisted_types = vec!["CAA"];
    server.api().refuses_deletes = true;
    assert_error(
        provider.apply(&root_zone(), &[marked(CAA)], None).await,
        ErrorKind::Stale,
        "does not list it",
    );
    assert_eq!(server.api().records().len(), 2);
}

#[tokio::test]
async fn nothing_is_taken_back_on_the_word_of_an_empty_listing() {
    let (server, provider) = start().await;
    server.api().listing_limit = Some(0);
    for cause in ["--registry=noop", "the record exists"] {
        let outcome = provider
            .apply(
                &root_zone(),
                &[marked("www.example.com 60 A 192.0.2.1")],
                None,
            )
            .await;
        assert_error(outcome, ErrorKind::Refused, cause);
    }
    assert!(
        server
            .api()
            .changes
            .iter()
            .all(|change| !change.to_string().contains("192.0.2.1"))
    );
    server.api().listing_limit = None;
    assert_eq!(provider.read(&root_zone()).await.unwrap().sets.len(), 1);
}

#[tokio::test]
async fn a_listing_that_loses_records_is_doubted() {
    let (server, provider) = start().await;
    let groups: Vec<_> = (0..10)
        .map(|index| marked(&format!("n{index}.example.com 60 A 192.0.2.1")))
        .collect();
    provider.apply(&root_zone(), &groups, None).await.unwrap();
    let trusting = Webhook::new(Config {
        doubt: Duration::ZERO,
        ..config(server.url())
    })
    .unwrap();
    assert_eq!(trusting.read(&root_zone()).await.unwrap().sets.len(), 20);
    for limit in [0, 5] {
        server.api().listing_limit = Some(limit);
        assert_error(
            provider.read(&root_zone()).await,
            ErrorKind::Unavailable,
            "no longer lists",
        );
    }
    assert_eq!(trusting.read(&root_zone()).await.unwrap().sets.len(), 5);

    // A few may have been deleted by hand, which a second listing tells.
    server.api().listing_limit = Some(18);
    server.take_calls();
    assert_eq!(provider.read(&root_zone()).await.unwrap().sets.len(), 18);
    assert_eq!(server.take_calls(), ["GET /records"; 2]);
}
