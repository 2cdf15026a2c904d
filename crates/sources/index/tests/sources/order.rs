//! However the cluster came to be as it is, the requests are those of a fresh start.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use zonewright_index::{Config, ListError};

use crate::gateway::{gateway, route};
use crate::service::{headless, pod, service, slice};
use crate::world::{Object, World, ingress, node, object};

/// Several versions of each of a few objects that depend on each other.
fn versions() -> Vec<Object> {
    let selective = "[{protocol: HTTP, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {a: b}}}}}]";
    vec![
        object("namespaces", "default", ""),
        object("namespaces", "default", "").label("a", "b"),
        object("namespaces", "default", "").deleting(),
        ingress("web", "a.test"),
        ingress("web", "b.test").deleting(),
        gateway("edge").note("publish", "true"),
        gateway("edge")
            .note("publish", "true")
            .with("spec.listeners", selective),
        gateway("edge").with("spec", "7"),
        route("web", "{name: edge}", "True"),
        route("web", "{name: edge}", "Unknown").note("publish", "true"),
        headless(),
        headless().note("endpoints-type", "NodeExternalIP"),
        service("LoadBalancer"),
        service("NodePort"),
        service("NodePort").with("spec.externalTrafficPolicy", "Local"),
        slice(&[("db-0", true), ("db-1", true)]),
        slice(&[("db-1", true)]).label("kubernetes.io/service-name", "other"),
        pod("db-0", "one").with("spec.hostname", "first"),
        pod("db-0", "two").label("app", "other"),
        pod("db-1", "two"),
        pod("db-1", "two").with("spec", "7"),
        node("one", "10.0.1.1", "192.0.2.11"),
        node("one", "10.0.1.1", ""),
        node("two", "10.0.1.2", "192.0.2.12"),
    ]
}

#[derive(Clone, Debug)]
enum Step {
    Change(Object, bool),
    Flush,
    Settle,
    ListError(&'static str, Option<ListError>),
}

const RESOURCES: &[&str] = &[
    "namespaces",
    "ingresses",
    "gateways",
    "httproutes",
    "services",
    "endpointslices",
    "pods",
    "nodes",
];

fn step() -> impl Strategy<Value = Step> {
    let errors = vec![
        None,
        None,
        Some(ListError::Forbidden("no".into())),
        Some(ListError::Failed("timeout".into())),
    ];
    // A Namespace cannot go before its objects have.
    let change = |(object, exists): (Object, bool)| {
        Step::Change(object.clone(), exists || object.resource == "namespaces")
    };
    prop_oneof![
        10 => (select(versions()), prop::bool::weighted(0.8)).prop_map(change),
        1 => Just(Step::Flush),
        3 => Just(Step::Settle),
        1 => (select(RESOURCES), select(errors)).prop_map(|(name, error)| Step::ListError(name, error)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_order_of_events_does_not_change_the_requests(steps in prop::collection::vec(step(), 20..80)) {
let mut lived = World::start(Config::native(), []);
let mut fresh = World::new(Config::native(), []);
        let mut troubled = std::collections::BTreeSet::new();
        for step in steps {
            match step {
                Step::Change(object, exists) => {
                    lived.change(object.clone(), exists);
                    fresh.change(object, exists);
                }
                Step::Flush => drop(lived.flush()),
                Step::Settle => drop(lived.settle()),
                Step::ListError(name, error) => {
                    lived.set_list_error(name, error);
                    troubled.insert(name);
                }
            }
        }
        for name in troubled {
            lived.set_list_error(name, None);
        }
        lived.settle();
        fresh.settle();
        prop_assert_eq!(&lived.told, &fresh.told);
        prop_assert_eq!(lived.index.needed(), fresh.index.needed());
    }
}
