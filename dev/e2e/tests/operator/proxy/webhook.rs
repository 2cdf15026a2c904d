//! The admission webhook, as the API server calls it. It is on for one namespace only.

use serde_json::{Value, json};
use zonewright_testkit::{Certificates, eventually, until};

use super::stage::Stage;
use crate::rig::{HOME, Site, assert_mentions, records, text};

const CONFIGURATION: &str = "ValidatingWebhookConfiguration";
const GUARDED: &str = "admitted";

pub async fn configure(stage: &Stage) {
    let rule = json!({"apiGroups": ["zonewright.dev"], "apiVersions": ["v1alpha1"], "resources": ["*"],
                      "operations": ["CREATE", "UPDATE", "DELETE"]});
    let webhook = json!({
        "name": "validate.zonewright.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule],
        "failurePolicy": "Ignore", "timeoutSeconds": 30,
        "clientConfig": {"url": format!("https://{}/validate", stage.webhook_port)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": GUARDED}},
    });
    let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": CONFIGURATION,
                               "metadata": {"name": "zonewright"}, "webhooks": [webhook]});
    stage.rig.kube.apply_json(&configuration).await;
}

/// Waits until a new object with this spec is refused, and returns why.
async fn refusal(site: &Site<'_>, kind: &str, spec: Value) -> String {
    let object = json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": {"name": "bad"}, "spec": spec});
    let object: Value = serde_json::from_str(&site.fill(&object.to_string())).unwrap();
    let path = site
        .rig
        .kube
        .path(kind, &site.path("bad"))
        .await
        .replace("/bad", "?dryRun=All");
    let try_it = || async {
        site.rig
            .kube
            .call("POST", &path, Some(object.clone()))
            .await
            .result()
            .err()
            .ok_or("let in")
    };
    let words = eventually(&format!("{object} is refused"), try_it).await;
    assert_mentions(&words, &["denied the request"]);
    words
}

pub async fn it_refuses_what_the_schema_cannot_and_renews_its_certificate(stage: &Stage) {
    let kube = &stage.rig.kube;
    let site = stage.proven_site(GUARDED).await;
    let clash = ["a.$ CNAME b.example", "a.$ TXT words"];
    let typo = ["a.$ A 192.0.2.999"];
    site.record(
        "apex",
        &[
            "$ CNAME lb.target.example",
            "$ MX 10 mail.example",
            "www.$ A 192.0.2.1",
        ],
    )
    .await;
    site.ready("DNSRecord", "apex").await;
    let zone = json!({"domainName": "$", "providerRef": {"name": "main"}, "nameServers": ["a..b"]});
    for (kind, spec, words) in [
        (
            "DNSRecord",
            json!({"records": records(&clash)}),
            "cannot share the name",
        ),
        (
            "DNSRecord",
            json!({"records": records(&typo)}),
            "spec.records[0]",
        ),
        (
            "DNSRecord",
            json!({"records": records(&["www.$ CNAME b.example"])}),
            "DNSRecord admitted/apex",
        ),
        (
            "DNSProvider",
            json!({"rfc2136": {"servers": ["ns.example:port"]}}),
            "ns.example:port",
        ),
        ("DNSZone", zone, "spec.nameServers[0]"),
        ("Domain", json!({"domainName": "co.uk"}), "public suffix"),
        (
            "HTTPProxy",
            json!({"rules": [{"backends": [{"endpoint": "ftp://a.example"}]}]}),
            "backends[0].endpoint",
        ),
    ] {
        assert_mentions(&refusal(&site, kind, spec).await, &[words]);
    }
    let unguarded = stage.rig.site("unadmitted").await;
    unguarded.record("clash", &clash).await;
    let reported = unguarded.hostname_reads("clash", "a.$", "Invalid").await;
    assert_mentions(
        &text(&unguarded.programmed(&reported, "a.$")["message"]),
        &["cannot share the name"],
    );

    site.proxy("web", &["shop.$"]).await;
    let domain = kube.path("Domain", &site.path("main")).await;
    assert_mentions(
        &kube
            .call("DELETE", &domain, None)
            .await
            .result()
            .unwrap_err(),
        &["HTTPProxy web"],
    );
    site.delete("HTTPProxy", "web").await;
    site.delete("Domain", "main").await;

    let bundle = || async {
        kube.get(CONFIGURATION, "zonewright").await.unwrap()["webhooks"][0]["clientConfig"].clone()
    };
    let old = bundle().await;
    stage
        .rig
        .site_in(HOME, "")
        .annotate(
            "Secret",
            "zonewright-tls",
            "renew-after",
            "2020-01-01T00:00:00Z",
        )
        .await;
    until("the new certificate is trusted", bundle, |new| *new != old).await;
    refusal(&site, "Domain", json!({"domainName": "co.uk"})).await;
}

pub async fn it_serves_a_mounted_certificate(stage: &Stage, certificates: &Certificates) {
    let bundle = k8s_openapi::ByteString(certificates.ca_pem().into_bytes());
    let patch =
        json!([{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": bundle}]);
    stage
        .rig
        .kube
        .patch(CONFIGURATION, "zonewright", patch)
        .await;
    refusal(
        &stage.rig.bare_site(GUARDED).await,
        "Domain",
        json!({"domainName": "co.uk"}),
    )
    .await;
}
