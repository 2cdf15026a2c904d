#![allow(clippy::unwrap_used)]

use std::net::SocketAddr;

use zonewright_conformance::fixtures::{
    ZONE, apply, assert_error, create, delete, group, name, set, stored_at, update,
};
use zonewright_conformance::{Suite, assert_fails_as};
use zonewright_core::{Change, Rdata, RecordSet, RecordType};
use zonewright_http::{Egress, TlsOptions};
use zonewright_provider::{Drift, ErrorKind, Provider, Step, Version, Zone};
use zonewright_rfc2136::{Balancing, Config, Rfc2136, Server, TsigKey};
use zonewright_testkit::{self as kit, Bind, TcpProxy};

fn server(address: SocketAddr) -> Server {
    Server {
        host: address.ip().to_string(),
        port: address.port(),
    }
}

fn key(key: &kit::TsigKey) -> Option<TsigKey> {
    Some(TsigKey::new(&key.name, &key.algorithm, &key.secret.as_str().into()).unwrap())
}

fn config(bind: &Bind) -> Config {
    Config {
        zones: vec![name(ZONE)],
        ..Config::new(vec![server(bind.dns_address())], key(bind.key()))
    }
}

fn zone(apex: &str) -> Zone {
    Zone {
        id: format!("{apex}."),
        apex: name(apex),
        private: false,
    }
}

fn connect(config: Config) -> (Rfc2136, Zone) {
    (Rfc2136::new(config).unwrap(), zone(ZONE))
}

#[tokio::test]
async fn conforms() {
    let bind = Bind::start(&[ZONE]).await;
    bind.put(&[
        "odd\\032name.example.com. 60 LOC 52 22 23 N 4 53 32 E 2m",
        "x.example.com. 60 TYPE999 \\# 1 00",
    ])
    .await;
    let (provider, zone) = connect(Config {
        min_ttl: 30,
        ..config(&bind)
    });
    Suite::new(&provider, zone).run().await;
}

#[tokio::test]
async fn conforms_without_transfers() {
    let bind = Bind::builder()
        .zone_with(
            ZONE,
            "allow-update { key test-key; }; allow-transfer { none; };",
        )
        .start()
        .await;
    let (provider, zone) = connect(config(&bind));
    assert_error(
        provider.read(&zone).await,
        ErrorKind::Credentials,
        "allow-transfer",
    );
    let (provider, zone) = connect(Config {
        transfers: false,
        ..config(&bind)
    });
    Suite::new(&provider, zone).with_at_most(200).run().await;
}

#[tokio::test]
async fn without_transfers_a_taken_name_is_seen_once_it_is_wanted() {
    let bind = Bind::start(&[ZONE]).await;
    bind.put(&[
        "taken.example.com. 60 MX 1 mx.example.net.",
        "*.example.com. 60 A 192.0.2.9",
    ])
    .await;
    let (provider, zone) = connect(Config {
        transfers: false,
        ..config(&bind)
    });
    assert_eq!(stored_at(&provider, &zone, "taken.example.com").await, []);
    let changes = [
        create("taken.example.com 60 CNAME x.example.net"),
        create("free.example.com 60 A 192.0.2.1"),
    ];
    assert_error(
        apply(&provider, &zone, changes).await,
        ErrorKind::Stale,
        "changed",
    );
    assert_eq!(
        stored_at(&provider, &zone, "taken.example.com").await,
        [set("taken.example.com 60 MX 1 mx.example.net")]
    );
    assert_eq!(stored_at(&provider, &zone, "free.example.com").await, []);
    bind.remove("taken.example.com", "MX").await;
    assert_eq!(stored_at(&provider, &zone, "taken.example.com").await, []);
}

#[tokio::test]
async fn every_algorithm_signs_updates_and_long_transfers() {
    let keys = ["sha1", "sha224", "sha256", "sha384", "sha512"]
        .map(|hash| kit::TsigKey::new(hash, &format!("hmac-{hash}")));
    let builder = keys
        .iter()
        .cloned()
        .fold(Bind::builder(), kit::BindBuilder::key);
    let bind = builder
        .options("transfer-message-size 512;")
        .zone(ZONE)
        .start()
        .await;
    bind.put(&Vec::from_iter(
        (0..200).map(|index| format!("n{index}.example.com. 60 A 192.0.2.1")),
    ))
    .await;
    for (count, signer) in (203..).zip(&keys) {
        let (provider, zone) = connect(Config {
            key: key(signer),
            ..config(&bind)
        });
        apply(
            &provider,
            &zone,
            [create(&format!(
                "{}.example.com 60 A 192.0.2.1",
                signer.name
            ))],
        )
        .await
        .unwrap();
        assert_eq!(provider.read(&zone).await.unwrap().sets.len(), count);
    }
}

#[tokio::test]
async fn probes_give_steps_until_the_server_has_none() {
    let bind = Bind::builder()
        .options("max-ixfr-ratio unlimited;")
        .zone(ZONE)
        .start()
        .await;
    let (provider, zone) = connect(config(&bind));
    let start = provider.read(&zone).await.unwrap().version.unwrap();
    let receipt = provider
        .apply(
            &zone,
            &group([create("a.example.com 60 A 192.0.2.1")]),
            Some(&start),
        )
        .await
        .unwrap();
    let seen = receipt.version.unwrap();
    bind.put(&["a.example.com. 60 A 192.0.2.2"]).await;
    bind.put(&["b.example.com. 60 CNAME a.example.com."]).await;
    let Drift::Steps(mut steps, version) = provider.probe(&zone, &seen).await.unwrap() else {
        panic!("no steps")
    };
    steps.retain(|(Step::Added(set) | Step::Removed(set))| set.rtype != RecordType::Soa);
    let added = [
        "a.example.com 60 A 192.0.2.2",
        "b.example.com 60 CNAME a.example.com",
    ]
    .map(set)
    .map(Step::Added);
    assert_eq!(
        steps,
        [
            &[Step::Removed(set("a.example.com 60 A 192.0.2.1"))][..],
            &added
        ]
        .concat()
    );
    assert_eq!(Some(version), provider.read(&zone).await.unwrap().version);
    for too_old_or_ahead in ["0:0", "0:1000"] {
        assert_eq!(
            provider
                .probe(&zone, &Version(too_old_or_ahead.into()))
                .await
                .unwrap(),
            Drift::Unknown
        );
    }
}

#[tokio::test]
async fn nothing_is_dropped_in_silence() {
    let bind = Bind::start(&[ZONE]).await;
    bind.put(&[
        "a.example.com. 60 A 192.0.2.1",
        "a.example.com. 60 TXT \"theirs\"",
    ])
    .await;
    let (provider, zone) = connect(config(&bind));
    let before = bind.records(ZONE).await;
    let mark = create("mark.example.com 60 TXT ours");
    let cname = |owner: &str| create(&format!("{owner} 60 CNAME x.example.net"));
    for (changes, kind) in [
        (
            vec![
                delete("a.example.com 60 A 192.0.2.1"),
                cname("a.example.com"),
            ],
            ErrorKind::Stale,
        ),
        (vec![cname(ZONE)], ErrorKind::Refused),
        (
            vec![
                cname("b.example.com"),
                create("b.example.com 60 TXT beside"),
            ],
            ErrorKind::Refused,
        ),
        (
            vec![create("*.example.com 60 NS ns.example.net")],
            ErrorKind::Refused,
        ),
    ] {
        assert_error(
            apply(&provider, &zone, [changes, vec![mark.clone()]].concat()).await,
            kind,
            "",
        );
        assert_eq!(bind.records(ZONE).await, before);
    }
    apply(
        &provider,
        &zone,
        [update(
            "example.com 3600 NS ns.example.net",
            "example.com 60 NS new.example.net",
        )],
    )
    .await
    .unwrap();
    assert_eq!(
        provider.describe_zone(&zone).await.unwrap().name_servers,
        [name("new.example.net")]
    );
}

#[tokio::test]
async fn errors_are_classed() {
    let builder = Bind::builder()
        .zone(ZONE)
        .zone_with("static.example", "allow-transfer { any; };");
    let bind = builder
        .zone_with("open.example", "allow-update { localhost; };")
        .start()
        .await;
    let (provider, home) = connect(config(&bind));
    let many = |count: u16| {
        Vec::from_iter((0..count).map(|index| format!("2001:db8::{index}"))).join(" | ")
    };
    let huge = Vec::from_iter(
        (0..2000).map(|index| create(&format!("n{index}.example.com 60 A 192.0.2.1"))),
    );
    for (changes, words) in [
        (
            vec![create("a_b.example.com 60 A 192.0.2.1")],
            "check-names",
        ),
        (
            vec![create(&format!("a.example.com 60 AAAA {}", many(101)))],
            "more records",
        ),
        (huge, "65,535 bytes"),
    ] {
        assert_error(
            apply(&provider, &home, changes).await,
            ErrorKind::Refused,
            words,
        );
    }
    let refused = apply(
        &provider,
        &zone("static.example"),
        [create("a.static.example 60 A 192.0.2.1")],
    )
    .await;
    assert_error(refused, ErrorKind::Credentials, "update-policy");
    for missing in ["gone.example", "sub.example.com"] {
        assert_fails_as(
            &provider,
            &zone(missing),
            ErrorKind::NoSuchZone,
            &bind.key().secret,
        )
        .await;
        assert_eq!(provider.find_zones(&name(missing)).await.unwrap(), []);
    }
    for wrong in [
        kit::TsigKey::new("test-key", "hmac-sha256"),
        kit::TsigKey::new("unknown", "hmac-sha256"),
    ] {
        let (provider, _) = connect(Config {
            key: key(&wrong),
            ..config(&bind)
        });
        assert_fails_as(&provider, &home, ErrorKind::Credentials, &wrong.secret).await;
        let (zoneless, _) = connect(Config {
            zones: Vec::new(),
            key: key(&wrong),
            ..config(&bind)
        });
        assert_error(
            zoneless.list_zones().await,
            ErrorKind::Credentials,
            "TSIG key",
        );
    }
    assert_eq!(
        connect(Config {
            zones: Vec::new(),
            ..config(&bind)
        })
        .0
        .list_zones()
        .await,
        Ok(Vec::new())
    );
    let (unsigned, _) = connect(Config {
        key: None,
        ..config(&bind)
    });
    assert_fails_as(&unsigned, &home, ErrorKind::Credentials, &bind.key().secret).await;
    apply(
        &unsigned,
        &zone("open.example"),
        [create("a.open.example 60 A 192.0.2.1")],
    )
    .await
    .unwrap();
    let (guarded, _) = connect(Config {
        egress: Egress::guarded([]),
        ..config(&bind)
    });
    assert_error(
        guarded.read(&home).await,
        ErrorKind::Unavailable,
        "--allow-egress",
    );
    bind.stop();
    assert_fails_as(&provider, &home, ErrorKind::Unavailable, &bind.key().secret).await;
}

#[tokio::test]
async fn a_signed_zone_is_read_without_its_signatures() {
    let rights =
        "allow-update { key test-key; }; allow-transfer { key test-key; }; dnssec-policy default;";
    let bind = Bind::builder().zone_with(ZONE, rights).start().await;
    let (provider, zone) = connect(config(&bind));
    apply(&provider, &zone, [create("a.example.com 60 A 192.0.2.1")])
        .await
        .unwrap();
    kit::until(
        "a signature",
        || bind.records(ZONE),
        |lines| lines.iter().any(|line| line.contains(" RRSIG A ")),
    )
    .await;
    let cname = "a.example.com 60 CNAME x.example.net";
    apply(
        &provider,
        &zone,
        [delete("a.example.com 60 A 192.0.2.1"), create(cname)],
    )
    .await
    .unwrap();
    assert_eq!(
        stored_at(&provider, &zone, "a.example.com").await,
        [set(cname)]
    );
}

#[tokio::test]
async fn another_server_takes_over() {
    let bind = Bind::start(&[ZONE]).await;
    let first = TcpProxy::start(bind.dns_address()).await;
    let second = TcpProxy::start(bind.dns_address()).await;
    let (provider, zone) = connect(Config {
        servers: vec![server(first.address()), server(second.address())],
        ..config(&bind)
    });
    let seen = provider.read(&zone).await.unwrap().version.unwrap();
    first.cut();
    apply(&provider, &zone, [create("a.example.com 60 A 192.0.2.1")])
        .await
        .unwrap();
    assert_eq!(
        provider.probe(&zone, &seen).await.unwrap(),
        Drift::Unknown,
        "serials of two servers were compared"
    );
    second.cut();
    assert_error(
        provider.read(&zone).await,
        ErrorKind::Unavailable,
        &first.address().to_string(),
    );
    first.restore();
    assert_eq!(stored_at(&provider, &zone, "a.example.com").await.len(), 1);
}

#[tokio::test]
async fn round_robin_takes_turns() {
    let open = || {
        Bind::builder()
            .zone_with(
                ZONE,
                "allow-update { localhost; }; allow-transfer { any; };",
            )
            .start()
    };
    let binds = [open().await, open().await];
    let servers = binds
        .iter()
        .map(|bind| server(bind.dns_address()))
        .collect();
    let (provider, zone) = connect(Config {
        balancing: Balancing::RoundRobin,
        ..Config::new(servers, None)
    });
    for index in 0..4 {
        apply(
            &provider,
            &zone,
            [create(&format!("n{index}.example.com 60 A 192.0.2.1"))],
        )
        .await
        .unwrap();
    }
    assert_eq!(
        [
            binds[0].records(ZONE).await.len(),
            binds[1].records(ZONE).await.len()
        ],
        [2, 2]
    );
}

#[tokio::test]
async fn tls_checks_the_certificate() {
    let bind = Bind::builder().tls().zone(ZONE).start().await;
    let over_tls = |tls| {
        connect(Config {
            servers: vec![server(bind.tls_address())],
            tls: Some(tls),
            ..config(&bind)
        })
    };
    let (provider, zone) = over_tls(TlsOptions {
        ca: Some(bind.certificates().ca_pem()),
        ..TlsOptions::default()
    });
    apply(&provider, &zone, [create("a.example.com 60 A 192.0.2.1")])
        .await
        .unwrap();
    assert_eq!(stored_at(&provider, &zone, "a.example.com").await.len(), 1);
    assert_error(
        over_tls(TlsOptions::default()).0.read(&zone).await,
        ErrorKind::Unavailable,
        "certificate",
    );
    over_tls(TlsOptions {
        skip_verify: true,
        ..TlsOptions::default()
    })
    .0
    .read(&zone)
    .await
    .unwrap();
}

/// The names' sets without transfers, which must be those that a transfer shows.
async fn assert_read_as_transferred(bind: &Bind, provider: &Rfc2136, labels: &[&str]) {
    let (transferring, zone) = connect(config(bind));
    let names: Vec<_> = labels
        .iter()
        .map(|labels| name(&format!("{labels}.{ZONE}")))
        .collect();
    let mut expected = transferring.read(&zone).await.unwrap().sets;
    expected.retain(|set| names.contains(&set.name));
    let mut found = provider.read_names(&zone, &names).await.unwrap();
    found.sort();
    assert_eq!(found, expected);
}

#[tokio::test]
async fn without_transfers_names_read_as_they_are_stored() {
    let bind = Bind::start(&[ZONE]).await;
    let records = [
        "*.example.com. 60 A 192.0.2.9",
        "many.example.com. 60 A 192.0.2.1",
        "many.example.com. 60 AAAA 2001:db8::1",
        "many.example.com. 60 HINFO \"a\" \"b\"",
        "many.example.com. 60 TYPE999 \\# 1 00",
        "alias.example.com. 60 CNAME many.example.com.",
        "*.wild.example.com. 60 CNAME many.example.com.",
        "moved.example.com. 60 DNAME example.net.",
        "x.hollow.example.com. 60 TXT \"below\"",
        "ns.cut.example.com. 70 A 192.0.2.53",
        "cut.example.com. 80 NS ns.cut.example.com.",
        &format!("cut.example.com. 90 DS 1 13 2 {}", "AB".repeat(32)),
    ];
    bind.put(&records).await;
    let (provider, _) = connect(Config {
        transfers: false,
        ..config(&bind)
    });
    let used = ["*", "many", "alias", "*.wild", "moved", "cut", "ns.cut"];
    let empty = ["free", "x.wild", "x.moved", "hollow", "x.cut"];
    assert_read_as_transferred(&bind, &provider, &[&used[..], &empty].concat()).await;
}

#[tokio::test]
async fn without_transfers_a_child_zone_on_the_server_does_not_speak_for_its_parent() {
    let bind = Bind::start(&[ZONE, "sub.example.com"]).await;
    bind.put(&[
        "sub.example.com. 60 A 192.0.2.1",
        "www.sub.example.com. 60 A 192.0.2.1",
    ])
    .await;
    let (provider, zone) = connect(Config {
        transfers: false,
        ..config(&bind)
    });
    assert_read_as_transferred(&bind, &provider, &["sub", "www.sub"]).await;
    apply(
        &provider,
        &zone,
        [create("sub.example.com 77 NS other.example.net")],
    )
    .await
    .unwrap();
    assert_read_as_transferred(&bind, &provider, &["sub", "www.sub"]).await;

    // After a restart, no query gives the parent's values.
    let (provider, _) = connect(Config {
        transfers: false,
        ..config(&bind)
    });
    let [old] = provider
        .read_names(&zone, &[name("sub.example.com")])
        .await
        .unwrap()
        .try_into()
        .unwrap();
    assert!(
        old.rtype == RecordType::Ns && matches!(old.values[0], Rdata::Opaque(_)),
        "{old}"
    );
    let new = RecordSet {
        ttl: 60,
        ..old.clone()
    };
    assert_error(
        apply(&provider, &zone, [Change::Update { old, new }]).await,
        ErrorKind::Refused,
        "turn transfers on",
    );
}

#[tokio::test]
async fn without_transfers_a_name_that_was_empty_is_seen_to_come_and_go() {
    let bind = Bind::start(&[ZONE]).await;
    let (provider, zone) = connect(Config {
        transfers: false,
        ..config(&bind)
    });
    let names: Vec<_> = (0..500)
        .map(|index| name(&format!("n{index}.example.com")))
        .collect();
    let before = provider.read(&zone).await.unwrap().version;
    assert_eq!(provider.read_names(&zone, &names).await.unwrap(), []);
    assert_eq!(
        provider.read(&zone).await.unwrap().version,
        before,
        "a read changed the zone"
    );
    for _ in 0..2 {
        bind.put(&[
            "n321.example.com. 60 A 192.0.2.1",
            "unasked.example.com. 60 A 192.0.2.1",
        ])
        .await;
        assert_eq!(
            stored_at(&provider, &zone, "n321.example.com").await,
            [set("n321.example.com 60 A 192.0.2.1")]
        );
        assert_eq!(stored_at(&provider, &zone, "unasked.example.com").await, []);
        bind.remove("n321.example.com", "A").await;
        assert_eq!(stored_at(&provider, &zone, "n321.example.com").await, []);
    }
}

#[tokio::test]
async fn an_update_that_one_server_left_unanswered_stays_in_doubt() {
    let bind = Bind::start(&[ZONE]).await;
    let mute = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let servers = vec![
        server(mute.local_addr().unwrap()),
        server(bind.dns_address()),
    ];
    let (provider, zone) = connect(Config {
        servers,
        ..config(&bind)
    });
    let hang_up = async { drop(mute.accept().await) };
    let (outcome, ()) = tokio::join!(
        apply(&provider, &zone, [create("a_b.example.com 60 A 192.0.2.1")]),
        hang_up
    );
    assert_error(outcome, ErrorKind::Unavailable, "check-names");
}

#[tokio::test]
async fn conforms_on_knot() {
    let knot = kit::Knot::start(ZONE, &[]).await;
    let (provider, zone) = connect(Config {
        zones: vec![name(ZONE)],
        ..Config::new(vec![server(knot.dns_address())], key(knot.key()))
    });
    Suite::new(&provider, zone).with_at_most(500).run().await;
}

#[tokio::test]
async fn the_documented_least_rights_suffice_and_refuse_only_what_they_exclude() {
    let page = include_str!("../../../../docs/reference/providers/rfc2136.md");
    let settings = |server: &str| {
        let row = page
            .lines()
            .find(|line| line.starts_with(&format!("| {server} |")))
            .unwrap();
        row.split('`').skip(1).step_by(2).collect::<Vec<_>>()
    };
    let marked = |line| zonewright_core::ChangeGroup {
        mark: vec![create("m._zw.example.com 60 TXT mark")],
        ..zonewright_conformance::fixtures::marked(line)
    };
    let bind = Bind::builder()
        .zone_with(ZONE, &settings("BIND")[0].replace("zonewright", "test-key"))
        .start()
        .await;
    let knot = kit::Knot::start(ZONE, &settings("Knot")[2..]).await;
    for (address, tsig) in [
        (bind.dns_address(), bind.key()),
        (knot.dns_address(), knot.key()),
    ] {
        let (provider, zone) = connect(Config::new(vec![server(address)], key(tsig)));
        for line in [
            "www.example.com 60 A 192.0.2.1",
            "mail.apps.example.com 60 MX 1 mx.example.net",
        ] {
            let group = marked(line);
            assert_error(
                provider.apply(&zone, &[group], None).await,
                ErrorKind::Refused,
                "grant",
            );
        }
        let group = marked("web.apps.example.com 60 A 192.0.2.1");
        provider.apply(&zone, &[group], None).await.unwrap();
        assert_eq!(provider.read(&zone).await.unwrap().sets.len(), 4);
    }
}

#[tokio::test]
async fn an_update_that_a_secondary_forwards_is_answered_rightly() {
    let shared = kit::TsigKey::new("shared", "hmac-sha256");
    let primary = Bind::builder().key(shared.clone()).zone(ZONE).start().await;
    let forwarding = format!(
        "type secondary; primaries {{ 127.0.0.1 port {} key shared; }}; allow-update-forwarding {{ any; }};",
        primary.dns_address().port()
    );
    let front = Bind::builder()
        .key(shared.clone())
        .zone_with(ZONE, &forwarding)
        .start()
        .await;
    let (provider, zone) = connect(Config::new(vec![server(front.dns_address())], key(&shared)));
    apply(&provider, &zone, [create("web.example.com 60 A 192.0.2.1")])
        .await
        .unwrap();
    kit::dns::wait_for(
        primary.dns_address(),
        "web.example.com",
        "A",
        &["192.0.2.1"],
    )
    .await;
}
