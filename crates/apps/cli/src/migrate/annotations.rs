//! Finds the annotations with which `run` reads each object as ExternalDNS does, by trying them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use zonewright_core::{
    DesiredRecords, ExternalDnsRules, Intent, Name, ObjectRef, RecordType, Values,
};
use zonewright_index::{Config, Index, Resource};

use crate::cluster::ClusterClient;
use crate::preview::ListedObjects;

/// What an object gives at each name. A name that is held has no sets.
type Answers = BTreeMap<Name, BTreeMap<RecordType, Values>>;
type Settings = BTreeMap<&'static str, String>;

#[derive(Serialize)]
pub struct Annotation {
    resource: String,
    namespace: Option<String>,
    name: String,
    annotations: BTreeMap<String, String>,
}

impl Annotation {
    pub fn command(&self) -> String {
        let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let namespace = self
            .namespace
            .as_ref()
            .map(|namespace| format!(" -n {namespace}"))
            .unwrap_or_default();
        let pairs: Vec<_> = self
            .annotations
            .iter()
            .map(|(key, value)| format!("{key}={}", quoted(value)))
            .collect();
        format!(
            "kubectl annotate --overwrite{namespace} {} {} {}",
            self.resource,
            quoted(&self.name),
            pairs.join(" ")
        )
    }
}

pub struct Comparison {
    config: Config,
    apexes: BTreeSet<Name>,
    theirs: BTreeMap<ObjectRef, Answers>,
    annotations: Vec<Annotation>,
    differences: Vec<String>,
}

impl Comparison {
    pub fn new(index: &Index, rules: &ExternalDnsRules, apexes: BTreeSet<Name>) -> Self {
        let mut this = Self {
            config: index.config().clone(),
            apexes,
            theirs: BTreeMap::new(),
            annotations: Vec::new(),
            differences: Vec::new(),
        };
        for desired in index.desired_records() {
            let mut answers = this.answers(desired);
            answers.retain(|name, sets| {
                let was_held = sets.is_empty();
                sets.retain(|rtype, _| rules.manages(*rtype));
                rules.covers(name) && (was_held || !sets.is_empty())
            });
            this.theirs
                .extend((!answers.is_empty()).then(|| (desired.object.clone(), answers)));
        }
        this
    }

    fn answers(&self, desired: &DesiredRecords) -> Answers {
        let in_zones = desired
            .intents
            .iter()
            .filter(|(name, _)| name.ancestors().any(|above| self.apexes.contains(above)));
        let sets = |intent: &Intent| match intent {
            Intent::Publish(claim) => claim
                .iter()
                .map(|set| (set.rtype, set.values.clone()))
                .collect(),
            Intent::Hold(_) => BTreeMap::new(),
        };
        in_zones
            .map(|(name, intent)| (name.clone(), sets(intent)))
            .collect()
    }

    /// Annotates Gateways, classes and Namespaces first, since those cover later objects too.
    pub async fn reconcile(&mut self, ours: &mut ListedObjects, cluster: &ClusterClient) {
        let gateways = self.gateways_in_use(ours);
        for (resource, object) in objects(ours) {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
            let is_asking = || {
                ours.index
                    .desired_records()
                    .any(|desired| *desired.object.namespace == *name && !desired.authored)
            };
            let classes = &self.config.ingress_classes;
            let publish = match resource.kind {
                "Gateway" if gateways.contains(&(namespace.to_owned(), name.to_owned())) => {
                    "routes"
                }
                "IngressClass"
                    if !classes.is_empty() && !classes.iter().any(|class| class == name) =>
                {
                    "false"
                }
                "Namespace"
                    if self
                        .config
                        .namespace
                        .as_ref()
                        .is_some_and(|only| only != name)
                        && is_asking() =>
                {
                    "false"
                }
                _ => continue,
            };
            if object["metadata"]["annotations"]["zonewright.dev/publish"].is_null() {
                self.annotate(
                    ours,
                    &resource,
                    &object,
                    &[("publish", publish.to_owned())].into(),
                );
            }
        }
        ours.catch_up(cluster).await;

        let mut unseen: BTreeSet<_> = self.theirs.keys().cloned().collect();
        for (resource, object) in objects(ours)
            .into_iter()
            .filter(|(resource, _)| resource.group != zonewright_api::GROUP)
        {
            let Some(asker) = ours.index.asker(&resource, &object.to_string()) else {
                continue;
            };
            unseen.remove(&asker);
            let theirs = self.theirs.get(&asker).cloned().unwrap_or_default();
            let with = |settings: &Settings| {
                let desired = ours
                    .index
                    .evaluate(&resource, &annotated(&object, settings).to_string());
                desired
                    .map(|desired| self.answers(&desired))
                    .unwrap_or_default()
            };
            match self
                .candidates(&asker, &theirs)
                .into_iter()
                .find(|settings| with(settings) == theirs)
            {
                Some(settings) if settings.is_empty() => {}
                Some(settings) => self.annotate(ours, &resource, &object, &settings),
                None => self
                    .differences
                    .push(describe(&asker, &theirs, &with(&Settings::new()))),
            }
        }
        self.differences.extend(unseen.iter().map(|object| {
            format!("{object}: `run` does not read this kind; write a DNSRecord for its names")
        }));
        self.note_shared_names();
        ours.catch_up(cluster).await;
    }

    /// The Gateways of the routes that ExternalDNS publishes.
    fn gateways_in_use(&self, ours: &ListedObjects) -> BTreeSet<(String, String)> {
        let mut gateways = BTreeSet::new();
        for (resource, route) in objects(ours)
            .into_iter()
            .filter(|(resource, _)| resource.kind.ends_with("Route"))
        {
            let Some(asker) = ours
                .index
                .asker(&resource, &route.to_string())
                .filter(|asker| self.theirs.contains_key(asker))
            else {
                continue;
            };
            for parent in route["spec"]["parentRefs"].as_array().into_iter().flatten() {
                let namespace = parent["namespace"].as_str().unwrap_or(&asker.namespace);
                gateways.extend(
                    parent["name"]
                        .as_str()
                        .map(|name| (namespace.to_owned(), name.to_owned())),
                );
            }
        }
        gateways
    }

    /// The fewest annotations first.
    fn candidates(&self, object: &ObjectRef, theirs: &Answers) -> Vec<Settings> {
        if theirs.is_empty() {
            return vec![Settings::new(), [("publish", "false".to_owned())].into()];
        }
        let joined = |texts: BTreeSet<String>| Vec::from_iter(texts).join(",");
        let names = joined(theirs.keys().map(Name::to_string).collect());
        let only_annotated = match object.kind.source {
            "ingress" => Some("ingress-hostname-source"),
            source => source
                .starts_with("gateway")
                .then_some("gateway-hostname-source"),
        };
        let mut options = vec![
            vec![("publish", "true".to_owned())],
            vec![("hostname", names.clone())],
            vec![("internal-hostname", names)],
        ];
        options.extend(only_annotated.map(|key| vec![(key, "annotation-only".to_owned())]));
        // A target stops following the load balancer, so it stands only for targets that a flag
        // fixed.
        if !self.config.default_targets.is_empty() {
            let values = theirs
                .values()
                .flat_map(BTreeMap::values)
                .flat_map(|values| values.iter());
            options.push(vec![(
                "target",
                joined(values.map(ToString::to_string).collect()),
            )]);
        }
        let mut candidates = vec![Settings::new()];
        for option in options {
            let longer: Vec<Settings> = candidates
                .iter()
                .map(|settings| settings.clone().into_iter().chain(option.clone()).collect())
                .collect();
            candidates.extend(longer);
        }
        candidates.sort_by_key(Settings::len);
        candidates
    }

    fn annotate(
        &mut self,
        ours: &mut ListedObjects,
        resource: &Resource,
        object: &Value,
        settings: &Settings,
    ) {
        ours.index
            .apply(resource, &annotated(object, settings).to_string());
        let text = |field: &str| object["metadata"][field].as_str().map(str::to_owned);
        self.annotations.push(Annotation {
            resource: resource.to_string(),
            namespace: text("namespace"),
            name: text("name").unwrap_or_default(),
            annotations: prefixed(settings).collect(),
        });
    }

    /// ExternalDNS merges the addresses of several namespaces, and `run` gives a name to one.
    fn note_shared_names(&mut self) {
        let mut askers = BTreeMap::<&Name, BTreeSet<&str>>::new();
        for (object, answers) in &self.theirs {
            for (name, _) in answers
                .iter()
                .filter(|(_, sets)| sets.keys().any(|rtype| rtype.directs_clients()))
            {
                askers.entry(name).or_default().insert(&object.namespace);
            }
        }
        for (name, namespaces) in askers
            .into_iter()
            .filter(|(_, namespaces)| namespaces.len() > 1)
        {
            self.differences.push(format!(
                "{name} is asked for in {}; only the namespace that has it now keeps it",
                Vec::from_iter(namespaces).join(" and ")
            ));
        }
    }

    /// What `run` will ask for on behalf of the objects that ExternalDNS serves.
    pub fn published(&self, ours: &Index) -> Vec<Arc<DesiredRecords>> {
        ours.desired_records()
            .filter(|desired| self.theirs.contains_key(&desired.object))
            .cloned()
            .collect()
    }

    pub fn finish(self) -> (Vec<Annotation>, Vec<String>) {
        (self.annotations, self.differences)
    }
}

fn objects(listed: &ListedObjects) -> Vec<(Resource, Value)> {
    let items = listed
        .listings()
        .flat_map(|(resource, listing)| listing.parsed().map(|object| (resource.clone(), object)));
    items.collect()
}

fn prefixed(settings: &Settings) -> impl Iterator<Item = (String, String)> {
    settings
        .iter()
        .map(|(key, value)| (format!("zonewright.dev/{key}"), value.clone()))
}

fn annotated(object: &Value, settings: &Settings) -> Value {
    let mut object = object.clone();
    for (key, value) in prefixed(settings) {
        object["metadata"]["annotations"][key] = json!(value);
    }
    object
}

fn describe(object: &ObjectRef, theirs: &Answers, ours: &Answers) -> String {
    let shown = |answers: &Answers, name| {
        let sets = answers
            .get(name)
            .into_iter()
            .flatten()
            .map(|(rtype, values)| format!("{rtype} {values}"));
        Some(sets.collect::<Vec<_>>().join(" and "))
            .filter(|text| !text.is_empty())
            .unwrap_or_else(|| "nothing".to_owned())
    };
    let names: BTreeSet<_> = theirs
        .keys()
        .chain(ours.keys())
        .filter(|name| theirs.get(*name) != ours.get(*name))
        .collect();
    let each = names.into_iter().take(5).map(|name| {
        format!(
            "{name} has {}, and would get {}",
            shown(theirs, name),
            shown(ours, name)
        )
    });
    format!("{object}: {}", each.collect::<Vec<_>>().join("; "))
}
