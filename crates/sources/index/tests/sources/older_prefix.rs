//! The second reading of objects with annotations under ExternalDNS's older prefix.

use zonewright_index::{Config, Source};

use crate::gateway::{gateway, route};
use crate::world::{NOTHING, World, external_dns, ingress};

const TARGET: &str = "external-dns.alpha.kubernetes.io/target";

fn newer_reading(world: &World, name: &str) -> Vec<String> {
    let claims = world
        .desired(name)
        .newer_reading
        .iter()
        .flat_map(|reading| &reading.claims);
    claims
        .map(|(name, claim)| format!("{name} {}", claim[0].values))
        .collect()
}

#[test]
fn an_older_annotation_is_in_doubt_until_it_is_edited() {
    let moved = ingress("web", "web.test").note(TARGET, "192.0.2.9");
    let mut world = World::start(external_dns(&[Source::Ingress], |_| ()), [moved.clone()]);
    assert_eq!(world.lines(), ["web.test A 192.0.2.9"]);
    assert_eq!(
        world.apply(moved.clone().label("unrelated", "edit")),
        NOTHING
    );
    assert_eq!(newer_reading(&world, "web"), ["web.test 192.0.2.1"]);
    world.apply(moved.clone().note(TARGET, "192.0.2.8"));
    assert_eq!(newer_reading(&world, "web"), NOTHING);

    let alone = |config: &mut Config| {
        config.annotation_prefix = Some("external-dns.alpha.kubernetes.io/".into())
    };
    assert_eq!(
        newer_reading(
            &World::start(external_dns(&[Source::Ingress], alone), [moved]),
            "web"
        ),
        NOTHING
    );
}

#[test]
fn so_is_one_that_silences_an_object_or_that_a_route_inherits() {
    let retired =
        ingress("web", "web.test").note("external-dns.alpha.kubernetes.io/controller", "retired");
    let world = World::start(external_dns(&[Source::Ingress], |_| ()), [retired.clone()]);
    assert_eq!(world.lines(), NOTHING);
    assert_eq!(newer_reading(&world, "web"), ["web.test 192.0.2.1"]);
    assert!(World::start(Config::native(), [retired]).told.is_empty());

    let objects = [
        gateway("edge").note(TARGET, "192.0.2.9"),
        route("web", "{name: edge}", "True"),
    ];
    let mut world = World::start(external_dns(&[Source::HttpRoute], |_| ()), objects);
    assert_eq!(newer_reading(&world, "web"), ["web.test 192.0.2.1"]);
    world.apply(gateway("edge").note(TARGET, "192.0.2.8"));
    assert_eq!(newer_reading(&world, "web"), NOTHING);
}
