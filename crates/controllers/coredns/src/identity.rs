//! The names of everything that one connector makes. They are found again by these names, so none
//! can ever change.

use std::collections::BTreeMap;
use std::fmt;

use kube::api::ObjectMeta;
use zonewright_core::{Name, short_hash};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub namespace: String,
    pub name: String,
    /// The name of our volume and of its ConfigMap, and the start of each of our keys.
    pub prefix: String,
}

impl Identity {
    pub fn new(namespace: &str, name: &str) -> Self {
        let prefix = format!("zonewright-{}", short_hash([namespace, name], 8));
        Self {
            namespace: namespace.into(),
            name: name.into(),
            prefix,
        }
    }

    pub fn owns_key(&self, key: &str) -> bool {
        key.starts_with(&self.prefix)
    }

    pub fn state_map(&self) -> String {
        format!("{}-state", self.prefix)
    }

    pub fn server_key(&self) -> String {
        format!("{}.server", self.prefix)
    }

    pub fn override_key(&self) -> String {
        format!("{}.override", self.prefix)
    }

    pub fn zone_key(&self, apex: &Name) -> String {
        format!("{}.{apex}.zone", self.prefix)
    }

    /// A glob, so that CoreDNS starts even if our volume is taken away.
    pub fn import_pattern(&self, directory: &str) -> String {
        format!("{directory}/{}*.server", self.prefix)
    }

    /// The zone that tells which revision of our server blocks a pod has loaded.
    pub fn beacon(&self) -> String {
        format!("{}.invalid", self.prefix)
    }

    /// Set on a pod, it makes the kubelet refresh the pod's files. Set on a pod template, it
    /// restarts the pods.
    pub fn annotation(&self, purpose: &str) -> String {
        format!("zonewright.dev/{}-{purpose}", self.prefix)
    }

    /// For a ConfigMap of ours. It has no owner, since a collector could take it away before we
    /// have unplugged.
    pub fn metadata(&self, name: String) -> ObjectMeta {
        let entry = |key: &str, value: String| Some(BTreeMap::from([(key.to_owned(), value)]));
        ObjectMeta {
            name: Some(name),
            labels: entry("app.kubernetes.io/managed-by", "zonewright".into()),
            annotations: entry("zonewright.dev/connector", self.to_string()),
            ..ObjectMeta::default()
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
