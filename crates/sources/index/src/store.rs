//! The objects that askers refer to, and a reader of them that notes what is read.

use std::any::Any;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;
use std::sync::Arc;

use zonewright_core::{Hold, HoldCause, Name};

use crate::annotations::Annotations;
use crate::kinds::class;
use crate::kinds::public_address::Found;
use crate::{AddressLookup, Config, Exposure, ListError};

/// The most public address look-ups that one object may cause.
const MAX_LOOKUPS: usize = 8;

/// A collection of referents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Collection {
    Namespace,
    Node,
    Pod,
    EndpointSlice,
    Endpoints,
    Gateway,
    ListenerSet,
    Service,
    Ingress,
    IstioGateway,
    GlooGateway,
    GlooVirtualService,
    Tunnel,
    /// Services, as what a tunnel leads to.
    Origin,
    ReferenceGrant,
    IngressClass,
    GatewayClass,
    Zone,
}

/// The fields of an object that other objects depend on.
pub(crate) trait Referent: Any + Send + Sync + PartialEq {
    const COLLECTION: Collection;

    /// The groups that it can be found in, within its namespace.
    fn groups(&self) -> &[u64] {
        &[]
    }
}

/// The group of all objects in a namespace.
pub(crate) const EVERY: u64 = 0;

pub(crate) trait AnyReferent: Any + Send + Sync {
    fn same_as(&self, other: &dyn AnyReferent) -> bool;
    fn member_of(&self) -> &[u64];
}

impl<T: Referent> AnyReferent for T {
    fn same_as(&self, other: &dyn AnyReferent) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }

    fn member_of(&self) -> &[u64] {
        self.groups()
    }
}

/// Stands in for a referent that does not parse.
#[derive(PartialEq)]
pub(crate) struct Broken(pub Hold);

impl Referent for Broken {
    const COLLECTION: Collection = Collection::Namespace;
}

pub(crate) type Stored = Box<dyn AnyReferent>;

pub(crate) fn downcast<T: Referent>(stored: &Stored) -> Option<&T> {
    (&**stored as &dyn Any).downcast_ref()
}

/// Something that an evaluation can depend on. A collision only costs a needless evaluation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Topic(u64);

impl Topic {
    /// Whether the collection can be read at all. Every reader depends on this.
    pub fn list_state(collection: Collection) -> Self {
        Self(fingerprint((0, collection)))
    }

    pub fn object(collection: Collection, namespace: &str, name: &str) -> Self {
        Self(fingerprint((1, collection, namespace, name)))
    }

    pub fn group(collection: Collection, namespace: &str, group: u64) -> Self {
        Self(fingerprint((2, collection, namespace, group)))
    }

    pub fn everything(collection: Collection) -> Self {
        Self(fingerprint((3, collection)))
    }

    pub fn hostname(name: &Name) -> Self {
        Self(fingerprint((4, name)))
    }

    pub fn lookup(lookup: &AddressLookup) -> Self {
        Self(fingerprint((5, lookup)))
    }
}

pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Labels as they are kept where selectors only test for equality: eight bytes each.
pub(crate) fn fingerprints(labels: &crate::Labels) -> Box<[u64]> {
    labels.iter().map(fingerprint).collect()
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum ListState {
    #[default]
    Unlisted,
    Listed,
    Unavailable(ListError, Arc<str>),
}

#[derive(Default)]
pub(crate) struct Table {
    pub list_state: ListState,
    /// The one namespace that was listed, if the others may not be read.
    pub only_in: Option<Arc<str>>,
    /// By namespace, then name.
    pub objects: BTreeMap<Arc<str>, BTreeMap<Box<str>, Stored>>,
}

/// The addresses of a load balancer's hostname, or why they are unknown.
pub(crate) type Answer = Result<Vec<IpAddr>, String>;

#[derive(Default)]
pub(crate) struct Store {
    pub tables: BTreeMap<Collection, Table>,
    pub answers: BTreeMap<Name, Option<Answer>>,
    pub public_addresses: BTreeMap<AddressLookup, Option<Found>>,
}

impl Store {
    /// Stores or removes a referent, and returns the topics that this touches.
    pub fn put(
        &mut self,
        collection: Collection,
        namespace: &Arc<str>,
        name: Box<str>,
        new: Option<Stored>,
    ) -> Vec<Topic> {
        let objects = &mut self.tables.entry(collection).or_default().objects;
        let old = objects.get(namespace).and_then(|names| names.get(&name));
        let new = new.or_else(|| class::remains_of(old?, &name));
        if new.is_none()
            && matches!(
                collection,
                Collection::IngressClass | Collection::GatewayClass
            )
            && old.and_then(downcast::<Broken>).is_some()
        {
            return Vec::new();
        }
        if old
            .zip(new.as_ref())
            .map_or(old.is_none() && new.is_none(), |(old, new)| {
                old.same_as(&**new)
            })
        {
            return Vec::new();
        }
        let mut topics = vec![
            Topic::object(collection, namespace, &name),
            Topic::group(collection, namespace, EVERY),
            Topic::everything(collection),
        ];
        for stored in old.into_iter().chain(&new) {
            topics.extend(
                stored
                    .member_of()
                    .iter()
                    .map(|group| Topic::group(collection, namespace, *group)),
            );
            topics.extend(downcast::<Broken>(stored).map(|_| Topic::list_state(collection)));
        }
        let names = objects.entry(namespace.clone()).or_default();
        match new {
            Some(new) => names.insert(name, new),
            None => names.remove(&name),
        };
        if names.is_empty() {
            objects.remove(namespace);
        }
        topics
    }
}

/// What one evaluation read, and what it wants beside records.
#[derive(Default)]
pub(crate) struct Reads {
    pub topics: Vec<Topic>,
    pub hostnames: Vec<Name>,
    pub lookups: Vec<AddressLookup>,
    pub exposures: Vec<Exposure>,
}

/// The other objects, as one evaluation reads them.
pub(crate) struct Cluster<'a> {
    pub config: &'a Config,
    store: &'a Store,
    reads: RefCell<Reads>,
    has_shown_older: Cell<bool>,
    hides_older: Cell<bool>,
}

impl<'a> Cluster<'a> {
    pub fn new(config: &'a Config, store: &'a Store) -> Self {
        Self {
            config,
            store,
            reads: RefCell::default(),
            has_shown_older: Cell::new(false),
            hides_older: Cell::new(false),
        }
    }

    /// A parent's annotations, as this evaluation is to read them.
    pub fn inherited<'b>(&self, annotations: &'b Annotations) -> Cow<'b, Annotations> {
        if annotations.older().is_none() {
            return Cow::Borrowed(annotations);
        }
        self.has_shown_older.set(true);
        if self.hides_older.get() {
            Cow::Owned(annotations.without_older())
        } else {
            Cow::Borrowed(annotations)
        }
    }

    pub fn has_shown_older(&self) -> bool {
        self.has_shown_older.get()
    }

    /// Runs an evaluation that is only for comparison, without parents' annotations under the older
    /// prefix.
    pub fn without_older<T>(&self, evaluate: impl FnOnce() -> T) -> T {
        let exposed = self.reads.borrow().exposures.len();
        self.hides_older.set(true);
        let result = evaluate();
        self.hides_older.set(false);
        self.reads.borrow_mut().exposures.truncate(exposed);
        result
    }

    pub fn into_reads(self) -> Reads {
        let mut reads = self.reads.into_inner();
        reads.topics.sort_unstable();
        reads.topics.dedup();
        reads
    }

    /// `None` means that a successful read shows no such object.
    pub fn get<T: Referent>(&self, namespace: &str, name: &str) -> Result<Option<&'a T>, Hold> {
        let table = self.table(
            T::COLLECTION,
            Some(namespace),
            Topic::object(T::COLLECTION, namespace, name),
        )?;
        table
            .objects
            .get(namespace)
            .and_then(|names| names.get(name))
            .map(intact)
            .transpose()
    }

    pub fn group<T: Referent>(&self, namespace: &str, group: u64) -> Result<Vec<&'a T>, Hold> {
        let table = self.table(
            T::COLLECTION,
            Some(namespace),
            Topic::group(T::COLLECTION, namespace, group),
        )?;
        let objects = table
            .objects
            .get(namespace)
            .into_iter()
            .flat_map(BTreeMap::values)
            .map(intact::<T>);
        objects
            .filter(|object| {
                group == EVERY
                    || object
                        .as_ref()
                        .map_or(true, |object| object.groups().contains(&group))
            })
            .collect()
    }

    pub fn all<T: Referent>(&self) -> Result<Vec<&'a T>, Hold> {
        let table = self.table(T::COLLECTION, None, Topic::everything(T::COLLECTION))?;
        table
            .objects
            .values()
            .flat_map(BTreeMap::values)
            .map(intact)
            .collect()
    }

    /// As [`Self::all`], without those that cannot be read.
    pub fn intact<T: Referent>(&self) -> Result<Vec<&'a T>, Hold> {
        let table = self.table(T::COLLECTION, None, Topic::everything(T::COLLECTION))?;
        Ok(table
            .objects
            .values()
            .flat_map(BTreeMap::values)
            .filter_map(downcast)
            .collect())
    }

    /// Whether the cluster has no such kind.
    pub fn is_absent(&self, collection: Collection) -> bool {
        matches!(self.list_error(collection), Some(ListError::Absent))
    }

    fn list_error(&self, collection: Collection) -> Option<&ListError> {
        self.reads
            .borrow_mut()
            .topics
            .push(Topic::list_state(collection));
        match &self.store.tables.get(&collection)?.list_state {
            ListState::Unavailable(error, _) => Some(error),
            _ => None,
        }
    }

    /// Whether the cluster will not let us have this collection, as opposed to failing for now.
    pub fn is_denied(&self, collection: Collection) -> bool {
        matches!(
            self.list_error(collection),
            Some(ListError::Absent | ListError::Forbidden(_))
        )
    }

    pub fn addresses_of(&self, hostname: &Name) -> Result<&'a [IpAddr], Hold> {
        let mut reads = self.reads.borrow_mut();
        reads.topics.push(Topic::hostname(hostname));
        reads.hostnames.push(hostname.clone());
        match self.store.answers.get(hostname).and_then(Option::as_ref) {
            Some(Ok(addresses)) => Ok(addresses),
            Some(Err(problem)) => Err(unreadable(format!(
                "{hostname} could not be looked up: {problem}"
            ))),
            None => Err(unreadable(format!("{hostname} has not been looked up yet"))),
        }
    }

    pub fn public_address(&self, lookup: AddressLookup) -> Result<IpAddr, Hold> {
        let mut reads = self.reads.borrow_mut();
        let found = self.store.public_addresses.get(&lookup);
        if !reads.lookups.contains(&lookup) {
            if reads.lookups.len() == MAX_LOOKUPS {
                let message = format!(
                    "it has over {MAX_LOOKUPS} different publicAddress settings; use fewer"
                );
                return Err(Hold::new(HoldCause::Invalid, message));
            }
            reads.topics.push(Topic::lookup(&lookup));
            reads.lookups.push(lookup);
        }
        match found.and_then(Option::as_ref) {
            Some(Ok(address)) => Ok(*address),
            Some(Err(problem)) => Err(unreadable(format!(
                "the public address is unknown: {problem}"
            ))),
            None => Err(unreadable(
                "the operator has not looked up the public address yet",
            )),
        }
    }

    pub fn expose(&self, exposure: Exposure) {
        self.reads.borrow_mut().exposures.push(exposure);
    }

    fn table(
        &self,
        collection: Collection,
        namespace: Option<&str>,
        topic: Topic,
    ) -> Result<&'a Table, Hold> {
        self.reads
            .borrow_mut()
            .topics
            .extend([Topic::list_state(collection), topic]);
        match self
            .store
            .tables
            .get(&collection)
            .map(|table| (table, &table.list_state))
        {
            Some((
                Table {
                    only_in: Some(only),
                    ..
                },
                _,
            )) if namespace != Some(only) => Err(unreadable(format!(
                "{collection:?} objects can be listed only in the namespace {only}"
            ))),
            Some((table, ListState::Listed)) => Ok(table),
            Some((_, ListState::Unavailable(_, message))) => Err(unreadable(message.clone())),
            _ => Err(unreadable(format!(
                "the cluster's {collection:?} objects have not been listed yet"
            ))),
        }
    }
}

fn intact<T: Referent>(stored: &Stored) -> Result<&T, Hold> {
    downcast(stored).ok_or_else(|| {
        downcast::<Broken>(stored).map_or_else(
            || unreadable("an object has the wrong kind"),
            |broken| broken.0.clone(),
        )
    })
}

pub(crate) fn unreadable(message: impl AsRef<str>) -> Hold {
    Hold::new(HoldCause::Unreadable, message)
}
