//! What `plan` shows of a pull request.

use serde_json::json;

use crate::rig::assert_mentions;

const RECORD: &str = "apiVersion: zonewright.dev/v1alpha1, kind: DNSRecord";

#[tokio::test]
async fn plan_shows_settings_hidden_names_new_ingresses_and_prunes() {
    let rig = crate::start().await;
    let shop = rig.site("shop").await;
    shop.put_by_hand("legacy.eu.$. 300 A 192.0.2.99").await;
    shop.ingress("web", &["www.$"], "192.0.2.10").await;
    shop.record("old", &["old.$ A 192.0.2.1"]).await;
    shop.patch(
        "DNSRecord",
        "old",
        json!({"metadata": {"labels": {"app": "shop"}}}),
    )
    .await;
    shop.ready("DNSRecord", "old").await;
    shop.resolves("www.$", &["192.0.2.10"]).await;
    let plan = async |flags: &str, manifest: &str| {
        let command = rig.cli(&format!("plan -n shop -f -{flags}"));
        rig.transcript(command.stdin(shop.fill(&format!("{{{manifest}}}"))))
            .await
    };
    let record = |fields: &str| {
        format!("{RECORD}, metadata: {{name: new}}, spec: {{records: [{{{fields}}}]}}")
    };

    let zone = "apiVersion: zonewright.dev/v1alpha1, kind: DNSZone, metadata: {name: main}, \
                spec: {domainName: $, providerRef: {name: main}, nameServers: [ns7.example.net], dnssec: true}";
    assert_mentions(
        &plan("", zone).await,
        &[
            "NS ns7.example.net.",
            "~ dnssec: unset becomes true",
            "exit 2",
        ],
    );
    let cut = record("name: eu.$, type: NS, values: [ns.example.net]");
    assert_mentions(
        &plan("", &cut).await,
        &["- legacy.eu.shop.example stops resolving", "exit 2"],
    );
    let ingress = "apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: new}, spec: {rules: [{host: new.$}]}";
    assert_mentions(
        &plan("", ingress).await,
        &["+ new.shop.example 300 A 192.0.2.10"],
    );
    let pruned = plan(" --prune -l app=shop -o markdown", ingress).await;
    assert_mentions(
        &pruned,
        &[
            "**DNS:** Plan: 1 to create, 1 to delete.",
            "```diff",
            "- old.shop.example",
            "exit 2",
        ],
    );

    shop.put_by_hand("docs.$. 300 CNAME old.$.").await;
    assert_mentions(
        &plan(" --prune -l app=shop", ingress).await,
        &["- docs.shop.example stops resolving"],
    );
    shop.patch(
        "DNSZone",
        "main",
        json!({"spec": {"nameServers": ["ns7.example.net"]}}),
    )
    .await;
    shop.ready("DNSZone", "main").await;
    assert_mentions(&rig.says("plan").await, &["No record changes.", "exit 0"]);
    let class = "apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {zonewright.dev/view: nowhere}}";
    assert_mentions(
        &plan("", class).await,
        &["no DNSZone has the view", "exit 1"],
    );

    let taken = record("name: legacy.eu.$, type: A, values: [192.0.2.2]");
    assert_mentions(&plan("", &taken).await, &["does not own", "exit 1"]);
    assert_mentions(
        &plan("", &cut.replace("DNSRecord", "DnsRecord")).await,
        &["did you mean DNSRecord", "exit 1"],
    );
    assert_mentions(
        &rig.says("status -o markdown").await,
        &["only plan", "exit 1"],
    );
}
