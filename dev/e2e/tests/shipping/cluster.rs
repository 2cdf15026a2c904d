//! Installs on a real API server. With no kubelet there, the test runs what the Deployment
//! describes.

use serde_json::{Value, json};
use zonewright_testkit::{
    Crd, Kube, PowerDns, Process, Program, Scratch, User, dns, eventually_eq, yaml,
};

use crate::{BINARY, Objects, chart, flux_values, items, project, read, strings};

const KEY_FOLDER: &str = "/var/run/zonewright/pdns";

const MONITORED: &str =
    "{serviceMonitor: {enabled: true, interval: 30s}, prometheusRule: {enabled: true},
    grafanaDashboard: {enabled: true}, networkPolicy: {enabled: true, cilium: {enabled: true}}}";

async fn cluster() -> Kube {
    let kube = Kube::start().await;
    kube.install([
        Crd::new(
            "monitoring.coreos.com/v1",
            "ServiceMonitor",
            "servicemonitors",
        ),
        Crd::new(
            "monitoring.coreos.com/v1",
            "PrometheusRule",
            "prometheusrules",
        ),
        Crd::new(
            "cilium.io/v2",
            "CiliumNetworkPolicy",
            "ciliumnetworkpolicies",
        ),
        Crd::gateway("Gateway"),
        Crd::gateway("HTTPRoute"),
        Crd::dns_endpoint(),
    ])
    .await;
    kube
}

#[tokio::test]
async fn what_we_ship_works_under_its_own_rbac_and_has_the_metrics_that_it_shows() {
    let (kube, pdns) = tokio::join!(cluster(), PowerDns::start(&["example.com", "example.org"]));
    let mut metrics = flux_installations_wait_for_their_key_and_share_a_zone(&kube, &pdns).await;
    metrics += &the_operator_publishes_and_cleans_up(&kube, &pdns).await;
    alerts_and_panels_use_only_metrics_that_exist(&metrics);
}

/// A release in a namespace of its own name, under the strictest Pod Security level.
struct Release {
    objects: Objects,
    user: User,
    notes: String,
}

impl Release {
    async fn install(kube: &Kube, name: &str, values: &str) -> Self {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        kube.apply_json(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}),
        )
        .await;
        let monitored = Scratch::new();
        let install = kube
            .helm()
            .args(["install", name, "--namespace", name])
            .arg(chart());
        let install = install
            .path_flag("--values", monitored.write("values.yaml", MONITORED))
            .arg("--values=-");
        let notes = install.stdin(values).run().await.success();
        let objects = deployed(kube, name).await;
        let pod = json!({"metadata": {"name": "trial"}, "spec": objects.pod()});
        let pods = format!("/api/v1/namespaces/{name}/pods?dryRun=All");
        kube.call("POST", &pods, Some(pod))
            .await
            .result()
            .expect("the pod is admitted");
        let user = kube
            .service_account(
                name,
                objects.pod()["serviceAccountName"]
                    .as_str()
                    .expect("a name"),
            )
            .await;
        Self {
            objects,
            user,
            notes,
        }
    }

    /// The container's command line, with its listeners on loopback and its key under `volume`.
    fn start(&self, volume: &Scratch, http_flag: &str) -> Process {
        let folder = volume.path().to_string_lossy();
        let arguments = self
            .objects
            .arguments()
            .into_iter()
            .filter(|argument| !argument.starts_with(http_flag));
        let arguments = arguments.map(|argument| {
            argument
                .replace(KEY_FOLDER, &folder)
                .replace("=:5353", "=127.0.0.1:0")
        });
        let arguments = arguments.map(|argument| argument.replace("=:9443", "=127.0.0.1:0"));
        let program = Program::new(BINARY).args(arguments).http_flag(http_flag);
        program
            .path_flag("--kubeconfig", &self.user.kubeconfig)
            .start()
    }

    fn assert_never_refused(&self, kube: &Kube) {
        let calls = kube.calls_by(&self.user);
        let refused: Vec<_> = calls.iter().filter(|call| call.status == 403).collect();
        assert!(
            !calls.is_empty() && refused.is_empty(),
            "RBAC refused {refused:#?}"
        );
    }
}

/// The namespace's one Deployment. The items of a list do not say their kind.
async fn deployed(kube: &Kube, namespace: &str) -> Objects {
    let mut deployments = kube.list("Deployment", namespace).await;
    for deployment in deployments.iter_mut() {
        deployment["kind"] = json!("Deployment");
    }
    Objects(deployments)
}

async fn publish(kube: &Kube, name: &str, host: &str) {
    let (namespace, name) = name.split_once('/').expect("namespace/name");
    kube.apply(&format!(
        "{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: {name}, namespace: {namespace}}},
          spec: {{rules: [{{host: {host}}}]}}, status: {{loadBalancer: {{ingress: [{{ip: 192.0.2.10}}]}}}}}}"
    ))
    .await;
}

#[tokio::test]
async fn every_pod_setting_is_accepted() {
    let kube = &cluster().await;
    let release = Release::install(
        kube,
        "sidecar",
        &read("dev/e2e/tests/shipping/sidecar.yaml"),
    )
    .await;
    let pod = release.objects.pod();
    let names: Vec<_> = items(&pod["containers"])
        .iter()
        .map(|container| &container["name"])
        .collect();
    assert_eq!(names, ["external-dns", "webhook", "extra"]);
    assert_eq!(strings(&pod["containers"][1]["args"]), ["--verbose"]);
    assert_eq!(pod["terminationGracePeriodSeconds"], 0);
    assert_eq!(
        kube.get("Secret", "sidecar/sidecar-external-dns")
            .await
            .expect("the Secret")["data"]["ns"],
        "c2lkZWNhcg=="
    );
    let account = kube
        .get("ServiceAccount", "sidecar/dns")
        .await
        .expect("the ServiceAccount");
    assert_eq!(
        account["metadata"]["annotations"]["example.com/role"],
        "sidecar"
    );
    let cilium = kube.list("CiliumNetworkPolicy", "sidecar").await;
    assert_eq!(
        cilium[0]["spec"]["egress"],
        json!([{"toEntities": ["kube-apiserver"]}])
    );
    assert!(
        release.notes.contains("`domainFilter` is not a value"),
        "{}",
        release.notes
    );
    assert_eq!(
        release.notes.matches("WARNING").count(),
        1,
        "{}",
        release.notes
    );
}

/// Returns a page of metrics.
async fn flux_installations_wait_for_their_key_and_share_a_zone(
    kube: &Kube,
    pdns: &PowerDns,
) -> String {
    pdns.put(&[r#"lua.east.example.com. 60 LUA A "'192.0.2.99'""#])
        .await;
    let volume = Scratch::new();
    let mut running = vec![];
    for name in ["east", "west"] {
        let mut values = flux_values(&format!("{name}.example.com"));
        values["extraArgs"] = json!([format!("--pdns-server={}", pdns.url())]);
        let release = Release::install(kube, name, &values.to_string()).await;
        let process = release.start(&volume, "--metrics-address");
        publish(
            kube,
            &format!("{name}/web"),
            &format!("web.{name}.example.com"),
        )
        .await;
        process.ready().await;
        process.wait_for_log(&volume.path().to_string_lossy()).await;
        running.push((release, process));
    }
    volume.write("api-key", PowerDns::API_KEY);
    for name in ["web.east.example.com", "web.west.example.com"] {
        dns::wait_for(pdns.dns_address(), name, "A", &["192.0.2.10"]).await;
    }
    let mut others = pdns.records("example.com").await;
    others.retain(|line| !line.contains("web.east"));
    assert_eq!(
        others.len(),
        3,
        "west's record and its mark, and the LUA record: {others:?}"
    );
    kube.delete("Ingress", "east/web").await;
    eventually_eq(
        "only east's records go",
        || pdns.records("example.com"),
        others,
    )
    .await;
    for (release, _) in running.iter() {
        release.assert_never_refused(kube);
    }
    running[1].1.get("/metrics").await.1
}

/// Returns a page of metrics.
async fn the_operator_publishes_and_cleans_up(kube: &Kube, pdns: &PowerDns) -> String {
    let values = "{operator: {dns: {enabled: true}, proxy: {gatewayClass: edge, domain: proxy.example.org}}}";
    let release = Release::install(kube, "dns", values).await;
    let operator = release.start(&Scratch::new(), "--http-address");
    operator.ready().await;
    let objects = read("dev/e2e/tests/shipping/zone.yaml")
        .replace("PDNS_URL", &pdns.url())
        .replace("PDNS_KEY", PowerDns::API_KEY)
        .replace("PDNS_ADDRESS", &pdns.dns_address().to_string());
    kube.apply(&objects).await;
    publish(kube, "dns/web", "web.example.org").await;
    kube.wait_for_condition("DNSRecord", "dns/authored", "Ready", "True")
        .await;
    dns::wait_for(pdns.dns_address(), "web.example.org", "A", &["192.0.2.10"]).await;
    let records = || async { kube.list("DNSRecord", "dns").await };
    let is_derived_and_ready = |record: &Value| {
        record["spec"]["source"]["name"] == "web"
            && zonewright_testkit::kube::condition(record, "Ready")["status"] == "True"
    };
    zonewright_testkit::until("the derived record is Ready", records, |all| {
        all.iter().any(is_derived_and_ready)
    })
    .await;
    let metrics = operator.get("/metrics").await.1;

    kube.apply(
        "{apiVersion: zonewright.dev/v1alpha1, kind: HTTPProxy, metadata: {name: web, namespace: dns},
          spec: {rules: [{backends: [{endpoint: 'http://192.0.2.7'}]}]}}",
    )
    .await;
    kube.wait_for("HTTPRoute", "dns/web", |_| true).await;
    let fails_open_and_is_trusted = |configuration: &Value| {
        let webhook = &configuration["webhooks"][0];
        webhook["failurePolicy"] == "Ignore" && webhook["clientConfig"]["caBundle"].is_string()
    };
    kube.wait_for(
        "ValidatingWebhookConfiguration",
        "dns-zonewright",
        fails_open_and_is_trusted,
    )
    .await;

    kube.delete("Ingress", "dns/web").await;
    for object in yaml(&objects) {
        kube.delete_json(&object).await;
    }
    kube.wait_until_gone("Secret", "dns/powerdns").await;
    assert_eq!(pdns.records("example.org").await, [""; 0]);
    release.assert_never_refused(kube);
    metrics
}

fn alerts_and_panels_use_only_metrics_that_exist(metrics: &str) {
    let queries = read("charts/zonewright/files/alerts.yaml")
        + &read("charts/zonewright/files/dashboard.json");
    let words = queries.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let used: Vec<_> = words
        .filter(|word| word.starts_with("zonewright_"))
        // It has no series without an RDAP server, so the tests of Domains look for it.
        .filter(|word| *word != "zonewright_domain_expiry_timestamp_seconds")
        .collect();
    assert!(!used.is_empty());
    for name in used {
        let family = ["_total", "_bucket"]
            .iter()
            .find_map(|suffix| name.strip_suffix(suffix))
            .unwrap_or(name);
        assert!(
            metrics.contains(&format!("# TYPE {family} ")),
            "no metric is called {name}"
        );
    }
}

#[tokio::test]
async fn plain_manifests_apply() {
    let kube = &cluster().await;
    for (folder, namespace, command) in [
        ("operator", "zonewright", "run"),
        ("external-dns", "external-dns", "external-dns"),
    ] {
        let apply = kube
            .kubectl()
            .args(["apply", "--server-side", "--force-conflicts", "-k"]);
        apply
            .arg(project(&format!("deploy/{folder}")))
            .run()
            .await
            .success();
        assert_eq!(deployed(kube, namespace).await.arguments()[0], command);
    }
    let settings = &kube.list("ConfigMap", "external-dns").await[0]["metadata"]["name"];
    let deployed = deployed(kube, "external-dns").await;
    assert_eq!(
        &deployed.pod()["containers"][0]["envFrom"][0]["configMapRef"]["name"],
        settings
    );
}
