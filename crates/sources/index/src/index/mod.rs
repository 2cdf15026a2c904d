//! The index: objects in, updates out.

mod addresses;
mod dependents;
mod detached;
mod edits;
mod exposures;
mod feed_state;
mod intake;
mod ledger;
mod listing;
mod lookups;
mod namespaces;
mod older_prefix;

use std::collections::BTreeMap;
use std::sync::Arc;

use zonewright_core::{Certainty, DesiredRecords, Interner, ObjectRef, Update};

use self::dependents::Dependents;
use self::edits::Edits;
use self::exposures::Exposures;
use self::feed_state::FeedState;
use self::intake::{Asking, Intake, Item};
use self::ledger::Ledger;
use self::namespaces::Namespaces;
use self::older_prefix::Unedited;

use crate::kinds::{self, records};
use crate::pipeline::Pipeline;
use crate::store::{Broken, Cluster, Collection, ListState, Store, Topic, downcast};
use crate::subject::Object;
use crate::template::Templates;
use crate::{Config, ConfigError, Exposure, Idle, ListError, Namespace, Resource, Source};

pub use addresses::OwnAddresses;
pub use detached::Detached;

/// Keeps each object's desired records up to date. Every method takes [`Resource`]s that this index
/// gave out.
pub struct Index {
    intake: Intake,
    feeds: Vec<FeedState>,
    store: Store,
    dependents: Dependents,
    ledger: Ledger,
    edits: Edits,
    unedited: Unedited,
    namespaces: Namespaces,
    exposures: Exposures,
    addresses: OwnAddresses,
    detached: Detached,
}

impl Index {
    pub fn new(config: Config) -> Result<Self, ConfigError> {
        config.check()?;
        let feeds = kinds::feeds(&config)?.into_iter().map(|feed| {
            let version = feed.resource.versions.first().copied().unwrap_or_default();
            FeedState {
                feed,
                version,
                list_state: ListState::Unlisted,
                reported: None,
                guessed: None,
                listing: None,
            }
        });
        Ok(Self {
            feeds: feeds.collect(),
            intake: Intake {
                pipeline: Pipeline::new(&config)?,
                templates: Templates::new(&config)?,
                texts: Interner::default(),
                config,
            },
            store: Store::default(),
            dependents: Dependents::default(),
            ledger: Ledger::default(),
            edits: Edits::default(),
            unedited: Unedited::default(),
            namespaces: Namespaces::default(),
            exposures: Exposures::default(),
            addresses: OwnAddresses::default(),
            detached: Detached::default(),
        })
    }

    /// Our own rules, with the default sources and `further` ones.
    pub fn native(further: &[Source]) -> Result<Self, ConfigError> {
        let mut config = Config::native();
        config.sources.extend(further);
        Self::new(config)
    }

    pub fn config(&self) -> &Config {
        &self.intake.config
    }

    pub fn own_addresses(&self) -> OwnAddresses {
        self.addresses.clone()
    }

    pub fn detached(&self) -> Detached {
        self.detached.clone()
    }

    /// Every resource that may come to be needed.
    pub fn resources(&self) -> Vec<Resource> {
        self.feeds
            .iter()
            .map(|state| state.feed.resource.clone())
            .collect()
    }

    /// The resources to list and watch now. A [`flush`](Self::flush) may change them.
    pub fn needed(&self) -> Vec<Resource> {
        self.feeds
            .iter()
            .filter(|state| self.needs(state))
            .map(|state| state.feed.resource.clone())
            .collect()
    }

    fn needs(&self, state: &FeedState) -> bool {
        let read = |collection| {
            (collection == Collection::Namespace && self.config().dialect().follows_namespaces)
                || self.dependents.is_read(Topic::list_state(collection))
        };
        state.feed.asks.is_some()
            || state
                .feed
                .refers
                .as_ref()
                .is_some_and(|(collection, _)| read(*collection))
    }

    /// The resource that a manifest belongs to, if we read its kind.
    pub fn resource_for(&self, api_version: &str, kind: &str) -> Option<Resource> {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let mut resources = self.feeds.iter().map(|state| &state.feed.resource);
        resources
            .find(|resource| resource.group == group && resource.kind == kind)
            .cloned()
    }

    /// Takes an object that was seen to be added or changed. Only an edit to it is witnessed, and
    /// not a new status.
    pub fn apply(&mut self, resource: &Resource, json: &str) {
        let Some(item) = self.digest(resource, json, |unedited, object| {
            unedited.watched(resource, object)
        }) else {
            return;
        };
        let mut certainty = Certainty::Witnessed;
        if let Some(object) = self.asker_of(resource, &item) {
            // If its Gateway was deleted just before this edit, that loss is inferred and this one
            // is witnessed, so the two are evaluated apart.
            if self.dependents.is_due(&object) {
                self.evaluate_due();
            }
            certainty = self.edits.certainty(&object, item.authored);
        }
        self.put(resource, item, certainty);
    }

    /// Forgets an object; only its name and namespace are read. `certainty` holds for its own names
    /// alone.
    pub fn delete(&mut self, resource: &Resource, json: &str, certainty: Certainty) {
        if let Ok(arrival) = self.intake.open(&self.feeds[resource.feed].feed, json) {
            self.addresses.forget(
                resource,
                &arrival.object.namespace,
                &arrival.object.metadata.name,
            );
            self.unedited.forget(
                resource,
                &arrival.object.namespace,
                &arrival.object.metadata.name,
            );
            self.remove(
                resource,
                arrival.object.namespace,
                arrival.object.metadata.name.into(),
                certainty,
            );
        }
    }

    /// Holds whatever depends on the resource, until it is listed again.
    pub fn unavailable(&mut self, resource: &Resource, error: ListError) {
        self.feeds[resource.feed].listing = None;
        let message = error.describe(resource);
        self.set_list_state(resource, ListState::Unavailable(error, message));
    }

    /// Frees a resource that is no longer watched. If it is needed again, it must be listed again.
    pub fn release(&mut self, resource: &Resource) {
        let state = &mut self.feeds[resource.feed];
        state.listing = None;
        if let Some((collection, _)) = &state.feed.refers {
            self.store.tables.remove(collection);
        }
        self.set_list_state(resource, ListState::Unlisted);
    }

    /// The hostnames that each object wants carried by a tunnel, as of the last flush.
    pub fn exposures(&self) -> &BTreeMap<ObjectRef, Vec<Exposure>> {
        &self.exposures.by_object
    }

    /// Grows whenever [`exposures`](Self::exposures) changes.
    pub fn exposures_revision(&self) -> u64 {
        self.exposures.revision
    }

    /// Evaluates the objects that the changes so far have touched, and reports what differs.
    pub fn flush(&mut self) -> Vec<Update> {
        self.evaluate_due();
        let (unknown, known): (Vec<_>, Vec<_>) = self
            .feeds
            .iter_mut()
            .flat_map(FeedState::take_updates)
            .partition(|update| matches!(update, Update::KindUnknown(..)));
        unknown
            .into_iter()
            .chain(self.ledger.drain())
            .chain(known)
            .collect()
    }

    fn evaluate_due(&mut self) {
        let Self {
            intake,
            store,
            dependents,
            ledger,
            namespaces,
            exposures,
            detached,
            ..
        } = self;
        let mut hostnames = Vec::new();
        let mut lookups = Vec::new();
        dependents.evaluate_due(|dependent, certainty| {
            let cluster = Cluster::new(&intake.config, store);
            let desired = dependent.evaluate(&cluster, &intake.pipeline);
            let idle = desired.is_none().then(|| {
                dependent.subject.evaluate(
                    &dependent.reader,
                    &Cluster::new(&intake.config, store),
                    &intake.pipeline,
                )
            });
            let why = match idle {
                Some(Err(Idle::Detached(why))) => Some(why),
                _ => None,
            };
            detached.set(&dependent.subject.blank.object, why);
            namespaces.record(
                &dependent.subject.blank.object,
                desired.map(Arc::new),
                certainty,
                ledger,
            );
            let reads = cluster.into_reads();
            hostnames.extend(reads.hostnames);
            lookups.extend(reads.lookups);
            exposures.set(&dependent.subject.blank.object, reads.exposures);
            reads.topics
        });
        for hostname in hostnames {
            store.answers.entry(hostname).or_default();
        }
        store
            .answers
            .retain(|hostname, _| dependents.is_read(Topic::hostname(hostname)));
        for lookup in lookups {
            store.public_addresses.entry(lookup).or_default();
        }
        store
            .public_addresses
            .retain(|lookup, _| dependents.is_read(Topic::lookup(lookup)));
    }

    /// Whether all that is needed has been listed or found unavailable, looked up, and flushed.
    pub fn is_synced(&self) -> bool {
        !self.dependents.has_work()
            && !self.ledger.has_updates()
            && self.store.answers.values().all(Option::is_some)
            && self
                .feeds
                .iter()
                .all(|state| state.list_state != ListState::Unlisted || !self.needs(state))
    }

    /// What each object asks for, as of the last flush or later.
    pub fn desired_records(&self) -> impl Iterator<Item = &Arc<DesiredRecords>> {
        self.ledger.iter()
    }

    /// What this object would ask for, or why it asks for nothing. Stores nothing.
    pub fn evaluate(&self, resource: &Resource, json: &str) -> Result<DesiredRecords, Idle> {
        let FeedState { feed, version, .. } = &self.feeds[resource.feed];
        let arrival = self.intake.open(feed, json)?;
        let dependent = self.intake.reader(feed, version, arrival)?;
        let cluster = Cluster::new(self.config(), &self.store);
        let desired =
            dependent
                .subject
                .evaluate(&dependent.reader, &cluster, &self.intake.pipeline)?;
        Ok(DesiredRecords {
            deleting: desired.deleting || self.namespaces.is_terminating(&desired.object),
            ..desired
        })
    }

    /// Names the object, if it is of a kind that can ask for names.
    pub fn asker(&self, resource: &Resource, json: &str) -> Option<ObjectRef> {
        let feed = &self.feeds[resource.feed].feed;
        let object = self.intake.open(feed, json).ok()?.object;
        Some(ObjectRef::new(
            feed.asks?.kind,
            object.namespace,
            object.metadata.name.as_str(),
        ))
    }

    /// Whether the object's records are to outlive it.
    pub fn retains(&self, resource: &Resource, json: &str) -> bool {
        let asks = self.feeds[resource.feed].feed.asks;
        asks.is_some_and(|asks| asks.source == Source::DnsRecord) && records::retains(json)
    }

    /// The cluster's namespaces, in native mode; `None` while they cannot be read.
    pub fn namespaces(&self) -> Option<&BTreeMap<Arc<str>, Namespace>> {
        let listed = self
            .store
            .tables
            .get(&Collection::Namespace)
            .is_some_and(|table| table.list_state == ListState::Listed);
        (listed && self.config().dialect().follows_namespaces).then_some(&self.namespaces.known)
    }

    /// Grows whenever [`namespaces`](Self::namespaces) changes.
    pub fn namespaces_revision(&self) -> u64 {
        self.namespaces.revision
    }

    fn digest(
        &mut self,
        resource: &Resource,
        json: &str,
        note: impl FnOnce(&mut Unedited, &mut Object),
    ) -> Option<Item> {
        let FeedState { feed, version, .. } = &self.feeds[resource.feed];
        let mut arrival = self.intake.open(feed, json).ok()?;
        note(&mut self.unedited, &mut arrival.object);
        self.addresses.note(resource, &arrival.object);
        Some(self.intake.digest(feed, version, arrival))
    }

    fn asker_of(&self, resource: &Resource, item: &Item) -> Option<ObjectRef> {
        let asks = self.feeds[resource.feed].feed.asks;
        match &item.asking {
            Asking::Settled(desired) => Some(desired.object.clone()),
            _ => asks.map(|asks| ObjectRef::new(asks.kind, item.namespace.clone(), &*item.name)),
        }
    }

    fn remove(
        &mut self,
        resource: &Resource,
        namespace: Arc<str>,
        name: Box<str>,
        certainty: Certainty,
    ) {
        let item = Item {
            namespace,
            name,
            referent: None,
            asking: Asking::Nothing,
            authored: Default::default(),
        };
        let object = self.asker_of(resource, &item);
        self.put(resource, item, certainty);
        if let Some(object) = object {
            self.ledger.forget(&object, certainty);
        }
    }

    fn put(&mut self, resource: &Resource, item: Item, certainty: Certainty) {
        let object = self.asker_of(resource, &item);
        if let Some(object) = &object {
            self.detached.set(object, None);
        }
        let Item {
            namespace,
            name,
            referent,
            asking,
            authored,
        } = item;
        if let Some((collection, _)) = self.feeds[resource.feed].feed.refers {
            // A Namespace that does not parse keeps the labels that its grants rest on.
            let is_broken = referent.as_ref().and_then(downcast::<Broken>).is_some();
            let is_followed = collection == Collection::Namespace
                && self.intake.config.dialect().follows_namespaces
                && !is_broken;
            let followed = is_followed.then(|| {
                (
                    Arc::from(&*name),
                    referent.as_ref().and_then(downcast::<Namespace>).cloned(),
                )
            });
            let topics = self.store.put(collection, &namespace, name, referent);
            if let Some((name, as_namespace)) = followed.filter(|_| !topics.is_empty()) {
                self.namespaces
                    .put(&name, as_namespace.as_ref(), certainty, &mut self.ledger);
            }
            for topic in topics {
                self.dependents.touch(topic);
            }
        }
        let Some(object) = object else { return };
        self.edits.set(
            &object,
            (!matches!(asking, Asking::Nothing)).then_some(authored),
        );
        let desired = match asking {
            Asking::Dependent(dependent) => return self.dependents.add(dependent, certainty),
            Asking::Settled(desired) => Some(desired),
            Asking::Nothing => None,
        };
        self.dependents.remove(&object);
        self.exposures.set(&object, Vec::new());
        self.namespaces
            .record(&object, desired, certainty, &mut self.ledger);
    }

    fn set_list_state(&mut self, resource: &Resource, list_state: ListState) {
        let state = &mut self.feeds[resource.feed];
        if let Some((collection, _)) = state
            .feed
            .refers
            .as_ref()
            .filter(|_| state.list_state != list_state)
        {
            self.store.tables.entry(*collection).or_default().list_state = list_state.clone();
            self.dependents.touch(Topic::list_state(*collection));
            self.namespaces.revision += u64::from(*collection == Collection::Namespace);
        }
        state.list_state = list_state;
    }
}
