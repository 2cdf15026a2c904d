//! Lists, watches, certainty and what is reported.

use std::sync::Arc;

use zonewright_index::{Config, ListError, Source};

use crate::gateway::{gateway, route};
use crate::service::{headless, pod, slice};
use crate::world::{NOTHING, World, external_dns, ingress, object};

fn ingresses() -> World {
    World::start(
        external_dns(&[Source::Ingress], |_| ()),
        [ingress("a", "a.test"), ingress("b", "b.test")],
    )
}

#[test]
fn only_a_changed_request_is_news_and_a_watch_witnesses_it() {
    let mut world = ingresses();
    assert_eq!(
        world.apply(ingress("a", "a.test").label("new", "label")),
        NOTHING
    );
    assert_eq!(world.apply(ingress("a", "c.test")), ["ask a Witnessed"]);
    assert_eq!(world.apply(ingress("a", "")), ["withdraw a Witnessed"]);
    assert_eq!(world.delete(ingress("a", "")), NOTHING);
    world.change(ingress("b", "b.test"), false);
    assert_eq!(world.apply(ingress("b", "b.test")), NOTHING);
}

#[test]
fn an_unlistable_kind_is_unknown_and_what_changed_meanwhile_is_inferred() {
    let mut world = ingresses();
    assert_eq!(
        world.set_list_error("ingresses", Some(ListError::Absent)),
        ["unknown Ingress"]
    );
    assert_eq!(
        world.set_list_error("ingresses", Some(ListError::Absent)),
        NOTHING
    );
    assert!(world.index.is_synced());
    world.delete(ingress("a", "a.test"));
    world.apply(ingress("b", "c.test"));
    assert_eq!(world.lines().len(), 2);
    assert_eq!(
        world.set_list_error("ingresses", None),
        ["withdraw a Inferred", "ask b Inferred", "known Ingress"]
    );
}

#[test]
fn half_a_list_changes_nothing_and_a_whole_one_keeps_unchanged_requests() {
    let mut world = ingresses();
    let resource = world.resource("ingresses");
    let before = world.index.desired_records().next().unwrap().clone();
    world.index.begin_list(&resource, "v1", "Ingress");
    world
        .index
        .list_item(&resource, &ingress("c", "c.test").json.to_string());
    assert_eq!(world.flush(), NOTHING);
    world.list(&resource);
    assert_eq!(world.flush(), NOTHING);
    assert!(Arc::ptr_eq(
        &before,
        world.index.desired_records().next().unwrap()
    ));
}

#[test]
fn a_change_to_what_an_object_reads_is_inferred() {
    let objects = [gateway("edge"), route("web", "{name: edge}", "True")];
    let mut world = World::start(external_dns(&[Source::HttpRoute], |_| ()), objects);
    assert_eq!(world.delete(gateway("edge")), ["withdraw web Inferred"]);
    assert_eq!(world.apply(gateway("edge")), ["ask web Inferred"]);
    assert_eq!(
        world.apply(gateway("edge").with("spec.listeners", "[]")),
        ["withdraw web Inferred"]
    );
    world.apply(gateway("edge"));
    world.set_list_error("gateways", Some(ListError::Failed("timeout".into())));
    assert_eq!(world.lines(), ["web unlisted Unreadable"]);
    world.delete(gateway("edge"));
    assert_eq!(
        world.set_list_error("gateways", None),
        ["withdraw web Inferred"]
    );
}

#[test]
fn the_first_sync_is_whole_only_with_the_resources_that_turn_out_to_be_needed() {
    let objects = [headless(), slice(&[("db-0", true)]), pod("db-0", "one")];
    let mut world = World::new(external_dns(&[Source::Service], |_| ()), objects);
    for name in ["services", "endpointslices", "pods"] {
        assert!(!world.index.is_synced());
        assert!(
            world.index.needed().contains(&world.resource(name)),
            "{name}"
        );
        assert!(
            world
                .lines()
                .iter()
                .all(|line| line.ends_with("Unreadable"))
        );
        world.list(&world.resource(name));
        assert!(!world.index.is_synced());
        world.flush();
    }
    assert!(world.index.is_synced());
    assert_eq!(world.index.needed().len(), 3);
}

#[test]
fn natively_a_deleted_object_or_namespace_is_leaving() {
    let shop = object("namespaces", "shop", "").label("team", "a");
    let objects = [
        ingress("shop/a", "a.test"),
        ingress("shop/b", "b.test").deleting(),
        ingress("c", "c.test"),
    ];
    let mut world = World::start(Config::native(), objects.clone());
    let deleting = |world: &World| ["a", "b", "c"].map(|name| world.desired(name).deleting);
    assert_eq!(deleting(&world), [false, true, false]);

    let revision = world.index.namespaces_revision();
    assert_eq!(world.apply(shop.clone().deleting()), ["ask a Witnessed"]);
    assert!(world.index.namespaces_revision() > revision);
    let known = &world.index.namespaces().unwrap()["shop"];
    assert!(known.terminating && known.labels["team"] == "a");
    world.apply(ingress("shop/a", "edited.test"));
    assert_eq!(deleting(&world), [true, true, false]);
    world.apply(shop.clone());
    assert_eq!(deleting(&world), [false, true, false]);
    world.apply(shop.clone().deleting());
    assert_eq!(
        world.delete(shop),
        NOTHING,
        "its objects must not come back before their own deletes arrive"
    );

    world.set_list_error("namespaces", Some(ListError::Failed("timeout".into())));
    assert_eq!(world.index.namespaces(), None);
    assert_eq!(
        deleting(&World::start(
            external_dns(&[Source::Ingress], |_| ()),
            objects
        )),
        [false; 3]
    );
}

#[test]
fn watches_are_as_narrow_as_the_flags_allow() {
    let config = external_dns(&[Source::HttpRoute, Source::Node], |config| {
        config.namespace = Some("shop".into());
        config.gateway_namespace = Some("edge".into());
    });
    let world = World::new(config, []);
    let scopes = ["httproutes", "gateways", "nodes"].map(|name| world.resource(name).namespace);
    assert_eq!(scopes, [Some("shop".into()), Some("edge".into()), None]);
    assert_eq!(
        world.index.resource_for("v1", "Node"),
        Some(world.resource("nodes"))
    );
    assert_eq!(
        world
            .index
            .resource_for("networking.istio.io/v1", "Gateway"),
        None
    );
}

#[test]
fn an_edit_is_witnessed_and_a_new_status_is_not() {
    let mut world = ingresses();
    let moved = ingress("a", "a.test").with("status.loadBalancer.ingress", "[{ip: '2001:db8::1'}]");
    let moved = moved
        .with("metadata.resourceVersion", "'7'")
        .with("kind", "Ingress");
    assert_eq!(world.apply(moved.clone()), ["ask a Inferred"]);
    assert_eq!(
        world.apply(moved.note("publish", "false")),
        ["withdraw a Witnessed"]
    );

    let config = external_dns(&[Source::Ingress], |config| {
        config.label_filter = "!off".parse().unwrap()
    });
    let mut world = World::start(config, [ingress("a", "a.test")]);
    assert_eq!(
        world.apply(ingress("a", "a.test").label("off", "")),
        ["withdraw a Witnessed"]
    );
}

#[test]
fn changes_that_arrive_together_each_keep_their_certainty() {
    let web = route("web", "{name: edge}", "True");
    let start = || {
        World::start(
            external_dns(&[Source::HttpRoute], |_| ()),
            [gateway("edge"), web.clone()],
        )
    };

    let mut world = start();
    let edited = web.clone().with("spec.hostnames", "[new.test]");
    world.change(edited.clone(), true);
    assert_eq!(
        world.apply(edited.with("status.seen", "2")),
        ["ask web Witnessed"]
    );

    let mut world = start();
    world.change(gateway("edge"), false);
    assert_eq!(
        world.apply(web.clone().label("unrelated", "edit")),
        ["withdraw web Inferred"]
    );
}

#[test]
fn a_route_that_is_deleted_after_its_gateway_is_witnessed() {
    let web = route("web", "{name: edge}", "True");
    let start = || {
        World::start(
            external_dns(&[Source::HttpRoute], |_| ()),
            [gateway("edge"), web.clone()],
        )
    };

    let mut world = start();
    world.change(gateway("edge"), false);
    assert_eq!(world.delete(web.clone()), ["withdraw web Witnessed"]);

    let mut world = start();
    assert_eq!(world.delete(gateway("edge")), ["withdraw web Inferred"]);
    assert_eq!(
        world.delete(web.clone()),
        ["ask web Witnessed", "withdraw web Witnessed"]
    );
    assert_eq!(world.delete(web.clone()), NOTHING);
}

#[test]
fn a_list_with_a_nameless_object_shows_nothing_to_be_absent() {
    let mut world = ingresses();
    let resource = world.resource("ingresses");
    world.index.begin_list(&resource, "v1", "Ingress");
    world
        .index
        .list_item(&resource, &ingress("a", "c.test").json.to_string());
    world
        .index
        .list_item(&resource, r#"{"metadata": {"name": 3}}"#);
    world.index.end_list(&resource);
    assert_eq!(world.flush(), ["unknown Ingress", "ask a Inferred"]);
    assert_eq!(world.lines(), ["b.test A 192.0.2.1", "c.test A 192.0.2.1"]);
}

#[test]
fn a_list_of_one_namespace_says_nothing_of_the_others() {
    let mut world = World::new(
        external_dns(&[Source::HttpRoute], |_| ()),
        [route("web", "{name: edge, namespace: dns}", "True")],
    );
    world.list(&world.resource("httproutes"));
    let gateways = world.resource("gateways");
    world.index.begin_list(&gateways, "v1", "Gateway");
    world.index.narrow_list(&gateways, "default");
    world.index.end_list(&gateways);
    world.flush();
    assert_eq!(world.lines(), ["web unlisted Unreadable"]);
}

#[test]
fn a_namespace_that_does_not_parse_keeps_its_labels() {
    let shop = object("namespaces", "shop", "").label("team", "a");
    let mut world = World::start(Config::native(), [shop.clone()]);
    world.apply(shop.with("metadata.labels.tier", "1"));
    assert_eq!(
        world.index.namespaces().unwrap()["shop"].labels["team"],
        "a"
    );
}
