//! One name in two clusters: two API servers and two operators, with nothing between them but
//! PowerDNS and BIND.
//!
//! With `--nocapture` it prints how long each failover took.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[macro_use]
#[path = "../fixture/mod.rs"]
mod fixture;

mod checks;
mod peers;
mod rig;
mod serve;

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use zonewright_testkit::geo::{self, FRANCE, GERMANY, JAPAN, NOWHERE};
use zonewright_testkit::{Endpoint, Port, eventually_eq, stays};

use crate::checks::*;
use crate::rig::{BIND, Fleet, PDNS, ZONES, timed};

const EAST: &str = "192.0.2.1";
const WEST: &str = "192.0.2.2";
const BOTH: &str = "192.0.2.3";

scenarios! {
    Fleet = Fleet::start();
    weights_split_the_answers,
    places_choose_the_cluster,
    headers_come_only_from_a_labelled_secret,
    an_address_without_a_route_from_here_is_not_judged,
    a_tenant_reaches_only_the_listed_networks,
    shares_add_up_and_leave_in_each_zone,
    an_endpoint_fails_and_recovers_in_each_zone,
}

async fn shares_add_up_and_leave_in_each_zone(fleet: &Fleet) {
    join_all(ZONES.map(|zone| shares_add_up_and_leave(fleet, zone))).await;
}

async fn an_endpoint_fails_and_recovers_in_each_zone(fleet: &Fleet) {
    join_all(ZONES.map(|zone| an_endpoint_fails_and_recovers(fleet, zone))).await;
}

async fn shares_add_up_and_leave(fleet: &Fleet, zone: &str) {
    let name = &format!("union.{zone}");
    let shared = json!({"routing": {"shared": true}});
    fleet
        .east
        .publish(name, &[EAST, BOTH], shared.clone())
        .await;
    fleet.resolves(name, &[EAST, BOTH]).await;
    fleet.west.publish(name, &[WEST, BOTH], json!({})).await;
    fleet.west.hostname_reads(name, "Conflict").await;
    fleet
        .west
        .publish(
            name,
            &[WEST, BOTH],
            json!({"routing": {"shared": true}, "ttl": 5}),
        )
        .await;
    let union = [EAST, WEST, BOTH].map(|address| format!("{name}. 5 A {address}"));
    eventually_eq("the union has the lowest TTL", || fleet.stored(name), union).await;
    tokio::join!(fleet.east.ready(name), fleet.west.ready(name));

    fleet.east.withdraw(name).await;
    fleet.resolves(name, &[WEST, BOTH]).await;
    fleet.west.withdraw(name).await;
    eventually_eq(
        "the last owner leaves no record and no mark",
        || fleet.traces(name),
        [""; 0],
    )
    .await;

    // Both come at once, and both go at once.
    tokio::join!(
        fleet.east.publish(name, &[EAST], shared.clone()),
        fleet.west.publish(name, &[WEST], shared)
    );
    fleet.resolves(name, &[EAST, WEST]).await;
    tokio::join!(fleet.east.withdraw(name), fleet.west.withdraw(name));
    eventually_eq("nothing is left", || fleet.traces(name), [""; 0]).await;
}

async fn weights_split_the_answers(fleet: &Fleet) {
    let name = &format!("weights.{PDNS}");
    fleet
        .east
        .publish(name, &[EAST], json!({"routing": {"weight": 80}}))
        .await;
    let ingress = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
        "metadata": {"name": "web", "namespace": rig::HOME, "annotations": {"zonewright.dev/weight": "20"}},
        "spec": {"rules": [{"host": name}]}, "status": {"loadBalancer": {"ingress": [{"ip": WEST}]}},
    });
    fleet.west.kube.apply_json(&ingress).await;
    let is_steered = || async {
        fleet
            .stored(name)
            .await
            .iter()
            .any(|line| line.contains(" LUA "))
    };
    eventually_eq("the name has a LUA record", is_steered, true).await;
    fleet.east.ready(name).await;
    geo::assert_80_to_20(fleet.server(name), name, NOWHERE, [EAST, WEST]).await;
    let explained = fleet.east.tool(&["explain", name]).await.success();
    assert!(
        explained.contains("every name server answers"),
        "one of its values is enough: {explained}"
    );

    fleet
        .east
        .publish(name, &[EAST], json!({"routing": {"weight": 0}}))
        .await;
    eventually_eq(
        "weight 0 drains",
        || fleet.stored(name),
        [format!("{name}. 300 A {WEST}")],
    )
    .await;

    let name = &format!("weights.{BIND}");
    fleet
        .east
        .publish(name, &[EAST], json!({"routing": {"weight": 80}}))
        .await;
    fleet.east.hostname_reads(name, "Unsupported").await;
    assert_eq!(fleet.traces(name).await, [""; 0]);
}

async fn places_choose_the_cluster(fleet: &Fleet) {
    let name = &format!("places.{PDNS}");
    fleet
        .east
        .publish(name, &[EAST], json!({"routing": {"geo": "EU"}}))
        .await;
    fleet
        .west
        .publish(name, &[WEST], json!({"routing": {"geo": "default"}}))
        .await;
    let answers = || {
        join_all(
            [GERMANY, FRANCE, JAPAN, NOWHERE]
                .map(|at| geo::answer(fleet.server(name), name, "A", at)),
        )
    };
    eventually_eq(
        "each client gets its own cluster",
        answers,
        [EAST, EAST, WEST, WEST],
    )
    .await;
    tokio::join!(fleet.east.ready(name), fleet.west.ready(name));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_dead_cluster_expires_and_returns() {
    let fleet = &mut Fleet::start().await;
    let port = Port::reserve();
    let well = Endpoint::start(1, &port, None).await;
    let ill = Endpoint::start(2, &port, None).await;
    ill.answer_with(Some(503));
    for zone in ZONES {
        for (side, address, priority) in [(&fleet.east, EAST, 2), (&fleet.west, WEST, 1)] {
            side.publish(
                &format!("all.{zone}"),
                &[address],
                json!({"routing": {"shared": true}}),
            )
            .await;
            side.publish(
                &format!("active.{zone}"),
                &[address],
                json!({"routing": {"priority": priority}}),
            )
            .await;
        }
        fleet
            .west
            .publish(
                &format!("checked.{zone}"),
                &[&well.ip(), &ill.ip()],
                checks::probing(&port, 0),
            )
            .await;
    }
    let checked = ZONES.map(|zone| format!("checked.{zone}"));
    serves(fleet, &[EAST, WEST], WEST).await;
    join_all(
        checked
            .iter()
            .map(|name| fleet.resolves(name, &["127.0.0.1"])),
    )
    .await;
    nothing_but_heartbeats_is_written(fleet).await;
    let planned = fleet.west.tool(&["plan"]).await;
    assert!(
        planned.stdout.contains("No record changes"),
        "the failing address stays out: {}",
        planned.stdout
    );
    let doctor = fleet.east.tool(&["doctor"]).await.stdout;
    assert!(
        doctor.contains("each with its records and its owner"),
        "a living peer is no finding: {doctor}"
    );

    fleet.west.operator.kill();
    timed(
        "a killed cluster's addresses leave",
        serves(fleet, &[EAST], EAST),
    )
    .await;
    for zone in ZONES {
        fleet
            .east
            .wait_for("DNSZone", zone, |zone| {
                zone["status"]["expiredOwners"] == json!(["west"])
            })
            .await;
    }
    let doctor = fleet.east.tool(&["doctor"]).await.stdout;
    assert!(
        doctor.contains("the heartbeat of west") && !doctor.contains("another owner"),
        "{doctor}"
    );
    fleet.west.operator.restart();
    fleet.pdns_proxy.reset();
    timed(
        "a restarted cluster's addresses return",
        serves(fleet, &[EAST, WEST], WEST),
    )
    .await;
    fleet
        .east
        .wait_for("DNSZone", PDNS, |zone| {
            zone["status"]["expiredOwners"].is_null()
        })
        .await;

    // The new leader has not brought the failing address back, even for a moment, and its own
    // checks count.
    assert!(
        !fleet
            .writes_but_heartbeats()
            .iter()
            .any(|body| body.contains("checked."))
    );
    ill.answer_with(Some(200));
    join_all(
        checked
            .iter()
            .map(|name| fleet.resolves(name, &["127.0.0.1", "127.0.0.2"])),
    )
    .await;
    join_all(checked.iter().map(|name| fleet.west.withdraw(name))).await;
}

async fn serves(fleet: &Fleet, all: &[&str], active: &str) {
    for zone in ZONES {
        fleet.resolves(&format!("all.{zone}"), all).await;
        fleet.resolves(&format!("active.{zone}"), &[active]).await;
    }
}

/// Over longer than a provider takes to be probed, so that every owner has seen the others' last
/// writes.
async fn nothing_but_heartbeats_is_written(fleet: &Fleet) {
    const QUIET: Duration = Duration::from_secs(12);
    let changes = || async {
        let counts =
            join_all([&fleet.east, &fleet.west].map(|side| side.operator.get("/metrics"))).await;
        let is_a_count = |line: &&str| {
            line.starts_with("zonewright_record_changes_total")
                || line.starts_with("zonewright_kubernetes_writes_total")
        };
        let mut lines: Vec<_> = counts
            .iter()
            .flat_map(|(_, text)| text.lines().filter(is_a_count).map(String::from))
            .collect();
        lines.sort();
        lines
    };
    let is_quiet = || async {
        let before = changes().await;
        fleet.pdns_proxy.reset();
        tokio::time::sleep(QUIET).await;
        assert!(
            !before.is_empty() && fleet.pdns_proxy.writes() > 0,
            "heartbeats go on"
        );
        (fleet.writes_but_heartbeats(), before == changes().await)
    };
    eventually_eq(
        "the zones and the statuses come to rest",
        is_quiet,
        (Vec::new(), true),
    )
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_owner_id_in_two_clusters_is_reported() {
    let fleet = &mut Fleet::start().await;
    let name = &format!("lone.{PDNS}");
    fleet.east.publish(name, &[EAST], json!({})).await;
    fleet.resolves(name, &[EAST]).await;
    fleet.west.operator.terminate().await.success();
    fleet.west.operator = rig::operator(&fleet.west.kube, "east", &fleet.pdns);
    for side in [&fleet.east, &fleet.west] {
        side.wait_for("DNSZone", PDNS, |zone| {
            rig::reason(zone, "Ready") == "DuplicateOwner"
        })
        .await;
    }
    stays(
        "the duplicate deletes nothing",
        Duration::from_secs(12),
        || fleet.pdns.answers(name, "A"),
        [EAST],
    )
    .await;
}
