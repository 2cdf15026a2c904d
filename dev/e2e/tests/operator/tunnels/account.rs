//! One scenario's namespace, with a Cloudflare account of its own.

use std::ops::Deref;

use serde_json::{Value, json};
use zonewright_cloudflare_stand_in::tunnels::Tunnel;
use zonewright_cloudflare_stand_in::{ACCOUNT, Cloudflare, TOKEN};
use zonewright_testkit::stand_in::{Console, StandIn};
use zonewright_testkit::{eventually_eq, stays, until};

use crate::rig::{A_WHILE, Site};

pub const TUNNEL: &str = "CloudflareTunnel";
pub const NOT_FOUND: &str = "http_status:404";

pub struct Account<'a> {
    site: Site<'a>,
    pub cloud: StandIn<Cloudflare>,
}

impl<'a> Deref for Account<'a> {
    type Target = Site<'a>;

    fn deref(&self) -> &Site<'a> {
        &self.site
    }
}

impl<'a> Account<'a> {
    /// With a DNSProvider and a DNSZone, each called `main`.
    pub async fn open(site: Site<'a>) -> Self {
        let cloud = StandIn::<Cloudflare>::start().await;
        cloud.api().add_zone(&site.domain);
        site.secret("main", TOKEN).await;
        let spec = json!({"url": cloud.url(), "accountID": ACCOUNT, "apiTokenSecretRef": {"name": "main", "key": "key"}});
        site.put("DNSProvider", "main", json!({"cloudflare": spec}))
            .await;
        site.zone("main", json!({"verify": {"enabled": false}}))
            .await;
        Self { site, cloud }
    }

    /// Looks at the first tunnel that is not deleted, or edits it.
    pub fn remote<T>(&self, look: impl FnOnce(&mut Tunnel) -> T) -> Option<T> {
        self.cloud.api().tunnels.live().next().map(look)
    }

    pub fn tunnel_count(&self) -> usize {
        self.cloud.api().tunnels.live().count()
    }

    /// The names that are proxied CNAMEs to the tunnel, then the count of all other records, then
    /// its rules.
    fn state(&self) -> (Vec<String>, usize, Vec<String>) {
        let (id, rules) = self
            .remote(|tunnel| (tunnel.id.clone(), tunnel.rules()))
            .unwrap_or_default();
        let api = self.cloud.api();
        let ending = format!(" CNAME {id}.cfargotunnel.com");
        let records = api.records(&self.domain);
        let names = records.iter().filter_map(|line| line.strip_suffix(&ending));
        let names: Vec<_> = names
            .filter(|name| api.record(name, "CNAME")["proxied"] == true)
            .map(String::from)
            .collect();
        // The brake's note may stay for as long as some name does.
        let notes = records
            .iter()
            .filter(|line| line.contains(" brake=") && !names.is_empty())
            .count();
        (names.clone(), records.len() - names.len() - notes, rules)
    }

    /// Waits until the zone has just these names and a mark for each, and the tunnel just these
    /// rules.
    pub async fn carries(&self, names: &[&str], rules: &[&str]) {
        let fill = |lines: &[&str]| lines.iter().map(|line| self.fill(line)).collect::<Vec<_>>();
        // A pattern has dollar signs of its own.
        let rules = rules
            .iter()
            .map(|rule| rule.replacen(".$ ", &self.fill(".$ "), 1))
            .collect::<Vec<_>>();
        let what = format!("the tunnel of {} has its names and rules", self.namespace);
        eventually_eq(
            &what,
            || async { self.state() },
            (fill(names), names.len(), rules),
        )
        .await;
    }

    pub async fn stays_as_it_is(&self) {
        let written = || async { (self.state(), self.remote(|tunnel| tunnel.version)) };
        stays(
            &format!("the tunnel of {}", self.namespace),
            A_WHILE,
            written,
            written().await,
        )
        .await;
    }

    pub async fn loses_its_tunnel(&self) {
        eventually_eq(
            &format!("{} has no tunnel", self.namespace),
            || async { self.tunnel_count() },
            0,
        )
        .await;
    }

    pub async fn has_no_derived_records(&self) {
        until(
            "the derived DNSRecords go",
            || self.rig.kube.list("DNSRecord", &self.namespace),
            Vec::is_empty,
        )
        .await;
    }
}

/// A ClusterIP Service with the ports 80 and 443.
pub async fn service(site: &Site<'_>, name: &str, annotations: Value) {
    let ports = json!([{"name": "http", "port": 80}, {"name": "https", "port": 443}]);
    let metadata = json!({"name": name, "annotations": annotations});
    site.apply(
        &json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": ports}}).to_string(),
    )
    .await;
}

pub async fn user(site: &Site<'_>, name: &str, tunnel: &str, hostname: &str) {
    service(
        site,
        name,
        json!({"zonewright.dev/tunnel": tunnel, "zonewright.dev/hostname": hostname}),
    )
    .await;
}

/// The Gateway `edge`, on the tunnel `main`, in front of which is the Service `proxy`.
pub async fn gateway(site: &Site<'_>, listeners: Value) {
    let annotations =
        json!({"zonewright.dev/tunnel": "main", "zonewright.dev/tunnel-origin": "proxy"});
    let gateway = json!({
        "apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway",
        "metadata": {"name": "edge", "annotations": annotations},
        "spec": {"gatewayClassName": "any", "listeners": listeners},
        "status": {"addresses": [{"type": "IPAddress", "value": "192.0.2.1"}]},
    });
    site.apply(&gateway.to_string()).await;
}

/// A route that the Gateway `edge` in the namespace `home` has accepted.
pub async fn route(site: &Site<'_>, kind: &str, home: &str, hostname: &str, rules: Value) {
    let parent = json!({"name": "edge", "namespace": home});
    let accepted = json!({
        "type": "Accepted", "status": "True", "reason": "Accepted", "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let route = json!({
        "apiVersion": "gateway.networking.k8s.io/v1", "kind": kind, "metadata": {"name": hostname.split('.').next()},
        "spec": {"parentRefs": [parent], "hostnames": [hostname], "rules": rules},
        "status": {"parents": [{"parentRef": parent, "controllerName": "example.com/any", "conditions": [accepted]}]},
    });
    site.apply(&route.to_string()).await;
}

/// An HTTPRoute's rules, one for each prefix.
pub fn prefixes(paths: &[&str]) -> Value {
    paths
        .iter()
        .map(|path| json!({"matches": [{"path": {"type": "PathPrefix", "value": path}}]}))
        .collect()
}
