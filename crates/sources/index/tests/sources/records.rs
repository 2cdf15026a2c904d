//! DNSRecords and DNSEndpoints.

use zonewright_core::{Intent, ZoneId};
use zonewright_index::{Config, Idle, Source};

use crate::world::{Object, World, external_dns, object, published};

fn record(records: &str) -> Object {
    object(
        "dnsrecords",
        "shop/r",
        &format!("spec: {{records: [{records}]}}"),
    )
}

fn endpoint(fields: &str) -> Object {
    object(
        "dnsendpoints",
        "r",
        &format!("spec: {{endpoints: [{{dnsName: a.test, {fields}}}]}}"),
    )
}

#[test]
fn a_record_is_taken_as_written_and_a_bad_entry_holds_only_its_name() {
    let entries = "{name: A.test., type: mx, ttl: 0, values: [10 mx.test]}, {name: a.test, type: TXT, values: [hi]}, \
                   {name: 'b c', type: A, values: [192.0.2.1]}";
    let good = [
        "a.test MX 10 mx.test. ttl=0",
        "a.test TXT \"hi\"",
        "b c misspelled",
    ];
    assert_eq!(published(Config::native(), [record(entries)]), good);
    for bad in [
        "type: A, values: [192.0.2.300]",
        "type: A, values: []",
        "type: SOA, values: [x]",
        "type: A, ttl: -1, values: [192.0.2.1]",
        "type: CNAME, values: [a.test, b.test]",
        "type: CNAME, values: [192.0.2.1]",
        "type: CNAME, values: [www]",
        "type: MX, values: [10 mail]",
    ] {
        let world = World::start(
            Config::native(),
            [record(&format!("{entries}, {{name: c.test, {bad}}}"))],
        );
        assert_eq!(
            world.lines(),
            [&good[..], &["c.test held Invalid"]].concat(),
            "{bad}"
        );
        assert!(
            matches!(&world.desired("r").intents[1].1, Intent::Hold(hold) if hold.message.contains("spec.records[3]"))
        );
    }
}

#[test]
fn an_authored_record_is_always_a_request_and_a_derived_one_never() {
    let mut world = World::start(
        Config::native(),
        [record("")
            .with("spec.adopt", "true")
            .with("spec.zoneRef", "{name: z}")],
    );
    let zone = |world: &World| world.desired("r").zones.as_ref().unwrap().zone.clone();
    assert!(world.desired("r").authored && world.desired("r").adopt);
    assert_eq!(zone(&world), Some(ZoneId::of("shop", "z")));
    world.apply(
        record("")
            .with("spec.zoneRef", "{name: z, namespace: dns}")
            .deleting(),
    );
    assert_eq!(
        (zone(&world), world.desired("r").deleting),
        (Some(ZoneId::of("dns", "z")), true)
    );
    world.apply(record("{name: a.test, type: A, values: [192.0.2.1]}").note("publish", "false"));
    assert_eq!(world.desired("r").intents, []);
    world.apply(record("").with("spec", "{record: []}"));
    assert_eq!(world.lines(), ["r unlisted Invalid"]);

    let derived = record("{name: a.test, type: A, values: [192.0.2.1]}")
        .with("spec.source", "{kind: Ingress, name: a}");
    for derived in [
        derived.clone().note("publish", "false"),
        derived.clone().note("publish", "typo"),
        derived,
    ] {
        world.apply(derived.clone());
        assert_eq!(
            (world.told.len(), world.why_idle(&derived)),
            (0, Idle::Derived)
        );
    }
}

#[test]
fn an_endpoint_carries_its_own_settings_and_no_annotation() {
    let fields = "recordType: A, targets: [lb.test], recordTTL: 9, setIdentifier: x, labels: {team: a, owner: b}, \
                  providerSpecific: [{name: alias, value: 'true'}]";
    let world = World::start(
        Config::native(),
        [endpoint(fields)
            .note("controller", "other")
            .note("ttl", "1")],
    );
    assert_eq!(world.lines(), ["a.test A lb.test. ttl=9 set=x alias=true"]);
    let Intent::Publish(sets) = &world.desired("r").intents[0].1 else {
        panic!("it is held")
    };
    assert_eq!(sets[0].labels.iter().collect::<Vec<_>>(), [("team", "a")]);
    for bad in [
        "recordType: A, targets: [lb.test]",
        "recordType: PTR, targets: [b.test]",
        "targets: [192.0.2.1]",
    ] {
        assert_eq!(
            published(external_dns(&[Source::Crd], |_| ()), [endpoint(bad)]),
            ["a.test held Invalid"],
            "{bad}"
        );
    }
}

#[test]
fn default_targets_fill_empty_endpoints_unless_forced() {
    let with = |targets: &[&str], force, fields| {
        let default_targets = targets.iter().map(ToString::to_string).collect();
        let config = Config {
            default_targets,
            force_default_targets: force,
            ..external_dns(&[Source::Crd], |_| ())
        };
        published(config, [endpoint(fields)])
    };
    let own = "recordType: A, targets: [192.0.2.1]";
    assert_eq!(with(&[], false, "recordType: A"), ["a.test held NoAddress"]);
    assert_eq!(
        with(&["lb.test"], false, "recordTTL: 5"),
        ["a.test CNAME lb.test. ttl=5"]
    );
    assert_eq!(with(&["lb.test"], false, own), ["a.test A 192.0.2.1"]);
    assert_eq!(with(&["lb.test"], true, own), ["a.test CNAME lb.test."]);
}

#[test]
fn flags_choose_another_kind_of_the_same_shape() {
    let config = external_dns(&[Source::Crd], |config| {
        config.crd_source_apiversion = "corp.test/v2".into();
        config.crd_source_kind = "Entry".into();
    });
    let entry = Object {
        resource: "entries.corp.test",
        ..endpoint("recordType: A, targets: [192.0.2.1]")
    };
    assert_eq!(published(config, [entry]), ["a.test A 192.0.2.1"]);
}

#[test]
fn a_record_retains_whatever_else_is_wrong_with_it_and_an_unknown_policy_holds() {
    let read = |object: Object| {
        let world = World::start(Config::native(), [object]);
        (world.desired("r").retain, world.lines().join("; "))
    };
    let plain = record("{name: a.test, type: A, values: [192.0.2.1]}");
    let with = |policy| plain.clone().with("spec.deletionPolicy", policy);
    assert_eq!(read(plain.clone()), (false, "a.test A 192.0.2.1".into()));
    assert_eq!(
        read(with("DeleteRecords")),
        (false, "a.test A 192.0.2.1".into())
    );
    assert_eq!(
        read(with("Retain").deleting()),
        (true, "a.test A 192.0.2.1".into())
    );
    for held in [
        with("retain"),
        with("true"),
        with("Retain").with("spec.records", "3"),
        with("Retain").with("metadata.labels", "3"),
        with("Retain").note("publish", "typo"),
    ] {
        assert_eq!(
            read(held.clone()),
            (true, "r unlisted Invalid".into()),
            "{held:?}"
        );
    }
}

#[test]
fn values_are_read_as_people_copy_them() {
    for (entry, line) in [
        (
            r#"name: a.test, type: TXT, values: ['( "v=DKIM1; " "p=AAAA" )']"#,
            r#"a.test TXT "v=DKIM1; " "p=AAAA""#,
        ),
        (
            "name: a.test, type: CNAME, values: [localhost.]",
            "a.test CNAME localhost.",
        ),
        (
            r"name: a.test, type: TYPE999, values: ['\# 1 AB']",
            r"a.test TYPE999 \# 1 ab",
        ),
        (
            "name: 5.0/25.2.0.192.in-addr.arpa, type: PTR, values: [a.test]",
            "5.0/25.2.0.192.in-addr.arpa PTR a.test.",
        ),
    ] {
        assert_eq!(
            published(Config::native(), [record(&format!("{{{entry}}}"))]),
            [line]
        );
    }
}
