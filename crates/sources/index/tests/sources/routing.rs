//! Routing and health checks, in specs and in annotations.

use std::time::Duration;

use zonewright_core::Intent;
use zonewright_core::routing::{Geo, Protocol, Routing};
use zonewright_index::{Config, Source};

use crate::world::{Object, World, external_dns, ingress, object};

fn record(entries: &[&str]) -> Object {
    let entries: Vec<_> = entries
        .iter()
        .map(|more| format!("{{name: a.test, type: A, values: [192.0.2.1], {more}}}"))
        .collect();
    object(
        "dnsrecords",
        "shop/r",
        &format!("spec: {{records: [{}]}}", entries.join(", ")),
    )
}

/// The routing of each set of the first name, or why it is held.
fn routing(config: Config, object: Object) -> Result<Vec<Routing>, String> {
    let world = World::start(config, [object]);
    match &world.desired("r").intents[0].1 {
        Intent::Publish(claim) => Ok(claim
            .iter()
            .map(|set| set.routing.as_deref().cloned().unwrap_or_default())
            .collect()),
        Intent::Hold(hold) => Err(hold.message.to_string()),
    }
}

#[test]
fn annotations_say_what_fields_say() {
    let fields = "routing: {weight: 80, geo: eu, priority: 1}, healthCheck: {protocol: HTTPS, path: /up, interval: 4s}";
    let notes = [
        ("weight", " 80"),
        ("geo", "EU"),
        ("priority", "1"),
        ("health-check", "https"),
    ];
    let notes = notes.into_iter().chain([
        ("health-check-path", "/up"),
        ("health-check-interval", "4s"),
    ]);
    let annotate = |object| {
        notes.clone().fold(object, |object: Object, (key, value)| {
            object.note(key, value)
        })
    };
    let written = routing(Config::native(), record(&[fields])).unwrap();
    for annotated in [ingress("shop/r", "a.test"), record(&["ttl: 60"])].map(annotate) {
        assert_eq!(routing(Config::native(), annotated).unwrap(), written);
    }
    let check = written[0].check.as_ref().unwrap();
    assert_eq!(
        (written[0].weight, &written[0].geo, written[0].priority),
        (Some(80), &Some(Geo::Continent("EU")), Some(1))
    );
    assert_eq!(
        (check.protocol, check.port, check.timeout),
        (Protocol::Https, 443, Duration::from_secs(2))
    );
    let theirs = external_dns(&[Source::Ingress], |_| {});
    assert_eq!(
        routing(theirs, annotate(ingress("shop/r", "a.test"))).unwrap(),
        [Routing::default()]
    );
}

#[test]
fn entries_that_differ_in_routing_stay_apart() {
    let sets = routing(
        Config::native(),
        record(&["routing: {weight: 9}", "routing: {weight: 1}"]),
    )
    .unwrap();
    assert_eq!(
        sets.iter()
            .map(|routing| routing.weight)
            .collect::<Vec<_>>(),
        [Some(1), Some(9)]
    );
}

#[test]
fn a_mistake_holds_the_name_and_says_what_to_give() {
    for (fields, words) in [
        ("routing: {weight: 256}", "0 to 255"),
        ("routing: {geo: UK}", "country code"),
        ("routing: {shared: false, priority: 1}", "shares the name"),
        ("healthCheck: {protocol: TCP}", "TCP needs one"),
        (
            "healthCheck: {protocol: TCP, port: 1, path: /}",
            "mean nothing to TCP",
        ),
        ("healthCheck: {port: 0}", "1 to 65535"),
        ("healthCheck: {path: '/a b'}", "percent-encode"),
        ("healthCheck: {interval: 10ms}", "from 1s"),
        ("healthCheck: {interval: 2s, timeout: 3s}", "to 2s"),
        (
            "healthCheck: {headersSecretRef: {name: ../other}}",
            "a Secret's name",
        ),
        (
            "healthCheck: {byProvider: true, interval: 5s}",
            "where the provider probes",
        ),
        (
            "healthCheck: {byProvider: true, protocol: HTTPS}",
            "skipVerify",
        ),
    ] {
        let message = routing(Config::native(), record(&[fields])).unwrap_err();
        assert!(
            message.contains("spec.records[0]") && message.contains(words),
            "{message}"
        );
    }
    for (host, key, value, words) in [
        ("a.test", "shared", "yes", "true or false"),
        (
            "a.test",
            "health-check-prot",
            "80",
            "no annotation health-check-prot",
        ),
        (
            "*.a.test",
            "health-check",
            "HTTP",
            "give the health check a host",
        ),
    ] {
        let message =
            routing(Config::native(), ingress("shop/r", host).note(key, value)).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
}
