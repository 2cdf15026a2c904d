//! The operator's health checks.

use serde_json::{Value, json};
use zonewright_testkit::{Endpoint, Port, eventually_eq, until};

use crate::rig::{Fleet, PDNS, reason, record, timed};

/// The fields of an entry that is probed on this port.
pub fn probing(port: &Port, priority: u16) -> Value {
    let check = json!({"port": port.number(), "path": "/up", "interval": "2s", "timeout": "1s", "failureThreshold": 2});
    json!({"routing": {"priority": priority}, "healthCheck": check})
}

pub async fn an_endpoint_fails_and_recovers(fleet: &Fleet, zone: &str) {
    let name = &format!("failover.{zone}");
    let port = Port::reserve();
    let [one, two, standby] =
        &futures::future::join_all([1, 2, 3].map(|host| Endpoint::start(host, &port, None))).await
            [..]
    else {
        unreachable!()
    };
    fleet
        .east
        .publish(name, &[&one.ip(), &two.ip()], probing(&port, 1))
        .await;
    fleet
        .west
        .publish(name, &[&standby.ip()], probing(&port, 2))
        .await;
    for side in [&fleet.east, &fleet.west] {
        side.ready(name).await;
        side.wait_for("DNSRecord", name, |record| {
            reason(record, "Healthy") == "Healthy"
        })
        .await;
    }
    fleet.resolves(name, &[&one.ip(), &two.ip()]).await;
    let request = &one.requests()[0];
    assert!(
        request.starts_with("get /up ") && request.contains(&format!("host: {name}:")),
        "{request}"
    );

    one.answer_with(Some(503));
    timed(
        &format!("{zone}: an address that answers 503 leaves"),
        fleet.resolves(name, &[&two.ip()]),
    )
    .await;
    let record = fleet
        .east
        .wait_for("DNSRecord", name, |record| {
            reason(record, "Healthy") == "Unhealthy"
        })
        .await;
    let failing = json!({"hostname": name, "address": one.ip(), "healthy": false, "message": "HTTP status 503"});
    assert_eq!(record["status"]["health"][0], failing);
    assert!(
        fleet
            .east
            .operator
            .metric("zonewright_health_addresses", &[r#"verdict="failing""#])
            .await
            >= Some(1.0)
    );

    two.answer_with(None);
    timed(
        &format!("{zone}: the standby replaces a silent address"),
        fleet.resolves(name, &[&standby.ip()]),
    )
    .await;
    standby.answer_with(Some(500));
    timed(
        &format!("{zone}: with none healthy, all stay"),
        fleet.resolves(name, &[&one.ip(), &two.ip(), &standby.ip()]),
    )
    .await;
    one.answer_with(Some(200));
    timed(
        &format!("{zone}: an address returns"),
        fleet.resolves(name, &[&one.ip()]),
    )
    .await;
    tokio::join!(fleet.east.withdraw(name), fleet.west.withdraw(name));
    eventually_eq("nothing is left", || fleet.traces(name), [""; 0]).await;
}

pub async fn headers_come_only_from_a_labelled_secret(fleet: &Fleet) {
    let name = &format!("headers.{PDNS}");
    let port = Port::reserve();
    let side = &fleet.east;
    let endpoint = Endpoint::start(1, &port, None).await;
    let data = json!({"X-Token": "sesame\n"});
    side.secret("headers", json!({}), data.clone()).await;
    let mut entry = probing(&port, 0);
    entry["healthCheck"]["headersSecretRef"] = json!({"name": "headers"});
    side.publish(name, &[&endpoint.ip()], entry).await;
    side.wait_for("DNSRecord", name, |record| {
        says(record, "zonewright.dev/health-check=true")
    })
    .await;
    fleet.resolves(name, &[&endpoint.ip()]).await;
    assert_eq!(endpoint.requests(), [""; 0]);

    side.secret(
        "headers",
        json!({"zonewright.dev/health-check": "true"}),
        data,
    )
    .await;
    let requests = until(
        "a probe comes",
        || async { endpoint.requests() },
        |requests| !requests.is_empty(),
    )
    .await;
    assert!(requests[0].contains("x-token: sesame\r\n"), "{requests:?}");
    side.withdraw(name).await;
    assert!(!side.operator.log().contains("sesame"));
}

pub async fn a_tenant_reaches_only_the_listed_networks(fleet: &Fleet) {
    let name = &format!("tenant.{PDNS}");
    let port = Port::reserve();
    let side = &fleet.east;
    let listed = Endpoint::start(1, &port, None).await;
    let unlisted = Endpoint::start(2, &port, None).await;
    side.kube.create_namespace("shop").await;
    side.put(
        "DNSRecord",
        "shop",
        "web",
        record(name, &[&listed.ip(), &unlisted.ip()], probing(&port, 0)),
    )
    .await;
    let is_judged = |record: &Value| {
        says(record, "--allow-egress") && record["status"]["health"][1]["healthy"] == true
    };
    assert_eq!(
        reason(
            &side.kube.wait_for("DNSRecord", "shop/web", is_judged).await,
            "Healthy"
        ),
        "NotProbed"
    );
    assert_eq!(unlisted.requests(), [""; 0]);
    side.kube.delete("DNSRecord", "shop/web").await;
    let probed = || {
        side.operator
            .metric("zonewright_health_addresses", &[r#"namespace="shop""#])
    };
    eventually_eq("its probes end", probed, None).await;
}

/// No connection can be made to loopback's broadcast address, as none can to IPv6 from a pod
/// without it.
pub async fn an_address_without_a_route_from_here_is_not_judged(fleet: &Fleet) {
    const NO_ROUTE: &str = "127.255.255.255";
    let name = &format!("routeless.{PDNS}");
    let port = Port::reserve();
    let side = &fleet.east;
    let endpoint = Endpoint::start(1, &port, None).await;
    side.publish(name, &[&endpoint.ip(), NO_ROUTE], probing(&port, 0))
        .await;
    let is_judged = |record: &Value| {
        says(record, "no route") && record["status"]["health"][1]["healthy"] == true
    };
    assert_eq!(
        reason(
            &side.wait_for("DNSRecord", name, is_judged).await,
            "Healthy"
        ),
        "NotProbed"
    );
    fleet.resolves(name, &[&endpoint.ip(), NO_ROUTE]).await;
    side.withdraw(name).await;
}

fn says(record: &Value, words: &str) -> bool {
    record["status"]["health"][0]["message"]
        .as_str()
        .is_some_and(|message| message.contains(words))
}
