//! The index: objects in, updates out.

mod dependents;
mod edits;
mod exposures;
mod intake;
mod ledger;
mod namespaces;
mod older_prefix;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use zonewright_core::{Certainty, DesiredRecords, Interner, Kind, Name, ObjectRef, Update};

use self::dependents::Dependents;
use self::edits::Edits;
use self::exposures::Exposures;
use self::intake::{Asking, Intake, Item};
use self::ledger::Ledger;
use self::namespaces::Namespaces;
use self::older_prefix::Unedited;
use crate::forever::forever;
use crate::kinds::{self, Feed, records};
use crate::pipeline::Pipeline;
use crate::store::{Broken, Health, Role, Store, Topic, View, downcast};
use crate::subject::Object;
use crate::template::Templates;
use crate::{AddressLookup, Config, ConfigError, Exposure, Idle, Namespace, Resource, Source, Trouble};

/// One resource, and how far we have got with it.
struct Slot {
    feed: Feed,
    version: &'static str,
    health: Health,
    /// What the engine was last told of the kind: `Some(None)` if that it is known.
    reported: Option<Option<Arc<str>>>,
    /// The kind under which an unstructured resource was reported unknown, before discovery named it.
    guessed: Option<&'static Kind>,
    listing: Option<Listing>,
}

/// A list that has yet to end.
#[derive(Default)]
struct Listing {
    items: Vec<Item>,
    /// An object could not be identified, so it may be any of those that seem to be absent.
    has_gap: bool,
    /// Set if the rest of the cluster may not be read.
    only_in: Option<Arc<str>>,
}

/// Keeps each object's request up to date. Every method takes [`Resource`]s that this index gave out.
pub struct Index {
    intake: Intake,
    slots: Vec<Slot>,
    store: Store,
    dependents: Dependents,
    ledger: Ledger,
    edits: Edits,
    unedited: Unedited,
    namespaces: Namespaces,
    exposures: Exposures,
}

impl Index {
    pub fn new(config: Config) -> Result<Self, ConfigError> {
        config.check()?;
        let slots = kinds::feeds(&config)?.into_iter().map(|feed| {
            let version = feed.resource.versions.first().copied().unwrap_or_default();
            Slot { feed, version, health: Health::Unlisted, reported: None, guessed: None, listing: None }
        });
        Ok(Self {
            slots: slots.collect(),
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
        })
    }

    pub fn config(&self) -> &Config {
        &self.intake.config
    }

    /// Every resource that may come to be needed.
    pub fn resources(&self) -> Vec<Resource> {
        self.slots.iter().map(|slot| slot.feed.resource.clone()).collect()
    }

    /// The resources to list and watch now. A [`flush`](Self::flush) may change them.
    pub fn needed(&self) -> Vec<Resource> {
        self.slots.iter().filter(|slot| self.needs(slot)).map(|slot| slot.feed.resource.clone()).collect()
    }

    fn needs(&self, slot: &Slot) -> bool {
        let read = |role| {
            (role == Role::Namespace && self.config().is_native()) || self.dependents.is_read(Topic::health(role))
        };
        slot.feed.asks.is_some() || slot.feed.refers.as_ref().is_some_and(|(role, _)| read(*role))
    }

    /// The resource that a manifest belongs to, if we read its kind.
    pub fn resource_for(&self, api_version: &str, kind: &str) -> Option<Resource> {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let mut resources = self.slots.iter().map(|slot| &slot.feed.resource);
        resources.find(|resource| resource.group == group && resource.kind == kind).cloned()
    }

    /// Starts a list, at the version and with the kind that the cluster serves. An unfinished one is dropped.
    pub fn begin_list(&mut self, resource: &Resource, version: &str, kind: &str) {
        let slot = &mut self.slots[resource.feed];
        if let Some(asks) = slot.feed.asks.as_mut().filter(|asks| resource.kind.is_empty() && asks.kind.name != kind) {
            let guessed = std::mem::replace(&mut asks.kind, kinds::unstructured::kind(resource, kind));
            slot.guessed = slot.guessed.or(slot.reported.is_some().then_some(guessed));
        }
        slot.version = forever(version);
        slot.listing = Some(Listing::default());
    }

    /// Says that the list under way covers one namespace alone. Whatever refers to an object in another is held.
    pub fn narrow_list(&mut self, resource: &Resource, namespace: &str) {
        self.slots[resource.feed].listing.get_or_insert_default().only_in = Some(namespace.into());
    }

    pub fn list_item(&mut self, resource: &Resource, json: &str) {
        let Some(mut item) = self.digest(resource, json, |unedited, object| unedited.listed(resource, object)) else {
            self.slots[resource.feed].listing.get_or_insert_default().has_gap = true;
            return;
        };
        // A relist mostly repeats what we have, and must not double it.
        if let Asking::Settled(request) = &mut item.asking
            && let Some(known) = self.ledger.get(&request.object).filter(|known| *known == request)
        {
            *request = known.clone();
        }
        if item.referent.is_some() || !matches!(item.asking, Asking::Nothing) {
            self.slots[resource.feed].listing.get_or_insert_default().items.push(item);
        }
    }

    /// Swaps the list in whole. What it changes is inferred.
    pub fn end_list(&mut self, resource: &Resource) {
        let Listing { items, has_gap, only_in } = self.slots[resource.feed].listing.take().unwrap_or_default();
        let mut vanished = self.known(resource);
        for item in items {
            vanished.remove(&(item.namespace.clone(), item.name.clone()));
            self.put(resource, item, Certainty::Inferred);
        }
        if has_gap {
            return self.unavailable(resource, Trouble::Failed("one of them has no name that can be read".into()));
        }
        for (namespace, name) in vanished {
            self.remove(resource, namespace, name, Certainty::Inferred);
        }
        if let Some((role, _)) = self.slots[resource.feed].feed.refers {
            self.store.tables.entry(role).or_default().only_in = only_in;
        }
        self.set_health(resource, Health::Listed);
    }

    /// Takes an object that was seen to be added or changed. Only an edit to it is witnessed, and not a new status.
    pub fn apply(&mut self, resource: &Resource, json: &str) {
        let Some(item) = self.digest(resource, json, |unedited, object| unedited.watched(resource, object)) else {
            return;
        };
        let mut certainty = Certainty::Witnessed;
        if let Some(object) = self.asker_of(resource, &item) {
            // What earlier changes did to its names must not be put down to this one, nor the reverse.
            if self.dependents.is_due(&object) {
                self.evaluate_due();
            }
            certainty = self.edits.certainty(&object, item.authored);
        }
        self.put(resource, item, certainty);
    }

    /// Forgets an object; only its name and namespace are read. `certainty` holds for its own names alone.
    pub fn delete(&mut self, resource: &Resource, json: &str, certainty: Certainty) {
        if let Ok(arrival) = self.intake.open(&self.slots[resource.feed].feed, json) {
            self.unedited.forget(resource, &arrival.object.namespace, &arrival.object.metadata.name);
            self.remove(resource, arrival.object.namespace, arrival.object.metadata.name.into(), certainty);
        }
    }

    /// Holds whatever depends on the resource, until it is listed again.
    pub fn unavailable(&mut self, resource: &Resource, trouble: Trouble) {
        self.slots[resource.feed].listing = None;
        let message = trouble.describe(resource);
        self.set_health(resource, Health::Troubled(trouble, message));
    }

    /// Frees a resource that is no longer watched. If it is needed again, it must be listed again.
    pub fn release(&mut self, resource: &Resource) {
        let slot = &mut self.slots[resource.feed];
        slot.listing = None;
        if let Some((role, _)) = &slot.feed.refers {
            self.store.tables.remove(role);
        }
        self.set_health(resource, Health::Unlisted);
    }

    /// The load balancers' hostnames whose addresses are needed. A [`flush`](Self::flush) may change them.
    pub fn hostnames(&self) -> Vec<Name> {
        self.store.answers.keys().cloned().collect()
    }

    /// Whether one of the [`hostnames`](Self::hostnames) still waits for its first result.
    pub fn awaits(&self, hostname: &Name) -> bool {
        self.store.answers.get(hostname) == Some(&None)
    }

    /// Takes the result of looking up one of the [`hostnames`](Self::hostnames). A failure holds.
    pub fn resolved(&mut self, hostname: &Name, answer: Result<Vec<IpAddr>, String>) {
        if let Some(known) = self.store.answers.get_mut(hostname) {
            *known = Some(answer);
            self.dependents.touch(Topic::hostname(hostname));
        }
    }

    /// The look-ups of the public address that records need, and whether each still waits for its first result.
    pub fn address_lookups(&self) -> impl Iterator<Item = (&AddressLookup, bool)> {
        self.store.public_addresses.iter().map(|(lookup, found)| (lookup, found.is_none()))
    }

    /// Takes the result of one of the [`address_lookups`](Self::address_lookups). A failure holds.
    pub fn found_address(&mut self, lookup: &AddressLookup, found: Result<IpAddr, String>) {
        if let Some(known) = self.store.public_addresses.get_mut(lookup) {
            *known = Some(found);
            self.dependents.touch(Topic::lookup(lookup));
        }
    }

    /// The hostnames that each object wants carried by a tunnel, as of the last flush.
    pub fn exposures(&self) -> &BTreeMap<ObjectRef, Vec<Exposure>> {
        &self.exposures.by_object
    }

    /// Grows whenever [`exposures`](Self::exposures) changes.
    pub fn exposures_revision(&self) -> u64 {
        self.exposures.revision
    }

    /// Evaluates the objects that the changes so far have touched, and reports the requests that differ.
    pub fn flush(&mut self) -> Vec<Update> {
        self.evaluate_due();
        let (unknown, known): (Vec<_>, Vec<_>) =
            self.slots.iter_mut().flat_map(Slot::news).partition(|news| matches!(news, Update::KindUnknown(..)));
        unknown.into_iter().chain(self.ledger.drain()).chain(known).collect()
    }

    fn evaluate_due(&mut self) {
        let Self { intake, store, dependents, ledger, namespaces, exposures, .. } = self;
        let (mut hostnames, mut lookups) = (Vec::new(), Vec::new());
        dependents.evaluate_due(|dependent, certainty| {
            let view = View::new(&intake.config, store);
            let request = dependent.evaluate(&view, &intake.pipeline);
            namespaces.record(&dependent.subject.blank.object, request.map(Arc::new), certainty, ledger);
            let reads = view.into_reads();
            hostnames.extend(reads.hostnames);
            lookups.extend(reads.lookups);
            exposures.set(&dependent.subject.blank.object, reads.exposures);
            reads.topics
        });
        for hostname in hostnames {
            store.answers.entry(hostname).or_default();
        }
        store.answers.retain(|hostname, _| dependents.is_read(Topic::hostname(hostname)));
        for lookup in lookups {
            store.public_addresses.entry(lookup).or_default();
        }
        store.public_addresses.retain(|lookup, _| dependents.is_read(Topic::lookup(lookup)));
    }

    /// Whether all that is needed has been listed or found unavailable, looked up, and flushed.
    pub fn is_synced(&self) -> bool {
        !self.dependents.has_work()
            && !self.ledger.has_news()
            && self.store.answers.values().all(Option::is_some)
            && self.slots.iter().all(|slot| slot.health != Health::Unlisted || !self.needs(slot))
    }

    /// What each object asks for, as of the last flush or later.
    pub fn requests(&self) -> impl Iterator<Item = &Arc<DesiredRecords>> {
        self.ledger.iter()
    }

    /// What this object would ask for, or why it asks for nothing. Stores nothing.
    pub fn evaluate(&self, resource: &Resource, json: &str) -> Result<DesiredRecords, Idle> {
        let Slot { feed, version, .. } = &self.slots[resource.feed];
        let arrival = self.intake.open(feed, json)?;
        let dependent = self.intake.asker(feed, version, arrival)?;
        let view = View::new(self.config(), &self.store);
        let request = dependent.subject.evaluate(&dependent.asker, &view, &self.intake.pipeline)?;
        Ok(DesiredRecords { deleting: request.deleting || self.namespaces.is_terminating(&request.object), ..request })
    }

    /// Whether the object's records are to outlive it.
    pub fn retains(&self, resource: &Resource, json: &str) -> bool {
        let asks = self.slots[resource.feed].feed.asks;
        asks.is_some_and(|asks| asks.source == Source::DnsRecord) && records::retains(json)
    }

    /// The cluster's namespaces, in native mode; `None` while they cannot be read.
    pub fn namespaces(&self) -> Option<&BTreeMap<Arc<str>, Namespace>> {
        let listed = self.store.tables.get(&Role::Namespace).is_some_and(|table| table.health == Health::Listed);
        (listed && self.config().is_native()).then_some(&self.namespaces.known)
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
        let Slot { feed, version, .. } = &self.slots[resource.feed];
        let mut arrival = self.intake.open(feed, json).ok()?;
        note(&mut self.unedited, &mut arrival.object);
        Some(self.intake.digest(feed, version, arrival))
    }

    fn asker_of(&self, resource: &Resource, item: &Item) -> Option<ObjectRef> {
        let asks = self.slots[resource.feed].feed.asks;
        match &item.asking {
            Asking::Settled(request) => Some(request.object.clone()),
            _ => asks.map(|asks| ObjectRef::new(asks.kind, item.namespace.clone(), &*item.name)),
        }
    }

    fn remove(&mut self, resource: &Resource, namespace: Arc<str>, name: Box<str>, certainty: Certainty) {
        let item = Item { namespace, name, referent: None, asking: Asking::Nothing, authored: Default::default() };
        let object = self.asker_of(resource, &item);
        self.put(resource, item, certainty);
        if let Some(object) = object {
            self.ledger.forget(&object, certainty);
        }
    }

    fn put(&mut self, resource: &Resource, item: Item, certainty: Certainty) {
        let object = self.asker_of(resource, &item);
        let Item { namespace, name, referent, asking, authored } = item;
        if let Some((role, _)) = self.slots[resource.feed].feed.refers {
            // A Namespace that does not parse keeps the labels that its grants rest on.
            let is_broken = referent.as_ref().and_then(downcast::<Broken>).is_some();
            let is_followed = role == Role::Namespace && self.intake.config.is_native() && !is_broken;
            let followed =
                is_followed.then(|| (Arc::from(&*name), referent.as_ref().and_then(downcast::<Namespace>).cloned()));
            let topics = self.store.put(role, &namespace, name, referent);
            if let Some((name, as_namespace)) = followed.filter(|_| !topics.is_empty()) {
                self.namespaces.put(&name, as_namespace.as_ref(), certainty, &mut self.ledger);
            }
            topics.into_iter().for_each(|topic| self.dependents.touch(topic));
        }
        let Some(object) = object else { return };
        self.edits.set(&object, (!matches!(asking, Asking::Nothing)).then_some(authored));
        let request = match asking {
            Asking::Dependent(dependent) => return self.dependents.add(dependent, certainty),
            Asking::Settled(request) => Some(request),
            Asking::Nothing => None,
        };
        self.dependents.remove(&object);
        self.exposures.set(&object, Vec::new());
        self.namespaces.record(&object, request, certainty, &mut self.ledger);
    }

    /// The namespace and name of each object of the resource that we keep anything of.
    fn known(&self, resource: &Resource) -> BTreeSet<(Arc<str>, Box<str>)> {
        let feed = &self.slots[resource.feed].feed;
        let askers = self.ledger.objects().chain(self.dependents.objects());
        let askers = askers.filter(|object| feed.asks.is_some_and(|asks| asks.kind == object.kind));
        let table = feed.refers.as_ref().and_then(|(role, _)| self.store.tables.get(role));
        let referents = table
            .into_iter()
            .flat_map(|table| &table.objects)
            .flat_map(|(namespace, names)| names.keys().map(|name| (namespace.clone(), name.clone())));
        askers.map(|object| (object.namespace.clone(), Box::from(&*object.name))).chain(referents).collect()
    }

    fn set_health(&mut self, resource: &Resource, health: Health) {
        let slot = &mut self.slots[resource.feed];
        if let Some((role, _)) = slot.feed.refers.as_ref().filter(|_| slot.health != health) {
            self.store.tables.entry(*role).or_default().health = health.clone();
            self.dependents.touch(Topic::health(*role));
            self.namespaces.revision += u64::from(*role == Role::Namespace);
        }
        slot.health = health;
    }
}

impl Slot {
    fn news(&mut self) -> Vec<Update> {
        let (kind, trouble) = match (self.feed.asks, &self.health) {
            (Some(asks), Health::Listed) => (asks.kind, None),
            (Some(asks), Health::Troubled(_, message)) => (asks.kind, Some(message.clone())),
            _ => return Vec::new(),
        };
        match trouble {
            _ if self.reported.replace(trouble.clone()).as_ref() == Some(&trouble) => Vec::new(),
            Some(message) => vec![Update::KindUnknown(kind, message)],
            None => self.guessed.take().into_iter().chain([kind]).map(Update::KindKnown).collect(),
        }
    }
}
