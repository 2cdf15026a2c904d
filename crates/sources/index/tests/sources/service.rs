//! Services, Pods and Nodes.

use zonewright_index::{Compatibility, Config, ListError, ServiceType, Source};

use crate::world::{BALANCER, NOTHING, Object, World, external_dns, node, object, published};

pub fn service(kind: &str) -> Object {
    let spec = "clusterIP: 10.96.0.1, selector: {app: db}, ports: [{port: 80, nodePort: 30080}]";
    object(
        "services",
        "db",
        &format!("spec: {{type: {kind}, {spec}}}, {BALANCER}"),
    )
    .note("hostname", "db.test")
}

pub fn headless() -> Object {
    service("ClusterIP").with("spec.clusterIP", "None")
}

pub fn pod(name: &str, node: &str) -> Object {
    let status = "phase: Running, hostIP: 10.9.9.9, podIP: 10.1.1.1, conditions: [{type: Ready, status: 'True'}]";
    object(
        "pods",
        name,
        &format!("spec: {{nodeName: {node}}}, status: {{{status}}}"),
    )
    .label("app", "db")
}

/// The Pod `db-N` has the address `10.0.0.N`.
pub fn slice(members: &[(&str, bool)]) -> Object {
    let entries = members.iter().map(|(pod, ready)| {
        let target = format!("targetRef: {{kind: Pod, name: {pod}}}");
        format!(
            "{{addresses: [10.0.0.{}], conditions: {{ready: {ready}}}, {target}}}",
            &pod[3..]
        )
    });
    let body = format!(
        "addressType: IPv4, endpoints: [{}]",
        entries.collect::<Vec<_>>().join(", ")
    );
    object("endpointslices", "db-x", &body).label("kubernetes.io/service-name", "db")
}

fn nodes() -> [Object; 2] {
    [
        node("one", "10.0.1.1", "192.0.2.11"),
        node("two", "fd00::2", "192.0.2.12"),
    ]
}

fn services(change: impl FnOnce(&mut Config)) -> Config {
    external_dns(&[Source::Service], change)
}

fn plain(object: Object) -> Vec<String> {
    published(services(|_| ()), [object])
}

#[test]
fn each_type_has_its_own_targets() {
    let balancer = service("LoadBalancer");
    assert_eq!(
        plain(balancer.clone().note("internal-hostname", "in.test")),
        ["db.test A 192.0.2.1", "in.test A 10.96.0.1"]
    );
    assert_eq!(
        plain(balancer.clone().with("spec.externalIPs", "[192.0.2.7]")),
        ["db.test A 192.0.2.7"]
    );
    assert_eq!(
        plain(balancer.clone().with("status", "{}")),
        ["db.test held NoAddress"]
    );
    assert_eq!(
        plain(service("ExternalName").with("spec.externalName", "far.test")),
        ["db.test CNAME far.test."]
    );
    assert_eq!(
        plain(service("NodePort").note("target", "192.0.2.8")),
        ["db.test A 192.0.2.8"]
    );
    assert_eq!(plain(service("Balancer")), ["db unlisted Invalid"]);
    assert_eq!(
        published(
            services(|config| config.service_types = [ServiceType::NodePort].into()),
            [balancer]
        ),
        NOTHING
    );
}

#[test]
fn a_cluster_ip_is_published_only_on_request() {
    assert_eq!(plain(service("ClusterIP")), NOTHING);
    let internal = services(|config| config.publish_internal_services = true);
    assert_eq!(
        published(internal, [service("ClusterIP")]),
        ["db.test A 10.96.0.1"]
    );
    assert_eq!(published(Config::native(), [service("ClusterIP")]), NOTHING);
}

#[test]
fn pods_nodes_and_slices_are_watched_only_while_a_service_needs_them() {
    let mut world = World::start(
        Config::native(),
        [
            service("LoadBalancer"),
            pod("db-0", "one"),
            slice(&[("db-0", true)]),
        ],
    );
    let watched = |world: &World| {
        ["pods", "nodes", "endpointslices", "endpoints"].map(|name| world.watches(name))
    };
    assert_eq!(watched(&world), [false; 4]);
    world.apply(headless());
    assert_eq!(watched(&world), [true, false, true, false]);
    world.apply(service("NodePort"));
    assert_eq!(watched(&world), [false, true, false, false]);
    world.apply(service("NodePort").note("hostname", ""));
    assert_eq!(watched(&world), [false; 4]);
}

#[test]
fn a_headless_service_follows_its_ready_pods() {
    let members = slice(&[
        ("db-0", true),
        ("db-1", false),
        ("db-2", true),
        ("db-3", true),
    ]);
    let pods = [
        pod("db-0", "one").with("spec.hostname", "first"),
        pod("db-1", "two"),
        pod("db-2", "two").label("app", "x"),
    ];
    let mut world = World::start(
        services(|_| ()),
        [headless(), members].into_iter().chain(pods).chain(nodes()),
    );
    assert_eq!(
        world.lines(),
        ["db.test A 10.0.0.0", "first.db.test A 10.0.0.0"]
    );
    world.apply(pod("db-3", "two").note("target", "192.0.2.33"));
    world.apply(headless().with("spec.publishNotReadyAddresses", "true"));
    assert_eq!(world.lines()[0], "db.test A 10.0.0.0, 10.0.0.1, 192.0.2.33");
    world.apply(headless().note("endpoints-type", "HostIP"));
    assert_eq!(world.lines()[1], "first.db.test A 10.9.9.9");
    world.apply(headless().note("endpoints-type", "NodeExternalIP"));
    assert_eq!(world.lines()[1], "first.db.test A 192.0.2.11");
    world.apply(slice(&[]));
    assert_eq!(world.lines(), ["db.test held NoAddress"]);
}

#[test]
fn endpoints_stand_in_for_slices_that_are_forbidden_but_not_for_slices_that_fail() {
    let entry = |pod: &str| {
        format!(
            "[{{ip: 10.7.0.{}, targetRef: {{kind: Pod, name: {pod}}}}}]",
            &pod[3..]
        )
    };
    let subsets = format!(
        "subsets: [{{addresses: {}, notReadyAddresses: {}}}]",
        entry("db-0"),
        entry("db-1")
    );
    let objects = [
        headless(),
        object("endpoints", "db", &subsets),
        slice(&[("db-0", true)]),
        pod("db-0", "one"),
        pod("db-1", "one"),
    ];
    let mut world = World::start(services(|_| ()), objects);
    world.set_list_error("endpointslices", Some(ListError::Failed("timeout".into())));
    assert_eq!(
        world.lines(),
        ["db unlisted Unreadable", "db.test held Unreadable"]
    );
    world.set_list_error("endpointslices", Some(ListError::Forbidden("no".into())));
    assert_eq!(world.lines(), ["db.test A 10.7.0.0"]);
    world.set_list_error("endpointslices", None);
    assert_eq!(world.lines(), ["db.test A 10.0.0.0"]);
    assert!(!world.watches("endpoints"));
}

#[test]
fn a_node_port_points_at_the_nodes() {
    let srv = "_db._tcp.db.test SRV 0 50 30080 db.test.";
    let mut world = World::start(
        services(|_| ()),
        nodes().into_iter().chain([service("NodePort")]),
    );
    assert_eq!(world.lines(), [srv, "db.test A 192.0.2.11, 192.0.2.12"]);
    world.apply(service("NodePort").note("access", "private"));
    assert_eq!(
        world.lines(),
        [srv, "db.test A 10.0.1.1", "db.test AAAA fd00::2"]
    );
    world.apply(nodes()[1].clone().with("spec.unschedulable", "true"));
    world.apply(node("one", "10.0.1.1", ""));
    world.apply(service("NodePort"));
    assert_eq!(world.lines(), [srv, "db.test A 10.0.1.1"]);
    world.set_list_error("nodes", Some(ListError::Forbidden("no".into())));
    assert_eq!(world.lines(), [srv, "db.test held Unreadable"]);

    let with = |config, service| published(config, nodes().into_iter().chain([service]));
    assert_eq!(
        with(
            services(|config| config.expose_internal_ipv6 = true),
            service("NodePort")
        )[2],
        "db.test AAAA fd00::2"
    );
    assert_eq!(
        with(
            Config::native(),
            service("NodePort").note("access", "privat")
        ),
        ["db.test held Invalid"]
    );
}

#[test]
fn a_local_node_port_takes_the_nodes_of_its_fittest_pods() {
    let local = service("NodePort").with("spec.externalTrafficPolicy", "Local");
    let objects = [
        local,
        pod("db-0", "one"),
        pod("db-1", "two").deleting(),
        pod("other/db-2", "two"),
    ];
    let mut world = World::start(Config::native(), objects.into_iter().chain(nodes()));
    assert_eq!(world.lines(), ["db.test A 192.0.2.11"]);
    world.apply(pod("db-0", "one").with("status.conditions", "[]"));
    assert_eq!(world.lines(), ["db.test A 192.0.2.12"]);
    world.apply(pod("db-1", "two").label("app", "other"));
    assert_eq!(world.lines(), ["db.test A 192.0.2.11"]);
    world.apply(pod("db-0", "one").with("status.phase", "Pending"));
    assert_eq!(world.lines(), ["db.test held NoAddress"]);
}

#[test]
fn a_load_balancer_hostname_is_held_until_it_has_been_looked_up() {
    let balancer = service("LoadBalancer").with(
        "status.loadBalancer.ingress",
        "[{hostname: lb.test}, {ip: 192.0.2.1}]",
    );
    let config = services(|config| config.resolve_service_load_balancer_hostname = true);
    let mut world = World::start(config, [balancer.clone()]);
    let [hostname] = world.index.hostnames().try_into().unwrap();
    assert!(!world.index.is_synced());
    for (answer, line) in [
        (
            Ok(vec!["192.0.2.2".parse().unwrap()]),
            "db.test A 192.0.2.1, 192.0.2.2",
        ),
        (Err("SERVFAIL".into()), "db.test held Unreadable"),
    ] {
        world.index.resolved(&hostname, answer);
        world.settle();
        assert_eq!(
            (world.lines(), world.index.is_synced()),
            (vec![line.into()], true)
        );
    }
    world.delete(balancer);
    assert_eq!(world.index.hostnames(), []);
}

#[test]
fn forerunners_annotations_count_only_in_their_mode() {
    let with = |mode, service: Object| {
        let worker = nodes()[0].clone().label("node-role.kubernetes.io/node", "");
        published(
            services(|config| config.compatibility = mode),
            [service.note("hostname", ""), worker, nodes()[1].clone()],
        )
    };
    let balancer = service("LoadBalancer");
    let old = ["old.test A 192.0.2.1"];
    let mate = balancer.clone().note("zalando.org/dnsname", "old.test");
    assert_eq!(with(None, mate.clone()), NOTHING);
    assert_eq!(with(Some(Compatibility::Mate), mate), old);
    let molecule = balancer.clone().raw_note("domainName", "old.test");
    assert_eq!(
        with(Some(Compatibility::Molecule), molecule.clone()),
        NOTHING
    );
    assert_eq!(
        with(
            Some(Compatibility::Molecule),
            molecule.label("dns", "route53")
        ),
        old
    );
    let kops = |service: Object| {
        with(
            Some(Compatibility::Kops),
            service.note("dns.alpha.kubernetes.io/internal", "old.test"),
        )
    };
    assert_eq!(kops(balancer), old);
    assert_eq!(kops(service("NodePort")), ["old.test A 10.0.1.1"]);
}

#[test]
fn a_pod_points_at_its_node_or_at_itself() {
    let annotated = pod("db-0", "two")
        .note("hostname", "out.test")
        .note("internal-hostname", "in.test");
    let with = |change: fn(&mut Config), pod| {
        published(
            external_dns(&[Source::Pod], change),
            nodes().into_iter().chain([pod]),
        )
    };
    assert_eq!(
        with(|_| (), annotated.clone()),
        [
            "in.test A 10.1.1.1",
            "out.test A 192.0.2.12",
            "out.test AAAA fd00::2"
        ]
    );
    assert_eq!(
        with(
            |config| config.ignore_non_host_network_pods = true,
            annotated.clone()
        ),
        NOTHING
    );
    let unscheduled = annotated.with("spec", "{}").with("status", "{}");
    assert_eq!(
        with(|_| (), unscheduled),
        ["in.test held NoAddress", "out.test held NoAddress"]
    );
    assert_eq!(
        with(
            |config| config.pod_source_domain = Some("p.test".into()),
            pod("db-0", "one")
        ),
        ["db-0.p.test A 10.1.1.1"]
    );
    let kops = pod("db-0", "one").note("dns.alpha.kubernetes.io/external", "k.test");
    assert_eq!(
        with(
            |config| config.compatibility = Some(Compatibility::Kops),
            kops
        ),
        ["k.test A 192.0.2.11"]
    );
}

#[test]
fn a_node_asks_for_its_name_but_natively_only_when_told_to() {
    let objects = [
        node("a.test", "10.0.1.1", "192.0.2.11"),
        node("b.test", "", ""),
        nodes()[0].clone().with("spec.unschedulable", "true"),
    ];
    assert_eq!(
        published(external_dns(&[Source::Node], |_| ()), objects.clone()),
        ["a.test A 192.0.2.11", "b.test held NoAddress"]
    );
    let mut world = World::start(Config::native_with_every_source(), objects.clone());
    assert_eq!(world.lines(), NOTHING);
    world.apply(
        objects[0]
            .clone()
            .note("publish", "true")
            .note("hostname", "c.test"),
    );
    assert_eq!(
        world.lines(),
        ["a.test A 192.0.2.11", "c.test A 192.0.2.11"]
    );
}
