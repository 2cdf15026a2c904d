//! The steps of the guides, with the manifests that the guides print, while a resolver keeps
//! asking.

mod migrate;
mod self_service;
mod split_horizon;
mod two_providers;

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::{Value, json};
use zonewright_testkit::{Bind, PowerDns, Program, dns, yaml};

use crate::rig::{HOME, Rig, Site, zonewright};

const ZONE: &str = "example.com";

/// The DNSProviders `pdns` and `bind`, which both have the zone.
struct Platform {
    rig: Rig,
    bind: Bind,
    /// The YAML blocks of the guide, in order.
    blocks: Vec<&'static str>,
}

impl Platform {
    async fn start(guide: &'static str) -> Self {
        let (rig, bind) = tokio::join!(Box::pin(Rig::start()), Bind::start(&[ZONE]));
        rig.pdns.create_zone(ZONE).await;
        let blocks = guide.split("```yaml\n").skip(1);
        let blocks = blocks
            .map(|rest| rest.split_once("```").unwrap().0)
            .collect();
        let this = Self { rig, bind, blocks };
        let (admin, key) = (this.admin(), this.bind.key());
        admin.provider("pdns", &this.rig.pdns.url()).await;
        admin.secret("bind", &json!(key.secret).to_string()).await;
        let tsig = json!({"keyName": key.name, "algorithm": key.algorithm, "secretRef": {"name": "bind", "key": "key"}});
        let servers = [this.bind.dns_address()];
        admin
            .put(
                "DNSProvider",
                "bind",
                json!({"rfc2136": {"servers": servers, "tsig": tsig}}),
            )
            .await;
        this
    }

    fn site(&self, namespace: &str) -> Site<'_> {
        Site {
            rig: &self.rig,
            namespace: namespace.into(),
            domain: ZONE.into(),
        }
    }

    fn admin(&self) -> Site<'_> {
        self.site(HOME)
    }

    async fn team(&self, namespace: &str) -> Site<'_> {
        self.rig.kube.create_namespace(namespace).await;
        self.site(namespace)
    }

    /// Applies the guide's block of this number, with each zone verified at its server on loopback.
    async fn apply(&self, block: usize) {
        for object in yaml(self.blocks[block]) {
            self.rig.kube.apply_json(&self.on_loopback(object)).await;
        }
    }

    fn on_loopback(&self, mut object: Value) -> Value {
        if object["kind"] == "DNSZone" {
            let is_at_bind = object["spec"]["providerRef"]["name"] == "bind";
            let server = if is_at_bind {
                self.bind.dns_address()
            } else {
                self.rig.pdns.dns_address()
            };
            object["spec"]["verify"] = json!({"servers": [server]});
        }
        object
    }

    fn command(&self, arguments: &[&str]) -> Program {
        zonewright()
            .args(arguments)
            .env("KUBECONFIG", self.rig.kube.kubeconfig())
    }

    fn pdns(&self) -> &PowerDns {
        &self.rig.pdns
    }
}

/// A server, a host below the zone, and the addresses that it must answer with.
type Expectation<'a> = (SocketAddr, &'a str, &'a [&'a str]);

/// Takes the steps, and fails at the first answer meanwhile that is not as expected.
async fn while_asking(expectations: &[Expectation<'_>], steps: impl Future<Output = ()>) {
    let ask = async || {
        for (server, host, expected) in expectations {
            let answers = dns::answers(*server, &format!("{host}.{ZONE}"), "A").await;
            assert_eq!(answers, *expected, "{host} at {server}");
        }
    };
    let keep_asking = async {
        loop {
            ask().await;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        () = Box::pin(steps) => ask().await,
        () = keep_asking => {}
    }
}
