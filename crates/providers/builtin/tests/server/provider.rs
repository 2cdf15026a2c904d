use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use zonewright_conformance::Suite;
use zonewright_core::{Change, RecordType};
use zonewright_provider::{ErrorKind, Provider, Soa, ZoneSettings};
use zonewright_testkit::dns;

use crate::{Running, add_zone, apply, name, set};

#[tokio::test]
async fn it_conforms() {
    let running = Running::with("").await;
    // The suite's aliases point there.
    add_zone(&running.builtin, "example.net", "").await;
    Suite::new(&running.builtin, running.zone.clone())
        .run()
        .await;
}

#[tokio::test]
async fn a_zone_fails_until_it_is_opened_and_is_refused_once_deleted() {
    let running =
        Running::with("sub NS ns.sub\nsub DS 1 13 1 0123456789012345678901234567890123456789")
            .await;
    let child = add_zone(&running.builtin, "sub.example.com", "www A 192.0.2.1").await;
    assert_eq!(running.ask("www.sub.example.com", "A").await, "ServFail");
    assert_eq!(running.ask("absent.sub.example.com", "A").await, "ServFail");
    running.builtin.open_zone(&child);
    assert_eq!(
        running.ask("www.sub.example.com", "A").await,
        "NoError | www.sub.example.com. 300 A 192.0.2.1"
    );
    assert_eq!(running.ask("absent.sub.example.com", "A").await, "NXDomain");
    assert!(
        running.ask("sub.example.com", "DS").await.contains(" DS "),
        "the parent answers for the DS"
    );
    running.builtin.delete_zone(&running.zone).await.unwrap();
    assert_eq!(running.ask("example.com", "SOA").await, "Refused");
}

#[tokio::test]
async fn the_serial_rises_with_each_change_and_only_then() {
    let running = Running::with("").await;
    let soa = async || {
        let sets = running
            .builtin
            .read_names(&running.zone, &[name("example.com")])
            .await
            .unwrap();
        sets.into_iter()
            .find(|set| set.rtype == RecordType::Soa)
            .unwrap()
            .values[0]
            .fields()
            .to_vec()
    };
    let first = soa().await;
    running
        .apply([Change::Create(set("a A 192.0.2.1"))])
        .await
        .unwrap();
    let second = soa().await;
    let settings = ZoneSettings {
        name_servers: vec![name("b.example.net"), name("a.example.net")],
        soa: Some(Soa {
            negative_ttl: Some(5),
            ..Soa::default()
        }),
        ..ZoneSettings::default()
    };
    running
        .builtin
        .configure_zone(&running.zone, &settings)
        .await
        .unwrap();
    let third = soa().await;
    assert!(first[2] < second[2] && second[2] < third[2]);
    assert_eq!(
        (third[0].name(), third[6].number()),
        (Some(&name("b.example.net")), Some(5))
    );
    for same in [settings, ZoneSettings::default()] {
        running
            .builtin
            .configure_zone(&running.zone, &same)
            .await
            .unwrap();
    }
    running.apply([]).await.unwrap();
    assert_eq!(soa().await, third);
}

#[tokio::test]
async fn an_empty_name_exists_as_long_as_one_below_it_does() {
    let running = Running::with("a.b.c A 192.0.2.1\nx.c A 192.0.2.1").await;
    running
        .apply([Change::Delete(set("a.b.c A 192.0.2.1"))])
        .await
        .unwrap();
    assert_eq!(
        [
            running.ask("b.c.example.com", "A").await,
            running.ask("c.example.com", "A").await
        ],
        ["NXDomain", "NoError"]
    );
    running
        .apply([Change::Delete(set("x.c A 192.0.2.1"))])
        .await
        .unwrap();
    assert_eq!(running.ask("c.example.com", "A").await, "NXDomain");
}

#[tokio::test]
async fn an_alias_follows_its_target_through_our_own_zones_only() {
    let running = Running::with("").await;
    let other = add_zone(
        &running.builtin,
        "example.org",
        "lb 20 CNAME real\nreal A 192.0.2.7",
    )
    .await;
    running
        .apply([Change::Create(set("@ ALIAS lb.example.org."))])
        .await
        .unwrap();
    assert_eq!(running.ask("example.com", "A").await, "ServFail");
    running.builtin.open_zone(&other);
    assert_eq!(
        running.ask("example.com", "A").await,
        "NoError | example.com. 20 A 192.0.2.7"
    );
    assert_eq!(running.ask("example.com", "AAAA").await, "NoError");

    let [old, new] = ["lb 20 CNAME real", "lb CNAME lb.example.net."]
        .map(|line| crate::sets_in("example.org", line).remove(0));
    apply(&running.builtin, &other, [Change::Update { old, new }])
        .await
        .unwrap();
    assert_eq!(running.ask("example.com", "A").await, "ServFail");
}

#[tokio::test]
async fn a_batch_with_something_unanswerable_is_refused_whole() {
    let running = Running::with("www A 192.0.2.1\naway CNAME lb.example.net.").await;
    let before = running.builtin.read(&running.zone).await.unwrap();
    for (record, reason) in [
        (
            "a ALIAS lb.example.net.",
            "never recurses, so it cannot look up lb.example.net",
        ),
        (
            "a ALIAS away",
            "never recurses, so it cannot look up lb.example.net",
        ),
        ("a ALIAS a", "in a circle"),
        (
            "www ALIAS fine.deep",
            "cannot share its name with addresses",
        ),
        ("www CNAME away", "a CNAME cannot share its name with A"),
        ("@ CNAME www", "a CNAME cannot share its name with NS, SOA"),
        ("* NS ns.example.net.", "a wildcard cannot have NS"),
        (
            "$GENERATE 1-2500 a AAAA 2001:db8::$",
            "would not fit in an answer",
        ),
    ] {
        let error = running
            .apply(
                ["fine.deep A 192.0.2.2", record]
                    .map(set)
                    .map(Change::Create),
            )
            .await
            .unwrap_err();
        assert!(
            error.kind == ErrorKind::Refused && error.message.contains(reason),
            "{record}: {error:?}"
        );
    }
    let after = running.builtin.read(&running.zone).await.unwrap();
    assert_eq!(
        (after.version, after.sets.len()),
        (before.version, before.sets.len())
    );
    assert_eq!(running.ask("deep.example.com", "A").await, "NXDomain");
}

#[tokio::test(flavor = "multi_thread")]
async fn no_query_sees_half_a_change() {
    let states = [
        ["www CNAME blue", "blue A 192.0.2.1"],
        ["www CNAME green", "green A 192.0.2.2"],
    ];
    let running = Arc::new(Running::with(&states[0].join("\n")).await);
    let done = Arc::new(AtomicBool::new(false));
    let writer = running.clone();
    let is_done = done.clone();
    let changing = tokio::spawn(async move {
        let [mut now, mut next] = states.map(|state| state.map(set));
        while !is_done.load(Ordering::Relaxed) {
            let [old, gone] = now.clone();
            let [new, come] = next.clone();
            writer
                .apply([
                    Change::Delete(gone),
                    Change::Update { old, new },
                    Change::Create(come),
                ])
                .await
                .unwrap();
            std::mem::swap(&mut now, &mut next);
            tokio::task::yield_now().await;
        }
    });
    let mut seen = std::collections::BTreeSet::new();
    let mut asked = 0;
    while asked < 1000 || seen.len() < 2 {
        let answers = dns::lines(
            &dns::query(running.address(), "www.example.com", "A")
                .await
                .unwrap()
                .answers,
        );
        assert_eq!(answers.len(), 2, "{answers:?}");
        assert!(!changing.is_finished());
        seen.insert(answers);
        asked += 1;
    }
    done.store(true, Ordering::Relaxed);
    changing.await.unwrap();
}
