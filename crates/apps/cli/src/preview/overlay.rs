//! Manifests laid over the cluster, as if they had been applied.

use std::collections::BTreeSet;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::{anyhow, bail};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use zonewright_api::zone::ProviderKind;
use zonewright_api::{DNSProvider, DNSZone, GROUP};
use zonewright_core::ObjectRef;
use zonewright_core::ZoneId;
use zonewright_files::{Manifest, Manifests};
use zonewright_index::{Index, Selector};
use zonewright_runtime::Key;
use zonewright_zones::ProviderKey;
use zonewright_zones::preview::Proposed;

use super::new_ingress::ClassAddresses;
use super::objects::ListedObjects;
use crate::cluster::ClusterClient;
use crate::listing::ObjectName;

/// What the API server or a controller has filled in, and an apply would keep.
const KEPT: [(&str, &str); 6] = [
    ("metadata", "uid"),
    ("metadata", "creationTimestamp"),
    ("metadata", "deletionTimestamp"),
    ("metadata", "generation"),
    ("spec", "clusterIP"),
    ("spec", "clusterIPs"),
];

#[derive(Default)]
pub struct Overlay {
    zones: Vec<DNSZone>,
    pub proposed: Proposed,
    /// Its DNSProviders may use credentials that it does not hold.
    pub trusts_providers: bool,
    /// Objects that match, in the manifests' namespaces, are deleted unless the manifests have
    /// them.
    pub prune: Option<Selector>,
    /// Each with its namespace filled in.
    others: Vec<(Manifest, Value)>,
}

impl Overlay {
    pub fn read(paths: &[PathBuf], home: &str) -> anyhow::Result<Self> {
        let manifests = Manifests::open(paths)?;
        let mut overlay = Self::default();
        let problems: Vec<_> = manifests
            .problems()
            .iter()
            .map(ToString::to_string)
            .collect();
        if !problems.is_empty() {
            bail!("{}", problems.join("\n"));
        }
        if manifests.objects().is_empty() && !paths.is_empty() {
            bail!("there is no manifest in what -f names");
        }
        manifests
            .objects()
            .iter()
            .try_for_each(|manifest| overlay.add(manifest, home))?;
        Ok(overlay)
    }

    fn add(&mut self, manifest: &Manifest, home: &str) -> anyhow::Result<()> {
        let mut object: Value = serde_json::from_str(&manifest.json)?;
        let namespace = object["metadata"]["namespace"]
            .as_str()
            .filter(|given| !given.is_empty())
            .unwrap_or(home);
        let key = Key::new(namespace, &*manifest.key.name);
        put(
            &mut object,
            "metadata",
            "namespace",
            (*key.namespace).into(),
        );
        put(
            &mut object,
            "metadata",
            "creationTimestamp",
            jiff::Timestamp::now().to_string().into(),
        );
        match (&*manifest.key.group, &*manifest.key.kind) {
            (GROUP, "DNSZone") => {
                self.zones.push(typed(manifest, object.clone())?);
                self.others.push((manifest.clone(), object));
            }
            (GROUP, "DNSProvider") => {
                self.proposed
                    .providers
                    .insert(key, typed(manifest, object)?);
            }
            // One that is encrypted or templated leaves the cluster's in force, and an error could
            // quote it.
            ("", "Secret") => self
                .proposed
                .secrets
                .extend(secret(object).map(|secret| (key, secret))),
            _ => self.others.push((manifest.clone(), object)),
        }
        Ok(())
    }

    /// Returns each field of a spec that changes, in words.
    pub fn lay_over_zones(
        &self,
        zones: &mut Vec<DNSZone>,
    ) -> anyhow::Result<BTreeMap<ZoneId, Vec<String>>> {
        let mut edits = BTreeMap::new();
        for zone in zones.iter_mut().filter(|_| self.prune.is_some()) {
            if self.prunes("DNSZone", &serde_json::value::to_raw_value(zone)?) {
                zone.metadata.deletion_timestamp = Some(Time(jiff::Timestamp::now()));
                edits.insert(
                    zone.id(),
                    vec![format!(
                        "the DNSZone is deleted, with {:?}",
                        zone.deletion_policy()
                    )],
                );
            }
        }
        for zone in &self.zones {
            let Some(live) = zones.iter_mut().find(|live| live.id() == zone.id()) else {
                zones.push(zone.clone());
                continue;
            };
            if (&live.spec.domain_name, live.holder()) != (&zone.spec.domain_name, zone.holder()) {
                bail!(
                    "DNSZone {}: domainName and providerRef cannot be changed; make another \
                     DNSZone",
                    zone.id()
                );
            }
            edits.insert(
                zone.id(),
                differences(
                    &serde_json::to_value(&live.spec)?,
                    &serde_json::to_value(&zone.spec)?,
                ),
            );
            live.spec = zone.spec.clone();
            live.metadata
                .annotations
                .get_or_insert_default()
                .extend(zone.metadata.annotations.clone().unwrap_or_default());
        }
        edits.retain(|_, fields| !fields.is_empty());
        Ok(edits)
    }

    /// Fails if one of the `zones` would send credentials from elsewhere to where only the
    /// manifests point.
    pub fn lay_over_providers(
        &self,
        providers: &mut HashMap<Key, DNSProvider>,
        zones: &[DNSZone],
    ) -> anyhow::Result<()> {
        let mut refusals = Vec::new();
        for (key, proposed) in &self.proposed.providers {
            let live = providers.insert(key.clone(), proposed.clone());
            let is_used = zones
                .iter()
                .map(ProviderKey::of)
                .any(|by| by.kind == ProviderKind::DNSProvider && by.key == *key);
            let is_vouched_for =
                self.trusts_providers || live.is_some_and(|live| live.spec == proposed.spec);
            let borrowed = self.borrowed_credentials(key, proposed)?;
            if is_used && !is_vouched_for && !borrowed.is_empty() {
                let borrowed = borrowed.join(" and ");
                refusals.push(format!(
                    "DNSProvider {key} is new or changed in the manifests, and would use \
                     {borrowed}"
                ));
            }
        }
        refusals.sort();
        if !refusals.is_empty() {
            let fix = "check the addresses there, and give --trust-providers if they may have \
                       these credentials";
            bail!("{}; no provider was contacted: {fix}", refusals.join("; "));
        }
        Ok(())
    }

    /// Names the credentials that the provider needs and the manifests do not hold.
    fn borrowed_credentials(
        &self,
        key: &Key,
        provider: &DNSProvider,
    ) -> anyhow::Result<Vec<String>> {
        let secrets = provider
            .spec
            .secret_names()
            .into_iter()
            .map(|name| Key::new(&*key.namespace, &*name));
        let secrets = secrets.filter(|secret| !self.proposed.secrets.contains_key(secret));
        let spec = serde_json::to_value(&provider.spec)?;
        let is_ambient = spec
            .as_object()
            .into_iter()
            .flatten()
            .any(|(_, backend)| backend["ambient"] == true);
        let ambient = is_ambient.then(|| "your ambient credentials".to_owned());
        Ok(secrets
            .map(|secret| format!("the cluster's Secret {secret}"))
            .chain(ambient)
            .collect())
    }

    pub async fn lay_over(&self, objects: &mut ListedObjects, cluster: &ClusterClient) {
        let mut by_resource = BTreeMap::<_, Vec<_>>::new();
        for (manifest, object) in &self.others {
            if let Some(resource) = objects
                .index
                .resource_for(&manifest.api_version, &manifest.key.kind)
            {
                by_resource
                    .entry(resource)
                    .or_default()
                    .push((manifest, object));
            }
        }
        objects
            .load(cluster, by_resource.keys().cloned().collect())
            .await;
        self.prune_sources(objects);
        for (resource, proposed) in by_resource {
            let listed = objects
                .lists
                .get(&resource)
                .into_iter()
                .flatten()
                .flat_map(|listing| &listing.items);
            let live: BTreeMap<_, &RawValue> =
                listed.map(|item| (ObjectName::of(item), &**item)).collect();
            let is_ingress = resource.kind == "Ingress";
            let addresses = ClassAddresses::of(live.values().copied().filter(|_| is_ingress));
            for (manifest, object) in proposed {
                let namespace = object["metadata"]["namespace"]
                    .as_str()
                    .filter(|_| resource.namespaced);
                let object_name = ObjectName {
                    namespace: namespace.unwrap_or_default().into(),
                    name: manifest.key.name.to_string(),
                };
                let mut object = object.clone();
                put(
                    &mut object,
                    "metadata",
                    "namespace",
                    object_name.namespace.as_str().into(),
                );
                if let Some(live) = live
                    .get(&object_name)
                    .and_then(|live| serde_json::from_str(live.get()).ok())
                {
                    keep(&mut object, &live);
                } else {
                    addresses.give_to(&mut object);
                }
                objects.index.apply(&resource, &object.to_string());
            }
        }
    }

    fn prunes(&self, kind: &str, item: &RawValue) -> bool {
        let ObjectName { namespace, name } = ObjectName::of(item);
        let is_there =
            |(_, object): &&(Manifest, Value)| object["metadata"]["namespace"] == namespace;
        let mut beside = self.others.iter().filter(is_there).peekable();
        self.prune
            .as_ref()
            .is_some_and(|selector| super::prune::selects(selector, item))
            && beside.peek().is_some()
            && !beside
                .any(|(manifest, _)| *manifest.key.kind == *kind && *manifest.key.name == *name)
    }

    fn prune_sources(&self, objects: &mut ListedObjects) {
        for (resource, listing) in &objects.lists {
            let items = listing.iter().flat_map(|listing| &listing.items);
            for item in items.filter(|item| self.prunes(resource.kind, item)) {
                objects
                    .index
                    .delete(resource, item.get(), zonewright_core::Certainty::Witnessed);
                objects
                    .pruned
                    .push(format!("{} {}", resource.kind, ObjectName::of(item).path()));
            }
        }
    }

    /// The manifests whose kind is a slip away from one that matters to DNS.
    pub fn mistyped(&self, index: &Index) -> Vec<String> {
        let resources = index.resources();
        let ours = zonewright_api::KINDS.map(|kind| (GROUP, kind));
        let known: Vec<_> = resources
            .iter()
            .map(|resource| (resource.group, resource.kind))
            .chain(ours)
            .collect();
        let is_near = |one: &str, other: &str| {
            strsim::osa_distance(&one.to_lowercase(), &other.to_lowercase()) <= 2
        };
        let complaint = |Manifest {
                             key,
                             position,
                             api_version,
                             ..
                         }: &Manifest| {
            let is_meant = |(group, kind): &&(&str, &str)| {
                is_near(group, &key.group) && is_near(kind, &key.kind)
            };
            let hint = known
                .iter()
                .find(is_meant)
                .map(|(group, kind)| format!("; did you mean {kind} of {group:?}?"));
            let is_wrong = !known.contains(&(&*key.group, &*key.kind))
                && (hint.is_some() || &*key.group == GROUP);
            is_wrong.then(|| {
                format!(
                    "{position}: there is no kind {} in {api_version}{}",
                    key.kind,
                    hint.unwrap_or_default()
                )
            })
        };
        self.others
            .iter()
            .filter_map(|(manifest, _)| complaint(manifest))
            .collect()
    }

    pub fn contains(&self, claimant: &ObjectRef) -> bool {
        self.others.iter().any(|(manifest, object)| {
            let is_there = claimant.namespace.is_empty()
                || object["metadata"]["namespace"] == *claimant.namespace;
            *manifest.key.name == *claimant.name
                && &*manifest.key.kind == claimant.kind.name
                && is_there
        })
    }

    /// Manifests of our own kinds that only the operator can evaluate.
    pub fn unevaluated(&self) -> impl Iterator<Item = &Manifest> {
        let manifests = self.others.iter().map(|(manifest, _)| manifest);
        manifests.filter(|manifest| {
            &*manifest.key.group == GROUP
                && zonewright_api::KINDS.contains(&&*manifest.key.kind)
                && !["DNSRecord", "DNSZone"].contains(&&*manifest.key.kind)
        })
    }
}

fn differences(old: &Value, new: &Value) -> Vec<String> {
    let fields: BTreeSet<_> = [old, new]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|spec| spec.keys())
        .collect();
    let shown = |value: &Value| {
        if value.is_null() {
            "unset".to_owned()
        } else {
            value.to_string()
        }
    };
    let changed = fields.into_iter().filter(|field| old[field] != new[field]);
    changed
        .map(|field| {
            format!(
                "{field}: {} becomes {}",
                shown(&old[field]),
                shown(&new[field])
            )
        })
        .collect()
}

fn typed<T: DeserializeOwned>(manifest: &Manifest, object: Value) -> anyhow::Result<T> {
    let Manifest { position, key, .. } = manifest;
    serde_path_to_error::deserialize(object)
        .map_err(|error| anyhow!("{position}: {} {}: {error}", key.kind, key.name))
}

fn secret(object: Value) -> Option<Secret> {
    let mut secret: Secret = serde_json::from_value(object).ok()?;
    let in_the_clear = secret.string_data.take().into_iter().flatten();
    secret
        .data
        .get_or_insert_default()
        .extend(in_the_clear.map(|(key, text)| (key, ByteString(text.into_bytes()))));
    Some(secret)
}

fn put(object: &mut Value, part: &str, field: &str, value: Value) {
    if let Some(part) = object.get_mut(part).and_then(Value::as_object_mut) {
        part.insert(field.to_owned(), value);
    }
}

fn keep(object: &mut Value, live: &Value) {
    for (part, field) in KEPT
        .into_iter()
        .filter(|(part, field)| !live[part][field].is_null())
    {
        put(object, part, field, live[part][field].clone());
    }
    if let Some((object, status)) = object.as_object_mut().zip(live.get("status")) {
        object.insert("status".to_owned(), status.clone());
    }
}
