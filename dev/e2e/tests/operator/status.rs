//! Status says what is so, at every moment.

use kube::api::DynamicObject;
use serde_json::{Value, json};
use zonewright_kube::ApiErrorKind;
use zonewright_runtime::Store;
use zonewright_testkit::kube::condition;
use zonewright_testkit::{Crd, Fault, FaultProxy, PowerDns, eventually_eq, http};
use zonewright_watch::Target;

use crate::rig::{Rig, Site, assert_mentions, ready_message, text};
use crate::schema::the_api_server_refuses_what_cannot_work;

scenarios! {
    Rig = Rig::start();
    a_cname_that_we_see_blocks_only_its_name,
    a_cname_that_powerdns_tells_us_of_blocks_only_its_name,
    a_zone_that_is_being_created_is_pending_and_never_a_failure,
    a_summary_with_nothing_to_count_is_removed,
    ready_waits_for_the_name_servers,
    a_new_generation_is_not_true_before_the_provider_has_it,
    a_typo_holds_what_is_published,
    a_store_is_not_whole_once_its_crd_is_removed,
    the_api_server_refuses_what_cannot_work,
    an_old_failure_gives_way_to_pending,
}

async fn an_old_failure_gives_way_to_pending(rig: &Rig) {
    tokio::join!(
        becomes_pending(rig, "zone-last"),
        becomes_pending(rig, "provider-last")
    );
}

async fn a_store_is_not_whole_once_its_crd_is_removed(rig: &Rig) {
    let crd = || Crd::new("store.example/v1", "Thing", "things");
    let store = Store::<()>::default();
    let api = zonewright_kube::Api::connect(Some(rig.kube.kubeconfig()), None)
        .await
        .unwrap();
    let follow = store.follow(
        api,
        Target::new("store.example", "v1", "things"),
        drop::<DynamicObject>,
        |_, _, _| {},
    );
    let error = || async {
        store
            .sync_state()
            .map_err(|error| error.map(|error| error.kind))
    };
    rig.kube.install([crd()]).await;
    let come_and_go = async {
        eventually_eq("it is listed", error, Ok(())).await;
        rig.kube.uninstall(&crd()).await;
        eventually_eq("it is gone", error, Err(Some(ApiErrorKind::Absent))).await;
    };
    tokio::select! {
        () = follow => unreachable!(),
        () = come_and_go => {}
    }
}

async fn a_cname_that_we_see_blocks_only_its_name(rig: &Rig) {
    let site = rig.site("seen").await;
    site.put_by_hand("app.$. 60 CNAME elsewhere.example.").await;
    one_name_is_blocked_until_the_cname_goes(&site).await;
}

async fn a_cname_that_powerdns_tells_us_of_blocks_only_its_name(rig: &Rig) {
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig.site_with("refused", &proxy.url(), json!({})).await;
    let mut url = Some(format!(
        "{}/api/v1/servers/localhost/zones/refused.example.",
        rig.pdns.url()
    ));
    // The CNAME comes after our last read and before our write.
    proxy.inject(move |call| {
        url.take_if(|_| call.is_write())
            .into_iter()
            .for_each(put_cname_at_once);
        None
    });
    one_name_is_blocked_until_the_cname_goes(&site).await;
}

fn put_cname_at_once(zone_url: String) {
    let records = json!([{"content": "elsewhere.example."}]);
    let set = json!({"name": "app.refused.example.", "type": "CNAME", "ttl": 60, "changetype": "REPLACE", "records": records});
    let put = async move {
        let request = http::client()
            .patch(zone_url)
            .header("X-API-Key", PowerDns::API_KEY);
        request
            .json(&json!({"rrsets": [set]}))
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
    };
    std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(put))
        .join()
        .unwrap();
}

async fn one_name_is_blocked_until_the_cname_goes(site: &Site<'_>) {
    site.record(
        "two",
        &["app.$ ALIAS lb.target.example", "www.$ A 192.0.2.1"],
    )
    .await;
    site.wait_for("DNSRecord", "two", |record| {
        ready_message(record).contains("CNAME")
    })
    .await;
    let record = site.hostname_reads("two", "www.$", "Programmed").await;
    let blocked = site.programmed(&record, "app.$");
    let summary = condition(&record, "DNSRecordsProgrammed");
    assert_eq!(blocked["status"], "False");
    assert_mentions(&text(&blocked["message"]), &["CNAME"]);
    assert_eq!(
        (&summary["status"], &summary["reason"]),
        (&json!("False"), &json!("PartialFailure"))
    );
    assert_mentions(&text(&summary["message"]), &[&site.fill("app.$"), "CNAME"]);
    assert_eq!(site.dig("www.$").await, ["192.0.2.1"]);
    assert_mentions(
        &site.event("DNSRecord", "two", "PartialFailure").await,
        &[&site.fill("app.$")],
    );

    site.rig.pdns.remove(&site.fill("app.$"), "CNAME").await;
    site.ready("DNSRecord", "two").await;
    assert_eq!(site.dig("app.$").await, ["192.0.2.200"]);
    site.event("DNSRecord", "two", "Ready").await;
}

/// The reasons of every condition in every revision.
fn reasons(events: &[Value]) -> Vec<String> {
    let statuses = events.iter().map(|event| &event["object"]["status"]);
    let holders = statuses.flat_map(|status| {
        status["hostnameStatuses"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([status])
    });
    holders
        .flat_map(|holder| holder["conditions"].as_array())
        .flatten()
        .map(|found| text(&found["reason"]))
        .collect()
}

async fn a_zone_that_is_being_created_is_pending_and_never_a_failure(rig: &Rig) {
    let site = rig.bare_site("settling").await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let revisions = rig.kube.watch("DNSRecord", "settling").await;
    proxy.fail_next_write(Fault::Hold);
    site.provider("main", &proxy.url()).await;
    site.zone(
        "main",
        json!({"create": true, "nameServers": ["ns1.example.net"]}),
    )
    .await;
    eventually_eq("the zone is being created", || async { proxy.writes() }, 1).await;
    site.record("early", &["www.$ A 192.0.2.1"]).await;
    site.hostname_reads("early", "www.$", "Pending").await;
    proxy.heal();
    site.ready("DNSRecord", "early").await;
    let fine = [
        "Pending",
        "Programmed",
        "AllRecordsProgrammed",
        "Unchecked",
        "Propagating",
        "Served",
        "Ready",
    ];
    let seen = reasons(&revisions.events());
    assert!(
        seen.iter().all(|reason| fine.contains(&reason.as_str())),
        "{seen:?}"
    );
}

async fn becomes_pending(rig: &Rig, order: &str) {
    let site = rig.bare_site(order).await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    proxy.fail_next_write(Fault::Hold);
    site.record("early", &["www.$ A 192.0.2.1"]).await;
    site.hostname_reads("early", "www.$", "NoMatchingZone")
        .await;
    let zone = json!({"create": true, "nameServers": ["ns1.example.net"]});
    if order == "provider-last" {
        site.zone("main", zone.clone()).await;
        site.hostname_reads("early", "www.$", "CredentialsMissing")
            .await;
    }
    site.provider("main", &proxy.url()).await;
    site.zone("main", zone).await;
    site.hostname_reads("early", "www.$", "Pending").await;
    assert!(
        !rig.pdns.zones().await.contains(&site.fill("$.")),
        "it read Pending only once the zone was made"
    );
    proxy.heal();
    site.ready("DNSRecord", "early").await;
}

async fn a_summary_with_nothing_to_count_is_removed(rig: &Rig) {
    let site = rig.site("summary").await;
    site.ingress("web", &["www.$", "www.elsewhere.example"], "192.0.2.1")
        .await;
    let name = site.derived("Ingress", "web").await;
    let record = site.ready("DNSRecord", &name).await;
    assert_eq!(
        condition(&record, "DNSRecordsProgrammed")["reason"],
        "AllRecordsProgrammed"
    );
    assert_eq!(
        site.programmed(&record, "www.elsewhere.example")["reason"],
        "NotApplicable"
    );
    site.ingress("web", &["www.elsewhere.example"], "192.0.2.1")
        .await;
    let record = site.reads("DNSRecord", &name, "NotApplicable").await;
    assert!(condition(&record, "DNSRecordsProgrammed").is_null());

    site.record("mine", &["mine.$ A 192.0.2.2"]).await;
    site.ready("DNSRecord", "mine").await;
    site.record("mine", &[]).await;
    let record = site.reads("DNSRecord", "mine", "NotApplicable").await;
    assert!(
        condition(&record, "DNSRecordsProgrammed").is_null()
            && record["status"]["hostnameStatuses"].is_null()
    );
    site.emptied().await;
    site.delete("DNSRecord", "mine").await;
    site.gone("DNSRecord", "mine").await;
}

async fn ready_waits_for_the_name_servers(rig: &Rig) {
    let secondary = &rig.other_pdns;
    secondary.create_zone("lagging.example").await;
    let servers = [rig.pdns.dns_address(), secondary.dns_address()];
    let site = rig
        .site_with(
            "lagging",
            &rig.pdns.url(),
            json!({"verify": {"servers": servers}}),
        )
        .await;
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    let served =
        |record: &Value| condition(site.hostname(record, "www.$"), "DNSRecordServed").clone();
    let record = site
        .wait_for("DNSRecord", "www", |record| {
            served(record)["status"] == "False"
        })
        .await;
    assert_eq!(condition(&record, "DNSRecordsProgrammed")["status"], "True");
    assert_eq!(condition(&record, "Ready")["status"], "False");
    assert_mentions(&ready_message(&record), &["www.lagging.example"]);

    secondary
        .put(&["www.lagging.example. 300 A 192.0.2.1"])
        .await;
    let wait = [
        "wait",
        "--for=condition=Ready",
        "--timeout=55s",
        "--namespace=lagging",
        "zwr/www",
    ];
    rig.kube.kubectl().args(wait).run().await.success();
    assert_eq!(site.dig("www.$").await, ["192.0.2.1"]);
    let table = rig
        .kube
        .kubectl()
        .args(["get", "zonewright", "--namespace=lagging"])
        .run()
        .await
        .success();
    assert_mentions(
        &table,
        &["www.lagging.example", "powerdns", "READY", "REASON", "True"],
    );

    site.zone("main", json!({"verify": {"enabled": false}}))
        .await;
    let record = site
        .wait_for("DNSRecord", "www", |record| served(record).is_null())
        .await;
    assert_eq!(condition(&record, "Ready")["status"], "True");
}

async fn a_new_generation_is_not_true_before_the_provider_has_it(rig: &Rig) {
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig.site_with("outage", &proxy.url(), json!({})).await;
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.ready("DNSRecord", "www").await;
    let revisions = rig.kube.watch("DNSRecord", "outage").await;
    proxy.fail_all(Fault::Status(503));
    site.record("www", &["www.$ A 192.0.2.2"]).await;
    let record = site
        .hostname_reads("www", "www.$", "ProviderUnavailable")
        .await;
    assert_eq!(
        condition(&record, "DNSRecordsProgrammed")["reason"],
        "Pending"
    );
    for event in revisions.events() {
        let ready = condition(&event["object"], "Ready");
        assert!(
            ready["observedGeneration"] == 1 || ready["status"] == "False",
            "{ready}"
        );
    }
    site.reads("DNSZone", "main", "ProviderUnavailable").await;
    site.reads("DNSProvider", "main", "ProviderUnavailable")
        .await;
    proxy.heal();
    site.ready("DNSRecord", "www").await;
    assert_eq!(site.dig("www.$").await, ["192.0.2.2"]);
    site.ready("DNSProvider", "main").await;
}

async fn a_typo_holds_what_is_published(rig: &Rig) {
    let site = rig.site("typo").await;
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.ready("DNSRecord", "www").await;
    site.record("www", &["www.$ A 192.0.2.300"]).await;
    let record = site
        .wait_for("DNSRecord", "www", |record| {
            ready_message(record).contains("192.0.2.300")
        })
        .await;
    assert_ne!(condition(&record, "Ready")["status"], "True");
    site.zone("main", json!({"nameServers": ["ns1..example.net"]}))
        .await;
    assert_mentions(
        &ready_message(&site.reads("DNSZone", "main", "Invalid").await),
        &["spec.nameServers[0]"],
    );
    eventually_eq("the record stays", || site.dig("www.$"), ["192.0.2.1"]).await;
}
