//! What has gone wrong, and the commands that mend it, on one cluster.

use insta::assert_snapshot;
use serde_json::json;
use zonewright_core::ownership::{Holder, Mark, Writer};
use zonewright_core::{Name, RecordType, ZoneId};

use crate::rig::{Rig, Site, assert_mentions, text};

#[tokio::test]
async fn faults_are_found_and_mended_only_when_asked() {
    let rig = crate::start().await;
    let site = rig.site("shop").await;
    site.record("www", &["www.$ A 192.0.2.10"]).await;
    site.ready("DNSRecord", "www").await;
    let doctor = format!("doctor --operator-user {}", rig.user.name);
    assert_snapshot!("doctor_all_well", rig.says(&doctor).await);
    assert_mentions(
        &rig.says("doctor --release-finalizers --yes").await,
        &["stop it first", "exit 1"],
    );
    brake(&rig, &site).await;
    dead_owner(&rig, &site).await;
    faults(&rig, &site).await;
    uninstall(&rig, &site).await;
}

/// Writes the mark on the A record of `label`.
async fn mark(site: &Site<'_>, owner: &str, kind: &str, label: &str) {
    let apex = Name::parse(&site.domain).unwrap();
    let writer = Writer::new(owner, Some(&ZoneId::of("shop", "main")));
    let name = apex.child(label).unwrap();
    let at = writer.note_name(name.as_str(), &apex).unwrap();
    let holder = Some(Holder::Hashed {
        kind: kind.into(),
        namespace: "n".into(),
        object: "o".into(),
    });
    let mark = Mark {
        keys: [RecordType::A.into()].into(),
        holder,
        ..Mark::new(writer, name)
    };
    site.put_by_hand(&format!("{at}. 300 TXT {}", mark.value()))
        .await;
}

async fn brake(rig: &Rig, site: &Site<'_>) {
    let hosts: Vec<_> = (10..22).map(|number| format!("h{number}.$")).collect();
    site.ingress(
        "many",
        &hosts.iter().map(String::as_str).collect::<Vec<_>>(),
        "192.0.2.20",
    )
    .await;
    site.resolves("h21.$", &["192.0.2.20"]).await;
    let fewer =
        "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: many, namespace: shop},
        spec: {rules: [{host: h10.shop.example}]}}";
    assert_mentions(
        &rig.transcript(rig.cli("plan -f -").stdin(fewer)).await,
        &["Plan: 11 to delete.", "exit 2"],
    );

    rig.stop().await;
    site.delete("Ingress", "many").await;
    site.put_by_hand("www.$. 300 A 192.0.2.66").await;
    site.put_by_hand("gadget.$. 300 A 192.0.2.30").await;
    mark(site, "east", "Gadget", "gadget").await;
    assert_snapshot!("plan_braked", rig.says("plan").await);
    assert_snapshot!(
        "explain_while_stopped",
        rig.says("explain www.shop.example").await
    );
    for record in site
        .stored()
        .await
        .iter()
        .filter(|record| record.contains("gadget"))
    {
        let words: Vec<_> = record.split(' ').collect();
        rig.pdns.remove(words[0], words[2]).await;
    }

    rig.resume_as("east").await;
    site.reads("DNSZone", "main", "DeletesWaiting").await;
    let digest = text(&rig.json("approve shop.example").await["digest"]);
    assert_snapshot!(
        "approve_shows",
        rig.says("approve shop.example")
            .await
            .replace(&digest, "DIGEST")
    );
    assert_mentions(
        &rig.operator().get("/").await.1,
        &["The brake holds 12 deletes", &digest],
    );
    assert_mentions(
        &rig.says("approve main 0123456789").await,
        &["other deletes wait", "exit 1"],
    );
    assert_eq!(site.dig("h21.$").await, ["192.0.2.20"]);
    let approved = rig.says(&format!("approve shop/main {digest}")).await;
    assert_eq!(
        approved,
        "Approved 12 deletes in DNSZone shop/main.\nexit 0"
    );
    site.resolves("h21.$", &[]).await;
    site.ready("DNSZone", "main").await;
}

async fn dead_owner(rig: &Rig, site: &Site<'_>) {
    site.put_by_hand("left.$. 300 TXT \"by hand\"").await;
    let without = site.stored().await;
    site.put_by_hand("left.$. 300 A 192.0.2.40").await;
    for label in ["left", "bare", "www"] {
        mark(site, "west", "Ingress", label).await;
    }
    let with = site.stored().await;
    assert_mentions(
        &rig.says("doctor").await,
        &["west, has 3 names, without records at bare.shop.example"],
    );
    assert_snapshot!(
        "remove_owner_unconfirmed",
        rig.says("doctor --remove-owner west").await
    );
    assert_eq!(
        rig.says("doctor --remove-owner east --yes").await,
        "There is nothing to remove.\nexit 0"
    );
    assert_eq!(site.stored().await, with);
    assert_mentions(
        &rig.says("doctor --remove-owner west --yes").await,
        &["Done.", "exit 0"],
    );
    assert_eq!(site.stored().await, without);

    mark(site, "west", "Ingress", "bare").await;
    site.zone(
        "unread",
        json!({"domainName": "unread.example", "providerRef": {"name": "absent"}}),
    )
    .await;
    let partial = rig.says("doctor --remove-owner west --yes").await;
    assert_mentions(
        &partial,
        &["DNSZone shop/unread", "1 zone could not be read", "exit 1"],
    );
    assert_eq!(site.stored().await, without);
    site.delete("DNSZone", "unread").await;
    site.gone("DNSZone", "unread").await;
    let blind = rig
        .kube
        .user(
            "blind",
            "- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}",
        )
        .await;
    let unlisted = rig
        .transcript(rig.cli_with(&blind.kubeconfig, "doctor --remove-owner west --yes"))
        .await;
    assert_mentions(&unlisted, &["not every DNSZone can be listed", "exit 1"]);
}

async fn faults(rig: &Rig, site: &Site<'_>) {
    rig.pdns.create_zone("lame.example").await;
    let lame = json!({"domainName": "lame.example", "verify": {"servers": [rig.other_pdns.dns_address()]}});
    site.zone("lame", lame).await;
    site.ready("DNSZone", "lame").await;
    site.provider("wrong", &rig.pdns.url()).await;
    site.secret("wrong", "not-the-key").await;
    site.reads("DNSProvider", "wrong", "CredentialsMissing")
        .await;
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/dnszones.zonewright.dev";
    let mut older = rig.kube.call("GET", crd, None).await.body;
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    older
        .pointer_mut(fields)
        .unwrap()
        .as_object_mut()
        .unwrap()
        .remove("observeOnly");
    rig.kube
        .call("PUT", crd, Some(older))
        .await
        .result()
        .unwrap();

    let weak = rig
        .kube
        .user(
            "weak",
            "- {apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch, patch, update]}",
        )
        .await;
    rig.pdns.create_zone("orphan.example").await;
    site.zone(
        "orphan",
        json!({"domainName": "orphan.example", "verify": {"enabled": true}}),
    )
    .await;
    site.ready("DNSZone", "orphan").await;
    let above = zonewright_testkit::PowerDns::start(&["example"]).await;
    let undelegated = rig
        .says(&format!("doctor --resolver {}", above.dns_address()))
        .await;
    assert_mentions(&undelegated, &["orphan.example is not delegated"]);
    let found = rig
        .says(&format!("doctor --operator-user {}", weak.name))
        .await;
    let faults = [
        "lacks spec.observeOnly",
        "may not create events",
        "DNSProvider shop/wrong",
        "does not serve lame.example",
    ];
    assert_mentions(&found, &faults);
    assert!(
        found.ends_with("exit 2") && !found.contains("not-the-key"),
        "{found}"
    );
}

async fn uninstall(rig: &Rig, site: &Site<'_>) {
    rig.stop().await;
    site.delete("DNSRecord", "www").await;
    assert_mentions(
        &rig.says("doctor").await,
        &[
            "no replica holds the Lease",
            "DNSRecord shop/www is deleted and cannot go",
        ],
    );
    assert_snapshot!(
        "release_unconfirmed",
        rig.says("doctor --release-finalizers").await
    );
    assert!(site.get("DNSRecord", "www").await.is_some());
    assert_eq!(
        rig.json("doctor --release-finalizers --yes").await["removed"],
        true
    );
    site.gone("DNSRecord", "www").await;
    assert!(site.get("Secret", "main").await.unwrap()["metadata"]["finalizers"].is_null());
    assert_eq!(site.dig("www.$").await, ["192.0.2.10"]);
}
