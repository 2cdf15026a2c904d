//! An operator that serves proxies, and stand-ins for the controllers that it works with.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::{Value, json};
use zonewright_testkit::kube::condition;
use zonewright_testkit::{Crd, Port, Program, eventually_eq};

use crate::rig::{HOME, Rig, Site, text};

pub const ADDRESS: &str = "192.0.2.10";
/// In this namespace the scenario plays cert-manager itself.
pub const OWN_CERTIFICATES: &str = "certificates";

/// In this one it judges routes and policies itself.
pub const UNJUDGED: &str = "unjudged";
const SERVING: [&str; 2] = ["--gateway-class=edge", "--proxy-domain=edge.target.example"];

pub struct Stage {
    pub rig: Rig,
    pub page_port: Port,
    pub webhook_port: Port,
}

impl crate::fixture::Fixture for Stage {
    fn log(&self) -> String {
        self.rig.operator().log()
    }
}

impl Stage {
    pub async fn start() -> Arc<Self> {
        let rig = Rig::without_operator().await;
        rig.kube
            .install([
                tls_policy(),
                Crd::new("cert-manager.io/v1", "Certificate", "certificates"),
            ])
            .await;
        let stage = Self {
            rig,
            page_port: Port::reserve(),
            webhook_port: Port::reserve(),
        };
        super::webhook::configure(&stage).await;
        let rig = &stage.rig;
        rig.pdns.create_zone("example.net").await;
        rig.pdns.put(&["origin.example.net. 5 A 192.0.2.80"]).await;
        let home = stage.rig.site_in(HOME, "target");
        home.provider("main", &rig.other_pdns.url()).await;
        home.zone(
            "edge",
            json!({"verify": {"servers": [rig.other_pdns.dns_address()]}}),
        )
        .await;
        rig.launch(stage.command().arg("--certificate-issuer=acme"))
            .await;
        rig.add_standby(rig.command().args(SERVING).arg("--certificate-issuer=acme"))
            .await;
        home.ready("DNSZone", "edge").await;
        let stage = Arc::new(stage);
        tokio::spawn(Self::play_controllers(Arc::downgrade(&stage)));
        stage
    }

    pub fn command(&self) -> Program {
        let ports = [
            format!("--http-proof-port={}", self.page_port.number()),
            format!("--webhook-address={}", self.webhook_port),
        ];
        self.rig.command().args(SERVING).args(ports)
    }

    /// A namespace with a zone of its own, and a verified Domain called `main`.
    pub async fn proven_site(&self, name: &str) -> Site<'_> {
        let site = self.rig.site(name).await;
        prove(&[&site]).await;
        site
    }

    /// A namespace with no zone of its own, whose domain is in a zone that serves every namespace.
    pub async fn tenant(&self, namespace: &str, domain: &str) -> Site<'_> {
        let rig = &self.rig;
        let domain = domain.to_owned();
        let home = Site {
            domain: domain.clone(),
            ..rig.site_in(HOME, "")
        };
        rig.pdns.create_zone(&domain).await;
        home.provider(namespace, &rig.pdns.url()).await;
        home.zone(
            namespace,
            json!({"providerRef": {"name": namespace}, "allowedNamespaces": [{"from": "All"}]}),
        )
        .await;
        home.ready("DNSZone", namespace).await;
        Site {
            domain,
            ..rig.bare_site(namespace).await
        }
    }

    /// What the proxy's canonical hostname resolves to.
    pub async fn addresses(&self, proxy: &Value) -> Vec<String> {
        self.rig.other_pdns.answers(&canonical(proxy), "A").await
    }

    /// Leaves alone what has a verdict on its generation, and all in the namespace [`UNJUDGED`].
    async fn accept_all(&self, kind: &str, list: &str) {
        let kube = &self.rig.kube;
        let plural = if list == "parents" {
            "httproutes"
        } else {
            "backendtlspolicies"
        };
        let listed = kube
            .call(
                "GET",
                &format!("/apis/gateway.networking.k8s.io/v1/{plural}"),
                None,
            )
            .await
            .result()
            .unwrap_or_default();
        for mut object in listed["items"].as_array().cloned().unwrap_or_default() {
            let (namespace, generation) = (
                text(&object["metadata"]["namespace"]),
                object["metadata"]["generation"].clone(),
            );
            if namespace == UNJUDGED
                || object["status"][list][0]["conditions"][0]["observedGeneration"] == generation
            {
                continue;
            }
            object["status"] = verdict(list, "Accepted", "True", &generation);
            let path = kube
                .path(
                    kind,
                    &format!("{namespace}/{}", text(&object["metadata"]["name"])),
                )
                .await;
            kube.call("PUT", &format!("{path}/status"), Some(object))
                .await;
        }
    }

    /// Accepts and programs every Gateway. Its annotation `zonewright.dev/test-address` gives the
    /// address.
    async fn play_controllers(stage: Weak<Self>) {
        let mut issued = HashSet::new();
        while let Some(stage) = stage.upgrade() {
            let kube = &stage.rig.kube;
            let (gateways, sets) = (
                kube.list("Gateway", "").await,
                kube.list("ListenerSet", "").await,
            );
            let kinds = gateways
                .into_iter()
                .map(|one| ("Gateway", one))
                .chain(sets.into_iter().map(|one| ("ListenerSet", one)));
            for (kind, mut gateway) in kinds {
                let namespace = text(&gateway["metadata"]["namespace"]);
                let name = text(&gateway["metadata"]["name"]);
                for secret in secrets(&gateway)
                    .into_iter()
                    .filter(|_| namespace != OWN_CERTIFICATES)
                {
                    if issued.insert((namespace.clone(), secret.clone())) {
                        kube.apply_json(&certificate(&namespace, &secret, "Ready", "True"))
                            .await;
                    }
                }
                let status = gateway_status(&gateway);
                if status != gateway["status"] {
                    gateway["status"] = status;
                    let path = kube.path(kind, &format!("{namespace}/{name}")).await;
                    kube.call("PUT", &format!("{path}/status"), Some(gateway))
                        .await;
                }
            }
            for (kind, list) in [("HTTPRoute", "parents"), ("BackendTLSPolicy", "ancestors")] {
                stage.accept_all(kind, list).await;
            }
            drop(stage);
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}

/// The status of a route or a policy, with one condition in the one entry of its `list`.
pub fn verdict(list: &str, kind: &str, status: &str, generation: &Value) -> Value {
    let reason = if status == "True" {
        kind
    } else {
        "BackendNotFound"
    };
    let condition = json!({"type": kind, "status": status, "reason": reason, "message": "the controller's words",
        "observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let reference = if list == "parents" {
        "parentRef"
    } else {
        "ancestorRef"
    };
    json!({list: [{reference: {"name": "web"}, "controllerName": "example.net/edge", "conditions": [condition]}]})
}

pub fn tls_policy() -> Crd {
    Crd::new(
        "gateway.networking.k8s.io/v1",
        "BackendTLSPolicy",
        "backendtlspolicies",
    )
}

fn gateway_status(gateway: &Value) -> Value {
    let annotation = |key: &str| {
        gateway["metadata"]["annotations"][format!("zonewright.dev/test-{key}")].as_str()
    };
    let own = ["Accepted", "Programmed"].map(|kind| {
        json!({"type": kind, "status": "True", "reason": kind, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z",
               "observedGeneration": gateway["metadata"]["generation"]})
    });
    let foreign = Some(condition(gateway, "DNSRecordsProgrammed")).filter(|found| !found.is_null());
    let conditions: Vec<_> = own
        .iter()
        .chain(foreign.filter(|_| annotation("drop").is_none()))
        .collect();
    let addresses = match annotation("address").unwrap_or(ADDRESS) {
        "" => json!([]),
        name if name.ends_with(".example") => json!([{"type": "Hostname", "value": name}]),
        address => json!([{"type": "IPAddress", "value": address}]),
    };
    let listener = |listener: &Value| json!({"name": listener["name"], "attachedRoutes": 1, "supportedKinds": [], "conditions": own});
    let listeners: Vec<_> = gateway["spec"]["listeners"]
        .as_array()
        .unwrap()
        .iter()
        .map(listener)
        .collect();
    json!({"conditions": conditions, "addresses": addresses, "listeners": listeners})
}

pub fn secrets(gateway: &Value) -> Vec<String> {
    let listeners = gateway["spec"]["listeners"]
        .as_array()
        .into_iter()
        .flatten();
    listeners
        .filter_map(|listener| listener["tls"]["certificateRefs"][0]["name"].as_str())
        .map(String::from)
        .collect()
}

pub fn certificate(namespace: &str, name: &str, kind: &str, status: &str) -> Value {
    json!({
        "apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": {"namespace": namespace, "name": name},
        "status": {"conditions": [{"type": kind, "status": status, "message": "the issuer's words"}]},
    })
}

pub fn canonical(proxy: &Value) -> String {
    text(&proxy["status"]["canonicalHostname"])
}

/// A condition as `Status/Reason`; `/` if it is absent.
pub fn reading(holder: &Value, kind: &str) -> String {
    let found = condition(holder, kind);
    format!("{}/{}", text(&found["status"]), text(&found["reason"]))
}

pub fn message(holder: &Value, kind: &str) -> String {
    text(&condition(holder, kind)["message"])
}

/// Verifies a Domain called `main` in each namespace by its TXT token. They are all for one domain.
pub async fn prove(sites: &[&Site<'_>]) {
    let mut lines = Vec::new();
    for site in sites {
        site.put("Domain", "main", json!({"domainName": "$"})).await;
        lines.push(site.token_line("main").await);
    }
    sites[0].rig.pdns.put(&lines).await;
    for site in sites {
        site.verified("main").await;
    }
}

impl Site<'_> {
    pub async fn proxy(&self, name: &str, hostnames: &[&str]) {
        let rules = json!([{"backends": [{"endpoint": "https://origin.example.net"}]}]);
        self.put(
            "HTTPProxy",
            name,
            json!({"hostnames": hostnames, "rules": rules}),
        )
        .await;
    }

    pub async fn tokens(&self, domain: &str) -> Value {
        let domain = self
            .wait_for("Domain", domain, |domain| {
                domain["status"]["verification"].is_object()
            })
            .await;
        domain["status"]["verification"].clone()
    }

    pub async fn token_line(&self, domain: &str) -> String {
        let record = &self.tokens(domain).await["dnsRecord"];
        format!(
            "{}. 60 {} {}",
            text(&record["name"]),
            text(&record["type"]),
            record["content"]
        )
    }

    /// Asks for an attempt now, and waits until the Domain is verified.
    pub async fn verified(&self, domain: &str) -> Value {
        self.annotate("Domain", domain, "retry", "now").await;
        let is_done = |domain: &Value| {
            reading(domain, "Verified") == "True/Verified"
                && domain["status"]["observedRetry"] == "now"
        };
        self.wait_for("Domain", domain, is_done).await
    }

    /// Waits until the present generation's `DNSRecordsProgrammed` reads so.
    pub async fn summary(&self, proxy: &str, expected: &str) -> Value {
        self.wait_for("HTTPProxy", proxy, |proxy| {
            condition(proxy, "Ready")["observedGeneration"] == proxy["metadata"]["generation"]
                && reading(proxy, "DNSRecordsProgrammed") == expected
        })
        .await
    }

    pub async fn cname(&self, name: &str) -> Vec<String> {
        let owner = format!("{}. ", self.fill(name));
        let lines = self.stored().await;
        let lines = lines.iter().filter(|line| line.starts_with(&owner));
        lines
            .filter_map(|line| Some(line.split_once(" CNAME ")?.1.to_owned()))
            .collect()
    }

    pub async fn points_at(&self, name: &str, proxy: Option<&Value>) {
        let expected: Vec<_> = proxy
            .iter()
            .map(|proxy| format!("{}.", canonical(proxy)))
            .collect();
        eventually_eq(
            &format!("the CNAME of {}", self.fill(name)),
            || self.cname(name),
            expected,
        )
        .await;
    }

    /// The hostnames that the proxy's Gateway listens for.
    pub async fn listeners(&self, proxy: &str) -> HashSet<String> {
        let gateway = self.get("Gateway", proxy).await.unwrap();
        gateway["spec"]["listeners"]
            .as_array()
            .unwrap()
            .iter()
            .map(|listener| text(&listener["hostname"]))
            .collect()
    }
}
