//! Steering on PowerDNS, proved by queries.

use zonewright_conformance::{Suite, steered};
use zonewright_http::Egress;
use zonewright_powerdns::{Config, LuaOptions, PowerDns};
use zonewright_provider::{Receipt, Result};
use zonewright_testkit::geo::{self, FRANCE, GERMANY, JAPAN, NOWHERE};
use zonewright_testkit::{self as kit, Endpoint, Port, Scratch, eventually_eq};

use super::*;

const WWW: &str = "www.example.com";
const SPLIT: [&str; 2] = [
    "values:192.0.2.1,192.0.2.2;weight:80",
    "values:192.0.2.3;weight:20",
];

struct Rig {
    server: kit::PowerDns,
    provider: PowerDns,
    zone: Zone,
    _files: Scratch,
}

impl Rig {
    async fn start(setting: &str) -> Self {
        let files = Scratch::new();
        let builder = kit::PowerDns::builder()
            .setting(geo::powerdns_settings(&files))
            .setting(setting);
        let server = builder.zone(ZONE).start().await;
        let checks = Some(Egress::guarded(["127.0.0.0/30".parse().unwrap()]));
        let lua = LuaOptions {
            geo_ip: true,
            checks,
        };
        let provider = PowerDns::new(Config {
            lua,
            ..Config::new(server.url(), kit::PowerDns::API_KEY)
        })
        .unwrap();
        Self {
            zone: find_zone(&provider, ZONE).await,
            server,
            provider,
            _files: files,
        }
    }

    async fn stored(&self, rtype: RecordType) -> Option<RecordSet> {
        stored_at(&self.provider, &self.zone, WWW)
            .await
            .into_iter()
            .find(|set| set.rtype == rtype)
    }

    /// Makes these the branches of the set, or with none deletes it.
    async fn steer(&self, rtype: RecordType, branches: &[&str]) -> Result<Receipt> {
        let new = (!branches.is_empty()).then(|| steered(WWW, rtype, 60, branches));
        apply(
            &self.provider,
            &self.zone,
            [Change::between(self.stored(rtype).await, new).unwrap()],
        )
        .await
    }

    async fn answer(&self, client: geo::Network) -> String {
        geo::answer(self.server.dns_address(), WWW, "A", client).await
    }
}

#[tokio::test]
async fn weights_and_places_decide_the_answers() {
    let rig = Rig::start("").await;
    let address = rig.server.dns_address();
    rig.steer(RecordType::A, &SPLIT).await.unwrap();
    geo::assert_80_to_20(address, WWW, NOWHERE, ["192.0.2.1 192.0.2.2", "192.0.2.3"]).await;

    let places = [
        "values:192.0.2.1;geo:DE",
        "values:192.0.2.2;geo:EU",
        "values:192.0.2.3;geo:default",
    ];
    rig.steer(RecordType::A, &places).await.unwrap();
    for (client, last) in [(GERMANY, 1), (FRANCE, 2), (JAPAN, 3), (NOWHERE, 3)] {
        assert_eq!(rig.answer(client).await, format!("192.0.2.{last}"));
    }
    rig.steer(RecordType::A, &places[..2]).await.unwrap();
    assert_eq!(rig.answer(JAPAN).await, "192.0.2.1 192.0.2.2");

    // Far more code than one string holds.
    let many: Vec<_> = (100..140)
        .map(|last| format!("values:192.0.2.{last};weight:1"))
        .collect();
    rig.steer(
        RecordType::A,
        &many.iter().map(String::as_str).collect::<Vec<_>>(),
    )
    .await
    .unwrap();
    let answers = geo::spread(address, WWW, "A", NOWHERE, 200).await;
    assert!(
        answers.len() > 20
            && answers
                .keys()
                .all(|answer| answer.len() == "192.0.2.100".len()),
        "{answers:?}"
    );

    rig.steer(RecordType::A, &[]).await.unwrap();
    rig.steer(
        RecordType::Cname,
        &["values:a.example.net;geo:EU", "values:b.example.net;geo:AS"],
    )
    .await
    .unwrap();
    assert_eq!(
        [rig.answer(FRANCE).await, rig.answer(JAPAN).await],
        ["a.example.net.", "b.example.net."]
    );
    rig.steer(RecordType::Cname, &[]).await.unwrap();
    Suite::new(&rig.provider, rig.zone.clone())
        .with_at_most(10)
        .run()
        .await;
}

#[tokio::test]
async fn others_values_stay_and_edits_to_ours_show() {
    let rig = Rig::start("").await;
    let theirs = r#"www.example.com. 900 LUA TXT "'theirs'""#;
    rig.server.put(&[theirs]).await;
    let foreign = rig.stored(RecordType::Lua).await;
    rig.steer(RecordType::A, &SPLIT).await.unwrap();
    let wanted = Some(steered(WWW, RecordType::A, 60, &SPLIT));
    assert_eq!(
        (
            &rig.stored(RecordType::A).await,
            rig.stored(RecordType::Lua).await
        ),
        (&wanted, foreign)
    );

    let lines = rig.server.records(ZONE).await;
    let edited: Vec<_> = lines
        .iter()
        .map(|line| line.replace("'192.0.2.3'", "'192.0.2.9'"))
        .collect();
    for edit in [edited, vec!["www.example.com. 60 A 192.0.2.1".into()]] {
        rig.server.put(&edit).await;
        assert_ne!(rig.stored(RecordType::A).await, wanted);
        rig.steer(RecordType::A, &SPLIT).await.unwrap();
        assert_eq!(rig.server.records(ZONE).await, lines);
    }
    rig.steer(RecordType::A, &[]).await.unwrap();
    assert_eq!(rig.server.records(ZONE).await, [theirs]);

    for (watch, words) in [
        ("http://a.example:80/'..1..'", "LUA record"),
        ("tcp:1)", "cannot be read"),
    ] {
        let branch = format!("values:127.0.0.1;priority:0;watch:{watch}");
        assert_error(
            rig.steer(RecordType::A, &[&branch]).await,
            ErrorKind::Refused,
            words,
        );
    }
    let unlisted = ["values:127.0.0.9;priority:0;watch:tcp:80"];
    assert_error(
        rig.steer(RecordType::A, &unlisted).await,
        ErrorKind::Refused,
        "--allow-egress",
    );
    assert_eq!(rig.server.records(ZONE).await, [theirs]);
}

#[tokio::test]
async fn a_server_without_lua_keeps_its_plain_record() {
    let rig = Rig::start("enable-lua-records=no").await;
    rig.server.put(&["www.example.com. 60 A 192.0.2.1"]).await;
    assert_error(
        rig.steer(RecordType::A, &SPLIT).await,
        ErrorKind::Refused,
        "enable-lua-records=yes",
    );
    assert_eq!(rig.answer(NOWHERE).await, "192.0.2.1");
}

#[tokio::test]
async fn the_server_fails_over_by_itself() {
    let rig = Rig::start("lua-health-checks-interval=1").await;
    let port = Port::reserve();
    let active = Endpoint::start(2, &port, None).await;
    let standby = Endpoint::start(1, &port, None).await;
    let branches = [
        format!(
            "values:127.0.0.2;priority:0;watch:http://{WWW}:{}/healthz",
            port.number()
        ),
        format!("values:127.0.0.1;priority:1;watch:tcp:{}", port.number()),
    ];
    rig.steer(RecordType::A, &[&branches[0], &branches[1]])
        .await
        .unwrap();
    eventually_eq("the active one serves", || rig.answer(NOWHERE), active.ip()).await;
    active.answer_with(Some(503));
    eventually_eq("the standby serves", || rig.answer(NOWHERE), standby.ip()).await;
    drop(standby);
    eventually_eq(
        "with none up, all serve",
        || rig.answer(NOWHERE),
        "127.0.0.1 127.0.0.2",
    )
    .await;
    active.answer_with(Some(200));
    eventually_eq(
        "the active one is back",
        || rig.answer(NOWHERE),
        active.ip(),
    )
    .await;
}
