//! A real Kubernetes API server, with RBAC on and no nodes.

mod crds;
mod objects;
mod users;

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

pub use crds::Crd;
pub use objects::{Watch, condition, yaml};
use parking_lot::Mutex;
use reqwest::{Certificate, Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};
pub use users::{ApiCall, User};

use crate::http::{self, Reply};
use crate::{Certificates, Etcd, Port, Process, Program, Scratch, tool};

/// The user behind the test's own calls.
const TESTER: &str = "tester";
/// The user behind [`Kube::kubeconfig`].
const ADMIN: &str = "admin";

/// Each API server takes about 300 MiB, and seconds of CPU to start.
static SEATS: Semaphore = Semaphore::const_new(3);

thread_local! {
    /// A test that starts two clusters uses one seat, or several such tests could wait for each
    /// other forever.
    static SEAT: RefCell<Weak<SemaphorePermit<'static>>> = const { RefCell::new(Weak::new()) };
}

async fn take_seat() -> Arc<SemaphorePermit<'static>> {
    if let Some(seat) = SEAT.with_borrow(Weak::upgrade) {
        return seat;
    }
    let seat = Arc::new(
        SEATS
            .acquire()
            .await
            .expect("the semaphore is never closed"),
    );
    SEAT.set(Arc::downgrade(&seat));
    seat
}

/// etcd and kube-apiserver. A start costs seconds, so let one test play several scenarios, a
/// namespace each.
pub struct Kube {
    collectors: Option<Process>,
    process: Process,
    _etcd: Etcd,
    port: Port,
    certificates: Certificates,
    client: Client,
    kinds: Mutex<HashMap<String, objects::Resource>>,
    files: Scratch,
    _seat: Arc<SemaphorePermit<'static>>,
}

impl Kube {
    pub async fn start() -> Self {
        Self::start_with_flags(&[]).await
    }

    /// Starts it with more flags for kube-apiserver.
    pub async fn start_with_flags(flags: &[&str]) -> Self {
        let seat = take_seat().await;
        let etcd = Etcd::start().await;
        let port = Port::reserve();
        let certificates = Certificates::new();
        let files = Scratch::new();
        let process = api_server(&etcd, &port, &certificates, &files)
            .args(flags)
            .start();
        let authority =
            Certificate::from_pem(certificates.ca_pem().as_bytes()).expect("our own certificate");
        let client = http::builder()
            .tls_certs_only([authority])
            .build()
            .expect("an HTTPS client");
        let kinds = Mutex::default();
        let kube = Self {
            collectors: None,
            process,
            _etcd: etcd,
            port,
            certificates,
            client,
            kinds,
            files,
            _seat: seat,
        };
        kube.wait_until_up().await;
        kube
    }

    /// Starts the namespace and garbage collectors. Install CRDs first: they look for new kinds
    /// only every 30 s.
    pub async fn start_collectors(&mut self) {
        let process = Program::new(tool("kube-controller-manager"))
            .path_flag(
                "--kubeconfig",
                self.write_kubeconfig(&token(TESTER), self.address()),
            )
            .args([
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=500",
                "--kube-api-burst=1000",
            ])
            .arg("--controllers=namespace-controller,garbage-collector-controller")
            .start();
        self.collectors = Some(process);
        self.apply(
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: orphan, namespace: kube-system,
              ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: gone, uid: gone}]}}",
        )
        .await;
        let collected = || async {
            self.get("ConfigMap", "kube-system/orphan")
                .await
                .map_or(Ok(()), Err)
        };
        self.collectors
            .as_ref()
            .expect("just started")
            .came_up(collected)
            .await;
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.port)
    }

    pub fn certificates(&self) -> &Certificates {
        &self.certificates
    }

    /// Kills the API server. Its data stays.
    pub fn stop(&self) {
        self.process.kill();
    }

    /// Starts it again, with its data and port.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.wait_until_up().await;
    }

    /// A kubeconfig for [`Kube::admin`].
    pub fn kubeconfig(&self) -> PathBuf {
        self.admin().kubeconfig
    }

    /// `kubectl`, aimed at this cluster.
    pub fn kubectl(&self) -> Program {
        self.client_program("kubectl")
    }

    /// `helm`, aimed at this cluster.
    pub fn helm(&self) -> Program {
        self.client_program("helm")
    }

    /// Calls any path of the API. A PATCH is a merge patch, or a JSON patch if its body is an
    /// array.
    pub async fn call(&self, method: &str, path: &str, body: Option<Value>) -> Reply {
        let media = match (method, &body) {
            ("PATCH", Some(Value::Array(_))) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = self.request(method, path).header("Content-Type", media);
        Reply::to(
            body.iter()
                .fold(request, |request, body| request.body(body.to_string())),
        )
        .await
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.url());
        self.client
            .request(method.parse().expect("a method"), url)
            .bearer_auth(token(TESTER))
    }

    fn client_program(&self, name: &str) -> Program {
        Program::new(tool(name)).env(
            "KUBECONFIG",
            self.write_kubeconfig(&token(TESTER), self.address()),
        )
    }

    fn write_kubeconfig(&self, token: &str, server: SocketAddr) -> PathBuf {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://{server}"), "certificate-authority": self.certificates.ca}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        // A new file each time, so that no running program reads a half-written one.
        self.files.write(
            &format!("kubeconfig-{:x}", fastrand::u64(..)),
            config.to_string(),
        )
    }

    async fn wait_until_up(&self) {
        for path in [
            "/readyz",
            "/api/v1/namespaces/default",
            "/api/v1/namespaces/kube-system",
        ] {
            self.process
                .came_up(|| async { self.call("GET", path, None).await.result() })
                .await;
        }
    }
}

fn token(user: &str) -> String {
    format!("{user}-token")
}

fn api_server(etcd: &Etcd, port: &Port, certificates: &Certificates, files: &Scratch) -> Program {
    let tokens = [TESTER, ADMIN]
        .map(|user| format!("{},{user},{user},system:masters\n", token(user)))
        .concat();
    let audit_policy = json!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
        "rules": [{"level": "None", "users": [TESTER, "system:apiserver"]}, {"level": "Metadata"}],
    });
    Program::new(tool("kube-apiserver"))
        .args([
            format!("--etcd-servers={}", etcd.url()),
            format!("--secure-port={}", port.number()),
        ])
        .args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
        ])
        .path_flag("--tls-cert-file", &certificates.certificate)
        .path_flag("--tls-private-key-file", &certificates.key)
        .path_flag("--token-auth-file", files.write("tokens.csv", tokens))
        .path_flag("--service-account-key-file", &certificates.certificate)
        .path_flag("--service-account-signing-key-file", &certificates.key)
        .path_flag(
            "--audit-policy-file",
            files.write("audit-policy.json", audit_policy.to_string()),
        )
        .path_flag("--audit-log-path", files.path().join("audit.log"))
        .args([
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/12",
        ])
        .args([
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount",
        ])
        .args(["--enable-priority-and-fairness=false", "--profiling=false"])
        // Trades memory for a quicker start.
        .env("GOGC", "300")
}
