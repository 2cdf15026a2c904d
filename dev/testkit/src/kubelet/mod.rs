//! A stand-in for the kubelet and for a workload's controller, which runs real CoreDNS processes as
//! its pods.
//!
//! It keeps the rules that matter to whoever edits CoreDNS: a pod's files change only when the pod
//! is annotated (the real kubelet also gets round to it after a minute), by an atomic swap, and
//! never under a `subPath`; a changed template replaces the pods one by one, each only once its
//! successor is ready; a process that ends is started again; logs are served through the API
//! server.
//!
//! There are no mount namespaces, so paths of mounts are rewritten inside the files. Each pod has
//! its own loopback address in `POD_IP`, which the Corefile must `bind`.

mod logs;
mod pod;
mod volumes;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use self::logs::Logs;
use self::pod::Pod;
use crate::http::string;
use crate::kube::Watch;
use crate::{Kube, until};

const TICK: Duration = Duration::from_millis(100);

pub struct Kubelet {
    node: Arc<Mutex<Node>>,
    tasks: [JoinHandle<()>; 2],
}

struct Node {
    kube: Arc<Kube>,
    kind: String,
    namespace: String,
    workload: String,
    last_read: Value,
    /// On pods and on workloads, which are read again only after an event.
    watches: [Watch; 2],
    seen: [Option<usize>; 2],
    port: u16,
    pods: Vec<Pod>,
    logs: Logs,
    created: usize,
    crashes: usize,
    is_stalled: bool,
}

impl Kubelet {
    /// Runs the pods of a workload that exists, whose CoreDNS listens on `port`. Waits until they
    /// are ready.
    pub async fn start(
        kube: &Arc<Kube>,
        kind: &str,
        namespace: &str,
        workload: &str,
        port: u16,
    ) -> Self {
        let logs = Logs::default();
        let (log_port, serve_logs) = logs.serve().await;
        kube.apply_json(&json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("{namespace}.{workload}")},
            "status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                       "daemonEndpoints": {"kubeletEndpoint": {"Port": log_port}}},
        }))
        .await;
        let node = Node {
            watches: [
                kube.watch("Pod", namespace).await,
                kube.watch(kind, namespace).await,
            ],
            seen: [None; 2],
            kube: kube.clone(),
            kind: kind.into(),
            namespace: namespace.into(),
            workload: workload.into(),
            last_read: Value::Null,
            pods: Vec::new(),
            created: 0,
            crashes: 0,
            is_stalled: false,
            port,
            logs,
        };
        let node = Arc::new(Mutex::new(node));
        let ticking = node.clone();
        let tick = tokio::spawn(async move {
            loop {
                ticking.lock().await.tick().await;
                tokio::time::sleep(TICK).await;
            }
        });
        let kubelet = Self {
            node,
            tasks: [tick, serve_logs],
        };
        kubelet.rolled_out().await;
        kubelet
    }

    /// Waits until the pods are all ready and of the current template, and gives their addresses.
    pub async fn rolled_out(&self) -> Vec<SocketAddr> {
        let look = || async {
            let node = self.node.lock().await;
            let workload = node.read_workload().await;
            let current = node
                .pods
                .iter()
                .filter(|pod| pod.is_ready && pod.template == workload["spec"]["template"]);
            [current.count(), node.pods.len()] == [replicas(&workload); 2]
        };
        until("the pods are ready and current", look, |done| *done).await;
        self.servers().await
    }

    /// Where the ready pods listen.
    pub async fn servers(&self) -> Vec<SocketAddr> {
        self.node
            .lock()
            .await
            .pods
            .iter()
            .filter(|pod| pod.is_ready)
            .map(|pod| pod.address)
            .collect()
    }

    /// How many pods have been made so far.
    pub async fn pods_created(&self) -> usize {
        self.node.lock().await.created
    }

    /// How often CoreDNS has ended by itself.
    pub async fn crashes(&self) -> usize {
        self.node.lock().await.crashes
    }

    /// Starts every CoreDNS again with the files that its pod has now.
    pub async fn restart_containers(&self) {
        for pod in &mut self.node.lock().await.pods {
            pod.restart();
        }
        self.rolled_out().await;
    }

    /// While stalled, the first pod's files are not refreshed.
    pub async fn stall(&self, is_stalled: bool) {
        let mut node = self.node.lock().await;
        node.is_stalled = is_stalled;
        node.seen = [None; 2];
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        for task in &self.tasks {
            task.abort();
        }
    }
}

fn replicas(workload: &Value) -> usize {
    workload["spec"]["replicas"]
        .as_u64()
        .map_or(1, |count| count as usize)
}

impl Node {
    async fn read_workload(&self) -> Value {
        let name = format!("{}/{}", self.namespace, self.workload);
        self.kube
            .get(&self.kind, &name)
            .await
            .expect("the workload exists")
    }

    async fn tick(&mut self) {
        let [pods_changed, workload_changed] = [0, 1].map(|at| {
            let progress = self.watches[at].progress();
            self.seen[at].replace(progress) != Some(progress)
        });
        for (at, pod) in self.pods.iter_mut().enumerate() {
            if pods_changed && !(self.is_stalled && at == 0) {
                pod.refresh_if_annotated(&self.kube).await;
            }
            self.crashes += usize::from(pod.supervise(&self.kube, &self.logs).await);
        }
        if workload_changed {
            self.last_read = self.read_workload().await;
        }
        let workload = self.last_read.clone();
        let template = &workload["spec"]["template"];
        let wanted = replicas(&workload);
        let is_outdated = |pod: &Pod| pod.template != *template;
        let has_spare = self.pods.iter().filter(|pod| pod.is_ready).count() > wanted;
        if let Some(at) = self
            .pods
            .iter()
            .position(|pod| is_outdated(pod) && (has_spare || !pod.is_ready))
        {
            self.kube.delete("Pod", &self.pods.remove(at).name).await;
        } else if self.pods.len() < wanted + usize::from(self.pods.iter().any(is_outdated)) {
            let pod = self.create_pod(&workload).await;
            self.pods.push(pod);
        }
    }

    async fn create_pod(&mut self, workload: &Value) -> Pod {
        self.created += 1;
        let template = &workload["spec"]["template"];
        let owner = if self.kind == "Deployment" {
            &self.replica_set(workload).await
        } else {
            workload
        };
        let mut object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        object["metadata"]["name"] = format!("{}-{}", self.workload, self.created).into();
        object["metadata"]["namespace"] = self.namespace.clone().into();
        object["metadata"]["ownerReferences"] = owned_by(owner);
        object["spec"]["nodeName"] = format!("{}.{}", self.namespace, self.workload).into();
        let address = SocketAddr::from(([127, 0, 53, self.created as u8], self.port));
        Pod::start(
            &self.kube,
            self.kube.apply_json(&object).await,
            template.clone(),
            address,
        )
        .await
    }

    async fn replica_set(&self, deployment: &Value) -> Value {
        let name = format!("{}-abc12", self.workload);
        let spec = &deployment["spec"];
        let metadata = json!({"name": name, "namespace": self.namespace, "ownerReferences": owned_by(deployment)});
        let spec = json!({"selector": spec["selector"], "template": spec["template"]});
        self.kube
            .apply_json(&json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}))
            .await
    }
}

fn owned_by(owner: &Value) -> Value {
    let name = string(&owner["metadata"]["name"]);
    let uid = string(&owner["metadata"]["uid"]);
    json!([{"apiVersion": "apps/v1", "kind": owner["kind"], "name": name, "uid": uid, "controller": true}])
}
