//! Restarts, and a leader with its standbys.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use zonewright_testkit::{
    Fault, FaultProxy, Port, Process, TcpProxy, comes_to_rest, dns, eventually_eq, stays,
};

use crate::rig::{A_WHILE, HOME, Rig, Site, assert_mentions, ready_message};

/// Outlasts what the test does meanwhile.
const HANG: Duration = Duration::from_secs(55);

async fn leads(operator: &Process, expected: bool) {
    eventually_eq(
        "the gauge",
        || operator.metric("zonewright_leader", &[]),
        Some(f64::from(expected)),
    )
    .await;
}

#[tokio::test]
async fn a_settled_operator_writes_nothing_even_across_a_restart() {
    let rig = &Rig::start().await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig
        .site_with("settled", &proxy.url(), json!({"soa": {"refresh": 7200}}))
        .await;
    let child = json!({"domainName": "child.$", "create": true, "nameServers": ["ns.example.net"], "dnssec": true,
        "parentRef": {"name": "main"}});
    site.zone("child", child).await;
    site.put_by_hand("taken.$. 60 A 192.0.2.9").await;
    site.ingress("web", &["www.$", "www.elsewhere.example"], "192.0.2.1")
        .await;
    site.record("good", &["good.$ A 192.0.2.2", "good.$ TXT v=spf1 -all"])
        .await;
    site.record(
        "mixed",
        &[
            "fine.$ A 192.0.2.3",
            "taken.$ A 192.0.2.3",
            "a.nowhere.example A 192.0.2.3",
        ],
    )
    .await;
    site.ready("DNSZone", "child").await;
    site.ready("DNSRecord", &site.derived("Ingress", "web").await)
        .await;
    site.ready("DNSRecord", "good").await;
    site.wait_for("DNSRecord", "mixed", |record| {
        record.to_string().contains(r#""reason":"Served""#)
    })
    .await;
    site.wait_for("DNSZone", "main", |zone| {
        zone["status"]["names"] == 4 && zone["status"]["foreignRecordSets"] == 1
    })
    .await;

    let writes = || async { (rig.kube.writes_by(&rig.user).len(), proxy.writes()) };
    comes_to_rest("the writes", A_WHILE, writes).await;
    let settled = writes().await;
    // A slow provider draws out the time in which the new process knows nothing.
    proxy.fail_all(Fault::Delay(Duration::from_millis(700)));
    proxy.reset();
    rig.restart().await;
    let programmed = || async {
        rig.operator()
            .metric("zonewright_names", &["reason=\"Programmed\""])
            .await
    };
    eventually_eq("every name has been found again", programmed, Some(4.0)).await;
    tokio::time::sleep(2 * A_WHILE).await;
    assert_eq!(rig.kube.writes_by(&rig.user)[settled.0..], []);
    // After a crash it waits until the Leases of the last process have run out.
    rig.operator().kill();
    rig.resume().await;
    eventually_eq("every name has been found again", programmed, Some(4.0)).await;
    tokio::time::sleep(2 * A_WHILE).await;
    assert_eq!(rig.kube.writes_by(&rig.user)[settled.0..], []);
    assert_eq!(proxy.writes(), 0);
    let listed_secrets: Vec<_> = rig
        .kube
        .calls_by(&rig.user)
        .into_iter()
        .filter(|call| call.uri.contains("/secrets?"))
        .collect();
    let is_narrow = |uri: &str| {
        uri.contains("fieldSelector=metadata") || uri.contains("labelSelector=zonewright")
    };
    assert!(!listed_secrets.is_empty());
    for call in listed_secrets {
        assert!(is_narrow(&call.uri), "{}", call.uri);
    }
}

#[tokio::test]
async fn a_standby_takes_over_from_a_leader_that_is_killed_cut_off_or_stopped() {
    let rig = &Rig::without_operator().await;
    let links = join_all([(); 2].map(|()| TcpProxy::start(rig.kube.address()))).await;
    let ports = [(); 3].map(|()| Port::reserve());
    let replica = |kubeconfig: &std::path::Path, port: &Port| {
        rig.strict_command(kubeconfig)
            .arg("--allow-egress=127.0.0.1")
            .arg(format!("--dns-address={port}"))
            .start()
    };
    let first = replica(&rig.user.kubeconfig, &ports[2]);
    first.wait_for_log("leading").await;
    let standbys = [0, 1].map(|at| {
        replica(
            &rig.kube.kubeconfig_via(&rig.user, links[at].address()),
            &ports[at],
        )
    });
    join_all(standbys.iter().map(Process::ready)).await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig.site_with("shared", &proxy.url(), json!({})).await;
    every_replica_answers_for_builtin(rig, &ports).await;
    let (_, page) = standbys[0].get("/").await;
    assert_mentions(&page, &["port-forward"]);

    // Deletes that only the standbys saw are witnessed all the same, so the brake lets them
    // through.
    let hosts: Vec<_> = (0..12).map(|number| format!("h{number}.$")).collect();
    site.ingress(
        "many",
        &hosts.iter().map(String::as_str).collect::<Vec<_>>(),
        "192.0.2.1",
    )
    .await;
    site.ready("DNSRecord", &site.derived("Ingress", "many").await)
        .await;
    first.kill();
    site.delete("Ingress", "many").await;
    site.resolves(&hosts[11], &[]).await;

    // Cut off, the leader still wants the old value, and can still reach PowerDNS.
    let at = usize::from(standbys[0].metric("zonewright_leader", &[]).await != Some(1.0));
    let second = &standbys[at];
    let third = &standbys[1 - at];
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.ready("DNSRecord", "www").await;
    links[at].cut();
    site.record("www", &["www.$ A 192.0.2.2"]).await;
    leads(third, true).await;
    leads(second, false).await;
    site.ready("DNSRecord", "www").await;
    let serial = || async { rig.pdns.zone(&site.domain).await["serial"].clone() };
    // It probes the zone every 10 s.
    stays("the zone", Duration::from_secs(11), serial, serial().await).await;
    assert_eq!(site.dig("www.$").await, ["192.0.2.2"]);

    let own = rig.site_in(HOME, "builtin");
    own.delete("DNSZone", "builtin").await;
    own.approve("builtin").await;
    own.gone("DNSZone", "builtin").await;
    links[at].restore();
    dns::wait_for(ports[at].address(), "www.builtin.example", "A", &[]).await;

    // A write that hangs does not keep the lead from passing on.
    proxy.reset();
    proxy.fail_writes(Fault::Delay(HANG));
    site.record("slow", &["slow.$ A 192.0.2.3"]).await;
    eventually_eq("the write is under way", || async { proxy.writes() }, 1).await;
    proxy.heal();
    third.terminate().await.success();
    leads(second, true).await;
    site.resolves("slow.$", &["192.0.2.3"]).await;
    site.resolves("www.$", &["192.0.2.2"]).await;
    second.terminate().await.success();
    assert!(
        rig.kube
            .get("Lease", "zonewright/zonewright")
            .await
            .unwrap()["spec"]["holderIdentity"]
            .is_null()
    );
}

#[tokio::test]
async fn a_record_has_one_status_whatever_its_zones() {
    let rig = &Rig::with_standby().await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig.bare_site("shared").await;
    site.provider("main", &proxy.url()).await;
    for name in ["one", "other", "third"] {
        let domain = format!("{name}.{}", site.domain);
        rig.pdns.create_zone(&domain).await;
        site.zone(name, json!({"domainName": domain})).await;
    }
    an_object_in_two_zones_has_one_status(&site, &proxy, ["one", "other"]).await;
    a_record_that_loses_its_zone_is_held(&site, "third").await;
}

async fn a_record_that_loses_its_zone_is_held(site: &Site<'_>, zone: &str) {
    let host = format!("lost.{zone}.$");
    site.record("lost", &[&format!("{host} A 192.0.2.5")]).await;
    site.ready("DNSRecord", "lost").await;
    site.patch(
        "DNSRecord",
        "lost",
        json!({"spec": {"zoneRef": {"name": "typo"}}}),
    )
    .await;
    let held = site.hostname_reads("lost", &host, "Invalid").await;
    let version = || async {
        site.get("DNSRecord", "lost").await.unwrap()["metadata"]["resourceVersion"].take()
    };
    comes_to_rest("its status", A_WHILE, version).await;
    assert_mentions(&held.to_string(), &["zoneRef"]);

    let elsewhere = json!([{"name": "lost.nowhere.example", "type": "A", "values": ["192.0.2.5"]}]);
    site.patch(
        "DNSRecord",
        "lost",
        json!({"spec": {"zoneRef": null, "records": elsewhere}}),
    )
    .await;
    site.hostname_reads("lost", "lost.nowhere.example", "NoMatchingZone")
        .await;
    site.resolves(&host, &[]).await;
    site.delete("DNSRecord", "lost").await;
    site.gone("DNSRecord", "lost").await;
}

async fn every_replica_answers_for_builtin(rig: &Rig, ports: &[Port]) {
    let own = rig.site_in(HOME, "builtin");
    own.put("DNSProvider", "builtin", json!({"builtin": {}}))
        .await;
    own.put(
        "DNSZone",
        "builtin",
        json!({"domainName": "$", "providerRef": {"name": "builtin"}}),
    )
    .await;
    own.record("www", &["www.$ A 192.0.2.7", "moved.child.$ A 192.0.2.8"])
        .await;
    own.ready("DNSRecord", "www").await;
    for port in ports {
        dns::wait_for(
            port.address(),
            "moved.child.builtin.example",
            "A",
            &["192.0.2.8"],
        )
        .await;
    }
    own.put(
        "DNSZone",
        "twin",
        json!({"domainName": "$", "providerRef": {"name": "builtin"}, "view": "other"}),
    )
    .await;
    assert_mentions(
        &ready_message(&own.reads("DNSZone", "twin", "Conflict").await),
        &["zonewright/builtin"],
    );
    own.delete("DNSZone", "twin").await;

    // Only the leader writes to the child, and all must delegate to it and give up its name.
    own.provider("main", &rig.pdns.url()).await;
    let child = json!({"domainName": "child.$", "create": true, "nameServers": ["ns.example.net"],
        "parentRef": {"name": "builtin"}});
    own.zone("child", child).await;
    own.ready("DNSZone", "child").await;
    own.resolves("moved.child.$", &["192.0.2.8"]).await;
    for port in ports {
        dns::wait_for(port.address(), "moved.child.builtin.example", "A", &[]).await;
        dns::wait_for(port.address(), "www.builtin.example", "A", &["192.0.2.7"]).await;
    }
}

async fn an_object_in_two_zones_has_one_status(
    site: &Site<'_>,
    proxy: &FaultProxy,
    zones: [&str; 2],
) {
    let [one, other] = zones.map(|zone| format!("both.{zone}.$"));
    let refuse_writes = || {
        let path = format!("/zones/{}.", zones[1]);
        proxy.inject(move |call| {
            (call.is_write() && call.path.contains(&path)).then_some(Fault::Status(503))
        });
    };
    refuse_writes();
    site.record(
        "both",
        &[
            &format!("{one} A 192.0.2.4"),
            &format!("{other} A 192.0.2.4"),
        ],
    )
    .await;
    site.hostname_reads("both", &one, "Programmed").await;
    site.hostname_reads("both", &other, "ProviderUnavailable")
        .await;
    site.reads("DNSRecord", "both", "Pending").await;
    proxy.heal();
    let ready = site.ready("DNSRecord", "both").await;
    assert_eq!(
        [site.dig(&one).await, site.dig(&other).await],
        [["192.0.2.4"]; 2]
    );
    stays(
        "its status",
        A_WHILE / 2,
        || site.get("DNSRecord", "both"),
        Some(ready),
    )
    .await;

    refuse_writes();
    site.delete("DNSRecord", "both").await;
    site.resolves(&one, &[]).await;
    assert_mentions(
        &ready_message(&site.reads("DNSRecord", "both", "CleanupBlocked").await),
        &[&site.fill(&other)],
    );
    proxy.heal();
    site.gone("DNSRecord", "both").await;
    for zone in zones {
        assert_eq!(
            site.rig
                .pdns
                .records(&format!("{zone}.{}", site.domain))
                .await,
            [""; 0]
        );
    }
}
