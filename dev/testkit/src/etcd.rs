use std::collections::BTreeMap;

use data_encoding::BASE64;
use serde_json::{Value, json};

use crate::http::{self, Reply, items, string};
use crate::{Port, Process, Program, Scratch, tool};

/// A one-member etcd.
pub struct Etcd {
    process: Process,
    client_port: Port,
    _peer_port: Port,
    _data: Scratch,
}

impl Etcd {
    pub async fn start() -> Self {
        let client_port = Port::reserve();
        let peer_port = Port::reserve();
        let data = Scratch::new();
        let client = client_port.url();
        let peer = peer_port.url();
        let process = Program::new(tool("etcd"))
            .path_flag("--data-dir", data.path().join("etcd"))
            .args([
                format!("--listen-client-urls={client}"),
                format!("--advertise-client-urls={client}"),
            ])
            .args([
                format!("--listen-peer-urls={peer}"),
                format!("--initial-advertise-peer-urls={peer}"),
            ])
            .arg(format!("--initial-cluster=default={peer}"))
            .args(["--heartbeat-interval=50", "--election-timeout=250"])
            .start();
        let etcd = Self {
            process,
            client_port,
            _peer_port: peer_port,
            _data: data,
        };
        etcd.wait_until_up().await;
        etcd
    }

    pub fn url(&self) -> String {
        self.client_port.url()
    }

    pub fn stop(&self) {
        self.process.kill();
    }

    /// Starts it again, with its data and ports.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.wait_until_up().await;
    }

    pub async fn put(&self, key: &str, value: &str) {
        self.call("put", json!({"key": encode(key), "value": encode(value)}))
            .await
            .must("etcd put");
    }

    pub async fn delete(&self, key: &str) {
        self.call("deleterange", json!({"key": encode(key)}))
            .await
            .must("etcd delete");
    }

    /// Every key that starts with `prefix`, with its value.
    pub async fn list(&self, prefix: &str) -> BTreeMap<String, String> {
        // No UTF-8 text holds the byte 0xff.
        let end = BASE64.encode(&[prefix.as_bytes(), &[0xff]].concat());
        let start = encode(if prefix.is_empty() { "\0" } else { prefix });
        let found = self
            .call("range", json!({"key": start, "range_end": end}))
            .await
            .must("etcd range");
        items(&found["kvs"])
            .iter()
            .map(|pair| (decode(&pair["key"]), decode(&pair["value"])))
            .collect()
    }

    async fn call(&self, verb: &str, body: Value) -> Reply {
        Reply::to(
            http::client()
                .post(format!("{}/v3/kv/{verb}", self.url()))
                .json(&body),
        )
        .await
    }

    async fn wait_until_up(&self) {
        self.process
            .came_up(|| async {
                self.call("range", json!({"key": encode("/")}))
                    .await
                    .result()
            })
            .await;
    }
}

fn encode(text: &str) -> String {
    BASE64.encode(text.as_bytes())
}

fn decode(value: &Value) -> String {
    String::from_utf8_lossy(
        &BASE64
            .decode(string(value).as_bytes())
            .expect("base64 from etcd"),
    )
    .into_owned()
}
