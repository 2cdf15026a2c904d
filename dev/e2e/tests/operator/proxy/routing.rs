//! The generated objects.

use serde_json::{Value, json};
use zonewright_testkit::{Port, eventually_eq, until};

use super::stage::{
    OWN_CERTIFICATES, Stage, canonical, certificate, message, reading, secrets, tls_policy,
};
use super::stage::{UNJUDGED, verdict};
use crate::rig::{A_WHILE, assert_mentions, ready_message, text};

const EVERYTHING: &str = "
apiVersion: zonewright.dev/v1alpha1
kind: HTTPProxy
metadata: {name: 1web}
spec:
  hostnames: [a.$, b.$]
  rules:
  - name: api
    matches:
    - {path: {value: /api}, method: POST, headers: [{name: X-Beta, value: one}], queryParams: [{name: v, value: two}]}
    filters:
    - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}
    - {type: ResponseHeaderModifier, responseHeaderModifier: {remove: [Server]}}
    - {type: CORS, cors: {allowOrigins: ['https://*.example.com'], allowMethods: [GET], maxAge: 60}}
    backends: [{endpoint: 'https://192.0.2.7:8443', tls: {hostname: api.example.net}}]
  - matches: [{path: {type: Exact, value: /old}}]
    filters: [{type: RequestRedirect, requestRedirect: {scheme: https, hostname: new.example.net, statusCode: 301}}]
  - filters:
    - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: Host, value: mine.example.net}]}}
    backends: [{endpoint: 'http://origin.example.net'}]
";

pub async fn rules_become_standard_objects(stage: &Stage) {
    let kube = &stage.rig.kube;
    let site = stage.proven_site("rules").await;
    site.apply(EVERYTHING).await;
    let proxy = site.ready("HTTPProxy", "1web").await;
    let gateway = site.get("Gateway", "1web").await.unwrap();
    let route = site.get("HTTPRoute", "1web").await.unwrap();
    assert_eq!(gateway["spec"]["gatewayClassName"], "edge");
    assert_eq!(
        gateway["metadata"]["annotations"]["cert-manager.io/cluster-issuer"],
        "acme"
    );
    assert_eq!(
        gateway["metadata"]["ownerReferences"][0]["uid"],
        proxy["metadata"]["uid"]
    );
    assert_eq!(
        site.listeners("1web").await,
        [canonical(&proxy), site.fill("a.$"), site.fill("b.$")].into()
    );

    let rules = &route["spec"]["rules"];
    assert_eq!(rules[0]["matches"][0]["method"], "POST");
    assert_eq!(
        rules[0]["filters"][0]["urlRewrite"]["hostname"],
        "api.example.net"
    );
    assert_eq!(rules[1]["filters"][0]["requestRedirect"]["statusCode"], 301);
    assert_eq!(
        rules[2]["filters"],
        json!([{"type": "URLRewrite", "urlRewrite": {"hostname": "mine.example.net"}}])
    );
    let [secure, plain] = [0, 2].map(|at| text(&rules[at]["backendRefs"][0]["name"]));
    let slice = site.get("EndpointSlice", &secure).await.unwrap();
    assert_eq!(
        (
            &slice["endpoints"][0]["addresses"],
            &slice["ports"][0]["port"]
        ),
        (&json!(["192.0.2.7"]), &json!(8443))
    );
    let policy = site.get("BackendTLSPolicy", &secure).await.unwrap();
    assert_eq!(policy["spec"]["validation"]["hostname"], "api.example.net");
    let has_the_address =
        |slice: &Value| slice["endpoints"][0]["addresses"] == json!(["192.0.2.80"]);
    assert!(has_the_address(
        &site.get("EndpointSlice", &plain).await.unwrap()
    ));

    let last_rule = &proxy["spec"]["rules"][2];
    site.patch(
        "HTTPProxy",
        "1web",
        json!({"spec": {"hostnames": ["b.$", "a.$"], "rules": [last_rule]}}),
    )
    .await;
    site.ready("HTTPProxy", "1web").await;
    for kind in ["Service", "EndpointSlice", "BackendTLSPolicy"] {
        site.gone(kind, &secure).await;
    }
    assert_eq!(
        site.get("Gateway", "1web").await.unwrap()["metadata"]["generation"],
        gateway["metadata"]["generation"]
    );

    site.patch(
        "EndpointSlice",
        &plain,
        json!({"endpoints": [{"addresses": ["192.0.2.66"]}]}),
    )
    .await;
    site.wait_for("EndpointSlice", &plain, has_the_address)
        .await;

    let generation = &site.get("HTTPRoute", "1web").await.unwrap()["metadata"]["generation"];
    kube.patch_status(
        "HTTPRoute",
        &site.path("1web"),
        verdict("parents", "ResolvedRefs", "False", generation),
    )
    .await;
    assert_mentions(
        &ready_message(&site.reads("HTTPProxy", "1web", "BackendNotFound").await),
        &["controller's words"],
    );
}

pub async fn a_fault_changes_nothing_that_is_served(stage: &Stage) {
    let site = stage.proven_site("faults").await;
    site.proxy("web", &["www.$"]).await;
    let proxy = site.ready("HTTPProxy", "web").await;
    site.proxy("web", &["www..$"]).await;
    assert_mentions(
        &ready_message(&site.reads("HTTPProxy", "web", "Invalid").await),
        &["spec.hostnames[0]"],
    );
    site.wait_for("HTTPProxy", "web", |held| {
        site.programmed(held, "www.$")["reason"] == "Invalid"
    })
    .await;
    site.points_at("www.$", Some(&proxy)).await;
    assert!(site.listeners("web").await.contains(&site.fill("www.$")));

    site.apply(
        "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: taken},
          spec: {gatewayClassName: other, listeners: [{name: http, port: 80, protocol: HTTP}]}}",
    )
    .await;
    site.proxy("taken", &[]).await;
    site.reads("HTTPProxy", "taken", "Conflict").await;
    assert_eq!(
        site.get("Gateway", "taken").await.unwrap()["spec"]["gatewayClassName"],
        "other"
    );
    assert_eq!(site.get("HTTPRoute", "taken").await, None);
    site.delete("Gateway", "taken").await;
    site.ready("HTTPProxy", "taken").await;
}

/// Somebody's admission webhook is down, and fails closed.
pub async fn what_the_api_server_refuses_is_reported(stage: &Stage) {
    let kube = &stage.rig.kube;
    let site = stage.rig.bare_site("policed").await;
    let nobody = Port::reserve();
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["services", "domains"], "operations": ["CREATE"]});
    let webhook = json!({
        "name": "police.example.net", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule],
        "clientConfig": {"url": format!("https://{nobody}/")},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "policed"}},
    });
    let police = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
                        "metadata": {"name": "police"}, "webhooks": [webhook]});
    kube.apply_json(&police).await;
    let service = json!({"metadata": {"name": "trial"}, "spec": {"ports": [{"port": 80}]}});
    let trial = || async {
        kube.call(
            "POST",
            "/api/v1/namespaces/policed/services?dryRun=All",
            Some(service.clone()),
        )
        .await
        .result()
    };
    until("the webhook is in force", trial, Result::is_err)
        .await
        .unwrap_err();

    site.proxy("web", &["www.$"]).await;
    let proxy = site.reads("HTTPProxy", "web", "Pending").await;
    assert_mentions(
        &message(&proxy, "Programmed"),
        &["the Service origin-web-", "police.example.net"],
    );
    assert_mentions(
        &message(&proxy, "HostnamesVerified"),
        &["the Domain policed.example", "police.example.net"],
    );
    kube.delete_json(&police).await;
    site.wait_for("HTTPProxy", "web", |proxy| {
        reading(proxy, "Programmed") == "True/Programmed"
    })
    .await;
    site.tokens("policed.example").await;
}

pub async fn certificates_are_reported_by_hostname(stage: &Stage) {
    let site = stage.rig.bare_site(OWN_CERTIFICATES).await;
    let reads = async |expected: &str| {
        site.wait_for("HTTPProxy", "web", |proxy| {
            reading(proxy, "CertificatesReady") == expected
        })
        .await
    };
    site.proxy("web", &[]).await;
    let is_waiting = |proxy: &serde_json::Value| {
        reading(proxy, "CertificatesReady") == "False/CertificatesPending"
            && reading(proxy, "Ready") == "False/Pending"
    };
    site.wait_for("HTTPProxy", "web", is_waiting).await;
    let secret = secrets(&site.get("Gateway", "web").await.unwrap()).remove(0);
    site.apply(&certificate(OWN_CERTIFICATES, &secret, "Issuing", "False").to_string())
        .await;
    let failed = reads("False/CertificatesFailed").await;
    assert_mentions(
        &message(
            site.hostname(&failed, &canonical(&failed)),
            "CertificateReady",
        ),
        &["issuer's words"],
    );
    site.apply(&certificate(OWN_CERTIFICATES, &secret, "Ready", "True").to_string())
        .await;
    site.ready("HTTPProxy", "web").await;
}

pub async fn a_controller_that_drops_our_condition_is_not_fought(stage: &Stage) {
    let rig = &stage.rig;
    let site = stage.proven_site("fight").await;
    site.proxy("web", &["www.$"]).await;
    site.ready("HTTPProxy", "web").await;
    let has_it =
        |gateway: &Value| reading(gateway, "DNSRecordsProgrammed") == "True/AllRecordsProgrammed";
    site.wait_for("Gateway", "web", has_it).await;
    let writes = || async {
        let writes = rig.kube.writes_by(&rig.user);
        writes
            .iter()
            .filter(|call| call.uri.contains("/fight/gateways/web/status") && call.status == 200)
            .count()
    };
    let before = writes().await;
    site.annotate("Gateway", "web", "test-drop", "true").await;
    // The pauses are 0.5, 1 and 2 s, and then 4.
    let rounds = until("it is put back", writes, |writes| *writes >= before + 3).await;
    tokio::time::sleep(A_WHILE).await;
    assert!(writes().await <= rounds + 1);
    site.annotate("Gateway", "web", "test-drop", Value::Null)
        .await;
    eventually_eq(
        "it stands",
        || async { has_it(&site.get("Gateway", "web").await.unwrap()) },
        true,
    )
    .await;
}

#[tokio::test]
async fn an_https_origin_gets_no_address_and_nothing_is_ready_without_evidence() {
    let stage = &Stage::start().await;
    let kube = &stage.rig.kube;
    kube.uninstall(&tls_policy()).await;
    let site = stage.rig.bare_site(UNJUDGED).await;
    site.proxy("web", &[]).await;
    assert_mentions(
        &ready_message(&site.reads("HTTPProxy", "web", "Unsupported").await),
        &["no BackendTLSPolicy"],
    );
    let origin_of = |route: &Value| text(&route["spec"]["rules"][0]["backendRefs"][0]["name"]);
    assert_eq!(origin_of(&site.get("HTTPRoute", "web").await.unwrap()), "");

    kube.install([tls_policy()]).await;
    let route = site
        .wait_for("HTTPRoute", "web", |route| !origin_of(route).is_empty())
        .await;
    let origin = origin_of(&route);
    let waits_for = async |what: &str| {
        site.wait_for("HTTPProxy", "web", |proxy| {
            message(proxy, "Programmed").contains(what)
        })
        .await
    };
    waits_for("the BackendTLSPolicy is not Accepted yet").await;
    assert!(site.get("EndpointSlice", &origin).await.unwrap()["endpoints"][0].is_null());

    kube.patch_status(
        "BackendTLSPolicy",
        &site.path(&origin),
        verdict("ancestors", "Accepted", "True", &json!(1)),
    )
    .await;
    site.wait_for("EndpointSlice", &origin, |slice| {
        slice["endpoints"][0].is_object()
    })
    .await;
    waits_for("the HTTPRoute is not Accepted yet").await;
    kube.patch_status(
        "HTTPRoute",
        &site.path("web"),
        verdict(
            "parents",
            "Accepted",
            "True",
            &route["metadata"]["generation"],
        ),
    )
    .await;
    site.ready("HTTPProxy", "web").await;
}

pub async fn an_origin_is_global_or_the_tenants_own_and_outlives_a_failed_look_up(stage: &Stage) {
    let site = stage.rig.site("origins").await;
    let neighbour = stage.rig.bare_site("next-door").await;
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {ports: [{port: 80}]}}";
    let lead_to_the_service_of = async |owner: &crate::rig::Site<'_>| {
        owner.apply(service).await;
        let address = text(&owner.get("Service", "app").await.unwrap()["spec"]["clusterIP"]);
        site.put_by_hand(&format!("app.$. 1 A {address}")).await;
        address
    };
    let addresses = || async {
        let slices = stage.rig.kube.list("EndpointSlice", &site.namespace).await;
        let endpoints = slices
            .iter()
            .filter_map(|slice| slice["endpoints"].as_array())
            .flatten();
        endpoints
            .map(|endpoint| text(&endpoint["addresses"][0]))
            .collect::<Vec<_>>()
    };
    lead_to_the_service_of(&neighbour).await;
    site.put(
        "HTTPProxy",
        "web",
        json!({"rules": [{"backends": [{"endpoint": "http://app.$"}]}]}),
    )
    .await;
    site.reads("HTTPProxy", "web", "NotAllowed").await;
    assert_eq!(addresses().await, [""; 0]);

    let own = lead_to_the_service_of(&site).await;
    site.ready("HTTPProxy", "web").await;
    stage.rig.pdns.remove(&site.fill("app.$"), "A").await;
    site.wait_for("HTTPProxy", "web", |proxy| {
        ready_message(proxy).contains("its last addresses stay")
    })
    .await;
    assert_eq!(addresses().await, [own]);
}

#[tokio::test]
async fn proxies_share_one_gateway_by_listener_sets() {
    let stage = &Stage::start().await;
    let edge = stage.rig.bare_site("edge").await;
    edge.apply("{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway,
        metadata: {name: shared, annotations: {zonewright.dev/test-address: 192.0.2.77}},
        spec: {gatewayClassName: edge, allowedListeners: {namespaces: {from: All}}, listeners: [{name: http, port: 8000, protocol: HTTP}]}}").await;
    let site = stage.proven_site("attached").await;
    site.proxy("web", &["www.$"]).await;
    let proxy = site.ready("HTTPProxy", "web").await;

    stage.rig.stop().await;
    stage
        .rig
        .launch(
            stage
                .command()
                .args(["--proxy-gateway=edge/shared", "--proxy-http-port=8000"]),
        )
        .await;
    site.gone("Gateway", "web").await;
    eventually_eq(
        "it follows the shared Gateway",
        || stage.addresses(&proxy),
        ["192.0.2.77"],
    )
    .await;
    site.ready("HTTPProxy", "web").await;
    let set = site.get("ListenerSet", "web").await.unwrap();
    assert_eq!(
        (
            &set["spec"]["parentRef"]["name"],
            &set["spec"]["listeners"][1]["port"]
        ),
        (&json!("shared"), &json!(8000))
    );
    assert_eq!(
        site.get("HTTPRoute", "web").await.unwrap()["spec"]["parentRefs"][0]["kind"],
        "ListenerSet"
    );
}
