//! Feeds manifests to the sources, as watches would.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use zonewright_core::{Certainty, ObjectRef, Update};
use zonewright_files::Problem;
use zonewright_files::{Changes, Key, Manifest, Manifests};
use zonewright_index::{Config, Idle, Index};

use super::controllers::{GATEWAY_GROUP, SimulatedControllers};

pub struct ManifestIndex {
    index: Index,
    controllers: SimulatedControllers,
    /// Removed manifests that stay in use, each by the one with a mistyped `kind` or `apiVersion`
    /// that took its place.
    mistyped: BTreeMap<Key, Arc<Manifest>>,
    typos: BTreeSet<Key>,
}

impl ManifestIndex {
    /// Every kind starts out listed and empty.
    pub fn new(controllers: SimulatedControllers) -> anyhow::Result<Self> {
        let mut index = Index::new(Config::native_with_every_source())?;
        for resource in index.resources() {
            index.begin_list(
                &resource,
                resource.versions.first().unwrap_or(&""),
                resource.kind,
            );
            index.end_list(&resource);
        }
        Ok(Self {
            index,
            controllers,
            mistyped: BTreeMap::new(),
            typos: BTreeSet::new(),
        })
    }

    pub fn update(&mut self, changes: &Changes, manifests: &Manifests) -> Vec<Update> {
        let typos: Vec<_> = changes
            .applied
            .iter()
            .map(|new| &new.key)
            .filter(|key| is_mistyped(key))
            .collect();
        self.typos.retain(|key| manifests.get(key).is_some());
        self.typos.extend(typos.iter().map(|key| (*key).clone()));
        let released = self
            .mistyped
            .extract_if(.., |typo, _| manifests.get(typo).is_none());
        let released: Vec<_> = released
            .map(|(_, old)| old)
            .filter(|old| manifests.get(&old.key).is_none())
            .collect();
        for manifest in changes.removed.iter().chain(&released) {
            let resource = self
                .index
                .resource_for(&manifest.api_version, &manifest.key.kind);
            let typo = typos.iter().find(|typo| {
                typo.namespace == manifest.key.namespace && typo.name == manifest.key.name
            });
            if let Some(typo) = typo.filter(|_| resource.is_some()) {
                self.mistyped.insert((*typo).clone(), manifest.clone());
            } else if is_namespace(&manifest.key) {
                self.imply_namespace(&manifest.key.name, manifests);
            } else if let Some(resource) = resource {
                self.index
                    .delete(&resource, &manifest.json, Certainty::Witnessed);
            }
        }
        for manifest in &changes.applied {
            if &*manifest.key.group == GATEWAY_GROUP {
                self.imply_namespace(&manifest.key.namespace, manifests);
            }
            if let Some(resource) = self
                .index
                .resource_for(&manifest.api_version, &manifest.key.kind)
            {
                self.index
                    .apply(&resource, &self.controllers.reconcile(manifest));
            }
        }
        self.index.flush()
    }

    /// Gateways admit routes by their Namespace's labels, and most manifests leave the Namespace
    /// out.
    fn imply_namespace(&mut self, name: &str, manifests: &Manifests) {
        let key = Key {
            group: "".into(),
            kind: "Namespace".into(),
            namespace: "default".into(),
            name: name.into(),
        };
        if let Some(resource) = self
            .index
            .resource_for("v1", "Namespace")
            .filter(|_| manifests.get(&key).is_none())
        {
            self.index
                .apply(&resource, &json!({"metadata": {"name": name}}).to_string());
        }
    }

    pub fn detached(&self) -> zonewright_index::Detached {
        self.index.detached()
    }

    /// The manifests that were meant for DNS, and whose kind does not exist.
    pub fn typos(&self, manifests: &Manifests) -> impl Iterator<Item = Problem> {
        self.typos.iter().filter_map(|key| {
            let manifest = manifests.get(key)?;
            let message = format!(
                "{key}: there is no kind {} in {}; check kind and apiVersion",
                key.kind, manifest.api_version
            );
            Some(Problem {
                position: manifest.position.clone(),
                message,
            })
        })
    }

    pub fn claimants(&self) -> impl Iterator<Item = &ObjectRef> {
        self.index.desired_records().map(|desired| &desired.object)
    }

    /// Why a manifest asks for no name, if its author may well expect one.
    pub fn why_idle(&self, manifest: &Arc<Manifest>) -> Option<String> {
        let Key { group, kind, .. } = &manifest.key;
        let Some(resource) = self.index.resource_for(&manifest.api_version, kind) else {
            let is_for_dns = &**group == zonewright_api::GROUP
                || ["DNSZone", "DNSRecord", "DNSEndpoint"].contains(&&**kind);
            let is_known =
                &**group == zonewright_api::GROUP && ["DNSZone", "DNSProvider"].contains(&&**kind);
            return (is_for_dns && !is_known)
                .then(|| format!("serve reads no {kind} of {}", manifest.api_version));
        };
        let idle = self
            .index
            .evaluate(&resource, &self.controllers.reconcile(manifest))
            .err()?;
        let mentions_dns = ["zonewright.dev/", "external-dns."]
            .iter()
            .any(|prefix| manifest.json.contains(prefix));
        let is_expected = match idle {
            Idle::NotASource | Idle::Derived => true,
            // A Gateway's annotations are mostly meant for its routes.
            Idle::NoHostname | Idle::NotOptedIn(_)
                if ["Gateway", "ListenerSet"].contains(&&**kind) =>
            {
                true
            }
            _ => group.is_empty() && !mentions_dns,
        };
        (!is_expected).then(|| idle.to_string())
    }
}

pub fn key_of(object: &ObjectRef) -> Key {
    let namespace = if object.namespace.is_empty() {
        "default"
    } else {
        &object.namespace
    };
    let group = object.kind.group.into();
    let kind = object.kind.name.into();
    Key {
        group,
        kind,
        namespace: namespace.into(),
        name: (*object.name).into(),
    }
}

/// Whether it is meant for DNS, and is no kind that exists.
fn is_mistyped(key: &Key) -> bool {
    match &*key.group {
        zonewright_api::GROUP => !zonewright_api::KINDS.contains(&&*key.kind),
        "externaldns.k8s.io" => &*key.kind != "DNSEndpoint",
        _ => ["DNSRecord", "DNSEndpoint"]
            .iter()
            .any(|kind| kind.eq_ignore_ascii_case(&key.kind)),
    }
}

fn is_namespace(key: &Key) -> bool {
    key.group.is_empty() && &*key.kind == "Namespace"
}
