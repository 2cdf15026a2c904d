//! The servers that the fixture is recorded from, and loaded into.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use zonewright_testkit::kube::condition;
use zonewright_testkit::{Endpoint, FaultProxy, Kube, Kubelet, Port, PowerDns, Program, dns};

pub const ZONE: &str = "example.com";
pub const HOME: &str = "zonewright";
pub const SYSTEM: &str = "kube-system";
/// The connector's packed state names it, so it cannot vary. It is outside the range that the
/// testkit hands out.
const COREDNS_PORT: u16 = 11953;

pub struct Rig {
    pub kube: Arc<Kube>,
    pub pdns: PowerDns,
    pub proxy: FaultProxy,
    /// The addresses of the shared name. The second fails its check.
    pub endpoints: [Endpoint; 3],
    binary: PathBuf,
    check_port: Port,
    _coredns_port: File,
}

pub fn fixture(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/upgrade/fixture")
        .join(file)
}

pub fn read(file: &str) -> String {
    fs::read_to_string(fixture(file)).unwrap()
}

pub async fn cluster(binary: &Path) -> Kube {
    let kube = Kube::start().await;
    kube.apply(&Program::new(binary).arg("crds").run().await.success())
        .await;
    for namespace in [HOME, "shop", "legacy"] {
        kube.create_namespace(namespace).await;
    }
    kube
}

impl Rig {
    pub async fn start(binary: impl Into<PathBuf>) -> Self {
        let lock =
            File::create(std::env::temp_dir().join(format!("zonewright-port-{COREDNS_PORT}")))
                .unwrap();
        lock.lock().unwrap();
        let binary = binary.into();
        let (kube, pdns) = tokio::join!(cluster(&binary), PowerDns::start(&[ZONE]));
        let check_port = Port::reserve();
        let endpoint = |host| Endpoint::start(host, &check_port, None);
        let endpoints = [endpoint(1).await, endpoint(2).await, endpoint(3).await];
        endpoints[1].answer_with(Some(503));
        let proxy = FaultProxy::start(pdns.url()).await;
        Self {
            kube: Arc::new(kube),
            pdns,
            proxy,
            endpoints,
            binary,
            check_port,
            _coredns_port: lock,
        }
    }

    pub async fn kubelet(&self) -> Kubelet {
        Kubelet::start(&self.kube, "Deployment", SYSTEM, "coredns", COREDNS_PORT).await
    }

    pub fn operator(&self, kube: &Kube) -> Program {
        let resolver = format!("--resolver={}", self.pdns.dns_address());
        let run = Program::new(&self.binary).args(["run", "--namespace", HOME, &resolver]);
        run.path_flag("--kubeconfig", kube.kubeconfig())
            .http_flag("--http-address")
    }

    pub async fn run_external_dns(&self) {
        let program = Program::new(&self.binary)
            .args([
                "external-dns",
                "--once",
                "--source=ingress",
                "--namespace=legacy",
                "--txt-owner-id=legacy",
            ])
            .args([
                "--policy=sync",
                "--provider=pdns",
                "--metrics-address=127.0.0.1:0",
            ])
            .args([
                format!("--pdns-server={}", self.proxy.url()),
                format!("--pdns-api-key={}", PowerDns::API_KEY),
            ]);
        program
            .path_flag("--kubeconfig", self.kube.kubeconfig())
            .run()
            .await
            .success();
    }

    /// Each placeholder, and what it stands for in this run.
    pub fn placeholders(&self) -> [(&'static str, String); 3] {
        [
            ("$PDNS_URL", self.proxy.url()),
            ("$PDNS_DNS", self.pdns.dns_address().to_string()),
            (
                ": \"$CHECK_PORT\",",
                format!(": {},", self.check_port.number()),
            ),
        ]
    }

    pub fn fill(&self, text: &str) -> String {
        self.placeholders()
            .iter()
            .fold(text.to_owned(), |text, (word, value)| {
                text.replace(word, value)
            })
    }

    /// For each `NAME TYPE`, a line with the reply's code and records. A referral is in the later
    /// sections.
    pub async fn answers(&self, kubelet: &Kubelet, questions: &[String]) -> Vec<String> {
        let coredns = kubelet.servers().await[0];
        let mut lines = Vec::new();
        for question in questions {
            let (name, rtype) = question.split_once(' ').unwrap();
            let server = if name.ends_with("internal.example.") {
                coredns
            } else {
                self.pdns.dns_address()
            };
            let reply =
                zonewright_testkit::eventually(question, || dns::query(server, name, rtype)).await;
            let records = [&reply.answers, &reply.authorities, &reply.additionals]
                .map(|section| dns::lines(section));
            lines.push(format!(
                "{question} => {:?}: {}",
                reply.metadata.response_code,
                records.concat().join(" | ")
            ));
        }
        lines
    }

    /// Waits until the object's `Ready` has this reason.
    pub async fn reads(&self, kind: &str, name: &str, reason: &str) -> Value {
        self.kube
            .wait_for(kind, name, |object| {
                condition(object, "Ready")["reason"] == reason
            })
            .await
    }
}
