//! The private addresses of each namespace's Services and Ingresses, which its tenant may reach.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::RwLock;
use zonewright_core::{Rdata, is_global};

use crate::Resource;
use crate::json::{self, Body, shapes};
use crate::store::fingerprint;
use crate::subject::Object;
use crate::targets::BalancerStatus;

shapes! {
    // `externalIPs` and endpoints do not count, since a tenant can write anything there.
    struct Spec {
        #[serde(rename = "clusterIP")]
        cluster_ip: String,
        #[serde(rename = "clusterIPs")]
        cluster_ips: Vec<String>,
    }
}

struct Entry {
    feed: usize,
    addresses: Box<[IpAddr]>,
    is_listed: bool,
}

/// A handle that follows the index, and can be asked without it.
#[derive(Clone, Default)]
pub struct OwnAddresses(Arc<RwLock<HashMap<Arc<str>, Entries>>>);

/// Those of one namespace.
type Entries = HashMap<u64, Entry>;

impl OwnAddresses {
    /// Whether some Service or Ingress of the namespace has this private address.
    pub fn has(&self, namespace: &str, address: IpAddr) -> bool {
        let all = self.0.read();
        let mut entries = all.get(namespace).into_iter().flat_map(HashMap::values);
        entries.any(|entry| entry.addresses.contains(&address))
    }

    pub(super) fn note(&self, resource: &Resource, object: &Object) {
        if !matches!(resource.kind, "Service" | "Ingress")
            || !object.config.dialect().guards_addresses
        {
            return;
        }
        let Ok(Body { spec, status }) = json::parse::<Body<Spec, BalancerStatus>>(object.json)
        else {
            return;
        };
        let cluster_ips = spec
            .cluster_ips
            .iter()
            .chain([&spec.cluster_ip])
            .filter_map(|text| text.parse().ok());
        let balancer = status.targets().0.unwrap_or_default();
        let all = cluster_ips.chain(balancer.iter().filter_map(Rdata::address));
        let addresses: Box<[_]> = all.filter(|address| !is_global(*address)).collect();
        if addresses.is_empty() {
            return self.forget(resource, &object.namespace, &object.metadata.name);
        }
        let entry = Entry {
            feed: resource.feed,
            addresses,
            is_listed: true,
        };
        self.0
            .write()
            .entry(object.namespace.clone())
            .or_default()
            .insert(fingerprint((resource.feed, &*object.metadata.name)), entry);
    }

    pub(super) fn forget(&self, resource: &Resource, namespace: &str, name: &str) {
        let mut all = self.0.write();
        let Some(entries) = all.get_mut(namespace) else {
            return;
        };
        entries.remove(&fingerprint((resource.feed, name)));
        if entries.is_empty() {
            all.remove(namespace);
        }
    }

    pub(super) fn begin_list(&self, resource: &Resource) {
        for entry in self.0.write().values_mut().flat_map(HashMap::values_mut) {
            entry.is_listed &= entry.feed != resource.feed;
        }
    }

    pub(super) fn end_list(&self, resource: &Resource) {
        self.0.write().retain(|_, entries| {
            entries.retain(|_, entry| entry.is_listed || entry.feed != resource.feed);
            !entries.is_empty()
        });
    }
}
