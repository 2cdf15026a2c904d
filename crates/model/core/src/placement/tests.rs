use super::*;
use crate::fixtures::*;
use crate::{Audience, Grant, Properties, RecordType, ZoneChoice};

fn selector(zones: impl IntoIterator<Item = ZoneConfig>) -> ZoneSelector {
    let mut selector = ZoneSelector::default();
    for config in zones {
        selector.add(Arc::new(config), false);
    }
    selector
}

fn placements(selector: &ZoneSelector, desired: &DesiredRecords) -> Vec<String> {
    let selection = selector.select(desired, &desired.intents[0].0);
    let zones = selection
        .zones
        .iter()
        .map(|(config, placement)| format!("{} {placement:?}", config.id));
    zones
        .chain(
            selection
                .no_zone_reason
                .map(|outcome| outcome.reason.to_string()),
        )
        .collect()
}

fn of_namespace(id: &str, apex: &str, grants: Vec<Grant>) -> ZoneConfig {
    let home = id.split('/').next().unwrap().into();
    ZoneConfig {
        audience: Audience::Namespace {
            home,
            cluster_scoped: false,
            grants,
        },
        ..native(id, apex)
    }
}

fn choosing(choice: ZoneChoice, desired: DesiredRecords) -> DesiredRecords {
    DesiredRecords {
        zones: Some(Box::new(choice)),
        ..desired
    }
}

#[test]
fn the_closest_zone_is_the_target_but_not_of_its_own_delegation() {
    let selector = selector([native("top", "z.test"), native("eu", "eu.z.test")]);
    assert_eq!(
        placements(&selector, &asks("a/x", "x.eu.z.test", "A 192.0.2.1")),
        ["eu Target", "top Previous"]
    );
    assert_eq!(
        placements(&selector, &asks("a/x", "eu.z.test", "NS ns.example")),
        ["top Target"]
    );
    assert_eq!(
        placements(&selector, &asks("a/x", "badz.test", "A 192.0.2.1")),
        ["NotApplicable"]
    );
    assert_eq!(
        placements(
            &selector,
            &DesiredRecords {
                authored: true,
                ..asks("a/x", "y.test", "hold")
            }
        ),
        ["NoMatchingZone"]
    );
}

#[test]
fn a_retiring_zone_hands_its_names_up() {
    let selector = selector([
        native("top", "z.test"),
        ZoneConfig {
            retiring: true,
            ..native("eu", "eu.z.test")
        },
    ]);
    assert_eq!(
        placements(&selector, &asks("a/x", "x.eu.z.test", "hold")),
        ["eu Retiring", "top Target"]
    );
}

#[test]
fn a_view_never_falls_back_to_another() {
    let selector = selector([
        native("public", "z.test"),
        ZoneConfig {
            view: Some("lan".into()),
            ..native("lan", "z.test")
        },
    ]);
    let in_views = |views: &[&str]| {
        let choice = ZoneChoice {
            zone: None,
            views: views.iter().map(ToString::to_string).collect(),
            doubt: None,
        };
        placements(
            &selector,
            &choosing(choice, asks("a/x", "x.z.test", "hold")),
        )
    };
    assert_eq!(in_views(&[]), ["public Target"]);
    assert_eq!(in_views(&["lan"]), ["lan Target"]);
    assert_eq!(
        in_views(&["lan", "default"]),
        ["public Target", "lan Target"]
    );
    assert_eq!(
        in_views(&["lna"]),
        ["public Unselected", "lan Unselected", "Invalid"]
    );
}

#[test]
fn a_tenants_zone_draws_no_neighbours_names() {
    let selector = selector([
        of_namespace("dns/top", "z.test", vec![Grant::default()]),
        of_namespace("b/eu", "eu.z.test", vec![]),
    ]);
    let desired = asks("a/x", "x.eu.z.test", "A 192.0.2.1");
    assert_eq!(placements(&selector, &desired), ["dns/top Target"]);
    let choice = ZoneChoice {
        zone: Some(ZoneId::of("b", "eu")),
        views: Vec::new(),
        doubt: None,
    };
    assert_eq!(
        placements(&selector, &choosing(choice, desired)),
        ["dns/top Unselected", "NotAllowed"]
    );
}

#[test]
fn grants_are_bounded() {
    let is_allowed = |grant: &Grant, path: &str, host: &str, text: &str| {
        let desired = asks(path, host, text);
        let Intent::Publish(claim) = intent(text) else {
            panic!()
        };
        of_namespace("dns/z", "z.test", vec![grant.clone()])
            .permit(&desired, &name(host), &claim)
            .refusal
            .is_none()
    };
    let plain = Grant::default();
    assert!(is_allowed(&plain, "a/x", "*.x.z.test", "CNAME lb.example"));
    assert!(!is_allowed(
        &plain,
        "a/x",
        "_acme-challenge.z.test",
        "CNAME lb.example"
    ));
    assert!(!is_allowed(&plain, "a/x", "*.z.test", "CNAME lb.example"));
    assert!(!is_allowed(&plain, "a/x", "x.z.test", "MX 10 mx.example"));
    assert!(!is_allowed(&plain, "a/x", "x.z.test", "NS ns.example"));
    assert!(is_allowed(&plain, "dns/x", "_dmarc.z.test", "TXT \"x\""));
    assert!(!is_allowed(&plain, "dns/x", "x._zw.z.test", "TXT \"x\""));

    let wide = Grant {
        fault: None,
        names: vec![name("*.a.z.test"), name("_sip.a.z.test")],
        types: vec![RecordType::Txt],
        ..plain
    };
    assert!(
        is_allowed(&wide, "a/x", "x.a.z.test", "TXT \"x\"")
            && is_allowed(&wide, "a/x", "_sip.a.z.test", "TXT \"x\"")
    );
    assert!(
        !is_allowed(&wide, "a/x", "_other.a.z.test", "TXT \"x\"")
            && !is_allowed(&wide, "a/x", "b.z.test", "TXT \"x\"")
    );
}

#[test]
fn a_wildcard_cname_under_the_apex_needs_a_verified_domain() {
    let zone = of_namespace("dns/z", "z.test", vec![Grant::default()]);
    for domain_verified in [false, true] {
        let desired = DesiredRecords {
            domain_verified,
            ..asks("a/x", "*.z.test", "CNAME lb.example")
        };
        let (host, Intent::Publish(claim)) = &desired.intents[0] else {
            panic!()
        };
        assert_eq!(
            zone.permit(&desired, host, claim).claim.is_some(),
            domain_verified
        );
    }
}

#[test]
fn tenants_adopt_only_by_grant() {
    let desired = DesiredRecords {
        adopt: true,
        ..asks("a/x", "x.z.test", "A 192.0.2.1")
    };
    let (host, Intent::Publish(claim)) = &desired.intents[0] else {
        panic!()
    };
    for adopt in [false, true] {
        let zone = of_namespace(
            "dns/z",
            "z.test",
            vec![Grant {
                adopt,
                ..Grant::default()
            }],
        );
        assert_eq!(zone.permit(&desired, host, claim).may_adopt, adopt);
    }
}

#[test]
fn on_route_53_a_name_goes_to_every_private_zone_unless_it_names_one() {
    let mut selector = ZoneSelector::default();
    for (id, apex, is_private) in [
        ("public", "z.test", false),
        ("outer", "z.test", true),
        ("inner", "eu.z.test", true),
    ] {
        let config = external_dns(|rules| rules.fills_every_private_zone = true);
        selector.add(
            Arc::new(ZoneConfig {
                id: ZoneId(id.into()),
                apex: name(apex),
                ..config
            }),
            is_private,
        );
    }
    let pinned = |id: &str| {
        let mut desired = asks("a/x", "x.eu.z.test", "A 192.0.2.1");
        let Intent::Publish(claim) = &mut desired.intents[0].1 else {
            panic!("a claim")
        };
        *claim = [crate::WantedSet {
            properties: [(Properties::HOSTED_ZONE, id)].into_iter().collect(),
            ..claim[0].clone()
        }]
        .into();
        placements(&selector, &desired)
    };
    assert_eq!(pinned("/hostedzone/outer"), ["outer Target"]);
    assert_eq!(
        pinned("typo"),
        ["inner Target", "public Target", "outer Target"]
    );
}
