//! Feeds an index as the watches do: it lists what is needed, and forwards changes only while it
//! watches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};
use zonewright_core::{Certainty, DesiredRecords, Intent, ObjectRef, Update};
use zonewright_index::{Config, Idle, Index, ListError, Resource, Source};

pub const BALANCER: &str = "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}";

#[derive(Clone, Debug)]
pub struct Object {
    /// As in `ingresses.networking.k8s.io`; any start of that is enough.
    pub resource: &'static str,
    pub json: Value,
}

fn yaml(fields: &str) -> Value {
    serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap()
}

/// `path` is `namespace/name` or a name in `default`; `body` is flow YAML.
pub fn object(resource: &'static str, path: &str, body: &str) -> Object {
    let (namespace, name) = path.split_once('/').unwrap_or(("default", path));
    let mut json = yaml(body);
    json["metadata"] = json!({"name": name, "namespace": namespace});
    Object { resource, json }
}

pub fn ingress(path: &str, host: &str) -> Object {
    object(
        "ingresses",
        path,
        &format!("spec: {{rules: [{{host: '{host}'}}]}}, {BALANCER}"),
    )
}

pub fn node(name: &str, internal: &str, external: &str) -> Object {
    let addresses = format!(
        "{{type: InternalIP, address: '{internal}'}}, {{type: ExternalIP, address: '{external}'}}"
    );
    object(
        "nodes",
        name,
        &format!("status: {{addresses: [{addresses}]}}"),
    )
}

impl Object {
    /// A key without a slash gets our prefix.
    pub fn note(self, key: &str, value: &str) -> Self {
        self.raw_note(
            &if key.contains('/') {
                key.to_owned()
            } else {
                format!("zonewright.dev/{key}")
            },
            value,
        )
    }

    pub fn raw_note(mut self, key: &str, value: &str) -> Self {
        self.json["metadata"]["annotations"][key] = value.into();
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.json["metadata"]["labels"][key] = value.into();
        self
    }

    /// Sets the field at a dotted path to flow YAML.
    pub fn with(mut self, path: &str, value: &str) -> Self {
        *path
            .split('.')
            .fold(&mut self.json, |json, key| &mut json[key]) =
            yaml(&format!("v: {value}"))["v"].take();
        self
    }

    pub fn deleting(self) -> Self {
        self.with("metadata.deletionTimestamp", "'2026-01-01T00:00:00Z'")
    }

    fn key(&self) -> String {
        format!(
            "{} {} {}",
            self.resource, self.json["metadata"]["namespace"], self.json["metadata"]["name"]
        )
    }

    fn is_in(&self, resource: &Resource) -> bool {
        let namespace = &self.json["metadata"]["namespace"];
        is_named(resource, self.resource)
            && resource
                .namespace
                .as_deref()
                .is_none_or(|only| namespace == only)
    }
}

fn is_named(resource: &Resource, name: &str) -> bool {
    format!("{resource}.").starts_with(&format!("{name}."))
}

pub fn external_dns(sources: &[Source], change: impl FnOnce(&mut Config)) -> Config {
    let mut config = Config {
        sources: sources.iter().copied().collect(),
        ..Config::external_dns()
    };
    change(&mut config);
    config
}

pub struct World {
    pub index: Index,
    objects: BTreeMap<String, Object>,
    watched: BTreeSet<Resource>,
    errors: BTreeMap<&'static str, ListError>,
    /// What a receiver of the updates believes.
    pub told: BTreeMap<ObjectRef, Arc<DesiredRecords>>,
}

/// The lines of a first sync.
pub fn published(config: Config, objects: impl IntoIterator<Item = Object>) -> Vec<String> {
    World::start(config, objects).lines()
}

impl World {
    pub fn new(config: Config, objects: impl IntoIterator<Item = Object>) -> Self {
        let objects = objects
            .into_iter()
            .map(|object| (object.key(), object))
            .collect();
        let index = Index::new(config).unwrap();
        Self {
            index,
            objects,
            watched: BTreeSet::new(),
            errors: BTreeMap::new(),
            told: BTreeMap::new(),
        }
    }

    pub fn start(config: Config, objects: impl IntoIterator<Item = Object>) -> Self {
        let mut world = Self::new(config, objects);
        world.settle();
        world
    }

    pub fn apply(&mut self, object: Object) -> Vec<String> {
        self.change(object, true);
        self.settle()
    }

    pub fn delete(&mut self, object: Object) -> Vec<String> {
        self.change(object, false);
        self.settle()
    }

    /// Stores or removes an object and tells the watches, without a flush.
    pub fn change(&mut self, object: Object, exists: bool) {
        let told = self
            .watched
            .iter()
            .filter(|resource| object.is_in(resource));
        for resource in told.filter(|_| !self.errors.contains_key(object.resource)) {
            match exists {
                true => self.index.apply(resource, &object.json.to_string()),
                false => {
                    self.index
                        .delete(resource, &object.json.to_string(), Certainty::Witnessed)
                }
            }
        }
        self.objects.remove(&object.key());
        self.objects.extend(exists.then(|| (object.key(), object)));
    }

    /// Breaks a resource's watch, or with `None` mends it, which lists it again.
    pub fn set_list_error(&mut self, name: &'static str, error: Option<ListError>) -> Vec<String> {
        self.errors.remove(name);
        self.errors.extend(error.map(|error| (name, error)));
        self.watched.retain(|resource| !is_named(resource, name));
        self.settle()
    }

    pub fn resource(&self, name: &str) -> Resource {
        self.index
            .resources()
            .into_iter()
            .find(|resource| is_named(resource, name))
            .unwrap()
    }

    pub fn watches(&self, name: &str) -> bool {
        self.watched.iter().any(|resource| is_named(resource, name))
    }

    pub fn why_idle(&self, object: &Object) -> Idle {
        self.index
            .evaluate(&self.resource(object.resource), &object.json.to_string())
            .unwrap_err()
    }

    pub fn list(&mut self, resource: &Resource) {
        if let Some((_, error)) = self
            .errors
            .iter()
            .find(|(name, _)| is_named(resource, name))
        {
            return self.index.unavailable(resource, error.clone());
        }
        let kind = if resource.kind.is_empty() {
            "Widget"
        } else {
            resource.kind
        };
        self.index.begin_list(resource, resource.versions[0], kind);
        for object in self
            .objects
            .values()
            .filter(|object| object.is_in(resource))
        {
            self.index.list_item(resource, &object.json.to_string());
        }
        self.index.end_list(resource);
    }

    /// Flushes and lists until nothing more is needed, and describes the updates.
    pub fn settle(&mut self) -> Vec<String> {
        let mut news = Vec::new();
        loop {
            news.extend(self.flush());
            let needed: BTreeSet<_> = self.index.needed().into_iter().collect();
            if needed == self.watched {
                assert!(self.index.desired_records().eq(self.told.values()));
                return news;
            }
            let before = std::mem::replace(&mut self.watched, needed.clone());
            for resource in before.difference(&needed) {
                self.index.release(resource);
            }
            for resource in needed.difference(&before) {
                self.list(resource);
            }
        }
    }

    pub fn flush(&mut self) -> Vec<String> {
        let describe = |update| match update {
            Update::Apply(desired, certainty) => {
                assert_ne!(
                    self.told.insert(desired.object.clone(), desired.clone()),
                    Some(desired.clone())
                );
                format!("ask {} {certainty:?}", desired.object.name)
            }
            Update::Withdraw(object, certainty) => {
                assert!(self.told.remove(&object).is_some());
                format!("withdraw {} {certainty:?}", object.name)
            }
            Update::KindUnknown(kind, _) => format!("unknown {}", kind.name),
            Update::KindKnown(kind) => format!("known {}", kind.name),
        };
        self.index.flush().into_iter().map(describe).collect()
    }

    pub fn desired(&self, name: &str) -> &DesiredRecords {
        self.told
            .values()
            .find(|desired| &*desired.object.name == name)
            .unwrap()
    }

    /// One sorted line for each set, hold and typo.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for desired in self.told.values() {
            for (name, intent) in &desired.intents {
                match intent {
                    Intent::Hold(hold) => lines.push(format!("{name} held {:?}", hold.cause)),
                    Intent::Publish(sets) => lines.extend(sets.iter().map(|set| {
                        let settings = set.ttl.map(|ttl| format!(" ttl={ttl}")).into_iter();
                        let settings =
                            settings.chain(set.set_id.as_ref().map(|id| format!(" set={id}")));
                        let settings = settings.chain(
                            set.properties
                                .iter()
                                .map(|(key, value)| format!(" {key}={value}")),
                        );
                        format!(
                            "{name} {} {}{}",
                            set.rtype,
                            set.values,
                            settings.collect::<String>()
                        )
                    })),
                }
            }
            lines.extend(
                desired
                    .misspelled
                    .iter()
                    .map(|name| format!("{} misspelled", name.text)),
            );
            lines.extend(
                desired
                    .hold_all
                    .iter()
                    .map(|hold| format!("{} unlisted {:?}", desired.object.name, hold.cause)),
            );
        }
        lines.sort();
        lines
    }
}

pub const NOTHING: [&str; 0] = [];
