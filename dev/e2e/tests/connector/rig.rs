//! A cluster, the operator, and installations of CoreDNS.

use std::net::SocketAddr;
use std::sync::Arc;

use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::{Kube, Kubelet, Port, Process, Program, dns};

pub const SYSTEM: &str = "kube-system";
/// The operator's.
pub const HOME: &str = "zonewright";

pub struct Rig {
    /// First, so that it stops before the API server does.
    operator: Option<Process>,
    pub kube: Arc<Kube>,
}

impl crate::fixture::Fixture for Rig {
    fn log(&self) -> String {
        self.operator.as_ref().map(Process::log).unwrap_or_default()
    }
}

impl Rig {
    pub async fn with_operator() -> Self {
        let mut rig = Self::start().await;
        rig.operator = Some(rig.operator().await);
        rig
    }

    pub async fn start() -> Self {
        let kube = Kube::start().await;
        kube.apply(
            &Program::new(env!("CARGO_BIN_EXE_zonewright-under-test"))
                .arg("crds")
                .run()
                .await
                .success(),
        )
        .await;
        kube.create_namespace(HOME).await;
        Self {
            operator: None,
            kube: Arc::new(kube),
        }
    }

    pub async fn operator(&self) -> Process {
        let operator = Program::new(env!("CARGO_BIN_EXE_zonewright-under-test"))
            .args(["run", "--namespace", HOME])
            .path_flag("--kubeconfig", self.kube.kubeconfig())
            .http_flag("--http-address")
            .start();
        operator.ready().await;
        operator
    }

    /// A Deployment of two pods, shaped like kubeadm's.
    pub async fn coredns(&self, name: &str) -> CoreDns {
        self.coredns_with(name, |_, _| {}).await
    }

    /// `adjust` gets the ConfigMap and the workload before they are made.
    pub async fn coredns_with(
        &self,
        name: &str,
        adjust: impl FnOnce(&mut Value, &mut Value),
    ) -> CoreDns {
        let port = Port::reserve();
        let kubeconfig = self.kube.kubeconfig();
        let corefile = format!(
            ".:{} {{\n    bind {{$POD_IP}}\n    errors\n    kubernetes cluster.local in-addr.arpa {{\n        \
             kubeconfig {} test\n    }}\n    reload 2s 1s\n}}\n",
            port.number(),
            kubeconfig.display()
        );
        let metadata = json!({"name": name, "namespace": SYSTEM});
        let mut map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"Corefile": corefile}});
        let mut workload = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {
            "replicas": 2,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {
                "containers": [{
                    "name": "coredns", "image": "coredns", "args": ["-conf", "/etc/coredns/Corefile"],
                    "volumeMounts": [{"name": "config", "mountPath": "/etc/coredns"}],
                }],
                "volumes": [{"name": "config", "configMap": {"name": name, "items": [{"key": "Corefile", "path": "Corefile"}]}}],
            }},
        }});
        adjust(&mut map, &mut workload);
        let map = self.kube.apply_json(&map).await;
        let workload = self.kube.apply_json(&workload).await;
        let kind = workload["kind"].as_str().unwrap();
        let kubelet = Kubelet::start(&self.kube, kind, SYSTEM, name, port.number()).await;
        let coredns = CoreDns {
            kube: self.kube.clone(),
            name: name.into(),
            kubelet,
            port,
            map,
            workload,
        };
        coredns
            .wait_for("kubernetes.default.svc.cluster.local", "A", &["10.96.0.1"])
            .await;
        coredns
    }

    pub async fn put(&self, kind: &str, name: &str, spec: Value) -> Value {
        let (namespace, name) = name.split_once('/').unwrap();
        let metadata = json!({"name": name, "namespace": namespace});
        self.kube
            .apply_json(
                &json!({"apiVersion": "zonewright.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}),
            )
            .await
    }

    /// Waits until `Ready` has this reason for the current spec, and its message holds `words`.
    pub async fn reads(&self, kind: &str, name: &str, reason: &str, words: &str) -> Value {
        let matches = |object: &Value| {
            let ready = condition(object, "Ready");
            ready["reason"] == reason
                && ready["observedGeneration"] == object["metadata"]["generation"]
                && (ready["status"] == "True") == ["Active", "Ready"].contains(&reason)
                && ready["message"]
                    .as_str()
                    .is_some_and(|message| message.contains(words))
        };
        self.kube.wait_for(kind, name, matches).await
    }

    pub async fn remove(&self, kind: &str, name: &str) {
        self.kube.delete(kind, name).await;
        self.kube.wait_until_gone(kind, name).await;
    }

    /// Plugs in a connector with the zone `NAME.example`, and waits until `www` in it is served.
    pub async fn plug(&self, coredns: &CoreDns, spec: Value) {
        self.put("DNSConnector", &coredns.key(), coredns.spec(spec))
            .await;
        // Step by step, so that each has the whole deadline on a loaded machine.
        self.reads("DNSConnector", &coredns.key(), "Active", "")
            .await;
        self.zone(
            &coredns.key(),
            &format!("{}.example", coredns.name),
            coredns,
        )
        .await;
        self.reads("DNSZone", &coredns.key(), "Ready", "").await;
        self.www(coredns, "192.0.2.1").await;
        self.reads("DNSRecord", &coredns.key(), "Ready", "").await;
        self.reads("DNSConnector", &coredns.key(), "Active", "")
            .await;
    }

    pub async fn zone(&self, name: &str, domain: &str, coredns: &CoreDns) {
        let connector = json!({"kind": "DNSConnector", "name": coredns.name, "namespace": SYSTEM});
        self.put(
            "DNSZone",
            name,
            json!({"domainName": domain, "providerRef": connector, "allowedNamespaces": [{"from": "All"}]}),
        )
        .await;
    }

    pub async fn www(&self, coredns: &CoreDns, address: &str) {
        self.put(
            "DNSRecord",
            &coredns.key(),
            records(&[(&coredns.www(), "A", address)]),
        )
        .await;
    }
}

pub fn records(records: &[(&str, &str, &str)]) -> Value {
    json!({"records": records.iter().map(|(name, kind, value)| json!({"name": name, "type": kind, "values": [value]})).collect::<Vec<_>>()})
}

pub struct CoreDns {
    kube: Arc<Kube>,
    pub name: String,
    pub kubelet: Kubelet,
    pub port: Port,
    /// As it was made, and so is the workload.
    pub map: Value,
    pub workload: Value,
}

impl CoreDns {
    /// Names its ConfigMap and workload, and the connector, zone and record of [`Rig::plug`].
    pub fn key(&self) -> String {
        format!("{SYSTEM}/{}", self.name)
    }

    pub fn www(&self) -> String {
        format!("www.{}.example", self.name)
    }

    /// A connector's spec for this installation, with the fields of `more`.
    pub fn spec(&self, more: Value) -> Value {
        let mut spec = json!({"configMap": {"name": self.name}, "workload": {"name": self.name}});
        // Or else the glue, and with it the serial, would follow the pods.
        spec["nameServerAddresses"] = json!(["192.0.2.53"]);
        spec.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        spec
    }

    pub fn original(&self) -> &str {
        self.map["data"]["Corefile"].as_str().unwrap()
    }

    pub async fn corefile(&self) -> String {
        self.kube.get("ConfigMap", &self.key()).await.unwrap()["data"]["Corefile"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub async fn set_corefile(&self, text: &str) {
        self.kube
            .patch(
                "ConfigMap",
                &self.key(),
                json!({"data": {"Corefile": text}}),
            )
            .await;
    }

    pub async fn template(&self) -> Value {
        self.kube
            .get(self.workload["kind"].as_str().unwrap(), &self.key())
            .await
            .unwrap()["spec"]["template"]
            .take()
    }

    /// The ConfigMaps that its connector has made: the live one, then the state.
    pub async fn our_maps(&self) -> Vec<Value> {
        let mut maps = self.kube.list("ConfigMap", "").await;
        let suffix = format!("/{}", self.name);
        maps.retain(|map| {
            map["metadata"]["annotations"]["zonewright.dev/connector"]
                .as_str()
                .is_some_and(|id| id.ends_with(&suffix))
        });
        maps
    }

    pub async fn assert_untouched(&self) {
        assert_eq!(
            self.kube.get("ConfigMap", &self.key()).await.unwrap()["data"],
            self.map["data"]
        );
        assert_eq!(self.template().await, self.workload["spec"]["template"]);
    }

    /// What each pod answers now.
    pub async fn answers(&self, name: &str, kind: &str) -> Vec<String> {
        let mut all = Vec::new();
        for server in self.kubelet.servers().await {
            all.push(dns::answers(server, name, kind).await.join(", "));
        }
        all
    }

    pub async fn wait_for(&self, name: &str, kind: &str, expected: &[&str]) {
        for server in self.kubelet.rolled_out().await {
            dns::wait_for(server, name, kind, expected).await;
        }
    }

    /// The serial that all pods agree on.
    pub async fn serial(&self) -> u32 {
        let mut soas = self.answers(&format!("{}.example", self.name), "SOA").await;
        soas.dedup();
        assert_eq!(soas.len(), 1, "{soas:?}");
        soas[0].split(' ').nth(2).unwrap().parse().unwrap()
    }

    /// Runs `work` while asking each pod for a cluster name, and fails at the first wrong answer.
    pub async fn while_cluster_dns_holds(&self, work: impl Future<Output = ()>) {
        let servers: Vec<SocketAddr> = self.kubelet.servers().await;
        let ask = async {
            loop {
                for server in &servers {
                    assert_eq!(
                        dns::answers(*server, "kubernetes.default.svc.cluster.local", "A").await,
                        ["10.96.0.1"]
                    );
                }
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        };
        tokio::select! {
            () = work => {}
            () = ask => {}
        }
        assert_eq!(self.kubelet.crashes().await, 0);
    }
}
