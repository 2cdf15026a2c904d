use super::{WEB, reasons};
use crate::Reason::*;
use crate::fixtures::*;
use crate::ownership::Affix;
use crate::{DesiredRecords, ObjectRef, Policy, RecordType};

fn zone(lines: &[&str]) -> Bench {
    Bench::new(external_dns(|_| {}), lines)
}

fn txt(at: &str, owner: &str, object: &str) -> String {
    format!(
        "{at} 300 TXT \
         \"heritage=external-dns,external-dns/owner={owner},external-dns/resource=ingress/\
         {object}\""
    )
}

fn service(text: &str) -> DesiredRecords {
    DesiredRecords {
        object: ObjectRef::new(&SERVICE, "a", "web"),
        ..asks("a/web", WEB, text)
    }
}

#[test]
fn one_source_merges_across_namespaces_under_the_first_label() {
    let mut zone = zone(&[]);
    zone.sync(
        WEB,
        &[
            asks("b/web", WEB, "A 192.0.2.2"),
            asks("a/web", WEB, "A 192.0.2.1"),
        ],
    );
    assert_eq!(
        zone.lines(),
        [
            txt("a-web.z.test", "east", "a/web"),
            "web.z.test 300 A 192.0.2.1, 192.0.2.2".into()
        ]
    );
    assert_eq!(zone.marks(), 0);
}

#[test]
fn sources_compete_and_the_holder_or_else_the_least_wins() {
    let both = [service("A 192.0.2.10"), asks("a/web", WEB, "A 192.0.2.9")];
    assert_eq!(reasons(zone(&[]).sync(WEB, &both)), [Conflict, Programmed]);
    let mut zone = zone(&[]);
    zone.sync(WEB, &both[..1]);
    assert_eq!(reasons(zone.sync(WEB, &both)), [Programmed, Conflict]);
    assert_eq!(
        reasons(zone.sync(WEB, &[service("hold"), both[1].clone()])),
        [Stale, Conflict]
    );
}

#[test]
fn sources_that_agree_share_their_outcome() {
    let both = [service("A 192.0.2.1"), asks("a/web", WEB, "A 192.0.2.1")];
    assert_eq!(
        reasons(zone(&[]).sync(WEB, &both)),
        [Programmed, Programmed]
    );
    assert_eq!(
        reasons(zone(&["web.z.test 300 A 192.0.2.9"]).sync(WEB, &both)),
        [Conflict, Conflict]
    );
}

#[test]
fn a_cname_gives_way_to_any_other_type() {
    let mut zone = zone(&[]);
    zone.sync(WEB, &[service("CNAME lb.example")]);
    assert_eq!(
        reasons(zone.sync(
            WEB,
            &[
                service("CNAME lb.example"),
                asks("a/web", WEB, "A 192.0.2.1")
            ]
        )),
        [Conflict, Programmed]
    );
    assert_eq!(
        zone.lines(),
        [
            txt("a-web.z.test", "east", "a/web"),
            "web.z.test 300 A 192.0.2.1".into()
        ]
    );
}

#[test]
fn neither_an_unset_ttl_nor_a_new_label_causes_a_write() {
    let zone = zone(&[
        "web.z.test 60 A 192.0.2.1",
        &txt("a-web.z.test", "east", "a/earlier"),
    ]);
    assert!(
        zone.plan(&name(WEB), &[asks("a/web", WEB, "A 192.0.2.1")])
            .group
            .is_empty()
    );
}

#[test]
fn our_mark_stands_in_where_the_format_has_no_room() {
    let long = format!("{}.z.test", "x".repeat(63));
    for (host, lines) in [
        ("z.test", &[][..]),
        ("*.z.test", &[]),
        (&long, &[]),
        (WEB, &["a-web.z.test 300 CNAME x.example."]),
    ] {
        let mut zone = zone(lines);
        zone.sync(host, &[asks("a/web", host, "A 192.0.2.1")]);
        assert_eq!(
            (zone.lines().len(), zone.marks()),
            (lines.len() + 1, 1),
            "{host}"
        );
        zone.sync(host, &[]);
        assert_eq!(zone.mirror.name_count(), lines.len(), "{host}");
    }
}

#[test]
fn an_old_record_gains_its_new_one_and_both_go_with_the_name() {
    let shared = txt(WEB, "east", "a/web").replace("TXT ", "TXT \"a=first\", ");
    let mut zone = zone(&["web.z.test 300 A 192.0.2.1", &shared]);
    zone.sync(WEB, &[asks("a/web", WEB, "A 192.0.2.1")]);
    assert_eq!(zone.lines()[0], txt("a-web.z.test", "east", "a/web"));
    zone.sync(WEB, &[]);
    assert_eq!(zone.lines(), ["web.z.test 300 TXT \"a=first\""]);
}

#[test]
fn an_old_record_makes_way_for_a_cname() {
    let mut zone = zone(&["web.z.test 300 A 192.0.2.1", &txt(WEB, "east", "a/web")]);
    zone.sync(WEB, &[asks("a/web", WEB, "CNAME lb.example")]);
    assert_eq!(
        zone.lines(),
        [
            txt("cname-web.z.test", "east", "a/web"),
            "web.z.test 300 CNAME lb.example.".into()
        ]
    );
}

#[test]
fn an_apex_with_an_old_record_is_not_rewritten() {
    let zone = zone(&["z.test 300 A 192.0.2.1", &txt("z.test", "east", "a/web")]);
    assert!(
        zone.plan(&name("z.test"), &[asks("a/web", "z.test", "A 192.0.2.1")])
            .group
            .is_empty()
    );
}

#[test]
fn without_zones_the_record_of_an_apex_is_written_only_where_a_zone_above_shows() {
    for (host, neighbour, is_written) in [
        ("z.test", "y.test", false),
        ("app.z.test", "www.app.z.test", false),
        ("app.z.test", "www.z.test", true),
    ] {
        let config = external_dns(|rules| rules.likely_apexes = vec![name(host)]);
        let config = crate::ZoneConfig {
            apex: crate::Name::root(),
            ..config
        };
        let mut zone = Bench::new(config, &[&format!("{neighbour} 300 A 192.0.2.9")]);
        assert_eq!(
            reasons(zone.sync(host, &[asks("a/web", host, "A 192.0.2.1")])),
            [Programmed]
        );
        let has_record = zone.mirror.has(&format!("a-{host}"), RecordType::Txt);
        assert_eq!(
            (has_record, zone.marks()),
            (is_written, 1),
            "{host} beside {neighbour}"
        );
    }
}

#[test]
fn the_old_record_of_a_b_does_not_own_b() {
    let mut zone = zone(&[
        "a-b.z.test 300 A 192.0.2.1",
        &txt("a-b.z.test", "east", "a/web"),
        "b.z.test 300 A 192.0.2.9",
    ]);
    zone.sync("b.z.test", &[]);
    zone.sync("a-b.z.test", &[asks("a/web", "a-b.z.test", "A 192.0.2.2")]);
    zone.sync("a-b.z.test", &[]);
    zone.sync("b.z.test", &[]);
    assert_eq!(
        (zone.lines(), zone.marks()),
        (vec!["b.z.test 300 A 192.0.2.9".to_owned()], 0)
    );
}

#[test]
fn policies_keep_what_they_may_not_change() {
    let stored = [
        "web.z.test 300 A 192.0.2.1",
        &txt("a-web.z.test", "east", "a/web"),
    ];
    for (policy, wanted) in [
        (Policy::UpsertOnly, "CNAME lb.example"),
        (Policy::CreateOnly, "A 192.0.2.2"),
    ] {
        let mut zone = Bench::new(external_dns(|rules| rules.policy = policy), &stored);
        assert_eq!(
            reasons(zone.sync(WEB, &[asks("a/web", WEB, wanted)])),
            [Stale]
        );
        zone.sync(WEB, &[]);
        assert_eq!(zone.lines(), [stored[1], stored[0]]);
    }
}

#[test]
fn unmanaged_types_are_neither_written_nor_deleted() {
    let mut zone = zone(&[
        "web.z.test 300 MX 10 mx.example.",
        &txt("mx-web.z.test", "east", "a/web"),
    ]);
    let before = zone.lines();
    assert_eq!(
        reasons(zone.sync(WEB, &[asks("a/web", WEB, "MX 20 new.example")])),
        [NotApplicable]
    );
    assert_eq!(zone.lines(), before);
}

#[test]
fn migration_takes_only_wanted_names_and_then_rests() {
    let config = external_dns(|rules| rules.migrate_from = Some("west".into()));
    let mut zone = Bench::new(
        config,
        &[
            "web.z.test 300 A 192.0.2.1",
            &txt("a-web.z.test", "west", "a/web"),
        ],
    );
    assert!(zone.plan(&name(WEB), &[]).group.is_empty());
    zone.sync(WEB, &[asks("a/web", WEB, "A 192.0.2.1")]);
    assert_eq!(zone.lines()[0], txt("a-web.z.test", "east", "a/web"));
}

#[test]
fn another_owners_leftover_is_a_conflict() {
    let mut zone = zone(&[&txt("a-web.z.test", "west", "a/web")]);
    assert_eq!(
        reasons(zone.sync(WEB, &[asks("a/web", WEB, "A 192.0.2.1")])),
        [Conflict]
    );
    assert_eq!(zone.lines().len(), 1);
}

#[test]
fn without_a_registry_all_in_scope_is_ours_but_the_zones_own_records() {
    let config = external_dns(|rules| {
        rules.registry = None;
        rules.managed_types.insert(RecordType::Ns);
    });
    let mut zone = Bench::new(
        config,
        &[
            "z.test 300 A 192.0.2.1",
            "z.test 300 MX 10 mx.example.",
            "z.test 300 NS ns.example.",
        ],
    );
    zone.sync("z.test", &[]);
    assert_eq!(
        zone.lines(),
        ["z.test 300 MX 10 mx.example.", "z.test 300 NS ns.example."]
    );
}

#[test]
fn the_apex_of_a_child_zone_can_be_owned_from_its_parent() {
    let config = external_dns(|rules| {
        rules.registry.as_mut().unwrap().affix = Affix::Prefix("_o.".into());
    });
    let zone = Bench::new(config, &["z.test 300 A 192.0.2.1"]);
    let parent = [set(&txt("_o.a-z.test", "east", "a/web"))]
        .into_iter()
        .collect();
    let ownership = |parent| {
        crate::ownership::Ownership::of(
            crate::ZoneView {
                parent,
                ..zone.view()
            },
            &name("z.test"),
            &[],
        )
    };
    assert!(ownership(Some(&parent)).is_ours() && !ownership(None).is_ours());
}

#[test]
fn without_a_listing_values_that_nobody_was_seen_to_ask_for_stay() {
    for policy in [crate::Policy::Sync, crate::Policy::UpsertOnly] {
        let record = "a-web.z.test 300 TXT \"heritage=external-dns,external-dns/owner=east\"";
        let config = external_dns(|rules| rules.policy = policy);
        let mut zone = Bench::new(config, &["web.z.test 300 A 192.0.2.1, 192.0.2.2", record]);
        zone.capabilities.lists_zone = false;
        zone.sync(WEB, &[asks("a/web", WEB, "A 192.0.2.1")]);
        assert!(
            zone.lines()
                .contains(&"web.z.test 300 A 192.0.2.1, 192.0.2.2".to_owned()),
            "{policy:?}"
        );
    }
}

#[test]
fn a_conflict_tells_the_type_and_owner_of_the_record_in_the_way() {
    let record = "web.z.test 300 A 192.0.2.9";
    let ownership = "a-web.z.test 300 TXT \"heritage=external-dns,external-dns/owner=west\"";
    for (stored, owner) in [(&[record][..], ""), (&[record, ownership], "west")] {
        let mut zone = Bench::new(external_dns(|_| ()), stored);
        let outcomes = zone.sync("web.z.test", &[asks("a/web", "web.z.test", "A 192.0.2.1")]);
        assert_eq!(
            outcomes[0].record_in_the_way("web.z.test"),
            Some(("A", owner))
        );
    }
}
