//! An API server with many Ingresses, a PowerDNS for their names, and the programs that connect the
//! two.

use std::net::Ipv4Addr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use zonewright_testkit::{FaultProxy, Kube, PowerDns, Program, dns};

const INGRESSES: &str = "/apis/networking.k8s.io/v1/namespaces/default/ingresses";
const RECORDS: &str = "/apis/zonewright.dev/v1alpha1/namespaces/default/dnsrecords";
pub const PATIENCE: Duration = Duration::from_secs(600);
pub const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);

pub struct Lab {
    pub kube: Kube,
    pub pdns: PowerDns,
    /// Between the programs and PowerDNS, to count their traffic.
    pub meter: FaultProxy,
    pub names: usize,
    /// The names are spread over this many domains.
    domains: usize,
    /// Each domain is a zone. Otherwise one zone holds them all.
    pub is_split: bool,
}

impl Lab {
    pub async fn start(names: usize, domains: usize) -> anyhow::Result<Self> {
        // ExternalDNS cannot split its first write.
        let (kube, pdns) = tokio::join!(
            Kube::start(),
            PowerDns::builder()
                .setting("webserver-max-bodysize=200")
                .start()
        );
        let mut lab = Self {
            meter: FaultProxy::start(pdns.url()).await,
            kube,
            pdns,
            names: 0,
            domains,
            is_split: true,
        };
        lab.grow_to(names).await?;
        Ok(lab)
    }

    pub async fn grow_to(&mut self, names: usize) -> anyhow::Result<()> {
        each(self.names..names, |number| self.create(number)).await?;
        self.names = names;
        Ok(())
    }

    pub fn zones(&self) -> usize {
        if self.is_split { self.domains } else { 1 }
    }

    fn domain(&self, number: usize) -> String {
        format!("zone{}.test", number % self.domains)
    }

    fn zone(&self, number: usize) -> String {
        if self.is_split {
            self.domain(number)
        } else {
            "test".into()
        }
    }

    pub fn host(&self, number: usize) -> String {
        format!("site{number}.{}", self.domain(number))
    }

    async fn send(&self, method: &str, path: &str, body: Option<Value>) -> anyhow::Result<()> {
        self.call(method, &format!("{INGRESSES}{path}"), body)
            .await
            .map(drop)
    }

    pub async fn call(
        &self,
        method: &str,
        path: &str,
        body: Option<Value>,
    ) -> anyhow::Result<Value> {
        self.kube
            .call(method, path, body)
            .await
            .result()
            .map_err(|why| anyhow!(why))
    }

    /// How many Ingresses have their derived DNSRecord.
    pub async fn derived_records(&self) -> anyhow::Result<usize> {
        let page = self
            .call("GET", &format!("{RECORDS}?limit=1"), None)
            .await?;
        let further = page["metadata"]["remainingItemCount"].as_u64().unwrap_or(0);
        Ok(page["items"].as_array().map_or(0, Vec::len) + further as usize)
    }

    pub async fn create(&self, number: usize) -> anyhow::Result<()> {
        let name = format!("site{number}");
        let path = json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 80}}}});
        let spec = json!({"ingressClassName": "edge", "rules": [{"host": self.host(number), "http": {"paths": [path]}}]});
        let metadata = json!({"name": name, "labels": {"app.kubernetes.io/name": name}});
        self.send(
            "POST",
            "",
            Some(json!({"metadata": metadata, "spec": spec})),
        )
        .await?;
        self.move_ingress(number, FIRST_ADDRESS).await
    }

    pub async fn delete(&self, number: usize) -> anyhow::Result<()> {
        self.send("DELETE", &format!("/site{number}"), None).await
    }

    pub async fn move_ingress(&self, number: usize, to: Ipv4Addr) -> anyhow::Result<()> {
        let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": to}]}}});
        self.send("PATCH", &format!("/site{number}/status"), Some(status))
            .await
    }

    /// What an operator would do, done without one.
    pub async fn move_record(&self, number: usize, to: Ipv4Addr) -> anyhow::Result<()> {
        let name = format!("{}.", self.host(number));
        let records = json!([{"content": to}]);
        let set = json!({"changetype": "REPLACE", "name": name, "type": "A", "ttl": 300, "records": records});
        self.edit_zone("PATCH", number, json!({"rrsets": [set]}))
            .await
    }

    async fn edit_zone(&self, method: &str, number: usize, body: Value) -> anyhow::Result<()> {
        let reply = self
            .pdns
            .call(
                method,
                &format!("/zones/{}.", self.zone(number)),
                Some(body),
            )
            .await;
        reply.result().map(drop).map_err(|why| anyhow!(why))
    }

    pub async fn empty_zones(&self, rectify: bool) -> anyhow::Result<()> {
        for zone in self.pdns.zones().await {
            self.pdns.delete_zone(&zone).await;
        }
        for number in 0..self.zones() {
            self.pdns.create_zone(&self.zone(number)).await;
            self.edit_zone("PUT", number, json!({"api_rectify": rectify}))
                .await?;
        }
        Ok(())
    }

    /// `None` if PowerDNS does not answer at all.
    pub async fn addresses(&self, number: usize) -> Option<Vec<String>> {
        let reply = dns::query(self.pdns.dns_address(), &self.host(number), "A")
            .await
            .ok()?;
        Some(
            reply
                .answers
                .iter()
                .map(|record| record.data.to_string())
                .collect(),
        )
    }

    /// Waits until the name has the address, or with `None` any address.
    pub async fn await_answer(
        &self,
        number: usize,
        address: Option<Ipv4Addr>,
        pause: Duration,
    ) -> anyhow::Result<()> {
        let deadline = Instant::now() + PATIENCE;
        let is_right = |found: Vec<String>| {
            address.map_or(!found.is_empty(), |address| found == [address.to_string()])
        };
        while !self.addresses(number).await.is_some_and(is_right) {
            ensure!(
                Instant::now() < deadline,
                "{} is not answered",
                self.host(number)
            );
            // The runtime's own timers are too coarse to measure milliseconds with.
            tokio::task::block_in_place(|| std::thread::sleep(pause));
        }
        Ok(())
    }

    /// Panics unless the name soon has the address. Other futures of the task run meanwhile.
    pub async fn expect_address(&self, number: usize, address: Ipv4Addr) {
        let has_it = |found: &Option<Vec<String>>| found.as_deref() == Some(&[address.to_string()]);
        zonewright_testkit::until(&self.host(number), || self.addresses(number), has_it).await;
    }

    /// `program` with ExternalDNS's flags for this lab.
    pub fn as_external_dns(&self, program: Program) -> Program {
        let flags = [
            "--source=ingress",
            "--provider=pdns",
            "--policy=sync",
            "--txt-owner-id=bench",
        ];
        let connection = [
            format!("--pdns-server={}", self.meter.url()),
            format!("--pdns-api-key={}", PowerDns::API_KEY),
        ];
        program
            .args(flags)
            .args(connection)
            .http_flag("--metrics-address")
            .path_flag("--kubeconfig", self.kube.kubeconfig())
    }

    pub async fn apply_crds(&self, zonewright: &Path) {
        self.kube
            .apply(&Program::new(zonewright).arg("crds").run().await.success())
            .await;
    }

    /// Installs the resources for `zonewright run`, and returns that command.
    pub async fn install(&self, zonewright: &Path) -> Program {
        self.apply_crds(zonewright).await;
        self.kube.create_namespace("zonewright").await;
        let object = |kind: &str, name: &str, spec: Value| {
            let metadata = json!({"name": name, "namespace": "zonewright"});
            json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
        };
        let metadata = json!({"name": "pdns", "namespace": "zonewright"});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": PowerDns::API_KEY}});
        self.kube.apply_json(&secret).await;
        let powerdns =
            json!({"url": self.meter.url(), "apiKeySecretRef": {"name": "pdns", "key": "key"}});
        self.kube
            .apply_json(&object(
                "DNSProvider",
                "pdns",
                json!({"powerdns": powerdns}),
            ))
            .await;
        for number in 0..self.zones() {
            let spec = json!({
                "domainName": self.zone(number),
                "providerRef": {"name": "pdns"},
                "allowedNamespaces": [{"from": "All"}],
                "verify": {"servers": [self.pdns.dns_address()]},
            });
            self.kube
                .apply_json(&object("DNSZone", &format!("zone{number}"), spec))
                .await;
        }
        self.as_operator(Program::new(zonewright).arg("run"))
    }

    pub fn as_operator(&self, run: Program) -> Program {
        let run = run.arg("--allow-egress=127.0.0.1/32");
        run.http_flag("--http-address")
            .path_flag("--kubeconfig", self.kube.kubeconfig())
    }
}

/// Acts on each number, eight at a time.
pub async fn each<F>(
    numbers: std::ops::Range<usize>,
    act: impl FnMut(usize) -> F,
) -> anyhow::Result<()>
where
    F: Future<Output = anyhow::Result<()>>,
{
    futures::stream::iter(numbers)
        .map(act)
        .buffer_unordered(8)
        .try_collect()
        .await
}

/// A random address of the range that is set aside for benchmarks.
pub fn some_address() -> Ipv4Addr {
    Ipv4Addr::new(198, 18, fastrand::u8(..), fastrand::u8(1..255))
}
