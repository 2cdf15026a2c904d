//! Restarts, and replicas that share the zones.

use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::json;
use zonewright_testkit::{
    Fault, FaultProxy, Port, Process, Signal, TcpProxy, comes_to_rest, dns, eventually_eq, stays, until,
};

use crate::rig::{A_WHILE, HOME, Rig, Site, assert_mentions, ready_message};

/// Outlasts what the test does meanwhile.
const HANG: Duration = Duration::from_secs(55);

async fn leads(operator: &Process, expected: bool) {
    eventually_eq("the gauge", || operator.metric("zonewright_leader", &[]), Some(f64::from(expected))).await;
}

#[tokio::test]
async fn replicas_come_and_go_without_harm() {
    let rig = &Rig::start().await;
    a_settled_operator_writes_nothing_even_across_a_restart(rig).await;
    rig.stop().await;
    replicas_share_the_zones(rig).await;
}

async fn a_settled_operator_writes_nothing_even_across_a_restart(rig: &Rig) {
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig.site_with("settled", &proxy.url(), json!({"soa": {"refresh": 7200}})).await;
    let child = json!({"domainName": "child.$", "create": true, "nameServers": ["ns.example.net"], "dnssec": true,
        "parentRef": {"name": "main"}});
    site.zone("child", child).await;
    site.put_by_hand("taken.$. 60 A 192.0.2.9").await;
    site.ingress("web", &["www.$", "www.elsewhere.example"], "192.0.2.1").await;
    site.record("good", &["good.$ A 192.0.2.2", "good.$ TXT v=spf1 -all"]).await;
    site.record("mixed", &["fine.$ A 192.0.2.3", "taken.$ A 192.0.2.3", "a.nowhere.example A 192.0.2.3"]).await;
    site.ready("DNSZone", "child").await;
    site.ready("DNSRecord", &site.derived("Ingress", "web").await).await;
    site.ready("DNSRecord", "good").await;
    site.wait_for("DNSRecord", "mixed", |record| record.to_string().contains(r#""reason":"Served""#)).await;
    site.wait_for("DNSZone", "main", |zone| zone["status"]["names"] == 4 && zone["status"]["foreignRecordSets"] == 1)
        .await;

    let writes = || async { (rig.kube.writes_by(&rig.user).len(), proxy.writes()) };
    comes_to_rest("the writes", A_WHILE, writes).await;
    let settled = writes().await;
    // A slow provider draws out the time in which the new process knows nothing.
    proxy.fail_all(Fault::Delay(Duration::from_millis(700)));
    proxy.reset();
    rig.restart().await;
    let programmed = || async { rig.operator().metric("zonewright_names", &["reason=\"Programmed\""]).await };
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
    let listed_secrets: Vec<_> =
        rig.kube.calls_by(&rig.user).into_iter().filter(|call| call.uri.contains("/secrets?")).collect();
    let is_narrow = |uri: &str| uri.contains("fieldSelector=metadata") || uri.contains("labelSelector=zonewright.dev");
    assert!(!listed_secrets.is_empty() && listed_secrets.iter().all(|call| is_narrow(&call.uri)));
}

/// The zones that the replica reads, as `namespace/name`.
async fn zones_of(replica: &Process) -> Vec<String> {
    let (_, metrics) = replica.get("/metrics").await;
    let zone = |line: &str| Some(line.strip_prefix("zonewright_zone_up{zone=\"")?.split_once('"')?.0.to_owned());
    metrics.lines().filter_map(zone).collect()
}

/// Waits until the replicas have all the zones between them, and returns the names of each one's in `shared`.
async fn shares(replicas: &[&Process], count: usize) -> Vec<Vec<String>> {
    let names =
        |zones: Vec<String>| zones.iter().filter_map(|zone| Some(zone.strip_prefix("shared/")?.to_owned())).collect();
    let look =
        || async { join_all(replicas.iter().map(|replica| zones_of(replica))).await.into_iter().map(names).collect() };
    until("each zone is on one replica", look, |shares: &Vec<Vec<String>>| {
        let distinct: std::collections::BTreeSet<_> = shares.iter().flatten().collect();
        distinct.len() == count && shares.iter().map(Vec::len).sum::<usize>() == count
    })
    .await
}

async fn replicas_share_the_zones(rig: &Rig) {
    let (link, ports) = (TcpProxy::start(rig.kube.address()).await, [(); 3].map(|()| Port::reserve()));
    let replica = |kubeconfig: &std::path::Path, port: &Port| {
        rig.strict_command(kubeconfig).arg("--allow-egress=127.0.0.1").arg(format!("--dns-address={port}")).start()
    };
    let first = replica(&rig.kube.kubeconfig_via(&rig.user, link.address()), &ports[0]);
    first.wait_for_log("leading").await;
    let (second, third) = (replica(&rig.user.kubeconfig, &ports[1]), replica(&rig.user.kubeconfig, &ports[2]));
    tokio::join!(second.ready(), third.ready());
    let (proxy, site) = (FaultProxy::start(rig.pdns.url()).await, rig.bare_site("shared").await);
    site.provider("main", &proxy.url()).await;
    let (mut count, mut held) = (0, vec![Vec::new()]);
    while held.iter().any(|zones| zones.len() < 3) {
        let (name, domain) = (format!("z{count}"), format!("z{count}.{}", site.domain));
        rig.pdns.create_zone(&domain).await;
        site.zone(&name, json!({"domainName": domain})).await;
        count += 1;
        held = shares(&[&first, &second, &third], count).await;
    }
    tokio::join!(
        every_replica_answers_for_builtin(rig, &ports),
        an_object_in_two_replicas_zones_has_one_status(&site, &proxy, [&held[1][1], &held[2][1]]),
        a_record_that_loses_its_zone_is_still_one_replicas_work(&site, &held[2][2]),
    );

    // Deletes that only the survivors saw are witnessed all the same, so the brake lets them through.
    let zone = &held[2][0];
    let hosts: Vec<_> = (0..12).map(|number| format!("h{number}.{zone}.$")).collect();
    site.ingress("many", &hosts.iter().map(String::as_str).collect::<Vec<_>>(), "192.0.2.1").await;
    site.ready("DNSRecord", &site.derived("Ingress", "many").await).await;
    assert!(shares(&[&first, &second, &third], count).await[2].contains(zone));
    third.kill();
    let killed = Instant::now();
    site.delete("Ingress", "many").await;
    site.resolves(&hosts[11], &[]).await;
    eprintln!("a killed replica's zone is written again after {:?}", killed.elapsed());

    // Cut off, the leader still wants the old value, and can still reach PowerDNS.
    let zone = &held[0][0];
    let (www, domain) = (format!("www.{zone}.$"), format!("{zone}.{}", site.domain));
    site.record("www", &[&format!("{www} A 192.0.2.1")]).await;
    site.ready("DNSRecord", "www").await;
    link.cut();
    site.record("www", &[&format!("{www} A 192.0.2.2")]).await;
    leads(&second, true).await;
    leads(&first, false).await;
    site.ready("DNSRecord", "www").await;
    let serial = || async { rig.pdns.zone(&domain).await["serial"].clone() };
    // It probes the zone every 10 s.
    stays("the zone", Duration::from_secs(11), serial, serial().await).await;
    assert_eq!(site.dig(&www).await, ["192.0.2.2"]);

    let own = rig.site_in(HOME, "builtin");
    own.delete("DNSZone", "builtin").await;
    own.approve("builtin").await;
    own.gone("DNSZone", "builtin").await;
    link.restore();
    dns::wait_for(ports[0].address(), "www.builtin.example", "A", &[]).await;
    let both = [&first, &second];
    until("the first has zones again", || shares(&both, count), |shares| shares[0].contains(zone)).await;
    site.resolves(&www, &["192.0.2.2"]).await;

    // A write that hangs keeps only its own zone from passing on.
    let slow = &held[1][2];
    let path = format!("/zones/{slow}.");
    proxy.reset();
    proxy.inject(move |call| (call.is_write() && call.path.contains(&path)).then_some(Fault::Delay(HANG)));
    site.record("slow", &[&format!("slow.{slow}.$ A 192.0.2.3")]).await;
    eventually_eq("the write is under way", || async { proxy.writes() }, 1).await;
    let (www, stopped) = (format!("www.{}.$", held[1][0]), Instant::now());
    second.signal(Signal::TERM);
    until("it has left", || rig.kube.list("Lease", HOME), |leases| json!(leases).to_string().contains("isLeaving"))
        .await;
    site.record("late", &[&format!("{www} A 192.0.2.3")]).await;
    site.resolves(&www, &["192.0.2.3"]).await;
    eprintln!("a stopped replica's zone is written again after {:?}", stopped.elapsed());
    assert!(second.is_running() && !zones_of(&first).await.contains(&site.path(slow)));
    leads(&first, true).await;
    second.kill();
    first.terminate().await.success();
    assert!(rig.kube.get("Lease", "zonewright/zonewright").await.unwrap()["spec"]["holderIdentity"].is_null());
}

async fn a_record_that_loses_its_zone_is_still_one_replicas_work(site: &Site<'_>, zone: &str) {
    let host = format!("lost.{zone}.$");
    site.record("lost", &[&format!("{host} A 192.0.2.5")]).await;
    site.ready("DNSRecord", "lost").await;
    site.patch("DNSRecord", "lost", json!({"spec": {"zoneRef": {"name": "typo"}}})).await;
    let held = site.hostname_reads("lost", &host, "Stale").await;
    let version = || async { site.get("DNSRecord", "lost").await.unwrap()["metadata"]["resourceVersion"].take() };
    comes_to_rest("its status", A_WHILE, version).await;
    assert_mentions(&held.to_string(), &["zoneRef"]);

    let elsewhere = json!([{"name": "lost.nowhere.example", "type": "A", "values": ["192.0.2.5"]}]);
    site.patch("DNSRecord", "lost", json!({"spec": {"zoneRef": null, "records": elsewhere}})).await;
    site.hostname_reads("lost", "lost.nowhere.example", "NoMatchingZone").await;
    site.resolves(&host, &[]).await;
    site.delete("DNSRecord", "lost").await;
    site.gone("DNSRecord", "lost").await;
}

async fn every_replica_answers_for_builtin(rig: &Rig, ports: &[Port]) {
    let own = rig.site_in(HOME, "builtin");
    own.put("DNSProvider", "builtin", json!({"builtin": {}})).await;
    own.put("DNSZone", "builtin", json!({"domainName": "$", "providerRef": {"name": "builtin"}})).await;
    own.record("www", &["www.$ A 192.0.2.7", "moved.child.$ A 192.0.2.8"]).await;
    own.ready("DNSRecord", "www").await;
    for port in ports {
        dns::wait_for(port.address(), "moved.child.builtin.example", "A", &["192.0.2.8"]).await;
    }
    own.put("DNSZone", "twin", json!({"domainName": "$", "providerRef": {"name": "builtin"}, "view": "other"})).await;
    assert_mentions(&ready_message(&own.reads("DNSZone", "twin", "Conflict").await), &["zonewright/builtin"]);
    own.delete("DNSZone", "twin").await;

    // The child is one replica's, and all must delegate to it and give up its name.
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

async fn an_object_in_two_replicas_zones_has_one_status(site: &Site<'_>, proxy: &FaultProxy, zones: [&String; 2]) {
    let [one, other] = zones.map(|zone| format!("both.{zone}.$"));
    let refuse_writes = || {
        let path = format!("/zones/{}.", zones[1]);
        proxy.inject(move |call| (call.is_write() && call.path.contains(&path)).then_some(Fault::Status(503)));
    };
    refuse_writes();
    site.record("both", &[&format!("{one} A 192.0.2.4"), &format!("{other} A 192.0.2.4")]).await;
    site.hostname_reads("both", &one, "Programmed").await;
    site.hostname_reads("both", &other, "ProviderUnavailable").await;
    site.reads("DNSRecord", "both", "Pending").await;
    proxy.heal();
    let ready = site.ready("DNSRecord", "both").await;
    assert_eq!([site.dig(&one).await, site.dig(&other).await], [["192.0.2.4"]; 2]);
    stays("its status", A_WHILE / 2, || site.get("DNSRecord", "both"), Some(ready)).await;

    refuse_writes();
    site.delete("DNSRecord", "both").await;
    site.resolves(&one, &[]).await;
    assert_mentions(&ready_message(&site.reads("DNSRecord", "both", "CleanupBlocked").await), &[&site.fill(&other)]);
    proxy.heal();
    site.gone("DNSRecord", "both").await;
    for zone in zones {
        assert_eq!(site.rig.pdns.records(&format!("{zone}.{}", site.domain)).await, [""; 0]);
    }
}
