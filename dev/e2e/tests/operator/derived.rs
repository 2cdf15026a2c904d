//! Derived DNSRecords, their DNS records and their marks go exactly when their source stops asking.

use futures::future::join_all;
use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::{FaultProxy, eventually_eq, stays};

use crate::rig::{A_WHILE, Rig, Site, assert_mentions, documented_rights};

const ADDRESS: &str = "192.0.2.1";
const ROUTES: [(&str, &str); 5] = [
    ("HTTPRoute", "HTTP"),
    ("GRPCRoute", "HTTP"),
    ("TLSRoute", "TLS"),
    ("TCPRoute", "TCP"),
    ("UDPRoute", "UDP"),
];

/// A way in which an object, called `web`, stops asking.
#[derive(Clone, Copy, Debug)]
enum Stop {
    Deleted,
    AnnotationRemoved(&'static str),
    OptedOut,
    HostnamesDropped,
    ListenerNamesCleared,
    Detached,
    ParentOptedOut,
    ParentDeleted,
}

fn cases() -> Vec<(&'static str, Stop)> {
    use Stop::*;
    let mut cases = vec![
        ("Service", AnnotationRemoved("hostname")),
        ("Service", OptedOut),
        ("Service", Deleted),
        ("Ingress", HostnamesDropped),
        ("Ingress", OptedOut),
        ("Ingress", Deleted),
        ("Gateway", AnnotationRemoved("publish")),
        ("Gateway", ListenerNamesCleared),
        ("Gateway", Deleted),
        ("HTTPRoute", Detached),
        ("HTTPRoute", ParentDeleted),
        ("HTTPRoute", Deleted),
    ];
    cases.extend(ROUTES.map(|(kind, _)| (kind, ParentOptedOut)));
    cases
}

scenarios! {
    Rig = Rig::start();
    derived_records_follow_their_sources,
    one_hostname_goes_alone,
    edits_by_hand_change_no_dns,
    a_missing_address_holds,
    an_authored_record_may_have_a_derived_ones_name,
}

async fn derived_records_follow_their_sources(rig: &Rig) {
    let watched = cases()
        .into_iter()
        .enumerate()
        .map(async |(at, (kind, stop))| {
            let (site, record) = publish(rig, &format!("watched-{at}"), kind).await;
            stop.apply(&site, kind).await;
            nothing_is_left_and_the_name_is_free(&site, &record).await;
            if !matches!(stop, Stop::Deleted) {
                assert_mentions(
                    &site.event(kind, "web", "RecordsPruned").await,
                    &[&site.fill("www.$")],
                );
            }
        });
    join_all(watched).await;
}

#[tokio::test]
async fn derived_records_follow_what_happened_while_the_operator_was_down() {
    let rig = &Rig::start().await;
    let unwatched = cases()
        .into_iter()
        .enumerate()
        .map(async |(at, (kind, stop))| {
            (
                publish(rig, &format!("unwatched-{at}"), kind).await,
                kind,
                stop,
            )
        });
    let unwatched = join_all(unwatched).await;
    rig.stop().await;
    join_all(
        unwatched
            .iter()
            .map(|((site, _), kind, stop)| stop.apply(site, kind)),
    )
    .await;
    rig.resume().await;
    join_all(
        unwatched
            .iter()
            .map(|((site, record), ..)| nothing_is_left_and_the_name_is_free(site, record)),
    )
    .await;
}

async fn an_authored_record_may_have_a_derived_ones_name(rig: &Rig) {
    let site = rig.site("namesake").await;
    site.ingress("web", &["www.$"], ADDRESS).await;
    let name = &site.derived("Ingress", "web").await;
    site.delete("Ingress", "web").await;
    site.gone("DNSRecord", name).await;
    site.record(name, &["own.$ A 192.0.2.2"]).await;
    site.ready("DNSRecord", name).await;

    site.ingress("web", &["www.$"], ADDRESS).await;
    site.resolves("www.$", &[ADDRESS]).await;
    site.record(name, &["own.$ A 192.0.2.3"]).await;
    site.reads("DNSRecord", name, "Ready").await;
    site.delete("DNSRecord", name).await;
    site.ingress("web", &["www.$"], "192.0.2.4").await;
    site.resolves("own.$", &[]).await;
    site.hostname_reads(name, "www.$", "Programmed").await;
}

#[tokio::test]
async fn a_backlog_costs_two_writes_a_record() {
    let rig = &Rig::start().await;
    const COUNT: usize = 120;
    let site = rig
        .site_with(
            "backlog",
            &rig.pdns.url(),
            json!({"verify": {"enabled": false}}),
        )
        .await;
    rig.stop().await;
    join_all((0..COUNT).map(async |at| {
        site.ingress(&format!("web{at}"), &[&format!("h{at}.$")], ADDRESS)
            .await
    }))
    .await;
    rig.resume().await;
    let ready = || async {
        let records = rig.kube.list("DNSRecord", "backlog").await;
        records
            .iter()
            .filter(|record| condition(record, "Ready")["status"] == "True")
            .count()
    };
    eventually_eq("every record is ready", ready, COUNT).await;
    // The last few are no backlog, so they may get an Event, and a first status that is not the
    // last.
    let calls = rig.kube.calls_by(&rig.user);
    let count = |resource| {
        calls
            .iter()
            .filter(|call| call.uri.contains(&format!("/backlog/{resource}")))
            .count()
    };
    assert!(count("events") < COUNT, "{} Events", count("events"));
    assert!(
        count("dnsrecords") <= 2 * COUNT + 3 * 65,
        "{} calls",
        count("dnsrecords")
    );
}

fn listener(protocol: &str, hostname: Option<&str>) -> Value {
    let mut listener = json!({"name": "main", "port": 443, "protocol": protocol});
    if protocol == "TLS" {
        listener["tls"] = json!({"mode": "Passthrough"});
    }
    hostname.inspect(|hostname| listener["hostname"] = (*hostname).into());
    listener
}

fn gateway(name: &str, listener: Value) -> Value {
    json!({
        "apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway",
        "metadata": {"name": name, "annotations": {"zonewright.dev/publish": "true"}},
        "spec": {"gatewayClassName": "test", "listeners": [listener]},
        "status": {"addresses": [{"type": "IPAddress", "value": ADDRESS}]},
    })
}

fn route(kind: &str) -> Value {
    let accepted = json!({
        "type": "Accepted", "status": "True", "reason": "Accepted", "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let parent = json!({"name": "parent"});
    let mut route = json!({
        "apiVersion": "gateway.networking.k8s.io/v1", "kind": kind, "metadata": {"name": "web"},
        "spec": {"parentRefs": [parent], "rules": [{"backendRefs": [{"name": "app", "port": 80}]}]},
        "status": {"parents": [{"parentRef": parent, "controllerName": "example.net/test", "conditions": [accepted]}]},
    });
    if matches!(kind, "TCPRoute" | "UDPRoute") {
        route["metadata"]["annotations"] = json!({"zonewright.dev/hostname": "www.$"});
    } else {
        route["spec"]["hostnames"] = json!(["www.$"]);
    }
    route
}

/// Has an object of this kind publish `www`, and returns the name of its DNSRecord.
async fn publish<'a>(rig: &'a Rig, name: &str, kind: &str) -> (Site<'a>, String) {
    let site = rig.site(name).await;
    match kind {
        "Ingress" => site.ingress("web", &["www.$"], ADDRESS).await,
        "Gateway" => {
            site.apply(&gateway("web", listener("HTTP", Some("www.$"))).to_string())
                .await
        }
        "Service" => {
            let service = json!({
                "apiVersion": "v1", "kind": "Service",
                "metadata": {"name": "web", "annotations": {"zonewright.dev/hostname": "www.$"}},
                "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
                "status": {"loadBalancer": {"ingress": [{"ip": ADDRESS}]}},
            });
            site.apply(&service.to_string()).await;
        }
        _ => {
            let protocol = ROUTES.iter().find(|(route, _)| *route == kind).unwrap().1;
            site.apply(&gateway("parent", listener(protocol, None)).to_string())
                .await;
            site.apply(&route(kind).to_string()).await;
        }
    }
    let name = site.derived(kind, "web").await;
    let record = site.ready("DNSRecord", &name).await;
    assert_eq!(site.dig("www.$").await, [ADDRESS]);
    assert_eq!(
        record["spec"]["source"],
        json!({"kind": kind, "name": "web"})
    );
    assert_eq!(
        record["metadata"]["ownerReferences"][0]["uid"],
        site.get(kind, "web").await.unwrap()["metadata"]["uid"]
    );
    assert!(record["metadata"]["finalizers"].is_null());
    (site, name)
}

impl Stop {
    async fn apply(self, site: &Site<'_>, kind: &str) {
        match self {
            Self::Deleted => site.delete(kind, "web").await,
            Self::AnnotationRemoved(key) => site.annotate(kind, "web", key, Value::Null).await,
            Self::OptedOut => site.annotate(kind, "web", "publish", "false").await,
            Self::HostnamesDropped => {
                site.patch(kind, "web", json!({"spec": {"rules": [{}]}}))
                    .await
            }
            Self::ListenerNamesCleared => {
                site.patch(
                    kind,
                    "web",
                    json!({"spec": {"listeners": [listener("HTTP", None)]}}),
                )
                .await
            }
            Self::Detached => {
                site.patch(kind, "web", json!({"spec": {"parentRefs": []}}))
                    .await
            }
            Self::ParentOptedOut => site.annotate("Gateway", "parent", "publish", "false").await,
            Self::ParentDeleted => site.delete("Gateway", "parent").await,
        }
    }
}

async fn nothing_is_left_and_the_name_is_free(site: &Site<'_>, record: &str) {
    site.gone("DNSRecord", record).await;
    site.emptied().await;
    site.record("next", &["www.$ CNAME lb.target.example"])
        .await;
    site.hostname_reads("next", "www.$", "Programmed").await;
}

async fn one_hostname_goes_alone(rig: &Rig) {
    let site = rig.site("dropped").await;
    site.ingress("web", &["www.$", "old.$"], ADDRESS).await;
    let name = site.derived("Ingress", "web").await;
    site.ready("DNSRecord", &name).await;
    site.ingress("web", &["www.$"], ADDRESS).await;
    assert_mentions(
        &site.event("Ingress", "web", "RecordsPruned").await,
        &["old.dropped.example"],
    );
    site.resolves("old.$", &[]).await;
    let record = site.ready("DNSRecord", &name).await;
    assert_eq!(
        record["spec"]["records"],
        json!([{"name": "www.dropped.example", "type": "A", "values": [ADDRESS]}])
    );
    assert_eq!(site.stored().await.len(), 2, "one record and its mark");
}

async fn edits_by_hand_change_no_dns(rig: &Rig) {
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig.site_with("edited", &proxy.url(), json!({})).await;
    site.ingress("web", &["www.$"], ADDRESS).await;
    let name = site.derived("Ingress", "web").await;
    let original = site.ready("DNSRecord", &name).await;
    proxy.reset();
    let edit = json!({"adopt": true, "records": [{"name": "other.$", "type": "A", "values": ["192.0.2.66"]}]});
    site.patch(
        "DNSRecord",
        &name,
        json!({"spec": edit, "metadata": {"labels": null}}),
    )
    .await;
    site.wait_for("DNSRecord", &name, |record| {
        record["spec"] == original["spec"]
    })
    .await;
    site.delete("DNSRecord", &site.derived("Ingress", "web").await)
        .await;
    site.wait_for("DNSRecord", &name, |record| {
        record["metadata"]["uid"] != original["metadata"]["uid"]
    })
    .await;
    assert_eq!(
        site.ready("DNSRecord", &name).await["spec"],
        original["spec"]
    );
    assert_eq!(proxy.writes(), 0);
}

async fn a_missing_address_holds(rig: &Rig) {
    let (site, record) = publish(rig, "addressless", "Service").await;
    rig.kube
        .patch_status(
            "Service",
            &site.path("web"),
            json!({"loadBalancer": {"ingress": null}}),
        )
        .await;
    site.reads("DNSRecord", &record, "Stale").await;
    stays("the name", A_WHILE, || site.dig("www.$"), [ADDRESS]).await;
}

#[tokio::test]
async fn a_read_error_holds() {
    let rig = &Rig::start().await;
    let (ingress, route) = tokio::join!(
        publish(rig, "unreadable", "Ingress"),
        publish(rig, "orphaned", "HTTPRoute")
    );
    rig.stop().await;
    let fewer = documented_rights()
        .replace("ingresses", "ingressclasses")
        .replace("gateways", "gatewayclasses");
    rig.kube.user("operator", &fewer).await;
    let may_list = || {
        rig.kube
            .may(&rig.user, "list", "networking.k8s.io", "ingresses", "")
    };
    zonewright_testkit::eventually_eq("the right is gone", may_list, false).await;
    rig.resume().await;
    let held = [ingress, route];
    join_all(held.iter().map(async |(site, record)| {
        site.reads("DNSRecord", record, "Stale").await;
        stays("the name", A_WHILE, || site.dig("www.$"), [ADDRESS]).await;
    }))
    .await;
    let revisions = rig.kube.watch("DNSRecord", "unreadable").await;
    rig.kube.user("operator", documented_rights()).await;
    join_all(
        held.iter()
            .map(|(site, record)| site.ready("DNSRecord", record)),
    )
    .await;
    assert!(
        revisions
            .events()
            .iter()
            .all(|event| event["type"] == "MODIFIED")
    );
}
