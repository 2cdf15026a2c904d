#![allow(clippy::unwrap_used)]

mod lua;

use std::time::Duration;

use serde_json::json;
use zonewright_conformance::fixtures::{
    ZONE, apply, assert_error, create, delete, find_zone, group, name, set, stored_at, update,
};
use zonewright_conformance::{Suite, assert_fails_as};
use zonewright_core::{Change, Rdata, RecordSet, RecordType, Txt};
use zonewright_http::Egress;
use zonewright_powerdns::{Config, PowerDns};
use zonewright_provider::{Drift, ErrorKind, Provider, Soa, Zone, ZoneSettings};
use zonewright_testkit::{self as kit, Fault, FaultProxy};

const KEY: &str = kit::PowerDns::API_KEY;

async fn connect(url: String) -> (PowerDns, Zone) {
    let provider = PowerDns::new(Config::new(url, KEY)).unwrap();
    let zone = find_zone(&provider, ZONE).await;
    (provider, zone)
}

async fn on_both_back_ends(test: impl AsyncFn(kit::PowerDns, PowerDns, Zone)) {
    for builder in [kit::PowerDns::builder(), kit::PowerDns::builder().sqlite()] {
        let server = builder.zone(ZONE).start().await;
        let (provider, zone) = connect(server.url()).await;
        test(server, provider, zone).await;
    }
}

fn with_name_servers(names: &[&str]) -> ZoneSettings {
    ZoneSettings {
        name_servers: names.iter().map(|text| name(text)).collect(),
        ..ZoneSettings::default()
    }
}

#[tokio::test]
async fn conforms() {
    on_both_back_ends(async |server, provider, zone| {
        let others = [
            "geo.example.com. 60 LUA A \"pickrandom({'192.0.2.1'})\"",
            "old.example.com. 60 SPF \"v=spf1 -all\"",
            "old.example.com. 60 RP a.example.com. b.example.com.",
        ];
        server.put(&others).await;
        Suite::new(&provider, zone)
            .creating_zones_with(with_name_servers(&["ns1.example.net"]))
            .run()
            .await;
    })
    .await;
}

#[tokio::test]
async fn conforms_through_throttling_errors_and_lost_replies() {
    let server = kit::PowerDns::start(&[ZONE]).await;
    let proxy = FaultProxy::start(server.url()).await;
    let (provider, zone) = connect(proxy.url()).await;
    let mut random = fastrand::Rng::with_seed(7);
    proxy.inject(move |_| {
        [Fault::Status(500), Fault::RetryAfter(0), Fault::DropReply]
            .get(random.usize(..30))
            .cloned()
    });
    Suite::new(&provider, zone)
        .retrying_for(kit::DEADLINE)
        .with_at_most(50)
        .run()
        .await;
}

#[tokio::test]
async fn an_update_is_one_small_patch_whose_receipt_has_the_version() {
    let server = kit::PowerDns::start(&[ZONE]).await;
    server.put(&["www.example.com. 300 A 192.0.2.1"]).await;
    let proxy = FaultProxy::start(server.url()).await;
    let (provider, zone) = connect(proxy.url()).await;
    let seen = provider.read(&zone).await.unwrap().version;
    proxy.reset();
    let change = group([update(
        "www.example.com 300 A 192.0.2.1",
        "www.example.com 300 A 192.0.2.2",
    )]);
    let receipt = provider.apply(&zone, &change, seen.as_ref()).await.unwrap();
    assert!(
        matches!(&proxy.calls()[..], [call] if call.method == "PATCH" && call.bytes < 200),
        "{:?}",
        proxy.calls()
    );
    assert_eq!(receipt.version, provider.read(&zone).await.unwrap().version);
    assert_eq!(server.answers("www.example.com", "A").await, ["192.0.2.2"]);

    // Behind a proxy that drops the serial's header, the next probe decides.
    proxy.fail_next_write(Fault::Reply(204, String::new()));
    let assumed = provider
        .apply(&zone, &change, receipt.version.as_ref())
        .await
        .unwrap()
        .version
        .unwrap();
    server.put(&["www.example.com. 300 A 192.0.2.2"]).await;
    assert_eq!(provider.probe(&zone, &assumed).await.unwrap(), Drift::None);
    server.put(&["other.example.com. 300 A 192.0.2.3"]).await;
    assert_eq!(
        provider.probe(&zone, &assumed).await.unwrap(),
        Drift::Unknown
    );
}

#[tokio::test]
async fn a_serial_that_does_not_count_writes_proves_nothing() {
    let server = kit::PowerDns::start(&[]).await;
    for (apex, mode) in [(ZONE, ""), ("example.org", "EPOCH")] {
        let body = json!({"name": format!("{apex}."), "kind": "Native", "soa_edit_api": mode});
        server
            .call("POST", "/zones", Some(body))
            .await
            .result()
            .unwrap();
        let (provider, _) = connect(server.url()).await;
        let zone = find_zone(&provider, apex).await;
        let seen = provider.read(&zone).await.unwrap().version.unwrap();
        let receipt = provider
            .apply(
                &zone,
                &group([create(&format!("a.{apex} 60 A 192.0.2.1"))]),
                Some(&seen),
            )
            .await;
        assert_eq!(receipt.unwrap().version, None);
        assert_eq!(provider.probe(&zone, &seen).await.unwrap(), Drift::Unknown);
    }
}

#[tokio::test]
async fn disabled_records_and_comments_are_kept() {
    on_both_back_ends(async |server, provider, zone| {
        let records = json!([{"content": "192.0.2.1", "disabled": false}, {"content": "192.0.2.9", "disabled": true}]);
        let rrset =
            json!({"name": "a.example.com.", "type": "A", "ttl": 60, "changetype": "REPLACE", "records": records});
        server.call("PATCH", "/zones/example.com.", Some(json!({"rrsets": [rrset]}))).await.result().unwrap();
        let comment = json!([{"content": "keep", "account": "ops"}]);
        let rrset = json!({"name": "note.example.com.", "type": "A", "changetype": "REPLACE", "comments": comment});
        let has_comments =
            server.call("PATCH", "/zones/example.com.", Some(json!({"rrsets": [rrset]}))).await.status == 204;

        let a = "a.example.com";
        let note = "note.example.com";
        assert_eq!(stored_at(&provider, &zone, a).await, [set("a.example.com 60 A 192.0.2.1")]);
        assert_eq!(stored_at(&provider, &zone, note).await, []);
        assert_eq!(provider.read_names(&zone, &[name(note)]).await.unwrap(), []);
        apply(&provider, &zone, [update("a.example.com 60 A 192.0.2.1", "a.example.com 60 A 192.0.2.2")])
            .await
            .unwrap();
        assert_eq!(server.answers(a, "A").await, ["192.0.2.2"]);
        apply(&provider, &zone, [delete("a.example.com 60 A 192.0.2.2")]).await.unwrap();
        assert_eq!(server.records(ZONE).await, ["a.example.com. 60 A 192.0.2.9"]);
        assert!(server.answers(a, "A").await.is_empty());

        let valueless = [RecordSet::new(name(a), RecordType::A, 60, [])];
        assert_eq!(provider.read_names(&zone, &[name(a)]).await.unwrap(), valueless);
        assert_eq!(stored_at(&provider, &zone, a).await, valueless);
        apply(&provider, &zone, [create("a.example.com 60 A 192.0.2.9"), create("note.example.com 60 A 192.0.2.1")])
            .await
            .unwrap();
        assert_eq!(server.answers(a, "A").await, ["192.0.2.9"]);
        apply(&provider, &zone, [delete("a.example.com 60 A 192.0.2.9")]).await.unwrap();
        assert_eq!(server.records(ZONE).await, ["note.example.com. 60 A 192.0.2.1"]);
        assert_eq!(server.zone(ZONE).await.to_string().contains("keep"), has_comments);
    })
    .await;
}

#[tokio::test]
async fn values_are_spelled_as_the_server_insists() {
    on_both_back_ends(async |_server, provider, zone| {
        let mut wrong = Vec::new();
        for value in [
            "AAAA ::ffff:192.0.2.1",
            "AAAA ::192.0.2.1",
            "AAAA 64:ff9b::192.0.2.1",
            "AAAA ::",
            "MX 0 .",
            "SRV 0 0 0 .",
            "CAA 0 issue \";\"",
            "HTTPS 0 svc.example.net",
            "HTTPS 1 . mandatory=alpn,port alpn=h2 no-default-alpn port=1 ipv4hint=192.0.2.1,192.0.2.2",
            "HTTPS 1 . ech=AEX+DQBB",
            "SVCB 1 dns.example.net alpn=h2 dohpath=/q{?dns}",
            "SVCB 1 . key999=abc",
            r#"NAPTR 1 1 "u" "E2U+sip" "!^(.*)$!sip:\\1@example.net!" ."#,
        ] {
            let asked = set(&format!("v.example.com 60 {value}"));
            let outcome = apply(&provider, &zone, [Change::Create(asked.clone())]).await;
            if stored_at(&provider, &zone, "v.example.com").await != [asked.clone()] {
                wrong.push(format!("{value}: {outcome:?}"));
            }
            apply(&provider, &zone, [Change::Delete(asked)]).await.unwrap();
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    })
    .await;
}

#[tokio::test]
async fn what_would_harm_the_server_is_never_sent() {
    let server = kit::PowerDns::start(&[ZONE]).await;
    let secondary = json!({"name": "example.org.", "kind": "Slave"});
    server
        .call("POST", "/zones", Some(secondary))
        .await
        .result()
        .unwrap();
    let proxy = FaultProxy::start(server.url()).await;
    let (provider, zone) = connect(proxy.url()).await;
    let text = |sizes: &[usize]| {
        let values = sizes
            .iter()
            .map(|size| Rdata::Txt(Txt::new("x".repeat(*size))));
        Change::Create(RecordSet::new(
            name("big.example.com"),
            RecordType::Txt,
            60,
            values,
        ))
    };
    for (change, words) in [
        (text(&[70_000]), "a value is over"),
        (
            text(&[15_001, 15_002, 15_003, 15_004, 15_005]),
            "its values are over",
        ),
        (
            delete("example.com 3600 NS ns.example.net"),
            "cannot do without",
        ),
        (delete("a.example.org 60 A 192.0.2.1"), "outside the zone"),
    ] {
        assert_error(
            apply(&provider, &zone, [change]).await,
            ErrorKind::Refused,
            words,
        );
    }
    let copy = find_zone(&provider, "example.org").await;
    assert_error(
        apply(&provider, &copy, [create("a.example.org 60 A 192.0.2.1")]).await,
        ErrorKind::Unsupported,
        "primary",
    );
    assert_eq!(proxy.writes(), 0);
    apply(&provider, &zone, [text(&[15_001, 15_002, 15_003])])
        .await
        .unwrap();
}

#[tokio::test]
async fn a_name_that_a_child_zone_hides_is_refused_but_its_delegation_is_not() {
    let server = kit::PowerDns::start(&[ZONE, "eu.example.com"]).await;
    server
        .put(&["eu.example.com. 60 NS ns.eu.example.com."])
        .await;
    let (provider, zone) = connect(server.url()).await;
    let hidden = || {
        apply(
            &provider,
            &zone,
            [create("web.eu.example.com 60 A 192.0.2.1")],
        )
    };
    assert_error(
        hidden().await,
        ErrorKind::Refused,
        "eu.example.com on the same server hides",
    );
    for line in [
        "eu.example.com 60 NS ns.eu.example.com",
        "ns.eu.example.com 60 A 192.0.2.53",
    ] {
        apply(&provider, &zone, [create(line)]).await.unwrap();
    }
    server.delete_zone("eu.example.com").await;
    hidden().await.unwrap();
}

#[tokio::test]
async fn parallel_writes_to_sqlite_all_land() {
    let server = kit::PowerDns::builder().sqlite().zone(ZONE).start().await;
    let (provider, zone) = connect(server.url()).await;
    provider.read(&zone).await.unwrap();
    let writes = (0..50).map(|index| {
        apply(
            &provider,
            &zone,
            [create(&format!("n{index}.example.com 60 A 192.0.2.1"))],
        )
    });
    futures::future::try_join_all(writes).await.unwrap();
    assert_eq!(server.records(ZONE).await.len(), 50);
}

#[tokio::test]
async fn errors_are_classed() {
    let server = kit::PowerDns::start(&[ZONE]).await;
    server
        .put(&["c.example.com. 60 CNAME x.example.net."])
        .await;
    let proxy = FaultProxy::start(server.url()).await;
    let (provider, zone) = connect(format!("{}/api/v1/", proxy.url())).await;
    let alias = || [create("c.example.com 60 ALIAS y.example.net")];
    assert_error(
        apply(&provider, &zone, alias()).await,
        ErrorKind::Refused,
        "Conflicts with pre-existing RRset",
    );

    let missing = Zone {
        id: "gone.example.".into(),
        apex: name("gone.example"),
        private: false,
    };
    assert_fails_as(&provider, &missing, ErrorKind::NoSuchZone, KEY).await;
    for (config, kind) in [
        (
            Config::new(server.url(), "wrong-key"),
            ErrorKind::Credentials,
        ),
        (
            Config {
                server_id: "other".into(),
                ..Config::new(server.url(), KEY)
            },
            ErrorKind::Unavailable,
        ),
        (
            Config {
                egress: Egress::guarded([]),
                ..Config::new(server.url(), KEY)
            },
            ErrorKind::Unavailable,
        ),
    ] {
        assert_fails_as(&PowerDns::new(config).unwrap(), &zone, kind, "-key").await;
    }
    let empty = json!({"id": zone.id, "name": zone.id, "serial": 1, "kind": "Native"}).to_string();
    for fault in [
        Fault::Status(404),
        Fault::Status(302),
        Fault::Reply(200, empty),
        Fault::Reply(502, format!("bad {KEY}")),
    ] {
        proxy.fail_all(fault);
        assert_fails_as(&provider, &zone, ErrorKind::Unavailable, KEY).await;
    }
    proxy.fail_all(Fault::RetryAfter(7));
    let error = apply(&provider, &zone, alias()).await.unwrap_err();
    assert_eq!(
        (error.kind, error.retry_after),
        (ErrorKind::Throttled, Some(Duration::from_secs(7)))
    );
    server.stop();
    assert_fails_as(
        &PowerDns::new(Config::new(server.url(), KEY)).unwrap(),
        &zone,
        ErrorKind::Unavailable,
        KEY,
    )
    .await;
}

#[tokio::test]
async fn another_process_finishes_a_zone_wherever_its_making_stopped() {
    on_both_back_ends(async |server, heir, theirs| {
        let proxy = FaultProxy::start(server.url()).await;
        let settings = with_name_servers(&["ns1.example.net"]);
        let maker = PowerDns::new(Config::new(proxy.url(), KEY)).unwrap();
        for (apex, has_soa) in [("whole.example.org", true), ("hollow.example.org", false)] {
            proxy.fail_next_write(Fault::DropReply);
            maker
                .create_zone(&name(apex), &settings, "us")
                .await
                .unwrap_err();
            if !has_soa {
                server.remove(apex, "SOA").await;
                server.remove(apex, "NS").await;
            }
            let zone = heir.find_zones(&name(apex)).await.unwrap().remove(0);
            heir.finish_zone(&zone, &settings, "a rival").await.unwrap();
            assert_eq!(heir.describe_zone(&zone).await.unwrap().creator, None);

            heir.finish_zone(&zone, &settings, "us").await.unwrap();
            assert_eq!(
                heir.describe_zone(&zone).await.unwrap().creator.as_deref(),
                Some("us")
            );
            assert!(server.answers(apex, "SOA").await[0].starts_with("ns1.example.net. "));
            assert_eq!(server.answers(apex, "NS").await, ["ns1.example.net."]);
        }

        server.remove(theirs.apex.as_str(), "SOA").await;
        heir.finish_zone(&theirs, &settings, "us").await.unwrap();
        let error = heir
            .configure_zone(&theirs, &ZoneSettings::default())
            .await
            .unwrap_err();
        assert!(error.message.contains("no SOA record"), "{error}");
    })
    .await;
}

#[tokio::test]
async fn zones_get_their_settings_and_only_ours_a_creator() {
    on_both_back_ends(async |server, provider, zone| {
        let mut settings = with_name_servers(&["ns1.example.net", "ns2.example.net"]);
        assert_eq!(
            provider
                .create_zone(&zone.apex, &settings, "us")
                .await
                .unwrap(),
            zone
        );
        let details = provider.describe_zone(&zone).await.unwrap();
        assert_eq!(
            (details.creator, details.name_servers),
            (None, vec![name("ns.example.net")])
        );

        let new = provider
            .create_zone(&name("_new.example.org"), &settings, "us")
            .await
            .unwrap();
        provider
            .create_zone(&new.apex, &settings, "a rival")
            .await
            .unwrap();
        assert_eq!(
            provider
                .describe_zone(&new)
                .await
                .unwrap()
                .creator
                .as_deref(),
            Some("us")
        );
        assert!(
            server.answers("_new.example.org", "SOA").await[0].starts_with("ns1.example.net. ")
        );

        let mailbox = Some(name("first\\.last.example.net"));
        settings.soa = Some(Soa {
            mailbox,
            refresh: Some(11),
            negative_ttl: Some(44),
            ttl: Some(55),
            ..Soa::default()
        });
        settings.name_servers.remove(1);
        provider.configure_zone(&new, &settings).await.unwrap();
        let configured = provider.read(&new).await.unwrap();
        let soa = configured
            .sets
            .iter()
            .find(|set| set.rtype == RecordType::Soa)
            .unwrap()
            .to_string();
        assert!(
            soa.contains(" 55 SOA ns1.example.net. first\\046last.")
                && soa.ends_with(" 11 3600 604800 44"),
            "{soa}"
        );
        assert_eq!(
            server.answers("_new.example.org", "NS").await,
            ["ns1.example.net."]
        );
        provider.configure_zone(&new, &settings).await.unwrap();
        assert_eq!(
            provider.read(&new).await.unwrap().version,
            configured.version
        );
    })
    .await;
}

#[tokio::test]
async fn a_proxys_word_proves_neither_a_delete_nor_an_unsigned_zone() {
    let server = kit::PowerDns::builder().zone(ZONE).start().await;
    let proxy = FaultProxy::start(server.url()).await;
    let (provider, zone) = connect(proxy.url()).await;
    provider
        .configure_zone(
            &zone,
            &ZoneSettings {
                dnssec: Some(true),
                ..ZoneSettings::default()
            },
        )
        .await
        .unwrap();
    let ds = provider.describe_zone(&zone).await.unwrap().ds;
    assert_eq!(ds.len(), 1);
    let replace = |part: &'static str, body: serde_json::Value| {
        proxy.inject(move |call| {
            call.path
                .contains(part)
                .then(|| Fault::Reply(200, body.to_string()))
        });
    };
    replace(
        "rrsets=false",
        json!({"id": zone.id, "name": zone.id, "serial": 1, "kind": "Native"}),
    );
    assert_eq!(provider.describe_zone(&zone).await.unwrap().ds, ds);
    replace("cryptokeys", json!([{"active": true, "keytype": "csk"}]));
    assert_error(
        provider.describe_zone(&zone).await,
        ErrorKind::Unavailable,
        "no SHA-256 DS",
    );

    for fault in [
        Fault::Reply(200, "Please log in".into()),
        Fault::Status(404),
    ] {
        proxy.fail_writes(fault);
        assert_error(
            provider.delete_zone(&zone).await,
            ErrorKind::Unavailable,
            "",
        );
    }
    proxy.heal();
    provider.delete_zone(&zone).await.unwrap();
    assert_error(
        provider.delete_zone(&zone).await,
        ErrorKind::NoSuchZone,
        ZONE,
    );
}

#[tokio::test]
async fn a_write_that_hangs_holds_up_no_other() {
    let server = kit::PowerDns::start(&[ZONE]).await;
    let proxy = kit::FaultProxy::start(server.url()).await;
    let (provider, zone) = connect(proxy.url()).await;
    provider.read(&zone).await.unwrap();
    proxy.fail_next_write(kit::Fault::Delay(kit::DEADLINE));
    let meanwhile = async {
        kit::eventually_eq(
            "the first write is under way",
            || async { proxy.writes() },
            1,
        )
        .await;
        apply(
            &provider,
            &zone,
            [create("quick.example.com 60 A 192.0.2.2")],
        )
        .await
        .unwrap();
    };
    tokio::select! {
    outcome = apply(&provider, &zone, [create("slow.example.com 60 A 192.0.2.1")]) => panic!("{outcome:?}"),
    () = meanwhile => {}
    }
}

#[tokio::test]
async fn an_empty_caa_value_is_never_sent() {
    let server = kit::PowerDns::start(&[ZONE]).await;
    let (provider, zone) = connect(server.url()).await;
    let empty =
        zonewright_core::Rdata::from_stored(zonewright_core::RecordType::Caa, "0 iodef \"\"");
    let caa =
        zonewright_core::RecordSet::new(name(ZONE), zonewright_core::RecordType::Caa, 60, [empty]);
    assert_error(
        apply(&provider, &zone, [zonewright_core::Change::Create(caa)]).await,
        ErrorKind::Refused,
        "empty",
    );
}

#[tokio::test]
async fn a_name_that_goes_without_a_new_serial_is_noticed() {
    let server = kit::PowerDns::start(&[ZONE]).await;
    server.put(&["www.example.com. 60 A 192.0.2.1"]).await;
    let (provider, zone) = connect(server.url()).await;
    provider.read(&zone).await.unwrap();
    server.remove("www.example.com", "A").await;
    let (other, _) = connect(server.url()).await;
    let current = other.read(&zone).await.unwrap().version.unwrap();
    let mut drifts = Vec::new();
    for _ in 0..6 {
        drifts.push(provider.probe(&zone, &current).await.unwrap());
    }
    assert!(drifts.contains(&zonewright_provider::Drift::Unknown));
}
