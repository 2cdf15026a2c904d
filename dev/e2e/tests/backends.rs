//! RFC 2136, the webhook protocol and etcd, from a Kubernetes object to a record, under both
//! commands.

#![cfg(test)]

use futures::future::join_all;
use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::stand_in::{Mishap, StandIn};
use zonewright_testkit::{Bind, CoreDns, Etcd, Kube, Port, Program, eventually_eq, until};
use zonewright_webhook_stand_in::Webhook;

const HOME: &str = "zonewright";
/// Each is a namespace, and the zone `NAME.test`.
const SITES: [&str; 3] = ["bind", "webhook", "etcd"];

struct Rig {
    kube: Kube,
    bind: Bind,
    etcd: Etcd,
    coredns: CoreDns,
    webhook: StandIn<Webhook>,
}

fn zonewright() -> Program {
    Program::new(env!("CARGO_BIN_EXE_zonewright-under-test"))
}

impl Rig {
    async fn start() -> Self {
        let bind = Bind::builder().tls().zone("bind.test").start();
        let (kube, bind, etcd) = tokio::join!(Kube::start(), bind, Etcd::start());
        let coredns = CoreDns::start(&format!(
            "etcd etcd.test {{\nendpoint {}\npath /dns\n}}",
            etcd.url()
        ))
        .await;
        join_all(
            SITES
                .iter()
                .chain([&HOME])
                .map(|namespace| kube.create_namespace(namespace)),
        )
        .await;
        Self {
            kube,
            bind,
            etcd,
            coredns,
            webhook: StandIn::start().await,
        }
    }

    async fn ingress(&self, site: &str, labels: &[impl AsRef<str>], address: &str) {
        let rules: Vec<_> = labels
            .iter()
            .map(|label| json!({"host": format!("{}.{site}.test", label.as_ref())}))
            .collect();
        let ingress = json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "web", "namespace": site},
            "spec": {"rules": rules}, "status": {"loadBalancer": {"ingress": [{"ip": address}]}},
        });
        self.kube.apply_json(&ingress).await;
    }

    async fn addresses(&self, site: &str, label: &str) -> Vec<String> {
        let name = format!("{label}.{site}.test");
        match site {
            "bind" => self.bind.answers(&name, "A").await,
            "etcd" => self.coredns.answers(&name, "A").await,
            _ => self
                .stored(site)
                .await
                .iter()
                .filter_map(|line| line.strip_prefix(&format!("{name} A ")))
                .map(Into::into)
                .collect(),
        }
    }

    /// Everything at the back end, marks included.
    async fn stored(&self, site: &str) -> Vec<String> {
        match site {
            "bind" => self.bind.records("bind.test").await,
            "etcd" => self.etcd.list("/dns/").await.into_values().collect(),
            _ => self.webhook.api().records(),
        }
    }

    async fn follows_an_ingress(&self, site: &str) {
        for address in ["192.0.2.1", "192.0.2.2"] {
            self.ingress(site, &["www"], address).await;
            eventually_eq(site, || self.addresses(site, "www"), [address]).await;
        }
    }

    async fn forgets_the_ingress(&self, site: &str) {
        self.kube.delete("Ingress", &format!("{site}/web")).await;
        eventually_eq(site, || self.stored(site), [""; 0]).await;
    }

    fn external_dns(&self, site: &str) -> Program {
        let key = self.bind.key();
        let program = zonewright()
            .args([
                "external-dns",
                "--source=ingress",
                "--policy=sync",
                "--txt-owner-id=east",
                "--namespace",
                site,
            ])
            .path_flag("--kubeconfig", self.kube.kubeconfig())
            .http_flag("--metrics-address");
        match site {
            "bind" => program
                .args([
                    "--provider=rfc2136",
                    "--rfc2136-host=127.0.0.1",
                    "--rfc2136-zone=bind.test",
                    "--rfc2136-min-ttl=1m",
                ])
                .args([
                    "--rfc2136-use-tls",
                    "--rfc2136-port",
                    &self.bind.tls_address().port().to_string(),
                ])
                .path_flag("--tls-ca", &self.bind.certificates().ca)
                .args([
                    "--rfc2136-tsig-keyname",
                    &key.name,
                    "--rfc2136-tsig-secret-alg",
                    &key.algorithm,
                ])
                .env("EXTERNAL_DNS_RFC2136_TSIG_SECRET", &key.secret),
            "etcd" => program
                .args([
                    "--provider=coredns",
                    "--coredns-prefix=/dns/",
                    "--coredns-strictly-owned",
                ])
                .env("ETCD_URLS", self.etcd.url()),
            _ => program.args([
                "--provider=webhook",
                "--webhook-provider-url",
                self.webhook.url(),
            ]),
        }
    }

    async fn put(&self, kind: &str, namespace: &str, name: &str, spec: Value) {
        let metadata = json!({"name": name, "namespace": namespace});
        self.kube
            .apply_json(
                &json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}),
            )
            .await;
    }

    /// A DNSProvider named after the site, and the Secret that BIND's needs.
    async fn provider(&self, namespace: &str, site: &str) {
        let key = self.bind.key();
        let metadata = json!({"name": site, "namespace": namespace, "labels": {"zonewright.dev/provider": "true"}});
        let data = json!({"secret": key.secret, "ca": self.bind.certificates().ca_pem()});
        self.kube
            .apply_json(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}))
            .await;
        let spec = match site {
            "bind" => json!({"rfc2136": {
                "servers": [self.bind.tls_address()],
                "tsig": {"keyName": key.name, "secretRef": {"name": site, "key": "secret"}},
                "tls": {"caSecretRef": {"name": site, "key": "ca"}},
            }}),
            "etcd" => json!({"etcd": {"urls": [self.etcd.url()], "prefix": "/dns"}}),
            _ => json!({"webhook": {"url": self.webhook.url()}}),
        };
        self.put("DNSProvider", namespace, site, spec).await;
    }

    async fn zone(&self, namespace: &str, site: &str) {
        self.provider(namespace, site).await;
        let verify = match site {
            "bind" => json!({"servers": [self.bind.dns_address()]}),
            "etcd" => json!({"servers": [self.coredns.dns_address()]}),
            _ => json!({"enabled": false}),
        };
        let mut spec = json!({"domainName": format!("{site}.test"), "providerRef": {"name": site}, "verify": verify});
        if namespace == HOME {
            spec["allowedNamespaces"] = json!([{"from": "All"}]);
        }
        self.put("DNSZone", namespace, site, spec).await;
    }
}

#[tokio::test]
async fn external_dns_follows_objects() {
    let rig = Rig::start().await;
    join_all(SITES.map(async |site| {
        let _process = rig.external_dns(site).arg("--rfc2136-axfr").start();
        rig.follows_an_ingress(site).await;
        let stored = rig.stored(site).await;
        let sign = match site {
            "bind" => ". 60 ",
            "etcd" => r#""owner":"east""#,
            _ => "www.webhook.test",
        };
        assert!(
            stored.len() == 2 && stored.iter().all(|line| line.contains(sign)),
            "{stored:?}"
        );
        assert!(
            stored
                .iter()
                .any(|line| line.contains("external-dns/owner=east")),
            "{stored:?}"
        );
        rig.forgets_the_ingress(site).await;
    }))
    .await;
    let refusal = rig
        .external_dns("bind")
        .arg("--rfc2136-gss-tsig")
        .run()
        .await
        .failure();
    assert!(refusal.contains("Use a TSIG key"), "{refusal}");
}

/// After a restart, more names than fit in several batches are known for ours again, and a
/// stranger's is not.
#[tokio::test]
async fn without_transfers_a_restart_knows_its_own_names() {
    let rig = Rig::start().await;
    let mut labels: Vec<_> = (0..20).map(|index| format!("n{index}")).collect();
    let program = || {
        rig.external_dns("bind")
            .arg("--rfc2136-batch-change-size=8")
    };
    rig.ingress("bind", &labels, "192.0.2.1").await;
    program().arg("--once").run().await.success();

    rig.bind.put(&["theirs.bind.test. 60 A 192.0.2.9"]).await;
    labels.push("theirs".into());
    rig.ingress("bind", &labels, "192.0.2.2").await;
    let _process = program().start();
    let updated = |lines: &Vec<String>| {
        lines
            .iter()
            .filter(|line| line.ends_with(" A 192.0.2.2"))
            .count()
            == 20
    };
    until("updates after a restart", || rig.stored("bind"), updated).await;
    rig.kube.delete("Ingress", "bind/web").await;
    eventually_eq(
        "deletes",
        || rig.stored("bind"),
        ["theirs.bind.test. 60 A 192.0.2.9"],
    )
    .await;
    rig.bind.remove("theirs.bind.test", "A").await;
}

#[tokio::test]
async fn a_webhook_may_fail_and_throttle() {
    let rig = Rig::start().await;
    rig.ingress("webhook", &["www"], "192.0.2.1").await;
    rig.webhook.take_calls();
    rig.external_dns("webhook")
        .args(["--once", "--dry-run"])
        .run()
        .await;
    let calls = rig.webhook.take_calls();
    assert!(
        calls.contains(&"GET /records".into()) && !calls.contains(&"POST /records".into()),
        "{calls:?}"
    );

    // It is down at the start, and then throttles the first write.
    let mut down = 2;
    let mut throttles = 1;
    rig.webhook.misbehave(move |call| {
        let is_write = call.method == "POST" && call.path() == ["records"];
        let (left, mishap) = if is_write {
            (&mut throttles, Mishap::Throttle)
        } else {
            (&mut down, Mishap::Fail)
        };
        *left -= 1;
        (*left >= 0).then_some(mishap)
    });
    let _process = rig.external_dns("webhook").start();
    rig.follows_an_ingress("webhook").await;
    rig.forgets_the_ingress("webhook").await;
}

#[tokio::test]
async fn the_operator_follows_objects() {
    let rig = Rig::start().await;
    rig.kube
        .apply(&zonewright().arg("crds").run().await.success())
        .await;
    let resolver = Port::reserve();
    let run = zonewright().args([
        "run",
        "--namespace",
        HOME,
        &format!("--resolver={resolver}"),
    ]);
    let _process = run
        .path_flag("--kubeconfig", rig.kube.kubeconfig())
        .http_flag("--http-address")
        .start();
    join_all(SITES.map(async |site| {
        rig.zone(HOME, site).await;
        rig.follows_an_ingress(site).await;
        let is_ready = |records: &Vec<Value>| {
            records
                .iter()
                .any(|record| condition(record, "Ready")["status"] == "True")
        };
        until(
            "a derived DNSRecord that is ready",
            || rig.kube.list("DNSRecord", site),
            is_ready,
        )
        .await;
        rig.forgets_the_ingress(site).await;

        rig.zone(site, site).await;
        let is_guarded = |zone: &Value| {
            condition(zone, "Ready")["message"]
                .to_string()
                .contains("--allow-egress")
        };
        rig.kube
            .wait_for("DNSZone", &format!("{site}/{site}"), is_guarded)
            .await;
    }))
    .await;
}

#[tokio::test]
async fn without_transfers_ownership_is_judged_by_whole_names() {
    let rig = Rig::start().await;
    let mark = |at: &str| {
        format!(
            "{at}.bind.test. 60 TXT \"heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/bind/web\""
        )
    };
    rig.bind
        .put(&["a-dual", "aaaa-dual", "a-shared"].map(mark))
        .await;
    let records = [
        "*.bind.test. 60 A 192.0.2.99",
        "dual.bind.test. 60 A 192.0.2.9",
        "dual.bind.test. 60 AAAA 2001:db8::9",
        "shared.bind.test. 60 A 192.0.2.1",
        "shared.bind.test. 60 A 192.0.2.2",
        "theirs.bind.test. 60 AAAA 2001:db8::8",
        "cut.bind.test. 60 NS ns.example.net.",
    ];
    rig.bind.put(&records).await;
    rig.ingress(
        "bind",
        &["dual", "shared", "theirs", "below.cut", "new"],
        "192.0.2.1",
    )
    .await;
    let before = rig.stored("bind").await;
    rig.external_dns("bind")
        .args(["--once", "--dry-run"])
        .run()
        .await;
    assert_eq!(rig.stored("bind").await, before);

    let refusal = rig.external_dns("bind").arg("--once").run().await.failure();
    assert!(
        ["theirs.bind.test of", "below.cut.bind.test of"]
            .iter()
            .all(|name| refusal.contains(name)),
        "{refusal}"
    );
    let mut stored = rig.stored("bind").await;
    stored.retain(|line| !line.contains(" TXT "));
    let ours = "dual.bind.test. 60 A 192.0.2.1";
    let added = "new.bind.test. 60 A 192.0.2.1";
    assert_eq!(
        stored,
        [
            records[0], records[6], ours, added, records[3], records[4], records[5]
        ]
    );
}
