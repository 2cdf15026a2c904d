//! The commands that only look.

use insta::assert_snapshot;
use serde_json::json;
use zonewright_testkit::{FaultProxy, PowerDns, Scratch, tool, until};

use crate::rig::{HOME, Rig, Site, assert_mentions};

const PROPOSAL: &str = "
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {rules: [{host: www.shop.example}, {host: NEW.shop.example.}, {host: elsewhere.test}]}
---
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: mail}
spec: {records: [{name: mail.shop.example, type: A, ttl: 60, values: [192.0.2.26]}]}
";

scenarios! {
    Rig = start_with_shop();
    explain_finds_the_broken_stage,
    plan_shows_changes_and_writes_nothing,
    plan_keeps_credentials_from_a_changed_provider,
    a_tenant_is_told_what_the_operator_reports,
}

/// For the scenarios that change nothing, since each looks at the whole cluster.
async fn start_with_shop() -> Rig {
    let rig = crate::start().await;
    open_shop(&rig).await;
    rig
}

async fn open_shop(rig: &Rig) -> Site<'_> {
    let shop = rig.site("shop").await;
    shop.put_by_hand("legacy.$. 300 A 192.0.2.99").await;
    shop.ingress("web", &["www.$", "old.$", "*.preview.$"], "192.0.2.10")
        .await;
    shop.record("mail", &["mail.$ A 192.0.2.25"]).await;
    shop.record(
        "clash",
        &["legacy.$ A 192.0.2.1", "www.nowhere.test A 192.0.2.1"],
    )
    .await;
    shop.apply(
        "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: new}, spec: {rules: [{host: soon.$}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: quiet, annotations: {zonewright.dev/publish: 'false'}},
 spec: {rules: [{host: quiet.$}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: api, annotations: {zonewright.dev/publish: 'true'}},
 spec: {parentRefs: [{name: missing}], hostnames: [api.$]}}",
    )
    .await;
    shop.ready("DNSRecord", &shop.derived("Ingress", "web").await)
        .await;
    shop.ready("DNSRecord", "mail").await;
    shop.hostname_reads("clash", "legacy.$", "Conflict").await;
    shop.wait_for(
        "DNSRecord",
        &shop.derived("Ingress", "new").await,
        |record| record["status"].is_object(),
    )
    .await;
    shop
}

async fn explain_finds_the_broken_stage(rig: &Rig) {
    let mut said = String::new();
    for name in [
        "WWW.shop.example.",
        "legacy.shop.example",
        "www.nowhere.test",
    ] {
        said += &(rig.says(&format!("explain {name}")).await + "\n\n");
    }
    for label in ["soon", "quiet", "api", "wwww", "a.preview"] {
        said += &(rig.says(&format!("explain {label}.shop.example")).await + "\n\n");
    }
    assert_snapshot!("explain", said);
    let traced = rig.json("explain legacy.shop.example").await;
    assert_eq!(traced["diagnosis"]["link"], "provider");
    assert_eq!(traced["zones"][0]["stored"][0]["isOurs"], false);
}

#[tokio::test]
async fn status_lists_names_and_follows_them() {
    let rig = crate::start().await;
    let shop = open_shop(&rig).await;
    assert_snapshot!("status", rig.says("status").await);
    assert_eq!(rig.json("status").await["names"][0]["state"], "Conflict");
    assert_eq!(rig.says("status -n default").await, "0 names\nexit 0");

    let watch = rig.cli("status --watch -o json").start();
    let shows = async |parts: [&str; 2]| {
        let has_line = |seen: &String| {
            seen.lines()
                .any(|line| parts.iter().all(|part| line.contains(part)))
        };
        until("the watch shows it", || async { watch.stdout() }, has_line).await
    };
    shows(["mail.shop.example", "Served"]).await;
    shop.record("brief", &["brief.$ A 192.0.2.7"]).await;
    shows(["brief.shop.example", "Served"]).await;
    shop.delete("DNSRecord", "brief").await;
    shows(["brief.shop.example", "Gone"]).await;
}

async fn plan_shows_changes_and_writes_nothing(rig: &Rig) {
    let shop = rig.site_in("shop", "shop");
    let reader = rig
        .kube
        .user(
            "reader",
            "- {apiGroups: ['*'], resources: ['*'], verbs: [get, list]}",
        )
        .await;
    let plan = |line| rig.cli_with(&reader.kubeconfig, line);
    let stored = shop.stored().await;
    let files = Scratch::new();
    assert_snapshot!("plan_at_rest", rig.transcript(plan("plan")).await);
    let proposed = rig
        .transcript(plan("plan -n shop -f -").stdin(PROPOSAL))
        .await;
    assert_snapshot!("plan_proposal", proposed);
    let as_saved = files.write(
        "saved.yaml",
        format!("\u{feff}{}", PROPOSAL.replace('\n', "\r\n")),
    );
    assert_eq!(
        rig.transcript(plan("plan -n shop -f").arg(as_saved)).await,
        proposed
    );

    let typo = rig
        .transcript(plan("plan -n shop -f -").stdin(PROPOSAL.replace("192.0.2.26", "192.0.2.260")))
        .await;
    assert_mentions(
        &typo,
        &["Error: DNSRecord shop/mail", "192.0.2.260", "exit 1"],
    );
    let new_zone = "{apiVersion: zonewright.dev/v1alpha1, kind: DNSZone, metadata: {name: new, namespace: shop},
        spec: {domainName: nowhere.test, providerRef: {name: main}, create: true, nameServers: [ns.example.net]}}";
    let created = rig.transcript(plan("plan -f -").stdin(new_zone)).await;
    assert_mentions(
        &created,
        &[
            "nowhere.test (shop/new), a new zone",
            "+ www.nowhere.test",
            "exit 2",
        ],
    );
    let unreadable = rig
        .transcript(plan("plan -f -").stdin(new_zone.replace("name: main", "name: typo")))
        .await;
    assert_mentions(
        &unreadable,
        &["DNSZone shop/new cannot be planned", "exit 1"],
    );

    assert!(rig.kube.writes_by(&reader).is_empty());
    assert_eq!(shop.stored().await, stored);
}

async fn plan_keeps_credentials_from_a_changed_provider(rig: &Rig) {
    let elsewhere = FaultProxy::start(rig.pdns.url()).await;
    let object = |kind: &str, name: &str, spec| json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let provider = |name: &str, url: String| {
        object(
            "DNSProvider",
            name,
            json!({"powerdns": {"url": url, "apiKeySecretRef": {"name": "main", "key": "key"}}}),
        )
    };
    let plan = |manifests: String| rig.transcript(rig.cli("plan -n shop -f -").stdin(manifests));
    let moved = provider("main", elsewhere.url());
    let added = provider("added", elsewhere.url());
    let secret = |data: &str| {
        format!(
            "{moved}\n---\n{{apiVersion: v1, kind: Secret, metadata: {{name: main, labels: {{zonewright.dev/provider: 'true'}}}}, {data}}}"
        )
    };
    let zone = object(
        "DNSZone",
        "added",
        json!({"domainName": "added.test", "providerRef": {"name": "added"}}),
    );

    for manifests in [
        moved.to_string(),
        secret("data: {key: 'ENC[...]'}"),
        format!("{added}\n---\n{zone}"),
    ] {
        assert_mentions(
            &plan(manifests).await,
            &[
                "the cluster's Secret shop/main",
                "--trust-providers",
                "exit 1",
            ],
        );
    }
    let ambient = object("DNSProvider", "main", json!({"route53": {"ambient": true}}));
    assert_mentions(
        &plan(ambient.to_string()).await,
        &[
            "DNSProvider shop/main",
            "your ambient credentials",
            "exit 1",
        ],
    );
    for harmless in [provider("main", rig.pdns.url()), added] {
        assert_mentions(
            &plan(harmless.to_string()).await,
            &["No record changes.", "exit 0"],
        );
    }
    assert!(elsewhere.calls().is_empty());

    let with_its_own = rig.cli("plan -n shop -f -").stdin(secret(&format!(
        "stringData: {{key: {}}}",
        PowerDns::API_KEY
    )));
    for allowed in [
        with_its_own,
        rig.cli("plan -n shop --trust-providers -f -")
            .stdin(moved.to_string()),
    ] {
        let calls = elsewhere.calls().len();
        assert_mentions(
            &rig.transcript(allowed).await,
            &["No record changes.", "exit 0"],
        );
        assert!(elsewhere.calls().len() > calls);
    }
}

async fn a_tenant_is_told_what_the_operator_reports(rig: &Rig) {
    let rules = "- {apiGroups: [zonewright.dev], resources: [dnsrecords], verbs: [list]}";
    let tenant = rig.kube.user("tenant", rules).await;
    let says = |line| rig.transcript(rig.cli_with(&tenant.kubeconfig, line));
    assert_mentions(
        &says("explain www.shop.example").await,
        &["Ingress shop/web", "operator's status", "exit 0"],
    );
    assert_mentions(
        &says("explain legacy.shop.example").await,
        &["Broken at the provider", "exit 2"],
    );
    assert_mentions(
        &says("plan").await,
        &["the owner id is not known", "exit 1"],
    );
    let as_the_operator = rig.cli_with(&rig.user.kubeconfig, "explain www.shop.example");
    assert_eq!(
        rig.transcript(as_the_operator).await,
        rig.says("explain www.shop.example").await
    );
}

#[tokio::test]
async fn export_writes_a_file_that_bind_loads() {
    let rig = crate::start().await;
    let shop = open_shop(&rig).await;
    shop.put_by_hand("$. 300 ALIAS lb.target.example.").await;
    let exported = rig.cli("export shop.example").run().await.success();
    let file = Scratch::new();
    let check = zonewright_testkit::Program::new(tool("named-checkzone")).args([
        "-i",
        "local",
        "shop.example",
    ]);
    check
        .arg(file.write("zone", &exported))
        .run()
        .await
        .success();
    assert_snapshot!(
        "export",
        exported
            .lines()
            .filter(|line| !line.contains(" SOA "))
            .collect::<Vec<_>>()
            .join("\n")
    );
    assert_mentions(
        &rig.says("export shop/main --marks").await,
        &["zw1 owner=east"],
    );
    assert_mentions(
        &rig.says("export shoop").await,
        &[
            "there is no DNSZone \"shoop\"; give one of shop/main",
            "exit 1",
        ],
    );
}

#[tokio::test]
async fn import_adopts_a_zone_without_changing_it() {
    let rig = crate::start().await;
    let site = rig.bare_site("old").await;
    rig.pdns.create_zone(&site.domain).await;
    site.provider("main", &rig.pdns.url()).await;
    let long = format!("_dkim.$. 60 TXT \"{}\" \"tail: #x\"", "k ".repeat(120));
    for line in [
        "$. 3600 MX 10 mail.$.",
        "mail.$. 77 A 192.0.2.25",
        "*.$. 300 CNAME mail.$.",
        "no.$. 60 TXT \"no\"",
        &long,
    ] {
        site.put_by_hand(line).await;
    }
    let before = rig.pdns.records_without_marks(&site.domain).await;
    let manifests = rig
        .cli("import --domain old.example --provider main -n old")
        .run()
        .await
        .success();
    assert_snapshot!(
        "import_planned",
        rig.transcript(rig.cli("plan -n old -f -").stdin(&*manifests))
            .await
    );

    rig.kube
        .kubectl()
        .args(["apply", "-f", "-"])
        .stdin(manifests)
        .run()
        .await
        .success();
    let programmed = |status: &serde_json::Value| {
        let names = status["names"].as_array().unwrap();
        names.len() == 5
            && names
                .iter()
                .all(|name| name["zone"] == "old/old.example" && name["state"] != "Pending")
    };
    until(
        "the records are adopted",
        || rig.json("status -n old"),
        programmed,
    )
    .await;
    assert_eq!(rig.says("plan -n old").await, "No record changes.\nexit 0");
    assert_eq!(rig.pdns.records_without_marks(&site.domain).await, before);
    let again = rig
        .says("import --domain old.example --provider main -n old")
        .await;
    assert_mentions(
        &again,
        &[
            "Left out: mail.old.example A: it is owned by east",
            "exit 2",
        ],
    );
}

#[tokio::test]
async fn zones_inside_the_operator_are_previewed_on_a_copy() {
    let rig = crate::start().await;
    let site = rig.site_in(HOME, "lan");
    site.put("DNSProvider", "main", json!({"builtin": {}}))
        .await;
    site.put(
        "DNSZone",
        "lan",
        json!({"domainName": "$", "providerRef": {"name": "main"}}),
    )
    .await;
    site.record("nas", &["nas.$ A 192.0.2.5"]).await;
    site.ready("DNSRecord", "nas").await;
    let edit = "{apiVersion: zonewright.dev/v1alpha1, kind: DNSRecord, metadata: {name: nas},
        spec: {records: [{name: nas.lan.example, type: A, values: [192.0.2.6]}]}}";
    assert_snapshot!(
        "plan_builtin",
        rig.transcript(rig.cli("plan -n zonewright -f -").stdin(edit))
            .await
    );
    assert_mentions(
        &rig.says("explain nas.lan.example").await,
        &["only the operator can read this zone", "exit 0"],
    );
    assert_mentions(&rig.says("export lan").await, &["IN A 192.0.2.5", "exit 0"]);
}
