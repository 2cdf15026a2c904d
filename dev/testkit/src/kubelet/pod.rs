//! One pod: a CoreDNS process, its files and its status.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::logs::Logs;
use super::volumes::Volumes;
use crate::http::{items, string};
use crate::{Kube, Process, Program, dns, tool};

pub struct Pod {
    /// With its namespace.
    pub name: String,
    pub template: Value,
    pub address: SocketAddr,
    pub is_ready: bool,
    process: Process,
    volumes: Volumes,
    annotations: Value,
    restarts: usize,
    has_crashed: bool,
    /// How much of this run's output has gone to the logs.
    logged: usize,
    reported: Value,
}

impl Pod {
    pub async fn start(kube: &Kube, object: Value, template: Value, address: SocketAddr) -> Self {
        let metadata = &object["metadata"];
        let container = &object["spec"]["containers"][0];
        let volumes = Volumes::mount(kube, &object).await;
        let arguments = items(&container["args"])
            .iter()
            .map(|argument| volumes.rewrite(string(argument)));
        let program = items(&container["env"])
            .iter()
            .fold(Program::new(tool("coredns")), |program, variable| {
                program.env(string(&variable["name"]), string(&variable["value"]))
            });
        Self {
            name: format!(
                "{}/{}",
                string(&metadata["namespace"]),
                string(&metadata["name"])
            ),
            process: program
                .args(arguments)
                .env("POD_IP", address.ip().to_string())
                .start(),
            annotations: metadata["annotations"].clone(),
            is_ready: false,
            restarts: 0,
            has_crashed: false,
            logged: 0,
            reported: Value::Null,
            template,
            address,
            volumes,
        }
    }

    pub fn restart(&mut self) {
        self.process.restart();
        self.restarts += 1;
        self.logged = 0;
        self.is_ready = false;
    }

    pub async fn refresh_if_annotated(&mut self, kube: &Kube) {
        let annotations = kube
            .get("Pod", &self.name)
            .await
            .expect("nobody else deletes pods")["metadata"]["annotations"]
            .take();
        if std::mem::replace(&mut self.annotations, annotations) != self.annotations {
            self.volumes.refresh(kube).await;
        }
    }

    /// Collects output, probes, restarts and reports. Says whether CoreDNS had ended.
    pub async fn supervise(&mut self, kube: &Kube, logs: &Logs) -> bool {
        let has_ended = !self.process.is_running();
        let output = self.process.stdout()
            + &if has_ended {
                self.process.stderr()
            } else {
                String::new()
            };
        let whole_lines = output.rfind('\n').map_or(0, |at| at + 1);
        logs.append(&self.name, &output[self.logged..whole_lines]);
        self.logged = whole_lines;
        if has_ended {
            self.has_crashed = true;
            self.restart();
        } else if !self.is_ready {
            self.is_ready = dns::query(self.address, "ready.invalid", "A").await.is_ok();
        }
        let status = self.status();
        if status != self.reported {
            kube.patch_status("Pod", &self.name, status.clone()).await;
            self.reported = status;
        }
        has_ended
    }

    fn status(&self) -> Value {
        let container = &self.template["spec"]["containers"][0];
        let last_state = if self.has_crashed {
            json!({"terminated": {"exitCode": 1}})
        } else {
            json!({})
        };
        json!({
            "phase": "Running", "podIP": self.address.ip(),
            "conditions": [{"type": "Ready", "status": if self.is_ready { "True" } else { "False" }}],
            "containerStatuses": [{
                "name": container["name"], "image": container["image"], "imageID": "", "ready": self.is_ready,
                "restartCount": self.restarts, "state": {"running": {}}, "lastState": last_state,
            }],
        })
    }
}
