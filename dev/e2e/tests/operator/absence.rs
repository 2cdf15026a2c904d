//! What we cannot see is not gone: finalizers wait for proof, and no zone is made or chosen on a
//! guess.

use serde_json::{Value, json};
use zonewright_testkit::{Fault, FaultProxy, TcpProxy, eventually_eq, stays};

use crate::rig::{A_WHILE, Rig, Site, assert_mentions, hide_zones, ready_message};

fn created() -> Value {
    json!({"create": true, "nameServers": ["ns.example.net"], "deletionPolicy": "DeleteZone"})
}

async fn publish(site: &Site<'_>) {
    site.record("www", &["www.$ A 192.0.2.1"]).await;
    site.ready("DNSRecord", "www").await;
    site.wait_for("DNSRecord", "www", |record| {
        record["metadata"]["finalizers"].is_array()
    })
    .await;
}

#[tokio::test]
async fn a_zone_that_the_credentials_do_not_see_holds_its_finalizers() {
    let rig = &Rig::start().await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig.site_with("unlisted", &proxy.url(), created()).await;
    publish(&site).await;
    rig.kill().await;
    hide_zones(&proxy);
    proxy.reset();
    // As if the operator had been killed before it wrote one.
    let path = rig.kube.path("DNSRecord", &site.path("www")).await + "/status";
    assert_eq!(
        rig.kube
            .call("PATCH", &path, Some(json!({"status": null})))
            .await
            .status,
        200
    );
    site.delete("DNSRecord", "www").await;
    rig.resume().await;

    let message = ready_message(&site.reads("DNSZone", "main", "ZoneNotFound").await);
    assert_mentions(&message, &["still serves it", "credentials"]);
    assert!(!message.contains("create"), "{message}");
    site.reads("DNSRecord", "www", "CleanupBlocked").await;
    site.delete("DNSZone", "main").await;
    site.reads("DNSZone", "main", "CleanupBlocked").await;
    stays(
        "the DNSRecord",
        A_WHILE,
        || async { site.get("DNSRecord", "www").await.is_some() },
        true,
    )
    .await;
    assert_eq!(proxy.writes(), 0);
    proxy.heal();
    site.gone("DNSRecord", "www").await;
    site.gone("DNSZone", "main").await;
    assert_eq!(site.stored().await, [""; 0]);
}

#[tokio::test]
async fn a_zone_is_gone_once_its_name_servers_disown_it() {
    let rig = &Rig::start().await;
    let dropped = rig.site("dropped").await;
    let remade = rig.site_with("remade", &rig.pdns.url(), created()).await;
    let unasked = rig
        .site_with(
            "unasked",
            &rig.pdns.url(),
            json!({"verify": {"enabled": false}}),
        )
        .await;
    tokio::join!(publish(&dropped), publish(&remade), publish(&unasked));
    rig.stop().await;
    for site in [&dropped, &remade, &unasked] {
        rig.pdns.delete_zone(&site.domain).await;
    }
    rig.resume().await;

    remade.resolves("www.$", &["192.0.2.1"]).await;
    dropped.remove("DNSRecord", "www").await;
    dropped.remove("DNSZone", "main").await;
    // The resolver has no address for its name server.
    unasked.delete("DNSZone", "main").await;
    let message = ready_message(&unasked.reads("DNSZone", "main", "CleanupBlocked").await);
    assert_mentions(&message, &["ns.example.net", "verify.servers"]);
    unasked.zone("main", json!({})).await;
    unasked.gone("DNSZone", "main").await;
}

#[tokio::test]
async fn a_zone_that_we_deleted_needs_no_other_proof() {
    let rig = &Rig::start().await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    let site = rig.bare_site("deleted").await;
    site.provider("main", &proxy.url()).await;
    let mut spec = created();
    spec["verify"] = json!({"enabled": false});
    site.zone("main", spec).await;
    site.ready("DNSZone", "main").await;
    proxy.inject(|call| (call.method == "DELETE").then_some(Fault::DelayReply(10 * A_WHILE)));
    site.delete("DNSZone", "main").await;
    eventually_eq("the zone is deleted", || rig.pdns.zones(), [""; 0]).await;
    rig.kill().await;
    assert!(site.get("DNSZone", "main").await.is_some());
    rig.resume().await;
    site.gone("DNSZone", "main").await;
}

#[tokio::test]
async fn what_cannot_be_decoded_keeps_its_delegation_its_provider_and_its_records() {
    let rig = &Rig::start().await;
    let parent = rig.site("undecoded").await;
    let mut child = created();
    child["domainName"] = "lab.$".into();
    child["parentRef"] = json!({"name": "main"});
    child["providerRef"] = json!({"name": "lab"});
    parent.provider("lab", &rig.pdns.url()).await;
    parent.zone("lab", child).await;
    parent.record("www", &["www.lab.$ A 192.0.2.1"]).await;
    parent.ready("DNSZone", "lab").await;
    parent.ready("DNSRecord", "www").await;
    parent
        .wait_for("Secret", "lab", |secret| {
            secret["metadata"]["finalizers"].is_array()
        })
        .await;
    let delegation = parent.stored().await;
    rig.stop().await;

    // A later release's CRD, with a field that this one does not know.
    let at = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/novelty";
    let patch = json!([{"op": "add", "path": at, "value": {"type": "boolean"}}]);
    rig.kube
        .patch("CustomResourceDefinition", "dnszones.zonewright.dev", patch)
        .await;
    let set_novelty = async |value: Value| {
        let patched = rig
            .kube
            .patch(
                "DNSZone",
                &parent.path("lab"),
                json!({"spec": {"novelty": value}}),
            )
            .await;
        patched["spec"]["novelty"].clone()
    };
    eventually_eq(
        "the field is stored",
        || set_novelty(true.into()),
        json!(true),
    )
    .await;
    let objects = [
        ("DNSRecord", "www"),
        ("DNSProvider", "lab"),
        ("Secret", "lab"),
    ];
    for (kind, name) in objects {
        parent.delete(kind, name).await;
    }
    rig.resume().await;
    assert_mentions(
        &ready_message(&parent.reads("DNSRecord", "www", "CleanupBlocked").await),
        &["cannot be decoded"],
    );
    assert_mentions(
        &ready_message(&parent.reads("DNSProvider", "lab", "InUse").await),
        &["cannot be decoded"],
    );
    stays(
        "the delegation",
        2 * A_WHILE,
        || parent.stored(),
        delegation,
    )
    .await;
    assert!(parent.get("Secret", "lab").await.is_some());

    set_novelty(Value::Null).await;
    parent.gone("DNSRecord", "www").await;
    parent.remove("DNSZone", "lab").await;
    parent.gone("Secret", "lab").await;
    assert_eq!(parent.stored().await, [""; 0]);
}

#[tokio::test]
async fn making_a_zone_ends_with_the_lease() {
    let rig = &Rig::without_operator().await;
    let link = TcpProxy::start(rig.kube.address()).await;
    let kubeconfig = rig.kube.kubeconfig_via(&rig.user, link.address());
    rig.launch(
        rig.strict_command(&kubeconfig)
            .arg("--allow-egress=127.0.0.1"),
    )
    .await;
    let proxy = FaultProxy::start(rig.pdns.url()).await;
    proxy.fail_writes(Fault::Hold);
    let site = rig.bare_site("lapsed").await;
    site.provider("main", &proxy.url()).await;
    site.zone("main", created()).await;
    eventually_eq("the call is made", || async { proxy.writes() }, 1).await;
    link.cut();
    rig.operator()
        .wait_for_log("lost its lease during a write")
        .await;
    proxy.heal();
    stays("the zones", A_WHILE, || rig.pdns.zones(), [""; 0]).await;
    link.restore();
    assert_eq!(
        site.ready("DNSZone", "main").await["status"]["created"],
        true
    );
}

mod cloudflare {
    use zonewright_cloudflare_stand_in::{ACCOUNT, Cloudflare, TOKEN};
    use zonewright_testkit::stand_in::{Console, StandIn};

    use super::*;

    async fn site<'a>(rig: &'a Rig, name: &str, url: &str) -> Site<'a> {
        let site = rig.bare_site(name).await;
        site.secret("main", TOKEN).await;
        let spec = json!({"url": url, "accountID": ACCOUNT, "apiTokenSecretRef": {"name": "main", "key": "key"}});
        site.put("DNSProvider", "main", json!({"cloudflare": spec}))
            .await;
        site.zone(
            "main",
            json!({"create": true, "deletionPolicy": "DeleteZone", "verify": {"enabled": false}}),
        )
        .await;
        site
    }

    #[tokio::test]
    async fn a_kill_between_making_a_zone_and_noting_it_does_not_lose_it() {
        let rig = &Rig::start().await;
        let cloud = StandIn::<Cloudflare>::start().await;
        let address = cloud
            .url()
            .splitn(4, '/')
            .take(3)
            .collect::<Vec<_>>()
            .join("/");
        let proxy = FaultProxy::start(&address).await;
        proxy.inject(|call| call.path.ends_with("/batch").then_some(Fault::Hold));
        let site = site(rig, "unnoted", &cloud.url().replace(&address, &proxy.url())).await;
        eventually_eq(
            "the zone is made, and its note sent",
            || async { proxy.writes() },
            2,
        )
        .await;
        rig.kill().await;
        proxy.inject(|_| None);
        rig.resume().await;
        assert_eq!(
            site.ready("DNSZone", "main").await["status"]["created"],
            true
        );
        assert_eq!(cloud.api().records(&site.domain), [""; 0]);
        site.remove("DNSZone", "main").await;
        assert!(cloud.api().zones.is_empty());
    }

    #[tokio::test]
    async fn another_zone_of_the_domain_never_takes_the_place_of_an_unseen_one() {
        let rig = &Rig::start().await;
        let cloud = StandIn::<Cloudflare>::start().await;
        let site = site(rig, "swapped", cloud.url()).await;
        publish(&site).await;
        rig.stop().await;
        let ours = cloud.api().zones.remove(0);
        cloud.api().add_zone(&site.domain);
        rig.resume().await;
        assert_eq!(
            site.reads("DNSZone", "main", "ZoneNotFound").await["status"]["zoneID"],
            ours.id
        );
        stays(
            "the other zone",
            A_WHILE,
            || async { cloud.api().records(&site.domain) },
            [""; 0],
        )
        .await;
        cloud.api().zones.push(ours);
        site.ready("DNSZone", "main").await;
    }
}
