//! Two clusters, each with an operator and a DNSZone for one zone at PowerDNS and one at BIND.

use std::net::SocketAddr;
use std::time::Instant;

use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::{
    Bind, FaultProxy, Finished, Kube, PowerDns, Process, Program, Scratch, dns, geo,
};

pub const HOME: &str = "zonewright";
pub const PDNS: &str = "pdns.example";
pub const BIND: &str = "bind.example";
pub const ZONES: [&str; 2] = [PDNS, BIND];

pub struct Fleet {
    pub east: Side,
    pub west: Side,
    pub pdns_proxy: FaultProxy,
    pub pdns: PowerDns,
    bind: Bind,
    _files: Scratch,
}

pub struct Side {
    pub operator: Process,
    pub kube: Kube,
}

pub fn zonewright() -> Program {
    Program::new(env!("CARGO_BIN_EXE_zonewright-under-test"))
}

pub fn operator(kube: &Kube, owner: &str, resolver: &PowerDns) -> Process {
    let flags = [
        "run",
        "--namespace",
        HOME,
        "--owner-id",
        owner,
        "--allow-egress=127.0.0.1/32",
    ];
    let run = zonewright()
        .args(flags)
        .arg(format!("--resolver={}", resolver.dns_address()));
    run.path_flag("--kubeconfig", kube.kubeconfig())
        .http_flag("--http-address")
        .start()
}

impl Fleet {
    pub async fn start() -> Self {
        Self::with(json!({"period": "1s", "expiry": "10s"})).await
    }

    pub async fn without_heartbeats() -> Self {
        Self::with(Value::Null).await
    }

    async fn with(heartbeat: Value) -> Self {
        let files = Scratch::new();
        let pdns = PowerDns::builder()
            .setting(geo::powerdns_settings(&files))
            .zone(PDNS)
            .start();
        let (east, west, pdns, bind) =
            tokio::join!(Kube::start(), Kube::start(), pdns, Bind::start(&[BIND]));
        let pdns_proxy = FaultProxy::start(pdns.url()).await;
        let crds = zonewright().arg("crds").run().await.success();
        let side = async |kube: Kube, owner| {
            kube.apply(&crds).await;
            kube.create_namespace(HOME).await;
            let side = Side {
                operator: operator(&kube, owner, &pdns),
                kube,
            };
            side.secret(
                "keys",
                json!({}),
                json!({"api": PowerDns::API_KEY, "tsig": bind.key().secret}),
            )
            .await;
            let key = |key| json!({"name": "keys", "key": key});
            let powerdns =
                json!({"url": pdns_proxy.url(), "apiKeySecretRef": key("api"), "geoIP": true});
            let tsig = json!({"keyName": bind.key().name, "secretRef": key("tsig")});
            side.zone(
                PDNS,
                json!({"powerdns": powerdns}),
                pdns.dns_address(),
                &heartbeat,
            )
            .await;
            side.zone(
                BIND,
                json!({"rfc2136": {"servers": [bind.dns_address()], "tsig": tsig}}),
                bind.dns_address(),
                &heartbeat,
            )
            .await;
            side
        };
        let (east, west) = tokio::join!(Box::pin(side(east, "east")), Box::pin(side(west, "west")));
        Self {
            east,
            west,
            pdns_proxy,
            pdns,
            bind,
            _files: files,
        }
    }

    pub fn server(&self, name: &str) -> SocketAddr {
        if name.ends_with(PDNS) {
            self.pdns.dns_address()
        } else {
            self.bind.dns_address()
        }
    }

    pub async fn resolves(&self, name: &str, addresses: &[&str]) {
        dns::wait_for(self.server(name), name, "A", addresses).await;
    }

    /// The name's records and marks.
    pub async fn traces(&self, name: &str) -> Vec<String> {
        let all = if name.ends_with(PDNS) {
            self.pdns.records(PDNS).await
        } else {
            self.bind.records(BIND).await
        };
        all.into_iter().filter(|line| line.contains(name)).collect()
    }

    pub async fn stored(&self, name: &str) -> Vec<String> {
        self.traces(name)
            .await
            .into_iter()
            .filter(|line| !dns::is_mark(line))
            .collect()
    }

    /// The bodies of the other writes to PowerDNS since the proxy was reset.
    pub fn writes_but_heartbeats(&self) -> Vec<String> {
        let is_a_beat =
            |body: &str| body.contains("beat=") && body.matches("changetype").count() == 1;
        let writes = self
            .pdns_proxy
            .calls()
            .into_iter()
            .filter(|call| call.is_write() && !is_a_beat(&call.body));
        writes.map(|call| call.body).collect()
    }
}

impl Side {
    pub async fn put(&self, kind: &str, namespace: &str, name: &str, spec: Value) {
        let metadata = json!({"name": name, "namespace": namespace});
        let object = json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec});
        self.kube.apply_json(&object).await;
    }

    /// One of the commands for people.
    pub async fn tool(&self, line: &[&str]) -> Finished {
        zonewright()
            .args(line)
            .path_flag("--kubeconfig", self.kube.kubeconfig())
            .run()
            .await
    }

    pub async fn secret(&self, name: &str, labels: Value, data: Value) {
        let metadata = json!({"name": name, "namespace": HOME, "labels": labels});
        self.kube
            .apply_json(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}))
            .await;
    }

    async fn zone(&self, domain: &str, provider: Value, server: SocketAddr, heartbeat: &Value) {
        self.put("DNSProvider", HOME, domain, provider).await;
        let spec = json!({
            "domainName": domain, "providerRef": {"name": domain}, "verify": {"servers": [server]},
            "heartbeat": heartbeat, "allowedNamespaces": [{"from": "All"}],
        });
        self.put("DNSZone", HOME, domain, spec).await;
        self.wait_for("DNSZone", domain, |zone| reason(zone, "Ready") == "Ready")
            .await;
    }

    /// A DNSRecord that is named after its one hostname, with `more` in its entry.
    pub async fn publish(&self, name: &str, addresses: &[&str], more: Value) {
        self.put("DNSRecord", HOME, name, record(name, addresses, more))
            .await;
    }

    pub async fn withdraw(&self, name: &str) {
        self.kube
            .delete("DNSRecord", &format!("{HOME}/{name}"))
            .await;
        self.kube
            .wait_until_gone("DNSRecord", &format!("{HOME}/{name}"))
            .await;
    }

    pub async fn wait_for(&self, kind: &str, name: &str, accept: impl Fn(&Value) -> bool) -> Value {
        self.kube
            .wait_for(kind, &format!("{HOME}/{name}"), accept)
            .await
    }

    pub async fn ready(&self, name: &str) {
        self.kube
            .wait_for_condition("DNSRecord", &format!("{HOME}/{name}"), "Ready", "True")
            .await;
    }

    pub async fn hostname_reads(&self, name: &str, wanted: &str) {
        let reads = |record: &Value| {
            reason(
                &record["status"]["hostnameStatuses"][0],
                "DNSRecordProgrammed",
            ) == wanted
        };
        self.wait_for("DNSRecord", name, reads).await;
    }
}

pub fn record(name: &str, addresses: &[&str], mut entry: Value) -> Value {
    entry["name"] = name.into();
    entry["type"] = "A".into();
    entry["values"] = addresses.into();
    json!({"records": [entry]})
}

pub fn reason<'a>(object: &'a Value, kind: &str) -> &'a str {
    condition(object, kind)["reason"]
        .as_str()
        .unwrap_or_default()
}

pub async fn timed(what: &str, wait: impl Future<Output = ()>) {
    let start = Instant::now();
    wait.await;
    eprintln!("{what}: {:.1?}", start.elapsed());
}

impl crate::fixture::Fixture for Fleet {
    fn log(&self) -> String {
        self.east.operator.log() + &self.west.operator.log()
    }
}
