//! Owners that probe each other's addresses, with no heartbeat.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use zonewright_testkit::{Endpoint, Port, comes_to_rest, eventually_eq, stays, until};

use crate::checks::probing;
use crate::rig::{Fleet, PDNS, ZONES, reason, record};

/// Longer than a provider takes to be probed, so that every owner has seen the others' last writes.
const QUIET: Duration = Duration::from_secs(12);

async fn is_probed(endpoint: &Endpoint, times: usize) {
    let before = endpoint.requests().len();
    until(
        "the address is probed",
        || async { endpoint.requests().len() },
        |count| *count >= before + times,
    )
    .await;
}

async fn marks_say(fleet: &Fleet, name: &str, words: &str) {
    // A long mark is stored as several strings.
    let says = || async {
        fleet
            .traces(name)
            .await
            .iter()
            .any(|line| line.replace("\" \"", "").contains(words))
    };
    eventually_eq(&format!("a mark on {name} says {words}"), says, true).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_standby_takes_over_from_a_dead_cluster() {
    let mut fleet = Fleet::without_heartbeats().await;
    let port = Port::reserve();
    let primary = Endpoint::start(1, &port, None).await;
    let standby = Endpoint::start(2, &port, None).await;
    let names = ZONES.map(|zone| format!("app.{zone}"));
    let serves = async |fleet: &Fleet, endpoint: &Endpoint| {
        join_all(
            names
                .iter()
                .map(async |name| fleet.resolves(name, &[&endpoint.ip()]).await),
        )
        .await;
    };
    // The primary comes second, which changes nothing in the standby's status.
    for (side, endpoint, priority) in [(&fleet.west, &standby, 2), (&fleet.east, &primary, 1)] {
        for name in &names {
            side.publish(name, &[&endpoint.ip()], probing(&port, priority))
                .await;
        }
        serves(&fleet, endpoint).await;
    }

    fleet.east.operator.terminate().await.success();
    primary.answer_with(None);
    serves(&fleet, &standby).await;
    let stored = fleet
        .west
        .wait_for("DNSRecord", &names[0], |record| {
            reason(record, "Healthy") == "Healthy"
        })
        .await;
    assert_eq!(
        stored["status"]["health"].as_array().unwrap().len(),
        1,
        "status shows only its own addresses"
    );

    // Neither one's restart brings the dead address back, even for a moment.
    fleet.west.operator.terminate().await.success();
    fleet.pdns_proxy.reset();
    fleet.west.operator.restart();
    fleet.east.operator.restart();
    marks_say(&fleet, &names[0], ";down:127.0.0.1").await;
    let writes = fleet.writes_but_heartbeats();
    assert!(
        !writes.iter().any(|body| body.contains("\"127.0.0.1\"")),
        "{writes:?}"
    );

    // The standby's report outlives its operator, and does not keep the recovered primary out.
    fleet.west.operator.kill();
    primary.answer_with(Some(200));
    serves(&fleet, &primary).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn live_owners_that_disagree_come_to_rest() {
    let fleet = Fleet::without_heartbeats().await;
    let name = &format!("app.{PDNS}");
    // Each serves on a port of its own, so each fails the other's check.
    let ports = [Port::reserve(), Port::reserve()];
    let primary = Endpoint::start(1, &ports[0], None).await;
    let standby = Endpoint::start(2, &ports[1], None).await;
    let impostors = [
        Endpoint::start(2, &ports[0], None).await,
        Endpoint::start(1, &ports[1], None).await,
    ];
    for endpoint in impostors.iter() {
        endpoint.answer_with(Some(404));
    }
    fleet
        .east
        .publish(name, &[&primary.ip()], probing(&ports[0], 1))
        .await;
    fleet
        .west
        .publish(name, &[&standby.ip()], probing(&ports[1], 2))
        .await;
    marks_say(&fleet, name, "confirmed:127.0.0.1@1").await;
    marks_say(&fleet, name, "confirmed:127.0.0.2@1").await;
    comes_to_rest("the writes to PowerDNS", QUIET, || async {
        fleet.pdns_proxy.writes()
    })
    .await;
    assert_eq!(fleet.pdns.answers(name, "A").await, [primary.ip()]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn another_owners_address_gets_no_secret_and_no_forbidden_probe() {
    let fleet = Fleet::without_heartbeats().await;
    let [guarded, barred] = ["guarded", "barred"].map(|label| format!("{label}.{PDNS}"));
    let ports = [Port::reserve(), Port::reserve()];
    let own = [
        Endpoint::start(1, &ports[0], None).await,
        Endpoint::start(1, &ports[1], None).await,
    ];
    let theirs = [
        Endpoint::start(2, &ports[0], None).await,
        Endpoint::start(2, &ports[1], None).await,
    ];
    theirs[0].answer_with(Some(401));
    theirs[1].answer_with(Some(503));
    for name in [&guarded, &barred] {
        fleet
            .east
            .publish(
                name,
                &[&theirs[0].ip()],
                json!({"routing": {"priority": 1}}),
            )
            .await;
        fleet.resolves(name, &[&theirs[0].ip()]).await;
    }
    // So that nobody answers a report.
    fleet.east.operator.kill();

    let west = &fleet.west;
    west.secret(
        "headers",
        json!({"zonewright.dev/health-check": "true"}),
        json!({"X-Token": "sesame"}),
    )
    .await;
    let mut entry = probing(&ports[0], 2);
    entry["healthCheck"]["headersSecretRef"] = json!({"name": "headers"});
    west.publish(&guarded, &[&own[0].ip()], entry).await;
    west.kube.create_namespace("shop").await;
    west.put(
        "DNSRecord",
        "shop",
        "web",
        record(&barred, &[&own[1].ip()], probing(&ports[1], 2)),
    )
    .await;
    west.operator
        .wait_for_log("of another owner, cannot be probed")
        .await;
    tokio::join!(is_probed(&theirs[0], 3), is_probed(&own[0], 1));
    let answers = || join_all([&guarded, &barred].map(|name| fleet.pdns.answers(name, "A")));
    stays(
        "the other owner's addresses",
        Duration::from_secs(3),
        answers,
        [["127.0.0.2"]; 2],
    )
    .await;
    assert!(own[0].requests()[0].contains("sesame"));
    assert!(!theirs[0].requests().concat().contains("sesame"));
    assert_eq!(theirs[1].requests(), [""; 0]);

    theirs[0].answer_with(Some(503));
    fleet.resolves(&guarded, &[&own[0].ip()]).await;
}
