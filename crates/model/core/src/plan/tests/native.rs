use super::{WEB, reasons};
use crate::Reason::*;
use crate::fixtures::*;
use crate::plan::PreRead;
use crate::{Change, DesiredRecords, NativeRules, Rules};

fn zone(lines: &[&str]) -> Bench {
    Bench::new(native("dns/z", "z.test"), lines)
}

fn taking_over(owner: &str) -> Rules {
    Rules::Native(NativeRules {
        take_over_from: vec![owner.into()],
        ..NativeRules::default()
    })
}

#[test]
fn a_name_comes_and_goes_with_its_mark() {
    let mut zone = zone(&["z.test 300 MX 10 mx.example.net."]);
    assert_eq!(
        reasons(zone.sync("z.test", &[asks("a/web", "z.test", "A 192.0.2.1")])),
        [Programmed]
    );
    assert_eq!(zone.marks(), 1);
    assert!(zone.plan(&name("z.test"), &[]).removes_name);
    zone.sync("z.test", &[]);
    assert_eq!(
        (zone.lines(), zone.marks()),
        (vec!["z.test 300 MX 10 mx.example.net.".to_owned()], 0)
    );
}

#[test]
fn a_new_address_needs_no_read_and_brings_its_mark_unless_the_provider_checks() {
    let mut zone = zone(&[]);
    zone.sync(WEB, &[asks("a/web", WEB, "A 192.0.2.1")]);
    for (compare_and_swap, marks) in [(false, 1), (true, 0)] {
        zone.capabilities.compare_and_swap = compare_and_swap;
        let plan = zone.plan(&name(WEB), &[asks("a/web", WEB, "A 192.0.2.2")]);
        assert_eq!(
            (
                plan.group.records.len(),
                plan.group.mark.len(),
                plan.pre_read
            ),
            (1, marks, PreRead::None)
        );
    }
}

#[test]
fn a_lost_record_comes_back_with_its_mark_even_if_the_provider_checks() {
    let mut zone = zone(&[]);
    let asked = [asks("a/web", WEB, "A 192.0.2.1")];
    zone.capabilities.compare_and_swap = true;
    zone.sync(WEB, &asked);
    zone.mirror.replace(&name(WEB), Vec::new());
    let group = zone.plan(&name(WEB), &asked).group;
    assert_eq!((group.records.len(), group.mark.len()), (1, 1));
}

#[test]
fn the_holder_keeps_a_name_and_else_the_oldest_wins() {
    let young = DesiredRecords {
        created: 2,
        ..asks("a/young", WEB, "A 192.0.2.1")
    };
    let both = [
        young.clone(),
        DesiredRecords {
            created: 1,
            ..asks("b/old", WEB, "A 192.0.2.2")
        },
    ];
    assert_eq!(reasons(zone(&[]).sync(WEB, &both)), [Conflict, Programmed]);
    let mut zone = zone(&[]);
    zone.sync(WEB, &[young]);
    let outcomes = zone.sync(WEB, &both);
    assert!(
        outcomes[1].message.contains("Ingress a/young"),
        "{outcomes:?}"
    );
    assert_eq!(reasons(zone.sync(WEB, &both[1..])), [Programmed]);
    assert_eq!(zone.lines(), ["web.z.test 300 A 192.0.2.2"]);
}

#[test]
fn one_namespace_merges_addresses_but_not_cnames() {
    let mut zone = zone(&[]);
    zone.sync(
        WEB,
        &[
            asks("a/x", WEB, "A 192.0.2.1"),
            asks("a/y", WEB, "A 192.0.2.2"),
        ],
    );
    assert_eq!(zone.lines(), ["web.z.test 300 A 192.0.2.1, 192.0.2.2"]);
    let cnames = [
        asks("a/x", WEB, "CNAME one.example"),
        asks("a/y", WEB, "CNAME two.example"),
    ];
    assert_eq!(reasons(zone.sync(WEB, &cnames)), [Programmed, Conflict]);
    assert_eq!(zone.lines(), ["web.z.test 300 CNAME one.example."]);
}

#[test]
fn a_hold_keeps_its_share_and_its_name() {
    let mut zone = zone(&[]);
    zone.sync(
        WEB,
        &[
            asks("a/x", WEB, "A 192.0.2.1"),
            asks("a/y", WEB, "A 192.0.2.2"),
        ],
    );
    let before = zone.lines();
    assert_eq!(
        reasons(zone.sync(
            WEB,
            &[asks("a/x", WEB, "A 192.0.2.1"), asks("a/y", WEB, "hold")]
        )),
        [Programmed, Stale]
    );
    assert_eq!(
        reasons(zone.sync(
            WEB,
            &[asks("a/x", WEB, "typo"), asks("b/z", WEB, "A 192.0.2.9")]
        )),
        [Stale, Conflict]
    );
    assert_eq!(zone.lines(), before);
}

#[test]
fn a_hold_with_nothing_published_says_what_it_waits_for() {
    assert_eq!(
        reasons(zone(&[]).sync(WEB, &[asks("a/x", WEB, "hold"), asks("a/y", WEB, "typo")])),
        [Pending, Invalid]
    );
}

#[test]
fn a_strangers_hold_does_not_keep_a_name() {
    let mut zone = zone(&[]);
    zone.sync(WEB, &[asks("a/x", WEB, "A 192.0.2.1")]);
    zone.sync(WEB, &[asks("b/y", WEB, "hold")]);
    assert_eq!(zone.mirror.name_count(), 0);
}

#[test]
fn what_is_in_the_way_is_named_and_left_alone() {
    for (line, wanted, reason, named) in [
        (
            "web.z.test 300 CNAME shop.example.",
            "ALIAS lb.example",
            Conflict,
            "CNAME",
        ),
        (
            "web.z.test 300 MX 10 mx.example.",
            "CNAME lb.example",
            Conflict,
            "MX",
        ),
        (
            "web.z.test 300 A 192.0.2.9",
            "A 192.0.2.1",
            Conflict,
            "adopt",
        ),
        (
            "web.z.test 300 A 192.0.2.9",
            "AAAA 2001:db8::1",
            Conflict,
            "192.0.2.9",
        ),
        (
            "web.z.test 300 LUA A \"pickrandom({})\"",
            "A 192.0.2.1",
            Conflict,
            "LUA",
        ),
        (
            "web.z.test 300 NS ns.example.",
            "A 192.0.2.1",
            Delegated,
            "ns.example",
        ),
        (
            "z.test 300 DNAME other.example.",
            "A 192.0.2.1",
            Delegated,
            "DNAME",
        ),
    ] {
        let mut zone = zone(&[line]);
        let outcome = zone.sync(WEB, &[asks("a/web", WEB, wanted)]).remove(0);
        assert!(
            outcome.reason == reason && outcome.message.contains(named),
            "{line}: {outcome:?}"
        );
        assert_eq!((zone.lines(), zone.marks()), (vec![line.to_owned()], 0));
    }
}

#[test]
fn glue_may_lie_below_a_delegation() {
    let mut zone = zone(&["eu.z.test 300 NS ns.eu.z.test."]);
    assert_eq!(
        reasons(zone.sync(
            "ns.eu.z.test",
            &[asks("a/ns", "ns.eu.z.test", "A 192.0.2.1")]
        )),
        [Programmed]
    );
    assert_eq!(
        reasons(zone.sync("x.eu.z.test", &[asks("a/x", "x.eu.z.test", "A 192.0.2.1")])),
        [Delegated]
    );
}

#[test]
fn a_blocked_switch_of_type_keeps_the_old_record() {
    let mut zone = zone(&["web.z.test 300 MX 10 mx.example."]);
    zone.sync(WEB, &[asks("a/web", WEB, "A 192.0.2.1")]);
    assert_eq!(
        reasons(zone.sync(WEB, &[asks("a/web", WEB, "CNAME lb.example")])),
        [Conflict]
    );
    assert!(
        zone.lines()
            .contains(&"web.z.test 300 A 192.0.2.1".to_owned())
    );
}

#[test]
fn a_switch_of_type_deletes_first() {
    let mut zone = zone(&[]);
    zone.sync(WEB, &[asks("a/web", WEB, "CNAME lb.example")]);
    let plan = zone.plan(&name(WEB), &[asks("a/web", WEB, "A 192.0.2.1")]);
    assert!(matches!(
        plan.group.records[..],
        [Change::Delete(_), Change::Create(_)]
    ));
}

#[test]
fn a_cname_at_the_apex_becomes_an_alias_or_is_unsupported() {
    let desired = [asks("a/web", "z.test", "CNAME lb.example")];
    let mut zone = zone(&["z.test 300 NS ns.example."]);
    let mut plain = zone.clone();
    zone.sync("z.test", &desired);
    assert_eq!(zone.lines()[0], "z.test 300 ALIAS lb.example.");
    plain.capabilities.alias = crate::AliasSupport::None;
    assert_eq!(reasons(plain.sync("z.test", &desired)), [Unsupported]);
}

#[test]
fn authored_records_that_cannot_be_are_invalid() {
    for text in [
        "CNAME a.example; TXT \"x\"",
        "CNAME a.example, b.example",
        "CNAME web.z.test",
    ] {
        assert_eq!(
            reasons(zone(&[]).sync(
                WEB,
                &[DesiredRecords {
                    authored: true,
                    ..asks("a/r", WEB, text)
                }]
            )),
            [Invalid],
            "{text}"
        );
    }
}

#[test]
fn adoption_takes_only_what_nobody_owns() {
    let adopter = [DesiredRecords {
        adopt: true,
        ..asks("a/web", WEB, "A 192.0.2.1")
    }];
    let mut free = zone(&["web.z.test 60 A 192.0.2.9"]);
    assert_eq!(free.plan(&name(WEB), &adopter).pre_read, PreRead::Zone);
    assert_eq!(reasons(free.sync(WEB, &adopter)), [Programmed]);
    let mut other = Bench {
        config: native("dns/other", "z.test"),
        ..free
    };
    assert_eq!(reasons(other.sync(WEB, &adopter)), [Conflict]);
    other.sync(WEB, &[]);
    assert_eq!(other.lines(), ["web.z.test 300 A 192.0.2.1"]);
}

#[test]
fn a_takeover_has_no_gap_and_leaves_what_is_not_wanted() {
    let mut old = zone(&[]);
    old.config.writer = crate::ownership::Writer::new("west", None);
    old.sync(
        WEB,
        &[asks(
            "a/web",
            WEB,
            "A 192.0.2.1; AAAA 2001:db8::1; MX 10 mx.example",
        )],
    );
    let mut new = Bench {
        config: native("dns/z", "z.test"),
        ..old.clone()
    };
    new.config.rules = taking_over("west");
    assert!(new.plan(&name(WEB), &[]).group.is_empty());
    new.sync(WEB, &[asks("a/web", WEB, "A 192.0.2.1")]);
    assert_eq!(
        new.lines(),
        [
            "web.z.test 300 A 192.0.2.1",
            "web.z.test 300 MX 10 mx.example."
        ]
    );
    old.mirror = new.mirror;
    old.sync(WEB, &[]);
    assert_eq!(
        (old.lines(), old.marks()),
        (vec!["web.z.test 300 A 192.0.2.1".to_owned()], 1)
    );
}

#[test]
fn external_dns_records_are_taken_over_with_their_ownership_record() {
    let mut zone = zone(&[
        "web.z.test 300 A 192.0.2.1",
        "a-web.z.test 300 TXT \"heritage=external-dns,external-dns/owner=old\"",
    ]);
    let desired = [DesiredRecords {
        adopt: true,
        ..asks("a/web", WEB, "A 192.0.2.1")
    }];
    assert!(
        zone.sync(WEB, &desired)[0]
            .message
            .contains("owner \"old\"")
    );
    zone.config.rules = taking_over("old");
    assert!(zone.plan(&name(WEB), &desired).group.records.is_empty());
    zone.sync(WEB, &desired);
    assert_eq!(
        (zone.lines(), zone.marks()),
        (vec!["web.z.test 300 A 192.0.2.1".to_owned()], 1)
    );
}

#[test]
fn of_two_writers_that_raced_one_gives_way() {
    let objects = [
        [asks("a/web", WEB, "A 192.0.2.1")],
        [asks("a/web", WEB, "A 192.0.2.2")],
    ];
    let mut zones = [zone(&[]), Bench::new(native("dns/other", "z.test"), &[])];
    let groups = [0, 1].map(|side| zones[side].plan(&name(WEB), &objects[side]).group);
    let mut mirror = crate::Mirror::default();
    for change in groups.iter().flat_map(|group| group.in_order()) {
        mirror.apply(change);
    }
    let mut outcomes = Vec::new();
    for side in [0, 1, 0, 1] {
        zones[side].mirror = mirror;
        outcomes.push(zones[side].sync(WEB, &objects[side])[0].reason);
        mirror = zones[side].mirror.clone();
    }
    outcomes[2..].sort();
    assert_eq!(
        (&outcomes[2..], zones[1].marks()),
        (&[Programmed, Conflict][..], 1)
    );
}
