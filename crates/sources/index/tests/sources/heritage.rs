//! Settings that come from a class or a Namespace.

use zonewright_index::{Config, ListError};

use crate::world::{NOTHING, Object, World, ingress, object, published};

fn web() -> Object {
    ingress("web", "web.test").with("spec.ingressClassName", "inside")
}

fn class() -> Object {
    object("ingressclasses", "inside", "")
}

fn namespace() -> Object {
    object("namespaces", "default", "")
}

#[test]
fn each_key_comes_from_the_nearest_that_has_it() {
    let far = namespace().note("ttl", "10").note("target", "192.0.2.10");
    let near = class().note("ttl", "20");
    let lines = |web| published(Config::native(), [far.clone(), near.clone(), web]);
    assert_eq!(lines(web()), ["web.test A 192.0.2.10 ttl=20"]);
    assert_eq!(
        lines(web().note("ttl", "30")),
        ["web.test A 192.0.2.10 ttl=30"]
    );
}

#[test]
fn a_class_that_opts_out_withdraws_by_inference_and_an_object_may_overrule_it() {
    let mut world = World::start(Config::native(), [class(), web()]);
    assert_eq!(
        world.apply(class().note("publish", "false")),
        ["withdraw web Inferred"]
    );
    assert_eq!(world.lines(), NOTHING);
    world.apply(web().note("publish", "true"));
    assert_eq!(world.lines(), ["web.test A 192.0.2.1"]);
}

#[test]
fn a_namespaces_template_names_an_object_that_has_no_name() {
    let named = namespace().note("hostname-template", "{{.Name}}.{{ .Namespace }}.test");
    let lines = published(Config::native(), [named, ingress("web", "")]);
    assert_eq!(lines, ["web.default.test A 192.0.2.1"]);
}

#[test]
fn a_typo_or_a_parent_that_cannot_be_read_leaves_the_zones_in_doubt() {
    let is_held = |world: &World| {
        world
            .desired("web")
            .zones
            .as_ref()
            .is_some_and(|zones| zones.doubt.is_some())
    };
    assert!(is_held(&World::start(
        Config::native(),
        [class().note("veiw", "internal"), web()]
    )));
    let mut world = World::start(Config::native(), [class(), web()]);
    world.set_list_error("ingressclasses", Some(ListError::Forbidden(String::new())));
    assert!(is_held(&world));
}

#[test]
fn neither_a_blank_view_nor_a_mistyped_class_leads_out_of_a_view() {
    let zones_of = |web| {
        World::start(Config::native(), [class().note("view", "internal"), web])
            .desired("web")
            .zones
            .clone()
            .unwrap()
    };
    assert_eq!(zones_of(web().note("view", " ")).views, ["internal"]);
    assert!(
        zones_of(web().with("spec.ingressClassName", "insdie"))
            .doubt
            .is_some()
    );
}
