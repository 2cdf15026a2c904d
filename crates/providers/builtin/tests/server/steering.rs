//! Answers by weight and by place.

use hickory_proto::rr::rdata::opt::{EdnsCode, EdnsOption};
use zonewright_conformance::{Suite, steered};
use zonewright_core::RecordType;
use zonewright_testkit::Scratch;
use zonewright_testkit::geo::{self, FRANCE, GERMANY, JAPAN, NOWHERE};

use super::*;

async fn start(sets: impl IntoIterator<Item = RecordSet>) -> Running {
    let builtin = Builtin::with_geography(Some(&geo::database(&Scratch::new()))).unwrap();
    let running = Running::on(
        builtin,
        "a A 192.0.2.1\nb A 192.0.2.2",
        "127.0.0.1:0",
        Limits::default(),
    )
    .await;
    running
        .apply(sets.into_iter().map(Change::Create))
        .await
        .unwrap();
    running
}

#[tokio::test]
async fn the_closest_place_answers_and_weights_split_it() {
    let branches = [
        "values:192.0.2.1;geo:DE;weight:1",
        "values:192.0.2.2,192.0.2.3;geo:EU;weight:80",
        "values:192.0.2.4;geo:EU;weight:20",
        "values:192.0.2.5;geo:default;weight:1",
    ];
    let running = start([steered("www.example.com", RecordType::A, 60, &branches)]).await;
    for (client, address) in [
        (GERMANY, "192.0.2.1"),
        (JAPAN, "192.0.2.5"),
        (NOWHERE, "192.0.2.5"),
    ] {
        assert_eq!(
            geo::answer(running.address(), "www.example.com", "A", client).await,
            address
        );
    }
    geo::assert_80_to_20(
        running.address(),
        "www.example.com",
        FRANCE,
        ["192.0.2.2 192.0.2.3", "192.0.2.4"],
    )
    .await;
    assert_eq!(
        running.ask("www.example.com", "A").await,
        "NoError | www.example.com. 60 A 192.0.2.5"
    );
    Suite::new(&running.builtin, running.zone.clone())
        .with_at_most(10)
        .without_checks(&["aliases"])
        .run()
        .await;
}

#[tokio::test]
async fn a_steered_cname_has_one_value_and_the_scope_says_what_the_answer_depends_on() {
    let branches = ["values:a.example.com;geo:EU", "values:b.example.com;geo:AS"];
    let alias = RecordSet {
        rtype: RecordType::Alias,
        ..set("alias CNAME www")
    };
    let running = start([
        steered("www.example.com", RecordType::Cname, 60, &branches),
        alias,
    ])
    .await;
    for (name, kind, client, answer) in [
        ("www.example.com", "A", JAPAN, "192.0.2.2 b.example.com."),
        ("www.example.com", "ANY", JAPAN, "b.example.com."),
        ("www.example.com", "CNAME", NOWHERE, "a.example.com."),
        ("alias.example.com", "A", JAPAN, "192.0.2.2"),
    ] {
        assert_eq!(
            geo::answer(running.address(), name, kind, client).await,
            answer
        );
    }
    for (name, scope) in [("www.example.com", 24), ("a.example.com", 0)] {
        let edns = geo::query(running.address(), name, "A", JAPAN)
            .await
            .edns
            .unwrap();
        let Some(EdnsOption::Subnet(subnet)) = edns.option(EdnsCode::Subnet) else {
            panic!("no subnet in {edns:?}")
        };
        assert_eq!(
            (subnet.addr().to_string(), subnet.scope_prefix()),
            ("198.18.2.0".into(), scope)
        );
    }
}

#[test]
fn a_file_that_is_no_database_is_named() {
    let files = Scratch::new();
    let error = Builtin::with_geography(Some(&files.write("places.csv", "a,b")))
        .err()
        .unwrap();
    assert!(error.to_string().contains("places.csv"), "{error}");
}
