//! What the scenarios share.

use std::path::Path;
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use zonewright_testkit::{FaultProxy, Kube, PowerDns, Program, dns};

/// Long enough for a wrong write, which would follow its cause at once, to show.
pub const QUIET: Duration = Duration::from_millis(1500);

pub fn command() -> Program {
    Program::new(env!("CARGO_BIN_EXE_zonewright-under-test")).arg("external-dns")
}

pub struct Rig {
    pub kube: Kube,
    pub pdns: PowerDns,
}

impl crate::fixture::Fixture for Rig {
    /// Each scenario starts its own programs, which print their logs if it fails.
    fn log(&self) -> String {
        String::new()
    }
}

impl Rig {
    pub async fn start() -> Self {
        let (kube, pdns) = tokio::join!(Kube::start(), PowerDns::start(&[]));
        Self { kube, pdns }
    }

    pub async fn scene(&self, name: &str) -> Scene<'_> {
        self.kube.create_namespace(name).await;
        self.pdns.create_zone(&format!("{name}.test")).await;
        self.resume(name).await
    }

    /// A scene whose namespace and zone are somebody else's to make.
    pub async fn resume(&self, name: &str) -> Scene<'_> {
        let proxy = FaultProxy::start(self.pdns.url()).await;
        Scene {
            kube: &self.kube,
            pdns: &self.pdns,
            proxy,
            namespace: name.to_owned(),
            zone: format!("{name}.test"),
        }
    }
}

/// The namespace `NAME`, the zone `NAME.test`, and a proxy before PowerDNS.
pub struct Scene<'a> {
    pub kube: &'a Kube,
    pub pdns: &'a PowerDns,
    pub proxy: FaultProxy,
    pub namespace: String,
    pub zone: String,
}

impl Scene<'_> {
    /// Syncs this scene's Ingresses. The settings are variables, so that `flags` can override any.
    pub fn program(&self, flags: &[&str]) -> Program {
        self.program_as(&self.kube.kubeconfig(), flags)
    }

    pub fn program_as(&self, kubeconfig: &Path, flags: &[&str]) -> Program {
        command()
            .env("EXTERNAL_DNS_SOURCE", "ingress")
            .env("EXTERNAL_DNS_POLICY", "sync")
            .env("EXTERNAL_DNS_TXT_OWNER_ID", "east")
            .env("EXTERNAL_DNS_NAMESPACE", &self.namespace)
            .env("EXTERNAL_DNS_DOMAIN_FILTER", &self.zone)
            .env("EXTERNAL_DNS_PROVIDER", "pdns")
            .env("EXTERNAL_DNS_PDNS_SERVER", self.proxy.url())
            .env("EXTERNAL_DNS_PDNS_API_KEY", PowerDns::API_KEY)
            .path_flag("--kubeconfig", kubeconfig)
            .http_flag("--metrics-address")
            .args(flags)
    }

    pub fn once(&self, flags: &[&str]) -> Program {
        self.program(flags).arg("--once")
    }

    pub fn host(&self, name: &str) -> String {
        format!("{name}.{}", self.zone)
    }

    /// The path of an object for [`Kube`]'s methods.
    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    /// An Ingress for `NAME.ZONE`. With an empty address it has none.
    pub async fn ingress(&self, name: &str, address: &str) {
        self.ingress_for(name, &[self.host(name)], address).await;
    }

    pub async fn ingress_for(&self, name: &str, hosts: &[String], address: &str) {
        let addresses: Vec<_> = [address]
            .iter()
            .filter(|ip| !ip.is_empty())
            .map(|ip| json!({"ip": ip}))
            .collect();
        let ingress = json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
            "metadata": {"name": name, "namespace": self.namespace},
            "spec": {"rules": hosts.iter().map(|host| json!({"host": host})).collect::<Vec<_>>()},
            "status": {"loadBalancer": {"ingress": addresses}},
        });
        self.kube.apply_json(&ingress).await;
    }

    /// A DNSEndpoint for `NAME.ZONE`.
    pub async fn endpoint(&self, name: &str, address: &str) -> Value {
        let endpoint = json!({
            "apiVersion": "externaldns.k8s.io/v1alpha1", "kind": "DNSEndpoint",
            "metadata": {"name": name, "namespace": self.namespace},
            "spec": {"endpoints": [{"dnsName": self.host(name), "recordType": "A", "targets": [address]}]},
        });
        self.kube.apply_json(&endpoint).await
    }

    pub async fn wait_for(&self, name: &str, addresses: &[&str]) {
        dns::wait_for(self.pdns.dns_address(), &self.host(name), "A", addresses).await;
    }

    pub async fn answers(&self, name: &str) -> Vec<String> {
        self.pdns.answers(&self.host(name), "A").await
    }

    /// With ownership records.
    pub async fn records(&self) -> Vec<String> {
        self.pdns.records(&self.zone).await
    }

    pub async fn addresses(&self) -> usize {
        self.records()
            .await
            .iter()
            .filter(|line| line.contains(" A "))
            .count()
    }
}

/// Does `act` for `n0`, `n1` and so on, a few at a time.
pub async fn for_names(count: usize, act: impl AsyncFn(&str)) {
    let act = &act;
    futures::stream::iter(0..count)
        .for_each_concurrent(8, |at| async move { act(&format!("n{at}")).await })
        .await;
}

/// The digest that a log asks to be approved.
pub fn digest_in(log: &str) -> &str {
    let (_, rest) = log
        .split_once("--approve-deletes=")
        .unwrap_or_else(|| panic!("no digest in {log}"));
    &rest[..12]
}
