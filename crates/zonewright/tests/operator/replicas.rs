//! Restarts, leaders and followers.

use std::time::Duration;

use serde_json::json;
use zonewright_testkit::{Fault, FaultProxy, Port, Process, TcpProxy, dns, eventually_eq, stays};

use crate::rig::{A_WHILE, HOME, Rig, assert_mentions, ready_message};

async fn leads(operator: &Process, expected: bool) {
    eventually_eq("the gauge", || operator.metric("zonewright_leader", &[]), Some(f64::from(expected))).await;
}

#[tokio::test]
async fn replicas_come_and_go_without_harm() {
    let rig = &Rig::start().await;
    a_settled_operator_writes_nothing_even_across_a_restart(rig).await;
    rig.stop().await;
    one_replica_writes_and_all_serve(rig).await;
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
    let mut settled = (0, 0);
    while std::mem::replace(&mut settled, writes().await) != settled {
        tokio::time::sleep(A_WHILE).await;
    }
    // A slow provider draws out the time in which the new process knows nothing.
    proxy.fail_all(Fault::Delay(Duration::from_millis(700)));
    proxy.reset();
    rig.restart().await;
    let programmed = || async { rig.operator().metric("zonewright_names", &["reason=\"Programmed\""]).await };
    eventually_eq("every name has been found again", programmed, Some(4.0)).await;
    tokio::time::sleep(2 * A_WHILE).await;
    assert_eq!(rig.kube.writes_by(&rig.user)[settled.0..], []);
    // After a crash it reads every zone as a follower, until the Lease runs out, and then again as the leader.
    rig.operator().kill();
    rig.resume().await;
    eventually_eq("every name has been found again", programmed, Some(4.0)).await;
    tokio::time::sleep(2 * A_WHILE).await;
    assert_eq!(rig.kube.writes_by(&rig.user)[settled.0..], []);
    assert_eq!(proxy.writes(), 0);
    let listed_secrets: Vec<_> =
        rig.kube.calls_by(&rig.user).into_iter().filter(|call| call.uri.contains("/secrets?")).collect();
    assert!(
        !listed_secrets.is_empty() && listed_secrets.iter().all(|call| call.uri.contains("fieldSelector=metadata"))
    );
}

async fn one_replica_writes_and_all_serve(rig: &Rig) {
    let (link, ports) = (TcpProxy::start(rig.kube.address()).await, [Port::reserve(), Port::reserve()]);
    let replica = |kubeconfig: &std::path::Path, port: &Port| {
        rig.strict_command(kubeconfig).arg("--allow-egress=127.0.0.1").arg(format!("--dns-address={port}")).start()
    };
    let first = replica(&rig.kube.kubeconfig_via(&rig.user, link.address()), &ports[0]);
    first.wait_for_log("leading").await;
    let follower = rig.kube.user("follower", crate::rig::documented_rights()).await;
    let second = replica(&follower.kubeconfig, &ports[1]);
    second.ready().await;

    let own = rig.site_in(HOME, "builtin");
    own.put("DNSProvider", "builtin", json!({"builtin": {}})).await;
    own.put("DNSZone", "builtin", json!({"domainName": "$", "providerRef": {"name": "builtin"}})).await;
    own.record("www", &["www.$ A 192.0.2.7"]).await;
    own.ready("DNSRecord", "www").await;
    for port in &ports {
        dns::wait_for(port.address(), "www.builtin.example", "A", &["192.0.2.7"]).await;
    }
    own.put("DNSZone", "twin", json!({"domainName": "$", "providerRef": {"name": "builtin"}, "view": "other"})).await;
    assert_mentions(&ready_message(&own.reads("DNSZone", "twin", "Conflict").await), &["zonewright/builtin"]);
    own.delete("DNSZone", "twin").await;
    let site = rig.site("elected").await;
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.ready("DNSRecord", "www").await;
    assert_eq!(rig.kube.writes_by(&follower), []);

    // Cut off, the old leader still wants the old value, and can still reach PowerDNS.
    link.cut();
    leads(&second, true).await;
    leads(&first, false).await;
    site.record("www", &["www.$ A 192.0.2.2"]).await;
    site.ready("DNSRecord", "www").await;
    let serial = || async { rig.pdns.zone("elected.example").await["serial"].clone() };
    // It probes the zone every 10 s.
    stays("the zone", Duration::from_secs(12), serial, serial().await).await;
    assert_eq!(site.dig("www.$").await, ["192.0.2.2"]);

    own.delete("DNSZone", "builtin").await;
    own.gone("DNSZone", "builtin").await;
    second.terminate().await.success();
    assert!(rig.kube.get("Lease", "zonewright/zonewright").await.unwrap()["spec"]["holderIdentity"].is_null());
    link.restore();
    leads(&first, true).await;
    dns::wait_for(ports[0].address(), "www.builtin.example", "A", &[]).await;
    site.resolves("www.$", &["192.0.2.2"]).await;
}
