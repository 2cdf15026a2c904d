//! What values become.

use serde_json::json;
use zonewright_testkit::yaml;

use crate::{Objects, chart, flux_values, helm, items, render, strings, template};

/// Every `verb plural` that the roles of this kind allow.
fn allowed(objects: &Objects, kind: &str) -> Vec<String> {
    let mut allowed = vec![];
    for rule in objects
        .all(kind)
        .into_iter()
        .flat_map(|role| items(&role["rules"]))
    {
        for verb in strings(&rule["verbs"]) {
            allowed.extend(
                strings(&rule["resources"])
                    .iter()
                    .map(|resource| format!("{verb} {resource}")),
            );
        }
    }
    allowed.sort();
    allowed
}

#[tokio::test]
async fn both_modes_pass_helms_lint() {
    for values in ["{}".to_owned(), flux_values("example.com").to_string()] {
        helm()
            .args(["lint", "--strict", "--values=-"])
            .arg(chart())
            .stdin(values)
            .run()
            .await
            .success();
    }
}

#[tokio::test]
async fn the_default_is_two_operators_with_crds_and_a_disruption_budget() {
    let objects = render("{}").await;
    assert_eq!(objects.arguments()[..2], ["run", "--namespace=dns"]);
    assert_eq!(objects.one("Deployment")["spec"]["replicas"], 2);
    assert_eq!(
        objects.one("PodDisruptionBudget")["spec"]["maxUnavailable"],
        1
    );
    let crds = objects.all("CustomResourceDefinition");
    assert!(
        crds.iter()
            .any(|crd| crd["spec"]["names"]["kind"] == "DNSZone")
    );
    assert!(
        crds.iter()
            .all(|crd| crd["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep")
    );
}

#[tokio::test]
async fn external_dns_values_become_its_flags() {
    let objects = render(
        "{provider: pdns, sources: [ingress, crd], policy: sync, registry: txt, txtOwnerId: 'a: b #c', txtSuffix: -x,
          domainFilters: [a.test, b.test], excludeDomains: [c.a.test], labelFilter: 'x in (a, b)', interval: 5m,
          annotationFilter: y=z, annotationPrefix: p/, managedRecordTypes: [MX], triggerLoopOnEvent: true,
          namespaced: true, gatewayNamespace: edge, enableGatewayListenerSets: true, logFormat: json,
          extraArgs: {dry-run: null, once: false, txt-encrypt-enabled: true, size: 20000000,
                      zone: ['{{ .Release.Name }}.test', '{{ `{{.Name}}` }}']}}",
    )
    .await;
    let expected = "external-dns|--provider=pdns|--source=ingress|--source=crd|--annotation-filter=y=z|\
        --annotation-prefix=p/|--domain-filter=a.test|--domain-filter=b.test|--gateway-listener-sets|\
        --exclude-domains=c.a.test|--gateway-namespace=edge|--interval=5m|--label-filter=x in (a, b)|\
        --managed-record-types=MX|--policy=sync|--registry=txt|--events|--txt-owner-id=a: b #c|--txt-suffix=-x|\
        --namespace=dns|--log-level=info|--log-format=json|--dry-run|--no-once|--size=20000000|\
        --txt-encrypt-enabled|--zone=dns.test|--zone={{.Name}}";
    assert_eq!(objects.arguments().join("|"), expected);
    let deployment = &objects.one("Deployment")["spec"];
    assert_eq!(
        [&deployment["replicas"], &deployment["strategy"]["type"]],
        [&json!(1), &json!("Recreate")]
    );
    assert!(
        objects.all("CustomResourceDefinition").is_empty()
            && objects.all("PodDisruptionBudget").is_empty()
    );
}

#[tokio::test]
async fn external_dns_mode_keeps_the_names_that_an_upgrade_cannot_change() {
    let objects = render("{mode: external-dns}").await;
    let labels =
        json!({"app.kubernetes.io/name": "external-dns", "app.kubernetes.io/instance": "dns"});
    assert_eq!(
        objects.one("Deployment")["spec"]["selector"]["matchLabels"],
        labels
    );
    assert_eq!(
        objects.one("ServiceAccount")["metadata"]["name"],
        "dns-external-dns"
    );
    assert_eq!(objects.arguments()[1], "--provider=aws");
}

#[tokio::test]
async fn roles_follow_the_sources_and_namespaces() {
    let ingress = render("{provider: pdns, sources: [ingress]}").await;
    assert_eq!(
        allowed(&ingress, "ClusterRole"),
        ["list ingresses", "watch ingresses"]
    );

    let crd = render("{provider: pdns, sources: [crd]}").await;
    let rights = [
        "get dnsendpoints",
        "list dnsendpoints",
        "update dnsendpoints/status",
        "watch dnsendpoints",
    ];
    assert_eq!(allowed(&crd, "ClusterRole"), rights);

    let fenced =
        render("{provider: pdns, sources: [service, gateway-httproute], namespaced: true, gatewayNamespace: edge}")
            .await;
    assert!(fenced.all("ClusterRole").is_empty());
    let edge = fenced
        .all("Role")
        .into_iter()
        .find(|role| role["metadata"]["namespace"] == "edge")
        .unwrap();
    assert_eq!(edge["rules"][0]["resources"], json!(["gateways"]));

    let secrets = "watch secrets".to_owned();
    assert!(allowed(&render("{}").await, "ClusterRole").contains(&secrets));
    let own = render("{operator: {secretAccess: namespace}}").await;
    assert!(
        allowed(&own, "Role").contains(&secrets)
            && !allowed(&own, "ClusterRole").contains(&secrets)
    );
}

#[tokio::test]
async fn the_powerdns_key_is_mounted_unless_an_argument_needs_its_variable() {
    let mut values = flux_values("example.com");
    let mounted = render(&values.to_string()).await;
    assert_eq!(mounted.pod()["volumes"][0]["secret"]["optional"], true);
    assert!(mounted.pod()["containers"][0]["env"].is_null());

    values["extraArgs"] = json!(["--pdns-api-key=$(EXTERNAL_DNS_PDNS_API_KEY)"]);
    let kept = render(&values.to_string()).await;
    assert!(kept.pod()["volumes"].is_null());
    assert_eq!(kept.pod()["containers"][0]["env"], values["env"]);
}

#[tokio::test]
async fn terms_without_a_selector_get_the_releases() {
    let objects = render(
        "affinity: {podAntiAffinity: {
           requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a, labelSelector: {matchLabels: {x: z}}}],
           preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: b}}]}}",
    )
    .await;
    let ours = &objects.one("Deployment")["spec"]["selector"];
    let rules = &objects.pod()["affinity"]["podAntiAffinity"];
    assert_eq!(
        &rules["preferredDuringSchedulingIgnoredDuringExecution"][0]["podAffinityTerm"]["labelSelector"],
        ours
    );
    assert_eq!(
        rules["requiredDuringSchedulingIgnoredDuringExecution"][0]["labelSelector"],
        yaml("matchLabels: {x: z}")[0]
    );
    assert_eq!(
        &objects.pod()["topologySpreadConstraints"][0]["labelSelector"],
        ours
    );
}

#[tokio::test]
async fn values_that_cannot_work_are_refused_by_name() {
    for (values, complaint) in [
        (
            "{txtOwnerId: east}",
            "txtOwnerId is a value of external-dns mode",
        ),
        (
            "{mode: operator, provider: pdns}",
            "provider is a value of external-dns mode",
        ),
        (
            "{provider: pdns, replicaCount: 2}",
            "replicaCount must be 0 or 1",
        ),
        ("{provider: pdns, txtPrefix: a, txtSuffix: b}", "not both"),
        (
            "{provider: pdns, sources: [ingres]}",
            "\"ingres\" is not one of",
        ),
        ("{provider: pdns, policy: synch}", "policy"),
        (
            "{provider: {name: webhook}}",
            "provider.webhook.image.repository",
        ),
        (
            "{operator: {proxy: {gatewayClass: edge}}}",
            "needs both gatewayClass and domain",
        ),
        (
            "{operator: {webhook: {certificateSecret: mine}}}",
            "needs caBundle",
        ),
        ("{operator: {ownerID: east}}", "ownerID"),
        (
            "{networkPolicy: {cilium: {enabled: true}}}",
            "needs networkPolicy.enabled",
        ),
        (
            "{prometheusRule: {enabled: true, disabled: [Nothing]}}",
            "names no alert",
        ),
    ] {
        let error = template(&chart(), "dns", values).await.failure();
        assert!(error.contains(complaint), "{values}: {error}");
    }
}
