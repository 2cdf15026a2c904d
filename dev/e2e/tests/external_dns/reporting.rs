//! ExternalDNS's metric names, Events and DNSEndpoint status.

use serde_json::Value;
use zonewright_testkit::{Crd, Fault, eventually_eq, stays, until};

use crate::rig::{QUIET, Rig};

scenarios! {
    Rig = start();
    dashboards_keep_their_metrics,
    events_follow_changes,
    status_waits_for_the_provider,
    reports_that_may_not_be_written_do_no_harm,
}

async fn start() -> Rig {
    let rig = Rig::start().await;
    rig.kube.install([Crd::dns_endpoint()]).await;
    rig
}

async fn dashboards_keep_their_metrics(rig: &Rig) {
    let scene = rig.scene("metrics").await;
    scene
        .pdns
        .put(&["theirs.metrics.test. 300 A 203.0.113.9"])
        .await;
    scene.ingress("one", "192.0.2.1").await;
    scene.ingress("two", "192.0.2.2").await;
    let mark = r#"a-wests.metrics.test. 300 TXT "heritage=external-dns,external-dns/owner=west""#;
    let process = scene.program(&["--interval=1s"]).start();
    let metric = async |name: &str, labels: &[&str]| {
        process
            .metric(&format!("external_dns_{name}"), labels)
            .await
    };
    let addresses = [r#"record_type="a""#];
    for (name, labels, value) in [
        ("controller_verified_records", &addresses[..], 2.0),
        ("source_records", &addresses, 2.0),
        ("registry_records", &addresses, 3.0),
        ("controller_verified_a_records", &[], 2.0),
        ("source_aaaa_records", &[], 0.0),
        ("source_endpoints_total", &[], 2.0),
        ("source_errors_total", &[], 0.0),
        ("registry_errors_total", &[], 0.0),
        ("controller_consecutive_soft_errors", &[], 0.0),
        ("build_info", &[], 1.0),
        (
            "http_request_duration_seconds_count",
            &[r#"method="PATCH""#, r#"status="204""#],
            1.0,
        ),
    ] {
        eventually_eq(name, || metric(name, labels), Some(value)).await;
    }
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    for (name, plausible) in [
        ("process_cpu_seconds_total", 0.0..3600.0),
        ("process_resident_memory_bytes", 1e6..1e10),
        ("process_start_time_seconds", now - 3600.0..now + 60.0),
        ("process_open_fds", 4.0..1000.0),
    ] {
        let value = process.metric(name, &[]).await.unwrap();
        assert!(plausible.contains(&value), "{name} {value}");
    }
    scene
        .pdns
        .put(&["wests.metrics.test. 300 A 203.0.113.8", mark])
        .await;
    eventually_eq(
        "the other owner's record is seen",
        || metric("registry_records", &addresses),
        Some(4.0),
    )
    .await;
    scene.ingress("wests", "192.0.2.3").await;
    scene.ingress("theirs", "192.0.2.4").await;
    scene
        .ingress_for("long", &[scene.host(&"x".repeat(64))], "192.0.2.5")
        .await;
    for foreign in [r#"foreign_owner="west""#, r#"foreign_owner="""#] {
        let labels = [
            addresses[0],
            r#"owner="east""#,
            foreign,
            r#"domain="metrics.test""#,
        ];
        eventually_eq(
            foreign,
            || metric("registry_skipped_records_owner_mismatch_per_sync", &labels),
            Some(1.0),
        )
        .await;
    }
    eventually_eq(
        "a bad name",
        || metric("source_invalid_endpoints", &[r#"source_type="ingress""#]),
        Some(1.0),
    )
    .await;
    // Alerts fire when this stops, so it must move at rest too, and stop while the provider is
    // down.
    let last_sync = || metric("controller_last_sync_timestamp_seconds", &[]);
    let first = until("a sync is noted", last_sync, |time| *time > Some(1e9)).await;
    until("it moves at rest", last_sync, |time| *time > first).await;
    scene.proxy.fail_all(Fault::Status(503));
    until(
        "errors count",
        || metric("controller_consecutive_soft_errors", &[]),
        |count| *count > Some(1.0),
    )
    .await;
    stays("it stands still", QUIET * 2, last_sync, last_sync().await).await;
    assert!(metric("registry_errors_total", &[]).await > Some(0.0));
}

async fn events_follow_changes(rig: &Rig) {
    let scene = rig.scene("events").await;
    let flags = ["--events-emit=RecordReady", "--events-emit=RecordError"];
    let events = async || -> Vec<Value> {
        let path = format!(
            "/apis/events.k8s.io/v1/namespaces/{}/events",
            scene.namespace
        );
        scene.kube.call("GET", &path, None).await.result().unwrap()["items"]
            .as_array()
            .unwrap()
            .clone()
    };
    for address in ["192.0.2.1", "192.0.2.2", "192.0.2.2"] {
        scene.ingress("web", address).await;
        scene.once(&flags).run().await.success();
    }
    scene
        .proxy
        .fail_writes(Fault::Reply(422, r#"{"error": "not today"}"#.into()));
    scene.ingress("web", "192.0.2.3").await;
    assert!(
        scene
            .once(&flags)
            .run()
            .await
            .failure()
            .contains("not today")
    );

    let events = events().await;
    let told: Vec<_> = events
        .iter()
        .map(|event| ["reason", "action"].map(|key| event[key].as_str().unwrap()))
        .collect();
    assert_eq!(
        told[..3],
        [
            ["RecordReady", "Created"],
            ["RecordReady", "Updated"],
            ["RecordError", "Updated"]
        ]
    );
    let ingress = scene.kube.get("Ingress", &scene.path("web")).await.unwrap();
    assert_eq!(
        events[0]["note"],
        "(external-dns) record:web.events.test,owner:east,type:A,ttl:300,targets:192.0.2.1"
    );
    assert_eq!(
        events[0]["reportingInstance"],
        "external-dns/source/ingress"
    );
    assert_eq!(events[0]["regarding"]["uid"], ingress["metadata"]["uid"]);
    assert_eq!(events[0]["regarding"]["apiVersion"], "networking.k8s.io/v1");
}

async fn status_waits_for_the_provider(rig: &Rig) {
    let scene = rig.scene("status").await;
    let chart = "
        - {apiGroups: [externaldns.k8s.io], resources: [dnsendpoints], verbs: [get, list, watch]}
        - {apiGroups: [externaldns.k8s.io], resources: [dnsendpoints/status], verbs: [update]}";
    let user = scene.kube.user("status", chart).await;
    let observed = || async {
        scene
            .kube
            .get("DNSEndpoint", &scene.path("web"))
            .await
            .unwrap()["status"]["observedGeneration"]
            .as_i64()
    };
    scene.endpoint("web", "192.0.2.1").await;
    let program = scene.program_as(&user.kubeconfig, &["--source=crd"]);
    program.clone().arg("--once").run().await.success();
    assert_eq!(observed().await, Some(1));

    let process = program.start();
    process.ready().await;
    scene.proxy.fail_writes(Fault::Status(503));
    scene.endpoint("web", "192.0.2.2").await;
    stays("the provider has not taken it", QUIET, observed, Some(1)).await;
    scene.proxy.heal();
    eventually_eq("now it has", observed, Some(2)).await;
    process.terminate().await;
    eventually_eq(
        "one write for each generation",
        || async { scene.kube.writes_by(&user).len() },
        2,
    )
    .await;
}

async fn reports_that_may_not_be_written_do_no_harm(rig: &Rig) {
    let scene = rig.scene("read-only").await;
    let rules =
        "[{apiGroups: [externaldns.k8s.io], resources: [dnsendpoints], verbs: [list, watch]}]";
    let user = scene.kube.user("read-only", rules).await;
    scene.endpoint("one", "192.0.2.1").await;
    scene.endpoint("two", "192.0.2.2").await;
    let run = scene
        .program_as(
            &user.kubeconfig,
            &["--once", "--source=crd", "--events-emit=RecordReady"],
        )
        .run()
        .await;
    assert!(run.succeeded());
    assert_eq!(
        run.stderr.matches("which does not affect DNS").count(),
        2,
        "{}",
        run.stderr
    );
    assert_eq!(scene.addresses().await, 2);
}
